/* Sums a whole block of real samples with the direct filters' kernels, where that is cheaper than its bands. */
#include "cpu/guard/peeler.h"
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"

#include <math.h>

enum { ROWS = 1, LAST = CVL_AXES - 1, TAPS_PER_SUM = 256, MOST_TAPS = 1 << 16 };

/* The direct kernels' work for each vector of sums. */
#define TAP_SLOTS 1.3 /* for multiply-adds */
#define FIR_PASS_STEPS 2.

/* The slide kernel runs down the rows. The FIR kernel takes each plane as one long row. */
static bool slides(const cvl_problem *p) { return p->axis[ROWS].taps > 2; }

static int64_t passes_in_run(const cvl_problem *p) {
    return slides(p) ? cvl_ceil_div(p->axis[ROWS].taps, CVL_SLIDE_TAPS)
                     : cvl_ceil_div(p->axis[LAST].taps, CVL_FIR_TAPS);
}

static int64_t pass_count(const cvl_problem *p) {
    return p->group_in * p->axis[0].taps * p->axis[slides(p) ? LAST : ROWS].taps * passes_in_run(p);
}

/* The middle one of the slide kernel's heights, which suits rows of two vectors or more. */
static int tile_height(void) { return cvl_slide_height(CVL_SLIDE_HEIGHTS / 2, cvl_this_machine()->vector_registers); }

/* The scratch has a table of lines, the passes, and one channel's weights in their order. */
static int64_t line_count(int64_t rows) { return rows + CVL_SLIDE_MOST_HEIGHT; }

size_t cvl_direct_bytes(const cvl_problem *p, const cvl_guard_shape *shape) {
    if (cvl_is_complex(p->type) || p->group_in * cvl_taps(p) > MOST_TAPS)
        return 0;
    return cvl_bytes((double)line_count(shape->inputs[ROWS]), sizeof(void *)) +
           cvl_bytes((double)pass_count(p), sizeof(cvl_filter_pass)) +
           cvl_bytes((double)(p->group_in * cvl_taps(p)), cvl_real_bytes(p->type));
}

/* From the first output to the last, in positions of the slab. */
static int64_t span_of(const cvl_peeled_block *b, int a) { return (b->outputs.count[a] - 1) * b->advance[a] + 1; }

static int64_t width_of(const cvl_problem *p, const cvl_peeled_block *b) {
    return (slides(p) ? 0 : (span_of(b, ROWS) - 1) * b->inputs.stride[ROWS]) + span_of(b, LAST);
}

double cvl_direct_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    const cvl_problem *problem = p->problem;
    if (p->layout.direct_bytes == 0)
        return INFINITY;
    int64_t lines = slides(problem) ? cvl_slide_cover(span_of(b, ROWS), tile_height()) : 1;
    int64_t vectors =
        g->sums.channels * b->outputs.count[0] * lines * cvl_ceil_div(width_of(problem, b), cvl_lanes(problem->type));
    const double *ns = cvl_built_in_rates()->of;
    return (double)vectors * ((double)(g->x.channels * cvl_taps(problem)) * TAP_SLOTS * ns[CVL_RATE_MULTIPLY_ADD] +
                              (slides(problem) ? 0 : (double)pass_count(problem) * FIR_PASS_STEPS * ns[CVL_RATE_STEP]));
}

static void copy_real(convolo_type type, void *to, int64_t i, const void *from, int64_t k) {
    if (cvl_is_double(type))
        ((double *)to)[i] = ((const double *)from)[k];
    else
        ((float *)to)[i] = ((const float *)from)[k];
}

/* Lists the passes, and orders one channel's plain weights to match. */
static void list_passes(const cvl_problem *p, const cvl_slab *x, const cvl_stamp *s, const void *plain,
                        cvl_filter_pass *pass, void *weights) {
    const int along = slides(p) ? ROWS : LAST, across = ROWS + LAST - along;
    const int64_t tap_stride[CVL_AXES] = {s->taps[ROWS] * s->taps[LAST], s->taps[LAST], 1}, in_run = passes_in_run(p);
    const int64_t length = cvl_ceil_div(s->taps[along], in_run);
    int64_t copied = 0;
    for (int64_t c = 0; c < x->channels; c++)
        for (int64_t z = 0; z < s->taps[0]; z++)
            for (int64_t i = 0; i < s->taps[across]; i++) {
                int64_t offset = c * x->stride + z * s->stride[0] + i * s->stride[across];
                for (int64_t k = 0; k < s->taps[along]; k += length)
                    *pass++ =
                        (cvl_filter_pass){along == ROWS ? (int32_t)k : 0, (int32_t)cvl_min(length, s->taps[along] - k),
                                          offset + (along == ROWS ? 0 : k)};
                int64_t first = (c * s->taps[0] + z) * tap_stride[0] + i * tap_stride[across];
                for (int64_t k = 0; k < s->taps[along]; k++)
                    copy_real(p->type, weights, copied++, plain, first + k * tap_stride[along]);
            }
}

void cvl_sum_directly(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g, const cvl_stamp *stamp) {
    const cvl_problem *problem = p->problem;
    const int64_t bytes = (int64_t)cvl_real_bytes(problem->type), rows = span_of(b, ROWS);
    const void **lines = cvl_at(p->memory, (int64_t)p->layout.direct_at);
    cvl_filter_pass *passes = (cvl_filter_pass *)(lines + line_count(b->inputs.count[ROWS]));
    void *weights = passes + pass_count(problem);
    /* The last register tile computes rows past the end, from the last one's samples. */
    for (int64_t row = 0; row < line_count(b->inputs.count[ROWS]); row++)
        lines[row] = cvl_at(g->x.data, cvl_min(row, rows + stamp->taps[ROWS] - 2) * stamp->stride[ROWS] * bytes);
    char *results = g->has_sums ? p->memory + p->layout.band_at : g->sums.data;
    cvl_slide_job job = {.filter = {.passes = passes,
                                    .pass_count = pass_count(problem),
                                    .lines = lines,
                                    .weights = weights,
                                    .width = width_of(problem, b),
                                    .repeats = 1},
                         .height = tile_height(),
                         .outputs = rows,
                         .y_pitch = stamp->stride[ROWS]};
    for (int64_t o = 0; o < g->sums.channels; o++) {
        list_passes(problem, &g->x, stamp, cvl_at(stamp->weights, o * g->x.channels * cvl_taps(problem) * bytes),
                    passes, weights);
        job.filter.passes_per_sum = TAPS_PER_SUM / passes->taps;
        for (int64_t z = 0; z < b->outputs.count[0]; z++) {
            job.filter.origin = b->first_sum + z * b->outputs.stride[0];
            job.filter.y = results + (o * g->sums.stride + job.filter.origin) * bytes;
            if (slides(problem))
                cvl_slide_kernels_for(problem->type)->slide(&job);
            else
                cvl_fir_kernels_for(problem->type)->filter(&job.filter, 1);
        }
    }
    if (g->has_sums)
        p->guard->bands->merge(&g->sums, results, g->pending, 1, cvl_guard_weights_of(p->call)->floors, 0);
    else
        p->guard->bands->keep(&g->sums, g->pending, 1, cvl_guard_weights_of(p->call)->floors, 0);
    g->has_sums = true;
}

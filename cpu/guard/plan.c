/* Decides how each part of a block is summed, from its largest samples down.

   A band is all samples up to some top. It serves the outputs whose window comes close to that top and holds nothing
   larger. The samples that are close to the top are its members: if they are few, they are scattered directly instead.
   Outputs whose window holds only zeros are in no band, and stay exactly 0. */
#include "cpu/guard/peel.h"
#include "kernels/filter/fir.h"

#include <math.h>
#include <string.h>

/* Rough nanoseconds, on the scale of the algorithms' own estimates. */
#define BAND_VECTOR_NS 2. /* to extract a vector of a band, or to merge one */
#define TAP_VECTOR_NS 0.2 /* of the direct kernel: a multiply-add, and the start of a pass */
#define PASS_VECTOR_NS 0.6
#define SCATTER_STEP_NS 0.5 /* a vector of taps or a single one, and the start of a row */
#define SCATTER_ROW_NS 2.
/* As in the direct filters. */
#define TAPS_PER_SUM 256

static double band_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    double vectors = (double)((g->x.channels + g->sums.channels) * g->x.reals) / (double)cvl_lanes(p->problem->type);
    return p->guard->block_ns / (double)b->groups + vectors * BAND_VECTOR_NS;
}

static double scatter_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g, int64_t members) {
    const int64_t *taps = b->stamp.taps, lanes = cvl_lanes(p->problem->type);
    int64_t steps = cvl_is_complex(p->problem->type) ? 2 * taps[2] : taps[2] / lanes + taps[2] % lanes;
    return (double)members * (double)(g->sums.channels * taps[0] * taps[1]) *
           (SCATTER_ROW_NS + (double)steps * SCATTER_STEP_NS);
}

/* The direct kernel runs over each plane of outputs as over one long row. */
static int64_t plane_width(const cvl_peeled_block *b) {
    return (b->outputs.count[1] - 1) * b->outputs.stride[1] + (b->outputs.count[2] - 1) * b->outputs.stride[2] + 1;
}

static double direct_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    if (p->layout.passes == 0)
        return INFINITY;
    int64_t vectors = g->sums.channels * b->outputs.count[0] * (plane_width(b) / cvl_lanes(p->problem->type) + 1);
    return (double)vectors *
           ((double)(g->x.channels * cvl_taps(p->problem)) * TAP_VECTOR_NS + (double)p->layout.passes * PASS_VECTOR_NS);
}

static const void *weights_of(const cvl_peeler *p, int64_t output) {
    return cvl_at(cvl_guard_plain(p->guard, p->call),
                  output * p->problem->group_in * cvl_taps(p->problem) * (int64_t)cvl_element_bytes(p->problem->type));
}

/* In the order of the plain weights. */
static void list_passes(const cvl_peeled_block *b, const cvl_peeled_group *g, cvl_pass *pass) {
    const cvl_stamp *s = &b->stamp;
    for (int64_t c = 0; c < g->x.channels; c++)
        for (int64_t i = 0; i < s->taps[0]; i++)
            for (int64_t j = 0; j < s->taps[1]; j++)
                for (int64_t k = 0; k < s->taps[2]; k += CVL_FIR_TAPS)
                    *pass++ = (cvl_pass){0, (int32_t)cvl_min(CVL_FIR_TAPS, s->taps[2] - k),
                                         c * g->x.stride + i * s->stride[0] + j * s->stride[1] + k};
}

/* Serves the pending outputs and those of the planned bands. */
static void sum_directly(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    cvl_pass *passes = cvl_at(p->memory, (int64_t)p->layout.passes_at);
    list_passes(b, g, passes);
    for (int band = 0; band < g->bands; band++)
        for (int64_t i = 0; i < b->words; i++)
            g->pending[i] |= cvl_band_mask(b, g, band)[i];
    const void *line = g->x.data;
    char *results = p->memory + p->layout.band_at;
    int64_t bytes = (int64_t)cvl_real_bytes(p->problem->type);
    cvl_filter_job job = {.passes = passes,
                          .pass_count = p->layout.passes,
                          .passes_per_sum = TAPS_PER_SUM / passes->taps,
                          .lines = &line,
                          .width = plane_width(b),
                          .repeats = 1};
    for (int64_t o = 0; o < g->sums.channels; o++)
        for (int64_t z = 0; z < b->outputs.count[0]; z++) {
            job.weights = weights_of(p, g->first_output + o);
            job.origin = b->first_sum + z * b->outputs.stride[0];
            job.y = results + (o * g->sums.stride + job.origin) * bytes;
            cvl_fir_kernels_for(p->problem->type)->filter(&job, 1);
        }
    p->guard->bands->merge(&g->sums, results, g->pending, 1, cvl_guard_weights_of(p->call)->floors, 0);
    g->bands = 0;
    g->top = 0;
}

static uint64_t *members_of(const cvl_peeler *p) { return cvl_at(p->memory, (int64_t)p->layout.members_at); }

static void scatter(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g, const cvl_band *band) {
    cvl_stamp stamp = b->stamp;
    stamp.weights = weights_of(p, g->first_output);
    p->guard->bands->scatter(&g->x, band, members_of(p), &stamp, &g->sums);
}

/* Writes the outputs among `wanted` whose window holds a member. False if there are none. */
static bool find_windows(const cvl_peeler *p, const cvl_peeled_block *b, const uint64_t *wanted, uint64_t *outputs) {
    uint64_t *mask = members_of(p) + p->layout.words, any = 0;
    memcpy(mask, members_of(p), (size_t)b->words * sizeof *mask);
    memset(mask + b->words, 0, CVL_MASK_SLACK * sizeof *mask);
    const cvl_stamp *s = &b->stamp;
    for (int a = 0; a < CVL_AXES - 1; a++)
        p->guard->bands->widen(mask, b->words, s->taps[a], s->stride[a]);
    p->guard->bands->widen(mask, b->words, s->taps[2] * s->stride[2], 1);
    /* A complex sum's window starts at its real part. */
    const uint64_t starts = s->stride[2] == 2 ? UINT64_MAX / 3 : UINT64_MAX, parts = s->stride[2] == 2 ? 3 : 1;
    for (int64_t i = 0; i < b->words; i++)
        any |= outputs[i] = (mask[i] & starts) * parts & wanted[i];
    return any != 0;
}

/* False if no output is left. */
static bool serve(const cvl_peeled_block *b, uint64_t *pending, const uint64_t *outputs) {
    uint64_t any = 0;
    for (int64_t i = 0; i < b->words; i++)
        any |= pending[i] &= ~outputs[i];
    return any != 0;
}

/* Many infinities have a sum without a sign, unless the weights have one. */
void cvl_peel_non_finite(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    uint64_t *reached = cvl_band_mask(b, g, 0), *all = cvl_band_mask(b, g, 1);
    memcpy(all, g->pending, (size_t)b->words * sizeof *all);
    bool positive = cvl_guard_weights_of(p->call)->positive, any_left = true;
    for (cvl_band band = {CVL_NAN}; band.kind <= CVL_MINUS_INFINITY; band.kind++) {
        int64_t members = p->guard->bands->find(&g->x, &band, members_of(p), &g->top);
        if (band.kind != CVL_NAN && scatter_ns(p, b, g, members) <= band_ns(p, b, g)) {
            scatter(p, b, g, &band);
        } else if (members > 0 && find_windows(p, b, all, reached)) {
            p->guard->bands->mark(&g->sums, reached,
                                  band.kind == CVL_NAN || !positive ? NAN
                                  : band.kind == CVL_PLUS_INFINITY  ? INFINITY
                                                                    : -INFINITY);
            any_left = serve(b, g->pending, reached);
        }
        if (band.kind == CVL_NAN && isfinite(g->top))
            break;
    }
    g->top = any_left ? g->top : 0;
}

/* Drops the outputs whose window holds only zeros. False if no others are left. */
static bool drop_silence(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    double none;
    g->knows_zeros = true;
    p->guard->bands->find(&g->x, &(cvl_band){CVL_FINITE, 0, g->top}, members_of(p), &none);
    return find_windows(p, b, g->pending, g->pending);
}

void cvl_plan_bands(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    const double each = band_ns(p, b, g), direct = direct_ns(p, b, g);
    for (g->bands = 0; g->top > 0 && g->bands < CVL_MOST_BANDS;) {
        const cvl_band band = {CVL_FINITE, g->top * cvl_guard_weights_of(p->call)->share, g->top};
        int64_t members = p->guard->bands->find(&g->x, &band, members_of(p), &g->top);
        uint64_t *served = cvl_band_mask(b, g, g->bands);
        if (!find_windows(p, b, g->pending, served)) {
            if (!g->knows_zeros && !drop_silence(p, b, g))
                g->top = 0;
        } else if (!g->has_run && 2 * scatter_ns(p, b, g, members) < fmin(each, direct)) {
            /* A band that has run has summed these samples already. */
            scatter(p, b, g, &band);
        } else if ((g->bands + 1) * each > direct) {
            sum_directly(p, b, g);
        } else {
            g->band_tops[g->bands++] = band.high;
            g->top = serve(b, g->pending, served) ? g->top : 0;
        }
    }
    g->has_run = true;
}

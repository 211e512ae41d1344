/* The direct sum for any problem, over plain weights. */
#include "cpu/plain.h"

#include "core/memory.h"
#include "core/view.h"
#include "cpu/counts.h"
#include "kernels/plain.h"

#include <assert.h>
#include <string.h>

/* A stretch of one output row, and the input that it reads, live on the stack. */
#define STRETCH_BYTES 2048
#define WINDOW_BYTES 8192
/* Terms are summed this many at a time, and those sums likewise, so that round-off does not grow with the kernel. */
#define TERMS_A_LEVEL 256
/* Kernels up to this size have rows too short for a general copy, and go by a list of their taps. */
#define SMALL_KERNEL_TAPS 128
#define SQUARE_CHANNELS 32

size_t cvl_plain_weight_bytes(const cvl_problem *p) {
    return cvl_bytes((double)cvl_weight_count(p), cvl_element_bytes(p->type));
}

/* Copies a square of channels at a time, so that both sides stay in cache whichever way the channels lie. */
CVL_INLINE void copy_small_kernels(const cvl_problem *p, const char *w, char *plain, const int64_t size) {
    const cvl_axis *a = p->axis;
    int64_t offsets[SMALL_KERNEL_TAPS], taps = 0, outputs = cvl_out_channels(p), inputs = p->group_in;
    for (int64_t i = 0; i < a[0].taps; i++)
        for (int64_t j = 0; j < a[1].taps; j++)
            for (int64_t k = 0; k < a[2].taps; k++)
                offsets[taps++] = (i * a[0].w_stride + j * a[1].w_stride + k * a[2].w_stride) * size;
    const int64_t out_step = p->w_out_stride * size, in_step = p->w_in_stride * size;
    for (int64_t first_out = 0; first_out < outputs; first_out += SQUARE_CHANNELS)
        for (int64_t first_in = 0; first_in < inputs; first_in += SQUARE_CHANNELS)
            for (int64_t o = first_out; o < cvl_min(first_out + SQUARE_CHANNELS, outputs); o++) {
                char *to = plain + (o * inputs + first_in) * taps * size;
                for (int64_t c = first_in; c < cvl_min(first_in + SQUARE_CHANNELS, inputs); c++)
                    for (int64_t tap = 0; tap < taps; tap++, to += size)
                        memcpy(to, w + o * out_step + c * in_step + offsets[tap], (size_t)size);
            }
}

void cvl_pack_plain_weights(const cvl_problem *p, const void *w, void *plain) {
    cvl_view given = cvl_problem_view(p, CONVOLO_ARRAY_W), dense = cvl_view_dense(&given);
    size_t size = cvl_element_bytes(p->type);
    if (cvl_taps(p) > SMALL_KERNEL_TAPS || size > sizeof(double) || cvl_views_lie_alike(&given, &dense))
        cvl_view_copy(&dense, plain, &given, w, size);
    else if (size == sizeof(double))
        copy_small_kernels(p, w, plain, sizeof(double));
    else
        copy_small_kernels(p, w, plain, sizeof(float));
    int64_t reals = p->conjugate ? 2 * cvl_weight_count(p) : 0;
    for (int64_t i = 1; i < reals; i += 2) {
        if (cvl_is_double(p->type))
            ((double *)plain)[i] *= -1;
        else
            ((float *)plain)[i] *= -1;
    }
}

typedef struct stretch {
    const cvl_problem *problem;
    const cvl_tile_kernels *tiles;
    const cvl_plain_kernels *kernels;
    const void *x;
    int64_t size; /* of an element */
    int64_t count, terms;
    _Alignas(CVL_ALIGNMENT) char total[STRETCH_BYTES], partial[STRETCH_BYTES];
    char window[WINDOW_BYTES + CVL_PLAIN_BLOCK_BYTES];
} stretch;

static void flush(stretch *s) {
    s->kernels->flush(s->total, s->partial, s->count << cvl_is_complex(s->problem->type));
    s->terms = 0;
}

/* Adds one row of taps. Taps a period apart read the same phase of the input, so they share a gathered window. */
static void add_row(stretch *s, cvl_tile window, const char *w) {
    const cvl_axis *a = &s->problem->axis[2];
    int64_t divisor = cvl_gcd(window.step[2], a->dilation), start = window.first[2];
    assert(divisor > 0);
    int64_t period = window.step[2] / divisor, tap_step = a->dilation / divisor;
    assert(tap_step > 0);
    int64_t most = cvl_min(TERMS_A_LEVEL, (WINDOW_BYTES / s->size - s->count) / tap_step + 1);
    for (int64_t phase = 0; phase < cvl_min(period, a->taps); phase++)
        for (int64_t k = phase; k < a->taps; k += most * period) {
            int64_t taps = cvl_min(most, cvl_ceil_div(a->taps - k, period));
            window.first[2] = start + k * a->dilation;
            window.count[2] = s->count + (taps - 1) * tap_step;
            s->tiles->gather(s->problem, &window, s->x, s->window);
            memset(s->window + window.count[2] * s->size, 0, CVL_PLAIN_BLOCK_BYTES);
            s->kernels->add_taps(cvl_is_complex(s->problem->type), s->partial, s->window, s->count, w + k * s->size,
                                 period, taps, tap_step);
            if (++s->terms == TERMS_A_LEVEL)
                flush(s);
        }
}

/* `outputs` is one channel's stretch of one row. */
static void compute_stretch(stretch *s, const cvl_tile *outputs, const void *plain, const cvl_call *call) {
    const cvl_problem *p = s->problem;
    const cvl_axis *a = p->axis;
    s->count = outputs->count[2];
    memset(s->total, 0, cvl_round_up(s->count * s->size, CVL_PLAIN_BLOCK_BYTES));
    memset(s->partial, 0, cvl_round_up(s->count * s->size, CVL_PLAIN_BLOCK_BYTES));
    const char *w = cvl_at(plain, outputs->first_channel * p->group_in * cvl_taps(p) * s->size);
    cvl_tile window = *outputs;
    window.step[2] = s->count > 1 ? outputs->step[2] * a[2].stride : a[2].dilation;
    window.first[2] = outputs->first[2] * a[2].stride - a[2].before;
    for (int64_t c = 0; c < p->group_in; c++)
        for (int64_t i = 0; i < a[0].taps; i++)
            for (int64_t j = 0; j < a[1].taps; j++, w += a[2].taps * s->size) {
                window.first_channel = outputs->first_channel / p->group_out * p->group_in + c;
                window.first[0] = outputs->first[0] * a[0].stride + i * a[0].dilation - a[0].before;
                window.first[1] = outputs->first[1] * a[1].stride + j * a[1].dilation - a[1].before;
                add_row(s, window, w);
            }
    flush(s);
    const cvl_destination to = cvl_destination_at(p, call, 0);
    cvl_finish_tile(p, outputs, s->total, &to);
}

void cvl_direct_tile(const cvl_problem *p, const cvl_tile *outputs, const void *plain, const cvl_call *call) {
    stretch s;
    s.problem = p;
    s.tiles = cvl_tile_kernels_for(p->type);
    s.kernels = cvl_plain_kernels_for(p->type);
    s.x = call->x;
    s.size = (int64_t)cvl_element_bytes(p->type);
    s.terms = 0;
    int64_t longest = STRETCH_BYTES / s.size;
    cvl_tile row = {
        .item = outputs->item, .channels = 1, .step = {1, 1, outputs->step[2]}, .count = {1, 1}, .stride = {0, 0, 1}};
    for (int64_t c = 0; c < outputs->channels; c++)
        for (int64_t i = 0; i < outputs->count[0]; i++)
            for (int64_t j = 0; j < outputs->count[1]; j++)
                for (int64_t k = 0; k < outputs->count[2]; k += longest) {
                    row.first_channel = outputs->first_channel + c;
                    row.first[0] = outputs->first[0] + i * outputs->step[0];
                    row.first[1] = outputs->first[1] + j * outputs->step[1];
                    row.first[2] = outputs->first[2] + k * outputs->step[2];
                    row.count[2] = cvl_min(longest, outputs->count[2] - k);
                    compute_stretch(&s, &row, plain, call);
                }
}

static const char *candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    (void)problem;
    (void)constraints;
    cvl_offer(list, (cvl_parameters){{0}});
    return NULL;
}

static int64_t stretch_length(const cvl_problem *p) { return STRETCH_BYTES / (int64_t)cvl_element_bytes(p->type); }

/* A task is one stretch. */
static int64_t task_count(const cvl_problem *p) {
    return p->batch * cvl_out_channels(p) * p->axis[0].out * p->axis[1].out *
           cvl_ceil_div(p->axis[2].out, stretch_length(p));
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    (void)choice;
    const cvl_axis *a = p->axis;
    int64_t phases = cvl_min(a[2].stride / cvl_gcd(a[2].stride, a[2].dilation), a[2].taps), lanes = cvl_lanes(p->type);
    e->tasks = task_count(p);
    double windows = (double)e->tasks * (double)(p->group_in * a[0].taps * a[1].taps * phases);
    double length = (double)cvl_min(a[2].out, stretch_length(p));
    double idle_lanes = (double)cvl_round_up(a[2].out, 4 * lanes) / (double)a[2].out;
    e->run.of[CVL_LOADS] = 1.5 * cvl_multiply_adds(p) * idle_lanes / (double)lanes;
    e->run.of[CVL_CALL_STEPS] = 300 * (windows + (double)e->tasks);
    cvl_count_moved_reals(&e->run, p->type, windows * length,
                          cvl_real_move(a[2].x_stride == 1 && a[2].stride == 1, false));
    cvl_count_moved_reals(&e->run, p->type, 2 * (double)e->tasks * length, cvl_real_move(a[2].y_stride == 1, false));
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
    e->pack.of[CVL_PICKS] = (double)cvl_weight_count(p);
    e->packed_bytes = cvl_plain_weight_bytes(p);
}

convolo_status cvl_pack_plainly(const cvl_instance *instance, const cvl_call *call) {
    cvl_pack_plain_weights(&instance->problem, call->w, call->packed);
    return CONVOLO_OK;
}

static void run_stretch(const void *shared, int64_t task, int worker) {
    (void)worker;
    const cvl_job *job = shared;
    const cvl_problem *p = &job->instance->problem;
    int64_t length = stretch_length(p);
    cvl_tile tile = {.channels = 1, .step = {1, 1, 1}, .count = {1, 1, 1}};
    tile.first[2] = cvl_next_digit(&task, cvl_ceil_div(p->axis[2].out, length)) * length;
    tile.count[2] = cvl_min(length, p->axis[2].out - tile.first[2]);
    tile.first[1] = cvl_next_digit(&task, p->axis[1].out);
    tile.first[0] = cvl_next_digit(&task, p->axis[0].out);
    tile.first_channel = cvl_next_digit(&task, cvl_out_channels(p));
    tile.item = task;
    cvl_direct_tile(p, &tile, job->call->packed, job->call);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_stretch, &(cvl_job){instance, call});
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_plain = {.name = "direct_plain",
                                        .revision = 1,
                                        .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH,
                                        .candidates = candidates,
                                        .estimate = estimate,
                                        .pack = cvl_pack_plainly,
                                        .packed_layout = cvl_packs_any_shape_alike,
                                        .run = run};

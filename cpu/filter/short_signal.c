/* Short signals under short kernels, where a call's fixed cost outweighs its sums. Each signal is extended on the
   stack, so a call takes no workspace, cuts no tiles and wakes no threads. */
#include "core/border.h"
#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "cpu/plain.h"
#include "kernels/filter/fir.h"

#include <string.h>

/* Of an extended signal. Longer ones hide the general algorithm's fixed cost, and would take more stack. */
#define MOST_BYTES 4096
/* The kernel reads less than two vectors past the last sample. */
#define OVERREAD_BYTES (2 * (size_t)CVL_CACHE_LINE)

/* As measured on the machine that the cost model was fitted on. */
#define NS_PER_SIGNAL 40.
#define NS_PER_VECTOR 5.
#define NS_PER_VECTOR_TAP 0.7
#define NS_PER_BORDER_SAMPLE 1.

typedef struct border_sample {
    int64_t from, to; /* in bytes */
} border_sample;

/* The extension is `left` bytes of border, `inner` bytes from x's `first` on, and `right` of border. */
typedef struct extension {
    const cvl_short_fir_kernels *kernels;
    cvl_pass pass;
    int64_t left, first, inner, right;
    int64_t border_count; /* none for zeros */
    border_sample border[];
} extension;

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    (void)constraints;
    const cvl_axis *a = &p->axis[2];
    if (p->group_in != 1 || p->rank > 1 || cvl_is_complex(p->type))
        return "it needs real signals, one in each group";
    if (a->stride > 1 || a->dilation > 1 || a->x_stride != 1 || a->y_stride != 1)
        return "it needs dense samples, with a stride and a dilation of 1";
    if (a->taps > CVL_SHORT_FIR_TAPS(cvl_this_machine()->vector_registers) ||
        cvl_reach(a, a->out) > MOST_BYTES / (int64_t)cvl_real_bytes(p->type))
        return "the signal or the kernel is too long";
    if (!cvl_adds_only_bias(&p->epilogue))
        return "it takes no alpha, beta or clamp";
    cvl_offer(list, (cvl_parameters){{0}});
    return NULL;
}

/* Samples of the extension that lie within x. */
static int64_t inner_samples(const cvl_axis *a) {
    return cvl_max(cvl_min(a->n, cvl_reach(a, a->out) - a->before) - cvl_max(-a->before, 0), 0);
}

static int64_t border_samples(const cvl_axis *a) {
    return a->mode == CONVOLO_MODE_ZEROS ? 0 : cvl_reach(a, a->out) - inner_samples(a);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints, (void)choice;
    const cvl_axis *a = &p->axis[2];
    double results = (double)p->batch * (double)cvl_out_channels(p);
    double vectors = results * (double)cvl_ceil_div(a->out, cvl_lanes(p->type));
    e->work[CVL_COST_ARITHMETIC] = vectors * (NS_PER_VECTOR + (double)a->taps * NS_PER_VECTOR_TAP);
    e->work[CVL_COST_OVERHEAD] = results * (NS_PER_SIGNAL + (double)border_samples(a) * NS_PER_BORDER_SAMPLE);
    cvl_add_memory_cost(e, p, false, false);
    e->pack_work = (double)cvl_weight_count(p);
    e->packed_bytes = cvl_plain_weight_bytes(p);
    e->tasks = 1;
}

static convolo_status create(cvl_instance *instance) {
    const cvl_axis *a = &instance->problem.axis[2];
    int64_t bytes = (int64_t)cvl_real_bytes(instance->problem.type), reach = cvl_reach(a, a->out);
    int64_t left = cvl_clamp(a->before, 0, reach), inner = inner_samples(a), count = border_samples(a);
    extension *made = instance->state = cvl_allocate(sizeof *made + (size_t)count * sizeof *made->border);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    *made = (extension){.kernels = cvl_short_fir_kernels_for(instance->problem.type),
                        .pass = {.taps = (int32_t)a->taps},
                        .left = left * bytes,
                        .first = inner ? (left - a->before) * bytes : 0,
                        .inner = inner * bytes,
                        .right = (reach - left - inner) * bytes,
                        .border_count = count};
    for (int64_t i = 0; i < count; i++) {
        int64_t position = i < left ? i : i + inner;
        made->border[i] =
            (border_sample){cvl_border_index(a->mode, position - a->before, a->n) * bytes, position * bytes};
    }
    return CONVOLO_OK;
}

/* Whole cache lines, so it may write past `bytes`. A call to memset would cost more than a usual border. */
CVL_INLINE void clear_lines(char *to, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += CVL_CACHE_LINE) {
        memset(to + at, 0, CVL_CACHE_LINE);
        __asm__ volatile("");
    }
}

CVL_INLINE void filter_signals(const cvl_problem *p, const extension *e, const cvl_call *call, const int64_t bytes) {
    _Alignas(CVL_CACHE_LINE) char line[MOST_BYTES + OVERREAD_BYTES + CVL_CACHE_LINE];
    const void *lines = line;
    cvl_filter_job job = {.passes = &e->pass, .lines = &lines, .width = p->axis[2].out, .repeats = 1};
    clear_lines(line, e->left);
    clear_lines(line + e->left + e->inner, e->right + (int64_t)OVERREAD_BYTES);
    for (int64_t item = 0; item < p->batch; item++)
        for (int64_t group = 0, channel = 0; group < p->groups; group++) {
            const char *x = cvl_at(call->x, (item * p->x_batch_stride + group * p->x_channel_stride) * bytes);
            memcpy(line + e->left, x + e->first, (size_t)e->inner);
            for (const border_sample *b = e->border; b < e->border + e->border_count; b++)
                memcpy(line + b->to, x + b->from, (size_t)bytes);
            for (int64_t end = channel + p->group_out; channel < end; channel++) {
                job.weights = cvl_at(call->packed, channel * e->pass.taps * bytes);
                job.bias = call->bias ? cvl_at(call->bias, channel * bytes) : NULL;
                job.y = cvl_at(call->y, (item * p->y_batch_stride + channel * p->y_channel_stride) * bytes);
                e->kernels->filter(&job);
            }
        }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    if (cvl_is_double(instance->problem.type))
        filter_signals(&instance->problem, instance->state, call, sizeof(double));
    else
        filter_signals(&instance->problem, instance->state, call, sizeof(float));
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_short_signal = {
    .name = "direct_short_signal",
    .revision = 1,
    .candidates = candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_plainly,
    .run = run,
};

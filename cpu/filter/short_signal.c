/* Short signals under short kernels, where a call's fixed cost outweighs its sums. Each signal is extended on the
   stack, so a call takes no workspace, cuts no tiles and wakes no threads. */
#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "cpu/plain.h"
#include "kernels/filter/fir.h"
#include "kernels/io/rows.h"

#include <string.h>

/* Of an extended signal. Longer ones hide the general algorithm's fixed cost, and would take more stack. */
#define MOST_BYTES 4096
/* The kernel reads less than two vectors past the last sample. */
#define OVERREAD_VECTORS 2

/* The work of a signal, of each vector in it and of each sample of its border, in the steps of core/work.h. */
#define SIGNAL_STEPS 80.
#define VECTOR_STEPS 8.
#define BORDER_SAMPLE_STEPS 3.

typedef struct extension {
    const cvl_short_fir_kernels *kernels;
    const cvl_row_kernels *rows;
    cvl_filter_pass pass;
    bool mapped; /* a border too wide for that takes the general gather */
    cvl_row_map map;
} extension;

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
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
    cvl_add_load_cost(e, vectors * (double)a->taps, vectors * VECTOR_STEPS);
    e->run.of[CVL_CALL_STEPS] = results * (SIGNAL_STEPS + (double)border_samples(a) * BORDER_SAMPLE_STEPS);
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
    e->pack.of[CVL_PICKS] = (double)cvl_weight_count(p);
    e->packed_bytes = cvl_plain_weight_bytes(p);
    e->tasks = 1;
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    const cvl_axis *a = &p->axis[2];
    extension *e = instance->state = cvl_allocate(sizeof *e);
    if (!e)
        return CONVOLO_OUT_OF_MEMORY;
    e->kernels = cvl_short_fir_kernels_for(p->type);
    e->rows = cvl_row_kernels_for(p->type);
    e->pass = (cvl_filter_pass){.taps = (int32_t)a->taps};
    int64_t reach = cvl_reach(a, a->out);
    e->mapped = e->rows->map_row(p, -a->before, reach, reach + OVERREAD_VECTORS * cvl_lanes(p->type), &e->map);
    return CONVOLO_OK;
}

static void gather_slowly(const cvl_problem *p, int64_t item, int64_t group, const void *x, char *line) {
    const cvl_axis *a = &p->axis[2];
    const cvl_tile row = {item, group, 1, {0, 0, -a->before}, {1, 1, 1}, {1, 1, cvl_reach(a, a->out)}, 0, {0, 0, 1}};
    cvl_tile_kernels_for(p->type)->gather(p, &row, x, line);
    memset(line + row.count[2] * (int64_t)cvl_real_bytes(p->type), 0, (size_t)OVERREAD_VECTORS * CVL_CACHE_LINE);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    const extension *e = instance->state;
    const cvl_array x = cvl_array_x(p, call->x), y = cvl_array_y(p, call->y);
    const int64_t bytes = (int64_t)cvl_real_bytes(p->type);
    /* The gather may write a vector before the line, and one after it. */
    _Alignas(CVL_CACHE_LINE) char room[MOST_BYTES + (OVERREAD_VECTORS + 2) * CVL_CACHE_LINE];
    char *line = room + CVL_CACHE_LINE;
    const void *lines = line;
    cvl_filter_job job = {.passes = &e->pass, .lines = &lines, .width = p->axis[2].out, .repeats = 1};
    for (int64_t item = 0; item < p->batch; item++)
        for (int64_t group = 0, channel = 0; group < p->groups; group++) {
            if (e->mapped)
                e->rows->gather_row(&e->map, cvl_array_at(&x, item, group, CVL_ORIGIN), line);
            else
                gather_slowly(p, item, group, call->x, line);
            for (int64_t end = channel + p->group_out; channel < end; channel++) {
                job.weights = cvl_at(call->packed, channel * e->pass.taps * bytes);
                job.bias = call->bias ? cvl_at(call->bias, channel * bytes) : NULL;
                job.y = cvl_array_at(&y, item, channel, CVL_ORIGIN);
                e->kernels->filter(&job);
            }
        }
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_short_signal = {
    .name = "direct_short_signal",
    .revision = 1,
    .candidates = candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_plainly,
    .packed_layout = cvl_packs_any_shape_alike,
    .run = run,
};

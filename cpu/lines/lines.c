/* The line filters' candidates and estimates. */
#include "cpu/lines/lines.h"

#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "cpu/lines/pack.h"
#include "cpu/lines/run.h"

#include <math.h>

#define MOST_WEIGHT_BYTES (1 << 20) /* of a set. Beyond it they leave the cache, and transforms win anyway. */
#define LARGEST_WORKER_BYTES ((size_t)1 << 30)

static void lay_out(const cvl_problem *p, const cvl_choice *choice, cvl_line_layout *l) {
    cvl_lay_out_lines(p, (int64_t)choice->parameters.value[0] << 10, choice->threads, l);
}

static const char *offer(const cvl_problem *p, cvl_offers *list) {
    if (p->group_in != 1)
        return "needs one input channel in each group";
    const cvl_machine *machine = cvl_this_machine();
    const size_t sizes[] = {machine->l1_bytes * 3 / 4, machine->l2_bytes / 2};
    size_t previous = 0;
    for (int i = 0; i < CVL_COUNT(sizes); i++) {
        cvl_choice choice = {.parameters = {{(int32_t)(sizes[i] >> 10)}}, .threads = 1};
        cvl_line_layout l;
        lay_out(p, &choice, &l);
        if (!p->in_order && (l.set_bytes > MOST_WEIGHT_BYTES || l.worker_bytes > LARGEST_WORKER_BYTES))
            return "the kernel is too large";
        if (l.worker_bytes != previous)
            cvl_offer(list, choice.parameters);
        previous = l.worker_bytes;
    }
    return NULL;
}

/* A basic problem in planes, or whose channels fill a vector, is the other direct filters' to serve: they share more of
   their loads. */
static const char *dense_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    if (cvl_is_separable(p))
        return "leaves separable kernels to direct_separable";
    if (!cvl_needs(p) && (p->groups == 1 || p->groups >= cvl_lanes(p->type) || p->x_channel_stride != 1))
        return "is for a few interleaved channels, storage types and the like";
    return offer(p, list);
}

static const char *separable_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    return cvl_is_separable(p) ? offer(p, list) : "needs a separable kernel";
}

/* In loads of a vector. One that straddles cache lines counts double. */
static double pass_loads(const cvl_problem *p, const cvl_line_layout *l, int axis) {
    const cvl_line_axis *own = &l->axis[axis];
    const bool along_row = (axis == l->last_axis || !cvl_is_separable(p)) && p->axis[2].taps > 1;
    const double straddling = along_row && l->pixel_lanes % cvl_lanes(p->type) != 0 ? 1.7 : 1;
    if (own->pass == CVL_SUMS_WINDOWS && axis < l->last_axis)
        return l->may_be_fixed ? 6 : 10;
    double terms = (double)own->terms * (cvl_is_complex(p->type) || p->in_order ? 2 : 1);
    if (cvl_can_share_loads(p, axis, own->terms) && !l->may_be_fixed)
        return 4 + fmax(terms, terms * straddling * 0.7);
    if (axis == l->last_axis && l->taps_a_vector)
        return 4 + fmax(terms, fmax(terms - (double)l->taps_a_vector, 0.6 * terms) * straddling * 0.7);
    return 4 + terms * straddling + (axis == l->last_axis ? 8 * (l->levels.count + l->levels.top_runs) : 0);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_line_layout l;
    lay_out(p, choice, &l);
    const double lanes = (double)(cvl_lanes(p->type) << l.may_be_fixed), row_vectors = (double)l.row_lanes / lanes + 2;
    const double period = (double)(l.phases[0] > 1 ? 2 * l.phases[l.may_be_fixed] : 0);
    /* Rows at each stage, from the gather's to y's: each pass sheds its axis's halo. */
    double rows = (double)l.tasks, ring_bytes = (double)(l.axis[l.ring_axis].sums_at[0] >> l.may_be_fixed), terms = 0;
    for (int i = 0; i < l.last_axis; i++)
        rows *= (double)cvl_reach(cvl_axis_at(p, i), l.axis[i].cut.size);
    const double gathered = rows;
    for (int i = l.ring_axis; i <= l.last_axis; i++) {
        if (i < l.last_axis)
            rows *= (double)l.axis[i].cut.size / (double)cvl_reach(cvl_axis_at(p, i), l.axis[i].cut.size);
        int pass = cvl_is_separable(p) ? i : i == l.last_axis ? l.ring_axis : -1;
        if (pass < 0 || !l.axis[pass].pass)
            continue;
        double vectors =
            rows * (i < l.last_axis
                        ? row_vectors
                        : (double)(l.axis[i].cut.size * p->axis[2].stride * l.pixel_lanes) / lanes + 2 + period);
        cvl_add_load_cost(e, vectors * pass_loads(p, &l, pass), rows * (30 + 2 * (double)l.axis[pass].terms));
        if (pass == l.ring_axis && ring_bytes > (double)cvl_this_machine()->l1_bytes)
            cvl_add_reload_cost(e, vectors * (l.axis[pass].terms ? (double)cvl_axis_at(p, pass)->taps / 2 : 2));
        if (l.set_bytes > cvl_this_machine()->l1_bytes) /* then each term's weights come from the second cache */
            cvl_add_reload_cost(e, vectors * (double)l.axis[pass].terms);
        terms += (double)l.axis[pass].terms;
    }
    const cvl_axis *row = &p->axis[2];
    const double bytes_share = l.may_be_fixed ? 0.5 : 1;
    bool x_is_dense = cvl_abs(row->x_stride) == l.channels.size || l.channels.size > 8;
    bool y_is_dense = row->stride == 1 && (row->y_stride == 1 || (p->y_channel_stride == 1 && l.channels.size > 1));
    cvl_add_copy_cost(e, p,
                      gathered * (double)(cvl_reach(row, l.axis[l.last_axis].cut.size) * l.channels.size) * bytes_share,
                      8 * gathered, x_is_dense);
    if (!y_is_dense || (!l.may_be_fixed && (p->y_storage || !cvl_adds_only_bias(&p->epilogue))))
        cvl_add_copy_cost(e, p, rows * (double)(l.axis[l.last_axis].cut.size * l.channels.size), 8 * rows, y_is_dense);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
    e->pack.of[CVL_LOOP_STEPS] = (double)l.sets * terms * (double)l.phases[0] * 70;
    e->tasks = l.tasks;
    e->workspace_bytes = cvl_bytes(choice->threads, l.worker_bytes);
    e->packed_bytes = cvl_bytes((double)l.sets, l.set_bytes);
}

static convolo_status create(cvl_instance *instance) {
    instance->state = cvl_allocate(sizeof(cvl_line_layout));
    if (!instance->state)
        return CONVOLO_OUT_OF_MEMORY;
    lay_out(&instance->problem, &instance->choice, instance->state);
    return CONVOLO_OK;
}

#define LINE_FILTER(its_name, its_candidates)                                                                       \
    {                                                                                                               \
        .name = (its_name), .priced_as = &cvl_direct_lines,                                                         \
        .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH | CVL_NEEDS_FACTORS | CVL_NEEDS_OUTER_AXES | CVL_NEEDS_ORDER, \
        .parameter_names = {"ring_kib"}, .candidates = (its_candidates), .estimate = estimate, .create = create,    \
        .pack = cvl_pack_lines, .packed_layout = cvl_packed_lines_layout, .run = cvl_run_lines                      \
    }

const cvl_algorithm cvl_direct_lines = LINE_FILTER("direct_lines", dense_candidates);
const cvl_algorithm cvl_direct_separable = LINE_FILTER("direct_separable", separable_candidates);

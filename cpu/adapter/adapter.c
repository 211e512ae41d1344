/* The adapter's candidates, its estimate and its memory. */
#include "cpu/adapter/adapter.h"

#include "core/view.h"
#include "cpu/adapter/worker.h"
#include "cpu/columns/columns.h"
#include "cpu/counts.h"
#include "cpu/plain.h"

#include <math.h>

/* The adapter's own work, in the steps of core/work.h. */
#define RUN_STEPS 1400 /* to start one run of the algorithm */
#define REAL_STEPS 0.5 /* to gather or finish one real */
#define PASS_SHARE 0.4 /* of a move, for a real that stays in place */
/* A transform in single precision counts a window's valid samples to well within a half, up to this many. */
#define MOST_COUNTED_TAPS (1 << 20)
#define MOST_SETS 65536

static int64_t set_count(const cvl_blocking *b) { return b->cut[CVL_CUT_GROUPS].pieces * b->outer_taps * b->variants; }

static bool uses(const cvl_blocking *b, cvl_buffer buffer) {
    return buffer == CVL_SAMPLES || buffer == CVL_SUMS || b->variants > 1 ||
           (buffer == CVL_PARTIAL && b->outer_taps > 1);
}

/* From `first` on. Returns the end. */
static size_t place_buffers(cvl_adapted *a, size_t first) {
    const cvl_blocking *b = &a->blocking;
    size_t end = first;
    for (cvl_buffer i = 0; i < CVL_BUFFERS; i++)
        a->buffer_at[i] = cvl_reserve(&end, uses(b, i) * (double)(i < CVL_SUMS ? b->x_reals : b->y_reals),
                                      cvl_real_bytes(b->inner.type));
    return end;
}

static void set_up(cvl_adapted *a, const cvl_algorithm *algorithm, const cvl_problem *p,
                   const cvl_constraints *constraints) {
    cvl_block_problem(algorithm, p, constraints, &a->blocking);
    a->constraints = *constraints;
    if (constraints->workspace_limit == SIZE_MAX)
        return;
    double left = (double)constraints->workspace_limit / constraints->threads - (double)place_buffers(a, 0);
    a->constraints.workspace_limit = (size_t)fmax(left / (double)set_count(&a->blocking), 1);
}

static const char *candidates(const cvl_algorithm *algorithm, const cvl_problem *p, const cvl_constraints *constraints,
                              cvl_offers *list) {
    if (algorithm->adapts && (cvl_unmet_needs(algorithm->adapts, p) || !cvl_has_few_interleaved_channels(p)))
        return "is for a few interleaved channels in the type of the sums";
    if (cvl_needs(p) & CVL_NEEDS_STUFFING)
        return "upsamples no factors, 64-bit sums or ranks above 3 in one pass";
    cvl_adapted a;
    set_up(&a, algorithm, p, constraints);
    const cvl_blocking *b = &a.blocking;
    if (b->rewrites_weights && cvl_borrows_weights(algorithm))
        return "needs the weights as they were given";
    if (cvl_sums_windows_again(b) && p->outer_rank > 0)
        return "skips NaN only up to rank 3";
    if (cvl_sums_windows_again(b) && !cvl_is_double(p->type) && p->group_in * cvl_taps(p) > MOST_COUNTED_TAPS)
        return "skips NaN under so large a kernel only in f64";
    if ((double)b->outer_taps * (double)b->cut[CVL_CUT_GROUPS].pieces > MOST_SETS && b->outer_taps > 1)
        return "would need too many sets of weights for the outer axes";
    return b->algorithm->candidates(&b->inner, &a.constraints, list);
}

static void lay_out(cvl_adapted *a, const cvl_problem *p, const cvl_constraints *constraints,
                    const cvl_choice *choice) {
    set_up(a, choice->algorithm, p, constraints);
    const cvl_blocking *b = &a->blocking;
    a->shares_blocks =
        !b->algorithm->fixed_threads && (b->blocks % choice->threads == 0 || b->blocks >= (int64_t)4 * choice->threads);
    a->choice = (cvl_choice){choice->backend, b->algorithm, choice->parameters, a->shares_blocks ? 1 : choice->threads};
    a->estimate = cvl_estimate_choice(&b->inner, &a->constraints, &a->choice);
    a->worker_bytes = place_buffers(a, a->estimate.workspace_bytes);
    a->set_bytes = a->estimate.packed_bytes + (cvl_sums_windows_again(b) ? cvl_plain_weight_bytes(&b->inner) : 0);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    cvl_adapted a;
    lay_out(&a, p, constraints, choice);
    const cvl_blocking *b = &a.blocking;
    const cvl_view weights = cvl_problem_view(&b->inner, CONVOLO_ARRAY_W);
    double gathers = (double)b->blocks * (double)b->outer_taps, runs = gathers * (b->variants > 1 ? 2 : 1);
    double workers = a.shares_blocks ? choice->threads : 1, sets = (double)set_count(b);
    double rewritten = b->rewrites_weights ? (double)cvl_view_elements(&weights) : 0;
    cvl_add_work(&e->run, &a.estimate.run, runs);
    const cvl_view y = cvl_problem_view(p, CONVOLO_ARRAY_Y);
    double moved = b->writes_in_place ? PASS_SHARE * (double)cvl_view_elements(&y) : (double)(b->x_reals + b->y_reals);
    e->adapter.of[CVL_CALL_STEPS] = runs * RUN_STEPS;
    e->adapter.of[CVL_LOOP_STEPS] = runs * REAL_STEPS * moved * (double)cvl_real_bytes(p->type) / 4;
    cvl_count_epilogue(&e->adapter, p);
    const double array_bytes = cvl_bytes_of_arrays(p);
    cvl_add_traffic(&e->adapter, CVL_AWAITED_BYTES, array_bytes, array_bytes);
    cvl_add_work(&e->pack, &a.estimate.pack, sets);
    e->pack.of[CVL_LOOP_STEPS] += sets * 14 * rewritten;
    e->tasks = a.shares_blocks ? b->blocks : a.estimate.tasks;
    e->workspace_bytes = cvl_bytes(
        fmax(workers * (double)a.worker_bytes, (double)a.buffer_at[0] + rewritten * (double)cvl_element_bytes(p->type)),
        1);
    /* The cost model was fitted to the algorithm's own workspace, so the rest counts as untouched, like the guard's. */
    e->guard_bytes =
        e->workspace_bytes - cvl_bytes(workers * (double)(a.estimate.workspace_bytes - a.estimate.guard_bytes), 1);
    e->packed_bytes = cvl_bytes(CVL_ALIGNMENT + sets * (double)a.set_bytes, 1);
}

static convolo_status create(cvl_instance *instance) {
    cvl_adapted *a = instance->state = cvl_allocate_zeroed(sizeof *a);
    if (!a)
        return CONVOLO_OUT_OF_MEMORY;
    lay_out(a, &instance->problem, &instance->constraints, &instance->choice);
    return cvl_instance_create(&a->inner, &a->blocking.inner, &a->constraints, &a->choice);
}

static uint64_t packed_layout(const cvl_instance *instance) {
    const cvl_adapted *a = instance->state;
    const cvl_blocking *b = &a->blocking;
    const uint64_t inner = cvl_packed_layout(a->inner);
    return inner ? CVL_DIGEST(inner, b->cut[CVL_CUT_GROUPS].size,
                              b->needs & ~(unsigned)(CVL_NEEDS_GATHER | CVL_NEEDS_FINISH))
                 : 0;
}

static void destroy(void *state) {
    cvl_instance_destroy(((cvl_adapted *)state)->inner);
    cvl_free(state);
}

const cvl_adapter cvl_cpu_adapter = {candidates,
                                     {.estimate = estimate,
                                      .create = create,
                                      .pack = cvl_pack_adapted,
                                      .packed_layout = packed_layout,
                                      .run = cvl_run_adapted,
                                      .destroy = destroy}};

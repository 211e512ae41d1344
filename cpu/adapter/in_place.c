/* A residual and an activation without buffers: the algorithm adds its sums to the residual in y itself, and one pass
   over y activates them. */
#include "core/status.h"
#include "core/view.h"
#include "cpu/adapter/worker.h"

#define SHARED_PASS_ELEMENTS 16384 /* fewer do not repay waking the threads */

typedef struct pass {
    const cvl_problem *problem;
    cvl_view y;
    int cut; /* the dimension that the threads share */
    int64_t parts;
    void *to;
    const void *residual; /* which the pass copies; NULL: it activates */
} pass;

static void activate_row(const cvl_row *row, void *data) {
    const pass *s = data;
    const convolo_type type = s->problem->type;
    const int64_t run = row->to_stride == 1 ? row->count : 1;
    for (int64_t i = 0; i < row->count; i += run)
        cvl_buffer_kernels_for(type)->activate(
            s->problem, cvl_at(s->to, (row->to + i * row->to_stride) * (int64_t)cvl_element_bytes(type)), run);
}

static void run_part(const void *shared, int64_t part, int worker) {
    (void)worker;
    pass s = *(const pass *)shared;
    const size_t size = cvl_element_bytes(s.problem->type);
    const int64_t n = s.y.n[s.cut], first = n * part / s.parts, offset = first * s.y.stride[s.cut] * (int64_t)size;
    s.y.n[s.cut] = n * (part + 1) / s.parts - first;
    s.to = cvl_at(s.to, offset);
    if (s.residual)
        cvl_view_copy(&s.y, s.to, &s.y, cvl_at(s.residual, offset), size);
    else
        cvl_view_for_each_row(&s.y, &s.y, activate_row, &s);
}

/* The threads take the same parts of y as most algorithms give them. */
static void run_pass(const cvl_problem *p, const cvl_call *call, const void *residual) {
    pass s = {p, cvl_problem_view(p, CONVOLO_ARRAY_Y), .parts = 1, .to = call->y, .residual = residual};
    for (int d = 0; d < CVL_VIEW_DIMS && cvl_view_elements(&s.y) >= SHARED_PASS_ELEMENTS; d++)
        if (s.y.n[d] >= call->team.threads && (s.parts == 1 || cvl_abs(s.y.stride[d]) > cvl_abs(s.y.stride[s.cut]))) {
            s.cut = d;
            s.parts = call->team.threads;
        }
    cvl_parallel_for(&call->team, s.parts, run_part, &s);
}

convolo_status cvl_run_in_place(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    const cvl_adapted *a = instance->state;
    if ((p->epilogue.extras & CVL_ADDS_RESIDUAL) && call->residual != call->y)
        run_pass(p, call, call->residual);
    cvl_call inner = *call;
    inner.packed = cvl_packed_set(a, call->packed, (cvl_weight_set){0, 0}, CVL_AS_GIVEN);
    inner.residual = NULL;
    CVL_TRY(a->inner->code->run(a->inner, &inner));
    if (p->epilogue.extras & CVL_ACTIVATES)
        run_pass(p, call, NULL);
    return CONVOLO_OK;
}

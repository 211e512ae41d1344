/* Appends steps, and makes those that only move, fill or activate. */
#include "core/steps.h"

#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

#include <math.h>
#include <string.h>

convolo_status cvl_add_step(cvl_lowering *l, const cvl_step *step) {
    if (l->count == CVL_MAX_STEPS)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the strides split this problem into more than %d phases", CVL_MAX_STEPS);
    if (l->count == l->capacity) {
        int capacity = l->capacity ? 4 * l->capacity : 1;
        cvl_step *steps = cvl_allocate(capacity * sizeof *steps);
        if (!steps)
            return CONVOLO_OUT_OF_MEMORY;
        if (l->count > 0)
            memcpy(steps, l->steps, l->count * sizeof *steps);
        cvl_free(l->steps);
        l->steps = steps;
        l->capacity = capacity;
    }
    l->steps[l->count] = *step;
    cvl_problem_normalize(&l->steps[l->count++].problem);
    return CONVOLO_OK;
}

cvl_step cvl_move_step(convolo_type type, const cvl_view *to, cvl_place output, const cvl_view *from, cvl_place input,
                       const cvl_epilogue *epilogue) {
    cvl_step step = {.kind = CVL_STEP_MOVES, .input = input, .weights = {CVL_ONE, 0}, .output = output};
    step.problem = (cvl_problem){
        .type = type, .batch = to->n[0], .groups = to->n[1], .group_in = 1, .group_out = 1, .epilogue = *epilogue};
    step.problem.outer_rank = to->extra_dims;
    for (int i = 0; i < cvl_axis_count(&step.problem); i++) {
        int dim = cvl_dim_of_axis(&step.problem, i);
        *cvl_edit_axis(&step.problem, i) =
            (cvl_axis){.n = from->n[dim], .out = to->n[dim], .taps = 1, .stride = 1, .dilation = 1};
    }
    cvl_problem_set_view(&step.problem, CONVOLO_ARRAY_X, from);
    cvl_problem_set_view(&step.problem, CONVOLO_ARRAY_Y, to);
    return step;
}

/* A fill is a move whose x is one sample that no output sees. */
cvl_step cvl_fill_step(convolo_type type, const cvl_view *to, cvl_place output, const cvl_epilogue *epilogue) {
    cvl_view sample = {.extra_dims = to->extra_dims};
    for (int d = 0; d < cvl_view_dims(to); d++)
        sample.n[d] = d < 2 ? to->n[d] : 1;
    cvl_epilogue unscaled = *epilogue;
    unscaled.alpha[0] = 1;
    unscaled.alpha[1] = 0;
    cvl_step step = cvl_move_step(type, to, output, &sample, (cvl_place){CVL_ONE, 0}, &unscaled);
    for (int i = 0; i < cvl_axis_count(&step.problem); i++) {
        cvl_axis *a = cvl_edit_axis(&step.problem, i);
        a->before = a->out > 1 || a == &step.problem.axis[CVL_AXES - 1] ? -1 : 0;
    }
    return step;
}

void cvl_join_dims(cvl_view *to, cvl_view *from) {
    cvl_view left = *to, joined[2] = {{{1, 1, 1, 1, 1}}, {{1, 1, 1, 1, 1}}};
    for (int last = CVL_VIEW_DIMS;;) {
        int inner = -1;
        for (int d = 0; d < CVL_VIEW_DIMS; d++)
            if (left.n[d] > 1 && (inner < 0 || cvl_abs(left.stride[d]) < cvl_abs(left.stride[inner])))
                inner = d;
        if (inner < 0)
            break;
        const int64_t strides[2] = {to->stride[inner], from->stride[inner]};
        bool joins = last < CVL_VIEW_DIMS;
        for (int i = 0; i < 2 && joins; i++)
            joins = strides[i] == joined[i].n[last] * joined[i].stride[last];
        last -= !joins;
        for (int i = 0; i < 2; i++) {
            joined[i].n[last] *= left.n[inner];
            joined[i].stride[last] = joins ? joined[i].stride[last] : strides[i];
        }
        left.n[inner] = 1;
    }
    *to = joined[0];
    *from = joined[1];
}

convolo_status cvl_add_silence(cvl_lowering *l, const cvl_step *step) {
    const cvl_problem *p = &step->problem;
    const cvl_view y = cvl_problem_view(p, CONVOLO_ARRAY_Y);
    cvl_step fill = cvl_fill_step(p->type, &y, step->output, &p->epilogue);
    fill.problem.y_storage = p->y_storage;
    fill.takes_bias = step->takes_bias;
    return cvl_add_step(l, &fill);
}

convolo_status cvl_add_zero_gradient(cvl_lowering *l, const cvl_step *step) {
    const cvl_problem *p = &step->problem;
    cvl_view dw = cvl_problem_view(p, CONVOLO_ARRAY_W), same = dw;
    cvl_join_dims(&dw, &same);
    const cvl_step fill = cvl_fill_step(p->type, &dw, step->output, &p->epilogue);
    return cvl_add_step(l, &fill);
}

cvl_epilogue cvl_linear_part(cvl_epilogue e) {
    e.low = -INFINITY;
    e.high = INFINITY;
    e.extras &= ~(unsigned)CVL_ACTIVATES;
    e.activation = CONVOLO_ACTIVATION_NONE;
    return e;
}

cvl_epilogue cvl_adding_part(cvl_epilogue e) {
    e.beta[0] = 1;
    e.beta[1] = 0;
    e.extras &= ~(unsigned)CVL_ADDS_RESIDUAL;
    return cvl_linear_part(e);
}

convolo_status cvl_add_activation(cvl_lowering *l, convolo_type type, const cvl_view *y, cvl_place output,
                                  const cvl_epilogue *e) {
    if (!cvl_clamps(e) && !e->activation)
        return CONVOLO_OK;
    const cvl_epilogue last = {{1, 0}, {1, 0}, e->low, e->high, e->extras & CVL_ACTIVATES, e->activation, e->slope};
    const cvl_step step = cvl_fill_step(type, y, output, &last);
    return cvl_add_step(l, &step);
}

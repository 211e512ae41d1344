/* Lowers any operation to a sequence of the problems that algorithms serve. */
#include "core/lowering.h"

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

/* Its x is one sample that no output sees. */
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

static convolo_status lower_whole(const cvl_problem *p, int64_t weight_offset, cvl_lowering *l) {
    if (p->operation == CONVOLO_INPUT_GRADIENT)
        return cvl_lower_input_gradient(p, weight_offset, l);
    cvl_step step = {CVL_STEP_SUMS, *p, {CVL_SOURCE, 0}, {CVL_WEIGHTS, 0}, {CVL_RESULT, 0}, .takes_bias = true};
    (p->operation == CONVOLO_FORWARD ? &step.weights : &step.output)->offset = weight_offset;
    return l->way & CVL_BY_PHASES ? cvl_lower_to_phases(&step, l) : cvl_add_sums(l, &step);
}

static convolo_status lower_empty_batch(const cvl_problem *p, int64_t weight_offset, cvl_lowering *l) {
    cvl_problem one_item = *p;
    one_item.batch = 1;
    /* Arrays without elements have no layout to speak of. */
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array += CONVOLO_ARRAY_Y) {
        cvl_view view = cvl_problem_view(&one_item, array);
        view = cvl_view_dense(&view);
        cvl_problem_set_view(&one_item, array, &view);
    }
    CVL_TRY(lower_whole(&one_item, weight_offset, l));
    for (int i = 0; i < l->count; i++)
        l->steps[i].idle = true;
    if (p->operation != CONVOLO_WEIGHT_GRADIENT)
        return CONVOLO_OK;
    cvl_view dw = cvl_problem_view(p, CONVOLO_ARRAY_W), dbias = {{1, 1, 1, 1, cvl_out_channels(p)}, {0, 0, 0, 0, 1}};
    cvl_step step = cvl_fill_step(p->type, &dw, (cvl_place){CVL_RESULT, weight_offset}, &p->epilogue);
    CVL_TRY(cvl_add_step(l, &step));
    step = cvl_fill_step(p->type, &dbias, (cvl_place){CVL_BIAS, 0}, &p->epilogue);
    return cvl_add_step(l, &step);
}

static double tuned_work(const cvl_step *step) {
    return step->kind == CVL_STEP_SUMS ? cvl_multiply_adds(&step->problem) : 0;
}

convolo_status cvl_lower(const cvl_problem *problem, int64_t weight_offset, unsigned way, cvl_lowering *l) {
    *l = (cvl_lowering){.way = way};
    CVL_TRY((problem->batch == 0 ? lower_empty_batch : lower_whole)(problem, weight_offset, l));
    for (int i = 0; i < l->count; i++) {
        l->tuned_work += tuned_work(&l->steps[i]);
        if (tuned_work(&l->steps[i]) > tuned_work(&l->steps[l->principal]))
            l->principal = i;
    }
    return CONVOLO_OK;
}

void cvl_lowering_free(cvl_lowering *lowering) { cvl_free(lowering->steps); }

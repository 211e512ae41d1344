/* Lowers any operation to a sequence of the problems that algorithms serve. */
#include "core/lowering.h"

#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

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

cvl_step cvl_fill_step(convolo_type type, const cvl_view *to, cvl_place output, const cvl_epilogue *epilogue) {
    cvl_view broadcast = *to;
    memset(broadcast.stride, 0, sizeof broadcast.stride);
    cvl_epilogue without_sum = *epilogue;
    without_sum.alpha[0] = without_sum.alpha[1] = 0;
    return cvl_move_step(type, to, output, &broadcast, (cvl_place){CVL_ONE, 0}, &without_sum);
}

static convolo_status lower_whole(const cvl_problem *p, int64_t weight_offset, bool by_phases, cvl_lowering *l) {
    if (p->operation == CONVOLO_INPUT_GRADIENT)
        return cvl_lower_input_gradient(p, weight_offset, l);
    cvl_step step = {CVL_STEP_SUMS, *p, {CVL_INPUT, 0}, {CVL_WEIGHTS, 0}, {CVL_OUTPUT, 0}, .takes_bias = true};
    (p->operation == CONVOLO_FORWARD ? &step.weights : &step.output)->offset = weight_offset;
    return by_phases ? cvl_lower_to_phases(&step, l) : cvl_add_step(l, &step);
}

static convolo_status lower_empty_batch(const cvl_problem *p, int64_t weight_offset, bool by_phases, cvl_lowering *l) {
    cvl_problem one_item = *p;
    one_item.batch = 1;
    /* Arrays without elements have no layout to speak of. */
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array += CONVOLO_ARRAY_Y) {
        cvl_view view = cvl_problem_view(&one_item, array);
        view = cvl_view_dense(&view);
        cvl_problem_set_view(&one_item, array, &view);
    }
    CVL_TRY(lower_whole(&one_item, weight_offset, by_phases, l));
    for (int i = 0; i < l->count; i++)
        l->steps[i].idle = true;
    if (p->operation != CONVOLO_WEIGHT_GRADIENT)
        return CONVOLO_OK;
    cvl_view dw = cvl_problem_view(p, CONVOLO_ARRAY_W), dbias = {{1, 1, 1, 1, cvl_out_channels(p)}, {0, 0, 0, 0, 1}};
    cvl_step step = cvl_fill_step(p->type, &dw, (cvl_place){CVL_OUTPUT, weight_offset}, &p->epilogue);
    CVL_TRY(cvl_add_step(l, &step));
    step = cvl_fill_step(p->type, &dbias, (cvl_place){CVL_BIAS, 0}, &p->epilogue);
    return cvl_add_step(l, &step);
}

static double tuned_work(const cvl_step *step) {
    return step->kind == CVL_STEP_SUMS ? cvl_multiply_adds(&step->problem) : 0;
}

convolo_status cvl_lower(const cvl_problem *problem, int64_t weight_offset, bool by_phases, cvl_lowering *l) {
    *l = (cvl_lowering){0};
    CVL_TRY((problem->batch == 0 ? lower_empty_batch : lower_whole)(problem, weight_offset, by_phases, l));
    for (int i = 0; i < l->count; i++) {
        l->tuned_work += tuned_work(&l->steps[i]);
        if (tuned_work(&l->steps[i]) > tuned_work(&l->steps[l->principal]))
            l->principal = i;
    }
    return CONVOLO_OK;
}

void cvl_lowering_free(cvl_lowering *lowering) { cvl_free(lowering->steps); }

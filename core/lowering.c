/* Lowers any operation to a sequence of the problems that algorithms serve. */
#include "core/lowering.h"

#include "core/adjoint.h"
#include "core/memory.h"
#include "core/padding.h"
#include "core/phases.h"
#include "core/status.h"
#include "core/view.h"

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

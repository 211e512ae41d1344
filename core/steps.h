/* A lowering, which is a list of steps, and the steps that any operation may need. */
#ifndef CVL_CORE_STEPS_H
#define CVL_CORE_STEPS_H

#include "core/problem.h"

/* A stride that splits a gradient, or upsampling that splits a convolution, into more problems than this is refused. */
#define CVL_MAX_STEPS 65536

typedef enum cvl_operand {
    CVL_SOURCE,  /* x; an input gradient's dy */
    CVL_WEIGHTS, /* w; a weight gradient's dy */
    CVL_RESULT,
    CVL_BIAS, /* or its gradient */
    CVL_SCALE,
    CVL_RESIDUAL, /* a step that adds it finds it at its output's offset */
    CVL_SCRATCH,
    CVL_ONE, /* one element of value 1 */
    CVL_OPERANDS
} cvl_operand;

typedef struct cvl_place {
    cvl_operand operand;
    int64_t offset; /* in the operand's own elements */
} cvl_place;

typedef enum cvl_step_kind {
    CVL_STEP_SUMS,    /* uses the weights, and is tuned */
    CVL_STEP_MOVES,   /* fills, folds or clamps, with weights of one */
    CVL_STEP_REGROUPS /* likewise, but rearranges the weights before they are packed */
} cvl_step_kind;

typedef struct cvl_step {
    cvl_step_kind kind;
    cvl_problem problem;
    cvl_place input, weights, output;
    bool takes_bias;
    bool idle; /* stands for an empty batch: it is planned for one item, and never run */
} cvl_step;

typedef struct cvl_range {
    int64_t first, count;
} cvl_range;

/* A way to lower is a set of these. api/ways.c chooses one. */
enum {
    CVL_BY_PHASES = 1, /* upsampling is a step for each phase */
    CVL_TRIMS = 2,     /* outer taps and outputs that meet only padded zeros are dropped */
    CVL_SPLITS = 4,    /* and each group of taps is a step over the outputs that it reaches */
    CVL_UPSAMPLES = 8, /* a strided input gradient upsamples dy in one step, in place of one for each phase */
    CVL_EXTENDS = 16   /* an input gradient with many weights goes through scratch whole, borders and all */
};

typedef struct cvl_lowering {
    unsigned way, used; /* what is allowed, and what made a difference */
    int count, capacity;
    cvl_step *steps;
    int principal;     /* the step with the most work, whose algorithm stands for the plan's */
    double tuned_work; /* the multiply-adds of all the sums */
    int64_t scratch_elements;
} cvl_lowering;

convolo_status cvl_add_step(cvl_lowering *lowering, const cvl_step *step);
/* In place of a forward step whose sums are all 0. */
convolo_status cvl_add_silence(cvl_lowering *lowering, const cvl_step *step);
/* Likewise for the dw of a weight gradient. */
convolo_status cvl_add_zero_gradient(cvl_lowering *lowering, const cvl_step *step);

/* Sums that take several steps: the first has the epilogue's linear part, the others add to y, and a last pass clamps
   and activates, if the epilogue does. */
cvl_epilogue cvl_linear_part(cvl_epilogue epilogue);
cvl_epilogue cvl_adding_part(cvl_epilogue epilogue);
convolo_status cvl_add_activation(cvl_lowering *lowering, convolo_type type, const cvl_view *y, cvl_place output,
                                  const cvl_epilogue *epilogue);

/* Puts the dimensions of two views in the order of `to`'s strides, and joins those that both allow. */
void cvl_join_dims(cvl_view *to, cvl_view *from);
/* A step that copies each element of one view to another, through the epilogue. */
cvl_step cvl_move_step(convolo_type type, const cvl_view *to, cvl_place output, const cvl_view *from, cvl_place input,
                       const cvl_epilogue *epilogue);
/* A step that applies the epilogue to a view, as if every sum were 0. */
cvl_step cvl_fill_step(convolo_type type, const cvl_view *to, cvl_place output, const cvl_epilogue *epilogue);

#endif

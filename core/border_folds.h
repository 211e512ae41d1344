/* The adjoint of the border map: it adds the gradient at each position of the input's extension to the sample that the
   position stands for. */
#ifndef CVL_CORE_BORDER_FOLDS_H
#define CVL_CORE_BORDER_FOLDS_H

#include "core/steps.h"

/* One axis of a step, with the offsets of its first tap and its first output. */
typedef struct cvl_step_axis {
    cvl_axis axis;
    int64_t first_tap, first_output;
} cvl_step_axis;

#define CVL_MOST_FOLDS 3

/* Writes the pieces that fold these positions onto x, and returns how many. Their y_stride is a direction: 1 or -1. */
int cvl_find_folds(const cvl_axis *axis, cvl_range positions, cvl_step_axis pieces[CVL_MOST_FOLDS]);

#endif

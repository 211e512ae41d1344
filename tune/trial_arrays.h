/* Private arrays of random numbers on which candidates run, and the right result at some of their outputs. */
#ifndef CVL_TUNE_TRIAL_ARRAYS_H
#define CVL_TUNE_TRIAL_ARRAYS_H

#include "core/algorithm.h"
#include "core/reference.h"

#define CVL_MAX_PROBES 256
#define CVL_TRIAL_ARRAYS 6 /* by convolo_array, then the bias and the scale */

typedef struct cvl_trial_arrays {
    /* The caller's problem, except that vast gaps in its layout are narrowed, and that its epilogue does the same work
       with values that neither hide errors nor grow from run to run. */
    cvl_problem problem;
    const cvl_backend *owner; /* of the arrays' memory */
    void *block[CVL_TRIAL_ARRAYS];
    cvl_call call; /* the arrays alone */

    void *written; /* y, or dw */
    int probes;
    int64_t probe_offset[CVL_MAX_PROBES];
    cvl_wide expected[CVL_MAX_PROBES];
    double norm; /* the sum of squares that errors are relative to */
} cvl_trial_arrays;

convolo_status cvl_trial_arrays_create(cvl_trial_arrays **arrays, const cvl_problem *problem, const cvl_backend *owner);
void cvl_trial_arrays_destroy(cvl_trial_arrays *arrays);

/* Resets the probed outputs, so that no candidate can pass on another's result. */
convolo_status cvl_trial_arrays_reset(const cvl_trial_arrays *arrays);
/* The relative L2 error at the probes, after a reset and one run; NaN if one was not written. The rounding to a storage
   type does not count. */
convolo_status cvl_trial_arrays_error(const cvl_trial_arrays *arrays, double *error);

#endif

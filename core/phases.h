/* The phases of an axis that upsamples. Outputs one period apart meet the same taps, and no other tap meets anything
   but stuffed zeros; so each phase is an ordinary strided convolution of x. */
#ifndef CVL_CORE_PHASES_H
#define CVL_CORE_PHASES_H

#include "core/steps.h"

typedef struct cvl_phases {
    int64_t period, advance;       /* every `period` outputs, the window moves on by `advance` samples */
    int64_t tap_step, sample_step; /* between the terms of one output */
    int64_t inverse;               /* of sample_step, modulo tap_step */
} cvl_phases;

/* One output's terms: the first, and how many there are, which may be none. */
typedef struct cvl_terms {
    int64_t tap, sample, count;
} cvl_terms;

cvl_phases cvl_phases_of(const cvl_axis *axis);
cvl_terms cvl_terms_of(const cvl_axis *axis, const cvl_phases *phases, int64_t output);

/* Over all axes; only those that have an output count. */
double cvl_phase_count(const cvl_problem *problem);
/* A problem of the size and layout of the largest phase, to predict their time by. */
cvl_problem cvl_largest_phase(const cvl_problem *problem);

/* Adds a step for each phase. */
convolo_status cvl_lower_to_phases(const cvl_step *whole, cvl_lowering *lowering);

#endif

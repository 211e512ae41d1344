/* Forward problems and weight gradients, as a kind of problem. A request's problem is a cvl_problem. */
#ifndef CVL_TUNE_CONVOLUTION_H
#define CVL_TUNE_CONVOLUTION_H

#include "tune/kind.h"

extern const cvl_kind cvl_convolutions;
extern const cvl_trial_steps cvl_convolution_trial;

#endif

/* The sweep FFT as providers: one sweep of 1-D transforms for each axis. */
#ifndef CVL_CPU_TRANSFORM_SWEEPS_H
#define CVL_CPU_TRANSFORM_SWEEPS_H

#include "core/transform.h"

/* Gives each axis the method with the least counted work. */
extern const cvl_transform_provider cvl_sweeps_provider;
/* Each of these insists on one method wherever it applies, and declines a transform where it never does. */
extern const cvl_transform_provider cvl_lanes_provider, cvl_row_lanes_provider, cvl_four_step_provider,
    cvl_bluestein_provider, cvl_rader_provider;
/* As the first, in 256-bit vectors on a processor that has 512: short rows need fewer shuffles. */
extern const cvl_transform_provider cvl_narrow_lanes_provider;

#endif

/* The lane FFT as a provider: one sweep of 1-D transforms for each axis. */
#ifndef CVL_CPU_TRANSFORM_LANES_H
#define CVL_CPU_TRANSFORM_LANES_H

#include "core/transform.h"

/* Gives each transform a pair of lanes. */
extern const cvl_transform_provider cvl_lanes_provider;
/* Differs on axes that are dense, whose rows get all the lanes. */
extern const cvl_transform_provider cvl_row_lanes_provider;
/* Either, as suits each axis, in 256-bit vectors on a processor that has 512: short rows need fewer shuffles. */
extern const cvl_transform_provider cvl_narrow_lanes_provider;

/* The one that is likely to beat FFTW here, or NULL. */
const cvl_transform_provider *cvl_promising_lanes(const cvl_transform *transform);

#endif

/* The lane FFT as a provider: one sweep of 1-D transforms for each axis. */
#ifndef CVL_CPU_TRANSFORM_LANES_H
#define CVL_CPU_TRANSFORM_LANES_H

#include "core/transform.h"

/* The first gives each transform a pair of lanes. The second differs on axes that are dense, whose rows get them all.
 */
extern const cvl_transform_provider cvl_lanes_provider, cvl_row_lanes_provider;

/* The one of those two that is likely to beat FFTW here, or NULL. */
const cvl_transform_provider *cvl_promising_lanes(const cvl_transform *transform);

#endif

/* The direct filters. */
#ifndef CVL_CPU_FILTER_ALGORITHMS_H
#define CVL_CPU_FILTER_ALGORITHMS_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_direct_fir, cvl_direct_image, cvl_direct_depthwise, cvl_direct_short_signal,
    cvl_direct_small_planes;

#endif

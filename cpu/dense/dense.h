/* The algorithms for layers with several channels. */
#ifndef CVL_CPU_DENSE_DENSE_H
#define CVL_CPU_DENSE_DENSE_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_direct_channels, cvl_direct_groups, cvl_direct_pixels;
extern const cvl_algorithm cvl_winograd_layer, cvl_fft_layer;

#endif

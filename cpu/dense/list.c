/* This folder's algorithms. */
#include "cpu/backend.h"
#include "cpu/dense/dense.h"

const cvl_algorithm *const cvl_dense_algorithms[] = {&cvl_direct_channels, &cvl_direct_pixels, &cvl_direct_groups,
                                                     &cvl_winograd_layer,  &cvl_fft_layer,     NULL};

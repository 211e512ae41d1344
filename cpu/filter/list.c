/* This folder's algorithms. */
#include "cpu/backend.h"
#include "cpu/filter/algorithms.h"

const cvl_algorithm *const cvl_filter_algorithms[] = {&cvl_direct_fir, &cvl_direct_image, &cvl_direct_depthwise,
                                                      &cvl_direct_short_signal, NULL};

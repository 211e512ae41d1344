/* The CPU back end. */
#ifndef CVL_CPU_BACKEND_H
#define CVL_CPU_BACKEND_H

#include "core/algorithm.h"

extern const cvl_backend cvl_cpu_backend;

extern const cvl_algorithm cvl_direct_fill, cvl_gemm_im2col;

/* Each folder's list.c; NULL ends a list. */
extern const cvl_algorithm *const cvl_filter_algorithms[];
extern const cvl_algorithm *const cvl_spectral_algorithms[];
extern const cvl_algorithm *const cvl_dense_algorithms[];
extern const cvl_algorithm *const cvl_gradient_algorithms[];

#endif

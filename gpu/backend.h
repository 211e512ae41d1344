/* The CUDA back end. */
#ifndef CVL_GPU_BACKEND_H
#define CVL_GPU_BACKEND_H

#include "core/algorithm.h"

extern const cvl_backend cvl_gpu_backend;

#endif

/* CUDA's libraries, which are loaded at run time. */
#ifndef CVL_GPU_LIBRARY_H
#define CVL_GPU_LIBRARY_H

#include "config.h"
#include "core/library.h"

extern cvl_library cvl_cublas_library, cvl_cufft_library, cvl_cufftw_library;

#endif

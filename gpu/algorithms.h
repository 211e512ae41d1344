/* The GPU's algorithms. */
#ifndef CVL_GPU_ALGORITHMS_H
#define CVL_GPU_ALGORITHMS_H

#include "gpu/algorithm.h"

extern const cvl_gpu_algorithm cvl_gpu_direct_plain, cvl_gpu_direct_tiled, cvl_gpu_direct_channels,
    cvl_gpu_gemm_implicit, cvl_gpu_gemm_cublas, cvl_gpu_winograd_cublas, cvl_gpu_fft_shared, cvl_gpu_fft_four_step,
    cvl_gpu_fft_cufft, cvl_gpu_fft_cufftw, cvl_gpu_direct_gradient, cvl_gpu_gemm_gradient, cvl_gpu_fft_gradient;

#endif

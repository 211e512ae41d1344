/* The GPU's transform providers. In a build without CUDA they say why they are unavailable. */
#ifndef CVL_GPU_TRANSFORM_H
#define CVL_GPU_TRANSFORM_H

#include "core/transform.h"

/* Host arrays without gaps, which cuFFTW copies to the GPU and back. */
extern const cvl_transform_provider cvl_cufftw_provider;
/* Arrays on the GPU, on the caller's stream. It repacks there what cuFFT cannot address. */
extern const cvl_transform_provider cvl_cufft_provider;
/* cuFFTW over arrays on the GPU, for convolution. It waits for the stream, since cuFFTW knows only the default one. */
extern const cvl_transform_provider cvl_cufftw_resident_provider;

#endif

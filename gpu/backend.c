/* The CUDA back end. */
#include "gpu/backend.h"

#include "gpu/algorithms.h"

static const cvl_gpu_algorithm *const algorithms[] = {
    &cvl_gpu_direct_plain, &cvl_gpu_direct_tiled,    &cvl_gpu_direct_channels, &cvl_gpu_gemm_implicit,
    &cvl_gpu_gemm_cublas,  &cvl_gpu_winograd_cublas, &cvl_gpu_fft_shared,      &cvl_gpu_fft_four_step,
    &cvl_gpu_fft_cufft,    &cvl_gpu_fft_cufftw,      &cvl_gpu_direct_gradient, &cvl_gpu_gemm_gradient,
    &cvl_gpu_fft_gradient,
};

static const cvl_algorithm *algorithm(int index) {
    return index >= 0 && index < CVL_COUNT(algorithms) ? &algorithms[index]->common : NULL;
}

static const char *model(void) { return cvl_gpu_this_card()->name; }

const cvl_backend cvl_gpu_backend = {
    .device = CONVOLO_DEVICE_GPU,
    .memory = CONVOLO_MEMORY_GPU,
    .unavailable = cvl_gpu_unavailable,
    .model = model,
    .algorithm = algorithm,
    .allocate = cvl_gpu_allocate,
    .free = cvl_gpu_free,
    .copy = cvl_gpu_copy,
    .synchronize = cvl_gpu_synchronize,
    .time = cvl_gpu_time,
};

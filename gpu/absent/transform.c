/* The providers of transforms, in a build without CUDA. */
#include "gpu/transform.h"

#include "gpu/absent/reason.h"

static const char *decline(const cvl_transform *transform) {
    (void)transform;
    return cvl_gpu_absence();
}

const cvl_transform_provider cvl_cufftw_provider = {
    .device = CONVOLO_DEVICE_GPU, .memory = CONVOLO_MEMORY_HOST, .unavailable = cvl_gpu_absence, .decline = decline};

const cvl_transform_provider cvl_cufft_provider = {
    .device = CONVOLO_DEVICE_GPU, .memory = CONVOLO_MEMORY_GPU, .unavailable = cvl_gpu_absence, .decline = decline};

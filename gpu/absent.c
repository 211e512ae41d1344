/* The GPU back end of a build without CUDA. */
#include "gpu/backend.h"
#include "gpu/transform.h"

static const char *unavailable(void) { return "this build has no CUDA support"; }

static const cvl_algorithm *algorithm(int index) {
    (void)index;
    return NULL;
}

static const char *decline(const cvl_transform *transform) {
    (void)transform;
    return unavailable();
}

const cvl_backend cvl_gpu_backend = {
    .device = CONVOLO_DEVICE_GPU, .memory = CONVOLO_MEMORY_GPU, .unavailable = unavailable, .algorithm = algorithm};

const cvl_transform_provider cvl_cufftw_provider = {.name = "cufftw",
                                                    .device = CONVOLO_DEVICE_GPU,
                                                    .memory = CONVOLO_MEMORY_HOST,
                                                    .unavailable = unavailable,
                                                    .decline = decline};

const cvl_transform_provider cvl_cufft_provider = {.name = "cufft",
                                                   .device = CONVOLO_DEVICE_GPU,
                                                   .memory = CONVOLO_MEMORY_GPU,
                                                   .unavailable = unavailable,
                                                   .decline = decline};

/* The GPU back end of a build without CUDA. */
#include "gpu/backend.h"

static const char *unavailable(void) { return "this build has no CUDA support"; }

static const cvl_algorithm *algorithm(int index) {
    (void)index;
    return NULL;
}

const cvl_backend cvl_gpu_backend = {
    .device = CONVOLO_DEVICE_GPU, .memory = CONVOLO_MEMORY_GPU, .unavailable = unavailable, .algorithm = algorithm};

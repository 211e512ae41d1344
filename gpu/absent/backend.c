/* The back end, in a build without CUDA. */
#include "gpu/backend.h"

#include "gpu/absent/reason.h"

static const cvl_algorithm *algorithm(int index) {
    (void)index;
    return NULL;
}

const cvl_backend cvl_gpu_backend = {
    .device = CONVOLO_DEVICE_GPU, .memory = CONVOLO_MEMORY_GPU, .unavailable = cvl_gpu_absence, .algorithm = algorithm};

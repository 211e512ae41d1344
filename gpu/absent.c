/* The GPU back end of a build without CUDA. */
#include "core/status.h"
#include "gpu/backend.h"
#include "gpu/context.h"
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

convolo_status cvl_gpu_enter(cvl_gpu_context *context) { return cvl_gpu_resume(context); }

convolo_status cvl_gpu_resume(const cvl_gpu_context *context) {
    (void)context;
    return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", unavailable());
}

convolo_status cvl_gpu_allocate_in_graph(size_t bytes, void *stream, void **memory) {
    (void)bytes, (void)stream, (void)memory;
    return cvl_gpu_resume(NULL);
}

void cvl_gpu_free_in_graph(void *memory, void *stream) { (void)memory, (void)stream; }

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

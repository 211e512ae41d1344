/* Contexts, in a build without CUDA. */
#include "gpu/context.h"

#include "core/status.h"
#include "gpu/absent/reason.h"

convolo_status cvl_gpu_enter(cvl_gpu_context *context) { return cvl_gpu_resume(context); }

convolo_status cvl_gpu_resume(const cvl_gpu_context *context) {
    (void)context;
    return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", cvl_gpu_absence());
}

convolo_status cvl_gpu_allocate_in_graph(size_t bytes, void *stream, void **memory) {
    (void)bytes, (void)stream, (void)memory;
    return cvl_gpu_resume(NULL);
}

void cvl_gpu_free_in_graph(void *memory, void *stream) { (void)memory, (void)stream; }

/* CUDA's contexts and graphs, as far as plans and their workspaces must know of them. */
#ifndef CVL_GPU_CONTEXT_H
#define CVL_GPU_CONTEXT_H

#include "convolo.h"

/* A context that some plan's resources live in. The id tells it from a later one at the same address. */
typedef struct cvl_gpu_context {
    void *handle;
    unsigned long long id;
} cvl_gpu_context;

/* Gives the thread's current context, after making the first card's primary one current if there was none. */
convolo_status cvl_gpu_enter(cvl_gpu_context *context);
/* Makes the context current if none is. Fails if another is, and in a forked child. */
convolo_status cvl_gpu_resume(const cvl_gpu_context *context);

/* Gives memory that belongs to the graph which the stream is capturing, or NULL if it captures none. */
convolo_status cvl_gpu_allocate_in_graph(size_t bytes, void *stream, void **memory);
void cvl_gpu_free_in_graph(void *memory, void *stream);

#endif

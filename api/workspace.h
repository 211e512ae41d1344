/* Keeps workspaces between calls, for callers that bring none. Lock-free, so a fork can never find it locked. */
#ifndef CVL_API_WORKSPACE_H
#define CVL_API_WORKSPACE_H

#include "core/algorithm.h"
#include "gpu/context.h"

#include <pthread.h>
#include <stdatomic.h>

/* Concurrent calls beyond this many allocate and free their own. */
#define CVL_KEPT_WORKSPACES 16

typedef struct cvl_workspace {
    void *data;
    /* Queued work may still use a GPU workspace, so it serves only the stream and the thread that had it first. */
    void *gpu_stream;
    pthread_t thread;
    bool in_graph; /* it belongs to the graph that the stream is capturing, and is never kept */
} cvl_workspace;

typedef struct cvl_workspace_pool {
    const cvl_backend *backend;
    size_t bytes;
    cvl_gpu_context context; /* of a pool on the GPU */
    cvl_workspace *_Atomic kept[CVL_KEPT_WORKSPACES];
} cvl_workspace_pool;

/* For a zeroed pool. One on the GPU belongs to the current context. */
convolo_status cvl_workspace_pool_start(cvl_workspace_pool *pool, const cvl_backend *backend, size_t bytes);
convolo_status cvl_workspace_take(cvl_workspace_pool *pool, void *gpu_stream, cvl_workspace **workspace);
void cvl_workspace_give_back(cvl_workspace_pool *pool, cvl_workspace *workspace);
void cvl_workspace_pool_clear(cvl_workspace_pool *pool);

#endif

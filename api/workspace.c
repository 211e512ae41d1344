/* Keeps workspaces between calls. */
#include "api/workspace.h"

#include "core/memory.h"
#include "core/status.h"

static void discard(const cvl_workspace_pool *pool, cvl_workspace *workspace) {
    if (workspace)
        pool->backend->free(workspace->data);
    cvl_free(workspace);
}

static bool serves(const cvl_workspace_pool *pool, const cvl_workspace *workspace, void *gpu_stream) {
    return pool->backend->memory == CONVOLO_MEMORY_HOST ||
           (workspace->gpu_stream == gpu_stream && pthread_equal(workspace->thread, pthread_self()));
}

convolo_status cvl_workspace_pool_start(cvl_workspace_pool *pool, const cvl_backend *backend, size_t bytes) {
    pool->backend = backend;
    pool->bytes = bytes;
    return backend->memory == CONVOLO_MEMORY_GPU && bytes > 0 ? cvl_gpu_enter(&pool->context) : CONVOLO_OK;
}

/* A graph may be replayed on any stream, beside any other call, so it cannot share a kept workspace. Gives NULL if the
   stream is not capturing. */
static convolo_status take_for_graph(const cvl_workspace_pool *pool, void *gpu_stream, cvl_workspace **workspace) {
    void *data = NULL;
    CVL_TRY(cvl_gpu_allocate_in_graph(pool->bytes, gpu_stream, &data));
    if (!data)
        return CONVOLO_OK;
    *workspace = cvl_allocate(sizeof **workspace);
    if (!*workspace) {
        cvl_gpu_free_in_graph(data, gpu_stream);
        return CONVOLO_OUT_OF_MEMORY;
    }
    **workspace = (cvl_workspace){data, gpu_stream, .in_graph = true};
    return CONVOLO_OK;
}

convolo_status cvl_workspace_take(cvl_workspace_pool *pool, void *gpu_stream, cvl_workspace **workspace) {
    if (pool->backend->memory == CONVOLO_MEMORY_GPU) {
        *workspace = NULL;
        CVL_TRY(cvl_gpu_resume(&pool->context));
        CVL_TRY(take_for_graph(pool, gpu_stream, workspace));
        if (*workspace)
            return CONVOLO_OK;
    }
    for (int i = 0; i < CVL_KEPT_WORKSPACES; i++) {
        if (!atomic_load_explicit(&pool->kept[i], memory_order_relaxed))
            continue;
        *workspace = atomic_exchange(&pool->kept[i], NULL);
        if (*workspace && serves(pool, *workspace, gpu_stream))
            return CONVOLO_OK;
        if (*workspace)
            cvl_workspace_give_back(pool, *workspace);
    }
    *workspace = cvl_allocate(sizeof **workspace);
    if (!*workspace)
        return CONVOLO_OUT_OF_MEMORY;
    **workspace = (cvl_workspace){pool->backend->allocate(pool->bytes), gpu_stream, pthread_self()};
    if ((*workspace)->data)
        return CONVOLO_OK;
    cvl_free(*workspace);
    *workspace = NULL;
    return CONVOLO_OUT_OF_MEMORY;
}

void cvl_workspace_give_back(cvl_workspace_pool *pool, cvl_workspace *workspace) {
    if (workspace->in_graph) {
        cvl_gpu_free_in_graph(workspace->data, workspace->gpu_stream);
        cvl_free(workspace);
        return;
    }
    for (int i = 0; i < CVL_KEPT_WORKSPACES; i++) {
        cvl_workspace *empty = NULL;
        if (atomic_compare_exchange_strong(&pool->kept[i], &empty, workspace))
            return;
    }
    discard(pool, workspace);
}

void cvl_workspace_pool_clear(cvl_workspace_pool *pool) {
    for (int i = 0; i < CVL_KEPT_WORKSPACES; i++)
        discard(pool, atomic_exchange(&pool->kept[i], NULL));
}

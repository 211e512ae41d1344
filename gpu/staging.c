/* Copies a call's host arrays to the GPU's workspace, and its results back. */
#include "gpu/staging.h"

#include "core/memory.h"
#include "core/view.h"
#include "gpu/driver.h"

static cvl_view view_of(const cvl_problem *p, int array) {
    return array < CVL_GPU_BIAS ? cvl_problem_view(p, (convolo_array)array)
                                : (cvl_view){{1, 1, 1, 1, cvl_out_channels(p)}, {0, 0, 0, 0, 1}};
}

static size_t element_bytes(const cvl_problem *p, int array) {
    const convolo_storage storages[CVL_GPU_ARRAYS] = {[CONVOLO_ARRAY_X] = p->x_storage,
                                                      [CONVOLO_ARRAY_Y] = p->y_storage,
                                                      [CONVOLO_ARRAY_RESIDUAL] = p->epilogue.residual_storage};
    return (size_t)cvl_stored_bytes(p->type, storages[array]);
}

static bool is_used(const cvl_problem *p, int array) {
    unsigned part = array == CONVOLO_ARRAY_RESIDUAL ? CVL_ADDS_RESIDUAL
                    : array == CVL_GPU_SCALE        ? CVL_SCALES_CHANNELS
                                                    : 0;
    return !part || (p->epilogue.extras & part);
}

cvl_gpu_staging cvl_gpu_lay_out_staging(const cvl_problem *p) {
    cvl_gpu_staging at = {0};
    for (int array = 0; array < CVL_GPU_ARRAYS; array++) {
        cvl_view view = view_of(p, array);
        at.offset[array] =
            cvl_reserve(&at.bytes, is_used(p, array) ? (double)cvl_view_elements(&view) : 0, element_bytes(p, array));
    }
    return at;
}

cvl_problem cvl_gpu_staged_problem(const cvl_problem *problem) {
    cvl_problem staged = *problem;
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array++) {
        cvl_view view = cvl_problem_view(problem, array), compact = cvl_view_compact(&view);
        cvl_problem_set_view(&staged, array, &compact);
    }
    return staged;
}

void cvl_gpu_list_arrays(const cvl_problem *p, const cvl_call *call, const void *arrays[CVL_GPU_ARRAYS]) {
    bool forward = p->operation == CONVOLO_FORWARD;
    const void *given[] = {call->x,        forward ? call->w : call->dw,       forward ? call->y : call->dy,
                           call->residual, forward ? call->bias : call->dbias, call->scale};
    for (int array = 0; array < CVL_GPU_ARRAYS; array++)
        arrays[array] = is_used(p, array) ? given[array] : NULL;
}

/* A view with gaps passes through a compact copy on the host, so that the gaps are neither read nor written. */
static convolo_status move_array(bool up, const cvl_view *view, size_t element, void *host, void *device,
                                 void *stream) {
    cvl_view compact = cvl_view_compact(view);
    size_t bytes = (size_t)cvl_view_elements(view) * element;
    if (cvl_views_lie_alike(view, &compact))
        return cvl_gpu_copy(up ? device : host, up ? host : device, bytes, stream);
    void *copy = cvl_allocate(bytes);
    if (!copy)
        return CONVOLO_OUT_OF_MEMORY;
    if (up)
        cvl_view_copy(&compact, copy, view, host, element);
    convolo_status status = cvl_gpu_copy(up ? device : copy, up ? copy : device, bytes, stream);
    if (!up && status == CONVOLO_OK)
        cvl_view_copy(view, host, &compact, copy, element);
    cvl_free(copy);
    return status;
}

static convolo_status move_arrays(bool up, const cvl_problem *p, const cvl_call *call, unsigned which) {
    const cvl_gpu_staging at = cvl_gpu_lay_out_staging(p);
    const void *arrays[CVL_GPU_ARRAYS];
    cvl_gpu_list_arrays(p, call, arrays);
    for (int array = 0; array < CVL_GPU_ARRAYS; array++) {
        const cvl_view view = view_of(p, array);
        if (arrays[array] && (which >> array & 1))
            CVL_TRY(move_array(up, &view, element_bytes(p, array), (void *)arrays[array],
                               cvl_at(call->workspace, (int64_t)at.offset[array]), call->gpu_stream));
    }
    return CONVOLO_OK;
}

convolo_status cvl_gpu_upload(const cvl_problem *problem, const cvl_call *call, unsigned which) {
    return move_arrays(true, problem, call, which);
}

convolo_status cvl_gpu_download(const cvl_problem *problem, const cvl_call *call, unsigned which) {
    return move_arrays(false, problem, call, which);
}

/* A function's weights: packing them, the plain copy, and parting from the functions that share them. */
#include "api/function.h"
#include "api/options.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

static const cvl_view *given_view(const convolo_function *f) { return &f->program.arrays[CVL_WEIGHTS].view; }

typedef struct device_copy {
    const convolo_function *function;
    void *to;
    const void *from;
    void *gpu_stream;
    convolo_status status;
} device_copy;

static void copy_device_row(const cvl_row *row, void *data) {
    device_copy *c = data;
    int64_t size = (int64_t)cvl_element_bytes(c->function->program.type);
    int64_t run = row->from_stride == 1 && row->to_stride == 1 ? row->count : 1;
    for (int64_t i = 0; i < row->count && c->status == CONVOLO_OK; i += run)
        c->status = cvl_array_backend(c->function)
                        ->copy(cvl_at(c->to, (row->to + i * row->to_stride) * size),
                               cvl_at(c->from, (row->from + i * row->from_stride) * size), run * size, c->gpu_stream);
}

static convolo_status copy_weights(const convolo_function *f, const cvl_view *to_view, void *to,
                                   const cvl_view *from_view, const void *from, void *gpu_stream) {
    device_copy copy = {f, to, from, gpu_stream, CONVOLO_OK};
    if (f->program.constraints.memory == CONVOLO_MEMORY_HOST)
        cvl_view_copy(to_view, to, from_view, from, cvl_element_bytes(f->program.type));
    else
        cvl_view_for_each_row(to_view, from_view, copy_device_row, &copy);
    return copy.status;
}

static convolo_status allocate_packings(cvl_program *program) {
    for (int i = 0; i < program->lowering.count; i++) {
        cvl_ready_step *ready = &program->ready[i];
        size_t bytes = program->lowering.steps[i].idle ? 0 : ready->instance->estimate.packed_bytes;
        if (bytes && !ready->packing && !(ready->packing = cvl_packing_create(ready->instance->choice.backend, bytes)))
            return CONVOLO_OUT_OF_MEMORY;
    }
    return CONVOLO_OK;
}

/* Fills the packings that the function does not borrow. `w` may be NULL if those are all of steps that only move data,
   whose weights are ones. */
static convolo_status pack(convolo_function *f, const void *w, const void *bias, const convolo_context *context) {
    cvl_program *program = &f->program;
    CVL_TRY(allocate_packings(program));
    CVL_TRY(cvl_program_execute(program, w ? CVL_PACK : CVL_PACK_ONES,
                                (const void *[CVL_CALLER_OPERANDS]){NULL, w, NULL, bias}, NULL, context));
    for (int i = 0; i < program->lowering.count; i++)
        if (program->ready[i].packing && !program->ready[i].borrows)
            cvl_packings_offer(f->packings, program->ready[i].packing, &program->lowering.steps[i],
                               program->ready[i].instance);
    return CONVOLO_OK;
}

static bool borrows(const cvl_program *program) {
    for (int i = 0; i < program->lowering.count; i++)
        if (program->ready[i].borrows)
            return true;
    return false;
}

/* The other functions keep the old weights, and so does this one after a failure. */
static convolo_status pack_apart(convolo_function *f, const void *w, const void *bias, const convolo_context *context) {
    const int count = f->program.lowering.count;
    cvl_ready_step *ready[2] = {f->program.ready, cvl_allocate(count * sizeof(cvl_ready_step))};
    cvl_packings *packings[2] = {f->packings, cvl_packings_create()};
    cvl_packing *plain[2] = {f->plain, f->plain ? cvl_packing_create(f->plain->backend, f->plain->bytes) : NULL};
    for (int i = 0; ready[1] && i < count; i++)
        ready[1][i] = (cvl_ready_step){.instance = ready[0][i].instance};
    f->program.ready = ready[1];
    f->packings = packings[1];
    convolo_status status =
        ready[1] && packings[1] && (plain[1] || !plain[0]) ? pack(f, w, bias, context) : CONVOLO_OUT_OF_MEMORY;
    const bool kept = status == CONVOLO_OK;
    f->program.ready = ready[kept];
    f->packings = packings[kept];
    f->plain = plain[kept];
    for (int i = 0; ready[!kept] && i < count; i++)
        cvl_packing_release(ready[!kept][i].packing);
    cvl_free(ready[!kept]);
    cvl_packings_release(packings[!kept]);
    cvl_packing_release(plain[!kept]);
    return status;
}

convolo_status convolo_function_set_weights(convolo_function *function, const void *w, const void *bias,
                                            const convolo_context *context) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(w);
    if (bias && function->program.operation == CONVOLO_INPUT_GRADIENT)
        return cvl_invalid("bias is %p, but an input gradient has none", bias);
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    if (function->packings->references > 1 || borrows(&function->program)) {
        CVL_TRY(pack_apart(function, w, bias, &full));
    } else {
        cvl_packings_clear(function->packings);
        CVL_TRY(pack(function, w, bias, &full));
    }
    const cvl_view compact = cvl_view_compact(given_view(function));
    if (function->plain)
        CVL_TRY(copy_weights(function, &compact, function->plain->data, given_view(function), w, full.gpu_stream));
    function->has_bias = bias != NULL;
    return bias ? cvl_array_backend(function)->copy(function->bias, bias, cvl_array_size(function, CVL_BIAS),
                                                    full.gpu_stream)
                : CONVOLO_OK;
}

bool cvl_needs_weights(const cvl_program *program) {
    for (int i = 0; i < program->lowering.count; i++) {
        const cvl_step *step = &program->lowering.steps[i];
        if (step->kind == CVL_STEP_SUMS && !step->idle && !program->ready[i].borrows)
            return true;
    }
    return false;
}

/* The plain weights with the gaps that the caller's had, as programs read them. Free `spread` after a failure too. */
static convolo_status restore_gaps(const convolo_function *f, char **spread, const void **w) {
    const cvl_view compact = cvl_view_compact(given_view(f));
    const cvl_caller_array *array = &f->program.arrays[CVL_WEIGHTS];
    *w = f->plain->data;
    if (cvl_views_lie_alike(&compact, given_view(f)))
        return CONVOLO_OK;
    *spread = cvl_array_backend(f)->allocate((size_t)(array->end_byte - array->first_byte));
    if (!*spread)
        return CONVOLO_OUT_OF_MEMORY;
    *w = *spread - array->first_byte;
    return copy_weights(f, given_view(f), *spread - array->first_byte, &compact, f->plain->data, NULL);
}

convolo_status cvl_function_pack_rest(convolo_function *f, const void *w) {
    const void *bias = f->has_bias ? f->bias : NULL;
    if (!cvl_needs_weights(&f->program))
        return pack(f, NULL, bias, NULL);
    char *spread = NULL;
    convolo_status status = f->plain ? restore_gaps(f, &spread, &w) : CONVOLO_OK;
    status = status == CONVOLO_OK ? pack(f, w, bias, NULL) : status;
    if (spread) {
        status = status == CONVOLO_OK ? cvl_array_backend(f)->synchronize(NULL) : status;
        cvl_array_backend(f)->free(spread);
    }
    return status;
}

convolo_status cvl_function_run_stand_in(const convolo_function *f, const void *arrays[CVL_CALLER_OPERANDS],
                                         const convolo_context *context) {
    char *spread = NULL;
    convolo_status status = restore_gaps(f, &spread, &arrays[CVL_WEIGHTS]);
    status = status == CONVOLO_OK ? cvl_stand_in_run(f->stand_in, arrays, context) : status;
    cvl_array_backend(f)->free(spread);
    return status;
}

void convolo_function_drop_weights(convolo_function *function) {
    if (!function || function->stand_in) /* which would need them */
        return;
    cvl_packing_release(function->plain);
    function->plain = NULL;
}

size_t convolo_function_weight_bytes(const convolo_function *function) {
    if (!function)
        return 0;
    size_t bytes = function->plain ? function->plain->bytes : 0;
    for (const cvl_packing *packing = function->packings->first; packing; packing = packing->next)
        bytes += packing->bytes;
    for (int i = 0; i < function->program.lowering.count; i++) {
        const cvl_packing *packing = function->program.ready[i].packing;
        bytes += packing && !packing->layout ? packing->bytes : 0;
    }
    return bytes;
}

convolo_status cvl_function_read(const convolo_function *function, cvl_kept_array array, void *to) {
    const cvl_backend *backend = cvl_array_backend(function);
    if (array == CVL_KEPT_BIAS)
        return backend->copy(to, function->bias, cvl_array_size(function, CVL_BIAS), NULL);
    if (array == CVL_KEPT_SCALE)
        return backend->copy(to, function->scale, cvl_array_size(function, CVL_SCALE), NULL);
    void *on_host = cvl_allocate(function->plain->bytes);
    if (!on_host)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = backend->copy(on_host, function->plain->data, function->plain->bytes, NULL);
    cvl_view compact = cvl_view_compact(given_view(function)), dense = cvl_view_dense(given_view(function));
    if (status == CONVOLO_OK)
        cvl_view_copy(&dense, to, &compact, on_host, cvl_element_bytes(function->program.type));
    cvl_free(on_host);
    return status;
}

/* Functions: a program with its weights packed once, and a count of references. */
#include "api/function.h"

#include "api/options.h"
#include "api/program.h"
#include "core/description.h"
#include "core/memory.h"
#include "core/reference.h"
#include "core/status.h"
#include "core/view.h"
#include "cpu/filter/separable.h"

#include <stdio.h>

struct convolo_function {
    cvl_program program;
    convolo_problem stated;
    void *packed[CVL_MEMORIES];
    /* The caller's weights without their gaps, the bias, and the scale if there is one, in the arrays' memory. */
    void *weights, *bias, *scale;
    bool has_bias;
    atomic_size_t references;
    void (*_Atomic deallocator)(void *data);
    void *deallocator_data;
};

static const cvl_backend *array_backend(const convolo_function *f) {
    return cvl_backend_of(f->program.constraints.memory);
}

static size_t array_bytes(const convolo_function *f, cvl_operand operand) {
    return cvl_view_elements(&f->program.arrays[operand].view) * cvl_element_bytes(f->program.type);
}

typedef struct device_copy {
    const convolo_function *function;
    const void *from;
    void *gpu_stream;
    convolo_status status;
} device_copy;

static void copy_device_row(const cvl_row *row, void *data) {
    device_copy *c = data;
    int64_t size = (int64_t)cvl_element_bytes(c->function->program.type), run = row->from_stride == 1 ? row->count : 1;
    for (int64_t i = 0; i < row->count && c->status == CONVOLO_OK; i += run)
        c->status = array_backend(c->function)
                        ->copy(cvl_at(c->function->weights, (row->to + i) * size),
                               cvl_at(c->from, (row->from + i * row->from_stride) * size), run * size, c->gpu_stream);
}

static convolo_status keep_originals(convolo_function *f, const void *w, const void *bias, void *gpu_stream) {
    const cvl_view *given = &f->program.arrays[CVL_WEIGHTS].view;
    cvl_view compact = cvl_view_compact(given);
    device_copy copy = {f, w, gpu_stream, CONVOLO_OK};
    if (f->program.constraints.memory == CONVOLO_MEMORY_HOST)
        cvl_view_copy(&compact, f->weights, given, w, cvl_element_bytes(f->program.type));
    else
        cvl_view_for_each_row(&compact, given, copy_device_row, &copy);
    CVL_TRY(copy.status);
    f->has_bias = bias != NULL;
    return bias ? array_backend(f)->copy(f->bias, bias, array_bytes(f, CVL_BIAS), gpu_stream) : CONVOLO_OK;
}

convolo_status convolo_function_set_weights(convolo_function *function, const void *w, const void *bias,
                                            const convolo_context *context) {
    CVL_REQUIRE(function);
    if (bias && function->program.operation == CONVOLO_INPUT_GRADIENT)
        return cvl_invalid("bias is %p, but an input gradient has none", bias);
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    CVL_TRY(cvl_program_execute(&function->program, CVL_PACK, (const void *[CVL_CALLER_OPERANDS]){NULL, w, NULL, bias},
                                function->packed, &full));
    return keep_originals(function, w, bias, full.gpu_stream);
}

convolo_status convolo_function_set_scale(convolo_function *function, const void *scale,
                                          const convolo_context *context) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(scale);
    if (!function->scale)
        return cvl_invalid("the function has no scale: its problem's flags lack CONVOLO_SCALED");
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    return array_backend(function)->copy(function->scale, scale, array_bytes(function, CVL_SCALE), full.gpu_stream);
}

static convolo_status start_scale_at_one(convolo_function *f) {
    void *ones = cvl_allocate(array_bytes(f, CVL_SCALE));
    f->scale = array_backend(f)->allocate(array_bytes(f, CVL_SCALE));
    for (int64_t i = 0; ones && i < f->stated.out_channels; i++)
        cvl_store_wide(f->program.type, ones, i, 1);
    convolo_status status = ones && f->scale ? convolo_function_set_scale(f, ones, NULL) : CONVOLO_OUT_OF_MEMORY;
    cvl_free(ones);
    return status;
}

static convolo_status fill(convolo_function *f, const void *w, const void *bias) {
    f->weights = array_backend(f)->allocate(array_bytes(f, CVL_WEIGHTS));
    f->bias = array_backend(f)->allocate(array_bytes(f, CVL_BIAS));
    if (!f->weights || !f->bias)
        return CONVOLO_OUT_OF_MEMORY;
    for (int memory = 0; memory < CVL_MEMORIES; memory++) {
        size_t bytes = f->program.packed_bytes[memory];
        f->packed[memory] = bytes ? cvl_backend_of((convolo_memory)memory)->allocate(bytes) : NULL;
        if (bytes && !f->packed[memory])
            return CONVOLO_OUT_OF_MEMORY;
    }
    CVL_TRY(convolo_function_set_weights(f, w, bias, NULL));
    if (f->stated.flags & CONVOLO_SCALED)
        CVL_TRY(start_scale_at_one(f));
    /* The first call may come on any stream, and with a workspace of its own. */
    bool on_gpu = f->program.constraints.memory == CONVOLO_MEMORY_GPU || f->packed[CONVOLO_MEMORY_GPU];
    CVL_TRY(on_gpu ? cvl_gpu_backend.synchronize(NULL) : CONVOLO_OK);
    for (int memory = 0; memory < CVL_MEMORIES; memory++)
        cvl_workspace_pool_clear(&f->program.pools[memory]);
    return CONVOLO_OK;
}

convolo_status cvl_function_create(convolo_function **function, const convolo_problem *problem, const void *w,
                                   const void *bias, const convolo_options *options, const cvl_hint *hint) {
    CVL_REQUIRE(function);
    *function = NULL;
    CVL_REQUIRE(problem);
    CVL_REQUIRE(w);
    if (problem->operation == CONVOLO_WEIGHT_GRADIENT)
        return cvl_invalid("the operation is the weight gradient, which has no weights to pack: use a plan");
    convolo_function *created = cvl_allocate_zeroed(sizeof *created);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    atomic_init(&created->references, 1);
    created->stated = *problem;
    convolo_status status = cvl_program_create(&created->program, problem, options, true, hint);
    if (status == CONVOLO_OK)
        status = fill(created, w, bias);
    if (status == CONVOLO_OK)
        *function = created;
    else
        convolo_function_release(created);
    return status;
}

convolo_status convolo_function_create(convolo_function **function, const convolo_problem *problem, const void *w,
                                       const void *bias, const convolo_options *options) {
    return cvl_function_create(function, problem, w, bias, options, NULL);
}

convolo_status convolo_function_run(const convolo_function *function, const void *input, void *output,
                                    const convolo_context *context) {
    CVL_REQUIRE(function);
    const void *arrays[] = {input, NULL, output, function->has_bias ? function->bias : NULL, function->scale, NULL};
    return cvl_program_execute(&function->program, CVL_RUN, arrays, function->packed, context);
}

void convolo_function_retain(convolo_function *function) {
    if (function)
        atomic_fetch_add_explicit(&function->references, 1, memory_order_relaxed);
}

void convolo_function_release(convolo_function *function) {
    if (!function || atomic_fetch_sub(&function->references, 1) != 1)
        return;
    void (*deallocator)(void *) = function->deallocator;
    void *data = function->deallocator_data;
    for (int memory = 0; memory < CVL_MEMORIES; memory++)
        if (function->packed[memory])
            cvl_backend_of((convolo_memory)memory)->free(function->packed[memory]);
    if (function->weights)
        array_backend(function)->free(function->weights);
    if (function->bias)
        array_backend(function)->free(function->bias);
    if (function->scale)
        array_backend(function)->free(function->scale);
    cvl_program_destroy(&function->program);
    cvl_free(function);
    if (deallocator)
        deallocator(data);
}

convolo_status convolo_function_set_deallocator(convolo_function *function, void (*deallocator)(void *data),
                                                void *data) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(deallocator);
    void (*none)(void *) = NULL;
    if (!atomic_compare_exchange_strong(&function->deallocator, &none, deallocator))
        return cvl_invalid("function has a deallocator already");
    function->deallocator_data = data;
    return CONVOLO_OK;
}

const convolo_problem *convolo_function_problem(const convolo_function *function) {
    return function ? &function->stated : NULL;
}

const char *convolo_function_algorithm(const convolo_function *function) {
    if (!function)
        return NULL;
    const cvl_ready_step *step = &function->program.ready[function->program.lowering.principal];
    const char *packed = function->packed[CONVOLO_MEMORY_HOST];
    return cvl_packed_algorithm(step->instance, packed ? packed + step->packed_offset : NULL);
}

int convolo_function_threads(const convolo_function *function) {
    return function ? cvl_program_choice(&function->program)->threads : 0;
}

size_t convolo_function_workspace_bytes(const convolo_function *function) {
    return function ? cvl_program_workspace_bytes(&function->program) : 0;
}

size_t convolo_function_packed_bytes(const convolo_function *function) {
    return function ? function->program.packed_bytes[0] + function->program.packed_bytes[1] : 0;
}

cvl_hint cvl_function_hint(const convolo_function *function) {
    const cvl_choice *choice = cvl_program_choice(&function->program);
    cvl_hint hint = {
        .revision = choice->algorithm->revision, .threads = choice->threads, .parameters = choice->parameters};
    (void)snprintf(hint.algorithm, sizeof hint.algorithm, "%s", choice->algorithm->name);
    return hint;
}

const cvl_constraints *cvl_function_constraints(const convolo_function *function) {
    return &function->program.constraints;
}

bool cvl_function_has_bias(const convolo_function *function) { return function->has_bias; }

convolo_status cvl_function_read(const convolo_function *function, cvl_kept_array array, void *to) {
    const cvl_backend *backend = array_backend(function);
    if (array == CVL_KEPT_BIAS)
        return backend->copy(to, function->bias, array_bytes(function, CVL_BIAS), NULL);
    if (array == CVL_KEPT_SCALE)
        return backend->copy(to, function->scale, array_bytes(function, CVL_SCALE), NULL);
    void *on_host = cvl_allocate(array_bytes(function, CVL_WEIGHTS));
    if (!on_host)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = backend->copy(on_host, function->weights, array_bytes(function, CVL_WEIGHTS), NULL);
    const cvl_view *given = &function->program.arrays[CVL_WEIGHTS].view;
    cvl_view compact = cvl_view_compact(given), dense = cvl_view_dense(given);
    if (status == CONVOLO_OK)
        cvl_view_copy(&dense, to, &compact, on_host, cvl_element_bytes(function->program.type));
    cvl_free(on_host);
    return status;
}

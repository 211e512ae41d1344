/* Checks a call's arrays, and executes a program's steps on them. */
#include "api/options.h"
#include "api/program.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

typedef struct execution {
    const void *operands[CVL_OPERANDS];
    void *const *packed;
    char *workspace[CVL_MEMORIES]; /* past the scratch */
    void *gpu_stream;
} execution;

static inline convolo_status check_apart(const cvl_program *program, const void *const arrays[], int written,
                                         int other) {
    const cvl_caller_array *a = &program->arrays[written], *b = &program->arrays[other];
    int64_t distance = (int64_t)((uintptr_t)arrays[other] - (uintptr_t)arrays[written]);
    if (!arrays[written] || !arrays[other] || distance + b->first_byte >= a->end_byte ||
        distance + b->end_byte <= a->first_byte ||
        !cvl_views_overlap(&a->view, arrays[written], a->element_bytes, &b->view, arrays[other], b->element_bytes))
        return CONVOLO_OK;
    return cvl_invalid("the output %s (%p) overlaps %s (%p)", a->name, arrays[written], b->name, arrays[other]);
}

static inline convolo_status check_pointer(const cvl_caller_array *array, const void *pointer, bool needed) {
    if (!pointer && needed && array->first_byte != array->end_byte)
        return cvl_invalid("%s is NULL", array->name);
    if ((uintptr_t)pointer & (uintptr_t)(array->number_bytes - 1))
        return cvl_invalid("%s (%p) is not aligned to %d bytes", array->name, pointer, (int)array->number_bytes);
    return CONVOLO_OK;
}

static convolo_status check_scale_and_residual(const cvl_program *program, const void *const arrays[]) {
    for (int i = CVL_SCALE; i <= CVL_RESIDUAL; i++) {
        const cvl_caller_array *array = &program->arrays[i];
        bool stated = program->flags & (i == CVL_SCALE ? CONVOLO_SCALED : CONVOLO_ADD_RESIDUAL);
        if (arrays[i] && !stated)
            return cvl_invalid("the context has a %s, but the problem's flags lack %s", array->name,
                               i == CVL_SCALE ? "CONVOLO_SCALED" : "CONVOLO_ADD_RESIDUAL");
        CVL_TRY(check_pointer(array, arrays[i], stated));
        bool is_output = i == CVL_RESIDUAL && arrays[i] == arrays[CVL_RESULT] &&
                         array->element_bytes == program->arrays[CVL_RESULT].element_bytes;
        if (!is_output)
            CVL_TRY(check_apart(program, arrays, CVL_RESULT, i));
    }
    return CONVOLO_OK;
}

static convolo_status check_arrays(const cvl_program *program, unsigned actions, const void *const arrays[]) {
    bool has_more =
        arrays[CVL_SCALE] || arrays[CVL_RESIDUAL] || (program->flags & (CONVOLO_SCALED | CONVOLO_ADD_RESIDUAL));
    if (has_more && (actions & CVL_RUN))
        CVL_TRY(check_scale_and_residual(program, arrays));
#pragma GCC unroll 4 /* most of the tests on i then go, which a tiny call notices */
    for (int i = 0; i <= CVL_BIAS; i++) {
        bool needed = i != CVL_BIAS && (actions & (i == CVL_WEIGHTS ? CVL_PACK : CVL_RUN));
        CVL_TRY(check_pointer(&program->arrays[i], arrays[i], needed));
        if (i != CVL_RESULT)
            CVL_TRY(check_apart(program, arrays, CVL_RESULT, i));
        if (i < CVL_RESULT && program->operation == CONVOLO_WEIGHT_GRADIENT)
            CVL_TRY(check_apart(program, arrays, CVL_BIAS, i));
    }
    return CONVOLO_OK;
}

static void *address(const cvl_program *program, const execution *e, cvl_place place) {
    const void *operand = e->operands[place.operand];
    int64_t size = program->arrays[place.operand < CVL_CALLER_OPERANDS ? place.operand : CVL_BIAS].element_bytes;
    return operand ? cvl_at(operand, place.offset * size) : NULL;
}

static convolo_status execute_step(const cvl_program *program, int index, unsigned actions, const execution *e) {
    const cvl_step *step = &program->lowering.steps[index];
    const cvl_ready_step *ready = &program->ready[index];
    const cvl_instance *instance = ready->instance;
    if (actions == CVL_PACK_ONES)
        actions = step->kind == CVL_STEP_MOVES ? CVL_PACK : 0;
    if (step->kind == CVL_STEP_REGROUPS)
        actions = actions & CVL_PACK ? CVL_PACK | CVL_RUN : 0;
    if (step->idle || (step->output.operand == CVL_BIAS && !e->operands[CVL_BIAS]))
        return CONVOLO_OK;
    convolo_memory memory = instance->choice.backend->memory;
    const void *bias = step->takes_bias ? e->operands[CVL_BIAS] : NULL;
    bool forward = step->problem.operation == CONVOLO_FORWARD;
    void *weights = address(program, e, step->weights), *output = address(program, e, step->output);
    if (step->kind == CVL_STEP_REGROUPS && actions && memory == CONVOLO_MEMORY_HOST) {
        /* Its rows are short, so a simple copy is quicker than any algorithm. */
        const cvl_view from = cvl_problem_view(&step->problem, CONVOLO_ARRAY_X);
        const cvl_view to = cvl_problem_view(&step->problem, CONVOLO_ARRAY_Y);
        cvl_view_copy(&to, output, &from, address(program, e, step->input), cvl_element_bytes(program->type));
        return CONVOLO_OK;
    }
    cvl_call call = {.x = address(program, e, step->input),
                     .w = forward ? weights : NULL,
                     .bias = forward ? bias : NULL,
                     .y = forward ? output : NULL,
                     .scale = e->operands[CVL_SCALE],
                     .residual = address(program, e, (cvl_place){CVL_RESIDUAL, step->output.offset}),
                     .dy = forward ? NULL : weights,
                     .dw = forward ? NULL : output,
                     .dbias = forward ? NULL : (void *)bias,
                     .packed = NULL,
                     .workspace = e->workspace[memory],
                     .gpu_stream = e->gpu_stream,
                     .team = program->team};
    call.team.threads = instance->choice.threads;
    if (ready->packing)
        call.packed = ready->packing->data;
    else if (instance->estimate.packed_bytes > 0)
        call.packed = e->packed ? (char *)e->packed[memory] + ready->packed_offset
                                : e->workspace[memory] + instance->estimate.workspace_bytes;
    if ((actions & CVL_PACK) && forward && !ready->borrows)
        CVL_TRY(instance->code->pack(instance, &call));
    return actions & CVL_RUN ? instance->code->run(instance, &call) : CONVOLO_OK;
}

static convolo_status use_context(const cvl_program *program, const convolo_context *given, execution *e) {
    convolo_context context;
    CVL_TRY(cvl_read_sized("context", given, &context, sizeof context));
    e->gpu_stream = context.gpu_stream;
    e->operands[CVL_SCALE] = context.scale ? context.scale : e->operands[CVL_SCALE];
    e->operands[CVL_RESIDUAL] = context.residual ? context.residual : e->operands[CVL_RESIDUAL];
    if (!context.workspace)
        return CONVOLO_OK;
    if (context.workspace_bytes < cvl_program_workspace_bytes(program))
        return cvl_invalid("workspace_bytes is %zu, but this call needs %zu", context.workspace_bytes,
                           cvl_program_workspace_bytes(program));
    e->workspace[program->constraints.memory] =
        (char *)context.workspace + -(uintptr_t)context.workspace % CVL_ALIGNMENT;
    return CONVOLO_OK;
}

convolo_status cvl_program_execute(const cvl_program *program, unsigned actions,
                                   const void *const arrays[CVL_CALLER_OPERANDS], void *const packed[CVL_MEMORIES],
                                   const convolo_context *context) {
    execution e = {{arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[5], NULL, program->one},
                   packed,
                   {NULL, NULL},
                   NULL};
    if (context)
        CVL_TRY(use_context(program, context, &e));
    CVL_TRY(check_arrays(program, actions, e.operands));

    convolo_status status = CONVOLO_OK;
    cvl_workspace *taken[CVL_MEMORIES] = {NULL, NULL};
    for (int memory = 0; memory < CVL_MEMORIES && status == CONVOLO_OK; memory++) {
        if (program->pools[memory].bytes == 0 || e.workspace[memory])
            continue;
        status = cvl_workspace_take(&program->pools[memory], e.gpu_stream, &taken[memory]);
        e.workspace[memory] = status == CONVOLO_OK ? taken[memory]->data : NULL;
    }
    if (status == CONVOLO_OK && program->scratch_bytes > 0) {
        e.operands[CVL_SCRATCH] = e.workspace[program->constraints.memory];
        e.workspace[program->constraints.memory] += program->scratch_bytes;
    }
    for (int i = 0; i < program->lowering.count && status == CONVOLO_OK; i++)
        status = execute_step(program, i, actions, &e);
    for (int memory = 0; memory < CVL_MEMORIES; memory++)
        if (taken[memory])
            cvl_workspace_give_back(&program->pools[memory], taken[memory]);
    return status;
}

/* Plans a problem's steps, and lays out their memory. */
#include "api/program.h"

#include "api/options.h"
#include "api/record.h"
#include "api/ways.h"
#include "core/description.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/reference.h"
#include "core/status.h"
#include "core/view.h"
#include "cpu/filter/separable.h"
#include "tune/convolution.h"

#include <string.h>

static cvl_caller_array caller_array(const char *name, cvl_view view, convolo_type type, convolo_storage storage) {
    cvl_caller_array array = {name, view, cvl_number_bytes(type, storage), cvl_stored_bytes(type, storage), 0, 0};
    if (cvl_view_elements(&view) > 0) {
        int64_t lowest, highest, size = array.element_bytes;
        cvl_view_bounds(&view, &lowest, &highest);
        array.first_byte = lowest * size;
        array.end_byte = (highest + 1) * size;
    }
    return array;
}

static convolo_status describe_arrays(cvl_program *program, const convolo_problem *stated) {
    static const struct {
        const char *name;
        convolo_array array;
    } roles[][CVL_BIAS] = {
        [CONVOLO_FORWARD] = {{"x", CONVOLO_ARRAY_X}, {"w", CONVOLO_ARRAY_W}, {"y", CONVOLO_ARRAY_Y}},
        [CONVOLO_TRANSPOSED] = {{"x", CONVOLO_ARRAY_X}, {"w", CONVOLO_ARRAY_W}, {"y", CONVOLO_ARRAY_Y}},
        [CONVOLO_INPUT_GRADIENT] = {{"dy", CONVOLO_ARRAY_Y}, {"w", CONVOLO_ARRAY_W}, {"dx", CONVOLO_ARRAY_X}},
        [CONVOLO_WEIGHT_GRADIENT] = {{"x", CONVOLO_ARRAY_X}, {"dy", CONVOLO_ARRAY_Y}, {"dw", CONVOLO_ARRAY_W}}};
    cvl_view views[3];
    CVL_TRY(cvl_description_views(stated, views));
    for (int i = 0; i < CVL_BIAS; i++) {
        convolo_array array = roles[stated->operation][i].array;
        program->arrays[i] =
            caller_array(roles[stated->operation][i].name, views[array], stated->type, stated->storage[array]);
    }
    const cvl_view channels = {{1, 1, 1, 1, stated->out_channels}, {0, 0, 0, 0, 1}};
    program->arrays[CVL_BIAS] = caller_array(stated->operation == CONVOLO_WEIGHT_GRADIENT ? "dbias" : "bias", channels,
                                             stated->type, CONVOLO_STORAGE_NATIVE);
    program->arrays[CVL_SCALE] = caller_array("scale", channels, stated->type, CONVOLO_STORAGE_NATIVE);
    program->arrays[CVL_RESIDUAL] =
        caller_array("residual", views[CONVOLO_ARRAY_Y], stated->type, stated->storage[CONVOLO_ARRAY_RESIDUAL]);
    return CONVOLO_OK;
}

/* What a step's packed weights take at the least, under any limit. */
static size_t least_bytes(const cvl_step *step) {
    cvl_view weights = cvl_problem_view(&step->problem, CONVOLO_ARRAY_W);
    return cvl_bytes((double)cvl_view_elements(&weights), cvl_element_bytes(step->problem.type));
}

static size_t less(size_t limit, size_t used) { return limit == SIZE_MAX ? limit : limit > used ? limit - used : 0; }

/* The steps share the time for measuring by their work. */
static double time_share(const cvl_lowering *l, int index) {
    return l->tuned_work > 0 ? cvl_multiply_adds(&l->steps[index].problem) / l->tuned_work : 1;
}

/* A named algorithm binds the principal step, and the other sums where it can. Moves are too light to tune. */
static convolo_status choose_for_step(const cvl_program *program, int index, convolo_options options, size_t limit,
                                      const cvl_hint *hint, cvl_instance **instance) {
    const cvl_step *step = &program->lowering.steps[index];
    cvl_constraints constraints = program->constraints;
    constraints.workspace_limit = limit;
    if (step->kind != CVL_STEP_SUMS || step->idle)
        options.effort = CONVOLO_ESTIMATE;
    if (step->kind != CVL_STEP_SUMS) {
        options.algorithm = NULL;
        constraints.direct_only = true;
        options.device = constraints.device = cvl_backend_of(constraints.memory)->device;
    }
    options.time_limit = cvl_time_limit(&cvl_convolutions, &options) * time_share(&program->lowering, index);
    bool principal = index == program->lowering.principal;
    bool insists =
        options.algorithm && !cvl_is_separable(&step->problem) && strcmp(options.algorithm, CVL_SEPARABLE_NAME) == 0;
    if (insists)
        options.algorithm = "direct";
    convolo_status status = cvl_choose(&step->problem, &options, &constraints, principal ? hint : NULL, instance);
    if (status == CONVOLO_OK && step->kind == CVL_STEP_SUMS && (insists || !options.algorithm))
        return cvl_add_separable_path(instance, insists);
    if (principal || !options.algorithm || (status != CONVOLO_UNSUPPORTED && status != CONVOLO_INVALID_ARGUMENT))
        return status;
    options.algorithm = NULL;
    return cvl_choose(&step->problem, &options, &constraints, NULL, instance);
}

/* A packing that exists spares the measuring too. */
static convolo_status choose_sharing(const cvl_program *program, int index, const convolo_options *options,
                                     size_t limit, const cvl_sharing *sharing, cvl_ready_step *ready) {
    const cvl_step *step = &program->lowering.steps[index];
    convolo_options quick = *options;
    quick.effort = CONVOLO_ESTIMATE;
    /* Phases are much alike, so what the one before found of the other algorithms need not be found again. */
    const bool follows = index > 0 && index != program->lowering.principal && ready[-1].borrows && !options->algorithm;
    if (follows)
        quick.algorithm = ready[-1].instance->choice.algorithm->name;
    CVL_TRY(choose_for_step(program, index, quick, limit, NULL, &ready->instance));
    CVL_TRY(cvl_prefer_sharing(sharing, step, options, &ready->instance, &ready->packing));
    if (!ready->packing && !sharing->may_pack)
        return cvl_fail(CONVOLO_UNSUPPORTED, "no packing of the function's weights serves this problem, and the plain "
                                             "ones were dropped: pass them as w");
    if (!ready->packing && (follows || options->effort != CONVOLO_ESTIMATE)) {
        cvl_instance_destroy(ready->instance);
        ready->instance = NULL;
        CVL_TRY(choose_for_step(program, index, *options, limit, NULL, &ready->instance));
        ready->packing = cvl_packings_find(sharing->packings, step, ready->instance);
    }
    ready->borrows = ready->packing != NULL;
    return CONVOLO_OK;
}

/* The steps share one workspace, but a function keeps every step's packed weights; so each step may use only what the
   earlier ones left, less what the later ones need. */
static convolo_status choose_steps(cvl_program *program, const convolo_options *options, const cvl_hint *hint,
                                   const cvl_sharing *sharing) {
    const cvl_lowering *l = &program->lowering;
    bool reused = program->constraints.weights_reused;
    size_t limit = less(program->constraints.workspace_limit, program->scratch_bytes);
    size_t kept = 0, largest[CVL_MEMORIES] = {0};
    for (int i = 0; reused && i < l->count; i++)
        kept += least_bytes(&l->steps[i]);
    for (int i = 0; i < l->count; i++) {
        kept -= reused ? least_bytes(&l->steps[i]) : 0;
        size_t left = reused ? less(limit, kept + largest[0] + largest[1]) : limit;
        cvl_ready_step *ready = &program->ready[i];
        if (sharing && l->steps[i].kind == CVL_STEP_SUMS && !l->steps[i].idle)
            CVL_TRY(choose_sharing(program, i, options, left, sharing, ready));
        else
            CVL_TRY(choose_for_step(program, i, *options, left, hint, &ready->instance));
        const cvl_estimate *estimate = &ready->instance->estimate;
        convolo_memory memory = ready->instance->choice.backend->memory;
        if (l->steps[i].idle)
            continue;
        size_t bytes = estimate->workspace_bytes + (reused ? 0 : estimate->packed_bytes);
        largest[memory] = bytes > largest[memory] ? bytes : largest[memory];
        if (reused) {
            ready->packed_offset = cvl_reserve(&program->packed_bytes[memory], (double)estimate->packed_bytes, 1);
            kept += estimate->packed_bytes;
        }
    }
    largest[program->constraints.memory] += program->scratch_bytes;
    for (convolo_memory memory = CONVOLO_MEMORY_HOST; memory <= CONVOLO_MEMORY_GPU; memory++)
        CVL_TRY(cvl_workspace_pool_start(&program->pools[memory], cvl_backend_of(memory), largest[memory]));
    return CONVOLO_OK;
}

static convolo_status make_one(cvl_program *program) {
    const cvl_lowering *l = &program->lowering;
    if (l->count == 1 && l->steps[0].kind == CVL_STEP_SUMS)
        return CONVOLO_OK;
    const cvl_backend *backend = cvl_backend_of(program->constraints.memory);
    double one[2];
    cvl_store_wide(program->type, one, 0, 1);
    program->one = backend->allocate(sizeof one);
    if (!program->one)
        return CONVOLO_OUT_OF_MEMORY;
    CVL_TRY(backend->copy(program->one, one, cvl_element_bytes(program->type), NULL));
    return backend->synchronize(NULL);
}

static convolo_status create(cvl_program *program, const convolo_problem *stated, const convolo_options *given,
                             bool weights_reused, const cvl_hint *hint, const cvl_sharing *sharing) {
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
    *program = (cvl_program){0};
    convolo_options options;
    cvl_problem problem;
    int64_t weight_offset;
    CVL_TRY(cvl_resolve(stated, &problem, &weight_offset));
    CVL_TRY(cvl_read_options(given, &options));
    CVL_TRY(describe_arrays(program, stated));
    program->type = stated->type;
    program->operation = stated->operation;
    program->flags = stated->flags;
    program->constraints = cvl_constraints_of(&options, weights_reused);
    const cvl_lowering *model = sharing ? sharing->lowered_as : NULL;
    if (model)
        CVL_TRY(cvl_lower(&problem, weight_offset, model->way & (model->used | CVL_BY_PHASES), &program->lowering));
    else
        CVL_TRY(
            cvl_choose_lowering(&problem, weight_offset, &options, &program->constraints, hint, &program->lowering));
    program->team = (cvl_team){1, options.executor, options.executor_data, cvl_names_no_threads(given)};
    program->scratch_bytes = cvl_bytes((double)program->lowering.scratch_elements, cvl_element_bytes(stated->type));
    if (program->scratch_bytes >= program->constraints.workspace_limit)
        return cvl_fail(CONVOLO_UNSUPPORTED, "workspace_limit is %zu, but this problem's scratch alone takes %zu bytes",
                        options.workspace_limit, program->scratch_bytes);
    program->ready = cvl_allocate_zeroed(program->lowering.count * sizeof *program->ready);
    program->pools = cvl_allocate_zeroed(CVL_MEMORIES * sizeof *program->pools);
    if (!program->ready || !program->pools)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_record(stated, &options);
    CVL_TRY(choose_steps(program, &options, hint, sharing));
    return make_one(program);
}

convolo_status cvl_program_create(cvl_program *program, const convolo_problem *stated, const convolo_options *given,
                                  bool weights_reused, const cvl_hint *hint) {
    return create(program, stated, given, weights_reused, hint, NULL);
}

convolo_status cvl_program_create_sharing(cvl_program *program, const convolo_problem *stated,
                                          const convolo_options *given, const cvl_sharing *sharing) {
    return create(program, stated, given, true, NULL, sharing);
}

void cvl_program_destroy(cvl_program *program) {
    for (int i = 0; program->ready && i < program->lowering.count; i++) {
        cvl_instance_destroy(program->ready[i].instance);
        cvl_packing_release(program->ready[i].packing);
    }
    for (int memory = 0; program->pools && memory < CVL_MEMORIES; memory++)
        cvl_workspace_pool_clear(&program->pools[memory]);
    if (program->one)
        cvl_backend_of(program->constraints.memory)->free(program->one);
    cvl_free(program->pools);
    cvl_free(program->ready);
    cvl_lowering_free(&program->lowering);
}

size_t cvl_program_workspace_bytes(const cvl_program *program) {
    size_t bytes = program->pools[program->constraints.memory].bytes;
    return bytes ? bytes + CVL_ALIGNMENT - 1 : 0;
}

/* Functions: a program with its weights packed once, and a count of references. */
#include "api/function.h"

#include "api/options.h"
#include "core/memory.h"
#include "core/reference.h"
#include "core/status.h"
#include "cpu/filter/separable.h"

#include <stdio.h>

#define NEAR_SIZES 16 /* times as many outputs, or as few */

convolo_status convolo_function_set_scale(convolo_function *function, const void *scale,
                                          const convolo_context *context) {
    CVL_REQUIRE(function);
    CVL_REQUIRE(scale);
    if (!function->scale)
        return cvl_invalid("the function has no scale: its problem's flags lack CONVOLO_SCALED");
    convolo_context full;
    CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    return cvl_array_backend(function)->copy(function->scale, scale, cvl_array_size(function, CVL_SCALE),
                                             full.gpu_stream);
}

static convolo_status start_scale_at_one(convolo_function *f) {
    void *ones = cvl_allocate(cvl_array_size(f, CVL_SCALE));
    for (int64_t i = 0; ones && i < f->stated.out_channels; i++)
        cvl_store_wide(f->program.type, ones, i, 1);
    convolo_status status = ones ? convolo_function_set_scale(f, ones, NULL) : CONVOLO_OUT_OF_MEMORY;
    cvl_free(ones);
    return status;
}

/* The scale is NULL for ones. */
static convolo_status start_vectors(convolo_function *f, const void *scale) {
    f->bias = cvl_array_backend(f)->allocate(cvl_array_size(f, CVL_BIAS));
    if (!f->bias)
        return CONVOLO_OUT_OF_MEMORY;
    if (!(f->stated.flags & CONVOLO_SCALED))
        return CONVOLO_OK;
    f->scale = cvl_array_backend(f)->allocate(cvl_array_size(f, CVL_SCALE));
    if (!f->scale)
        return CONVOLO_OUT_OF_MEMORY;
    return scale ? convolo_function_set_scale(f, scale, NULL) : start_scale_at_one(f);
}

static convolo_status fill(convolo_function *f, const void *w, const void *bias) {
    f->packings = cvl_packings_create();
    f->plain = cvl_packing_create(cvl_array_backend(f), cvl_array_size(f, CVL_WEIGHTS));
    if (!f->packings || !f->plain)
        return CONVOLO_OUT_OF_MEMORY;
    CVL_TRY(start_vectors(f, NULL));
    return convolo_function_set_weights(f, w, bias, NULL);
}

static convolo_function *start(const convolo_problem *problem) {
    convolo_function *created = cvl_allocate_zeroed(sizeof *created);
    if (created) {
        atomic_init(&created->references, 1);
        created->stated = *problem;
    }
    return created;
}

/* The first call may come on any stream, and with a workspace of its own. */
static convolo_status hand_over(convolo_function *f, convolo_status status, convolo_function **function) {
    bool on_gpu = f->program.constraints.memory == CONVOLO_MEMORY_GPU || f->program.packed_bytes[CONVOLO_MEMORY_GPU];
    if (status == CONVOLO_OK && on_gpu)
        status = cvl_gpu_backend.synchronize(NULL);
    if (status != CONVOLO_OK) {
        convolo_function_release(f);
        return status;
    }
    for (int memory = 0; memory < CVL_MEMORIES; memory++)
        cvl_workspace_pool_clear(&f->program.pools[memory]);
    *function = f;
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
    convolo_function *created = start(problem);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = cvl_program_create(&created->program, problem, options, true, hint);
    if (status == CONVOLO_OK)
        status = cvl_stand_in_create(&created->stand_in, &created->program, problem, options);
    return hand_over(created, status == CONVOLO_OK ? fill(created, w, bias) : status, function);
}

convolo_status convolo_function_create(convolo_function **function, const convolo_problem *problem, const void *w,
                                       const void *bias, const convolo_options *options) {
    return cvl_function_create(function, problem, w, bias, options, NULL);
}

static convolo_status check_same_weights(const convolo_function *function, const convolo_problem *problem) {
    const convolo_problem *own = &function->stated;
    const cvl_view *own_view = &function->program.arrays[CVL_WEIGHTS].view;
    cvl_view view;
    CVL_TRY(cvl_description_view(problem, CONVOLO_ARRAY_W, &view));
    if (problem->type != own->type || problem->operation != own->operation || problem->rank != own->rank)
        return cvl_invalid("the problem has another type, operation or rank than the function's");
    if (problem->groups != own->groups || problem->in_channels != own->in_channels ||
        problem->out_channels != own->out_channels)
        return cvl_invalid("the problem has other channels or groups than the function's");
    bool is_same = !((problem->flags ^ own->flags) & (CONVOLO_FLIP | CONVOLO_CONJUGATE));
    for (int i = 0; i < own->rank; i++)
        is_same &= problem->axis[i].taps == own->axis[i].taps && problem->axis[i].factor == own->axis[i].factor;
    if (!is_same || problem->separable != own->separable)
        return cvl_invalid("the problem has other taps or factors than the function's, or flips or conjugates them");
    if (!cvl_views_lie_alike(own_view, &view))
        return cvl_invalid("the problem's weights have other strides than the function's");
    if (function->scale && !(problem->flags & CONVOLO_SCALED))
        return cvl_invalid("the function has a scale, but the problem's flags lack CONVOLO_SCALED");
    return CONVOLO_OK;
}

static convolo_status options_for_reshaping(const convolo_function *function, const convolo_options *given,
                                            convolo_options *options) {
    const cvl_constraints *own = &function->program.constraints;
    const cvl_team *team = &function->program.team;
    CVL_TRY(cvl_read_sized("options", given, options, sizeof *options));
    if (!given) {
        options->threads = team->by_default ? 0 : own->threads;
        options->device = own->device;
        options->workspace_limit = own->workspace_limit == SIZE_MAX ? 0 : own->workspace_limit;
        options->executor = team->executor;
        options->executor_data = team->executor_data;
    }
    options->memory = own->memory;
    options->direct_only |= own->direct_only;
    return CONVOLO_OK;
}

static convolo_status share(convolo_function *f, const convolo_function *source, const void *w) {
    f->packings = cvl_packings_retain(source->packings);
    f->plain = cvl_packing_retain(source->plain);
    f->has_bias = source->has_bias;
    CVL_TRY(start_vectors(f, source->scale));
    if (f->has_bias)
        CVL_TRY(cvl_array_backend(f)->copy(f->bias, source->bias, cvl_array_size(f, CVL_BIAS), NULL));
    return cvl_function_pack_rest(f, w);
}

static bool is_near_in_size(const convolo_function *function, const convolo_problem *problem) {
    const convolo_array result = problem->operation == CONVOLO_INPUT_GRADIENT ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y;
    const double own = (double)cvl_view_elements(&function->program.arrays[CVL_RESULT].view);
    cvl_view view;
    return cvl_description_view(problem, result, &view) == CONVOLO_OK &&
           (double)cvl_view_elements(&view) <= own * NEAR_SIZES && own <= (double)cvl_view_elements(&view) * NEAR_SIZES;
}

/* Plans a reshaped function. It first tries the source's own way of lowering, whose packings are the likeliest to
   serve; but not for a very different size, where another way may be better. */
static convolo_status plan_sharing(convolo_function *f, const convolo_function *source, bool may_pack,
                                   const convolo_options *options) {
    cvl_sharing sharing = {source->packings, may_pack, &source->program.lowering};
    if (!may_pack || is_near_in_size(source, &f->stated)) {
        convolo_status status = cvl_program_create_sharing(&f->program, &f->stated, options, &sharing);
        if (status == CONVOLO_OK ? !cvl_needs_weights(&f->program) : status != CONVOLO_UNSUPPORTED)
            return status;
        cvl_program_destroy(&f->program);
    }
    sharing.lowered_as = NULL;
    return cvl_program_create_sharing(&f->program, &f->stated, options, &sharing);
}

convolo_status convolo_function_reshape(convolo_function **reshaped, const convolo_function *function,
                                        const convolo_problem *problem, const void *w, const convolo_options *options) {
    CVL_REQUIRE(reshaped);
    *reshaped = NULL;
    CVL_REQUIRE(function);
    CVL_REQUIRE(problem);
    CVL_TRY(check_same_weights(function, problem));
    convolo_options full;
    CVL_TRY(options_for_reshaping(function, options, &full));
    convolo_function *created = start(problem);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = plan_sharing(created, function, function->plain || w, &full);
    if (status == CONVOLO_OK)
        status = cvl_stand_in_create(&created->stand_in, &created->program, problem, &full);
    return hand_over(created, status == CONVOLO_OK ? share(created, function, w) : status, reshaped);
}

convolo_status convolo_function_run(const convolo_function *function, const void *input, void *output,
                                    const convolo_context *context) {
    CVL_REQUIRE(function);
    const void *arrays[] = {input, NULL, output, function->has_bias ? function->bias : NULL, function->scale, NULL};
    if (cvl_needs_stand_in(function->stand_in, &function->program) && function->plain)
        return cvl_function_run_stand_in(function, arrays, context);
    return cvl_program_execute(&function->program, CVL_RUN, arrays, NULL, context);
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
    cvl_packings_release(function->packings);
    cvl_packing_release(function->plain);
    if (function->bias)
        cvl_array_backend(function)->free(function->bias);
    if (function->scale)
        cvl_array_backend(function)->free(function->scale);
    cvl_stand_in_destroy(function->stand_in);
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
    return cvl_packed_algorithm(step->instance, step->packing ? step->packing->data : NULL);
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

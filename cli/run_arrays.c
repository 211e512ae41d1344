/* convolo run on whole arrays. */
#include "cli/run.h"

#include <inttypes.h>
#include <string.h>

/* Which of the problem's arrays the input, the kernel and the result are. */
static const struct roles {
    convolo_array input, kernel, result;
} roles_of[] = {
    [CONVOLO_FORWARD] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
    [CONVOLO_TRANSPOSED] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
    [CONVOLO_INPUT_GRADIENT] = {CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W, CONVOLO_ARRAY_X},
    [CONVOLO_WEIGHT_GRADIENT] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W},
};

/* The flag's lengths if it was given, else the array's. */
static bool axis_lengths(const char *name, const cli_axes *flag, const array *a, int64_t *lengths) {
    int rank = a->rank - 2;
    for (int d = 0; d < rank; d++)
        lengths[d] = flag->count ? flag->value[flag->count == 1 ? 0 : d] : a->shape[d + 2];
    return flag->count <= 1 || flag->count == rank ||
           cli_fail("--%s has %d values, but the convolution is %d-D", name, flag->count, rank);
}

static bool state_problem(const run_job *job, convolo_type type, convolo_problem **problem) {
    const array *input = &job->input.values, *kernel = &job->kernel.values;
    int64_t size[CONVOLO_MAX_RANK], taps[CONVOLO_MAX_RANK];
    int64_t in_channels = input->shape[1], out_channels = kernel->shape[0], all_groups;
    if (__builtin_mul_overflow(kernel->shape[1], job->geometry.groups, &all_groups))
        return cli_fail("--groups %d is too large", job->geometry.groups);
    if (job->geometry.operation == CONVOLO_TRANSPOSED)
        out_channels = all_groups;
    else if (job->geometry.operation == CONVOLO_INPUT_GRADIENT)
        in_channels = all_groups;
    else if (job->geometry.operation == CONVOLO_WEIGHT_GRADIENT)
        out_channels = kernel->shape[1];
    return axis_lengths("size", &job->size, input, size) && axis_lengths("taps", &job->taps, kernel, taps) &&
           cli_check(convolo_problem_create(problem, type, input->rank - 2, size, taps)) &&
           cli_check(convolo_problem_set_batch(*problem, input->shape[0])) &&
           cli_geometry_apply(&job->geometry, *problem, in_channels, out_channels) &&
           cli_check(convolo_problem_set_alpha(*problem, job->scale, 0)) &&
           (!run_has_clamp(job) || cli_check(convolo_problem_set_clamp(*problem, job->clamp[0], job->clamp[1])));
}

static bool pack_as(const convolo_problem *problem, convolo_array role, source *s) {
    int64_t shape[ARRAY_MAX_DIMS];
    array *a = &s->values;
    if (!cli_check(convolo_problem_shape(problem, role, shape, NULL)))
        return false;
    if (!array_has_shape(a, a->rank, shape))
        return cli_fail("%s has shape %s as %s, but the other file and the flags call for %s", s->name,
                        shape_as_text(a->rank, a->shape).text,
                        role == CONVOLO_ARRAY_W ? "weights" : "(batch, channels, axes...)",
                        shape_as_text(a->rank, shape).text);
    return run_check(array_pack(a, convolo_problem_type(problem)));
}

static bool pack_bias(run_job *job, const array *result) {
    array *bias = &job->bias.values;
    int64_t channels = result->shape[1];
    if (bias->rank == 0)
        array_insert_axis(bias, 0, channels);
    if (!array_has_shape(bias, 1, &channels))
        return cli_fail("--bias %s has shape %s, but the result has %" PRId64 " channels", job->bias_text,
                        shape_as_text(bias->rank, bias->shape).text, channels);
    return run_check(array_pack(bias, result->type));
}

static bool apply_kernel(run_job *job, const convolo_problem *problem, const array *result) {
    convolo_function *function = NULL;
    bool done = (!job->bias_text || pack_bias(job, result)) &&
                cli_check(convolo_function_create(&function, problem, job->kernel.values.data, job->bias.values.data,
                                                  &job->planning.options)) &&
                cli_check(convolo_function_run(function, job->input.values.data, result->data, NULL)) &&
                (!job->function_path || cli_check(convolo_function_save(function, job->function_path)));
    if (done)
        run_tell_choice(job, convolo_function_algorithm(function), convolo_function_threads(function));
    convolo_function_release(function);
    return done;
}

static bool write_bias_gradient(const char *path, const array *dbias) {
    sink s;
    bool done = sink_open(&s, &(sink_settings){path, "npy"}, dbias) && sink_write(&s, dbias) && sink_commit(&s);
    sink_discard(&s);
    return run_check(done);
}

static bool find_weight_gradient(const run_job *job, const convolo_problem *problem, const array *dw) {
    convolo_plan *plan = NULL;
    array dbias;
    bool done = run_check(array_create(&dbias, dw->type, 1, dw->shape, NULL)) &&
                cli_check(convolo_plan_create(&plan, problem, &job->planning.options)) &&
                cli_check(convolo_plan_run_weight_gradient(plan, job->input.values.data, job->kernel.values.data,
                                                           dw->data, dbias.data, NULL)) &&
                (!job->bias_gradient_path || write_bias_gradient(job->bias_gradient_path, &dbias));
    if (done)
        run_tell_choice(job, convolo_plan_algorithm(plan), convolo_plan_threads(plan));
    convolo_plan_destroy(plan);
    array_free(&dbias);
    return done;
}

static bool solve(run_job *job, const run_shapes *shapes, const convolo_problem *problem) {
    const struct roles *roles = &roles_of[job->geometry.operation];
    int64_t shape[ARRAY_MAX_DIMS];
    array result;
    if (!pack_as(problem, roles->input, &job->input) || !pack_as(problem, roles->kernel, &job->kernel) ||
        !cli_check(convolo_problem_shape(problem, roles->result, shape, NULL)) ||
        !run_check(array_create(&result, convolo_problem_type(problem), shapes->rank + 2, shape, NULL)))
        return false;
    array shown = result;
    run_to_file_axes(job, shapes, &shown);
    /* The output is opened first, so that a long computation does not end in a refusal. */
    bool done = run_open_output(job, &shown) &&
                (roles->result == CONVOLO_ARRAY_W ? find_weight_gradient(job, problem, &result)
                                                  : apply_kernel(job, problem, &result)) &&
                run_check(sink_write(&job->sink, &shown));
    array_free(&result);
    return done;
}

bool run_arrays(run_job *job) {
    convolo_type type;
    run_shapes shapes;
    if (!run_choose_type(job, &type) || !run_match_shapes(job, &shapes))
        return false;
    if (job->layout == LAYOUT_PLAIN && array_elements(&job->input.values) == 0)
        return cli_fail("%s is empty", job->input.name);
    run_to_library_axes(job, &shapes);
    convolo_problem *problem = NULL;
    bool done = state_problem(job, type, &problem) && solve(job, &shapes, problem);
    convolo_problem_destroy(problem);
    return done;
}

/* States a job's problem to the library, and makes its function. */
#include "cli/run.h"

const run_roles run_roles_of[] = {
    [CONVOLO_FORWARD] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
    [CONVOLO_TRANSPOSED] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
    [CONVOLO_INPUT_GRADIENT] = {CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W, CONVOLO_ARRAY_X},
    [CONVOLO_WEIGHT_GRADIENT] = {CONVOLO_ARRAY_X, CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W},
};

/* The flag's lengths if it was given, else the array's. */
static bool axis_lengths(const char *name, const cli_axes *flag, const array *a, int64_t *lengths) {
    int rank = a->rank - 2;
    for (int d = 0; d < rank; d++)
        lengths[d] = flag->count ? cli_along(flag, d) : a->shape[d + 2];
    return flag->count <= 1 || flag->count == rank ||
           cli_fail("--%s has %d values, but the convolution is %d-D", name, flag->count, rank);
}

/* Colours that are weighted by alpha get their bias and their clamp afterwards. */
static bool has_epilogue(const run_job *job) { return job->alpha.role != ALPHA_IS_WEIGHT; }

bool run_state_problem(const run_job *job, const cli_geometry *geometry, const array *input,
                       convolo_problem **problem) {
    const array *kernel = &job->kernel.values;
    int64_t size[ARRAY_MAX_DIMS], taps[ARRAY_MAX_DIMS];
    int64_t in_channels = input->shape[1], out_channels = kernel->shape[0], all_groups;
    if (__builtin_mul_overflow(kernel->shape[1], job->geometry.groups, &all_groups))
        return cli_fail("--groups %d is too large", job->geometry.groups);
    if (job->geometry.operation == CONVOLO_TRANSPOSED)
        out_channels = all_groups;
    else if (job->geometry.operation == CONVOLO_INPUT_GRADIENT)
        in_channels = all_groups;
    else if (job->geometry.operation == CONVOLO_WEIGHT_GRADIENT)
        out_channels = kernel->shape[1];
    unsigned flags = (job->scale_path ? CONVOLO_SCALED : 0) | (job->residual_path ? CONVOLO_ADD_RESIDUAL : 0);
    return axis_lengths("size", &job->size, input, size) && axis_lengths("taps", &job->taps, kernel, taps) &&
           cli_check(convolo_problem_create(problem, input->type, input->rank - 2, size, taps)) &&
           cli_check(convolo_problem_set_batch(*problem, input->shape[0])) &&
           cli_check(convolo_problem_set_flags(*problem, flags)) &&
           cli_check(convolo_problem_set_storage(*problem, run_roles_of[geometry->operation].input, input->storage)) &&
           (!job->kernel.factors.data ||
            cli_check(convolo_problem_set_separable(*problem, input->rank - 2, job->kernel.factor))) &&
           cli_geometry_apply(geometry, *problem, in_channels, out_channels) &&
           cli_check(convolo_problem_set_alpha(*problem, job->scale, 0)) &&
           (!run_has_clamp(job) || !has_epilogue(job) ||
            cli_check(convolo_problem_set_clamp(*problem, job->clamp[0], job->clamp[1])));
}

bool run_create_function(run_job *job, const convolo_problem *problem, const convolo_options *options,
                         convolo_function **function) {
    const void *w = job->kernel.factors.data ? job->kernel.factors.data : job->kernel.values.data;
    const void *bias = has_epilogue(job) ? job->bias.values.data : NULL;
    return cli_check(convolo_function_create(function, problem, w, bias, options)) &&
           (!job->scale_path || cli_check(convolo_function_set_scale(*function, job->scales.values.data, NULL)));
}

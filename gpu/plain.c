/* gpu_direct_plain: one thread for each output. It serves every problem, and suits tiny ones. */
#include "gpu/cost.h"

static cvl_gpu_grid grid_of(const cvl_problem *p) { return cvl_gpu_flat_grid(cvl_gpu_pixels(p) * cvl_out_channels(p)); }

static const char *candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_refusal(problem, constraints);
    if (!refusal)
        cvl_offer(list, (cvl_parameters){0});
    return refusal;
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    (void)parameters;
    double sum = cvl_gpu_arithmetic_cost(cvl_is_complex(p->type) ? CONVOLO_C128 : CONVOLO_F64); /* in every type */
    double each_tap = 60 + (38 + sum) * (double)p->group_in;
    cvl_gpu_add_kernel(cost, grid_of(p), 100 + (double)cvl_taps(p) * each_tap, cvl_gpu_array_bytes(p));
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_direct_plain"};
    return cvl_gpu_launch(&kernel, job->problem->type, grid_of(job->problem), &job->arguments, job->stream);
}

convolo_status cvl_gpu_finish_sums(const cvl_gpu_job *job, const cvl_gpu_sums *sums) {
    static cvl_gpu_kernel kernel = {.name = "cvl_finish_sums"};
    cvl_gpu_grid grid = cvl_gpu_flat_grid(cvl_out_channels(job->problem) * sums->count.value);
    return cvl_gpu_launch(&kernel, job->problem->type, grid, sums, job->stream);
}

const cvl_gpu_algorithm cvl_gpu_direct_plain = {
    .common = {.name = "gpu_direct_plain", .candidates = candidates, CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate,
    .run = run,
};

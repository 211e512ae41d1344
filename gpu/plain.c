/* gpu_direct_plain: one thread for each output. It serves every problem, and suits tiny ones. */
#include "gpu/algorithms.h"
#include "gpu/shortlist.h"

static cvl_gpu_grid grid_of(const cvl_problem *p) { return cvl_gpu_flat_grid(cvl_gpu_pixels(p) * cvl_out_channels(p)); }

static const char *candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    const char *refusal = cvl_gpu_refusal(problem, constraints);
    if (!refusal)
        cvl_offer(list, (cvl_parameters){0});
    return refusal;
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    (void)parameters;
    const cvl_axis *last = &p->axis[2];
    double batches = (double)(p->axis[0].taps * p->axis[1].taps * cvl_ceil_div(last->taps, 4));
    double wide_sum = cvl_gpu_arithmetic_cost(CONVOLO_F64) * (cvl_is_complex(p->type) ? 4 : 2); /* in every type */
    double each_batch = 80 + (70 + 4 * cvl_gpu_arithmetic_cost(p->type) + wide_sum) * (double)p->group_in;
    cvl_gpu_add_kernel(cost, grid_of(p), 300 + batches * each_batch, cvl_bytes_of_arrays(p));
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_direct_plain"};
    return cvl_gpu_launch(&kernel, job->problem->type, grid_of(job->problem), &job->arguments, job->stream);
}

const cvl_gpu_algorithm cvl_gpu_direct_plain = {
    .common = {.name = "gpu_direct_plain", .candidates = candidates, CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate,
    .run = run,
};

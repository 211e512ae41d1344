/* gpu_direct_channels: lanes across the channels, for depthwise layers that keep their channels last. */
#include "gpu/cost.h"

#define MOST_STRIDE 1024 /* keeps a run's positions within 32 bits */

static int64_t runs_of(const cvl_problem *p) { return cvl_ceil_div(p->axis[2].out, CVL_GPU_CHANNEL_RUN); }
static int64_t threads_of(const cvl_problem *p) {
    return cvl_gpu_pixels(p) / p->axis[2].out * runs_of(p) * cvl_out_channels(p);
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    if (p->group_in > 1 || !cvl_gpu_channels_last(p))
        return "it needs one input channel in each group, and the channels last";
    if (p->axis[2].dilation > 1 || p->axis[2].stride > MOST_STRIDE)
        return "it needs dilation 1 and a stride of at most 1024 on the last axis";
    if (cvl_gpu_sum_too_long(p, cvl_taps(p)))
        return "the sum is too long for single precision";
    const char *refusal = cvl_gpu_refusal(p, constraints);
    if (!refusal)
        cvl_offer(list, (cvl_parameters){0});
    return refusal;
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    (void)parameters;
    const cvl_axis *last = &p->axis[2];
    double each_tap = 16 + CVL_GPU_CHANNEL_RUN * cvl_gpu_arithmetic_cost(p->type);
    double each_row =
        40 + 10.0 * CVL_GPU_CHANNEL_RUN * (double)cvl_min(last->stride, last->taps) + (double)last->taps * each_tap;
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(threads_of(p)),
                       200 + (double)(p->axis[0].taps * p->axis[1].taps) * each_row, cvl_gpu_array_bytes(p));
    cost->packed_bytes = cvl_bytes((double)cvl_weight_count(p), cvl_element_bytes(p->type));
}

static convolo_status launch(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, int64_t threads) {
    const cvl_problem *p = job->problem;
    cvl_gpu_channels a = {.problem = job->arguments,
                          .weights = job->packed,
                          .channels = cvl_gpu_divide_by(cvl_out_channels(p)),
                          .runs = cvl_gpu_divide_by(runs_of(p)),
                          .stride = cvl_gpu_divide_by(p->axis[2].stride),
                          .threads = (int)threads};
    return cvl_gpu_launch(kernel, p->type, cvl_gpu_flat_grid(threads), &a, job->stream);
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_channels"};
    return launch(job, &kernel, cvl_weight_count(job->problem));
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_direct_channels"};
    return launch(job, &kernel, threads_of(job->problem));
}

const cvl_gpu_algorithm cvl_gpu_direct_channels = {
    .common = {.name = "gpu_direct_channels", .candidates = candidates, CVL_GPU_WRAPPER},
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

/* gpu_direct_gradient: the gradients of the weights and the bias, summed in a fixed order. It suits depthwise layers
   and short filters, and gives the other algorithms their bias. */
#include "gpu/gradient.h"
#include "gpu/algorithms.h"

#include "gpu/shortlist.h"

#include <assert.h>

enum { SPLITS };

#define MOST_THREAD_RUNS (CVL_GPU_LONGEST_SUM / 8 / CVL_GPU_RUN)
#define FEWEST_THREAD_RUNS 6 /* to pay for adding up the block */
#define BLOCKS_TO_FILL 4     /* a multiprocessor */
#define WARP_BITS 5
#define BLOCK_BITS 8

/* The kernel's runs lie along its axis 2, and its lanes along axis 1. So an image has those two swapped. */
static cvl_problem as_walked(const cvl_problem *problem) {
    cvl_problem p = *problem;
    if (p.axis[1].taps > 1 && p.axis[1].out >= CVL_GPU_RUN / 2) {
        p.axis[1] = problem->axis[2];
        p.axis[2] = problem->axis[1];
    }
    return p;
}

typedef struct layout {
    cvl_gpu_gradient a;
    cvl_gpu_grid grid;
    int64_t splits;
} layout;

/* With about that many splits. */
static layout lay_out(const cvl_problem *problem, bool only_bias, int64_t splits) {
    const cvl_problem walked = as_walked(problem), *p = &walked;
    const cvl_axis *along = &p->axis[2];
    int64_t common = cvl_gcd(along->stride, along->dilation),
            pairs = cvl_out_channels(p) * (only_bias ? 1 : p->group_in);
    int64_t period = along->dilation / common, tap_period = along->stride / common;
    assert(period > 0 && tap_period > 0 && splits > 0);
    int64_t phases = cvl_min(period, along->out), runs = cvl_ceil_div(along->out, period * CVL_GPU_RUN);
    int64_t tap_phases = only_bias ? 1 : cvl_min(tap_period, along->taps);
    int64_t chunks = only_bias ? 1 : tap_phases * cvl_ceil_div(along->taps, tap_period * CVL_GPU_RUN);
    int64_t tap_rows = only_bias ? 1 : cvl_taps(p) / along->taps;
    int64_t all_runs = cvl_gpu_pixels(p) / along->out * phases * runs, split_runs = cvl_ceil_div(all_runs, splits);
    int lane_bits = cvl_gpu_channels_last(problem, CONVOLO_ARRAY_Y) ? cvl_gpu_bits_for(pairs, WARP_BITS) : 0;
    layout at = {.a = {.period = (int)period,
                       .tap_period = (int)tap_period,
                       .pairs = (int)pairs,
                       .lane_bits = lane_bits,
                       .split_runs = (int)split_runs,
                       .all_runs = (int)all_runs,
                       .channels = cvl_gpu_divide_by(cvl_out_channels(p)),
                       .pair_blocks = cvl_gpu_divide_by(cvl_ceil_div(pairs, 1 << lane_bits)),
                       .chunks = cvl_gpu_divide_by(chunks),
                       .tap_rows = cvl_gpu_divide_by(tap_rows),
                       .tap_phases = cvl_gpu_divide_by(tap_phases),
                       .runs = cvl_gpu_divide_by(runs),
                       .phases = cvl_gpu_divide_by(phases)},
                 .splits = cvl_ceil_div(all_runs, split_runs)};
    int threads = 1 << cvl_max(WARP_BITS, cvl_gpu_bits_for((split_runs << lane_bits) / FEWEST_THREAD_RUNS, BLOCK_BITS));
    at.grid = (cvl_gpu_grid){at.splits * at.a.pair_blocks.value * tap_rows * chunks, threads,
                             (size_t)threads * cvl_element_bytes(p->type)};
    return at;
}

/* Enough to fill the card that many times, and to keep each thread's sums short. */
static int64_t splits_to_fill(const cvl_problem *p, bool only_bias, int64_t fills) {
    const layout whole = lay_out(p, only_bias, 1);
    int64_t runs_each = cvl_ceil_div(whole.a.all_runs, CVL_GPU_THREADS >> whole.a.lane_bits);
    int64_t wanted = fills * BLOCKS_TO_FILL * cvl_gpu_this_card()->multiprocessors / whole.grid.blocks;
    return cvl_max(cvl_ceil_div(runs_each, MOST_THREAD_RUNS), cvl_min(wanted, runs_each / FEWEST_THREAD_RUNS));
}

static layout lay_out_bias(const cvl_problem *p) { return lay_out(p, true, splits_to_fill(p, true, 1)); }

static size_t bias_bytes(const cvl_problem *p, const layout *at) {
    return cvl_bytes((double)(at->splits * cvl_out_channels(p)), cvl_element_bytes(p->type));
}

size_t cvl_gpu_bias_bytes(const cvl_problem *p) {
    const layout at = lay_out_bias(p);
    return bias_bytes(p, &at);
}

/* The kernels' view of a problem that is walked so, with the call's arrays. */
static cvl_gpu_problem walked_arguments(const cvl_gpu_job *job) {
    const cvl_problem walked = as_walked(job->problem);
    cvl_gpu_problem arguments = cvl_gpu_describe(&walked);
    arguments.x = job->arguments.x;
    arguments.y = job->arguments.y;
    return arguments;
}

static void add_sums(cvl_estimate *cost, const cvl_problem *p, const layout *at, double taps, double bytes) {
    double runs = (double)cvl_ceil_div((int64_t)at->a.split_runs << at->a.lane_bits, at->grid.threads);
    double each_run = 150 + (taps > 0) * 170 + taps * CVL_GPU_RUN * cvl_gpu_arithmetic_cost(p->type);
    cvl_gpu_add_kernel(cost, at->grid, 150 + runs * each_run + (taps + 1) * 100, bytes);
}

static convolo_status launch_sums(const cvl_gpu_job *job, layout *at, void *sums, void *bias_sums) {
    static cvl_gpu_kernel kernel = {.name = "cvl_sum_gradient"};
    at->a.problem = walked_arguments(job);
    at->a.sums = sums;
    at->a.bias_sums = bias_sums;
    return cvl_gpu_launch(&kernel, job->problem->type, at->grid, &at->a, job->stream);
}

/* With many splits, several threads share each result. */
static int result_bits(int64_t splits) { return BLOCK_BITS - cvl_gpu_bits_for(splits / 8, BLOCK_BITS); }

static cvl_gpu_grid finish_grid(const cvl_problem *p, int bits) {
    return (cvl_gpu_grid){cvl_ceil_div(cvl_weight_count(p) + cvl_out_channels(p), 1 << bits), CVL_GPU_THREADS,
                          CVL_GPU_THREADS * cvl_element_bytes(CONVOLO_C128)};
}

static void add_finish(cvl_estimate *cost, const cvl_problem *p, int64_t splits) {
    double bytes = (double)(splits + 1) * (double)cvl_weight_count(p) * (double)cvl_element_bytes(p->type);
    cvl_gpu_add_kernel(cost, finish_grid(p, result_bits(splits)), 150 + 12.0 * (double)cvl_min(splits, 16), bytes);
}

static convolo_status launch_finish(const cvl_gpu_job *job, cvl_gpu_gradient_sums *a) {
    static cvl_gpu_kernel kernel = {.name = "cvl_finish_gradient"};
    const cvl_problem *p = job->problem;
    a->dw = job->dw;
    a->dbias = job->dbias;
    a->lane_bits = result_bits(a->splits);
    a->terms = cvl_gpu_divide_by(p->group_in * cvl_taps(p));
    a->group_in = cvl_gpu_divide_by(p->group_in);
    return cvl_gpu_launch(&kernel, p->type, finish_grid(p, a->lane_bits), a, job->stream);
}

void cvl_gpu_add_gradient_finish(cvl_estimate *cost, const cvl_problem *p, int64_t splits) {
    const layout bias = lay_out_bias(p);
    add_sums(cost, p, &bias, 0, (double)(cvl_gpu_pixels(p) * cvl_out_channels(p)) * (double)cvl_element_bytes(p->type));
    add_finish(cost, p, splits);
}

convolo_status cvl_gpu_finish_gradient(const cvl_gpu_job *job, cvl_gpu_gradient_sums partial, void *memory) {
    layout bias = lay_out_bias(job->problem);
    if (job->dbias)
        CVL_TRY(launch_sums(job, &bias, NULL, memory));
    partial.problem = job->arguments;
    partial.bias_sums = memory;
    partial.bias_splits = (int)bias.splits;
    return launch_finish(job, &partial);
}

static const char *candidates(const cvl_problem *given, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_direct_gradient, given, constraints);
    if (shortlist.refusal)
        return shortlist.refusal;
    for (int64_t fills = 0; fills <= 4; fills += cvl_max(fills, 1))
        cvl_gpu_consider(&shortlist, (cvl_parameters){{(int32_t)splits_to_fill(&shortlist.problem, false, fills)}});
    return cvl_gpu_offer_shortlist(&shortlist, 3, list, "its partial sums exceed the workspace limit");
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const layout at = lay_out(p, false, parameters[SPLITS]);
    add_sums(cost, p, &at, (double)cvl_taps(p) / at.a.tap_rows.value / at.a.chunks.value, cvl_bytes_of_arrays(p));
    add_finish(cost, p, at.splits);
    cost->workspace_bytes =
        bias_bytes(p, &at) + cvl_bytes((double)at.splits * (double)cvl_weight_count(p), cvl_element_bytes(p->type));
}

static convolo_status run(const cvl_gpu_job *job) {
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, false, job->parameters[SPLITS]);
    CVL_TRY(launch_sums(job, &at, cvl_gpu_region(job, bias_bytes(p, &at)), job->workspace));
    return launch_finish(job, &(cvl_gpu_gradient_sums){.problem = at.a.problem,
                                                       .sums = at.a.sums,
                                                       .bias_sums = at.a.bias_sums,
                                                       .splits = (int)at.splits,
                                                       .bias_splits = (int)at.splits,
                                                       .pitch = p->group_in * cvl_taps(p)});
}

const cvl_gpu_algorithm cvl_gpu_direct_gradient = {
    .common = {.name = "gpu_direct_gradient",
               .revision = 1,
               .parameter_names = {"splits"},
               .candidates = candidates,
               CVL_GPU_GRADIENT_WRAPPER},
    .estimate = estimate,
    .run = run,
};

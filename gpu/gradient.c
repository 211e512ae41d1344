/* gpu_direct_gradient: the gradients of the weights and the bias, summed in a fixed order. */
#include "gpu/cost.h"

#include <assert.h>

enum { OUTPUTS, SPLITS };

#define THREADS 64
#define BLOCKS_TO_FILL 32 /* a multiprocessor */
#define SHORTEST_SHARE 8  /* pixels for a thread, to pay for adding up the block */

typedef struct layout {
    int64_t columns, column_blocks, out_blocks, split_pixels;
    cvl_gpu_grid grid;
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    layout at = {.columns = p->group_in * cvl_taps(p) + 1,
                 .out_blocks = cvl_ceil_div(p->group_out, parameters[OUTPUTS]),
                 .split_pixels = cvl_ceil_div(cvl_gpu_pixels(p), parameters[SPLITS])};
    at.column_blocks = cvl_ceil_div(at.columns, CVL_GPU_GRADIENT_COLUMNS);
    at.grid =
        (cvl_gpu_grid){parameters[SPLITS] * p->groups * at.out_blocks * at.column_blocks, THREADS,
                       (size_t)parameters[OUTPUTS] * CVL_GPU_GRADIENT_COLUMNS * THREADS * cvl_element_bytes(p->type)};
    return at;
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_refusal(p, constraints);
    if (refusal)
        return refusal;
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_direct_gradient, p, constraints);
    cvl_parameters parameters = {{p->group_out > 1 ? 8 : 1, 1}};
    int64_t pixels = cvl_gpu_pixels(p), blocks = lay_out(p, parameters.value).grid.blocks;
    int64_t fewest = cvl_ceil_div(pixels, (int64_t)THREADS * CVL_GPU_LONGEST_SUM / 8);
    assert(fewest > 0);
    for (int64_t fills = 0; fills <= 2; fills++) {
        int64_t wanted = fills * BLOCKS_TO_FILL * cvl_gpu_this_card()->multiprocessors / blocks;
        int64_t splits = cvl_max(fewest, cvl_min(wanted, pixels / ((int64_t)THREADS * SHORTEST_SHARE)));
        parameters.value[SPLITS] = (int32_t)cvl_ceil_div(pixels, cvl_ceil_div(pixels, splits));
        cvl_gpu_consider(&shortlist, parameters);
    }
    return cvl_gpu_offer_shortlist(&shortlist, 3, list, "its partial sums exceed the workspace limit");
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    layout at = lay_out(p, parameters);
    int64_t results = cvl_out_channels(p) * at.columns;
    double each_pixel = 150 + parameters[OUTPUTS] * (4 + CVL_GPU_GRADIENT_COLUMNS * cvl_gpu_arithmetic_cost(p->type));
    cost->workspace_bytes = cvl_bytes((double)results * parameters[SPLITS], cvl_element_bytes(p->type));
    cvl_gpu_add_kernel(cost, at.grid, 800 + (double)at.split_pixels / THREADS * each_pixel, cvl_gpu_array_bytes(p));
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(results), 100 + 10.0 * parameters[SPLITS],
                       (double)cost->workspace_bytes);
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel sum[] = {{.name = "cvl_gradient_1"}, {.name = "cvl_gradient_8"}};
    static cvl_gpu_kernel finish = {.name = "cvl_finish_gradient"};
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, job->parameters);
    cvl_gpu_gradient a = {.problem = job->arguments,
                          .sums = job->workspace,
                          .dw = job->dw,
                          .dbias = job->dbias,
                          .columns = (int)at.columns,
                          .splits = job->parameters[SPLITS],
                          .split_pixels = (int)at.split_pixels,
                          .column_blocks = cvl_gpu_divide_by(at.column_blocks),
                          .out_blocks = cvl_gpu_divide_by(at.out_blocks),
                          .groups = cvl_gpu_divide_by(p->groups)};
    CVL_TRY(cvl_gpu_launch(&sum[job->parameters[OUTPUTS] > 1], p->type, at.grid, &a, job->stream));
    return cvl_gpu_launch(&finish, p->type, cvl_gpu_flat_grid(cvl_out_channels(p) * at.columns), &a, job->stream);
}

const cvl_gpu_algorithm cvl_gpu_direct_gradient = {
    .common = {.name = "gpu_direct_gradient",
               .operation = CONVOLO_WEIGHT_GRADIENT,
               .parameter_names = {"outputs", "splits"},
               .candidates = candidates,
               CVL_GPU_WRAPPER_WITHOUT_WEIGHTS},
    .estimate = estimate,
    .run = run,
};

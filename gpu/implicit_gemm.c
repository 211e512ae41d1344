/* gpu_gemm_implicit: a matrix product that gathers its samples as it goes, for many channels. */
#include "gpu/algorithms.h"
#include "gpu/matrices.h"
#include "gpu/shortlist.h"

#include <assert.h>

enum { ROWS, COLUMNS, SPLITS, LAST };

typedef struct variant {
    int rows, columns, threads;
    cvl_gpu_kernel kernel;
    bool is_last; /* it loads vectors of channels */
} variant;

/* Only the first is compiled for every type. */
static variant variants[] = {{32, 64, 128, {.name = "cvl_gemm_32x64"}},
                             {64, 64, 128, {.name = "cvl_gemm_64x64"}},
                             {32, 128, 128, {.name = "cvl_gemm_32x128"}},
                             {64, 128, 128, {.name = "cvl_gemm_64x128"}},
                             {128, 128, 256, {.name = "cvl_gemm_128x128"}},
                             {32, 64, 128, {.name = "cvl_gemm_last_32x64"}, true},
                             {64, 64, 128, {.name = "cvl_gemm_last_64x64"}, true},
                             {128, 64, 128, {.name = "cvl_gemm_last_128x64"}, true}};

#define CONVERTING_COLUMNS 64 /* wider tiles have no registers left for that */

typedef struct layout {
    variant *variant;
    int64_t step_terms, steps, row_tiles, column_tiles, weights;
    cvl_gpu_grid grid;
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    variant *v = variants;
    while (v->rows != parameters[ROWS] || v->columns != parameters[COLUMNS] || v->is_last != parameters[LAST])
        v++;
    layout at = {.variant = v,
                 .step_terms = CVL_GPU_GEMM_STEP_BYTES / (int64_t)cvl_element_bytes(p->type),
                 .row_tiles = cvl_ceil_div(p->group_out, v->rows),
                 .column_tiles = cvl_ceil_div(cvl_gpu_pixels(p), v->columns)};
    at.steps = cvl_ceil_div(p->group_in * cvl_taps(p), at.step_terms * parameters[SPLITS]);
    at.weights = p->groups * at.row_tiles * parameters[SPLITS] * at.steps * at.step_terms * v->rows;
    at.grid = (cvl_gpu_grid){p->groups * at.row_tiles * at.column_tiles * parameters[SPLITS], v->threads,
                             (size_t)CVL_GPU_GEMM_STAGES * CVL_GPU_GEMM_STEP_BYTES * (size_t)(v->rows + v->columns)};
    return at;
}

/* Splitting the sum fills the card when there are few tiles, and keeps each running sum short. */
static void consider_splits(cvl_gpu_shortlist *shortlist, const variant *v) {
    const cvl_problem *p = &shortlist->problem;
    cvl_parameters parameters = {{v->rows, v->columns, 1, v->is_last}};
    layout whole = lay_out(p, parameters.value);
    int64_t fewest = cvl_is_double(p->type) ? 1 : cvl_ceil_div(whole.steps * whole.step_terms, CVL_GPU_LONGEST_SUM);
    assert(fewest > 0);
    for (int64_t blocks_each = 0; blocks_each <= 6; blocks_each++) {
        int64_t wanted = blocks_each * cvl_gpu_this_card()->multiprocessors / whole.grid.blocks;
        int64_t steps = cvl_ceil_div(whole.steps, cvl_max(fewest, cvl_min(wanted, whole.steps / 2)));
        parameters.value[SPLITS] = (int32_t)cvl_ceil_div(whole.steps, steps);
        cvl_gpu_consider(shortlist, parameters);
    }
}

static bool suits(const cvl_problem *p, const variant *v) {
    bool has_vectors = p->type == CONVOLO_F32 && p->x_channel_stride == 1 && p->group_in % cvl_gpu_vector(p) == 0;
    return v->is_last == has_vectors && v->rows < 2 * cvl_max(p->group_out, 32) &&
           (v->columns == CONVERTING_COLUMNS || cvl_gpu_copies_samples(p));
}

static const char *candidates(const cvl_problem *given, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_gemm_implicit, given, constraints);
    const cvl_problem *p = &shortlist.problem;
    const char *reason = shortlist.refusal;
    if (reason)
        return reason;
    if (p->group_out == 1)
        return "a group has only one output channel";
    for (int i = 0; i < (p->type == CONVOLO_F32 ? CVL_COUNT(variants) : 1); i++) {
        if (suits(p, &variants[i]))
            consider_splits(&shortlist, &variants[i]);
        reason = cvl_gpu_offer_shortlist(&shortlist, 3, list, "its packed weights exceed the workspace limit");
    }
    return reason;
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    layout at = lay_out(p, parameters);
    double sums = (double)parameters[ROWS] * parameters[COLUMNS] / at.grid.threads;
    double each_sample = (cvl_gpu_copies_samples(p) ? 6 : 40) + 60 / (double)p->group_in;
    double each_term =
        sums * cvl_gpu_arithmetic_cost(p->type) + 8 + each_sample * parameters[COLUMNS] / at.grid.threads;
    cvl_gpu_add_kernel(cost, at.grid, 300 + (double)(at.steps * at.step_terms) * each_term + 14 * sums,
                       cvl_bytes_of_arrays(p));
    cost->packed_bytes = cvl_bytes((double)at.weights, cvl_element_bytes(p->type));
    if (parameters[SPLITS] == 1)
        return;
    const cvl_gpu_sums stored = cvl_gpu_lay_out_sums(p, parameters[SPLITS], cvl_gpu_pixels(p), false);
    cost->workspace_bytes = cvl_gpu_sums_bytes(p, &stored);
    cvl_gpu_add_finish(cost, p, &stored);
}

static cvl_gpu_gemm describe(const cvl_gpu_job *job, const layout *at) {
    cvl_gpu_sums sums =
        cvl_gpu_lay_out_sums(job->problem, job->parameters[SPLITS], cvl_gpu_pixels(job->problem), false);
    sums.problem = job->arguments;
    sums.sums = job->workspace;
    return (cvl_gpu_gemm){.sums = sums,
                          .weights = job->packed,
                          .row_tiles = cvl_gpu_divide_by(at->row_tiles),
                          .column_tiles = cvl_gpu_divide_by(at->column_tiles),
                          .splits = cvl_gpu_divide_by(job->parameters[SPLITS]),
                          .channels = cvl_gpu_divide_by(job->problem->group_in),
                          .rows = at->variant->rows,
                          .ranges = at->variant->is_last ? 1 : at->variant->threads / at->variant->columns,
                          .steps = (int)at->steps};
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_gemm"};
    layout at = lay_out(job->problem, job->parameters);
    cvl_gpu_gemm arguments = describe(job, &at);
    return cvl_gpu_launch(&kernel, job->problem->type, cvl_gpu_flat_grid(at.weights), &arguments, job->stream);
}

static convolo_status run(const cvl_gpu_job *job) {
    layout at = lay_out(job->problem, job->parameters);
    cvl_gpu_gemm arguments = describe(job, &at);
    CVL_TRY(cvl_gpu_launch(&at.variant->kernel, job->problem->type, at.grid, &arguments, job->stream));
    return job->parameters[SPLITS] > 1 ? cvl_gpu_finish_sums(job, arguments.sums, arguments.sums.count) : CONVOLO_OK;
}

const cvl_gpu_algorithm cvl_gpu_gemm_implicit = {
    .common = {.name = "gpu_gemm_implicit",
               .parameter_names = {"rows", "columns", "splits", "last"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

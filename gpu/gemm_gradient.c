/* gpu_gemm_gradient: the weight gradient as dy times im2col's columns, through cuBLAS. The pixels are cut into slices,
   each a product of its own: that fills the card, and keeps the sums short. Each round adds to the slices' sums. */
#include "gpu/algorithms.h"
#include "gpu/blas.h"
#include "gpu/gradient.h"

#include <assert.h>

enum { PIXELS, SLICES };

#define LONGEST_SLICE 4096
#define SHORTEST_SLICE 128 /* that pays for its sums */
#define PRODUCT_TILE 64    /* about what one of cuBLAS's blocks takes on each side */

/* Columns that stay in the L2 cache, and enough that launches do not count. */
static const size_t round_bytes[] = {(size_t)24 << 20, (size_t)256 << 20};

/* The problem whose columns are dy itself. */
static cvl_problem reading_dy(const cvl_problem *problem) {
    cvl_problem p = *problem;
    const cvl_view dy = cvl_problem_view(problem, CONVOLO_ARRAY_Y);
    p.group_in = p.group_out;
    for (cvl_axis *a = p.axis; a < p.axis + CVL_AXES; a++)
        *a = (cvl_axis){.n = a->out, .out = a->out, .taps = 1, .stride = 1, .dilation = 1};
    cvl_problem_set_view(&p, CONVOLO_ARRAY_X, &dy);
    return p;
}

typedef struct layout {
    cvl_gpu_columns x, dy;
    int64_t pitch;
    size_t dy_at, sums_at, bias_at, scratch_at, bytes;
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    const cvl_problem of_dy = reading_dy(p);
    layout at = {.x = cvl_gpu_lay_out_columns(p, parameters[SLICES], parameters[PIXELS], CONVOLO_STORAGE_NATIVE),
                 .dy = cvl_gpu_lay_out_columns(&of_dy, parameters[SLICES], parameters[PIXELS], CONVOLO_STORAGE_NATIVE),
                 .pitch = cvl_round_up(p->group_in * cvl_taps(p), CVL_GPU_PITCH_UNIT)};
    at.bytes = cvl_gpu_columns_bytes(p, &at.x);
    at.dy_at = cvl_reserve(&at.bytes, 1, cvl_gpu_columns_bytes(p, &at.dy));
    at.sums_at = cvl_reserve(&at.bytes, (double)parameters[SLICES] * (double)(cvl_out_channels(p) * at.pitch),
                             cvl_element_bytes(p->type));
    at.bias_at = cvl_reserve(&at.bytes, 1, cvl_gpu_bias_bytes(p));
    at.scratch_at = cvl_reserve(&at.bytes, CVL_GPU_BLAS_SCRATCH_BYTES, 1);
    return at;
}

static int64_t rounds_of(const cvl_problem *p, const int32_t *parameters) {
    return cvl_ceil_div(cvl_gpu_pixels(p), (int64_t)parameters[PIXELS] * parameters[SLICES]);
}

static void consider_round(cvl_gpu_shortlist *shortlist, int64_t pixels) {
    const cvl_problem *p = &shortlist->problem;
    int64_t tiles =
        p->groups * cvl_ceil_div(p->group_out, PRODUCT_TILE) * cvl_ceil_div(p->group_in * cvl_taps(p), PRODUCT_TILE);
    for (int64_t fills = 0; fills <= 4; fills += 2) {
        int64_t wanted = cvl_min(fills * cvl_gpu_this_card()->multiprocessors / tiles, pixels / SHORTEST_SLICE);
        int64_t slices = cvl_max(wanted, cvl_ceil_div(pixels, LONGEST_SLICE));
        assert(slices > 0);
        int64_t each = cvl_round_up(cvl_ceil_div(pixels, slices), CVL_GPU_PITCH_UNIT);
        cvl_parameters parameters = {{(int32_t)each, (int32_t)cvl_ceil_div(pixels, each)}};
        if (!cvl_gpu_sum_too_long(p, rounds_of(p, parameters.value)))
            cvl_gpu_consider(shortlist, parameters);
    }
}

static const char *candidates(const cvl_problem *given, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_gemm_gradient, given, constraints);
    const cvl_problem *p = &shortlist.problem;
    const char *refusal = cvl_gpu_blas_refusal(&shortlist, LONGEST_SLICE);
    if (refusal)
        return refusal;
    const layout least = lay_out(p, (const int32_t[]){CVL_GPU_PITCH_UNIT, 1});
    for (int i = 0; i < CVL_COUNT(round_bytes); i++)
        consider_round(&shortlist, cvl_gpu_blas_round(&shortlist, cvl_gpu_pixels(p), least.sums_at,
                                                      least.scratch_at - least.sums_at, round_bytes[i]));
    return cvl_gpu_offer_shortlist(&shortlist, 4, list, "its columns and sums exceed the workspace limit");
}

static cvl_gpu_product product_of(const cvl_problem *p, const int32_t *parameters) {
    return (cvl_gpu_product){.count = parameters[SLICES] * p->groups,
                             .rows = p->group_out,
                             .columns = p->group_in * cvl_taps(p),
                             .depth = parameters[PIXELS],
                             .allows_tf32 = p->allows_tf32};
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const layout at = lay_out(p, parameters);
    const cvl_problem of_dy = reading_dy(p);
    const cvl_gpu_product product = product_of(p, parameters);
    cvl_gpu_add_columns(cost, p, &at.x);
    cvl_gpu_add_columns(cost, &of_dy, &at.dy);
    cvl_gpu_add_product(cost, p->type, &product);
    cvl_gpu_repeat_work(cost, rounds_of(p, parameters));
    cvl_gpu_add_gradient_finish(cost, p, parameters[SLICES]);
    cost->workspace_bytes = at.bytes;
}

static convolo_status run(const cvl_gpu_job *job) {
    const cvl_problem *p = job->problem, of_dy = reading_dy(p);
    layout at = lay_out(p, job->parameters);
    at.x.problem = job->arguments;
    at.x.columns = job->workspace;
    at.x.conjugates = true;
    at.dy.problem = cvl_gpu_describe(&of_dy);
    at.dy.problem.x = job->arguments.y;
    at.dy.columns = cvl_gpu_region(job, at.dy_at);
    cvl_gpu_product product = product_of(p, job->parameters);
    product.a = cvl_gpu_columns_matrix(&at.dy);
    product.b = cvl_gpu_transpose(cvl_gpu_columns_matrix(&at.x));
    product.c = (cvl_gpu_matrix){cvl_gpu_region(job, at.sums_at), at.pitch, p->group_out * at.pitch};
    product.scratch = cvl_gpu_region(job, at.scratch_at);
    for (int64_t first = 0; first < cvl_gpu_pixels(p); first += at.x.count) {
        at.x.first = at.dy.first = (int)first;
        product.accumulates = first > 0;
        CVL_TRY(cvl_gpu_make_columns(job, &at.x));
        CVL_TRY(cvl_gpu_make_columns(job, &at.dy));
        CVL_TRY(cvl_gpu_multiply(job, &product));
    }
    cvl_gpu_gradient_sums partial = {
        .sums = product.c.data, .splits = job->parameters[SLICES], .by_pixel = at.x.by_pixel, .pitch = at.pitch};
    return cvl_gpu_finish_gradient(job, partial, cvl_gpu_region(job, at.bias_at));
}

const cvl_gpu_algorithm cvl_gpu_gemm_gradient = {
    .common = {.name = "gpu_gemm_gradient",
               .parameter_names = {"pixels", "slices"},
               .candidates = candidates,
               CVL_GPU_GRADIENT_WRAPPER},
    .estimate = estimate,
    .create = cvl_gpu_blas_create,
    .more_scratch = cvl_gpu_blas_more_scratch,
    .run = run,
};

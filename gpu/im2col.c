/* gpu_gemm_cublas: im2col for a tile of pixels at a time, then cuBLAS, then the epilogue. */
#include "gpu/blas.h"
#include "gpu/cost.h"

enum { PIXELS };

/* A tile that stays in the L2 cache, and one that gives cuBLAS long rows. */
static const size_t tile_bytes[] = {(size_t)24 << 20, (size_t)256 << 20};

typedef struct layout {
    size_t columns, sums, scratch, bytes;
} layout;

static layout lay_out(const cvl_problem *p, int64_t pixels) {
    layout at = {0};
    size_t element = cvl_element_bytes(p->type);
    at.columns = cvl_reserve(&at.bytes, (double)(cvl_in_channels(p) * cvl_taps(p)) * (double)pixels, element);
    at.sums = cvl_reserve(&at.bytes, (double)(cvl_out_channels(p) * pixels), element);
    at.scratch = cvl_reserve(&at.bytes, CVL_GPU_BLAS_SCRATCH_BYTES, 1);
    return at;
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_blas_refusal(p, constraints, p->group_in * cvl_taps(p));
    if (refusal)
        return refusal;
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_gemm_cublas, p, constraints);
    size_t each = (size_t)(cvl_in_channels(p) * cvl_taps(p) + cvl_out_channels(p)) * cvl_element_bytes(p->type);
    size_t room = shortlist.budget > CVL_GPU_BLAS_SCRATCH_BYTES ? shortlist.budget - CVL_GPU_BLAS_SCRATCH_BYTES : 0;
    for (int i = 0; i < CVL_COUNT(tile_bytes); i++) {
        int64_t most = (int64_t)((room < tile_bytes[i] ? room : tile_bytes[i]) / each);
        int64_t pixels = cvl_gpu_even_part(cvl_gpu_pixels(p), most);
        /* cuBLAS has faster kernels for rows of whole vectors. */
        cvl_gpu_consider(&shortlist,
                         (cvl_parameters){{(int32_t)cvl_clamp(cvl_round_up(pixels, 4), 1, cvl_max(most, 1))}});
    }
    return cvl_gpu_offer_shortlist(&shortlist, CVL_COUNT(tile_bytes), list, "one column exceeds the workspace limit");
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    int64_t pixels = parameters[PIXELS];
    layout at = lay_out(p, pixels);
    double products = (double)pixels * (double)(cvl_in_channels(p) * cvl_taps(p) * cvl_round_up(p->group_out, 32));
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(cvl_in_channels(p) * pixels), 60 + 50 * (double)cvl_taps(p),
                       (double)at.sums);
    cvl_gpu_add_library_call(cost, products * cvl_gpu_arithmetic_cost(p->type), (double)at.bytes);
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(cvl_out_channels(p) * pixels), 70, 2 * (double)(at.scratch - at.sums));
    cvl_gpu_repeat_work(cost, cvl_ceil_div(cvl_gpu_pixels(p), pixels));
    cost->workspace_bytes = at.bytes;
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel im2col = {.name = "cvl_im2col"};
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, job->parameters[PIXELS]);
    cvl_gpu_product product = {.count = p->groups,
                               .rows = p->group_out,
                               .depth = p->group_in * cvl_taps(p),
                               .a = job->arguments.plain,
                               .b = cvl_at(job->workspace, (int64_t)at.columns),
                               .c = cvl_at(job->workspace, (int64_t)at.sums),
                               .scratch = cvl_at(job->workspace, (int64_t)at.scratch)};
    for (int64_t first = 0; first < cvl_gpu_pixels(p); first += product.columns) {
        product.columns = cvl_min(job->parameters[PIXELS], cvl_gpu_pixels(p) - first);
        cvl_gpu_sums tile = {job->arguments, (void *)product.b, 1, (int)first, cvl_gpu_divide_by(product.columns)};
        CVL_TRY(cvl_gpu_launch(&im2col, p->type, cvl_gpu_flat_grid(cvl_in_channels(p) * product.columns), &tile,
                               job->stream));
        CVL_TRY(cvl_gpu_multiply(job, &product));
        tile.sums = product.c;
        CVL_TRY(cvl_gpu_finish_sums(job, &tile));
    }
    return CONVOLO_OK;
}

const cvl_gpu_algorithm cvl_gpu_gemm_cublas = {
    .common = {.name = "gpu_gemm_cublas", .parameter_names = {"pixels"}, .candidates = candidates, CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate,
    .create = cvl_gpu_blas_create,
    .more_scratch = cvl_gpu_blas_more_scratch,
    .run = run,
};

/* gpu_gemm_cublas: im2col for a tile of pixels at a time, then cuBLAS, then the epilogue. 16-bit samples keep their
   format, and go to the tensor cores. */
#include "gpu/algorithms.h"
#include "gpu/blas.h"

enum { PIXELS };

/* A tile that stays in the L2 cache, and one that gives cuBLAS long rows. */
static const size_t tile_bytes[] = {(size_t)24 << 20, (size_t)256 << 20};

/* Tensor cores round their sums toward zero. Beyond this many terms that could break the promise for each output. */
#define LONGEST_TENSOR_SUM 8192

/* Their error is far below a 16-bit result's last bit, but would show in a wider one. */
static convolo_storage format_of(const cvl_problem *p) {
    bool is_harmless = cvl_gpu_is_short_float(p->y_storage) && p->group_in * cvl_taps(p) <= LONGEST_TENSOR_SUM;
    bool suits = p->type == CONVOLO_F32 && cvl_gpu_is_short_float(p->x_storage) && !cvl_gpu_edits_samples(p);
    return suits && (is_harmless || p->allows_tf32) ? p->x_storage : CONVOLO_STORAGE_NATIVE;
}

/* Where one tap meets each sample in turn, x may be a matrix already. Its data is NULL; its pitch is 0 if it is not. */
static cvl_gpu_matrix input_as_matrix(const cvl_problem *p, bool by_pixel) {
    const cvl_view x = cvl_problem_view(p, CONVOLO_ARRAY_X);
    int64_t spacing = cvl_gpu_even_spacing(&x), pitch = by_pixel ? spacing : p->x_channel_stride;
    bool is_matrix = !cvl_is_complex(p->type) && !cvl_gpu_edits_samples(p) && p->x_storage == format_of(p) &&
                     (by_pixel ? p->x_channel_stride : spacing) == 1 && pitch <= INT32_MAX &&
                     pitch >= (by_pixel ? p->group_in : cvl_gpu_pixels(p));
    for (const cvl_axis *a = p->axis; a < p->axis + CVL_AXES; a++)
        is_matrix &= a->taps == 1 && a->stride == 1 && a->before == 0 && a->out == a->n;
    return (cvl_gpu_matrix){NULL, is_matrix ? pitch : 0, p->group_in * p->x_channel_stride, by_pixel};
}

typedef struct layout {
    cvl_gpu_columns columns;
    cvl_gpu_sums sums;
    cvl_gpu_weight_rows weights;
    cvl_gpu_matrix input;
    size_t sums_at, scratch_at, bytes, units_at, packed_bytes;
} layout;

static layout lay_out(const cvl_problem *p, int64_t pixels) {
    convolo_storage format = format_of(p);
    int pieces = format && !p->allows_tf32 ? 2 : 1;
    layout at = {.columns = cvl_gpu_lay_out_columns(p, 1, pixels, format),
                 .sums = cvl_gpu_lay_out_sums(p, pieces, pixels, true),
                 .weights = {.format = format,
                             .pieces = pieces,
                             .piece_rows = (int)cvl_round_up(p->group_out, pieces > 1 ? CVL_GPU_PITCH_UNIT : 1),
                             .pitch = cvl_round_up(p->group_in * cvl_taps(p), CVL_GPU_PITCH_UNIT)}};
    at.weights.by_pixel = at.columns.by_pixel;
    at.input = input_as_matrix(p, at.columns.by_pixel);
    at.bytes = at.input.pitch ? 0 : cvl_gpu_columns_bytes(p, &at.columns);
    at.sums_at = cvl_reserve(&at.bytes, 1, cvl_gpu_sums_bytes(p, &at.sums));
    at.scratch_at = cvl_reserve(&at.bytes, CVL_GPU_BLAS_SCRATCH_BYTES, 1);
    at.packed_bytes = cvl_bytes((double)(p->groups * pieces * at.weights.piece_rows) * (double)at.weights.pitch,
                                (size_t)cvl_stored_bytes(p->type, format));
    at.units_at = cvl_reserve(&at.packed_bytes, format ? (double)cvl_out_channels(p) : 0, sizeof(float));
    return at;
}

static const char *candidates(const cvl_problem *given, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_gemm_cublas, given, constraints);
    const cvl_problem *p = &shortlist.problem;
    const char *refusal = cvl_gpu_blas_refusal(&shortlist, p->group_in * cvl_taps(p));
    if (refusal)
        return refusal;
    const layout least = lay_out(p, CVL_GPU_PITCH_UNIT);
    for (int i = 0; i < CVL_COUNT(tile_bytes); i++) {
        int64_t pixels =
            cvl_gpu_blas_round(&shortlist, cvl_gpu_pixels(p), least.scratch_at, least.packed_bytes, tile_bytes[i]);
        cvl_gpu_consider(&shortlist, (cvl_parameters){{(int32_t)pixels}});
    }
    return cvl_gpu_offer_shortlist(&shortlist, CVL_COUNT(tile_bytes), list, "a few columns exceed the workspace limit");
}

static cvl_gpu_product product_of(const cvl_problem *p, const layout *at) {
    return (cvl_gpu_product){.count = p->groups,
                             .rows = (int64_t)at->weights.pieces * at->weights.piece_rows,
                             .columns = at->sums.count,
                             .depth = p->group_in * cvl_taps(p),
                             .format = at->weights.format,
                             .allows_tf32 = p->allows_tf32};
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const layout at = lay_out(p, parameters[PIXELS]);
    const cvl_gpu_product product = product_of(p, &at);
    if (!at.input.pitch)
        cvl_gpu_add_columns(cost, p, &at.columns);
    cvl_gpu_add_product(cost, p->type, &product);
    cvl_gpu_add_finish(cost, p, &at.sums);
    cvl_gpu_repeat_work(cost, cvl_ceil_div(cvl_gpu_pixels(p), parameters[PIXELS]));
    cost->workspace_bytes = at.bytes;
    cost->packed_bytes = at.packed_bytes;
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_rows"};
    layout at = lay_out(job->problem, job->parameters[PIXELS]);
    at.weights.problem = job->arguments;
    at.weights.rows = job->packed;
    at.weights.units = cvl_at(job->packed, (int64_t)at.units_at);
    cvl_gpu_grid grid = {job->problem->groups * at.weights.piece_rows, CVL_GPU_THREADS, 0};
    return cvl_gpu_launch(&kernel, job->problem->type, grid, &at.weights, job->stream);
}

static convolo_status run(const cvl_gpu_job *job) {
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, job->parameters[PIXELS]);
    at.columns.problem = at.sums.problem = job->arguments;
    at.columns.columns = job->workspace;
    at.sums.sums = cvl_gpu_region(job, at.sums_at);
    at.sums.units = at.weights.format ? cvl_at(job->packed, (int64_t)at.units_at) : NULL;
    cvl_gpu_product product = product_of(p, &at);
    product.a = (cvl_gpu_matrix){job->packed, at.weights.pitch, product.rows * at.weights.pitch};
    product.b = at.input.pitch ? at.input : cvl_gpu_columns_matrix(&at.columns);
    product.c = cvl_gpu_sums_matrix(&at.sums);
    product.scratch = cvl_gpu_region(job, at.scratch_at);
    for (int64_t first = 0; first < cvl_gpu_pixels(p); first += product.columns) {
        product.columns = cvl_min(job->parameters[PIXELS], cvl_gpu_pixels(p) - first);
        at.columns.first = at.sums.first = (int)first;
        if (at.input.pitch)
            product.b.data = cvl_at(job->arguments.x, first * (at.input.transposed ? at.input.pitch : 1) *
                                                          cvl_stored_bytes(p->type, p->x_storage));
        else
            CVL_TRY(cvl_gpu_make_columns(job, &at.columns));
        CVL_TRY(cvl_gpu_multiply(job, &product));
        CVL_TRY(cvl_gpu_finish_sums(job, at.sums, product.columns));
    }
    return CONVOLO_OK;
}

const cvl_gpu_algorithm cvl_gpu_gemm_cublas = {
    .common = {.name = "gpu_gemm_cublas",
               .revision = 1,
               .parameter_names = {"pixels"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .estimate = estimate,
    .create = cvl_gpu_blas_create,
    .more_scratch = cvl_gpu_blas_more_scratch,
    .pack = pack,
    .run = run,
};

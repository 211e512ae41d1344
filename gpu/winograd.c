/* gpu_winograd_cublas: F(4,3), F(3,4) and F(2,5) on 6x6 tiles, with one cuBLAS product for each of the 36 points. */
#include "core/winograd_error.h"
#include "core/winograd_matrices.h"
#include "gpu/algorithms.h"
#include "gpu/blas.h"

enum { TILES };
enum { SIDE = CVL_GPU_WINOGRAD_POINTS, POINTS = SIDE * SIDE };

#define MOST_DILATION 4096
/* With a longer sum of transformed terms, single precision comes too near the tolerance. */
#define MOST_SINGLE_DEPTH 1024

/* Tiles that stay in the L2 cache, and enough to give cuBLAS long rows. */
static const size_t round_bytes[] = {(size_t)32 << 20, (size_t)512 << 20};

static int64_t tile_outputs(const cvl_axis *a) { return SIDE + 1 - a->taps; }
static int64_t tiles_along(const cvl_axis *a) {
    return cvl_ceil_div(a->out, tile_outputs(a) * a->dilation) * a->dilation;
}
static int64_t depth_of(const cvl_problem *p) { return p->group_in * p->axis[0].taps; }

static int64_t tile_count(const cvl_problem *p) {
    return p->batch * p->axis[0].out * tiles_along(&p->axis[1]) * tiles_along(&p->axis[2]);
}

/* The guard's model is for the CPU's sums, and cuBLAS may add all of its terms in one sequence. */
static double magnification(const cvl_problem *p) {
    double tile =
        cvl_winograd_magnification(SIDE, (int)p->axis[1].taps) * cvl_winograd_magnification(SIDE, (int)p->axis[2].taps);
    int64_t terms = cvl_max(depth_of(p), CVL_TILE_SUM_TERMS);
    return cvl_winograd_error(tile, terms, terms) / cvl_winograd_error(1, CVL_TILE_SUM_TERMS, CVL_TILE_SUM_TERMS);
}

typedef struct layout {
    size_t inputs, outputs, surveys, scratch, bytes;
} layout;

static layout lay_out(const cvl_problem *p, int64_t tiles) {
    layout at = {0};
    size_t tile = POINTS * cvl_element_bytes(p->type);
    at.inputs = cvl_reserve(&at.bytes, (double)(p->groups * depth_of(p) * tiles), tile);
    at.outputs = cvl_reserve(&at.bytes, (double)(cvl_out_channels(p) * tiles), tile);
    at.surveys = cvl_reserve(&at.bytes, (double)(p->groups * tiles), CVL_GPU_WINOGRAD_SURVEY * sizeof(unsigned));
    at.scratch = cvl_reserve(&at.bytes, CVL_GPU_BLAS_SCRATCH_BYTES, 1);
    return at;
}

static size_t packed_bytes(const cvl_problem *p) {
    return cvl_bytes((double)(cvl_out_channels(p) * depth_of(p)), POINTS * cvl_element_bytes(p->type));
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (cvl_is_complex(p->type))
        return "the type is complex";
    for (int d = 1; d < CVL_AXES; d++) {
        const cvl_axis *a = &p->axis[d];
        if (a->taps < 3 || a->taps > 5 || a->stride > 1 || a->dilation > cvl_min(a->out, MOST_DILATION))
            return "it needs 3 to 5 taps, stride 1 and a dilation within the output on the last two axes";
    }
    if (p->type == CONVOLO_F32 && depth_of(p) > MOST_SINGLE_DEPTH)
        return "the sum is too long for single precision";
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_winograd_cublas, p, constraints);
    const char *refusal = cvl_gpu_blas_refusal(&shortlist, depth_of(p));
    if (refusal)
        return refusal;
    size_t unit = lay_out(p, CVL_GPU_PITCH_UNIT).scratch;
    for (int i = 0; i < CVL_COUNT(round_bytes); i++) {
        int64_t tiles = cvl_gpu_blas_round(&shortlist, tile_count(p), unit, packed_bytes(p), round_bytes[i]);
        cvl_gpu_consider(&shortlist, (cvl_parameters){{(int32_t)tiles}});
    }
    return cvl_gpu_offer_shortlist(&shortlist, CVL_COUNT(round_bytes), list, "its tiles exceed the workspace limit");
}

/* Never in TF32, whose error the tiles would magnify. */
static cvl_gpu_product product_of(const cvl_problem *p, int64_t tiles) {
    return (cvl_gpu_product){.count = POINTS * p->groups, .rows = p->group_out, .columns = tiles, .depth = depth_of(p)};
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    int64_t tiles = parameters[TILES];
    const layout at = lay_out(p, tiles);
    const cvl_gpu_product product = product_of(p, tiles);
    double products = 2 * POINTS * SIDE * cvl_gpu_precision_cost(p->type);
    cost->workspace_bytes = at.bytes;
    cost->packed_bytes = packed_bytes(p);
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(1), 0, 0); /* the clearing */
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(p->groups * depth_of(p) * tiles), 800 + products,
                       1.5 * (double)at.outputs);
    cvl_gpu_add_product(cost, p->type, &product);
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(cvl_out_channels(p) * tiles), 350 + products,
                       1.5 * (double)(at.surveys - at.outputs));
    cvl_gpu_repeat_work(cost, cvl_ceil_div(tile_count(p), tiles));
}

/* Channels by tiles, for each point and group. They lie as suits the caller's array. */
static cvl_gpu_matrix planes_of(const cvl_gpu_job *job, size_t region, convolo_array array, int64_t channels) {
    bool by_tile = cvl_gpu_channels_last(job->problem, array);
    int64_t tiles = job->parameters[TILES];
    return (cvl_gpu_matrix){cvl_gpu_region(job, region), by_tile ? channels : tiles, channels * tiles, by_tile};
}

static convolo_status transform(const cvl_gpu_job *job, cvl_winograd_operand which, cvl_gpu_matrix planes,
                                unsigned *surveys, int64_t first) {
    static cvl_gpu_kernel kernels[] = {
        {.name = "cvl_winograd_input"}, {.name = "cvl_winograd_weights"}, {.name = "cvl_winograd_output"}};
    const cvl_problem *p = job->problem;
    cvl_gpu_winograd a = {.problem = job->arguments,
                          .planes = (void *)planes.data,
                          .first = (int)first,
                          .total = (int)tile_count(p),
                          .by_tile = planes.transposed,
                          .count = cvl_gpu_divide_by(job->parameters[TILES]),
                          .channels = cvl_gpu_divide_by(which == CVL_WINOGRAD_OUTPUT ? p->group_out : depth_of(p))};
    a.surveys = surveys;
    for (int d = 0; d < 2; d++) {
        const cvl_axis *axis = &p->axis[d + 1];
        a.outputs[d] = (int)tile_outputs(axis);
        a.tiles[d] = cvl_gpu_divide_by(tiles_along(axis));
        a.dilation[d] = cvl_gpu_divide_by(axis->dilation);
        const cvl_winograd_matrix matrix = cvl_winograd_matrix_of(which, SIDE, (int)axis->taps);
        for (int i = 0; i < SIDE; i++) {
            for (int j = 0; j < SIDE; j++) {
                a.double_matrix[d][i][j] = matrix.at[i][j];
                a.single_matrix[d][i][j] = (float)matrix.at[i][j];
            }
        }
    }
    return cvl_gpu_launch(&kernels[which], p->type, cvl_gpu_flat_grid(p->groups * planes.batch_stride), &a,
                          job->stream);
}

static cvl_gpu_matrix weights_of(const cvl_gpu_job *job) {
    return (cvl_gpu_matrix){job->packed, depth_of(job->problem), job->problem->group_out * depth_of(job->problem)};
}

static convolo_status pack(const cvl_gpu_job *job) {
    return transform(job, CVL_WINOGRAD_WEIGHTS, weights_of(job), NULL, 0);
}

static convolo_status run(const cvl_gpu_job *job) {
    const cvl_problem *p = job->problem;
    int64_t tiles = job->parameters[TILES];
    const layout at = lay_out(p, tiles);
    unsigned *surveys = cvl_gpu_region(job, at.surveys);
    cvl_gpu_product product = product_of(p, tiles);
    product.a = weights_of(job);
    product.b = planes_of(job, at.inputs, CONVOLO_ARRAY_X, depth_of(p));
    product.c = planes_of(job, at.outputs, CONVOLO_ARRAY_Y, p->group_out);
    product.scratch = cvl_gpu_region(job, at.scratch);
    for (int64_t first = 0; first < tile_count(p); first += tiles) {
        CVL_TRY(cvl_gpu_clear(surveys, at.scratch - at.surveys, job->stream));
        CVL_TRY(transform(job, CVL_WINOGRAD_INPUT, product.b, surveys, first));
        CVL_TRY(cvl_gpu_multiply(job, &product));
        CVL_TRY(transform(job, CVL_WINOGRAD_OUTPUT, product.c, surveys, first));
    }
    return CONVOLO_OK;
}

const cvl_gpu_algorithm cvl_gpu_winograd_cublas = {
    .common = {.name = "gpu_winograd_cublas",
               .spreads_round_off = true,
               .parameter_names = {"tiles"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .magnification = magnification,
    .estimate = estimate,
    .create = cvl_gpu_blas_create,
    .more_scratch = cvl_gpu_blas_more_scratch,
    .pack = pack,
    .run = run,
};

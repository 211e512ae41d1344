/* gpu_winograd_cublas: F(4,3), F(3,4) and F(2,5) on 6x6 tiles, with one cuBLAS product for each of the 36 points. */
#include "gpu/blas.h"
#include "gpu/cost.h"

enum { TILES };
enum { SIDE = CVL_GPU_WINOGRAD_POINTS, POINTS = SIDE * SIDE };

#define MOST_DILATION 4096
/* With a longer sum of transformed terms, single precision comes too near the tolerance. */
#define MOST_SINGLE_DEPTH 1024

/* Tiles that stay in the L2 cache, and enough to give cuBLAS long rows. */
static const size_t round_bytes[] = {(size_t)32 << 20, (size_t)512 << 20};

/* With infinity. They give less than half the error of 0, +-1, +-2. */
static const double nodes[SIDE - 1] = {0, 1.5, -1.5, 2.0 / 3, -2.0 / 3};

typedef enum operand { INPUT, WEIGHTS, OUTPUT } operand;

/* The coefficients of the product of (x - node) over all nodes but one; returns its value at that one. */
static double node_polynomial(int skipped, double coefficients[SIDE]) {
    double value = 1;
    for (int k = 0; k < SIDE; k++)
        coefficients[k] = k == 0;
    for (int j = 0; j < SIDE - 1; j++) {
        if (j == skipped)
            continue;
        for (int k = SIDE - 1; k >= 0; k--)
            coefficients[k] = (k ? coefficients[k - 1] : 0) - nodes[j] * coefficients[k];
        value *= skipped < SIDE - 1 ? nodes[skipped] - nodes[j] : 1;
    }
    return value;
}

/* Toom-Cook, transposed: the weights and the outputs meet powers of the nodes, and the input Lagrange's basis. */
static void fill_matrix(operand which, int taps, double matrix[SIDE][SIDE]) {
    int length = which == WEIGHTS ? taps : SIDE + 1 - taps;
    for (int i = 0; i < SIDE; i++) {
        double basis[SIDE], scale = 1 / node_polynomial(i, basis), power = 1;
        for (int k = 0; k < SIDE; k++) {
            double entry = i < SIDE - 1 ? (k < length) * power : k == length - 1;
            if (which == OUTPUT)
                matrix[k][i] = entry;
            else
                matrix[i][k] = which == INPUT ? basis[k] : entry * scale;
            power *= i < SIDE - 1 ? nodes[i] : 1;
        }
    }
}

static int64_t tile_outputs(const cvl_axis *a) { return SIDE + 1 - a->taps; }
static int64_t tiles_along(const cvl_axis *a) {
    return cvl_ceil_div(a->out, tile_outputs(a) * a->dilation) * a->dilation;
}
static int64_t depth_of(const cvl_problem *p) { return p->group_in * p->axis[0].taps; }

static int64_t tile_count(const cvl_problem *p) {
    return p->batch * p->axis[0].out * tiles_along(&p->axis[1]) * tiles_along(&p->axis[2]);
}

typedef struct layout {
    size_t inputs, outputs, scratch, bytes;
} layout;

static layout lay_out(const cvl_problem *p, int64_t tiles) {
    layout at = {0};
    size_t tile = POINTS * cvl_element_bytes(p->type);
    at.inputs = cvl_reserve(&at.bytes, (double)(p->groups * depth_of(p) * tiles), tile);
    at.outputs = cvl_reserve(&at.bytes, (double)(cvl_out_channels(p) * tiles), tile);
    at.scratch = cvl_reserve(&at.bytes, CVL_GPU_BLAS_SCRATCH_BYTES, 1);
    return at;
}

static size_t packed_bytes(const cvl_problem *p) {
    return cvl_bytes((double)(cvl_out_channels(p) * depth_of(p)), POINTS * cvl_element_bytes(p->type));
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    if (cvl_is_complex(p->type))
        return "the type is complex";
    for (int d = 1; d < CVL_AXES; d++) {
        const cvl_axis *a = &p->axis[d];
        if (a->taps < 3 || a->taps > 5 || a->stride > 1 || a->dilation > cvl_min(a->out, MOST_DILATION))
            return "it needs 3 to 5 taps, stride 1 and a dilation within the output on the last two axes";
    }
    if (p->type == CONVOLO_F32 && depth_of(p) > MOST_SINGLE_DEPTH)
        return "the sum is too long for single precision";
    const char *refusal = cvl_gpu_blas_refusal(p, constraints, depth_of(p));
    if (refusal)
        return refusal;
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_winograd_cublas, p, constraints);
    size_t each = (size_t)(p->groups * depth_of(p) + cvl_out_channels(p)) * POINTS * cvl_element_bytes(p->type);
    size_t fixed = packed_bytes(p) + CVL_GPU_BLAS_SCRATCH_BYTES,
           room = shortlist.budget > fixed ? shortlist.budget - fixed : 0;
    for (int i = 0; i < CVL_COUNT(round_bytes); i++) {
        /* cuBLAS has faster kernels for rows of whole vectors. */
        int64_t most = (int64_t)((room < round_bytes[i] ? room : round_bytes[i]) / each) / 4 * 4;
        cvl_gpu_consider(&shortlist,
                         (cvl_parameters){{(int32_t)cvl_round_up(cvl_gpu_even_part(tile_count(p), most), 4)}});
    }
    return cvl_gpu_offer_shortlist(&shortlist, CVL_COUNT(round_bytes), list, "its tiles exceed the workspace limit");
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    int64_t tiles = parameters[TILES], inputs = p->groups * depth_of(p);
    layout at = lay_out(p, tiles);
    double products = POINTS * (double)cvl_round_up(tiles, 32) * (double)(inputs * cvl_round_up(p->group_out, 32));
    double transform_instructions = 470 + 2 * POINTS * SIDE * cvl_gpu_precision_cost(p->type);
    cost->workspace_bytes = at.bytes;
    cost->packed_bytes = packed_bytes(p);
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(inputs * tiles), transform_instructions, 1.5 * (double)at.outputs);
    cvl_gpu_add_library_call(cost, products * cvl_gpu_arithmetic_cost(p->type),
                             (double)(at.bytes + cost->packed_bytes));
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(cvl_out_channels(p) * tiles), transform_instructions,
                       1.5 * (double)(at.scratch - at.outputs));
    cvl_gpu_repeat_work(cost, cvl_ceil_div(tile_count(p), tiles));
}

static convolo_status transform(const cvl_gpu_job *job, operand which, const void *planes, int64_t first,
                                int64_t threads) {
    static cvl_gpu_kernel kernels[] = {
        {.name = "cvl_winograd_input"}, {.name = "cvl_winograd_weights"}, {.name = "cvl_winograd_output"}};
    const cvl_problem *p = job->problem;
    cvl_gpu_winograd a = {.problem = job->arguments,
                          .planes = (void *)planes,
                          .first = (int)first,
                          .total = (int)tile_count(p),
                          .count = cvl_gpu_divide_by(job->parameters[TILES])};
    for (int d = 0; d < 2; d++) {
        const cvl_axis *axis = &p->axis[d + 1];
        a.outputs[d] = (int)tile_outputs(axis);
        a.tiles[d] = cvl_gpu_divide_by(tiles_along(axis));
        a.dilation[d] = cvl_gpu_divide_by(axis->dilation);
        fill_matrix(which, (int)axis->taps, a.double_matrix[d]);
        for (int i = 0; i < POINTS; i++)
            a.single_matrix[d][i / SIDE][i % SIDE] = (float)a.double_matrix[d][i / SIDE][i % SIDE];
    }
    return cvl_gpu_launch(&kernels[which], p->type, cvl_gpu_flat_grid(threads), &a, job->stream);
}

static convolo_status pack(const cvl_gpu_job *job) {
    return transform(job, WEIGHTS, job->packed, 0, cvl_out_channels(job->problem) * depth_of(job->problem));
}

static convolo_status run(const cvl_gpu_job *job) {
    const cvl_problem *p = job->problem;
    int64_t tiles = job->parameters[TILES];
    layout at = lay_out(p, tiles);
    cvl_gpu_product product = {.count = POINTS * p->groups,
                               .rows = p->group_out,
                               .columns = tiles,
                               .depth = depth_of(p),
                               .a = job->packed,
                               .b = cvl_at(job->workspace, (int64_t)at.inputs),
                               .c = cvl_at(job->workspace, (int64_t)at.outputs),
                               .scratch = cvl_at(job->workspace, (int64_t)at.scratch)};
    for (int64_t first = 0; first < tile_count(p); first += tiles) {
        CVL_TRY(transform(job, INPUT, product.b, first, p->groups * depth_of(p) * tiles));
        CVL_TRY(cvl_gpu_multiply(job, &product));
        CVL_TRY(transform(job, OUTPUT, product.c, first, cvl_out_channels(p) * tiles));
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
    .estimate = estimate,
    .create = cvl_gpu_blas_create,
    .more_scratch = cvl_gpu_blas_more_scratch,
    .pack = pack,
    .run = run,
};

/* gpu_fft_shared: overlap-save as one kernel in shared memory, where each group has one input channel. */
#include "gpu/cost.h"
#include "gpu/tiling.h"

enum { THREADS = CVL_AXES };

#define MOST_THREADS 512
#define MOST_BITS 14

/* Of the largest radix, which fills one row of shared memory's banks. */
static int row_bits(const cvl_problem *p) { return cvl_is_double(p->type) ? 3 : 4; }

static size_t shared_bytes(const cvl_problem *p, int64_t points) {
    return (size_t)(points + (points >> row_bits(p))) * cvl_gpu_point_bytes(p);
}

/* The outermost axis comes first. Each takes as few passes as it can, of nearly equal radix. */
static int list_passes(const cvl_problem *p, const int32_t *lengths, cvl_gpu_pass *passes) {
    int count = 0, distance = __builtin_ctz((unsigned)(lengths[0] * lengths[1] * lengths[2]));
    for (int d = 0; d < CVL_AXES; d++) {
        int bits = __builtin_ctz((unsigned)lengths[d]), inner = distance - bits;
        for (bits -= d == CVL_AXES - 1 ? row_bits(p) : 0; bits > 0; count++) {
            int radix = (int)cvl_gpu_even_part(bits, row_bits(p));
            bits -= radix;
            distance -= radix;
            passes[count] = (cvl_gpu_pass){radix, distance, inner};
        }
    }
    return count;
}

/* A length is worth trying if the kernel fits, and half of it would not serve the whole axis. */
static bool worth_trying(const cvl_axis *a, int64_t length, int64_t shortest) {
    return length >= shortest && cvl_gpu_tile_outputs(a, length) > 0 &&
           (length == shortest || cvl_gpu_tile_outputs(a, length / 2) < a->out);
}

static void consider_tile(cvl_gpu_shortlist *shortlist, int32_t depth, int32_t height, int32_t width) {
    const cvl_problem *p = shortlist->problem;
    int32_t points = depth * height * width;
    if (!worth_trying(&p->axis[2], width, 1 << row_bits(p)) ||
        shared_bytes(p, points) > (size_t)cvl_gpu_this_card()->shared_bytes)
        return;
    for (int rows_each = 1; rows_each <= 2; rows_each++) {
        int32_t threads = (int32_t)cvl_clamp((points >> row_bits(p)) / rows_each, 32, MOST_THREADS);
        cvl_gpu_consider(shortlist, (cvl_parameters){{depth, height, width, threads}});
    }
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_refusal(p, constraints);
    if (refusal)
        return refusal;
    if (p->group_in > 1)
        return "a group has more than one input channel";
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_fft_shared, p, constraints);
    for (int z = 0; z <= MOST_BITS; z++)
        for (int y = 0; z + y <= MOST_BITS; y++)
            if (worth_trying(&p->axis[0], 1 << z, 1) && worth_trying(&p->axis[1], 1 << y, 1))
                for (int x = 0; z + y + x <= MOST_BITS; x++)
                    consider_tile(&shortlist, 1 << z, 1 << y, 1 << x);
    return cvl_gpu_offer_shortlist(&shortlist, 8, list, "no tile fits in shared memory and the workspace limit");
}

static cvl_gpu_grid grid_of(const cvl_problem *p, const int32_t *parameters, int64_t loads) {
    return (cvl_gpu_grid){loads * cvl_out_channels(p), parameters[THREADS],
                          shared_bytes(p, (int64_t)parameters[0] * parameters[1] * parameters[2])};
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    cvl_gpu_tiling tiling = cvl_gpu_tile(p, parameters);
    cvl_gpu_pass passes[CVL_GPU_MAX_PASSES];
    double butterflies = 5.0 * __builtin_ctz((unsigned)tiling.points) + 24.0 * list_passes(p, parameters, passes);
    double each_point = 50 + butterflies * (cvl_is_double(p->type) ? 2 : 1);
    double instructions = (tiling.points * each_point + tiling.outputs * 70.0) / parameters[THREADS];
    cost->packed_bytes = cvl_bytes((double)cvl_out_channels(p) * tiling.points, cvl_gpu_point_bytes(p));
    cvl_gpu_add_kernel(cost, grid_of(p, parameters, tiling.loads), 300 + instructions,
                       cvl_gpu_array_bytes(p) + (double)cost->packed_bytes);
}

static convolo_status launch(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, bool packing) {
    cvl_gpu_shared_fft a = {
        .problem = job->arguments, .tiling = cvl_gpu_tile(job->problem, job->parameters), .spectra = job->packed};
    a.loads = cvl_gpu_divide_by(a.tiling.loads);
    a.passes = list_passes(job->problem, job->parameters, a.pass);
    cvl_gpu_grid grid = grid_of(job->problem, job->parameters, packing ? 1 : a.tiling.loads);
    return cvl_gpu_launch(kernel, job->problem->type, grid, &a, job->stream);
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_shared_fft"};
    return launch(job, &kernel, true);
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_shared_fft"};
    return launch(job, &kernel, false);
}

const cvl_gpu_algorithm cvl_gpu_fft_shared = {
    .common = {.name = "gpu_fft_shared",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "threads"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

/* Overlap-save on our own transforms in shared memory, where each group has one input channel. gpu_fft_shared is one
   kernel; gpu_fft_four_step takes three, for tiles too long for one block. */
#include "gpu/algorithms.h"
#include "gpu/shortlist.h"
#include "gpu/tiling.h"

#include <assert.h>
#include <math.h>

enum { THREADS = CVL_AXES };            /* gpu_fft_shared's */
enum { BOTTOM_BITS = CVL_AXES, LOADS }; /* gpu_fft_four_step's */

#define MOST_THREADS 512
#define MOST_SHARED_BITS 14
#define FEWEST_BOTTOM_BITS 10
#define MOST_TOP_BITS 9
#define MOST_BITS 22

/* A buffer that stays in the L2 cache, and one with which launches do not count. */
static const size_t round_bytes[] = {(size_t)28 << 20, (size_t)512 << 20};

/* Of the largest radix, which fills one row of shared memory's banks. */
static int row_bits(const cvl_problem *p) { return cvl_is_double(p->type) ? 3 : 4; }
static int bits_of(const int32_t *lengths) { return __builtin_ctz((unsigned)(lengths[0] * lengths[1] * lengths[2])); }

static size_t shared_bytes(const cvl_problem *p, int bits) {
    return (((size_t)1 << bits) + ((size_t)1 << (bits - row_bits(p)))) * cvl_gpu_point_bytes(p);
}

static bool fits(const cvl_problem *p, int bits) {
    return shared_bytes(p, bits) <= (size_t)cvl_gpu_this_card()->shared_bytes;
}

static int32_t threads_for(const cvl_problem *p, int bits) {
    return (int32_t)cvl_clamp((int64_t)1 << bits >> row_bits(p), 32, MOST_THREADS);
}

/* One kernel's share of a transform: the passes over bits [lowest, highest), on pieces of 2^bits points. */
typedef struct step {
    int lowest, highest, bits, threads;
} step;

static step whole_step(const cvl_problem *p, const int32_t *parameters) {
    return (step){row_bits(p), bits_of(parameters), bits_of(parameters), parameters[THREADS]};
}

static step bottom_step(const cvl_problem *p, const int32_t *parameters) {
    int bits = parameters[BOTTOM_BITS];
    return (step){row_bits(p), bits, bits, threads_for(p, bits)};
}

/* Its pieces take along enough low bits to read whole rows, and to be as large as the bottom's. */
static step top_step(const cvl_problem *p, const int32_t *parameters) {
    int lowest = parameters[BOTTOM_BITS], highest = bits_of(parameters);
    int bits = (int)cvl_max(highest - lowest + row_bits(p), cvl_min(lowest, row_bits(p) + 8));
    return (step){lowest, highest, bits, threads_for(p, bits)};
}

/* The outermost axis comes first. Each takes as few passes as it can, of nearly equal radix. */
static int list_passes(const cvl_problem *p, const int32_t *lengths, step s, cvl_gpu_pass *passes) {
    int count = 0, inner = bits_of(lengths), distance = s.highest;
    for (int d = 0; d < CVL_AXES; d++) {
        inner -= __builtin_ctz((unsigned)lengths[d]);
        for (int64_t end = cvl_max(inner, s.lowest); distance > end; count++) {
            int radix = (int)cvl_gpu_even_part(distance - end, row_bits(p));
            distance -= radix;
            passes[count] = (cvl_gpu_pass){radix, distance, inner};
        }
    }
    return count;
}

static cvl_gpu_grid grid_of(const cvl_problem *p, const int32_t *lengths, step s, int64_t loads) {
    return (cvl_gpu_grid){loads * cvl_out_channels(p) << (bits_of(lengths) - s.bits), s.threads,
                          shared_bytes(p, s.bits)};
}

/* `buffer` and the range of loads are set already. */
static convolo_status launch(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, convolo_type type, step s,
                             cvl_gpu_shared_fft *a) {
    a->fixed_bits = bits_of(job->parameters) - s.bits;
    a->low_bits = s.highest == s.bits ? s.bits : s.lowest - a->fixed_bits;
    a->passes = list_passes(job->problem, job->parameters, s, a->pass);
    return cvl_gpu_launch(kernel, type, grid_of(job->problem, job->parameters, s, a->loads.value), a, job->stream);
}

/* For one load. */
static cvl_gpu_shared_fft describe(const cvl_gpu_job *job, void *buffer) {
    return (cvl_gpu_shared_fft){.problem = job->arguments,
                                .tiling = cvl_gpu_tile(job->problem, job->parameters),
                                .spectra = job->packed,
                                .buffer = buffer,
                                .loads = cvl_gpu_divide_by(1)};
}

/* A kernel that runs its passes `times` times, and spends `extra` instructions on each point besides. */
static void add_step(const cvl_problem *p, const int32_t *lengths, step s, int64_t loads, int times, double extra,
                     double bytes, cvl_estimate *cost) {
    cvl_gpu_pass passes[CVL_GPU_MAX_PASSES];
    int bits = s.highest - (s.highest == s.bits ? 0 : s.lowest);
    double butterflies = times * (2.5 * bits + 12.0 * list_passes(p, lengths, s, passes));
    double each_point = extra + butterflies * cvl_gpu_precision_cost(p->type);
    cvl_gpu_add_kernel(cost, grid_of(p, lengths, s, loads), 300 + each_point * (1 << s.bits) / s.threads, bytes);
}

#define GATHER_INSTRUCTIONS 25 /* for a point */
#define CROP_INSTRUCTIONS 35   /* for a point that holds outputs */
#define COPY_INSTRUCTIONS 10
#define CELL_INSTRUCTIONS 350

static double crop_instructions(const cvl_gpu_tiling *t) { return CROP_INSTRUCTIONS * (double)t->outputs / t->points; }

static size_t tile_bytes(const cvl_problem *p, const int32_t *lengths) {
    return cvl_bytes((double)(cvl_out_channels(p) << bits_of(lengths)), cvl_gpu_point_bytes(p));
}

/* A length is worth trying if the kernel fits, and half of it would not serve the whole axis. */
static bool worth_trying(const cvl_axis *a, int bits, int fewest_bits) {
    int64_t length = (int64_t)1 << bits;
    return cvl_gpu_tile_outputs(a, length) > 0 && (bits == fewest_bits || cvl_gpu_tile_outputs(a, length / 2) < a->out);
}

static const char *list_candidates(const cvl_gpu_algorithm *algorithm, int most_bits,
                                   void (*consider_tile)(cvl_gpu_shortlist *shortlist, cvl_parameters parameters),
                                   const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (p->group_in > 1)
        return "a group has more than one input channel";
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(algorithm, p, constraints);
    if (shortlist.refusal)
        return shortlist.refusal;
    for (int z = 0; z <= most_bits; z++)
        for (int y = 0; z + y <= most_bits; y++)
            if (worth_trying(&p->axis[0], z, 0) && worth_trying(&p->axis[1], y, 0))
                for (int x = row_bits(p); z + y + x <= most_bits; x++)
                    if (worth_trying(&p->axis[2], x, row_bits(p)))
                        consider_tile(&shortlist, (cvl_parameters){{1 << z, 1 << y, 1 << x}});
    return cvl_gpu_offer_shortlist(&shortlist, 10, list,
                                   "no tile of its sizes suits the problem and the workspace limit");
}

/* ---- One kernel --------------------------------------------------------------------------------------------- */

static void consider_whole(cvl_gpu_shortlist *shortlist, cvl_parameters parameters) {
    int bits = bits_of(parameters.value);
    for (int halving = 0; halving <= 1 && fits(&shortlist->problem, bits); halving++) {
        parameters.value[THREADS] = threads_for(&shortlist->problem, bits - halving);
        assert(parameters.value[THREADS] * CVL_GPU_MOST_THREAD_POINTS >= 1 << bits);
        cvl_gpu_consider(shortlist, parameters);
    }
}

static const char *whole_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return list_candidates(&cvl_gpu_fft_shared, MOST_SHARED_BITS, consider_whole, p, constraints, list);
}

static void estimate_whole(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    cvl_gpu_tiling tiling = cvl_gpu_tile(p, parameters);
    cost->packed_bytes = tile_bytes(p, parameters);
    double judging = CELL_INSTRUCTIONS * (double)(cvl_gpu_tiles_in_load(p) * tiling.cell_count) / tiling.points;
    add_step(p, parameters, whole_step(p, parameters), tiling.loads, 2,
             GATHER_INSTRUCTIONS + crop_instructions(&tiling) + judging,
             cvl_gpu_row_traffic(p) + (double)cost->packed_bytes, cost);
}

static convolo_status pack_whole(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_whole"};
    cvl_gpu_shared_fft a = describe(job, NULL);
    return launch(job, &kernel, job->problem->type, whole_step(job->problem, job->parameters), &a);
}

static convolo_status run_whole(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_convolve_whole"};
    cvl_gpu_shared_fft a = describe(job, NULL);
    a.loads = cvl_gpu_divide_by(a.tiling.loads);
    return launch(job, &kernel, job->problem->type, whole_step(job->problem, job->parameters), &a);
}

const cvl_gpu_algorithm cvl_gpu_fft_shared = {
    .common = {.name = "gpu_fft_shared",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "threads"},
               .candidates = whole_candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate_whole,
    .pack = pack_whole,
    .run = run_whole,
};

/* ---- Three kernels ------------------------------------------------------------------------------------------ */

static void consider_steps(cvl_gpu_shortlist *shortlist, cvl_parameters parameters) {
    const cvl_problem *p = &shortlist->problem;
    int bits = bits_of(parameters.value);
    int64_t loads = cvl_gpu_tile(p, parameters.value).loads;
    double each = (double)(tile_bytes(p, parameters.value) + cvl_gpu_survey_bytes(p, 1)),
           room = fmax((double)shortlist->budget - each, 0);
    for (int bottom = (int)cvl_max(FEWEST_BOTTOM_BITS, bits - MOST_TOP_BITS);
         bottom < bits - 1 && bottom <= row_bits(p) + 9; bottom++)
        for (int i = 0; i < CVL_COUNT(round_bytes) && fits(p, bottom); i++) {
            parameters.value[BOTTOM_BITS] = bottom;
            parameters.value[LOADS] =
                (int32_t)cvl_gpu_even_part(loads, (int64_t)(fmin((double)round_bytes[i], room) / each));
            cvl_gpu_consider(shortlist, parameters);
        }
}

static const char *steps_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (p->axis[0].stride > 1 || p->axis[1].stride > 1 || p->axis[2].stride > 1)
        return "it needs stride 1";
    return list_candidates(&cvl_gpu_fft_four_step, MOST_BITS, consider_steps, p, constraints, list);
}

static void estimate_steps(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    cvl_gpu_tiling tiling = cvl_gpu_tile(p, parameters);
    int64_t loads = parameters[LOADS];
    cost->packed_bytes = tile_bytes(p, parameters);
    double bytes = (double)loads * (double)cost->packed_bytes;
    cost->workspace_bytes = cvl_gpu_survey_bytes(p, loads) + cvl_bytes(bytes, 1);
    cvl_gpu_add_judging(cost, p, &tiling, loads);
    step top = top_step(p, parameters);
    add_step(p, parameters, top, loads, 1, GATHER_INSTRUCTIONS + COPY_INSTRUCTIONS, 1.5 * bytes, cost);
    add_step(p, parameters, bottom_step(p, parameters), loads, 2, 2 * COPY_INSTRUCTIONS,
             2 * bytes + (double)cost->packed_bytes, cost);
    add_step(p, parameters, top, loads, 1, 2 * COPY_INSTRUCTIONS + crop_instructions(&tiling), 1.5 * bytes, cost);
    cvl_gpu_repeat_work(cost, cvl_ceil_div(tiling.loads, loads));
}

static cvl_gpu_kernel forward_top = {.name = "cvl_forward_top"};

static convolo_status pack_steps(const cvl_gpu_job *job) {
    static cvl_gpu_kernel bottom = {.name = "cvl_pack_bottom"};
    const cvl_problem *p = job->problem;
    cvl_gpu_shared_fft a = describe(job, job->packed);
    CVL_TRY(launch(job, &forward_top, p->type, top_step(p, job->parameters), &a));
    return launch(job, &bottom, cvl_gpu_real_type(p->type), bottom_step(p, job->parameters), &a);
}

static convolo_status run_steps(const cvl_gpu_job *job) {
    static cvl_gpu_kernel bottom = {.name = "cvl_convolve_bottom"}, inverse_top = {.name = "cvl_inverse_top"};
    const cvl_problem *p = job->problem;
    size_t survey_bytes = cvl_gpu_survey_bytes(p, job->parameters[LOADS]);
    cvl_gpu_shared_fft a = describe(job, cvl_gpu_region(job, survey_bytes));
    a.surveys = job->workspace;
    for (; a.first < a.tiling.loads; a.first += a.loads.value) {
        a.loads = cvl_gpu_divide_by(cvl_min(job->parameters[LOADS], a.tiling.loads - a.first));
        CVL_TRY(cvl_gpu_clear(a.surveys, survey_bytes, job->stream));
        CVL_TRY(launch(job, &forward_top, p->type, top_step(p, job->parameters), &a));
        CVL_TRY(cvl_gpu_judge_tiles(job, &a.tiling, a.surveys, a.first, a.loads.value));
        CVL_TRY(launch(job, &bottom, cvl_gpu_real_type(p->type), bottom_step(p, job->parameters), &a));
        CVL_TRY(launch(job, &inverse_top, p->type, top_step(p, job->parameters), &a));
    }
    return CONVOLO_OK;
}

const cvl_gpu_algorithm cvl_gpu_fft_four_step = {
    .common = {.name = "gpu_fft_four_step",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "bottom_bits", "loads"},
               .candidates = steps_candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate_steps,
    .pack = pack_steps,
    .run = run_steps,
};

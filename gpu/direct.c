/* gpu_direct_tiled: shared-memory tiles with fused borders, for signals, images, depthwise and narrow layers. */
#include "gpu/cost.h"

enum { ROWS, OUTPUTS, WIDTH, HEIGHT };

/* Larger stages need fewer barriers; smaller ones leave room for more blocks. */
#define STAGE_BYTES 20480

typedef struct variant {
    int rows, outputs;
    cvl_gpu_kernel kernel;
} variant;

/* Only the first is compiled for every type. */
static variant variants[] = {{7, 1, {.name = "cvl_direct_7x1"}},
                             {15, 1, {.name = "cvl_direct_15x1"}},
                             {3, 4, {.name = "cvl_direct_3x4"}},
                             {7, 8, {.name = "cvl_direct_7x8"}}};

/* A signal slides along its only axis; anything else along axis 1, with its lanes on axis 2. */
static int sliding_axis(const cvl_problem *p) { return p->axis[1].out == 1 ? 2 : 1; }

typedef struct layout {
    int64_t rows, columns, phase_length, pitch, runs, run_pitch, tile_size, weight_size, stage_channels;
    int64_t down, across, out_blocks, weights;
    cvl_gpu_grid grid;
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    const cvl_axis *down = &p->axis[sliding_axis(p)], *across = &p->axis[3 - sliding_axis(p)];
    int64_t element = (int64_t)cvl_element_bytes(p->type), vector = 16 / element;
    int64_t tile_rows = (int64_t)parameters[HEIGHT] * parameters[ROWS];
    layout at = {.rows = cvl_reach(down, tile_rows),
                 .columns = cvl_reach(across, parameters[WIDTH]),
                 .runs = down->dilation == 1 ? cvl_min(down->stride, down->taps) : down->taps,
                 .down = cvl_ceil_div(down->out, tile_rows),
                 .across = cvl_ceil_div(across->out, parameters[WIDTH]),
                 .out_blocks = cvl_ceil_div(p->group_out, parameters[OUTPUTS])};
    /* An odd length spreads the phases over the banks. */
    at.phase_length = cvl_ceil_div(at.rows, down->stride) | 1;
    at.pitch = (at.phase_length * down->stride) | 1;
    at.tile_size = cvl_round_up(cvl_min(at.pitch, 1 << 20) * cvl_min(at.columns, 1 << 20), vector);
    at.run_pitch = cvl_round_up(cvl_ceil_div(down->taps, at.runs) * parameters[OUTPUTS], vector);
    at.weight_size = at.runs * across->taps * at.run_pitch;
    at.weights = p->groups * at.out_blocks * p->axis[0].taps * p->group_in * at.weight_size;
    int64_t channel_bytes = (at.tile_size + at.weight_size) * element;
    at.stage_channels = cvl_gpu_even_part(p->group_in, STAGE_BYTES / channel_bytes);
    int buffers = p->axis[0].taps > 1 || at.stage_channels < p->group_in ? 2 : 1;
    at.grid =
        (cvl_gpu_grid){p->batch * p->groups * p->axis[0].out * at.down * at.across * at.out_blocks,
                       parameters[WIDTH] * parameters[HEIGHT], (size_t)(buffers * at.stage_channels * channel_bytes)};
    return at;
}

static void consider_shapes(cvl_gpu_shortlist *shortlist, const variant *v) {
    const cvl_problem *p = shortlist->problem;
    int64_t threads_down = cvl_ceil_div(p->axis[sliding_axis(p)].out, v->rows);
    for (int most_width = 16; most_width <= 128; most_width *= 2) {
        int64_t width = cvl_gpu_even_part(p->axis[3 - sliding_axis(p)].out, most_width);
        for (int threads = 64; threads <= CVL_GPU_THREADS; threads *= 2) {
            int64_t height = cvl_gpu_even_part(threads_down, threads / width);
            cvl_parameters parameters = {{v->rows, v->outputs, (int32_t)width, (int32_t)height}};
            if (lay_out(p, parameters.value).grid.shared_bytes <= (size_t)cvl_gpu_this_card()->shared_bytes)
                cvl_gpu_consider(shortlist, parameters);
        }
    }
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_refusal(p, constraints);
    if (refusal)
        return refusal;
    if (cvl_gpu_sum_too_long(p, p->group_in * cvl_taps(p)))
        return "the sum is too long for single precision";
    for (int i = 0; i < (p->type == CONVOLO_F32 ? CVL_COUNT(variants) : 1); i++) {
        cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_direct_tiled, p, constraints);
        if (variants[i].outputs < 2 * p->group_out)
            consider_shapes(&shortlist, &variants[i]);
        cvl_gpu_offer_shortlist(&shortlist, 4, list, NULL);
    }
    return list->count ? NULL : "no tile fits in shared memory and the workspace limit";
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    layout at = lay_out(p, parameters);
    double planes = (double)(p->group_in * p->axis[0].taps), sums = parameters[ROWS] * parameters[OUTPUTS];
    double taps = (double)(p->axis[1].taps * p->axis[2].taps);
    int64_t run_length = cvl_ceil_div(p->axis[sliding_axis(p)].taps, at.runs);
    double chunks = taps / (double)run_length * (double)cvl_ceil_div(run_length, 8);
    /* A load from shared memory takes four issue slots' time, but runs beside the arithmetic. */
    double loads = chunks * (parameters[ROWS] + 4) + taps * (1 + parameters[OUTPUTS] / 4.0);
    double staging = (double)at.rows * (double)at.columns / at.grid.threads * (8 + 28 / (double)at.stage_channels);
    double each_plane = taps * sums * cvl_gpu_arithmetic_cost(p->type) + 2 * loads + staging + 20;
    cvl_gpu_add_kernel(cost, at.grid, 150 + planes * each_plane + 10 * sums, cvl_gpu_row_traffic(p));
    cost->packed_bytes = cvl_bytes((double)at.weights, cvl_element_bytes(p->type));
}

static cvl_gpu_direct describe(const cvl_gpu_job *job, const layout *at) {
    int sliding = sliding_axis(job->problem);
    cvl_gpu_direct a = {.problem = job->arguments,
                        .weights = job->packed,
                        .width = cvl_gpu_divide_by(job->parameters[WIDTH]),
                        .across = cvl_gpu_divide_by(at->across),
                        .down = cvl_gpu_divide_by(at->down),
                        .out_blocks = cvl_gpu_divide_by(at->out_blocks),
                        .groups = cvl_gpu_divide_by(job->problem->groups),
                        .columns = cvl_gpu_divide_by(at->columns),
                        .phases = cvl_gpu_divide_by(job->problem->axis[sliding].stride),
                        .height = job->parameters[HEIGHT],
                        .rows = (int)at->rows,
                        .phase_length = (int)at->phase_length,
                        .pitch = (int)at->pitch,
                        .block_outputs = job->parameters[OUTPUTS],
                        .runs = (int)at->runs,
                        .run_pitch = (int)at->run_pitch,
                        .stage_channels = (int)at->stage_channels,
                        .tile_size = (int)at->tile_size,
                        .weight_size = (int)at->weight_size};
    a.problem.axis[1] = job->arguments.axis[sliding];
    a.problem.axis[2] = job->arguments.axis[3 - sliding];
    return a;
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_direct"};
    layout at = lay_out(job->problem, job->parameters);
    cvl_gpu_direct arguments = describe(job, &at);
    return cvl_gpu_launch(&kernel, job->problem->type, cvl_gpu_flat_grid(at.weights), &arguments, job->stream);
}

static convolo_status run(const cvl_gpu_job *job) {
    variant *v = variants;
    while (v->rows != job->parameters[ROWS] || v->outputs != job->parameters[OUTPUTS])
        v++;
    layout at = lay_out(job->problem, job->parameters);
    cvl_gpu_direct arguments = describe(job, &at);
    return cvl_gpu_launch(&v->kernel, job->problem->type, at.grid, &arguments, job->stream);
}

const cvl_gpu_algorithm cvl_gpu_direct_tiled = {
    .common = {.name = "gpu_direct_tiled",
               .parameter_names = {"rows", "outputs", "width", "height"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

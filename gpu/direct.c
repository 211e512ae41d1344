/* gpu_direct_tiled: shared-memory tiles with fused borders, for signals, images, depthwise and narrow layers. */
#include "gpu/algorithms.h"
#include "gpu/shortlist.h"

enum { ROWS, OUTPUTS, WIDTH, HEIGHT };

/* Larger stages need fewer barriers; smaller ones leave room for more blocks. */
#define STAGE_BYTES 20480
#define TOO_LONG (1 << 20) /* for shared memory; lengths stop here, so that their products cannot wrap */

typedef struct variant {
    int rows, outputs;
    cvl_gpu_kernel kernel;
} variant;

/* Only the first is compiled for every type. */
static variant variants[] = {{7, 1, {.name = "cvl_direct_7x1"}},
                             {15, 1, {.name = "cvl_direct_15x1"}},
                             {3, 4, {.name = "cvl_direct_3x4"}},
                             {7, 8, {.name = "cvl_direct_7x8"}}};

static bool is_signal(const cvl_problem *p) { return p->rank == 1; }

typedef struct layout {
    cvl_axis slide, across;
    int64_t lead, rows, columns, row_vectors, vectors, phase_length, pitch, runs, run_pitch;
    int64_t tile_size, weight_size, stage_channels, down_tiles, across_tiles, out_blocks, weights;
    cvl_gpu_grid grid;
} layout;

/* Each phase of the stride is a line of its own, an odd number of vectors long to spread them over the banks. */
static void lay_out_signal(layout *at, int64_t vector, int64_t tile_rows) {
    int64_t stride = at->slide.stride;
    int64_t each = cvl_ceil_div(cvl_reach(&at->slide, tile_rows * vector) + at->lead, stride * vector);
    at->rows = 1;
    at->columns = each * stride * vector;
    at->row_vectors = stride;
    at->vectors = each * stride;
    at->phase_length = (each | 1) * vector;
    at->pitch = vector;
    at->tile_size = stride * at->phase_length;
    at->down_tiles = 1;
    at->across_tiles = cvl_ceil_div(at->slide.out, tile_rows * vector);
}

static void lay_out_image(layout *at, int64_t vector, int64_t tile_rows, int64_t width) {
    at->rows = cvl_min(cvl_reach(&at->slide, tile_rows), TOO_LONG);
    at->row_vectors = cvl_min(cvl_ceil_div(cvl_reach(&at->across, width) + at->lead, vector), TOO_LONG);
    at->columns = at->row_vectors * vector;
    at->vectors = at->rows * at->row_vectors;
    at->phase_length = cvl_ceil_div(at->rows, at->slide.stride) * vector;
    at->pitch = (cvl_round_up(at->rows, at->slide.stride) | 1) * vector;
    at->tile_size = at->row_vectors * at->pitch;
    at->down_tiles = cvl_ceil_div(at->slide.out, tile_rows);
    at->across_tiles = cvl_ceil_div(at->across.out, width);
}

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    int64_t vector = cvl_gpu_vector(p), tile_rows = (int64_t)parameters[HEIGHT] * parameters[ROWS];
    layout at = {.slide = p->axis[is_signal(p) ? 2 : 1],
                 .across = p->axis[is_signal(p) ? 1 : 2],
                 .out_blocks = cvl_ceil_div(p->group_out, parameters[OUTPUTS])};
    at.lead = p->axis[2].x_stride == 1 && !(is_signal(p) && at.slide.stride > 1) ? cvl_gpu_lead(p) : 0;
    if (is_signal(p))
        lay_out_signal(&at, vector, tile_rows);
    else
        lay_out_image(&at, vector, tile_rows, parameters[WIDTH]);
    int64_t row_span = at.slide.stride * (is_signal(p) ? vector : 1);
    at.runs = row_span % at.slide.dilation ? at.slide.taps : cvl_min(row_span / at.slide.dilation, at.slide.taps);
    at.run_pitch = cvl_round_up(cvl_ceil_div(at.slide.taps, at.runs) * parameters[OUTPUTS], vector);
    at.weight_size = at.runs * at.across.taps * at.run_pitch;
    at.weights = p->groups * at.out_blocks * p->axis[0].taps * p->group_in * at.weight_size;
    int64_t channel_bytes = (at.tile_size + at.weight_size) * (int64_t)cvl_element_bytes(p->type);
    at.stage_channels = cvl_gpu_even_part(p->group_in, STAGE_BYTES / channel_bytes);
    int buffers = p->axis[0].taps > 1 || at.stage_channels < p->group_in ? 2 : 1;
    at.grid =
        (cvl_gpu_grid){p->batch * p->groups * p->axis[0].out * at.down_tiles * at.across_tiles * at.out_blocks,
                       parameters[WIDTH] * parameters[HEIGHT], (size_t)(buffers * at.stage_channels * channel_bytes)};
    return at;
}

static void consider_shapes(cvl_gpu_shortlist *shortlist, const variant *v) {
    const cvl_problem *p = &shortlist->problem;
    int64_t vector = cvl_gpu_vector(p), row_vectors = cvl_ceil_div(p->axis[2].out, vector);
    int64_t threads_down = cvl_ceil_div(is_signal(p) ? row_vectors : p->axis[1].out, v->rows);
    for (int most_width = 16; most_width <= 128; most_width *= 2) {
        int64_t width = vector * (is_signal(p) ? 1 : cvl_gpu_even_part(row_vectors, most_width / vector));
        for (int threads = 64; threads <= CVL_GPU_THREADS; threads *= 2) {
            int64_t height = cvl_gpu_even_part(threads_down, threads / width);
            cvl_parameters parameters = {{v->rows, v->outputs, (int32_t)width, (int32_t)height}};
            if (lay_out(p, parameters.value).grid.shared_bytes <= (size_t)cvl_gpu_this_card()->shared_bytes)
                cvl_gpu_consider(shortlist, parameters);
        }
    }
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_direct_tiled, p, constraints);
    if (shortlist.refusal)
        return shortlist.refusal;
    if (cvl_gpu_sum_too_long(p, p->group_in * cvl_taps(p)))
        return "the sum is too long for single precision";
    const char *reason = NULL;
    for (int i = 0; i < (p->type == CONVOLO_F32 ? CVL_COUNT(variants) : 1); i++) {
        if (variants[i].outputs < 2 * p->group_out)
            consider_shapes(&shortlist, &variants[i]);
        reason = cvl_gpu_offer_shortlist(&shortlist, 4, list, "no tile fits in shared memory and the workspace limit");
    }
    return reason;
}

static int64_t copied_rows(const cvl_problem *p, const layout *at) {
    bool is_copied = cvl_gpu_has_vector_rows(p) && at->slide.stride == 1 &&
                     (p->group_in == 1 || p->x_channel_stride % cvl_gpu_vector(p) == 0);
    return is_copied ? at->grid.threads / at->row_vectors : 0;
}

static double interior_share(int64_t tiles) { return (double)cvl_max(tiles - 2, 0) / (double)tiles; }

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    layout at = lay_out(p, parameters);
    double planes = (double)(p->group_in * p->axis[0].taps), sums = parameters[ROWS] * parameters[OUTPUTS];
    double taps = (double)(p->axis[1].taps * p->axis[2].taps);
    int64_t run_length = cvl_ceil_div(at.slide.taps, at.runs);
    double chunks = taps / (double)run_length * (double)cvl_ceil_div(run_length, 8);
    /* A load from shared memory takes four issue slots' time, but runs beside the arithmetic. */
    double loads = chunks * (parameters[ROWS] + 6) + taps * (1 + parameters[OUTPUTS] / 4.0);
    const cvl_axis *last = &p->axis[2];
    bool has_whole_vectors = !is_signal(p) && last->mode == CONVOLO_MODE_ZEROS && last->n % cvl_gpu_vector(p) == 0;
    double copied = !copied_rows(p, &at) ? 0 : has_whole_vectors ? 1 : interior_share(at.across_tiles);
    double located = (cvl_gpu_has_vector_rows(p) ? 45 : 80) + 90 / (double)at.stage_channels;
    double staging = (double)at.vectors / at.grid.threads * (15 * copied + located * (1 - copied));
    double each_plane = taps * sums * cvl_gpu_arithmetic_cost(p->type) + 2 * loads + staging + 30 * (double)at.runs;
    cvl_gpu_add_kernel(cost, at.grid, 250 + planes * each_plane + 10 * sums + 60 * parameters[OUTPUTS],
                       cvl_gpu_row_traffic(p));
    cost->packed_bytes = cvl_bytes((double)at.weights, cvl_element_bytes(p->type));
}

static cvl_gpu_direct describe(const cvl_gpu_job *job, const layout *at) {
    const cvl_problem *p = job->problem;
    return (cvl_gpu_direct){.problem = job->arguments,
                            .weights = job->packed,
                            .is_signal = is_signal(p),
                            .height = job->parameters[HEIGHT],
                            .width = cvl_gpu_divide_by(job->parameters[WIDTH]),
                            .lines = cvl_gpu_divide_by(job->parameters[WIDTH] / cvl_gpu_vector(p)),
                            .across = cvl_gpu_divide_by(at->across_tiles),
                            .down = cvl_gpu_divide_by(at->down_tiles),
                            .out_blocks = cvl_gpu_divide_by(at->out_blocks),
                            .groups = cvl_gpu_divide_by(p->groups),
                            .phases = cvl_gpu_divide_by(at->slide.stride),
                            .runs = cvl_gpu_divide_by(at->runs),
                            .slide_taps = (int)at->slide.taps,
                            .slide_dilation = (int)at->slide.dilation,
                            .across_taps = (int)at->across.taps,
                            .across_dilation = (int)at->across.dilation,
                            .across_stride = (int)at->across.stride,
                            .lead = (int)at->lead,
                            .rows = (int)at->rows,
                            .columns = (int)at->columns,
                            .vectors = (int)at->vectors,
                            .row_vectors = cvl_gpu_divide_by(at->row_vectors),
                            .phase_length = (int)at->phase_length,
                            .pitch = (int)at->pitch,
                            .copied_rows = (int)copied_rows(p, at),
                            .block_outputs = job->parameters[OUTPUTS],
                            .run_pitch = (int)at->run_pitch,
                            .stage_channels = (int)at->stage_channels,
                            .tile_size = (int)at->tile_size,
                            .weight_size = (int)at->weight_size};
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
               .revision = 1,
               .parameter_names = {"rows", "outputs", "width", "height"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

/* Runs weight gradients on Winograd and Fourier tiles. */
#include "cpu/gradient/tiles.h"

#include "cpu/gradient/product.h"
#include "kernels/io/scan.h"

#include <stdatomic.h>
#include <string.h>

/* Long enough for the gather to transpose whole blocks; short enough to stay in L2. */
#define STRIP_OUTPUTS 32

typedef struct tile_plan {
    cvl_gradient_tiling tiling;
    cvl_problem dy, dw;
    cvl_tile_transform of_x, of_dy, inverse;
    int64_t x_strides[CVL_AXES], dy_strides[CVL_AXES], tap_strides[CVL_AXES]; /* in a worker's staging */
    cvl_tile_point points[];
} tile_plan;

typedef struct pass {
    const cvl_problem *problem;
    const tile_plan *plan;
    const cvl_call *call;
    int64_t group, first_strip, first_tile, tiles;
    int64_t real_bytes, lanes;
    char *x, *dy, *sums;
    atomic_bool *spoiled;
} pass;

/* An odd number of cache lines, so that a tile's slots spread over the cache's sets. */
static int64_t spread(double reals, convolo_type type) {
    return (int64_t)((cvl_bytes(reals, cvl_real_bytes(type)) | CVL_ALIGNMENT) / cvl_real_bytes(type));
}

static int64_t strip_length(const cvl_gradient_tiling *t, int axis, int64_t tiles) {
    return t->axis[axis].size + (axis == CVL_AXES - 1 ? (tiles - 1) * t->axis[axis].outputs : 0);
}

cvl_gradient_tiling cvl_gradient_tiling_of(const cvl_problem *p, bool fourier, const cvl_parameters *parameters) {
    cvl_gradient_tiling t = {.shape.fourier = fourier, .folds = 1};
    for (int i = 0; i < CVL_AXES; i++) {
        t.axis[i] =
            cvl_tile_axis(&p->axis[i], parameters->value[CVL_TILE_SIZE + i], parameters->value[CVL_TILE_TAPS + i]);
        t.shape.size[i] = (int)t.axis[i].size;
        t.shape.taps[i] = (int)t.axis[i].outputs;
        t.folds *= t.axis[i].folds;
    }
    t.layout = cvl_tile_layout_of(&t.shape);
    const cvl_tiled_axis *last = &t.axis[CVL_AXES - 1];
    t.row_tiles = cvl_ceil_div(p->axis[2].out, last->outputs * last->output_step);
    /* A Fourier transform reads zeros after its tile of dy, where a strip has the next tile. */
    t.row_strips = cvl_ceil_div(
        t.row_tiles,
        fourier ? 1 : cvl_min(cvl_ceil_div(STRIP_OUTPUTS, last->outputs), parameters->value[CVL_TILE_BATCH]));
    t.strip_tiles = cvl_ceil_div(t.row_tiles, t.row_strips);
    t.row_strips = cvl_ceil_div(t.row_tiles, t.strip_tiles);
    int64_t rows = p->batch * t.axis[0].tiles * t.axis[1].tiles * cvl_min(last->output_step, p->axis[2].out);
    t.strips = rows * t.row_strips;
    t.tiles = rows * t.row_tiles;
    t.passes = cvl_ceil_div(t.strips, cvl_max(parameters->value[CVL_TILE_BATCH] / t.strip_tiles, 1));
    t.pass_strips = cvl_ceil_div(t.strips, t.passes);

    size_t real_bytes = cvl_real_bytes(p->type), total = 0;
    double pass_tiles = (double)(t.pass_strips * t.strip_tiles), slots = (double)t.layout.slots;
    t.x_channels = t.folds * p->group_in;
    t.x_pitch = cvl_round_up(t.x_channels, cvl_lanes(p->type));
    t.dy_pitch = cvl_round_up(p->group_out, cvl_lanes(p->type));
    t.x_slot = spread(pass_tiles * (double)t.x_pitch, p->type);
    t.dy_slot = spread(pass_tiles * (double)t.dy_pitch, p->type);
    t.sum_slot = spread((double)t.x_channels * (double)t.dy_pitch, p->type);
    cvl_reserve(&total, slots * (double)t.x_slot, real_bytes);
    t.dy_offset = cvl_reserve(&total, slots * (double)t.dy_slot, real_bytes);
    /* A complex point's third product has a slot after all the others. */
    t.sums_offset =
        cvl_reserve(&total, (slots + (fourier ? (double)t.layout.points : 0)) * (double)t.sum_slot, real_bytes);
    t.workers_offset = total;
    double samples = (double)(t.axis[0].size * t.axis[1].size * strip_length(&t, 2, t.strip_tiles));
    t.worker_bytes =
        cvl_bytes((samples > pass_tiles ? samples : pass_tiles) * (double)(t.x_pitch + t.dy_pitch), real_bytes);
    return t;
}

convolo_status cvl_create_gradient_tiles(cvl_instance *instance, bool fourier) {
    const cvl_problem *p = &instance->problem;
    cvl_gradient_tiling t = cvl_gradient_tiling_of(p, fourier, &instance->choice.parameters);
    tile_plan *plan = instance->state = cvl_allocate(sizeof *plan + t.layout.points * sizeof *plan->points);
    if (!plan)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_tile_role dy_role = t.shape.fourier ? CVL_TILE_INPUT : CVL_TILE_WEIGHTS;
    *plan = (tile_plan){t,
                        cvl_reading_dy(p),
                        cvl_writing_dw(p),
                        cvl_plan_tile_transform(&t.shape, CVL_TILE_INPUT, p->type, t.x_slot),
                        cvl_plan_tile_transform(&t.shape, dy_role, p->type, t.dy_slot),
                        cvl_plan_tile_transform(&t.shape, CVL_TILE_OUTPUT, p->type, t.sum_slot)};
    int64_t samples = 1, taps = 1;
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        plan->x_strides[i] = samples * t.x_pitch;
        plan->dy_strides[i] = samples * t.dy_pitch;
        plan->tap_strides[i] = taps * cvl_lanes(p->type);
        samples *= strip_length(&t, i, t.strip_tiles);
        taps *= t.axis[i].taps;
    }
    cvl_set_sample_strides(&plan->of_x, CVL_TILE_INPUT, plan->x_strides);
    cvl_set_sample_strides(&plan->of_dy, dy_role, plan->dy_strides);
    cvl_set_sample_strides(&plan->inverse, CVL_TILE_OUTPUT, plan->tap_strides);
    cvl_list_tile_points(&t.shape, plan->points);
    return CONVOLO_OK;
}

static char *staging_of(const pass *s, int worker) {
    return (char *)s->call->workspace + s->plan->tiling.workers_offset + worker * s->plan->tiling.worker_bytes;
}

/* Folds take each phase's first taps, then each phase's next ones. */
static void first_taps(const pass *s, int64_t fold, int64_t first[CVL_AXES]) {
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_tiled_axis *a = &s->plan->tiling.axis[i];
        int64_t index = cvl_next_digit(&fold, a->folds), phases = cvl_min(a->tap_step, s->problem->axis[i].taps);
        first[i] = index % phases + index / phases * a->taps * a->tap_step;
    }
}

static int64_t first_tile_of(const cvl_gradient_tiling *t, int64_t strip) {
    return strip / t->row_strips * t->row_tiles + strip % t->row_strips * t->strip_tiles;
}

static cvl_tile outputs_of_strip(const pass *s, int64_t strip, int64_t tiles) {
    const cvl_gradient_tiling *t = &s->plan->tiling;
    cvl_tile outputs = {
        .first_channel = s->group * s->problem->group_out, .channels = s->problem->group_out, .channel_stride = 1};
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_tiled_axis *a = &t->axis[i];
        bool last = i == CVL_AXES - 1;
        int64_t index = cvl_next_digit(&strip, last ? t->row_strips : a->tiles);
        int64_t bunch = last ? index * t->strip_tiles : index / a->output_step;
        int64_t phase =
            last ? cvl_next_digit(&strip, cvl_min(a->output_step, s->problem->axis[i].out)) : index % a->output_step;
        outputs.first[i] = bunch * a->outputs * a->output_step + phase;
        outputs.step[i] = a->output_step;
        outputs.count[i] = a->outputs * (last ? tiles : 1);
        outputs.stride[i] = s->plan->dy_strides[i];
    }
    outputs.item = strip;
    return outputs;
}

static void transform_tiles(const pass *s, const cvl_tile_transform *transform, const char *samples, char *slots,
                            int64_t tiles, int64_t pitch) {
    int64_t advance = s->plan->tiling.axis[2].outputs * pitch;
    for (int64_t tile = 0; tile < tiles; tile++)
        for (int64_t c = 0; c < pitch; c += s->lanes)
            cvl_transform_tile(transform, samples + (tile * advance + c) * s->real_bytes,
                               slots + (tile * pitch + c) * s->real_bytes);
}

static void transform_strip(const void *shared, int64_t task, int worker) {
    const pass *s = shared;
    const cvl_problem *p = s->problem;
    const cvl_gradient_tiling *t = &s->plan->tiling;
    int64_t strip = s->first_strip + task, tile = first_tile_of(t, strip) - s->first_tile;
    int64_t tiles = cvl_min(t->strip_tiles, t->row_tiles - strip % t->row_strips * t->strip_tiles);
    char *staging = staging_of(s, worker);
    cvl_tile outputs = outputs_of_strip(s, strip, tiles);
    if (t->shape.fourier || t->dy_pitch > p->group_out)
        memset(staging, 0, t->axis[0].size * s->plan->dy_strides[0] * s->real_bytes);
    cvl_tile_kernels_for(p->type)->gather(&s->plan->dy, &outputs, s->call->dy, staging);
    transform_tiles(s, &s->plan->of_dy, staging, s->dy + tile * t->dy_pitch * s->real_bytes, tiles, t->dy_pitch);

    if (t->x_pitch > t->x_channels)
        memset(staging, 0, t->axis[0].size * s->plan->x_strides[0] * s->real_bytes);
    cvl_tile inputs = {
        .item = outputs.item, .first_channel = s->group * p->group_in, .channels = p->group_in, .channel_stride = 1};
    for (int64_t fold = 0; fold < t->folds; fold++) {
        first_taps(s, fold, inputs.first);
        for (int i = 0; i < CVL_AXES; i++) {
            const cvl_axis *a = &p->axis[i];
            inputs.first[i] = outputs.first[i] * a->stride + inputs.first[i] * a->dilation - a->before;
            inputs.step[i] = t->axis[i].input_step;
            inputs.count[i] = strip_length(t, i, tiles);
            inputs.stride[i] = s->plan->x_strides[i];
        }
        cvl_tile_kernels_for(p->type)->gather(p, &inputs, s->call->x, staging + fold * p->group_in * s->real_bytes);
    }
    transform_tiles(s, &s->plan->of_x, staging, s->x + tile * t->x_pitch * s->real_bytes, tiles, t->x_pitch);
}

static char *sums_at(const pass *s, int64_t slot) { return s->sums + slot * s->plan->tiling.sum_slot * s->real_bytes; }

static void multiply(const pass *s, const void *x, const void *dy, void *sums) {
    const cvl_gradient_tiling *t = &s->plan->tiling;
    cvl_gemm gemm = {.a = x,
                     .b = dy,
                     .c = sums,
                     .a_row = 1,
                     .a_step = t->x_pitch,
                     .b_step = t->dy_pitch,
                     .runs = &(cvl_gemm_run){0, 0, s->tiles},
                     .run_count = 1};
    cvl_multiply_panels(s->problem->type, gemm, t->x_channels, t->dy_pitch / s->lanes, s->first_strip > 0);
}

/* With x = a + i b and dy = c + i d, x * conj(dy) = (a c + b d) + i ((a + b) (c - d) - a c + b d). */
static void multiply_point(const void *shared, int64_t index, int worker) {
    const pass *s = shared;
    const cvl_gradient_tiling *t = &s->plan->tiling;
    const cvl_dot_kernels *kernels = cvl_dot_kernels_for(s->problem->type);
    cvl_tile_point point = s->plan->points[index];
    const char *a = s->x + point.real_part * t->x_slot * s->real_bytes,
               *c = s->dy + point.real_part * t->dy_slot * s->real_bytes;
    char *real_sums = sums_at(s, point.real_part);
    multiply(s, a, c, real_sums);
    if (!point.imaginary_part)
        return;
    const char *b = s->x + point.imaginary_part * t->x_slot * s->real_bytes,
               *d = s->dy + point.imaginary_part * t->dy_slot * s->real_bytes;
    char *imaginary_sums = sums_at(s, point.imaginary_part), *third = sums_at(s, t->layout.slots + index);
    char *sum = staging_of(s, worker), *difference = sum + s->tiles * t->x_pitch * s->real_bytes;
    multiply(s, b, d, imaginary_sums);
    kernels->combine(sum, 1, a, 1, b, s->tiles * t->x_pitch);
    kernels->combine(difference, 1, c, -1, d, s->tiles * t->dy_pitch);
    multiply(s, sum, difference, third);
    if (s->first_tile + s->tiles < t->tiles)
        return;
    int64_t reals = t->x_channels * t->dy_pitch;
    kernels->combine(third, 1, third, -1, real_sums, reals);
    kernels->combine(real_sums, 1, real_sums, 1, imaginary_sums, reals);
    kernels->combine(imaginary_sums, 1, imaginary_sums, 1, third, reals);
}

/* Inverts one vector of dy's channels. The taps replace the first slots of their sums, since dw may not change until
   all are known to be finite. */
static void invert_vector(const void *shared, int64_t vector, int worker) {
    const pass *s = shared;
    const cvl_gradient_tiling *t = &s->plan->tiling;
    int64_t taps = t->axis[0].taps * t->axis[1].taps * t->axis[2].taps, vector_bytes = s->lanes * s->real_bytes;
    double scale = t->shape.fourier ? 1 / (double)(t->axis[0].size * t->axis[1].size * t->axis[2].size) : 1;
    char *staging = staging_of(s, worker);
    for (int64_t c = 0; c < t->x_channels; c++) {
        char *sums = s->sums + (c * t->dy_pitch + vector * s->lanes) * s->real_bytes;
        cvl_invert_tile(&s->plan->inverse, sums, staging);
        if (t->shape.fourier)
            cvl_dot_kernels_for(s->problem->type)->combine(staging, scale, staging, 0, staging, taps * s->lanes);
        if (!cvl_all_finite(s->problem->type, staging, taps * s->lanes))
            atomic_store(s->spoiled, true);
        for (int64_t tap = 0; tap < taps; tap++)
            memcpy(sums + tap * t->sum_slot * s->real_bytes, staging + tap * vector_bytes, vector_bytes);
    }
}

static void write_vector(const void *shared, int64_t vector, int worker) {
    (void)worker;
    const pass *s = shared;
    const cvl_problem *p = s->problem;
    const cvl_gradient_tiling *t = &s->plan->tiling;
    cvl_tile taps = {.first_channel = s->group * p->group_out + vector * s->lanes,
                     .channels = cvl_min(s->lanes, p->group_out - vector * s->lanes),
                     .channel_stride = 1};
    for (int64_t fold = 0; fold < t->folds; fold++) {
        first_taps(s, fold, taps.first);
        for (int i = 0; i < CVL_AXES; i++) {
            taps.step[i] = t->axis[i].tap_step;
            taps.count[i] = cvl_min(t->axis[i].taps, cvl_ceil_div(p->axis[i].taps - taps.first[i], taps.step[i]));
            taps.stride[i] = s->plan->tap_strides[i] / s->lanes * t->sum_slot;
        }
        for (taps.item = 0; taps.item < p->group_in; taps.item++) {
            int64_t offset = (fold * p->group_in + taps.item) * t->dy_pitch + vector * s->lanes;
            cvl_tile_kernels_for(p->type)->finish(&s->plan->dw, &taps, s->sums + offset * s->real_bytes, NULL,
                                                  s->call->dw);
        }
    }
}

static void redo_directly(const pass *s) {
    cvl_problem group = *s->problem;
    cvl_call call = *s->call;
    group.groups = 1;
    call.x = cvl_channel_at(cvl_array_x(&group, call.x), s->group * group.group_in);
    call.dy = cvl_channel_at(cvl_array_y(&group, call.dy), s->group * group.group_out);
    call.dw = cvl_at(call.dw, s->group * group.group_out * group.w_out_stride * s->real_bytes);
    cvl_plain_gradient(&group, &call);
}

convolo_status cvl_run_gradient_tiles(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    const tile_plan *plan = instance->state;
    const cvl_gradient_tiling *t = &plan->tiling;
    char *workspace = call->workspace;
    for (int64_t group = 0; group < p->groups; group++) {
        atomic_bool spoiled = false;
        pass s = {p,
                  plan,
                  call,
                  group,
                  .real_bytes = (int64_t)cvl_real_bytes(p->type),
                  .lanes = cvl_lanes(p->type),
                  .x = workspace,
                  .dy = workspace + t->dy_offset,
                  .sums = workspace + t->sums_offset,
                  .spoiled = &spoiled};
        for (; s.first_strip < t->strips; s.first_strip += t->pass_strips) {
            int64_t strips = cvl_min(t->pass_strips, t->strips - s.first_strip);
            s.first_tile = first_tile_of(t, s.first_strip);
            s.tiles = first_tile_of(t, s.first_strip + strips) - s.first_tile;
            cvl_parallel_for(&call->team, strips, transform_strip, &s);
            cvl_parallel_for(&call->team, t->layout.points, multiply_point, &s);
        }
        cvl_parallel_for(&call->team, t->dy_pitch / s.lanes, invert_vector, &s);
        if (atomic_load(&spoiled))
            redo_directly(&s);
        else
            cvl_parallel_for(&call->team, t->dy_pitch / s.lanes, write_vector, &s);
    }
    cvl_bias_gradient(p, call);
    return CONVOLO_OK;
}

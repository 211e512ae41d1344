/* Weight gradients on tiles as algorithms: which tilings they offer, and what each should cost. */
#include "core/winograd_error.h"
#include "cpu/counts.h"
#include "cpu/gradient/product.h"
#include "cpu/gradient/tiles.h"

#include <math.h>

#define MOST_AXIS_OPTIONS 12
#define SHAPES_OFFERED 4
/* Limits on a tile's samples, on its folded channels and on an axis's steps, past which tiles cannot pay. */
#define MOST_TILE_SAMPLES 4096
#define MOST_FOLDED_CHANNELS (1 << 14)
#define MOST_STEP (1 << 20)
/* Short passes keep their tiles in L2; long ones visit the sums less often. */
#define SHORT_PASS 32
/* Most of a kernel's few taps are at a tile's worst outputs, and tiles that overhang dy add error but no signal. */
#define EDGE_MAGNIFICATION 1.4

typedef struct axis_option {
    int size, taps;
    double magnification;
} axis_option;

typedef struct ranked_tiling {
    cvl_parameters parameters;
    double time;
} ranked_tiling;

static void estimate_tiling(const cvl_problem *p, const cvl_gradient_tiling *t, cvl_estimate *e) {
    double lanes = (double)cvl_lanes(p->type), tiles = (double)t->tiles * (double)p->groups;
    double samples = (double)(t->axis[0].size * t->axis[1].size * t->axis[2].size), transform = 0;
    for (int i = 0; i < CVL_AXES; i++)
        if (t->axis[i].size > 1)
            transform += 5 + samples * (t->shape.fourier ? 0.9 : 0.7);
    double channels = (double)(t->x_pitch + t->dy_pitch), passes = (double)t->passes * (double)p->groups;
    double term = (double)t->layout.planes * cvl_term_slots(t->x_channels, t->dy_pitch / cvl_lanes(p->type));
    double sums = (double)t->x_channels * (double)t->dy_pitch, real_bytes = (double)cvl_real_bytes(p->type);
    double x_reals = (double)t->folds * (double)cvl_max(p->group_in, cvl_lanes(p->type) / 2);
    e->run.of[CVL_MULTIPLY_ADDS] = term * tiles;
    e->run.of[CVL_LOOP_STEPS] = 4 * term * passes;
    e->run.of[CVL_BUTTERFLIES] = (tiles * channels + 1.5 * (double)p->groups * sums) / lanes * transform;
    cvl_count_moved_reals(&e->run, p->type, tiles * samples * x_reals,
                          cvl_real_move(p->x_channel_stride == 1, t->axis[2].input_step == 1));
    cvl_count_moved_reals(&e->run, p->type, tiles * samples * (double)t->dy_pitch,
                          cvl_real_move(p->y_channel_stride == 1, t->axis[2].output_step == 1));
    e->run.of[CVL_PICKS] += 2 * (double)cvl_weight_count(p);
    e->run.of[CVL_CALL_STEPS] =
        CVL_GATHER_STEPS * (0.75 * passes * (double)t->layout.planes +
                            2.5 * (double)t->strips * (double)(t->folds + 1) * (double)p->groups);
    cvl_add_traffic(&e->run, CVL_REREAD_BYTES, 2 * real_bytes * tiles * samples * channels, (double)t->workers_offset);
    cvl_add_traffic(&e->run, CVL_WEIGHT_BYTES, 2 * real_bytes * passes * (double)t->layout.planes * sums,
                    (double)t->workers_offset);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
}

/* No transform, then each length of line with the taps that need the fewest products, if that beats shorter lines. */
static int list_axis_options(const cvl_problem *p, int axis, bool fourier, axis_option *options) {
    const cvl_axis *a = &p->axis[axis];
    int64_t phase_taps = cvl_ceil_div(a->taps, a->stride / cvl_gcd(a->stride, a->dilation));
    int count = 0, longest = !fourier       ? CVL_MAX_WINOGRAD_LINE
                             : p->rank == 1 ? CVL_MAX_FOURIER_LINE
                                            : CVL_MAX_COMPLEX_LINE;
    options[count++] = (axis_option){1, 1, 1};
    if (phase_taps == 1 || a->stride > MOST_STEP || a->dilation > MOST_STEP)
        return count;
    int64_t fewest = INT64_MAX;
    for (int size = CVL_MIN_WINOGRAD_LINE; size <= longest && count < MOST_AXIS_OPTIONS; size++) {
        if (fourier && !cvl_fourier_kernels_for(p->type)->real_forward[size])
            continue;
        int taps = (int)cvl_ceil_div(phase_taps, cvl_ceil_div(phase_taps, (size + 2) * 5 / 8 - (size == 3)));
        cvl_tiled_axis t = cvl_tile_axis(a, size, taps);
        if ((double)t.folds * (double)t.tiles * size >= (double)fewest)
            continue;
        fewest = t.folds * t.tiles * size;
        options[count++] = (axis_option){size, taps, fourier ? 1 : cvl_winograd_magnification(size, (int)t.outputs)};
    }
    return count;
}

/* Sets the longest pass that keeps the error bound. Infinite if there is none, or if the tiling is out of bounds. */
static double time_of(const cvl_problem *p, const cvl_constraints *constraints, bool fourier, double magnification,
                      cvl_parameters *parameters) {
    int32_t *value = parameters->value;
    double channels = (double)p->group_in;
    for (int i = 0; i < CVL_AXES; i++)
        channels *= (double)p->axis[i].taps / value[CVL_TILE_TAPS + i];
    if (value[0] * value[1] * value[2] > MOST_TILE_SAMPLES || channels > MOST_FOLDED_CHANNELS)
        return INFINITY;
    for (value[CVL_TILE_BATCH] = CVL_TILE_SUM_TERMS; value[CVL_TILE_BATCH] >= SHORT_PASS; value[CVL_TILE_BATCH] /= 2) {
        cvl_gradient_tiling t = cvl_gradient_tiling_of(p, fourier, parameters);
        int64_t pass_tiles = t.pass_strips * t.strip_tiles;
        cvl_estimate e = {.workspace_bytes = t.workers_offset + t.worker_bytes};
        if (cvl_winograd_sum_terms(p->type, magnification, t.passes * pass_tiles) < pass_tiles ||
            !cvl_estimate_fits(&e, constraints))
            continue;
        estimate_tiling(p, &t, &e);
        return cvl_estimated_ns(&e);
    }
    return INFINITY;
}

static const char *tile_candidates(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                                   cvl_offers *list) {
    if (cvl_is_complex(p->type))
        return "serves real types only";
    if (p->group_in * p->group_out == 1)
        return "each group has a single channel";
    axis_option options[CVL_AXES][MOST_AXIS_OPTIONS];
    int counts[CVL_AXES], found = 0;
    for (int i = 0; i < CVL_AXES; i++)
        counts[i] = list_axis_options(p, i, fourier, options[i]);
    ranked_tiling best[SHAPES_OFFERED + 1];
    for (int64_t index = 1; index < counts[0] * counts[1] * counts[2]; index++) {
        ranked_tiling tiling = {0};
        double magnification = EDGE_MAGNIFICATION;
        for (int64_t i = 0, rest = index; i < CVL_AXES; i++) {
            axis_option option = options[i][cvl_next_digit(&rest, counts[i])];
            tiling.parameters.value[CVL_TILE_SIZE + i] = option.size;
            tiling.parameters.value[CVL_TILE_TAPS + i] = option.taps;
            magnification *= option.magnification;
        }
        tiling.time = cvl_winograd_sum_terms(p->type, magnification, 1)
                          ? time_of(p, constraints, fourier, magnification, &tiling.parameters)
                          : INFINITY;
        if (isinf(tiling.time))
            continue;
        int place = found;
        for (; place > 0 && best[place - 1].time > tiling.time; place--)
            best[place] = best[place - 1];
        best[place] = tiling;
        found += found < SHAPES_OFFERED;
    }
    for (int i = 0; i < found; i++) {
        cvl_offer(list, best[i].parameters);
        best[i].parameters.value[CVL_TILE_BATCH] = SHORT_PASS;
        /* Up to here, twice the passes add less round-off than their shorter sums save. */
        cvl_gradient_tiling t = cvl_gradient_tiling_of(p, fourier, &best[i].parameters);
        if (t.passes > 1 && t.passes <= (fourier ? 4096 : 2 * SHORT_PASS))
            cvl_offer(list, best[i].parameters);
    }
    return found ? NULL : "no tile suits these taps, the error bound and the workspace limit";
}

static const char *winograd_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return tile_candidates(p, constraints, false, list);
}

static const char *fourier_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return tile_candidates(p, constraints, true, list);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_gradient_tiling t =
        cvl_gradient_tiling_of(p, choice->algorithm == &cvl_gradient_fft_layer, &choice->parameters);
    estimate_tiling(p, &t, e);
    e->tasks = cvl_min(t.pass_strips, t.layout.points);
    e->workspace_bytes = t.workers_offset + cvl_bytes(choice->threads, t.worker_bytes);
    cvl_problem group = *p;
    group.groups = 1;
    cvl_estimate_plain_gradient(&group, choice->threads, e);
    cvl_estimate_bias_gradient(p, choice->threads, e);
}

#define PARAMETER_NAMES \
    { "depth", "height", "width", "depth_taps", "height_taps", "width_taps", "tiles" }

const cvl_algorithm cvl_gradient_winograd_layer = {.name = "gradient_winograd_layer",
                                                   .revision = 1,
                                                   .operation = CONVOLO_WEIGHT_GRADIENT,
                                                   .spreads_round_off = true,
                                                   .parameter_names = PARAMETER_NAMES,
                                                   .candidates = winograd_candidates,
                                                   .estimate = estimate,
                                                   .create = cvl_create_gradient_tiles,
                                                   .run = cvl_run_gradient_tiles};

const cvl_algorithm cvl_gradient_fft_layer = {.name = "gradient_fft_layer",
                                              .revision = 1,
                                              .operation = CONVOLO_WEIGHT_GRADIENT,
                                              .spreads_round_off = true,
                                              .parameter_names = PARAMETER_NAMES,
                                              .candidates = fourier_candidates,
                                              .estimate = estimate,
                                              .create = cvl_create_gradient_tiles,
                                              .run = cvl_run_gradient_tiles};

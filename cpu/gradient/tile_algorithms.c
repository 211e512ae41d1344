/* Weight gradients on tiles as algorithms: which tilings they offer, and what each should cost. */
#include "core/winograd_error.h"
#include "cpu/counts.h"
#include "cpu/dense/tile_search.h"
#include "cpu/gradient/product.h"
#include "cpu/gradient/tiles.h"

#include <math.h>

#define SHAPES_OFFERED 4
#define MOST_FOLDED_CHANNELS (1 << 14)
/* Short passes keep their tiles in L2; long ones visit the sums less often. */
#define SHORT_PASS 32
/* Most of a kernel's few taps are at a tile's worst outputs, and tiles that overhang dy add error but no signal. */
#define EDGE_MAGNIFICATION 1.4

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

/* A line takes up to about five eighths of its length in taps, shared evenly among the folds. */
static cvl_tile_line best_line(const cvl_tile_search *s, const cvl_axis *a, int size) {
    if (s->problem->rank > 1 && size > CVL_MAX_COMPLEX_LINE)
        return (cvl_tile_line){0, INFINITY};
    const int64_t phase_taps = cvl_taps_in_phase(a), most_taps = (size + 2) * 5 / 8 - (size == 3);
    const cvl_tiled_axis t = cvl_tile_axis(a, size, cvl_ceil_div(phase_taps, cvl_ceil_div(phase_taps, most_taps)));
    return (cvl_tile_line){(int)t.taps, (double)t.folds * (double)t.tiles * size};
}

/* Sets the longest pass that keeps the error bound and the workspace limit. */
static double complete(const cvl_tile_search *s, double magnification, cvl_parameters *parameters) {
    const cvl_problem *p = s->problem;
    magnification *= EDGE_MAGNIFICATION;
    if (!cvl_winograd_sum_terms(p->type, magnification, 1))
        return INFINITY;
    int32_t *tiles = &parameters->value[CVL_TILE_BATCH];
    for (*tiles = CVL_TILE_SUM_TERMS; *tiles >= SHORT_PASS; *tiles /= 2) {
        cvl_gradient_tiling t = cvl_gradient_tiling_of(p, s->fourier, parameters);
        int64_t pass_tiles = t.pass_strips * t.strip_tiles;
        cvl_estimate e = {.workspace_bytes = t.workers_offset + t.worker_bytes};
        if (cvl_winograd_sum_terms(p->type, magnification, t.passes * pass_tiles) < pass_tiles ||
            !cvl_estimate_fits(&e, s->constraints))
            continue;
        estimate_tiling(p, &t, &e);
        return cvl_estimated_ns(&e);
    }
    return INFINITY;
}

static const cvl_tile_rules rules = {.best_line = best_line,
                                     .leeway = 1,
                                     .most_channels = MOST_FOLDED_CHANNELS,
                                     .dy_is_kernel = true,
                                     .ties_go_outward = true,
                                     .complete = complete};

static const char *tile_candidates(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                                   cvl_offers *list) {
    if (cvl_is_complex(p->type))
        return "serves real types only";
    if (p->group_in * p->group_out == 1)
        return "each group has a single channel";
    const cvl_tile_ranking ranking =
        cvl_search_tiles(&(cvl_tile_search){&rules, p, constraints, fourier}, SHAPES_OFFERED);
    for (int i = 0; i < ranking.count; i++) {
        cvl_parameters parameters = ranking.best[i].parameters;
        cvl_offer(list, parameters);
        parameters.value[CVL_TILE_BATCH] = SHORT_PASS;
        /* Short passes add more sums to the total. Up to this many, that adds less round-off than they save. */
        const int64_t passes = cvl_gradient_tiling_of(p, fourier, &parameters).passes;
        if (passes > 1 && passes <= (fourier ? 4096 : 2 * SHORT_PASS))
            cvl_offer(list, parameters);
    }
    return ranking.count > 0 ? NULL : "no tile suits these taps, the error bound and the workspace limit";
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

static convolo_status create(cvl_instance *instance) {
    return cvl_create_gradient_tiles(instance, instance->choice.algorithm == &cvl_gradient_fft_layer);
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
                                                   .create = create,
                                                   .run = cvl_run_gradient_tiles};

const cvl_algorithm cvl_gradient_fft_layer = {.name = "gradient_fft_layer",
                                              .revision = 1,
                                              .operation = CONVOLO_WEIGHT_GRADIENT,
                                              .spreads_round_off = true,
                                              .parameter_names = PARAMETER_NAMES,
                                              .candidates = fourier_candidates,
                                              .estimate = estimate,
                                              .create = create,
                                              .run = cvl_run_gradient_tiles};

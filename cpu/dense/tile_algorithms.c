/* Winograd and Fourier tiles as algorithms: which tilings they offer, and what each should cost. */
#include "core/memory.h"
#include "core/winograd_error.h"
#include "cpu/counts.h"
#include "cpu/dense/dense.h"
#include "cpu/dense/tile_run.h"
#include "cpu/dense/tile_search.h"
#include "cpu/dense/tile_weights.h"
#include "cpu/dense/tiling.h"

#include <math.h>

#define SHAPES_OFFERED 6
/* The batch at which shapes are first compared. */
#define USUAL_BATCH 24
/* Shapes whose estimate is this many times the best one's are not worth timing. */
#define PLAUSIBLE_RATIO 1.5
#define MOST_FOLDED_CHANNELS (1 << 16)

/* ---- The estimate ---- */

/* To transform this many vectors of a tile, or to invert them. A pass is bound by its stores or by its arithmetic. */
static void count_transforms(cvl_work *work, const cvl_layer_tiling *t, double vectors, bool inverse) {
    double samples = (double)(t->axis[0].size * t->axis[1].size * t->axis[2].size);
    bool leaves_first_cache =
        t->layout.slots * t->slicing.lanes * t->slicing.real_bytes > (int64_t)cvl_this_machine()->l1_bytes;
    for (int a = 0; a < CVL_AXES; a++) {
        double size = (double)t->axis[a].size;
        if (size == 1)
            continue;
        work->of[CVL_LOOP_STEPS] += vectors * 12;
        work->of[CVL_BUTTERFLIES] += vectors * samples * (t->shape.fourier ? 0.7 + size / 48 : 0.45 + size / 32);
        if (leaves_first_cache)
            work->of[CVL_RELOADS] += vectors * samples * cvl_this_machine()->vector_bytes / CVL_CACHE_LINE;
        if (inverse)
            samples *= (double)t->axis[a].outputs / size;
    }
}

static void count_moves(cvl_work *work, const cvl_problem *p, const cvl_layer_tiling *t, double tiles) {
    const cvl_tiled_axis *last = &t->axis[CVL_AXES - 1];
    double inputs = (double)(t->axis[0].size * t->axis[1].size) * (double)t->input_vectors;
    double outputs = (double)(t->axis[0].outputs * t->axis[1].outputs * last->outputs) * (double)t->output_vectors;
    bool x_last = p->x_channel_stride == 1, y_last = p->y_channel_stride == 1,
         narrow = t->slicing.inputs < t->slicing.lanes;
    if (t->whole_images) {
        inputs = (double)cvl_samples(p) / (double)t->axis[1].tiles / (double)last->tiles * (double)t->slicing.inputs /
                 (double)t->slicing.lanes;
        cvl_count_moved_vectors(work, p->type, tiles * (inputs + outputs), cvl_vector_move(x_last && y_last, false));
        return;
    }
    inputs *= x_last ? (double)last->size : (double)(last->outputs + last->size) / 2;
    if (!x_last && t->batch_tiles < last->tiles)
        inputs *= 1 + 2 * (double)t->slicing.lanes / (double)(t->batch_tiles * last->outputs);
    cvl_count_moved_vectors(work, p->type, tiles * inputs,
                            cvl_vector_move(x_last, narrow || (!x_last && p->axis[CVL_AXES - 1].stride > 1)));
    outputs *= y_last && t->slicing.outputs % t->slicing.lanes == 0 ? 0.4 : 1;
    cvl_count_moved_vectors(work, p->type, tiles * outputs, cvl_vector_move(y_last, false));
}

/* For this many vectors of results in the planes. */
static void count_products(cvl_work *work, const cvl_problem *p, const cvl_layer_tiling *t, double results) {
    const cvl_slicing *s = &t->slicing;
    if (s->bundled) {
        work->of[CVL_LOADS] += results * (double)t->weight_rows * (t->narrow ? 0.7 : 1.1);
        return;
    }
    /* A narrow complex product has three sums for each load. */
    int64_t vectors = t->narrow && t->shape.fourier ? 3 * s->panel_vectors : s->panel_vectors;
    cvl_count_products(work, p->type, results, t->batch_tiles, vectors, t->weight_rows);
    if (t->narrow) /* whose sums stay in registers */
        work->of[CVL_LOOP_STEPS] -= results;
}

static void estimate_tiling(const cvl_problem *p, const cvl_layer_tiling *t, int threads, cvl_estimate *e) {
    const cvl_slicing *s = &t->slicing;
    double tiles = (double)t->tiles * (double)s->count, planes = (double)t->layout.planes;
    double vector_bytes = (double)(s->lanes * s->real_bytes), slice_bytes = planes * (double)t->plane_bytes;
    double batch_bytes = (double)t->batch_tiles * (double)t->tile_vectors * (double)t->block_slots * vector_bytes;
    e->tasks = s->count * t->batches;
    e->packed_bytes = t->packed_bytes;
    e->workspace_bytes = cvl_bytes(threads, t->worker_bytes > t->packing_bytes ? t->worker_bytes : t->packing_bytes);
    size_t touched = t->blocks_offset > t->packing_bytes ? t->blocks_offset : t->packing_bytes;
    e->guard_bytes = e->workspace_bytes - cvl_bytes(threads, touched);
    double l2 = (double)cvl_this_machine()->l2_bytes;

    count_products(&e->run, p, t, tiles * planes * (double)t->output_vectors);
    count_transforms(&e->run, t, tiles * (double)t->input_vectors, false);
    count_transforms(&e->run, t, tiles * (double)t->output_vectors, true);
    count_moves(&e->run, p, t, tiles);
    cvl_count_weights(&e->run, p, slice_bytes * (double)s->count, s->count, (double)t->batches, batch_bytes);
    cvl_count_arrays(e, p, CVL_ARRAYS_STREAMED);
    /* Weights that stream through the second cache help to push the batch out of it. */
    double spilled = fmin(1, fmax(0, (batch_bytes + fmin(slice_bytes, l2 / 4)) / l2 - 0.45));
    double transformed_bytes =
        tiles * (double)((t->input_vectors + t->output_vectors) * t->layout.slots) * vector_bytes;
    cvl_add_traffic(&e->run, CVL_AWAITED_BYTES, 1.5 * spilled * transformed_bytes, l2 + batch_bytes + slice_bytes);
    e->run.of[CVL_CALL_STEPS] +=
        (double)e->tasks * (planes * (double)s->panels / (t->narrow ? 30 : 8) + 6) * CVL_GATHER_STEPS;

    double vectors = (double)s->count * (double)t->weight_rows * (double)t->output_vectors;
    count_transforms(&e->pack, t, vectors * 8 / (double)s->real_bytes, false);
    e->pack.of[CVL_COPIES] += 2 * vectors * planes;
    cvl_count_packing(e, p, 2 * (double)cvl_weight_count(p));
}

static double total_time(const cvl_problem *p, const cvl_constraints *constraints, const cvl_layer_tiling *t) {
    cvl_estimate e = {0};
    estimate_tiling(p, t, 1, &e);
    if (!cvl_estimate_fits(&e, constraints))
        return INFINITY;
    return cvl_estimated_call_ns(&e, constraints);
}

/* ---- The offers ---- */

/* With the taps that need the fewest products. */
static cvl_tile_line best_line(const cvl_tile_search *search, const cvl_axis *a, int size) {
    (void)search;
    cvl_tile_line best = {0, INFINITY};
    for (int64_t taps = cvl_min(cvl_taps_in_phase(a), size - 1); taps >= 2; taps--) {
        cvl_tiled_axis t = cvl_tile_axis(a, size, taps);
        /* The extra half tile stands for reading the weights. */
        double products = (double)t.folds * ((double)t.tiles + 0.5) * size;
        if (products < best.products)
            best = (cvl_tile_line){(int)taps, products};
        if (2 * taps < size)
            break;
    }
    return best;
}

static const int32_t batch_sizes[] = {1, 4, 6, 8, 12, 16, 18, 24, 36, 48};

/* Puts the quickest batch size into the parameters, and returns its time. */
static double choose_batch(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                           cvl_parameters *parameters) {
    double best = INFINITY;
    cvl_parameters trial = *parameters;
    for (int i = 0; i < CVL_COUNT(batch_sizes); i++) {
        trial.value[CVL_TILE_BATCH] = batch_sizes[i];
        cvl_layer_tiling t = cvl_layer_tiling_of(p, fourier, &trial, 1);
        double time = total_time(p, constraints, &t);
        if (time < best) {
            best = time;
            *parameters = trial;
        }
        if (t.batches == 1)
            break;
    }
    return best;
}

/* At the usual batch, unless that is too large: trying every batch on every shape would slow planning. */
static double complete(const cvl_tile_search *s, double magnification, cvl_parameters *parameters) {
    parameters->value[CVL_TILE_BATCH] = USUAL_BATCH;
    parameters->value[CVL_TILE_PARTS] = 1;
    const cvl_layer_tiling t = cvl_layer_tiling_of(s->problem, s->fourier, parameters, 1);
    if (!cvl_winograd_sum_terms(s->problem->type, magnification, t.weight_rows))
        return INFINITY;
    const double time = total_time(s->problem, s->constraints, &t);
    if (isfinite(time) && t.batch_bytes <= 2 * cvl_this_machine()->l2_bytes)
        return time;
    return choose_batch(s->problem, s->constraints, s->fourier, parameters);
}

static const cvl_tile_rules rules = {
    .best_line = best_line, .leeway = 1.1, .most_channels = MOST_FOLDED_CHANNELS, .complete = complete};

/* Offers a shape, and its slicing among threads where sharing the weights is better than sharing the tiles. */
static void offer(const cvl_problem *p, const cvl_constraints *constraints, bool fourier, cvl_parameters parameters,
                  cvl_offers *list) {
    cvl_offer(list, parameters);
    cvl_layer_tiling t = cvl_layer_tiling_of(p, fourier, &parameters, 1);
    if (constraints->threads > 1 && !t.slicing.bundled && t.output_vectors > 1 &&
        t.slicing.count * t.batches < 2 * (int64_t)constraints->threads) {
        parameters.value[CVL_TILE_PARTS] = (int32_t)cvl_min(constraints->threads, t.output_vectors);
        cvl_offer(list, parameters);
    }
}

/* Whether the search could have offered these parameters, had its estimates been otherwise. */
static bool can_run(const cvl_tile_search *s, const cvl_parameters *parameters) {
    const cvl_problem *p = s->problem;
    const double magnification = cvl_check_tile_shape(s, parameters);
    const int32_t tiles = parameters->value[CVL_TILE_BATCH], parts = parameters->value[CVL_TILE_PARTS];
    if (magnification == 0 || tiles < 1 || tiles > 2 * batch_sizes[CVL_COUNT(batch_sizes) - 1] || parts < 1 ||
        parts > (cvl_can_bundle_groups(p) ? 1 : s->constraints->threads))
        return false;
    const int64_t terms = cvl_layer_tiling_of(p, s->fourier, parameters, 1).weight_rows;
    return cvl_winograd_sum_terms(p->type, magnification, terms) != 0;
}

static const char *tile_candidates(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                                   cvl_offers *list) {
    if (p->group_in == 1 && p->group_out == 1)
        return "each group has a single channel";
    const cvl_tile_search search = {&rules, p, constraints, fourier};
    if (list->wanted && can_run(&search, list->wanted)) {
        cvl_offer(list, *list->wanted);
        return NULL;
    }
    cvl_tile_ranking rough = cvl_search_tiles(&search, 2 * SHAPES_OFFERED), ranking = {SHAPES_OFFERED};
    for (int i = 0; i < rough.count; i++) {
        const double time = choose_batch(p, constraints, fourier, &rough.best[i].parameters);
        cvl_rank_tiling(&ranking, &rough.best[i].parameters, time);
    }
    if (ranking.count == 0)
        return constraints->workspace_limit == SIZE_MAX ? "no tile suits these taps"
                                                        : "no tile suits these taps and the workspace limit";
    for (int i = 0; i < ranking.count && ranking.best[i].time <= ranking.best[0].time * PLAUSIBLE_RATIO; i++) {
        cvl_parameters parameters = ranking.best[i].parameters;
        offer(p, constraints, fourier, parameters, list);
        if (i >= SHAPES_OFFERED / 2)
            continue;
        int32_t tiles = parameters.value[CVL_TILE_BATCH];
        parameters.value[CVL_TILE_BATCH] = 2 * tiles;
        if (cvl_layer_tiling_of(p, fourier, &parameters, 1).tiles > tiles)
            offer(p, constraints, fourier, parameters, list);
        parameters.value[CVL_TILE_BATCH] = tiles / 2;
        if (tiles >= CVL_GEMM_MAX_ROWS)
            offer(p, constraints, fourier, parameters, list);
    }
    return NULL;
}

/* ---- The algorithms ---- */

static const char *winograd_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return tile_candidates(p, constraints, false, list);
}

static const char *fourier_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return tile_candidates(p, constraints, true, list);
}

static void estimate_winograd(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                              cvl_estimate *e) {
    (void)constraints;
    cvl_layer_tiling t = cvl_layer_tiling_of(p, false, &choice->parameters, choice->threads);
    estimate_tiling(p, &t, choice->threads, e);
}

static void estimate_fourier(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                             cvl_estimate *e) {
    (void)constraints;
    cvl_layer_tiling t = cvl_layer_tiling_of(p, true, &choice->parameters, choice->threads);
    estimate_tiling(p, &t, choice->threads, e);
}

static uint64_t packed_layout(const cvl_instance *instance) {
    const cvl_layer_tiling *t = &((const cvl_tile_plan *)instance->state)->tiling;
    return CVL_DIGEST(cvl_digest(&t->slicing, sizeof t->slicing), t->narrow, t->axis[0].tap_step, t->axis[1].tap_step,
                      t->axis[2].tap_step);
}

static convolo_status create_winograd(cvl_instance *instance) { return cvl_create_tile_plan(instance, false); }
static convolo_status create_fourier(cvl_instance *instance) { return cvl_create_tile_plan(instance, true); }

#define PARAMETER_NAMES \
    { "depth", "height", "width", "depth_taps", "height_taps", "width_taps", "tiles", "slices" }

const cvl_algorithm cvl_winograd_layer = {
    .name = "winograd_layer",
    .revision = 1,
    .spreads_round_off = true,
    .parameter_names = PARAMETER_NAMES,
    .candidates = winograd_candidates,
    .estimate = estimate_winograd,
    .create = create_winograd,
    .pack = cvl_pack_tile_weights,
    .packed_layout = packed_layout,
    .packing_parameters = ~(1U << CVL_TILE_BATCH),
    .run = cvl_run_tiles,
};

const cvl_algorithm cvl_fft_layer = {
    .name = "fft_layer",
    .revision = 1,
    .spreads_round_off = true,
    .parameter_names = PARAMETER_NAMES,
    .candidates = fourier_candidates,
    .estimate = estimate_fourier,
    .create = create_fourier,
    .pack = cvl_pack_tile_weights,
    .packed_layout = packed_layout,
    .packing_parameters = ~(1U << CVL_TILE_BATCH),
    .run = cvl_run_tiles,
};

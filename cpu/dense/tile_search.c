/* Winograd and Fourier tiles as algorithms: which tilings they offer, and what each should cost. */
#include "core/memory.h"
#include "core/winograd_error.h"
#include "cpu/counts.h"
#include "cpu/dense/dense.h"
#include "cpu/dense/tiling.h"

#include <math.h>

#define MAX_AXIS_OPTIONS 10
#define SHAPES_OFFERED 6
/* The batch at which shapes are first compared. */
#define USUAL_BATCH 24
/* Shapes whose estimate is this many times the best one's are not worth timing. */
#define PLAUSIBLE_RATIO 1.5
/* Limits on a tile's samples, its product's depth and its axes' steps, past which tiles cannot pay. */
#define MOST_TILE_SAMPLES 4096
#define MOST_DEPTH (1 << 16)
#define MOST_STEP (1 << 20)

typedef struct axis_option {
    int size, taps;
    double magnification;
} axis_option;

typedef struct ranked_shape {
    cvl_parameters parameters;
    double time;
} ranked_shape;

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

static bool has_line(convolo_type type, bool fourier, int size) {
    if (fourier)
        return cvl_fourier_kernels_for(type)->real_forward[size] != NULL;
    return size >= CVL_MIN_WINOGRAD_LINE && size <= CVL_MAX_WINOGRAD_LINE;
}

static int64_t taps_in_phase(const cvl_axis *a) {
    return cvl_ceil_div(a->taps, a->stride / cvl_gcd(a->stride, a->dilation));
}

/* No transform, then each length of line with the taps that need the fewest products, if that beats shorter lines. */
static int list_axis_options(const cvl_problem *p, int axis, bool fourier, axis_option *options) {
    const cvl_axis *a = &p->axis[axis];
    int count = 0;
    options[count++] = (axis_option){1, 1, 1};
    if (a->stride > MOST_STEP || a->dilation > MOST_STEP)
        return count;
    int64_t phase_taps = taps_in_phase(a);
    double fewest = INFINITY;
    for (int size = CVL_MIN_WINOGRAD_LINE; size <= CVL_MAX_FOURIER_LINE && phase_taps > 1; size++) {
        if (!has_line(p->type, fourier, size))
            continue;
        int best_taps = 0;
        double best = INFINITY;
        for (int64_t taps = cvl_min(phase_taps, size - 1); taps >= 2; taps--) {
            cvl_tiled_axis t = cvl_tile_axis(a, size, taps);
            /* The extra half tile stands for reading the weights. */
            double products = (double)t.folds * ((double)t.tiles + 0.5) * size;
            if (products < best) {
                best = products;
                best_taps = (int)taps;
            }
            if (2 * taps < size)
                break;
        }
        if (best < fewest * 1.1)
            options[count++] =
                (axis_option){size, best_taps, fourier ? 1 : cvl_winograd_magnification(size, best_taps)};
        fewest = fmin(fewest, best);
    }
    return count;
}

static bool can_transform(const cvl_problem *p, bool fourier, const int32_t *value) {
    int64_t samples = 1;
    double depth = (double)p->group_in;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        int size = value[CVL_TILE_SIZE + a];
        if (fourier && samples > 1 && size > CVL_MAX_COMPLEX_LINE)
            return false;
        samples *= size;
        depth *= (double)p->axis[a].taps / value[CVL_TILE_TAPS + a];
    }
    return samples > 1 && samples <= MOST_TILE_SAMPLES && depth <= MOST_DEPTH;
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

static void rank(ranked_shape *best, int count, ranked_shape shape) {
    for (int i = 0; i < count; i++)
        if (shape.time < best[i].time) {
            ranked_shape displaced = best[i];
            best[i] = shape;
            shape = displaced;
        }
}

static void rank_shapes(const cvl_problem *p, const cvl_constraints *constraints, bool fourier, ranked_shape *best,
                        int count) {
    axis_option options[CVL_AXES][MAX_AXIS_OPTIONS];
    int counts[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++)
        counts[a] = list_axis_options(p, a, fourier, options[a]);
    for (int i = 0; i < count; i++)
        best[i].time = INFINITY;
    for (int index = 1; index < counts[0] * counts[1] * counts[2]; index++) {
        cvl_parameters parameters = {.value = {[CVL_TILE_BATCH] = USUAL_BATCH, [CVL_TILE_PARTS] = 1}};
        double magnification = 1;
        int64_t rest = index;
        for (int a = CVL_AXES - 1; a >= 0; a--) {
            axis_option option = options[a][cvl_next_digit(&rest, counts[a])];
            parameters.value[CVL_TILE_SIZE + a] = option.size;
            parameters.value[CVL_TILE_TAPS + a] = option.taps;
            magnification *= option.magnification;
        }
        if (!can_transform(p, fourier, parameters.value) || !cvl_winograd_sum_terms(p->type, magnification, 1))
            continue;
        cvl_layer_tiling t = cvl_layer_tiling_of(p, fourier, &parameters, 1);
        if (!cvl_winograd_sum_terms(p->type, magnification, t.weight_rows))
            continue;
        double time = total_time(p, constraints, &t);
        if (!isfinite(time) || t.batch_bytes > 2 * cvl_this_machine()->l2_bytes)
            time = choose_batch(p, constraints, fourier, &parameters);
        rank(best, count, (ranked_shape){parameters, time});
    }
}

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

static bool is_line_of(const cvl_problem *p, int axis, bool fourier, int32_t size, int32_t taps) {
    const cvl_axis *a = &p->axis[axis];
    if (size == 1)
        return taps == 1;
    return size >= CVL_MIN_WINOGRAD_LINE && size <= CVL_MAX_FOURIER_LINE && has_line(p->type, fourier, size) &&
           a->stride <= MOST_STEP && a->dilation <= MOST_STEP && taps >= 2 && taps < size && taps <= taps_in_phase(a);
}

/* Whether the search could have offered these parameters, had its estimates been otherwise. */
static bool can_run(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                    const cvl_parameters *parameters) {
    const int32_t *value = parameters->value;
    double magnification = 1;
    for (int a = 0; a < CVL_AXES; a++) {
        const int32_t size = value[CVL_TILE_SIZE + a], taps = value[CVL_TILE_TAPS + a];
        if (!is_line_of(p, a, fourier, size, taps))
            return false;
        magnification *= fourier ? 1 : cvl_winograd_magnification(size, taps);
    }
    const int32_t tiles = value[CVL_TILE_BATCH], parts = value[CVL_TILE_PARTS];
    if (!can_transform(p, fourier, value) || tiles < 1 || tiles > 2 * batch_sizes[CVL_COUNT(batch_sizes) - 1] ||
        parts < 1 || parts > (cvl_can_bundle_groups(p) ? 1 : constraints->threads))
        return false;
    return cvl_winograd_sum_terms(p->type, magnification, cvl_layer_tiling_of(p, fourier, parameters, 1).weight_rows) !=
           0;
}

static const char *tile_candidates(const cvl_problem *p, const cvl_constraints *constraints, bool fourier,
                                   cvl_offers *list) {
    if (p->group_in == 1 && p->group_out == 1)
        return "each group has a single channel";
    if (list->wanted && can_run(p, constraints, fourier, list->wanted)) {
        cvl_offer(list, *list->wanted);
        return NULL;
    }
    ranked_shape rough[2 * SHAPES_OFFERED], best[SHAPES_OFFERED];
    rank_shapes(p, constraints, fourier, rough, CVL_COUNT(rough));
    for (int i = 0; i < SHAPES_OFFERED; i++)
        best[i].time = INFINITY;
    for (int i = 0; i < CVL_COUNT(rough) && isfinite(rough[i].time); i++) {
        rough[i].time = choose_batch(p, constraints, fourier, &rough[i].parameters);
        rank(best, SHAPES_OFFERED, rough[i]);
    }
    if (!isfinite(best[0].time))
        return constraints->workspace_limit == SIZE_MAX ? "no tile suits these taps"
                                                        : "no tile suits these taps and the workspace limit";
    for (int i = 0; i < SHAPES_OFFERED && best[i].time <= best[0].time * PLAUSIBLE_RATIO; i++) {
        cvl_parameters parameters = best[i].parameters;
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

const cvl_algorithm cvl_winograd_layer = {
    .name = "winograd_layer",
    .revision = 1,
    .spreads_round_off = true,
    .parameter_names = CVL_TILE_PARAMETER_NAMES,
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
    .parameter_names = CVL_TILE_PARAMETER_NAMES,
    .candidates = fourier_candidates,
    .estimate = estimate_fourier,
    .create = create_fourier,
    .pack = cvl_pack_tile_weights,
    .packed_layout = packed_layout,
    .packing_parameters = ~(1U << CVL_TILE_BATCH),
    .run = cvl_run_tiles,
};

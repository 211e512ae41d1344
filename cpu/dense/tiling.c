/* Works out a tiling's geometry and memory, and makes its tables. */
#include "cpu/dense/tiling.h"

#include "core/memory.h"
#include "core/winograd_error.h"
#include "cpu/guard/peel.h"

/* Bunches up to this many tiles are gathered as one dense strip; wider ones would force batches too large. */
#define WIDEST_WHOLE_BUNCH 8
/* Room for a strip of samples: longer strips share more of their overlaps, shorter ones stay in the first cache. */
#define STAGING_BYTES (24 << 10)
/* The least length of a strip in vectors: channels-first rows are read poorly in shorter pieces. */
#define STRIP_VECTORS 4
/* Complex products of up to this many terms are quicker in narrow panels, however many outputs there are. */
#define SHALLOW_DEPTH 32
/* Vectors of channels in an image that is transformed whole; past this, its passes leave the first cache. */
#define SMALL_IMAGE_VECTORS 640

static void choose_products(const cvl_problem *p, cvl_layer_tiling *t) {
    cvl_slicing *s = &t->slicing;
    if (s->bundled) {
        t->narrow = t->folds == 1 && !t->shape.fourier;
        return;
    }
    int64_t vectors = t->output_vectors % CVL_NARROW_VECTORS ? 1 : CVL_NARROW_VECTORS;
    const cvl_narrow_family *families = cvl_narrow_kernels_for(p->type)->of_points[t->shape.fourier];
    bool shallow = t->shape.fourier && t->depth <= SHALLOW_DEPTH;
    if (shallow && !families[vectors].max_rows)
        vectors = 1;
    bool even_slices = s->parts * s->outputs == p->group_out * s->reals;
    t->narrow = even_slices && t->depth <= (t->shape.fourier ? CVL_TILE_SUM_TERMS : CVL_FEWEST_SUM_TERMS) &&
                (shallow || t->output_vectors == vectors) && families[vectors].max_rows;
    if (t->narrow)
        cvl_narrow_panels(s, vectors);
}

static bool is_small_image(const cvl_problem *p, int64_t most_tiles, const cvl_layer_tiling *t) {
    const cvl_tiled_axis *a = t->axis;
    return !t->shape.fourier && t->slicing.reals == 1 && t->folds == 1 && a[0].size == 1 && a[0].tiles == 1 &&
           a[1].size > 1 && a[2].size > 1 && a[1].input_step == 1 && a[2].input_step == 1 &&
           a[1].tiles * a[2].tiles <= most_tiles &&
           cvl_outputs(p) * cvl_max(t->input_vectors, t->output_vectors) <= SMALL_IMAGE_VECTORS;
}

static void share_tiles(const cvl_problem *p, int64_t most, int threads, cvl_layer_tiling *t) {
    cvl_tiled_axis *last = &t->axis[CVL_AXES - 1];
    t->whole_bunches = last->output_step <= cvl_min(cvl_min(most, WIDEST_WHOLE_BUNCH), last->tiles);
    int64_t unit = t->whole_bunches ? last->output_step : 1;
    last->tiles = cvl_round_up(last->tiles, unit);
    /* A cut row of a channels-first input wastes transposes, and has to fetch a circular border from its far end. */
    if (p->x_channel_stride != 1 && last->tiles <= most)
        unit = last->tiles;
    t->tiles = p->batch * t->axis[0].tiles * t->axis[1].tiles * last->tiles;
    int64_t units = t->tiles / unit, batches = cvl_ceil_div(units, most / unit);
    if (t->slicing.count % threads)
        batches = cvl_round_up(batches, threads);
    t->batch_tiles = cvl_ceil_div(units, batches) * unit;
    t->whole_images =
        is_small_image(p, most, t) && (p->batch == 1 || t->axis[1].tiles * last->tiles >= CVL_GEMM_MAX_ROWS);
    if (t->whole_images)
        t->batch_tiles = t->tiles / p->batch;
    t->batches = cvl_ceil_div(t->tiles, t->batch_tiles);
}

/* Taps lie `tap_step` apart in a fold, and that many neighbouring folds interleave. */
static int64_t first_tap_of(const cvl_tiled_axis *axis, int64_t fold) {
    return axis->tap_step == 1 ? fold * axis->taps
                               : fold % axis->tap_step + fold / axis->tap_step * axis->tap_step * axis->taps;
}

/* The guard's magnification is left for cvl_create_tile_plan, since estimates do not need it. */
static void add_guard(const cvl_problem *p, int64_t most_tiles, cvl_layer_tiling *t) {
    const cvl_slicing *s = &t->slicing;
    cvl_guard_shape shape = {.groups = s->bundled ? s->inputs / s->bundled : 1,
                             .group_outputs = s->bundled ? s->bundled : s->outputs >> (s->reals - 1),
                             .slots = most_tiles,
                             .samples = (double)t->layout.slots};
    for (const cvl_tiled_axis *a = t->axis; a < t->axis + CVL_AXES; a++)
        shape.inputs[a - t->axis] = first_tap_of(a, a->folds - 1) + (a->size - 1) * a->tap_step + 1;
    t->guard = cvl_guard_of(p, &shape);
    t->tops_offset = cvl_reserve(&t->worker_bytes, 2 * (double)(most_tiles * shape.groups), sizeof(double));
    t->verdicts_offset = cvl_reserve(&t->worker_bytes, (double)most_tiles, sizeof(bool));
    t->blocks_offset = cvl_reserve(&t->worker_bytes, (double)most_tiles, sizeof(cvl_block));
    t->guard_offset = cvl_reserve(&t->worker_bytes, 1, t->guard.worker_bytes);
}

/* The staging of a whole image: for its inputs, or for its results. */
static int64_t small_image_vectors(const cvl_layer_tiling *t) {
    const cvl_tiled_axis *rows = &t->axis[1], *columns = &t->axis[2];
    int64_t inputs = (cvl_inputs_along(rows) + rows->size) * cvl_small_image_pitch(t) / t->slicing.lanes + 1;
    return cvl_max(inputs, rows->size * columns->tiles * columns->outputs * t->output_vectors);
}

static void lay_out_memory(const cvl_problem *p, int64_t most_tiles, cvl_layer_tiling *t) {
    const cvl_slicing *s = &t->slicing;
    const cvl_tiled_axis *last = &t->axis[CVL_AXES - 1];
    size_t vector_bytes = (size_t)(s->lanes * s->real_bytes);
    t->shift = t->layout.reach + 1;
    t->block_slots = (t->shift + t->layout.slots + t->shape.fourier) | 1;
    t->tile_vectors = cvl_max(t->input_vectors, t->output_vectors);
    t->batch_bytes = cvl_bytes((double)most_tiles * (double)t->tile_vectors * (double)t->block_slots, vector_bytes);

    /* A strip holds a bunch at least, and enough columns for a transposing gather to fill its vectors. */
    int64_t columns =
        cvl_max(last->size * (t->whole_bunches ? last->output_step : 1), STRIP_VECTORS * s->lanes + last->taps - 1);
    t->staging_vectors = cvl_max(STAGING_BYTES / (int64_t)vector_bytes, t->axis[0].size * t->axis[1].size * columns);
    if (t->whole_images)
        t->staging_vectors = cvl_max(small_image_vectors(t), t->axis[1].size * last->size);
    t->fetches_offset = t->batch_bytes + cvl_bytes((double)t->staging_vectors, vector_bytes);
    double arrays =
        (double)cvl_samples(p) * (double)cvl_in_channels(p) + (double)cvl_outputs(p) * (double)cvl_out_channels(p);
    size_t l2_bytes = cvl_this_machine()->l2_bytes;
    if (t->whole_bunches && !t->whole_images &&
        arrays * (double)p->batch * (double)cvl_element_bytes(p->type) > (double)l2_bytes / 2)
        t->most_fetches = (int64_t)(l2_bytes / 2 / CVL_LINE_PAIR);
    t->worker_bytes = t->fetches_offset + cvl_bytes((double)t->most_fetches, sizeof(uintptr_t));
    add_guard(p, most_tiles, t);

    t->weight_rows = t->folds * s->depth;
    t->planes_offset = t->guard.packed_bytes;
    t->plane_bytes = cvl_bytes((double)t->weight_rows * (double)(s->panels * s->panel_vectors), vector_bytes);
    t->packed_bytes = t->planes_offset + cvl_bytes((double)s->count * (double)t->layout.planes, t->plane_bytes);
    t->packing_bytes = cvl_bytes((double)(t->layout.slots * s->lanes), sizeof(double));
}

cvl_layer_tiling cvl_layer_tiling_of(const cvl_problem *p, bool fourier, const cvl_parameters *parameters,
                                     int threads) {
    const int32_t *value = parameters->value;
    cvl_layer_tiling t = {.shape.fourier = fourier, .folds = 1};
    for (int a = 0; a < CVL_AXES; a++) {
        t.shape.size[a] = value[CVL_TILE_SIZE + a];
        t.shape.taps[a] = value[CVL_TILE_TAPS + a];
        t.axis[a] = cvl_tile_axis(&p->axis[a], t.shape.size[a], t.shape.taps[a]);
        t.folds *= t.axis[a].folds;
    }
    t.layout = cvl_tile_layout_of(&t.shape);
    t.slicing = cvl_slice_channels(p, value[CVL_TILE_PARTS], cvl_can_bundle_groups(p));
    t.depth = t.folds * t.slicing.inputs;
    t.input_vectors = cvl_ceil_div(t.depth, t.slicing.lanes);
    t.output_vectors = cvl_ceil_div(t.slicing.outputs, t.slicing.lanes);
    choose_products(p, &t);
    share_tiles(p, value[CVL_TILE_BATCH], threads, &t);
    lay_out_memory(p, value[CVL_TILE_BATCH], &t);
    return t;
}

static void list_first_taps(const cvl_layer_tiling *t, int64_t (*first_tap)[CVL_AXES]) {
    for (int64_t fold = 0; fold < t->folds; fold++) {
        int64_t rest = fold;
        for (int a = CVL_AXES - 1; a >= 0; a--)
            first_tap[fold][a] = first_tap_of(&t->axis[a], cvl_next_digit(&rest, t->axis[a].folds));
    }
}

/* A run for each vector of inputs; or, for bundled groups, for each fold. */
static void list_runs(const cvl_layer_tiling *t, cvl_gemm_run *runs, int64_t count) {
    const cvl_slicing *s = &t->slicing;
    int64_t block = t->block_slots * s->lanes;
    for (int64_t i = 0; i < count; i++) {
        if (s->bundled)
            runs[i] = (cvl_gemm_run){i * s->panels * block, i * s->depth * s->lanes, s->depth};
        else
            runs[i] = (cvl_gemm_run){i * block, i * s->lanes * cvl_panel_width(s),
                                     cvl_min(s->lanes, t->depth - i * s->lanes)};
    }
}

static double magnification_of(const cvl_layer_tiling *t) {
    double magnification = 1;
    for (int a = 0; a < CVL_AXES && !t->shape.fourier; a++)
        magnification *= cvl_winograd_magnification(t->shape.size[a], t->shape.taps[a]);
    return magnification;
}

convolo_status cvl_create_tile_plan(cvl_instance *instance, bool fourier) {
    const cvl_problem *p = &instance->problem;
    cvl_layer_tiling t = cvl_layer_tiling_of(p, fourier, &instance->choice.parameters, instance->choice.threads);
    double magnification = magnification_of(&t);
    int64_t sum_terms = cvl_winograd_sum_terms(p->type, magnification, t.weight_rows);
    t.guard.shape.magnification = fourier ? 0 : cvl_winograd_error(magnification, t.weight_rows, cvl_max(sum_terms, 1));
    t.guard.block_ns = cvl_estimated_ns(&instance->estimate) / (double)(t.tiles * t.slicing.count);
    int64_t run_count = t.slicing.bundled ? t.folds : t.input_vectors;
    size_t bytes = cvl_bytes(1, sizeof(cvl_tile_plan));
    size_t points = cvl_reserve(&bytes, (double)t.layout.points, sizeof(cvl_tile_point));
    size_t first_taps = cvl_reserve(&bytes, (double)t.folds, sizeof(int64_t[CVL_AXES]));
    size_t runs = cvl_reserve(&bytes, (double)run_count, sizeof(cvl_gemm_run));
    cvl_tile_plan *plan = instance->state = cvl_allocate(bytes);
    if (!plan)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_list_tile_points(&t.shape, cvl_at(plan, (int64_t)points));
    list_first_taps(&t, cvl_at(plan, (int64_t)first_taps));
    list_runs(&t, cvl_at(plan, (int64_t)runs), run_count);
    *plan =
        (cvl_tile_plan){.tiling = t,
                        .input = cvl_plan_tile_transform(&t.shape, CVL_TILE_INPUT, p->type, t.slicing.lanes),
                        .weights = cvl_plan_tile_transform(&t.shape, CVL_TILE_WEIGHTS, CONVOLO_F64, t.slicing.lanes),
                        .output = cvl_plan_tile_transform(&t.shape, CVL_TILE_OUTPUT, p->type, t.slicing.lanes),
                        .points = cvl_at(plan, (int64_t)points),
                        .first_tap = cvl_at(plan, (int64_t)first_taps),
                        .runs = cvl_at(plan, (int64_t)runs),
                        .run_count = run_count,
                        .sum_terms = sum_terms};
    return CONVOLO_OK;
}

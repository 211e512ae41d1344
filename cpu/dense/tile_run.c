/* Runs each batch of tiles under the guard: those that pass take the three steps, and the rest are peeled together. */
#include "cpu/dense/tile_run.h"

#include "core/memory.h"
#include "cpu/dense/small_image.h"
#include "cpu/dense/tile_product.h"
#include "cpu/dense/tile_strips.h"
#include "cpu/guard/peel.h"

#include <string.h>

#define LAST (CVL_AXES - 1)
/* Tiles are scanned as one dense box while that is at most this many times their own samples. */
#define MOST_SCAN_WASTE 8

/* The block of one of a batch's tiles. False if it lies beyond y, as part of a last bunch may. */
static bool locate_tile(const cvl_tile_batch *batch, int64_t index, cvl_block *block) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const int64_t shift = t->slicing.reals - 1;
    cvl_tile *in = &block->input, *out = &block->output;
    *in = (cvl_tile){.first_channel = batch->slice.first_input >> shift, .channels = t->slicing.inputs >> shift};
    *out = (cvl_tile){.first_channel = batch->slice.first_output >> shift, .channels = batch->slice.outputs >> shift};
    index += batch->first_tile;
    bool inside = true;
    for (int a = LAST; a >= 0; a--) {
        const cvl_tiled_axis *tiled = &t->axis[a];
        out->first[a] = tiled->tiles > 1 ? cvl_tile_origin(tiled, cvl_next_digit(&index, tiled->tiles)) : 0;
        out->step[a] = tiled->output_step;
        out->count[a] = tiled->outputs;
        in->first[a] = out->first[a] * p->axis[a].stride - p->axis[a].before;
        in->step[a] = p->axis[a].dilation;
        in->count[a] = t->guard.shape.inputs[a];
        inside = inside && out->first[a] < p->axis[a].out;
    }
    in->item = out->item = index;
    return inside && cvl_clip_to_output(p, out);
}

/* Stretches a tile's input along an axis, as a dense box, over a tile that starts `distance` outputs later. */
static void stretch(const cvl_problem *p, cvl_tile *input, int a, int64_t distance) {
    input->count[a] = (input->count[a] - 1) * input->step[a] + distance * p->axis[a].stride + 1;
    input->step[a] = 1;
}

static double *tops_of(const cvl_tile_batch *batch, int64_t tile) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    return (double *)cvl_at(batch->blocks, (int64_t)t->tops_offset) + tile * t->guard.shape.groups;
}

/* Gives each of the tiles the tops that scale its floors. */
static void keep_tops(const cvl_tile_batch *batch, const cvl_tile *input, int64_t first, int64_t tiles) {
    const cvl_guard *guard = &batch->plan->tiling.guard;
    if (!batch->floor_tops)
        return;
    double factor = cvl_floor_factor(guard, batch->problem, batch->call, input);
    for (int64_t tile = first, groups = guard->shape.groups; tile < first + tiles; tile++)
        for (int64_t g = 0; g < groups; g++)
            batch->floor_tops[tile * groups + g] = tops_of(batch, first)[g] * factor;
}

/* Checks neighbours in one row against their common top. */
static bool row_passes(const cvl_tile_batch *batch, int64_t first, int64_t tiles) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_tiled_axis *last = &t->axis[LAST];
    double *tops = tops_of(batch, first);
    cvl_block block;
    bool inside = locate_tile(batch, first, &block);
    cvl_tile input = block.input;
    if (tiles > 1) {
        int64_t column = (batch->first_tile + first) % last->tiles;
        stretch(p, &input, LAST, cvl_tile_origin(last, column + tiles - 1) - block.output.first[LAST]);
        if (input.count[LAST] > MOST_SCAN_WASTE * tiles * block.input.count[LAST])
            return false;
    }
    t->guard.scans->tile_tops(p, &input, batch->call->x, tops);
    /* The tiles of each phase continue each other, unless the axis is not transformed and the windows do not line
       up. */
    int64_t phases = last->size == 1 && p->axis[LAST].stride % p->axis[LAST].dilation ? tiles : last->output_step;
    for (int64_t phase = 0; phase < cvl_min(phases, tiles); phase++) {
        if (phase > 0)
            inside = locate_tile(batch, first + phase, &block);
        block.output.count[LAST] = cvl_ceil_div(tiles - phase, phases) * last->outputs;
        if (inside && cvl_clip_to_output(p, &block.output) &&
            !cvl_guard_passes(&t->guard, p, batch->call, &block, tops))
            return false;
    }
    keep_tops(batch, &input, first, tiles);
    return true;
}

static bool small_image_passes(const cvl_tile_batch *batch) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    cvl_block block;
    locate_tile(batch, 0, &block);
    for (int a = 1; a < CVL_AXES; a++) {
        stretch(p, &block.input, a, (t->axis[a].tiles - 1) * t->axis[a].outputs);
        block.output.count[a] = p->axis[a].out;
    }
    t->guard.scans->tile_tops(p, &block.input, batch->call->x, tops_of(batch, 0));
    bool passes = cvl_guard_passes(&t->guard, p, batch->call, &block, tops_of(batch, 0));
    keep_tops(batch, &block.input, 0, 1);
    return passes;
}

/* A bunch that strips take whole passes or fails as one. */
static void check_tiles(const cvl_tile_batch *batch, bool *passes) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    int64_t columns = t->axis[LAST].tiles, bunch = t->whole_bunches ? t->axis[LAST].output_step : 1;
    for (int64_t first = 0, tiles; first < batch->tiles; first += tiles) {
        tiles = cvl_min(batch->tiles - first, columns - (batch->first_tile + first) % columns);
        bool all = row_passes(batch, first, tiles);
        memset(passes + first, all, (size_t)tiles);
        for (int64_t i = first; i < first + tiles && !all; i += bunch) {
            bool whole = true;
            for (int64_t phase = 0; phase < bunch; phase++)
                whole &= row_passes(batch, i + phase, 1);
            memset(passes + i, whole, (size_t)bunch);
        }
    }
}

static char *slot_at(const cvl_tile_batch *batch, int64_t slot) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    return batch->blocks + slot * t->tile_vectors * t->block_slots * t->slicing.lanes * t->slicing.real_bytes;
}

/* Calls `step` on each run of tiles that pass the guard. These fill the batch's slots without gaps. Returns how
   many. */
static int64_t step_passing_tiles(const cvl_tile_batch *batch, const bool *passes,
                                  void (*step)(const cvl_tile_batch *)) {
    int64_t slots = 0;
    for (int64_t first = 0, end; first < batch->tiles; first = end + 1) {
        for (end = first; end < batch->tiles && passes[end];)
            end++;
        if (end == first)
            continue;
        cvl_tile_batch run = *batch;
        run.first_tile += first;
        run.tiles = end - first;
        run.blocks = slot_at(batch, slots);
        run.floor_tops = batch->floor_tops ? batch->floor_tops + first * batch->plan->tiling.guard.shape.groups : NULL;
        step(&run);
        slots += run.tiles;
    }
    return slots;
}

/* A band is an image of one tile. */
static cvl_tile_batch batch_of_band(const cvl_tile_batch *bands, int64_t slot, const cvl_band_job *band) {
    cvl_tile_batch one = *bands;
    one.problem = &band->problem;
    one.call = &band->call;
    one.blocks = slot_at(bands, slot);
    return one;
}

static void load_band(const void *state, int64_t slot, const cvl_band_job *band) {
    cvl_tile_batch one = batch_of_band(state, slot, band);
    cvl_transform_batch(&one);
}

static void multiply_slots(const void *state, int64_t slots) {
    cvl_tile_batch all = *(const cvl_tile_batch *)state;
    all.tiles = slots;
    cvl_multiply_batch(&all);
}

static void deliver_band(const void *state, int64_t slot, const cvl_band_job *band) {
    cvl_tile_batch one = batch_of_band(state, slot, band);
    cvl_finish_batch(&one);
}

static void peel_failing_tiles(const cvl_tile_batch *batch, const bool *passes) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    cvl_block *blocks = cvl_at(batch->blocks, (int64_t)t->blocks_offset);
    int64_t count = 0;
    for (int64_t i = 0; i < batch->tiles; i++)
        if (!passes[i] && locate_tile(batch, i, &blocks[count]))
            memmove(tops_of(batch, count++), tops_of(batch, i), (size_t)t->guard.shape.groups * sizeof(double));

    cvl_tile_plan plan = *batch->plan;
    plan.tiling.whole_bunches = true;
    plan.tiling.most_fetches = 0;
    for (cvl_tiled_axis *a = plan.tiling.axis; a < plan.tiling.axis + CVL_AXES; a++) {
        a->tiles = a->output_step = 1;
        a->input_step = a->tap_step;
    }
    cvl_tile_batch bands = *batch;
    bands.plan = &plan;
    bands.slice.first_input = bands.slice.first_output = bands.first_tile = 0;
    bands.tiles = 1;
    bands.floor_tops = NULL;
    cvl_peel(&t->guard, batch->problem, batch->call,
             &(cvl_band_engine){load_band, multiply_slots, deliver_band, &bands}, blocks, tops_of(batch, 0), count,
             batch->blocks + t->guard_offset);
}

static void run_guarded_batch(const cvl_tile_batch *given) {
    const cvl_layer_tiling *t = &given->plan->tiling;
    cvl_tile_batch batch = *given;
    batch.floor_tops = cvl_guard_weights_of(batch.call)->lifts ? tops_of(given, t->guard.shape.slots) : NULL;
    bool *passes = cvl_at(batch.blocks, (int64_t)t->verdicts_offset);
    if (t->whole_images && small_image_passes(&batch)) {
        cvl_run_small_image(&batch);
        return;
    }
    check_tiles(&batch, passes);
    int64_t passing = step_passing_tiles(&batch, passes, cvl_transform_batch);
    if (passing > 0)
        multiply_slots(&batch, passing);
    step_passing_tiles(&batch, passes, cvl_finish_batch);
    if (passing < batch.tiles)
        peel_failing_tiles(&batch, passes);
}

static void run_batch(const void *shared, int64_t task, int worker) {
    const cvl_job *job = shared;
    const cvl_tile_plan *plan = job->instance->state;
    const cvl_layer_tiling *t = &plan->tiling;
    int64_t slice = task / t->batches, first_tile = task % t->batches * t->batch_tiles;
    char *blocks = cvl_at(job->call->workspace, worker * (int64_t)t->worker_bytes);
    cvl_tile_batch batch = {
        .problem = &job->instance->problem,
        .call = job->call,
        .plan = plan,
        .slice = cvl_slice_at(&job->instance->problem, &t->slicing, slice),
        .first_tile = first_tile,
        .tiles = cvl_min(t->batch_tiles, t->tiles - first_tile),
        .blocks = blocks,
        .staging = blocks + t->batch_bytes,
        .fetches = cvl_at(blocks, (int64_t)t->fetches_offset),
        .planes =
            cvl_at(job->call->packed, (int64_t)t->planes_offset + slice * t->layout.planes * (int64_t)t->plane_bytes)};
    run_guarded_batch(&batch);
}

convolo_status cvl_run_tiles(const cvl_instance *instance, const cvl_call *call) {
    const cvl_layer_tiling *t = &((const cvl_tile_plan *)instance->state)->tiling;
    cvl_parallel_for(&call->team, t->slicing.count * t->batches, run_batch, &(cvl_job){instance, call});
    return CONVOLO_OK;
}

/* Moves a batch of tiles from x through the input transform, and its results through the inverse into y.

   The unit of work is a strip: neighbouring tiles in one row of tiles. Where channels are adjacent and the strip lies
   inside the array, the transforms read x and write y in place. Other strips pass through a staging buffer, so that the
   gather and the epilogue see long rows.

   Under a dilation, neighbouring tiles interleave. With a dilation of 3 and two outputs in a tile, a row of y belongs
   to its tiles like this:

     tile  0 1 2 0 1 2 3 4 5 3 4 5
     bunch 0 0 0 0 0 0 1 1 1 1 1 1

   A strip of whole bunches, such as tiles 0 to 5, covers one dense box. Where a bunch is too wide for that, a strip
   takes only some of its tiles, such as 0 and 1. It is then a comb: a short box, called a tooth, for each column of a
   tile. */
#include "cpu/dense/tile_strips.h"

#include "core/memory.h"

#include <string.h>

#define LAST (CVL_AXES - 1)
/* Channels that move together where they are neighbours in memory: enough for the hardware to prefetch them. */
#define CHUNK_BYTES 256

typedef struct strip {
    int64_t item, origin[CVL_AXES]; /* the first tile's first output */
    int64_t index;                  /* the first tile's, in the batch */
    int64_t bunches, phases;        /* it has bunches * phases tiles; `phases` is also the pitch of a tile's columns */
    bool comb;
} strip;

/* One side of a batch: its inputs or its outputs. */
typedef struct side {
    const cvl_tile_batch *batch;
    cvl_tile_transform transform;
    int64_t extent[CVL_AXES]; /* a tile's samples */
    int64_t stride[CVL_AXES]; /* between them in the staging buffer, in reals */
    int64_t chunk_vectors, most_columns;
    int64_t inside[2]; /* the range of tiles along the last axis that strips do not cross into or out of */
} side;

static side start_side(const cvl_tile_batch *batch, cvl_tile_role role) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    bool input = role == CVL_TILE_INPUT;
    side s = {.batch = batch, .transform = input ? batch->plan->input : batch->plan->output, .chunk_vectors = 1};
    for (int a = 0; a < CVL_AXES; a++)
        s.extent[a] = input ? t->axis[a].size : t->axis[a].outputs;
    int64_t room = t->staging_vectors / (s.extent[0] * s.extent[1]);
    if ((input ? batch->problem->x_channel_stride : batch->problem->y_channel_stride) == 1) {
        int64_t bunch = s.extent[LAST] * (t->whole_bunches ? t->axis[LAST].output_step : 1);
        int64_t wanted = CHUNK_BYTES / (t->slicing.lanes * t->slicing.real_bytes);
        s.chunk_vectors = cvl_min(cvl_min(wanted, room / bunch), input ? t->input_vectors : batch->slice.vectors);
    }
    s.most_columns = room / s.chunk_vectors;
    return s;
}

static strip strip_at(const side *s, int64_t index) {
    const cvl_layer_tiling *t = &s->batch->plan->tiling;
    const cvl_tiled_axis *last = &t->axis[LAST];
    strip st = {.index = index, .item = s->batch->first_tile + index, .comb = !t->whole_bunches};
    int64_t column = st.item % last->tiles;
    for (int a = LAST; a >= 0; a--) {
        st.origin[a] = cvl_tile_origin(&t->axis[a], st.item % t->axis[a].tiles);
        st.item /= t->axis[a].tiles;
    }
    int64_t end = column < s->inside[0] ? s->inside[0] : column < s->inside[1] ? s->inside[1] : last->tiles;
    int64_t most = cvl_min(s->batch->tiles - index, end - column);
    if (st.comb) {
        st.bunches = 1;
        st.phases =
            cvl_min(cvl_min(most, last->output_step - column % last->output_step), s->most_columns / s->extent[LAST]);
    } else {
        st.phases = last->output_step;
        st.bunches = cvl_min(most / st.phases, (s->most_columns / st.phases - s->extent[LAST]) / last->outputs + 1);
    }
    return st;
}

/* The strip's box in the staging buffer, for `vectors` vectors of channels. Strides are in elements. */
static cvl_tile staged_box(side *s, const strip *st, int64_t vectors, cvl_tile_role role) {
    const cvl_layer_tiling *t = &s->batch->plan->tiling;
    int64_t columns = ((st->bunches - 1) * t->axis[LAST].outputs + s->extent[LAST]) * st->phases;
    int64_t pixel = vectors * t->slicing.lanes;
    s->stride[0] = s->extent[1] * columns * pixel;
    s->stride[1] = columns * pixel;
    s->stride[LAST] = st->phases * pixel;
    cvl_set_sample_strides(&s->transform, role, s->stride);
    pixel >>= t->slicing.reals - 1;
    return (cvl_tile){.item = st->item,
                      .count = {s->extent[0], s->extent[1], st->comb ? st->phases : columns},
                      .channel_stride = 1,
                      .stride = {s->extent[1] * columns * pixel, columns * pixel, pixel}};
}

static char *block_at(const cvl_tile_batch *batch, int64_t tile, int64_t vector) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    return batch->blocks +
           (tile * t->tile_vectors + vector) * t->block_slots * t->slicing.lanes * t->slicing.real_bytes;
}

/* Transforms `vectors` vectors of each of the strip's tiles. Their samples are `column_bytes` apart for each output. */
static void transform_strip(const side *s, const strip *st, const char *samples, int64_t column_bytes,
                            int64_t first_vector, int64_t vectors) {
    const cvl_layer_tiling *t = &s->batch->plan->tiling;
    int64_t vector_bytes = t->slicing.lanes * t->slicing.real_bytes, tile = st->index;
    for (int64_t bunch = 0; bunch < st->bunches; bunch++)
        for (int64_t phase = 0; phase < st->phases; phase++, tile++) {
            const char *from = samples + (bunch * t->axis[LAST].outputs * st->phases + phase) * column_bytes;
            char *block = block_at(s->batch, tile, first_vector) + t->shift * vector_bytes;
            for (int64_t v = 0; v < vectors; v++)
                cvl_transform_tile(&s->transform, from + v * vector_bytes, block + v * t->block_slots * vector_bytes);
        }
}

static int64_t first_input(const cvl_axis *a, int64_t output, int64_t tap) {
    return output * a->stride + tap * a->dilation - a->before;
}

static void gather_strip(side *s, const strip *st, int64_t first_vector, int64_t vectors) {
    const cvl_tile_batch *batch = s->batch;
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_slicing *slicing = &t->slicing;
    const cvl_tile_kernels *kernels = cvl_tile_kernels_for(p->type);
    cvl_tile box = staged_box(s, st, vectors, CVL_TILE_INPUT);
    int64_t column_bytes = vectors * slicing->lanes * slicing->real_bytes;
    int64_t first = first_vector * slicing->lanes, end = cvl_min(first + vectors * slicing->lanes, t->depth);
    for (int64_t at = first, fold = first / slicing->inputs; at < end; fold++) {
        int64_t skipped = at - fold * slicing->inputs, count = cvl_min(slicing->inputs - skipped, end - at);
        box.first_channel = (batch->slice.first_input + skipped) >> (slicing->reals - 1);
        box.channels = count >> (slicing->reals - 1);
        for (int a = 0; a < CVL_AXES; a++) {
            box.first[a] = first_input(&p->axis[a], st->origin[a], batch->plan->first_tap[fold][a]);
            box.step[a] = a == LAST ? p->axis[a].stride : t->axis[a].input_step;
        }
        char *to = batch->staging + (at - first) * slicing->real_bytes;
        for (int64_t tooth = 0; tooth < (st->comb ? s->extent[LAST] : 1); tooth++) {
            kernels->gather(p, &box, batch->call->x, to + tooth * st->phases * column_bytes);
            box.first[LAST] += t->axis[LAST].input_step;
        }
        at += count;
    }
    transform_strip(s, st, batch->staging, column_bytes, first_vector, vectors);
}

/* The first and the last output at which a tile may start and still lie inside x, for all folds. */
static void inner_origins(const cvl_tile_batch *batch, int axis, int64_t range[2]) {
    const cvl_axis *a = &batch->problem->axis[axis];

    range[0] = cvl_ceil_div(cvl_max(a->before, 0), a->stride);
    range[1] = cvl_floor_div(a->n - 1 + a->before - cvl_tile_span(batch->plan, batch->problem, axis), a->stride);
}

static void read_strip_in_place(side *s, const strip *st) {
    const cvl_tile_batch *batch = s->batch;
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_array x = cvl_array_x(p, batch->call->x);
    int64_t vectors = t->slicing.inputs / t->slicing.lanes,
            channel = batch->slice.first_input >> (t->slicing.reals - 1);
    int64_t stride[CVL_AXES], first[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++)
        stride[a] = cvl_array_reals(&x, a, t->axis[a].input_step);
    cvl_set_sample_strides(&s->transform, CVL_TILE_INPUT, stride);
    for (int64_t fold = 0; fold < t->folds; fold++) {
        for (int a = 0; a < CVL_AXES; a++)
            first[a] = first_input(&p->axis[a], st->origin[a], batch->plan->first_tap[fold][a]);
        transform_strip(s, st, cvl_array_at(&x, st->item, channel, first),
                        cvl_array_bytes(&x, LAST, p->axis[LAST].stride), fold * vectors, vectors);
    }
}

void cvl_transform_batch(const cvl_tile_batch *batch) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_tiled_axis *last = &t->axis[LAST];
    side s = start_side(batch, CVL_TILE_INPUT);
    bool may_read_in_place = batch->problem->x_channel_stride == 1 && t->slicing.inputs % t->slicing.lanes == 0;
    int64_t inner[CVL_AXES][2];
    for (int a = 0; a < CVL_AXES; a++)
        inner_origins(batch, a, inner[a]);
    if (may_read_in_place) {
        int64_t span = last->output_step * last->outputs;
        s.inside[0] = cvl_min(cvl_ceil_div(inner[LAST][0], span) * last->output_step, last->tiles);
        s.inside[1] =
            cvl_min((cvl_floor_div(inner[LAST][1] - last->output_step + 1, span) + 1) * last->output_step, last->tiles);
    }
    /* Lanes past the last channel are transformed too, and rubbish in them could be slow subnormals. */
    if (t->depth % t->slicing.lanes)
        memset(batch->staging, 0, t->fetches_offset - t->batch_bytes);

    for (int64_t index = 0; index < batch->tiles;) {
        strip st = strip_at(&s, index);
        bool in_place = may_read_in_place;
        for (int a = 0; a < CVL_AXES; a++) {
            int64_t further = a == LAST ? (st.bunches - 1) * last->outputs * st.phases + st.phases - 1 : 0;
            in_place = in_place && st.origin[a] >= inner[a][0] && st.origin[a] + further <= inner[a][1];
        }
        if (in_place)
            read_strip_in_place(&s, &st);
        else
            for (int64_t v = 0; v < t->input_vectors; v += s.chunk_vectors)
                gather_strip(&s, &st, v, cvl_min(s.chunk_vectors, t->input_vectors - v));
        index += st.bunches * st.phases;
    }
}

static void invert_strip(const side *s, const strip *st, int64_t first_vector, int64_t vectors) {
    const cvl_layer_tiling *t = &s->batch->plan->tiling;
    int64_t vector_bytes = t->slicing.lanes * t->slicing.real_bytes, tile = st->index;
    for (int64_t bunch = 0; bunch < st->bunches; bunch++)
        for (int64_t phase = 0; phase < st->phases; phase++, tile++) {
            char *to =
                s->batch->staging + (bunch * t->axis[LAST].outputs * st->phases + phase) * vectors * vector_bytes;
            char *block = block_at(s->batch, tile, first_vector);
            for (int64_t v = 0; v < vectors; v++)
                cvl_invert_tile(&s->transform, block + v * t->block_slots * vector_bytes, to + v * vector_bytes);
            for (int64_t v = 0; v < vectors && s->batch->floor_tops; v++)
                cvl_lift_results(s->batch, tile, first_vector + v, to + v * vector_bytes, s->extent, s->stride);
        }
}

static void finish_strip(side *s, const strip *st, int64_t first_vector, int64_t vectors) {
    const cvl_tile_batch *batch = s->batch;
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_slicing *slicing = &t->slicing;

    cvl_tile box = staged_box(s, st, vectors, CVL_TILE_OUTPUT);
    invert_strip(s, st, first_vector, vectors);

    int64_t first = first_vector * slicing->lanes;
    box.first_channel = (batch->slice.first_output + first) >> (slicing->reals - 1);
    box.channels = cvl_min(vectors * slicing->lanes, batch->slice.outputs - first) >> (slicing->reals - 1);
    for (int a = 0; a < CVL_AXES; a++) {
        box.first[a] = st->origin[a];
        box.step[a] = a == LAST ? 1 : t->axis[a].output_step;
    }
    for (int64_t tooth = 0; tooth < (st->comb ? s->extent[LAST] : 1) && cvl_clip_to_output(p, &box); tooth++) {
        const char *sums = batch->staging + tooth * st->phases * vectors * slicing->lanes * slicing->real_bytes;
        cvl_tile_kernels_for(p->type)->finish(p, &box, sums, batch->call->bias, batch->call->y);
        box.first[LAST] += t->axis[LAST].output_step;
    }
}

static void write_strip_in_place(side *s, const strip *st, cvl_gemm_finish *finish) {
    const cvl_tile_batch *batch = s->batch;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_array y = cvl_array_y(batch->problem, batch->call->y);
    const int64_t vector_bytes = t->slicing.lanes * t->slicing.real_bytes;
    const char *bias =
        batch->call->bias ? cvl_at(batch->call->bias, batch->slice.first_output * t->slicing.real_bytes) : NULL;
    int64_t stride[CVL_AXES], tile = st->index;
    for (int a = 0; a < CVL_AXES; a++)
        stride[a] = cvl_array_reals(&y, a, t->axis[a].output_step);
    cvl_set_sample_strides(&s->transform, CVL_TILE_OUTPUT, stride);
    cvl_lines *last_pass = &s->transform.pass[s->transform.count - 1].lines;
    last_pass->finish = bias || finish->parts || finish->adds_output ? finish : NULL;
    char *first = cvl_array_at(&y, st->item, batch->slice.first_output >> (t->slicing.reals - 1), st->origin);
    for (int64_t bunch = 0; bunch < st->bunches; bunch++)
        for (int64_t phase = 0; phase < st->phases; phase++, tile++) {
            char *to = first + cvl_array_bytes(&y, LAST, bunch * t->axis[LAST].outputs * st->phases + phase);
            char *block = block_at(batch, tile, 0);
            for (int64_t v = 0; v < batch->slice.vectors; v++) {
                finish->bias = bias ? bias + v * vector_bytes : NULL;
                cvl_invert_tile(&s->transform, block + v * t->block_slots * vector_bytes, to + v * vector_bytes);
            }
        }
    last_pass->finish = NULL;
}

static bool lies_within_y(const side *s, const strip *st) {
    const cvl_tiled_axis *tiled = s->batch->plan->tiling.axis;
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t further = a == LAST ? (st->bunches - 1) * tiled[a].outputs * st->phases + st->phases - 1 : 0;
        if (st->origin[a] + further + (tiled[a].outputs - 1) * tiled[a].output_step >= s->batch->problem->axis[a].out)
            return false;
    }
    return true;
}

void cvl_finish_batch(const cvl_tile_batch *batch) {
    const cvl_problem *p = batch->problem;
    const cvl_tiled_axis *last = &batch->plan->tiling.axis[LAST];
    side s = start_side(batch, CVL_TILE_OUTPUT);
    cvl_gemm_finish finish = cvl_gemm_finish_of(p);
    bool may_write_in_place = p->y_channel_stride == 1 &&
                              batch->slice.outputs % batch->plan->tiling.slicing.lanes == 0 &&
                              cvl_only_activates(finish.parts) && !batch->floor_tops;
    if (may_write_in_place)
        s.inside[1] = cvl_min(p->axis[LAST].out / (last->output_step * last->outputs) * last->output_step, last->tiles);
    for (int64_t index = 0; index < batch->tiles;) {
        strip st = strip_at(&s, index);
        if (may_write_in_place && lies_within_y(&s, &st))
            write_strip_in_place(&s, &st, &finish);
        else
            for (int64_t v = 0; v < batch->slice.vectors; v += s.chunk_vectors)
                finish_strip(&s, &st, v, cvl_min(s.chunk_vectors, batch->slice.vectors - v));
        index += st.bunches * st.phases;
    }
}

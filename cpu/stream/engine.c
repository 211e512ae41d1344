/* Lays out a stream's memory, and packs its filters. */
#include "cpu/stream/engine.h"

#include "core/status.h"
#include "cpu/spectral/lane_plan.h"
#include "cpu/stream/level.h"

#include <string.h>

/* Without partitions, the tick is the longest within these bounds that keeps all inputs' samples in the first cache. */
#define SHORTEST_TICK 64
#define LONGEST_TICK 1024
#define TICK_SAMPLES 4096
/* A level's work in hand depends on its last two blocks, and on the signs of the blocks beside its partitions. */
#define PARTITIONS_BEYOND_FILTER 5

/* Of a complex tap, the filters are these three, in this order. */
enum { REAL_PART, IMAGINARY_PART, NEGATED_IMAGINARY_PART, COMPLEX_FILTERS };

/* Takes room in the engine's block. While the block is only measured, there is no base. */
static void *take(char *base, size_t *bytes, double count, size_t size) {
    size_t offset = *bytes < CVL_TOO_MANY_BYTES ? cvl_reserve(bytes, count, size) : 0;
    return base ? base + offset : NULL;
}

static cvl_stream_engine outline(const cvl_stream_shape *shape, const cvl_partitioning *p) {
    convolo_type type = shape->config.type;
    int64_t lanes = cvl_lanes(type), padding = CVL_HEAD_VECTORS * lanes;
    cvl_stream_engine e = {.shape = *shape,
                           .partitioning = *p,
                           .kernels = cvl_stream_kernels_for(type),
                           .transforms = cvl_lane_kernels_for(type),
                           .real_bytes = (int64_t)cvl_real_bytes(type),
                           .slice_reals = 2 * lanes * CVL_SLICE_POINTS,
                           .tick = p->levels > 0 ? p->size[0] : LONGEST_TICK};
    while (p->levels == 0 && e.tick > SHORTEST_TICK && e.tick * shape->inputs > TICK_SAMPLES)
        e.tick /= 2;
    /* A level reads two blocks while a third arrives. */
    e.ring = p->levels > 0 ? 4 * p->size[p->levels - 1] : e.tick;
    while (e.ring < p->head)
        e.ring *= 2;
    e.pending_stride = e.ring + padding;
    e.input_stride = cvl_round_up(p->head, padding) + e.pending_stride;
    e.output_stride = shape->outputs;
    e.past_frames =
        shape->step * (shape->taps + (p->levels > 0 ? PARTITIONS_BEYOND_FILTER * p->size[p->levels - 1] : 0));
    for (int l = 0; l < p->levels; l++) {
        cvl_level *level = &e.level[l];
        *level = (cvl_level){.size = p->size[l], .partitions = p->count[l], .slices = 2 * p->size[l] / e.slice_reals};
        level->delay = p->start[l] - level->size;
        level->transform_cost = cvl_partition_transform_cost(type, level->size);
        level->slice_cost =
            (double)(shape->routes * level->partitions) * cvl_partition_product_cost(type, e.slice_reals / 2);
        level->period_cost = (double)(shape->inputs + shape->outputs) * level->transform_cost +
                             (double)(shape->outputs * level->slices) * level->slice_cost;
    }
    return e;
}

/* Points the engine into the block that starts with it, and returns the block's size. */
static size_t lay_out(cvl_stream_engine *e, char *base) {
    const cvl_stream_shape *shape = &e->shape;
    int levels = e->partitioning.levels;
    size_t bytes = cvl_bytes(1, sizeof *e), real = (size_t)e->real_bytes;
    e->routes = take(base, &bytes, (double)shape->outputs * (double)shape->routes, sizeof *e->routes);
    e->head = take(base, &bytes, (double)shape->filters * (double)(shape->rows * e->partitioning.head), real);
    e->lifts = take(base, &bytes, (double)shape->outputs, sizeof *e->lifts);
    e->scratch = take(base, &bytes, (double)(levels > 0 ? e->ring : e->tick + e->slice_reals), real);
    for (cvl_level *level = e->level; level < e->level + levels; level++) {
        level->filters =
            take(base, &bytes, (double)shape->filters * (double)(2 * level->size * level->partitions), real);
        level->sum = take(base, &bytes, (double)(2 * level->size), real);
    }
    size_t constant_bytes = bytes;
    e->state = take(base, &bytes, (double)shape->inputs * (double)e->input_stride, real);
    e->inputs = base ? cvl_stream_reals_at(e, e->state, e->input_stride - e->pending_stride) : NULL;
    e->pending = take(base, &bytes, levels > 0 ? (double)shape->outputs * (double)e->pending_stride : 0, real);
    for (cvl_level *level = e->level; level < e->level + levels; level++) {
        level->signed_for = take(base, &bytes, (double)shape->inputs, sizeof *level->signed_for);
        level->history =
            take(base, &bytes, (double)shape->inputs * (double)(2 * level->size * level->partitions), real);
    }
    e->past = take(base, &bytes, (double)e->past_frames * (double)cvl_frame_reals(e), real);
    e->state_bytes = bytes - constant_bytes;
    return bytes;
}

size_t cvl_stream_engine_bytes(const cvl_stream_shape *shape, const cvl_partitioning *partitioning) {
    cvl_stream_engine e = outline(shape, partitioning);
    return lay_out(&e, NULL);
}

/* A source is one phase of one of the group's channels. */
static void list_routes(const cvl_stream_engine *e) {
    const cvl_stream_shape *s = &e->shape;
    int64_t sources = s->routes / s->tap_parts, group_in = s->config.in_channels / s->config.groups;
    cvl_route *route = e->routes;
    for (int64_t output = 0; output < s->outputs; output++) {
        int64_t channel = output / s->parts, part = output % s->parts;
        int64_t first_in = channel / (s->config.out_channels / s->config.groups) * group_in;
        for (int64_t source = 0; source < sources; source++) {
            int64_t real_input = (first_in + source / s->phases) * s->parts * s->phases + source % s->phases;
            int64_t filter = (channel * sources + source) * (s->tap_parts == 2 ? COMPLEX_FILTERS : 1);
            *route++ = (cvl_route){real_input + part * s->phases, filter + REAL_PART};
            if (s->tap_parts == 2)
                *route++ = (cvl_route){real_input + (1 - part) * s->phases,
                                       filter + (part == 1 ? IMAGINARY_PART : NEGATED_IMAGINARY_PART)};
        }
    }
}

/* Copies what there is of a row's taps from `first` on, to a place that is zero already. */
static void read_taps(const cvl_stream_engine *e, const void *h, int64_t filter, int64_t row, int64_t first,
                      int64_t count, void *to, int64_t to_stride) {
    const cvl_stream_shape *s = &e->shape;
    int64_t kinds = s->tap_parts == 2 ? COMPLEX_FILTERS : 1, kind = filter % kinds, source = filter / kinds;
    int64_t spacing = s->step * s->up, tap = first * spacing + source % s->phases + row;
    if (tap >= s->config.taps)
        return;
    const void *from =
        cvl_stream_reals_at(e, h, (source / s->phases * s->config.taps + tap) * s->tap_parts + (kind != REAL_PART));
    e->kernels->copy(to, to_stride, from, spacing * s->tap_parts,
                     cvl_min(count, cvl_ceil_div(s->config.taps - tap, spacing)),
                     kind == NEGATED_IMAGINARY_PART ? -1 : 1);
}

static void pack_filter(const cvl_stream_engine *e, const void *h, int64_t filter) {
    const cvl_partitioning *p = &e->partitioning;
    bool reverses = e->shape.up > 1;
    for (int64_t row = 0; row < e->shape.rows; row++)
        read_taps(e, h, filter, row, 0, p->head,
                  cvl_stream_reals_at(e, e->head, (filter * e->shape.rows + row + reverses) * p->head - reverses),
                  reverses ? -1 : 1);
    for (int l = 0; l < p->levels; l++)
        for (int64_t partition = 0; partition < p->count[l]; partition++) {
            int64_t size = p->size[l], first = p->start[l] + partition * size;
            memset(e->scratch, 0, (size_t)(2 * size * e->real_bytes));
            read_taps(e, h, filter, 0, first, l + 1 < p->levels ? cvl_min(size, p->start[l + 1] - first) : size,
                      e->scratch, 1);
            cvl_level_transform(e, &e->level[l], e->level[l].filters, filter, partition);
        }
}

static void find_lifted_outputs(cvl_stream_engine *e, const void *h) {
    const convolo_stream_config *c = &e->shape.config;
    int64_t taps = c->in_channels / c->groups * c->taps;
    for (int64_t output = 0; output < e->shape.outputs && e->shape.parts == 1; output++)
        e->any_lifts |= e->lifts[output] = !e->kernels->has_negative(cvl_stream_reals_at(e, h, output * taps), taps);
}

/* Points a new engine into its block, and gives it transforms of its own. Frees it on failure. */
static convolo_status settle_in(cvl_stream_engine *e) {
    lay_out(e, (char *)e);
    for (int l = 0; l < e->partitioning.levels; l++)
        e->level[l].fft = NULL;
    for (cvl_level *level = e->level; level < e->level + e->partitioning.levels; level++) {
        cvl_lane_shape block = {.type = e->shape.config.type, .length = {1, 1, level->size}, .folded_axis = 2};
        convolo_status status = cvl_lane_fft_create(&block, &level->fft);
        if (status != CONVOLO_OK) {
            cvl_stream_engine_destroy(e);
            return status;
        }
    }
    return CONVOLO_OK;
}

convolo_status cvl_stream_engine_create(cvl_stream_engine **engine, const cvl_stream_shape *shape,
                                        const cvl_partitioning *partitioning, const void *h) {
    size_t bytes = cvl_stream_engine_bytes(shape, partitioning);
    cvl_stream_engine *e = cvl_allocate(bytes);
    if (!e)
        return CONVOLO_OUT_OF_MEMORY;
    memset(e, 0, bytes); /* every page is touched now, and not in the middle of a call */
    *e = outline(shape, partitioning);
    CVL_TRY(settle_in(e));
    list_routes(e);
    find_lifted_outputs(e, h);
    for (int64_t filter = 0; filter < shape->filters; filter++)
        pack_filter(e, h, filter);
    *engine = e;
    return CONVOLO_OK;
}

convolo_status cvl_stream_engine_copy(cvl_stream_engine **copy, const cvl_stream_engine *engine) {
    size_t bytes = cvl_stream_engine_bytes(&engine->shape, &engine->partitioning);
    cvl_stream_engine *e = cvl_allocate(bytes);
    if (!e)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(e, engine, bytes);
    CVL_TRY(settle_in(e));
    *copy = e;
    return CONVOLO_OK;
}

void cvl_stream_engine_destroy(cvl_stream_engine *e) {
    for (int l = 0; e && l < e->partitioning.levels; l++)
        cvl_free(e->level[l].fft);
    cvl_free(e);
}

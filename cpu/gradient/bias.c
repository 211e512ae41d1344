/* The bias's gradient: the sum of dy over the batch and the positions. */
#include "core/memory.h"
#include "cpu/gradient/gradient.h"

#include <string.h>

#define BOX_BYTES 8192
/* With channels in the lanes, a block takes many vectors of them, so that it reads long runs of dy; and so many rows at
   once, which the prefetchers can still follow. */
#define BLOCK_VECTORS 32
#define ROWS_AT_ONCE 16
#define BOX_ROWS 128
/* Planes up to this size are quicker to transpose than to sum one by one. */
#define SHORT_PLANE 64

typedef struct bias_sum {
    cvl_problem dy;
    const cvl_call *call;
    cvl_boxes boxes;
    bool across; /* the lanes hold channels, not positions */
    int64_t block_channels;
} bias_sum;

/* The distance between the box's positions in dy, or 0 if they are not evenly spaced. */
static int64_t even_spacing(const cvl_problem *dy, const cvl_tile *box) {
    int64_t spacing = dy->axis[2].x_stride, next = spacing * box->count[2];
    for (int i = CVL_AXES - 2; i >= 0; next *= box->count[i--])
        spacing = box->count[i] == 1 || dy->axis[i].x_stride == next ? spacing : 0;
    return spacing;
}

static void add_box(const void *shared, int64_t block, int64_t index, void *sums, void *staging) {
    const bias_sum *b = shared;
    const convolo_type type = b->dy.type;
    const cvl_dot_kernels *kernels = cvl_dot_kernels_for(type);
    const int64_t channels = cvl_min(b->block_channels, cvl_in_channels(&b->dy) - block * b->block_channels);
    const int64_t size = (int64_t)cvl_element_bytes(type), parts = 1 + cvl_is_complex(type);
    cvl_tile box = cvl_box(&b->dy, &b->boxes, index, channels);
    box.first_channel = block * b->block_channels;
    box.channels = channels;
    box.channel_stride = 1;
    const cvl_array dy = cvl_array_x(&b->dy, b->call->dy);
    const void *values = cvl_array_at(&dy, box.item, box.first_channel, box.first);
    int64_t spacing = even_spacing(&b->dy, &box), positions = cvl_tile_positions(&box);
    if (b->across ? spacing == 0 || b->dy.x_channel_stride != 1 : spacing != 1) {
        cvl_tile_kernels_for(type)->gather(&b->dy, &box, b->call->dy, staging);
        values = staging;
        spacing = channels;
    }
    if (!b->across) {
        kernels->sum_vectors(values, positions * parts, sums);
        return;
    }
    /* The box's own sum comes first, to keep the round-off low. */
    const int64_t reals = cvl_round_up(channels * parts, cvl_lanes(type));
    void *partial = cvl_at(staging, (int64_t)cvl_bytes((double)(positions * channels), (size_t)size));
    memset(partial, 0, (size_t)reals * cvl_real_bytes(type));
    for (int64_t row = 0; row < positions; row += ROWS_AT_ONCE)
        kernels->sum_rows(cvl_at(values, row * spacing * size), cvl_min(ROWS_AT_ONCE, positions - row), spacing * parts,
                          channels * parts, partial);
    kernels->combine(sums, 1, sums, 1, partial, reals);
}

static void write_block(const void *shared, int64_t block, void *sums, void *staging) {
    const bias_sum *b = shared;
    convolo_type type = b->dy.type;
    int parts = 1 + cvl_is_complex(type);
    for (int part = 0; part < parts && !b->across; part++)
        cvl_dot_kernels_for(type)->sum_lanes(sums, 1, part, parts,
                                             cvl_at(staging, part * (int64_t)cvl_real_bytes(type)), parts);
    cvl_problem writing = {.type = type, .y_channel_stride = 1, .epilogue = b->dy.epilogue};
    cvl_tile tile = {.first_channel = block * b->block_channels, .count = {1, 1, 1}, .channel_stride = 1};
    tile.channels = cvl_min(b->block_channels, cvl_in_channels(&b->dy) - tile.first_channel);
    cvl_tile_kernels_for(type)->finish(&writing, &tile, b->across ? sums : staging, NULL, b->call->dbias);
}

static cvl_reduction plan(const cvl_problem *p, const cvl_call *call, bias_sum *b) {
    const int64_t size = (int64_t)cvl_element_bytes(p->type), channels = cvl_out_channels(p);
    const bool has_short_planes = cvl_outputs(p) <= SHORT_PLANE && channels >= cvl_lanes(p->type) / 2;
    *b = (bias_sum){.dy = cvl_reading_dy(p), .call = call, .across = p->y_channel_stride == 1 || has_short_planes};
    const int64_t vectors = p->y_channel_stride == 1 ? BLOCK_VECTORS : BLOCK_VECTORS / 4;
    b->block_channels = b->across ? cvl_min(vectors * cvl_this_machine()->vector_bytes / size, channels) : 1;
    const size_t sums_bytes = cvl_bytes((double)b->block_channels, (size_t)size);
    b->boxes =
        cvl_cut_into_boxes(p, b->across ? cvl_min(BOX_ROWS, 4 * BOX_BYTES / (int64_t)sums_bytes) : BOX_BYTES / size);
    return (cvl_reduction){p->type,
                           cvl_ceil_div(channels, b->block_channels),
                           b->boxes.count,
                           sums_bytes,
                           cvl_bytes((double)(b->boxes.positions * b->block_channels), (size_t)size) + sums_bytes,
                           add_box,
                           write_block};
}

void cvl_estimate_bias_gradient(const cvl_problem *problem, int threads, cvl_estimate *estimate) {
    bias_sum b;
    cvl_reduction reduction = plan(problem, NULL, &b);
    int64_t tasks = estimate->tasks;
    cvl_estimate_reduction(&reduction, threads, estimate);
    estimate->tasks = tasks;
}

void cvl_bias_gradient(const cvl_problem *problem, const cvl_call *call) {
    if (!call->dbias)
        return;
    bias_sum b;
    cvl_reduction reduction = plan(problem, call, &b);
    cvl_reduce(&reduction, &b, call);
}

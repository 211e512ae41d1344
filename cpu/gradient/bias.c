/* The bias's gradient: the sum of dy over the batch and the positions. */
#include "core/memory.h"
#include "cpu/gradient/gradient.h"

#include <string.h>

#define BOX_BYTES 8192
/* With channels in the lanes, a block takes several vectors of them, so that it reads whole runs of dy. */
#define BLOCK_VECTORS 4

typedef struct bias_sum {
    cvl_problem dy;
    const cvl_call *call;
    cvl_boxes boxes;
    int64_t vector_channels; /* 1: the lanes lie along the positions */
    int64_t block_channels;
} bias_sum;

static void add_box(const void *shared, int64_t block, int64_t index, void *sums, void *staging) {
    const bias_sum *b = shared;
    convolo_type type = b->dy.type;
    cvl_tile box = cvl_box(&b->dy, &b->boxes, index, b->vector_channels);
    int64_t end = cvl_min((block + 1) * b->block_channels, cvl_in_channels(&b->dy));
    int64_t elements = cvl_tile_positions(&box) * b->vector_channels;
    box.channel_stride = 1;
    for (box.first_channel = block * b->block_channels; box.first_channel < end; box.first_channel += box.channels) {
        box.channels = cvl_min(b->vector_channels, end - box.first_channel);
        if (box.channels < b->vector_channels)
            memset(staging, 0, elements * cvl_element_bytes(type));
        cvl_tile_kernels_for(type)->gather(&b->dy, &box, b->call->dy, staging);
        cvl_dot_kernels_for(type)->sum_vectors(staging, elements << cvl_is_complex(type), sums);
        sums = cvl_at(sums, cvl_this_machine()->vector_bytes);
    }
}

static void write_block(const void *shared, int64_t block, void *sums, void *staging) {
    const bias_sum *b = shared;
    convolo_type type = b->dy.type;
    int parts = 1 + cvl_is_complex(type);
    for (int part = 0; part < parts && b->vector_channels == 1; part++)
        cvl_dot_kernels_for(type)->sum_lanes(sums, b->block_channels, part, parts,
                                             cvl_at(staging, part * (int64_t)cvl_real_bytes(type)), parts);
    cvl_problem writing = {.type = type, .y_channel_stride = 1, .epilogue = b->dy.epilogue};
    cvl_tile tile = {.first_channel = block * b->block_channels, .count = {1, 1, 1}, .channel_stride = 1};
    tile.channels = cvl_min(b->block_channels, cvl_in_channels(&b->dy) - tile.first_channel);
    cvl_tile_kernels_for(type)->finish(&writing, &tile, b->vector_channels == 1 ? staging : sums, NULL, b->call->dbias);
}

static cvl_reduction plan(const cvl_problem *p, const cvl_call *call, bias_sum *b) {
    int64_t size = (int64_t)cvl_element_bytes(p->type), vector_bytes = cvl_this_machine()->vector_bytes;
    bool across = p->y_channel_stride == 1 && vector_bytes > size && 4 * cvl_out_channels(p) * size >= vector_bytes;
    *b = (bias_sum){.dy = cvl_reading_dy(p), .call = call, .vector_channels = across ? vector_bytes / size : 1};
    b->block_channels = across ? BLOCK_VECTORS * b->vector_channels : 1;
    b->boxes = cvl_cut_into_boxes(p, BOX_BYTES / size / b->vector_channels);
    return (cvl_reduction){p->type,
                           cvl_ceil_div(cvl_out_channels(p), b->block_channels),
                           b->boxes.count,
                           cvl_bytes(BLOCK_VECTORS, vector_bytes),
                           cvl_bytes((double)(b->boxes.positions * b->vector_channels), size),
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

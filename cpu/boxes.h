/* Cuts a problem's outputs into boxes of about a given number of positions. */
#ifndef CVL_CPU_BOXES_H
#define CVL_CPU_BOXES_H

#include "kernels/io/tile.h"

typedef struct cvl_boxes {
    int64_t size[CVL_AXES], across[CVL_AXES];
    int64_t positions; /* in a whole box */
    int64_t count;     /* over the whole batch */
} cvl_boxes;

/* Boxes take whole rows, then whole planes, as far as `most_positions` allows, and are of even size. */
static inline cvl_boxes cvl_cut_into_boxes(const cvl_problem *p, int64_t most_positions) {
    cvl_boxes boxes = {.positions = 1, .count = p->batch};
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        int64_t room = i == CVL_AXES - 1 || boxes.across[i + 1] == 1 ? most_positions / boxes.positions : 1;
        boxes.across[i] = cvl_ceil_div(p->axis[i].out, cvl_max(room, 1));
        boxes.size[i] = cvl_ceil_div(p->axis[i].out, boxes.across[i]);
        boxes.across[i] = cvl_ceil_div(p->axis[i].out, boxes.size[i]);
        boxes.positions *= boxes.size[i];
        boxes.count *= boxes.across[i];
    }
    return boxes;
}

/* The index-th box, with no channels yet. Its positions are dense in the buffer, `position_stride` apart. */
static inline cvl_tile cvl_box(const cvl_problem *p, const cvl_boxes *boxes, int64_t index, int64_t position_stride) {
    cvl_tile tile = {.step = {1, 1, 1}};
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        tile.first[i] = cvl_next_digit(&index, boxes->across[i]) * boxes->size[i];
        tile.count[i] = cvl_min(boxes->size[i], p->axis[i].out - tile.first[i]);
        tile.stride[i] = position_stride;
        position_stride *= tile.count[i];
    }
    tile.item = index;
    return tile;
}

static inline int64_t cvl_tile_positions(const cvl_tile *tile) {
    return tile->count[0] * tile->count[1] * tile->count[2];
}

/* The input positions that one tap reads for a tile of outputs. Taps are numbered in C order. */
static inline cvl_tile cvl_tile_under_tap(const cvl_problem *p, cvl_tile outputs, int64_t tap) {
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_axis *a = &p->axis[i];
        outputs.first[i] = outputs.first[i] * a->stride + cvl_next_digit(&tap, a->taps) * a->dilation - a->before;
        outputs.step[i] *= a->stride;
    }
    return outputs;
}

#endif

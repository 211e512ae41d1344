/* Cuts the weights into blocks in the order of their memory, and copies them through the tiles' gather. */
#include "cpu/columns/weight_blocks.h"

#include "core/machine.h"
#include "core/memory.h"

static void sort_by_stride(const int64_t stride[CVL_KERNEL_DIMS], int order[CVL_KERNEL_DIMS]) {
    for (int d = 0; d < CVL_KERNEL_DIMS; d++) {
        int place = d;
        for (; place > 0 && cvl_abs(stride[order[place - 1]]) >= cvl_abs(stride[d]); place--)
            order[place] = order[place - 1];
        order[place] = d;
    }
}

/* Pieces of even size; of whole vectors, where there is room for one. */
static int64_t piece_size(int64_t n, int64_t room, int64_t unit) {
    unit = room < unit ? 1 : unit;
    if (n <= room)
        return n;
    return cvl_round_up(cvl_ceil_div(n, cvl_ceil_div(n, room / unit * unit)), unit);
}

cvl_kernel_cut cvl_cut_kernel(const cvl_problem *p, int64_t channels, int64_t channel_stride, cvl_cut_limits limits) {
    const cvl_axis *a = p->axis;
    cvl_kernel_cut cut = {{a[0].taps, a[1].taps, a[2].taps, channels},
                          {a[0].w_stride, a[1].w_stride, a[2].w_stride, channel_stride},
                          .elements = 1,
                          .blocks = 1};
    sort_by_stride(cut.stride, cut.order);
    int64_t reserved = cvl_min(limits.least_channels, channels);
    bool whole_so_far = true;
    for (const int *d = cut.order; d < cut.order + CVL_KERNEL_DIMS; d++) {
        const bool of_channels = *d == CVL_CHANNELS;
        whole_so_far &= !limits.without_gaps || cut.n[*d] == 1 || cut.stride[*d] == cut.elements;
        int64_t room = whole_so_far ? limits.elements / cut.elements : 1;
        room = of_channels ? cvl_clamp(room, reserved, limits.most_channels) : cvl_max(room / reserved, 1);
        cut.size[*d] = piece_size(cut.n[*d], room, of_channels ? cvl_lanes(p->type) : 1);
        whole_so_far &= cut.size[*d] == cut.n[*d] || (of_channels && room == limits.most_channels);
        reserved = of_channels ? 1 : reserved;
        cut.elements *= cut.size[*d];
        cut.blocks *= cvl_cut_pieces(&cut, *d);
    }
    return cut;
}

cvl_kernel_block cvl_kernel_block_at(const cvl_kernel_cut *cut, int64_t index) {
    cvl_kernel_block b = {0};
    static const int inner_first[] = {2, 1, 0, CVL_CHANNELS};
    for (const int *d = inner_first; d < inner_first + CVL_KERNEL_DIMS; d++) {
        b.first[*d] = cvl_next_digit(&index, cvl_cut_pieces(cut, *d)) * cut->size[*d];
        b.count[*d] = cvl_min(cut->size[*d], cut->n[*d] - b.first[*d]);
        b.offset += b.first[*d] * cut->stride[*d];
    }
    b.taps = b.count[0] * b.count[1] * b.count[2];
    return b;
}

/* A copy as `repeats` tiles of an array whose channels are the outputs, and whose last axis is the densest. */
typedef struct tiles {
    cvl_problem reading;
    cvl_tile tile;
    int64_t from, to; /* in bytes, as are the steps */
    int64_t repeats, from_step, to_step;
} tiles;

static void find_tiles(const cvl_problem *p, const cvl_weight_copy *copy, tiles *t) {
    const int64_t size = (int64_t)cvl_element_bytes(p->type);
    int64_t count[CVL_KERNEL_DIMS] = {1, 1, 1, 1}, from[CVL_KERNEL_DIMS] = {1}, to[CVL_KERNEL_DIMS] = {0};
    int order[CVL_KERNEL_DIMS], last = -1;
    *t = (tiles){{.type = p->type, .x_channel_stride = p->w_out_stride},
                 {.channels = copy->outputs, .step = {1, 1, 1}, .channel_stride = 1}};
    sort_by_stride(copy->from, order);
    for (const int *d = order; d < order + CVL_KERNEL_DIMS; d++) {
        const int64_t n = copy->count[*d], direction = copy->from[*d] < 0 ? -1 : 1;
        const int64_t from_stride = direction * copy->from[*d], to_stride = direction * copy->to[*d];
        if (n == 1)
            continue;
        t->from -= direction < 0 ? (n - 1) * from_stride * size : 0;
        t->to -= direction < 0 ? (n - 1) * to_stride * size : 0;
        if (last < 0 || from_stride != count[last] * from[last] || to_stride != count[last] * to[last]) {
            from[++last] = from_stride;
            to[last] = to_stride;
        }
        count[last] *= n;
    }
    for (int a = 0; a < CVL_AXES; a++) {
        t->reading.axis[a].n = t->tile.count[a] = count[CVL_AXES - 1 - a];
        t->reading.axis[a].x_stride = from[CVL_AXES - 1 - a];
        t->tile.stride[a] = to[CVL_AXES - 1 - a];
    }
    t->repeats = count[CVL_AXES];
    t->from_step = from[CVL_AXES] * size;
    t->to_step = to[CVL_AXES] * size;
}

/* A few taps between neighbouring outputs lie like a pixel's channels, which the gather parts without a transpose. */
static void take_taps_as_channels(tiles *t) {
    cvl_axis *last = &t->reading.axis[CVL_AXES - 1];
    const int64_t taps = last->n;
    if (last->x_stride != 1 || t->reading.x_channel_stride != taps || (taps > 4 && taps != 8) || taps == 1)
        return;
    t->reading.x_channel_stride = 1;
    t->tile.channel_stride = t->tile.stride[CVL_AXES - 1];
    last->x_stride = taps;
    last->n = t->tile.count[CVL_AXES - 1] = t->tile.channels;
    t->tile.stride[CVL_AXES - 1] = 1;
    t->tile.channels = taps;
}

void cvl_copy_weights(const cvl_problem *p, const cvl_weight_copy *copy, void *to) {
    tiles t;
    find_tiles(p, copy, &t);
    take_taps_as_channels(&t);
    for (int64_t i = 0; i < t.repeats; i++)
        cvl_tile_kernels_for(p->type)->gather(&t.reading, &t.tile, cvl_at(copy->w, t.from + i * t.from_step),
                                              cvl_at(to, t.to + i * t.to_step));
}

cvl_prefetch_list cvl_list_weights(const cvl_problem *p, const cvl_weight_copy *copy,
                                   uintptr_t addresses[CVL_MOST_WEIGHT_FETCHES]) {
    /* Whatever their places in the copy, neighbours in w make one run. */
    cvl_weight_copy as_they_lie = *copy;
    for (int d = 0; d < CVL_KERNEL_DIMS; d++)
        as_they_lie.to[d] = copy->from[d];
    tiles t;
    find_tiles(p, &as_they_lie, &t);
    cvl_prefetch_list list = {0, addresses, addresses};
    for (int64_t i = 0; i < t.repeats; i++) {
        const cvl_array w = cvl_array_x(&t.reading, cvl_at(copy->w, t.from + i * t.from_step));
        cvl_list_tile(&list, addresses + CVL_MOST_WEIGHT_FETCHES, &w, &t.tile, CVL_LINE_PAIR);
    }
    return list;
}

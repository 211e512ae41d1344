/* Lists the lines of y that a batch will write and those of x that the next will read. The transforms are too short to
   hide those cache misses, but the product between them is not. */
#include "cpu/dense/tiling.h"

#define LAST (CVL_AXES - 1)
#define LINE_BYTES 64

typedef struct lister {
    cvl_fetch_list list;
    const uintptr_t *limit;
} lister;

/* A box of an array; strides are in bytes. Dimensions are the outer axes, then the last axis and the channels. */
typedef struct byte_box {
    uintptr_t start;
    int64_t count[CVL_AXES + 1], stride[CVL_AXES + 1];
} byte_box;

static void list_box(lister *l, const byte_box *box, int64_t element_bytes) {
    int inner = box->stride[CVL_AXES] == element_bytes ? CVL_AXES : LAST, outer = LAST + CVL_AXES - inner;
    int64_t bytes = box->count[inner] * box->stride[inner], rows = box->count[outer];
    if (box->stride[inner] != element_bytes)
        return;
    if (box->stride[outer] == bytes) {
        bytes *= rows;
        rows = 1;
    }
    uintptr_t *to = l->list.end;
    for (int64_t i = 0; i < box->count[0]; i++)
        for (int64_t j = 0; j < box->count[1]; j++) {
            if ((bytes / CVL_FETCH_BYTES + 2) * rows > l->limit - to)
                break;
            uintptr_t start = box->start + (uintptr_t)(i * box->stride[0] + j * box->stride[1]);
            for (int64_t row = 0; row < rows; row++, start += (uintptr_t)box->stride[outer])
                for (uintptr_t at = start - start % LINE_BYTES; at < start + (uintptr_t)bytes; at += CVL_FETCH_BYTES)
                    *to++ = at;
        }
    l->list.end = to;
}

/* Adds to the box the positions first, first + step, ... up to `last` that lie in [0, n). */
static void set_axis(byte_box *box, int axis, int64_t first, int64_t last, int64_t step, int64_t n, int64_t stride) {
    if (first < 0)
        first = cvl_modulo(first, step);
    last = cvl_min(last, n - 1);
    box->count[axis] = last < first ? 0 : (last - first) / step + 1;
    box->stride[axis] = step * stride;
    box->start += (uintptr_t)(first * stride);
}

/* For `tiles` tiles of one row of them. */
static void list_row(lister *l, const cvl_tile_batch *batch, int64_t tile, int64_t tiles, bool inputs) {
    const cvl_problem *p = batch->problem;
    const cvl_tiling *t = &batch->plan->tiling;
    int64_t size = (int64_t)cvl_element_bytes(p->type), reals = t->slicing.reals;
    int64_t channel_stride = (inputs ? p->x_channel_stride : p->y_channel_stride) * size;
    int64_t first_channel = (inputs ? batch->slice.first_input : batch->slice.first_output) / reals;
    byte_box box = {.start = (uintptr_t)(inputs ? batch->call->x : batch->call->y) +
                             (uintptr_t)(first_channel * channel_stride)};
    box.count[CVL_AXES] = (inputs ? t->slicing.inputs : batch->slice.outputs) / reals;
    box.stride[CVL_AXES] = channel_stride;
    for (int a = LAST; a >= 0; a--) {
        const cvl_tiled_axis *tiled = &t->axis[a];
        const cvl_axis *axis = &p->axis[a];
        int64_t index = cvl_next_digit(&tile, tiled->tiles), first = cvl_tile_origin(tiled, index);
        int64_t last = a == LAST ? cvl_tile_origin(tiled, index + tiles - 1) : first;
        int64_t step = a == LAST ? 1 : tiled->output_step;
        if (inputs)
            set_axis(&box, a, first * axis->stride - axis->before,
                     last * axis->stride - axis->before + cvl_tile_span(batch, a), step, axis->n,
                     axis->x_stride * size);
        else
            set_axis(&box, a, first, last + (tiled->outputs - 1) * tiled->output_step, step, axis->out,
                     axis->y_stride * size);
    }
    box.start += (uintptr_t)(tile * (inputs ? p->x_batch_stride : p->y_batch_stride) * size);
    list_box(l, &box, size);
}

static void list_tiles(lister *l, const cvl_tile_batch *batch, int64_t first, int64_t end, bool inputs) {
    int64_t columns = batch->plan->tiling.axis[LAST].tiles;
    for (int64_t tile = first, count; tile < end; tile += count) {
        count = cvl_min(end - tile, columns - tile % columns);
        list_row(l, batch, tile, count, inputs);
    }
}

cvl_fetch_list cvl_list_fetches(const cvl_tile_batch *batch) {
    const cvl_tiling *t = &batch->plan->tiling;
    lister l = {{batch->fetches, batch->fetches}, batch->fetches + t->most_fetches};
    int64_t end = batch->first_tile + batch->tiles;
    if (t->most_fetches) {
        list_tiles(&l, batch, batch->first_tile, end, false);
        list_tiles(&l, batch, end, cvl_min(end + t->batch_tiles, t->tiles), true);
    }
    return l.list;
}

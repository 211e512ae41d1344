/* Lists the lines of y that a batch will write and those of x that the next will read. The transforms are too short to
   hide those cache misses, but the product between them is not. */
#include "cpu/dense/tile_fetch.h"

#define LAST (CVL_AXES - 1)

/* For `tiles` tiles of one row of them. */
static void list_row(cvl_prefetch_list *list, const cvl_tile_batch *batch, int64_t tile, int64_t tiles, bool inputs) {
    const cvl_problem *p = batch->problem;
    const cvl_layer_tiling *t = &batch->plan->tiling;
    cvl_tile box = {.first_channel = (inputs ? batch->slice.first_input : batch->slice.first_output) / t->slicing.reals,
                    .channels = (inputs ? t->slicing.inputs : batch->slice.outputs) / t->slicing.reals};
    for (int a = LAST; a >= 0; a--) {
        const cvl_tiled_axis *tiled = &t->axis[a];
        const cvl_axis *axis = &p->axis[a];
        int64_t index = cvl_next_digit(&tile, tiled->tiles), first = cvl_tile_origin(tiled, index);
        int64_t span = a == LAST ? cvl_tile_origin(tiled, index + tiles - 1) - first : 0;
        span = inputs ? span * axis->stride + cvl_tile_span(batch->plan, p, a)
                      : span + (tiled->outputs - 1) * tiled->output_step;
        box.first[a] = inputs ? first * axis->stride - axis->before : first;
        box.step[a] = a == LAST ? 1 : tiled->output_step;
        box.count[a] = span / box.step[a] + 1;
    }
    box.item = tile;
    const cvl_array array = inputs ? cvl_array_x(p, batch->call->x) : cvl_array_y(p, batch->call->y);
    cvl_list_tile(list, batch->fetches + t->most_fetches, &array, &box, CVL_LINE_PAIR);
}

static void list_tiles(cvl_prefetch_list *list, const cvl_tile_batch *batch, int64_t first, int64_t end, bool inputs) {
    int64_t columns = batch->plan->tiling.axis[LAST].tiles;
    for (int64_t tile = first, count; tile < end; tile += count) {
        count = cvl_min(end - tile, columns - tile % columns);
        list_row(list, batch, tile, count, inputs);
    }
}

cvl_prefetch_list cvl_list_fetches(const cvl_tile_batch *batch) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    cvl_prefetch_list list = {.next = batch->fetches, .end = batch->fetches};
    int64_t end = batch->first_tile + batch->tiles;
    if (t->most_fetches) {
        list_tiles(&list, batch, batch->first_tile, end, false);
        list_tiles(&list, batch, end, cvl_min(end + t->batch_tiles, t->tiles), true);
    }
    return list;
}

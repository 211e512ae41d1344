/* Counts the folds and the tiles of one axis. */
#include "cpu/dense/tile_axis.h"

#include <assert.h>

cvl_tiled_axis cvl_tile_axis(const cvl_axis *a, int64_t size, int64_t taps) {
    cvl_tiled_axis t = {.size = size, .taps = taps, .outputs = size - taps + 1};
    if (size == 1) {
        t.output_step = t.tap_step = 1;
        t.input_step = a->stride;
        t.folds = a->taps;
        t.tiles = a->out;
        return t;
    }
    int64_t common = cvl_gcd(a->stride, a->dilation);
    t.output_step = a->dilation / common;
    t.tap_step = a->stride / common;
    t.input_step = a->stride * t.output_step;
    int64_t tap_span = t.tap_step * taps, output_span = t.output_step * t.outputs;
    assert(tap_span > 0 && output_span > 0);
    t.folds = a->taps / tap_span * t.tap_step + cvl_min(t.tap_step, a->taps % tap_span);
    t.tiles = a->out / output_span * t.output_step + cvl_min(t.output_step, a->out % output_span);
    return t;
}

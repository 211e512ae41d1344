/* Gathers one row of dense pixels with its border. */
#include "kernels/io/line.h"

#include "core/border.h"

#include <assert.h>

enum { TILE_VECTORS = 8, CHUNK_BYTES = 4096, LONG_PIXEL_BYTES = 128 }; /* a long pixel repays a call of its own */

/* Returns how many of the run's pixels it took. */
static int64_t convert_run(const cvl_line_gather *g, const cvl_array *x, cvl_border_run run, void *to) {
    const int64_t pixel_bytes = g->channels * x->bytes, step = cvl_array_bytes(x, CVL_AXES - 1, run.step);
    const char *from = x->data + cvl_array_bytes(x, CVL_AXES - 1, run.index);
    int64_t together[CHUNK_BYTES / sizeof(int64_t)];
    if (step != pixel_bytes && (pixel_bytes > LONG_PIXEL_BYTES || run.count == 1)) {
        run.count = 1;
    } else if (step != pixel_bytes) {
        run.count = cvl_min(run.count, CHUNK_BYTES / pixel_bytes);
        g->convert.copy_spaced(together, pixel_bytes, from, step, run.count, pixel_bytes);
        from = (const char *)together;
    }
    g->convert.load(x->storage, to, from, run.count * g->channels * x->parts);
    return run.count;
}

/* The inside comes first, since a border is mostly a copy of it. */
void cvl_gather_line(const cvl_line_gather *g, const void *row, void *line) {
    assert(g->channels > 0 && g->count > 0 && g->lane_bytes > 0);
    const cvl_problem *p = g->problem;
    const cvl_axis *a = &p->axis[CVL_AXES - 1];
    const cvl_array x = cvl_array_x(p, row);
    const int64_t lanes = g->channels * x.parts, bytes = lanes * g->lane_bytes;
    const int64_t end = g->first + g->count, low = cvl_max(g->first, 0), high = row ? cvl_min(end, a->n) : low;
    for (int64_t at = low; at < high;)
        at += convert_run(g, &x, (cvl_border_run){at, 1, high - at}, (char *)line + (at - g->first) * bytes);
    cvl_border_run run;
    for (int64_t at = g->first; at < end; at += run.count) {
        char *to = (char *)line + (at - g->first) * bytes;
        if (at == low && low < high) {
            run.count = high - low;
            continue;
        }
        run = row ? cvl_border_run_from(a->mode, a->n, at, 1, (at < low ? cvl_min(low, end) : end) - at)
                  : (cvl_border_run){CVL_OUTSIDE, 0, g->count};
        const int64_t last = run.index + (run.count - 1) * run.step;
        if (run.index == CVL_OUTSIDE)
            g->convert.fill((const double[]){p->fill[0], p->fill[x.parts - 1]}, to, run.count * lanes);
        else if (cvl_min(run.index, last) >= low && cvl_max(run.index, last) < high)
            g->convert.copy_spaced(to, bytes, (char *)line + (run.index - g->first) * bytes, run.step * bytes,
                                   run.count, bytes);
        else
            run.count = convert_run(g, &x, run, to);
    }
}

int64_t cvl_line_burst(const cvl_line_gather *g, int64_t number_bytes) {
    const int64_t tile_lanes = (int64_t)TILE_VECTORS * cvl_this_machine()->vector_bytes / g->lane_bytes;
    return cvl_round_up(tile_lanes * number_bytes, CVL_CACHE_LINE);
}

void cvl_aim_at_line(const cvl_line_gather *g, const void *row, bool follows, cvl_prefetch_range *range) {
    const cvl_array x = cvl_array_x(g->problem, row);
    const int64_t first = cvl_max(g->first + (follows ? g->count : 0), 0), step = cvl_array_bytes(&x, CVL_AXES - 1, 1);
    bool is_dense = row && step == g->channels * x.bytes;
    range->next = (uintptr_t)row + (uintptr_t)(first * step);
    range->end = is_dense ? range->next + (uintptr_t)(g->count * step) : 0;
    range->burst = cvl_line_burst(g, x.bytes / x.parts);
}

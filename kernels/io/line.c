/* Gathers one row of dense pixels with its border. */
#include "kernels/io/line.h"

#include "core/border.h"

enum { CHUNK_BYTES = 4096, LONG_PIXEL_BYTES = 128 }; /* a long pixel repays a call of its own */

void cvl_gather_line(const cvl_line_gather *g, const void *row, void *line) {
    const cvl_problem *p = g->problem;
    const cvl_axis *a = &p->axis[CVL_AXES - 1];
    const cvl_array x = cvl_array_x(p, row);
    const int64_t lanes = g->channels * x.parts, pixel_bytes = g->channels * x.bytes;
    int64_t together[CHUNK_BYTES / sizeof(int64_t)];
    cvl_border_run run;
    for (int64_t done = 0; done < g->count; done += run.count) {
        char *to = (char *)line + done * lanes * g->lane_bytes;
        run = row ? cvl_border_run_from(a->mode, a->n, g->first + done, 1, g->count - done)
                  : (cvl_border_run){CVL_OUTSIDE, 0, g->count};
        if (run.index == CVL_OUTSIDE) {
            g->convert.fill((const double[]){p->fill[0], p->fill[x.parts - 1]}, to, run.count * lanes);
            continue;
        }
        const char *from = x.data + cvl_array_bytes(&x, CVL_AXES - 1, run.index);
        int64_t step = cvl_array_bytes(&x, CVL_AXES - 1, run.step);
        if (step != pixel_bytes && (pixel_bytes > LONG_PIXEL_BYTES || run.count == 1)) {
            run.count = 1;
        } else if (step != pixel_bytes) {
            run.count = cvl_min(run.count, CHUNK_BYTES / pixel_bytes);
            g->convert.copy_spaced(together, pixel_bytes, from, step, run.count, pixel_bytes);
            from = (const char *)together;
        }
        g->convert.load(x.storage, to, from, run.count * lanes);
    }
}

void cvl_aim_at_line(const cvl_line_gather *g, const void *row, bool follows, cvl_prefetch_range *range) {
    enum { TILE_VECTORS = 8 };
    const cvl_array x = cvl_array_x(g->problem, row);
    const int64_t first = cvl_max(g->first + (follows ? g->count : 0), 0), step = cvl_array_bytes(&x, CVL_AXES - 1, 1);
    const int64_t tile_bytes =
        (int64_t)TILE_VECTORS * cvl_this_machine()->vector_bytes / g->lane_bytes * x.bytes / x.parts;
    bool is_dense = row && step == g->channels * x.bytes;
    range->next = (uintptr_t)row + (uintptr_t)(first * step);
    range->end = is_dense ? range->next + (uintptr_t)(g->count * step) : 0;
    range->burst = cvl_round_up(tile_bytes, CVL_CACHE_LINE);
}

/* Overlap-save tiles. */
#include "gpu/tiling.h"

/* Whether the windows that run off the tile's end find the right samples at its start. */
static bool wraps_rightly(const cvl_axis *a, int64_t length) {
    if (a->mode == CONVOLO_MODE_CIRCULAR)
        return length == a->n;
    return a->mode == CONVOLO_MODE_ZEROS && length >= a->before + a->n && cvl_reach(a, a->out) - length <= a->before;
}

int64_t cvl_gpu_tile_outputs(const cvl_axis *a, int64_t length) {
    if (length < cvl_reach(a, 1))
        return 0;
    if ((a->out - 1) * a->stride < length && wraps_rightly(a, length))
        return a->out;
    return cvl_min(a->out, (length - cvl_reach(a, 1)) / a->stride + 1);
}

cvl_gpu_tiling cvl_gpu_tile(const cvl_problem *p, const int32_t lengths[CVL_AXES]) {
    cvl_gpu_tiling tiling = {.points = 1, .outputs = 1, .tiles = (int)p->batch};
    for (int d = 0; d < CVL_AXES; d++) {
        int64_t step = cvl_gpu_even_part(p->axis[d].out, cvl_gpu_tile_outputs(&p->axis[d], lengths[d]));
        tiling.size[d] = cvl_gpu_divide_by(lengths[d]);
        tiling.step[d] = cvl_gpu_divide_by(step);
        tiling.count[d] = cvl_gpu_divide_by(cvl_ceil_div(p->axis[d].out, step));
        tiling.points *= lengths[d];
        tiling.outputs *= (int)step;
        tiling.tiles *= tiling.count[d].value;
    }
    tiling.loads = (int)cvl_ceil_div(tiling.tiles, cvl_is_complex(p->type) ? 1 : 2);
    tiling.scale = 1.0 / tiling.points;
    return tiling;
}

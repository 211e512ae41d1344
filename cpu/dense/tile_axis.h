/* How Winograd and Fourier tiles cover one axis, with any stride and dilation.

   A tile needs a dense correlation, so the axis is split into phases. With g the common factor of stride and dilation,
   outputs dilation / g apart and taps stride / g apart meet inputs at one constant step. A tile takes such outputs, and
   so dilation / g neighbouring tiles interleave: they are called a bunch. The taps fall into folds of at most the
   tile's own tap count (single taps, on an axis that is not transformed). Each fold is a further set of input channels
   to the product. */
#ifndef CVL_CPU_DENSE_TILE_AXIS_H
#define CVL_CPU_DENSE_TILE_AXIS_H

#include "core/problem.h"

/* A candidate's parameters: the shape's sizes and taps, the most tiles in a batch, and the slices of each group. */
enum { CVL_TILE_SIZE = 0, CVL_TILE_TAPS = CVL_AXES, CVL_TILE_BATCH = 2 * CVL_AXES, CVL_TILE_PARTS };

typedef struct cvl_tiled_axis {
    int64_t size, taps, outputs; /* of a tile */
    int64_t output_step, tap_step, input_step;
    int64_t folds;
    int64_t tiles; /* each `output_step` of them are a bunch */
} cvl_tiled_axis;

cvl_tiled_axis cvl_tile_axis(const cvl_axis *axis, int64_t size, int64_t taps);
/* A tile's first output. */
static inline int64_t cvl_tile_origin(const cvl_tiled_axis *a, int64_t tile) {
    return a->output_step == 1 ? tile * a->outputs
                               : tile / a->output_step * a->output_step * a->outputs + tile % a->output_step;
}

static inline int64_t cvl_taps_in_phase(const cvl_axis *a) {
    return cvl_ceil_div(a->taps, a->stride / cvl_gcd(a->stride, a->dilation));
}

#endif

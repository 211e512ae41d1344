/* Weight gradients on Winograd and Fourier tiles.

   The gradient of a tile is a correlation too, with dy in the place of the taps and the taps in the place of the
   outputs. So both x and dy are transformed, each point's outer products are summed over all tiles, and one inverse
   transform at the end gives the taps. Axes split into phases and folds as in cpu/dense/tile_axis.h. */
#ifndef CVL_CPU_GRADIENT_TILES_H
#define CVL_CPU_GRADIENT_TILES_H

#include "cpu/dense/tile_axis.h"
#include "cpu/dense/tile_transform.h"
#include "cpu/gradient/gradient.h"

/* One group at a time, in passes of strips; a strip is some tiles in a row, gathered at once. Transformed tiles are
   [slot][tile][channel], and sums [slot][x's channel][dy's channel]; x's channels are those of all folds. */
typedef struct cvl_gradient_tiling {
    cvl_tile_shape shape; /* its taps are dy's */
    cvl_tile_layout layout;
    cvl_tiled_axis axis[CVL_AXES];
    int64_t row_tiles, strip_tiles, row_strips; /* in one phase of one row */
    int64_t strips, pass_strips, passes, tiles;
    int64_t folds, x_channels;
    int64_t x_pitch, dy_pitch;         /* reals of one tile in a slot */
    int64_t x_slot, dy_slot, sum_slot; /* reals between slots */
    size_t dy_offset, sums_offset, workers_offset, worker_bytes;
} cvl_gradient_tiling;

cvl_gradient_tiling cvl_gradient_tiling_of(const cvl_problem *problem, bool fourier, const cvl_parameters *parameters);

convolo_status cvl_create_gradient_tiles(cvl_instance *instance, bool fourier);
convolo_status cvl_run_gradient_tiles(const cvl_instance *instance, const cvl_call *call);

#endif

/* Moves tiles between the caller's arrays and private buffers: the one gather and the one epilogue. */
#ifndef CVL_KERNELS_IO_TILE_H
#define CVL_KERNELS_IO_TILE_H

#include "core/array.h"
#include "kernels/dispatch.h"

/* A box of one batch item, and its layout in a buffer. Positions on an axis are first, first + step, ...: of the
   input's extension for the gather (so they may lie outside it), and of the output for the epilogue. */
typedef struct cvl_tile {
    int64_t item, first_channel, channels;
    int64_t first[CVL_AXES], step[CVL_AXES], count[CVL_AXES]; /* step is at least 1 */
    int64_t channel_stride, stride[CVL_AXES];                 /* in the buffer, in elements */
} cvl_tile;

/* Any strides work. Vector loops serve when each side has a unit stride along either the last axis or the channels;
   where the two differ, they transpose. Complex elements stay interleaved. */
typedef struct cvl_tile_kernels {
    /* buffer = x's extension */
    void (*gather)(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer);
    /* y = clamp(alpha * sums + bias + beta * y); `bias` is the whole array, or NULL */
    void (*finish)(const cvl_problem *problem, const cvl_tile *tile, const void *sums, const void *bias, void *y);
} cvl_tile_kernels;

CVL_DECLARE_KERNELS(cvl_tile_kernels)

#endif

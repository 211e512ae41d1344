/* What the kernels that touch the caller's arrays share: a tile, where its results go, and the top of its samples. */
#ifndef CVL_KERNELS_IO_TILE_TYPES_H
#define CVL_KERNELS_IO_TILE_TYPES_H

#include "core/array.h"

/* A box of one batch item, and its layout in a buffer. Positions on an axis are first, first + step, ...: of the
   input's extension for the gather (so they may lie outside it), and of the output for the epilogue. */
typedef struct cvl_tile {
    int64_t item, first_channel, channels;
    int64_t first[CVL_AXES], step[CVL_AXES], count[CVL_AXES]; /* step is at least 1 */
    int64_t channel_stride, stride[CVL_AXES];                 /* in the buffer, in elements */
} cvl_tile;

/* What the epilogue reads and writes. Each is the whole array; those that a call lacks are NULL. */
typedef struct cvl_destination {
    void *y;
    const void *bias, *scale, *residual;
} cvl_destination;

/* A top is the largest magnitude among some samples. NaN counts as the largest of all. */
static inline double cvl_larger_top(double a, double b) { return b > a || __builtin_isnan(b) ? b : a; }

#endif

/* The parts of the tile kernels that meet storage types and the whole epilogue. */
#ifndef CVL_KERNELS_IO_STORED_H
#define CVL_KERNELS_IO_STORED_H

#include "kernels/io/moves.h"
#include "kernels/io/tile_types.h"

/* One depth of a tile, from its buffer to y. */
CVL_INLINE plane planes_of_outputs(const cvl_array *y, const cvl_tile *tile) {
    int64_t width = y->parts;
    return join_rows((plane){.channels = tile->channels,
                             .count = tile->count[2],
                             .width = width,
                             .to_channel = cvl_array_reals(y, CVL_CHANNELS, 1),
                             .to_step = tile->count[2] > 1 ? cvl_array_reals(y, 2, tile->step[2]) : width,
                             .from_channel = tile->channel_stride * width,
                             .from_step = tile->stride[2] * width,
                             .rows = tile->count[1],
                             .to_row = tile->count[1] > 1 ? cvl_array_reals(y, 1, tile->step[1]) : width,
                             .from_row = tile->stride[1] * width});
}

/* As copy_planes, where the source's strides count its own numbers. */
#define load_planes CVL_VARIANT(cvl_load_planes)
void load_planes(convolo_storage storage, const plane *p, real *to, const char *from);

#define finish_stored CVL_VARIANT(cvl_finish_stored)
void finish_stored(const cvl_problem *problem, const cvl_tile *tile, void *sums, const cvl_destination *to);

#endif

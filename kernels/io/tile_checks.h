/* What the kernels that take a tile assert of it. */
#ifndef CVL_KERNELS_IO_TILE_CHECKS_H
#define CVL_KERNELS_IO_TILE_CHECKS_H

#include "kernels/io/tile_types.h"
#include "kernels/preconditions.h"

CVL_INLINE bool is_tile(const cvl_tile *tile) {
    for (int a = 0; a < CVL_AXES; a++)
        if (tile->count[a] < 0 || (tile->step[a] < 1 && tile->count[a] > 1))
            return false;
    return tile->item >= 0 && tile->first_channel >= 0 && tile->channels > 0;
}

/* Some callers state only the strides of y, so its far ends are unknown. */
CVL_INLINE bool is_tile_of_y(const cvl_tile *tile) {
    return is_tile(tile) && tile->first[0] >= 0 && tile->first[1] >= 0 && tile->first[2] >= 0;
}

#endif

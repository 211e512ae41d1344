/* A batch's first and last step. */
#ifndef CVL_CPU_DENSE_TILE_STRIPS_H
#define CVL_CPU_DENSE_TILE_STRIPS_H

#include "cpu/dense/tile_batch.h"

/* From x into the batch's blocks. */
void cvl_transform_batch(const cvl_tile_batch *batch);
/* From the blocks into y, which spoils them. */
void cvl_finish_batch(const cvl_tile_batch *batch);

#endif

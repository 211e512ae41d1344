/* All three steps of a batch, where batches are whole images. */
#ifndef CVL_CPU_DENSE_SMALL_IMAGE_H
#define CVL_CPU_DENSE_SMALL_IMAGE_H

#include "cpu/dense/tile_batch.h"

void cvl_run_small_image(const cvl_tile_batch *batch);

#endif

/* A batch's middle step: its transformed inputs times the weights, in place. */
#ifndef CVL_CPU_DENSE_TILE_PRODUCT_H
#define CVL_CPU_DENSE_TILE_PRODUCT_H

#include "cpu/dense/tile_batch.h"

void cvl_multiply_batch(const cvl_tile_batch *batch);

#endif

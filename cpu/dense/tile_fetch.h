/* What a batch's product prefetches. */
#ifndef CVL_CPU_DENSE_TILE_FETCH_H
#define CVL_CPU_DENSE_TILE_FETCH_H

#include "cpu/dense/tile_batch.h"
#include "kernels/io/prefetch.h"

cvl_prefetch_list cvl_list_fetches(const cvl_tile_batch *batch);

#endif

/* One task of Winograd or Fourier tiles, as each of its steps sees it. */
#ifndef CVL_CPU_DENSE_TILE_BATCH_H
#define CVL_CPU_DENSE_TILE_BATCH_H

#include "cpu/dense/tiling.h"

/* Consecutive tiles, through one slice. */
typedef struct cvl_tile_batch {
    const cvl_problem *problem;
    const cvl_call *call;
    const cvl_tile_plan *plan;
    cvl_slice slice;
    int64_t first_tile, tiles;
    char *blocks, *staging;
    uintptr_t *fetches;
    const char *planes; /* the slice's */
    double *floor_tops; /* [tile][group], with the factor of the floors; NULL where no sums are lifted */
} cvl_tile_batch;

/* Lifts one vector of channels of a tile's results: see cvl_floor_factor. Strides are in reals. */
static inline void cvl_lift_results(const cvl_tile_batch *batch, int64_t tile, int64_t vector, void *sums,
                                    const int64_t count[CVL_AXES], const int64_t stride[CVL_AXES]) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    int64_t skipped = vector * t->slicing.lanes;
    cvl_vector floors =
        cvl_floor_vector(batch->problem, batch->call, batch->slice.first_output + skipped,
                         batch->slice.outputs - skipped, skipped, batch->floor_tops + tile * t->guard.shape.groups, 1);
    t->guard.bands->lift(sums, count, stride, &floors);
}

#endif

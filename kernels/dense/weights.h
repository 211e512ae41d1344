/* Turns weights of any layout into vectors whose lanes are output channels. */
#ifndef CVL_KERNELS_DENSE_WEIGHTS_H
#define CVL_KERNELS_DENSE_WEIGHTS_H

#include "kernels/dispatch.h"

#define CVL_MAX_WEIGHT_LANES 16

/* Lane i of a vector is sign[i] times the real at offset[i] from the vector's place in the weights. */
typedef struct cvl_weight_lanes {
    int64_t offset[CVL_MAX_WEIGHT_LANES];
    double sign[CVL_MAX_WEIGHT_LANES];
} cvl_weight_lanes;

/* Nested loops over vectors, the innermost last. Steps are in each side's own reals. */
typedef struct cvl_weight_loops {
    int64_t count[4], from_step[4], to_step[4];
} cvl_weight_loops;

/* A point of a transformed tile: the slots of its parts. */
typedef struct cvl_tile_point {
    int32_t real_part, imaginary_part; /* the second is 0 for a real point */
} cvl_tile_point;

typedef struct cvl_weight_kernels {
    void (*pick)(const cvl_weight_lanes *lanes, const cvl_weight_loops *loops, const void *w, void *to);
    /* Likewise, but each lane becomes a double. */
    void (*pick_wide)(const cvl_weight_lanes *lanes, const cvl_weight_loops *loops, const void *w, void *to);
    /* Rounds scale * tile, whose slots are such wide vectors, into planes `plane_stride` reals apart. A real point
       makes one plane. A complex point's conjugate c + i d makes three: c, -(c + d) and d - c. */
    void (*spread)(const double *tile, const cvl_tile_point *points, int64_t count, double scale, void *planes,
                   int64_t plane_stride);
} cvl_weight_kernels;

CVL_DECLARE_KERNELS(cvl_weight_kernels)

#endif

/* Looks at the magnitudes in x, for the guard. A top is the largest of them, and is not finite if a sample is not. A
   complex sample counts as its two parts. x has no storage type of its own. */
#ifndef CVL_KERNELS_IO_SCAN_H
#define CVL_KERNELS_IO_SCAN_H

#include "kernels/io/tile.h"

typedef struct cvl_scan_kernels {
    /* The top of each of the groups in a tile of x. Where a step meets a border, it may take in the whole axis. */
    void (*tile_tops)(const cvl_problem *problem, const cvl_tile *tile, const void *x, double *tops);
    /* May take a negative zero for a negative sample. */
    bool (*tile_has_negative)(const cvl_problem *problem, const cvl_tile *tile, const void *x);
    double (*buffer_top)(const void *values, int64_t reals);
    /* True only if the window of each of these outputs holds a magnitude of at least share * tops[g], in the channels
       of each group g from `first_group` on. It reads about one sample for each window's worth, and gives up where such
       samples are scarce. Neighbouring outputs lie a multiple of the dilation apart in x. */
    bool (*windows_reach)(const cvl_problem *problem, const cvl_tile *outputs, const void *x, int64_t first_group,
                          int64_t groups, const double *tops, double share);
} cvl_scan_kernels;

CVL_DECLARE_KERNELS(cvl_scan_kernels)

static inline bool cvl_all_finite(convolo_type type, const void *values, int64_t reals) {
    return __builtin_isfinite(cvl_scan_kernels_for(type)->buffer_top(values, reals));
}

#endif

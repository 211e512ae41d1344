/* The direct filters' estimates of their work. */
#ifndef CVL_CPU_FILTER_COST_H
#define CVL_CPU_FILTER_COST_H

#include "cpu/counts.h"
#include "cpu/filter/planar.h"

#define CVL_FILTER_PACK_STEPS 5. /* for each weight */

/* The slide kernel's register tile. */
typedef struct cvl_slide_tile {
    int height;
    double vectors; /* on average */
    bool lane_weights, straddles;
} cvl_slide_tile;

/* For lines of `width` vectors. */
static inline cvl_slide_tile cvl_slide_tile_of(int height, int64_t width, bool lane_weights, bool straddles) {
    int64_t tiles = cvl_ceil_div(width, cvl_slide_vectors(height, cvl_this_machine()->vector_registers, lane_weights));
    return (cvl_slide_tile){height, (double)width / (double)tiles, lane_weights, straddles};
}

/* Add the work of one kernel on this many vectors of output, each the sum of `taps` real taps in `passes` passes. */
void cvl_add_slide_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes,
                        const cvl_slide_tile *tile);
void cvl_add_stencil_cost(cvl_estimate *estimate, double vectors, int64_t side, double sweep_length);
/* Likewise for the strip kernel, which takes `steps` steps down `sweeps` strips. */
void cvl_add_strips_cost(cvl_estimate *estimate, double vectors, double steps, double sweeps, int64_t side,
                         int64_t stride);
void cvl_add_fir_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes, int64_t spacing);

/* Add the work of a kernel that is bound by its loads of vectors; and of those that miss the first-level cache. */
void cvl_add_load_cost(cvl_estimate *estimate, double loads, double steps_around);
void cvl_add_reload_cost(cvl_estimate *estimate, double vectors);

/* Adds that of this many loads of cache lines, where the `lines` that are in use together lie `pitch` bytes apart, and
   crowd into too few sets of the first-level cache. */
void cvl_add_crowding_cost(cvl_estimate *estimate, double loads, int64_t lines, int64_t pitch);
/* For tasks that visit their part of x and y several times. */
void cvl_add_spilling_cost(cvl_estimate *estimate, const cvl_problem *problem, int64_t tasks, bool prefetches);

/* From 0 to 1, as x and y outgrow the second cache. */
static inline double cvl_distant_share(const cvl_problem *problem) {
    return __builtin_fmin(cvl_bytes_of_arrays(problem) / (8 * (double)cvl_this_machine()->l2_bytes), 1);
}

/* Adds the work of moving this many elements through a buffer, whose rows are dense in the array or not. */
void cvl_add_copy_cost(cvl_estimate *estimate, const cvl_problem *problem, double elements, double rows, bool dense);

/* Vectors that a planar filter computes, with `extra` more in each row of a tile. */
double cvl_planar_vectors(const cvl_problem *problem, const cvl_planar *planar, double extra);

/* Adds all but the engine's work, and fills in the sizes. */
void cvl_planar_estimate(const cvl_problem *problem, const cvl_planar *planar, int threads, int64_t channel_weights,
                         cvl_estimate *estimate);

#endif

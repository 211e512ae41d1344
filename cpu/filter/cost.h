/* The direct filters' estimates of their work. */
#ifndef CVL_CPU_FILTER_COST_H
#define CVL_CPU_FILTER_COST_H

#include "cpu/filter/planar.h"

/* Indices of cvl_estimate's work. */
enum {
    CVL_COST_ARITHMETIC, /* the kernels' inner loops, on data in the first-level cache */
    CVL_COST_OVERHEAD,   /* around those loops: for each register tile, row and task */
    CVL_COST_STAGING,    /* copies into and out of buffers */
    CVL_COST_RELOADS,    /* from the second-level cache */
    CVL_COST_MEMORY      /* waiting for x and y beyond that */
};

/* What an operation on this machine's vectors costs, over one on 32 bytes. */
double cvl_vector_weight(void);

/* Of x and y together. */
double cvl_bytes_of_arrays(const cvl_problem *problem);

/* Add the work of one kernel on this many vectors of output, each the sum of `taps` real taps in `passes` passes. */
void cvl_add_slide_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes, int height,
                        bool straddles);
void cvl_add_fir_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes, int64_t spacing);

/* Add the work of a kernel that is bound by its loads of vectors; and of those that miss the first-level cache. */
void cvl_add_load_cost(cvl_estimate *estimate, double loads, double cycles_around);
void cvl_add_reload_cost(cvl_estimate *estimate, double vectors);

/* Adds the reloads of this many passes, each over `lines` lines that lie `pitch` bytes apart, where those crowd into
   too few sets of the first-level cache. */
void cvl_add_crowding_cost(cvl_estimate *estimate, double passes, int64_t lines, int64_t pitch);

/* Adds the work of moving this many elements through a buffer, whose rows are dense in the array or not. */
void cvl_add_copy_cost(cvl_estimate *estimate, const cvl_problem *problem, double elements, double rows, bool dense);

/* Adds the traffic of x and y. Call it last: prefetches hide part of it behind the other work. */
void cvl_add_memory_cost(cvl_estimate *estimate, const cvl_problem *problem, bool prefetches, bool bypasses);

/* Vectors that a planar filter computes, with `extra` more in each row of a tile. */
double cvl_planar_vectors(const cvl_problem *problem, const cvl_planar *planar, double extra);

/* Adds all but the engine's work, and fills in the sizes. */
void cvl_planar_estimate(const cvl_problem *problem, const cvl_planar *planar, int threads, int64_t channel_weights,
                         cvl_estimate *estimate);

#endif

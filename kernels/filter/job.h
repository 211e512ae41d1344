/* What the direct filter kernels are told: where the input's lines are, which taps to apply, and where results go.

   A line is a run of reals that fills the vector lanes: a row of an image, or the channels of a pixel. Kernels reach
   lines through a table of pointers, so borders, strides and dilation cost nothing inside their loops. */
#ifndef CVL_KERNELS_FILTER_JOB_H
#define CVL_KERNELS_FILTER_JOB_H

#include "kernels/io/prefetch.h"

/* Taps that are applied together. A job's weights follow the order of its passes. */
typedef struct cvl_filter_pass {
    int32_t line; /* the first tap's entry in the table */
    int32_t taps;
    int64_t offset; /* along the line, in reals */
} cvl_filter_pass;

typedef struct cvl_filter_job {
    const cvl_filter_pass *passes;
    int64_t pass_count;
    int64_t passes_per_sum; /* longer sums are split, to bound their round-off */
    const void *const *lines;
    int64_t origin; /* added to every pass's offset */
    const void *weights;
    int64_t width; /* reals in a line of output */

    /* The job is done `repeats` times, each time this much further on in the table and in y. */
    int64_t repeats, repeat_lines, repeat_y;

    const cvl_problem *problem; /* for its epilogue; NULL stores the bare sums */
    const void *bias;           /* or NULL */
    void *y;
    bool bypass_cache;         /* with y's lines aligned to the cache's, results may go straight to memory */
    cvl_prefetch_range *ahead; /* for x and for y, in bursts between the sums; or NULL */
} cvl_filter_job;

#endif

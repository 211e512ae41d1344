/* Weighted sums of whole lines: every pass of the line filters, along any axis, is one. */
#ifndef CVL_KERNELS_LINES_SUMS_H
#define CVL_KERNELS_LINES_SUMS_H

#include "kernels/io/prefetch.h"

/* Lines are read in whole periods of the weights, and up to this many periods past their end. */
#define CVL_LINE_SLACK_PERIODS 2

/* to[i] = the sum over the terms of weight * line[i]. The first `singles` terms have a line each; the `pairs` after
   them have two, which are added or subtracted first. Counts are of lanes. */
typedef struct cvl_line_sum {
    const void *const *lines;
    /* An aligned vector for each term (for complex types two: the real part twice, and the imaginary part as it is and
       negated). Interleaved channels' weights repeat every `phases` vectors, and each phase has its own, `phase_bytes`
       on. */
    const void *weights;
    int64_t phases, phase_bytes;
    int64_t singles, pairs;
    bool subtracts;
    bool accumulates; /* only in `sum` and `sum_complex` */
    int64_t count;
    void *to[2];
    int64_t shift; /* lines that share loads lie so many apart: the two sums', or a vector apart along the row */
    cvl_prefetch_range *ahead; /* two */
} cvl_line_sum;

typedef void (*cvl_line_kernel)(const cvl_line_sum *sum);

typedef struct cvl_line_kernels {
    cvl_line_kernel sum;
    cvl_line_kernel sum_twice; /* without pairs; to[1] takes the lines from `shift` on, which is at most `singles` */
    cvl_line_kernel sum_along; /* without pairs or phases */
    cvl_line_kernel sum_complex;
    /* For CONVOLO_IN_ORDER: these round each product before they add it. The two real ones need doubles and one phase,
       and only sum_in_order takes pairs. */
    cvl_line_kernel sum_in_order, sum_twice_in_order, sum_complex_in_order;
} cvl_line_kernels;

CVL_DECLARE_KERNELS(cvl_line_kernels)

#endif

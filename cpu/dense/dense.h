/* The algorithms for layers with several channels, and the rough times from which they build their estimates. */
#ifndef CVL_CPU_DENSE_DENSE_H
#define CVL_CPU_DENSE_DENSE_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_direct_channels, cvl_direct_groups, cvl_direct_pixels;
extern const cvl_algorithm cvl_winograd_layer, cvl_fft_layer;

/* The terms of cvl_estimate.work. */
enum {
    CVL_DENSE_PRODUCTS,
    CVL_DENSE_TRANSFORMS,
    CVL_DENSE_MOVES,          /* gathers and epilogues */
    CVL_DENSE_WEIGHT_TRAFFIC, /* beyond the second cache */
    CVL_DENSE_ARRAY_TRAFFIC,  /* likewise, of x, y and transformed tiles */
    CVL_DENSE_CALLS
};

/* All times are in nanoseconds. These two: to set up a gather or a panel, and to fetch one weight while packing. */
#define CVL_DENSE_CALL_TIME 40.
#define CVL_DENSE_PICK_TIME 0.25

/* Of one vector multiply-add at the processor's peak. */
double cvl_multiply_add_time(void);
/* Of one vector of results with `terms` terms, in a product of `rows` rows by a panel of `vectors`. */
double cvl_product_time(convolo_type type, int64_t rows, int64_t vectors, int64_t terms);
/* To gather or finish one vector: as it lies, or transposed; in whole vectors, or in pieces. */
double cvl_move_time(bool as_it_lies, bool in_pieces);
/* Of one byte, out of a working set of `footprint` bytes; 0 where that fits the second cache. */
double cvl_byte_time(double footprint);
/* The wait for `bytes` of weights, beyond the arithmetic that hides it. Each of their `slices` is read `passes` times,
   while `other_bytes` compete for the cache. */
double cvl_weight_traffic_time(double bytes, int64_t slices, double passes, double other_bytes, double arithmetic_time);
double cvl_packing_traffic_time(const cvl_problem *problem, size_t packed_bytes);
double cvl_array_traffic_time(const cvl_problem *problem);

#endif

/* The arithmetic of lengths. */
#ifndef CVL_CPU_TRANSFORM_FACTORS_H
#define CVL_CPU_TRANSFORM_FACTORS_H

#include "cpu/transform/engine.h"

#define CVL_MAX_PASSES 32

/* What is left of n without the primes that have butterflies. */
int64_t cvl_rough_part(int64_t n);
/* The work of taking one vector of each of n points through all passes, over n. Infinite if a prime is too large. */
double cvl_passes_work(int64_t n);
/* The radices of the fewest passes, with no butterfly over `largest`, for a length whose work is finite. Returns their
   number. */
int cvl_choose_radices(int64_t n, int largest, int radix[CVL_MAX_PASSES]);
/* The length from `least` up that is quickest to transform there and back. */
int64_t cvl_correlation_length(int64_t least);

/* Whether n may go through a correlation. Short lengths do only on request: its error is nearly twice the passes'. */
bool cvl_may_correlate(const cvl_sweep_engine *engine, int64_t n);
bool cvl_may_use_bluestein(const cvl_sweep_engine *engine, int64_t n);
/* Whether n is a prime without a butterfly, and passes can transform n - 1 points. */
bool cvl_suits_rader(int64_t n);
/* For such a prime: its generator's powers from 0 to n - 2, and then 0. */
void cvl_list_powers(int64_t n, int32_t *powers);

#endif

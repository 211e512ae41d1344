/* Magnitudes, compared as integers: that puts NaN above Inf, and is never slow on subnormal numbers.

   A top is the largest magnitude among some samples. In double precision it may be a millionth too high, and Inf may
   come out as NaN. */
#ifndef CVL_KERNELS_IO_MAGNITUDE_H
#define CVL_KERNELS_IO_MAGNITUDE_H

#include "kernels/io/tile_types.h"
#include "kernels/vector.h"

CVL_INLINE vec_bits magnitude_of(vec value) { return (vec_bits)value & LANE_BITS_MAX; }
CVL_INLINE vec_bits raise_top(vec_bits top, vec value) { return vec_larger_words(top, magnitude_of(value)); }

CVL_INLINE real top_of_lanes(vec_bits top) {
    UNROLL
    for (int lanes = LANES; lanes > 1; lanes /= 2)
        top = vec_larger_words((vec_bits)vec_evens((vec)top, (vec)top), (vec_bits)vec_odds((vec)top, (vec)top));
    return ((vec)top)[0];
}

/* One top, or one for each lane. */
CVL_INLINE void raise_tops(double *tops, bool each_lane, vec_bits top) {
    if (!each_lane)
        *tops = cvl_larger_top(*tops, top_of_lanes(top));
    for (int lane = 0; each_lane && lane < LANES; lane++)
        tops[lane] = cvl_larger_top(tops[lane], ((vec)top)[lane]);
}

/* Lifting zeroes a sum between -floor and 0, where only round-off can have put it. Read as signed integers, just those
   numbers lie below -floor. */
CVL_INLINE vec lift(vec sum, vec floor) { return (vec)((vec_bits)sum & ((vec_bits)sum >= (vec_bits)-floor)); }

#endif

/* The lane FFT's steps within vectors, where the lanes are neighbours in one transform.

   After the last stage each point is a block of LANES numbers, which must be split down to single ones. Butterflies
   work across vectors only, so a group of points is transposed, until the numbers that must meet lie in the same lane
   of different vectors. That takes two steps. With 16 lanes, the outer step exchanges runs of four lanes and splits
   each block in four; the inner step transposes inside the runs and splits each in four again. With 8 lanes the outer
   radix is 2, and with fewer there is no outer step.

   Each lane then belongs to another block, so these twiddles are whole vectors. Nothing is transposed back until the
   way back. cpu/spectral/lane_plan.c orders the twiddles to match. */
#ifndef CVL_KERNELS_SPECTRAL_WITHIN_LANES_H
#define CVL_KERNELS_SPECTRAL_WITHIN_LANES_H

#include "kernels/butterflies.h"

enum {
    GROUP = LANES < 4 ? LANES : 4, /* points that are transposed together */
    OUTER_RADIX = LANES / GROUP,
    OUTER_TWIDDLES = GROUP - GROUP / OUTER_RADIX, /* complex vectors, for one group */
    GROUP_TWIDDLES = OUTER_TWIDDLES + GROUP - 1   /* likewise, for both steps */
};

#define LANE_LOW_OF_PAIR(i, bit) ((i) & (bit) ? LANES + (i) - (bit) : (i))
#define LANE_HIGH_OF_PAIR(i, bit) ((i) & (bit) ? LANES + (i) : (i) + (bit))
#define LANE_ZIPPED_IN_FOURS(i, half) ((i) / 4 * 4 + (i) % 4 / 2 + (i) % 2 * LANES + (half)*2)

/* (low, high) = shuffles of (a, b), on both parts. */
#define SHUFFLE_POINT(a, b, source, argument) \
    ((cvec){VEC_SHUFFLE((a).re, (b).re, source, argument), VEC_SHUFFLE((a).im, (b).im, source, argument)})

/* Exchanges one bit of the lane's index with the choice between two points. */
#define EXCHANGE_BIT(a, b, bit)                                 \
    do {                                                        \
        cvec low_ = SHUFFLE_POINT(a, b, LANE_LOW_OF_PAIR, bit); \
        (b) = SHUFFLE_POINT(a, b, LANE_HIGH_OF_PAIR, bit);      \
        (a) = low_;                                             \
    } while (0)

/* Each transposition is its own inverse. The outer one moves runs of four lanes; the inner one works inside them. */
CVL_INLINE void transpose_outer(cvec v[GROUP]) {
#if LANES == 16
    EXCHANGE_BIT(v[0], v[2], 8);
    EXCHANGE_BIT(v[1], v[3], 8);
#endif
#if LANES >= 8
    EXCHANGE_BIT(v[0], v[1], 4);
    EXCHANGE_BIT(v[2], v[3], 4);
#else
    (void)v;
#endif
}

CVL_INLINE void transpose_inner(cvec v[GROUP]) {
#if LANES == 2
    EXCHANGE_BIT(v[0], v[1], 1);
#elif REAL_BYTES == 8
    EXCHANGE_BIT(v[0], v[2], 2);
    EXCHANGE_BIT(v[1], v[3], 2);
    EXCHANGE_BIT(v[0], v[1], 1);
    EXCHANGE_BIT(v[2], v[3], 1);
#else
    UNROLL
    for (int round = 0; round < 2; round++) {
        cvec a = v[0], b = v[1], c = v[2], d = v[3];
        v[0] = SHUFFLE_POINT(a, c, LANE_ZIPPED_IN_FOURS, 0);
        v[1] = SHUFFLE_POINT(a, c, LANE_ZIPPED_IN_FOURS, 1);
        v[2] = SHUFFLE_POINT(b, d, LANE_ZIPPED_IN_FOURS, 0);
        v[3] = SHUFFLE_POINT(b, d, LANE_ZIPPED_IN_FOURS, 1);
    }
#endif
}

/* A group's butterflies of one radix, with the twiddles before them going forward and after them going back. */
CVL_INLINE void lane_butterflies(cvec v[GROUP], const int radix, const cvec *twiddles, const bool forward) {
    UNROLL
    for (int first = 0; first < GROUP; first += radix) {
        if (!forward)
            dft_unfactored(v + first, radix);
        UNROLL
        for (int j = 1; j < radix; j++)
            v[first + j] = cvec_multiply(v[first + j], cvec_in_registers(*twiddles++));
        if (forward)
            dft_unfactored(v + first, radix);
    }
}

#define EACH_GROUP(g) \
    UNROLL            \
    for (int g = 0; (g) < groups; (g)++) // NOLINT(bugprone-macro-parentheses)

/* The way back works on exchanged parts. */
CVL_INLINE void outer_butterflies(cvec v[], const int groups, const cvec *const twiddles[], const bool forward) {
    if (OUTER_RADIX == 1)
        return;
    if (forward)
        EACH_GROUP(g) { transpose_outer(v + g * GROUP); }
    EACH_GROUP(g) { lane_butterflies(v + g * GROUP, OUTER_RADIX, twiddles[g], forward); }
    if (!forward)
        EACH_GROUP(g) { transpose_outer(v + g * GROUP); }
}

CVL_INLINE void inner_butterflies(cvec v[], const int groups, const cvec *const twiddles[], const bool forward) {
    if (forward)
        EACH_GROUP(g) { transpose_inner(v + g * GROUP); }
    EACH_GROUP(g) { lane_butterflies(v + g * GROUP, GROUP, twiddles[g] + OUTER_TWIDDLES, forward); }
    if (!forward)
        EACH_GROUP(g) { transpose_inner(v + g * GROUP); }
}

#endif

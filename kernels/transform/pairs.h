/* Vectors of PAIRS complex numbers, interleaved as callers store them, so that no pass has to separate the parts. */
#ifndef CVL_KERNELS_TRANSFORM_PAIRS_H
#define CVL_KERNELS_TRANSFORM_PAIRS_H

#include "kernels/vector.h"

#define PAIRS (LANES / 2)

#define LANE_EVEN(i, unused) ((i) & ~1)
#define LANE_ALTERNATING(i, value) ((i) % 2 ? (value) : -(value))
/* Exchanges one bit of the lane's index with the choice between two vectors. */
#define LANE_EXCHANGED_LOW(i, bit) ((i) & (bit) ? LANES + (i) - (bit) : (i))
#define LANE_EXCHANGED_HIGH(i, bit) ((i) & (bit) ? LANES + (i) : (i) + (bit))

/* vec_swap_pairs(a) times this is a * i * value. */
CVL_INLINE vec pairs_turn(real value) { return (vec){EACH_LANE(LANE_ALTERNATING, value)}; }
CVL_INLINE vec pairs_reverse(vec a) { return VEC_SHUFFLE(a, a, LANE_XOR, LANES - 2); }

/* Every other real from here, twice each: one load. Reads LANES reals, so imaginary parts need one real of padding. */
CVL_INLINE vec pairs_load_parts(const real *from) {
    vec a = vec_load(from);
    return VEC_SHUFFLE(a, a, LANE_EVEN, 0);
}

/* a * (re + i im), where each part fills both lanes of its pair. */
CVL_INLINE vec pairs_multiply(vec a, vec re, vec im) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    return INTRINSIC(fmaddsub)(a, re, vec_swap_pairs(a) * im);
#else
    return vec_fma(a, re, vec_swap_pairs(a) * (im * pairs_turn(1)));
#endif
}

#define EXCHANGE_BIT(rows, bit)                                                        \
    do {                                                                               \
        UNROLL                                                                         \
        for (int row = 0; row < PAIRS; row++)                                          \
            if (!(2 * row & (bit))) {                                                  \
                vec a = (rows)[row], b = (rows)[row + (bit) / 2];                      \
                (rows)[row] = VEC_SHUFFLE(a, b, LANE_EXCHANGED_LOW, bit);              \
                (rows)[row + (bit) / 2] = VEC_SHUFFLE(a, b, LANE_EXCHANGED_HIGH, bit); \
            }                                                                          \
    } while (0)

/* Transposes PAIRS x PAIRS complex numbers. */
CVL_INLINE void pairs_transpose(vec rows[PAIRS]) {
    (void)rows;
#if PAIRS >= 8
    EXCHANGE_BIT(rows, 8);
#endif
#if PAIRS >= 4
    EXCHANGE_BIT(rows, 4);
#endif
#if PAIRS >= 2
    EXCHANGE_BIT(rows, 2);
#endif
}

/* Steps a pointer in a way that the compiler cannot see through: it would keep one pointer a row, on the stack. */
#define WALK(pointer, stride)        \
    do {                             \
        (pointer) += (stride);       \
        __asm__("" : "+r"(pointer)); \
    } while (0)

#endif

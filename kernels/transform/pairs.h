/* Vectors of PAIRS complex numbers, interleaved as callers store them, so that no pass has to separate the parts. */
#ifndef CVL_KERNELS_TRANSFORM_PAIRS_H
#define CVL_KERNELS_TRANSFORM_PAIRS_H

#include "kernels/io/prefetch.h"
#include "kernels/preconditions.h"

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
#if VECTOR_BYTES > 16 && REAL_BYTES == 8 /* the compiler would spend a shuffle */
    return INTRINSIC(movedup)(a);
#elif VECTOR_BYTES > 16
    return INTRINSIC(moveldup)(a);
#else
    return VEC_SHUFFLE(a, a, LANE_EVEN, 0);
#endif
}

/* a * (re + i im), where each part fills both lanes of its pair. */
CVL_INLINE vec pairs_multiply(vec a, vec re, vec im) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    return INTRINSIC(fmaddsub)(a, re, vec_swap_pairs(a) * im);
#else
    return vec_fma(a, re, vec_swap_pairs(a) * (im * pairs_turn(1)));
#endif
}

/* The imaginary parts of the same numbers. */
CVL_INLINE vec pairs_load_other_parts(const real *from) {
#if VECTOR_BYTES > 16 && REAL_BYTES == 4 /* without a load across two cache lines */
    __asm__("" : "+r"(from));            /* or the compiler would share one load, and spend two shuffles */
    return INTRINSIC(movehdup)(vec_load(from));
#else
    return pairs_load_parts(from + 1);
#endif
}

/* a times a table's complex number; and below, times one for each pair of lanes, whose table needs a real of
   padding. */
CVL_INLINE vec twiddle(vec a, const real *by) { return pairs_multiply(a, vec_splat(by[0]), vec_splat(by[1])); }
CVL_INLINE vec twiddle_each(vec a, const real *by) {
    return pairs_multiply(a, pairs_load_parts(by), pairs_load_other_parts(by));
}
CVL_INLINE vec pairs_conjugate(vec a) { return a * pairs_turn(-1); }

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

#if VECTOR_BYTES > 16
CVL_INLINE vec load_halves(const real *low, const real *high) {
#if VECTOR_BYTES == 64
    __m512d first = _mm512_castpd256_pd512(_mm256_loadu_pd((const void *)low));
    return (vec)_mm512_insertf64x4(first, _mm256_loadu_pd((const void *)high), 1);
#else
    return (vec)_mm256_loadu2_m128d((const void *)high, (const void *)low);
#endif
}
#endif

/* The transposition of the tile whose rows start at these offsets. The loads do the widest exchange, since shuffles
   across a vector's halves are the scarcest operation. */
CVL_INLINE void pairs_load_transposed(vec tile[PAIRS], const real *from, const int64_t offset[PAIRS]) {
#if VECTOR_BYTES > 16
    UNROLL
    for (int row = 0; row < PAIRS / 2; row++) {
        const real *low = from + offset[row], *high = from + offset[row + PAIRS / 2];
        tile[row] = load_halves(low, high);
        tile[row + PAIRS / 2] = load_halves(low + PAIRS, high + PAIRS);
    }
#if PAIRS >= 8
    EXCHANGE_BIT(tile, 4);
#endif
#if PAIRS >= 4
    EXCHANGE_BIT(tile, 2);
#endif
#else
    UNROLL
    for (int row = 0; row < PAIRS; row++)
        tile[row] = vec_load(from + offset[row]);
    pairs_transpose(tile);
#endif
}

/* Steps a pointer in a way that the compiler cannot see through: it would keep one pointer a row, on the stack. */
#define WALK(pointer, stride)              \
    do {                                   \
        (pointer) += (stride);             \
        if (!__builtin_constant_p(stride)) \
            __asm__("" : "+r"(pointer));   \
    } while (0)

/* Four legs share a pointer, which saves the instructions that would step it: passes are bound by their number. */
CVL_INLINE const real *leg_of(const real *first, int leg, int64_t stride) {
    int64_t bytes = stride * REAL_BYTES, triple = 3 * bytes;
    if (!__builtin_constant_p(stride)) {
        __asm__("" : "+r"(bytes));
        __asm__("" : "+r"(triple));
    }
    return (const real *)((const char *)first + (leg % 4 == 3 ? triple : leg % 4 * bytes));
}

CVL_INLINE void load_legs(int count, vec *v, const real *from, int64_t stride) {
    UNROLL
    for (int leg = 0; leg < count; leg++) {
        v[leg] = vec_load(leg_of(from, leg, stride));
        if (leg % 4 == 3)
            WALK(from, 4 * stride);
    }
}

CVL_INLINE void store_legs(int count, const vec *v, real *to, int64_t stride) {
    UNROLL
    for (int leg = 0; leg < count; leg++) {
        vec_store((real *)leg_of(to, leg, stride), v[leg]);
        if (leg % 4 == 3)
            WALK(to, 4 * stride);
    }
}

/* Spreads reading and writing memory over the arithmetic, which halves the time of batches beyond the caches. */
CVL_INLINE void fetch_ahead(int vectors, const char **ahead) {
    UNROLL
    for (int64_t byte = 0; byte < (int64_t)vectors * VECTOR_BYTES; byte += CVL_CACHE_LINE)
        __builtin_prefetch(*ahead + byte);
    *ahead += (int64_t)vectors * VECTOR_BYTES;
}

/* ---- Between the spectrum of paired reals and their own ---- */

CVL_INLINE vec real_parts(vec a) { return vec_select(pairs_turn(1) < 0, a, vec_zero()); }

/* With E and D the sum and difference of `low` and the conjugate of `high`, they become scale * (E + twiddle * D) and
   the conjugate of scale * (E - twiddle * D). The twiddle has the scale in it. */
CVL_INLINE void untangle_pair(vec *low, vec *high, vec re, vec im, vec scale) {
    vec conjugating = pairs_turn(-1);
    vec sum = vec_fma(*high, conjugating, *low), turned = pairs_multiply(vec_fnma(*high, conjugating, *low), re, im);
    *low = vec_fma(sum, scale, turned);
    *high = vec_fma(sum, scale, -turned) * conjugating;
}

CVL_INLINE real untangling_scale(int sign) { return sign < 0 ? (real)0.5 : 1; }

#endif

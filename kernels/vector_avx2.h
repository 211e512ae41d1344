/* AVX2's part of kernels/vector.h. */
#ifndef CVL_KERNELS_VECTOR_AVX2_H
#define CVL_KERNELS_VECTOR_AVX2_H

#include <immintrin.h>

#ifdef CVL_FOR_F64
#define INTRINSIC(name) _mm256_##name##_pd
#else
#define INTRINSIC(name) _mm256_##name##_ps
#endif

CVL_INLINE vec vec_fma(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
CVL_INLINE vec vec_fnma(vec a, vec b, vec c) { return INTRINSIC(fnmadd)(a, b, c); }
CVL_INLINE vec vec_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
CVL_INLINE vec vec_max(vec a, vec b) { return INTRINSIC(max)(a, b); }

CVL_INLINE vec_bits vec_larger_words(vec_bits a, vec_bits b) {
    return (vec_bits)_mm256_max_epu32((__m256i)a, (__m256i)b);
}
CVL_INLINE unsigned vec_less_mask(vec_bits a, vec_bits b) { return (unsigned)INTRINSIC(movemask)((vec)(a < b)); }

CVL_INLINE vec vec_load_first(const real *from, int64_t count) {
    return INTRINSIC(maskload)(from, (__m256i)vec_first_lanes(count));
}
CVL_INLINE void vec_store_first(real *to, vec value, int64_t count) {
    /* Masked stores are slow on AMD processors. */
    if (count == LANES)
        vec_store(to, value);
    else
        INTRINSIC(maskstore)(to, (__m256i)vec_first_lanes(count), value);
}

/* Zips cross the 128-bit halves, which costs two instructions each; so zip within halves, then swap halves. */
CVL_INLINE void vec_transpose(vec rows[LANES]) {
    enum { HALF = LANES / 2 };
    vec zipped[LANES];
    UNROLL
    for (int round = 1; round < HALF; round *= 2) {
        UNROLL
        for (int i = 0; i < HALF; i++) {
            int row = i / (HALF / 2) * HALF + i % (HALF / 2);
            zipped[2 * i] = INTRINSIC(unpacklo)(rows[row], rows[row + HALF / 2]);
            zipped[2 * i + 1] = INTRINSIC(unpackhi)(rows[row], rows[row + HALF / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
    UNROLL
    for (int i = 0; i < HALF; i++) {
        rows[i] = INTRINSIC(permute2f128)(zipped[i], zipped[i + HALF], 0x20);
        rows[i + HALF] = INTRINSIC(permute2f128)(zipped[i], zipped[i + HALF], 0x31);
    }
}

#endif

/* AVX-512's part of kernels/vector.h. */
#ifndef CVL_KERNELS_VECTOR_AVX512_H
#define CVL_KERNELS_VECTOR_AVX512_H

#include <immintrin.h>

#ifdef CVL_FOR_F64
#define INTRINSIC(name) _mm512_##name##_pd
typedef __mmask8 lane_mask;
#else
#define INTRINSIC(name) _mm512_##name##_ps
typedef __mmask16 lane_mask;
#endif

CVL_INLINE vec vec_fma(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
CVL_INLINE vec vec_fnma(vec a, vec b, vec c) { return INTRINSIC(fnmadd)(a, b, c); }
CVL_INLINE vec vec_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
CVL_INLINE vec vec_max(vec a, vec b) { return INTRINSIC(max)(a, b); }

CVL_INLINE vec_bits vec_larger_words(vec_bits a, vec_bits b) {
    return (vec_bits)_mm512_max_epu32((__m512i)a, (__m512i)b);
}
CVL_INLINE unsigned vec_less_mask(vec_bits a, vec_bits b) {
    return REAL_BYTES == 8 ? _mm512_cmplt_epi64_mask((__m512i)a, (__m512i)b)
                           : _mm512_cmplt_epi32_mask((__m512i)a, (__m512i)b);
}

CVL_INLINE lane_mask first_lanes_mask(int64_t count) { return (lane_mask)((1U << count) - 1); }
CVL_INLINE vec vec_load_first(const real *from, int64_t count) {
    return INTRINSIC(maskz_loadu)(first_lanes_mask(count), from);
}
CVL_INLINE void vec_store_first(real *to, vec value, int64_t count) {
    INTRINSIC(mask_storeu)(to, first_lanes_mask(count), value);
}

CVL_INLINE void vec_transpose(vec rows[LANES]) { vec_transpose_by_zips(rows); }

#endif

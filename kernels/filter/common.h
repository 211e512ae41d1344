/* Pieces that the direct filters' kernels share. */
#ifndef CVL_KERNELS_FILTER_COMMON_H
#define CVL_KERNELS_FILTER_COMMON_H

#include "kernels/filter/job.h"
#include "kernels/io/epilogue.h"
#include "kernels/preconditions.h"

/* The bound of a loop that must be unrolled, where `exact` is constant only after inlining. Clang decides before it
   inlines, and unrolls only literal bounds: it gets `most`, and the loop's body must skip what lies past `exact`. GCC
   would take long to fold those checks, and gets `exact`. */
#ifdef __clang__
#define BOUND(exact, most) (most)
#else
#define BOUND(exact, most) (exact)
#endif

/* Compilers otherwise repeat a load in each multiply-add that uses it, which is dear when it straddles cache lines. */
CVL_INLINE vec load_once(const real *from) {
    vec value = vec_load(from);
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    __asm__("" : "+v"(value));
#endif
    return value;
}

/* The lanes of a, then b, from the second on; or from a's last on. */
CVL_INLINE vec vec_shift_by_one(vec a, vec b, bool from_last) {
#ifdef CVL_FOR_AVX2
    __m256i middle = (__m256i)INTRINSIC(permute2f128)(a, b, 0x21);
    return (vec)(from_last ? _mm256_alignr_epi8((__m256i)b, middle, 16 - REAL_BYTES)
                           : _mm256_alignr_epi8(middle, (__m256i)a, REAL_BYTES));
#elif defined(CVL_FOR_AVX512) && REAL_BYTES == 4
    return (vec)(from_last ? _mm512_alignr_epi32((__m512i)b, (__m512i)a, LANES - 1)
                           : _mm512_alignr_epi32((__m512i)b, (__m512i)a, 1));
#else
    return from_last ? VEC_SHUFFLE(a, b, LANE_PLUS, LANES - 1) : VEC_SHUFFLE(a, b, LANE_PLUS, 1);
#endif
}

/* For x and for y, unless `ahead` is NULL. */
CVL_INLINE void prefetch_bursts(cvl_prefetch_range *ahead) {
    if (ahead) {
        cvl_prefetch_burst(&ahead[0]);
        cvl_prefetch_burst(&ahead[1]);
    }
}

/* Whether y's lines, these many reals apart, start cache lines. */
CVL_INLINE bool is_line_aligned(const real *y, int64_t strides) {
    return (uintptr_t)y % CVL_CACHE_LINE == 0 && strides % (CVL_CACHE_LINE / REAL_BYTES) == 0;
}

#endif

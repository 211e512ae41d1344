/* Vectors of 16-bit integers, and their moves from bytes and into narrow types. */
#ifndef CVL_KERNELS_IO_SHORTS_H
#define CVL_KERNELS_IO_SHORTS_H

#include "convolo.h"
#include "kernels/vector.h"

#define SHORTS (VECTOR_BYTES / 2)

typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t unaligned_shorts __attribute__((vector_size(VECTOR_BYTES), aligned(2), may_alias));

CVL_INLINE shorts shorts_load(const int16_t *from) { return *(const unaligned_shorts *)from; }
CVL_INLINE void shorts_store(int16_t *to, shorts value) { *(unaligned_shorts *)to = value; }

/* These wrap: lanes past a row's end hold anything, and are never stored. */
typedef uint16_t wrapping_shorts __attribute__((vector_size(VECTOR_BYTES)));
CVL_INLINE shorts shorts_add(shorts a, shorts b) { return (shorts)((wrapping_shorts)a + (wrapping_shorts)b); }
CVL_INLINE shorts shorts_subtract(shorts a, shorts b) { return (shorts)((wrapping_shorts)a - (wrapping_shorts)b); }

#if defined(CVL_FOR_AVX512)

CVL_INLINE shorts multiply_fractions(shorts a, shorts b) { return (shorts)_mm512_mulhrs_epi16((__m512i)a, (__m512i)b); }

CVL_INLINE shorts load_bytes(bool is_signed, const void *from) {
    __m256i bytes = _mm256_loadu_si256(from);
    return (shorts)(is_signed ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes));
}

CVL_INLINE void store_bytes(bool is_signed, void *to, shorts a, shorts b) {
    __m512i bytes =
        is_signed ? _mm512_packs_epi16((__m512i)a, (__m512i)b) : _mm512_packus_epi16((__m512i)a, (__m512i)b);
    _mm512_storeu_si512(to, _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), bytes));
}

#elif defined(CVL_FOR_AVX2)

CVL_INLINE shorts multiply_fractions(shorts a, shorts b) { return (shorts)_mm256_mulhrs_epi16((__m256i)a, (__m256i)b); }

CVL_INLINE shorts load_bytes(bool is_signed, const void *from) {
    __m128i bytes = _mm_loadu_si128(from);
    return (shorts)(is_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
}

CVL_INLINE void store_bytes(bool is_signed, void *to, shorts a, shorts b) {
    __m256i bytes =
        is_signed ? _mm256_packs_epi16((__m256i)a, (__m256i)b) : _mm256_packus_epi16((__m256i)a, (__m256i)b);
    _mm256_storeu_si256(to, _mm256_permute4x64_epi64(bytes, 0xD8));
}

#else

/* a * b / 2^15, rounded. */
CVL_INLINE shorts multiply_fractions(shorts a, shorts b) {
#ifdef CVL_FOR_NEON
    return vqrdmulhq_s16(a, b);
#else
    typedef int32_t products __attribute__((vector_size(2 * VECTOR_BYTES)));
    return __builtin_convertvector(
        (__builtin_convertvector(a, products) * __builtin_convertvector(b, products) + 0x4000) >> 15, shorts);
#endif
}

typedef int8_t signed_bytes __attribute__((vector_size(SHORTS), aligned(1), may_alias));
typedef uint8_t unsigned_bytes __attribute__((vector_size(SHORTS), aligned(1), may_alias));

CVL_INLINE shorts load_bytes(bool is_signed, const void *from) {
    return is_signed ? __builtin_convertvector(*(const signed_bytes *)from, shorts)
                     : __builtin_convertvector(*(const unsigned_bytes *)from, shorts);
}

/* Saturates two vectors. */
CVL_INLINE void store_bytes(bool is_signed, void *to, shorts a, shorts b) {
    const shorts low = (shorts){0} - (int16_t)(is_signed ? 128 : 0), high = low + 255;
    UNROLL
    for (int i = 0; i < 2; i++) {
        shorts value = i ? b : a, below = value<low, above = value> high;
        ((unsigned_bytes *)to)[i] =
            __builtin_convertvector((value & ~(below | above)) | (low & below) | (high & above), unsigned_bytes);
    }
}

#endif

#endif

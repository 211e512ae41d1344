/* Vectors of 32-bit words, through which every narrow type passes on its way to and from the sums. */
#ifndef CVL_KERNELS_IO_WORDS_H
#define CVL_KERNELS_IO_WORDS_H

#include "convolo.h"
#include "kernels/vector.h"

#include <string.h>

#define WORDS (VECTOR_BYTES / 4)

typedef int32_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t unsigned_words __attribute__((vector_size(VECTOR_BYTES)));
typedef float floats __attribute__((vector_size(VECTOR_BYTES)));

#if defined(CVL_FOR_AVX512)

CVL_INLINE words widen(convolo_storage storage, const void *from) {
    if (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8) {
        __m128i bytes = _mm_loadu_si128(from);
        return (words)(storage == CONVOLO_STORAGE_U8 ? _mm512_cvtepu8_epi32(bytes) : _mm512_cvtepi8_epi32(bytes));
    }
    __m256i shorts = _mm256_loadu_si256(from);
    return (words)(storage == CONVOLO_STORAGE_U16 ? _mm512_cvtepu16_epi32(shorts) : _mm512_cvtepi16_epi32(shorts));
}

CVL_INLINE void narrow(convolo_storage storage, void *to, words a, words b) {
    if (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8) {
        _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)a));
        _mm_storeu_si128((__m128i *)to + 1, _mm512_cvtepi32_epi8((__m512i)b));
    } else {
        _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)a));
        _mm256_storeu_si256((__m256i *)to + 1, _mm512_cvtepi32_epi16((__m512i)b));
    }
}

CVL_INLINE floats load_halves(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
CVL_INLINE void store_halves(void *to, floats a, floats b) {
    _mm256_storeu_si256(to, _mm512_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
    _mm256_storeu_si256((__m256i *)to + 1, _mm512_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT));
}

#elif defined(CVL_FOR_AVX2)

CVL_INLINE words widen(convolo_storage storage, const void *from) {
    if (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8) {
        __m128i bytes = _mm_loadl_epi64(from);
        return (words)(storage == CONVOLO_STORAGE_U8 ? _mm256_cvtepu8_epi32(bytes) : _mm256_cvtepi8_epi32(bytes));
    }
    __m128i shorts = _mm_loadu_si128(from);
    return (words)(storage == CONVOLO_STORAGE_U16 ? _mm256_cvtepu16_epi32(shorts) : _mm256_cvtepi16_epi32(shorts));
}

CVL_INLINE void narrow(convolo_storage storage, void *to, words a, words b) {
    __m256i shorts = storage == CONVOLO_STORAGE_U16 ? _mm256_packus_epi32((__m256i)a, (__m256i)b)
                                                    : _mm256_packs_epi32((__m256i)a, (__m256i)b);
    if (storage == CONVOLO_STORAGE_U16 || storage == CONVOLO_STORAGE_I16) {
        _mm256_storeu_si256(to, _mm256_permute4x64_epi64(shorts, 0xD8));
        return;
    }
    __m128i low = _mm256_castsi256_si128(shorts), high = _mm256_extracti128_si256(shorts, 1);
    __m128i bytes = storage == CONVOLO_STORAGE_U8 ? _mm_packus_epi16(low, high) : _mm_packs_epi16(low, high);
    _mm_storeu_si128(to, _mm_shuffle_epi32(bytes, 0xD8));
}

CVL_INLINE floats load_halves(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
CVL_INLINE void store_halves(void *to, floats a, floats b) {
    _mm_storeu_si128(to, _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
    _mm_storeu_si128((__m128i *)to + 1, _mm256_cvtps_ph(b, _MM_FROUND_TO_NEAREST_INT));
}

#else

/* WORDS stored integers of 8 or 16 bits. */
CVL_INLINE words widen(convolo_storage storage, const void *from) {
    words wide;
    UNROLL
    for (int i = 0; i < WORDS; i++)
        wide[i] = storage == CONVOLO_STORAGE_U8    ? ((const uint8_t *)from)[i]
                  : storage == CONVOLO_STORAGE_I8  ? ((const int8_t *)from)[i]
                  : storage == CONVOLO_STORAGE_U16 ? ((const uint16_t *)from)[i]
                                                   : ((const int16_t *)from)[i];
    return wide;
}

/* Stores two vectors of values that the storage type can hold. */
CVL_INLINE void narrow(convolo_storage storage, void *to, words a, words b) {
    int32_t both[2 * WORDS];
    memcpy(both, &a, sizeof a);
    memcpy(both + WORDS, &b, sizeof b);
    for (int i = 0; i < 2 * WORDS; i++)
        if (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8)
            ((uint8_t *)to)[i] = (uint8_t)both[i];
        else
            ((uint16_t *)to)[i] = (uint16_t)both[i];
}

CVL_INLINE words choose_words(words mask, words a, words b) { return (a & mask) | (b & ~mask); }

CVL_INLINE floats load_halves(const void *from) {
    words half = widen(CONVOLO_STORAGE_U16, from), size = half & 0x7FFF;
    words normal = (size << 13) + ((127 - 15) << 23);
    words tiny = (words)(__builtin_convertvector(size, floats) * 0x1p-24F);
    words bits = choose_words(size < 0x400, tiny, choose_words(size >= 0x7C00, normal | 0x7F800000, normal));
    return (floats)(bits | (words)((unsigned_words)(half & 0x8000) << 16));
}

/* Adding a half to a tiny value leaves its rounded steps of 2^-24 in the lowest bits. */
CVL_INLINE words half_bits(floats value) {
    words size = (words)value & INT32_MAX, finite = choose_words(size > 0x47800000, (words){0} + 0x47800000, size);
    words normal = (finite - ((127 - 15) << 23) + 0xFFF + (finite >> 13 & 1)) >> 13;
    words tiny = (words)((floats)finite + 0.5F) - 0x3F000000;
    words bits = choose_words(size < 0x38800000, tiny, normal) | ((size > 0x7F800000) & 0x200);
    return bits | ((words)value >> 16 & 0x8000);
}

CVL_INLINE void store_halves(void *to, floats a, floats b) {
    narrow(CONVOLO_STORAGE_U16, to, half_bits(a), half_bits(b));
}

#endif

#endif

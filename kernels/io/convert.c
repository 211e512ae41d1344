/* The conversions go a block at a time: two vectors of words, which is what the narrowing instructions take. */
#include "kernels/io/convert.h"

#include "kernels/io/epilogue.h"
#include "kernels/io/words.h"
#include "kernels/preconditions.h"

#include <math.h>

enum { BLOCK = 2 * WORDS };

#ifdef CVL_FOR_F64
#define TYPE CONVOLO_F64
#define OTHER_PRECISION CONVOLO_STORAGE_F32
typedef float other_real;
#else
#define TYPE CONVOLO_F32
#define OTHER_PRECISION CONVOLO_STORAGE_F64
typedef double other_real;
#endif

typedef real word_reals __attribute__((vector_size(WORDS * REAL_BYTES), aligned(REAL_BYTES), may_alias));
typedef int32_t lane_words __attribute__((vector_size(LANES * 4)));

CVL_INLINE void load_block(convolo_storage storage, real *restrict to, const char *restrict from) {
    if (storage == OTHER_PRECISION || storage == CONVOLO_STORAGE_U32 || storage == CONVOLO_STORAGE_I64) {
        for (int i = 0; i < BLOCK; i++)
            to[i] = storage == OTHER_PRECISION       ? (real)((const other_real *)from)[i]
                    : storage == CONVOLO_STORAGE_U32 ? (real)((const uint32_t *)from)[i]
                                                     : (real)((const int64_t *)from)[i];
        return;
    }
    UNROLL
    for (int i = 0; i < 2; i++, to += WORDS, from += WORDS * cvl_number_bytes(TYPE, storage)) {
        words whole;
        if (storage == CONVOLO_STORAGE_I32)
            memcpy(&whole, from, sizeof whole);
        else
            whole = widen(storage > CONVOLO_STORAGE_I16 ? CONVOLO_STORAGE_U16 : storage, from);
        if (storage == CONVOLO_STORAGE_F16)
            *(word_reals *)to = __builtin_convertvector(load_halves(from), word_reals);
        else if (storage == CONVOLO_STORAGE_BF16)
            *(word_reals *)to = __builtin_convertvector((floats)((unsigned_words)whole << 16), word_reals);
        else
            *(word_reals *)to = __builtin_convertvector(whole, word_reals);
    }
}

/* For the types up to 32 bits with a sign. Rounding cannot leave the range, and converting truncates. */
CVL_INLINE words saturated_words(convolo_storage storage, bool truncates, const real *from) {
    const int bits = 8 * (int)cvl_number_bytes(TYPE, storage);
    const bool is_signed = storage != CONVOLO_STORAGE_U8 && storage != CONVOLO_STORAGE_U16;
    const bool top_is_inexact = storage == CONVOLO_STORAGE_I32 && REAL_BYTES == 4;
    const real end = (real)((int64_t)1 << (bits - is_signed)), top = end - (top_is_inexact ? 128 : 1);
    enum { PARTS = sizeof(words) / sizeof(lane_words) };
    union {
        lane_words part[PARTS];
        words all;
    } result;
    UNROLL
    for (int i = 0; i < PARTS; i++) {
        vec given = vec_load(from + i * LANES);
        vec value = is_signed ? (vec)((vec_bits)given & vec_is_number(given)) : given;
        value = vec_min(vec_max(value, vec_splat(is_signed ? -end : 0)), vec_splat(top));
        result.part[i] = __builtin_convertvector(truncates ? value : vec_round(value), lane_words);
        if (top_is_inexact)
            result.part[i] |= __builtin_convertvector((given >= end) & 127, lane_words);
    }
    return result.all;
}

CVL_INLINE int64_t saturated_long(convolo_storage storage, bool truncates, double value) {
    value = truncates ? value : rint(value);
    if (storage == CONVOLO_STORAGE_U32)
        return value >= 0x1p32 ? UINT32_MAX : value > 0 ? (int64_t)value : 0;
    return value >= 0x1p63 ? INT64_MAX : value > -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

/* Rounding a double to a float and then to 16 bits could round twice. So it is rounded to odd: if any of the bits that
   a float drops is set, the float's last bit is set, and it cannot land on a tie. */
CVL_INLINE floats on_the_way_to_16_bits(const real *from) {
#ifdef CVL_FOR_F64
    enum { LOST = (1 << 29) - 1 };
    vec halves[2];
    UNROLL
    for (int i = 0; i < 2; i++) {
        vec_bits bits = (vec_bits)vec_load(from + i * LANES);
        halves[i] = (vec)((bits | ((bits & LOST) + LOST)) & ~LOST);
    }
    from = (const real *)halves;
#endif
    return __builtin_convertvector(*(const word_reals *)from, floats);
}

CVL_INLINE words brain_float_bits(floats value) {
    unsigned_words bits = (unsigned_words)value, is_nan = (unsigned_words)(((words)value & INT32_MAX) > 0x7F800000);
    return (words)(((bits + ((0x7FFF + (bits >> 16 & 1)) & ~is_nan)) >> 16) | (is_nan & 0x40));
}

CVL_INLINE void store_block(convolo_storage storage, bool truncates, char *restrict to, const real *restrict from) {
    if (storage == OTHER_PRECISION || storage == CONVOLO_STORAGE_U32 || storage == CONVOLO_STORAGE_I64) {
        for (int i = 0; i < BLOCK; i++)
            if (storage == OTHER_PRECISION)
                ((other_real *)to)[i] = (other_real)from[i];
            else if (storage == CONVOLO_STORAGE_U32)
                ((uint32_t *)to)[i] = (uint32_t)saturated_long(storage, truncates, from[i]);
            else
                ((int64_t *)to)[i] = saturated_long(storage, truncates, from[i]);
    } else if (cvl_is_integer(storage)) {
        words a = saturated_words(storage, truncates, from), b = saturated_words(storage, truncates, from + WORDS);
        if (storage == CONVOLO_STORAGE_I32) {
            memcpy(to, &a, sizeof a);
            memcpy(to + sizeof a, &b, sizeof b);
        } else {
            narrow(storage, to, a, b);
        }
    } else {
        floats a = on_the_way_to_16_bits(from), b = on_the_way_to_16_bits(from + WORDS);
        if (storage == CONVOLO_STORAGE_F16)
            store_halves(to, a, b);
        else
            narrow(CONVOLO_STORAGE_U16, to, brain_float_bits(a), brain_float_bits(b));
    }
}

typedef enum direction { LOAD, ROUND, TRUNCATE } direction;

/* The last block overlaps the one before it. `count` is at least a block. */
CVL_INLINE void convert_blocks(convolo_storage storage, direction how, char *to, const char *from, int64_t count) {
    const int64_t bytes = cvl_number_bytes(TYPE, storage), last = count - BLOCK;
    for (int64_t i = 0;; i = i + BLOCK < last ? i + BLOCK : last) {
        if (how == LOAD)
            load_block(storage, (real *)to + i, from + i * bytes);
        else
            store_block(storage, how == TRUNCATE, to + i * bytes, (const real *)from + i);
        if (i == last)
            return;
    }
}

CVL_INLINE void convert_as(convolo_storage storage, direction how, void *to, const void *from, int64_t count) {
    if (how == LOAD)
        convert_blocks(storage, LOAD, to, from, count);
    else if (how == TRUNCATE && cvl_is_integer(storage))
        convert_blocks(storage, TRUNCATE, to, from, count);
    else
        convert_blocks(storage, ROUND, to, from, count);
}

static __attribute__((noinline)) void convert_long_run(convolo_storage storage, direction how, void *to,
                                                       const void *from, int64_t count) {
#define CASE(name) \
    case name:     \
        return convert_as(name, how, to, from, count)
    switch (storage) {
        CASE(CONVOLO_STORAGE_U8);
        CASE(CONVOLO_STORAGE_I8);
        CASE(CONVOLO_STORAGE_U16);
        CASE(CONVOLO_STORAGE_I16);
        CASE(CONVOLO_STORAGE_U32);
        CASE(CONVOLO_STORAGE_I32);
        CASE(CONVOLO_STORAGE_I64);
        CASE(CONVOLO_STORAGE_F16);
        CASE(CONVOLO_STORAGE_BF16);
    default:
        convert_as(OTHER_PRECISION, how, to, from, count);
    }
#undef CASE
}

static void convert(convolo_storage storage, direction how, void *to, const void *from, int64_t count) {
    ASSERT_IN_CHECKED_BUILDS(storage <= CONVOLO_STORAGE_F64 && count >= 0);
    size_t stored_bytes = (size_t)(count * cvl_number_bytes(TYPE, storage)), real_bytes = (size_t)count * REAL_BYTES;
    if (storage == CONVOLO_STORAGE_NATIVE) {
        memcpy(to, from, real_bytes);
    } else if (count >= BLOCK) {
        convert_long_run(storage, how, to, from, count);
    } else {
        _Alignas(VECTOR_BYTES) char source[BLOCK * 8] = {0}, target[BLOCK * 8];
        memcpy(source, from, how == LOAD ? stored_bytes : real_bytes);
        convert_long_run(storage, how, target, source, BLOCK);
        memcpy(to, target, how == LOAD ? real_bytes : stored_bytes);
    }
}

static void load(convolo_storage storage, void *to, const void *from, int64_t count) {
    convert(storage, LOAD, to, from, count);
}

static void store(convolo_storage storage, bool truncates, void *to, const void *from, int64_t count) {
    convert(storage, truncates ? TRUNCATE : ROUND, to, from, count);
}

static void fill(const double pair[2], void *to, int64_t count) {
    vec value = vec_splat_pair((real)pair[0], (real)pair[1]);
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_first((real *)to + i, value, cvl_min(LANES, count - i));
}

CVL_INLINE void copy_pieces(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                            int64_t size) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step, from + i * from_step, (size_t)size);
}

static void copy_spaced(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count, int64_t size) {
    if (size == 1)
        copy_pieces(to, to_step, from, from_step, count, 1);
    else if (size == 2)
        copy_pieces(to, to_step, from, from_step, count, 2);
    else if (size == 3)
        copy_pieces(to, to_step, from, from_step, count, 3);
    else if (size == 4)
        copy_pieces(to, to_step, from, from_step, count, 4);
    else if (size == 8)
        copy_pieces(to, to_step, from, from_step, count, 8);
    else
        copy_pieces(to, to_step, from, from_step, count, size);
}

const cvl_convert_kernels CVL_VARIANT(cvl_convert_kernels) = {load, store, fill, copy_spaced};

/* The vector type that kernels are written over, for the instruction set and precision being compiled.

   `vec` holds LANES values of type `real`, and takes + - * directly. There are VECTOR_REGISTERS of them. Each
   instruction set's header supplies vec_fma (a * b + c), vec_fnma (c - a * b), vec_min and vec_max (which give their
   second argument if either is NaN), vec_load_first and vec_store_first (which touch only `count` reals, 0 to LANES),
   and vec_transpose. On bits it supplies vec_larger_words (the unsigned maximum of each 32 bits) and vec_less_mask (bit
   i says whether a < b in lane i). */
#ifndef CVL_KERNELS_VECTOR_H
#define CVL_KERNELS_VECTOR_H

#include "core/arithmetic.h"

#include <stdbool.h>

#if defined(CVL_FOR_AVX512)
#define ISA_NAME avx512
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(CVL_FOR_AVX2)
#define ISA_NAME avx2
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(CVL_FOR_NEON)
#define ISA_NAME neon
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#else
#define ISA_NAME generic
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

#ifdef CVL_FOR_F64
#define PRECISION_NAME f64
#define REAL_BYTES 8
typedef double real;
typedef int64_t lane_bits;
typedef uint64_t unsigned_lane_bits;
#define LANE_BITS_MAX INT64_MAX
#else
#define PRECISION_NAME f32
#define REAL_BYTES 4
typedef float real;
typedef int32_t lane_bits;
typedef uint32_t unsigned_lane_bits;
#define LANE_BITS_MAX INT32_MAX
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)

#define CVL_JOIN_EXPANDED(name, isa, precision) name##_##isa##_##precision
#define CVL_JOIN(name, isa, precision) CVL_JOIN_EXPANDED(name, isa, precision)
#define CVL_VARIANT(name) CVL_JOIN(name, ISA_NAME, PRECISION_NAME)

/* Unrolls the next loop completely, so that its accumulators stay in registers. */
#if defined(CVL_QUICK_BUILD)
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 64")
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));
typedef lane_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));

/* EACH_LANE(f, a) is f(0, a), f(1, a), ... */
#define EACH_OF_2(f, a) f(0, a), f(1, a)
#define EACH_OF_4(f, a) EACH_OF_2(f, a), f(2, a), f(3, a)
#define EACH_OF_8(f, a) EACH_OF_4(f, a), f(4, a), f(5, a), f(6, a), f(7, a)
#define EACH_OF_16(f, a) EACH_OF_8(f, a), f(8, a), f(9, a), f(10, a), f(11, a), f(12, a), f(13, a), f(14, a), f(15, a)
#if LANES == 2
#define EACH_LANE EACH_OF_2
#elif LANES == 4
#define EACH_LANE EACH_OF_4
#elif LANES == 8
#define EACH_LANE EACH_OF_8
#else
#define EACH_LANE EACH_OF_16
#endif

/* Lane i of the result is lane source(i, argument) of a followed by b. */
#ifdef __clang__
#define VEC_SHUFFLE(a, b, source, argument) __builtin_shufflevector(a, b, EACH_LANE(source, argument))
#else
#define VEC_SHUFFLE(a, b, source, argument) __builtin_shuffle(a, b, (vec_bits){EACH_LANE(source, argument)})
#endif

#define LANE_VALUE(i, value) (value)
#define LANE_PLUS(i, offset) ((i) + (offset))
#define LANE_ZIPPED(i, half) ((i) / 2 + (i) % 2 * LANES + (half) * (LANES / 2))
#define LANE_UNZIPPED(i, parity) (2 * (i) + (parity))
#define LANE_XOR(i, bits) ((i) ^ (bits))

CVL_INLINE vec vec_zero(void) { return (vec){0}; }
CVL_INLINE vec vec_splat(real value) { return (vec){EACH_LANE(LANE_VALUE, value)}; }
CVL_INLINE vec vec_load(const real *from) { return *(const unaligned_vec *)from; }
CVL_INLINE void vec_store(real *to, vec value) { *(unaligned_vec *)to = value; }

/* The barrier keeps loops of these from becoming calls to memset, which cost more than a short row. */
CVL_INLINE void vec_store_zeros(real *to) {
    vec_store(to, vec_zero());
    __asm__ volatile("");
}

/* a0 b0 a1 b1 ..., from the low or the high halves; and the inverse. */
CVL_INLINE vec vec_zip_low(vec a, vec b) { return VEC_SHUFFLE(a, b, LANE_ZIPPED, 0); }
CVL_INLINE vec vec_zip_high(vec a, vec b) { return VEC_SHUFFLE(a, b, LANE_ZIPPED, 1); }
CVL_INLINE vec vec_evens(vec a, vec b) { return VEC_SHUFFLE(a, b, LANE_UNZIPPED, 0); }
CVL_INLINE vec vec_odds(vec a, vec b) { return VEC_SHUFFLE(a, b, LANE_UNZIPPED, 1); }
CVL_INLINE vec vec_swap_pairs(vec a) { return VEC_SHUFFLE(a, a, LANE_XOR, 1); }
CVL_INLINE vec vec_reverse(vec a) { return VEC_SHUFFLE(a, a, LANE_XOR, LANES - 1); }

/* Lanes of a where the mask (a comparison's result) is set, else of b. */
CVL_INLINE vec vec_select(vec_bits mask, vec a, vec b) { return (vec)(((vec_bits)a & mask) | ((vec_bits)b & ~mask)); }
CVL_INLINE vec vec_abs(vec a) { return (vec)((vec_bits)a & LANE_BITS_MAX); }
CVL_INLINE vec_bits vec_is_number(vec a) { return a == a; } // NOLINT(misc-redundant-expression)
CVL_INLINE vec_bits vec_first_lanes(int64_t count) { return (vec_bits){EACH_LANE(LANE_PLUS, 0)} < (lane_bits)count; }

CVL_INLINE real vec_sum(vec a) {
    real sum = 0;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        sum += a[lane];
    return sum;
}

/* Transposes by repeated zips, for instruction sets where a zip is one instruction. */
CVL_INLINE void vec_transpose_by_zips(vec rows[LANES]) {
    UNROLL
    for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = vec_zip_low(rows[i], rows[i + LANES / 2]);
            zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = zipped[i];
    }
}

#if defined(CVL_FOR_AVX512)
#include "kernels/vector_avx512.h"
#elif defined(CVL_FOR_AVX2)
#include "kernels/vector_avx2.h"
#else
#include "kernels/vector_128.h"
#endif

/* To the nearest whole number, with ties to even. */
CVL_INLINE vec vec_round(vec value) {
#if defined(CVL_FOR_AVX512)
    return INTRINSIC(roundscale)(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif defined(CVL_FOR_AVX2)
    return INTRINSIC(round)(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
#elif defined(CVL_FOR_NEON)
    return INTRINSIC(vrndnq)(value);
#else
    const vec whole_from = vec_splat(REAL_BYTES == 8 ? 0x1p52 : 0x1p23);
    vec size = vec_abs(value);
    vec shift = (vec)((vec_bits)whole_from | ((vec_bits)value ^ (vec_bits)size));
    return vec_select(size < whole_from, value + shift - shift, value);
#endif
}

#endif

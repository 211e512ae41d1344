/* NEON's part of kernels/vector.h, and the generic one: they differ in the fused multiply-add. */
#ifndef CVL_KERNELS_VECTOR_128_H
#define CVL_KERNELS_VECTOR_128_H

#ifdef CVL_FOR_NEON
#include <arm_neon.h>
#ifdef CVL_FOR_F64
#define INTRINSIC(name) name##_f64
#else
#define INTRINSIC(name) name##_f32
#endif
CVL_INLINE vec vec_fma(vec a, vec b, vec c) { return INTRINSIC(vfmaq)(c, a, b); }
CVL_INLINE vec vec_fnma(vec a, vec b, vec c) { return INTRINSIC(vfmsq)(c, a, b); }
#else
CVL_INLINE vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
CVL_INLINE vec vec_fnma(vec a, vec b, vec c) { return c - a * b; }
#endif

CVL_INLINE vec vec_min(vec a, vec b) { return vec_select(a < b, a, b); }
CVL_INLINE vec vec_max(vec a, vec b) { return vec_select(a > b, a, b); }

CVL_INLINE vec_bits vec_larger_words(vec_bits a, vec_bits b) {
#ifdef CVL_FOR_NEON
    return (vec_bits)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
#else
    typedef uint32_t words __attribute__((vector_size(VECTOR_BYTES)));
    return (vec_bits)vec_select((vec_bits)((words)a > (words)b), (vec)a, (vec)b);
#endif
}

CVL_INLINE unsigned vec_less_mask(vec_bits a, vec_bits b) {
    vec_bits less = (a < b) & (1 << (vec_bits){EACH_LANE(LANE_PLUS, 0)});
    unsigned mask = 0;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        mask |= (unsigned)less[lane];
    return mask;
}

CVL_INLINE vec vec_load_first(const real *from, int64_t count) {
    if (count == LANES)
        return vec_load(from);
    vec value = vec_zero();
    UNROLL
    for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count)
            value[lane] = from[lane];
    return value;
}

CVL_INLINE void vec_store_first(real *to, vec value, int64_t count) {
    if (count == LANES) {
        vec_store(to, value);
        return;
    }
    UNROLL
    for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count)
            to[lane] = value[lane];
}

CVL_INLINE void vec_transpose(vec rows[LANES]) { vec_transpose_by_zips(rows); }

#endif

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

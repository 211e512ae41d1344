/* What template matching adds to vectors of doubles. */
#ifndef CVL_KERNELS_MATCH_DOUBLES_H
#define CVL_KERNELS_MATCH_DOUBLES_H

#include "kernels/vector.h"

typedef float lane_floats __attribute__((vector_size(LANES * 4), aligned(4), may_alias));

CVL_INLINE void vec_store_floats(float *to, vec value) {
    *(lane_floats *)to = __builtin_convertvector(value, lane_floats);
}

/* Lane by lane, which GCC makes one instruction; it splits __builtin_convertvector in two. */
#define LANE_AT(i, from) (from)[i]
CVL_INLINE vec vec_load_floats(const float *from) { return (vec){EACH_LANE(LANE_AT, from)}; }

CVL_INLINE vec vec_sqrt(vec value) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    return INTRINSIC(sqrt)(value);
#elif defined(CVL_FOR_NEON)
    return INTRINSIC(vsqrtq)(value);
#else
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = (real)__builtin_sqrt(value[lane]);
    return value;
#endif
}

#endif

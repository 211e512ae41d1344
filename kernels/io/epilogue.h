/* The epilogue on one vector, for kernels that store straight from registers into y. */
#ifndef CVL_KERNELS_IO_EPILOGUE_H
#define CVL_KERNELS_IO_EPILOGUE_H

#include "core/problem.h"
#include "kernels/vector.h"

typedef struct epilogue {
    unsigned parts;
    bool is_complex;
    real alpha[2], beta[2], low, high;
} epilogue;

/* Without a problem, it adds only the bias. */
CVL_INLINE epilogue epilogue_of(const cvl_problem *problem) {
    if (!problem)
        return (epilogue){0};
    const cvl_epilogue *e = &problem->epilogue;
    return (epilogue){.parts = cvl_epilogue_parts(e),
                      .is_complex = cvl_is_complex(problem->type),
                      .alpha = {(real)e->alpha[0], (real)e->alpha[1]},
                      .beta = {(real)e->beta[0], (real)e->beta[1]},
                      .low = (real)e->low,
                      .high = (real)e->high};
}

/* first, second, first, second, ... */
CVL_INLINE vec vec_splat_pair(real first, real second) { return vec_zip_low(vec_splat(first), vec_splat(second)); }

/* One channel's bias, or NULL, in every lane. */
CVL_INLINE vec splat_bias(const real *bias, bool is_complex) {
    if (!bias)
        return vec_zero();
    return is_complex ? vec_splat_pair(bias[0], bias[1]) : vec_splat(bias[0]);
}

/* The last step, which is all that is left where cvl_only_activates holds and the bias is in the sum. */
CVL_INLINE vec epilogue_activate(const epilogue *e, vec value) {
    return vec_min(vec_splat(e->high), vec_max(vec_splat(e->low), value));
}

/* factor * value + sum. A factor with an imaginary part takes the lanes as (real, imaginary) pairs. */
CVL_INLINE vec scale_and_add(const real factor[2], vec value, vec sum) {
    sum = vec_fma(vec_splat(factor[0]), value, sum);
    if (__builtin_expect(factor[1] != 0, 0))
        sum = vec_fma(vec_splat_pair(-factor[1], factor[1]), vec_swap_pairs(value), sum);
    return sum;
}

/* The finished value of `count` reals (up to LANES) at y. `bias` holds each lane's bias, or zeros. Kernels with many
   accumulators keep their code small by testing `parts` once, outside their unrolled stores. */
CVL_INLINE vec epilogue_value(const epilogue *e, vec sum, vec bias, const real *y, int64_t count) {
    if (!e->parts)
        return sum + bias;
    vec value = scale_and_add(e->alpha, sum, bias);
    if (e->parts & CVL_READS_OUTPUT)
        value = scale_and_add(e->beta, vec_load_first(y, count), value);
    return epilogue_activate(e, value);
}

CVL_INLINE void epilogue_store(const epilogue *e, vec sum, vec bias, real *y) {
    vec_store(y, epilogue_value(e, sum, bias, y, LANES));
}

CVL_INLINE void epilogue_store_first(const epilogue *e, vec sum, vec bias, real *y, int64_t count) {
    vec_store_first(y, epilogue_value(e, sum, bias, y, count), count);
}

/* `to` is aligned to a vector. */
CVL_INLINE void store_past_cache(real *to, vec value) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    INTRINSIC(stream)(to, value);
#else
    vec_store(to, value);
#endif
}

CVL_INLINE bool is_vector_aligned(const real *y, int64_t strides) {
    return (uintptr_t)y % VECTOR_BYTES == 0 && strides % LANES == 0;
}

#endif

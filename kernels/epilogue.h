/* The epilogue on one vector, for kernels that store straight from registers into y. */
#ifndef CVL_KERNELS_EPILOGUE_H
#define CVL_KERNELS_EPILOGUE_H

#include "core/problem.h"
#include "kernels/vector.h"

typedef struct epilogue {
    bool only_bias, reads_output, scales_sum, is_complex;
    real alpha[2], beta[2], low, high;
} epilogue;

CVL_INLINE epilogue epilogue_of(const cvl_problem *problem) {
    const cvl_epilogue *e = &problem->epilogue;
    bool reads_output = cvl_reads_output(e), scales_sum = cvl_scales_sum(e);
    return (epilogue){.only_bias = cvl_adds_only_bias(e),
                      .reads_output = reads_output,
                      .scales_sum = scales_sum,
                      .is_complex = cvl_is_complex(problem->type),
                      .alpha = {(real)e->alpha[0], (real)e->alpha[1]},
                      .beta = {(real)e->beta[0], (real)e->beta[1]},
                      .low = (real)e->low,
                      .high = (real)e->high};
}

/* first, second, first, second, ... */
CVL_INLINE vec vec_splat_pair(real first, real second) { return vec_zip_low(vec_splat(first), vec_splat(second)); }

/* factor * value + sum. A factor with an imaginary part takes the lanes as (real, imaginary) pairs. */
CVL_INLINE vec scale_and_add(const real factor[2], vec value, vec sum) {
    sum = vec_fma(vec_splat(factor[0]), value, sum);
    if (__builtin_expect(factor[1] != 0, 0))
        sum = vec_fma(vec_splat_pair(-factor[1], factor[1]), vec_swap_pairs(value), sum);
    return sum;
}

/* The finished value of `count` reals (up to LANES) at y. `bias` holds each lane's bias, or zeros. Kernels with many
   accumulators keep their code small by testing only_bias once, outside their unrolled stores. */
CVL_INLINE vec epilogue_value(const epilogue *e, vec sum, vec bias, const real *y, int64_t count) {
    if (e->only_bias)
        return sum + bias;
    vec value = scale_and_add(e->alpha, sum, bias);
    if (e->reads_output)
        value = scale_and_add(e->beta, vec_load_first(y, count), value);
    return vec_min(vec_splat(e->high), vec_max(vec_splat(e->low), value));
}

CVL_INLINE void epilogue_store(const epilogue *e, vec sum, vec bias, real *y) {
    vec_store(y, epilogue_value(e, sum, bias, y, LANES));
}

CVL_INLINE void epilogue_store_first(const epilogue *e, vec sum, vec bias, real *y, int64_t count) {
    vec_store_first(y, epilogue_value(e, sum, bias, y, count), count);
}

#endif

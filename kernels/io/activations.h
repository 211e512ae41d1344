/* The named activations on one vector, to within a few roundings. NaN stays NaN. */
#ifndef CVL_KERNELS_IO_ACTIVATIONS_H
#define CVL_KERNELS_IO_ACTIVATIONS_H

#include "convolo.h"
#include "kernels/vector.h"

#ifdef CVL_FOR_F64
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
#define LOWEST_EXPONENT (-708)
#define OVERFLOWING_EXPONENT 710
#define EXPONENTIAL_TERMS 13
#else
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
#define LOWEST_EXPONENT (-87)
#define OVERFLOWING_EXPONENT 89
#define EXPONENTIAL_TERMS 7
#endif

/* exp(x) = *power * (1 + *reduced * the result), from LOWEST_EXPONENT up to OVERFLOWING_EXPONENT, where the power is
   infinite. */
CVL_INLINE vec split_bounded_exponential(vec x, vec *power, vec *reduced) {
    static const double inverse_factorials[] = {
        1,          1. / 2,      1. / 6,       1. / 24,       1. / 120,       1. / 720,       1. / 5040,
        1. / 40320, 1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    /* Adding `whole` rounds x / ln 2 to an integer n, and leaves the exponent field of 2^n in the lowest bits. ln 2 is
       then subtracted in two parts, so that the first product is exact. */
    const vec whole = vec_splat((real)1.5 * (real)((lane_bits)1 << FRACTION_BITS) + EXPONENT_BIAS);
    vec shifted = vec_fma(x, vec_splat((real)1.4426950408889634), whole), n = shifted - whole;
    *reduced = vec_fnma(n, vec_splat((real)-2.1219444005469058e-4), vec_fnma(n, vec_splat((real)0.693359375), x));
    typedef unsigned_lane_bits unsigned_bits __attribute__((vector_size(VECTOR_BYTES)));
    *power = (vec)((unsigned_bits)shifted << FRACTION_BITS);
    vec sum = vec_splat((real)inverse_factorials[EXPONENTIAL_TERMS - 1]);
    UNROLL
    for (int k = EXPONENTIAL_TERMS - 2; k >= 0; k--)
        sum = vec_fma(sum, *reduced, vec_splat((real)inverse_factorials[k]));
    return sum;
}

/* For x <= 0: exp(x) = *power * (1 + the result). */
CVL_INLINE vec split_exponential(vec x, vec *power) {
    vec reduced, slope = split_bounded_exponential(vec_max(vec_splat(LOWEST_EXPONENT), x), power, &reduced);
    *power = (vec)((vec_bits)*power & ~(x < LOWEST_EXPONENT));
    return slope * reduced;
}

CVL_INLINE vec exponential(vec x) {
    vec power, rest = split_exponential(x, &power);
    return vec_fma(power, rest, power);
}

/* factor / (1 + exp(-x)) */
CVL_INLINE vec times_sigmoid(vec factor, vec x) {
    vec power, reduced, bounded = vec_min(vec_splat(OVERFLOWING_EXPONENT), vec_max(vec_splat(LOWEST_EXPONENT), -x));
    vec slope = split_bounded_exponential(bounded, &power, &reduced);
    return factor / vec_fma(vec_fma(slope, reduced, vec_splat(1)), power, vec_splat(1));
}

CVL_INLINE vec hyperbolic_tangent(vec x) {
    vec power, rest = split_exponential(vec_abs(x) * -2, &power), less_one = vec_fma(power, rest, power - 1);
    return (vec)((vec_bits)vec_abs(less_one / (less_one + 2)) | ((vec_bits)x & ~LANE_BITS_MAX));
}

/* The normal distribution's tail beyond a is exp(-a^2 / 2) * f(u) / (a + 4), with u = (a - 4) / (a + 4). f is smooth
   for all a >= 0, and these are the coefficients of its interpolant at Chebyshev's points. */
CVL_INLINE vec gelu(vec x) {
#ifdef CVL_FOR_F64
    static const real f[] = {
        -8.047209121286869e-09,  6.4471311381329656e-10,  4.9759641431434e-08,    9.8945114903313936e-09,
        -1.5571146397395871e-07, -1.4142401398756826e-07, 3.637640119173422e-07,  1.0020296980181465e-06,
        -7.0391735354623164e-07, -5.9046219328830273e-06, 7.5493922780800004e-07, 3.5137196022723721e-05,
        -1.9208710267610454e-06, -0.00023109272795328258, 0.0001333468914147781,  0.0016308180732487187,
        -0.0034796926735523714,  -0.0075401889304912663,  0.060396574909475122,   -0.18652185796120391,
        0.38713740074178171,     -0.60789664197187254,    0.75528513041575285};
#else
    static const real f[] = {-0.000162616316F, 0.000129340123F, 0.00157575208F, -0.00347619646F, -0.00752125553F,
                             0.0603953134F,    -0.186524184F,   0.387137559F,   -0.607896596F,   0.755285127F};
#endif
    vec inverse = 1 / (vec_abs(x) + 4), u = vec_fnma(inverse, vec_splat(8), vec_splat(1)), sum = vec_splat(f[0]);
    UNROLL
    for (int k = 1; k < CVL_COUNT(f); k++)
        sum = vec_fma(sum, u, vec_splat(f[k]));
    vec tail = sum * inverse * exponential(x * x * (real)-0.5);
    return x * vec_select(x < 0, tail, 1 - tail);
}

/* A ReLU is a clamp, and never comes here. */
CVL_INLINE vec activate(convolo_activation activation, real slope, vec x) {
    switch (activation) {
    case CONVOLO_ACTIVATION_LEAKY_RELU:
        return vec_select(x < 0, x * slope, x);
    case CONVOLO_ACTIVATION_GELU:
        return gelu(x);
    case CONVOLO_ACTIVATION_SILU:
        return times_sigmoid(x, x);
    case CONVOLO_ACTIVATION_HARDSWISH:
        return x * (vec_min(vec_splat(6), vec_max(vec_zero(), x + 3)) * (real)(1. / 6));
    case CONVOLO_ACTIVATION_SIGMOID:
        return times_sigmoid(vec_splat(1), x);
    case CONVOLO_ACTIVATION_TANH:
        return hyperbolic_tangent(x);
    default:
        return x;
    }
}

#endif

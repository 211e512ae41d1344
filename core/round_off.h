/* The model of a transform's round-off, which the guards of the CPU and the GPU share. CUDA code includes it too. */
#ifndef CVL_CORE_ROUND_OFF_H
#define CVL_CORE_ROUND_OFF_H

#include "core/border.h"

/* An output's round-off, in unit round-offs of the top. These are the largest errors measured on data that is as loud
   as its top everywhere: random signs, constants and waves, alike in all channels or not. */
#define CVL_SUM_ERROR 10. /* times the kernel's sum of magnitudes: data that matches the kernel */
#define CVL_NORM_ERROR 6. /* times its norm: errors that add up at random */
/* Winograd's tiles err more, in units of their magnification: times the norm; or, where the input channels have alike
   weights and so round alike, times the norm of their sum, beyond what chance gives it. */
#define CVL_WINOGRAD_NORM_ERROR 12.
#define CVL_WINOGRAD_ALIKE_ERROR 22.
#define CVL_ALIKE_BY_CHANCE 1.2
/* A floor above this share of the norm would add to the whole array's error on random data. */
#define CVL_HARMLESS_FLOOR_IN_TOLERANCES 10

/* `magnification` is 0 for a Fourier transform. */
CVL_PORTABLE double cvl_transform_error(double magnification, double sum, double norm, double merged_norm) {
    double apart = CVL_WINOGRAD_NORM_ERROR * norm;
    double alike = CVL_WINOGRAD_ALIKE_ERROR * (merged_norm - CVL_ALIKE_BY_CHANCE * norm);
    double magnified = magnification * (alike > apart ? alike : apart),
           least = CVL_SUM_ERROR * sum + CVL_NORM_ERROR * norm;
    return magnified > least ? magnified : least;
}

/* Powers of two, for each precision. */
typedef struct cvl_range_limits {
    double round_off, largest;
    double smallest_sum;    /* of a kernel whose spectrum stays clear of underflow, for each sample of the transform */
    double smallest_result; /* likewise for the products */
    double harmless_top;    /* below which a lost spectrum errs by less than the promise's absolute part, likewise */
} cvl_range_limits;

CVL_PORTABLE cvl_range_limits cvl_range_limits_of(int is_double) {
    const cvl_range_limits single = {0x1p-24, 0x1p96, 0x1p-110, 0x1p-70, 0x1p49};
    const cvl_range_limits twice = {0x1p-53, 0x1p992, 0x1p-1000, 0x1p-930, 0x1p77};
    return is_double ? twice : single;
}

#endif

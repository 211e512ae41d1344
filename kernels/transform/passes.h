/* The passes of the lane FFT. Each pair of lanes holds one transform's complex number; strides count reals. */
#ifndef CVL_KERNELS_TRANSFORM_PASSES_H
#define CVL_KERNELS_TRANSFORM_PASSES_H

#include "kernels/dispatch.h"

#define CVL_MAX_RADIX 16
#define CVL_MAX_PRIME_RADIX 251
#define CVL_PRIME_OUTPUTS_AT_ONCE 4

/* One pass of decimation in frequency: `blocks` transforms of radix * span points become radix times as many. */
typedef struct cvl_pass {
    int radix, sign;
    int64_t blocks, span;
    const void *twiddles; /* complex [span][radix - 1] */
    /* For `prime`: exp(2 pi i jk / radix) for j and k from 1 to radix / 2, complex [k / AT_ONCE][j][k % AT_ONCE]. */
    const void *roots;
} cvl_pass;

/* A point is `width` vectors side by side. The two sides may be the same. */
typedef struct cvl_pass_sides {
    int64_t from_stride, to_stride, width;
    /* For a last pass that sorts its output: the index of each block's first frequency. Otherwise NULL. */
    const int32_t *order;
} cvl_pass_sides;

typedef void (*cvl_pass_kernel)(const cvl_pass *pass, const cvl_pass_sides *sides, const void *from, void *to);
/* The first pass over one dense row, with the lanes along it. Writes [span][radix], whose columns are the transforms
   that remain. The span is at least a vector; a last partial vector is moved back to end with it. The twiddles are
   complex [vectors of the span][radix - 1][pairs], and one real of padding. */
typedef void (*cvl_split_kernel)(const cvl_pass *pass, const void *row, void *columns);
/* Whole transforms of `radix` points over dense rows, a vector of rows at a time, never leaving the registers. */
typedef void (*cvl_short_kernel)(int sign, int64_t vectors, const void *from, int64_t from_stride, void *to,
                                 int64_t to_stride);

/* By radix; NULL where there is none. */
typedef struct cvl_pass_kernels {
    cvl_pass_kernel pass[CVL_MAX_RADIX + 1];
    cvl_pass_kernel prime; /* any odd radix up to CVL_MAX_PRIME_RADIX, in quadratic time */
    cvl_split_kernel split[CVL_MAX_RADIX + 1];
    cvl_short_kernel short_rows[CVL_MAX_RADIX + 1];
} cvl_pass_kernels;

CVL_DECLARE_KERNELS(cvl_pass_kernels)

#endif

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
    /* For a last pass: block b starts at b * from_block, and its outputs at order[b] * to_block. */
    const int32_t *order;
    int64_t from_block, to_block;
    const char *ahead; /* a last pass fetches as many bytes from here as it reads */
} cvl_pass_sides;

typedef void (*cvl_pass_kernel)(const cvl_pass *pass, const cvl_pass_sides *sides, const void *from, void *to);
/* Finishes `blocks` dense rows, with the lanes along them. Each comes as [span][radix] with its columns transformed,
   frequency k in line slot[k]. The span is at least a vector; a last partial vector is moved back to end with it. The
   twiddles are complex [vectors of the span][radix - 1][pairs], and one real of padding. As many bytes are fetched from
   `ahead` as are read. */
typedef void (*cvl_join_kernel)(const cvl_pass *pass, const void *columns, const int32_t *slot, void *rows,
                                int64_t distance, const char *ahead);
/* Dense rows of span * radix points, through their one pass and this join. */
typedef void (*cvl_whole_kernel)(const cvl_pass *join, int64_t count, const void *from, int64_t from_stride, void *to,
                                 int64_t to_stride);

/* By radix; NULL where there is none. */
typedef struct cvl_pass_kernels {
    int64_t pairs, real_bytes; /* complex numbers in a vector, and the precision */
    cvl_pass_kernel pass[CVL_MAX_RADIX + 1];
    cvl_pass_kernel last[CVL_MAX_RADIX + 1]; /* the span is 1 */
    cvl_pass_kernel prime;                   /* any odd radix up to CVL_MAX_PRIME_RADIX, in quadratic time */
    cvl_join_kernel join[CVL_MAX_RADIX + 1];
    cvl_whole_kernel whole_rows[CVL_MAX_RADIX / 4 + 1][CVL_MAX_RADIX / 4 + 1]; /* by quarters of span and radix */
} cvl_pass_kernels;

CVL_DECLARE_KERNELS(cvl_pass_kernels)

#endif

/* The passes of the sweep FFT. Each pair of lanes holds one transform's complex number; strides count reals. */
#ifndef CVL_KERNELS_TRANSFORM_PASSES_H
#define CVL_KERNELS_TRANSFORM_PASSES_H

#include "kernels/transform/points.h"

#define CVL_MAX_RADIX 16
#define CVL_MAX_WHOLE_SPAN 32
#define CVL_MAX_PRIME_RADIX 251
#define CVL_PRIME_OUTPUTS_AT_ONCE 4

/* One pass of decimation in frequency: each block of radix * span points becomes `radix` blocks. */
typedef struct cvl_radix_pass {
    int radix, sign;
    int64_t span;
    const void *twiddles; /* complex [span][radix - 1] */
    /* For `prime`: exp(2 pi i jk / radix) for j and k from 1 to radix / 2, complex [k / AT_ONCE][j][k % AT_ONCE]. */
    const void *roots;
} cvl_radix_pass;

/* A point is `width` vectors side by side. The two sides may be the same. */
typedef struct cvl_pass_call {
    const void *from;
    void *to;
    int64_t from_stride, to_stride; /* between points */
    int64_t blocks, width;
    cvl_ahead ahead;              /* as many points are fetched as are read */
    int64_t from_block, to_block; /* between blocks */
    /* A last pass writes block b, times `scale`, in the place of block order[b]; without an order, in its own. */
    const int32_t *order;
    double scale;
} cvl_pass_call;

/* A join is the last pass over dense rows, whose lanes then lie along them: it twiddles, transposes and transforms. */
typedef struct cvl_join_call {
    int64_t rows;
    const void *from;
    void *to;
    int64_t from_distance, to_distance;
    double scale;        /* which the twiddles have in them */
    const int32_t *slot; /* a join's: frequency k of each column is in line slot[k] */
    const char *ahead;   /* a join fetches as many bytes from here as it reads */
    void *buffer;        /* for whole rows: aligned, for two */
} cvl_join_call;

typedef void (*cvl_pass_kernel)(const cvl_radix_pass *pass, const cvl_pass_call *call);
/* Finishes rows that come as [span][radix] with their columns transformed. The span is at least a vector; a last
   partial vector is moved back to end with it. The twiddles are complex [vectors of the span][radix - 1][pairs], and
   one real of padding. */
typedef void (*cvl_join_kernel)(const cvl_radix_pass *join, const cvl_join_call *call);

/* By radix; NULL where there is none. */
typedef struct cvl_pass_kernels {
    int64_t pairs, real_bytes; /* complex numbers in a vector, and the precision */
    cvl_pass_kernel pass[CVL_MAX_RADIX + 1];
    cvl_pass_kernel last[CVL_MAX_RADIX + 1]; /* the span is 1 */
    cvl_pass_kernel prime;                   /* any odd radix up to CVL_MAX_PRIME_RADIX, in quadratic time */
    cvl_join_kernel join[CVL_MAX_RADIX + 1];
    /* For rows whose columns take one pass: that pass and the join together. Indexed by [span / 4][radix / 4]. */
    cvl_join_kernel whole_rows[CVL_MAX_WHOLE_SPAN / 4 + 1][CVL_MAX_RADIX / 4 + 1];
} cvl_pass_kernels;

CVL_DECLARE_KERNELS(cvl_pass_kernels)

#endif

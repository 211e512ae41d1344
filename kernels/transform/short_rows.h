/* Whole transforms of short dense rows, a vector of rows at a time, never leaving the registers. */
#ifndef CVL_KERNELS_TRANSFORM_SHORT_ROWS_H
#define CVL_KERNELS_TRANSFORM_SHORT_ROWS_H

#include "kernels/dispatch.h"

#define CVL_MAX_SHORT_ROW 32

/* The strides between rows count reals. A real transform's kind implies its sign. */
typedef void (*cvl_short_kernel)(int sign, int64_t vectors, const void *from, int64_t from_stride, void *to,
                                 int64_t to_stride);

/* By length, as the caller counts it; NULL where there is none. */
typedef struct cvl_short_kernels {
    cvl_short_kernel c2c[CVL_MAX_SHORT_ROW + 1], r2c[CVL_MAX_SHORT_ROW + 1], c2r[CVL_MAX_SHORT_ROW + 1];
} cvl_short_kernels;

CVL_DECLARE_KERNELS(cvl_short_kernels)

#endif

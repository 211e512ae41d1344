/* The line filters on bytes, in 16-bit fixed point: twice the lanes of single precision. */
#ifndef CVL_KERNELS_LINES_FIXED_H
#define CVL_KERNELS_LINES_FIXED_H

#include "kernels/lines/sums.h"

/* Of a byte as it is loaded: the most that leaves room to add two. */
#define CVL_BYTE_FRACTION_BITS 6

typedef struct cvl_fixed_kernels {
    /* As their namesakes in kernels/io/convert.h, from u8 or i8. */
    void (*load)(convolo_storage storage, void *to, const void *from, int64_t count);
    void (*fill)(const double pair[2], void *to, int64_t count);
    /* Weights are fractions of 2^15, and each product is rounded. */
    cvl_line_kernel sum;
    /* Likewise, but rounds off the fraction and saturates into exactly `count` integers of 8 or 16 bits. */
    void (*sum_and_store)(const cvl_line_sum *sum, convolo_storage storage, int fraction_bits);
} cvl_fixed_kernels;

CVL_DECLARE_KERNELS(cvl_fixed_kernels)

#endif

/* The line filters on bytes, in 16-bit fixed point: twice the lanes of single precision. */
#ifndef CVL_KERNELS_LINES_FIXED_H
#define CVL_KERNELS_LINES_FIXED_H

#include "kernels/lines/sums.h"

/* Of a byte as it is loaded: the most that leaves room to add two. */
#define CVL_BYTE_FRACTION_BITS 6

/* How sums are written: as they are; or rounded and saturated into integers of 8 or 16 bits. */
typedef struct cvl_fixed_store {
    convolo_storage storage; /* native: as they are */
    int16_t fraction_bits;   /* 1 to 14 */
    bool has_ties;           /* the sums are exact, and may lie halfway between two counts */
} cvl_fixed_store;

/* 16 bits hold the sum of so many bytes. */
#define CVL_WIDEST_FIXED_WINDOW 255

/* A box across lines of bytes as they are loaded. Their sum is exact, so it may run. */
typedef struct cvl_fixed_window {
    void *total;    /* in counts */
    void *mean;     /* the total over 2^scale_bits, in fixed point and rounded down */
    int scale_bits; /* at most 8 */
    bool is_signed;
    int64_t count;
} cvl_fixed_window;

/* Only the tables of CONVOLO_F32 are filled. */
typedef struct cvl_fixed_kernels {
    /* As their namesakes in kernels/io/convert.h, from u8 or i8. */
    void (*load)(convolo_storage storage, void *to, const void *from, int64_t count);
    void (*fill)(const double pair[2], void *to, int64_t count);
    /* Weights are fractions of 2^15, and each product is rounded. It does not accumulate. With one phase, the last
       vectors move back to end with the line, so the count must be whole periods of the lanes' weights. */
    void (*sum)(const cvl_line_sum *sum, cvl_fixed_store store);
    /* As in boxes.h. Each half of the mean is rounded. */
    void (*average_four)(void *to, const void *from, int64_t spacing, int64_t count);
    /* `leaving` may be NULL. */
    void (*slide)(const cvl_fixed_window *window, const void *entering, const void *leaving);
} cvl_fixed_kernels;

CVL_DECLARE_KERNELS(cvl_fixed_kernels)

#endif

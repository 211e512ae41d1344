/* The steps of a box filter. None subtracts, so a sample reaches only the sums of its own windows. Each scales by a
   power of 2, which is exact, so that the sums cannot overflow. Lines are padded to whole vectors. */
#ifndef CVL_KERNELS_LINES_BOXES_H
#define CVL_KERNELS_LINES_BOXES_H

#include "kernels/dispatch.h"

typedef struct cvl_box_kernels {
    /* to[i] = the mean of from[i], from[i + spacing], and the next two; it may work in place */
    void (*average_four)(void *to, const void *from, int64_t spacing, int64_t count);
    /* line = scale * line + later, which may be NULL */
    void (*extend_suffix)(void *line, const void *later, double scale, int64_t count);
    /* prefix = scale * newest + prefix, or without it if `starts`; then suffix += prefix */
    void (*extend_prefix)(void *suffix, void *prefix, const void *newest, double scale, bool starts, int64_t count);
    /* In place: data[i] = scale * the sum of `taps` samples, `spacing` apart, which is a multiple of two vectors. It
       reads up to `spacing` further than that needs. */
    void (*sum_windows)(void *data, int64_t spacing, int64_t taps, double scale, int64_t count);
} cvl_box_kernels;

CVL_DECLARE_KERNELS(cvl_box_kernels)

#endif

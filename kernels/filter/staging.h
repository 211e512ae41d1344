/* Rearranges gathered input, so that the filter kernels see only real weights and unit strides. */
#ifndef CVL_KERNELS_FILTER_STAGING_H
#define CVL_KERNELS_FILTER_STAGING_H

#include "kernels/filter/job.h"

/* Counts and strides are in reals. Buffers are processed in whole vectors. */
typedef struct cvl_staging_kernels {
    /* to[phase * phase_stride + i] = from[i * phases + phase], for i < count. Reads up to a vector further. */
    void (*deinterleave)(const void *from, int64_t phases, int64_t count, void *to, int64_t phase_stride);
    /* In each of `count` cache lines, real i becomes the one that was at source[i]. */
    void (*permute_lines)(void *lines, int64_t count, const int32_t *source);
    /* to = i * from, on (real, imaginary) pairs. Then w * x is re(w) * from + im(w) * to. */
    void (*times_i)(const void *from, int64_t count, void *to);
    /* Zeroes each row from the vector that holds `first` to `end`, since rubbish in unused lanes could be subnormal and
       slow. */
    void (*clear_ends)(void *rows, int64_t count, int64_t pitch, int64_t first, int64_t end);
} cvl_staging_kernels;

CVL_DECLARE_KERNELS(cvl_staging_kernels)

#endif

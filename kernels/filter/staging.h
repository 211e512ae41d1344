/* Rearranges gathered input, so that the filter kernels see only real weights and unit strides. */
#ifndef CVL_KERNELS_FILTER_STAGING_H
#define CVL_KERNELS_FILTER_STAGING_H

#include "kernels/filter/job.h"
#include "kernels/tile.h"

#define CVL_ZERO_LINE INT64_MIN

/* Counts and strides are in reals. Buffers are processed in whole vectors. */
typedef struct cvl_staging_kernels {
    /* The tile gather for dense rows, which is several times faster on short ones: it maps the ends once for all rows,
       and writes whole vectors. It zeroes each row on to `end`, and may do so for under a vector before and after.
       False, with nothing done, for strided rows and wide borders. */
    bool (*gather_rows)(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer, int64_t end);
    /* to[phase * phase_stride + i] = from[i * phases + phase], for i < count. Reads up to a vector further. */
    void (*deinterleave)(const void *from, int64_t phases, int64_t count, void *to, int64_t phase_stride);
    /* In each of `count` cache lines, real i becomes the one that was at source[i]. */
    void (*permute_lines)(void *lines, int64_t count, const int32_t *source);
    /* to = i * from, on (real, imaginary) pairs. Then w * x is re(w) * from + im(w) * to. */
    void (*times_i)(const void *from, int64_t count, void *to);
    /* Zeroes each row from the vector that holds `first` to `end`, since rubbish in unused lanes could be subnormal and
       slow. */
    void (*clear_ends)(void *rows, int64_t count, int64_t pitch, int64_t first, int64_t end);
    /* lines[i] = base + offsets[i] bytes, or `zeros` for CVL_ZERO_LINE. */
    void (*point_lines)(const void **lines, int64_t count, const void *base, const int64_t *offsets, const void *zeros);
    /* Orders stores that bypassed the cache before later ones. */
    void (*fence)(void);
} cvl_staging_kernels;

CVL_DECLARE_KERNELS(cvl_staging_kernels)

#endif

/* The adapter's loops: for missing values, exact sums, and activations in place. */
#ifndef CVL_KERNELS_ADAPTER_BUFFERS_H
#define CVL_KERNELS_ADAPTER_BUFFERS_H

#include "kernels/dispatch.h"

/* Counts are of reals. Buffers are padded to whole vectors, and the padding may be written. */
typedef struct cvl_buffer_kernels {
    void (*add)(void *total, const void *more, int64_t count);

    /* Replaces NaN with 0, and writes a mask of 1 for the other samples. Says whether there was one. */
    bool (*split_missing)(void *samples, void *mask, int64_t count);
    /* The first index from `first` (0 to `count`) on whose share is smaller in size than `level`; or `count`. */
    int64_t (*find_weak)(const void *shares, int64_t first, int64_t count, double level);
    /* Where a window holds no valid sample, makes its sum NaN and its share 1. */
    void (*settle_empty)(void *sums, void *shares, const void *valid, int64_t count);
    void (*divide)(void *sums, const void *shares, int64_t count);

    /* The largest size below 2^53. *has_rest: whether any sample is beyond that, not whole, or NaN. */
    double (*survey)(void *samples, int64_t count, bool *has_rest);
    /* Moves the whole multiples of `unit`, a power of 2, out of samples below 2^53, and writes how many each had. */
    void (*take_limb)(void *samples, void *limb, int64_t count, double unit);
    /* high + low += unit * the nearest whole numbers to `sums`, with no rounding error. `unit` is a power of 2. */
    void (*add_limb)(void *high, void *low, const void *sums, int64_t count, double unit);
    /* low += unit * sums */
    void (*add_rest)(void *low, const void *sums, int64_t count, double unit);

    /* The problem's activation and clamp, on a run of y: there is no padding. */
    void (*activate)(const cvl_problem *problem, void *values, int64_t count);
} cvl_buffer_kernels;

CVL_DECLARE_KERNELS(cvl_buffer_kernels)

#endif

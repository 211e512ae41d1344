/* The inner loop of the direct sum for any problem. */
#ifndef CVL_KERNELS_PLAIN_H
#define CVL_KERNELS_PLAIN_H

#include "kernels/dispatch.h"

/* Bytes that the loops take at a time. Buffers are read and written in whole multiples of it. */
#define CVL_PLAIN_BLOCK_BYTES 256

typedef struct cvl_plain_kernels {
    /* sums[i] += sum over k < taps of w[k * w_stride] * window[i + k * tap_step], for i < count; in elements. */
    void (*add_taps)(bool is_complex, void *sums, const void *window, int64_t count, const void *w, int64_t w_stride,
                     int64_t taps, int64_t tap_step);
    /* total += partial, and partial = 0. */
    void (*flush)(void *total, void *partial, int64_t reals);
} cvl_plain_kernels;

CVL_DECLARE_KERNELS(cvl_plain_kernels)

#endif

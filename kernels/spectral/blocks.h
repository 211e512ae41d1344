/* What surrounds a transform: moving kernels into its arrays, and products of spectra. */
#ifndef CVL_KERNELS_SPECTRAL_BLOCKS_H
#define CVL_KERNELS_SPECTRAL_BLOCKS_H

#include "kernels/dispatch.h"

/* Tap k of an axis goes to position k - shift, modulo the length. Distances are in reals. */
typedef struct cvl_kernel_layout {
    int64_t length[CVL_AXES], shift[CVL_AXES], stride[CVL_AXES];
    int64_t imaginary; /* from a real part to its imaginary part */
    int folded_axis;   /* there, taps that wrap change their sign, and the second half lies at `imaginary` */
} cvl_kernel_layout;

typedef struct cvl_block_kernels {
    /* Writes the conjugates of one plain kernel's taps, times `scale`, into zeroed memory. */
    void (*place_kernel)(const cvl_problem *problem, const cvl_kernel_layout *layout, const void *taps, double scale,
                         void *to);

    /* sum = a * conj(b), or that is added to it, for `count` interleaved complex numbers. */
    void (*multiply)(const void *a, const void *b, int64_t count, bool add, void *sum);
} cvl_block_kernels;

CVL_DECLARE_KERNELS(cvl_block_kernels)

#endif

/* What surrounds a transform: moving blocks and kernels in and out of its arrays, and products of spectra. */
#ifndef CVL_KERNELS_SPECTRAL_BLOCKS_H
#define CVL_KERNELS_SPECTRAL_BLOCKS_H

#include "kernels/tile.h"

/* Dense arrays of these lengths, aligned, with a vector of slack after each. A real problem has only `re`. Either the
   last length is a multiple of the lanes, or each element is a vector of channels. */
typedef struct cvl_planes {
    void *re, *im;
    int64_t length[CVL_AXES];
} cvl_planes;

/* Tap k of an axis goes to position k - shift, modulo the length. Distances are in reals. */
typedef struct cvl_kernel_layout {
    int64_t length[CVL_AXES], shift[CVL_AXES], stride[CVL_AXES];
    int64_t imaginary; /* from a real part to its imaginary part */
    int folded_axis;   /* there, taps that wrap change their sign, and the second half lies at `imaginary` */
} cvl_kernel_layout;

/* The tile's strides count the planes' elements. Loads fill the rest of the planes with zeros. */
typedef void cvl_load_planes(const cvl_problem *problem, const cvl_tile *tile, const void *x, const cvl_planes *planes);
/* Applies the epilogue. False if a sum was not finite, after which y's tile holds rubbish. */
typedef bool cvl_store_planes(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes,
                              const void *bias, void *y);

typedef struct cvl_block_kernels {
    /* One channel, of any layout. */
    cvl_load_planes *load_rows;
    cvl_store_planes *store_rows;
    /* Up to a vector of channels, adjacent in x and y. */
    cvl_load_planes *load_channels;
    cvl_store_planes *store_channels;
    /* Writes the conjugates of one plain kernel's taps, times `scale`, into zeroed memory. */
    void (*place_kernel)(const cvl_problem *problem, const cvl_kernel_layout *layout, const void *taps, double scale,
                         void *to);

    /* For interleaved complex arrays, in counts of complex numbers. */
    void (*zip)(const void *re, const void *im, int64_t count, void *pairs);
    void (*unzip)(const void *pairs, int64_t count, void *re, void *im);
    /* sum = a * conj(b), or that is added to it */
    void (*multiply)(const void *a, const void *b, int64_t count, bool add, void *sum);
} cvl_block_kernels;

CVL_DECLARE_KERNELS(cvl_block_kernels)

#endif

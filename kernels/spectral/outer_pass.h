/* The lane FFT's first and last pass on a real block, straight from x and straight to y. */
#ifndef CVL_KERNELS_SPECTRAL_OUTER_PASS_H
#define CVL_KERNELS_SPECTRAL_OUTER_PASS_H

#include "kernels/io/planes.h"
#include "kernels/spectral/lane_fft.h"

/* A real block is twice as long as its planes on the folded axis, which the first stage must split. */
typedef struct cvl_folded_block {
    int folded_axis;
    int64_t length[CVL_AXES]; /* in vectors */
    cvl_vector_box box;
} cvl_folded_block;

typedef struct cvl_outer_kernels {
    /* Raises the top to what it reads; with separate lanes, that of each. */
    void (*first_pass)(const cvl_lane_fft *fft, const cvl_folded_block *x, void *re, void *im, double *tops,
                       cvl_prefetch_list *ahead);
    /* Zeroes the sums between -floor and 0 (`floors` is a vector), and adds the bias: one real or, with separate lanes,
       a vector; or NULL. */
    void (*last_pass)(const cvl_lane_fft *fft, const void *re, const void *im, const void *floors, const void *bias,
                      const cvl_folded_block *y, cvl_prefetch_list *ahead);
} cvl_outer_kernels;

CVL_DECLARE_KERNELS(cvl_outer_kernels)

#endif

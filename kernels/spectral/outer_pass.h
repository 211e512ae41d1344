/* The lane FFT's first and last pass on a real block, straight from x and straight to y. */
#ifndef CVL_KERNELS_SPECTRAL_OUTER_PASS_H
#define CVL_KERNELS_SPECTRAL_OUTER_PASS_H

#include "kernels/spectral/lane_fft.h"

/* A real block as an array of whole vectors, twice as long as its planes on the folded axis, which the first stage
   must split. Places from `low` to `high` are in memory; the rest are zeros, or outputs that nobody wants. */
typedef struct cvl_vector_box {
    int folded_axis;
    int64_t length[CVL_AXES], low[CVL_AXES], high[CVL_AXES];
    uintptr_t origin;         /* where place 0 would be */
    int64_t stride[CVL_AXES]; /* in bytes */
} cvl_vector_box;

typedef struct cvl_outer_kernels {
    void (*first_pass)(const cvl_lane_fft *fft, const cvl_vector_box *x, void *re, void *im, cvl_prefetch *ahead);
    /* Adds the bias, which is one real or, with separate lanes, a vector; or NULL. False if a sum was not finite. */
    bool (*last_pass)(const cvl_lane_fft *fft, const void *re, const void *im, const void *bias,
                      const cvl_vector_box *y, cvl_prefetch *ahead);
} cvl_outer_kernels;

CVL_DECLARE_KERNELS(cvl_outer_kernels)

#endif

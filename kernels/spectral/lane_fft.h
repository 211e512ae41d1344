/* The lane FFT: the transform behind FFT convolution and streams. It has up to three axes, works in place, and leaves
   its frequencies in no useful order, since a product of spectra needs none.

   The data is two dense planes, of real and of imaginary parts. A point is one vector of each plane.

   Take a block of n points as the coefficients of a polynomial modulo z^n - c. A stage of radix r splits it into its r
   remainders modulo z^(n/r) - d, one for each r-th root d of c. To do so it multiplies the j-th of the block's r parts
   by the j-th power of one such root (the twiddles), and takes a DFT of length r across the parts. The twiddles depend
   on c alone, so a whole block shares them, and every axis takes the same code. Blocks of length 1 are the spectrum.

   The lanes hold either separate transforms, or neighbours on the last axis. In the second case the stages end with
   blocks of one vector, which kernels/spectral/within_lanes.h splits further. */
#ifndef CVL_KERNELS_SPECTRAL_LANE_FFT_H
#define CVL_KERNELS_SPECTRAL_LANE_FFT_H

#include "kernels/io/prefetch.h"

#define CVL_MAX_STAGES 24

typedef struct cvl_lane_stage {
    int radix;
    int64_t span;         /* points in each block that it makes */
    int64_t period;       /* blocks after which its twiddles repeat */
    const void *twiddles; /* radix - 1 complex numbers for each block; NULL if all are 1 */
} cvl_lane_stage;

typedef struct cvl_lane_fft {
    int64_t points;
    int stage_count;
    int leaf_stage;        /* earlier stages run depth first; from here on a block stays in the first cache */
    int64_t leaf_points;   /* in such a block */
    bool fuses_last_stage; /* with the product: see cvl_lane_can_fuse */
    cvl_lane_stage stage[CVL_MAX_STAGES];
    /* NULL for separate lanes. Otherwise, for each group of points, the twiddles of the steps within its vectors. */
    const void *lane_twiddles;
    int64_t lane_period; /* groups after which they repeat */
} cvl_lane_fft;

/* The steps within vectors work on a group of this many points. They split each vector by the outer radix, and then by
   the size of the group. */
static inline int64_t cvl_lane_group(int64_t lanes) { return cvl_min(lanes, 4); }
static inline int64_t cvl_lane_outer_radix(int64_t lanes) { return lanes / cvl_lane_group(lanes); }
static inline int64_t cvl_lane_outer_twiddles(int64_t lanes) { return lanes == 16 ? 3 : lanes == 8 ? 2 : 0; }

/* Whether there is a kernel that does a last stage, the product and the way back without leaving the registers. */
static inline bool cvl_lane_can_fuse(int radix, bool twiddled, bool separate_lanes, int64_t lanes, int registers) {
    if (separate_lanes)
        return twiddled && radix >= 4 && radix <= 8 && radix != 7;
    return lanes >= 4 && (radix == 4 || (radix == 8 && registers >= 32));
}

/* Passes that the caller runs itself: see kernels/spectral/outer_pass.h. */
enum { CVL_OMIT_FIRST_PASS = 1, CVL_OMIT_LAST_PASS = 2 };

/* All arrays are aligned to a vector. A spectrum is `points` pairs of a real and an imaginary vector. Nothing is
   scaled, and the planes are overwritten. */
typedef struct cvl_lane_kernels {
    void (*forward)(const cvl_lane_fft *fft, void *re, void *im, void *spectrum);
    void (*inverse)(const cvl_lane_fft *fft, const void *spectrum, void *re, void *im);
    /* The planes become inverse(forward(planes) * conj(spectrum)). Meanwhile it prefetches ahead[0] on the way forward
       and ahead[1] on the way back, at their pace for each point of each pass. */
    void (*correlate)(const cvl_lane_fft *fft, void *re, void *im, const void *spectrum, unsigned omitted,
                      cvl_prefetch_list ahead[2]);
    /* sum = the sum of a[i] * conj(b[i]) over `count` consecutive spectra of each */
    void (*sum_products)(int64_t points, int64_t count, const void *a, const void *b, void *sum);
} cvl_lane_kernels;

CVL_DECLARE_KERNELS(cvl_lane_kernels)

#endif

/* The project's own FFT for convolution: up to three axes, in place, with its frequencies in no useful order.

   The data is two dense planes, of real and of imaginary parts; a point is one vector of each. A stage splits each
   block, a polynomial modulo z^n - c, into `radix` smaller ones, so that a whole block shares its twiddles and every
   axis takes the same passes. The lanes hold either separate transforms, or neighbours on the last axis, which the
   last steps then split by shuffles. */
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
    /* For lanes within the transform, else NULL. Each group of points has the complex vectors that split_lanes uses. */
    const void *lane_twiddles;
    int64_t lane_period; /* groups after which they repeat */
} cvl_lane_fft;

/* Lanes are split among this many points at a time: first by the outer radix, then by the group's own size. */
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
    /* The planes become inverse(forward(planes) * conj(spectrum)). Each point of each pass is a step of the lists. */
    void (*correlate)(const cvl_lane_fft *fft, void *re, void *im, const void *spectrum, unsigned omitted,
                      cvl_prefetch_list ahead[2]);
    /* sum = the sum of a[i] * conj(b[i]) over `count` consecutive spectra of each */
    void (*sum_products)(int64_t points, int64_t count, const void *a, const void *b, void *sum);
} cvl_lane_kernels;

CVL_DECLARE_KERNELS(cvl_lane_kernels)

#endif

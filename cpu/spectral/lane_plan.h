/* Plans for the lane FFT: its stages and twiddles. */
#ifndef CVL_CPU_SPECTRAL_LANE_PLAN_H
#define CVL_CPU_SPECTRAL_LANE_PLAN_H

#include "kernels/spectral/lane_fft.h"

#define CVL_NO_AXIS (-1)

typedef struct cvl_lane_shape {
    convolo_type type;        /* gives the precision */
    int64_t length[CVL_AXES]; /* of the complex array, in C order; no prime factor above 7 */
    /* The outermost axis of a real array, or CVL_NO_AXIS. That axis is transformed modulo z^n - i rather than z^n - 1.
       With a real array's first half in the real plane and its second half in the imaginary one, a product of spectra
       is then the real convolution of length 2n, in which what wraps around changes its sign. */
    int folded_axis;
    /* Whether each lane is a transform of its own. If not, the last length is a multiple of the lanes, and the whole
       array a multiple of cvl_lane_group vectors. */
    bool separate_lanes;
} cvl_lane_shape;

/* The counted work of one point, a real and an imaginary vector, in a pass. */
double cvl_lane_pass_butterflies(int radix, bool twiddled);

/* Fills in all but the twiddles; false if the shape breaks the rules above. */
bool cvl_lane_fft_outline(const cvl_lane_shape *shape, cvl_lane_fft *fft);
/* One allocation: release it with cvl_free. The inverse of the forward transform multiplies by the lengths' product. */
convolo_status cvl_lane_fft_create(const cvl_lane_shape *shape, cvl_lane_fft **fft);

#endif

/* The steps that make other transforms out of a Fourier transform. Strides count reals. */
#ifndef CVL_KERNELS_TRANSFORM_TWISTS_H
#define CVL_KERNELS_TRANSFORM_TWISTS_H

#include "kernels/dispatch.h"

#define CVL_MAX_MATRIX 24

/* One real for each point of each transform. Without data it reads as 0, and is not written. */
typedef struct cvl_strand {
    void *data;
    int64_t stride, distance; /* between points, and between transforms */
} cvl_strand;

/* Reads two strands as the parts of complex numbers, multiplies those by their points' weights, and writes the parts to
   two other strands, each times its own scale. Vectors run along whichever of the points and the transforms lie
   closer, and are fast where a strand is dense in either direction, or the two interleave. */
typedef struct cvl_twist {
    int64_t points, count;
    cvl_strand from[2], to[2]; /* which do not overlap */
    const void *weights[2];    /* dense real parts and imaginary parts; NULL: 1 */
    double scale[2];
} cvl_twist;

typedef struct cvl_twist_kernels {
    void (*twist)(const cvl_twist *twist);
    /* to[k] = the sum of matrix[j][k] * from[j], for up to CVL_MAX_MATRIX reals. The matrix's rows are padded with
       zeros to whole vectors, and to a multiple of 4. Either both strides or both distances are 1. May be in place. */
    void (*multiply)(int64_t n, const void *matrix, int64_t count, cvl_strand from, cvl_strand to);
} cvl_twist_kernels;

static inline int64_t cvl_matrix_stride(int64_t n, int64_t lanes) { return cvl_round_up(n, cvl_max(lanes, 4)); }

CVL_DECLARE_KERNELS(cvl_twist_kernels)

#endif

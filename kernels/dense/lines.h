/* Short transforms along one axis of a tile. Every element is a whole vector, whose lanes are independent. */
#ifndef CVL_KERNELS_DENSE_LINES_H
#define CVL_KERNELS_DENSE_LINES_H

#include "core/winograd_points.h"
#include "kernels/dense/gemm.h"
#include "kernels/dispatch.h"

#define CVL_MAX_FOURIER_LINE 64
#define CVL_MAX_COMPLEX_LINE 32

/* count[0] x count[1] lines. Strides are in reals. A line may be transformed in place. */
typedef struct cvl_lines {
    int64_t count[2], from_step[2], to_step[2];
    int64_t from_stride, to_stride; /* between a line's elements */
    int64_t imaginary;              /* from a complex element's real part */
    int kept;                       /* how many taps are read, or outputs written: at least 1, and below the length */
    /* Or NULL. For an output transform or a real inverse that writes y itself, whose epilogue only activates. */
    const cvl_gemm_finish *finish;
} cvl_lines;

typedef void (*cvl_line_transform)(const cvl_lines *lines, const void *from, void *to);

/* By the number of points, from 3 up. F(m, r) has m + r - 1 of them. */
typedef struct cvl_winograd_kernels {
    cvl_line_transform input[CVL_MAX_WINOGRAD_LINE + 1];
    cvl_line_transform weights[CVL_MAX_WINOGRAD_LINE + 1];
    cvl_line_transform output[CVL_MAX_WINOGRAD_LINE + 1];
} cvl_winograd_kernels;

/* By length; NULL where there is none. Nothing is normalised. A real line's spectrum takes the line's own room, as
   X[0], X[n/2], re X[1], im X[1], re X[2], ... Exchanging the parts of a complex line inverts its transform. */
typedef struct cvl_fourier_kernels {
    cvl_line_transform real_forward[CVL_MAX_FOURIER_LINE + 1];
    cvl_line_transform real_inverse[CVL_MAX_FOURIER_LINE + 1];
    cvl_line_transform complex_forward[CVL_MAX_COMPLEX_LINE + 1];
} cvl_fourier_kernels;

CVL_DECLARE_KERNELS(cvl_winograd_kernels)
CVL_DECLARE_KERNELS(cvl_fourier_kernels)

#endif

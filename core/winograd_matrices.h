/* Winograd's three matrices, written out. The GPU multiplies by them; the CPU's kernels apply them in factors. */
#ifndef CVL_CORE_WINOGRAD_MATRICES_H
#define CVL_CORE_WINOGRAD_MATRICES_H

#include "core/winograd_points.h"

typedef enum cvl_winograd_operand {
    CVL_WINOGRAD_INPUT,
    CVL_WINOGRAD_WEIGHTS,
    CVL_WINOGRAD_OUTPUT
} cvl_winograd_operand;

typedef struct cvl_winograd_matrix {
    double at[CVL_MAX_WINOGRAD_LINE][CVL_MAX_WINOGRAD_LINE]; /* 0 beyond its rows and columns */
} cvl_winograd_matrix;

/* For a line of n points: n by n for the input, n by `taps` for the weights, and n + 1 - `taps` by n for the output. */
cvl_winograd_matrix cvl_winograd_matrix_of(cvl_winograd_operand operand, int n, int taps);

#endif

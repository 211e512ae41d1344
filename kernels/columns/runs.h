/* Moves between an image and a matrix that has a row for each pixel's window: im2col, and its adjoint. */
#ifndef CVL_KERNELS_COLUMNS_RUNS_H
#define CVL_KERNELS_COLUMNS_RUNS_H

#include "kernels/dispatch.h"

/* Row i of the matrix starts at i * pitch, and holds `runs` runs of `length` reals, end to end. In the image, its run j
   starts at pixel_at[i] + run_at[j]. Whole vectors are moved, so both need 64 bytes of slack at their ends. */
typedef struct cvl_window_matrix {
    int64_t pixels, runs, length, pitch;
    const int64_t *pixel_at, *run_at;
} cvl_window_matrix;

typedef struct cvl_column_kernels {
    /* What follows a row's runs is spoiled. */
    void (*collect)(const cvl_window_matrix *columns, const void *image, void *matrix);
    /* image += matrix. Windows may overlap. */
    void (*scatter)(const cvl_window_matrix *columns, const void *matrix, void *image);
} cvl_column_kernels;

CVL_DECLARE_KERNELS(cvl_column_kernels)

#endif

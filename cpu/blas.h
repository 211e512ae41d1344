/* The OpenBLAS adapter. */
#ifndef CVL_CPU_BLAS_H
#define CVL_CPU_BLAS_H

#include "convolo.h"

#include <stdbool.h>

/* BLAS counts in 32 bits. */
#define CVL_BLAS_MOST INT32_MAX

/* Row-major, with `stride` elements between rows as stored. */
typedef struct cvl_matrix {
    const void *data;
    int64_t stride;
    bool transposed;
} cvl_matrix;

/* OpenBLAS's thread count is the process's, so the library reads it and never sets it. */
int cvl_blas_threads(void);

/* product = a * b, where a is rows by depth and b is depth by columns. The product is dense. */
void cvl_blas_multiply(convolo_type type, int64_t rows, int64_t columns, int64_t depth, cvl_matrix a, cvl_matrix b,
                       void *product);

#endif

/* The OpenBLAS adapter. Each product runs on the thread that asks for it, so there is no second pool of threads. */
#ifndef CVL_CPU_BLAS_H
#define CVL_CPU_BLAS_H

#include "convolo.h"

#include <stdbool.h>

/* BLAS counts in 32 bits. */
#define CVL_BLAS_MOST INT32_MAX
/* OpenBLAS has buffers for a fixed number of callers, which is at least 50. */
#define CVL_BLAS_MOST_CALLERS 48

/* Row-major, with `stride` elements between rows as stored. */
typedef struct cvl_matrix {
    const void *data;
    int64_t stride;
    bool transposed;
} cvl_matrix;

/* Why OpenBLAS cannot serve that many threads, as far as is known without loading it; or NULL. */
const char *cvl_blas_objection(int threads);
convolo_status cvl_blas_load(void);

/* Products may be asked for only between these, by as many threads as *callers is lowered to. */
convolo_status cvl_blas_enter(int *callers);
void cvl_blas_leave(int callers);

/* product = a * b, where a is rows by depth and b is depth by columns. The product is dense. */
void cvl_blas_multiply(convolo_type type, int64_t rows, int64_t columns, int64_t depth, cvl_matrix a, cvl_matrix b,
                       void *product);

#endif

/* Batched matrix products through cuBLAS, in the type's own precision. */
#ifndef CVL_GPU_BLAS_H
#define CVL_GPU_BLAS_H

#include "gpu/algorithm.h"

/* Each call brings its own scratch memory, so that results do not depend on what other streams are doing. This is
   the least; it lies last in the workspace, so that cvl_gpu_blas_more_scratch can extend it. */
#define CVL_GPU_BLAS_SCRATCH_BYTES 32768

/* `count` dense row-major products, one after another in each array: c (rows x columns) = a (rows x depth) * b. */
typedef struct cvl_gpu_product {
    int64_t count, rows, columns, depth;
    const void *a, *b;
    void *c, *scratch;
} cvl_gpu_product;

/* As cvl_gpu_refusal, and why cuBLAS cannot be loaded or trusted with sums of that depth. */
const char *cvl_gpu_blas_refusal(const cvl_problem *problem, const cvl_constraints *constraints, int64_t depth);
/* An algorithm's `create`: the state is the current context's handle, which all its plans share for good. */
convolo_status cvl_gpu_blas_create(const cvl_problem *problem, const int32_t *parameters, void **state);
size_t cvl_gpu_blas_more_scratch(const void *state, size_t room);
convolo_status cvl_gpu_multiply(const cvl_gpu_job *job, const cvl_gpu_product *product);

#endif

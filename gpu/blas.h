/* Batched matrix products through cuBLAS. */
#ifndef CVL_GPU_BLAS_H
#define CVL_GPU_BLAS_H

#include "gpu/matrices.h"
#include "gpu/shortlist.h"

/* Each call brings its own scratch memory, so that results do not depend on what other streams are doing. This is
   the least; it lies last in the workspace, so that cvl_gpu_blas_more_scratch can extend it. */
#define CVL_GPU_BLAS_SCRATCH_BYTES 32768

/* `count` products c (rows x columns) = a (rows x depth) * b, summed in the problem's precision. */
typedef struct cvl_gpu_product {
    int64_t count, rows, columns, depth;
    convolo_storage format; /* of a and b: native, or a 16-bit float beside single precision */
    bool allows_tf32, accumulates;
    cvl_gpu_matrix a, b, c;
    void *scratch;
} cvl_gpu_product;

/* The shortlist's refusal, or why cuBLAS cannot be loaded or trusted with sums of that depth. */
const char *cvl_gpu_blas_refusal(const cvl_gpu_shortlist *shortlist, int64_t depth);
/* How many of `total` columns to take in each round, a multiple of CVL_GPU_PITCH_UNIT, if that many take `unit_bytes`.
   They stay within `most_bytes`, and within what the budget leaves beside the scratch memory and `fixed_bytes`. */
int64_t cvl_gpu_blas_round(const cvl_gpu_shortlist *shortlist, int64_t total, size_t unit_bytes, size_t fixed_bytes,
                           size_t most_bytes);
void cvl_gpu_add_product(cvl_estimate *estimate, convolo_type type, const cvl_gpu_product *m);
/* An algorithm's `create`: the state is the current context's handle, which all its plans share for good. */
convolo_status cvl_gpu_blas_create(const cvl_problem *problem, const int32_t *parameters, void **state);
size_t cvl_gpu_blas_more_scratch(const void *state, size_t room);
convolo_status cvl_gpu_multiply(const cvl_gpu_job *job, const cvl_gpu_product *product);

#endif

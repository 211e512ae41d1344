/* The two ends of a matrix product: a problem's samples as matrices, and the epilogue on its sums. */
#ifndef CVL_GPU_MATRICES_H
#define CVL_GPU_MATRICES_H

#include "gpu/algorithm.h"

/* Tensor cores want each row to start at a whole vector, in any format. */
#define CVL_GPU_PITCH_UNIT 8

/* One of a batch of matrices. Its rows lie `pitch` apart, or if it is `transposed` its columns do. */
typedef struct cvl_gpu_matrix {
    const void *data;
    int64_t pitch, batch_stride;
    bool transposed;
} cvl_gpu_matrix;

static inline cvl_gpu_matrix cvl_gpu_transpose(cvl_gpu_matrix matrix) {
    matrix.transposed = !matrix.transposed;
    return matrix;
}

/* For slices of that many pixels, a multiple of CVL_GPU_PITCH_UNIT; they lie as suits x. Set the problem, the memory
   and the first pixel before a launch. */
cvl_gpu_columns cvl_gpu_lay_out_columns(const cvl_problem *problem, int64_t slices, int64_t pixels,
                                        convolo_storage format);
size_t cvl_gpu_columns_bytes(const cvl_problem *problem, const cvl_gpu_columns *columns);
/* Terms by pixels, for each slice and group. */
cvl_gpu_matrix cvl_gpu_columns_matrix(const cvl_gpu_columns *columns);
void cvl_gpu_add_columns(cvl_estimate *estimate, const cvl_problem *problem, const cvl_gpu_columns *columns);
convolo_status cvl_gpu_make_columns(const cvl_gpu_job *job, const cvl_gpu_columns *columns);

/* Each group's `splits` sums for that many pixels; they lie as suits y. With `stacked`, a group's splits are the rows
   of one matrix. Set the same before a launch. */
cvl_gpu_sums cvl_gpu_lay_out_sums(const cvl_problem *problem, int64_t splits, int64_t pixels, bool stacked);
size_t cvl_gpu_sums_bytes(const cvl_problem *problem, const cvl_gpu_sums *sums);
/* Output channels by pixels, for each group. */
cvl_gpu_matrix cvl_gpu_sums_matrix(const cvl_gpu_sums *sums);
void cvl_gpu_add_finish(cvl_estimate *estimate, const cvl_problem *problem, const cvl_gpu_sums *sums);
/* Adds up the splits of the first `pixels`, and applies the epilogue. */
convolo_status cvl_gpu_finish_sums(const cvl_gpu_job *job, cvl_gpu_sums sums, int64_t pixels);

#endif

/* Rough times on the GPU, in nanoseconds. */
#ifndef CVL_GPU_COST_H
#define CVL_GPU_COST_H

#include "core/algorithm.h"
#include "core/transform.h"
#include "gpu/driver.h"

/* A launch whose threads each issue that many instructions, and which moves that many bytes in all. */
void cvl_gpu_add_kernel(cvl_estimate *estimate, cvl_gpu_grid grid, double instructions, double bytes);
/* A call into cuBLAS or cuFFT. */
void cvl_gpu_add_library_call(cvl_estimate *estimate, double multiply_adds, double bytes);
/* Copies to and from the host. */
void cvl_gpu_add_transfers(cvl_estimate *estimate, double bytes);
void cvl_gpu_add_packing(cvl_estimate *estimate, int launches, double bytes);
void cvl_gpu_repeat_work(cvl_estimate *estimate, int64_t rounds);

/* The `count` of providers of transforms, on the GPU's arrays and on the host's. */
int64_t cvl_gpu_count_transform(const cvl_transform *transform, int threads, cvl_work *work);
int64_t cvl_gpu_count_transform_with_transfers(const cvl_transform *transform, int threads, cvl_work *work);

/* Issue slots that one real operation in the type's precision takes on this card, and one multiply-add of the type. */
double cvl_gpu_precision_cost(convolo_type type);
double cvl_gpu_arithmetic_cost(convolo_type type);
/* How much faster a matrix product runs on the card's tensor cores: in a 16-bit format, or else in TF32. */
double cvl_gpu_tensor_speed(convolo_storage format);
/* What lanes along the last axis pay for each element of x and y: a whole sector, unless neighbours share one. */
double cvl_gpu_row_traffic(const cvl_problem *problem);

#endif

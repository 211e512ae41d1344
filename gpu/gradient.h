/* The end of a weight gradient whose algorithm leaves partial sums of the weights', and none of the bias's. */
#ifndef CVL_GPU_GRADIENT_H
#define CVL_GPU_GRADIENT_H

#include "gpu/algorithm.h"

size_t cvl_gpu_bias_bytes(const cvl_problem *problem);
void cvl_gpu_add_gradient_finish(cvl_estimate *cost, const cvl_problem *problem, int64_t splits);
/* `partial` has the sums, their splits, their pitch and their order. `memory` has cvl_gpu_bias_bytes. */
convolo_status cvl_gpu_finish_gradient(const cvl_gpu_job *job, cvl_gpu_gradient_sums partial, void *memory);

#endif

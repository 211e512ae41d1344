/* Makes a GPU algorithm one of the tuner's. */
#ifndef CVL_GPU_WRAPPER_H
#define CVL_GPU_WRAPPER_H

#include "gpu/algorithm.h"

/* The problem that an algorithm gets. Staged arrays have lost their gaps. Where NaN is skipped, y is the wrapper's own
   and there is no epilogue. */
cvl_problem cvl_gpu_inner_problem(const cvl_problem *problem, const cvl_constraints *constraints);
/* Why no kernel can serve the problem, or NULL. */
const char *cvl_gpu_refusal(const cvl_problem *problem, const cvl_constraints *constraints);
/* The bytes that the workspace limit leaves for the algorithm's own workspace and packed weights. */
size_t cvl_gpu_budget(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                      const cvl_constraints *constraints);

void cvl_gpu_estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                      cvl_estimate *estimate);
convolo_status cvl_gpu_create(cvl_instance *instance);
convolo_status cvl_gpu_pack(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_gpu_run(const cvl_instance *instance, const cvl_call *call);
void cvl_gpu_destroy(void *state);

#define CVL_GPU_SHARED_MEMBERS                                                                         \
    .fixed_threads = true, .estimate = cvl_gpu_estimate, .create = cvl_gpu_create, .run = cvl_gpu_run, \
    .destroy = cvl_gpu_destroy
#define CVL_GPU_WRAPPER \
    CVL_GPU_SHARED_MEMBERS, .pack = cvl_gpu_pack, .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH | CVL_NEEDS_MASK
#define CVL_GPU_GRADIENT_WRAPPER CVL_GPU_SHARED_MEMBERS, .operation = CONVOLO_WEIGHT_GRADIENT

#endif

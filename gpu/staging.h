/* Copies a call's host arrays to the GPU's workspace, and its results back. */
#ifndef CVL_GPU_STAGING_H
#define CVL_GPU_STAGING_H

#include "core/algorithm.h"

/* The first four are the convolo_arrays. */
enum { CVL_GPU_BIAS = CONVOLO_ARRAY_RESIDUAL + 1, CVL_GPU_SCALE, CVL_GPU_ARRAYS };

typedef struct cvl_gpu_staging {
    size_t offset[CVL_GPU_ARRAYS], bytes;
} cvl_gpu_staging;

cvl_gpu_staging cvl_gpu_lay_out_staging(const cvl_problem *problem);
/* Staged arrays keep their order and lose their gaps. */
cvl_problem cvl_gpu_staged_problem(const cvl_problem *problem);

/* The caller's arrays; a gradient stands where its array does. NULL for those that the problem does not use. */
void cvl_gpu_list_arrays(const cvl_problem *problem, const cvl_call *call, const void *arrays[CVL_GPU_ARRAYS]);
/* `which` has a bit for each array. */
convolo_status cvl_gpu_upload(const cvl_problem *problem, const cvl_call *call, unsigned which);
convolo_status cvl_gpu_download(const cvl_problem *problem, const cvl_call *call, unsigned which);

#endif

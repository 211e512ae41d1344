/* How overlap-save cuts a problem into tiles. Its algorithms' first three parameters are the tile's lengths. */
#ifndef CVL_GPU_TILING_H
#define CVL_GPU_TILING_H

#include "gpu/algorithm.h"

/* The outputs that a circular convolution of that length gives along the axis; 0 if the kernel does not fit. */
int64_t cvl_gpu_tile_outputs(const cvl_axis *axis, int64_t length);
/* For lengths that all give outputs, and whose product is below 2^31. */
cvl_gpu_tiling cvl_gpu_tile(const cvl_problem *problem, const int32_t lengths[CVL_AXES]);

/* The guard's part of a round of loads whose gather and crop are separate kernels. Clear the surveys, gather, and then
   judge. */
size_t cvl_gpu_survey_bytes(const cvl_problem *problem, int64_t loads);
void cvl_gpu_add_judging(cvl_estimate *estimate, const cvl_problem *problem, const cvl_gpu_tiling *tiling,
                         int64_t loads);
convolo_status cvl_gpu_judge_tiles(const cvl_gpu_job *job, const cvl_gpu_tiling *tiling, cvl_gpu_survey *surveys,
                                   int first, int loads);

static inline int64_t cvl_gpu_tiles_in_load(const cvl_problem *p) { return cvl_is_complex(p->type) ? 1 : 2; }
static inline size_t cvl_gpu_point_bytes(const cvl_problem *p) { return 2 * cvl_real_bytes(p->type); }

#endif

/* This folder stands in for gpu/ in a build without CUDA. */
#ifndef CVL_GPU_ABSENT_REASON_H
#define CVL_GPU_ABSENT_REASON_H

static inline const char *cvl_gpu_absence(void) { return "this build has no CUDA support"; }

#endif

/* The work of FFTW's transforms. */
#ifndef CVL_CPU_TRANSFORM_FFTW_WORK_H
#define CVL_CPU_TRANSFORM_FFTW_WORK_H

#include "core/transform.h"

void cvl_count_fftw_work(const cvl_transform *transform, cvl_work *work);

#endif

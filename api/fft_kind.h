/* Transforms as a kind of problem for the tuner. A request's problem is a cvl_transform. */
#ifndef CVL_API_FFT_KIND_H
#define CVL_API_FFT_KIND_H

#include "api/fft_method.h"
#include "tune/report.h"

extern const cvl_kind cvl_transforms;

/* Both start zeroed. Destroy the runner and free the decision after a failure too. */
convolo_status cvl_fft_choose(const cvl_transform *transform, const convolo_options *options, cvl_fft_runner *runner,
                              cvl_decision **decision);

#endif

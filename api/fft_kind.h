/* Transforms as a kind of problem for the tuner. A request's problem is a cvl_transform. */
#ifndef CVL_API_FFT_KIND_H
#define CVL_API_FFT_KIND_H

#include "api/fft_method.h"
#include "tune/report.h"

extern const cvl_kind cvl_transforms;

/* Both start zeroed. Destroy the runner and free the decision after a failure too. */
convolo_status cvl_fft_choose(const cvl_transform *transform, const convolo_options *options, cvl_fft_runner *runner,
                              cvl_decision **decision);

/* ---- Between the kind and its trial ---- */

extern const cvl_trial_steps cvl_fft_trial;
/* Gives the candidate the threads and the workspace that its plan turns out to use. */
convolo_status cvl_fft_plan_candidate(const cvl_request *request, cvl_candidate *candidate, cvl_fft_runner *runner);
/* Hands over the very plan that was timed, and keeps its FFTW wisdom in the tuning. */
convolo_status cvl_fft_take_winner(cvl_trial *trial, int candidate, cvl_fft_runner *runner);

#endif

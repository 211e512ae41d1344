/* Plans and times a transform's candidates. */
#ifndef CVL_API_FFT_TRIAL_H
#define CVL_API_FFT_TRIAL_H

#include "api/fft_method.h"
#include "tune/trial.h"

extern const cvl_trial_steps cvl_fft_trial;
/* Gives the candidate the threads and the workspace that its plan turns out to use. */
convolo_status cvl_fft_plan_candidate(const cvl_request *request, cvl_candidate *candidate, cvl_fft_runner *runner);
/* Hands over the very plan that was timed, and keeps its FFTW wisdom in the tuning. */
convolo_status cvl_fft_take_winner(cvl_trial *trial, int candidate, cvl_fft_runner *runner);

#endif

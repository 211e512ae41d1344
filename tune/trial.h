/* Times any kind's candidates on its private arrays. */
#ifndef CVL_TUNE_TRIAL_H
#define CVL_TUNE_TRIAL_H

#include "tune/field.h"

struct cvl_trial {
    const cvl_request *request;
    cvl_field *field;
    double deadline; /* on the clock of cvl_now */
    double calls;    /* how many of the caller's calls one run stands for: 1, unless the kind's `begin` changes it */
    double patience; /* the seconds left for waiting on threads */
    void *state;     /* the kind's own */
};

static inline const cvl_backend *cvl_owner_of_arrays(const cvl_request *request) {
    return request->backends[request->constraints->memory == CONVOLO_MEMORY_GPU];
}

/* End it after a failure too. Ending a zeroed one does nothing. */
convolo_status cvl_trial_begin(cvl_trial *trial, const cvl_request *request, cvl_field *field, double seconds);
void cvl_trial_end(cvl_trial *trial);

/* For a candidate that is open. The first gives the time of all the repeats together. */
convolo_status cvl_time_runs(cvl_trial *trial, int candidate, int repeats, double *seconds);
convolo_status cvl_time_packing(cvl_trial *trial, int candidate, double *seconds);

#endif

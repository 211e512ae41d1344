/* The ways to compute a transform: each provider on the layout as it is, and some on a repacked copy. */
#ifndef CVL_API_FFT_METHOD_H
#define CVL_API_FFT_METHOD_H

#include "core/algorithm.h"
#include "core/transform.h"

#define CVL_FFT_METHODS 13

typedef struct cvl_fft_method {
    cvl_algorithm algorithm; /* first, so that a choice leads back to its method */
    const cvl_transform_provider *provider;
    bool repacks;
} cvl_fft_method;

extern const cvl_fft_method cvl_fft_methods[CVL_FFT_METHODS];

static inline const cvl_fft_method *cvl_fft_method_of(const cvl_choice *choice) {
    return (const cvl_fft_method *)choice->algorithm;
}

/* Why the method cannot serve the transform under these options, or NULL. May load the GPU's libraries. */
const char *cvl_fft_objection(const cvl_transform *transform, const convolo_options *options,
                              const cvl_fft_method *method);
/* Its work alone: only a plan knows its workspace. */
cvl_estimate cvl_fft_estimate(const cvl_transform *transform, const cvl_fft_method *method, int threads);

/* A method, planned. */
typedef struct cvl_fft_runner {
    const cvl_fft_method *method;
    void *plan;
    cvl_team team;
    size_t workspace_bytes;
    const cvl_transform *unscaled; /* the request's, if the provider leaves its scale to the runner */
} cvl_fft_runner;

/* Fails if it would exceed the workspace limit, and then leaves the runner zeroed. */
convolo_status cvl_fft_runner_create(cvl_fft_runner *runner, const cvl_transform *transform,
                                     const convolo_options *options, const cvl_fft_method *method, int threads);
/* Sets the call's team. */
convolo_status cvl_fft_runner_run(const cvl_fft_runner *runner, cvl_transform_call *call);
void cvl_fft_runner_destroy(cvl_fft_runner *runner);

#endif

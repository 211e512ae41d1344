/* What the public functions that tune have in common. */
#ifndef CVL_API_TUNING_H
#define CVL_API_TUNING_H

#include "tune/field.h"
#include "tune/store.h"

/* The CPU's, then the GPU's. */
extern const cvl_backend *const cvl_backends[CVL_BACKENDS];

/* The given tuning, or for NULL the process's own, which reads its files when it is first wanted. */
convolo_tuning *cvl_tuning_or_default(convolo_tuning *tuning);

static inline cvl_request cvl_request_of(const cvl_kind *kind, const void *problem, const convolo_options *options,
                                         const cvl_constraints *constraints) {
    return (cvl_request){kind, problem, constraints, options, cvl_backends, cvl_tuning_or_default(options->tuning)};
}

/* Hands FFTW the tuning's wisdom, before a stored choice is followed. */
convolo_status cvl_apply_wisdom(convolo_tuning *tuning);

/* Has FFTW measure as the options say, until cvl_end_learning or cvl_fftw_end_learning. */
void cvl_begin_learning(const convolo_options *options, double seconds);
/* Passes on the status of the planning, and after a success keeps its wisdom. */
convolo_status cvl_end_learning(convolo_tuning *tuning, convolo_status status);

#endif

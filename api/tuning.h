/* What the public functions that tune have in common. */
#ifndef CVL_API_TUNING_H
#define CVL_API_TUNING_H

#include "tune/field.h"
#include "tune/store.h"

/* The CPU's, then the GPU's. */
extern const cvl_backend *const cvl_backends[CVL_BACKENDS];

/* The given tuning, or for NULL the process's own, which reads its files when it is first wanted. */
convolo_tuning *cvl_tuning_or_default(convolo_tuning *tuning);

/* Hands FFTW the tuning's wisdom, before a stored choice is followed. */
convolo_status cvl_apply_wisdom(convolo_tuning *tuning);
/* Creates a measured winner. Any FFTW plans that it makes are measured too, and the tuning keeps their wisdom. */
convolo_status cvl_create_learning(cvl_instance **instance, const cvl_request *request, const cvl_choice *choice,
                                   convolo_tuning *tuning, double seconds);

/* Has FFTW measure as the options say, until cvl_fftw_end_learning. */
void cvl_begin_learning(const convolo_options *options, double seconds);

#endif

/* What the public functions that tune have in common. */
#ifndef CVL_API_TUNING_H
#define CVL_API_TUNING_H

#include "tune/field.h"
#include "tune/store.h"

/* The CPU's, then the GPU's. */
extern const cvl_backend *const cvl_backends[CVL_BACKENDS];

/* The given tuning, or for NULL the process's own, which reads its files when it is first wanted. */
convolo_tuning *cvl_tuning_or_default(convolo_tuning *tuning);

#endif

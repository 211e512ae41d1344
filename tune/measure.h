/* Times a field of convolution candidates. */
#ifndef CVL_TUNE_MEASURE_H
#define CVL_TUNE_MEASURE_H

#include "tune/field.h"

/* Both arrays have an element for each member of the field. */
typedef struct cvl_measurement {
    cvl_entrant *entrants;
    double *errors; /* negative where nothing was checked */
    int winners[CVL_USES];
} cvl_measurement;

/* `seconds` includes making the arrays. Release the measurement after a failure too. */
convolo_status cvl_measure(const cvl_request *request, const cvl_field *field, double seconds,
                           cvl_measurement *measurement);
void cvl_measurement_release(cvl_measurement *measurement);

#endif

/* Searches a field for its fastest candidates. */
#ifndef CVL_TUNE_MEASURE_H
#define CVL_TUNE_MEASURE_H

#include "tune/trial.h"

/* Fills a timing for each of the field's candidates, with the times of one call. */
convolo_status cvl_measure(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]);

/* The same for busy cores: it times candidates on one thread, and takes the model's word for what more would gain. */
convolo_status cvl_measure_alone(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]);

#endif

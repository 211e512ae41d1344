/* Searches a field for its fastest candidates. */
#ifndef CVL_TUNE_MEASURE_H
#define CVL_TUNE_MEASURE_H

#include "tune/trial.h"

/* Fills a timing for each of the field's candidates, with the times of one call. */
convolo_status cvl_measure(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]);

/* Other work slows a team more than it does one thread, whose clock leaves it out. So a search is in doubt where the
   model expected a team to win, and fewer threads won, or that team or the winner was far slower than predicted.
   Gives the expected team's threads then, or else 0. */
int cvl_threads_in_doubt(const cvl_field *field, const cvl_timing *timings, cvl_use use, int winner);

/* Measures on busy cores: it times candidates on one thread, and takes the model's word for what more would gain. */
convolo_status cvl_measure_alone(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]);

#endif

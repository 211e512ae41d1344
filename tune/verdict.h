/* Judges a contest's timings. */
#ifndef CVL_TUNE_VERDICT_H
#define CVL_TUNE_VERDICT_H

#include "tune/contest.h"

/* The candidate with the best score so far, or -1 if none that is fit for the use has been timed. */
int cvl_best_timed(const cvl_contest *contest, cvl_use use);

/* Ends a search: names the winners as cvl_search does, and gives each timed candidate its spread and its reason. */
convolo_status cvl_give_verdicts(const cvl_contest *contest, int winners[CVL_USES]);

#endif

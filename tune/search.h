/* Finds the fastest of some things that can be timed, within a time budget. It knows nothing of convolutions. */
#ifndef CVL_TUNE_SEARCH_H
#define CVL_TUNE_SEARCH_H

#include "tune/contest.h"

/* A winner is -1 where no candidate fit for that use ran; for the contest's own use that is a failure. */
convolo_status cvl_search(const cvl_contest *contest, int winners[CVL_USES]);

#endif

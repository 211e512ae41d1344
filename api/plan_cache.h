/* The bounded cache of plans behind the one-shot calls. */
#ifndef CVL_API_PLAN_CACHE_H
#define CVL_API_PLAN_CACHE_H

#include "convolo.h"

/* Problems are compared by their bytes, so they must come from cvl_description_init. */
convolo_status cvl_run_cached_plan(const convolo_problem *problem, const void *x, const void *w, void *y);

#endif

/* Records problems in a workloads table. */
#ifndef CVL_API_RECORD_H
#define CVL_API_RECORD_H

#include "convolo.h"

/* Told of each valid problem that a caller plans, for CONVOLO_RECORD. */
void cvl_record(const convolo_problem *stated, const convolo_options *options);

#endif

/* The `run` of the line filters. */
#ifndef CVL_CPU_LINES_RUN_H
#define CVL_CPU_LINES_RUN_H

#include "core/algorithm.h"

convolo_status cvl_run_lines(const cvl_instance *instance, const cvl_call *call);

#endif

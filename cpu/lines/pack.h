/* A line filter's packed weights: a set for each piece of the channels, or one for all. */
#ifndef CVL_CPU_LINES_PACK_H
#define CVL_CPU_LINES_PACK_H

#include "cpu/lines/layout.h"

convolo_status cvl_pack_lines(const cvl_instance *instance, const cvl_call *call);
uint64_t cvl_packed_lines_layout(const cvl_instance *instance);

/* Replaces a set's weights with fixed-point ones, if every result then stays within half a count before it is
   rounded. */
void cvl_try_fixed_point(const cvl_problem *problem, const cvl_line_layout *layout, cvl_line_set *set);

#endif

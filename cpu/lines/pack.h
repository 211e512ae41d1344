/* A line filter's packed weights: a set for each piece of the channels, or one for all. */
#ifndef CVL_CPU_LINES_PACK_H
#define CVL_CPU_LINES_PACK_H

#include "cpu/lines/layout.h"
#include "kernels/lines/fixed.h"

/* Where a pass finds a line: in the slab of its `slab`-th tap (for a box along the last axis, in that level), this many
   lanes in. */
typedef struct cvl_line_place {
    int64_t slab, lanes;
    int64_t weight; /* while packing: its tap's offset in w */
} cvl_line_place;

typedef struct cvl_line_terms {
    int64_t singles, pairs;
    bool subtracts;
    bool is_whole; /* every tap is a single, slab by slab; so the next output's lines are these, a slab on */
} cvl_line_terms;

/* The start of a set. */
typedef struct cvl_line_set {
    cvl_line_terms terms[CONVOLO_MAX_FORWARD_RANK];
    bool is_fixed;
    cvl_fixed_store store; /* of the last sums, in fixed point */
} cvl_line_set;

convolo_status cvl_pack_lines(const cvl_instance *instance, const cvl_call *call);
uint64_t cvl_packed_lines_layout(const cvl_instance *instance);

/* Replaces a set's weights with fixed-point ones, if every result then stays within half a count before it is rounded.
 */
void cvl_try_fixed_point(const cvl_problem *problem, const cvl_line_layout *layout, cvl_line_set *set);

#endif

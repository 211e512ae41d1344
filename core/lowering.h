/* Lowers any operation to a sequence of the problems that algorithms serve, so that every algorithm of every back end
   serves gradients, transposed convolutions and upsampling too. */
#ifndef CVL_CORE_LOWERING_H
#define CVL_CORE_LOWERING_H

#include "core/steps.h"

/* `weight_offset` is cvl_resolve's. Free the result after a failure too. */
convolo_status cvl_lower(const cvl_problem *problem, int64_t weight_offset, unsigned way, cvl_lowering *lowering);
void cvl_lowering_free(cvl_lowering *lowering);

#endif

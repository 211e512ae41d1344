/* Chooses among the ways to lower a problem, by the predicted time of their steps. */
#ifndef CVL_API_WAYS_H
#define CVL_API_WAYS_H

#include "api/choose.h"
#include "core/lowering.h"

/* Takes the only way that the options allow, else the hint's, else the one that is predicted to be fastest. The hint
   may be NULL. Free the lowering after a failure too. */
convolo_status cvl_choose_lowering(const cvl_problem *problem, int64_t weight_offset, const convolo_options *options,
                                   const cvl_constraints *constraints, const cvl_hint *hint, cvl_lowering *lowering);

#endif

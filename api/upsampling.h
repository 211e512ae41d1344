/* Chooses between the two ways to upsample: one algorithm for the whole problem, or any algorithm for each phase. */
#ifndef CVL_API_UPSAMPLING_H
#define CVL_API_UPSAMPLING_H

#include "api/choose.h"

/* Takes the only way that the options allow, else the hint's, else the one that is predicted to be faster. The hint may
   be NULL. */
convolo_status cvl_choose_upsampling(const cvl_problem *problem, const convolo_options *options,
                                     const cvl_constraints *constraints, const cvl_hint *hint, bool *by_phases);

#endif

/* Takes the products with padded zeros out of a step. */
#ifndef CVL_CORE_PADDING_H
#define CVL_CORE_PADDING_H

#include "core/steps.h"

/* As cvl_add_step, but without the padded zeros, as far as the lowering's way allows. */
convolo_status cvl_add_sums(cvl_lowering *lowering, const cvl_step *step);

#endif

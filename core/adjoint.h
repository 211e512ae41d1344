/* Lowers the input gradient to forward problems. */
#ifndef CVL_CORE_ADJOINT_H
#define CVL_CORE_ADJOINT_H

#include "core/steps.h"

convolo_status cvl_lower_input_gradient(const cvl_problem *problem, int64_t weight_offset, cvl_lowering *lowering);

#endif

/* What a function holds. */
#ifndef CVL_API_FUNCTION_H
#define CVL_API_FUNCTION_H

#include "api/choose.h"

/* As convolo_function_create. The hint may be NULL. */
convolo_status cvl_function_create(convolo_function **function, const convolo_problem *problem, const void *w,
                                   const void *bias, const convolo_options *options, const cvl_hint *hint);

cvl_hint cvl_function_hint(const convolo_function *function);
const cvl_constraints *cvl_function_constraints(const convolo_function *function);
bool cvl_function_has_bias(const convolo_function *function);
/* Copies the caller's original weights, dense in C order, and the bias if there is one, to host memory. */
convolo_status cvl_function_read_weights(const convolo_function *function, void *w, void *bias);

#endif

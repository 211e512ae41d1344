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

typedef enum cvl_kept_array { CVL_KEPT_WEIGHTS, CVL_KEPT_BIAS, CVL_KEPT_SCALE, CVL_KEPT_ARRAYS } cvl_kept_array;
/* Copies an array that the function has to host memory: the caller's original values, dense in C order. */
convolo_status cvl_function_read(const convolo_function *function, cvl_kept_array array, void *to);

#endif

/* The plain sums in wide precision: the oracle of the tuner and the tests. All arrays are in host memory. */
#ifndef CVL_CORE_REFERENCE_H
#define CVL_CORE_REFERENCE_H

#include "core/problem.h"

typedef long double _Complex cvl_wide;

cvl_wide cvl_load_wide(convolo_type type, const void *array, int64_t offset);
void cvl_store_wide(convolo_type type, void *array, int64_t offset, cvl_wide value);
/* Likewise in any storage type. */
cvl_wide cvl_load_stored(convolo_type type, convolo_storage storage, const void *array, int64_t offset);
void cvl_store_stored(convolo_type type, convolo_storage storage, bool truncates, void *array, int64_t offset,
                      cvl_wide value);
/* The distance between neighbouring values of a storage type, near this one. */
long double cvl_storage_step(convolo_storage format, long double value);

/* The sum for y[index], before the epilogue. `index` has a value for each dimension of y's view. */
cvl_wide cvl_reference_sum(const cvl_problem *problem, const void *x, const void *w, const int64_t *index);
/* The sum of dy * conj(x) for dw[index], conjugated if the problem conjugates its weights. `index` is (out channel,
   in channel of the group, tap on each axis). */
cvl_wide cvl_reference_weight_gradient(const cvl_problem *problem, const void *x, const void *dy,
                                       const int64_t index[CVL_VIEW_DIMS]);
/* `old` is ignored where beta is 0. The caller multiplies the sum by any scale, and adds any residual to the bias. */
cvl_wide cvl_reference_epilogue(const cvl_epilogue *epilogue, cvl_wide sum, cvl_wide bias, cvl_wide old);

#endif

/* Filtering one axis at a time, for dense kernels that are an outer product. Only the weights can say whether they
   are, so this is no candidate of the tuner's: it rides on the instance that the tuner chose, which remains the
   fallback. */
#ifndef CVL_CPU_FILTER_SEPARABLE_H
#define CVL_CPU_FILTER_SEPARABLE_H

#include "core/algorithm.h"

#define CVL_SEPARABLE_NAME "direct_separable"

/* Where separable weights would be faster (or the caller insists) and the workspace limit allows, replaces the instance
   with one that tests the weights at each pack. It has the same name, parameters and threads. After a failure the
   instance is unchanged. */
convolo_status cvl_add_separable_path(cvl_instance **instance, bool insist);
bool cvl_has_separable_path(const cvl_instance *instance);

/* The name of the algorithm that runs with these packed weights, which may be NULL. */
const char *cvl_packed_algorithm(const cvl_instance *instance, const void *packed);

/* Writes the factors of one output channel's weights, one axis after another, in the problem's type. False unless
   their product is the kernel to rounding level: in norm, or with `tap_by_tap` in every tap. At least two axes have
   several taps. */
bool cvl_factor_kernel(const cvl_problem *problem, const void *w, bool tap_by_tap, void *factors);

#endif

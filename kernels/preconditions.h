/* For the assertions with which a kernel's entry point restates its header's preconditions. */
#ifndef CVL_KERNELS_PRECONDITIONS_H
#define CVL_KERNELS_PRECONDITIONS_H

#include "kernels/vector.h"

#include <assert.h>

/* An ordinary assert suits a few comparisons in a call that has real work to do. This is for conditions that take a
   loop, and for calls as short as one register tile: only the quick builds, which the sanitizers use, evaluate it. */
#ifdef CVL_QUICK_BUILD
#define ASSERT_IN_CHECKED_BUILDS(condition) assert(condition)
#else
#define ASSERT_IN_CHECKED_BUILDS(condition) ((void)(false && (condition)))
#endif

/* NULL is too. */
CVL_INLINE bool is_aligned(const void *array) { return (uintptr_t)array % VECTOR_BYTES == 0; }

#endif

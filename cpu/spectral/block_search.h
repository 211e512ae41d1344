/* Finds the few block sizes that are worth timing. */
#ifndef CVL_CPU_SPECTRAL_BLOCK_SEARCH_H
#define CVL_CPU_SPECTRAL_BLOCK_SEARCH_H

#include "core/algorithm.h"

#define CVL_MAX_BLOCK_LENGTH (1 << 30)

/* The shortest of the lengths that transform quickly: `unit` times a power of two times a small odd number. */
int64_t cvl_quick_length(int64_t at_least, int64_t unit);

/* As an algorithm's `candidates`, for one whose parameters are a block's lengths, multiples of `unit`. Its estimate
   has no tasks for lengths that it cannot take. */
const char *cvl_offer_blocks(const cvl_algorithm *algorithm, const cvl_problem *problem,
                             const cvl_constraints *constraints, const int64_t unit[CVL_AXES], cvl_offers *list);

#endif

/* The line filters: direct sums over rows of whole pixels, converted once. docs/algorithms-storage.md says how. */
#ifndef CVL_CPU_LINES_LINES_H
#define CVL_CPU_LINES_LINES_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_direct_lines, cvl_direct_separable;

#endif

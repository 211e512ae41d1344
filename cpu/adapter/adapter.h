/* Lets every algorithm serve every problem. It gathers a block of x into a buffer, runs the algorithm on that as on a
   basic problem, and finishes the sums into y. docs/algorithms-storage.md says how. */
#ifndef CVL_CPU_ADAPTER_ADAPTER_H
#define CVL_CPU_ADAPTER_ADAPTER_H

#include "core/algorithm.h"

extern const cvl_adapter cvl_cpu_adapter;

#endif

/* Algorithms that take the weights as a matrix in the order of their own memory, with a column for each tap and
   channel. */
#ifndef CVL_CPU_COLUMNS_COLUMNS_H
#define CVL_CPU_COLUMNS_COLUMNS_H

#include "core/algorithm.h"

extern const cvl_algorithm cvl_direct_scatter, cvl_direct_columns, cvl_gradient_direct_columns;

/* Whether a plan of it reads the weights as it runs, so that they must outlast the packing. */
static inline bool cvl_borrows_weights(const cvl_algorithm *algorithm) {
    return algorithm == &cvl_direct_scatter || algorithm == &cvl_direct_columns;
}

#endif

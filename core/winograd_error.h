/* Predicts Winograd's round-off on random data, so that no tile breaks the error bound. */
#ifndef CVL_CORE_WINOGRAD_ERROR_H
#define CVL_CORE_WINOGRAD_ERROR_H

#include "core/problem.h"

/* Terms of a tile's product that are summed in one sequence. Shorter sums err less, and store their results more often.
 */
#define CVL_TILE_SUM_TERMS 128
#define CVL_FEWEST_SUM_TERMS 32

/* How much a line of `size` points magnifies the product's round-off, at its worst output. A tile's axes multiply. */
double cvl_winograd_magnification(int size, int taps);

/* The error at that output in unit round-offs, for a product of `terms` terms that is split into sums of `sum_terms`.
 */
double cvl_winograd_error(double magnification, int64_t terms, int64_t sum_terms);

/* The longest sums into which a product of `terms` terms can be split within the bound; 0 if there are none. */
int64_t cvl_winograd_sum_terms(convolo_type type, double magnification, int64_t terms);

#endif

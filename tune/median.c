/* Finds the middle of some values. */
#include "tune/median.h"

#include <stdlib.h>

static int by_value(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

cvl_middle cvl_middle_of(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (cvl_middle){values[(count - 1) / 2], values[count / 2]};
}

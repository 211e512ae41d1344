/* Data as instruments give it, and the judge of each output beside its own window. */
#ifndef CVL_TESTS_SUPPORT_HARD_DATA_H
#define CVL_TESTS_SUPPORT_HARD_DATA_H

#include "tests/support/arrays.h"

/* Draws x with up to three of: outliers of any size, regions of zeros or of a fill value, sparse sources, fades, NaN
   and Inf. Draws w of mixed signs, non-negative, or sparse, and scales it so that no sum overflows. */
void test_draw_hard_data(const test_array *x, const test_array *w, test_random *random);

typedef struct test_window {
    cvl_wide sum;
    long double weight, top; /* sum |w|, and the largest |x| */
    bool non_finite, has_nan, non_negative;
} test_window;

/* One for each output, in C order; release them with free. The problem is forward, or a resolved input gradient. */
test_window *test_list_windows(const cvl_problem *problem, const void *input, const void *w);

/* What is wrong with an output, or NULL. */
const char *test_judge_window(const cvl_problem *problem, const test_window *window, cvl_wide bias, cvl_wide old,
                              cvl_wide got);

#endif

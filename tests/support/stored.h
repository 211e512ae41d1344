/* Holds a stated problem with storage types, factors, missing values or a whole epilogue to the reference. */
#ifndef CVL_TESTS_SUPPORT_STORED_H
#define CVL_TESTS_SUPPORT_STORED_H

#include "core/description.h"
#include "tests/support/arrays.h"

typedef enum test_weights {
    TEST_SIGNED_WEIGHTS,
    TEST_AVERAGE,
    TEST_SYMMETRIC_AVERAGE,
    TEST_ANTISYMMETRIC,
    TEST_WEIGHT_KINDS
} test_weights;

/* Adds some of those settings to a valid problem. */
void test_add_needs(convolo_problem *stated, test_random *random);

/* Runs a plan or a function of each algorithm that serves the problem, or of the one that the options name, on random
   data. Checks every output, and that nothing between them is written. Returns how many ran. */
int test_check_stored(const convolo_problem *stated, test_weights weights, convolo_options options,
                      test_random *random);

#endif

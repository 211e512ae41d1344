/* Random problems with a different value on each axis. */
#ifndef CVL_TESTS_SUPPORT_RANDOM_PROBLEM_H
#define CVL_TESTS_SUPPORT_RANDOM_PROBLEM_H

#include "core/description.h"
#include "tests/support/arrays.h"

typedef enum test_family {
    TEST_ANYTHING, /* small, with wide pads, strides and dilations */
    TEST_FILTER,   /* one channel: signals, images and volumes */
    TEST_DEPTHWISE,
    TEST_LAYER, /* many channels */
    TEST_FAMILIES
} test_family;

/* A valid problem of at most about this many multiply-adds, in a dense, gapped, permuted, reversed or broadcast layout.
 */
convolo_problem test_random_problem(test_family family, convolo_operation operation, double most_work,
                                    test_random *random);

/* Likewise a small forward problem with more than three axes. */
convolo_problem test_random_high_rank(double most_work, test_random *random);

/* Makes a forward problem's kernel separable. */
void test_add_factors(convolo_problem *stated, test_random *random);

/* A forward problem, resolved; sometimes it crops or overhangs as lowered gradients do. */
cvl_problem test_random_resolved(test_family family, double most_work, test_random *random);

#endif

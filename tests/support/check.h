/* Runs every candidate of every algorithm on a problem, and holds it to the reference. */
#ifndef CVL_TESTS_SUPPORT_CHECK_H
#define CVL_TESTS_SUPPORT_CHECK_H

#include "core/algorithm.h"
#include "core/description.h"
#include "tests/support/arrays.h"

typedef struct test_checks {
    /* Only algorithms whose name contains this. NULL: CONVOLO_TEST_ALGORITHM, else all. */
    const char *algorithm;
    const cvl_backend *backend; /* NULL: the CPU. The arrays are in host memory either way. */
    int most_candidates;        /* of each algorithm, chosen at random; 0: all */
    bool plants_non_finite;     /* a NaN and an Inf in x */
    bool hard_data;             /* of any kind, in a forward problem; each output is then held to its own window */
} test_checks;

/* Checks the error bound, which outputs are non-finite, that a second run gives the same bits, and that nothing outside
   the output, the workspace and the packed weights is touched. Thread counts vary. Returns how many candidates ran. */
int test_check_problem(const cvl_problem *problem, const test_checks *checks, test_random *random);

/* The same for a stated forward or weight-gradient problem. */
int test_check_stated(const convolo_problem *stated, const test_checks *checks, test_random *random);

/* How often test_check_problem has run this algorithm. */
int test_times_checked(const cvl_algorithm *algorithm);

/* The relative L2 error of an array against `expected` in C order, over the elements that should be finite; infinite
   if the two differ in which are. A result that cancels is measured against `typical` magnitude instead. */
double test_error(const test_array *got, const cvl_wide *expected, double typical);

/* Names each algorithm that applies in options->algorithm, in turn. There must be one. */
#define TEST_EACH_ALGORITHM(problem, options) \
    for (int index_ = 0; test_name_algorithm(problem, options, index_); index_++)
bool test_name_algorithm(const convolo_problem *problem, convolo_options *options, int index);

void test_print_problem(const cvl_problem *problem);

#endif

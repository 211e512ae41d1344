/* Seeded random problems on every algorithm that applies. CONVOLO_TEST_ROUNDS multiplies their number. */
#include "cpu/backend.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

static void check_family(test_family family, int count, double most_work) {
    test_random random = test_seed(100 + family);
    for (int i = 0; i < test_rounds(count); i++) {
        cvl_problem problem = test_random_resolved(family, most_work, &random);
        test_check_problem(&problem, &(test_checks){.most_candidates = 3, .plants_non_finite = i % 5 == 4}, &random);
    }
}

TEST(odd_small_problems_match_the_reference) { check_family(TEST_ANYTHING, 300, 5e4); }
TEST(filters_match_the_reference) { check_family(TEST_FILTER, 120, 1e6); }
TEST(depthwise_layers_match_the_reference) { check_family(TEST_DEPTHWISE, 120, 5e5); }
TEST(layers_match_the_reference) { check_family(TEST_LAYER, 120, 2e6); }

TEST(weight_gradients_match_the_reference) {
    test_random random = test_seed(200);
    for (int i = 0; i < test_rounds(240); i++) {
        convolo_problem stated =
            test_random_problem((test_family)(i % TEST_FAMILIES), CONVOLO_WEIGHT_GRADIENT, 6e5, &random);
        test_check_stated(&stated, &(test_checks){.most_candidates = 3, .plants_non_finite = i % 7 == 6}, &random);
    }
}

TEST(separable_kernels_match_the_reference) {
    test_random random = test_seed(210);
    for (int i = 0; i < test_rounds(40); i++) {
        convolo_problem s = test_random_problem(i % 2 ? TEST_FILTER : TEST_DEPTHWISE, CONVOLO_FORWARD, 1e5, &random);
        test_add_factors(&s, &random);
        test_check_stated(&s, &(test_checks){.most_candidates = 2, .plants_non_finite = i % 5 == 4}, &random);
    }
}

TEST(those_problems_reached_every_algorithm) {
    if (getenv("CONVOLO_TEST_ALGORITHM") || getenv("CONVOLO_TEST_ROUNDS"))
        skip();
    for (int i = 0; cvl_cpu_backend.algorithm(i); i++)
        if (test_times_checked(cvl_cpu_backend.algorithm(i)) == 0)
            fail_with("%s never ran", cvl_cpu_backend.algorithm(i)->name);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_small_problems_match_the_reference),
        cmocka_unit_test(filters_match_the_reference),
        cmocka_unit_test(depthwise_layers_match_the_reference),
        cmocka_unit_test(layers_match_the_reference),
        cmocka_unit_test(weight_gradients_match_the_reference),
        cmocka_unit_test(separable_kernels_match_the_reference),
        cmocka_unit_test(those_problems_reached_every_algorithm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every GPU algorithm on host arrays: the CPU's random problems, and shapes that reach each kernel's far corners. */
#include "gpu/backend.h"
#include "gpu/driver.h"
#include "tests/gpu/device.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

static test_checks checks_of(int most_candidates, bool plants_non_finite) {
    return (test_checks){
        .backend = &cvl_gpu_backend, .most_candidates = most_candidates, .plants_non_finite = plants_non_finite};
}

static void check_family(test_family family, int count, double most_work) {
    test_random random = test_seed(100 + family);
    for (int i = 0; i < test_rounds(count); i++) {
        cvl_problem problem = test_random_resolved(family, most_work, &random);
        test_checks checks = checks_of(2, i % 5 == 4);
        test_check_problem(&problem, &checks, &random);
    }
}

TEST(odd_small_problems_match_the_reference) { check_family(TEST_ANYTHING, 80, 5e4); }
TEST(filters_match_the_reference) { check_family(TEST_FILTER, 30, 1e6); }
TEST(depthwise_layers_match_the_reference) { check_family(TEST_DEPTHWISE, 25, 5e5); }
TEST(layers_match_the_reference) { check_family(TEST_LAYER, 25, 2e6); }

TEST(weight_gradients_match_the_reference) {
    test_random random = test_seed(200);
    for (int i = 0; i < test_rounds(40); i++) {
        convolo_problem stated =
            test_random_problem((test_family)(i % TEST_FAMILIES), CONVOLO_WEIGHT_GRADIENT, 6e5, &random);
        test_checks checks = checks_of(2, i % 7 == 6);
        test_check_stated(&stated, &checks, &random);
    }
}

TEST(every_tile_variant_matches_the_reference) {
    const struct {
        const char *algorithm;
        test_layer layer;
    } cases[] = {
        {"gemm", {CONVOLO_F32, 2, 16, 130, 1, {9, 11}, {3, 3}, 1, 1}},
        {"gemm", {CONVOLO_F32, 2, 20, 130, 1, {5, 7}, {3, 3}, 1, 1, CONVOLO_CHANNELS_LAST}},
        {"implicit", {CONVOLO_F32, 1, 3, 70, 1, {23, 21}, {3, 3}, 2, 1, CONVOLO_CHANNELS_LAST}},
        {"channels", {CONVOLO_F32, 2, 12, 12, 12, {5, 43}, {2, 19}, 2, 1, CONVOLO_CHANNELS_LAST}},
        {"tiled", {CONVOLO_F32, 1, 3, 2, 1, {150, 200}, {3, 2}, 1, 1}},
        {"tiled", {CONVOLO_F64, 1, 1, 1, 1, {6000}, {11}, 1, 1}},
        {"shared", {CONVOLO_F32, 1, 1, 1, 1, {12000}, {9}, 1, 1}},
        {"implicit", {CONVOLO_C128, 1, 10, 68, 2, {150}, {4}, 2, 1}},
        {"tiled", {CONVOLO_F32, 1, 23, 10, 1, {17, 40}, {3, 2}, 1, 1}},
        {"tiled", {CONVOLO_F32, 1, 2, 2, 2, {9000}, {43}, 4, 1}},
        {"tiled", {CONVOLO_F32, 1, 1, 1, 1, {3, 40, 150}, {2, 13, 3}, 1, 2}},
        {"winograd", {CONVOLO_F32, 1, 8, 6, 2, {19, 22}, {3, 3}, 1, 3}},
        {"winograd", {CONVOLO_F64, 2, 3, 4, 1, {4, 9, 11}, {3, 5, 4}, 1, 1}},
        {"winograd", {CONVOLO_F32, 1, 1024, 2, 1, {6, 6}, {5, 5}, 1, 1}},
        {"shared", {CONVOLO_F64, 1, 1, 2, 1, {70, 90}, {9, 12}, 1, 1}},
        {"shared", {CONVOLO_C64, 1, 1, 1, 1, {7, 20, 32}, {3, 4, 5}, 1, 1}},
        {"four_step", {CONVOLO_F32, 3, 1, 2, 1, {9000}, {70}, 1, 40}},
        {"four_step", {CONVOLO_C128, 1, 1, 1, 1, {9, 30, 50}, {3, 4, 2}, 1, 1}},
        {"cufft", {CONVOLO_F32, 3, 3, 18, 1, {300}, {9}, 1, 1}},
    };
    test_random random = test_seed(300);
    for (int i = 0; i < CVL_COUNT(cases); i++) {
        convolo_problem *problem = test_layer_problem(&cases[i].layer);
        test_checks checks = checks_of(0, false);
        checks.algorithm = cases[i].algorithm;
        assert_true(test_check_stated(problem, &checks, &random) > 0);
        convolo_problem_destroy(problem);
    }
}

TEST(large_tiles_fit_the_cards_shared_memory) {
    const bool roomy = cvl_gpu_this_card()->shared_bytes >= 136 * 1024; /* for a tile of 2^14 points */
    const test_layer layers[] = {{CONVOLO_F32, 1, 1, 1, 1, {1500}, {roomy ? 3000 : 1500}, 1, 3},
                                 {CONVOLO_C128, 1, 1, 1, 1, {60, 70}, {3, 3}, 1, 29}};
    test_random random = test_seed(301);
    for (int i = 0; i < CVL_COUNT(layers); i++) {
        convolo_problem *problem = test_layer_problem(&layers[i]);
        test_checks checks = checks_of(0, false);
        checks.algorithm = i ? "tiled" : "shared";
        assert_true(test_check_stated(problem, &checks, &random) > 0);
        convolo_problem_destroy(problem);
    }
}

TEST(those_problems_reached_every_algorithm) {
    if (getenv("CONVOLO_TEST_ALGORITHM") || getenv("CONVOLO_TEST_ROUNDS"))
        skip();
    for (int i = 0; cvl_gpu_backend.algorithm(i); i++)
        if (test_times_checked(cvl_gpu_backend.algorithm(i)) == 0)
            fail_with("%s never ran", cvl_gpu_backend.algorithm(i)->name);
}

/* An argument chooses tests by name, with wildcards, so that several processes can share them. */
int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_small_problems_match_the_reference),
        cmocka_unit_test(filters_match_the_reference),
        cmocka_unit_test(depthwise_layers_match_the_reference),
        cmocka_unit_test(layers_match_the_reference),
        cmocka_unit_test(weight_gradients_match_the_reference),
        cmocka_unit_test(every_tile_variant_matches_the_reference),
        cmocka_unit_test(large_tiles_fit_the_cards_shared_memory),
        cmocka_unit_test(those_problems_reached_every_algorithm),
    };
    test_require_gpu();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

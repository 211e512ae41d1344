/* The GPU means what the CPU does: the promise for each output, storage types, borders, missing values, the epilogue.
 */
#include "core/view.h"
#include "gpu/backend.h"
#include "tests/gpu/device.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>

static const convolo_options on_gpu = {sizeof on_gpu, .device = CONVOLO_DEVICE_GPU};

static test_checks hard_checks(const char *algorithm) {
    return (test_checks){algorithm, &cvl_gpu_backend, .most_candidates = 1, .hard_data = true};
}

TEST(hard_data_keeps_the_promise_on_every_algorithm) {
    static const double most_work[TEST_FAMILIES] = {1e4, 1e5, 6e4, 2e5};
    test_random random = test_seed(600);
    const test_checks checks = hard_checks(NULL);
    for (int i = 0; i < test_rounds(100); i++) {
        cvl_problem problem =
            test_random_resolved((test_family)(i % TEST_FAMILIES), most_work[i % TEST_FAMILIES], &random);
        if (test_chance(&random, 60))
            problem.epilogue = CVL_IDENTITY_EPILOGUE;
        test_check_problem(&problem, &checks, &random);
    }
}

TEST(hard_data_keeps_the_promise_in_large_tiles) {
    static const struct {
        const char *algorithm;
        test_layer layer;
    } cases[] = {{"fft", {CONVOLO_F32, 1, 1, 1, 1, {4400}, {90}, 1, 1}},
                 {"fft", {CONVOLO_F64, 1, 1, 1, 1, {60, 70}, {9, 7}, 1, 1}},
                 {"shared", {CONVOLO_C64, 1, 1, 1, 1, {2000}, {33}, 2, 3}},
                 {"winograd", {CONVOLO_F32, 1, 6, 4, 2, {19, 22}, {3, 3}, 1, 1, CONVOLO_CHANNELS_LAST}},
                 {"winograd", {CONVOLO_F64, 1, 2, 2, 1, {21, 17}, {4, 5}, 1, 2}}};
    test_random random = test_seed(601);
    for (int i = 0; i < test_rounds(4 * CVL_COUNT(cases)); i++) {
        convolo_problem *problem = test_layer_problem(&cases[i % CVL_COUNT(cases)].layer);
        const test_checks checks = hard_checks(cases[i % CVL_COUNT(cases)].algorithm);
        assert_true(test_check_stated(problem, &checks, &random) > 0);
        convolo_problem_destroy(problem);
    }
}

/* Round-off is largest where the kernel matches a wave that is loud everywhere. The guard lets such a tile's error
   stand in a window 32 times quieter, or 128 times in double precision; so here it must be that far within the promise.
 */
static void check_wave(convolo_type type, int64_t n, int64_t taps, const char *algorithm, test_random *random) {
    convolo_problem *problem;
    assert_ok(convolo_problem_create(&problem, type, 1, &n, &taps));
    test_array arrays[3];
    for (int i = 0; i < 3; i++)
        arrays[i] = test_array_create(
            type, (cvl_view){{1, 1, 1, 1, (int64_t[]){n, taps, n - taps + 1}[i]}, {0, 0, 0, 0, 1}}, random);
    double frequency = test_chance(random, 20) ? 0 : test_uniform(random) * M_PI, sum = 0;
    for (int64_t i = 0; i < n + taps; i++)
        test_set(&arrays[i >= n], i % n, cexp(I * frequency * (double)(i < n ? i : n - i)));
    for (int64_t k = 0; k < taps; k++)
        sum += (double)cabsl(test_get(&arrays[1], k));
    convolo_options options = {sizeof options, .algorithm = algorithm};
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, problem, &options));
    assert_ok(convolo_plan_run(plan, arrays[0].data, arrays[1].data, NULL, arrays[2].data, NULL));
    cvl_problem p;
    assert_ok(cvl_resolve(problem, &p, &(int64_t){0}));
    double allowed = cvl_window_tolerance(type) * sum / (cvl_is_double(type) ? 128 : 32);
    for (int64_t i = 0; i <= n - taps; i += 7) {
        cvl_wide wanted = cvl_reference_sum(&p, arrays[0].data, arrays[1].data, (int64_t[]){0, 0, 0, 0, i});
        double error = (double)cabsl(test_get(&arrays[2], i) - wanted);
        if (!(error <= allowed))
            fail_with("%s, type %d, frequency %g: %.2f times the guard's allowance", algorithm, type, frequency,
                      error / allowed);
    }
    for (int i = 0; i < 3; i++)
        test_array_destroy(&arrays[i]);
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
}

TEST(transforms_err_no_more_than_the_guard_assumes) {
    static const char *const algorithms[] = {"gpu_fft_shared", "gpu_fft_four_step", "gpu_fft_cufft"};
    test_random random = test_seed(602);
    for (int i = 0; i < test_rounds(24); i++)
        check_wave((convolo_type)(i % 4), test_between(&random, 4200, 9000), test_between(&random, 2, i % 2 ? 20 : 600),
                   algorithms[i % CVL_COUNT(algorithms)], &random);
}

static void check_with_needs(convolo_operation operation, int count) {
    test_random random = test_seed(610 + operation);
    for (int i = 0; i < test_rounds(count); i++) {
        convolo_problem stated = test_random_problem((test_family)(i % TEST_FAMILIES), operation, 6e4, &random),
                        basic = stated;
        do { /* the CPU alone has factors, and sums beyond a double's bits */
            stated = basic;
            test_add_needs(&stated, &random);
        } while (stated.separable ||
                 ((stated.flags & CONVOLO_EXACT) && stated.storage[CONVOLO_ARRAY_Y] == CONVOLO_STORAGE_I64));
        assert_true(test_check_stored(&stated, (test_weights)(i / TEST_FAMILIES % TEST_WEIGHT_KINDS), on_gpu, &random) >
                    0);
    }
}

TEST(storage_borders_missing_values_and_epilogues_match_the_reference) { check_with_needs(CONVOLO_FORWARD, 120); }
TEST(storage_and_epilogues_match_it_when_transposed) { check_with_needs(CONVOLO_TRANSPOSED, 16); }

TEST(storage_that_is_converted_by_vectors_matches_the_reference) {
    static const convolo_storage formats[] = {CONVOLO_STORAGE_U8, CONVOLO_STORAGE_F16, CONVOLO_STORAGE_BF16};
    static const test_layer layers[] = {{CONVOLO_F32, 1, 1, 1, 1, {20, 44}, {3, 5}, 1, 1},
                                        {CONVOLO_F32, 1, 8, 8, 8, {7, 11}, {3, 3}, 1, 1, CONVOLO_CHANNELS_LAST},
                                        {CONVOLO_F32, 2, 12, 9, 1, {5, 6}, {3, 3}, 1, 1, CONVOLO_CHANNELS_LAST},
                                        {CONVOLO_F32, 2, 16, 8, 2, {5, 6}, {1, 1}, 1, 1, CONVOLO_CHANNELS_LAST},
                                        {CONVOLO_F32, 1, 6, 4, 2, {5, 7}, {1, 1}, 1, 1}};
    test_random random = test_seed(620);
    for (int i = 0; i < CVL_COUNT(layers) * CVL_COUNT(formats); i++) {
        convolo_problem *problem = test_layer_problem(&layers[i % CVL_COUNT(layers)]);
        problem->storage[CONVOLO_ARRAY_X] = problem->storage[CONVOLO_ARRAY_Y] = formats[i / CVL_COUNT(layers)];
        assert_true(test_check_stored(problem, TEST_SIGNED_WEIGHTS, on_gpu, &random) > 0);
        convolo_problem_destroy(problem);
    }
}

TEST(every_activation_matches_the_reference) {
    test_random random = test_seed(621);
    for (int i = 0; i < 2 * CONVOLO_ACTIVATION_TANH; i++) {
        convolo_problem *problem =
            test_layer_problem(&(test_layer){(convolo_type)(i % 2), 1, 1, 1, 1, {300}, {3}, 1, 1});
        convolo_activation activation = (convolo_activation)(1 + i / 2);
        assert_ok(convolo_problem_set_alpha(problem, 8, 0));
        assert_ok(
            convolo_problem_set_activation(problem, activation, activation == CONVOLO_ACTIVATION_LEAKY_RELU ? 0.1 : 0));
        assert_true(
            test_check_stored(problem, TEST_SIGNED_WEIGHTS, (convolo_options){.algorithm = "gpu_direct"}, &random) > 0);
        convolo_problem_destroy(problem);
    }
}

enum { CHANNELS = 16, PIXELS = 36 };

/* Runs a dense layer through cuBLAS on data that every format holds. Gives its error beside the CPU's result. */
static double error_of_product(convolo_operation operation, convolo_storage x_storage, unsigned flags) {
    convolo_problem *problem =
        test_layer_problem(&(test_layer){CONVOLO_F32, 1, CHANNELS, CHANNELS, 1, {6, 6}, {3, 3}, 1, 1});
    problem->operation = operation;
    problem->flags = flags;
    problem->storage[CONVOLO_ARRAY_X] = x_storage;
    static float x[CHANNELS * PIXELS], other[CHANNELS * CHANNELS * 9], results[2][CHANNELS * CHANNELS * 9];
    test_random random = test_seed(630);
    for (int i = 0; i < CVL_COUNT(x); i++)
        cvl_store_stored(CONVOLO_F32, x_storage, false, x, i, test_between(&random, -99, 99));
    for (int i = 0; i < CVL_COUNT(other); i++)
        other[i] = (float)test_uniform(&random);
    bool forward = operation == CONVOLO_FORWARD;
    for (int i = 0; i < 2; i++) {
        convolo_options options = {sizeof options, .algorithm = !i        ? "direct"
                                                                : forward ? "gpu_gemm_cublas"
                                                                          : "gpu_gemm_gradient"};
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, problem, &options));
        assert_ok(forward ? convolo_plan_run(plan, x, other, NULL, results[i], NULL)
                          : convolo_plan_run_weight_gradient(plan, x, other, results[i], NULL, NULL));
        convolo_plan_destroy(plan);
    }
    double errors = 0, norm = 0;
    for (int i = 0; i < (forward ? CVL_COUNT(x) : CVL_COUNT(other)); i++) {
        errors += pow(results[1][i] - results[0][i], 2);
        norm += pow(results[0][i], 2);
    }
    convolo_problem_destroy(problem);
    return sqrt(errors / norm);
}

TEST(products_lose_bits_only_where_the_problem_allows) {
    const struct {
        convolo_operation operation;
        convolo_storage storage;
        double coarsest;
    } cases[] = {{CONVOLO_FORWARD, CONVOLO_STORAGE_NATIVE, 2e-3},
                 {CONVOLO_WEIGHT_GRADIENT, CONVOLO_STORAGE_NATIVE, 2e-3},
                 {CONVOLO_FORWARD, CONVOLO_STORAGE_F16, 2e-3},
                 {CONVOLO_FORWARD, CONVOLO_STORAGE_BF16, 8e-3}};
    bool is_emulated = test_driver_function("emulator_tensor_products"); /* cuBLAS itself is free to keep the bits */
    for (int i = 0; i < CVL_COUNT(cases); i++) {
        double allowed = error_of_product(cases[i].operation, cases[i].storage, CONVOLO_ALLOW_TF32);
        assert_true(error_of_product(cases[i].operation, cases[i].storage, 0) <= 1e-6);
        assert_true(allowed <= cases[i].coarsest && (allowed > 1e-5 || !is_emulated));
    }
}

TEST(products_of_half_precision_arrays_reach_the_tensor_cores) {
    long (*tensor_products)(void) = test_driver_function("emulator_tensor_products");
    if (!tensor_products) {
        skip();
        return;
    }
    test_random random = test_seed(640);
    for (convolo_storage format = CONVOLO_STORAGE_F16; format <= CONVOLO_STORAGE_BF16; format++) {
        convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 1, 5, 6, 1, {6, 7}, {3, 3}, 1, 1});
        problem->storage[CONVOLO_ARRAY_X] = problem->storage[CONVOLO_ARRAY_Y] = format;
        long before = tensor_products();
        test_check_stored(problem, TEST_SIGNED_WEIGHTS, (convolo_options){.algorithm = "gpu_gemm_cublas"}, &random);
        assert_true(tensor_products() > before);
        convolo_problem_destroy(problem);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hard_data_keeps_the_promise_on_every_algorithm),
        cmocka_unit_test(hard_data_keeps_the_promise_in_large_tiles),
        cmocka_unit_test(transforms_err_no_more_than_the_guard_assumes),
        cmocka_unit_test(storage_borders_missing_values_and_epilogues_match_the_reference),
        cmocka_unit_test(storage_and_epilogues_match_it_when_transposed),
        cmocka_unit_test(storage_that_is_converted_by_vectors_matches_the_reference),
        cmocka_unit_test(every_activation_matches_the_reference),
        cmocka_unit_test(products_lose_bits_only_where_the_problem_allows),
        cmocka_unit_test(products_of_half_precision_arrays_reach_the_tensor_cores),
    };
    test_require_gpu();
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

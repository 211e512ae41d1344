/* Storage types, fill values, factors, missing values, exact sums, high ranks and the epilogue, on every algorithm. */
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>

/* A small limit cuts even a small problem into many blocks. */
static void check_with_needs(convolo_problem stated, test_random *random) {
    test_add_needs(&stated, random);
    convolo_options options = {.threads = (int)test_between(random, 1, 3),
                               .device = CONVOLO_DEVICE_CPU,
                               .workspace_limit =
                                   test_chance(random, 50) ? 0 : (size_t)1 << test_between(random, 15, 19)};
    if (stated.operation == CONVOLO_TRANSPOSED)
        options.workspace_limit = 0;
    int ran = test_check_stored(&stated, (test_weights)test_between(random, 0, TEST_WEIGHT_KINDS - 1), options, random);
    assert_true(ran > 0 || options.workspace_limit);
}

TEST(every_algorithm_serves_every_forward_problem) {
    test_random random = test_seed(160);
    for (int round = 0; round < test_rounds(400); round++)
        check_with_needs(test_random_problem((test_family)(round % TEST_FAMILIES), CONVOLO_FORWARD, 2e5, &random),
                         &random);
}

TEST(every_algorithm_serves_transposed_problems) {
    test_random random = test_seed(161);
    for (int round = 0; round < test_rounds(80); round++)
        check_with_needs(test_random_problem((test_family)(round % TEST_FAMILIES), CONVOLO_TRANSPOSED, 1e5, &random),
                         &random);
}

TEST(every_algorithm_adds_residuals_and_activates_in_place) {
    test_random random = test_seed(163);
    for (int round = 0; round < test_rounds(80); round++) {
        convolo_problem s = test_random_problem((test_family)(round % TEST_FAMILIES),
                                                round % 5 ? CONVOLO_FORWARD : CONVOLO_TRANSPOSED, 6e5, &random);
        s.epilogue.beta[0] = s.epilogue.beta[1] = 0;
        if (!cvl_is_complex(s.type) && test_chance(&random, 70))
            s.epilogue.activation = (convolo_activation)test_between(&random, 1, CONVOLO_ACTIVATION_TANH);
        s.flags |= !s.epilogue.activation || test_chance(&random, 50) ? CONVOLO_ADD_RESIDUAL : 0;
        const convolo_options options = {.threads = (int)test_between(&random, 1, 3), .device = CONVOLO_DEVICE_CPU};
        assert_true(test_check_stored(&s, TEST_SIGNED_WEIGHTS, options, &random) > 0);
    }
}

TEST(every_algorithm_serves_ranks_up_to_eight) {
    test_random random = test_seed(162);
    for (int round = 0; round < test_rounds(80); round++)
        check_with_needs(test_random_high_rank(2e5, &random), &random);
}

static convolo_problem signal_of(convolo_type type, int64_t n, int64_t taps, convolo_storage x, convolo_storage y) {
    convolo_problem stated;
    cvl_description_init(&stated, type, 1, &n, &taps);
    assert_ok(convolo_problem_set_storage(&stated, CONVOLO_ARRAY_X, x));
    assert_ok(convolo_problem_set_storage(&stated, CONVOLO_ARRAY_Y, y));
    return stated;
}

static void run_once(const convolo_problem *stated, const convolo_options *options, const void *x, const void *w,
                     void *y) {
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, stated, options));
    assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
    convolo_plan_destroy(plan);
}

static void copy_through(convolo_problem stated, const void *x, void *y) {
    double one;
    cvl_store_wide(stated.type, &one, 0, 1);
    run_once(&stated, &(convolo_options){sizeof(convolo_options), .algorithm = "direct_plain"}, x, &one, y);
}

TEST(integers_round_to_even_and_saturate_and_nan_is_zero) {
    const float x[] = {0.5F, 1.5F, 2.5F, -0.5F, -1.5F, 254.5F, 255.5F, 1e30F, -1e30F, NAN, INFINITY, 2147483648.0F};
    uint8_t bytes[CVL_COUNT(x)];
    int32_t words[CVL_COUNT(x)];
    copy_through(signal_of(CONVOLO_F32, CVL_COUNT(x), 1, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_U8), x, bytes);
    assert_memory_equal(bytes, ((uint8_t[]){0, 2, 2, 0, 0, 254, 255, 255, 0, 0, 255, 255}), sizeof bytes);
    convolo_problem truncating = signal_of(CONVOLO_F32, CVL_COUNT(x), 1, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_I32);
    assert_ok(convolo_problem_set_flags(&truncating, CONVOLO_TRUNCATE));
    copy_through(truncating, x, words);
    assert_memory_equal(words, ((int32_t[]){0, 1, 2, 0, -1, 254, 255, INT32_MAX, INT32_MIN, 0, INT32_MAX, INT32_MAX}),
                        sizeof words);
}

enum { PATTERNS = 1 << 16 };

static bool same_number(cvl_wide a, cvl_wide b) {
    return creall(a) == creall(b) || (isnan(creall(a)) && isnan(creall(b)));
}

/* Every 16-bit pattern is read, and every value and every tie between two is written. */
TEST(each_conversion_agrees_with_its_definition) {
    static uint16_t patterns[4 * PATTERNS];
    static double values[PATTERNS], stored[PATTERNS];
    for (int i = 0; i < CVL_COUNT(patterns); i++)
        patterns[i] = (uint16_t)(i * 40503U);
    for (convolo_type type = CONVOLO_F32; type <= CONVOLO_F64; type++)
        for (convolo_storage storage = CONVOLO_STORAGE_U8; storage <= CONVOLO_STORAGE_F64; storage++) {
            copy_through(signal_of(type, PATTERNS, 1, storage, CONVOLO_STORAGE_NATIVE), patterns, values);
            for (int i = 0; i < PATTERNS; i++) {
                double expected;
                cvl_store_wide(type, &expected, 0, cvl_load_stored(type, storage, patterns, i));
                long double value = creall(cvl_load_wide(type, values, i));
                assert_true(same_number(value, cvl_load_wide(type, &expected, 0)));
                if (isfinite(value) && i % 3 > 0)
                    cvl_store_wide(type, values, i,
                                   value + cvl_storage_step(storage, value) * (i % 3 == 1 ? 0.5 : 0.75));
            }
            copy_through(signal_of(type, PATTERNS, 1, CONVOLO_STORAGE_NATIVE, storage), values, stored);
            for (int i = 0; i < PATTERNS; i++) {
                double expected;
                cvl_store_stored(type, storage, false, &expected, 0, cvl_load_wide(type, values, i));
                assert_true(same_number(cvl_load_stored(type, storage, stored, i),
                                        cvl_load_stored(type, storage, &expected, 0)));
            }
        }
}

TEST(activations_are_accurate_over_the_whole_range) {
    enum { COUNT = 6001 };
    static double x[COUNT], y[COUNT];
    for (convolo_type type = CONVOLO_F32; type <= CONVOLO_F64; type++)
        for (convolo_activation kind = CONVOLO_ACTIVATION_RELU; kind <= CONVOLO_ACTIVATION_TANH; kind++) {
            for (int i = 0; i < COUNT; i++)
                cvl_store_wide(type, x, i,
                               i == 0     ? NAN
                               : i < 4000 ? (i - 2000) / 100.0
                                          : (i % 2 - 0.5) * pow(10, (i - 5000) / 27.0));
            convolo_problem stated = signal_of(type, COUNT, 1, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
            assert_ok(convolo_problem_set_activation(&stated, kind, kind == CONVOLO_ACTIVATION_LEAKY_RELU ? 0.25 : 0));
            copy_through(stated, x, y);
            assert_true(isnan(creall(cvl_load_wide(type, y, 0))));
            for (int i = 1; i < COUNT; i++) {
                double given = (double)creall(cvl_load_wide(type, x, i));
                double expected = (double)creall(cvl_reference_epilogue(&stated.epilogue, given, 0, 0));
                /* Relative, except far down the left tails. */
                double size = fmax(fabs(expected), given < -1 ? 0.1 : 0);
                assert_near((double)creall(cvl_load_wide(type, y, i)), expected,
                            size * (type == CONVOLO_F32 ? 1e-6 : 1e-13));
            }
        }
}

TEST(exact_sums_reach_past_a_double_on_every_algorithm) {
    enum { N = 3000, TAPS = 700 };
    static int32_t x[N];
    static double w[TAPS];
    static int64_t y[N - TAPS + 1];
    test_random random = test_seed(163);
    for (int weight_bits = 3; weight_bits <= 36; weight_bits += 11) {
        int64_t largest_sample = (int64_t)1 << cvl_min(30, 53 - weight_bits);
        for (int i = 0; i < N; i++) {
            x[i] = (int32_t)test_between(&random, -largest_sample / 4, largest_sample);
            w[i % TAPS] = rint(ldexp(test_uniform(&random) + 0.5, weight_bits - 1));
        }
        convolo_problem stated = signal_of(CONVOLO_F64, N, TAPS, CONVOLO_STORAGE_I32, CONVOLO_STORAGE_I64);
        assert_ok(convolo_problem_set_flags(&stated, CONVOLO_EXACT));
        convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
        TEST_EACH_ALGORITHM (&stated, &options) {
            run_once(&stated, &options, x, w, y);
            for (int i = 0; i < CVL_COUNT(y); i += 7) {
                int64_t sum = 0;
                for (int k = 0; k < TAPS; k++)
                    sum += x[i + k] * (int64_t)w[k];
                assert_int_equal(y[i], sum);
            }
        }
    }
}

TEST(whole_windows_are_exact_beside_fractions_and_nan) {
    enum { N = 2000, TAPS = 101 };
    static double x[N], w[TAPS], y[N - TAPS + 1];
    for (int i = 0; i < N; i++)
        x[i] = w[i % TAPS] = 3;
    x[0] = 0.1;
    x[N - 1] = NAN;
    convolo_problem stated = signal_of(CONVOLO_F64, N, TAPS, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    assert_ok(convolo_problem_set_flags(&stated, CONVOLO_EXACT));
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
    TEST_EACH_ALGORITHM (&stated, &options) {
        run_once(&stated, &options, x, w, y);
        assert_near(y[0], 900.3, 1e-10);
        for (int i = 1; i < N - TAPS; i++)
            assert_near(y[i], 909, 0);
        assert_true(isnan(y[N - TAPS]));
    }
}

/* At the hole's rim only the Gaussian's far tail meets valid samples. */
TEST(a_hole_wider_than_the_kernel_is_nan_inside_and_right_at_its_rim) {
    enum { N = 160, TAPS = 33, HALO = TAPS / 2, HOLE = 40, HOLE_END = 120 };
    static float x[N][N], w[TAPS][TAPS], y[N][N];
    double total = 0;
    for (int i = 0; i < N * N; i++) {
        int row = i / N, column = i % N, down = row - HALO, along = column - HALO;
        x[row][column] = row >= HOLE && row < HOLE_END && column >= HOLE && column < HOLE_END ? NAN : 7;
        if (row < TAPS && column < TAPS)
            total += w[row][column] = expf(-(float)(down * down + along * along) / 18);
    }
    convolo_problem stated;
    cvl_description_init(&stated, CONVOLO_F32, 2, (int64_t[]){N, N}, (int64_t[]){TAPS, TAPS});
    assert_ok(convolo_problem_set_padding(&stated, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_fill(&stated, NAN, 0));
    assert_ok(convolo_problem_set_flags(&stated, CONVOLO_SKIP_NAN));
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
    TEST_EACH_ALGORITHM (&stated, &options) {
        run_once(&stated, &options, x, w, y);
        for (int i = 0; i < N * N; i++)
            if (cvl_min(i / N, i % N) >= HOLE + HALO && cvl_max(i / N, i % N) < HOLE_END - HALO)
                assert_true(isnan(y[i / N][i % N]));
            else
                assert_near(y[i / N][i % N], 7 * total, 7e-4 * total);
    }
}

TEST(measuring_finds_no_candidate_wrong) {
    test_random random = test_seed(164);
    for (int round = 0; round < test_rounds(24); round++) {
        convolo_problem stated =
            round % 6 == 5 ? test_random_high_rank(1e5, &random)
                           : test_random_problem((test_family)(round % TEST_FAMILIES), CONVOLO_FORWARD, 1e5, &random);
        test_add_needs(&stated, &random);
        convolo_tuning *tuning;
        assert_ok(convolo_tuning_create(&tuning));
        convolo_options options = {sizeof options,     CONVOLO_MEASURE,    1,
                                   CONVOLO_DEVICE_CPU, .time_limit = 0.03, .tuning = tuning};
        convolo_report *report;
        assert_ok(convolo_report_create(&report, &stated, &options, 0));
        const convolo_candidate *candidate;
        for (int i = 0; (candidate = convolo_report_candidate(report, 0, i)); i++)
            if (candidate->verdict == CONVOLO_VERDICT_FAILED)
                fail_with("%s on %s: %s", candidate->algorithm, convolo_report_decision(report, 0)->problem,
                          candidate->reason);
        convolo_report_destroy(report);
        convolo_tuning_destroy(tuning);
    }
}

TEST(the_workspace_does_not_grow_with_the_image) {
    size_t bytes[2];
    for (int i = 0; i < 2; i++) {
        convolo_problem stated;
        cvl_description_init(&stated, CONVOLO_F32, 2, (int64_t[]){4000 << 3 * i, 4000 << 3 * i}, (int64_t[]){21, 21});
        assert_ok(convolo_problem_set_storage(&stated, CONVOLO_ARRAY_X, CONVOLO_STORAGE_U16));
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, &stated, &(convolo_options){sizeof(convolo_options), .threads = 1}));
        bytes[i] = convolo_plan_workspace_bytes(plan);
        convolo_plan_destroy(plan);
    }
    assert_true(bytes[0] < 8 << 20 && bytes[1] < 8 << 20);
}

static void assert_refused(convolo_problem stated, const char *words) {
    convolo_plan *plan;
    assert_fails(convolo_plan_create(&plan, &stated, NULL), CONVOLO_INVALID_ARGUMENT, words);
}

TEST(impossible_combinations_are_named) {
    convolo_problem s = signal_of(CONVOLO_F32, 9, 3, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_NATIVE);
    s.operation = CONVOLO_WEIGHT_GRADIENT;
    assert_refused(s, "a storage type cannot be combined with a weight gradient");
    s.operation = CONVOLO_TRANSPOSED;
    s.fill[0] = 1;
    assert_refused(s, "a fill value cannot be combined with a transposed convolution");
    s.operation = CONVOLO_FORWARD;
    s.flags = CONVOLO_EXACT;
    assert_refused(s, "an exact sum needs the type f64");
    s.type = CONVOLO_C64;
    s.flags = CONVOLO_SKIP_NAN;
    assert_refused(s, "skipping NaN cannot be combined with a complex type");
    s.flags = 0;
    assert_ok(convolo_problem_set_separable(&s, 1, &(convolo_factor){CONVOLO_FACTOR_NONE}));
    assert_refused(s, "axis 0 has 3 taps, but no factor");

    s = signal_of(CONVOLO_F32, 9, 3, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    s.flags = CONVOLO_SKIP_NAN;
    convolo_function *function;
    assert_fails(convolo_function_create(&function, &s, (float[]){1, -2, 1}, NULL, NULL), CONVOLO_INVALID_ARGUMENT,
                 "sums to 0");
}

TEST(a_residual_is_never_ignored_and_may_be_the_output) {
    float x[4] = {1, 2, 3, 4}, y[5] = {10, 20, 30, 40};
    convolo_problem stated = signal_of(CONVOLO_F32, 4, 1, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    convolo_context context = {sizeof context, .residual = y};
    convolo_function *function;
    assert_ok(convolo_function_create(&function, &stated, &(float){2}, NULL, NULL));
    assert_fails(convolo_function_run(function, x, y, &context), CONVOLO_INVALID_ARGUMENT, "CONVOLO_ADD_RESIDUAL");
    convolo_function_release(function);
    stated.flags = CONVOLO_ADD_RESIDUAL;
    assert_ok(convolo_function_create(&function, &stated, &(float){2}, NULL, NULL));
    assert_fails(convolo_function_run(function, x, y, NULL), CONVOLO_INVALID_ARGUMENT, "residual is NULL");
    assert_fails(convolo_function_run(function, x, y + 1, &context), CONVOLO_INVALID_ARGUMENT, "overlaps residual");
    assert_ok(convolo_function_run(function, x, y, &context));
    assert_memory_equal(y, ((float[]){12, 24, 36, 48}), sizeof x);
    convolo_function_release(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_serves_every_forward_problem),
        cmocka_unit_test(every_algorithm_serves_transposed_problems),
        cmocka_unit_test(every_algorithm_adds_residuals_and_activates_in_place),
        cmocka_unit_test(every_algorithm_serves_ranks_up_to_eight),
        cmocka_unit_test(integers_round_to_even_and_saturate_and_nan_is_zero),
        cmocka_unit_test(each_conversion_agrees_with_its_definition),
        cmocka_unit_test(activations_are_accurate_over_the_whole_range),
        cmocka_unit_test(exact_sums_reach_past_a_double_on_every_algorithm),
        cmocka_unit_test(whole_windows_are_exact_beside_fractions_and_nan),
        cmocka_unit_test(a_hole_wider_than_the_kernel_is_nan_inside_and_right_at_its_rim),
        cmocka_unit_test(measuring_finds_no_candidate_wrong),
        cmocka_unit_test(the_workspace_does_not_grow_with_the_image),
        cmocka_unit_test(impossible_combinations_are_named),
        cmocka_unit_test(a_residual_is_never_ignored_and_may_be_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

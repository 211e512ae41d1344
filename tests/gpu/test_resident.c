/* The public interface on arrays in GPU memory and the caller's stream, against the CPU's results. */
#include "core/view.h"
#include "gpu/backend.h"
#include "gpu/driver.h"
#include "tests/gpu/device.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum { X, W, Y, BIAS, ARRAYS };

static convolo_status run_plan(const convolo_plan *plan, convolo_operation operation, void *const data[ARRAYS],
                               const convolo_context *context) {
    if (operation == CONVOLO_INPUT_GRADIENT)
        return convolo_plan_run_input_gradient(plan, data[Y], data[W], data[X], context);
    if (operation == CONVOLO_WEIGHT_GRADIENT)
        return convolo_plan_run_weight_gradient(plan, data[X], data[Y], data[W], data[BIAS], context);
    return convolo_plan_run(plan, data[X], data[W], data[BIAS], data[Y], context);
}

/* The same seed gives the same arrays. */
static void make_arrays(const convolo_problem *problem, uint64_t seed, test_array arrays[ARRAYS]) {
    test_random random = {seed};
    for (int i = 0; i < ARRAYS; i++) {
        cvl_view view = {{1, 1, 1, 1, problem->out_channels}, {0, 0, 0, 0, 1}};
        if (i != BIAS)
            assert_ok(cvl_description_view(problem, (convolo_array)i, &view));
        arrays[i] = test_array_create(problem->type, view, &random);
        test_array_randomize(&arrays[i], &random);
    }
}

static void run_on_cpu(const convolo_problem *problem, const test_array arrays[ARRAYS]) {
    convolo_plan *plan;
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU, .direct_only = 1};
    assert_ok(convolo_plan_create(&plan, problem, &options));
    void *data[] = {arrays[X].data, arrays[W].data, arrays[Y].data, arrays[BIAS].data};
    assert_ok(run_plan(plan, problem->operation, data, NULL));
    convolo_plan_destroy(plan);
}

/* Every array must match, so the inputs must have been left alone. */
static void compare_and_destroy(test_array got[ARRAYS], test_array wanted[ARRAYS]) {
    for (int i = 0; i < ARRAYS; i++) {
        int64_t count = cvl_view_elements(&got[i].view);
        cvl_wide *expected = malloc((size_t)count * sizeof *expected + 1);
        assert_non_null(expected);
        for (int64_t k = 0; k < count; k++)
            expected[k] = test_get(&wanted[i], k);
        double error = test_error(&got[i], expected, 1);
        if (!(error <= 2 * cvl_tolerance(got[i].type)))
            fail_with("array %d has a relative error of %g", i, error);
        assert_true(test_array_gaps_untouched(&got[i]));
        free(expected);
        test_array_destroy(&got[i]);
        test_array_destroy(&wanted[i]);
    }
}

/* Complex arrays lie at half their element's alignment, and the caller's workspace at none. */
static void check_plan(const convolo_problem *problem, const convolo_options *options, uint64_t seed) {
    test_array got[ARRAYS], wanted[ARRAYS];
    make_arrays(problem, seed, got);
    make_arrays(problem, seed, wanted);
    run_on_cpu(problem, wanted);
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, problem, options));
    test_twin twins[ARRAYS];
    void *data[ARRAYS];
    for (int i = 0; i < ARRAYS; i++) {
        twins[i] = test_twin_create(&got[i], cvl_real_bytes(problem->type));
        data[i] = twins[i].data;
    }
    size_t bytes = convolo_plan_workspace_bytes(plan);
    char *workspace = seed % 2 ? cvl_gpu_allocate(bytes + 1) : NULL;
    convolo_context context = {sizeof context, workspace ? workspace + 1 : NULL, bytes, test_stream()};
    assert_ok(run_plan(plan, problem->operation, data, &context));
    for (int i = 0; i < ARRAYS; i++)
        test_twin_collect(&twins[i], test_stream());
    cvl_gpu_free(workspace);
    convolo_plan_destroy(plan);
    compare_and_destroy(got, wanted);
}

static void check_operation(convolo_operation operation, int count, int most_algorithms) {
    test_random random = test_seed(500 + operation);
    for (int i = 0; i < test_rounds(count); i++) {
        convolo_problem problem = test_random_problem((test_family)(i % TEST_FAMILIES), operation, 1e5, &random);
        convolo_options all = {sizeof all, .memory = CONVOLO_MEMORY_GPU}, one = all;
        for (int k = 0; k < most_algorithms && (k == 0 || one.algorithm); k++) {
            check_plan(&problem, &one, (uint64_t)test_between(&random, 0, INT32_MAX));
            assert_ok(convolo_problem_algorithm(&problem, &all, k, &one.algorithm));
        }
    }
}

TEST(every_algorithm_serves_strided_arrays_on_the_gpu) { check_operation(CONVOLO_FORWARD, 24, 16); }
TEST(transposed_convolutions_match_the_cpu) { check_operation(CONVOLO_TRANSPOSED, 16, 1); }
TEST(input_gradients_match_the_cpu) { check_operation(CONVOLO_INPUT_GRADIENT, 16, 1); }
TEST(weight_gradients_match_the_cpu) { check_operation(CONVOLO_WEIGHT_GRADIENT, 16, 4); }

TEST(a_workspace_limit_cuts_the_work_into_rounds) {
    static const struct {
        convolo_operation operation;
        const char *algorithm;
        test_layer layer;
    } cases[] = {{CONVOLO_FORWARD, "gpu_gemm_cublas", {CONVOLO_F32, 3, 6, 10, 2, {25, 31}, {3, 3}, 1, 1}},
                 {CONVOLO_FORWARD, "gpu_gemm_cublas", {CONVOLO_F64, 1, 8, 24, 2, {45, 31}, {1, 1}, 1, 1}},
                 {CONVOLO_FORWARD, "gpu_winograd_cublas", {CONVOLO_F32, 3, 6, 10, 2, {25, 31}, {3, 3}, 1, 1}},
                 {CONVOLO_FORWARD, "gpu_fft_cufft", {CONVOLO_F32, 3, 2, 3, 1, {5000}, {31}, 1, 1}},
                 {CONVOLO_FORWARD, "gpu_fft_four_step", {CONVOLO_F32, 9, 1, 1, 1, {5000}, {31}, 1, 1}},
                 {CONVOLO_WEIGHT_GRADIENT, "gpu_gemm_gradient", {CONVOLO_F32, 3, 6, 10, 2, {25, 31}, {3, 3}, 1, 1}},
                 {CONVOLO_WEIGHT_GRADIENT, "gpu_fft_gradient", {CONVOLO_F32, 3, 2, 3, 1, {5000}, {31}, 1, 1}}};
    for (int i = 0; i < 2 * CVL_COUNT(cases); i++) {
        convolo_problem *problem = test_layer_problem(&cases[i / 2].layer);
        problem->operation = cases[i / 2].operation;
        problem->layout = (convolo_layout)(i % 2);
        convolo_options options = {sizeof options, .memory = CONVOLO_MEMORY_GPU, .workspace_limit = 128 << 10,
                                   .algorithm = cases[i / 2].algorithm};
        check_plan(problem, &options, (uint64_t)i);
        convolo_problem_destroy(problem);
    }
}

TEST(vectors_of_channels_need_not_be_aligned) {
    for (int64_t groups = 1; groups <= 8; groups += 7) {
        convolo_problem *problem = test_layer_problem(
            &(test_layer){CONVOLO_F32, 2, 8, 8, groups, {30, 41}, {3, 3}, 1, 1, CONVOLO_CHANNELS_LAST});
        const char *algorithm = groups > 1 ? "gpu_direct_channels" : "gpu_gemm_implicit";
        check_plan(problem,
                   &(convolo_options){sizeof(convolo_options), .memory = CONVOLO_MEMORY_GPU, .algorithm = algorithm},
                   0);
        convolo_problem_destroy(problem);
    }
}

static const test_layer small_layer = {CONVOLO_F32, 1, 2, 2, 2, {12, 14}, {3, 3}, 1, 1};

TEST(no_candidate_fails_the_tuners_checks) {
    convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 1, 1, 3, 1, {9, 10}, {3, 3}, 1, 1});
    convolo_options options = {sizeof options, CONVOLO_EXHAUSTIVE, .memory = CONVOLO_MEMORY_GPU, .time_limit = 5};
    convolo_report *report;
    assert_ok(convolo_report_create(&report, problem, &options, CONVOLO_REPORT_FRESH));
    assert_true(convolo_report_candidate(report, 0, 0)->seconds > 0);
    const convolo_candidate *candidate;
    for (int i = 0; (candidate = convolo_report_candidate(report, 0, i)); i++)
        if (candidate->verdict == CONVOLO_VERDICT_FAILED)
            fail_with("%s %s: %s", candidate->algorithm, candidate->parameters, candidate->reason);
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
}

TEST(host_arrays_stay_on_the_cpu_unless_the_gpu_is_asked_for) {
    convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 64, 256, 256, 1, {56, 56}, {3, 3}, 1, 1});
    for (convolo_device device = CONVOLO_DEVICE_ANY; device <= CONVOLO_DEVICE_GPU; device++) {
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .device = device}));
        assert_int_equal(strncmp(convolo_plan_algorithm(plan), "gpu_", 4) == 0, device == CONVOLO_DEVICE_GPU);
        convolo_plan_destroy(plan);
    }
    convolo_problem_destroy(problem);
}

TEST(a_host_pointer_is_refused_before_any_kernel_meets_it) {
    convolo_problem *problem = test_layer_problem(&small_layer);
    convolo_plan *plan;
    assert_ok(
        convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .memory = CONVOLO_MEMORY_GPU}));
    static float host[2 * 12 * 14];
    void *a = cvl_gpu_allocate(sizeof host), *b = cvl_gpu_allocate(sizeof host);
    assert_fails(convolo_plan_run(plan, host, a, NULL, b, NULL), CONVOLO_INVALID_ARGUMENT, "the input");
    assert_fails(convolo_plan_run(plan, a, host, NULL, b, NULL), CONVOLO_INVALID_ARGUMENT, "not in GPU memory");
    assert_fails(convolo_plan_run(plan, a, b, NULL, host, NULL), CONVOLO_INVALID_ARGUMENT, "the output");
    assert_ok(cvl_gpu_synchronize(NULL));
    cvl_gpu_free(a);
    cvl_gpu_free(b);
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
}

TEST(a_problem_beyond_32_bits_is_refused_with_the_limit) {
    convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 1, 1, 1, 1, {1 << 30}, {3}, 1, 1});
    convolo_plan *plan;
    convolo_options options = {sizeof options, .memory = CONVOLO_MEMORY_GPU, .algorithm = "gpu_direct_plain"};
    assert_fails(convolo_plan_create(&plan, problem, &options), CONVOLO_UNSUPPORTED, "2^29");
    convolo_problem_destroy(problem);
}

/* Eight equal samples through a kernel of two equal taps, on every algorithm that serves them. */
static void check_constants(float sample, float tap) {
    convolo_problem *problem;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){8}, (int64_t[]){2}));
    convolo_options all = {sizeof all, .device = CONVOLO_DEVICE_GPU}, one = all;
    for (int k = 0; convolo_problem_algorithm(problem, &all, k, &one.algorithm) == CONVOLO_OK && one.algorithm; k++) {
        float x[8] = {sample, sample, sample, sample, sample, sample, sample, sample}, y[7];
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, problem, &one));
        assert_ok(convolo_plan_run(plan, x, (float[]){tap, tap}, NULL, y, NULL));
        for (int i = 0; i < CVL_COUNT(y); i++)
            if (!(fabs(y[i] / (2.0 * sample * tap) - 1) <= 1e-6))
                fail_with("%s gives %g for %g by %g", one.algorithm, y[i], sample, tap);
        convolo_plan_destroy(plan);
    }
    convolo_problem_destroy(problem);
}

TEST(overflow_inside_a_transform_gives_a_finite_result) { check_constants(1e38F, 0.25F); }

TEST(subnormal_weights_keep_their_digits) {
    check_constants(1, 0x1p-140F);
    check_constants(0x1p100F, 0x1.8p-148F);
}

typedef struct sharer {
    const convolo_function *function;
    const float *x;
    float y[2 * 12 * 14];
    convolo_status status;
} sharer;

static void *run_shared(void *argument) {
    sharer *self = argument;
    for (int i = 0; i < 3 && self->status == CONVOLO_OK; i++)
        self->status = convolo_function_run(self->function, self->x, self->y, NULL);
    return NULL;
}

TEST(threads_without_a_context_share_a_function) {
    convolo_problem *problem = test_layer_problem(&small_layer);
    test_array arrays[ARRAYS];
    make_arrays(problem, 1, arrays);
    static const char *const algorithms[] = {"gpu_fft_cufft", "gpu_fft_cufftw", "gpu_direct_tiled"};
    for (int k = 0; k < CVL_COUNT(algorithms); k++) {
        convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_GPU, .algorithm = algorithms[k]};
        convolo_function *function;
        assert_ok(convolo_function_create(&function, problem, arrays[W].data, NULL, &options));
        sharer alone = {function, arrays[X].data}, sharers[3] = {alone, alone, alone};
        pthread_t threads[3];
        run_shared(&alone);
        for (int i = 0; i < 3; i++)
            assert_int_equal(pthread_create(&threads[i], NULL, run_shared, &sharers[i]), 0);
        for (int i = 0; i < 3; i++) {
            assert_int_equal(pthread_join(threads[i], NULL), 0);
            assert_int_equal(sharers[i].status, CONVOLO_OK);
            assert_memory_equal(sharers[i].y, alone.y, sizeof alone.y);
        }
        convolo_function_release(function);
    }
    for (int i = 0; i < ARRAYS; i++)
        test_array_destroy(&arrays[i]);
    convolo_problem_destroy(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_serves_strided_arrays_on_the_gpu),
        cmocka_unit_test(transposed_convolutions_match_the_cpu),
        cmocka_unit_test(input_gradients_match_the_cpu),
        cmocka_unit_test(weight_gradients_match_the_cpu),
        cmocka_unit_test(a_workspace_limit_cuts_the_work_into_rounds),
        cmocka_unit_test(vectors_of_channels_need_not_be_aligned),
        cmocka_unit_test(no_candidate_fails_the_tuners_checks),
        cmocka_unit_test(host_arrays_stay_on_the_cpu_unless_the_gpu_is_asked_for),
        cmocka_unit_test(a_host_pointer_is_refused_before_any_kernel_meets_it),
        cmocka_unit_test(a_problem_beyond_32_bits_is_refused_with_the_limit),
        cmocka_unit_test(overflow_inside_a_transform_gives_a_finite_result),
        cmocka_unit_test(subnormal_weights_keep_their_digits),
        cmocka_unit_test(threads_without_a_context_share_a_function),
    };
    test_require_gpu();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

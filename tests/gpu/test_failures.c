/* Makes each CUDA call fail in turn, which only the emulator can do. */
#include "gpu/backend.h"
#include "tests/gpu/device.h"
#include "tests/support/test.h"

#include <cuda.h>
#include <string.h>

static long (*fail_call)(long n);
static long (*resources)(void);

/* Every algorithm serves it. */
static const test_layer layer = {CONVOLO_F32, 1, 1, 2, 1, {33, 34}, {3, 3}, 1, 1};
static float x[33 * 34], w[2 * 3 * 3], bias[2], y[2 * 33 * 34];

static bool planning_recovered;

static convolo_status plan_and_run(const convolo_problem *problem, const char *algorithm) {
    convolo_plan *plan = NULL;
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_GPU, .algorithm = algorithm};
    convolo_status status = convolo_plan_create(&plan, problem, &options);
    long calls_left = fail_call(0);
    fail_call(calls_left);
    planning_recovered = status == CONVOLO_OK && calls_left == 0;
    if (status == CONVOLO_OK && convolo_problem_operation(problem) == CONVOLO_FORWARD)
        status = convolo_plan_run(plan, x, w, bias, y, NULL);
    else if (status == CONVOLO_OK)
        status = convolo_plan_run_weight_gradient(plan, x, y, w, bias, NULL);
    convolo_plan_destroy(plan);
    return status;
}

TEST(every_failed_call_is_reported_and_leaks_nothing) {
    convolo_problem *problem = test_layer_problem(&layer);
    assert_ok(convolo_problem_set_layout(problem, CONVOLO_CHANNELS_LAST));
    const cvl_algorithm *algorithm;
    for (int i = 0; (algorithm = cvl_gpu_backend.algorithm(i)); i++) {
        assert_ok(convolo_problem_set_operation(problem, algorithm->operation));
        for (long call = 1;; call++) {
            fail_call(call);
            convolo_status status = plan_and_run(problem, algorithm->name);
            bool reached = fail_call(0) == 0;
            if ((reached && !planning_recovered) == (status == CONVOLO_OK) || resources() != 0)
                fail_with("%s, failing call %ld: status %d, %ld leaks", algorithm->name, call, status, resources());
            if (!reached)
                break;
            assert_true(planning_recovered || strstr(convolo_last_error(), "failed") ||
                        strstr(convolo_last_error(), "no plan"));
        }
    }
    convolo_problem_destroy(problem);
}

TEST(a_candidate_that_fails_loses_with_its_reason) {
    convolo_problem *problem = test_layer_problem(&layer);
    convolo_options options = {sizeof options, CONVOLO_EXHAUSTIVE, .device = CONVOLO_DEVICE_GPU, .algorithm = "direct"};
    convolo_report *report;
    fail_call(9);
    assert_ok(convolo_report_create(&report, problem, &options, CONVOLO_REPORT_FRESH));
    int failures = 0;
    const convolo_candidate *candidate;
    for (int i = 0; (candidate = convolo_report_candidate(report, 0, i)); i++)
        failures += candidate->verdict == CONVOLO_VERDICT_FAILED && strstr(candidate->reason, "emulated failure");
    assert_int_equal(failures, 1);
    assert_int_equal(convolo_report_candidate(report, 0, 0)->verdict, CONVOLO_VERDICT_CHOSEN);
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
    assert_int_equal(resources(), 0);
}

TEST(an_estimated_choice_that_fails_to_build_yields_to_the_next) {
    convolo_problem *problem = test_layer_problem(&layer);
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_GPU, .algorithm = "gpu_fft_cufft"};
    convolo_report *report;
    fail_call(1);
    assert_ok(convolo_report_create(&report, problem, &options, CONVOLO_REPORT_FRESH));
    assert_int_equal(fail_call(0), 0);
    int failures = 0;
    const convolo_candidate *candidate;
    for (int i = 0; (candidate = convolo_report_candidate(report, 0, i)); i++)
        failures += candidate->verdict == CONVOLO_VERDICT_FAILED && candidate->reason[0];
    assert_int_equal(failures, 1);
    assert_int_equal(convolo_report_candidate(report, 0, 0)->verdict, CONVOLO_VERDICT_CHOSEN);
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
}

TEST(cufft_gets_the_work_area_that_it_asks_for) {
    void (*set_factor)(long factor) = test_driver_function("emulator_work_area_factor");
    convolo_problem *problem = test_layer_problem(&layer);
    set_factor(8);
    convolo_status status = plan_and_run(problem, "gpu_fft_cufft");
    set_factor(1);
    assert_ok(status);
    convolo_problem_destroy(problem);
}

TEST(cublas_gets_the_recommended_workspace_unless_a_limit_forbids) {
    size_t (*given)(void) = test_driver_function("emulator_blas_workspace_bytes");
    convolo_problem *problem = test_layer_problem(&layer);
    for (size_t limit = 0; limit <= 1 << 20; limit += 1 << 20) {
        convolo_options options = {sizeof options, .algorithm = "gpu_gemm_cublas", .workspace_limit = limit};
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, problem, &options));
        assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
        assert_true(limit ? given() < limit : given() >= 4 << 20);
        convolo_plan_destroy(plan);
    }
    convolo_problem_destroy(problem);
}

TEST(a_plan_refuses_to_run_in_another_context) {
    __typeof__(cuCtxSetCurrent) *set_context = test_driver_function("cuCtxSetCurrent");
    convolo_problem *problem = test_layer_problem(&layer);
    convolo_plan *plan;
    assert_ok(
        convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .device = CONVOLO_DEVICE_GPU}));
    CUcontext second;
    ((__typeof__(cuDevicePrimaryCtxRetain) *)test_driver_function("cuDevicePrimaryCtxRetain"))(&second, 1);
    set_context(second);
    assert_fails(convolo_plan_run(plan, x, w, NULL, y, NULL), CONVOLO_DEVICE_ERROR, "context");
    set_context(NULL);
    assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_failed_call_is_reported_and_leaks_nothing),
        cmocka_unit_test(a_candidate_that_fails_loses_with_its_reason),
        cmocka_unit_test(an_estimated_choice_that_fails_to_build_yields_to_the_next),
        cmocka_unit_test(cufft_gets_the_work_area_that_it_asks_for),
        cmocka_unit_test(cublas_gets_the_recommended_workspace_unless_a_limit_forbids),
        cmocka_unit_test(a_plan_refuses_to_run_in_another_context),
    };
    test_require_gpu();
    fail_call = test_driver_function("emulator_fail_call");
    resources = test_driver_function("emulator_resources");
    return fail_call ? cmocka_run_group_tests(tests, NULL, NULL) : TEST_SKIPPED;
}

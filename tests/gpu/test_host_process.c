/* What a host process does around the GPU: slow starts, forks, graph captures and a second card. Only the emulator can
   stage them all. */
#include "api/options.h"
#include "api/tuning.h"
#include "core/description.h"
#include "core/library.h"
#include "gpu/backend.h"
#include "gpu/cost.h"
#include "tests/gpu/device.h"
#include "tests/support/test.h"
#include "tune/convolution.h"
#include "tune/key.h"

#include <cuda.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define DRIVER(function) ((__typeof__(function) *)test_driver_function(CVL_EXPAND_AND_QUOTE(function)))

static void (*slow_start)(long milliseconds);
static long (*resources)(void);

static const test_layer layer = {CONVOLO_F32, 1, 2, 2, 1, {12, 14}, {3, 3}, 1, 1};
enum { SAMPLES = 2 * 12 * 14, WEIGHTS = 2 * 2 * 3 * 3 };
/* Small whole numbers, so that direct sums agree exactly. */
static float x[SAMPLES], w[WEIGHTS], wanted[SAMPLES];

static int prepare_arrays(void **state) {
    (void)state;
    for (int i = 0; i < SAMPLES; i++)
        x[i] = (float)(i * 7 % 11 - 5);
    for (int i = 0; i < WEIGHTS; i++)
        w[i] = (float)(i * 3 % 7 - 3);
    convolo_problem *problem = test_layer_problem(&layer);
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .direct_only = 1}));
    assert_ok(convolo_plan_run(plan, x, w, NULL, wanted, NULL));
    convolo_plan_destroy(plan);
    convolo_problem_destroy(problem);
    return 0;
}

static bool is_wanted(const float *y) {
    for (int i = 0; i < SAMPLES; i++)
        if (y[i] != wanted[i])
            return false;
    return true;
}

static bool on_gpu(const char *algorithm) { return strncmp(algorithm, "gpu_", 4) == 0; }

static void use_card(int ordinal) {
    CUcontext context;
    assert_int_equal(DRIVER(cuDevicePrimaryCtxRetain)(&context, ordinal), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuCtxSetCurrent)(context), CUDA_SUCCESS);
}

/* Measures for less time than the context takes to start. */
static convolo_report *measure_from_cold(const test_layer *shape, convolo_device device) {
    convolo_problem *problem = test_layer_problem(shape);
    convolo_options options = {sizeof options, CONVOLO_MEASURE, 1, device, .time_limit = 0.5};
    convolo_report *report;
    slow_start(600);
    assert_ok(convolo_report_create(&report, problem, &options, CONVOLO_REPORT_FRESH));
    slow_start(0);
    convolo_problem_destroy(problem);
    return report;
}

TEST(a_slow_start_does_not_keep_the_cpu_from_being_timed) {
    /* The model favours the GPU here, and the emulator is far slower than the CPU. */
    convolo_report *report =
        measure_from_cold(&(test_layer){CONVOLO_F32, 1, 1, 1, 1, {128, 128}, {63, 63}, 1, 1}, CONVOLO_DEVICE_ANY);
    assert_false(on_gpu(convolo_report_candidate(report, 0, 0)->algorithm));
    convolo_report_destroy(report);
}

TEST(a_slow_start_leaves_time_to_compare_the_gpus_candidates) {
    convolo_report *report = measure_from_cold(&layer, CONVOLO_DEVICE_GPU);
    assert_true(convolo_report_candidate(report, 0, 1)->seconds > 0);
    convolo_report_destroy(report);
}

/* A plan and a function that took the GPU from a tuning, though their caller named no device. */
typedef struct tuned {
    convolo_problem *problem;
    convolo_options options;
    convolo_plan *plan;
    convolo_function *function;
} tuned;

static tuned tuned_for_gpu(void) {
    tuned t = {test_layer_problem(&layer), {sizeof t.options, .threads = 1, .direct_only = 1}};
    assert_ok(convolo_tuning_create(&t.options.tuning));
    use_card(0);
    cvl_problem resolved;
    int64_t offset;
    assert_ok(cvl_resolve(t.problem, &resolved, &offset));
    cvl_constraints constraints = cvl_constraints_of(&t.options, false);
    cvl_key_text text;
    cvl_key key =
        cvl_key_of(&(cvl_request){&cvl_convolutions, &resolved, &constraints, &t.options, cvl_backends}, &text);
    cvl_winner winner = {.algorithm = "gpu_direct_plain", .threads = 1, .nanoseconds = 1};
    cvl_device_name(&cvl_gpu_backend, winner.device);
    assert_ok(
        cvl_tuning_keep(t.options.tuning, &key, &(cvl_result){.winner = {winner, winner}, .effort = CONVOLO_MEASURE}));
    assert_ok(convolo_plan_create(&t.plan, t.problem, &t.options));
    assert_ok(convolo_function_create(&t.function, t.problem, w, NULL, &t.options));
    assert_true(on_gpu(convolo_plan_algorithm(t.plan)) && on_gpu(convolo_function_algorithm(t.function)));
    convolo_function_drop_weights(t.function);
    return t;
}

/* Runs what was ready, and a new plan, and then frees it all. */
static bool serves_without_its_gpu(const tuned *t) {
    float y[3][SAMPLES];
    convolo_plan *fresh = NULL;
    bool right = convolo_plan_run(t->plan, x, w, NULL, y[0], NULL) == CONVOLO_OK && is_wanted(y[0]) &&
                 convolo_function_run(t->function, x, y[1], NULL) == CONVOLO_OK && is_wanted(y[1]) &&
                 convolo_plan_create(&fresh, t->problem, &t->options) == CONVOLO_OK &&
                 convolo_plan_run(fresh, x, w, NULL, y[2], NULL) == CONVOLO_OK && is_wanted(y[2]);
    convolo_plan_destroy(fresh);
    convolo_plan_destroy(t->plan);
    convolo_function_release(t->function);
    convolo_tuning_destroy(t->options.tuning);
    convolo_problem_destroy(t->problem);
    return right;
}

TEST(a_stored_choice_of_the_gpu_runs_on_the_cpu_in_a_forked_child) {
    tuned t = tuned_for_gpu();
    pid_t child = fork();
    if (child == 0) {
        const char *name;
        bool told = convolo_gpu_name(&name) == CONVOLO_DEVICE_ERROR && strstr(convolo_last_error(), "forked");
        _exit(!(serves_without_its_gpu(&t) && told));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(serves_without_its_gpu(&t));
}

TEST(a_stored_choice_of_the_gpu_runs_on_the_cpu_under_another_context) {
    tuned t = tuned_for_gpu();
    use_card(1);
    assert_true(serves_without_its_gpu(&t));
}

/* A function that needs a workspace, with its arrays on the current card. */
typedef struct resident {
    convolo_function *function;
    void *x, *y;
} resident;

static resident make_resident(void) {
    convolo_problem *problem = test_layer_problem(&layer);
    resident r = {NULL, cvl_gpu_allocate(sizeof x), cvl_gpu_allocate(sizeof wanted)};
    convolo_options options = {sizeof options, .memory = CONVOLO_MEMORY_GPU, .algorithm = "gpu_gemm_cublas"};
    assert_ok(cvl_gpu_copy(r.x, w, sizeof w, NULL));
    assert_ok(convolo_function_create(&r.function, problem, r.x, NULL, &options));
    assert_ok(cvl_gpu_copy(r.x, x, sizeof x, NULL));
    convolo_problem_destroy(problem);
    return r;
}

static void check_and_free(const resident *r) {
    float y[SAMPLES];
    assert_ok(cvl_gpu_copy(y, r->y, sizeof y, NULL));
    assert_true(is_wanted(y));
    convolo_function_release(r->function);
    cvl_gpu_free(r->x);
    cvl_gpu_free(r->y);
}

TEST(a_ready_function_can_be_captured_on_a_fresh_stream) {
    use_card(0);
    resident r = make_resident();
    CUstream stream;
    CUgraph graph;
    long before = resources();
    assert_int_equal(DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL), CUDA_SUCCESS);
    convolo_status status =
        convolo_function_run(r.function, r.x, r.y, &(convolo_context){sizeof(convolo_context), .gpu_stream = stream});
    assert_int_equal(DRIVER(cuStreamEndCapture)(stream, &graph), CUDA_SUCCESS);
    assert_ok(status);
    assert_int_equal(resources(), before);
    check_and_free(&r);
}

TEST(a_workspace_lies_on_its_functions_card) {
    use_card(1);
    resident r = make_resident();
    use_card(0);
    assert_fails(convolo_function_run(r.function, r.x, r.y, NULL), CONVOLO_DEVICE_ERROR, "context");
    DRIVER(cuCtxSetCurrent)(NULL);
    assert_ok(convolo_function_run(r.function, r.x, r.y, NULL));
    check_and_free(&r);
}

TEST(each_card_has_its_own_limits_and_prices) {
    convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 1, 1, 1, 1, {9000}, {3000}, 1, 3});
    convolo_options options = {sizeof options, .algorithm = "gpu_fft_shared"};
    for (int card = 0; card < 2; card++) {
        convolo_plan *plan;
        use_card(card);
        assert_int_equal(convolo_plan_create(&plan, problem, &options), card ? CONVOLO_UNSUPPORTED : CONVOLO_OK);
        assert_int_equal(cvl_gpu_arithmetic_cost(CONVOLO_F64), card ? 64 : 2);
        convolo_plan_destroy(plan);
    }
    convolo_problem_destroy(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slow_start_does_not_keep_the_cpu_from_being_timed),
        cmocka_unit_test(a_slow_start_leaves_time_to_compare_the_gpus_candidates),
        cmocka_unit_test(a_stored_choice_of_the_gpu_runs_on_the_cpu_in_a_forked_child),
        cmocka_unit_test(a_stored_choice_of_the_gpu_runs_on_the_cpu_under_another_context),
        cmocka_unit_test(a_ready_function_can_be_captured_on_a_fresh_stream),
        cmocka_unit_test(a_workspace_lies_on_its_functions_card),
        cmocka_unit_test(each_card_has_its_own_limits_and_prices),
    };
    test_require_gpu();
    slow_start = test_driver_function("emulator_slow_start");
    resources = test_driver_function("emulator_resources");
    return slow_start ? cmocka_run_group_tests(tests, prepare_arrays, NULL) : TEST_SKIPPED;
}

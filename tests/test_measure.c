/* Choosing and measuring, on back ends whose algorithms have known faults and whose memory is counted. */
#include "core/description.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/adapter/adapter.h"
#include "cpu/backend.h"
#include "cpu/plain.h"
#include "tests/support/test.h"
#include "tune/convolution.h"
#include "tune/decide.h"
#include "tune/text.h"

#include <string.h>

#define CAP 65536

/* ---- Back ends ---- */

static struct {
    const cvl_algorithm *const *cpu_list;
    size_t held, peak;
    int gpu_queries;
    const char *gpu_model;
} mock;

static void *allocate(size_t bytes) {
    size_t *block = cvl_allocate(bytes + CVL_ALIGNMENT);
    assert_non_null(block);
    mock.held += *block = bytes;
    mock.peak = mock.held > mock.peak ? mock.held : mock.peak;
    return cvl_at(block, CVL_ALIGNMENT);
}

static void release(void *memory) {
    size_t *block = cvl_at(memory, -CVL_ALIGNMENT);
    mock.held -= *block;
    cvl_free(block);
}

static convolo_status copy(void *to, const void *from, size_t bytes, void *stream) {
    (void)stream;
    memcpy(to, from, bytes);
    return CONVOLO_OK;
}

static const char *query_gpu(void) {
    mock.gpu_queries++;
    return mock.gpu_model ? NULL : "there is no driver";
}

static cvl_algorithm right, wrong_at_border, idle, broken, on_gpu;

static const char *gpu_model(void) { return mock.gpu_model; }
static const cvl_algorithm *gpu_algorithm(int index) { return index ? NULL : &on_gpu; }
static const cvl_algorithm *cpu_algorithm(int index) {
    return mock.cpu_list ? mock.cpu_list[index] : cvl_cpu_backend.algorithm(index);
}

static const cvl_backend cpu = {CONVOLO_DEVICE_CPU,          CONVOLO_MEMORY_HOST,  .algorithm = cpu_algorithm,
                                .adapter = &cvl_cpu_adapter, .allocate = allocate, .free = release};
static const cvl_backend gpu = {CONVOLO_DEVICE_GPU, CONVOLO_MEMORY_GPU,   query_gpu,       gpu_model,
                                gpu_algorithm,      .allocate = allocate, .free = release, .copy = copy};

/* ---- Algorithms: all but `right` claim to be the fastest ---- */

static void boast(const cvl_problem *p, const cvl_constraints *c, const cvl_choice *choice, cvl_estimate *e) {
    cvl_direct_plain.estimate(p, c, choice, e);
    e->run = (cvl_work){0};
}

static convolo_status ignore_the_mode(const cvl_instance *instance, const cvl_call *call) {
    cvl_instance altered = *instance;
    altered.problem.axis[CVL_AXES - 1].mode = CONVOLO_MODE_ZEROS;
    return cvl_direct_plain.run(&altered, call);
}

static convolo_status do_nothing(const cvl_instance *instance, const cvl_call *call) {
    return instance && call ? CONVOLO_OK : CONVOLO_INVALID_ARGUMENT;
}

static convolo_status break_down(const cvl_instance *instance, const cvl_call *call) {
    return cvl_fail(CONVOLO_DEVICE_ERROR, "%s fell over on %d threads", instance->choice.algorithm->name,
                    call->team.threads);
}

static cvl_algorithm variant(const char *name, convolo_status (*run)(const cvl_instance *, const cvl_call *)) {
    cvl_algorithm algorithm = cvl_direct_plain;
    algorithm.name = name;
    algorithm.estimate = run ? boast : algorithm.estimate;
    algorithm.run = run ? run : algorithm.run;
    return algorithm;
}

/* ---- A decision ---- */

static struct {
    cvl_problem problem;
    cvl_constraints constraints;
    convolo_options options;
    convolo_tuning *tuning;
    cvl_findings findings; /* a copy of the last */
} t;

static void state_filter(int64_t length, int64_t taps) {
    convolo_problem *stated = NULL;
    int64_t offset = 0;
    assert_ok(convolo_problem_create(&stated, CONVOLO_F32, 1, &length, &taps));
    assert_ok(convolo_problem_set_padding(stated, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_mode(stated, 1, &(convolo_mode){CONVOLO_MODE_REFLECT}));
    assert_ok(cvl_resolve(stated, &t.problem, &offset));
    convolo_problem_destroy(stated);
}

static void *copy_of(const void *items, int count, size_t size) {
    return items ? memcpy(cvl_allocate((size_t)count * size), items, (size_t)count * size) : NULL;
}

static void forget_findings(void) {
    cvl_free(t.findings.field.candidates);
    cvl_free(t.findings.timings);
    t.findings = (cvl_findings){0};
}

static convolo_status keep_findings(void *data, const cvl_request *request, const cvl_findings *findings) {
    (void)data, (void)request;
    t.findings = *findings;
    t.findings.field.candidates = copy_of(findings->field.candidates, findings->field.count, sizeof(cvl_candidate));
    t.findings.timings = copy_of(findings->timings, findings->field.count, sizeof(cvl_timing));
    return CONVOLO_OK;
}

static convolo_status decide(convolo_effort effort) {
    forget_findings();
    t.options.effort = effort;
    t.options.time_limit = 0.02;
    const cvl_request request = {
        &cvl_convolutions, &t.problem, &t.constraints, &t.options, (const cvl_backend *const[]){&cpu, &gpu}, t.tuning};
    convolo_status status = cvl_decide(&request, &(cvl_policy){.report = keep_findings});
    assert_int_equal(mock.held, 0);
    return status;
}

static const cvl_choice *chosen(convolo_effort effort) {
    assert_ok(decide(effort));
    return &t.findings.field.candidates[t.findings.chosen].choice;
}

static const char *reason_of(const cvl_algorithm *algorithm) {
    for (int i = 0; i < t.findings.field.count; i++)
        if (t.findings.field.candidates[i].choice.algorithm == algorithm)
            return t.findings.timings[i].reason;
    fail_with("%s was no candidate", algorithm->name);
}

static int set_up(void **state) {
    (void)state;
    right = variant("direct", NULL);
    wrong_at_border = variant("direct_wrong", ignore_the_mode);
    idle = variant("direct_idle", do_nothing);
    broken = variant("direct_broken", break_down);
    on_gpu = variant("gpu_sums", cvl_direct_plain.run);
    memset(&mock, 0, sizeof mock);
    memset(&t, 0, sizeof t);
    t.constraints = (cvl_constraints){.threads = 1, .weights_reused = true, .workspace_limit = SIZE_MAX};
    state_filter(20000, 3);
    return convolo_tuning_create(&t.tuning);
}

static int tear_down(void **state) {
    (void)state;
    forget_findings();
    convolo_tuning_destroy(t.tuning);
    return 0;
}

TEST(wrong_idle_and_failing_candidates_lose_with_reasons) {
    mock.cpu_list = (const cvl_algorithm *const[]){&wrong_at_border, &idle, &broken, &right, NULL};
    assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, &right);
    assert_non_null(strstr(reason_of(&wrong_at_border), "its error of"));
    assert_non_null(strstr(reason_of(&idle), "not finite"));
    assert_non_null(strstr(reason_of(&broken), "fell over"));
}

TEST(no_epilogue_hides_a_wrong_result) {
    mock.cpu_list = (const cvl_algorithm *const[]){&wrong_at_border, &idle, &right, NULL};
    t.problem.epilogue = (cvl_epilogue){.alpha = {0}, .beta = {1}, .low = 0, .high = 0};
    assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, &right);
}

static const char *refuse_clamps(const cvl_problem *p, const cvl_constraints *c, cvl_offers *list) {
    return cvl_clamps(&p->epilogue) ? "it cannot clamp" : cvl_direct_plain.candidates(p, c, list);
}

TEST(a_filter_keeps_its_choices_with_a_clamp_and_without) {
    cvl_algorithm unclamped = variant("direct_unclamped", NULL);
    unclamped.candidates = refuse_clamps;
    const cvl_algorithm *const winners[] = {&right, &unclamped};
    const double lows[] = {0, -__builtin_inf()};
    state_filter(256, 9);
    for (int i = 0; i < 2; i++) {
        mock.cpu_list = (const cvl_algorithm *const[]){&right, NULL};
        t.problem.epilogue.low = lows[i];
        if (i == 1) /* Until it has its own, the other serves. */
            assert_ptr_equal(chosen(CONVOLO_STORED_ONLY)->algorithm, &right);
        mock.cpu_list = (const cvl_algorithm *const[]){winners[i], NULL};
        assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, winners[i]);
    }
    mock.cpu_list = (const cvl_algorithm *const[]){&right, &unclamped, NULL};
    for (int i = 0; i < 2; i++) {
        t.problem.epilogue.low = lows[i];
        assert_ptr_equal(chosen(CONVOLO_STORED_ONLY)->algorithm, winners[i]);
    }
}

/* Claims twice its work. */
static void be_modest(const cvl_problem *p, const cvl_constraints *c, const cvl_choice *choice, cvl_estimate *e) {
    cvl_direct_plain.estimate(p, c, choice, e);
    const cvl_work work = e->run;
    cvl_add_work(&e->run, &work, 1);
}

static convolo_status dawdle(const cvl_instance *instance, const cvl_call *call) {
    for (int i = 0; i < 5; i++)
        CVL_TRY(cvl_direct_plain.run(instance, call));
    return CONVOLO_OK;
}

TEST(shapes_that_differ_in_batch_or_length_start_from_a_measured_winner) {
    cvl_algorithm modest = variant("direct_modest", NULL), slow = variant("direct_slow", NULL);
    modest.estimate = be_modest;
    slow.run = dawdle;
    mock.cpu_list = (const cvl_algorithm *const[]){&slow, &modest, NULL};
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &slow);
    assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, &modest);

    state_filter(31000, 3);
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &modest);
    assert_int_equal(t.findings.source, CONVOLO_SOURCE_ESTIMATED);
    assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "nothing is stored");
    state_filter(20000, 3);
    t.problem.batch = 2;
    t.problem.x_batch_stride = t.problem.y_batch_stride = 20000;
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &modest);

    state_filter(20000, 5); /* no neighbour */
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &slow);
    state_filter(200000000, 3); /* too far away to trust */
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &slow);
    state_filter(31000, 3);
    t.problem.axis[CVL_AXES - 1].x_stride = 2;
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &slow);
}

TEST(a_name_means_one_algorithm_or_else_all_that_contain_it) {
    mock.cpu_list = (const cvl_algorithm *const[]){&idle, &right, NULL};
    t.options.algorithm = "direct";
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &right);
    t.options.algorithm = "dir";
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &idle);
    t.options.algorithm = "magic";
    assert_fails(decide(CONVOLO_ESTIMATE), CONVOLO_INVALID_ARGUMENT, "\"magic\"");
    t.options.algorithm = "gpu";
    assert_fails(decide(CONVOLO_ESTIMATE), CONVOLO_UNSUPPORTED, "there is no driver");
}

TEST(estimating_for_host_arrays_never_asks_for_the_gpu) {
    mock.gpu_model = "A";
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->backend, &cpu);
    assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "nothing is stored");
    assert_int_equal(mock.gpu_queries, 0);
    t.constraints.device = CONVOLO_DEVICE_GPU;
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->backend, &gpu);
}

TEST(a_stored_gpu_choice_needs_the_same_gpu) {
    mock.cpu_list = (const cvl_algorithm *const[]){&broken, NULL};
    mock.gpu_model = "A";
    assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, &on_gpu);
    assert_ptr_equal(chosen(CONVOLO_ESTIMATE)->algorithm, &on_gpu);
    mock.gpu_model = "B";
    assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "another GPU (A)");
    mock.gpu_model = NULL;
    assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "there is no driver");
}

TEST(arrays_in_device_memory_are_measured_there) {
    t.constraints.memory = CONVOLO_MEMORY_GPU;
    assert_fails(decide(CONVOLO_MEASURE), CONVOLO_DEVICE_ERROR, "there is no driver");
    mock.gpu_model = "A";
    assert_ptr_equal(chosen(CONVOLO_MEASURE)->algorithm, &on_gpu);
}

TEST(the_cap_holds_while_tuning) {
    t.constraints.workspace_limit = CAP;
    for (int64_t length = 10; length <= 500; length += 10) {
        state_filter(length, length / 2);
        mock.peak = 0;
        assert_ok(decide(CONVOLO_EXHAUSTIVE));
        size_t arrays = 3 * cvl_bytes((double)length, sizeof(float)) + CVL_ALIGNMENT;
        assert_in_range(mock.peak, 1, CAP + arrays);
    }
    t.constraints.workspace_limit = 1;
    assert_fails(decide(CONVOLO_ESTIMATE), CONVOLO_UNSUPPORTED, "workspace limit");
}

TEST(vast_negative_and_broadcast_strides_are_measured_in_little_memory) {
    state_filter(300, 5);
    t.problem.batch = 3;
    t.problem.y_batch_stride = -((int64_t)1 << 40);
    t.problem.axis[CVL_AXES - 1].x_stride = -((int64_t)1 << 30);
    t.problem.axis[CVL_AXES - 1].w_stride = 0;
    assert_ok(decide(CONVOLO_MEASURE));
    assert_in_range(mock.peak, 1, 8 << 20);
    for (int i = 0; i < t.findings.field.count; i++)
        assert_true(t.findings.field.candidates[i].error < 1e-5);
}

TEST(microsecond_calls_are_offered_one_thread_and_long_ones_more) {
    mock.cpu_list = (const cvl_algorithm *const[]){&right, NULL};
    t.constraints.threads = 8;
    state_filter(256, 9);
    assert_ok(decide(CONVOLO_ESTIMATE));
    for (int i = 0; i < t.findings.field.count; i++)
        assert_in_range(t.findings.field.candidates[i].choice.threads, 0, 1);
    state_filter(10000000, 9);
    assert_int_equal(chosen(CONVOLO_ESTIMATE)->threads, 8);
}

TEST(one_measurement_serves_functions_plans_and_estimates_but_not_an_exhaustive_search) {
    assert_ok(decide(CONVOLO_MEASURE));
    assert_int_equal(t.findings.source, CONVOLO_SOURCE_MEASURED);
    const convolo_effort efforts[] = {CONVOLO_ESTIMATE, CONVOLO_MEASURE, CONVOLO_STORED_ONLY};
    for (int i = 0; i < 6; i++) {
        t.constraints.weights_reused = i % 2;
        assert_ok(decide(efforts[i / 2]));
        assert_int_equal(t.findings.source, CONVOLO_SOURCE_STORED);
    }
    assert_ok(decide(CONVOLO_EXHAUSTIVE));
    assert_int_equal(t.findings.source, CONVOLO_SOURCE_MEASURED);
}

TEST(a_choice_is_not_used_under_other_constraints) {
    assert_ok(decide(CONVOLO_MEASURE));
    cvl_constraints free = t.constraints, others[] = {free, free, free, free};
    others[0].direct_only = true;
    others[1].workspace_limit = CAP;
    others[2].threads = 2;
    others[3].device = CONVOLO_DEVICE_CPU;
    for (int i = 0; i < CVL_COUNT(others); i++) {
        t.constraints = others[i];
        assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "other constraints");
    }
    t.constraints = free;
    t.problem.axis[CVL_AXES - 1].x_stride = 2;
    assert_fails(decide(CONVOLO_STORED_ONLY), CONVOLO_NOT_FOUND, "nothing is stored");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(wrong_idle_and_failing_candidates_lose_with_reasons, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_filter_keeps_its_choices_with_a_clamp_and_without, set_up, tear_down),
        cmocka_unit_test_setup_teardown(no_epilogue_hides_a_wrong_result, set_up, tear_down),
        cmocka_unit_test_setup_teardown(shapes_that_differ_in_batch_or_length_start_from_a_measured_winner, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_name_means_one_algorithm_or_else_all_that_contain_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(estimating_for_host_arrays_never_asks_for_the_gpu, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stored_gpu_choice_needs_the_same_gpu, set_up, tear_down),
        cmocka_unit_test_setup_teardown(arrays_in_device_memory_are_measured_there, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_cap_holds_while_tuning, set_up, tear_down),
        cmocka_unit_test_setup_teardown(vast_negative_and_broadcast_strides_are_measured_in_little_memory, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(microsecond_calls_are_offered_one_thread_and_long_ones_more, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            one_measurement_serves_functions_plans_and_estimates_but_not_an_exhaustive_search, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_choice_is_not_used_under_other_constraints, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

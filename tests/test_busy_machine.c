/* Measuring beside other work: this process and two busy threads are held to one core. */
#include "core/disturbance.h"
#include "core/system.h"
#include "tests/support/process.h"
#include "tune/measure.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define LATE_MICROSECONDS (TEST_IS_SANITIZED ? 500000 : 30000)

static atomic_bool resting;
static pthread_t hogs[2];

static void *hog(void *unused) {
    while (!resting) {
    }
    return unused;
}

static int crowd(void **state) {
    (void)state;
#ifdef __linux__
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        return -1;
#endif
    return pthread_create(&hogs[0], NULL, hog, NULL) || pthread_create(&hogs[1], NULL, hog, NULL);
}

static int relent(void **state) {
    (void)state;
    resting = true;
    return pthread_join(hogs[0], NULL) || pthread_join(hogs[1], NULL);
}

static void need_preemptions(void) {
    const long before = cvl_preemptions();
    for (const double start = cvl_now(); cvl_now() < start + 0.05;) {
    }
    if (cvl_affine_cores() > 1 || cvl_preemptions() == before)
        skip();
}

TEST(lone_work_is_not_charged_for_the_time_that_others_had_its_core) {
    need_preemptions();
    const cvl_stopwatch lone = cvl_stopwatch_start(true), shared = cvl_stopwatch_start(false);
    while (cvl_thread_seconds() < lone.busy + 0.05) {
    }
    assert_true(cvl_stopwatch_read(&lone) < 0.6 * cvl_stopwatch_read(&shared));
}

/* It runs each worker in turn, and then waits as for a worker that has no core. */
static void late_executor(void *data, int workers, void (*work)(void *argument, int worker), void *argument) {
    (void)data;
    for (int i = 0; i < workers; i++)
        work(argument, i);
    usleep(LATE_MICROSECONDS);
}

/* The threads of the choice. */
static int measure(convolo_tuning *tuning, int threads, convolo_source source, bool disturbed) {
    const convolo_options options = {
        sizeof options,     .effort = CONVOLO_MEASURE, .device = CONVOLO_DEVICE_CPU,
        .threads = threads, .algorithm = "direct_fir", .time_limit = 10e-6 * LATE_MICROSECONDS,
        .tuning = tuning,   .executor = late_executor};
    convolo_problem *problem;
    convolo_report *report;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, &(int64_t){200000}, &(int64_t){60}));
    assert_ok(convolo_report_create(&report, problem, &options, 0));
    const convolo_candidate chosen = *convolo_report_candidate(report, 0, 0);
    assert_int_equal(convolo_report_decision(report, 0)->source, source);
    assert_int_equal(chosen.disturbed, disturbed);
    assert_true(chosen.seconds < LATE_MICROSECONDS * 1e-6);
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
    return chosen.threads;
}

static void import(void *tuning, const char *text, size_t size) {
    assert_ok(convolo_tuning_import(tuning, text, size));
}

TEST(a_team_that_lost_for_want_of_cores_is_judged_by_its_time_on_one_thread) {
    need_preemptions();
    convolo_tuning *tuning, *saved;
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_create(&saved));
    assert_int_equal(measure(tuning, 1, CONVOLO_SOURCE_MEASURED, false), 1);
    assert_int_equal(measure(tuning, 2, CONVOLO_SOURCE_MEASURED, true), 2);
    assert_ok(convolo_tuning_export(tuning, import, saved));
    assert_int_equal(measure(saved, 2, CONVOLO_SOURCE_STORED, true), 2);
    convolo_tuning_destroy(tuning);
    convolo_tuning_destroy(saved);
}

TEST(a_search_is_in_doubt_if_its_favourite_was_held_up_and_another_team_was_not) {
    const cvl_algorithm algorithm = {.name = "any"};
    const cvl_backend backend = {.device = CONVOLO_DEVICE_CPU};
    const cvl_choice team = {.backend = &backend, .algorithm = &algorithm, .threads = 2};
    cvl_candidate candidates[] = {{team, .run_seconds = 3e-4, .favour = 1}, {team, .run_seconds = 8e-4, .favour = 1}};
    const cvl_field field = {candidates, CVL_COUNT(candidates)};
    cvl_timing timings[] = {{.verdict = CONVOLO_VERDICT_SLOWER, .seconds = 4e-2}, {.seconds = 8e-4}};
    assert_int_equal(cvl_threads_in_doubt(&field, timings, CVL_USE_FUNCTION, 1), 2);
    timings[0].seconds = 4.5e-4;
    timings[1].seconds = 4e-4;
    assert_int_equal(cvl_threads_in_doubt(&field, timings, CVL_USE_FUNCTION, 1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lone_work_is_not_charged_for_the_time_that_others_had_its_core),
        cmocka_unit_test(a_team_that_lost_for_want_of_cores_is_judged_by_its_time_on_one_thread),
        cmocka_unit_test(a_search_is_in_doubt_if_its_favourite_was_held_up_and_another_team_was_not),
    };
    return cmocka_run_group_tests(tests, crowd, relent);
}

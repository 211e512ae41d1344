/* The library's threads among a host's: its limits, its floating-point mode, its forks and its other planners. */
#include "config.h"
#include "tests/support/process.h"

#include <fenv.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

enum { CHANNELS = 8, SIDE = 96, ELEMENTS = CHANNELS * SIDE * SIDE, POINTS = 1 << 15 };

static float x[ELEMENTS], w[CHANNELS * CHANNELS * 9], y[ELEMENTS], expected[ELEMENTS];
static convolo_problem *layer;

static int set_up(void **state) {
    (void)state;
    for (int i = 0; i < ELEMENTS; i++)
        x[i] = (float)(i * 7919 % 1009) / 1009;
    memcpy(w, x + 1000, sizeof w);
    return convolo_problem_create(&layer, CONVOLO_F32, 2, (int64_t[]){SIDE, SIDE}, (int64_t[]){3, 3}) ||
           convolo_problem_set_channels(layer, CHANNELS, CHANNELS, 1);
}

static int tear_down(void **state) {
    (void)state;
    convolo_problem_destroy(layer);
    return 0;
}

static convolo_plan *plan_layer(convolo_options options) {
    convolo_plan *plan = NULL;
    options.struct_size = sizeof options;
    options.device = CONVOLO_DEVICE_CPU;
    insist(convolo_plan_create(&plan, layer, &options) == CONVOLO_OK);
    return plan;
}

static void run(const convolo_plan *plan, float *out) {
    insist(convolo_plan_run(plan, x, w, NULL, out, NULL) == CONVOLO_OK);
}

static bool has_expected_bits(void) { return memcmp((const void *)y, (const void *)expected, sizeof y) == 0; }

/* A new thread has no pool yet. */
static void on_new_thread(void *(*body)(void *), void *data) {
    pthread_t thread;
    insist(pthread_create(&thread, NULL, body, data) == 0 && pthread_join(thread, NULL) == 0);
}

static void in_turn(void *loops, int workers, void (*work)(void *argument, int worker), void *argument) {
    if (loops)
        ++*(int *)loops;
    for (int i = 0; i < workers; i++)
        work(argument, i);
}

/* ---- Limits ---- */

static void *run_under_limit(void *plan) {
    int before = test_count_threads();
    omp_set_num_threads(1);
    run(plan, y);
    insist(test_count_threads() <= before);
    return NULL;
}

TEST(a_default_plan_follows_a_limit_that_the_host_sets_later) {
    if (convolo_default_threads() < 2)
        skip();
    convolo_plan *plan = plan_layer((convolo_options){.algorithm = "direct"});
    assert_true(convolo_plan_threads(plan) > 1);
    on_new_thread(run_under_limit, plan);
    convolo_plan_destroy(plan);
}

static void *count_on_one_core(void *count) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    insist(sched_setaffinity(0, sizeof one, &one) == 0);
    *(int *)count = convolo_default_threads();
    return NULL;
}

TEST(the_default_follows_an_affinity_that_the_host_sets_later) {
    if (getenv("OMP_NUM_THREADS") || omp_get_proc_bind() != omp_proc_bind_false)
        skip();
    int count = 0;
    on_new_thread(count_on_one_core, &count);
    assert_int_equal(count, 1);
}

/* ---- The floating-point mode ---- */

static void in_another_mode(void *unused, int workers, void (*work)(void *argument, int worker), void *argument) {
    int callers = fegetround();
    fesetround(FE_DOWNWARD);
    in_turn(unused, workers, work, argument);
    insist(fegetround() == FE_DOWNWARD);
    fesetround(callers);
}

static bool name_algorithm(int index, const char **name) {
    convolo_options options = {sizeof options, .threads = 2, .device = CONVOLO_DEVICE_CPU};
    return convolo_problem_algorithm(layer, &options, index, name) == CONVOLO_OK && *name;
}

TEST(workers_round_as_the_caller_does) {
    const char *name;
    for (int i = 0; name_algorithm(i, &name); i++) {
        const convolo_executor executors[] = {in_turn, in_another_mode, NULL};
        for (int e = 0; e < 3; e++) {
            convolo_plan *plan =
                plan_layer((convolo_options){.threads = 2, .algorithm = name, .executor = executors[e]});
            run(plan, y);
            fesetround(FE_UPWARD);
            run(plan, e ? y : expected);
            assert_int_equal(fegetround(), FE_UPWARD);
            fesetround(FE_TONEAREST);
            convolo_plan_destroy(plan);
            if (e ? !has_expected_bits() : has_expected_bits())
                fail_with("%s, on executor %d", name, e);
        }
    }
}

TEST(a_plan_keeps_nothing_of_its_makers_mode) {
    const char *name;
    for (int i = 0; name_algorithm(i, &name); i++) {
        for (int upward = 0; upward < 2; upward++) {
            fesetround(upward ? FE_UPWARD : FE_TONEAREST);
            convolo_plan *plan = plan_layer((convolo_options){.threads = 1, .algorithm = name});
            fesetround(FE_TONEAREST);
            run(plan, upward ? y : expected);
            convolo_plan_destroy(plan);
        }
        if (!has_expected_bits())
            fail_with("%s", name);
    }
}

static void *start_pool_rounding_up(void *plan) {
    fesetround(FE_UPWARD);
    run(plan, y);
    fesetround(FE_TONEAREST);
#pragma omp parallel num_threads(2)
    insist(fegetround() == FE_TONEAREST);
    return NULL;
}

TEST(the_hosts_pool_keeps_nothing_of_a_callers_mode) {
    convolo_plan *plan = plan_layer((convolo_options){.threads = 2, .algorithm = "direct"});
    on_new_thread(start_pool_rounding_up, plan);
    convolo_plan_destroy(plan);
}

/* ---- Forks ---- */

static convolo_status plan_transform(int64_t points, convolo_options options) {
    convolo_fft *fft = NULL;
    options.struct_size = sizeof options;
    options.device = CONVOLO_DEVICE_CPU;
    convolo_status status = convolo_fft_create(&fft, CONVOLO_FFT_FORWARD, CONVOLO_C64, 1,
                                               &(convolo_iodim){points, 1, 1}, 0, NULL, 0, &options);
    convolo_fft_destroy(fft);
    return status;
}

static void count_entry(void *count, const convolo_tuning_entry *entry) { *(int *)count += entry != NULL; }

static int entries(void) {
    int count = 0;
    insist(convolo_tuning_list(NULL, count_entry, &count) == CONVOLO_OK);
    return count;
}

static void find_parents_choices(void) {
    int before = entries();
    for (int i = 0; i < 2; i++) {
        convolo_options options = {.effort = i ? CONVOLO_MEASURE : CONVOLO_STORED_ONLY};
        run(plan_layer(options), y);
        insist(plan_transform(POINTS, options) == CONVOLO_OK);
    }
    insist(entries() == before);
    /* What it measures itself had one thread, and must not pass for more. */
    convolo_options options = {.effort = CONVOLO_MEASURE, .threads = 3, .time_limit = 0.02};
    insist(plan_transform(POINTS, options) == CONVOLO_OK && convolo_plan_threads(plan_layer(options)) == 1);
    options.effort = CONVOLO_STORED_ONLY;
    insist(plan_transform(POINTS, options) == CONVOLO_NOT_FOUND);
}

TEST(a_forked_child_finds_its_parents_stored_choices) {
    convolo_options options = {.effort = CONVOLO_MEASURE, .time_limit = 0.02};
    convolo_plan_destroy(plan_layer(options));
    assert_ok(plan_transform(POINTS, options));
    assert_int_equal(test_in_child(find_parents_choices), 0);
}

static void use_executor(void) {
    int loops = 0;
    run(plan_layer(
            (convolo_options){.threads = 2, .algorithm = "direct", .executor = in_turn, .executor_data = &loops}),
        y);
    insist(loops > 0);
}

TEST(a_forked_child_uses_an_executor) { assert_int_equal(test_in_child(use_executor), 0); }

/* ---- FFTW's measurements ---- */

#ifdef CVL_HAVE_FFTW
static atomic_int polls;
static atomic_bool stop;
static _Thread_local bool is_planner;

static int count_poll(void *unused) {
    (void)unused;
    insist(is_planner);
    polls++;
    return stop;
}

/* FFTW takes far longer over this than a test may hang. */
static void *measure_for_hours(void *status) {
    is_planner = true;
    *(convolo_status *)status = plan_transform(1 << 20, (convolo_options){.effort = CONVOLO_EXHAUSTIVE,
                                                                          .threads = 1,
                                                                          .algorithm = "fftw",
                                                                          .time_limit = 1e4,
                                                                          .cancelled = count_poll});
    return NULL;
}

/* The search polls once, and the rest come from inside the measurement. */
static void await_polls(void) {
    for (int goal = polls + 3; polls < goal;)
        usleep(1000);
}

static void plan_with_fftw(void) { insist(plan_transform(64, (convolo_options){.algorithm = "fftw"}) == CONVOLO_OK); }

static void (*disturbance)(void);

static void disturb_measurement(void) {
    pthread_t thread;
    convolo_status status = CONVOLO_OK;
    insist(pthread_create(&thread, NULL, measure_for_hours, &status) == 0);
    await_polls();
    disturbance();
    await_polls();
    stop = true;
    insist(pthread_join(thread, NULL) == 0 && status == CONVOLO_CANCELLED);
}

static void fork_and_plan(void) { insist(test_in_child(plan_with_fftw) == 0); }

TEST(a_measurement_gives_way_to_a_planner_and_can_be_cancelled) {
    disturbance = plan_with_fftw;
    assert_int_equal(test_in_child(disturb_measurement), 0);
}

TEST(a_measurement_gives_way_to_a_fork) {
    if (TEST_IS_SANITIZED)
        skip();
    disturbance = fork_and_plan;
    assert_int_equal(test_in_child(disturb_measurement), 0);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_default_plan_follows_a_limit_that_the_host_sets_later),
        cmocka_unit_test(the_default_follows_an_affinity_that_the_host_sets_later),
        cmocka_unit_test(the_hosts_pool_keeps_nothing_of_a_callers_mode),
        cmocka_unit_test(workers_round_as_the_caller_does),
        cmocka_unit_test(a_plan_keeps_nothing_of_its_makers_mode),
        cmocka_unit_test(a_forked_child_finds_its_parents_stored_choices),
        cmocka_unit_test(a_forked_child_uses_an_executor),
#ifdef CVL_HAVE_FFTW
        cmocka_unit_test(a_measurement_gives_way_to_a_planner_and_can_be_cancelled),
        cmocka_unit_test(a_measurement_gives_way_to_a_fork),
#endif
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

/* Threads, forks and a caller's executor. With CONVOLO_TEST_EXECUTOR set, OpenMP is never used, as ThreadSanitizer
 * needs. */
#include "tests/support/check.h"
#include "tests/support/test.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 4, CHANNELS = 16, SIDE = 96, ELEMENTS = CHANNELS * SIDE * SIDE };

static float x[ELEMENTS], w[CHANNELS * CHANNELS * 9];
static atomic_int executor_calls, faults;

typedef struct worker {
    pthread_t thread;
    void (*work)(void *argument, int worker);
    void *argument;
    int index;
} worker;

static void *start_worker(void *data) {
    const worker *self = data;
    self->work(self->argument, self->index);
    return NULL;
}

static void on_new_threads(void *calls, int count, void (*work)(void *argument, int worker), void *argument) {
    worker workers[count];
    if (calls)
        atomic_fetch_add((atomic_int *)calls, 1);
    for (int i = 0; i < count; i++) {
        workers[i] = (worker){.work = work, .argument = argument, .index = i};
        if (pthread_create(&workers[i].thread, NULL, start_worker, &workers[i]) != 0)
            abort();
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}

/* cmocka's assertions must not run on other threads. */
static void expect(bool holds) {
    if (!holds)
        atomic_fetch_add(&faults, 1);
}

static convolo_options two_threads(bool with_executor) {
    with_executor = with_executor || getenv("CONVOLO_TEST_EXECUTOR");
    return (convolo_options){sizeof(convolo_options), .threads = 2, .device = CONVOLO_DEVICE_CPU,
                             .executor = with_executor ? on_new_threads : NULL, .executor_data = &executor_calls};
}

static convolo_problem layer(int64_t groups) {
    convolo_problem p;
    cvl_description_init(&p, CONVOLO_F32, 2, (int64_t[]){SIDE, SIDE}, (int64_t[]){3, 3});
    assert_ok(convolo_problem_set_channels(&p, CHANNELS, CHANNELS, groups));
    p.axis[0].padding = p.axis[1].padding = CONVOLO_PAD_SAME;
    p.axis[0].mode = CONVOLO_MODE_REFLECT;
    return p;
}

static int fill_inputs(void **state) {
    (void)state;
    test_random random = test_seed(600);
    for (int i = 0; i < ELEMENTS; i++)
        x[i] = (float)test_uniform(&random);
    memcpy(w, x + 1000, sizeof w);
    return 0;
}

static void plan_run_and_destroy(void *unused, int thread) {
    (void)unused;
    for (int64_t step = 0; step < 32; step++) {
        int64_t n = 17 + (step + 8 * (int64_t)thread) % 32;
        convolo_problem p;
        cvl_description_init(&p, CONVOLO_F32, 1, &n, (int64_t[]){5});
        convolo_options options = two_threads(false);
        options.algorithm = (const char *[]){NULL, "fftw", "fft", "direct"}[step % 4];
        options.effort = step % 8 == 0 ? CONVOLO_MEASURE : CONVOLO_ESTIMATE;
        options.time_limit = 0.005;
        convolo_plan *plan;
        float y[2][48] = {{0}};
        expect(convolo_plan_create(&plan, &p, &options) == CONVOLO_OK &&
               convolo_plan_run(plan, x, w, NULL, y[0], NULL) == CONVOLO_OK);
        convolo_plan_destroy(plan);
        expect(convolo_sconv1d(CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS, 0, n, 5, 1, x, 1, w, 1, 0, y[1], 1) ==
               CONVOLO_OK);
        for (int64_t i = 0; i + 4 < n; i++) {
            float sum = 0;
            for (int k = 0; k < 5; k++)
                sum += x[i + k] * w[k];
            expect(fabsf(y[0][i] - sum) < 1e-5F && fabsf(y[1][i] - sum) < 1e-5F);
        }
    }
}

TEST(threads_plan_run_and_destroy_at_once) {
    on_new_threads(NULL, THREADS, plan_run_and_destroy, NULL);
    assert_int_equal(atomic_exchange(&faults, 0), 0);
}

typedef struct sharing {
    convolo_function *function;
    convolo_plan *plan;
    float serial[ELEMENTS], results[THREADS][ELEMENTS];
} sharing;

static sharing shared;

static bool same_bits(const void *a, const void *b) { return memcmp(a, b, sizeof shared.serial) == 0; }

static void run_and_release(void *unused, int thread) {
    (void)unused;
    expect(convolo_function_run(shared.function, x, shared.results[thread], NULL) == CONVOLO_OK);
    expect(same_bits(shared.serial, shared.results[thread]));
    convolo_function_release(shared.function);
}

static void count_call(void *calls) { atomic_fetch_add((atomic_int *)calls, 1); }

TEST(threads_share_a_function_of_any_algorithm_and_the_last_frees_it) {
    for (int64_t groups = 1; groups <= CHANNELS; groups *= CHANNELS) {
        convolo_problem p = layer(groups);
        convolo_options options = two_threads(true);
        TEST_EACH_ALGORITHM (&p, &options) {
            atomic_int deallocations = 0;
            assert_ok(convolo_function_create(&shared.function, &p, w, NULL, &options));
            assert_ok(convolo_function_set_deallocator(shared.function, count_call, &deallocations));
            assert_ok(convolo_function_run(shared.function, x, shared.serial, NULL));
            for (int i = 1; i < THREADS; i++)
                convolo_function_retain(shared.function);
            on_new_threads(NULL, THREADS, run_and_release, NULL);
            assert_int_equal(atomic_exchange(&faults, 0), 0);
            assert_int_equal(deallocations, 1);
        }
    }
    assert_true(executor_calls > 0);
}

static void run_weight_gradient(void *unused, int thread) {
    (void)unused;
    expect(convolo_plan_run_weight_gradient(shared.plan, x, x, shared.results[thread], NULL, NULL) == CONVOLO_OK);
}

TEST(threads_share_a_weight_gradient_plan_and_get_the_same_bits) {
    convolo_problem p = layer(1);
    p.operation = CONVOLO_WEIGHT_GRADIENT;
    convolo_options options = two_threads(true);
    TEST_EACH_ALGORITHM (&p, &options) {
        assert_ok(convolo_plan_create(&shared.plan, &p, &options));
        on_new_threads(NULL, THREADS, run_weight_gradient, NULL);
        convolo_plan_destroy(shared.plan);
        assert_int_equal(atomic_exchange(&faults, 0), 0);
        for (int i = 1; i < THREADS; i++)
            assert_memory_equal(shared.results[0], shared.results[i], sizeof w);
    }
}

TEST(a_forked_child_runs_and_plans_after_threaded_use) {
    if (getenv("CONVOLO_TEST_EXECUTOR"))
        skip();
    convolo_problem p = layer(1);
    convolo_options options = two_threads(false);
    int most_threads = 0;
    TEST_EACH_ALGORITHM (&p, &options) {
        convolo_function *function, *planned_in_child;
        assert_ok(convolo_function_create(&function, &p, w, NULL, &options));
        assert_ok(convolo_function_run(function, x, shared.serial, NULL));
        most_threads = (int)cvl_max(most_threads, convolo_function_threads(function));
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(convolo_function_run(function, x, shared.results[0], NULL) ||
                  !same_bits(shared.serial, shared.results[0]) ||
                  convolo_function_create(&planned_in_child, &p, w, NULL, &options) ||
                  convolo_function_run(planned_in_child, x, shared.results[0], NULL));
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
        convolo_function_release(function);
    }
    assert_int_equal(most_threads, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_plan_run_and_destroy_at_once),
        cmocka_unit_test(threads_share_a_function_of_any_algorithm_and_the_last_frees_it),
        cmocka_unit_test(threads_share_a_weight_gradient_plan_and_get_the_same_bits),
        cmocka_unit_test(a_forked_child_runs_and_plans_after_threaded_use),
    };
    return cmocka_run_group_tests(tests, fill_inputs, NULL);
}

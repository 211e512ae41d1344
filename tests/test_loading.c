/* A host that loads the library at run time, as a plug-in or an interpreter does. Each test has a child of its own. */
#include "config.h"
#include "tests/support/process.h"

#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <sys/resource.h>

enum { CHANNELS = 32, LENGTH = 2003, TAPS = 3, OUTPUTS = LENGTH - TAPS + 1 };

static double x[CHANNELS * LENGTH], w[CHANNELS * CHANNELS * TAPS], y[CHANNELS * OUTPUTS];
static void *library;
static int planned_threads;

#define CALL(function, ...) (((__typeof__(function) *)dlsym(library, #function))(__VA_ARGS__))

static void load(void) {
    library = dlopen(".libs/libconvolo.so", RTLD_NOW);
    insist(library);
}

static convolo_status convolve(const char *algorithm, int threads, int64_t groups) {
    for (int i = 0; i < CHANNELS * LENGTH; i++)
        x[i] = w[i % (CHANNELS * CHANNELS * TAPS)] = 1;
    convolo_problem *problem = NULL;
    convolo_plan *plan = NULL;
    convolo_options options = {sizeof options, .threads = threads, .algorithm = algorithm};
    convolo_status status =
        CALL(convolo_problem_create, &problem, CONVOLO_F64, 1, (int64_t[]){LENGTH}, (int64_t[]){TAPS});
    status = status ? status : CALL(convolo_problem_set_channels, problem, CHANNELS, CHANNELS, groups);
    status = status ? status : CALL(convolo_plan_create, &plan, problem, &options);
    status = status ? status : CALL(convolo_plan_run, plan, x, w, NULL, y, NULL);
    for (int i = 0; status == CONVOLO_OK && i < CHANNELS * OUTPUTS; i++)
        insist(fabs(y[i] * (double)groups - CHANNELS * TAPS) < 1e-9);
    planned_threads = CALL(convolo_plan_threads, plan);
    CALL(convolo_plan_destroy, plan);
    CALL(convolo_problem_destroy, problem);
    return status;
}

static void load_use_and_close(void) {
    for (int round = 0; round < 3; round++) {
        load();
        insist(convolve("direct", 2, 1) == CONVOLO_OK && planned_threads == 2);
        insist(dlclose(library) == 0);
        usleep(20000);
    }
}

TEST(the_library_can_be_closed_after_a_threaded_call) {
    unsetenv("OMP_WAIT_POLICY"); /* The workers must be running when their code would go. */
    assert_int_equal(test_in_child(load_use_and_close), 0);
}

static void use_threads(void) {
    load();
    insist(convolve("direct", 2, 1) == CONVOLO_OK);
}

static void do_nothing(void *data) { (void)data; }

static void use_openmp_then_fork_and_load(void) {
    void *runtime = dlopen("libgomp.so.1", RTLD_NOW);
    if (runtime)
        ((void (*)(void (*)(void *), void *, unsigned, unsigned))dlsym(runtime, "GOMP_parallel"))(do_nothing, NULL, 2,
                                                                                                  0);
    insist(test_in_child(use_threads) == 0);
}

TEST(a_child_that_loads_it_does_not_wait_for_its_parents_threads) {
    assert_int_equal(test_in_child(use_openmp_then_fork_and_load), 0);
}

static void start_threads(void) {
    use_threads();
    insist(test_count_threads() > 1);
}

TEST(a_child_whose_parent_had_no_openmp_gets_threads) {
    if (dlsym(RTLD_DEFAULT, "omp_get_max_threads"))
        skip();
    assert_int_equal(test_in_child(start_threads), 0);
}

/* The default choice depends on the processor, and may be tiles that take megabytes beside a stack. */
#define ROOM_FOR_ANY_WORKSPACE (24 << 20)
static size_t room;

static void leave_only_room(void) {
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    insist(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    rlim_t bytes = strtoul(text, NULL, 10) * (size_t)getpagesize() + room;
    insist(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
}

static void convolve_under_cap(void) {
    load();
    leave_only_room();
    insist(convolve("direct", 2, 1) == CONVOLO_OK);
    for (const char *const *name = (const char *[]){"", "fftw", "gemm_im2col", NULL}; *name; name++)
        for (int64_t groups = 1; groups <= 8; groups *= 8)
            if (convolve(**name ? *name : NULL, 2, groups) != CONVOLO_OK) {
                const char *message = CALL(convolo_last_error);
                insist(strstr(message, "memory") || strstr(message, "OpenBLAS") || strstr(message, "no algorithm's"));
                insist(**name || (room < ROOM_FOR_ANY_WORKSPACE && strstr(message, "out of memory")));
            }
}

TEST(under_a_cap_on_memory_there_is_a_result_or_an_error) {
    if (TEST_IS_SANITIZED)
        skip();
    for (room = 3 << 20; room < (size_t)2 << 30; room *= 2)
        assert_int_equal(test_in_child(convolve_under_cap), 0);
}

#ifdef CVL_HAVE_OPENBLAS

static void *loaded_openblas(void) { return dlopen(CVL_OPENBLAS_FILE, RTLD_NOW | RTLD_NOLOAD); }

static void load_openblas_late(void) {
    load();
    insist(convolve("direct", 1, 1) == CONVOLO_OK && !loaded_openblas() && test_count_threads() == 1);
    insist(convolve("gemm_im2col", 1, 1) == CONVOLO_OK && loaded_openblas());
}

TEST(openblas_is_loaded_only_for_its_algorithm) { assert_int_equal(test_in_child(load_openblas_late), 0); }

/* The host's own BLAS, which comes first in the process's search order. */
__attribute__((visibility("default"))) void cblas_dgemm(void);
void cblas_dgemm(void) { _exit(2); }

static void multiply(void) {
    load();
    insist(dlsym(RTLD_DEFAULT, "cblas_dgemm") == (void *)cblas_dgemm);
    insist(convolve("gemm_im2col", 2, 1) == CONVOLO_OK && planned_threads == 2);
}

TEST(another_blas_cannot_capture_its_calls) { assert_int_equal(test_in_child(multiply), 0); }

#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_can_be_closed_after_a_threaded_call),
        cmocka_unit_test(a_child_that_loads_it_does_not_wait_for_its_parents_threads),
        cmocka_unit_test(a_child_whose_parent_had_no_openmp_gets_threads),
        cmocka_unit_test(under_a_cap_on_memory_there_is_a_result_or_an_error),
#ifdef CVL_HAVE_OPENBLAS
        cmocka_unit_test(openblas_is_loaded_only_for_its_algorithm),
        cmocka_unit_test(another_blas_cannot_capture_its_calls),
#endif
    };
    return access(".libs/libconvolo.so", R_OK) == 0 ? cmocka_run_group_tests(tests, NULL, NULL) : 77;
}

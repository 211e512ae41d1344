/* The library inside a program that uses FFTW, OpenBLAS and OpenMP itself. */
#include "config.h"
#include "tests/support/test.h"

#include <fenv.h>
#include <fftw3.h>
#include <omp.h>
#include <string.h>
#ifdef CVL_HAVE_OPENBLAS
#include <cblas.h>
#else
#define openblas_set_num_threads(count)
#define openblas_get_num_threads() 0
#endif

enum { LENGTH = 4096, TAPS = 200, OUTPUTS = LENGTH - TAPS + 1 };

static float x[LENGTH], w[TAPS];

static convolo_function *box_filter(const char *algorithm, convolo_effort effort) {
    for (int i = 0; i < LENGTH; i++)
        x[i] = (float)(i % 2);
    for (int i = 0; i < TAPS; i++)
        w[i] = 1;
    convolo_problem *problem;
    convolo_function *function;
    convolo_options options = {sizeof options,        effort, 3, CONVOLO_DEVICE_CPU, .time_limit = 0.05,
                               .algorithm = algorithm};
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 1, (int64_t[]){LENGTH}, (int64_t[]){TAPS}));
    assert_ok(convolo_function_create(&function, problem, w, NULL, &options));
    convolo_problem_destroy(problem);
    return function;
}

static float last_output(const convolo_function *function) {
    float y[OUTPUTS];
    return convolo_function_run(function, x, y, NULL) == CONVOLO_OK ? y[OUTPUTS - 1] : -1;
}

TEST(the_hosts_settings_and_wisdom_stay_as_they_were) {
    fftwf_complex *buffer = fftwf_alloc_complex(64);
    fftwf_plan own = fftwf_plan_dft_1d(64, buffer, buffer, FFTW_FORWARD, FFTW_MEASURE);
    char *wisdom = fftwf_export_wisdom_to_string();
    openblas_set_num_threads(3);
    omp_set_num_threads(5);
    int blas_threads = openblas_get_num_threads(), openmp_threads = omp_get_max_threads();
    fesetround(FE_TOWARDZERO);
    const char *families[] = {"fftw", "gemm_im2col", "direct", NULL};
    for (int i = 0; i < 4; i++) {
        if (i == 1 && blas_threads == 0)
            continue;
        convolo_function *function = box_filter(families[i], CONVOLO_MEASURE);
        assert_near(last_output(function), TAPS / 2.0, 1e-2);
        convolo_function_release(function);
    }
    assert_int_equal(fegetround(), FE_TOWARDZERO);
    fesetround(FE_TONEAREST);
    assert_int_equal(openblas_get_num_threads(), blas_threads);
    assert_int_equal(omp_get_max_threads(), openmp_threads);
    char *wisdom_after = fftwf_export_wisdom_to_string();
    assert_string_equal(wisdom, wisdom_after);
    free(wisdom);
    free(wisdom_after);
    fftwf_destroy_plan(own);
    fftwf_free(buffer);
}

TEST(the_hosts_cleanup_of_fftw_leaves_our_plans_alive) {
    convolo_function *function = box_filter("fftw", CONVOLO_ESTIMATE);
    fftwf_cleanup();
    assert_near(last_output(function), TAPS / 2.0, 1e-3);
    convolo_function_release(function);
}

TEST(calls_may_come_from_the_hosts_parallel_regions) {
    convolo_function *function = box_filter(NULL, CONVOLO_ESTIMATE);
    float results[8];
#pragma omp parallel for num_threads(4)
    for (int i = 0; i < 8; i++)
        results[i] = last_output(function);
    for (int i = 0; i < 8; i++)
        assert_near(results[i], TAPS / 2.0, 1e-3);
    convolo_function_release(function);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hosts_settings_and_wisdom_stay_as_they_were),
        cmocka_unit_test(the_hosts_cleanup_of_fftw_leaves_our_plans_alive),
        cmocka_unit_test(calls_may_come_from_the_hosts_parallel_regions),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

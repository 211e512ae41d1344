/* NVIDIA's real libraries beside FFTW. This needs the toolkit, and no GPU. Run it from the build directory. */
#include "gpu/library.h"
#include "tests/gpu/device.h"
#include "tests/support/test.h"

#include "config.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SHARED_LIBRARY ".libs/libconvolo.so"
#define FUNCTION(library, name) ((library) ? (__typeof__(name) *)dlsym(library, #name) : (name))

static bool comes_from_cufftw(const void *function) {
    Dl_info origin;
    return function && dladdr(function, &origin) && strstr(origin.dli_fname, "libcufftw");
}

/* A plan from cuFFTW would be NULL without a GPU, and would misread FFTW's flags with one. */
static void check_fftw_serves(void *library) {
    const double x[] = {1, 2, 3, 4, 5}, w[] = {1, 10};
    double y[4];
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU, .algorithm = "fftw_overlap_save"};
    convolo_problem *problem;
    convolo_plan *plan;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F64, 1, (int64_t[]){5}, (int64_t[]){2}));
    assert_int_equal(FUNCTION(library, convolo_plan_create)(&plan, problem, &options), CONVOLO_OK);
    assert_int_equal(FUNCTION(library, convolo_plan_run)(plan, x, w, NULL, y, NULL), CONVOLO_OK);
    FUNCTION(library, convolo_plan_destroy)(plan);
    convolo_problem_destroy(problem);
    for (int i = 0; i < CVL_COUNT(y); i++)
        assert_true(fabs(y[i] - (21 + 11 * i)) < 1e-12);
}

TEST(the_real_libraries_fill_our_tables) {
    cvl_library *libraries[] = {&cvl_cufftw_library, &cvl_cufft_library, &cvl_cublas_library};
    for (int i = 0; i < CVL_COUNT(libraries); i++)
        if (cvl_library_load(libraries[i]))
            fail_with("%s", cvl_library_load(libraries[i]));
}

TEST(our_cufftw_stays_private_and_fftw_works_beside_it) {
    assert_null(cvl_library_load(&cvl_cufftw_library));
    for (int i = 0; cvl_cufftw_library.names[i]; i++) {
        assert_true(comes_from_cufftw(((void **)cvl_cufftw_library.table)[i]));
        assert_false(comes_from_cufftw(dlsym(RTLD_DEFAULT, cvl_cufftw_library.names[i])));
    }
    check_fftw_serves(NULL);
}

TEST(fftw_still_serves_when_a_host_loaded_cufftw_first) {
    if (access(SHARED_LIBRARY, R_OK) != 0)
        skip();
    char path[sizeof CVL_CUDA_LIBDIR + 64];
    (void)snprintf(path, sizeof path, "%s/%s", CVL_CUDA_LIBDIR, cvl_cufftw_library.file);
    assert_true(dlopen(cvl_cufftw_library.file, RTLD_NOW | RTLD_GLOBAL) || dlopen(path, RTLD_NOW | RTLD_GLOBAL));
    assert_true(comes_from_cufftw(dlsym(RTLD_DEFAULT, "fftw_plan_guru64_dft")));
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    if (!library)
        fail_with("%s", dlerror());
    check_fftw_serves(library);
}

TEST(a_missing_library_or_function_is_named) {
    void *table[1];
    cvl_library absent = {"libconvolo-absent.so.1", (const char *const[]){NULL}, table};
    assert_non_null(strstr(cvl_library_load(&absent), "libconvolo-absent.so.1"));
    cvl_library old = {cvl_cufftw_library.file, (const char *const[]){"fftw_of_tomorrow", NULL}, table};
    assert_non_null(strstr(cvl_library_load(&old), "lacks fftw_of_tomorrow"));
}

TEST(asking_for_a_gpu_that_is_not_there_gives_the_reason) {
    const char *name;
    if (convolo_gpu_name(&name) == CONVOLO_OK)
        skip();
    char reason[64];
    (void)snprintf(reason, sizeof reason, "%s", convolo_last_error() + strlen(convolo_last_error()) / 2);
    convolo_problem *problem = test_layer_problem(&(test_layer){CONVOLO_F32, 1, 1, 1, 1, {8}, {3}, 1, 1});
    convolo_plan *plan;
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_GPU};
    assert_fails(convolo_plan_create(&plan, problem, &options), CONVOLO_DEVICE_ERROR, reason);
    convolo_problem_destroy(problem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_real_libraries_fill_our_tables),
        cmocka_unit_test(our_cufftw_stays_private_and_fftw_works_beside_it),
        cmocka_unit_test(fftw_still_serves_when_a_host_loaded_cufftw_first),
        cmocka_unit_test(a_missing_library_or_function_is_named),
        cmocka_unit_test(asking_for_a_gpu_that_is_not_there_gives_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

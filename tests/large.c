/* A signal and an image of more than 2^31 elements, in and out. It takes 9 GiB, so it runs only as `make check-large`.
 */
#include "tests/support/check.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* The input is one small file mapped again and again; its period divides no power of two. */
#define PERIOD ((int64_t)1021 * 16384)

static float *map_periodic(int64_t elements, test_random *random) {
    int64_t periods = cvl_ceil_div(elements, PERIOD);
    int file = memfd_create("period", 0);
    float *x = mmap(NULL, periods * PERIOD * sizeof *x, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(x != MAP_FAILED && ftruncate(file, PERIOD * sizeof *x) == 0);
    for (int64_t i = 0; i < periods; i++)
        assert_true(mmap(x + i * PERIOD, PERIOD * sizeof *x, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) !=
                    MAP_FAILED);
    for (int64_t i = 0; i < PERIOD; i++)
        x[i] = (float)test_uniform(random);
    close(file);
    return x;
}

static void check_large(int rank, const int64_t *size, const int64_t *taps) {
    test_random random = test_seed(700);
    convolo_problem stated;
    cvl_description_init(&stated, CONVOLO_F32, rank, size, taps);
    assert_ok(convolo_problem_set_padding(&stated, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_mode(&stated, 1, &(convolo_mode){CONVOLO_MODE_CIRCULAR}));
    cvl_problem p;
    int64_t unused, index[CVL_VIEW_DIMS];
    assert_ok(cvl_resolve(&stated, &p, &unused));
    int64_t count = cvl_outputs(&p);
    assert_true(count > INT32_MAX);
    float *x = map_periodic(count, &random), *y = malloc(count * sizeof *y);
    assert_non_null(y);
    cvl_view view = cvl_problem_view(&p, CONVOLO_ARRAY_Y);
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU, .workspace_limit = 1 << 28};
    const float *w = x;
    TEST_EACH_ALGORITHM (&stated, &options) {
        convolo_function *function;
        assert_ok(convolo_function_create(&function, &stated, ++w, NULL, &options));
        assert_ok(convolo_function_run(function, x, y, NULL));
        convolo_function_release(function);
        for (int64_t i = 0; i < 3000; i++) {
            int64_t at = i < 100   ? i
                         : i < 200 ? count - (i - 99)
                         : i < 400 ? (int64_t)INT32_MAX - 300 + i
                                   : test_between(&random, 0, count - 1);
            test_offset(&view, at, index);
            assert_near(y[at], (double)cvl_reference_sum(&p, x, w, index), 2e-5);
        }
        printf("%s is right\n", options.algorithm);
    }
    free(y);
}

TEST(a_signal_past_two_gigasamples) { check_large(1, (int64_t[]){((int64_t)1 << 31) + 100003}, (int64_t[]){9}); }
TEST(an_image_past_two_gigapixels) { check_large(2, (int64_t[]){46349, 46351}, (int64_t[]){3, 3}); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signal_past_two_gigasamples),
        cmocka_unit_test(an_image_past_two_gigapixels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The cuFFT and cuFFTW providers against FFTW, on random layouts. */
#include "core/memory.h"
#include "core/view.h"
#include "cpu/transform/fftw.h"
#include "gpu/driver.h"
#include "gpu/transform.h"
#include "tests/gpu/device.h"
#include "tests/support/check.h"
#include "tests/support/test.h"

#include <string.h>

/* The batch's dimensions, then the transform's. */
static convolo_iodim *dimension(cvl_transform *t, int d) {
    return d < t->batch_rank ? &t->batch[d] : &t->dim[d - t->batch_rank];
}

/* Dense in C order, or else rotated, with gaps and reversals. */
static void lay_out_side(cvl_transform *t, cvl_side side, bool tangled, test_random *random) {
    cvl_transform_array array = cvl_transform_side(t, side);
    int64_t step = tangled ? test_between(random, 1, 2) : 1, turn = test_chance(random, 30) ? array.rank - 1 : 0;
    for (int i = array.rank - 1; i >= 0; i--) {
        int d = (int)((i + array.rank - turn) % array.rank);
        int64_t stride = tangled && test_chance(random, 15) ? -step : step;
        *(side == CVL_INPUT ? &dimension(t, d)->is : &dimension(t, d)->os) = stride;
        step *= array.n[d] + (tangled && test_chance(random, 40));
    }
}

static cvl_transform random_transform(bool tangled, test_random *random) {
    cvl_transform t = {.kind = (convolo_fft_kind)test_between(random, 0, 3),
                       .type = test_chance(random, 50) ? CONVOLO_C64 : CONVOLO_C128,
                       .rank = (int)test_between(random, 1, 3),
                       .batch_rank = (int)test_between(random, 0, 2)};
    for (int d = 0; d < t.rank + t.batch_rank; d++)
        dimension(&t, d)->n = test_between(random, 1, d < t.batch_rank ? 4 : 36 / t.rank);
    lay_out_side(&t, CVL_INPUT, tangled, random);
    lay_out_side(&t, CVL_OUTPUT, tangled && test_chance(random, 70), random);
    t.in_place = !cvl_transform_is_real(&t) && test_chance(random, 30);
    for (int d = 0; t.in_place && d < t.rank + t.batch_rank; d++)
        dimension(&t, d)->os = dimension(&t, d)->is;
    return t;
}

static test_array array_of(const cvl_transform *t, cvl_side side, test_random *random) {
    cvl_transform_array array = cvl_transform_side(t, side);
    cvl_view view = {{1, 1, 1, 1, 1}, {0}};
    memcpy(view.n, array.n, (size_t)array.rank * sizeof *view.n);
    memcpy(view.stride, array.stride, (size_t)array.rank * sizeof *view.stride);
    bool real = array.element_bytes == cvl_real_bytes(t->type);
    return test_array_create(real ? cvl_gpu_real_type(t->type) : t->type, view, random);
}

static void run_on_host(const cvl_transform_provider *provider, const cvl_transform *t, const void *in, void *out) {
    void *plan;
    assert_ok(provider->plan(t, NULL, &plan));
    void *workspace = cvl_allocate(provider->workspace_bytes(plan) + 1);
    assert_ok(provider->execute(plan, &(cvl_transform_call){.in = in, .out = out, .workspace = workspace}));
    cvl_free(workspace);
    provider->destroy(plan);
}

static void run_on_device(const cvl_transform_provider *provider, const cvl_transform *t, const test_array *in,
                          const test_array *out, size_t misalignment) {
    void *plan;
    assert_ok(provider->plan(t, NULL, &plan));
    test_twin from = test_twin_create(in, misalignment), to = t->in_place ? from : test_twin_create(out, misalignment);
    void *workspace = cvl_gpu_allocate(provider->workspace_bytes(plan));
    assert_ok(provider->execute(plan, &(cvl_transform_call){from.data, to.data, workspace, test_stream()}));
    test_twin_collect(&to, test_stream());
    if (!t->in_place)
        test_twin_collect(&from, test_stream());
    cvl_gpu_free(workspace);
    provider->destroy(plan);
}

static cvl_wide *values_of(const test_array *array, double scale) {
    int64_t count = cvl_view_elements(&array->view);
    cvl_wide *values = malloc((size_t)count * sizeof *values);
    assert_non_null(values);
    for (int64_t i = 0; i < count; i++)
        values[i] = test_get(array, i) * scale;
    return values;
}

/* Fills `in`, and returns its transform. A complex-to-real one needs the spectrum of real data. */
static cvl_wide *pose(const cvl_transform *t, const test_array *in, test_random *random) {
    cvl_transform oracle = *t;
    oracle.in_place = false;
    test_array out = array_of(t, CVL_OUTPUT, random);
    if (t->kind == CONVOLO_FFT_C2R) {
        oracle.kind = CONVOLO_FFT_R2C;
        for (int d = 0; d < t->rank + t->batch_rank; d++) {
            convolo_iodim *dim = dimension(&oracle, d);
            *dim = (convolo_iodim){dim->n, dim->os, dim->is};
        }
        test_array_randomize(&out, random);
        run_on_host(&cvl_fftw_provider, &oracle, out.data, in->data);
    } else {
        test_array_randomize(in, random);
        run_on_host(&cvl_fftw_provider, &oracle, in->data, out.data);
    }
    cvl_wide *expected = values_of(&out, t->kind == CONVOLO_FFT_C2R ? (double)cvl_transform_points(t) : 1);
    test_array_destroy(&out);
    return expected;
}

static void check_transform(const cvl_transform_provider *provider, const cvl_transform *t, test_random *random) {
    test_array in = array_of(t, CVL_INPUT, random), out = t->in_place ? in : array_of(t, CVL_OUTPUT, random);
    cvl_wide *expected = pose(t, &in, random), *input = values_of(&in, 1);
    bool misaligned = provider == &cvl_cufft_provider && test_chance(random, 15);
    if (provider->memory == CONVOLO_MEMORY_HOST)
        run_on_host(provider, t, in.data, out.data);
    else
        run_on_device(provider, t, &in, &out, misaligned ? cvl_real_bytes(t->type) : 0);
    double error = test_error(&out, expected, 0.1);
    if (!(error <= cvl_tolerance(t->type)))
        fail_with("kind %d, rank %d, batch rank %d: the error is %g", t->kind, t->rank, t->batch_rank, error);
    assert_true(test_array_gaps_untouched(&out));
    if (!t->in_place) {
        assert_true(test_error(&in, input, 0) == 0);
        test_array_destroy(&out);
    }
    test_array_destroy(&in);
    free(expected);
    free(input);
}

static void check_provider(const cvl_transform_provider *provider, int tangled_percent, int least_percent) {
    test_random random = test_seed(400);
    int count = test_rounds(100), served = 0;
    for (int i = 0; i < count; i++) {
        cvl_transform t = random_transform(test_chance(&random, tangled_percent), &random);
        if (provider->decline(&t))
            continue;
        check_transform(provider, &t, &random);
        served++;
    }
    assert_true(served >= count * least_percent / 100);
}

TEST(cufft_serves_every_layout_and_keeps_its_input) { check_provider(&cvl_cufft_provider, 60, 100); }
TEST(cufftw_is_right_on_the_host_layouts_that_it_accepts) { check_provider(&cvl_cufftw_provider, 20, 30); }
TEST(cufftw_is_right_on_the_gpu_too) { check_provider(&cvl_cufftw_resident_provider, 20, 30); }

static void expect_refusal(const cvl_transform *t, const char *words) {
    const char *reason = cvl_cufftw_provider.decline(t);
    assert_non_null(reason);
    assert_non_null(strstr(reason, words));
}

TEST(cufftw_says_why_it_declines) {
    const int64_t n[] = {4, 4, 4, 4};
    cvl_transform t = cvl_dense_transform(CONVOLO_FFT_FORWARD, CONVOLO_C64, 4, n, 2);
    expect_refusal(&t, "three dimensions");
    t = cvl_dense_transform(CONVOLO_FFT_FORWARD, CONVOLO_C64, 1, n, 2);
    assert_null(cvl_cufftw_provider.decline(&t));
    t.batch[0].os = 5;
    expect_refusal(&t, "gaps");
    t.batch[0].os = -4;
    expect_refusal(&t, "negative");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cufft_serves_every_layout_and_keeps_its_input),
        cmocka_unit_test(cufftw_is_right_on_the_host_layouts_that_it_accepts),
        cmocka_unit_test(cufftw_is_right_on_the_gpu_too),
        cmocka_unit_test(cufftw_says_why_it_declines),
    };
    test_require_gpu();
    return cmocka_run_group_tests(tests, NULL, NULL);
}

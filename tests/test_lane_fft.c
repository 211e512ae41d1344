/* The lane FFT on its own: every radix in every role, against shifts worked out by index. */
#include "core/memory.h"
#include "cpu/spectral/lane_plan.h"
#include "tests/support/arrays.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>

typedef struct planes {
    convolo_type type;
    void *re, *im;
} planes;

static planes planes_create(convolo_type type, int64_t reals) {
    planes p = {type, cvl_allocate_zeroed((size_t)reals * cvl_real_bytes(type)),
                cvl_allocate_zeroed((size_t)reals * cvl_real_bytes(type))};
    assert_true(p.re && p.im);
    return p;
}

static void planes_destroy(planes p) {
    cvl_free(p.re);
    cvl_free(p.im);
}

static cvl_wide get(planes p, int64_t i) { return cvl_load_wide(p.type, p.re, i) + I * cvl_load_wide(p.type, p.im, i); }

static void set(planes p, int64_t i, cvl_wide value) {
    cvl_store_wide(p.type, p.re, i, creall(value));
    cvl_store_wide(p.type, p.im, i, cimagl(value));
}

/* The relative distance of `got` from x moved back by `shift`. Passing the folded axis's end multiplies by -i. */
static double error_of_shift(const cvl_lane_shape *shape, int64_t width, const int64_t shift[CVL_AXES], planes x,
                             planes got) {
    int64_t size = shape->length[0] * shape->length[1] * shape->length[2];
    long double error = 0, norm = 0;
    for (int64_t i = 0; i < size * width; i++) {
        int64_t rest = i, source = cvl_next_digit(&rest, width), stride = width;
        cvl_wide factor = (long double)size;
        for (int a = CVL_AXES - 1; a >= 0; stride *= shape->length[a--]) {
            int64_t position = cvl_next_digit(&rest, shape->length[a]) + shift[a];
            factor *= a == shape->folded_axis && position >= shape->length[a] ? -I : 1;
            source += position % shape->length[a] * stride;
        }
        cvl_wide expected = factor * get(x, source), difference = get(got, i) - expected;
        error += creall(difference * conjl(difference));
        norm += creall(expected * conjl(expected));
    }
    return (double)sqrtl(error / norm);
}

/* Correlates random data with an impulse, both fused and in separate steps. False if the shape has no plan. */
static bool check_shape(cvl_lane_shape shape, test_random *random) {
    cvl_lane_fft outline, *fft;
    if (!cvl_lane_fft_outline(&shape, &outline))
        return false;
    assert_ok(cvl_lane_fft_create(&shape, &fft));
    const cvl_lane_kernels *kernels = cvl_lane_kernels_for(shape.type);
    int64_t reals = fft->points * cvl_lanes(shape.type), width = shape.separate_lanes ? cvl_lanes(shape.type) : 1;
    planes x = planes_create(shape.type, reals), y = planes_create(shape.type, reals);
    planes spectra = planes_create(shape.type, 2 * reals);
    int64_t shift[CVL_AXES], impulse = 0;
    for (int a = 0; a < CVL_AXES; a++) {
        shift[a] = test_between(random, 0, shape.length[a] - 1);
        impulse = impulse * shape.length[a] + shift[a];
    }
    for (int64_t lane = 0; lane < width; lane++)
        set(y, impulse * width + lane, 1);
    kernels->forward(fft, y.re, y.im, spectra.re);
    for (int fused = 0; fused < 2; fused++) {
        for (int64_t i = 0; i < reals; i++) {
            set(x, i, test_uniform(random) + I * test_uniform(random));
            set(y, i, get(x, i));
        }
        if (fused) {
            kernels->correlate(fft, y.re, y.im, spectra.re, 0, (cvl_prefetch_list[2]){{0}});
        } else {
            kernels->forward(fft, y.re, y.im, spectra.im);
            kernels->sum_products(fft->points, 1, spectra.im, spectra.re, spectra.im);
            kernels->inverse(fft, spectra.im, y.re, y.im);
        }
        double error = error_of_shift(&shape, width, shift, x, y);
        if (!(error < cvl_tolerance(shape.type) / 10))
            fail_with("error %g on %d x %d x %d, folded axis %d, separate %d, fused %d", error, (int)shape.length[0],
                      (int)shape.length[1], (int)shape.length[2], shape.folded_axis, shape.separate_lanes, fused);
    }
    planes_destroy(x);
    planes_destroy(y);
    planes_destroy(spectra);
    cvl_free(fft);
    return true;
}

TEST(every_smooth_length_to_256_vectors_shifts_by_an_impulse) {
    test_random random = test_seed(300);
    int checked = 0;
    for (int variant = 0; variant < 8; variant++)
        for (int64_t points = 1; points <= 256; points++) {
            convolo_type type = variant & 1 ? CONVOLO_F64 : CONVOLO_F32;
            bool separate = variant & 2;
            int64_t length = separate ? points : points * cvl_lanes(type);
            checked += check_shape((cvl_lane_shape){type, {1, 1, length}, variant & 4 ? 2 : -1, separate}, &random);
        }
    assert_true(checked > 400);
}

TEST(planes_and_volumes_shift_on_each_axis) {
    test_random random = test_seed(301);
    for (int checked = 0; checked < test_rounds(60);) {
        cvl_lane_shape shape = {.type = checked % 2 ? CONVOLO_F64 : CONVOLO_F32, .separate_lanes = checked % 3 == 0};
        int outermost = (int)test_between(&random, 0, 1);
        for (int a = 0; a < CVL_AXES; a++)
            shape.length[a] = a < outermost ? 1 : test_between(&random, 1, outermost ? 36 : 10);
        shape.length[2] *= shape.separate_lanes ? 1 : cvl_lanes(shape.type);
        shape.folded_axis = test_chance(&random, 50) ? outermost : CVL_NO_AXIS;
        checked += check_shape(shape, &random);
    }
}

TEST(transforms_far_beyond_the_first_cache_keep_their_accuracy) {
    test_random random = test_seed(302);
    assert_true(check_shape((cvl_lane_shape){CONVOLO_F32, {1, 1, 15 << 14}, 2, false}, &random));
    assert_true(check_shape((cvl_lane_shape){CONVOLO_F64, {1, 1, 7 << 14}, 2, false}, &random));
}

TEST(a_length_with_a_large_prime_factor_is_refused) {
    cvl_lane_fft *fft;
    cvl_lane_shape shape = {CONVOLO_F32, {1, 1, 704}, CVL_NO_AXIS, false};
    assert_fails(cvl_lane_fft_create(&shape, &fft), CONVOLO_UNSUPPORTED, "704");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_smooth_length_to_256_vectors_shifts_by_an_impulse),
        cmocka_unit_test(planes_and_volumes_shift_on_each_axis),
        cmocka_unit_test(transforms_far_beyond_the_first_cache_keep_their_accuracy),
        cmocka_unit_test(a_length_with_a_large_prime_factor_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

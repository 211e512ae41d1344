/* The algorithms for many-channel layers, on tiles and shapes that random problems seldom reach. */
#include "core/winograd_error.h"
#include "cpu/backend.h"
#include "cpu/dense/dense.h"
#include "cpu/dense/tile_axis.h"
#include "cpu/spectral/algorithms.h"
#include "kernels/dense/lines.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"
#include "tune/convolution.h"
#include "tune/field.h"

#include <math.h>

/* A back end with one algorithm, which offers just the forced parameters. */
static cvl_algorithm forced_algorithm;
static cvl_parameters forced_parameters;

static const cvl_algorithm *only_forced(int index) { return index == 0 ? &forced_algorithm : NULL; }

static const char *offer_forced(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    (void)problem;
    (void)constraints;
    cvl_offer(list, forced_parameters);
    return NULL;
}

static int check_forced(const cvl_problem *problem, const cvl_algorithm *algorithm, cvl_parameters parameters,
                        test_random *random) {
    cvl_backend backend = cvl_cpu_backend;
    backend.algorithm = only_forced;
    forced_algorithm = *algorithm;
    forced_algorithm.candidates = offer_forced;
    forced_parameters = parameters;
    test_checks checks = {.algorithm = "", .backend = &backend, .plants_non_finite = test_chance(random, 10)};
    return test_check_problem(problem, &checks, random);
}

static convolo_problem layer(convolo_type type, int rank, int64_t size, int64_t taps, int64_t inputs, int64_t outputs) {
    convolo_problem stated;
    cvl_description_init(&stated, type, rank, (int64_t[]){size, size, size}, (int64_t[]){taps, taps, taps});
    stated.in_channels = inputs;
    stated.out_channels = outputs;
    for (int a = 0; a < rank; a++)
        stated.axis[a].padding = CONVOLO_PAD_SAME;
    return stated;
}

static cvl_problem resolved(const convolo_problem *stated) {
    cvl_problem problem;
    int64_t weight_offset;
    assert_ok(cvl_resolve(stated, &problem, &weight_offset));
    return problem;
}

static void check_both_layouts(convolo_problem stated, const char *algorithm, test_random *random) {
    for (int last = 0; last < 2; last++) {
        stated.layout = last ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
        assert_true(test_check_stated(&stated, &(test_checks){.algorithm = algorithm}, random) > 0);
    }
}

TEST(every_line_length_is_right_on_every_axis) {
    test_random random = test_seed(1);
    for (int size = 3; size <= CVL_MAX_FOURIER_LINE; size++)
        for (int axis = 0; axis < CVL_AXES; axis++) {
            convolo_problem stated = layer(axis == 1 ? CONVOLO_F64 : CONVOLO_F32, 3, 3, 2, 2, 3);
            stated.axis[axis].n = size + 3;
            stated.axis[axis].taps = size / 2 + 1;
            cvl_problem p = resolved(&stated);
            cvl_parameters parameters = {{1, 1, 1, 1, 1, 1, 6, 1}};
            parameters.value[CVL_TILE_SIZE + axis] = size;
            parameters.value[CVL_TILE_TAPS + axis] = size / 2 + 1;
            if (size <= CVL_MAX_WINOGRAD_LINE)
                assert_int_equal(check_forced(&p, &cvl_winograd_layer, parameters, &random), 1);
            if (!cvl_fourier_kernels_for(p.type)->real_forward[size])
                continue;
            if (axis < 2 && size <= CVL_MAX_COMPLEX_LINE) {
                parameters.value[CVL_TILE_SIZE + 2] = 8;
                parameters.value[CVL_TILE_TAPS + 2] = 2;
            }
            assert_int_equal(check_forced(&p, &cvl_fft_layer, parameters, &random), 1);
        }
}

static cvl_parameters random_tiles(bool fourier, test_random *random) {
    cvl_parameters parameters = {
        {1, 1, 1, 1, 1, 1, (int32_t)test_between(random, 1, 20), (int32_t)test_between(random, 1, 3)}};
    int64_t transformed = test_chance(random, 50) ? 4 : test_between(random, 1, 7);
    for (int a = 0; a < CVL_AXES; a++)
        if (transformed >> a & 1) {
            int64_t size = fourier ? 4 * test_between(random, 2, transformed == 7 ? 2 : 3) : test_between(random, 3, 6);
            parameters.value[CVL_TILE_SIZE + a] = (int32_t)size;
            parameters.value[CVL_TILE_TAPS + a] = (int32_t)test_between(random, 2, size / 2 + 1);
        }
    return parameters;
}

TEST(any_tiling_is_right_on_any_layer) {
    test_random random = test_seed(2);
    int ran = 0;
    for (int i = 0; i < test_rounds(200); i++) {
        cvl_problem p = test_random_resolved(i % 4 < 2 ? TEST_LAYER : TEST_ANYTHING, 1e5, &random);
        ran += check_forced(&p, i % 2 ? &cvl_fft_layer : &cvl_winograd_layer, random_tiles(i % 2, &random), &random);
    }
    assert_true(ran > test_rounds(200) * 19 / 20);
}

TEST(any_box_is_right_on_any_layer) {
    test_random random = test_seed(3);
    for (int i = 0; i < test_rounds(200); i++) {
        cvl_problem p = test_random_resolved(i % 4 < 2 ? TEST_LAYER : TEST_ANYTHING, 1e5, &random);
        cvl_parameters parameters = {{(int32_t)test_between(&random, 1, 150), (int32_t)test_between(&random, 1, 3)}};
        bool by_pixels = i % 2 && !cvl_is_complex(p.type);
        assert_int_equal(check_forced(&p, by_pixels ? &cvl_direct_pixels : &cvl_direct_channels, parameters, &random),
                         1);
    }
}

TEST(sums_between_rows_stay_out_of_y) {
    test_random random = test_seed(8);
    /* The gathered rows have the very pitch of y's, whose gaps belong to the other channel. */
    for (int64_t rows = 1; rows <= 2; rows++) {
        convolo_problem stated = layer(CONVOLO_F32, 3, 1, 1, 4, 2);
        stated.groups = 2;
        stated.axis[0].n = 3;
        stated.axis[1].n = rows;
        stated.axis[2].taps = 2;
        check_both_layouts(stated, "direct_pixels", &random);
    }
}

TEST(small_images_are_right_with_any_epilogue) {
    test_random random = test_seed(9);
    for (int i = 0; i < 48; i++) {
        convolo_problem stated = layer(i % 5 ? CONVOLO_F32 : CONVOLO_F64, 2, test_between(&random, 9, 14), 3,
                                       test_between(&random, 1, 18), 16 * test_between(&random, 1, 2));
        stated.layout = i % 8 ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
        stated.batch = test_between(&random, 1, 2);
        stated.axis[0].mode = (convolo_mode)test_between(&random, 0, 4);
        stated.epilogue.alpha[0] = test_chance(&random, 25) ? 0.5 : 1;
        stated.epilogue.beta[0] = test_chance(&random, 25);
        stated.epilogue.low = test_chance(&random, 25) ? 0 : -INFINITY;
        cvl_problem p = resolved(&stated);
        cvl_parameters parameters = {{1, i % 2 ? 9 : 5, 6, 1, 3, 3, 24, (int32_t)test_between(&random, 1, 2)}};
        assert_int_equal(check_forced(&p, &cvl_winograd_layer, parameters, &random), 1);
    }
}

TEST(strides_and_dilations_split_into_phases) {
    test_random random = test_seed(4);
    const int64_t steps[][2] = {{1, 3}, {1, 11}, {2, 1}, {2, 2}, {2, 3}, {3, 2}, {4, 6}};
    for (int i = 0; i < CVL_COUNT(steps); i++) {
        convolo_problem stated = layer(CONVOLO_F32, 1, 260, 9, 16, 5);
        stated.axis[0].stride = steps[i][0];
        stated.axis[0].dilation = steps[i][1];
        stated.axis[0].mode = (convolo_mode)(i % 5);
        check_both_layouts(stated, "_layer", &random);
    }
}

TEST(small_groups_share_vectors) {
    test_random random = test_seed(5);
    for (int64_t group = 2; group <= 8; group *= 2)
        for (int64_t stride = 1; stride <= 2; stride++) {
            convolo_problem stated =
                layer(stride == 1 ? CONVOLO_F32 : CONVOLO_F64, 2, 9, 3, 80 + 16 * stride, 80 + 16 * stride);
            stated.groups = stated.in_channels / group;
            stated.axis[1].stride = stride;
            check_both_layouts(stated, "_layer", &random);
            if (group < cvl_lanes(stated.type))
                check_both_layouts(stated, "direct_groups", &random);
        }
}

TEST(long_sums_keep_the_error_bound) {
    test_random random = test_seed(6);
    const char *const names[] = {"direct_channels", "direct_pixels", "_layer"};
    for (int i = 0; i < CVL_COUNT(names); i++) {
        check_both_layouts(layer(CONVOLO_F32, 2, 7, 3, 1100, 3), names[i], &random);
        check_both_layouts(layer(CONVOLO_F32, 1, 20, 900, 9, 2), names[i], &random);
    }
}

TEST(the_largest_winograd_tiles_keep_the_error_bound) {
    test_random random = test_seed(7);
    convolo_problem stated = layer(CONVOLO_F32, 2, 12, 3, 160, 8);
    cvl_problem p = resolved(&stated);
    for (int32_t rows = 6; rows <= 8; rows++) {
        int32_t columns = CVL_MAX_WINOGRAD_LINE;
        while (!cvl_winograd_sum_terms(
            p.type, cvl_winograd_magnification(rows, 3) * cvl_winograd_magnification(columns, 3), 160))
            columns--;
        assert_true(columns >= 8);
        assert_int_equal(
            check_forced(&p, &cvl_winograd_layer, (cvl_parameters){{1, rows, columns, 1, 3, 3, 6, 1}}, &random), 1);
    }
}

/* The first output of F(2, 3) adds products of variance 2, 3/2 and 3/2, and has itself a variance of 3. */
TEST(winograd_magnification_matches_a_known_case) {
    assert_true(fabs(cvl_winograd_magnification(4, 3) - sqrt(5. / 3)) < 1e-12);
    assert_int_equal(cvl_winograd_sum_terms(CONVOLO_F32, pow(cvl_winograd_magnification(10, 3), 2), 1), 0);
}

static size_t largest_workspace(const cvl_algorithm *algorithm, int64_t batch) {
    convolo_problem stated = layer(CONVOLO_F32, 2, 14, 3, 64, 64);
    stated.batch = batch;
    cvl_problem p = resolved(&stated);
    const cvl_constraints constraints = {.threads = 1, .weights_reused = true, .workspace_limit = SIZE_MAX};
    cvl_offers list = {0};
    assert_null(cvl_list_offers(&cvl_cpu_backend, algorithm, &p, &constraints, &list));
    size_t largest = 0;
    for (int i = 0; i < list.count; i++) {
        cvl_choice choice = {&cvl_cpu_backend, algorithm, list.parameters[i], 1};
        size_t bytes = cvl_estimate_choice(&p, &constraints, &choice).workspace_bytes;
        largest = bytes > largest ? bytes : largest;
    }
    return largest;
}

TEST(workspace_does_not_grow_with_the_batch) {
    const cvl_algorithm *const algorithms[] = {&cvl_direct_channels, &cvl_direct_pixels, &cvl_winograd_layer,
                                               &cvl_fft_layer};
    for (int i = 0; i < CVL_COUNT(algorithms); i++)
        assert_true(largest_workspace(algorithms[i], 1 << 20) <= largest_workspace(algorithms[i], 1 << 12));
}

TEST(bypassing_the_cache_changes_no_result) {
    test_random random = test_seed(58);
    for (int64_t outputs = 32; outputs <= 200; outputs += 24) {
        convolo_problem stated =
            layer(outputs % 16 ? CONVOLO_F64 : CONVOLO_F32, 2, 11, outputs % 5 ? 3 : 1, 2, outputs);
        stated.layout = CONVOLO_CHANNELS_LAST;
        cvl_problem problem = resolved(&stated);
        assert_int_equal(check_forced(&problem, &cvl_direct_channels, (cvl_parameters){{48, 1, true}}, &random), 1);
    }
}

TEST(residuals_in_y_are_added_on_every_path) {
    test_random random = test_seed(59);
    const char *const algorithms[] = {"direct_channels", "winograd_layer", "fft_layer"};
    for (int i = 0; i < 4 * CVL_COUNT(algorithms); i++) {
        convolo_problem stated = layer(CONVOLO_F32, 2, 21, 3, i % 2 ? 3 : 16, i % 4 < 2 ? 32 : 27);
        stated.epilogue.beta[0] = 1;
        stated.epilogue.low = 0;
        check_both_layouts(stated, algorithms[i / 4], &random);
    }
}

/* A stored choice need not be one that today's estimates would offer, but it must be one that can run. */
TEST(any_sound_stored_tiling_is_taken_and_no_other) {
    const convolo_problem stated = layer(CONVOLO_F32, 2, 56, 3, 64, 64);
    const cvl_problem problem = resolved(&stated);
    const cvl_constraints constraints = {.threads = 1, .workspace_limit = SIZE_MAX};
    const struct {
        const cvl_algorithm *algorithm;
        cvl_parameters parameters;
        bool sound;
    } cases[] = {{&cvl_winograd_layer, {{1, 3, 4, 1, 2, 3, 5, 1}}, true},
                 {&cvl_winograd_layer, {{1, 10, 10, 1, 3, 3, 8, 1}}, false}, /* too inaccurate */
                 {&cvl_winograd_layer, {{1, 6, 6, 1, 3, 4, 8, 1}}, false},
                 {&cvl_winograd_layer, {{1, 6, 6, 1, 3, 3, 0, 1}}, false},
                 {&cvl_winograd_layer, {{1, 6, 6, 1, 3, 3, 8, 2}}, false},
                 {&cvl_fft_layer, {{1, 32, 64, 1, 3, 3, 1, 1}}, true},
                 {&cvl_fft_layer, {{1, 16, 9000, 1, 3, 3, 8, 1}}, false},
                 {&cvl_fft_lanes, {{1, 6, 128}}, true},
                 {&cvl_fft_lanes, {{1, 22, 128}}, false},
                 {&cvl_fft_lanes, {{1, 2, 128}}, false},
                 {&cvl_fft_lanes, {{1, 1 << 20, 128}}, false},
                 {&cvl_fft_lanes, {{1, 6, 128, 1}}, false}};
    test_random random = test_seed(60);
    for (int i = 0; i < CVL_COUNT(cases); i++) {
        const cvl_choice choice = {&cvl_cpu_backend, cases[i].algorithm, cases[i].parameters, 1};
        assert_int_equal(cvl_is_offered(&(cvl_request){&cvl_convolutions, &problem, &constraints}, &choice),
                         cases[i].sound);
    }
    const convolo_problem small = layer(CONVOLO_F32, 2, 12, 3, 5, 4);
    const cvl_problem same_taps = resolved(&small);
    for (int i = 0; i < CVL_COUNT(cases); i++)
        if (cases[i].sound && cases[i].algorithm != &cvl_fft_lanes)
            assert_int_equal(check_forced(&same_taps, cases[i].algorithm, cases[i].parameters, &random), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_length_is_right_on_every_axis),
        cmocka_unit_test(any_tiling_is_right_on_any_layer),
        cmocka_unit_test(any_box_is_right_on_any_layer),
        cmocka_unit_test(sums_between_rows_stay_out_of_y),
        cmocka_unit_test(small_images_are_right_with_any_epilogue),
        cmocka_unit_test(strides_and_dilations_split_into_phases),
        cmocka_unit_test(small_groups_share_vectors),
        cmocka_unit_test(long_sums_keep_the_error_bound),
        cmocka_unit_test(the_largest_winograd_tiles_keep_the_error_bound),
        cmocka_unit_test(winograd_magnification_matches_a_known_case),
        cmocka_unit_test(workspace_does_not_grow_with_the_batch),
        cmocka_unit_test(bypassing_the_cache_changes_no_result),
        cmocka_unit_test(residuals_in_y_are_added_on_every_path),
        cmocka_unit_test(any_sound_stored_tiling_is_taken_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

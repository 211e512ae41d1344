/* The direct filters, on shapes that reach each of their paths. */
#include "cpu/backend.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/planar.h"
#include "tests/support/check.h"
#include "tests/support/test.h"

typedef struct shape {
    int rank;
    int64_t size[3], taps[3], stride[3], dilation[3];
    int64_t channels, multiplier;
    convolo_layout layout;
} shape;

static convolo_problem stated_problem(const shape *s, convolo_type type, test_random *random) {
    convolo_problem stated;
    cvl_description_init(&stated, type, s->rank, s->size, s->taps);
    stated.groups = stated.in_channels = s->channels ? s->channels : 1;
    stated.out_channels = stated.groups * (s->multiplier ? s->multiplier : 1);
    stated.layout = s->layout;
    for (int a = 0; a < s->rank; a++) {
        stated.axis[a].stride = s->stride[a] ? s->stride[a] : 1;
        stated.axis[a].dilation = s->dilation[a] ? s->dilation[a] : 1;
        stated.axis[a].padding = (convolo_padding)test_between(random, CONVOLO_PAD_SAME, CONVOLO_PAD_FULL);
        stated.axis[a].mode = (convolo_mode)test_between(random, CONVOLO_MODE_ZEROS, CONVOLO_MODE_SYMMETRIC);
    }
    int epilogue = (int)test_between(random, 0, 3);
    if (epilogue == 0)
        stated.epilogue.beta[0] = 1;
    if (epilogue == 1 && !cvl_is_complex(type))
        stated.epilogue.low = 0;
    return stated;
}

static void check_shapes(const char *algorithm, const shape *shapes, int count, convolo_type last_type) {
    test_random random = test_seed(31);
    for (int i = 0; i < count; i++)
        for (convolo_type type = CONVOLO_F32; type <= last_type; type++) {
            convolo_problem stated = stated_problem(&shapes[i], type, &random);
            test_checks checks = {.algorithm = algorithm, .plants_non_finite = test_chance(&random, 25)};
            assert_true(test_check_stated(&stated, &checks, &random) > 0);
        }
}

TEST(short_firs_are_right_for_every_count_of_taps_and_of_outputs) {
    for (int64_t taps = 1; taps <= 18; taps++)
        check_shapes("direct_fir", &(shape){1, {700 + 7 * taps}, {taps}}, 1, CONVOLO_C128);
}

/* Any window on the extension: pads wider than the signal, crops, and outputs that never meet it. */
TEST(short_signals_are_right_in_every_mode_and_window) {
    test_random random = test_seed(33);
    for (int i = 0; i < 300; i++) {
        int64_t n = test_between(&random, 1, i % 3 ? 12 : 400), out = test_between(&random, 1, i % 5 ? 40 : 503);
        int64_t taps = test_between(&random, 1, 10), groups = test_between(&random, 1, 2);
        int64_t multiplier = test_between(&random, 1, 2);
        const cvl_axis trivial = {.n = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};
        cvl_problem problem = {
            .type = i % 2 ? CONVOLO_F32 : CONVOLO_F64,
            .batch = 2,
            .groups = groups,
            .group_in = 1,
            .group_out = multiplier,
            .x_batch_stride = groups * n,
            .x_channel_stride = n,
            .y_batch_stride = groups * multiplier * out,
            .y_channel_stride = out,
            .w_out_stride = taps,
            .axis = {trivial,
                     trivial,
                     {n, out, taps, 1, 1, test_between(&random, -20, 30), 1, 1, 1,
                      (convolo_mode)test_between(&random, CONVOLO_MODE_ZEROS, CONVOLO_MODE_SYMMETRIC)}},
            .epilogue = CVL_IDENTITY_EPILOGUE};
        cvl_problem_normalize(&problem);
        test_checks checks = {.algorithm = "direct_short_signal", .plants_non_finite = i % 4 == 0};
        assert_true(test_check_problem(&problem, &checks, &random) > 0);
    }
}

TEST(decimation_is_right_for_every_stride) {
    for (int64_t stride = 2; stride <= 20; stride++)
        check_shapes("direct_fir", &(shape){1, {1500}, {2 * stride + 3}, {stride}}, 1, CONVOLO_C128);
}

TEST(signals_are_right_across_tiles_and_with_wide_gaps) {
    const shape shapes[] = {{1, {12000}, {5}, {4}},
                            {1, {9000}, {3}, {1}, {2}},
                            {1, {9000}, {3}, {1}, {40}},
                            {1, {9000}, {3}, {1}, {4200}},
                            {1, {3000}, {7}, {6}, {4}},
                            {1, {3000}, {3}, {50}},
                            {1, {600}, {4}, .channels = 5, 3},
                            {2, {9, 600}, {1, 6}, {2, 1}},
                            {1, {300}, {700}}};
    check_shapes("direct_fir", shapes, CVL_COUNT(shapes), CONVOLO_C128);
}

TEST(images_are_right_for_every_height_of_kernel_and_of_tile) {
    for (int64_t taps = 1; taps <= 16; taps++)
        check_shapes("direct_image", &(shape){2, {2 * taps + 1, 30 + taps}, {taps, taps % 4 + 1}}, 1, CONVOLO_C64);
}

TEST(wide_images_and_volumes_are_right_in_place_and_staged) {
    const shape shapes[] = {{2, {37, 333}, {3, 3}},
                            {2, {19, 320}, {5, 5}},
                            {2, {21, 300}, {4, 2}, {2, 1}, {1, 3}},
                            {2, {30, 300}, {3, 3}, {1, 1}, {2, 2}},
                            {3, {4, 9, 290}, {3, 2, 3}},
                            {2, {6, 290}, {3, 3}, .channels = 3, 2},
                            {2, {20, 24}, {19, 19}}};
    check_shapes("direct_image", shapes, CVL_COUNT(shapes), CONVOLO_F64);
}

TEST(small_planes_are_right_for_every_width_side_and_stride) {
    test_random random = test_seed(35);
    int checked = 0;
    for (int64_t width = 1; width <= 140; width++)
        for (int variant = 0; variant < 4; variant++) {
            int64_t side = 3 + variant % 2 * 2, stride = 1 + variant / 2;
            const shape s = {2,
                             {width % 37 ? test_between(&random, 3, 9) : 300, width},
                             {side, side},
                             {stride, stride},
                             .channels = test_between(&random, 1, 3),
                             test_between(&random, 1, 2)};
            convolo_problem stated = stated_problem(&s, test_chance(&random, 60) ? CONVOLO_F32 : CONVOLO_F64, &random);
            stated.epilogue.beta[0] = 0;
            stated.axis[1].padding = width >= side && test_chance(&random, 25) ? CONVOLO_PAD_VALID : CONVOLO_PAD_SAME;
            if (test_chance(&random, 60))
                stated.axis[1].mode = CONVOLO_MODE_ZEROS;
            test_checks checks = {.algorithm = "direct_small_planes", .plants_non_finite = test_chance(&random, 25)};
            checked += test_check_stated(&stated, &checks, &random) > 0;
        }
    assert_true(checked > 450);
}

TEST(depthwise_layers_are_right_for_every_count_of_channels) {
    for (int64_t channels = 3; channels <= 35; channels += 2) {
        int64_t side = channels % 3 * 2 + 3;
        check_shapes("direct_depthwise",
                     &(shape){2, {3, channels / 2 + 1}, {side, side}, .channels = channels, 1, CONVOLO_CHANNELS_LAST},
                     1, CONVOLO_F64);
    }
}

TEST(depthwise_layers_are_right_across_tiles_in_both_layouts) {
    const shape shapes[] = {{2, {3, 5}, {3, 3}, .channels = 1027, 1, CONVOLO_CHANNELS_LAST},
                            {2, {2, 270}, {1, 3}, .channels = 16, 1, CONVOLO_CHANNELS_LAST},
                            {2, {9, 17}, {3, 3}, {1, 1}, {2, 2}, 16, 1, CONVOLO_CHANNELS_LAST},
                            {2, {9, 17}, {5, 5}, {2, 2}, .channels = 17},
                            {2, {5, 9}, {3, 3}, .channels = 7, 3, CONVOLO_CHANNELS_LAST},
                            {1, {20}, {300}, .channels = 16, 1, CONVOLO_CHANNELS_LAST}};
    check_shapes("direct_depthwise", shapes, CVL_COUNT(shapes), CONVOLO_C64);
}

/* A back end of one algorithm with one candidate. */
static cvl_algorithm forced;
static cvl_parameters forced_parameters;

static const cvl_algorithm *only_forced(int index) { return index == 0 ? &forced : NULL; }

static const char *offer_forced(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    (void)problem, (void)constraints;
    cvl_offer(list, forced_parameters);
    return NULL;
}

static void check_parameters(const convolo_problem *stated, const cvl_algorithm *algorithm, cvl_parameters parameters,
                             test_random *random) {
    forced = *algorithm;
    forced.candidates = offer_forced;
    forced_parameters = parameters;
    cvl_backend backend = cvl_cpu_backend;
    backend.algorithm = only_forced;
    assert_int_equal(test_check_stated(stated, &(test_checks){.algorithm = "", .backend = &backend}, random), 1);
}

/* Prefetches and stores that bypass the cache are offered only to large arrays, so they are asked for by hand. */
TEST(prefetching_and_bypassing_the_cache_change_no_result) {
    const struct {
        const cvl_algorithm *algorithm;
        shape shape;
        int32_t height;
    } cases[] = {{&cvl_direct_fir, {1, {9000}, {6}}, 0},
                 {&cvl_direct_image, {2, {30, 320}, {3, 3}}, 4},
                 {&cvl_direct_image, {2, {30, 320}, {4, 3}}, 8}};
    test_random random = test_seed(32);
    for (int i = 0; i < 4 * CVL_COUNT(cases); i++) {
        convolo_problem stated = stated_problem(&cases[i / 4].shape, (convolo_type)(i % 2), &random);
        stated.epilogue = (cvl_epilogue)CVL_IDENTITY_EPILOGUE;
        for (int a = 0; a < stated.rank; a++)
            stated.axis[a].padding = CONVOLO_PAD_SAME;
        for (int memory = CVL_PREFETCH; memory <= CVL_PREFETCH_AND_BYPASS; memory++)
            check_parameters(&stated, cases[i / 4].algorithm,
                             (cvl_parameters){{cases[i / 4].height, 64, i / 2 % 2, memory}}, &random);
    }
}

/* Equal terms are the worst case for a running sum: their rounding errors all have one sign. */
TEST(long_sums_of_equal_terms_keep_the_error_bound) {
    enum { SIDE = 250, TAPS = SIDE * SIDE, OUTPUTS = 4, CHANNELS = 4 };
    const char *const names[] = {"direct_fir", "direct_image", "direct_depthwise"};
    static float x[CHANNELS * (SIDE + OUTPUTS) * SIDE], y[CHANNELS * OUTPUTS];
    for (int i = 0; i < CVL_COUNT(x); i++)
        x[i] = 0.3F;
    for (int i = 0; i < CVL_COUNT(names); i++) {
        convolo_problem stated;
        if (i == 1)
            cvl_description_init(&stated, CONVOLO_F32, 2, (int64_t[]){SIDE + OUTPUTS - 1, SIDE},
                                 (int64_t[]){SIDE, SIDE});
        else
            cvl_description_init(&stated, CONVOLO_F32, 1, (int64_t[]){TAPS + OUTPUTS - 1}, (int64_t[]){TAPS});
        stated.groups = stated.in_channels = stated.out_channels = CHANNELS;
        convolo_function *function;
        assert_ok(convolo_function_create(&function, &stated, x, NULL,
                                          &(convolo_options){sizeof(convolo_options), .algorithm = names[i]}));
        assert_ok(convolo_function_run(function, x, y, NULL));
        double expected = (double)0.3F * 0.3F * TAPS;
        for (int k = 0; k < CVL_COUNT(y); k++)
            assert_near(y[k], expected, 1e-5 * expected);
        convolo_function_release(function);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_firs_are_right_for_every_count_of_taps_and_of_outputs),
        cmocka_unit_test(short_signals_are_right_in_every_mode_and_window),
        cmocka_unit_test(decimation_is_right_for_every_stride),
        cmocka_unit_test(signals_are_right_across_tiles_and_with_wide_gaps),
        cmocka_unit_test(images_are_right_for_every_height_of_kernel_and_of_tile),
        cmocka_unit_test(wide_images_and_volumes_are_right_in_place_and_staged),
        cmocka_unit_test(small_planes_are_right_for_every_width_side_and_stride),
        cmocka_unit_test(depthwise_layers_are_right_for_every_count_of_channels),
        cmocka_unit_test(depthwise_layers_are_right_across_tiles_in_both_layouts),
        cmocka_unit_test(prefetching_and_bypassing_the_cache_change_no_result),
        cmocka_unit_test(long_sums_of_equal_terms_keep_the_error_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The line filters on rows that are long enough for their tiles: pixels, boxes, fixed point, and sums in order. */
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <math.h>

static const char *line_filter(const convolo_problem *s) {
    cvl_problem resolved;
    assert_ok(cvl_resolve(s, &resolved, &(int64_t){0}));
    return cvl_is_separable(&resolved) ? "direct_separable" : "direct_lines";
}

/* Dense pixels, whose channels mostly share a kernel. */
static convolo_problem draw_picture(int rank, int64_t widest, double most_work, test_random *random) {
    for (;;) {
        convolo_problem s;
        int64_t size[3], taps[3],
            channels = (const int64_t[]){1, 1, 2, 3, 3, 4, 5, 16, 300}[test_between(random, 0, 8)];
        double work = (double)channels;
        for (int a = 0; a < rank; a++) {
            size[a] = test_between(random, 1, a == rank - 1 ? 4000 / rank / rank / channels + 9 : 30);
            taps[a] = test_between(random, 1, widest);
            work *= (double)((size[a] + taps[a]) * (taps[a] + 1));
        }
        cvl_description_init(&s, CONVOLO_F32, rank, size, taps);
        s.in_channels = s.out_channels = s.groups = channels;
        s.layout = CONVOLO_CHANNELS_LAST;
        for (cvl_stated_axis *a = s.axis; a < s.axis + rank; a++) {
            a->padding = test_chance(random, 70) ? CONVOLO_PAD_SAME : CONVOLO_PAD_CAUSAL;
            a->mode = (convolo_mode)test_between(random, 0, CONVOLO_MODE_SYMMETRIC);
            a->stride = test_chance(random, 85) ? 1 : 2;
        }
        if (work <= most_work)
            return s;
    }
}

static void check(convolo_problem *s, test_random *random) {
    if (test_chance(random, 60)) {
        assert_ok(convolo_problem_shape(s, CONVOLO_ARRAY_W, NULL, s->strides[CONVOLO_ARRAY_W]));
        s->strides[CONVOLO_ARRAY_W][0] = 0;
        s->has_weight_strides = true;
    }
    convolo_options options = {.threads = (int)test_between(random, 1, 3), .algorithm = line_filter(s)};
    assert_int_equal(
        test_check_stored(s, (test_weights)test_between(random, 0, TEST_WEIGHT_KINDS - 1), options, random), 1);
}

static void make_separable(convolo_problem *s, int box_percent, test_random *random) {
    s->separable = true;
    for (int a = 0; a < s->rank; a++)
        s->axis[a].factor = test_chance(random, box_percent) ? CONVOLO_FACTOR_BOX : CONVOLO_FACTOR_TAPS;
}

TEST(bytes_come_within_a_count_in_every_narrow_type) {
    test_random random = test_seed(170);
    for (int round = 0; round < test_rounds(120); round++) {
        convolo_problem s = draw_picture(1 + round % 3, 6, 3e5, &random);
        s.storage[CONVOLO_ARRAY_X] = test_chance(&random, 75) ? CONVOLO_STORAGE_U8 : CONVOLO_STORAGE_I8;
        s.storage[CONVOLO_ARRAY_Y] = (convolo_storage)test_between(&random, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I16);
        s.fill[0] = test_chance(&random, 50) ? 0 : (double)test_between(&random, -20, 200) / 2;
        s.epilogue.alpha[0] = test_chance(&random, 70) ? 1 : -1.5;
        if (round % 2)
            make_separable(&s, 10, &random);
        check(&s, &random);
    }
}

TEST(boxes_of_any_width_are_right_along_any_axis) {
    test_random random = test_seed(171);
    for (int round = 0; round < test_rounds(60); round++) {
        convolo_problem s = draw_picture(1 + round % 3, (const int64_t[]){1500, 40, 14}[round % 3], 1.5e6, &random);
        s.type = (convolo_type)test_between(&random, 0, CONVOLO_C128);
        make_separable(&s, 85, &random);
        s.axis[0].factor = CONVOLO_FACTOR_BOX;
        check(&s, &random);
    }
}

TEST(boxes_of_bytes_come_within_a_count) {
    test_random random = test_seed(175);
    for (int round = 0; round < test_rounds(60); round++) {
        convolo_problem s = draw_picture(1 + round % 3, (const int64_t[]){1500, 40, 14}[round % 3], 1.5e6, &random);
        s.storage[CONVOLO_ARRAY_X] = test_chance(&random, 60) ? CONVOLO_STORAGE_U8 : CONVOLO_STORAGE_I8;
        s.storage[CONVOLO_ARRAY_Y] = (convolo_storage)test_between(&random, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I16);
        make_separable(&s, 80, &random);
        check(&s, &random);
    }
}

enum { ROWS = 40, COLUMNS = 700 };

static void filter_image(convolo_problem *s, const void *x, const void *w, void *y) {
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, s, &(convolo_options){sizeof(convolo_options), .algorithm = line_filter(s)}));
    assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
    convolo_plan_destroy(plan);
}

static convolo_problem image_of(convolo_type type, int64_t down, int64_t along, convolo_storage x, convolo_storage y) {
    convolo_problem s;
    cvl_description_init(&s, type, 2, (int64_t[]){ROWS + down - 1, COLUMNS + along - 1}, (int64_t[]){down, along});
    s.storage[CONVOLO_ARRAY_X] = x;
    s.storage[CONVOLO_ARRAY_Y] = y;
    return s;
}

/* A running sum that subtracts would carry their round-off, or their NaN, down the image. */
TEST(a_box_forgets_huge_samples_and_nan) {
    enum { DOWN = 13, ALONG = 333 };
    static float x[ROWS + DOWN - 1][COLUMNS + ALONG - 1], y[ROWS][COLUMNS];
    for (int i = 0; i < ROWS + DOWN - 1; i++)
        for (int j = 0; j < COLUMNS + ALONG - 1; j++)
            x[i][j] = i < 3 && j < 5 ? -3.4e38F : i == 20 && j == 400 ? NAN : 1;
    convolo_problem s = image_of(CONVOLO_F32, DOWN, ALONG, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    assert_ok(convolo_problem_set_separable(&s, 1, &(convolo_factor){CONVOLO_FACTOR_BOX}));
    filter_image(&s, x, (float[]){1.0F / DOWN, 1.0F / ALONG}, y);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
            double expected = i < 3 && j < 5 ? -3.4e38 * (3 - i) * (5 - j) / DOWN / ALONG : 1;
            if (i <= 20 && i + DOWN > 20 && j <= 400 && j + ALONG > 400)
                assert_true(isnan(y[i][j]));
            else
                assert_near(y[i][j], expected, 1e-6 * fabs(expected));
        }
}

/* The largest and the least bytes fill the running sums to their limits. */
TEST(a_tall_box_of_bytes_does_not_overflow) {
    enum { TALLEST = 256, ALONG = 21, WIDTH = COLUMNS + ALONG - 1 };
    static uint8_t x[ROWS + TALLEST - 1][WIDTH];
    static int16_t y[ROWS][COLUMNS];
    const int heights[] = {10, 63, 64, 127, 128, 255, TALLEST};
    for (int round = 0; round < 2 * CVL_COUNT(heights); round++) {
        const int down = heights[round / 2], lowest = round % 2 ? -128 : 0;
        for (int i = 0; i < ROWS + TALLEST - 1; i++)
            for (int j = 0; j < WIDTH; j++)
                x[i][j] = (uint8_t)(lowest + ((i < 20) == (j < 300) ? 0 : 255));
        convolo_problem s =
            image_of(CONVOLO_F32, down, ALONG, lowest ? CONVOLO_STORAGE_I8 : CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I16);
        assert_ok(convolo_problem_set_separable(&s, 1, &(convolo_factor){CONVOLO_FACTOR_BOX}));
        filter_image(&s, x, (float[]){1.0F / (float)down, 1.0F / ALONG}, y);
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++) {
                double above = (double)cvl_clamp(20 - i, 0, down) / down,
                       left = (double)cvl_clamp(300 - j, 0, ALONG) / ALONG;
                assert_near(y[i][j], lowest + 255 * (above * (1 - left) + (1 - above) * left), 0.7);
            }
    }
}

TEST(fixed_point_is_exact_on_binary_fractions_and_rounds_ties_to_even) {
    static uint8_t x[ROWS + 2][COLUMNS + 2], blurred[ROWS][COLUMNS];
    static int16_t slopes[ROWS][COLUMNS];
    test_random random = test_seed(172);
    for (int i = 0; i < (ROWS + 2) * (COLUMNS + 2); i++)
        x[i / (COLUMNS + 2)][i % (COLUMNS + 2)] = (uint8_t)cvl_clamp(test_between(&random, -100, 355), 0, 255);
    convolo_problem s = image_of(CONVOLO_F32, 3, 3, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_U8);
    assert_ok(convolo_problem_set_separable(&s, 1, &(convolo_factor){CONVOLO_FACTOR_TAPS}));
    filter_image(&s, x, (float[]){0.25F, 0.5F, 0.25F, 0.25F, 0.5F, 0.25F}, blurred);
    s.storage[CONVOLO_ARRAY_Y] = CONVOLO_STORAGE_I16;
    filter_image(&s, x, (float[]){1, 2, 1, -1, 0, 1}, slopes);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
            int down[3];
            for (int k = 0; k < 3; k++)
                down[k] = x[i][j + k] + 2 * x[i + 1][j + k] + x[i + 2][j + k];
            assert_int_equal(blurred[i][j], rint((down[0] + 2 * down[1] + down[2]) / 16.0));
            assert_int_equal(slopes[i][j], down[2] - down[0]);
        }
}

TEST(sums_in_order_round_each_step) {
    static double x[ROWS + 2][COLUMNS + 4], y[3][ROWS][COLUMNS];
    const double dense[3][5] = {{0.1, 0.7, 0, -0.3, 0.9}, {1.1, 1e-17, 0.2, 0.6, 0.4}, {0.3, 0.8, -0.7, 0.1, 0}};
    const double symmetric[5] = {0.1, 0.3, 0.7, 0.3, 0.1};
    test_random random = test_seed(173);
    for (int i = 0; i < (ROWS + 2) * (COLUMNS + 4); i++)
        x[i / (COLUMNS + 4)][i % (COLUMNS + 4)] = test_uniform(&random);
    x[ROWS + 1][COLUMNS + 3] = NAN;
    convolo_problem s = image_of(CONVOLO_F64, 3, 5, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    s.flags = CONVOLO_IN_ORDER;
    filter_image(&s, x, dense, y[0]);
    s = image_of(CONVOLO_F64, 1, 5, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
    s.flags = CONVOLO_IN_ORDER;
    assert_ok(convolo_problem_set_separable(&s, 2, (convolo_factor[]){CONVOLO_FACTOR_NONE, CONVOLO_FACTOR_TAPS}));
    filter_image(&s, x, symmetric, y[1]);
    filter_image(&s, x, dense[0], y[2]);
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
            const double *v = &x[i][j], *w = dense[0];
            double sum = 0;
            for (int k = 0; k < 15; k++)
                if (fabs(dense[k / 5][k % 5]) > 1e-16)
                    sum += dense[k / 5][k % 5] * x[i + k / 5][j + k % 5];
            assert_near(y[0][i][j], sum, 0);
            assert_near(y[1][i][j], v[2] * 0.7 + (v[0] + v[4]) * 0.1 + (v[1] + v[3]) * 0.3, 0);
            assert_near(y[2][i][j], v[4] * w[4] + v[0] * w[0] + v[1] * w[1] + v[2] * w[2] + v[3] * w[3], 0);
        }
}

/* Two rows share their loads only where that keeps the order of w's memory. */
TEST(whole_kernels_are_summed_in_the_order_of_their_memory) {
    enum { DOWN = 17, ALONG = 19 };
    static double x[ROWS + DOWN - 1][COLUMNS + ALONG - 1], y[ROWS][COLUMNS], w[DOWN * ALONG];
    test_random random = test_seed(176);
    for (int i = 0; i < ROWS + DOWN - 1; i++)
        for (int j = 0; j < COLUMNS + ALONG - 1; j++)
            x[i][j] = test_uniform(&random);
    for (int k = 0; k < DOWN * ALONG; k++)
        w[k] = 2 + test_uniform(&random);
    for (int by_columns = 0; by_columns < 2; by_columns++) {
        convolo_problem s = image_of(CONVOLO_F64, DOWN, ALONG, CONVOLO_STORAGE_NATIVE, CONVOLO_STORAGE_NATIVE);
        s.flags = CONVOLO_IN_ORDER;
        s.has_weight_strides = true;
        s.strides[CONVOLO_ARRAY_W][2] = by_columns ? 1 : ALONG;
        s.strides[CONVOLO_ARRAY_W][3] = by_columns ? DOWN : 1;
        filter_image(&s, x, w, y);
        for (int i = 0; i < ROWS; i++)
            for (int j = i % 7; j < COLUMNS; j += 7) {
                double sum = 0;
                for (int k = 0; k < DOWN * ALONG; k++)
                    sum += w[k] * (by_columns ? x[i + k % DOWN][j + k / DOWN] : x[i + k / ALONG][j + k % ALONG]);
                assert_near(y[i][j], sum, 0);
            }
    }
}

TEST(sums_in_order_serve_any_geometry) {
    test_random random = test_seed(174);
    for (int checked = 0; checked < test_rounds(40);) {
        convolo_problem s =
            test_random_problem((test_family)(TEST_FILTER + checked % 2), CONVOLO_FORWARD, 2e5, &random);
        if (!cvl_is_double(s.type))
            continue;
        s.flags |= CONVOLO_IN_ORDER;
        assert_int_equal(
            test_check_stored(&s, (test_weights)(checked++ % TEST_WEIGHT_KINDS), (convolo_options){0}, &random), 1);
    }
}

TEST(floats_whose_channels_fill_a_vector_are_left_to_the_other_filters) {
    convolo_problem s;
    cvl_description_init(&s, CONVOLO_F32, 1, &(int64_t){2000}, &(int64_t){25});
    s.in_channels = s.out_channels = s.groups = 64;
    s.layout = CONVOLO_CHANNELS_LAST;
    convolo_plan *plan;
    assert_fails(
        convolo_plan_create(&plan, &s, &(convolo_options){sizeof(convolo_options), .algorithm = "direct_lines"}),
        CONVOLO_UNSUPPORTED, "a few interleaved channels");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_come_within_a_count_in_every_narrow_type),
        cmocka_unit_test(boxes_of_any_width_are_right_along_any_axis),
        cmocka_unit_test(boxes_of_bytes_come_within_a_count),
        cmocka_unit_test(a_box_forgets_huge_samples_and_nan),
        cmocka_unit_test(a_tall_box_of_bytes_does_not_overflow),
        cmocka_unit_test(fixed_point_is_exact_on_binary_fractions_and_rounds_ties_to_even),
        cmocka_unit_test(sums_in_order_round_each_step),
        cmocka_unit_test(whole_kernels_are_summed_in_the_order_of_their_memory),
        cmocka_unit_test(sums_in_order_serve_any_geometry),
        cmocka_unit_test(floats_whose_channels_fill_a_vector_are_left_to_the_other_filters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

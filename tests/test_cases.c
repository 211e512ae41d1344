/* Small inputs that convolution libraries have got wrong, each on every algorithm that applies. */
#include "config.h"
#include "core/float_mode.h"
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

typedef struct values {
    int64_t count;
    const double *value;
} values;

#define VALUES(...) ((values){sizeof((double[]){__VA_ARGS__}) / sizeof(double), (double[]){__VA_ARGS__}})
#define ONE_TO_FIVE VALUES(1, 2, 3, 4, 5)

/* The arrays by role. Values repeat to fill an input; they are the elements in memory, so strides may skip some. */
typedef struct example {
    convolo_problem problem;
    values input, weights, bias, expected, expected_bias;
    int64_t input_offset;
    bool single_only;
} example;

static convolo_problem line(int64_t n, int64_t taps, convolo_padding padding, convolo_mode mode) {
    convolo_problem p;
    cvl_description_init(&p, CONVOLO_F32, 1, &n, &taps);
    p.axis[0].padding = padding;
    p.axis[0].mode = mode;
    return p;
}

static convolo_problem padded_line(int64_t n, int64_t taps, int64_t pad, convolo_mode mode) {
    convolo_problem p = line(n, taps, CONVOLO_PAD_VALID, mode);
    assert_ok(convolo_problem_set_pads(&p, 1, &pad, &pad));
    return p;
}

static convolo_problem valid_line(int64_t n, int64_t taps) {
    return line(n, taps, CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS);
}

static convolo_problem plane(int64_t rows, int64_t columns, int64_t taps, int64_t pad) {
    convolo_problem p;
    cvl_description_init(&p, CONVOLO_F32, 2, (int64_t[]){rows, columns}, (int64_t[]){taps, taps});
    assert_ok(convolo_problem_set_pads(&p, 1, &pad, &pad));
    return p;
}

static test_array vector_of(convolo_type type, int64_t count, values given) {
    test_array array = test_array_create(type, (cvl_view){{1, 1, 1, 1, count}, {0, 0, 0, 0, 1}}, &(test_random){1});
    for (int64_t i = 0; given.count > 0 && i < count; i++)
        test_set(&array, i, given.value[i % given.count]);
    return array;
}

/* How many elements the array spans. */
static int64_t span_of(const convolo_problem *p, convolo_array array) {
    cvl_view view;
    int64_t lowest, highest;
    assert_ok(cvl_description_view(p, array, &view));
    cvl_view_bounds(&view, &lowest, &highest);
    return cvl_view_elements(&view) ? highest + 1 : 0;
}

static void assert_values(const test_array *got, values expected, const char *algorithm) {
    double largest = 0;
    for (int64_t i = 0; i < expected.count; i++)
        largest = isfinite(expected.value[i]) ? fmax(largest, fabs(expected.value[i])) : largest;
    for (int64_t i = 0; i < got->view.n[4]; i++) {
        double want = expected.value[i % expected.count];
        cvl_wide value = test_get(got, i);
        bool right = isnan(want) ? isnan(creall(value))
                     : isinf(want)
                         ? creall(value) == want || (cvl_is_complex(got->type) && isnan(creall(value)))
                         : cabsl(value - want) <= cvl_tolerance(got->type) * (largest < 1e6 ? largest : fabs(want));
        if (!right)
            fail_with("%s, type %d: element %d is %Lg, not %g", algorithm, got->type, (int)i, creall(value), want);
    }
}

static void run_on(const example *e, const convolo_problem *p, const convolo_options *options) {
    static const convolo_array roles[][3] = {{CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
                                             {CONVOLO_ARRAY_X, CONVOLO_ARRAY_W, CONVOLO_ARRAY_Y},
                                             {CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W, CONVOLO_ARRAY_X},
                                             {CONVOLO_ARRAY_X, CONVOLO_ARRAY_Y, CONVOLO_ARRAY_W}};
    const convolo_array *role = roles[p->operation];
    test_array arrays[] = {vector_of(p->type, e->input_offset + span_of(p, role[0]), e->input),
                           vector_of(p->type, span_of(p, role[1]), e->weights),
                           vector_of(p->type, span_of(p, role[2]), (values){0}),
                           vector_of(p->type, p->out_channels, e->bias)};
    assert_true(arrays[2].view.n[4] == e->expected.count || p->groups > 1);
    const void *input = (char *)arrays[0].data + e->input_offset * cvl_element_bytes(p->type);
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, p, options));
    if (p->operation == CONVOLO_INPUT_GRADIENT)
        assert_ok(convolo_plan_run_input_gradient(plan, input, arrays[1].data, arrays[2].data, NULL));
    else if (p->operation == CONVOLO_WEIGHT_GRADIENT)
        assert_ok(convolo_plan_run_weight_gradient(plan, input, arrays[1].data, arrays[2].data, arrays[3].data, NULL));
    else
        assert_ok(
            convolo_plan_run(plan, input, arrays[1].data, e->bias.count ? arrays[3].data : NULL, arrays[2].data, NULL));
    convolo_plan_destroy(plan);
    assert_values(&arrays[2], e->expected, options->algorithm);
    if (p->operation == CONVOLO_WEIGHT_GRADIENT)
        assert_values(&arrays[3], e->expected_bias, options->algorithm);
    for (int i = 0; i < CVL_COUNT(arrays); i++)
        test_array_destroy(&arrays[i]);
}

static void check(example e) {
    for (int type = CONVOLO_F32; type <= (e.single_only ? CONVOLO_F32 : CONVOLO_C128); type++) {
        e.problem.type = (convolo_type)type;
        convolo_options options = {sizeof options};
        TEST_EACH_ALGORITHM (&e.problem, &options)
            run_on(&e, &e.problem, &options);
    }
}

static void check_forward(convolo_problem problem, values x, values w, values y) {
    check((example){problem, x, w, .expected = y});
}

TEST(an_even_kernel_takes_its_odd_sample_after) {
    const double last[] = {5, 45, 55, 15, 55};
    for (int mode = 0; mode <= CONVOLO_MODE_SYMMETRIC; mode++)
        check_forward(line(5, 2, CONVOLO_PAD_SAME, (convolo_mode)mode), ONE_TO_FIVE, VALUES(1, 10),
                      VALUES(21, 32, 43, 54, last[mode]));
}

TEST(same_counts_the_dilation) {
    convolo_problem p = line(5, 2, CONVOLO_PAD_SAME, CONVOLO_MODE_ZEROS);
    p.axis[0].dilation = 3;
    check_forward(p, ONE_TO_FIVE, VALUES(1, 10), VALUES(30, 41, 52, 3, 4));
}

TEST(same_counts_the_stride) {
    convolo_problem p = line(6, 3, CONVOLO_PAD_SAME, CONVOLO_MODE_ZEROS);
    p.axis[0].stride = 2;
    check_forward(p, VALUES(1, 2, 3, 4, 5, 6), VALUES(100, 10, 1), VALUES(123, 345, 560));
    p.axis[0].padding = CONVOLO_PAD_SAME_LOWER;
    check_forward(p, VALUES(1, 2, 3, 4, 5, 6), VALUES(100, 10, 1), VALUES(12, 234, 456));
}

TEST(pads_go_on_their_own_axis) {
    convolo_problem p = plane(2, 3, 2, 1);
    p.axis[0].before = p.axis[0].after = 0;
    p.axis[0].mode = p.axis[1].mode = CONVOLO_MODE_CIRCULAR;
    check_forward(p, VALUES(1, 2, 3, 4, 5, 6), VALUES(1, 2, 3, 4), VALUES(39, 37, 47, 39));
}

TEST(a_kernel_that_does_not_fit_is_an_error) {
    convolo_problem p = valid_line(4, 3);
    p.axis[0].dilation = p.axis[0].stride = 2;
    convolo_plan *plan;
    assert_fails(convolo_plan_create(&plan, &p, NULL), CONVOLO_INVALID_ARGUMENT, "does not fit");
}

TEST(pads_wider_than_the_input_keep_folding) {
    values x = VALUES(1, 2, 3), w = VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9);
    check_forward(padded_line(3, 9, 4, CONVOLO_MODE_CIRCULAR), x, w, VALUES(87, 96, 87));
    check_forward(padded_line(3, 9, 4, CONVOLO_MODE_REFLECT), x, w, VALUES(85, 86, 95));
    check_forward(padded_line(3, 9, 4, CONVOLO_MODE_REPLICATE), x, w, VALUES(99, 110, 119));
}

TEST(pads_wider_than_the_kernel_give_the_bias) {
    check((example){padded_line(2, 2, 3, CONVOLO_MODE_ZEROS), VALUES(1, 2), VALUES(1, 10), VALUES(.5),
                    VALUES(.5, .5, 10.5, 21.5, 2.5, .5, .5)});
}

static void check_gradients(convolo_mode mode, values dx, values dw) {
    convolo_problem p = padded_line(3, 3, 2, mode);
    p.operation = CONVOLO_INPUT_GRADIENT;
    check((example){p, ONE_TO_FIVE, VALUES(1, 10, 100), .expected = dx});
    p.operation = CONVOLO_WEIGHT_GRADIENT;
    check((example){p, VALUES(1, 2, 3), ONE_TO_FIVE, .expected = dw, .expected_bias = VALUES(15)});
}

TEST(gradients_fold_through_the_border) {
    check_gradients(CONVOLO_MODE_REFLECT, VALUES(623, 696, 346), VALUES(33, 32, 27));
    check_gradients(CONVOLO_MODE_REPLICATE, VALUES(136, 234, 1295), VALUES(29, 36, 41));
    check_gradients(CONVOLO_MODE_CIRCULAR, VALUES(573, 735, 357), VALUES(34, 28, 28));
}

TEST(depthwise_gradients_are_right_for_every_channel_count) {
    for (int channels = 1; channels <= 33; channels++)
        for (int layout = 0; layout < 2; layout++) {
            convolo_problem p = plane(4, 8, 3, 1);
            p.operation = CONVOLO_WEIGHT_GRADIENT;
            p.layout = (convolo_layout)layout;
            p.in_channels = p.out_channels = p.groups = channels;
            p.axis[0].stride = p.axis[1].stride = 2;
            check((example){p, VALUES(1), VALUES(1), .expected = VALUES(3, 4, 4, 6, 8, 8, 6, 8, 8),
                            .expected_bias = VALUES(8)});
        }
}

TEST(an_empty_batch_writes_nothing_but_zero_gradients) {
    convolo_problem p = valid_line(5, 3);
    p.batch = 0;
    assert_ok(convolo_problem_set_channels(&p, 2, 4, 2));
    int64_t shape[3];
    assert_ok(convolo_problem_shape(&p, CONVOLO_ARRAY_Y, shape, NULL));
    assert_memory_equal(shape, ((int64_t[]){0, 4, 3}), sizeof shape);
    for (int operation = CONVOLO_FORWARD; operation <= CONVOLO_WEIGHT_GRADIENT; operation++) {
        p.operation = (convolo_operation)operation;
        check((example){p, VALUES(1), VALUES(1), .expected = VALUES(0), .expected_bias = VALUES(0)});
    }
}

TEST(output_padding_is_computed) {
    convolo_problem p = padded_line(3, 3, 1, CONVOLO_MODE_ZEROS);
    p.operation = CONVOLO_TRANSPOSED;
    p.axis[0].stride = 2;
    p.axis[0].output_padding = 1;
    check((example){p, VALUES(1, 2, 3), VALUES(1, 10, 100), VALUES(.5), VALUES(10.5, 102.5, 20.5, 203.5, 30.5, 300.5)});
}

TEST(weights_may_be_strided_or_broadcast) {
    convolo_problem p = valid_line(5, 3);
    assert_ok(convolo_problem_set_weight_strides(&p, 3, (int64_t[]){0, 0, 2}));
    check_forward(p, ONE_TO_FIVE, ONE_TO_FIVE, VALUES(22, 31, 40));
    assert_ok(convolo_problem_set_weight_strides(&p, 3, (int64_t[]){0, 0, 0}));
    check_forward(p, ONE_TO_FIVE, VALUES(2), VALUES(12, 18, 24));
}

TEST(a_sub_view_is_padded_instead_of_reading_its_neighbours) {
    convolo_problem p = plane(2, 3, 3, 1);
    assert_ok(convolo_problem_set_iodims(&p, 4, (convolo_iodim[]){{1, 0, 0}, {1, 0, 0}, {2, 5, 3}, {3, 1, 1}}));
    check((example){p, VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14), VALUES(1),
                    .expected = VALUES(40, 63, 44, 40, 63, 44), .input_offset = 6});
}

TEST(a_nan_reaches_just_its_windows) {
    check_forward(valid_line(8, 3), VALUES(1, 1, 1, NAN, 1, 1, 1, 1), VALUES(1, 2, 3), VALUES(6, NAN, NAN, NAN, 6, 6));
}

TEST(an_inf_skips_the_holes_of_a_dilated_kernel) {
    convolo_problem p = valid_line(8, 2);
    p.axis[0].dilation = 2;
    check_forward(p, VALUES(1, 1, 1, INFINITY, 1, 1, 1, 1), VALUES(1, 3), VALUES(4, INFINITY, 4, INFINITY, 4, 4));
}

TEST(overflow_inside_a_transform_leaves_the_result_finite) {
    check((example){valid_line(8, 2), VALUES(1e38), VALUES(.25),
                    .expected = VALUES(5e37, 5e37, 5e37, 5e37, 5e37, 5e37, 5e37), .single_only = true});
}

TEST(small_samples_survive_beside_a_huge_one) {
    check((example){valid_line(8, 3), VALUES(1e9, 1, 1, 1, 1, 1, 1, 1), VALUES(1, 2, 3),
                    .expected = VALUES(1e9, 6, 6, 6, 6, 6), .single_only = true});
}

TEST(subnormal_weights_count_and_the_floating_point_mode_stays) {
    uint64_t before = cvl_float_mode();
    check((example){valid_line(4, 2), VALUES(1), VALUES(0x1p-140), .expected = VALUES(0x1p-139, 0x1p-139, 0x1p-139),
                    .single_only = true});
    assert_int_equal(cvl_float_mode(), before);
}

TEST(offsets_past_four_gigabytes_do_not_wrap) {
    const int64_t apart = ((int64_t)1 << 30) + 8;
    size_t bytes = (2 * apart + 16) * sizeof(float);
    float *x = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
          *y = x + 8;
    assert_true(x != MAP_FAILED);
    for (int i = 0; i < 15; i++)
        x[i / 5 * apart + i % 5] = (float)i;
    /* The far dimension is the batch, the channels, then the rows. */
    for (int far = 0; far < 3; far++) {
        convolo_problem p = plane(1, 5, 2, 0);
        convolo_iodim dims[] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {5, 1, 1}};
        dims[far] = (convolo_iodim){3, apart, apart};
        assert_ok(convolo_problem_set_iodims(&p, 4, dims));
        p.axis[0].taps = 1;
        p.out_channels = p.groups = p.in_channels;
        convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
        TEST_EACH_ALGORITHM (&p, &options) {
            convolo_function *function;
            assert_ok(convolo_function_create(&function, &p, (float[]){1, 10, 1, 10, 1, 10}, NULL, &options));
            assert_ok(convolo_function_run(function, x, y, NULL));
            convolo_function_release(function);
            for (int i = 0; i < 12; i++) {
                int sample = i / 4 * 5 + i % 4;
                assert_near(y[i / 4 * apart + i % 4], 11 * sample + 10, 1e-3);
                y[i / 4 * apart + i % 4] = NAN;
            }
        }
    }
    munmap(x, bytes);
}

TEST(a_long_filter_through_gemm_is_tiled_under_the_limit) {
#ifndef CVL_HAVE_OPENBLAS
    skip();
#endif
    convolo_problem p = valid_line((1 << 20) + 4099, 4100);
    convolo_options options = {sizeof options, .threads = 256, .algorithm = "gemm", .device = CONVOLO_DEVICE_CPU,
                               .workspace_limit = 1 << 20};
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, &p, &options));
    assert_in_range(convolo_plan_workspace_bytes(plan), 4100 * sizeof(float), 1 << 20);
    convolo_plan_destroy(plan);
}

TEST(pads_near_two_gigasamples_do_not_wrap) {
    convolo_problem p = padded_line(5, 3, INT32_MAX - 1, CONVOLO_MODE_ZEROS);
    p.axis[0].stride = (int64_t)1 << 30;
    convolo_options options = {sizeof options, .workspace_limit = 1 << 24};
    example e = {p, ONE_TO_FIVE, VALUES(1, 10, 100), .expected = VALUES(0, 0, 543, 0)};
    TEST_EACH_ALGORITHM (&p, &options)
        run_on(&e, &p, &options);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_even_kernel_takes_its_odd_sample_after),
        cmocka_unit_test(same_counts_the_dilation),
        cmocka_unit_test(same_counts_the_stride),
        cmocka_unit_test(pads_go_on_their_own_axis),
        cmocka_unit_test(a_kernel_that_does_not_fit_is_an_error),
        cmocka_unit_test(pads_wider_than_the_input_keep_folding),
        cmocka_unit_test(pads_wider_than_the_kernel_give_the_bias),
        cmocka_unit_test(gradients_fold_through_the_border),
        cmocka_unit_test(depthwise_gradients_are_right_for_every_channel_count),
        cmocka_unit_test(an_empty_batch_writes_nothing_but_zero_gradients),
        cmocka_unit_test(output_padding_is_computed),
        cmocka_unit_test(weights_may_be_strided_or_broadcast),
        cmocka_unit_test(a_sub_view_is_padded_instead_of_reading_its_neighbours),
        cmocka_unit_test(a_nan_reaches_just_its_windows),
        cmocka_unit_test(an_inf_skips_the_holes_of_a_dilated_kernel),
        cmocka_unit_test(overflow_inside_a_transform_leaves_the_result_finite),
        cmocka_unit_test(small_samples_survive_beside_a_huge_one),
        cmocka_unit_test(subnormal_weights_count_and_the_floating_point_mode_stays),
        cmocka_unit_test(offsets_past_four_gigabytes_do_not_wrap),
        cmocka_unit_test(a_long_filter_through_gemm_is_tiled_under_the_limit),
        cmocka_unit_test(pads_near_two_gigasamples_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Kernels that are an outer product take the separable path, and others its fallback, with the same meaning. */
#include "core/view.h"
#include "cpu/backend.h"
#include "cpu/filter/separable.h"
#include "cpu/plain.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static void fill_with_outer_products(const test_array *w, test_random *random) {
    uint64_t seed = (uint64_t)test_between(random, 0, INT32_MAX);
    for (int64_t i = 0; i < cvl_view_elements(&w->view); i++) {
        int64_t index[CVL_VIEW_DIMS];
        test_offset(&w->view, i, index);
        cvl_wide product = 1;
        for (int d = 2; d < CVL_VIEW_DIMS; d++) {
            /* A factor depends only on its place, also where a stride of 0 repeats weights. */
            int64_t channel = w->view.stride[0] ? index[0] : 0, tap = w->view.stride[d] ? index[d] : 0;
            test_random factor = {(seed + (uint64_t)((channel * 8 + d) * 100003 + tap)) * 0x9E3779B97F4A7C15U};
            double real = test_uniform(&factor), imaginary = cvl_is_complex(w->type) ? test_uniform(&factor) : 0;
            product *= real + imaginary * I;
        }
        test_set(w, i, product);
    }
}

/* Runs the separable path over the plain algorithm, holds it to the reference, and says whether it took the weights. */
static bool factors_and_is_right(const cvl_problem *problem, const test_array *w, int threads, test_random *random) {
    test_array x = test_array_create(problem->type, cvl_problem_view(problem, CONVOLO_ARRAY_X), random);
    test_array y = test_array_create(problem->type, cvl_problem_view(problem, CONVOLO_ARRAY_Y), random);
    test_array bias =
        test_array_create(problem->type, (cvl_view){{1, 1, 1, 1, cvl_out_channels(problem)}, {0, 0, 0, 0, 1}}, random);
    test_array_randomize(&x, random);
    test_array_randomize(&bias, random);
    if (cvl_reads_output(&problem->epilogue))
        test_array_randomize(&y, random);
    if (test_chance(random, 20))
        test_set(&x, test_between(random, 0, cvl_view_elements(&x.view) - 1), NAN);
    int64_t outputs = cvl_view_elements(&y.view);
    cvl_wide *expected = test_malloc((size_t)outputs * sizeof *expected);
    for (int64_t i = 0; i < outputs; i++) {
        int64_t index[CVL_VIEW_DIMS];
        test_offset(&y.view, i, index);
        expected[i] = cvl_reference_epilogue(&problem->epilogue, cvl_reference_sum(problem, x.data, w->data, index),
                                             test_get(&bias, index[1]), test_get(&y, i));
    }

    cvl_constraints constraints = {.threads = threads, .weights_reused = true, .workspace_limit = SIZE_MAX};
    cvl_offers list = {0};
    assert_null(cvl_list_offers(&cvl_cpu_backend, &cvl_direct_plain, problem, &constraints, &list));
    cvl_instance *instance;
    assert_ok(cvl_instance_create(&instance, problem, &constraints,
                                  &(cvl_choice){&cvl_cpu_backend, &cvl_direct_plain, list.parameters[0], threads}));
    assert_ok(cvl_add_separable_path(&instance, true));
    test_array packed = test_buffer_create(instance->estimate.packed_bytes);
    test_array workspace = test_buffer_create(instance->estimate.workspace_bytes);
    cvl_call call = {.x = x.data,
                     .w = w->data,
                     .bias = bias.data,
                     .y = y.data,
                     .packed = packed.data,
                     .workspace = workspace.data,
                     .team = {threads}};
    assert_ok(instance->code->pack(instance, &call));
    assert_ok(instance->code->run(instance, &call));
    if (!(test_error(&y, expected, 0.1) <= cvl_tolerance(problem->type)) || !test_array_gaps_untouched(&y)) {
        test_print_problem(problem);
        fail_with("the result is wrong");
    }
    bool factored = strcmp(cvl_packed_algorithm(instance, packed.data), CVL_SEPARABLE_NAME) == 0;
    cvl_instance_destroy(instance);
    test_free(expected);
    test_array *arrays[] = {&x, &y, &bias, &packed, &workspace};
    for (int i = 0; i < CVL_COUNT(arrays); i++)
        test_array_destroy(arrays[i]);
    return factored;
}

static void check_outer_products(const cvl_problem *problem, test_random *random) {
    test_array w = test_array_create(problem->type, cvl_problem_view(problem, CONVOLO_ARRAY_W), random);
    fill_with_outer_products(&w, random);
    assert_true(factors_and_is_right(problem, &w, (int)test_between(random, 1, 2), random));
    test_array_destroy(&w);
}

static cvl_problem resolved(convolo_type type, int rank, const int64_t *size, const int64_t *taps, convolo_mode mode) {
    convolo_problem stated;
    cvl_description_init(&stated, type, rank, size, taps);
    assert_ok(convolo_problem_set_padding(&stated, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_mode(&stated, 1, &mode));
    cvl_problem problem;
    assert_ok(cvl_resolve(&stated, &problem, &(int64_t){0}));
    return problem;
}

TEST(outer_products_are_factored_in_any_geometry) {
    test_random random = test_seed(41);
    for (int checked = 0; checked < test_rounds(150);) {
        cvl_problem p = test_random_resolved((test_family)(checked % TEST_LAYER), 2e5, &random);
        if (p.group_in == 1 && (p.axis[0].taps > 1) + (p.axis[1].taps > 1) + (p.axis[2].taps > 1) >= 2) {
            check_outer_products(&p, &random);
            checked++;
        }
    }
}

TEST(wide_images_and_volumes_are_factored_in_every_mode) {
    test_random random = test_seed(42);
    for (convolo_mode mode = CONVOLO_MODE_ZEROS; mode <= CONVOLO_MODE_SYMMETRIC; mode++) {
        cvl_problem image = resolved((convolo_type)(mode % 2), 2, (int64_t[]){27, 1300}, (int64_t[]){9, 2}, mode);
        cvl_problem volume = resolved(CONVOLO_F32, 3, (int64_t[]){4, 10, 900}, (int64_t[]){3, 2, 3}, mode);
        check_outer_products(&image, &random);
        check_outer_products(&volume, &random);
    }
}

TEST(a_kernel_that_is_slightly_off_or_zero_takes_the_fallback) {
    test_random random = test_seed(43);
    for (convolo_type type = CONVOLO_F32; type <= CONVOLO_C128; type++) {
        cvl_problem problem = resolved(type, 2, (int64_t[]){20, 30}, (int64_t[]){5, 5}, CONVOLO_MODE_REFLECT);
        test_array w = test_array_create(type, cvl_problem_view(&problem, CONVOLO_ARRAY_W), &random);
        fill_with_outer_products(&w, &random);
        test_set(&w, 7, test_get(&w, 7) + 2 * cvl_tolerance(type));
        assert_false(factors_and_is_right(&problem, &w, 1, &random));
        for (int i = 0; i < 25; i++)
            test_set(&w, i, 0);
        assert_false(factors_and_is_right(&problem, &w, 1, &random));
        test_array_destroy(&w);
    }
}

enum { SIDE = 200, TAPS = 15 };
static float image[SIDE][SIDE], result[SIDE][SIDE], kernel[TAPS][TAPS];

static convolo_function *box_filter(float weight, convolo_options options) {
    convolo_problem stated;
    cvl_description_init(&stated, CONVOLO_F32, 2, (int64_t[]){SIDE, SIDE}, (int64_t[]){TAPS, TAPS});
    assert_ok(convolo_problem_set_padding(&stated, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_problem_set_mode(&stated, 1, &(convolo_mode){CONVOLO_MODE_REPLICATE}));
    for (int i = 0; i < TAPS * TAPS; i++)
        kernel[i / TAPS][i % TAPS] = weight;
    options.struct_size = sizeof options;
    convolo_function *function;
    assert_ok(convolo_function_create(&function, &stated, kernel, NULL, &options));
    return function;
}

static void assert_filters_flat_image(const convolo_function *function, float value, double expected) {
    for (int i = 0; i < SIDE * SIDE; i++)
        image[i / SIDE][i % SIDE] = value;
    assert_ok(convolo_function_run(function, image, result, NULL));
    for (int i = 0; i < SIDE * SIDE; i++)
        assert_near(result[i / SIDE][i % SIDE], expected, 1e-5 * expected);
}

TEST(each_pack_tests_the_weights_again) {
    convolo_function *function = box_filter(1, (convolo_options){.direct_only = 1});
    assert_string_equal(convolo_function_algorithm(function), CVL_SEPARABLE_NAME);
    assert_filters_flat_image(function, 1, TAPS * TAPS);
    kernel[2][3] = 11;
    assert_ok(convolo_function_set_weights(function, kernel, NULL, NULL));
    assert_string_not_equal(convolo_function_algorithm(function), CVL_SEPARABLE_NAME);
    assert_filters_flat_image(function, 1, TAPS * TAPS + 10);
    convolo_function_release(function);
}

TEST(a_named_algorithm_is_obeyed_and_the_separable_one_can_be_named) {
    const char *const names[] = {"direct_image", CVL_SEPARABLE_NAME};
    for (int i = 0; i < CVL_COUNT(names); i++) {
        convolo_function *function = box_filter(1, (convolo_options){.algorithm = names[i]});
        assert_string_equal(convolo_function_algorithm(function), names[i]);
        convolo_function_release(function);
    }
}

TEST(the_first_pass_does_not_overflow_where_the_sum_would_not) {
    convolo_function *function = box_filter(1.0F / 256, (convolo_options){.algorithm = CVL_SEPARABLE_NAME});
    assert_filters_flat_image(function, 3e38F, 3e38 * TAPS * TAPS / 256);
    convolo_function_release(function);
}

TEST(the_workspace_limit_holds_with_both_paths) {
    for (size_t limit = 16 << 10; limit <= 1 << 20; limit *= 2) {
        convolo_function *function = box_filter(1, (convolo_options){.workspace_limit = limit});
        assert_true(convolo_function_workspace_bytes(function) + convolo_function_packed_bytes(function) <= limit);
        assert_filters_flat_image(function, 1, TAPS * TAPS);
        convolo_function_release(function);
    }
}

/* Under direct_only, a huge sample must not leak through a tap that is nearly zero. */
TEST(direct_only_needs_every_tap_to_factor) {
    cvl_problem problem = resolved(CONVOLO_F32, 2, (int64_t[]){8, 8}, (int64_t[]){2, 2}, CONVOLO_MODE_ZEROS);
    const float w[] = {1, 1e-4F, 1e-4F, 0};
    float factors[5];
    assert_true(cvl_factor_kernel(&problem, w, false, factors));
    assert_false(cvl_factor_kernel(&problem, w, true, factors));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outer_products_are_factored_in_any_geometry),
        cmocka_unit_test(wide_images_and_volumes_are_factored_in_every_mode),
        cmocka_unit_test(a_kernel_that_is_slightly_off_or_zero_takes_the_fallback),
        cmocka_unit_test(each_pack_tests_the_weights_again),
        cmocka_unit_test(a_named_algorithm_is_obeyed_and_the_separable_one_can_be_named),
        cmocka_unit_test(the_first_pass_does_not_overflow_where_the_sum_would_not),
        cmocka_unit_test(the_workspace_limit_holds_with_both_paths),
        cmocka_unit_test(direct_only_needs_every_tap_to_factor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

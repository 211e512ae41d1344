/* Every output is accurate beside its own window, on every algorithm, whatever else the data holds. */
#include "core/view.h"
#include "cpu/backend.h"
#include "tests/support/check.h"
#include "tests/support/hard_data.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <math.h>

static void check_family(test_family family, int count, double most_work) {
    test_random random = test_seed(500 + family);
    for (int i = 0; i < test_rounds(count); i++) {
        cvl_problem problem = test_random_resolved(family, most_work, &random);
        if (test_chance(&random, 60))
            problem.epilogue = CVL_IDENTITY_EPILOGUE;
        test_check_problem(&problem, &(test_checks){.most_candidates = 2, .hard_data = true}, &random);
    }
}

TEST(odd_small_problems_keep_the_promise) { check_family(TEST_ANYTHING, 120, 2e4); }
TEST(filters_keep_the_promise) { check_family(TEST_FILTER, 60, 3e5); }
TEST(depthwise_layers_keep_the_promise) { check_family(TEST_DEPTHWISE, 60, 1.5e5); }
TEST(layers_keep_the_promise) { check_family(TEST_LAYER, 60, 4e5); }

/* Kernels this large are peeled into bands, where smaller ones are summed directly. */
TEST(large_kernels_keep_the_promise) {
    test_random random = test_seed(510);
    for (int i = 0; i < test_rounds(24); i++) {
        convolo_problem s;
        bool image = i % 2, depthwise = i % 3 == 0;
        int64_t taps = test_between(&random, 500, 900), side = test_between(&random, 23, 30);
        cvl_description_init(&s, (convolo_type)(i / 2 % 4), 1 + image,
                             image ? (int64_t[]){depthwise ? 24 : 40, depthwise ? 32 : 48}
                                   : (int64_t[]){depthwise ? 1000 : 2400},
                             image ? (int64_t[]){side, side} : &taps);
        s.groups = s.in_channels = s.out_channels = depthwise ? 3 : 1;
        s.layout = CONVOLO_CHANNELS_LAST;
        for (int a = 0; a < s.rank; a++) {
            s.axis[a].padding = CONVOLO_PAD_SAME;
            s.axis[a].mode = (convolo_mode)test_between(&random, 0, CONVOLO_MODE_SYMMETRIC);
        }
        test_check_stated(&s, &(test_checks){.algorithm = "fft", .most_candidates = 3, .hard_data = true}, &random);
    }
}

TEST(groups_that_share_a_vector_keep_their_own_windows) {
    test_random random = test_seed(520);
    for (int i = 0; i < test_rounds(24); i++) {
        convolo_problem s;
        cvl_description_init(&s, i % 2 ? CONVOLO_F32 : CONVOLO_F64, 2, (int64_t[]){13, 17}, (int64_t[]){3, 3});
        s.in_channels = s.out_channels = 32;
        s.groups = 16 >> i % 3;
        s.layout = i % 4 < 2 ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
        test_check_stated(&s, &(test_checks){.algorithm = "_layer", .most_candidates = 2, .hard_data = true}, &random);
    }
}

TEST(separable_kernels_keep_the_promise) {
    test_random random = test_seed(530);
    for (int i = 0; i < test_rounds(40); i++) {
        convolo_problem s = test_random_problem(i % 2 ? TEST_FILTER : TEST_DEPTHWISE, CONVOLO_FORWARD, 1e5, &random);
        test_add_factors(&s, &random);
        test_check_stated(&s, &(test_checks){.most_candidates = 2, .hard_data = true}, &random);
    }
}

TEST(those_problems_reached_every_algorithm) {
    if (getenv("CONVOLO_TEST_ALGORITHM") || getenv("CONVOLO_TEST_ROUNDS"))
        skip();
    const cvl_algorithm *algorithm;
    for (int i = 0; (algorithm = cvl_cpu_backend.algorithm(i)); i++)
        if (algorithm->operation == CONVOLO_FORWARD && test_times_checked(algorithm) == 0)
            fail_with("%s never ran", algorithm->name);
}

/* Runs a stated problem on every algorithm through the public interface. `arrays` are its input, weights and output. */
static void check_plans(const convolo_problem *s, const test_array arrays[3]) {
    cvl_problem p;
    int64_t offset, index[CVL_VIEW_DIMS];
    assert_ok(cvl_resolve(s, &p, &offset));
    test_window *windows =
        test_list_windows(&p, arrays[0].data, (char *)arrays[1].data + offset * (int64_t)cvl_element_bytes(s->type));
    cvl_view output = cvl_problem_view(&p, p.operation == CONVOLO_FORWARD ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X);
    convolo_options options = {sizeof options};
    TEST_EACH_ALGORITHM (s, &options) {
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, s, &options));
        if (s->operation == CONVOLO_INPUT_GRADIENT)
            assert_ok(convolo_plan_run_input_gradient(plan, arrays[0].data, arrays[1].data, arrays[2].data, NULL));
        else
            assert_ok(convolo_plan_run(plan, arrays[0].data, arrays[1].data, NULL, arrays[2].data, NULL));
        convolo_plan_destroy(plan);
        for (int64_t i = 0, count = cvl_view_elements(&output); i < count; i++) {
            const char *fault = test_judge_window(
                &p, &windows[i], 0, 0, cvl_load_wide(s->type, arrays[2].data, test_offset(&output, i, index)));
            if (fault) {
                test_print_problem(&p);
                fail_with("%s: output %d %s", options.algorithm, (int)i, fault);
            }
        }
    }
    free(windows);
}

static void create_arrays(const convolo_problem *s, test_array arrays[3], test_random *random) {
    for (int i = 0; i < 3; i++) {
        cvl_view view;
        assert_ok(cvl_description_view(s, (convolo_array)(s->operation == CONVOLO_INPUT_GRADIENT ? 2 - i : i), &view));
        arrays[i] = test_array_create(s->type, view, random);
    }
}

static void destroy_arrays(test_array arrays[3]) {
    for (int i = 0; i < 3; i++)
        test_array_destroy(&arrays[i]);
}

TEST(transposed_convolutions_and_input_gradients_keep_the_promise) {
    test_random random = test_seed(530);
    for (int i = 0; i < test_rounds(64); i++) {
        convolo_problem s = test_random_problem((test_family)(i / 2 % TEST_FAMILIES),
                                                i % 2 ? CONVOLO_TRANSPOSED : CONVOLO_INPUT_GRADIENT, 1e5, &random);
        s.epilogue = CVL_IDENTITY_EPILOGUE;
        test_array arrays[3];
        create_arrays(&s, arrays, &random);
        test_draw_hard_data(&arrays[0], &arrays[1], &random);
        check_plans(&s, arrays);
        destroy_arrays(arrays);
    }
}

/* The worst data known for a transform: as loud as it can be nearly everywhere, beside kernels that hide none of the
   round-off. The quiet windows step down by octaves, so some lie just above whatever level the guard lets pass. */
TEST(windows_just_loud_enough_to_pass_keep_the_promise) {
    test_random random = test_seed(540);
    for (int i = 0; i < test_rounds(72); i++) {
        convolo_problem s;
        int64_t taps = i % 3 == 2 ? 7 : 3, index[CVL_VIEW_DIMS];
        cvl_description_init(&s, i / 3 % 2 ? CONVOLO_F64 : CONVOLO_F32, 2, (int64_t[]){26, 26},
                             (int64_t[]){taps, taps});
        s.in_channels = s.out_channels = 4;
        test_array arrays[3];
        create_arrays(&s, arrays, &random);
        bool single_tap = test_chance(&random, 50), constant = test_chance(&random, 40);
        for (int64_t k = 0; k < cvl_view_elements(&arrays[1].view); k++)
            test_set(&arrays[1], k, !single_tap ? 0.1 : k % (4 * taps * taps) == k / (4 * taps * taps) ? -0.7 : 0);
        double quiet = exp2(-1 - (double)(i / 6 % 12) - fabs(test_uniform(&random)));
        for (int64_t k = 0; k < cvl_view_elements(&arrays[0].view); k++) {
            test_offset(&arrays[0].view, k, index);
            bool is_quiet = index[3] % (taps + 8) < taps && index[4] % (taps + 8) < taps;
            test_set(&arrays[0], k, (is_quiet ? quiet : 1) * (constant || test_chance(&random, 50) ? 1.01 : -1.01));
        }
        check_plans(&s, arrays);
        destroy_arrays(arrays);
    }
}

/* A kernel of zeros but for one corner, over stripes: half of the sums are 0 in windows that are not. */
TEST(round_off_never_makes_non_negative_sums_negative) {
    test_random random = test_seed(550);
    for (int i = 0; i < 4; i++) {
        convolo_problem s;
        cvl_description_init(&s, i % 2 ? CONVOLO_F64 : CONVOLO_F32, 2, (int64_t[]){32, 48}, (int64_t[]){5, 5});
        s.in_channels = s.out_channels = 16;
        s.groups = i < 2 ? 16 : 4;
        s.layout = CONVOLO_CHANNELS_LAST;
        test_array arrays[3];
        create_arrays(&s, arrays, &random);
        for (int64_t k = 0; k < cvl_view_elements(&arrays[1].view); k++)
            test_set(&arrays[1], k, k % 25 == 0 ? 0.3 : 0);
        for (int64_t k = 0; k < cvl_view_elements(&arrays[0].view); k++)
            test_set(&arrays[0], k, k % 2 ? 0 : 2 + test_uniform(&random));
        check_plans(&s, arrays);
        destroy_arrays(arrays);
    }
}

TEST(a_channel_of_subnormal_weights_counts_on_large_data) {
    test_random random = test_seed(560);
    convolo_problem s;
    cvl_description_init(&s, CONVOLO_F32, 2, (int64_t[]){20, 32}, (int64_t[]){5, 5});
    s.in_channels = s.out_channels = 2;
    test_array arrays[3];
    create_arrays(&s, arrays, &random);
    for (int64_t k = 0; k < cvl_view_elements(&arrays[1].view); k++)
        test_set(&arrays[1], k, test_uniform(&random) * (k < 50 ? 1e-43 : 1));
    for (int64_t k = 0; k < cvl_view_elements(&arrays[0].view); k++)
        test_set(&arrays[0], k, test_uniform(&random) * 1e20);
    check_plans(&s, arrays);
    destroy_arrays(arrays);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_small_problems_keep_the_promise),
        cmocka_unit_test(filters_keep_the_promise),
        cmocka_unit_test(depthwise_layers_keep_the_promise),
        cmocka_unit_test(layers_keep_the_promise),
        cmocka_unit_test(large_kernels_keep_the_promise),
        cmocka_unit_test(groups_that_share_a_vector_keep_their_own_windows),
        cmocka_unit_test(separable_kernels_keep_the_promise),
        cmocka_unit_test(those_problems_reached_every_algorithm),
        cmocka_unit_test(transposed_convolutions_and_input_gradients_keep_the_promise),
        cmocka_unit_test(windows_just_loud_enough_to_pass_keep_the_promise),
        cmocka_unit_test(round_off_never_makes_non_negative_sums_negative),
        cmocka_unit_test(a_channel_of_subnormal_weights_counts_on_large_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

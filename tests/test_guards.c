/* Extreme values and long sums mean the same on every algorithm, at sizes where the fast ones apply. */
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <complex.h>
#include <float.h>
#include <math.h>

typedef enum extreme { HUGE_INPUT, SUBNORMAL_WEIGHTS, ONE_NAN_WEIGHT } extreme;

static void make_extreme(extreme kind, const test_array *x, const test_array *w, test_random *random) {
    bool wide = cvl_is_double(x->type);
    int64_t weights = cvl_view_elements(&w->view), terms = weights / w->view.n[0];
    for (int64_t i = 0; i < cvl_view_elements(&x->view) && kind != ONE_NAN_WEIGHT; i++)
        test_set(x, i,
                 kind == HUGE_INPUT ? (0.75 + test_uniform(random) / 5) * (wide ? DBL_MAX : FLT_MAX)
                                    : (double)test_between(random, 1, 3));
    /* No order of the direct sum overflows; and every subnormal product and sum is exact. */
    for (int64_t i = 0; i < weights && kind != ONE_NAN_WEIGHT; i++)
        test_set(w, i,
                 kind == HUGE_INPUT ? (0.5 + test_uniform(random) / 4) / (double)terms
                                    : (double)test_between(random, 1, 7) * (wide ? 0x1p-1070 : 0x1p-147));
    if (kind == ONE_NAN_WEIGHT)
        test_set(w, test_between(random, 0, terms - 1), NAN);
}

static void check_extreme(extreme kind) {
    test_random random = test_seed(400 + kind);
    for (int round = 0; round < test_rounds(60); round++) {
        convolo_problem s = test_random_problem((test_family)(1 + round % 3), CONVOLO_FORWARD, 4e5, &random);
        s.epilogue = CVL_IDENTITY_EPILOGUE;
        s.has_weight_strides = false;
        test_array arrays[3];
        for (int i = 0; i < 3; i++) {
            cvl_view view;
            assert_ok(cvl_description_view(&s, (convolo_array)i, &view));
            arrays[i] = test_array_create(s.type, view, &random);
            test_array_randomize(&arrays[i], &random);
        }
        make_extreme(kind, &arrays[0], &arrays[1], &random);
        cvl_problem p;
        int64_t offset, index[CVL_VIEW_DIMS];
        assert_ok(cvl_resolve(&s, &p, &offset));
        const void *w = (char *)arrays[1].data + offset * (int64_t)cvl_element_bytes(s.type);
        cvl_view y = cvl_problem_view(&p, CONVOLO_ARRAY_Y);
        convolo_options options = {sizeof options};
        TEST_EACH_ALGORITHM (&s, &options) {
            convolo_plan *plan;
            assert_ok(convolo_plan_create(&plan, &s, &options));
            assert_ok(convolo_plan_run(plan, arrays[0].data, arrays[1].data, NULL, arrays[2].data, NULL));
            convolo_plan_destroy(plan);
            long double error = 0, norm = 0;
            for (int64_t i = 0, count = cvl_view_elements(&y); i < count; i += 1 + count / 300) {
                cvl_wide got = cvl_load_wide(s.type, arrays[2].data, test_offset(&y, i, index));
                if (kind == ONE_NAN_WEIGHT && index[1] == 0)
                    continue;
                cvl_wide want = cvl_reference_sum(&p, arrays[0].data, w, index);
                error += powl(cabsl(got - want), 2);
                norm += powl(cabsl(want), 2);
            }
            if (!(sqrtl(error) <= cvl_tolerance(s.type) * sqrtl(norm))) {
                test_print_problem(&p);
                fail_with("%s is off by %Lg of %Lg", options.algorithm, sqrtl(error), sqrtl(norm));
            }
        }
        for (int i = 0; i < 3; i++)
            test_array_destroy(&arrays[i]);
    }
}

TEST(input_that_overflows_only_inside_a_transform_gives_finite_output) { check_extreme(HUGE_INPUT); }
TEST(subnormal_weights_are_not_lost) { check_extreme(SUBNORMAL_WEIGHTS); }
TEST(a_nan_weight_spoils_only_its_own_channel) { check_extreme(ONE_NAN_WEIGHT); }

TEST(long_weight_gradient_sums_keep_the_error_bound) {
    static const struct {
        int rank;
        int64_t size[3], taps[3], batch, channels;
    } shapes[] = {{2, {28, 28}, {3, 3}, 1, 8}, {2, {9, 15}, {3, 3}, 2, 12},        {2, {150, 131}, {3, 3}, 4, 3},
                  {2, {41, 40}, {5, 5}, 2, 5}, {3, {20, 21, 22}, {3, 3, 3}, 1, 4}, {1, {300000}, {7}, 2, 2},
                  {1, {3000000}, {3}, 1, 1}};
    test_random random = test_seed(410);
    for (int i = 0; i < CVL_COUNT(shapes); i++) {
        convolo_problem s;
        cvl_description_init(&s, CONVOLO_F32, shapes[i].rank, shapes[i].size, shapes[i].taps);
        s.operation = CONVOLO_WEIGHT_GRADIENT;
        s.batch = shapes[i].batch;
        s.in_channels = s.out_channels = shapes[i].channels;
        assert_ok(convolo_problem_set_padding(&s, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
        assert_true(test_check_stated(&s, &(test_checks){.algorithm = "gradient"}, &random) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_that_overflows_only_inside_a_transform_gives_finite_output),
        cmocka_unit_test(subnormal_weights_are_not_lost),
        cmocka_unit_test(a_nan_weight_spoils_only_its_own_channel),
        cmocka_unit_test(long_weight_gradient_sums_keep_the_error_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Input gradients and transposed convolutions are exact adjoints of the forward map. */
#include "core/border.h"
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

typedef struct operands {
    test_array input, w, bias, output, old;
    bool has_bias;
} operands;

static operands draw_operands(const convolo_problem *s, test_random *random) {
    test_array arrays[3];
    for (int i = 0; i < 3; i++) {
        cvl_view view;
        assert_ok(cvl_description_view(s, (convolo_array)i, &view));
        arrays[i] = test_array_create(s->type, view, random);
    }
    bool writes_x = s->operation == CONVOLO_INPUT_GRADIENT;
    operands o = {arrays[writes_x ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X], arrays[CONVOLO_ARRAY_W],
                  test_array_create(s->type, (cvl_view){{1, 1, 1, 1, s->out_channels}, {0, 0, 0, 0, 1}}, random),
                  arrays[writes_x ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y]};
    o.old = test_array_create(s->type, o.output.view, random);
    o.has_bias = !writes_x && test_chance(random, 60);
    test_array_randomize(&o.input, random);
    test_array_randomize(&o.w, random);
    test_array_randomize(&o.bias, random);
    if (cvl_reads_output(&s->epilogue))
        test_array_randomize(&o.old, random);
    return o;
}

static void destroy_operands(operands *o) {
    test_array *all[] = {&o->input, &o->w, &o->bias, &o->output, &o->old};
    for (int i = 0; i < CVL_COUNT(all); i++)
        test_array_destroy(all[i]);
}

/* Scatters each product to where the forward map read its sample. The sums are laid out as the output is. */
static void scatter(const cvl_problem *p, const operands *o, int64_t weight_offset, cvl_wide *sums) {
    cvl_view dy = cvl_problem_view(p, CONVOLO_ARRAY_Y), w = cvl_problem_view(p, CONVOLO_ARRAY_W);
    int64_t at[CVL_VIEW_DIMS], tap[CVL_VIEW_DIMS], each = p->group_in * cvl_taps(p);
    for (int64_t i = 0; i < cvl_view_elements(&dy); i++) {
        cvl_wide value = cvl_load_wide(p->type, o->input.data, test_offset(&dy, i, at));
        for (int64_t k = at[1] * each; k < (at[1] + 1) * each; k++) {
            cvl_wide weight = cvl_load_wide(p->type, o->w.data, weight_offset + test_offset(&w, k, tap));
            int64_t offset =
                at[0] * p->x_batch_stride + (at[1] / p->group_out * p->group_in + tap[1]) * p->x_channel_stride;
            bool inside = true;
            for (int d = 0; d < CVL_AXES; d++) {
                const cvl_axis *a = &p->axis[d];
                int64_t index =
                    cvl_border_index(a->mode, at[2 + d] * a->stride + tap[2 + d] * a->dilation - a->before, a->n);
                inside = inside && index != CVL_OUTSIDE;
                offset += index * a->x_stride;
            }
            if (inside)
                sums[offset] += value * (p->conjugate ? weight : conjl(weight));
        }
    }
}

static cvl_wide *expected_output(const convolo_problem *s, const operands *o) {
    cvl_problem p;
    int64_t weight_offset, lowest, highest, index[CVL_VIEW_DIMS], count = cvl_view_elements(&o->output.view);
    assert_ok(cvl_resolve(s, &p, &weight_offset));
    cvl_view_bounds(&o->output.view, &lowest, &highest);
    cvl_wide *sums = calloc(highest - lowest + 1, sizeof *sums), *expected = malloc(count * sizeof *expected);
    if (!sums || !expected)
        abort();
    scatter(&p, o, weight_offset, sums - lowest);
    for (int64_t i = 0; i < count; i++) {
        cvl_wide sum = sums[test_offset(&o->output.view, i, index) - lowest];
        expected[i] = cvl_reference_epilogue(&s->epilogue, sum, o->has_bias ? test_get(&o->bias, index[1]) : 0,
                                             test_get(&o->old, i));
    }
    free(sums);
    return expected;
}

static void run(const convolo_problem *s, const convolo_options *options, const operands *o, bool as_function) {
    const void *bias = o->has_bias ? o->bias.data : NULL;
    cvl_view_copy(&o->output.view, o->output.data, &o->old.view, o->old.data, cvl_element_bytes(s->type));
    if (as_function) {
        convolo_function *function;
        assert_ok(convolo_function_create(&function, s, o->w.data, bias, options));
        assert_ok(convolo_function_run(function, o->input.data, o->output.data, NULL));
        convolo_function_release(function);
        return;
    }
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, s, options));
    size_t bytes = convolo_plan_workspace_bytes(plan);
    test_array workspace = test_buffer_create(bytes);
    convolo_context context = {sizeof context, workspace.data, bytes};
    if (s->operation == CONVOLO_INPUT_GRADIENT)
        assert_ok(convolo_plan_run_input_gradient(plan, o->input.data, o->w.data, o->output.data, &context));
    else
        assert_ok(convolo_plan_run(plan, o->input.data, o->w.data, bias, o->output.data, &context));
    test_array_destroy(&workspace);
    convolo_plan_destroy(plan);
}

static void check_on_every_algorithm(convolo_operation operation) {
    test_random random = test_seed(300 + operation);
    for (int i = 0; i < test_rounds(200); i++) {
        convolo_problem s =
            test_random_problem(i % 2 ? TEST_ANYTHING : (test_family)(i / 2 % TEST_FAMILIES), operation, 1e5, &random);
        operands o = draw_operands(&s, &random);
        if (i % 8 == 7)
            test_set(&o.input, test_between(&random, 0, cvl_view_elements(&o.input.view) - 1), NAN);
        cvl_wide *expected = expected_output(&s, &o);
        convolo_options options = {sizeof options, .threads = 2, .device = CONVOLO_DEVICE_CPU};
        bool as_function = i % 3 == 0;
        TEST_EACH_ALGORITHM (&s, &options) {
            as_function = !as_function;
            run(&s, &options, &o, as_function);
            double error = test_error(&o.output, expected, 0.3);
            if (!(error <= cvl_tolerance(s.type)) || !test_array_gaps_untouched(&o.output))
                fail_with("problem %d on %s: error %g", i, options.algorithm, error);
        }
        free(expected);
        destroy_operands(&o);
    }
}

TEST(input_gradients_match_a_scatter_on_every_algorithm) { check_on_every_algorithm(CONVOLO_INPUT_GRADIENT); }
TEST(transposed_convolutions_match_a_scatter_on_every_algorithm) { check_on_every_algorithm(CONVOLO_TRANSPOSED); }

static cvl_wide dot(const test_array *a, const test_array *b) {
    cvl_wide sum = 0;
    for (int64_t i = 0; i < cvl_view_elements(&a->view); i++)
        sum += conjl(test_get(a, i)) * test_get(b, i);
    return sum;
}

/* <dy, conv(x, w)> = <dx, x> = <dw, w>, with the last conjugated where the weights are. */
static void check_identity(convolo_problem s, test_array given[3], test_array computed[3]) {
    static const convolo_operation operations[] = {CONVOLO_INPUT_GRADIENT, CONVOLO_WEIGHT_GRADIENT, CONVOLO_FORWARD};
    const void *x = given[0].data, *w = given[1].data, *dy = given[2].data;
    cvl_wide first = NAN;
    for (int array = CONVOLO_ARRAY_Y; array >= 0; array--) {
        s.operation = operations[array];
        convolo_options options = {sizeof options, .threads = 2, .device = CONVOLO_DEVICE_CPU};
        TEST_EACH_ALGORITHM (&s, &options) {
            convolo_plan *plan;
            assert_ok(convolo_plan_create(&plan, &s, &options));
            void *result = computed[array].data;
            assert_ok(array == CONVOLO_ARRAY_Y   ? convolo_plan_run(plan, x, w, NULL, result, NULL)
                      : array == CONVOLO_ARRAY_X ? convolo_plan_run_input_gradient(plan, dy, w, result, NULL)
                                                 : convolo_plan_run_weight_gradient(plan, x, dy, result, NULL, NULL));
            convolo_plan_destroy(plan);
            cvl_wide product = dot(&computed[array], &given[array]);
            if (array == CONVOLO_ARRAY_Y || (array == CONVOLO_ARRAY_W && (s.flags & CONVOLO_CONJUGATE)))
                product = conjl(product);
            first = isnan(creall(first)) ? product : first;
            long double scale =
                sqrtl(creall(dot(&computed[array], &computed[array]) * dot(&given[array], &given[array])));
            if (!(cabsl(product - first) <= 2 * cvl_tolerance(s.type) * (scale + 1)))
                fail_with("%s is off by %Lg of %Lg", options.algorithm, cabsl(product - first), scale);
        }
    }
}

TEST(the_dot_product_identity_holds_on_every_algorithm) {
    test_random random = test_seed(310);
    for (int i = 0; i < test_rounds(80); i++) {
        convolo_problem s = test_random_problem((test_family)(i % TEST_FAMILIES), CONVOLO_FORWARD, 3e5, &random);
        s.epilogue = CVL_IDENTITY_EPILOGUE;
        s.has_iodims = s.has_weight_strides = false;
        s.layout = (convolo_layout)test_between(&random, 0, 1);
        test_array given[3], computed[3];
        for (int array = 0; array < 3; array++) {
            cvl_view view;
            assert_ok(cvl_description_view(&s, (convolo_array)array, &view));
            given[array] = test_array_create(s.type, view, &random);
            computed[array] = test_array_create(s.type, view, &random);
            test_array_randomize(&given[array], &random);
        }
        check_identity(s, given, computed);
        for (int array = 0; array < 3; array++) {
            test_array_destroy(&given[array]);
            test_array_destroy(&computed[array]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(input_gradients_match_a_scatter_on_every_algorithm),
        cmocka_unit_test(transposed_convolutions_match_a_scatter_on_every_algorithm),
        cmocka_unit_test(the_dot_product_identity_holds_on_every_algorithm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

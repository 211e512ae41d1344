/* Every way to lower a problem gives its result, and the way that is chosen leaves out the padding. */
#include "api/options.h"
#include "api/ways.h"
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* Problems small enough to check are seldom worth splitting, so the linker lets a test name the way. */
static unsigned forced_way;
static int times_used[CVL_EXTENDS + 1];

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
__typeof__(cvl_choose_lowering) __real_cvl_choose_lowering, __wrap_cvl_choose_lowering;

convolo_status __wrap_cvl_choose_lowering(const cvl_problem *p, int64_t weight_offset, const convolo_options *options,
                                          const cvl_constraints *constraints, const cvl_hint *hint, cvl_lowering *l) {
    if (forced_way && options->algorithm) {
        const char *serving;
        assert_ok(cvl_lower(p, weight_offset, forced_way, l));
        const cvl_step *principal = &l->steps[l->principal];
        assert_ok(cvl_applicable_algorithm(&principal->problem, options, constraints, 0, &serving));
        for (unsigned bit = 1; serving && bit <= CVL_EXTENDS; bit *= 2)
            times_used[bit] += (l->used & bit) != 0;
        if (serving)
            return CONVOLO_OK;
        cvl_lowering_free(l);
    }
    return __real_cvl_choose_lowering(p, weight_offset, options, constraints, hint, l);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

/* Widens the dilations, and the pads with them. The outputs and their strides stay. */
static convolo_problem mostly_padding(convolo_operation operation, int round, test_random *random) {
    for (;;) {
        convolo_problem s = test_random_problem(round % 3 ? TEST_ANYTHING : TEST_LAYER, operation, 4e4, random);
        for (int i = 0; i < s.rank; i++) {
            cvl_stated_axis *a = &s.axis[i];
            a->mode = test_chance(random, 85) ? CONVOLO_MODE_ZEROS : a->mode;
            if (a->padding != CONVOLO_PAD_EXPLICIT && a->padding != CONVOLO_PAD_VALID)
                continue;
            const int64_t wider = test_between(random, 0, a->n), added = wider * (a->taps - 1);
            const int64_t before = test_chance(random, 70) ? added / 2 : test_between(random, 0, added);
            a->before = before + (a->padding == CONVOLO_PAD_EXPLICIT ? a->before : 0);
            a->after = added - before + (a->padding == CONVOLO_PAD_EXPLICIT ? a->after : 0);
            a->padding = CONVOLO_PAD_EXPLICIT;
            a->dilation += wider;
        }
        if (cvl_description_check(&s) == CONVOLO_OK)
            return s;
    }
}

static void force_way(int round) { forced_way = round % 4 ? CVL_TRIMS | CVL_SPLITS : CVL_TRIMS; }

static void assert_ways_were_used(unsigned first, unsigned second) {
    assert_true(times_used[first] > 0 && times_used[second] > 0);
    memset(times_used, 0, sizeof times_used);
    forced_way = 0;
}

TEST(trimmed_and_split_convolutions_match_the_reference) {
    test_random random = test_seed(320);
    for (int i = 0; i < 10 + test_rounds(120); i++) {
        convolo_problem s = mostly_padding(i % 5 ? CONVOLO_FORWARD : CONVOLO_TRANSPOSED, i, &random);
        if (i % 2)
            test_add_needs(&s, &random);
        if (i % 6 == 1)
            s.storage[CONVOLO_ARRAY_Y] = CONVOLO_STORAGE_NATIVE;
        force_way(i / 2);
        const convolo_options options = {
            .threads = 2, .device = CONVOLO_DEVICE_CPU, .algorithm = i % 7 ? "direct" : NULL};
        assert_true(test_check_stored(&s, TEST_SIGNED_WEIGHTS, options, &random) > 0);
    }
    assert_ways_were_used(CVL_TRIMS, CVL_SPLITS);
}

TEST(transposed_convolutions_that_go_through_their_extension_match_the_others) {
    test_random random = test_seed(323);
    for (int i = 0; i < 10 + test_rounds(50); i++) {
        convolo_problem s = test_random_problem(i % 2 ? TEST_ANYTHING : TEST_LAYER, CONVOLO_TRANSPOSED, 2e4, &random);
        if (i % 3 == 0)
            test_add_needs(&s, &random);
        forced_way = CVL_EXTENDS | (i % 4 < 2 ? CVL_UPSAMPLES : CVL_TRIMS);
        const convolo_options options = {.threads = 2, .device = CONVOLO_DEVICE_CPU, .algorithm = "direct"};
        assert_true(test_check_stored(&s, TEST_SIGNED_WEIGHTS, options, &random) > 0);
    }
    assert_ways_were_used(CVL_EXTENDS, CVL_UPSAMPLES);
}

enum { BIAS = CONVOLO_ARRAY_Y + 1, ARRAYS };

static void draw_arrays(const convolo_problem *s, test_array a[ARRAYS], test_random *random) {
    for (int i = 0; i < ARRAYS; i++) {
        cvl_view view = {{1, 1, 1, 1, s->out_channels}, {0, 0, 0, 0, 1}};
        if (i < BIAS)
            assert_ok(cvl_description_view(s, (convolo_array)i, &view));
        a[i] = test_array_create(s->type, view, random);
        test_array_randomize(&a[i], random);
    }
}

static void destroy_arrays(test_array a[ARRAYS]) {
    for (int i = 0; i < ARRAYS; i++)
        test_array_destroy(&a[i]);
}

/* Checks dw and dbias, or `probes` elements of dw. Returns the algorithm. */
static const char *check_weight_gradient(const convolo_problem *s, const convolo_options *options, int64_t probes,
                                         test_random *random) {
    test_array a[ARRAYS];
    draw_arrays(s, a, random);
    cvl_problem p;
    int64_t offset, index[CVL_VIEW_DIMS];
    assert_ok(cvl_resolve(s, &p, &offset));
    test_array dw = a[CONVOLO_ARRAY_W], dy = a[CONVOLO_ARRAY_Y];
    dw.view = cvl_problem_view(&p, CONVOLO_ARRAY_W);
    dw.data = (char *)dw.data + offset * (int64_t)cvl_element_bytes(s->type);
    const int64_t weights = cvl_view_elements(&dw.view), step = probes ? weights / probes | 1 : 1;
    cvl_wide *expected = calloc((size_t)(weights + s->out_channels), sizeof *expected), *dbias = expected + weights;
    assert_non_null(expected);
    for (int64_t i = 0; i < weights; i += step) {
        test_offset(&dw.view, i, index);
        const cvl_wide sum = cvl_reference_weight_gradient(&p, a[CONVOLO_ARRAY_X].data, dy.data, index);
        expected[i] = cvl_reference_epilogue(&p.epilogue, sum, 0, test_get(&dw, i));
    }
    for (int64_t i = 0; i < cvl_view_elements(&dy.view); i++)
        dbias[i / cvl_outputs(&p) % s->out_channels] += test_get(&dy, i);
    for (int64_t o = 0; o < s->out_channels; o++)
        dbias[o] = cvl_reference_epilogue(&p.epilogue, dbias[o], 0, test_get(&a[BIAS], o));

    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, s, options));
    const char *algorithm = convolo_plan_algorithm(plan);
    assert_ok(convolo_plan_run_weight_gradient(plan, a[CONVOLO_ARRAY_X].data, dy.data, a[CONVOLO_ARRAY_W].data,
                                               a[BIAS].data, NULL));
    convolo_plan_destroy(plan);
    const double size = sqrt((double)(p.batch * cvl_outputs(&p)));
    for (int64_t i = 0; i < weights; i += step)
        assert_near((double)cabsl(test_get(&dw, i) - expected[i]), 0, 10 * size * cvl_tolerance(s->type));
    assert_near(test_error(&a[BIAS], dbias, size), 0, cvl_tolerance(s->type));
    assert_true(test_array_gaps_untouched(&a[CONVOLO_ARRAY_W]));
    free(expected);
    destroy_arrays(a);
    return algorithm;
}

TEST(trimmed_and_split_weight_gradients_match_the_reference) {
    test_random random = test_seed(321);
    for (int i = 0; i < 10 + test_rounds(80); i++) {
        const convolo_problem s = mostly_padding(CONVOLO_WEIGHT_GRADIENT, i, &random);
        convolo_options options = {sizeof options, .threads = 2, .device = CONVOLO_DEVICE_CPU};
        force_way(i);
        TEST_EACH_ALGORITHM (&s, &options)
            check_weight_gradient(&s, &options, 0, &random);
    }
    assert_ways_were_used(CVL_TRIMS, CVL_SPLITS);
}

typedef struct layer {
    int rank;
    int64_t cin, cout, n, taps, stride, dilation, pad;
} layer;

static convolo_problem stated(layer l, convolo_operation operation) {
    convolo_problem s;
    cvl_description_init(&s, CONVOLO_F32, l.rank, (int64_t[]){l.n, l.n}, (int64_t[]){l.taps, l.taps});
    s.operation = operation;
    s.in_channels = l.cin;
    s.out_channels = l.cout;
    for (cvl_stated_axis *a = s.axis; a < s.axis + l.rank; a++) {
        a->stride = l.stride;
        a->dilation = l.dilation;
        a->padding = CONVOLO_PAD_EXPLICIT;
        a->before = a->after = l.pad;
    }
    return s;
}

/* Of all its steps, for each pair of channels. */
static double products(layer l, convolo_operation operation) {
    const convolo_problem s = stated(l, operation);
    convolo_options options;
    cvl_problem p;
    cvl_lowering lowering;
    assert_ok(cvl_read_options(&(convolo_options){sizeof options, .threads = 1}, &options));
    assert_ok(cvl_resolve(&s, &p, &(int64_t){0}));
    const cvl_constraints constraints = cvl_constraints_of(&options, operation == CONVOLO_FORWARD);
    assert_ok(cvl_choose_lowering(&p, 0, &options, &constraints, NULL, &lowering));
    cvl_lowering_free(&lowering);
    return lowering.tuned_work / (double)(l.cin * l.cout);
}

TEST(padding_costs_no_products_in_any_operation) {
    static const convolo_operation operations[] = {CONVOLO_FORWARD, CONVOLO_INPUT_GRADIENT, CONVOLO_WEIGHT_GRADIENT};
    for (const convolo_operation *o = operations; o < operations + CVL_COUNT(operations); o++) {
        assert_near(products((layer){2, 320, 256, 28, 3, 1, 24, 24}, *o), (4 + 28 + 4) * (4 + 28 + 4), 0);
        assert_near(products((layer){2, 320, 256, 28, 3, 1, 36, 36}, *o), 28 * 28, 0);
        assert_near(products((layer){2, 64, 64, 20, 1, 1, 1, 50}, *o), 20 * 20, 0);
        assert_true(products((layer){1, 1, 1, 100, 100001, 1, 1, 50000}, *o) <= 100 * 199);
    }
}

TEST(an_infinite_weight_over_the_padding_spoils_at_most_its_own_channel) {
    const convolo_problem s = stated((layer){1, 1, 2, 4, 3, 1, 6, 6}, CONVOLO_FORWARD);
    const float x[] = {1, 2, 3, 4}, w[] = {INFINITY, 1, NAN, 5, 2, 5};
    convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
    TEST_EACH_ALGORITHM (&s, &options) {
        float y[2][4];
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, &s, &options));
        assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
        convolo_plan_destroy(plan);
        for (int i = 0; i < 4; i++) {
            assert_true(!isfinite(y[0][i]) || fabsf(y[0][i] - x[i]) < 1e-4F);
            assert_near(y[1][i], 2 * x[i], 1e-4);
        }
    }
}

/* Whatever a default plan does, dx is what the plain steps give in their plainest algorithm. */
static void check_input_gradient(const convolo_problem *s, test_random *random) {
    test_array a[ARRAYS];
    draw_arrays(s, a, random);
    const test_array *dx = &a[CONVOLO_ARRAY_X];
    cvl_wide *expected = malloc((size_t)cvl_view_elements(&dx->view) * sizeof *expected);
    assert_non_null(expected);
    for (int by_default = 0; by_default < 2; by_default++) {
        convolo_plan *plan;
        const convolo_options options = {sizeof options, .algorithm = by_default ? NULL : "direct_pixels"};
        assert_ok(convolo_plan_create(&plan, s, &options));
        test_array_randomize(dx, random);
        assert_ok(
            convolo_plan_run_input_gradient(plan, a[CONVOLO_ARRAY_Y].data, a[CONVOLO_ARRAY_W].data, dx->data, NULL));
        convolo_plan_destroy(plan);
        for (int64_t i = 0; !by_default && i < cvl_view_elements(&dx->view); i++)
            expected[i] = test_get(dx, i);
    }
    assert_near(test_error(dx, expected, 0), 0, 1e-5);
    free(expected);
    destroy_arrays(a);
}

TEST(patches_and_strided_layers_have_the_right_gradients_on_dense_algorithms) {
    static const layer layers[] = {{2, 3, 768, 48, 16, 16, 1, 0}, {1, 1, 200, 4000, 400, 400, 1, 0},
                                   {2, 112, 512, 8, 3, 2, 1, 1},  {2, 3, 16, 240, 7, 2, 1, 3},
                                   {2, 96, 80, 28, 3, 1, 12, 12}, {2, 96, 80, 28, 3, 1, 24, 24}};
    test_random random = test_seed(322);
    for (int i = 0; i < CVL_COUNT(layers); i++) {
        convolo_problem s = stated(layers[i], CONVOLO_WEIGHT_GRADIENT);
        s.layout = i % 2 ? CONVOLO_CHANNELS_LAST : CONVOLO_CHANNELS_FIRST;
        const char *algorithm = check_weight_gradient(&s, NULL, 50, &random);
        assert_true(strstr(algorithm, "_layer") || strstr(algorithm, "_columns"));
        s.operation = CONVOLO_INPUT_GRADIENT;
        check_input_gradient(&s, &random);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trimmed_and_split_convolutions_match_the_reference),
        cmocka_unit_test(trimmed_and_split_weight_gradients_match_the_reference),
        cmocka_unit_test(transposed_convolutions_that_go_through_their_extension_match_the_others),
        cmocka_unit_test(padding_costs_no_products_in_any_operation),
        cmocka_unit_test(an_infinite_weight_over_the_padding_spoils_at_most_its_own_channel),
        cmocka_unit_test(patches_and_strided_layers_have_the_right_gradients_on_dense_algorithms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

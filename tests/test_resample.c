/* Upsampling, on every algorithm. */
#include "api/function.h"
#include "core/view.h"
#include "cpu/resample/polyphase.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static void drop_missing_values(convolo_problem *s) {
    s->flags &= ~(unsigned)CONVOLO_SKIP_NAN;
    s->fill[0] = isnan(s->fill[0]) ? 0 : s->fill[0];
}

/* The layout is drawn again, since y grows. */
static void upsample(convolo_problem *s, int64_t most, test_random *random) {
    drop_missing_values(s);
    for (int i = 0; i < cvl_min(s->rank, 3); i++)
        s->axis[test_between(random, 0, s->rank - 1)].stuffing = test_between(random, 1, most - 1);
    s->has_iodims = false;
    s->layout = (convolo_layout)test_between(random, 0, 1);
}

static void check(const convolo_problem *stated, test_random *random) {
    convolo_options options = {.threads = (int)test_between(random, 1, 3), .device = CONVOLO_DEVICE_CPU};
    assert_true(test_check_stored(stated, TEST_SIGNED_WEIGHTS, options, random) > 0);
}

TEST(every_algorithm_upsamples_any_forward_problem) {
    test_random random = test_seed(170);
    for (int round = 0; round < test_rounds(200); round++) {
        convolo_problem stated =
            round % 20 == 9 ? test_random_high_rank(1e5, &random)
                            : test_random_problem((test_family)(round % TEST_FAMILIES), CONVOLO_FORWARD, 2e4, &random);
        if (test_chance(&random, 60))
            test_add_needs(&stated, &random);
        upsample(&stated, stated.rank == 1 ? 9 : stated.rank == 2 ? 4 : 3, &random);
        check(&stated, &random);
    }
}

/* A signal, or one axis of an image or a volume, in the layouts that resamplers meet. */
static convolo_problem random_resampler(test_random *random) {
    static const int64_t ratios[][2] = {{160, 147}, {147, 160}, {2, 1}, {4, 1},  {3, 2},  {2, 3},      {5, 1},
                                        {6, 4},     {7, 14},    {1, 3}, {2, 19}, {37, 2}, {1001, 1000}};
    const int64_t *ratio = ratios[test_between(random, 0, CVL_COUNT(ratios) - 1)];
    const int rank = test_chance(random, 60) ? 1 : (int)test_between(random, 2, 3);
    convolo_problem s;
    cvl_description_init(&s, (convolo_type)test_between(random, 0, CONVOLO_C128), rank, (int64_t[]){2, 3, 2},
                         (int64_t[]){1, 1, 1});
    s.flags = (unsigned)test_between(random, 0, CONVOLO_FLIP | CONVOLO_CONJUGATE);
    s.layout = (convolo_layout)test_between(random, 0, 1);
    s.groups = test_chance(random, 50) ? 1 : test_chance(random, 80) ? test_between(random, 2, 4) : 37;
    s.in_channels = s.groups * (test_chance(random, 20) ? 2 : 1);
    s.out_channels = s.groups * (test_chance(random, 20) ? 3 : 1);
    int64_t lines = test_chance(random, 40) && s.groups < 37 ? test_between(random, 2, 70) : 1;
    *(rank == 1 ? &s.batch : &s.axis[rank - 1].n) = lines;
    for (cvl_stated_axis *a = s.axis; a < s.axis + rank; a++) {
        a->mode = (convolo_mode)test_between(random, 0, CONVOLO_MODE_SYMMETRIC);
        a->padding = CONVOLO_PAD_EXPLICIT;
        a->before = test_chance(random, 15);
        a->stride = 1 + test_chance(random, 15);
    }
    cvl_stated_axis *a = &s.axis[test_between(random, 0, rank - 1)];
    a->stuffing = ratio[0] - 1;
    a->stride = ratio[1];
    a->dilation = test_chance(random, 80) ? 1 : test_between(random, 2, 6);
    a->taps = test_chance(random, 10) && ratio[0] < 4 ? 1300 * ratio[0]
                                                      : test_between(random, 1, cvl_min(22 * ratio[0], 2500));
    a->padding = (convolo_padding)test_between(random, CONVOLO_PAD_SAME, CONVOLO_PAD_FULL);
    a->n = test_between(random, 1, 2 + 600000 / (a->taps + 30) * ratio[1] / ratio[0] / lines / s.out_channels / rank);
    return s;
}

static double reference_work(const convolo_problem *s) {
    cvl_view views[3];
    assert_ok(cvl_description_views(s, views));
    const cvl_view *y = &views[CONVOLO_ARRAY_Y];
    return (double)cvl_view_elements(y) / (double)y->n[1] * (double)cvl_view_elements(&views[CONVOLO_ARRAY_W]);
}

static void compare_candidates(convolo_problem *s, test_random *random) {
    memset(s->storage, 0, sizeof s->storage);
    s->flags &= CONVOLO_FLIP | CONVOLO_CONJUGATE;
    cvl_view views[3];
    cvl_problem p;
    assert_ok(cvl_description_views(s, views));
    assert_ok(cvl_resolve(s, &p, &(int64_t){0}));
    const size_t size = cvl_element_bytes(s->type), y_bytes = (size_t)cvl_view_elements(&views[2]) * size;
    void *arrays[4];
    for (int i = 0; i < 4; i++) {
        const int64_t count = cvl_view_elements(&views[cvl_min(i, 2)]);
        assert_non_null(arrays[i] = malloc((size_t)count * size));
        for (int64_t j = 0; j < count; j++)
            cvl_store_wide(s->type, arrays[i], j, test_uniform(random) + test_uniform(random) * I);
    }
    cvl_offers list = {0};
    assert_null(cvl_polyphase_candidates(&p, NULL, &list));
    for (int i = 0; i < list.count; i++) {
        const cvl_hint hint = {"direct_polyphase", cvl_direct_polyphase.revision, 1, list.parameters[i]};
        convolo_function *function;
        assert_ok(cvl_function_create(&function, s, arrays[1], NULL, NULL, &hint));
        const cvl_hint followed = cvl_function_hint(function);
        assert_memory_equal(&followed.parameters, &hint.parameters, sizeof hint.parameters);
        memset(arrays[2 + (i > 0)], 0xFF, y_bytes);
        assert_ok(convolo_function_run(function, arrays[0], arrays[2 + (i > 0)], NULL));
        assert_true(i == 0 || memcmp(arrays[2], arrays[3], y_bytes) == 0);
        convolo_function_release(function);
    }
    for (int i = 0; i < 4; i++)
        free(arrays[i]);
}

TEST(every_polyphase_candidate_gives_the_bits_of_the_one_that_meets_the_reference) {
    test_random random = test_seed(171);
    for (int round = 0; round < test_rounds(150); round++) {
        convolo_problem stated = random_resampler(&random);
        if (test_chance(&random, 30) && stated.type != CONVOLO_F64) {
            test_add_needs(&stated, &random);
            drop_missing_values(&stated);
        }
        if (reference_work(&stated) > 2e6 || stated.separable)
            continue;
        convolo_options options = {.threads = (int)test_between(&random, 1, 3), .algorithm = "direct_polyphase"};
        if (test_check_stored(&stated, TEST_SIGNED_WEIGHTS, options, &random) > 0)
            compare_candidates(&stated, &random);
    }
}

static convolo_problem upfirdn(convolo_type type, int64_t n, int64_t taps, int64_t up, int64_t down) {
    convolo_problem s;
    cvl_description_init(&s, type, 1, &n, &taps);
    assert_ok(convolo_problem_set_upsampling(&s, 1, &up));
    assert_ok(convolo_problem_set_stride(&s, 1, &down));
    assert_ok(convolo_problem_set_padding(&s, 1, &(convolo_padding){CONVOLO_PAD_FULL}));
    assert_ok(convolo_problem_set_flags(&s, CONVOLO_FLIP));
    return s;
}

static int64_t output_length(const convolo_problem *s) {
    int64_t shape[3];
    assert_ok(convolo_problem_shape(s, CONVOLO_ARRAY_Y, shape, NULL));
    return shape[2];
}

static void run_once(const convolo_problem *s, const convolo_options *options, const void *x, const void *w, void *y) {
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, s, options));
    assert_ok(convolo_plan_run(plan, x, w, NULL, y, NULL));
    convolo_plan_destroy(plan);
}

TEST(the_border_extends_x_before_the_zeros_go_in) {
    const double x[] = {2, 4, 8}, w[] = {0.5, 1, 0.5};
    const double expected[2][7] = {{1, 2, 3, 4, 6, 8, 4}, {2, 2, 3, 4, 6, 8, 8}};
    for (int i = 0; i < 2; i++) {
        convolo_problem s = upfirdn(CONVOLO_F64, 3, 3, 2, 1);
        s.axis[0].mode = i ? CONVOLO_MODE_REPLICATE : CONVOLO_MODE_ZEROS;
        assert_int_equal(output_length(&s), 7);
        convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
        TEST_EACH_ALGORITHM (&s, &options) {
            double y[7];
            run_once(&s, &options, x, w, y);
            for (int t = 0; t < 7; t++)
                assert_near(y[t], expected[i][t], 1e-12);
        }
    }
}

TEST(a_nan_reaches_just_the_outputs_whose_taps_meet_it) {
    enum { N = 3000, BAD = 1501, MOST_TAPS = 3201 };
    static const int64_t cases[][3] = {{160, 147, MOST_TAPS}, {4, 1, 97}, {3, 2, 700}, {5, 3, 2}, {2, 7, 30}};
    static float x[N], w[MOST_TAPS], y[5 * N];
    for (int i = 0; i < N; i++)
        x[i] = i == BAD ? NAN : 1;
    for (int k = 0; k < MOST_TAPS; k++)
        w[k] = 1;
    for (int i = 0; i < CVL_COUNT(cases); i++) {
        const int64_t up = cases[i][0], down = cases[i][1], taps = cases[i][2];
        const convolo_problem s = upfirdn(CONVOLO_F32, N, taps, up, down);
        convolo_options options = {sizeof options, .device = CONVOLO_DEVICE_CPU};
        TEST_EACH_ALGORITHM (&s, &options) {
            run_once(&s, &options, x, w, y);
            for (int64_t t = 0, count = output_length(&s); t < count; t++)
                assert_int_equal(isnan(y[t]) != 0, t * down >= BAD * up && t * down < BAD * up + taps);
        }
    }
}

TEST(a_ratio_may_have_more_phases_than_a_plan_has_steps) {
    enum { N = 70000, UP = 100003, DOWN = 100000, TAPS = 2 * UP - 1 };
    static double x[N], w[TAPS], y[N + 10];
    for (int k = 0; k < TAPS; k++) {
        x[k % N] = k % N;
        w[k] = 1 - fabs(k - (UP - 1.0)) / UP;
    }
    const convolo_problem s = upfirdn(CONVOLO_F64, N, TAPS, UP, DOWN);
    run_once(&s, NULL, x, w, y);
    for (int t = 2; t < N; t++)
        assert_near(y[t], ((double)t * DOWN - (UP - 1)) / UP, 1e-9);
    convolo_plan *plan;
    assert_fails(convolo_plan_create(&plan, &s, &(convolo_options){sizeof(convolo_options), .algorithm = "fft"}),
                 CONVOLO_UNSUPPORTED, "65536 phases");
}

static size_t assert_chosen(convolo_problem s, const char *algorithm) {
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, &s, &(convolo_options){sizeof(convolo_options), .threads = 1}));
    assert_non_null(strstr(convolo_plan_algorithm(plan), algorithm));
    size_t bytes = convolo_plan_workspace_bytes(plan);
    convolo_plan_destroy(plan);
    return bytes;
}

TEST(many_short_phases_take_one_pass_in_a_small_workspace_and_long_ones_take_transforms) {
    assert_true(assert_chosen(upfirdn(CONVOLO_F32, 1 << 30, 3201, 160, 147), "direct_polyphase") < 1 << 20);
    assert_chosen(upfirdn(CONVOLO_F32, 1 << 20, 8000, 2, 1), "fft");
    assert_chosen(upfirdn(CONVOLO_F64, 1 << 20, 9000, 3, 2), "fft");
}

TEST(a_strided_layer_with_many_outputs_is_left_to_the_layers_algorithms) {
    convolo_problem s = upfirdn(CONVOLO_F32, 60000, 12, 1, 4);
    s.out_channels = 256;
    s.layout = CONVOLO_CHANNELS_LAST;
    assert_chosen(s, "direct_channels");
}

TEST(measuring_finds_no_polyphase_candidate_wrong) {
    test_random random = test_seed(172);
    for (int round = 0; round < test_rounds(12); round++) {
        const convolo_problem stated = random_resampler(&random);
        convolo_options options = {sizeof options, CONVOLO_EXHAUSTIVE, 1, .time_limit = 0.03,
                                   .algorithm = "direct_polyphase"};
        assert_ok(convolo_tuning_create(&options.tuning));
        convolo_report *report;
        assert_ok(convolo_report_create(&report, &stated, &options, 0));
        const convolo_candidate *candidate;
        for (int i = 0; (candidate = convolo_report_candidate(report, 0, i)); i++)
            assert_int_not_equal(candidate->verdict, CONVOLO_VERDICT_FAILED);
        convolo_report_destroy(report);
        convolo_tuning_destroy(options.tuning);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_upsamples_any_forward_problem),
        cmocka_unit_test(every_polyphase_candidate_gives_the_bits_of_the_one_that_meets_the_reference),
        cmocka_unit_test(the_border_extends_x_before_the_zeros_go_in),
        cmocka_unit_test(a_nan_reaches_just_the_outputs_whose_taps_meet_it),
        cmocka_unit_test(a_ratio_may_have_more_phases_than_a_plan_has_steps),
        cmocka_unit_test(many_short_phases_take_one_pass_in_a_small_workspace_and_long_ones_take_transforms),
        cmocka_unit_test(a_strided_layer_with_many_outputs_is_left_to_the_layers_algorithms),
        cmocka_unit_test(measuring_finds_no_polyphase_candidate_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

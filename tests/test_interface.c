/* The public interface: what it refuses and how it says so, workspaces, references and one-shot calls. */
#include "core/view.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

static const float signal[] = {1, 2, 3, 4, 5}, taps[] = {1, 10};

static convolo_problem short_filter(void) {
    convolo_problem p;
    cvl_description_init(&p, CONVOLO_F32, 1, (int64_t[]){5}, (int64_t[]){2});
    return p;
}

#define assert_refused(change, words)                                                        \
    do {                                                                                     \
        convolo_problem p = short_filter();                                                  \
        convolo_plan *plan;                                                                  \
        change;                                                                              \
        assert_fails(convolo_plan_create(&plan, &p, NULL), CONVOLO_INVALID_ARGUMENT, words); \
        assert_null(plan);                                                                   \
    } while (0)

TEST(a_bad_value_is_named_with_its_argument) {
    assert_refused(p.axis[0].stride = 0, "stride on axis 0 is 0");
    assert_refused(p.axis[0].dilation = -2, "dilation on axis 0 is -2");
    assert_refused(p.axis[0].n = 0, "size on axis 0 is 0");
    assert_refused(p.axis[0].mode = (convolo_mode)9, "mode on axis 0 is 9");
    assert_refused(p.axis[0].before = -1, "padding before on axis 0 is -1");
    assert_refused(p.axis[0].output_padding = 1, "only a transposed convolution");
    assert_refused((p.operation = CONVOLO_TRANSPOSED, p.axis[0].output_padding = 1), "output_padding on axis 0 is 1");
    assert_refused(p.batch = -1, "batch is -1");
    assert_refused(p.groups = 2, "groups is 2");
    assert_refused(p.flags = 1024, "flags is 1024");
    assert_refused(p.epilogue.alpha[1] = 1, "the type is real");
    assert_refused(p.epilogue.beta[0] = NAN, "finite");
    assert_refused((p.epilogue.low = 2, p.epilogue.high = 1), "from 2 to 1");
    assert_refused((p.type = CONVOLO_C64, p.epilogue.low = 0), "complex values cannot be clamped");
}

TEST(sizes_past_the_limits_are_refused) {
    assert_refused(p.axis[0].n = INT64_MAX, "size on axis 0");
    assert_refused(p.axis[0].dilation = INT64_MAX, "dilation on axis 0");
    assert_refused((p.batch = CVL_MAX_LENGTH, p.axis[0].n = CVL_MAX_LENGTH), "the limit is 2^48");
    assert_refused(convolo_problem_set_iodims(&p, 3, (convolo_iodim[]){{1, 0, 0}, {1, 0, 0}, {5, INT64_MIN, 1}}),
                   "strides of x");
}

TEST(an_output_that_overlaps_itself_is_refused) {
    assert_refused(convolo_problem_set_iodims(&p, 3, (convolo_iodim[]){{2, 5, 3}, {1, 0, 0}, {5, 1, 1}}),
                   "overlaps itself");
    assert_refused(convolo_problem_set_iodims(&p, 3, (convolo_iodim[]){{1, 0, 0}, {1, 0, 0}, {5, 1, 0}}),
                   "overlaps itself");
}

TEST(an_output_may_interleave_with_its_input_but_not_overlap_it) {
    convolo_problem p = short_filter();
    assert_ok(convolo_problem_set_iodims(&p, 3, (convolo_iodim[]){{1, 0, 0}, {1, 0, 0}, {5, 2, 2}}));
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, &p, &(convolo_options){sizeof(convolo_options), .direct_only = 1}));
    float both[12] = {1, 0, 2, 0, 3, 0, 4, 0, 5};
    assert_fails(convolo_plan_run(plan, both, taps, NULL, both + 2, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps x");
    assert_fails(convolo_plan_run(plan, both, both + 6, NULL, both + 1, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps w");
    assert_fails(convolo_plan_run(plan, both, taps, both + 3, both + 1, NULL), CONVOLO_INVALID_ARGUMENT,
                 "overlaps bias");
    assert_fails(convolo_plan_run(plan, NULL, taps, NULL, both, NULL), CONVOLO_INVALID_ARGUMENT, "x is NULL");
    assert_fails(convolo_plan_run_input_gradient(plan, both, taps, both + 1, NULL), CONVOLO_INVALID_ARGUMENT,
                 "convolo_plan_run");
    assert_ok(convolo_plan_run(plan, both, taps, NULL, both + 1, NULL));
    assert_memory_equal(both, ((float[]){1, 21, 2, 32, 3, 43, 4, 54, 5}), 9 * sizeof(float));
    convolo_plan_destroy(plan);
}

TEST(overlap_tests_agree_with_marking_every_element) {
    test_random random = test_seed(500);
    for (int round = 0; round < 4000; round++) {
        enum { MIDDLE = 512 };
        char memory[2 * MIDDLE] = {0};
        cvl_view views[2] = {0};
        int64_t start[2] = {MIDDLE, MIDDLE + test_between(&random, -20, 20)}, index[CVL_VIEW_DIMS];
        bool meets_itself[2] = {false, false}, meet = false;
        for (int v = 0; v < 2; v++) {
            for (int d = 0; d < CVL_VIEW_DIMS; d++) {
                views[v].n[d] = test_chance(&random, 50) ? 1 : test_between(&random, 2, 3);
                views[v].stride[d] = test_between(&random, -20, 20);
            }
            for (int64_t i = 0; i < cvl_view_elements(&views[v]); i++)
                for (int byte = 0; byte < 2; byte++) {
                    char *mark = &memory[start[v] + 2 * test_offset(&views[v], i, index) + byte];
                    meets_itself[v] |= *mark >> v & 1;
                    meet |= v == 1 && (*mark & 1);
                    *mark |= (char)(1 << v);
                }
            assert_int_equal(cvl_view_overlaps_itself(&views[v]), meets_itself[v]);
        }
        assert_int_equal(cvl_views_overlap(&views[0], memory + start[0], 2, &views[1], memory + start[1], 2), meet);
    }
}

TEST(options_of_older_and_newer_programs_are_read_by_their_size) {
    convolo_problem p = short_filter();
    convolo_plan *plan;
    struct {
        convolo_options known;
        int64_t later;
    } options = {{.struct_size = offsetof(convolo_options, device), .threads = 1, .algorithm = "past the stated size"}};
    assert_ok(convolo_plan_create(&plan, &p, &options.known));
    convolo_plan_destroy(plan);
    options.known = (convolo_options){sizeof options};
    assert_ok(convolo_plan_create(&plan, &p, &options.known));
    convolo_plan_destroy(plan);
    options.later = 1;
    assert_fails(convolo_plan_create(&plan, &p, &options.known), CONVOLO_UNSUPPORTED, "does not know");
    assert_fails(convolo_plan_create(&plan, &p, &(convolo_options){0}), CONVOLO_INVALID_ARGUMENT, "struct_size is 0");
}

TEST(a_callers_workspace_may_have_any_alignment_but_must_be_large_enough) {
    convolo_problem p = short_filter();
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, &p, &(convolo_options){sizeof(convolo_options), .algorithm = "fft"}));
    size_t bytes = convolo_plan_workspace_bytes(plan);
    test_array buffer = test_buffer_create(bytes);
    float y[4];
    convolo_context context = {sizeof context, (char *)buffer.data + 1, bytes - 1};
    assert_fails(convolo_plan_run(plan, signal, taps, NULL, y, &context), CONVOLO_INVALID_ARGUMENT, "workspace_bytes");
    context.workspace_bytes = bytes;
    assert_ok(convolo_plan_run(plan, signal, taps, NULL, y, &context));
    assert_near(y[3], 54, 1e-4);
    test_array_destroy(&buffer);
    convolo_plan_destroy(plan);
}

TEST(every_operation_keeps_to_the_workspace_limit) {
    test_random random = test_seed(510);
    static const double zeros[1 << 16];
    int planned = 0;
    for (int round = 0; round < 200; round++) {
        convolo_problem p =
            test_random_problem((test_family)(round / 4 % TEST_FAMILIES), (convolo_operation)(round % 4), 3e4, &random);
        p.has_weight_strides = false;
        convolo_options options = {sizeof options, .workspace_limit = (size_t)1 << test_between(&random, 12, 18)};
        convolo_plan *plan;
        convolo_function *function = NULL;
        convolo_status status = convolo_plan_create(&plan, &p, &options);
        assert_true(status == CONVOLO_OK || status == CONVOLO_UNSUPPORTED);
        assert_true(convolo_plan_workspace_bytes(plan) <= options.workspace_limit);
        planned += convolo_function_create(&function, &p, zeros, NULL, &options) == CONVOLO_OK;
        assert_true(convolo_function_workspace_bytes(function) + convolo_function_packed_bytes(function) <=
                    options.workspace_limit);
        convolo_plan_destroy(plan);
        convolo_function_release(function);
    }
    assert_true(planned > 100);
}

static void count_call(void *calls) { ++*(int *)calls; }

TEST(a_function_takes_new_weights_and_goes_with_its_last_reference) {
    convolo_problem p = short_filter();
    convolo_function *function;
    float w[] = {1, 10}, bias = 0.5F, y[4];
    int calls = 0;
    assert_ok(convolo_function_create(&function, &p, w, &bias, NULL));
    assert_ok(convolo_function_set_deallocator(function, count_call, &calls));
    assert_fails(convolo_function_set_deallocator(function, count_call, NULL), CONVOLO_INVALID_ARGUMENT, "already");
    w[1] = bias = 100;
    assert_ok(convolo_function_run(function, signal, y, NULL));
    assert_near(y[0], 21.5, 1e-4);
    assert_ok(convolo_function_set_weights(function, w, NULL, NULL));
    convolo_function_retain(function);
    convolo_function_release(function);
    assert_ok(convolo_function_run(function, signal, y, NULL));
    assert_near(y[0], 201, 1e-4);
    assert_int_equal(calls, 0);
    convolo_function_release(function);
    convolo_function_release(NULL);
    assert_int_equal(calls, 1);
}

TEST(one_shot_calls_follow_their_leading_dimensions) {
    float y[] = {1, 1, 1, 1, 1, 1, 1};
    assert_ok(convolo_sconv1d(CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS, CONVOLO_FLIP, 5, 2, 2, signal + 4, -1, taps, 1, 3,
                              y, 2));
    const float strided[] = {111, 1, 89, 1, 67, 1, 45};
    for (int i = 0; i < 7; i++)
        assert_near(y[i], strided[i], 1e-4);

    const double image[] = {1, 2, 3, -1, 4, 5, 6, -1}, kernel[] = {1, 2, -1, 3, 4};
    double filtered[2][5] = {{0}};
    assert_ok(convolo_dconv2d(CONVOLO_PAD_SAME, CONVOLO_MODE_CIRCULAR, 0, 2, 3, 2, 2, 1, image, 4, kernel, 3, 0,
                              filtered[0], 5));
    const double wrapped[] = {37, 47, 39, 0, 0, 25, 35, 27, 0, 0};
    for (int i = 0; i < 10; i++)
        assert_true(fabs(filtered[i / 5][i % 5] - wrapped[i]) < 1e-12);

    const double complex volume[] = {1, I, 2, 2 * I, 3, 3 * I}, weights[] = {I, 1};
    double complex summed[4];
    assert_ok(convolo_zconv3d(CONVOLO_PAD_VALID, CONVOLO_MODE_ZEROS, CONVOLO_CONJUGATE, 3, 1, 2, 2, 1, 1,
                              &(double complex){I}, volume, 2, 2, weights, 1, 1, &(double complex){0}, summed, 2, 2));
    const double complex turned[] = {1 + 2 * I, -2 + I, 2 + 3 * I, -3 + 2 * I};
    for (int i = 0; i < 4; i++)
        assert_true(cabs(summed[i] - turned[i]) < 1e-12);
}

TEST(the_plan_cache_serves_more_shapes_than_it_holds) {
    float x[64], y[64];
    for (int i = 0; i < 64; i++)
        x[i] = (float)i;
    for (int round = 0; round < 120; round++) {
        int n = 2 + round * 7 % 40;
        assert_int_equal(convolo_output_length(CONVOLO_PAD_SAME, n, 2), n);
        assert_ok(convolo_sconv1d(CONVOLO_PAD_SAME, CONVOLO_MODE_REFLECT, 0, n, 2, 1, x, 1, taps, 1, 0, y, 1));
        assert_near(y[n - 1], 11 * n - 21, 1e-3);
    }
    convolo_clear_plan_cache();
    assert_int_equal(convolo_output_length(CONVOLO_PAD_VALID, 2, 3), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_value_is_named_with_its_argument),
        cmocka_unit_test(sizes_past_the_limits_are_refused),
        cmocka_unit_test(an_output_that_overlaps_itself_is_refused),
        cmocka_unit_test(an_output_may_interleave_with_its_input_but_not_overlap_it),
        cmocka_unit_test(overlap_tests_agree_with_marking_every_element),
        cmocka_unit_test(options_of_older_and_newer_programs_are_read_by_their_size),
        cmocka_unit_test(a_callers_workspace_may_have_any_alignment_but_must_be_large_enough),
        cmocka_unit_test(every_operation_keeps_to_the_workspace_limit),
        cmocka_unit_test(a_function_takes_new_weights_and_goes_with_its_last_reference),
        cmocka_unit_test(one_shot_calls_follow_their_leading_dimensions),
        cmocka_unit_test(the_plan_cache_serves_more_shapes_than_it_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

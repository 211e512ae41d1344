/* Functions for new shapes, which share packed weights. */
#include "api/function.h"
#include "cpu/backend.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

static test_array array_of(const convolo_problem *problem, convolo_array array, test_random *random) {
    cvl_view view;
    assert_ok(cvl_description_view(problem, array, &view));
    test_array made = test_array_create(problem->type, view, random);
    test_array_randomize(&made, random);
    return made;
}

/* Holds the function to a fresh plan of direct sums over these weights. */
static void assert_computes(const convolo_function *function, const void *w, const void *bias, test_random *random) {
    const convolo_problem *problem = convolo_function_problem(function);
    test_array x = array_of(problem, CONVOLO_ARRAY_X, random), got = array_of(problem, CONVOLO_ARRAY_Y, random);
    test_array want = test_array_create(problem->type, got.view, random);
    cvl_view_copy(&want.view, want.data, &got.view, got.data, cvl_element_bytes(problem->type));
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, problem, &(convolo_options){sizeof(convolo_options), .direct_only = 1}));
    assert_ok(convolo_plan_run(plan, x.data, w, bias, want.data, NULL));
    assert_ok(convolo_function_run(function, x.data, got.data, NULL));
    const int64_t count = cvl_view_elements(&got.view);
    cvl_wide *expected = malloc(count * sizeof *expected);
    assert_non_null(expected);
    for (int64_t i = 0; i < count; i++)
        expected[i] = test_get(&want, i);
    const double terms = (double)cvl_view_elements(&function->program.arrays[CVL_WEIGHTS].view) / (double)got.view.n[1];
    const double error = test_error(&got, expected, sqrt(terms) / 6);
    if (!(error <= 2 * cvl_tolerance(problem->type)))
        fail_with("%s has a relative error of %g", convolo_function_algorithm(function), error);
    free(expected);
    convolo_plan_destroy(plan);
    test_array_destroy(&x);
    test_array_destroy(&got);
    test_array_destroy(&want);
}

static const cvl_ready_step *principal_step(const convolo_function *function) {
    return &function->program.ready[function->program.lowering.principal];
}

/* Mostly other lengths alone; sometimes anything else that may differ. */
static convolo_problem another_shape(const convolo_problem *first, test_random *random) {
    for (;;) {
        convolo_problem next = *first;
        bool is_wild = test_chance(random, 30);
        next.batch = test_between(random, 1, 3);
        if (is_wild)
            next.layout = (convolo_layout)test_between(random, CONVOLO_CHANNELS_FIRST, CONVOLO_CHANNELS_LAST);
        for (cvl_stated_axis *a = next.axis; a < next.axis + next.rank; a++) {
            a->n = test_between(random, 1, a->n + a->n / 2 + 2);
            if (is_wild && test_chance(random, 50)) {
                a->stride = test_between(random, 1, 3);
                a->dilation = test_between(random, 1, 2);
                a->padding = (convolo_padding)test_between(random, 0, CONVOLO_PAD_EXPLICIT);
                a->mode = (convolo_mode)test_between(random, 0, CONVOLO_MODE_SYMMETRIC);
            }
        }
        if (cvl_description_check(&next) == CONVOLO_OK)
            return next;
    }
}

static int times_shared[64];

static void note_sharing(const convolo_function *function) {
    for (int i = 0; cvl_cpu_backend.algorithm(i); i++)
        times_shared[i] += principal_step(function)->borrows &&
                           principal_step(function)->instance->choice.algorithm == cvl_cpu_backend.algorithm(i);
}

/* With the plain weights dropped, whatever can be shared is. */
static void check_every_algorithm(const convolo_problem *first, test_random *random) {
    test_array w = array_of(first, CONVOLO_ARRAY_W, random), bias = test_buffer_create(first->out_channels * 16);
    memset(bias.data, 0x3c, first->out_channels * 16);
    convolo_options options = {sizeof options, .threads = (int)test_between(random, 1, 2),
                               .device = CONVOLO_DEVICE_CPU};
    TEST_EACH_ALGORITHM (first, &options) {
        convolo_function *function, *reshaped;
        if (convolo_function_create(&function, first, w.data, bias.data, &options) == CONVOLO_UNSUPPORTED)
            continue;
        for (int round = 0; round < 2; round++) {
            const convolo_problem next = another_shape(first, random);
            if (round == 1 || test_chance(random, 50))
                convolo_function_drop_weights(function);
            convolo_status status = convolo_function_reshape(&reshaped, function, &next, NULL, NULL);
            if (status == CONVOLO_UNSUPPORTED && !function->plain)
                status = convolo_function_reshape(&reshaped, function, &next, w.data, NULL);
            assert_ok(status);
            assert_computes(reshaped, w.data, bias.data, random);
            note_sharing(reshaped);
            convolo_function_release(reshaped);
        }
        convolo_function_release(function);
    }
    test_array_destroy(&w);
    test_array_destroy(&bias);
}

TEST(reshaped_functions_compute_what_fresh_ones_do) {
    test_random random = test_seed(1900);
    for (int i = 0; i < test_rounds(160); i++) {
        const test_family family = (test_family)(i % TEST_FAMILIES);
        convolo_problem first =
            test_random_problem(family, i % 5 == 4 ? CONVOLO_TRANSPOSED : CONVOLO_FORWARD, 3e5, &random);
        first.has_iodims = false;
        first.layout = (convolo_layout)test_between(&random, CONVOLO_CHANNELS_FIRST, CONVOLO_CHANNELS_LAST);
        if (family == TEST_LAYER && test_chance(&random, 15))
            first.in_channels = first.out_channels = 4 * (first.groups = 8);
        if (first.operation == CONVOLO_FORWARD && family != TEST_LAYER && test_chance(&random, 15))
            test_add_factors(&first, &random);
        if (first.operation == CONVOLO_FORWARD && first.rank == 1 && !first.separable && test_chance(&random, 25))
            first.axis[0].stuffing = 2;
        if (!cvl_is_complex(first.type) && test_chance(&random, 20))
            first.epilogue.activation = CONVOLO_ACTIVATION_LEAKY_RELU;
        check_every_algorithm(&first, &random);
    }
    /* Some algorithms need the usual layers with groups of one or two channels, which random problems seldom are. */
    for (int i = 0; i < 4; i++) {
        convolo_problem first;
        cvl_description_init(&first, CONVOLO_F32, 2, (int64_t[]){14, 18}, (int64_t[]){3, 3});
        assert_ok(convolo_problem_set_channels(&first, 16, 16, i % 2 ? 8 : 16));
        assert_ok(convolo_problem_set_padding(&first, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
        check_every_algorithm(&first, &random);
    }
}

TEST(every_algorithm_that_can_share_did) {
    if (getenv("CONVOLO_TEST_SEED") || getenv("CONVOLO_TEST_ROUNDS"))
        skip();
    for (int i = 0; cvl_cpu_backend.algorithm(i); i++)
        if (cvl_cpu_backend.algorithm(i)->packed_layout && times_shared[i] == 0)
            fail_with("%s never shared a packing", cvl_cpu_backend.algorithm(i)->name);
}

typedef struct layer {
    test_random random;
    convolo_problem problem;
    test_array w;
    convolo_function *function;
} layer;

static layer make_layer(void) {
    layer l = {.random = test_seed(1901)};
    cvl_description_init(&l.problem, CONVOLO_F32, 2, (int64_t[]){20, 20}, (int64_t[]){3, 3});
    assert_ok(convolo_problem_set_channels(&l.problem, 48, 48, 1));
    assert_ok(convolo_problem_set_layout(&l.problem, CONVOLO_CHANNELS_LAST));
    assert_ok(convolo_problem_set_padding(&l.problem, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    l.w = array_of(&l.problem, CONVOLO_ARRAY_W, &l.random);
    assert_ok(convolo_function_create(&l.function, &l.problem, l.w.data, NULL, NULL));
    return l;
}

static void destroy_layer(layer *l) {
    convolo_function_release(l->function);
    test_array_destroy(&l->w);
}

static convolo_function *reshaped_to(const layer *l, int64_t batch, int64_t side) {
    convolo_problem *problem;
    convolo_function *reshaped;
    assert_ok(convolo_problem_copy(&problem, convolo_function_problem(l->function)));
    assert_ok(convolo_problem_set_batch(problem, batch));
    assert_ok(convolo_problem_set_size(problem, 1, &side));
    assert_ok(convolo_function_reshape(&reshaped, l->function, problem, NULL, NULL));
    convolo_problem_destroy(problem);
    return reshaped;
}

TEST(nearby_shapes_add_no_weights_and_outlive_the_first) {
    layer l = make_layer();
    const size_t bytes = convolo_function_weight_bytes(l.function);
    assert_int_equal(bytes, convolo_function_packed_bytes(l.function) + 48 * 48 * 9 * sizeof(float));
    convolo_function *others[] = {reshaped_to(&l, 2, 20), reshaped_to(&l, 1, 27), reshaped_to(&l, 0, 20)};
    convolo_function_release(l.function);
    l.function = NULL;
    for (int i = 0; i < CVL_COUNT(others); i++) {
        assert_int_equal(convolo_function_weight_bytes(others[i]), bytes);
        if (convolo_function_problem(others[i])->batch > 0)
            assert_computes(others[i], l.w.data, NULL, &l.random);
        convolo_function_release(others[i]);
    }
    destroy_layer(&l);
}

TEST(new_weights_reach_only_the_function_that_gets_them) {
    layer l = make_layer();
    test_array other = array_of(&l.problem, CONVOLO_ARRAY_W, &l.random);
    convolo_function *earlier = reshaped_to(&l, 1, 23), *changed = reshaped_to(&l, 1, 17);
    assert_ok(convolo_function_set_weights(changed, other.data, NULL, NULL));
    assert_computes(changed, other.data, NULL, &l.random);
    assert_computes(l.function, l.w.data, NULL, &l.random);
    assert_ok(convolo_function_set_weights(l.function, other.data, NULL, NULL));
    convolo_function *later = reshaped_to(&l, 1, 23);
    assert_computes(later, other.data, NULL, &l.random);
    assert_computes(earlier, l.w.data, NULL, &l.random);
    convolo_function_release(later);
    /* It is alone again, and packs in place. */
    assert_ok(convolo_function_set_weights(l.function, l.w.data, NULL, NULL));
    later = reshaped_to(&l, 2, 9);
    assert_computes(later, l.w.data, NULL, &l.random);
    convolo_function_release(later);
    convolo_function_release(earlier);
    convolo_function_release(changed);
    test_array_destroy(&other);
    destroy_layer(&l);
}

TEST(dropped_weights_serve_other_shapes_but_no_other_packing_and_no_file) {
    layer l = make_layer();
    convolo_function_drop_weights(l.function);
    assert_int_equal(convolo_function_weight_bytes(l.function), convolo_function_packed_bytes(l.function));
    convolo_function *reshaped = reshaped_to(&l, 3, 5);
    assert_computes(reshaped, l.w.data, NULL, &l.random);
    assert_fails(convolo_function_save_buffer(reshaped, NULL, 0, &(size_t){0}), CONVOLO_UNSUPPORTED, "dropped");
    convolo_function_release(reshaped);
    const convolo_options plain = {sizeof plain, .algorithm = "direct_plain"};
    assert_fails(convolo_function_reshape(&reshaped, l.function, &l.problem, NULL, &plain), CONVOLO_UNSUPPORTED,
                 "dropped");
    assert_null(reshaped);
    assert_ok(convolo_function_reshape(&reshaped, l.function, &l.problem, l.w.data, &plain));
    assert_string_equal(convolo_function_algorithm(reshaped), "direct_plain");
    assert_computes(reshaped, l.w.data, NULL, &l.random);
    convolo_function_release(reshaped);
    destroy_layer(&l);
}

TEST(sizes_that_would_be_cut_into_other_steps_share_too) {
    const int64_t dilations[] = {6, 1}, strides[] = {1, 2};
    for (convolo_operation operation = CONVOLO_FORWARD; operation <= CONVOLO_TRANSPOSED; operation++) {
        layer l = make_layer();
        convolo_function_release(l.function);
        l.problem.operation = operation;
        assert_ok(convolo_problem_set_dilation(&l.problem, 1, &dilations[operation]));
        assert_ok(convolo_problem_set_stride(&l.problem, 1, &strides[operation]));
        assert_ok(convolo_problem_set_size(&l.problem, 1, &(int64_t){40}));
        assert_ok(convolo_function_create(&l.function, &l.problem, l.w.data, NULL, NULL));
        convolo_function_drop_weights(l.function);
        for (int64_t side = 3; side < 20; side += 4) {
            convolo_function *reshaped = reshaped_to(&l, 1, side);
            assert_computes(reshaped, l.w.data, NULL, &l.random);
            convolo_function_release(reshaped);
        }
        destroy_layer(&l);
    }
}

TEST(a_problem_with_other_weights_is_refused) {
    layer l = make_layer();
    convolo_problem others[] = {l.problem, l.problem, l.problem, l.problem, l.problem};
    const char *words[] = {"type", "channels", "taps", "flips", "strides"};
    others[0].type = CONVOLO_F64;
    others[1].out_channels = 47;
    others[2].axis[0].taps = 5;
    others[3].flags = CONVOLO_FLIP;
    assert_ok(convolo_problem_set_weight_strides(&others[4], 4, (int64_t[]){432, 1, 144, 48}));
    for (int i = 0; i < CVL_COUNT(others); i++) {
        convolo_function *reshaped;
        assert_fails(convolo_function_reshape(&reshaped, l.function, &others[i], NULL, NULL), CONVOLO_INVALID_ARGUMENT,
                     words[i]);
    }
    destroy_layer(&l);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reshaped_functions_compute_what_fresh_ones_do),
        cmocka_unit_test(every_algorithm_that_can_share_did),
        cmocka_unit_test(nearby_shapes_add_no_weights_and_outlive_the_first),
        cmocka_unit_test(new_weights_reach_only_the_function_that_gets_them),
        cmocka_unit_test(dropped_weights_serve_other_shapes_but_no_other_packing_and_no_file),
        cmocka_unit_test(sizes_that_would_be_cut_into_other_steps_share_too),
        cmocka_unit_test(a_problem_with_other_weights_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

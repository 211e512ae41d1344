/* The transform algorithms on problems large enough for interior blocks, wrapped borders and long kernels. */
#include "core/memory.h"
#include "cpu/backend.h"
#include "cpu/spectral/algorithms.h"
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <math.h>

static convolo_problem stated_of(convolo_type type, int rank, const int64_t *size, const int64_t *taps,
                                 convolo_padding padding, convolo_mode mode) {
    convolo_problem stated;
    cvl_description_init(&stated, type, rank, size, taps);
    for (int a = 0; a < rank; a++) {
        stated.axis[a].padding = padding;
        stated.axis[a].mode = mode;
    }
    return stated;
}

static cvl_problem resolved(const convolo_problem *stated) {
    cvl_problem problem;
    int64_t weight_offset;
    assert_ok(cvl_resolve(stated, &problem, &weight_offset));
    return problem;
}

/* Each of the four types meets each of the five modes once in twenty rounds. */
static convolo_problem of_round(int round, int rank, const int64_t *size, const int64_t *taps, test_random *random) {
    convolo_padding padding = (convolo_padding)test_between(random, CONVOLO_PAD_VALID, CONVOLO_PAD_FULL);
    convolo_problem stated = stated_of((convolo_type)(round % 4), rank, size, taps, padding, (convolo_mode)(round % 5));
    stated.epilogue.beta[0] = round % 7 == 6 ? 0.5 : 0;
    return stated;
}

static void check(const convolo_problem *stated, const char *algorithm, bool non_finite, test_random *random) {
    test_checks checks = {.algorithm = algorithm, .most_candidates = 3, .plants_non_finite = non_finite};
    assert_true(test_check_stated(stated, &checks, random) > 0);
}

TEST(signals_of_many_blocks_match_the_reference) {
    test_random random = test_seed(310);
    for (int round = 0; round < test_rounds(20); round++) {
        int64_t size = test_between(&random, 9000, 14000), taps = test_between(&random, 9, 40);
        convolo_problem stated = of_round(round, 1, &size, &taps, &random);
        check(&stated, "fft", round % 3 == 2, &random);
    }
}

TEST(images_of_many_blocks_match_the_reference) {
    test_random random = test_seed(311);
    for (int round = 0; round < test_rounds(10); round++) {
        int64_t size[] = {test_between(&random, 150, 250), test_between(&random, 500, 700)};
        int64_t taps[] = {test_between(&random, 2, 4), test_between(&random, 2, 5)};
        convolo_problem stated = of_round(round, 2, size, taps, &random);
        check(&stated, "fft_lanes", round % 3 == 2, &random);
    }
}

TEST(a_kernel_as_long_as_its_input_matches_the_reference) {
    test_random random = test_seed(312);
    for (int round = 0; round < test_rounds(20); round++) {
        int64_t size = round < 5 ? 256 : test_between(&random, 100, 300);
        convolo_problem stated = of_round(round, 1, &size, &size, &random);
        stated.axis[0].padding = round % 3 ? CONVOLO_PAD_FULL : CONVOLO_PAD_CAUSAL;
        stated.in_channels = stated.out_channels = stated.groups = 2;
        check(&stated, "fft", false, &random);
    }
}

TEST(wide_depthwise_layers_match_the_reference_with_channels_in_the_lanes) {
    test_random random = test_seed(313);
    for (int round = 0; round < test_rounds(20); round++) {
        int rank = 1 + round % 3;
        int64_t size[CVL_AXES], taps[CVL_AXES];
        for (int a = 0; a < rank; a++) {
            size[a] = test_between(&random, 5, rank == 1 ? 300 : 30 / rank);
            taps[a] = test_between(&random, 2, rank == 3 ? 3 : 5);
        }
        convolo_problem stated = of_round(round, rank, size, taps, &random);
        stated.in_channels = stated.out_channels = stated.groups = test_between(&random, 16, 40);
        stated.layout = CONVOLO_CHANNELS_LAST;
        stated.batch = 2;
        check(&stated, "fft_channel_lanes", round % 4 == 1, &random);
    }
}

TEST(circular_problems_are_transformed_at_their_own_size) {
    test_random random = test_seed(314);
    const cvl_constraints constraints = {.threads = 1, .workspace_limit = SIZE_MAX};
    const int64_t prime[] = {13, 31}, smooth[] = {24, 64}, taps[] = {11, 20};
    for (int round = 0; round < 8; round++) {
        const int64_t *size = round < 4 ? prime : smooth;
        convolo_problem stated =
            stated_of((convolo_type)(round % 4), 2, size, taps, CONVOLO_PAD_SAME, CONVOLO_MODE_CIRCULAR);
        cvl_problem problem = resolved(&stated);
        cvl_offers list = {0};
        assert_null(cvl_list_offers(&cvl_cpu_backend, round < 4 ? &cvl_fftw_whole_array : &cvl_fft_lanes, &problem,
                                    &constraints, &list));
        assert_int_equal(list.parameters[0].value[2], size[1]);
        check(&stated, "fft", false, &random);
    }
}

TEST(every_forward_problem_has_both_fftw_algorithms) {
    test_random random = test_seed(315);
    const cvl_constraints constraints = {.threads = 2, .workspace_limit = SIZE_MAX};
    for (int round = 0; round < 400; round++) {
        cvl_problem problem = test_random_resolved((test_family)(round % TEST_FAMILIES), 1e8, &random);
        cvl_offers list = {0};
        assert_null(cvl_list_offers(&cvl_cpu_backend, &cvl_fftw_overlap_save, &problem, &constraints, &list));
        assert_null(cvl_list_offers(&cvl_cpu_backend, &cvl_fftw_whole_array, &problem, &constraints, &list));
    }
}

static cvl_choice first_choice(const cvl_algorithm *algorithm, const cvl_problem *problem,
                               const cvl_constraints *constraints) {
    cvl_offers list = {0};
    assert_null(cvl_list_offers(&cvl_cpu_backend, algorithm, problem, constraints, &list));
    return (cvl_choice){&cvl_cpu_backend, algorithm, list.parameters[0], constraints->threads};
}

static size_t memory_for(const cvl_algorithm *algorithm, int64_t side, size_t limit) {
    convolo_problem stated =
        stated_of(CONVOLO_F32, 2, (int64_t[]){side, side}, (int64_t[]){41, 41}, CONVOLO_PAD_SAME, CONVOLO_MODE_REFLECT);
    cvl_problem problem = resolved(&stated);
    const cvl_constraints constraints = {.threads = 1, .weights_reused = true, .workspace_limit = limit};
    cvl_choice choice = first_choice(algorithm, &problem, &constraints);
    cvl_estimate estimate = cvl_estimate_choice(&problem, &constraints, &choice);
    return estimate.workspace_bytes + estimate.packed_bytes;
}

TEST(blocks_shrink_under_a_limit_and_do_not_grow_with_the_input) {
    const cvl_algorithm *const algorithms[] = {&cvl_fft_lanes, &cvl_fftw_overlap_save};
    for (int i = 0; i < CVL_COUNT(algorithms); i++) {
        assert_true(memory_for(algorithms[i], 4000, SIZE_MAX) > 150000);
        assert_true(memory_for(algorithms[i], 4000, 150000) <= 150000);
        assert_true(memory_for(algorithms[i], 1000000, SIZE_MAX) < (size_t)16 << 20);
    }
}

/* Runs on dense arrays of floats. */
static void run_choice(const cvl_problem *problem, const cvl_algorithm *algorithm, cvl_call call) {
    const cvl_constraints constraints = {.threads = 1, .workspace_limit = SIZE_MAX};
    cvl_choice choice = first_choice(algorithm, problem, &constraints);
    cvl_instance *instance;
    assert_ok(cvl_instance_create(&instance, problem, &constraints, &choice));
    call.packed = cvl_allocate(instance->estimate.packed_bytes);
    call.workspace = cvl_allocate(instance->estimate.workspace_bytes);
    call.team.threads = 1;
    assert_ok(algorithm->pack(instance, &call));
    assert_ok(algorithm->run(instance, &call));
    cvl_free(call.packed);
    cvl_free(call.workspace);
    cvl_instance_destroy(instance);
}

/* The last passes can overflow on the way to a few outputs, and leave the others finite. */
TEST(outputs_near_the_largest_float_stay_finite) {
    enum { SIZE = 8192 };
    static float x[SIZE], y[SIZE];
    const float w[] = {3.3e38F, 0};
    const cvl_algorithm *const algorithms[] = {&cvl_fft_lanes, &cvl_fftw_overlap_save, &cvl_fftw_whole_array};
    test_random random = test_seed(316);
    for (int i = 0; i < SIZE; i++)
        x[i] = test_chance(&random, 50) ? 1 : -1;
    convolo_problem stated =
        stated_of(CONVOLO_F32, 1, (int64_t[]){SIZE}, (int64_t[]){2}, CONVOLO_PAD_SAME, CONVOLO_MODE_ZEROS);
    cvl_problem problem = resolved(&stated);
    for (int a = 0; a < CVL_COUNT(algorithms); a++) {
        run_choice(&problem, algorithms[a], (cvl_call){.x = x, .w = w, .y = y});
        for (int i = 0; i < SIZE; i++)
            assert_true(fabsf(y[i] / w[0] - x[i]) < 1e-4F);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(signals_of_many_blocks_match_the_reference),
        cmocka_unit_test(images_of_many_blocks_match_the_reference),
        cmocka_unit_test(a_kernel_as_long_as_its_input_matches_the_reference),
        cmocka_unit_test(wide_depthwise_layers_match_the_reference_with_channels_in_the_lanes),
        cmocka_unit_test(circular_problems_are_transformed_at_their_own_size),
        cmocka_unit_test(every_forward_problem_has_both_fftw_algorithms),
        cmocka_unit_test(blocks_shrink_under_a_limit_and_do_not_grow_with_the_input),
        cmocka_unit_test(outputs_near_the_largest_float_stay_finite),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

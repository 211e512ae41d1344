/* Upsampling, on every algorithm. */
#include "tests/support/check.h"
#include "tests/support/random_problem.h"
#include "tests/support/stored.h"
#include "tests/support/test.h"

#include <math.h>

/* The layout is drawn again, since y grows. */
static void upsample(convolo_problem *s, int64_t most, test_random *random) {
    s->flags &= ~(unsigned)CONVOLO_SKIP_NAN;
    s->fill[0] = isnan(s->fill[0]) ? 0 : s->fill[0];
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_upsamples_any_forward_problem),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

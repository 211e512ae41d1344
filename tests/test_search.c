/* The search, on candidates that only advance a fake clock. */
#include "core/status.h"
#include "tests/support/arrays.h"
#include "tests/support/test.h"
#include "tune/search.h"

#include <math.h>
#include <string.h>

#define MOST 120

typedef struct world {
    cvl_contest contest;
    cvl_timing timings[MOST];
    double run[MOST], preparation[MOST];
    bool wrong[MOST], is_open[MOST];
    int runs[MOST], winners[CVL_USES];
    double clock, cancel_at;
    double spell_start, spell_end, spell_factor; /* runs that start in the spell take longer */
    double noise;
    test_random random;
    int last_run, switches;
} world;

static double read_clock(void *data) { return ((world *)data)->clock; }
static int is_cancelled(void *data) { return ((world *)data)->clock > ((world *)data)->cancel_at; }

static convolo_status open_candidate(void *data, int i) {
    world *w = data;
    assert_false(w->is_open[i]);
    w->is_open[i] = true;
    return CONVOLO_OK;
}

static void close_candidate(void *data, int i) {
    world *w = data;
    assert_true(w->is_open[i]);
    w->is_open[i] = false;
}

static convolo_status prepare(void *data, int i, double *seconds) {
    world *w = data;
    w->clock += *seconds = w->preparation[i];
    return CONVOLO_OK;
}

static convolo_status run(void *data, int i, int repeats, double *seconds) {
    world *w = data;
    assert_true(w->is_open[i]);
    bool in_spell = w->clock >= w->spell_start && w->clock < w->spell_end;
    double noise = w->noise > 0 ? w->noise * fabs(test_uniform(&w->random)) : 0;
    w->clock += *seconds = repeats * w->run[i] * (in_spell ? w->spell_factor : 1) * (1 + noise);
    w->runs[i]++;
    w->switches += i != w->last_run;
    w->last_run = i;
    return CONVOLO_OK;
}

static convolo_status check(void *data, int i) {
    return ((world *)data)->wrong[i] ? cvl_fail(CONVOLO_UNSUPPORTED, "it is wrong") : CONVOLO_OK;
}

static world *new_world(void) {
    static world w;
    w = (world){.cancel_at = INFINITY};
    w.contest = (cvl_contest){.timings = w.timings,
                              .seconds = 2,
                              .data = &w,
                              .open = open_candidate,
                              .prepare = prepare,
                              .run = run,
                              .check = check,
                              .close = close_candidate,
                              .now = read_clock,
                              .cancelled = is_cancelled,
                              .cancelled_data = &w};
    return &w;
}

static void enter(world *w, int cohort, double predicted, double real) {
    w->timings[w->contest.count] = (cvl_timing){.cohort = cohort, .predicted = predicted};
    w->run[w->contest.count++] = real;
}

static convolo_status search(world *w) {
    convolo_status status = cvl_search(&w->contest, w->winners);
    for (int i = 0; i < w->contest.count; i++)
        assert_false(w->is_open[i]);
    return status;
}

static int winner(world *w) {
    assert_ok(search(w));
    assert_int_equal(w->timings[w->winners[w->contest.use]].verdict, CONVOLO_VERDICT_CHOSEN);
    return w->winners[w->contest.use];
}

TEST(a_cohort_that_is_predicted_too_slow_still_wins) {
    world *w = new_world();
    for (int i = 0; i < 60; i++)
        enter(w, 0, 0.03 + 0.0001 * i, 0.03 + 0.0001 * i);
    enter(w, 1, 0.08, 0.02);
    assert_int_equal(winner(w), 60);
    assert_true(w->clock <= 2);
}

TEST(the_hopeless_are_never_run_and_clear_losers_only_briefly) {
    world *w = new_world();
    enter(w, 0, 0.01, 0.0101);
    enter(w, 0, 0.01, 0.01);
    enter(w, 1, 0.01, 0.05);
    enter(w, 2, 1, 1);
    assert_int_equal(winner(w), 1);
    assert_in_range(w->runs[2], 1, 2);
    assert_int_equal(w->runs[3], 0);
    assert_string_equal(w->timings[3].reason, "predicted to be too slow");
    assert_string_equal(w->timings[2].reason, "400% slower");
}

TEST(close_rivals_take_turns) {
    world *w = new_world();
    enter(w, 0, 1e-3, 1.02e-3);
    enter(w, 0, 1e-3, 1e-3);
    assert_int_equal(winner(w), 1);
    assert_true(w->switches > 10);
}

TEST(a_slow_spell_at_any_moment_does_not_change_the_winner) {
    for (int moment = 0; moment < 60; moment++) {
        world *w = new_world();
        for (int i = 0; i < 12; i++)
            enter(w, i % 3, 1e-3 * (1 + 0.01 * i), i == 7 ? 0.9e-3 : 1e-3 * (1 + 0.01 * i));
        w->spell_start = 1e-3 * moment;
        w->spell_end = w->spell_start + 0.012;
        w->spell_factor = 1.9;
        assert_int_equal(winner(w), 7);
    }
}

TEST(a_quiet_moment_that_only_a_rival_met_does_not_put_the_best_out) {
    world *w = new_world();
    enter(w, 0, 1e-3, 1.04e-3);
    enter(w, 0, 1.01e-3, 1e-3);
    w->spell_start = 1e-3;
    w->spell_end = 0.15;
    w->spell_factor = 1.5;
    assert_int_equal(winner(w), 1);
}

TEST(one_lucky_sample_does_not_beat_a_steady_lead) {
    world *w = new_world();
    enter(w, 0, 1e-3, 1.08e-3);
    enter(w, 0, 1.01e-3, 1e-3);
    w->spell_start = 1e-3;
    w->spell_end = INFINITY;
    w->spell_factor = 1.5;
    assert_int_equal(winner(w), 1);
    assert_string_equal(w->timings[0].reason, "slower in most rounds");
}

TEST(a_stall_on_the_first_candidate_condemns_neither_it_nor_its_cohort) {
    world *w = new_world();
    enter(w, 0, 1e-4, 1e-4);
    enter(w, 0, 1.2e-4, 1.2e-4);
    enter(w, 1, 2e-4, 2e-4);
    w->spell_end = 0.015;
    w->spell_factor = 80;
    assert_int_equal(winner(w), 0);
}

TEST(a_wrong_result_never_wins) {
    world *w = new_world();
    enter(w, 0, 1e-4, 1e-4);
    enter(w, 1, 5, 5);
    w->wrong[0] = true;
    assert_int_equal(winner(w), 1);
    assert_int_equal(w->timings[0].verdict, CONVOLO_VERDICT_FAILED);
    assert_string_equal(w->timings[0].reason, "it is wrong");

    w = new_world();
    enter(w, 0, 1e-4, 1e-4);
    w->wrong[0] = true;
    assert_fails(search(w), CONVOLO_UNSUPPORTED, "it is wrong");
}

TEST(one_search_finds_a_winner_for_each_use) {
    world *w = new_world();
    enter(w, 0, 1e-3, 1e-3);
    enter(w, 1, 3e-3, 3e-3);
    w->preparation[0] = w->timings[0].predicted_preparation = 0.01;
    assert_int_equal(winner(w), 0);
    assert_int_equal(w->winners[CVL_USE_PLAN], 1);
}

TEST(a_handicap_keeps_a_narrow_lead_from_winning) {
    world *w = new_world();
    enter(w, 0, 5e-6, 5e-6);
    enter(w, 0, 3e-6, 3e-6);
    w->timings[1].handicap = 4e-6;
    assert_int_equal(winner(w), 0);
}

TEST(cancelling_stops_the_search_and_closes_everything) {
    world *w = new_world();
    for (int i = 0; i < 50; i++)
        enter(w, 0, 0.01, 0.01);
    w->cancel_at = 0.1;
    assert_fails(search(w), CONVOLO_CANCELLED, "cancelled");
    assert_true(w->clock < 0.14);
}

/* Eight cohorts whose predictions are off by up to 2 either way, and their members by a further 20%. */
TEST(random_fields_are_searched_well_within_the_budget) {
    test_random random = test_seed(6);
    double total = 0;
    const int rounds = 400;
    for (int round = 0; round < rounds; round++) {
        world *w = new_world();
        w->noise = 0.1;
        w->random.state = (uint64_t)test_between(&random, 1, 1 << 30);
        double scale = 2e-3 * pow(40, test_uniform(&random)), best = INFINITY;
        for (int cohort = 0; cohort < 8; cohort++) {
            double speed = scale * pow(4, 1 + test_uniform(&random)) / 2, bias = pow(2, test_uniform(&random));
            for (int member = 0; member < 14; member++) {
                double real = speed * pow(2, fabs(test_uniform(&random)));
                enter(w, cohort, real * bias * pow(1.2, test_uniform(&random)), real);
                best = fmin(best, real);
            }
        }
        total += w->run[winner(w)] / best;
        assert_true(w->clock < 2.3);
    }
    assert_true(total / rounds < 1.02);
}

TEST(an_exhaustive_search_times_what_measuring_would_prune) {
    for (int exhaustive = 0; exhaustive < 2; exhaustive++) {
        world *w = new_world();
        w->contest.exhaustive = exhaustive;
        enter(w, 0, 1e-5, 1e-5);
        enter(w, 1, 2e-3, 5e-6);
        assert_int_equal(winner(w), exhaustive);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cohort_that_is_predicted_too_slow_still_wins),
        cmocka_unit_test(the_hopeless_are_never_run_and_clear_losers_only_briefly),
        cmocka_unit_test(close_rivals_take_turns),
        cmocka_unit_test(a_slow_spell_at_any_moment_does_not_change_the_winner),
        cmocka_unit_test(a_quiet_moment_that_only_a_rival_met_does_not_put_the_best_out),
        cmocka_unit_test(one_lucky_sample_does_not_beat_a_steady_lead),
        cmocka_unit_test(a_stall_on_the_first_candidate_condemns_neither_it_nor_its_cohort),
        cmocka_unit_test(a_wrong_result_never_wins),
        cmocka_unit_test(one_search_finds_a_winner_for_each_use),
        cmocka_unit_test(a_handicap_keeps_a_narrow_lead_from_winning),
        cmocka_unit_test(cancelling_stops_the_search_and_closes_everything),
        cmocka_unit_test(random_fields_are_searched_well_within_the_budget),
        cmocka_unit_test(an_exhaustive_search_times_what_measuring_would_prune),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Names the winners of a search, and says why the others lost. */
#include "tune/verdict.h"

#include "core/arithmetic.h"
#include "core/status.h"
#include "tune/median.h"

#include <stdio.h>

#define TELLING_ROUNDS 5 /* shared rounds that can overrule a best sample, */
#define CLEAR_LEAD 0.02  /* by a median lead of this much */

int cvl_best_timed(const cvl_contest *contest, cvl_use use) {
    int winner = -1;
    double best = INFINITY;
    for (int i = 0; i < contest->count; i++) {
        const cvl_timing *e = &contest->timings[i];
        if (e->verdict == CONVOLO_VERDICT_SLOWER && cvl_score(e, use) < best) {
            best = cvl_score(e, use);
            winner = i;
        }
    }
    return winner;
}

/* The median of one's time over the other's in the rounds that both ran; 1 if those are too few to tell. */
static double pace_against(const cvl_timing *e, const cvl_timing *other, cvl_use use) {
    double ratios[CVL_MAX_ROUNDS];
    int rounds = (int)cvl_min(e->rounds, other->rounds);
    if (rounds < TELLING_ROUNDS)
        return 1;
    for (int r = 0; r < rounds; r++)
        ratios[r] = cvl_score_at(e, use, e->in_round[r], e->preparation) /
                    cvl_score_at(other, use, other->in_round[r], other->preparation);
    return cvl_middle_of(ratios, rounds).upper;
}

/* On a busy machine the best sample is partly luck, so its holder yields to a finalist that beat it in most rounds. */
static int find_winner(const cvl_contest *contest, cvl_use use) {
    const cvl_timing *timings = contest->timings;
    const int holder = cvl_best_timed(contest, use);
    int winner = holder;
    double lowest = 1 - CLEAR_LEAD;
    for (int i = 0; holder >= 0 && i < contest->count; i++) {
        double pace =
            timings[i].verdict == CONVOLO_VERDICT_SLOWER ? pace_against(&timings[i], &timings[holder], use) : 1;
        if (pace < lowest) {
            lowest = pace;
            winner = i;
        }
    }
    return winner;
}

static double spread_of(const cvl_timing *e) {
    double samples[CVL_MAX_SAMPLES];
    const int kept = (int)cvl_min(e->samples, CVL_MAX_SAMPLES);
    for (int i = 0; i < kept; i++)
        samples[i] = e->sample[i];
    return fmax(cvl_middle_of(samples, kept).lower / e->seconds - 1, 0);
}

convolo_status cvl_give_verdicts(const cvl_contest *contest, int winners[CVL_USES]) {
    for (cvl_use use = 0; use < CVL_USES; use++)
        winners[use] = find_winner(contest, use);
    const int chosen = winners[contest->use];
    const double best = chosen < 0 ? INFINITY : cvl_score(&contest->timings[chosen], contest->use);
    const char *failure = "there is none";
    for (int i = contest->count - 1; i >= 0; i--) {
        cvl_timing *e = &contest->timings[i];
        if (e->verdict == CONVOLO_VERDICT_FAILED)
            failure = e->reason;
        if (e->verdict != CONVOLO_VERDICT_SLOWER)
            continue;
        e->spread = spread_of(e);
        double ratio = cvl_score(e, contest->use) / best;
        if (i == chosen)
            e->verdict = CONVOLO_VERDICT_CHOSEN;
        else if (e->unfit[contest->use])
            (void)snprintf(e->reason, sizeof e->reason, "tried for %s only", contest->use ? "functions" : "plans");
        else if (ratio < 1)
            (void)snprintf(e->reason, sizeof e->reason, "slower in most rounds");
        else
            (void)snprintf(e->reason, sizeof e->reason, "%.0f%% slower", 100 * (ratio - 1));
    }
    if (chosen < 0)
        return cvl_fail(CONVOLO_UNSUPPORTED, "no candidate gave a right result: %s", failure);
    return CONVOLO_OK;
}

/* The search has two stages. Screening times candidates once each, most promising first, and corrects the predictions
   as it learns. The finals interleave the survivors in rounds, so that a slow spell of the machine hits all alike. */
#include "tune/search.h"

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/status.h"
#include "tune/verdict.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SCREENING_SHARE 0.7 /* of the budget: more finds more contenders, less ranks them more surely */
#define EARLY_SHARE 0.35    /* until then, time is plentiful */
#define CHEAP_SHARE 0.002   /* a run this short is worth trying on little hope */
#define LONG_SHARE 0.01     /* a run this costly gets one sample a visit, */
#define LONG_SECONDS 8e-3   /* if it is also long enough to hide cold caches */
#define SAMPLE_SECONDS 1e-4 /* shorter runs are repeated up to this, far above the clock's own cost */
#define APPEALS_SHARE 0.8   /* of the budget, screening included */
#define SLOW_SPELL 1.8      /* what a neighbour on the same core can do to a time */
#define LONE_ERROR 2.0      /* the most that a single slow candidate counts against its cohort */
#define ROUNDS_PER_CUT 5    /* more ranks close rivals more surely, and makes small problems slower to tune */
#define SHORTEST_SECONDS 1e-9
#define OTHER_USE_PENALTY 1.2 /* on the standing for the use that the caller did not ask for */
#define HOPELESS 12.0         /* a cheap candidate hoped to be this much slower than the best is not timed */

/* How far below its prediction a candidate may turn out, by the number of its cohort that have been timed. */
static const double optimism[] = {4.0, 2.0, 1.7, 1.5, 1.4};
/* How far behind the best a candidate may be and go on, at each cut of the finals. */
static const double margins[] = {1.6, 1.35, 1.2, 1.15, 1.1, 1.1, 1.07, 1.07, 1.05, 1.05, 1.05, 1.05};

typedef struct ranked {
    double standing;
    int candidate;
} ranked;

typedef struct search {
    const cvl_contest *contest;
    double start;
    double best[CVL_USES];
    int *winners;
    ranked *order;
} search;

static double now(const cvl_contest *contest) { return contest->now ? contest->now(contest->data) : cvl_now(); }
static double elapsed(const search *s) { return now(s->contest) - s->start; }
static double remaining(const search *s) { return s->contest->seconds - elapsed(s); }

static convolo_status poll_cancellation(const cvl_contest *contest) {
    return cvl_poll_cancellation(contest->cancelled, contest->cancelled_data, "measuring");
}

/* These times over the best, for the use in which they compare best. */
static double standing(const search *s, const cvl_timing *e, double run, double preparation) {
    double lowest = INFINITY;
    for (cvl_use use = 0; use < CVL_USES; use++) {
        double ratio = cvl_score_at(e, use, run, preparation) / (s->winners[use] < 0 ? 1e9 : s->best[use]);
        if (use == s->contest->use)
            lowest = fmin(lowest, ratio);
        else if (s->winners[s->contest->use] >= 0)
            lowest = fmin(lowest, s->contest->exhaustive ? ratio : ratio * OTHER_USE_PENALTY);
    }
    return lowest;
}

static void find_winners(search *s) {
    for (cvl_use use = 0; use < CVL_USES; use++) {
        s->winners[use] = cvl_best_timed(s->contest, use);
        s->best[use] = s->winners[use] < 0 ? INFINITY : cvl_score(&s->contest->timings[s->winners[use]], use);
    }
}

static void retire(const search *s, int index) {
    if (s->contest->timings[index].racing)
        s->contest->close(s->contest->data, index);
    s->contest->timings[index].racing = false;
}

static void disqualify(const search *s, int index) {
    cvl_timing *e = &s->contest->timings[index];
    e->verdict = CONVOLO_VERDICT_FAILED;
    (void)snprintf(e->reason, sizeof e->reason, "%s", convolo_last_error());
    retire(s, index);
}

/* A best time may come from a quiet moment that the others missed. So after a round, whoever kept up in it stays. */
static void drop_losers(search *s, double margin, bool after_round) {
    const cvl_contest *contest = s->contest;
    double pace = INFINITY;
    find_winners(s);
    for (const cvl_timing *e = contest->timings; e < contest->timings + contest->count; e++)
        if (e->racing)
            pace = fmin(pace, cvl_score_at(e, contest->use, e->latest, e->preparation));
    for (int i = 0; i < contest->count; i++) {
        const cvl_timing *e = &contest->timings[i];
        bool kept_up = after_round && cvl_score_at(e, contest->use, e->latest, e->preparation) <= margin * pace;
        if (e->racing && !kept_up && standing(s, e, e->seconds, e->preparation) > margin)
            retire(s, i);
    }
}

/* ---- Timing one candidate ---- */

static convolo_status take_sample(const cvl_contest *contest, int index) {
    cvl_timing *e = &contest->timings[index];
    int repeats = e->samples ? (int)fmin(ceil(SAMPLE_SECONDS / e->seconds), 1000) : 1;
    double seconds = 0;
    CVL_TRY(contest->run(contest->data, index, repeats, &seconds));
    seconds = fmax(seconds / repeats, SHORTEST_SECONDS);
    e->seconds = e->samples ? fmin(e->seconds, seconds) : seconds;
    e->latest = fmin(e->latest, seconds);
    e->sample[e->samples++ % CVL_MAX_SAMPLES] = (float)seconds;
    return CONVOLO_OK;
}

static convolo_status time_preparation(const cvl_contest *contest, int index) {
    cvl_timing *e = &contest->timings[index];
    double seconds = 0;
    if (contest->prepare)
        CVL_TRY(contest->prepare(contest->data, index, &seconds));
    e->preparation = e->samples ? fmin(e->preparation, seconds) : seconds;
    return CONVOLO_OK;
}

/* The first sample of a visit finds another candidate's data in the caches. */
static int samples_per_visit(const search *s, const cvl_timing *e) {
    double share = e->seconds / s->contest->seconds;
    return share > LONG_SHARE && e->seconds > LONG_SECONDS ? 1 : share > CHEAP_SHARE / 2 ? 2 : 3;
}

static double visit_cost(const search *s, const cvl_timing *e) {
    return samples_per_visit(s, e) * fmax(e->seconds, SAMPLE_SECONDS);
}

static convolo_status take_samples(const search *s, int index) {
    s->contest->timings[index].latest = INFINITY;
    for (int n = samples_per_visit(s, &s->contest->timings[index]); n > 0; n--)
        CVL_TRY(take_sample(s->contest, index));
    return CONVOLO_OK;
}

static convolo_status open_first(search *s, int index) {
    const cvl_timing *e = &s->contest->timings[index];
    if (!e->on_device || e->cohort_tried > 0)
        return s->contest->open(s->contest->data, index);
    double before = now(s->contest);
    convolo_status status = s->contest->open(s->contest->data, index);
    s->start += now(s->contest) - before;
    return status;
}

static convolo_status first_visit(search *s, int index) {
    const cvl_contest *contest = s->contest;
    cvl_timing *e = &contest->timings[index];
    e->tried = e->racing = true;
    e->latest = INFINITY;
    CVL_TRY(open_first(s, index));
    CVL_TRY(time_preparation(contest, index));
    CVL_TRY(take_sample(contest, index));
    if (contest->check)
        CVL_TRY(contest->check(contest->data, index));

    /* A cohort's first run may load code or start threads, and a run far above its prediction may have. */
    bool suspect = e->cohort_tried == 0 && e->seconds > 4 * e->predicted && e->seconds < remaining(s) / 4;
    bool far_behind = e->seconds > CHEAP_SHARE * contest->seconds && standing(s, e, e->seconds, e->preparation) > 3;
    for (int n = 1; (n < samples_per_visit(s, e) && !far_behind) || (n == 1 && suspect); n++)
        CVL_TRY(take_sample(contest, index));
    if (e->preparation < CHEAP_SHARE / 4 * contest->seconds)
        CVL_TRY(time_preparation(contest, index));
    e->verdict = CONVOLO_VERDICT_SLOWER;
    return CONVOLO_OK;
}

static convolo_status revisit(const search *s, int index) {
    const cvl_timing *e = &s->contest->timings[index];
    bool may_win_plan = cvl_score_at(e, CVL_USE_PLAN, e->seconds, e->preparation / 2) < s->best[CVL_USE_PLAN];
    if (may_win_plan && (s->contest->use == CVL_USE_PLAN || e->preparation < visit_cost(s, e)))
        CVL_TRY(time_preparation(s->contest, index));
    return take_samples(s, index);
}

/* ---- Screening ---- */

static double expected_run(const cvl_timing *e) {
    return e->cohort_tried ? e->predicted * e->cohort_error : e->predicted;
}

/* The standing that a candidate might reach if its prediction is as wrong as it may be. */
static double hope(const search *s, const cvl_timing *e) {
    double luck = optimism[cvl_min(e->cohort_tried, CVL_COUNT(optimism) - 1)];
    return standing(s, e, expected_run(e) / luck, e->predicted_preparation / luck);
}

static int most_promising_of(const search *s, bool on_device) {
    int pick = -1;
    double lowest = INFINITY;
    for (int i = 0; i < s->contest->count; i++) {
        const cvl_timing *e = &s->contest->timings[i];
        double h = e->tried || e->on_device != on_device ? INFINITY : hope(s, e);
        if (h < lowest) {
            lowest = h;
            pick = i;
        }
    }
    return pick;
}

static int most_promising(const search *s) {
    int pick = most_promising_of(s, false);
    return pick >= 0 ? pick : most_promising_of(s, true);
}

/* Why the candidate is not worth timing, or NULL. */
static const char *objection(const search *s, const cvl_timing *e) {
    const cvl_contest *contest = s->contest;
    if (s->winners[contest->use] < 0)
        return NULL;
    double cost = expected_run(e) + e->predicted_preparation, share = cost / contest->seconds;
    /* What costs little is timed on little hope; what costs much needs a real chance, once time is short. */
    double least = elapsed(s) + cost < EARLY_SHARE * contest->seconds ? 2 : 1.25;
    double limit = fmin(fmax(HOPELESS * CHEAP_SHARE / 4 / share, least), HOPELESS);
    if (contest->exhaustive)
        limit = share < CHEAP_SHARE ? INFINITY : HOPELESS / 3;
    if (hope(s, e) > limit)
        return "predicted to be too slow";
    double allowed = (hope(s, e) < 0.7 ? 0.95 : SCREENING_SHARE) * contest->seconds;
    return elapsed(s) + cost > allowed ? "no time was left" : NULL;
}

static int by_standing(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    return a->standing != b->standing ? (a->standing < b->standing ? -1 : 1) : a->candidate - b->candidate;
}

/* A cohort's error is the lower median of its candidates', since disturbances only ever add time. */
static void learn(const search *s, int cohort) {
    const cvl_contest *contest = s->contest;
    int count = 0;
    for (int i = 0; i < contest->count; i++) {
        const cvl_timing *e = &contest->timings[i];
        if (e->cohort == cohort && e->verdict == CONVOLO_VERDICT_SLOWER)
            s->order[count++] = (ranked){e->seconds / e->predicted, i};
    }
    qsort(s->order, (size_t)count, sizeof *s->order, by_standing);
    double error = count == 1 ? fmin(s->order[0].standing, LONE_ERROR) : s->order[(count - 1) / 2].standing;
    for (cvl_timing *e = contest->timings; e < contest->timings + contest->count; e++)
        if (e->cohort == cohort) {
            e->cohort_tried = count;
            e->cohort_error = error;
        }
}

static convolo_status screen(search *s) {
    for (int index = most_promising(s); index >= 0; index = most_promising(s)) {
        CVL_TRY(poll_cancellation(s->contest));
        cvl_timing *e = &s->contest->timings[index];
        const char *reason = objection(s, e);
        if (reason) {
            e->tried = true;
            (void)snprintf(e->reason, sizeof e->reason, "%s", reason);
            continue;
        }
        convolo_status status = first_visit(s, index);
        if (status == CONVOLO_CANCELLED) /* while it was being opened */
            return status;
        if (status != CONVOLO_OK) {
            disqualify(s, index);
        } else {
            learn(s, e->cohort);
            drop_losers(s, margins[0], false);
        }
    }
    return CONVOLO_OK;
}

/* A slow spell of the machine may have spoilt a loser's only visit. While there is time, those that would then be
   contenders get another: first those that did far worse than their cohorts. */
static convolo_status hear_appeals(search *s) {
    const cvl_contest *contest = s->contest;
    int count = 0;
    for (int i = 0; i < contest->count; i++) {
        const cvl_timing *e = &contest->timings[i];
        double undisturbed =
            fmin(e->seconds / SLOW_SPELL, e->seconds > SLOW_SPELL * expected_run(e) ? expected_run(e) : INFINITY);
        if (e->verdict == CONVOLO_VERDICT_SLOWER && !e->racing)
            s->order[count++] = (ranked){standing(s, e, undisturbed, e->preparation), i};
    }
    qsort(s->order, (size_t)count, sizeof *s->order, by_standing);
    for (const ranked *r = s->order; r < s->order + count && r->standing < margins[2]; r++) {
        CVL_TRY(poll_cancellation(contest));
        cvl_timing *e = &contest->timings[r->candidate];
        if (elapsed(s) + visit_cost(s, e) + e->preparation > APPEALS_SHARE * contest->seconds)
            continue;
        e->racing = true;
        if (contest->open(contest->data, r->candidate) != CONVOLO_OK ||
            time_preparation(contest, r->candidate) != CONVOLO_OK || take_samples(s, r->candidate) != CONVOLO_OK)
            disqualify(s, r->candidate);
        drop_losers(s, margins[0], false);
    }
    return CONVOLO_OK;
}

/* ---- Finals ---- */

/* Orders the survivors, and retires the last of them until a round takes about half of the time left. */
static int line_up(const search *s) {
    int count = 0, kept = 0;
    for (int i = 0; i < s->contest->count; i++) {
        const cvl_timing *e = &s->contest->timings[i];
        if (e->racing)
            s->order[count++] = (ranked){standing(s, e, e->seconds, e->preparation), i};
    }
    qsort(s->order, (size_t)count, sizeof *s->order, by_standing);
    double cost = 0, left = remaining(s);
    for (int i = 0; i < count; i++) {
        cost += visit_cost(s, &s->contest->timings[s->order[i].candidate]);
        if (cost <= (i < 3 ? left : left / 2))
            kept++;
        else
            retire(s, s->order[i].candidate);
    }
    return kept;
}

static convolo_status run_round(const search *s, int count) {
    for (int i = 0; i < count && remaining(s) > 0; i++) {
        int index = s->order[i].candidate;
        CVL_TRY(poll_cancellation(s->contest));
        cvl_timing *e = &s->contest->timings[index];
        if (e->racing && revisit(s, index) != CONVOLO_OK)
            disqualify(s, index);
        if (e->racing && e->rounds < CVL_MAX_ROUNDS)
            e->in_round[e->rounds++] = (float)e->latest;
    }
    return CONVOLO_OK;
}

/* A busy machine is quiet only now and then, so where rounds are cheap there are several before each cut. */
static convolo_status run_finals(search *s) {
    int most_rounds = s->contest->exhaustive ? 2 * ROUNDS_PER_CUT : ROUNDS_PER_CUT;
    for (int cut = 0; cut < CVL_COUNT(margins); cut++) {
        drop_losers(s, margins[cut], cut > 0);
        int count = line_up(s);
        if (count < (cut == 0 ? 1 : 2))
            break;
        double start = elapsed(s), allowed = remaining(s) / CVL_COUNT(margins);
        for (int round = 0; round < most_rounds && elapsed(s) - start <= allowed; round++)
            CVL_TRY(run_round(s, count));
    }
    return CONVOLO_OK;
}

convolo_status cvl_search(const cvl_contest *contest, int winners[CVL_USES]) {
    search s = {.contest = contest, .start = now(contest), .winners = winners};
    s.order = cvl_allocate((size_t)(contest->count + 1) * sizeof *s.order);
    if (!s.order)
        return CONVOLO_OUT_OF_MEMORY;
    for (int i = 0; i < contest->count; i++)
        contest->timings[i].verdict = CONVOLO_VERDICT_NOT_TIMED;
    find_winners(&s);

    convolo_status status = screen(&s);
    if (status == CONVOLO_OK)
        status = hear_appeals(&s);
    if (status == CONVOLO_OK)
        status = run_finals(&s);
    for (int i = 0; i < contest->count; i++)
        retire(&s, i);
    cvl_free(s.order);
    return status == CONVOLO_OK ? cvl_give_verdicts(contest, winners) : status;
}

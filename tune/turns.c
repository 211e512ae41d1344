/* Rounds in which every candidate runs, so that a slow spell of the machine can be told from a slow candidate. */
#include "tune/turns.h"

#include "core/status.h"
#include "tune/median.h"
#include "tune/trial.h"

#include <math.h>

enum { FEWEST_ROUNDS = 3, MOST_ROUNDS = 25 };
#define SAMPLE_SECONDS 5e-5 /* shorter runs are repeated up to this */
#define LONG_SECONDS 4e-3   /* a run this long hides its cold start */
#define MOST_BYTES 1e8

static bool is_plausible(const cvl_field *field, int index, cvl_use use, cvl_plausibility limits, const cvl_turn *turns,
                         int count) {
    const cvl_candidate *c = &field->candidates[index];
    if (c->declined || c->unfit[use] || (double)(c->estimate.packed_bytes + c->estimate.workspace_bytes) > MOST_BYTES)
        return false;
    int siblings = 0;
    for (int i = 0; i < count; i++) {
        if (turns[i].candidate == index)
            return false;
        siblings += field->candidates[turns[i].candidate].cohort == c->cohort;
    }
    const double limit = siblings < limits.first_few ? limits.first_ratio
                         : siblings < limits.most    ? limits.later_ratio
                                                     : 0;
    return count == 0 ||
           cvl_predicted_seconds(c, use) < limit * cvl_predicted_seconds(&field->candidates[turns[0].candidate], use);
}

int cvl_pick_turns(const cvl_field *field, cvl_use use, cvl_plausibility limits, cvl_turn turns[CVL_MOST_TURNS]) {
    int count = 0;
    for (; count < CVL_MOST_TURNS; count++) {
        int next = -1;
        for (int i = 0; i < field->count; i++)
            if ((next < 0 || cvl_predicted_seconds(&field->candidates[i], use) <
                                 cvl_predicted_seconds(&field->candidates[next], use)) &&
                is_plausible(field, i, use, limits, turns, count))
                next = i;
        if (next < 0)
            break;
        turns[count] = (cvl_turn){next};
    }
    return count;
}

/* The first sample finds another's data in the caches. */
static convolo_status visit(cvl_trial *trial, cvl_turn *turn) {
    const int repeats = turn->seconds > 0 ? (int)fmin(ceil(SAMPLE_SECONDS / turn->seconds), 1000) : 1;
    const int samples = turn->seconds > LONG_SECONDS ? 1 : 2;
    turn->seconds = INFINITY;
    for (int i = 0; i < samples; i++) {
        double seconds = 0;
        CVL_TRY(cvl_time_runs(trial, turn->candidate, repeats, &seconds));
        turn->seconds = fmin(turn->seconds, fmax(seconds, 1e-9) / repeats);
    }
    return CONVOLO_OK;
}

static convolo_status prepare(cvl_trial *trial, cvl_turn *turn) {
    CVL_TRY(trial->request->kind->trial->open(trial, turn->candidate));
    for (int i = 0; i < 2; i++)
        CVL_TRY(cvl_time_packing(trial, turn->candidate, &turn->pack_seconds));
    return cvl_time_runs(trial, turn->candidate, 1, &turn->seconds);
}

/* Leaves each time as if its round had been as quick as the quickest. */
static convolo_status run_rounds(cvl_trial *trial, cvl_turn *const *turns, int count) {
    double logarithm[CVL_MOST_TURNS][MOST_ROUNDS], level[MOST_ROUNDS], quickest = INFINITY;
    int rounds = 0;
    for (; rounds < MOST_ROUNDS && (rounds < FEWEST_ROUNDS || cvl_now() < trial->deadline); rounds++) {
        double change[CVL_MOST_TURNS];
        for (int i = 0; i < count; i++) {
            CVL_TRY(visit(trial, turns[i]));
            logarithm[i][rounds] = log(turns[i]->seconds);
            change[i] = logarithm[i][rounds] - logarithm[i][0];
        }
        level[rounds] = cvl_median(change, count);
        quickest = fmin(quickest, level[rounds]);
    }
    for (int i = 0; i < count; i++) {
        for (int round = 0; round < rounds; round++)
            logarithm[i][round] -= level[round] - quickest;
        turns[i]->seconds = exp(cvl_median(logarithm[i], rounds)) / trial->calls;
    }
    return CONVOLO_OK;
}

convolo_status cvl_take_turns(const cvl_request *request, cvl_field *field, double seconds, cvl_turn *turns,
                              int count) {
    cvl_trial trial;
    cvl_turn *ready[CVL_MOST_TURNS];
    int opened = 0, ready_count = 0;
    convolo_status status = cvl_trial_begin(&trial, request, field, seconds);
    for (; opened < count && status == CONVOLO_OK; opened++)
        if (prepare(&trial, &turns[opened]) == CONVOLO_OK)
            ready[ready_count++] = &turns[opened];
        else
            turns[opened] = (cvl_turn){turns[opened].candidate};
    if (status == CONVOLO_OK && ready_count > 0)
        status = run_rounds(&trial, ready, ready_count);
    for (int i = 0; i < opened; i++)
        request->kind->trial->close(&trial, turns[i].candidate);
    cvl_trial_end(&trial);
    return status;
}

/* Enters a trial's candidates in the search. */
#include "tune/measure.h"

#include "core/status.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

static const cvl_trial_steps *steps_of(const cvl_trial *trial) { return trial->request->kind->trial; }

static convolo_status open_candidate(void *trial, int index) { return steps_of(trial)->open(trial, index); }
static void close_candidate(void *trial, int index) { steps_of(trial)->close(trial, index); }
static convolo_status pack(void *trial, int index, double *seconds) { return cvl_time_packing(trial, index, seconds); }

static convolo_status run(void *trial, int index, int repeats, double *seconds) {
    return cvl_time_runs(trial, index, repeats, seconds);
}

static convolo_status check(void *data, int index) {
    cvl_trial *trial = data;
    return steps_of(trial)->check ? steps_of(trial)->check(trial, &trial->field->candidates[index].error) : CONVOLO_OK;
}

static convolo_status search(cvl_trial *trial, double seconds, bool with_teams, cvl_timing *timings,
                             int winners[CVL_USES]) {
    const cvl_request *request = trial->request;
    const cvl_field *field = trial->field;
    for (int i = 0; i < field->count; i++) {
        const cvl_candidate *c = &field->candidates[i];
        const double handicap = cvl_waking_seconds(&c->choice);
        const bool left_out = c->declined || (!with_teams && handicap > 0 && !c->choice.algorithm->fixed_threads);
        timings[i] = (cvl_timing){.cohort = c->cohort,
                                  .predicted = trial->calls * fmax(c->run_seconds - handicap, 1e-9) / c->favour,
                                  .predicted_preparation = c->pack_seconds,
                                  .handicap = handicap,
                                  .unfit = {left_out || c->unfit[0], left_out || c->unfit[1]},
                                  .on_device = c->choice.backend->device == CONVOLO_DEVICE_GPU};
    }
    const cvl_contest contest = {.timings = timings,
                                 .count = field->count,
                                 .use = cvl_use_of(request),
                                 .exhaustive =
                                     request->options->effort == CONVOLO_EXHAUSTIVE || request->kind->times_all,
                                 .seconds = seconds,
                                 .data = trial,
                                 .open = open_candidate,
                                 .prepare = pack,
                                 .run = run,
                                 .check = check,
                                 .close = close_candidate,
                                 .cancelled = request->options->cancelled,
                                 .cancelled_data = request->options->cancelled_data};
    const convolo_status status = cvl_search(&contest, winners);
    for (int i = 0; i < field->count; i++)
        timings[i].seconds /= trial->calls;
    return status;
}

convolo_status cvl_measure(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]) {
    return search(trial, seconds, true, timings, winners);
}

/* ---- On busy cores ---- */

static bool was_timed(const cvl_timing *timing) { return timing->verdict <= CONVOLO_VERDICT_SLOWER; }

#define ODD_SLOWNESS 1.7 /* lower checks the cores after more searches, which takes a few milliseconds */

static bool was_oddly_slow(const cvl_field *field, const cvl_timing *timings, int i) {
    return was_timed(&timings[i]) && timings[i].seconds > ODD_SLOWNESS * field->candidates[i].run_seconds;
}

int cvl_threads_in_doubt(const cvl_field *field, const cvl_timing *timings, cvl_use use, int winner) {
    const int favourite = cvl_field_favourite(field, use);
    const cvl_choice *expected = &field->candidates[favourite].choice;
    const bool is_odd = expected->threads > field->candidates[winner].choice.threads ||
                        was_oddly_slow(field, timings, winner) || was_oddly_slow(field, timings, favourite);
    return cvl_waking_seconds(expected) > 0 && is_odd ? expected->threads : 0;
}

/* The same candidate on one thread, if that was timed; else -1. */
static int lone_twin(const cvl_field *field, const cvl_timing *timings, const cvl_choice *choice) {
    for (int i = 0; i < field->count; i++) {
        const cvl_choice *other = &field->candidates[i].choice;
        if (was_timed(&timings[i]) && other->threads == 1 && other->algorithm == choice->algorithm &&
            memcmp(&other->parameters, &choice->parameters, sizeof choice->parameters) == 0)
            return i;
    }
    return -1;
}

convolo_status cvl_measure_alone(cvl_trial *trial, double seconds, cvl_timing *timings, int winners[CVL_USES]) {
    CVL_TRY(search(trial, seconds, false, timings, winners));
    const cvl_field *field = trial->field;
    for (int i = 0; i < field->count; i++) {
        const cvl_candidate *c = &field->candidates[i];
        const int lone = c->choice.threads > 1 ? lone_twin(field, timings, &c->choice) : -1;
        if (lone < 0)
            continue;
        const double handicap = timings[i].handicap;
        timings[i] = timings[lone];
        timings[i].handicap = handicap;
        timings[i].seconds *= (c->run_seconds - handicap) / field->candidates[lone].run_seconds;
    }
    for (int i = 0; i < field->count; i++)
        for (cvl_use use = 0; use < CVL_USES && was_timed(&timings[i]); use++)
            if (winners[use] >= 0 && cvl_score(&timings[i], use) < cvl_score(&timings[winners[use]], use))
                winners[use] = i;
    for (int i = 0; i < field->count; i++) {
        if (!was_timed(&timings[i]))
            continue;
        const bool won = i == winners[cvl_use_of(trial->request)];
        timings[i].verdict = won ? CONVOLO_VERDICT_CHOSEN : CONVOLO_VERDICT_SLOWER;
        timings[i].reason[0] = '\0';
        cvl_append(timings[i].reason, CVL_REASON_BYTES, "%s", won ? "" : "slower, as far as busy cores let it be told");
    }
    return CONVOLO_OK;
}

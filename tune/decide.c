/* Tries the tuning first, and then the cost model or measuring. */
#include "tune/decide.h"

#include "core/disturbance.h"
#include "core/memory.h"
#include "core/status.h"
#include "tune/key.h"
#include "tune/measure.h"
#include "tune/recall.h"
#include "tune/text.h"

#include <math.h>

#define SEARCHING_SHARE 0.9 /* of the time limit; the rest is for making the winner */
/* A search whose threads lose their cores more often than this, in seconds, did not have the machine to itself. */
#define CALM_SECONDS 0.01

typedef struct decision {
    const cvl_request *request;
    const cvl_policy *policy;
    cvl_findings findings;
} decision;

static cvl_candidate *chosen(const decision *d) { return &d->findings.field.candidates[d->findings.chosen]; }

static convolo_status adopt(const decision *d, cvl_trial *trial) {
    return d->policy->adopt ? d->policy->adopt(d->policy->data, d->request, chosen(d), trial) : CONVOLO_OK;
}

static convolo_status allocate_timings(cvl_findings *f) {
    f->timings = f->timings ? f->timings : cvl_allocate_zeroed((size_t)f->field.count * sizeof *f->timings);
    return f->timings ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

/* ---- From the tuning ---- */

static convolo_status recall(decision *d, const cvl_known *known) {
    cvl_findings *f = &d->findings;
    cvl_result result;
    cvl_choice choice;
    CVL_TRY(cvl_recall(d->request, known, &result, &choice));
    const cvl_winner *winner = &result.winner[cvl_use_of(d->request)];
    cvl_field_start(&f->field, d->request);
    CVL_TRY(cvl_field_add(&f->field, d->request, &choice));
    const convolo_status status = adopt(d, NULL);
    if (status == CONVOLO_OK) {
        f->source = CONVOLO_SOURCE_STORED;
        f->stored_seconds = 1e-9 * (double)winner->nanoseconds;
        f->disturbed = result.disturbed;
        return CONVOLO_OK;
    }
    /* Its GPU may be full, or its library may fail to load. */
    cvl_free(f->field.candidates);
    f->field.candidates = NULL;
    if (status != CONVOLO_UNSUPPORTED && d->request->options->effort == CONVOLO_STORED_ONLY)
        return status;
    return cvl_fail(CONVOLO_NOT_FOUND, "the stored choice of %s cannot be used: %s", winner->algorithm,
                    convolo_last_error());
}

/* ---- By the model ---- */

/* Only making a candidate shows whether a library that it calls accepts it. One that fails yields to the next. */
static convolo_status estimate(decision *d) {
    cvl_findings *f = &d->findings;
    const cvl_use use = cvl_use_of(d->request);
    convolo_status status = CONVOLO_OK;
    while ((f->chosen = cvl_field_favourite(&f->field, use)) >= 0 && (status = adopt(d, NULL)) != CONVOLO_OK) {
        if (status != CONVOLO_UNSUPPORTED && chosen(d)->choice.backend->device == CONVOLO_DEVICE_CPU)
            break;
        CVL_TRY(allocate_timings(f));
        f->timings[f->chosen].verdict = CONVOLO_VERDICT_FAILED;
        cvl_append(f->timings[f->chosen].reason, CVL_REASON_BYTES, "%s", convolo_last_error());
        chosen(d)->unfit[use] = true;
    }
    return status;
}

/* ---- By measuring ---- */

static cvl_winner describe_winner(const cvl_findings *f, int index, cvl_use use) {
    const cvl_candidate *c = &f->field.candidates[index];
    const cvl_timing *timing = &f->timings[index];
    double least = cvl_predicted_seconds(c, use);
    for (const cvl_candidate *other = f->field.candidates; other < f->field.candidates + f->field.count; other++)
        if (!other->declined && !other->unfit[use] && other->choice.backend == c->choice.backend)
            least = fmin(least, cvl_predicted_seconds(other, use));
    cvl_winner winner = {
        .revision = c->choice.algorithm->revision,
        .threads = c->choice.threads,
        .parameters = c->choice.parameters,
        .nanoseconds = llround(1e9 * (timing->seconds + (use == CVL_USE_PLAN ? timing->preparation : 0))),
        .lag_percent = (int)fmin(100 * (cvl_predicted_seconds(c, use) / least - 1), CVL_MOST_LAG_PERCENT),
    };
    cvl_append(winner.algorithm, sizeof winner.algorithm, "%s", c->choice.algorithm->name);
    cvl_device_name(c->choice.backend, winner.device);
    return winner;
}

static convolo_status remember(const decision *d, const int winners[CVL_USES]) {
    const cvl_findings *f = &d->findings;
    cvl_result result = {.effort = d->request->options->effort, .disturbed = f->disturbed};
    for (cvl_use use = 0; use < CVL_USES; use++)
        result.winner[use] = describe_winner(f, winners[use] >= 0 ? winners[use] : f->chosen, use);
    cvl_key_text text;
    const cvl_key key = cvl_key_of(d->request, &text);
    return cvl_tuning_keep(d->request->tuning, &key, &result);
}

static double time_left(const cvl_trial *trial, double seconds) {
    return fmax(trial->deadline - cvl_now(), seconds / 4);
}

/* A search that was disturbed is made again: without teams if the cores are still busy. */
static convolo_status search(decision *d, cvl_trial *trial, double seconds, int winners[CVL_USES]) {
    cvl_findings *f = &d->findings;
    const double start = cvl_now();
    const long preemptions = cvl_preemptions();
    CVL_TRY(cvl_measure(trial, time_left(trial, seconds), f->timings, winners));
    const cvl_use use = cvl_use_of(d->request);
    const cvl_team team =
        cvl_trial_team(d->request->options, cvl_threads_in_doubt(&f->field, f->timings, use, winners[use]));
    if (team.threads == 0)
        return CONVOLO_OK;
    const bool was_calm = (double)(cvl_preemptions() - preemptions) * CALM_SECONDS <= cvl_now() - start;
    f->disturbed = cvl_lacks_cores(&team);
    if (f->disturbed)
        return cvl_measure_alone(trial, time_left(trial, seconds), f->timings, winners);
    return was_calm ? CONVOLO_OK : cvl_measure(trial, time_left(trial, seconds), f->timings, winners);
}

static convolo_status measure(decision *d) {
    const double seconds = SEARCHING_SHARE * cvl_time_limit(d->request->kind, d->request->options);
    d->findings.source = CONVOLO_SOURCE_MEASURED;
    CVL_TRY(allocate_timings(&d->findings));
    cvl_trial trial;
    int winners[CVL_USES] = {0};
    convolo_status status = cvl_trial_begin(&trial, d->request, &d->findings.field, seconds);
    status = status == CONVOLO_OK ? search(d, &trial, seconds, winners) : status;
    d->findings.chosen = winners[cvl_use_of(d->request)];
    status = status == CONVOLO_OK ? remember(d, winners) : status;
    status = status == CONVOLO_OK ? adopt(d, &trial) : status;
    cvl_trial_end(&trial);
    return status;
}

/* ---- The order ---- */

static convolo_status try_resorts(decision *d) {
    cvl_findings *f = &d->findings;
    const convolo_effort effort = d->request->options->effort;
    const bool consults = !d->policy->fresh && !cvl_tuning_is_empty(d->request->tuning);
    cvl_known known;
    if (d->policy->fresh) {
        cvl_append(f->miss, sizeof f->miss, "stored choices were ignored");
    } else if (consults || effort == CONVOLO_STORED_ONLY || d->policy->wants_miss) {
        cvl_look_up(d->request, &known);
        const convolo_status status = recall(d, &known);
        if (status != CONVOLO_NOT_FOUND)
            return status;
        cvl_append(f->miss, sizeof f->miss, "%s", convolo_last_error());
    }
    if (effort == CONVOLO_STORED_ONLY)
        return cvl_fail(CONVOLO_NOT_FOUND, "%s", f->miss);
    CVL_TRY(cvl_field_create(&f->field, d->request, effort != CONVOLO_ESTIMATE));
    if (consults)
        CVL_TRY(cvl_favour_neighbour(d->request, &known, &f->field));
    return effort == CONVOLO_ESTIMATE ? estimate(d) : measure(d);
}

static convolo_status decide(const cvl_request *request, const cvl_policy *policy) {
    decision d = {request, policy, {.source = CONVOLO_SOURCE_ESTIMATED}};
    const double start = cvl_now();
    convolo_status status = try_resorts(&d);
    d.findings.seconds = cvl_now() - start;
    if (status == CONVOLO_OK && policy->report)
        status = policy->report(policy->data, request, &d.findings);
    cvl_free(d.findings.field.candidates);
    cvl_free(d.findings.timings);
    return status;
}

convolo_status cvl_decide(const cvl_request *request, const cvl_policy *policy) {
    convolo_options options = *request->options;
    const bool measures = options.effort == CONVOLO_MEASURE || options.effort == CONVOLO_EXHAUSTIVE;
    if (!measures || request->constraints->threads == 1 || options.executor || cvl_openmp_works())
        return decide(request, policy);
    /* A forked child has no threads to time. Unless a choice is stored, it measures and stores for one. */
    cvl_constraints constraints = *request->constraints;
    cvl_request changed = *request;
    changed.options = &options;
    changed.constraints = &constraints;
    options.effort = CONVOLO_STORED_ONLY;
    const convolo_status status =
        request->options->effort == CONVOLO_MEASURE ? decide(&changed, policy) : CONVOLO_NOT_FOUND;
    if (status != CONVOLO_NOT_FOUND)
        return status;
    options.effort = request->options->effort;
    options.threads = constraints.threads = 1;
    return decide(&changed, policy);
}

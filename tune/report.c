/* Turns the tuner's findings into the public report. */
#include "tune/report.h"

#include "core/memory.h"
#include "tune/key.h"
#include "tune/text.h"

#include <stdlib.h>
#include <string.h>

typedef struct line {
    convolo_candidate shown;
    char parameters[192], reason[CVL_REASON_BYTES];
    double features[CVL_FEATURES];
} line;

struct cvl_decision {
    cvl_decision *next;
    convolo_decision shown;
    cvl_key_text key;
    char miss[sizeof((cvl_findings *)NULL)->miss];
    line lines[];
};

static void describe_parameters(line *l, const cvl_choice *choice) {
    const cvl_algorithm *algorithm = choice->algorithm->adapts ? choice->algorithm->adapts : choice->algorithm;
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        if (algorithm->parameter_names[i])
            cvl_append(l->parameters, sizeof l->parameters, "%s%s=%d", l->parameters[0] ? " " : "",
                       algorithm->parameter_names[i], (int)choice->parameters.value[i]);
}

static void describe_timing(line *l, const cvl_timing *timing, cvl_use use) {
    l->shown.verdict = timing->verdict;
    l->shown.samples = timing->samples;
    if (timing->verdict != CONVOLO_VERDICT_FAILED && timing->samples)
        l->shown.seconds = timing->seconds + (use == CVL_USE_PLAN ? timing->preparation : 0);
    l->shown.pack_seconds = timing->preparation;
    l->shown.spread = timing->spread;
    memcpy(l->reason, timing->reason, sizeof l->reason);
}

static void describe(line *l, const cvl_request *request, const cvl_findings *findings, int index) {
    const cvl_candidate *c = &findings->field.candidates[index];
    const bool is_chosen = index == findings->chosen;
    l->shown = (convolo_candidate){
        .algorithm = c->choice.algorithm->name,
        .verdict = is_chosen ? CONVOLO_VERDICT_CHOSEN : CONVOLO_VERDICT_NOT_TIMED,
        .threads = c->choice.threads,
        .seconds = findings->stored_seconds,
        .predicted_seconds = cvl_predicted_seconds(c, cvl_use_of(request)),
        .error = c->error,
        .workspace_bytes = c->estimate.workspace_bytes,
        .packed_bytes = c->estimate.packed_bytes,
        .disturbed = is_chosen && findings->disturbed,
    };
    if (c->declined) {
        l->shown.verdict = CONVOLO_VERDICT_DECLINED;
        cvl_append(l->reason, sizeof l->reason, "%s", c->declined);
        return;
    }
    cvl_cost_features(&findings->field.model, &c->choice, &c->estimate, l->features);
    l->shown.feature_count = CVL_FEATURES;
    describe_parameters(l, &c->choice);
    const cvl_timing *timing = findings->timings ? &findings->timings[index] : NULL;
    if (timing && (findings->source == CONVOLO_SOURCE_MEASURED || timing->verdict == CONVOLO_VERDICT_FAILED))
        describe_timing(l, timing, cvl_use_of(request));
    else if (!is_chosen)
        cvl_append(l->reason, sizeof l->reason, "%s",
                   findings->field.candidates[findings->chosen].favour > c->favour
                       ? "a neighbouring shape was measured, and its winner is preferred"
                       : "predicted to be slower");
}

static int by_merit(const void *left, const void *right) {
    const convolo_candidate *a = &((const line *)left)->shown, *b = &((const line *)right)->shown;
    if (a->verdict != b->verdict)
        return (int)a->verdict - (int)b->verdict;
    double difference =
        a->seconds != b->seconds ? a->seconds - b->seconds : a->predicted_seconds - b->predicted_seconds;
    return difference != 0 ? (difference > 0) - (difference < 0) : strcmp(a->algorithm, b->algorithm);
}

cvl_decision *cvl_decision_create(const cvl_request *request, const cvl_findings *findings) {
    int count = findings->field.count;
    cvl_decision *d = cvl_allocate_zeroed(sizeof *d + (size_t)count * sizeof *d->lines);
    if (!d)
        return NULL;
    memcpy(d->miss, findings->miss, sizeof d->miss);
    d->shown = (convolo_decision){.problem = cvl_key_of(request, &d->key).problem,
                                  .miss = d->miss,
                                  .source = findings->source,
                                  .candidate_count = count,
                                  .seconds = findings->seconds};
    for (int i = 0; i < count; i++)
        describe(&d->lines[i], request, findings, i);
    qsort(d->lines, (size_t)count, sizeof *d->lines, by_merit);
    for (line *l = d->lines; l < d->lines + count; l++) {
        l->shown.parameters = l->parameters;
        l->shown.reason = l->reason;
        l->shown.features = l->features;
    }
    return d;
}

const convolo_candidate *cvl_decision_candidate(const cvl_decision *d, int index) {
    return d && index >= 0 && index < d->shown.candidate_count ? &d->lines[index].shown : NULL;
}

convolo_status cvl_report_add(convolo_report *report, const cvl_request *request, const cvl_findings *findings) {
    cvl_decision **last = &report->first;
    while (*last)
        last = &(*last)->next;
    *last = cvl_decision_create(request, findings);
    return *last ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

void convolo_report_destroy(convolo_report *report) {
    while (report && report->first) {
        cvl_decision *next = report->first->next;
        cvl_free(report->first);
        report->first = next;
    }
    cvl_free(report);
}

static const cvl_decision *find_decision(const convolo_report *report, int index) {
    const cvl_decision *d = report && index >= 0 ? report->first : NULL;
    for (; d && index > 0; index--)
        d = d->next;
    return d;
}

const convolo_decision *convolo_report_decision(const convolo_report *report, int decision) {
    const cvl_decision *d = find_decision(report, decision);
    return d ? &d->shown : NULL;
}

const convolo_candidate *convolo_report_candidate(const convolo_report *report, int decision, int index) {
    return cvl_decision_candidate(find_decision(report, decision), index);
}

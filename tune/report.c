/* Turns the tuner's findings into the public report. */
#include "tune/report.h"

#include "core/memory.h"
#include "tune/cost.h"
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

static void describe_timing(line *l, const cvl_measurement *measurement, int index, cvl_use use) {
    const cvl_entrant *entrant = &measurement->entrants[index];
    l->shown.verdict = entrant->verdict;
    l->shown.samples = entrant->samples;
    l->shown.seconds = entrant->seconds + (use == CVL_USE_PLAN && entrant->samples ? entrant->preparation : 0);
    l->shown.pack_seconds = entrant->preparation;
    l->shown.spread = entrant->spread;
    l->shown.error = measurement->errors[index];
    memcpy(l->reason, entrant->reason, sizeof l->reason);
}

static void describe(line *l, const cvl_request *request, const cvl_findings *findings, int index) {
    const cvl_member *member = &findings->field.members[index];
    cvl_use use = cvl_use_of(request);
    l->shown = (convolo_candidate){
        .algorithm = member->choice.algorithm->name,
        .verdict = index == findings->chosen ? CONVOLO_VERDICT_CHOSEN : CONVOLO_VERDICT_NOT_TIMED,
        .threads = member->choice.threads,
        .seconds = findings->stored_seconds,
        .predicted_seconds = member->run_seconds + (use == CVL_USE_PLAN ? member->pack_seconds : 0),
        .error = -1,
        .workspace_bytes = member->estimate.workspace_bytes,
        .packed_bytes = member->estimate.packed_bytes,
    };
    if (member->declined) {
        l->shown.verdict = CONVOLO_VERDICT_DECLINED;
        cvl_append(l->reason, sizeof l->reason, "%s", member->declined);
        return;
    }
    cvl_cost_model model;
    cvl_cost_model_create(&model, request->problem);
    cvl_cost_features(&model, &member->choice, &member->estimate, l->features);
    l->shown.feature_count = CVL_FEATURES;
    describe_parameters(l, &member->choice);
    if (findings->source == CONVOLO_SOURCE_MEASURED)
        describe_timing(l, &findings->measurement, index, use);
    else if (index != findings->chosen)
        cvl_append(l->reason, sizeof l->reason, "predicted to be slower");
}

static int by_merit(const void *left, const void *right) {
    const convolo_candidate *a = &((const line *)left)->shown, *b = &((const line *)right)->shown;
    if (a->verdict != b->verdict)
        return (int)a->verdict - (int)b->verdict;
    double difference =
        a->seconds != b->seconds ? a->seconds - b->seconds : a->predicted_seconds - b->predicted_seconds;
    return difference != 0 ? (difference > 0) - (difference < 0) : strcmp(a->algorithm, b->algorithm);
}

convolo_status cvl_report_add(convolo_report *report, const cvl_request *request, const cvl_findings *findings) {
    int count = findings->field.count;
    cvl_decision *d = cvl_allocate_zeroed(sizeof *d + (size_t)count * sizeof *d->lines);
    if (!d)
        return CONVOLO_OUT_OF_MEMORY;
    memcpy(d->miss, findings->miss, sizeof d->miss);
    d->shown = (convolo_decision){.problem = cvl_convolution_key(request, &d->key).problem,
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
    cvl_decision **last = &report->first;
    while (*last)
        last = &(*last)->next;
    *last = d;
    return CONVOLO_OK;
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
    const cvl_decision *d = find_decision(report, decision);
    return d && index >= 0 && index < d->shown.candidate_count ? &d->lines[index].shown : NULL;
}

/* Has the tuner choose for convolutions, and lets a report watch it. */
#include "api/choose.h"

#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "tune/convolution.h"
#include "tune/recall.h"
#include "tune/report.h"
#include "tune/text.h"

#define LEARNING_SHARE 0.1 /* of the time for measuring, that FFTW's planner gets for the winner */

static _Thread_local convolo_report *watcher;

const char *convolo_algorithm_name(int index) {
    for (int b = 0; b < CVL_BACKENDS && index >= 0; b++)
        for (int i = 0; cvl_backends[b]->algorithm(i); i++)
            if (index-- == 0)
                return cvl_backends[b]->algorithm(i)->name;
    return NULL;
}

static bool follows_hint(const cvl_request *request, const cvl_hint *hint, cvl_choice *choice) {
    cvl_winner winner = {.revision = hint->revision, .threads = hint->threads, .parameters = hint->parameters};
    cvl_append(winner.algorithm, sizeof winner.algorithm, "%.*s", (int)sizeof hint->algorithm, hint->algorithm);
    return cvl_validate_winner(request, &winner, choice) == CONVOLO_OK;
}

/* Candidates race on FFTW's estimated plans, which are quick to make. Only a measured winner's are worth measuring. */
static convolo_status create_instance(void *data, const cvl_request *request, cvl_candidate *candidate,
                                      cvl_trial *trial) {
    if (!trial)
        return cvl_instance_create(data, request->problem, request->constraints, &candidate->choice);
    cvl_trial_end(trial);
    cvl_begin_learning(request->options, LEARNING_SHARE * cvl_time_limit(request->kind, request->options));
    convolo_status status = cvl_instance_create(data, request->problem, request->constraints, &candidate->choice);
    return cvl_end_learning(request->tuning, status);
}

static convolo_status tell_watcher(void *data, const cvl_request *request, const cvl_findings *findings) {
    (void)data;
    return watcher ? cvl_report_add(watcher, request, findings) : CONVOLO_OK;
}

convolo_status cvl_choose(const cvl_problem *problem, const convolo_options *options,
                          const cvl_constraints *constraints, const cvl_hint *hint, cvl_instance **instance) {
    const cvl_request request = cvl_request_of(&cvl_convolutions, problem, options, constraints);
    cvl_choice choice;
    if (hint && follows_hint(&request, hint, &choice)) {
        convolo_status status = cvl_instance_create(instance, problem, constraints, &choice);
        if (status == CONVOLO_OK || (status != CONVOLO_UNSUPPORTED && choice.backend->device == CONVOLO_DEVICE_CPU))
            return status;
    }
    const cvl_policy policy = {watcher && (watcher->flags & CONVOLO_REPORT_FRESH), watcher, create_instance,
                               tell_watcher, (void *)instance};
    *instance = NULL;
    CVL_TRY(cvl_apply_wisdom(request.tuning));
    convolo_status status = cvl_decide(&request, &policy);
    if (status != CONVOLO_OK) {
        cvl_instance_destroy(*instance);
        *instance = NULL;
    }
    return status;
}

convolo_status cvl_applicable_algorithm(const cvl_problem *problem, const convolo_options *options,
                                        const cvl_constraints *constraints, int index, const char **name) {
    const cvl_request request = cvl_request_of(&cvl_convolutions, problem, options, constraints);
    cvl_field field;
    *name = NULL;
    convolo_status status = cvl_field_create(&field, &request, true);
    const cvl_algorithm *previous = NULL;
    for (int i = 0; i < field.count; i++) {
        const cvl_candidate *c = &field.candidates[i];
        if (!c->declined && !c->unfit[cvl_use_of(&request)] && c->choice.algorithm != previous) {
            previous = c->choice.algorithm;
            if (index-- == 0)
                *name = previous->name;
        }
    }
    cvl_free(field.candidates);
    return status == CONVOLO_UNSUPPORTED || status == CONVOLO_DEVICE_ERROR ? CONVOLO_OK : status;
}

convolo_report *cvl_watch_choices(convolo_report *report) {
    convolo_report *previous = watcher;
    watcher = report;
    return previous;
}

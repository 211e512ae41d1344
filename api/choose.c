/* Hands the back ends to the tuner, and lets a report watch it. */
#include "api/choose.h"

#include "api/options.h"
#include "api/program.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/backend.h"
#include "gpu/backend.h"
#include "tune/decide.h"
#include "tune/text.h"

#define MEASURE_SECONDS 2.0
#define EXHAUSTIVE_SECONDS 60.0
#define LEARNING_SHARE 0.1 /* of that time, left for FFTW's planner and for creating the winner */

const cvl_backend *const cvl_backends[CVL_BACKENDS] = {&cvl_cpu_backend, &cvl_gpu_backend};

/* Set while this thread plans on behalf of convolo_report_create. */
static _Thread_local convolo_report *watcher;

const char *convolo_algorithm_name(int index) {
    for (int b = 0; b < CVL_BACKENDS && index >= 0; b++)
        for (int i = 0; cvl_backends[b]->algorithm(i); i++)
            if (index-- == 0)
                return cvl_backends[b]->algorithm(i)->name;
    return NULL;
}

double cvl_time_limit(const convolo_options *options) {
    if (options->time_limit > 0)
        return options->time_limit;
    return options->effort == CONVOLO_EXHAUSTIVE ? EXHAUSTIVE_SECONDS : MEASURE_SECONDS;
}

static bool follows_hint(const cvl_request *request, const cvl_hint *hint, cvl_choice *choice) {
    cvl_winner winner = {.revision = hint->revision, .threads = hint->threads, .parameters = hint->parameters};
    cvl_append(winner.algorithm, sizeof winner.algorithm, "%.*s", (int)sizeof hint->algorithm, hint->algorithm);
    return cvl_validate_winner(request, &winner, choice) == CONVOLO_OK;
}

/* Only building a GPU candidate shows whether NVIDIA's libraries accept it. One that fails yields to the next. */
static convolo_status create_favourite(const cvl_request *request, cvl_findings *findings, cvl_instance **instance) {
    for (;;) {
        cvl_member *member = &findings->field.members[findings->chosen];
        convolo_status status = cvl_instance_create(instance, request->problem, request->constraints, &member->choice);
        if (status == CONVOLO_OK || member->choice.backend->device == CONVOLO_DEVICE_CPU)
            return status;
        member->declined = "it failed to build";
        int next = cvl_field_favourite(&findings->field, cvl_use_of(request));
        if (next < 0)
            return status;
        findings->chosen = next;
    }
}

static convolo_status consult_tuner(const cvl_request *request, bool fresh, cvl_findings *findings,
                                    cvl_instance **instance) {
    convolo_report *report = watcher;
    double seconds = cvl_time_limit(request->options);
    cvl_policy policy = {.tuning = cvl_tuning_or_default(request->options->tuning),
                         .fresh = fresh,
                         .wants_miss = report != NULL,
                         .seconds = seconds * (1 - LEARNING_SHARE)};
    CVL_TRY(cvl_apply_wisdom(policy.tuning));
    CVL_TRY(cvl_decide(request, &policy, findings));
    if (findings->source == CONVOLO_SOURCE_ESTIMATED) {
        CVL_TRY(create_favourite(request, findings, instance));
        convolo_status status = report ? cvl_report_add(report, request, findings) : CONVOLO_OK;
        if (status != CONVOLO_OK) {
            cvl_instance_destroy(*instance);
            *instance = NULL;
        }
        return status;
    }
    if (report)
        CVL_TRY(cvl_report_add(report, request, findings));
    const cvl_choice *choice = &findings->field.members[findings->chosen].choice;
    if (findings->source == CONVOLO_SOURCE_MEASURED)
        return cvl_create_learning(instance, request, choice, policy.tuning, seconds * LEARNING_SHARE);
    return cvl_instance_create(instance, request->problem, request->constraints, choice);
}

static convolo_status choose(const cvl_request *request, cvl_instance **instance) {
    cvl_findings findings = {0};
    convolo_status status =
        consult_tuner(request, watcher && (watcher->flags & CONVOLO_REPORT_FRESH), &findings, instance);
    /* A stored choice's GPU may be full. A library that fails to load declines from then on. */
    bool worth_another =
        findings.source == CONVOLO_SOURCE_STORED ||
        (findings.source == CONVOLO_SOURCE_ESTIMATED && findings.field.count > 0 && status == CONVOLO_UNSUPPORTED);
    if (status != CONVOLO_OK && worth_another && request->options->effort != CONVOLO_STORED_ONLY && !watcher) {
        cvl_findings_release(&findings);
        findings = (cvl_findings){0};
        status = consult_tuner(request, true, &findings, instance);
    }
    cvl_findings_release(&findings);
    return status;
}

convolo_status cvl_choose(const cvl_problem *problem, const convolo_options *options,
                          const cvl_constraints *constraints, const cvl_hint *hint, cvl_instance **instance) {
    cvl_request request = {problem, constraints, options, cvl_backends};
    cvl_choice choice;
    if (hint && follows_hint(&request, hint, &choice)) {
        convolo_status status = cvl_instance_create(instance, problem, constraints, &choice);
        if (status == CONVOLO_OK || (status != CONVOLO_UNSUPPORTED && choice.backend == &cvl_cpu_backend))
            return status;
    }
    if (!cvl_would_time_absent_threads(options))
        return choose(&request, instance);
    convolo_options stored = *options, alone = *options;
    cvl_constraints one_thread = *constraints;
    stored.effort = CONVOLO_STORED_ONLY;
    alone.threads = one_thread.threads = 1;
    if (options->effort == CONVOLO_MEASURE &&
        choose(&(cvl_request){problem, constraints, &stored, cvl_backends}, instance) == CONVOLO_OK)
        return CONVOLO_OK;
    return choose(&(cvl_request){problem, &one_thread, &alone, cvl_backends}, instance);
}

convolo_status cvl_applicable_algorithm(const cvl_problem *problem, const convolo_options *options,
                                        const cvl_constraints *constraints, int index, const char **name) {
    cvl_request request = {problem, constraints, options, cvl_backends};
    cvl_field field;
    *name = NULL;
    convolo_status status = cvl_field_create(&field, &request, true);
    const cvl_algorithm *previous = NULL;
    for (int i = 0; i < field.count; i++) {
        const cvl_member *member = &field.members[i];
        if (!member->declined && !member->unfit[cvl_use_of(&request)] && member->choice.algorithm != previous) {
            previous = member->choice.algorithm;
            if (index-- == 0)
                *name = previous->name;
        }
    }
    cvl_free(field.members);
    return status == CONVOLO_UNSUPPORTED || status == CONVOLO_DEVICE_ERROR ? CONVOLO_OK : status;
}

convolo_status convolo_report_create(convolo_report **report, const convolo_problem *problem,
                                     const convolo_options *options, unsigned flags) {
    CVL_REQUIRE(report);
    *report = NULL;
    CVL_REQUIRE(problem);
    if (flags & ~(unsigned)(CONVOLO_REPORT_PLAN | CONVOLO_REPORT_FRESH))
        return cvl_invalid("flags is %u, which has unknown bits", flags);
    convolo_report *made = cvl_allocate_zeroed(sizeof *made), *outer = watcher;
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->flags = flags;
    cvl_program program;
    watcher = made;
    convolo_status status = cvl_program_create(&program, problem, options, !(flags & CONVOLO_REPORT_PLAN), NULL);
    watcher = outer;
    cvl_program_destroy(&program);
    if (status == CONVOLO_OK)
        *report = made;
    else
        convolo_report_destroy(made);
    return status;
}

/* The order of the tuner's resorts. */
#include "tune/decide.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/cost.h"
#include "tune/key.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

convolo_status cvl_validate_winner(const cvl_request *request, const cvl_winner *winner, cvl_choice *choice) {
    *choice = (cvl_choice){.parameters = winner->parameters, .threads = winner->threads};
    choice->algorithm = cvl_find_algorithm(request->backends, winner->algorithm, &choice->backend);
    if (!choice->algorithm)
        return cvl_fail(CONVOLO_NOT_FOUND, "the stored algorithm \"%s\" is unknown to this build", winner->algorithm);
    if (choice->algorithm->revision != winner->revision)
        return cvl_fail(CONVOLO_NOT_FOUND, "the stored choice is for revision %d of %s, which is now at %d",
                        winner->revision, winner->algorithm, choice->algorithm->revision);
    const char *objection = cvl_choice_objection(request, choice);
    if (objection)
        return cvl_fail(CONVOLO_NOT_FOUND, "the stored choice of %s cannot be used: %s", winner->algorithm, objection);
    if (winner->device[0]) {
        char device[CVL_MODEL_BYTES];
        cvl_device_name(choice->backend, device);
        if (strcmp(device, winner->device) != 0)
            return cvl_fail(CONVOLO_NOT_FOUND, "the stored choice is for another GPU (%s)", winner->device);
    }
    return CONVOLO_OK;
}

/* The entry for the request, but with these of alpha and the clamp. */
static convolo_status find_winner(const cvl_request *request, const cvl_policy *policy, unsigned parts,
                                  cvl_winner *winner, cvl_choice *choice) {
    cvl_problem problem = *request->problem;
    cvl_request variant = *request;
    problem.epilogue.alpha[0] = parts & CVL_SCALES_SUM ? 2 : 1;
    problem.epilogue.alpha[1] = 0;
    problem.epilogue.low = parts & CVL_CLAMPS ? 0 : -INFINITY;
    problem.epilogue.high = INFINITY;
    variant.problem = &problem;
    cvl_key_text text;
    cvl_key key = cvl_convolution_key(&variant, &text);
    cvl_result result;
    CVL_TRY(cvl_tuning_find(policy->tuning, &key, request->options->effort, &result));
    *winner = result.winner[cvl_use_of(request)];
    return cvl_validate_winner(request, winner, choice);
}

/* Alpha and the clamp only rule some candidates out. So an entry without them serves where its winner still applies,
   and one with them is better than an estimate. */
static convolo_status find_any_winner(const cvl_request *request, const cvl_policy *policy, cvl_winner *winner,
                                      cvl_choice *choice) {
    static const unsigned variants[] = {0, CVL_CLAMPS, CVL_SCALES_SUM, CVL_CLAMPS | CVL_SCALES_SUM};
    const unsigned own = cvl_epilogue_parts(&request->problem->epilogue) & (CVL_CLAMPS | CVL_SCALES_SUM);
    const bool may_measure =
        request->options->effort == CONVOLO_MEASURE || request->options->effort == CONVOLO_EXHAUSTIVE;
    convolo_status status = find_winner(request, policy, own, winner, choice);
    for (int i = 0; i < CVL_COUNT(variants) && status == CONVOLO_NOT_FOUND; i++)
        if (variants[i] != own && !(may_measure && (variants[i] & ~own)))
            status = find_winner(request, policy, variants[i], winner, choice);
    /* The reason for a miss is that of the problem's own key. */
    return status == CONVOLO_NOT_FOUND ? find_winner(request, policy, own, winner, choice) : status;
}

static convolo_status recall(const cvl_request *request, const cvl_policy *policy, cvl_findings *findings) {
    cvl_winner winner;
    cvl_member member = {0};
    CVL_TRY(find_any_winner(request, policy, &winner, &member.choice));

    cvl_cost_model model;
    cvl_cost_model_create(&model, request->problem);
    cvl_cost_model_select(&model, member.choice.algorithm);
    member.estimate = cvl_estimate_choice(request->problem, request->constraints, &member.choice);
    cvl_predict(&model, &member.choice, &member.estimate, &member.run_seconds, &member.pack_seconds);
    findings->field = (cvl_field){.members = cvl_allocate(sizeof member), .count = 1, .capacity = 1};
    if (!findings->field.members)
        return CONVOLO_OUT_OF_MEMORY;
    findings->field.members[0] = member;
    findings->source = CONVOLO_SOURCE_STORED;
    findings->stored_seconds = 1e-9 * (double)winner.nanoseconds;
    return CONVOLO_OK;
}

static cvl_winner describe_winner(const cvl_findings *findings, cvl_use use) {
    const int *winners = findings->measurement.winners;
    int index = winners[use] >= 0 ? winners[use] : findings->chosen;
    const cvl_choice *choice = &findings->field.members[index].choice;
    const cvl_entrant *entrant = &findings->measurement.entrants[index];
    cvl_winner winner = {
        .revision = choice->algorithm->revision,
        .threads = choice->threads,
        .parameters = choice->parameters,
        .nanoseconds = llround(1e9 * (entrant->seconds + (use == CVL_USE_PLAN ? entrant->preparation : 0))),
    };
    cvl_append(winner.algorithm, sizeof winner.algorithm, "%s", choice->algorithm->name);
    cvl_device_name(choice->backend, winner.device);
    return winner;
}

static convolo_status measure(const cvl_request *request, const cvl_policy *policy, cvl_findings *findings) {
    findings->source = CONVOLO_SOURCE_MEASURED;
    CVL_TRY(cvl_field_create(&findings->field, request, true));
    CVL_TRY(cvl_measure(request, &findings->field, policy->seconds, &findings->measurement));
    findings->chosen = findings->measurement.winners[cvl_use_of(request)];
    cvl_result result = {.effort = request->options->effort};
    for (cvl_use use = 0; use < CVL_USES; use++)
        result.winner[use] = describe_winner(findings, use);
    cvl_key_text text;
    cvl_key key = cvl_convolution_key(request, &text);
    return cvl_tuning_keep(policy->tuning, &key, &result);
}

static convolo_status decide(const cvl_request *request, const cvl_policy *policy, cvl_findings *findings) {
    convolo_effort effort = request->options->effort;
    if (policy->fresh) {
        cvl_append(findings->miss, sizeof findings->miss, "stored choices were ignored");
    } else if (effort == CONVOLO_STORED_ONLY || policy->wants_miss || !cvl_tuning_is_empty(policy->tuning)) {
        convolo_status status = recall(request, policy, findings);
        if (status != CONVOLO_NOT_FOUND)
            return status;
        cvl_append(findings->miss, sizeof findings->miss, "%s", convolo_last_error());
    }
    if (effort == CONVOLO_STORED_ONLY)
        return cvl_fail(CONVOLO_NOT_FOUND, "%s", findings->miss);
    if (effort != CONVOLO_ESTIMATE)
        return measure(request, policy, findings);
    CVL_TRY(cvl_field_create(&findings->field, request, false));
    findings->chosen = cvl_field_favourite(&findings->field, cvl_use_of(request));
    return CONVOLO_OK;
}

convolo_status cvl_decide(const cvl_request *request, const cvl_policy *policy, cvl_findings *findings) {
    *findings = (cvl_findings){.source = CONVOLO_SOURCE_ESTIMATED};
    double start = cvl_now();
    convolo_status status = decide(request, policy, findings);
    findings->seconds = cvl_now() - start;
    return status;
}

void cvl_findings_release(cvl_findings *findings) {
    cvl_free(findings->field.members);
    cvl_measurement_release(&findings->measurement);
}

/* Entries come from files, so each is only a hint until it has been checked against the request. */
#include "tune/recall.h"

#include "core/status.h"

#include <math.h>
#include <string.h>

/* A neighbour's winner is taken even where, with the model's known error removed, it seems this much slower. */
#define NEIGHBOURS_MARGIN 1.15
#define HALF_TRUSTED_DISTANCE 4. /* in doublings: higher carries a winner further */

convolo_status cvl_validate_winner(const cvl_request *request, const cvl_winner *winner, cvl_choice *choice) {
    *choice = (cvl_choice){.parameters = winner->parameters, .threads = winner->threads};
    choice->algorithm = cvl_find_algorithm(request->kind, request->backends, winner->algorithm, &choice->backend);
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

void cvl_look_up(const cvl_request *request, cvl_known *known) {
    known->key = cvl_key_of(request, &known->text);
    known->count = cvl_tuning_relatives(request->tuning, &known->key, known->relatives);
}

/* Whether an entry may stand for the problem's own. One that was measured with fewer parts of the epilogue (alpha, the
   clamp) always may. One with more may only where the alternative is an estimate. */
static bool is_hit(const cvl_relative *relative, convolo_effort effort) {
    const bool may_measure = effort == CONVOLO_MEASURE || effort == CONVOLO_EXHAUSTIVE;
    return relative->kinship.is_twin && !(may_measure && relative->kinship.more_parts > 0) &&
           (effort != CONVOLO_EXHAUSTIVE || relative->result.effort == CONVOLO_EXHAUSTIVE);
}

convolo_status cvl_recall(const cvl_request *request, const cvl_known *known, cvl_result *result, cvl_choice *choice) {
    const cvl_winner *winner = &result->winner[cvl_use_of(request)];
    for (int i = 0; i < known->count; i++) {
        *result = known->relatives[i].result;
        if (is_hit(&known->relatives[i], request->options->effort) &&
            cvl_validate_winner(request, winner, choice) == CONVOLO_OK)
            return CONVOLO_OK;
    }
    /* The reason for a miss is that of the problem's own key. */
    CVL_TRY(cvl_tuning_find(request->tuning, &known->key, request->options->effort, result));
    return cvl_validate_winner(request, winner, choice);
}

static bool has_parameters(const cvl_candidate *c, const cvl_winner *winner) {
    return memcmp(&c->choice.parameters, &winner->parameters, sizeof winner->parameters) == 0;
}

static bool is_of_algorithm(const cvl_candidate *c, const cvl_winner *winner, cvl_use use) {
    return !c->declined && !c->unfit[use] && c->choice.algorithm->revision == winner->revision &&
           strcmp(c->choice.algorithm->name, winner->algorithm) == 0;
}

/* The model was wrong about the winner by its lag, and probably is so here too. Where the winner's parameters do not
   suit this shape, its whole algorithm inherits that. */
static convolo_status favour(const cvl_request *request, cvl_field *field, const cvl_winner *winner, double trust) {
    const cvl_use use = cvl_use_of(request);
    bool has_algorithm = false, has_twin = false;
    for (const cvl_candidate *c = field->candidates; c < field->candidates + field->count; c++) {
        has_algorithm |= is_of_algorithm(c, winner, use);
        has_twin |= is_of_algorithm(c, winner, use) && has_parameters(c, winner);
    }
    if (!has_algorithm)
        return CONVOLO_NOT_FOUND;
    cvl_choice choice;
    if (!has_twin && cvl_validate_winner(request, winner, &choice) == CONVOLO_OK) {
        CVL_TRY(cvl_field_add(field, request, &choice));
        field->candidates[field->count - 1].unfit[!use] = true;
        has_twin = true;
    }
    const double lag = 1 + winner->lag_percent / 100.;
    for (cvl_candidate *c = field->candidates; c < field->candidates + field->count; c++)
        if (is_of_algorithm(c, winner, use) && (!has_twin || has_parameters(c, winner)))
            c->favour = pow(NEIGHBOURS_MARGIN * (c->choice.threads == winner->threads ? lag : 1), trust);
    return CONVOLO_OK;
}

convolo_status cvl_favour_neighbour(const cvl_request *request, const cvl_known *known, cvl_field *field) {
    convolo_status status = CONVOLO_NOT_FOUND;
    for (int i = 0; i < known->count && status == CONVOLO_NOT_FOUND; i++) {
        const double far = known->relatives[i].kinship.distance / HALF_TRUSTED_DISTANCE;
        status = favour(request, field, &known->relatives[i].result.winner[cvl_use_of(request)], 1 / (1 + far * far));
    }
    return status == CONVOLO_NOT_FOUND ? CONVOLO_OK : status;
}

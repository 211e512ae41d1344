/* Chooses between the two ways to upsample. */
#include "api/upsampling.h"

#include "api/tuning.h"
#include "core/lowering.h"
#include "core/memory.h"
#include "core/phases.h"
#include "core/status.h"
#include "tune/field.h"

#include <math.h>
#include <string.h>

typedef struct way {
    const cvl_algorithm *algorithm; /* NULL: none serves it */
    double seconds;
} way;

static convolo_status predict(const cvl_problem *problem, const convolo_options *options,
                              const cvl_constraints *constraints, way *best) {
    const cvl_request request = {problem, constraints, options, cvl_backends};
    cvl_field field;
    convolo_status status = cvl_field_create(&field, &request, false);
    *best = (way){NULL, INFINITY};
    if (status != CONVOLO_OK)
        return status == CONVOLO_OUT_OF_MEMORY ? status : CONVOLO_OK;
    const cvl_member *member = &field.members[cvl_field_favourite(&field, cvl_use_of(&request))];
    *best =
        (way){member->choice.algorithm, member->run_seconds + (constraints->weights_reused ? 0 : member->pack_seconds)};
    cvl_free(field.members);
    return CONVOLO_OK;
}

convolo_status cvl_choose_upsampling(const cvl_problem *problem, const convolo_options *options,
                                     const cvl_constraints *constraints, const cvl_hint *hint, bool *by_phases) {
    *by_phases = cvl_needs(problem) & CVL_NEEDS_STUFFING;
    if (!*by_phases)
        return CONVOLO_OK;
    cvl_problem all = *problem;
    all.batch = cvl_max(all.batch, 1);
    way whole, each;
    CVL_TRY(predict(&all, options, constraints, &whole));
    if (!whole.algorithm)
        return CONVOLO_OK;
    const cvl_problem phase = cvl_largest_phase(&all);
    const double phases = cvl_phase_count(&all);
    CVL_TRY(predict(&phase, options, constraints, &each));
    if (!each.algorithm || each.algorithm == whole.algorithm || phases > CVL_MAX_STEPS)
        *by_phases = false;
    else if (hint)
        *by_phases = strncmp(hint->algorithm, whole.algorithm->name, sizeof hint->algorithm) != 0;
    else
        *by_phases = each.seconds * phases < whole.seconds;
    return CONVOLO_OK;
}

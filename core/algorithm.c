/* What all algorithms share: listing candidates, and an instance's life. */
#include "core/algorithm.h"

#include "core/memory.h"
#include "core/status.h"

#include <string.h>

void cvl_offer(cvl_offers *list, cvl_parameters parameters) {
    for (int i = 0; i < list->count; i++)
        if (memcmp(&list->parameters[i], &parameters, sizeof parameters) == 0)
            return;
    if (list->count < CVL_MAX_OFFERS)
        list->parameters[list->count++] = parameters;
}

unsigned cvl_unmet_needs(const cvl_algorithm *algorithm, const cvl_problem *problem) {
    /* Direct sums of whole numbers are exact as far as a double reaches, which is not as far as 64-bit integers. */
    bool is_exact = !algorithm->spreads_round_off && !cvl_stores_long_sums(problem);
    return cvl_needs(problem) & ~(algorithm->serves | (is_exact ? CVL_NEEDS_EXACT : 0));
}

static bool is_adapted(const cvl_algorithm *algorithm, const cvl_problem *problem) {
    return algorithm->adapts || cvl_unmet_needs(algorithm, problem);
}

static const cvl_algorithm *code_of(const cvl_choice *choice, const cvl_problem *problem) {
    return is_adapted(choice->algorithm, problem) ? &choice->backend->adapter->code : choice->algorithm;
}

static const char *name_need(unsigned needs) {
    static const char *const reasons[] = {"serves no storage type or fill value",
                                          "serves no storage type, scale, residual or activation",
                                          "cannot skip NaN",
                                          "serves no exact sums",
                                          "serves no separable kernel",
                                          "serves no rank above 3",
                                          "does not upsample",
                                          "does not sum in order"};
    return reasons[__builtin_ctz(needs)];
}

const char *cvl_list_offers(const cvl_backend *backend, const cvl_algorithm *algorithm, const cvl_problem *problem,
                            const cvl_constraints *constraints, cvl_offers *list) {
    list->count = 0;
    if (algorithm->operation != problem->operation)
        return algorithm->operation == CONVOLO_FORWARD ? "computes no weight gradients"
                                                       : "computes only weight gradients";
    if (algorithm->spreads_round_off && constraints->direct_only)
        return "spreads round-off across a tile, which direct_only excludes";
    unsigned refused =
        cvl_unmet_needs(algorithm, problem) & (backend->adapter ? CVL_NEEDS_STUFFING | CVL_NEEDS_ORDER : ~0U);
    if (refused)
        return name_need(refused);
    const char *reason = backend->adapter && is_adapted(algorithm, problem)
                             ? backend->adapter->candidates(algorithm, problem, constraints, list)
                             : algorithm->candidates(problem, constraints, list);
    if (reason)
        list->count = 0;
    return reason || list->count > 0 ? reason : "has no candidate for this shape";
}

cvl_estimate cvl_estimate_choice(const cvl_problem *problem, const cvl_constraints *constraints,
                                 const cvl_choice *choice) {
    cvl_estimate estimate = {0};
    code_of(choice, problem)->estimate(problem, constraints, choice, &estimate);
    estimate.tasks = cvl_max(estimate.tasks, 1);
    estimate.workspace_bytes = cvl_bytes((double)estimate.workspace_bytes, 1);
    estimate.guard_bytes = cvl_bytes((double)estimate.guard_bytes, 1);
    estimate.packed_bytes = cvl_bytes((double)estimate.packed_bytes, 1);
    return estimate;
}

bool cvl_estimate_fits(const cvl_estimate *estimate, const cvl_constraints *constraints) {
    size_t bytes = estimate->workspace_bytes + estimate->packed_bytes + CVL_ALIGNMENT;
    return bytes < CVL_TOO_MANY_BYTES && (bytes <= constraints->workspace_limit || bytes == CVL_ALIGNMENT);
}

uint64_t cvl_digest(const void *bytes, size_t size) {
    uint64_t digest = size;
    for (size_t at = 0; at < size; at += sizeof digest) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + at, size - at < sizeof word ? size - at : sizeof word);
        digest ^= word;
        for (int round = 0; round < 2; round++) {
            digest = (digest + 1) * 0x9E3779B97F4A7C15U;
            digest ^= digest >> 32;
        }
    }
    return digest ? digest : 1;
}

uint64_t cvl_digest_weights(const cvl_problem *p) {
    uint64_t digest = CVL_DIGEST(p->type, p->conjugate, p->groups, p->group_in, p->group_out, p->w_out_stride,
                                 p->w_in_stride, p->factor_weights, p->factor_stride);
    for (int i = 0; i < cvl_axis_count(p); i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        digest = CVL_DIGEST(digest, a->taps, a->w_stride, a->factor, a->w_first);
    }
    return digest;
}

uint64_t cvl_packs_any_shape_alike(const cvl_instance *instance) {
    (void)instance;
    return 1;
}

cvl_parameters cvl_parameters_packing_as(const cvl_choice *model, cvl_parameters parameters) {
    const cvl_algorithm *algorithm = model->algorithm->adapts ? model->algorithm->adapts : model->algorithm;
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        if (algorithm->packing_parameters >> i & 1)
            parameters.value[i] = model->parameters.value[i];
    return parameters;
}

uint64_t cvl_packed_layout(const cvl_instance *instance) {
    const uint64_t own = instance->code->packed_layout ? instance->code->packed_layout(instance) : 0;
    const cvl_parameters parameters = cvl_parameters_packing_as(&instance->choice, (cvl_parameters){{0}});
    return own ? CVL_DIGEST(own, cvl_digest_weights(&instance->problem), cvl_digest(&parameters, sizeof parameters),
                            (uintptr_t)instance->choice.algorithm, (uintptr_t)instance->code,
                            instance->estimate.packed_bytes)
               : 0;
}

convolo_status cvl_instance_create(cvl_instance **instance, const cvl_problem *problem,
                                   const cvl_constraints *constraints, const cvl_choice *choice) {
    *instance = NULL;
    cvl_instance *created = cvl_allocate(sizeof *created);
    if (!created)
        return CONVOLO_OUT_OF_MEMORY;
    *created = (cvl_instance){
        *problem, *constraints, *choice, cvl_estimate_choice(problem, constraints, choice), code_of(choice, problem),
        NULL};
    convolo_status status = created->code->create ? created->code->create(created) : CONVOLO_OK;
    if (status == CONVOLO_OK)
        *instance = created;
    else
        cvl_instance_destroy(created);
    return status;
}

void cvl_instance_destroy(cvl_instance *instance) {
    if (instance && instance->state)
        (instance->code->destroy ? instance->code->destroy : cvl_free)(instance->state);
    cvl_free(instance);
}

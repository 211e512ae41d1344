/* Counts references to packed weights, and finds those that can serve a new shape. */
#include "api/packing.h"

#include "api/backends.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/filter/separable.h"
#include "tune/convolution.h"
#include "tune/field.h"

#include <math.h>
#include <string.h>

/* A new shape packs the weights again only if that promises CLEARLY_FASTER times the speed of sharing, and more for
   each DEAR_BYTES that the packing takes. One of up to FREE_BYTES costs neither time nor memory to speak of. */
#define CLEARLY_FASTER 1.5
#define DEAR_BYTES 16e6
#define FREE_BYTES (16 << 10)

cvl_packing *cvl_packing_create(const cvl_backend *backend, size_t bytes) {
    cvl_packing *packing = cvl_allocate(sizeof *packing);
    if (!packing)
        return NULL;
    *packing = (cvl_packing){.references = 1, .backend = backend, .data = backend->allocate(bytes), .bytes = bytes};
    if (packing->data)
        return packing;
    cvl_free(packing);
    return NULL;
}

cvl_packing *cvl_packing_retain(cvl_packing *packing) {
    if (packing)
        atomic_fetch_add_explicit(&packing->references, 1, memory_order_relaxed);
    return packing;
}

void cvl_packing_release(cvl_packing *packing) {
    if (!packing || atomic_fetch_sub(&packing->references, 1) != 1)
        return;
    packing->backend->free(packing->data);
    cvl_free(packing);
}

cvl_packings *cvl_packings_create(void) { return cvl_packings_retain(cvl_allocate_zeroed(sizeof(cvl_packings))); }

cvl_packings *cvl_packings_retain(cvl_packings *list) {
    if (list)
        atomic_fetch_add_explicit(&list->references, 1, memory_order_relaxed);
    return list;
}

void cvl_packings_clear(cvl_packings *list) {
    for (cvl_packing *packing = atomic_exchange(&list->first, NULL), *next; packing; packing = next) {
        next = packing->next;
        cvl_packing_release(packing);
    }
}

void cvl_packings_release(cvl_packings *list) {
    if (!list || atomic_fetch_sub(&list->references, 1) != 1)
        return;
    cvl_packings_clear(list);
    cvl_free(list);
}

static uint64_t weights_of(const cvl_step *step) {
    return CVL_DIGEST(cvl_digest_weights(&step->problem), step->weights.operand, step->weights.offset);
}

void cvl_packings_offer(cvl_packings *list, cvl_packing *packing, const cvl_step *step, const cvl_instance *instance) {
    packing->layout = step->kind == CVL_STEP_SUMS ? cvl_packed_layout(instance) : 0;
    if (!packing->layout)
        return;
    packing->weights = weights_of(step);
    packing->choice = instance->choice;
    packing->has_separable_path = cvl_has_separable_path(instance);
    packing->next = list->first;
    cvl_packing_retain(packing);
    while (!atomic_compare_exchange_weak(&list->first, &packing->next, packing)) {
    }
}

cvl_packing *cvl_packings_find(const cvl_packings *list, const cvl_step *step, const cvl_instance *instance) {
    const uint64_t weights = weights_of(step), layout = cvl_packed_layout(instance);
    cvl_packing *packing = list->first;
    while (packing && (packing->weights != weights || packing->layout != layout))
        packing = packing->next;
    return cvl_packing_retain(packing);
}

/* ---- Choosing for a new shape ---- */

typedef struct contender {
    cvl_instance *instance;
    cvl_packing *packing;
    double seconds; /* to beat */
} contender;

static convolo_status try_candidate(const cvl_request *request, const cvl_candidate *candidate, cvl_packing *packing,
                                    contender *best) {
    cvl_instance *instance;
    convolo_status status = cvl_instance_create(&instance, request->problem, request->constraints, &candidate->choice);
    if (status == CONVOLO_OK && packing->has_separable_path)
        status = cvl_add_separable_path(&instance, true);
    if (status == CONVOLO_OK && cvl_packed_layout(instance) == packing->layout) {
        cvl_instance_destroy(best->instance);
        *best = (contender){instance, packing, candidate->run_seconds};
    } else {
        cvl_instance_destroy(instance);
    }
    return status == CONVOLO_UNSUPPORTED ? CONVOLO_OK : status;
}

/* Only an instance can tell whether its layout is the packing's, so they are made from the fastest on. */
static convolo_status try_packing(cvl_request request, cvl_packing *packing, contender *best) {
    cvl_field field;
    request.packed_as = &packing->choice;
    convolo_status status = cvl_field_create(&field, &request, false);
    for (int i; status == CONVOLO_OK && (i = cvl_field_favourite(&field, CVL_USE_FUNCTION)) >= 0;) {
        if (field.candidates[i].run_seconds >= best->seconds)
            break;
        status = try_candidate(&request, &field.candidates[i], packing, best);
        field.candidates[i].unfit[CVL_USE_FUNCTION] = true;
    }
    cvl_free(field.candidates);
    return status == CONVOLO_OUT_OF_MEMORY ? status : CONVOLO_OK;
}

/* The time up to which sharing is better than packing for the favourite. */
static double tolerable_seconds(const cvl_instance *favourite, const convolo_options *options) {
    const size_t bytes = favourite->estimate.packed_bytes;
    const cvl_request request =
        cvl_request_of(&cvl_convolutions, &favourite->problem, options, &favourite->constraints);
    cvl_field field;
    double seconds, pack_seconds;
    cvl_field_start(&field, &request);
    cvl_predict(&field.model, &favourite->choice, &favourite->estimate, &seconds, &pack_seconds);
    return bytes <= FREE_BYTES ? 0 : seconds * (CLEARLY_FASTER + (double)bytes / DEAR_BYTES);
}

convolo_status cvl_prefer_sharing(const cvl_sharing *sharing, const cvl_step *step, const convolo_options *options,
                                  cvl_instance **instance, cvl_packing **packing) {
    const cvl_instance *favourite = *instance;
    *packing = cvl_packings_find(sharing->packings, step, favourite);
    contender best = {.seconds = sharing->may_pack ? tolerable_seconds(favourite, options) : INFINITY};
    if (*packing || best.seconds == 0)
        return CONVOLO_OK;
    /* A named algorithm binds only the steps that it serves. */
    convolo_options binding = *options;
    if (binding.algorithm && !strstr(favourite->choice.algorithm->name, binding.algorithm))
        binding.algorithm = NULL;
    const cvl_request request = cvl_request_of(&cvl_convolutions, &step->problem, &binding, &favourite->constraints);
    const uint64_t weights = weights_of(step);
    convolo_status status = CONVOLO_OK;
    for (cvl_packing *each = sharing->packings->first; each && status == CONVOLO_OK; each = each->next)
        if (each->weights == weights)
            status = try_packing(request, each, &best);
    if (best.instance) {
        cvl_instance_destroy(*instance);
        *instance = best.instance;
        *packing = cvl_packing_retain(best.packing);
    }
    return status;
}

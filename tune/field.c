/* Asks each algorithm for its candidates, and adds the thread counts. */
#include "tune/field.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/store.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

/* Work that one thread does in less time than this is never shared: a sleeping pool takes about as long to wake. */
#define SHORTEST_SHARED_SECONDS 12e-6
#define FIRST_CAPACITY 64

static const char over_limit[] = "it needs more memory than the workspace limit";

const cvl_algorithm *cvl_find_algorithm(const cvl_kind *kind, const cvl_backend *const *backends, const char *name,
                                        const cvl_backend **backend) {
    const cvl_algorithm *algorithm = NULL;
    for (int b = 0; b < CVL_BACKENDS; b++)
        for (int i = 0; (algorithm = kind->algorithm(backends[b], i)); i++)
            if (strcmp(algorithm->name, name) == 0) {
                if (backend)
                    *backend = backends[b];
                return algorithm;
            }
    return NULL;
}

/* The options name one algorithm exactly, or else all whose names contain theirs. */
static bool is_named(const cvl_request *request, const cvl_algorithm *algorithm) {
    const char *name = request->options->algorithm;
    if (request->packed_as && request->packed_as->algorithm != algorithm)
        return false;
    if (!name || strcmp(algorithm->name, name) == 0)
        return true;
    return strstr(algorithm->name, name) && !cvl_find_algorithm(request->kind, request->backends, name, NULL);
}

static bool has_named_algorithm(const cvl_request *request, const cvl_backend *backend) {
    const cvl_algorithm *algorithm = NULL;
    for (int i = 0; (algorithm = request->kind->algorithm(backend, i)); i++)
        if (is_named(request, algorithm))
            return true;
    return false;
}

/* Why the back end cannot serve, or NULL. It is asked last, because that may load a driver. */
static const char *backend_objection(const cvl_constraints *constraints, const cvl_backend *backend) {
    if (constraints->device != CONVOLO_DEVICE_ANY && constraints->device != backend->device)
        return "the options name another device";
    if (constraints->memory == CONVOLO_MEMORY_GPU && backend->memory != CONVOLO_MEMORY_GPU)
        return "the arrays are on the GPU";
    return backend->unavailable ? backend->unavailable() : NULL;
}

/* With host arrays the GPU must earn its place by measurement, unless the caller asks for it. */
static bool is_wanted(const cvl_request *request, const cvl_backend *backend, bool for_measuring) {
    const cvl_constraints *constraints = request->constraints;
    return for_measuring || backend->device == CONVOLO_DEVICE_CPU || constraints->device == CONVOLO_DEVICE_GPU ||
           constraints->memory == CONVOLO_MEMORY_GPU || !has_named_algorithm(request, request->backends[0]);
}

static bool is_listed(const cvl_offers *list, const cvl_parameters *parameters) {
    for (int i = 0; i < list->count; i++)
        if (memcmp(&list->parameters[i], parameters, sizeof *parameters) == 0)
            return true;
    return false;
}

bool cvl_is_offered(const cvl_request *request, const cvl_choice *choice) {
    cvl_offers list = {.wanted = &choice->parameters};
    return !request->kind->offer(request, choice, &list) && is_listed(&list, &choice->parameters);
}

const char *cvl_choice_objection(const cvl_request *request, const cvl_choice *choice) {
    const cvl_constraints *constraints = request->constraints;
    if (!is_named(request, choice->algorithm))
        return "the options name another algorithm";
    int fewest = choice->algorithm->fixed_threads ? constraints->threads : 1;
    if (choice->threads < fewest || choice->threads > constraints->threads)
        return "its thread count is not allowed";
    const char *reason = backend_objection(constraints, choice->backend);
    if (reason)
        return reason;
    if (!cvl_is_offered(request, choice))
        return "it is not among the problem's candidates";
    cvl_estimate estimate = request->kind->estimate(request, choice);
    return cvl_estimate_fits(&estimate, constraints) ? NULL : over_limit;
}

/* ---- Building the field ---- */

void cvl_field_start(cvl_field *field, const cvl_request *request) {
    *field = (cvl_field){0};
    cvl_tuning_calibration(request->tuning, &field->model.calibration);
    request->kind->list_traits(request->problem, field->model.traits);
}

static convolo_status resize(cvl_field *field, int capacity) {
    cvl_candidate *candidates = cvl_allocate((size_t)capacity * sizeof *candidates);
    if (!candidates)
        return CONVOLO_OUT_OF_MEMORY;
    if (field->count)
        memcpy(candidates, field->candidates, (size_t)field->count * sizeof *candidates);
    cvl_free(field->candidates);
    field->candidates = candidates;
    field->capacity = capacity;
    return CONVOLO_OK;
}

static convolo_status append(cvl_field *field, const cvl_candidate *candidate) {
    if (field->count == field->capacity)
        CVL_TRY(resize(field, field->capacity ? 2 * field->capacity : FIRST_CAPACITY));
    field->candidates[field->count++] = *candidate;
    return CONVOLO_OK;
}

static void predict(cvl_field *field, const cvl_request *request, cvl_candidate *c) {
    c->estimate = request->kind->estimate(request, &c->choice);
    cvl_predict(&field->model, &c->choice, &c->estimate, &c->run_seconds, &c->pack_seconds);
}

convolo_status cvl_field_add(cvl_field *field, const cvl_request *request, const cvl_choice *choice) {
    cvl_candidate candidate = {.choice = *choice, .cohort = field->count, .favour = 1, .error = -1};
    for (int i = 0; i < field->count; i++)
        if (field->candidates[i].choice.algorithm == choice->algorithm)
            candidate.cohort = field->candidates[i].cohort;
    predict(field, request, &candidate);
    return append(field, &candidate);
}

typedef struct builder {
    cvl_field *field;
    const cvl_request *request;
    bool for_measuring;
    cvl_candidate next; /* the one to add, filled in from the outer loops inwards */
} builder;

/* Adds b->next on that many threads, if it fits and has work for them. */
static convolo_status add_on_threads(builder *b, const cvl_request *request, int threads) {
    cvl_candidate *c = &b->next;
    c->choice.threads = threads;
    predict(b->field, request, c);
    bool idle_threads = threads > 1 && !c->choice.algorithm->fixed_threads && c->estimate.tasks <= threads / 2;
    if (idle_threads || !cvl_estimate_fits(&c->estimate, request->constraints))
        return CONVOLO_OK;
    return append(b->field, c);
}

/* One thread, the limit, and between them its half and its eighth. */
static convolo_status add_thread_counts(builder *b, const cvl_request *request) {
    int limit = request->constraints->threads;
    if (b->next.choice.algorithm->fixed_threads)
        return add_on_threads(b, request, limit);
    CVL_TRY(add_on_threads(b, request, 1));
    if (b->next.choice.backend->device != CONVOLO_DEVICE_CPU || b->next.run_seconds < SHORTEST_SHARED_SECONDS)
        return CONVOLO_OK;
    const int counts[] = {limit / 8, limit / 2, limit};
    for (int i = 0; i < CVL_COUNT(counts); i++)
        if (counts[i] > 1)
            CVL_TRY(add_on_threads(b, request, counts[i]));
    return CONVOLO_OK;
}

static void make_pack_as(const cvl_choice *model, cvl_offers *list) {
    int count = list->count;
    list->count = 0;
    for (int i = 0; i < count; i++)
        cvl_offer(list, cvl_parameters_packing_as(model, list->parameters[i]));
}

/* Adds the algorithm's candidates, or else gives the reason why it has none for the request's own use. */
static convolo_status add_candidates(builder *b, const char **reason) {
    const cvl_request *request = b->request;
    const cvl_use own = cvl_use_of(request), other = own == CVL_USE_PLAN ? CVL_USE_FUNCTION : CVL_USE_PLAN;
    cvl_constraints other_limits = *request->constraints;
    cvl_request other_request = *request;
    other_limits.weights_reused = !other_limits.weights_reused;
    other_request.constraints = &other_limits;
    cvl_offers own_list = {0}, other_list = {0};
    *reason = request->kind->offer(request, &b->next.choice, &own_list);
    if (*reason)
        own_list.count = 0;
    if (request->packed_as)
        make_pack_as(request->packed_as, &own_list);
    if (b->for_measuring && request->kind->offer(&other_request, &b->next.choice, &other_list))
        other_list.count = 0;

    int before = b->field->count;
    for (int i = 0; i < own_list.count; i++) {
        b->next.choice.parameters = own_list.parameters[i];
        b->next.unfit[other] = !is_listed(&other_list, &own_list.parameters[i]);
        CVL_TRY(add_thread_counts(b, request));
    }
    if (!*reason && b->field->count == before)
        *reason = over_limit;
    b->next.unfit[own] = true;
    b->next.unfit[other] = false;
    for (int i = 0; i < other_list.count; i++) {
        b->next.choice.parameters = other_list.parameters[i];
        if (!is_listed(&own_list, &other_list.parameters[i]))
            CVL_TRY(add_thread_counts(b, &other_request));
    }
    return CONVOLO_OK;
}

static convolo_status add_backend(builder *b, const cvl_backend *backend) {
    const cvl_request *request = b->request;
    if (!has_named_algorithm(request, backend))
        return CONVOLO_OK;
    const char *objection = is_wanted(request, backend, b->for_measuring)
                                ? backend_objection(request->constraints, backend)
                                : "with host arrays, only measuring chooses the GPU";
    const cvl_algorithm *algorithm = NULL;
    for (int i = 0; (algorithm = request->kind->algorithm(backend, i)); i++) {
        const bool concerned = !request->kind->concerns || request->kind->concerns(request->problem, algorithm);
        if (!is_named(request, algorithm) || (!concerned && !request->options->algorithm))
            continue;
        cvl_candidate blank = {.choice = {.backend = backend, .algorithm = algorithm},
                               .cohort = b->field->count,
                               .favour = 1,
                               .error = -1};
        b->next = blank;
        blank.declined = objection;
        if (!objection)
            CVL_TRY(add_candidates(b, &blank.declined));
        if (blank.declined)
            CVL_TRY(append(b->field, &blank));
    }
    return CONVOLO_OK;
}

int cvl_field_favourite(const cvl_field *field, cvl_use use) {
    int favourite = -1;
    double lowest = INFINITY;
    for (int i = 0; i < field->count; i++) {
        const cvl_candidate *c = &field->candidates[i];
        double seconds = cvl_predicted_seconds(c, use) / c->favour;
        if (!c->declined && !c->unfit[use] && (favourite < 0 || seconds < lowest)) {
            lowest = seconds;
            favourite = i;
        }
    }
    return favourite;
}

static convolo_status explain_empty_field(const cvl_field *field, const cvl_request *request) {
    const cvl_backend *gpu = request->backends[1];
    const char *name = request->options->algorithm;
    bool needs_gpu =
        request->constraints->device == CONVOLO_DEVICE_GPU || request->constraints->memory == CONVOLO_MEMORY_GPU;
    if (needs_gpu && gpu->unavailable && gpu->unavailable())
        return cvl_fail(CONVOLO_DEVICE_ERROR, "the GPU cannot be used: %s", gpu->unavailable());
    if (field->count == 0 && name)
        return cvl_invalid("algorithm is \"%s\", but no algorithm's name contains that", name);
    char reasons[360] = "";
    for (int pass = 0; pass < 2; pass++) /* The memory limit first: it is the likeliest cause. */
        for (int i = 0; i < field->count; i++) {
            const cvl_candidate *c = &field->candidates[i];
            if (c->declined && (c->declined == over_limit) == (pass == 0) && !strstr(reasons, c->declined))
                cvl_append(reasons, sizeof reasons, "; %s: %s", c->choice.algorithm->name, c->declined);
        }
    char limit[64] = "";
    if (request->options->workspace_limit)
        cvl_append(limit, sizeof limit, " (workspace_limit is %zu)", request->options->workspace_limit);
    if (name)
        return cvl_fail(CONVOLO_UNSUPPORTED, "algorithm \"%s\" does not serve this %s%s%s", name, request->kind->noun,
                        limit, reasons);
    return cvl_fail(CONVOLO_UNSUPPORTED, "no algorithm serves this %s under these options%s%s", request->kind->noun,
                    limit, reasons);
}

/* A slow candidate may be long enough to share where the call as a whole takes microseconds. */
static void keep_short_calls_on_one_thread(cvl_field *field, cvl_use use) {
    double fastest = INFINITY;
    for (int i = 0; i < field->count; i++) {
        const cvl_candidate *m = &field->candidates[i];
        if (!m->declined && !m->unfit[use] && m->choice.threads == 1)
            fastest = fmin(fastest, m->run_seconds);
    }
    if (fastest >= SHORTEST_SHARED_SECONDS)
        return;
    int kept = 0;
    for (int i = 0; i < field->count; i++)
        if (field->candidates[i].choice.threads <= 1 || field->candidates[i].choice.algorithm->fixed_threads)
            field->candidates[kept++] = field->candidates[i];
    field->count = kept;
}

convolo_status cvl_field_create(cvl_field *field, const cvl_request *request, bool for_measuring) {
    cvl_field_start(field, request);
    builder b = {.field = field, .request = request, .for_measuring = for_measuring};
    convolo_status status = CONVOLO_OK;
    for (int i = 0; i < CVL_BACKENDS && status == CONVOLO_OK; i++)
        status = add_backend(&b, request->backends[i]);
    if (status == CONVOLO_OK && cvl_field_favourite(field, cvl_use_of(request)) < 0)
        status = explain_empty_field(field, request);
    if (status == CONVOLO_OK && for_measuring) /* it is held beside all that the workspace limit allows */
        status = resize(field, field->count);
    if (status != CONVOLO_OK) {
        cvl_free(field->candidates);
        *field = (cvl_field){0};
    }
    keep_short_calls_on_one_thread(field, cvl_use_of(request));
    return status;
}

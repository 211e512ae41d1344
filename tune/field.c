/* Asks each algorithm for its candidates, and adds the thread counts. */
#include "tune/field.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/cost.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

/* Work that one thread does in less time than this is never shared: a sleeping pool takes about as long to wake. */
#define SHORTEST_SHARED_SECONDS 12e-6

static const char over_limit[] = "it needs more memory than the workspace limit";

const cvl_algorithm *cvl_find_algorithm(const cvl_backend *const *backends, const char *name,
                                        const cvl_backend **backend) {
    const cvl_algorithm *algorithm = NULL;
    for (int b = 0; b < CVL_BACKENDS; b++)
        for (int i = 0; (algorithm = backends[b]->algorithm(i)); i++)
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
    return strstr(algorithm->name, name) && !cvl_find_algorithm(request->backends, name, NULL);
}

static bool has_named_algorithm(const cvl_request *request, const cvl_backend *backend) {
    for (int i = 0; backend->algorithm(i); i++)
        if (is_named(request, backend->algorithm(i)))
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

static bool is_listed(const cvl_candidates *list, const cvl_parameters *parameters) {
    for (int i = 0; i < list->count; i++)
        if (memcmp(&list->parameters[i], parameters, sizeof *parameters) == 0)
            return true;
    return false;
}

bool cvl_is_offered(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice) {
    cvl_candidates list = {.wanted = &choice->parameters};
    return !cvl_list_candidates(choice->backend, choice->algorithm, problem, constraints, &list) &&
           is_listed(&list, &choice->parameters);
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
    if (!cvl_is_offered(request->problem, constraints, choice))
        return "it is not among the problem's candidates";
    cvl_estimate estimate = cvl_estimate_choice(request->problem, constraints, choice);
    return cvl_estimate_fits(&estimate, constraints) ? NULL : over_limit;
}

/* ---- Building the field ---- */

typedef struct builder {
    cvl_field *field;
    const cvl_request *request;
    bool for_measuring;
    cvl_cost_model model;
    cvl_member next; /* the one to add, filled in from the outer loops inwards */
} builder;

static convolo_status append(cvl_field *field, const cvl_member *member) {
    if (field->count == field->capacity) {
        int capacity = field->capacity ? 2 * field->capacity : 128;
        cvl_member *members = cvl_allocate((size_t)capacity * sizeof *members);
        if (!members)
            return CONVOLO_OUT_OF_MEMORY;
        if (field->count)
            memcpy(members, field->members, (size_t)field->count * sizeof *members);
        cvl_free(field->members);
        field->members = members;
        field->capacity = capacity;
    }
    field->members[field->count++] = *member;
    return CONVOLO_OK;
}

/* Adds b->next on that many threads, if it fits and has work for them. */
static convolo_status add_on_threads(builder *b, const cvl_constraints *constraints, int threads) {
    cvl_member *member = &b->next;
    member->choice.threads = threads;
    member->estimate = cvl_estimate_choice(b->request->problem, constraints, &member->choice);
    cvl_predict(&b->model, &member->choice, &member->estimate, &member->run_seconds, &member->pack_seconds);
    bool idle_threads =
        threads > 1 && !member->choice.algorithm->fixed_threads && member->estimate.tasks <= threads / 2;
    if (idle_threads || !cvl_estimate_fits(&member->estimate, constraints))
        return CONVOLO_OK;
    return append(b->field, member);
}

/* One thread, the limit, and between them its half and its eighth. */
static convolo_status add_thread_counts(builder *b, const cvl_constraints *constraints) {
    int limit = constraints->threads;
    if (b->next.choice.algorithm->fixed_threads)
        return add_on_threads(b, constraints, limit);
    CVL_TRY(add_on_threads(b, constraints, 1));
    if (b->next.choice.backend->device != CONVOLO_DEVICE_CPU || b->next.run_seconds < SHORTEST_SHARED_SECONDS)
        return CONVOLO_OK;
    const int counts[] = {limit / 8, limit / 2, limit};
    for (int i = 0; i < CVL_COUNT(counts); i++)
        if (counts[i] > 1)
            CVL_TRY(add_on_threads(b, constraints, counts[i]));
    return CONVOLO_OK;
}

static void make_pack_as(const cvl_choice *model, cvl_candidates *list) {
    int count = list->count;
    list->count = 0;
    for (int i = 0; i < count; i++)
        cvl_offer(list, cvl_parameters_packing_as(model, list->parameters[i]));
}

/* Adds the algorithm's candidates, or else gives the reason why it has none for the request's own use. */
static convolo_status add_candidates(builder *b, const char **reason) {
    const cvl_backend *backend = b->next.choice.backend;
    const cvl_algorithm *algorithm = b->next.choice.algorithm;
    cvl_use own = cvl_use_of(b->request), other = own == CVL_USE_PLAN ? CVL_USE_FUNCTION : CVL_USE_PLAN;
    cvl_constraints own_limits = *b->request->constraints, other_limits = own_limits;
    other_limits.weights_reused = !own_limits.weights_reused;
    cvl_candidates own_list = {0}, other_list = {0};
    *reason = cvl_list_candidates(backend, algorithm, b->request->problem, &own_limits, &own_list);
    if (*reason)
        own_list.count = 0;
    if (b->request->packed_as)
        make_pack_as(b->request->packed_as, &own_list);
    if (b->for_measuring && cvl_list_candidates(backend, algorithm, b->request->problem, &other_limits, &other_list))
        other_list.count = 0;

    int before = b->field->count;
    cvl_cost_model_select(&b->model, algorithm);
    for (int i = 0; i < own_list.count; i++) {
        b->next.choice.parameters = own_list.parameters[i];
        b->next.unfit[other] = !is_listed(&other_list, &own_list.parameters[i]);
        CVL_TRY(add_thread_counts(b, &own_limits));
    }
    if (!*reason && b->field->count == before)
        *reason = over_limit;
    b->next.unfit[own] = true;
    b->next.unfit[other] = false;
    for (int i = 0; i < other_list.count; i++) {
        b->next.choice.parameters = other_list.parameters[i];
        if (!is_listed(&own_list, &other_list.parameters[i]))
            CVL_TRY(add_thread_counts(b, &other_limits));
    }
    return CONVOLO_OK;
}

static convolo_status add_backend(builder *b, const cvl_backend *backend) {
    if (!has_named_algorithm(b->request, backend))
        return CONVOLO_OK;
    const char *objection = is_wanted(b->request, backend, b->for_measuring)
                                ? backend_objection(b->request->constraints, backend)
                                : "with host arrays, only measuring chooses the GPU";
    const cvl_algorithm *algorithm = NULL;
    for (int i = 0; (algorithm = backend->algorithm(i)); i++) {
        bool other_operation = algorithm->operation != b->request->problem->operation;
        if (!is_named(b->request, algorithm) || (other_operation && !b->request->options->algorithm))
            continue;
        cvl_member blank = {.choice = {.backend = backend, .algorithm = algorithm}, .family = b->field->count};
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
        const cvl_member *member = &field->members[i];
        double seconds = member->run_seconds + (use == CVL_USE_PLAN ? member->pack_seconds : 0);
        if (!member->declined && !member->unfit[use] && (favourite < 0 || seconds < lowest)) {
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
            const cvl_member *member = &field->members[i];
            if (member->declined && (member->declined == over_limit) == (pass == 0) &&
                !strstr(reasons, member->declined))
                cvl_append(reasons, sizeof reasons, "; %s: %s", member->choice.algorithm->name, member->declined);
        }
    if (name)
        return cvl_fail(CONVOLO_UNSUPPORTED, "algorithm \"%s\" does not serve this problem%s", name, reasons);
    return cvl_fail(CONVOLO_UNSUPPORTED, "no algorithm serves this problem under these options%s", reasons);
}

/* A slow candidate may be long enough to share where the call as a whole takes microseconds. */
static void keep_short_calls_on_one_thread(cvl_field *field, cvl_use use) {
    double fastest = INFINITY;
    for (int i = 0; i < field->count; i++) {
        const cvl_member *m = &field->members[i];
        if (!m->declined && !m->unfit[use] && m->choice.threads == 1)
            fastest = fmin(fastest, m->run_seconds);
    }
    if (fastest >= SHORTEST_SHARED_SECONDS)
        return;
    int kept = 0;
    for (int i = 0; i < field->count; i++)
        if (field->members[i].choice.threads <= 1 || field->members[i].choice.algorithm->fixed_threads)
            field->members[kept++] = field->members[i];
    field->count = kept;
}

convolo_status cvl_field_create(cvl_field *field, const cvl_request *request, bool for_measuring) {
    *field = (cvl_field){0};
    builder b = {.field = field, .request = request, .for_measuring = for_measuring};
    cvl_cost_model_create(&b.model, request->problem);
    convolo_status status = CONVOLO_OK;
    for (int i = 0; i < CVL_BACKENDS && status == CONVOLO_OK; i++)
        status = add_backend(&b, request->backends[i]);
    if (status == CONVOLO_OK && cvl_field_favourite(field, cvl_use_of(request)) < 0)
        status = explain_empty_field(field, request);
    if (status != CONVOLO_OK) {
        cvl_free(field->members);
        *field = (cvl_field){0};
    }
    keep_short_calls_on_one_thread(field, cvl_use_of(request));
    return status;
}

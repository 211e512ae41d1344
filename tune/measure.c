/* Enters a field's candidates in a search, and holds their memory within the caller's limit. */
#include "tune/measure.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/cost.h"
#include "tune/trial.h"

#include <math.h>
#include <string.h>

/* Packed weights and workspace held for all candidates at once; beyond it they are packed again for each visit. */
#define MOST_HELD_BYTES ((size_t)512 << 20)
#define PROMPT_SECONDS 3e-4 /* threads that answer within this have cores of their own */

typedef struct buffer {
    const cvl_backend *backend;
    void *memory;
    size_t bytes;
} buffer;

typedef struct runner {
    cvl_instance *instance;
    buffer packed;
    bool is_packed;
} runner;

typedef struct session {
    const cvl_request *request;
    const cvl_field *field;
    cvl_trial *trial;
    runner *runners;
    double *errors;
    buffer workspace[CVL_BACKENDS]; /* shared by the candidates of each back end */
    size_t held_bytes;
    double patience; /* the seconds left for waiting on threads */
} session;

/* ---- Memory ---- */

static void release(session *s, buffer *b) {
    if (b->memory)
        b->backend->free(b->memory);
    s->held_bytes -= b->bytes;
    *b = (buffer){0};
}

static convolo_status grow(session *s, buffer *b, const cvl_backend *backend, size_t bytes) {
    if (b->bytes >= bytes)
        return CONVOLO_OK;
    release(s, b);
    void *memory = backend->allocate(bytes);
    if (!memory)
        return CONVOLO_OUT_OF_MEMORY;
    if (backend->memory == CONVOLO_MEMORY_HOST)
        memset(memory, 0xff, bytes); /* Page faults stay out of the timings, and what is read unwritten is NaN. */
    *b = (buffer){backend, memory, bytes};
    s->held_bytes += bytes;
    return CONVOLO_OK;
}

static void release_all(session *s) {
    for (int i = 0; i < s->field->count; i++) {
        release(s, &s->runners[i].packed);
        s->runners[i].is_packed = false;
    }
    for (int i = 0; i < CVL_BACKENDS; i++)
        release(s, &s->workspace[i]);
}

/* Gives the runner its memory, at the others' expense if need be, and describes its call. */
static convolo_status equip(session *s, runner *r, cvl_call *call) {
    const cvl_choice *choice = &r->instance->choice;
    const cvl_estimate *needs = &r->instance->estimate;
    buffer *workspace = &s->workspace[choice->backend != s->request->backends[0]];
    size_t growth = needs->packed_bytes - r->packed.bytes;
    if (needs->workspace_bytes > workspace->bytes)
        growth += needs->workspace_bytes - workspace->bytes;
    size_t total = s->held_bytes + growth;
    if (growth > 0 && (total > MOST_HELD_BYTES || total > s->request->constraints->workspace_limit))
        release_all(s);
    CVL_TRY(grow(s, &r->packed, choice->backend, needs->packed_bytes));
    CVL_TRY(grow(s, workspace, choice->backend, needs->workspace_bytes));

    const convolo_options *options = s->request->options;
    *call = s->trial->call;
    call->packed = r->packed.memory;
    call->workspace = workspace->memory;
    call->team = (cvl_team){choice->threads, options->executor, options->executor_data, .on_trial = true};
    return CONVOLO_OK;
}

/* ---- Timing ---- */

typedef struct job {
    convolo_status (*step)(const cvl_instance *instance, const cvl_call *call);
    const cvl_instance *instance;
    const cvl_call *call;
    int repeats;
} job;

static convolo_status queue_job(void *data) {
    const job *j = data;
    for (int i = 0; i < j->repeats; i++)
        CVL_TRY(j->step(j->instance, j->call));
    return CONVOLO_OK;
}

/* With host arrays the caller waits for the copies too, so the host's clock is the fair one. */
static convolo_status time_job(job *j, double *seconds) {
    const cvl_backend *backend = j->instance->choice.backend;
    if (backend->time && j->instance->constraints.memory == CONVOLO_MEMORY_GPU)
        return backend->time(queue_job, j, NULL, seconds);
    double start = cvl_now();
    CVL_TRY(queue_job(j));
    if (backend->synchronize)
        CVL_TRY(backend->synchronize(NULL));
    *seconds = cvl_now() - start;
    return CONVOLO_OK;
}

static void do_nothing(const void *shared, int64_t task, int worker) {
    (void)shared;
    (void)task;
    (void)worker;
}

/* A new or woken thread may land on the caller's core, and each run then lasts a time slice of the scheduler until it
   is moved. That would be blamed on whichever candidate came first. */
static void settle_threads(session *s, const cvl_team *team) {
    for (int prompt = 0; prompt < 2 && s->patience > 0;) {
        double start = cvl_now();
        cvl_parallel_for(team, team->threads, do_nothing, NULL);
        double waited = cvl_now() - start;
        prompt = waited < PROMPT_SECONDS ? prompt + 1 : 0;
        s->patience -= waited;
    }
}

static convolo_status open_candidate(void *data, int index) {
    session *s = data;
    const cvl_member *member = &s->field->members[index];
    cvl_constraints constraints = *s->request->constraints;
    if (member->unfit[cvl_use_of(s->request)])
        constraints.weights_reused = !constraints.weights_reused;
    if (!cvl_is_offered(&s->trial->problem, &constraints, &member->choice))
        return cvl_fail(CONVOLO_UNSUPPORTED, "it does not serve the tuner's private arrays");
    CVL_TRY(cvl_instance_create(&s->runners[index].instance, &s->trial->problem, &constraints, &member->choice));
    if (!cvl_estimate_fits(&s->runners[index].instance->estimate, &constraints))
        return cvl_fail(CONVOLO_UNSUPPORTED, "on the tuner's private arrays it exceeds the workspace limit");
    return cvl_trial_reset(s->trial);
}

static convolo_status pack_candidate(void *data, int index, double *seconds) {
    session *s = data;
    runner *r = &s->runners[index];
    cvl_call call;
    CVL_TRY(equip(s, r, &call));
    if (r->instance->code->pack)
        CVL_TRY(time_job(&(job){r->instance->code->pack, r->instance, &call, 1}, seconds));
    r->is_packed = true;
    return CONVOLO_OK;
}

static convolo_status run_candidate(void *data, int index, int repeats, double *seconds) {
    session *s = data;
    runner *r = &s->runners[index];
    cvl_call call;
    CVL_TRY(equip(s, r, &call));
    if (!r->is_packed)
        CVL_TRY(pack_candidate(s, index, seconds));
    call.w = NULL;
    if (cvl_waking_seconds(&r->instance->choice) > 0)
        settle_threads(s, &call.team);
    return time_job(&(job){r->instance->code->run, r->instance, &call, repeats}, seconds);
}

static convolo_status check_candidate(void *data, int index) {
    session *s = data;
    double error = 0, bound = cvl_tolerance(s->trial->problem.type);
    CVL_TRY(cvl_trial_error(s->trial, &error));
    if (!isfinite(error))
        return cvl_fail(CONVOLO_UNSUPPORTED, "its result is not finite");
    s->errors[index] = error;
    if (error > bound)
        return cvl_fail(CONVOLO_UNSUPPORTED, "its error of %.1e exceeds %.0e", error, bound);
    return CONVOLO_OK;
}

static void close_candidate(void *data, int index) {
    session *s = data;
    runner *r = &s->runners[index];
    release(s, &r->packed);
    if (r->instance)
        cvl_instance_destroy(r->instance);
    *r = (runner){0};
}

/* ---- The search ---- */

static void enter(const cvl_field *field, const cvl_measurement *measurement) {
    for (int i = 0; i < field->count; i++) {
        const cvl_member *member = &field->members[i];
        cvl_entrant *entrant = &measurement->entrants[i];
        entrant->family = member->family;
        entrant->on_device = member->choice.backend->device == CONVOLO_DEVICE_GPU;
        entrant->handicap = cvl_waking_seconds(&member->choice);
        entrant->predicted = fmax(member->run_seconds - entrant->handicap, 1e-9);
        entrant->predicted_preparation = member->pack_seconds;
        for (cvl_use use = 0; use < CVL_USES; use++)
            entrant->unfit[use] = member->declined || member->unfit[use];
        measurement->errors[i] = -1;
    }
}

static convolo_status run_search(session *s, double seconds, cvl_measurement *measurement) {
    const convolo_options *options = s->request->options;
    double start = cvl_now();
    const cvl_backend *owner = s->request->backends[s->request->constraints->memory == CONVOLO_MEMORY_GPU];
    CVL_TRY(cvl_trial_create(&s->trial, s->request->problem, owner));
    enter(s->field, measurement);
    cvl_contest contest = {.entrants = measurement->entrants,
                           .count = s->field->count,
                           .use = cvl_use_of(s->request),
                           .exhaustive = options->effort == CONVOLO_EXHAUSTIVE,
                           .seconds = fmax(seconds - (cvl_now() - start), seconds / 4),
                           .data = s,
                           .open = open_candidate,
                           .prepare = pack_candidate,
                           .run = run_candidate,
                           .check = check_candidate,
                           .close = close_candidate,
                           .cancelled = options->cancelled,
                           .cancelled_data = options->cancelled_data};
    convolo_status status = cvl_search(&contest, measurement->winners);
    release_all(s);
    cvl_trial_destroy(s->trial);
    return status;
}

convolo_status cvl_measure(const cvl_request *request, const cvl_field *field, double seconds,
                           cvl_measurement *measurement) {
    size_t count = (size_t)field->count;
    measurement->entrants = cvl_allocate_zeroed(count * sizeof *measurement->entrants);
    measurement->errors = cvl_allocate(count * sizeof *measurement->errors);
    session s = {.request = request, .field = field, .errors = measurement->errors, .patience = seconds / 4};
    s.runners = cvl_allocate_zeroed(count * sizeof *s.runners);
    bool allocated = measurement->entrants && measurement->errors && s.runners;
    convolo_status status = allocated ? run_search(&s, seconds, measurement) : CONVOLO_OUT_OF_MEMORY;
    cvl_free(s.runners);
    return status;
}

void cvl_measurement_release(cvl_measurement *measurement) {
    cvl_free(measurement->entrants);
    cvl_free(measurement->errors);
}

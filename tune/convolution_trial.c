/* Runs a field's convolutions on private arrays, and holds their memory within the caller's limit. */
#include "tune/convolution.h"

#include "core/memory.h"
#include "core/status.h"
#include "tune/trial.h"
#include "tune/trial_arrays.h"

#include <math.h>
#include <string.h>

/* Packed weights and workspace held for all candidates at once; beyond it they are packed again for each visit. */
#define MOST_HELD_BYTES ((size_t)512 << 20)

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
    cvl_trial_arrays *arrays;
    buffer workspace[CVL_BACKENDS]; /* shared by the candidates of each back end */
    size_t held_bytes;
    cvl_call call; /* of the runner that was equipped last */
    int count;
    runner runners[];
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
    for (int i = 0; i < s->count; i++) {
        release(s, &s->runners[i].packed);
        s->runners[i].is_packed = false;
    }
    for (int i = 0; i < CVL_BACKENDS; i++)
        release(s, &s->workspace[i]);
}

/* Gives the runner its memory, at the others' expense if need be, and describes its call. */
static convolo_status provide(session *s, runner *r) {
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
    s->call = s->arrays->call;
    s->call.packed = r->packed.memory;
    s->call.workspace = workspace->memory;
    s->call.team = (cvl_team){choice->threads, options->executor, options->executor_data, .on_trial = true};
    return CONVOLO_OK;
}

/* ---- The steps ---- */

static convolo_status begin(cvl_trial *trial) {
    const cvl_request *request = trial->request;
    session *s = trial->state = cvl_allocate_zeroed(sizeof *s + (size_t)trial->field->count * sizeof *s->runners);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    s->request = request;
    s->count = trial->field->count;
    return cvl_trial_arrays_create(&s->arrays, request->problem, cvl_owner_of_arrays(request));
}

static void end(cvl_trial *trial) {
    session *s = trial->state;
    release_all(s);
    if (s->arrays)
        cvl_trial_arrays_destroy(s->arrays);
    cvl_free(s);
}

static convolo_status open_candidate(cvl_trial *trial, int index) {
    session *s = trial->state;
    const cvl_candidate *candidate = &trial->field->candidates[index];
    cvl_constraints constraints = *s->request->constraints;
    if (candidate->unfit[cvl_use_of(s->request)])
        constraints.weights_reused = !constraints.weights_reused;
    cvl_request private = *s->request;
    private.problem = &s->arrays->problem;
    private.constraints = &constraints;
    if (!cvl_is_offered(&private, &candidate->choice))
        return cvl_fail(CONVOLO_UNSUPPORTED, "it does not serve the tuner's private arrays");
    CVL_TRY(cvl_instance_create(&s->runners[index].instance, private.problem, &constraints, &candidate->choice));
    if (!cvl_estimate_fits(&s->runners[index].instance->estimate, &constraints))
        return cvl_fail(CONVOLO_UNSUPPORTED, "on the tuner's private arrays it exceeds the workspace limit");
    return cvl_trial_arrays_reset(s->arrays);
}

static void close_candidate(cvl_trial *trial, int index) {
    session *s = trial->state;
    runner *r = &s->runners[index];
    release(s, &r->packed);
    cvl_instance_destroy(r->instance);
    *r = (runner){0};
}

static convolo_status pack(cvl_trial *trial, int index) {
    session *s = trial->state;
    runner *r = &s->runners[index];
    r->is_packed = true;
    return r->instance->code->pack ? r->instance->code->pack(r->instance, &s->call) : CONVOLO_OK;
}

static convolo_status equip(cvl_trial *trial, int index, bool to_run) {
    session *s = trial->state;
    CVL_TRY(provide(s, &s->runners[index]));
    if (to_run && !s->runners[index].is_packed)
        CVL_TRY(pack(trial, index));
    s->call.w = to_run ? NULL : s->call.w;
    return CONVOLO_OK;
}

static convolo_status run(cvl_trial *trial, int index) {
    const session *s = trial->state;
    const cvl_instance *instance = s->runners[index].instance;
    return instance->code->run(instance, &s->call);
}

static convolo_status check(cvl_trial *trial, double *error) {
    const session *s = trial->state;
    double found = 0, bound = cvl_problem_tolerance(&s->arrays->problem);
    CVL_TRY(cvl_trial_arrays_error(s->arrays, &found));
    if (!isfinite(found))
        return cvl_fail(CONVOLO_UNSUPPORTED, "its result is not finite");
    *error = found;
    return found > bound ? cvl_fail(CONVOLO_UNSUPPORTED, "its error of %.1e exceeds %.0e", found, bound) : CONVOLO_OK;
}

const cvl_trial_steps cvl_convolution_trial = {begin, end, open_candidate, close_candidate, equip, pack, run, check};

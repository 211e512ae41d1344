/* Runs a field's transforms on private arrays. Their plans last until the trial ends, since FFTW's are slow to make. */
#include "api/fft_trial.h"

#include "api/fft_arrays.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"

/* Of the time that is left, what FFTW may spend on one candidate. */
#define LEARNING_SHARE 0.6

typedef struct planned {
    cvl_fft_runner runner;
    char *wisdom;
} planned;

typedef struct session {
    cvl_fft_arrays arrays;
    void *workspace; /* shared; as large as any candidate has needed */
    size_t workspace_bytes;
    planned plans[];
} session;

static convolo_status begin(cvl_trial *trial) {
    session *s = trial->state = cvl_allocate_zeroed(sizeof *s + (size_t)trial->field->count * sizeof *s->plans);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    return cvl_fft_arrays_create(&s->arrays, trial->request->problem, cvl_owner_of_arrays(trial->request));
}

static void end(cvl_trial *trial) {
    session *s = trial->state;
    for (int i = 0; i < trial->field->count; i++) {
        cvl_fft_runner_destroy(&s->plans[i].runner);
        cvl_free(s->plans[i].wisdom);
    }
    if (s->workspace)
        s->arrays.owner->free(s->workspace);
    cvl_fft_arrays_destroy(&s->arrays);
    cvl_free(s);
}

static convolo_status grow_workspace(session *s, size_t bytes) {
    if (bytes <= s->workspace_bytes)
        return CONVOLO_OK;
    void *larger = s->arrays.owner->allocate(bytes);
    if (!larger)
        return CONVOLO_OUT_OF_MEMORY;
    if (s->workspace)
        s->arrays.owner->free(s->workspace);
    s->workspace = larger;
    s->workspace_bytes = bytes;
    return CONVOLO_OK;
}

convolo_status cvl_fft_plan_candidate(const cvl_request *request, cvl_candidate *candidate, cvl_fft_runner *runner) {
    CVL_TRY(cvl_fft_runner_create(runner, request->problem, request->options, cvl_fft_method_of(&candidate->choice),
                                  candidate->choice.threads));
    candidate->choice.threads = runner->team.threads;
    candidate->estimate.workspace_bytes = runner->workspace_bytes ? runner->workspace_bytes + CVL_ALIGNMENT : 0;
    return CONVOLO_OK;
}

static convolo_status open_candidate(cvl_trial *trial, int index) {
    session *s = trial->state;
    planned *p = &s->plans[index];
    const convolo_options *options = trial->request->options;
    if (!p->runner.method) {
        if (options->effort != CONVOLO_ESTIMATE)
            cvl_begin_learning(options, LEARNING_SHARE * (trial->deadline - cvl_now()));
        convolo_status status = cvl_fft_plan_candidate(trial->request, &trial->field->candidates[index], &p->runner);
        cvl_free(p->wisdom);
        p->wisdom = options->effort != CONVOLO_ESTIMATE ? cvl_fftw_end_learning() : NULL;
        CVL_TRY(status);
    }
    CVL_TRY(grow_workspace(s, p->runner.workspace_bytes));
    return cvl_fft_arrays_reset(&s->arrays);
}

static void keep_candidate(cvl_trial *trial, int index) { (void)trial, (void)index; }

static convolo_status run(cvl_trial *trial, int index) {
    const session *s = trial->state;
    const cvl_fft_arrays *a = &s->arrays;
    cvl_transform_call call = {a->laid_out + a->block.in, a->laid_out + a->block.out, s->workspace,
                               .imaginary = {a->block.imaginary, a->block.imaginary}};
    return cvl_fft_runner_run(&s->plans[index].runner, &call);
}

static convolo_status check(cvl_trial *trial, double *error) {
    return cvl_fft_arrays_check(&((session *)trial->state)->arrays, error);
}

const cvl_trial_steps cvl_fft_trial = {begin, end, open_candidate, keep_candidate, .run = run, .check = check};

convolo_status cvl_fft_take_winner(cvl_trial *trial, int candidate, cvl_fft_runner *runner) {
    planned *p = &((session *)trial->state)->plans[candidate];
    if (!p->runner.method) /* it won by its twin on one thread */
        CVL_TRY(open_candidate(trial, candidate));
    *runner = p->runner;
    p->runner = (cvl_fft_runner){0};
    return p->wisdom ? cvl_tuning_keep_wisdom(trial->request->tuning, p->wisdom) : CONVOLO_OK;
}

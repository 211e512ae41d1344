/* Picks the clock that is fair to each candidate. */
#include "tune/trial.h"

#include "core/disturbance.h"
#include "core/status.h"

#define PROMPT_SECONDS 3e-4 /* threads that answer within this have cores of their own */

convolo_status cvl_trial_begin(cvl_trial *trial, const cvl_request *request, cvl_field *field, double seconds) {
    *trial = (cvl_trial){request, field, cvl_now() + seconds, .calls = 1, .patience = seconds / 4};
    return request->kind->trial->begin(trial);
}

void cvl_trial_end(cvl_trial *trial) {
    if (trial->state)
        trial->request->kind->trial->end(trial);
    trial->state = NULL;
}

typedef struct job {
    convolo_status (*step)(cvl_trial *trial, int candidate);
    cvl_trial *trial;
    int candidate, repeats;
} job;

static convolo_status queue_job(void *data) {
    const job *j = data;
    for (int i = 0; i < j->repeats; i++)
        CVL_TRY(j->step(j->trial, j->candidate));
    return CONVOLO_OK;
}

/* With host arrays the caller waits for the copies too, so the host's clock is the fair one. */
static convolo_status time_job(job *j, double *seconds) {
    const cvl_choice *choice = &j->trial->field->candidates[j->candidate].choice;
    const cvl_backend *backend = choice->backend;
    if (backend->time && j->trial->request->constraints->memory == CONVOLO_MEMORY_GPU)
        return backend->time(queue_job, j, NULL, seconds);
    if (backend->synchronize) /* such as packing that `equip` had to repeat */
        CVL_TRY(backend->synchronize(NULL));
    const cvl_stopwatch watch = cvl_stopwatch_start(backend->device == CONVOLO_DEVICE_CPU && choice->threads == 1);
    CVL_TRY(queue_job(j));
    if (backend->synchronize)
        CVL_TRY(backend->synchronize(NULL));
    *seconds = cvl_stopwatch_read(&watch);
    return CONVOLO_OK;
}

/* A new or woken thread may land on the caller's core, and each run then lasts a time slice of the scheduler until it
   is moved. That would be blamed on whichever candidate came first. */
static void settle_threads(cvl_trial *trial, int threads) {
    const cvl_team team = cvl_trial_team(trial->request->options, threads);
    for (int prompt = 0; prompt < 2 && trial->patience > 0;) {
        double start = cvl_now();
        cvl_run_empty_loop(&team);
        double waited = cvl_now() - start;
        prompt = waited < PROMPT_SECONDS ? prompt + 1 : 0;
        trial->patience -= waited < PROMPT_SECONDS ? 0 : waited;
    }
}

convolo_status cvl_time_runs(cvl_trial *trial, int candidate, int repeats, double *seconds) {
    const cvl_trial_steps *steps = trial->request->kind->trial;
    const cvl_choice *choice = &trial->field->candidates[candidate].choice;
    if (steps->equip)
        CVL_TRY(steps->equip(trial, candidate, true));
    if (cvl_waking_seconds(choice) > 0)
        settle_threads(trial, choice->threads);
    return time_job(&(job){steps->run, trial, candidate, repeats}, seconds);
}

convolo_status cvl_time_packing(cvl_trial *trial, int candidate, double *seconds) {
    const cvl_trial_steps *steps = trial->request->kind->trial;
    *seconds = 0;
    if (!steps->pack)
        return CONVOLO_OK;
    CVL_TRY(steps->equip(trial, candidate, false));
    return time_job(&(job){steps->pack, trial, candidate, 1}, seconds);
}

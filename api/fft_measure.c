/* Enters a transform's candidates in the tuner's search. They are few, so all are timed. */
#include "api/fft_choose.h"
#include "api/fft_trial.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"
#include "tune/cost.h"
#include "tune/text.h"

#include <math.h>
#include <string.h>

#define MOST_ENTRIES (2 * CVL_FFT_METHODS)
/* FFTW's own measuring takes seconds on a large transform, and gives only its estimate if it is cut short. */
#define MEASURE_SECONDS 20.0
#define EXHAUSTIVE_SECONDS 120.0
/* Of the time that is left, what FFTW may spend on one candidate. */
#define LEARNING_SHARE 0.6

typedef struct session {
    const cvl_fft_request *request;
    cvl_fft_entry *entries;
    cvl_fft_trial trial;
    double deadline;
    cvl_fft_runner runners[MOST_ENTRIES];
    char *wisdom[MOST_ENTRIES];
    void *workspace; /* shared; as large as any candidate has needed */
    size_t workspace_bytes;
} session;

static convolo_status grow_workspace(session *s, size_t bytes) {
    if (bytes <= s->workspace_bytes)
        return CONVOLO_OK;
    void *larger = s->trial.owner->allocate(bytes);
    if (!larger)
        return CONVOLO_OUT_OF_MEMORY;
    if (s->workspace)
        s->trial.owner->free(s->workspace);
    s->workspace = larger;
    s->workspace_bytes = bytes;
    return CONVOLO_OK;
}

static convolo_status open_candidate(void *data, int index) {
    session *s = data;
    cvl_fft_entry *entry = &s->entries[index];
    if (s->runners[index].method) /* a second visit */
        return cvl_fft_trial_reset(&s->trial);
    cvl_begin_learning(s->request->options, LEARNING_SHARE * (s->deadline - cvl_now()));
    convolo_status status = cvl_fft_runner_create(&s->runners[index], s->request, entry->method, entry->shown.threads);
    s->wisdom[index] = cvl_fftw_end_learning();
    CVL_TRY(status);
    entry->shown.workspace_bytes = s->runners[index].workspace_bytes;
    CVL_TRY(grow_workspace(s, entry->shown.workspace_bytes));
    return cvl_fft_trial_reset(&s->trial);
}

typedef struct job {
    const session *session;
    int index, repeats;
} job;

static convolo_status queue_job(void *data) {
    const job *j = data;
    const cvl_fft_trial *trial = &j->session->trial;
    cvl_transform_call call = {trial->arrays + trial->block.in, trial->arrays + trial->block.out, j->session->workspace,
                               .imaginary = {trial->block.imaginary, trial->block.imaginary}};
    for (int i = 0; i < j->repeats; i++)
        CVL_TRY(cvl_fft_runner_run(&j->session->runners[j->index], &call));
    return CONVOLO_OK;
}

/* With host arrays the caller waits for the transfers too, so the host's clock is the fair one. */
static convolo_status run_candidate(void *data, int index, int repeats, double *seconds) {
    job j = {data, index, repeats};
    const cvl_backend *owner = j.session->trial.owner;
    if (owner->time)
        return owner->time(queue_job, &j, NULL, seconds);
    double start = cvl_now();
    CVL_TRY(queue_job(&j));
    *seconds = cvl_now() - start;
    return CONVOLO_OK;
}

static convolo_status check_candidate(void *data, int index) {
    session *s = data;
    return cvl_fft_trial_check(&s->trial, &s->entries[index].shown.error);
}

/* Plans outlive the search, so that the winner is the very plan that was timed. */
static void keep_candidate(void *data, int index) { (void)data, (void)index; }

static void report(cvl_fft_entry *entry, const cvl_entrant *entrant) {
    entry->shown.verdict = entrant->verdict;
    entry->shown.samples = entrant->samples;
    entry->shown.seconds = entrant->verdict == CONVOLO_VERDICT_FAILED ? 0 : entrant->seconds;
    entry->shown.spread = entrant->spread;
    memcpy(entry->reason, entrant->reason, sizeof entry->reason);
}

static convolo_status search(session *s, int count, int *winner) {
    const convolo_options *options = s->request->options;
    const cvl_backend *owner = cvl_backends[options->memory == CONVOLO_MEMORY_GPU];
    cvl_entrant entrants[MOST_ENTRIES] = {0};
    int contenders = 0;
    for (int i = 0; i < count; i++) {
        bool declined = s->entries[i].shown.verdict == CONVOLO_VERDICT_DECLINED;
        /* Predictions this low get everyone timed, in their order: FFTW, whose planning may be long, comes last. */
        entrants[i] = (cvl_entrant){
            .family = i,
            .predicted = s->entries[i].method->provider == &cvl_fftw_provider ? 2e-9 : 1e-9,
            .handicap = cvl_waking_seconds(&(cvl_choice){.backend = owner, .threads = s->entries[i].shown.threads}),
            .unfit = {declined, declined}};
        contenders += !declined;
    }
    if (contenders == 0)
        return CONVOLO_UNSUPPORTED;
    CVL_TRY(cvl_fft_trial_create(&s->trial, s->request->transform, owner));
    cvl_contest contest = {.entrants = entrants,
                           .count = count,
                           .exhaustive = true,
                           .seconds = fmax(s->deadline - cvl_now(), 1e-3),
                           .data = s,
                           .open = open_candidate,
                           .run = run_candidate,
                           .check = check_candidate,
                           .close = keep_candidate,
                           .cancelled = options->cancelled,
                           .cancelled_data = options->cancelled_data};
    int winners[CVL_USES] = {0};
    convolo_status status = cvl_search(&contest, winners);
    *winner = winners[contest.use];
    for (int i = 0; i < count; i++)
        if (s->entries[i].shown.verdict != CONVOLO_VERDICT_DECLINED)
            report(&s->entries[i], &entrants[i]);
    return status;
}

convolo_status cvl_fft_measure(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *winner,
                               char **wisdom) {
    const convolo_options *options = request->options;
    double usual = options->effort == CONVOLO_EXHAUSTIVE ? EXHAUSTIVE_SECONDS : MEASURE_SECONDS;
    session s = {.request = request,
                 .entries = comparison->entries,
                 .deadline = cvl_now() + (options->time_limit > 0 ? options->time_limit : usual)};
    int chosen = -1;
    convolo_status status = search(&s, comparison->count, &chosen);
    for (int i = 0; i < comparison->count; i++)
        if (status == CONVOLO_OK && i == chosen) {
            *winner = s.runners[i];
            *wisdom = s.wisdom[i];
        } else {
            cvl_fft_runner_destroy(&s.runners[i]);
            cvl_free(s.wisdom[i]);
        }
    if (s.workspace)
        s.trial.owner->free(s.workspace);
    cvl_fft_trial_destroy(&s.trial);
    return status;
}

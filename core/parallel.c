/* The one parallel loop, over OpenMP or the caller's executor. */
#include "core/parallel.h"

#include "core/arithmetic.h"
#include "core/backoff.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/system.h"

#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct share {
    _Alignas(CVL_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
    double busy; /* its worker's processor time, if the loop is watched */
} share;

typedef struct loop {
    cvl_task body;
    const void *shared;
    int workers;
    share *shares;
    uint64_t float_mode;
} loop;

/* One for the process, since what delays one caller's workers delays all. */
static cvl_backoff backoff;

static void work(void *argument, int worker) {
    const loop *l = argument;
    CVL_USE_FLOAT_MODE(l->float_mode);
    for (int i = 0; i < l->workers; i++) {
        share *s = &l->shares[(worker + i) % l->workers];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            int64_t task = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
            if (task < s->end)
                l->body(l->shared, task, worker);
        }
    }
}

static void run_on_openmp(loop *l, double start, bool counts) {
    cvl_timed_loop timed = {l->workers, start, .watched = counts && cvl_backoff_watches(&backoff, start)};
    const bool watched = timed.watched;
    /* A worker keeps for good the mode that it is born with, and the pool serves the host too. */
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
#pragma omp parallel num_threads(l->workers)
    {
        int worker = omp_get_thread_num();
        double before = watched ? cvl_thread_seconds() : 0;
        work(l, worker);
        if (watched)
            l->shares[worker].busy = cvl_thread_seconds() - before;
    }
    timed.end = cvl_now();
    for (int i = 0; watched && i < l->workers; i++)
        timed.busy += l->shares[i].busy;
    if (counts)
        cvl_backoff_note(&backoff, &timed, cvl_is_crowded);
}

/* False if there is only the caller to run them. */
static bool run_on_workers(const cvl_team *team, int workers, int64_t tasks, cvl_task body, const void *shared) {
    double now = team->executor ? 0 : cvl_now();
    if (!team->executor) {
        if (team->by_default)
            workers = (int)cvl_min(workers, cvl_default_threads(now));
        if (!team->on_trial)
            workers = cvl_backoff_workers(&backoff, workers, now);
        workers = cvl_safe_workers(workers, now);
    }
    if (workers < 2)
        return false;
    share shares[workers];
    int64_t each = tasks / workers, longer = tasks % workers;
    for (int i = 0; i < workers; i++) {
        atomic_init(&shares[i].next, each * i + cvl_min(i, longer));
        shares[i].end = each * (i + 1) + cvl_min(i + 1, longer);
        shares[i].busy = 0;
    }
    loop l = {body, shared, workers, shares, cvl_float_mode()};
    if (team->executor)
        team->executor(team->executor_data, workers, work, &l);
    else
        run_on_openmp(&l, now, !team->on_trial);
    return true;
}

void cvl_parallel_for(const cvl_team *team, int64_t tasks, cvl_task body, const void *shared) {
    int workers = (int)cvl_min(team->threads, tasks);
    if (workers > 1 && run_on_workers(team, workers, tasks, body, shared))
        return;
    for (int64_t task = 0; task < tasks; task++)
        body(shared, task, 0);
}

static void do_nothing(const void *shared, int64_t task, int worker) { (void)shared, (void)task, (void)worker; }

void cvl_run_empty_loop(const cvl_team *team) { cvl_parallel_for(team, team->threads, do_nothing, NULL); }

/* The one parallel loop, over OpenMP or the caller's executor. */
#include "core/parallel.h"

#include "core/arithmetic.h"
#include "core/memory.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct share {
    _Alignas(CVL_ALIGNMENT) _Atomic int64_t next;
    int64_t end;
} share;

typedef struct loop {
    cvl_task body;
    const void *shared;
    int workers;
    share *shares;
} loop;

/* libgomp's pool does not survive a fork: the child would wait for threads that it does not have. */
static bool forked;
static void note_fork(void) { forked = true; }
__attribute__((constructor)) static void watch_for_forks(void) { pthread_atfork(NULL, NULL, note_fork); }

bool cvl_is_forked_child(void) { return forked; }

int cvl_default_threads(void) { return forked ? 1 : (int)cvl_min(omp_get_max_threads(), CVL_MAX_THREADS); }

static void work(void *argument, int worker) {
    const loop *l = argument;
    for (int i = 0; i < l->workers; i++) {
        share *s = &l->shares[(worker + i) % l->workers];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            int64_t task = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
            if (task < s->end)
                l->body(l->shared, task, worker);
        }
    }
}

static void run_on_workers(const cvl_team *team, int workers, int64_t tasks, cvl_task body, const void *shared) {
    share shares[workers];
    int64_t each = tasks / workers, longer = tasks % workers;
    for (int i = 0; i < workers; i++) {
        atomic_init(&shares[i].next, each * i + cvl_min(i, longer));
        shares[i].end = each * (i + 1) + cvl_min(i + 1, longer);
    }
    loop l = {body, shared, workers, shares};
    if (team->executor) {
        team->executor(team->executor_data, workers, work, &l);
        return;
    }
#pragma omp parallel num_threads(workers)
    work(&l, omp_get_thread_num());
}

void cvl_parallel_for(const cvl_team *team, int64_t tasks, cvl_task body, const void *shared) {
    int workers = (int)cvl_min(team->threads, tasks);
    if (workers > 1 && !forked) {
        run_on_workers(team, workers, tasks, body, shared);
        return;
    }
    for (int64_t task = 0; task < tasks; task++)
        body(shared, task, 0);
}

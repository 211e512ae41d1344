/* The bounded cache of plans behind the one-shot calls. A plan leaves the cache while it runs, so none is ever evicted
   under a caller. */
#include "api/plan_cache.h"

#include "core/description.h"
#include "core/openmp.h"
#include "core/status.h"

#include <pthread.h>
#include <string.h>

#define CACHED_PLANS 16
/* The workspaces and tables that cached plans may hold together. The newest plan stays even if it is larger. */
#define CACHED_BYTES ((size_t)256 << 20)

typedef struct entry {
    convolo_problem problem;
    int threads;
    convolo_plan *plan;
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry entries[CACHED_PLANS + 1]; /* oldest first */
static int count;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void survive_forks(void) { pthread_atfork(lock, unlock, unlock); }

static convolo_plan *remove_entry(int index) {
    convolo_plan *plan = entries[index].plan;
    memmove(&entries[index], &entries[index + 1], (--count - index) * sizeof *entries);
    return plan;
}

static convolo_plan *take(const convolo_problem *problem, int threads) {
    convolo_plan *plan = NULL;
    lock();
    for (int i = count - 1; i >= 0 && !plan; i--)
        // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false miss only plans again
        if (entries[i].threads == threads && memcmp(&entries[i].problem, problem, sizeof *problem) == 0)
            plan = remove_entry(i);
    unlock();
    return plan;
}

static size_t cached_bytes(void) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += convolo_plan_held_bytes(entries[i].plan);
    return bytes;
}

/* Adds a plan, or with NULL empties the cache. Plans are destroyed outside the lock, since that takes other locks. */
static void put(const convolo_problem *problem, int threads, convolo_plan *plan) {
    convolo_plan *evicted[CACHED_PLANS];
    int evictions = 0;
    lock();
    if (plan) {
        memcpy(&entries[count].problem, problem, sizeof *problem);
        entries[count].threads = threads;
        entries[count++].plan = plan;
    }
    while (plan ? count > CACHED_PLANS || (count > 1 && cached_bytes() > CACHED_BYTES) : count > 0)
        evicted[evictions++] = remove_entry(0);
    unlock();
    while (evictions > 0)
        convolo_plan_destroy(evicted[--evictions]);
}

convolo_status cvl_run_cached_plan(const convolo_problem *problem, const void *x, const void *w, void *y) {
    int threads = cvl_host_thread_limit();
    convolo_plan *plan = take(problem, threads);
    if (!plan)
        CVL_TRY(convolo_plan_create(&plan, problem, NULL));
    convolo_status status = convolo_plan_run(plan, x, w, NULL, y, NULL);
    put(problem, threads, plan);
    return status;
}

void convolo_clear_plan_cache(void) { put(NULL, 0, NULL); }

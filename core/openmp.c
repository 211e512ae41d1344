/* The host's limits on threads, and the ways in which OpenMP's runtime can fail it. */
#include "core/openmp.h"

#include "core/arithmetic.h"
#include "core/system.h"

#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* How long each answer of the system is trusted. */
#define AFFINITY_SECONDS 0.01
#define QUOTA_SECONDS 5.0
#define SHORTAGE_SECONDS 1.0

static bool forked;
static void note_fork(void) { forked = true; }

__attribute__((constructor)) static void watch_for_forks(void) {
    forked = cvl_may_be_inherited((void (*)(void))omp_get_max_threads);
    pthread_atfork(NULL, NULL, note_fork);
    /* LLVM's runtime starts at its first call, and a fork meanwhile would leave the child its lock, held. */
    (void)omp_get_proc_bind();
}

bool cvl_openmp_works(void) { return !forked; }

int cvl_host_thread_limit(void) { return (int)cvl_min(omp_get_max_threads(), CVL_MAX_THREADS); }

static int quota_cores(double now) {
    static _Atomic double trusted_until;
    static atomic_int cores;
    if (now >= trusted_until) {
        cores = cvl_quota_cores("");
        trusted_until = now + QUOTA_SECONDS;
    }
    return cores;
}

static int usable_cores(double now) {
    const char *insisted = getenv("OMP_NUM_THREADS");
    if (insisted && *insisted)
        return INT_MAX;
    /* A runtime that binds threads has narrowed the caller's own affinity. */
    int affine = omp_get_proc_bind() == omp_proc_bind_false ? cvl_affine_cores() : omp_get_num_procs();
    return (int)cvl_min(cvl_min(affine, omp_get_thread_limit()), quota_cores(now));
}

int cvl_default_threads(double now) {
    static _Thread_local struct {
        double trusted_until;
        int count;
    } cores;
    if (now >= cores.trusted_until) {
        cores.count = usable_cores(now);
        cores.trusted_until = now + AFFINITY_SECONDS;
    }
    return (int)cvl_min(cvl_host_thread_limit(), cores.count);
}

/* OMP_STACKSIZE is in KiB unless it names a unit. */
static size_t worker_stack_bytes(void) {
    static const char units[] = "BbKkMmGg";
    char *text = getenv("OMP_STACKSIZE");
    if (!text)
        return 0;
    size_t count = strtoul(text, &text, 10);
    const char *unit = strpbrk(text, units);
    return count << (unit ? (strchr(units, *unit) - units) / 2 * 10 : 10);
}

/* The runtime ends the process if it cannot start a thread, so they are tried first; each caller has its own pool.
   Half of those that start are used, since the system is slow to count the trial ones as gone. */
int cvl_safe_workers(int wanted, double now) {
    static _Thread_local struct {
        double short_until;
        int helpers;
    } pool;
    if (forked || omp_get_active_level() >= omp_get_max_active_levels())
        return 1;
    if (wanted > pool.helpers + 1 && now >= pool.short_until) {
        cvl_pin_library((void (*)(void))omp_get_max_threads); /* Its threads outlive a dlclose of their starter. */
        pool.helpers += cvl_startable_threads(2 * (wanted - 1 - pool.helpers), worker_stack_bytes()) / 2;
        pool.short_until = wanted > pool.helpers + 1 ? now + SHORTAGE_SECONDS : 0;
    }
    return (int)cvl_min(wanted, pool.helpers + 1);
}

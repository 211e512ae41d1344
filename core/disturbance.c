/* A thread's own clock tells how long it had a core. Some systems advance it in coarse ticks, so it is believed only
   where a preemption shows that there was something to leave out. */
#include "core/disturbance.h"

#include "core/system.h"

#include <math.h>
#include <stdatomic.h>

#define SPIN_SECONDS 0.012 /* several of the scheduler's time slices */
#define FAIR_SHARE 0.8     /* of a core */
#define TRIES 3            /* two of the team's own threads may share a core at first */

cvl_stopwatch cvl_stopwatch_start(bool alone) {
    cvl_stopwatch watch = {.preemptions = alone ? cvl_preemptions() : -1};
    watch.busy = alone ? cvl_thread_seconds() : 0;
    watch.wall = cvl_now();
    return watch;
}

double cvl_stopwatch_read(const cvl_stopwatch *watch) {
    const double wall = cvl_now() - watch->wall;
    if (watch->preemptions < 0 || cvl_preemptions() == watch->preemptions)
        return wall;
    const double busy = cvl_thread_seconds() - watch->busy;
    return busy > 0 ? fmin(busy, wall) : wall;
}

static void spin(const void *shared, int64_t task, int worker) {
    (void)task, (void)worker;
    const cvl_stopwatch watch = cvl_stopwatch_start(true);
    while (cvl_now() < watch.wall + SPIN_SECONDS) {
    }
    if (cvl_stopwatch_read(&watch) < FAIR_SHARE * (cvl_now() - watch.wall))
        atomic_store(*(atomic_bool *const *)shared, true);
}

bool cvl_lacks_cores(const cvl_team *team) {
    atomic_bool lacks = true, *found = &lacks;
    for (int i = 0; i < TRIES && atomic_exchange(&lacks, false); i++)
        cvl_parallel_for(team, team->threads, spin, (const void *)&found);
    return lacks;
}

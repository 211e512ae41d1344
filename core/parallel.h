/* The one parallel loop. */
#ifndef CVL_CORE_PARALLEL_H
#define CVL_CORE_PARALLEL_H

#include "convolo.h"
#include "core/openmp.h"

#include <stdbool.h>

typedef struct cvl_team {
    int threads;
    convolo_executor executor; /* NULL: OpenMP */
    void *executor_data;
    bool by_default; /* the caller named no count, so each loop also keeps to the default of its moment */
    bool on_trial;   /* it is being timed, so it never backs off, which would pass for threads that gain nothing */
} cvl_team;

/* `worker` is below the team's thread count, and no two running tasks share one. Which worker gets a task varies from
   run to run, so results must not depend on it. Tasks cannot wait for each other. */
typedef void (*cvl_task)(const void *shared, int64_t task, int worker);

/* Each worker starts on its own contiguous share of the tasks, in order, and then helps the others. All work in
   the caller's floating-point mode. Fewer workers than the team has may take part. */
void cvl_parallel_for(const cvl_team *team, int64_t tasks, cvl_task body, const void *shared);
/* One empty task for each thread: this wakes them, and its time is what sharing a loop costs. */
void cvl_run_empty_loop(const cvl_team *team);

#endif

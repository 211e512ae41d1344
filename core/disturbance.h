/* Keeps other work on the machine out of timings, or tells that it could not be. */
#ifndef CVL_CORE_DISTURBANCE_H
#define CVL_CORE_DISTURBANCE_H

#include "core/parallel.h"

typedef struct cvl_stopwatch {
    double wall, busy;
    long preemptions; /* negative where only the wall counts */
} cvl_stopwatch;

/* Work that the calling thread does `alone` is not charged for the time that others had its core. */
cvl_stopwatch cvl_stopwatch_start(bool alone);
double cvl_stopwatch_read(const cvl_stopwatch *watch);

static inline cvl_team cvl_trial_team(const convolo_options *options, int threads) {
    return (cvl_team){threads, options->executor, options->executor_data, .on_trial = true};
}

/* Whether any of the team's threads has to share its core just now. Takes 12 ms, and longer to say yes. */
bool cvl_lacks_cores(const cvl_team *team);

#endif

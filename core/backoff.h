/* Uses fewer threads while they cost more than they save. A parallel region ends only when every worker has arrived, so
   where other processes want the cores, each can last a time slice of the scheduler. */
#ifndef CVL_CORE_BACKOFF_H
#define CVL_CORE_BACKOFF_H

#include <stdbool.h>

/* Starts zeroed. Threads share it without a lock: a lost update only delays a decision. Times are in seconds. */
typedef struct cvl_backoff {
    _Atomic double watched_until;
    _Atomic int loops_to_watch;
    _Atomic double debt; /* what the watched loops have lost against one thread */
    _Atomic double held_until;
    _Atomic int held_workers; /* 0: never held */
    _Atomic int failures;     /* in a row */
} cvl_backoff;

typedef struct cvl_timed_loop {
    int workers;
    double start, end;
    bool watched;
    double busy; /* if it was watched, the processor time of all its tasks */
} cvl_timed_loop;

/* How many of the wanted workers to use now. */
int cvl_backoff_workers(const cvl_backoff *backoff, int wanted, double now);
/* Processor time takes system calls to read, so it is wanted only after a loop long enough to have been held up. */
bool cvl_backoff_watches(const cvl_backoff *backoff, double now);
/* `is_crowded` is asked only after a loss. */
void cvl_backoff_note(cvl_backoff *backoff, const cvl_timed_loop *loop, bool (*is_crowded)(void));

#endif

/* The lock on FFTW's planner. A measurement, which may hold it for minutes, is cut short for whoever waits. */
#ifndef CVL_CPU_TRANSFORM_FFTW_LOCK_H
#define CVL_CPU_TRANSFORM_FFTW_LOCK_H

#include <stdbool.h>
#include <sys/time.h>

/* A fork takes it too, so that the child gets the planner whole. */
void cvl_lock_planner(void);
void cvl_unlock_planner(void);

/* For the holder. Between these, the planners stop after `seconds`, or when they are cut short, which the second
   tells. */
void cvl_begin_measurement(double seconds);
bool cvl_end_measurement(void);

/* What the build makes the embedded FFTW call in place of gettimeofday. */
int cvl_fftw_clock(struct timeval *time, void *zone);

/* Runs work(data), which may measure, while this thread polls `cancelled` with no lock held. Once that has returned
   non-zero, *was_cancelled is set and the work's measurements are cut short. */
void cvl_run_cancellable(void (*work)(void *data), void *data, int (*cancelled)(void *data), void *cancelled_data,
                         _Atomic bool *was_cancelled);

#endif

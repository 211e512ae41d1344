/* FFTW cannot pause a measurement, but it reads its time limit between any two candidates, and when that has passed it
   returns the best plan of its last finished pass. So lowering the limit from another thread ends a measurement. */
#include "cpu/transform/fftw_lock.h"

#include "cpu/transform/own_fftw.h"

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define PATIENCE_NANOSECONDS 200000000 /* longer lets more measurements finish, and holds others up for longer */
#define POLL_NANOSECONDS 50000000
#define STACK_BYTES (8 << 20) /* the planner recurses, and musl's default is 128 KiB */

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* held briefly, for all below */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t next_ticket, served_ticket; /* in turn, so that a measurement that starts again lets the others by */
static bool measuring, cut_short;
static pthread_t measurer;

static void set_time_limit(double seconds) {
    fftw_set_timelimit(seconds);
    fftwf_set_timelimit(seconds);
}

/* FFTW repeats a candidate for up to two seconds before it reads its limit, so its clock is put forward past that. */
static _Atomic time_t skipped_seconds;

int cvl_fftw_clock(struct timeval *time, void *zone) {
    int status = gettimeofday(time, zone);
    time->tv_sec += skipped_seconds;
    return status;
}

static void cut_measurement_short(void) {
    if (measuring) {
        set_time_limit(0);
        skipped_seconds += 3;
        cut_short = true;
    }
}

static struct timespec from_now(long nanoseconds) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    nanoseconds += time.tv_nsec;
    return (struct timespec){time.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

/* Holds the mutex on return. */
static void wait_for_turn(void) {
    pthread_mutex_lock(&mutex);
    for (uint64_t ticket = next_ticket++; ticket != served_ticket;) {
        struct timespec deadline = from_now(PATIENCE_NANOSECONDS);
        if (pthread_cond_timedwait(&changed, &mutex, &deadline) == ETIMEDOUT)
            cut_measurement_short();
    }
}

static void end_turn(void) {
    served_ticket++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void forget_waiters(void) {
    changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    served_ticket = next_ticket;
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void survive_forks(void) {
    pthread_atfork(wait_for_turn, end_turn, forget_waiters);
}

/* A thread that was cancelled as it waited would keep its turn for ever. */
void cvl_lock_planner(void) {
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    wait_for_turn();
    pthread_mutex_unlock(&mutex);
    pthread_setcancelstate(state, &state);
}

void cvl_unlock_planner(void) {
    pthread_mutex_lock(&mutex);
    end_turn();
}

void cvl_begin_measurement(double seconds) {
    pthread_mutex_lock(&mutex);
    set_time_limit(seconds);
    measuring = true;
    cut_short = false;
    measurer = pthread_self();
    pthread_mutex_unlock(&mutex);
}

bool cvl_end_measurement(void) {
    pthread_mutex_lock(&mutex);
    set_time_limit(FFTW_NO_TIMELIMIT);
    measuring = false;
    bool was_cut_short = cut_short;
    pthread_mutex_unlock(&mutex);
    return was_cut_short;
}

/* ---- Cancellation ---- */

typedef struct errand {
    void (*work)(void *data);
    void *data;
    pthread_cond_t finishing;
    bool finished;
} errand;

static void *run_errand(void *data) {
    errand *e = data;
    e->work(e->data);
    pthread_mutex_lock(&mutex);
    e->finished = true;
    pthread_cond_signal(&e->finishing);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

static bool start_errand(pthread_t *thread, errand *e) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(thread, &attributes, run_errand, e) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static bool finishes_soon(errand *e, pthread_t thread, bool unwanted) {
    struct timespec deadline = from_now(POLL_NANOSECONDS);
    pthread_mutex_lock(&mutex);
    if (unwanted && measuring && pthread_equal(measurer, thread))
        cut_measurement_short();
    if (!e->finished)
        pthread_cond_timedwait(&e->finishing, &mutex, &deadline);
    bool finished = e->finished;
    pthread_mutex_unlock(&mutex);
    return finished;
}

/* The callback stays on the caller's thread, where a host such as Python handles its signals, and so the work moves. */
void cvl_run_cancellable(void (*work)(void *data), void *data, int (*cancelled)(void *data), void *cancelled_data,
                         _Atomic bool *was_cancelled) {
    errand e = {work, data, PTHREAD_COND_INITIALIZER, false};
    pthread_t thread;
    if (!cancelled || !start_errand(&thread, &e)) {
        work(data);
        return;
    }
    while (!finishes_soon(&e, thread, *was_cancelled))
        if (!*was_cancelled && cancelled(cancelled_data))
            *was_cancelled = true;
    pthread_join(thread, NULL);
    pthread_cond_destroy(&e.finishing);
}

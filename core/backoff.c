/* Keeps an account of what threads save and lose. A debt halves the workers, for a multiple of the time that was lost;
   then their number doubles back, step by step. */
#include "core/backoff.h"

#include "core/arithmetic.h"

#include <math.h>
#include <stdatomic.h>

#define SUSPECT_SECONDS 1e-3 /* a loop this long starts a watch, which lasts for both of these */
#define WATCH_SECONDS 0.02
#define WATCH_LOOPS 16
/* How much slower than one thread a team may be without running up a debt. Other work slows one thread too, so long
   loops, which just share the cores with it, keep their threads. */
#define TOLERATED_SLOWDOWN 1.25
#define MOST_CREDIT 0.01 /* more rides out longer disturbances, and is slower to notice lasting ones */
#define CROWDED_DEBT 2e-3
/* A woken worker may land on the caller's core though another is idle, and the scheduler takes a while to move it. */
#define UNCROWDED_DEBT 0.05
#define HOLD_PER_DEBT 16  /* at first; it doubles with each failure in a row */
#define LONGEST_HOLD 1.0  /* longer wastes less on trying again, and leaves freed cores idle for longer */
#define STEP_SECONDS 0.03 /* between doublings of the workers */
#define MOST_STEPS 8

#define GET(field) atomic_load_explicit(&backoff->field, memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&backoff->field, value, memory_order_relaxed)

int cvl_backoff_workers(const cvl_backoff *backoff, int wanted, double now) {
    double since = now - GET(held_until);
    int held = GET(held_workers);
    if (held == 0 || since >= MOST_STEPS * STEP_SECONDS)
        return wanted;
    return (int)cvl_min(wanted, since < 0 ? held : held << (1 + (int)(since / STEP_SECONDS)));
}

bool cvl_backoff_watches(const cvl_backoff *backoff, double now) {
    return GET(loops_to_watch) > 0 || now < GET(watched_until);
}

static void watch(cvl_backoff *backoff, double from) {
    SET(loops_to_watch, WATCH_LOOPS);
    SET(watched_until, fmax(GET(watched_until), from + WATCH_SECONDS));
}

static void hold(cvl_backoff *backoff, const cvl_timed_loop *loop, double debt) {
    bool in_a_row = GET(held_workers) > 0 && loop->start < GET(held_until) + LONGEST_HOLD;
    int failures = in_a_row ? (int)cvl_min(GET(failures) + 1, MOST_STEPS) : 0;
    double until = loop->end + fmin(debt * (HOLD_PER_DEBT << failures), LONGEST_HOLD);
    SET(failures, failures);
    SET(held_workers, loop->workers / 2);
    SET(held_until, until);
    SET(debt, 0);
    watch(backoff, until);
}

void cvl_backoff_note(cvl_backoff *backoff, const cvl_timed_loop *loop, bool (*is_crowded)(void)) {
    double seconds = loop->end - loop->start;
    if (seconds > SUSPECT_SECONDS)
        watch(backoff, loop->end);
    else if (GET(loops_to_watch) > 0)
        SET(loops_to_watch, GET(loops_to_watch) - 1);
    if (!loop->watched)
        return;
    double debt = fmax(GET(debt) + seconds - TOLERATED_SLOWDOWN * loop->busy, -MOST_CREDIT);
    if (debt > UNCROWDED_DEBT || (debt > CROWDED_DEBT && seconds > SUSPECT_SECONDS && is_crowded()))
        hold(backoff, loop, debt);
    else
        SET(debt, debt);
}

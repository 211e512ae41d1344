/* What a search is given, and what it learns of each candidate. */
#ifndef CVL_TUNE_CONTEST_H
#define CVL_TUNE_CONTEST_H

#include "convolo.h"
#include "core/system.h"

#include <math.h>
#include <stdbool.h>

/* One search finds a winner for each use. What has no preparation wins both. */
typedef enum cvl_use {
    CVL_USE_FUNCTION, /* prepared once: only the run counts */
    CVL_USE_PLAN,     /* prepared on every call */
    CVL_USES
} cvl_use;

#define CVL_MAX_SAMPLES 32 /* kept for the spread */
#define CVL_MAX_ROUNDS 64  /* kept to compare finalists */
#define CVL_REASON_BYTES 160

/* The caller sets the first group of fields, and zeroes the rest. Times are in seconds. */
typedef struct cvl_timing {
    int cohort;       /* one algorithm's candidates: their predictions err alike, so one time corrects all */
    double predicted; /* for one run; positive */
    double predicted_preparation;
    double handicap; /* a cost that timing in a loop hides, such as waking threads */
    bool unfit[CVL_USES];
    bool on_device; /* which may be slow to start: it waits for the others, and its cohort's first `open` is free */

    convolo_verdict verdict;
    char reason[CVL_REASON_BYTES];
    double seconds, preparation; /* the best that were seen */
    double spread;               /* the median over the best, less 1 */
    int samples;

    bool tried, racing;
    double latest; /* the best of its last visit */
    int cohort_tried;
    double cohort_error; /* measured over predicted */
    float sample[CVL_MAX_SAMPLES];
    int rounds;                     /* of the finals that it ran in, from the first */
    float in_round[CVL_MAX_ROUNDS]; /* its `latest` in each */
} cvl_timing;

/* A candidate whose `open`, `prepare`, `run` or `check` fails loses, with convolo_last_error() as the reason. */
typedef struct cvl_contest {
    cvl_timing *timings;
    int count;
    cvl_use use;     /* the one that gets most of the time, and that the verdicts speak of */
    bool exhaustive; /* times what is predicted to lose too, and is slower to drop what does */
    double seconds;  /* the budget. Whatever it is, the search goes on until one candidate has been timed. */

    void *data;
    convolo_status (*open)(void *data, int candidate);                     /* perhaps again after `close` */
    convolo_status (*prepare)(void *data, int candidate, double *seconds); /* may be NULL */
    /* Gives the time of all the repeats together. */
    convolo_status (*run)(void *data, int candidate, int repeats, double *seconds);
    convolo_status (*check)(void *data, int candidate); /* after its first run, a single one; may be NULL */
    void (*close)(void *data, int candidate);           /* once after each `open`, even one that failed */
    double (*now)(void *data);                          /* NULL: cvl_now */

    int (*cancelled)(void *data); /* may be NULL */
    void *cancelled_data;
} cvl_contest;

/* What the search ranks a candidate by, if it takes these times. */
static inline double cvl_score_at(const cvl_timing *t, cvl_use use, double run, double preparation) {
    return t->unfit[use] ? INFINITY : run + t->handicap + (use == CVL_USE_PLAN ? preparation : 0);
}

/* At its best times. */
static inline double cvl_score(const cvl_timing *t, cvl_use use) {
    return cvl_score_at(t, use, t->seconds, t->preparation);
}

#endif

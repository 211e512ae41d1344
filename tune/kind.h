/* What the tuner needs to know of a kind of problem: its key, its candidates, and how to try them. */
#ifndef CVL_TUNE_KIND_H
#define CVL_TUNE_KIND_H

#include "core/algorithm.h"
#include "tune/cost.h"
#include "tune/search.h"

#define CVL_BACKENDS 2

typedef struct cvl_kind cvl_kind;
typedef struct cvl_trial cvl_trial;

typedef struct cvl_request {
    const cvl_kind *kind;
    const void *problem; /* the kind's own */
    const cvl_constraints *constraints;
    const convolo_options *options;
    const cvl_backend *const *backends; /* CVL_BACKENDS of them, the CPU's first */
    convolo_tuning *tuning;
    const cvl_choice *packed_as; /* not NULL: only this algorithm, with the parameters that it packed by */
} cvl_request;

static inline cvl_use cvl_use_of(const cvl_request *request) {
    return request->constraints->weights_reused ? CVL_USE_FUNCTION : CVL_USE_PLAN;
}

/* A kind's part in timing candidates on private arrays. They are named by their place in the trial's field. */
typedef struct cvl_trial_steps {
    /* Sets trial->state. `end` follows, after a failure too, if it was set. */
    convolo_status (*begin)(cvl_trial *trial);
    void (*end)(cvl_trial *trial);
    /* Makes the candidate, and spoils any earlier result. `close` follows, after a failure too. */
    convolo_status (*open)(cvl_trial *trial, int candidate);
    void (*close)(cvl_trial *trial, int candidate);
    /* Does what must precede `pack` or `run`, and is not to be timed. May be NULL. */
    convolo_status (*equip)(cvl_trial *trial, int candidate, bool to_run);
    convolo_status (*pack)(cvl_trial *trial, int candidate); /* NULL: the kind packs nothing on a call */
    convolo_status (*run)(cvl_trial *trial, int candidate);
    /* After `open` and one run: sets the relative error, and fails if the result is wrong. May be NULL. */
    convolo_status (*check)(cvl_trial *trial, double *error);
} cvl_trial_steps;

struct cvl_kind {
    const char *noun;         /* for messages */
    const char *key_words[2]; /* with which its keys start */
    double measure_seconds, exhaustive_seconds;
    bool times_all; /* its candidates are few, and all are worth timing */

    /* Appends all that can change which candidate is fastest. */
    void (*describe)(const void *problem, char *key, size_t size);
    void (*list_traits)(const void *problem, double traits[CVL_PROBLEM_TRAITS]);

    const cvl_algorithm *(*algorithm)(const cvl_backend *backend, int index); /* NULL past the last */
    /* Whether it is worth saying why the algorithm declines. NULL: always. */
    bool (*concerns)(const void *problem, const cvl_algorithm *algorithm);
    /* As an algorithm's own `candidates`, for the back end and the algorithm of `blank`. */
    const char *(*offer)(const cvl_request *request, const cvl_choice *blank, cvl_offers *list);
    cvl_estimate (*estimate)(const cvl_request *request, const cvl_choice *choice);

    const cvl_trial_steps *trial;
};

/* The seconds that measuring may take under these options. */
static inline double cvl_time_limit(const cvl_kind *kind, const convolo_options *options) {
    if (options->time_limit > 0)
        return options->time_limit;
    return options->effort == CONVOLO_EXHAUSTIVE ? kind->exhaustive_seconds : kind->measure_seconds;
}

#endif

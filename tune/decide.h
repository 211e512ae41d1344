/* Chooses for one problem of any kind: from a tuning, by measuring, or by the cost model, as the effort says. */
#ifndef CVL_TUNE_DECIDE_H
#define CVL_TUNE_DECIDE_H

#include "tune/store.h"
#include "tune/trial.h"

/* All that was learnt on the way to one choice. */
typedef struct cvl_findings {
    convolo_source source;
    char miss[512];
    cvl_field field; /* a stored choice stands alone in it */
    int chosen;
    cvl_timing *timings;   /* one for each candidate; NULL if none was measured and none failed */
    bool disturbed;        /* it was measured without teams, since the cores were busy */
    double stored_seconds; /* if it was stored */
    double seconds;
} cvl_findings;

typedef struct cvl_policy {
    bool fresh;      /* ignore what is stored */
    bool wants_miss; /* give the reason for a miss even where the effort needs none */
    /* Makes what the caller wanted of the chosen candidate, which it may correct. `trial` is that in which it was
       measured, or NULL. After a failure it may be called for the next best. May be NULL. */
    convolo_status (*adopt)(void *data, const cvl_request *request, cvl_candidate *candidate, cvl_trial *trial);
    /* Told of the findings after a success. May be NULL. */
    convolo_status (*report)(void *data, const cvl_request *request, const cvl_findings *findings);
    void *data;
} cvl_policy;

/* What is measured is kept in the request's tuning. */
convolo_status cvl_decide(const cvl_request *request, const cvl_policy *policy);

#endif

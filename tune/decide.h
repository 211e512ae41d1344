/* Chooses for one problem: from a tuning, by measuring, or by the cost model, as the effort says. */
#ifndef CVL_TUNE_DECIDE_H
#define CVL_TUNE_DECIDE_H

#include "tune/report.h"

typedef struct cvl_policy {
    convolo_tuning *tuning;
    bool fresh;      /* ignore what is stored */
    bool wants_miss; /* give the reason for a miss even where the effort needs none */
    double seconds;  /* for measuring */
} cvl_policy;

/* What is measured is kept in the tuning. Release the findings after a failure too. */
convolo_status cvl_decide(const cvl_request *request, const cvl_policy *policy, cvl_findings *findings);
void cvl_findings_release(cvl_findings *findings);

/* A choice by name. CONVOLO_NOT_FOUND, with the reason, unless it is one of the request's candidates here. */
convolo_status cvl_validate_winner(const cvl_request *request, const cvl_winner *winner, cvl_choice *choice);

#endif

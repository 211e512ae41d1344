/* Collects the decisions made while one problem is planned. */
#ifndef CVL_TUNE_REPORT_H
#define CVL_TUNE_REPORT_H

#include "tune/decide.h"

typedef struct cvl_decision cvl_decision;

struct convolo_report {
    unsigned flags;
    cvl_decision *first;
};

/* For cvl_free; NULL if there is no memory. */
cvl_decision *cvl_decision_create(const cvl_request *request, const cvl_findings *findings);
/* The chosen one is first. NULL past the last. */
const convolo_candidate *cvl_decision_candidate(const cvl_decision *decision, int index);

convolo_status cvl_report_add(convolo_report *report, const cvl_request *request, const cvl_findings *findings);

#endif

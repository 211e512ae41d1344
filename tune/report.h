/* Collects the decisions made while one problem is planned. */
#ifndef CVL_TUNE_REPORT_H
#define CVL_TUNE_REPORT_H

#include "tune/measure.h"
#include "tune/store.h"

typedef struct cvl_decision cvl_decision;

struct convolo_report {
    unsigned flags;
    cvl_decision *first;
};

/* All that was learnt on the way to one choice. */
typedef struct cvl_findings {
    convolo_source source;
    char miss[512];
    cvl_field field; /* a stored choice stands alone in it */
    int chosen;
    cvl_measurement measurement; /* if it was measured */
    double stored_seconds;       /* if it was stored */
    double seconds;
} cvl_findings;

convolo_status cvl_report_add(convolo_report *report, const cvl_request *request, const cvl_findings *findings);

#endif

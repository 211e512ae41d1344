/* Has the tuner choose for convolutions. */
#ifndef CVL_API_CHOOSE_H
#define CVL_API_CHOOSE_H

#include "core/algorithm.h"

/* A choice by name, as files hold it. */
typedef struct cvl_hint {
    char algorithm[48];
    int revision, threads;
    cvl_parameters parameters;
} cvl_hint;

/* Picks and creates the instance for a forward or weight-gradient problem. `options` come from cvl_read_options. A
   hint, which may be NULL, is followed if it is one of the problem's candidates here. */
convolo_status cvl_choose(const cvl_problem *problem, const convolo_options *options,
                          const cvl_constraints *constraints, const cvl_hint *hint, cvl_instance **instance);

/* The index-th algorithm with a candidate that fits; NULL past the last. */
convolo_status cvl_applicable_algorithm(const cvl_problem *problem, const convolo_options *options,
                                        const cvl_constraints *constraints, int index, const char **name);

/* This thread's choices go into the report from now on, or into none for NULL. Returns the report that had them. */
convolo_report *cvl_watch_choices(convolo_report *report);

#endif

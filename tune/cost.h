/* The cost model: an algorithm's own count of its work, with factors fitted to measurements. */
#ifndef CVL_TUNE_COST_H
#define CVL_TUNE_COST_H

#include "core/algorithm.h"

#define CVL_PROBLEM_TRAITS 14
#define CVL_CHOICE_TRAITS (2 + CVL_MAX_PARAMETERS)
#define CVL_TRAITS (CVL_PROBLEM_TRAITS + CVL_CHOICE_TRAITS)
/* In this order, as scripts/fit_cost_model.py reads them: the work, the packing work, the share of the work that falls
   to the busiest thread, the algorithm's revision, and the traits. */
#define CVL_FEATURES (CVL_COST_TERMS + 3 + CVL_TRAITS)

/* On one thread a run takes call + (sum of work * factor) * exp(correction) nanoseconds, where the correction is the
   sum of trait * slope and an offset, limited so that it cannot run wild on shapes unlike those of the fit. */
typedef struct cvl_cost_factors {
    const char *algorithm;
    int revision;
    float call, pack;
    float serial; /* the share of the work that threads do not speed up */
    float work[CVL_COST_TERMS];
    float offset, slope[CVL_TRAITS];
} cvl_cost_factors;

typedef struct cvl_cost_model {
    double traits[CVL_PROBLEM_TRAITS];
    const cvl_cost_factors *factors;
} cvl_cost_model;

void cvl_cost_model_create(cvl_cost_model *model, const cvl_problem *problem);
/* An algorithm that was not fitted is taken at its word. */
void cvl_cost_model_select(cvl_cost_model *model, const cvl_algorithm *algorithm);
void cvl_predict(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                 double *run_seconds, double *pack_seconds);
void cvl_cost_features(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                       double features[CVL_FEATURES]);

/* What sharing a call among threads costs if they have gone to sleep, which timing in a loop never shows. */
double cvl_waking_seconds(const cvl_choice *choice);

#endif

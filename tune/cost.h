/* The cost model: a candidate's counted work at the machine's rates, with factors fitted for each algorithm. */
#ifndef CVL_TUNE_COST_H
#define CVL_TUNE_COST_H

#include "core/algorithm.h"

#define CVL_PROBLEM_TRAITS 13
#define CVL_CHOICE_TRAITS (4 + CVL_MAX_PARAMETERS)
#define CVL_TRAITS (CVL_PROBLEM_TRAITS + CVL_CHOICE_TRAITS)
/* In this order, as scripts/fit_cost_model.py reads them: the nanoseconds of each kind of work, of packing, of the
   adapter, and of sharing among threads; the busiest thread's share; the algorithm's revision; and the traits. */
#define CVL_FEATURES (CVL_WORK_KINDS + 5 + CVL_TRAITS)
#define CVL_MOST_FITTED 40

/* No calibration lies further than these factors from the built-in rates, and from a slowness of 1. */
#define CVL_RATE_LEEWAY 20.
#define CVL_SLOWNESS_LEEWAY 3.

/* What was measured of one machine. */
typedef struct cvl_calibration {
    cvl_rates rates;
    /* For each fitted algorithm, the logarithm of its time over what the rates predict. */
    float slowness[CVL_MOST_FITTED];
} cvl_calibration;

typedef struct cvl_cost_model {
    cvl_calibration calibration;
    double traits[CVL_PROBLEM_TRAITS]; /* each from 0 to 1; what they mean is up to the kind of problem */
    const cvl_algorithm *last_algorithm;
    int last_row;
} cvl_cost_model;

/* The value's place between 2^low and 2^high, from 0 to 1, on a logarithmic scale. */
double cvl_trait(double value, double low, double high);

void cvl_predict(cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate, double *run_seconds,
                 double *pack_seconds);
void cvl_cost_features(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                       double features[CVL_FEATURES]);

/* What sharing a call among threads costs if they have gone to sleep, which timing in a loop never shows. */
double cvl_waking_seconds(const cvl_choice *choice);

/* The algorithm's row among the fitted ones, or -1: then it is taken at its word. */
int cvl_fitted_row(const cvl_algorithm *algorithm);
/* NULL past the last. */
const char *cvl_fitted_name(int row);
/* Changes with any factor, and so tells whether a stored slowness still applies. */
uint32_t cvl_fit_digest(void);

#endif

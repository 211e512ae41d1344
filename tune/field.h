/* The field: every candidate for one problem, and the algorithms that offer none. */
#ifndef CVL_TUNE_FIELD_H
#define CVL_TUNE_FIELD_H

#include "tune/kind.h"

typedef struct cvl_candidate {
    cvl_choice choice;
    cvl_estimate estimate;
    int cohort;                       /* the same for all of one algorithm */
    double run_seconds, pack_seconds; /* as predicted */
    double favour;                    /* divides those when candidates are ranked: above 1 for a neighbour's winner */
    double error;                     /* of its result; negative if that was not checked */
    bool unfit[CVL_USES];
    const char *declined; /* not NULL: this stands for an algorithm without candidates, and says why */
} cvl_candidate;

typedef struct cvl_field {
    cvl_candidate *candidates; /* for cvl_free */
    int count, capacity;
    cvl_cost_model model;
} cvl_field;

/* An empty one, with the request's cost model. */
void cvl_field_start(cvl_field *field, const cvl_request *request);
/* Estimates one choice, and adds it as it is. */
convolo_status cvl_field_add(cvl_field *field, const cvl_request *request, const cvl_choice *choice);

/* Lists what the request allows. A field for measuring also has the GPU's candidates for host arrays, and those for
   the other use. Fails, saying why, if it would hold no candidate. */
convolo_status cvl_field_create(cvl_field *field, const cvl_request *request, bool for_measuring);
/* The candidate that is predicted to be fastest, or -1. */
int cvl_field_favourite(const cvl_field *field, cvl_use use);

static inline double cvl_predicted_seconds(const cvl_candidate *candidate, cvl_use use) {
    return candidate->run_seconds + (use == CVL_USE_PLAN ? candidate->pack_seconds : 0);
}

/* One of the kind's algorithms by its exact name, or NULL. `backend` may be NULL. */
const cvl_algorithm *cvl_find_algorithm(const cvl_kind *kind, const cvl_backend *const *backends, const char *name,
                                        const cvl_backend **backend);
/* Why a choice from elsewhere is not among the request's candidates, or NULL. */
const char *cvl_choice_objection(const cvl_request *request, const cvl_choice *choice);
bool cvl_is_offered(const cvl_request *request, const cvl_choice *choice);

#endif

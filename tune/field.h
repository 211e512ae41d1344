/* The field: every candidate for one problem, and the algorithms that offer none. */
#ifndef CVL_TUNE_FIELD_H
#define CVL_TUNE_FIELD_H

#include "core/algorithm.h"
#include "tune/search.h"

#define CVL_BACKENDS 2

typedef struct cvl_request {
    const cvl_problem *problem;
    const cvl_constraints *constraints;
    const convolo_options *options;
    const cvl_backend *const *backends; /* CVL_BACKENDS of them, the CPU's first */
    const cvl_choice *packed_as;        /* not NULL: only this algorithm, with the parameters that it packed by */
} cvl_request;

static inline cvl_use cvl_use_of(const cvl_request *request) {
    return request->constraints->weights_reused ? CVL_USE_FUNCTION : CVL_USE_PLAN;
}

typedef struct cvl_member {
    cvl_choice choice;
    cvl_estimate estimate;
    int family;                       /* the same for all of one algorithm */
    double run_seconds, pack_seconds; /* as predicted */
    bool unfit[CVL_USES];
    const char *declined; /* not NULL: this stands for an algorithm without candidates, and says why */
} cvl_member;

typedef struct cvl_field {
    cvl_member *members; /* for cvl_free */
    int count, capacity;
} cvl_field;

/* Lists what the request allows. A field for measuring also has the GPU's candidates for host arrays, and those for
   the other use. Fails, saying why, if it would hold no candidate. */
convolo_status cvl_field_create(cvl_field *field, const cvl_request *request, bool for_measuring);
/* The candidate that is predicted to be fastest, or -1. */
int cvl_field_favourite(const cvl_field *field, cvl_use use);

/* An algorithm by its exact name, or NULL. `backend` may be NULL. */
const cvl_algorithm *cvl_find_algorithm(const cvl_backend *const *backends, const char *name,
                                        const cvl_backend **backend);
/* Why a choice from elsewhere is not among the request's candidates, or NULL. */
const char *cvl_choice_objection(const cvl_request *request, const cvl_choice *choice);
bool cvl_is_offered(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice);

#endif

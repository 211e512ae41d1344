/* The cheapest few of an algorithm's many possible tilings that fit the workspace limit, cheapest first. */
#ifndef CVL_GPU_SHORTLIST_H
#define CVL_GPU_SHORTLIST_H

#include "gpu/cost.h"
#include "gpu/wrapper.h"

#define CVL_GPU_SHORTLIST 12

typedef struct cvl_gpu_shortlist {
    const cvl_gpu_algorithm *algorithm;
    const char *refusal; /* of every algorithm, or NULL */
    cvl_problem problem; /* as the algorithm will get it */
    size_t budget;
    int count;
    cvl_parameters parameters[CVL_GPU_SHORTLIST];
    double cost[CVL_GPU_SHORTLIST];
} cvl_gpu_shortlist;

cvl_gpu_shortlist cvl_gpu_start_shortlist(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                                          const cvl_constraints *constraints);
void cvl_gpu_consider(cvl_gpu_shortlist *shortlist, cvl_parameters parameters);
/* Offers at most `most`, and empties the shortlist. Returns `reason` if the list is still empty, as an algorithm's
   `candidates` does. */
const char *cvl_gpu_offer_shortlist(cvl_gpu_shortlist *shortlist, int most, cvl_offers *list, const char *reason);

#endif

/* Rough times on the GPU, in nanoseconds, and the shortlists that they rank. */
#ifndef CVL_GPU_COST_H
#define CVL_GPU_COST_H

#include "gpu/algorithm.h"

/* A launch whose threads each issue that many instructions, and which moves that many bytes in all. */
void cvl_gpu_add_kernel(cvl_estimate *estimate, cvl_gpu_grid grid, double instructions, double bytes);
/* A call into cuBLAS or cuFFT. */
void cvl_gpu_add_library_call(cvl_estimate *estimate, double multiply_adds, double bytes);
/* Copies to and from the host. */
void cvl_gpu_add_transfers(cvl_estimate *estimate, double bytes);
void cvl_gpu_add_packing(cvl_estimate *estimate, int launches, double bytes);
void cvl_gpu_repeat_work(cvl_estimate *estimate, int64_t rounds);

/* Issue slots that one real operation in the type's precision takes on this card, and one multiply-add of the type. */
double cvl_gpu_precision_cost(convolo_type type);
double cvl_gpu_arithmetic_cost(convolo_type type);
/* What lanes along the last axis pay for each element of x and y: a whole sector, unless neighbours share one. */
double cvl_gpu_row_traffic(const cvl_problem *problem);
/* Of x and y. */
double cvl_gpu_array_bytes(const cvl_problem *problem);

#define CVL_GPU_SHORTLIST 12

/* The cheapest few of an algorithm's many possible tilings that fit the workspace limit, cheapest first. */
typedef struct cvl_gpu_shortlist {
    const cvl_gpu_algorithm *algorithm;
    const cvl_problem *problem;
    size_t budget;
    int count;
    cvl_parameters parameters[CVL_GPU_SHORTLIST];
    double cost[CVL_GPU_SHORTLIST];
} cvl_gpu_shortlist;

cvl_gpu_shortlist cvl_gpu_start_shortlist(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                                          const cvl_constraints *constraints);
void cvl_gpu_consider(cvl_gpu_shortlist *shortlist, cvl_parameters parameters);
/* Offers at most `most`. Returns `reason` if there are none, as an algorithm's `candidates` does. */
const char *cvl_gpu_offer_shortlist(const cvl_gpu_shortlist *shortlist, int most, cvl_candidates *list,
                                    const char *reason);

#endif

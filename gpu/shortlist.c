/* Ranks tilings by their estimates. */
#include "gpu/shortlist.h"

#include <string.h>

cvl_gpu_shortlist cvl_gpu_start_shortlist(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                                          const cvl_constraints *constraints) {
    return (cvl_gpu_shortlist){.algorithm = algorithm,
                               .refusal = cvl_gpu_refusal(problem, constraints),
                               .problem = cvl_gpu_inner_problem(problem, constraints),
                               .budget = cvl_gpu_budget(algorithm, problem, constraints)};
}

void cvl_gpu_consider(cvl_gpu_shortlist *shortlist, cvl_parameters parameters) {
    for (int i = 0; i < shortlist->count; i++)
        if (memcmp(&shortlist->parameters[i], &parameters, sizeof parameters) == 0)
            return;
    cvl_estimate estimate = {0};
    shortlist->algorithm->estimate(&shortlist->problem, parameters.value, &estimate);
    /* The kernels index packed weights with 32 bits. */
    if (estimate.workspace_bytes + estimate.packed_bytes > shortlist->budget ||
        estimate.packed_bytes / cvl_element_bytes(shortlist->problem.type) > INT32_MAX)
        return;
    double cost = cvl_estimated_ns(&estimate);
    if (shortlist->count == CVL_GPU_SHORTLIST && cost >= shortlist->cost[CVL_GPU_SHORTLIST - 1])
        return;
    shortlist->count += shortlist->count < CVL_GPU_SHORTLIST;
    int at = shortlist->count - 1;
    for (; at > 0 && shortlist->cost[at - 1] > cost; at--) {
        shortlist->cost[at] = shortlist->cost[at - 1];
        shortlist->parameters[at] = shortlist->parameters[at - 1];
    }
    shortlist->cost[at] = cost;
    shortlist->parameters[at] = parameters;
}

const char *cvl_gpu_offer_shortlist(cvl_gpu_shortlist *shortlist, int most, cvl_offers *list, const char *reason) {
    for (int i = 0; i < shortlist->count && i < most; i++)
        cvl_offer(list, shortlist->parameters[i]);
    shortlist->count = 0;
    return list->count ? NULL : reason;
}

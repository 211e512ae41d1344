/* Predicts a candidate's time. scripts/fit_cost_model.py evaluates the same formula, and writes tune/cost_table.inc. */
#include "tune/cost.h"

#include <math.h>
#include <string.h>

#define LARGEST_CORRECTION 1.5 /* as a natural logarithm */
#define WAKING_SECONDS 4e-6    /* higher keeps longer calls on one thread */
#define SECONDS_PER_THREAD 2e-7

/* The last row serves every algorithm without one of its own. */
static const cvl_cost_factors table[] = {
#include "tune/cost_table.inc"
    {.call = 100, .pack = 1, .serial = 0.05F, .work = {1, 1, 1, 1, 1, 1}},
};

/* The value's place between 2^low and 2^high, from 0 to 1, on a logarithmic scale. */
static double scale(double value, double low, double high) {
    return fmin(fmax(log2f((float)value + 1e-9F) - low, 0) / (high - low), 1);
}

void cvl_cost_model_create(cvl_cost_model *model, const cvl_problem *problem) {
    const cvl_axis *a = problem->axis, *last = &a[CVL_AXES - 1];
    double elements = (double)cvl_in_channels(problem) * (double)cvl_samples(problem) +
                      (double)cvl_out_channels(problem) * (double)cvl_outputs(problem);
    double bytes = (double)problem->batch * elements * (double)cvl_element_bytes(problem->type);
    *model = (cvl_cost_model){.traits = {
                                  cvl_is_double(problem->type),
                                  cvl_is_complex(problem->type),
                                  last->x_stride != 1,
                                  last->y_stride != 1,
                                  a[0].stride > 1 || a[1].stride > 1 || last->stride > 1,
                                  a[0].dilation > 1 || a[1].dilation > 1 || last->dilation > 1,
                                  problem->rank == 1,
                                  problem->rank == 3,
                                  scale((double)problem->group_in, 0, 7),
                                  scale((double)problem->group_out, 0, 7),
                                  scale((double)problem->groups, 0, 6),
                                  scale((double)cvl_taps(problem), 0, 10),
                                  scale((double)last->out, 2, 9),
                                  scale(bytes, 16, 25),
                              }};
}

void cvl_cost_model_select(cvl_cost_model *model, const cvl_algorithm *algorithm) {
    const cvl_cost_factors *row = table;
    algorithm = algorithm->priced_as ? algorithm->priced_as : algorithm;
    while (row->algorithm && (row->revision != algorithm->revision || strcmp(row->algorithm, algorithm->name) != 0))
        row++;
    model->factors = row;
}

static bool shares_work(const cvl_choice *choice) {
    return choice->threads > 1 && choice->backend->device == CONVOLO_DEVICE_CPU;
}

double cvl_waking_seconds(const cvl_choice *choice) {
    return shares_work(choice) ? WAKING_SECONDS + SECONDS_PER_THREAD * choice->threads : 0;
}

static double busiest_share(const cvl_choice *choice, const cvl_estimate *estimate) {
    int64_t tasks = cvl_max(estimate->tasks, 1);
    return shares_work(choice) ? (double)cvl_ceil_div(tasks, choice->threads) / (double)tasks : 1;
}

static void list_traits(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                        double traits[CVL_TRAITS]) {
    memcpy(traits, model->traits, sizeof model->traits);
    double *own = traits + CVL_PROBLEM_TRAITS;
    own[0] = scale((double)(estimate->workspace_bytes - estimate->guard_bytes) / choice->threads, 14, 23);
    own[1] = scale((double)estimate->packed_bytes, 14, 25);
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        own[2 + i] = choice->parameters.value[i] > 0 ? log2f((float)choice->parameters.value[i] + 1) / 4 : 0;
}

void cvl_predict(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                 double *run_seconds, double *pack_seconds) {
    const cvl_cost_factors *factors = model->factors;
    double traits[CVL_TRAITS], work = 0, correction = factors->offset;
    list_traits(model, choice, estimate, traits);
    for (int i = 0; i < CVL_COST_TERMS; i++)
        work += factors->work[i] * estimate->work[i];
    for (int i = 0; i < CVL_TRAITS; i++)
        correction += factors->slope[i] * traits[i];
    work *= exp(fmin(fmax(correction, -LARGEST_CORRECTION), LARGEST_CORRECTION));
    double share = factors->serial + (1 - factors->serial) * busiest_share(choice, estimate);
    *run_seconds = 1e-9 * (factors->call + (work + estimate->adapter_work) * share) + cvl_waking_seconds(choice);
    *pack_seconds = 1e-9 * factors->pack * estimate->pack_work;
}

void cvl_cost_features(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                       double features[CVL_FEATURES]) {
    memcpy(features, estimate->work, sizeof estimate->work);
    double *rest = features + CVL_COST_TERMS;
    rest[0] = estimate->pack_work;
    rest[1] = busiest_share(choice, estimate);
    rest[2] = choice->algorithm->revision;
    list_traits(model, choice, estimate, rest + 3);
}

/* Predicts a candidate's time. scripts/fit_cost_model.py evaluates the same formula, and writes tune/cost_table.inc. */
#include "tune/cost.h"

#include "core/file.h"
#include "core/machine.h"

#include <math.h>
#include <string.h>

#define LARGEST_CORRECTION 0.8 /* as a natural logarithm */
#define WAKING_SECONDS 4e-6    /* higher keeps longer calls on one thread */
#define SECONDS_PER_THREAD 2e-7

/* On one thread, a run takes (hypot(busy, fetched) + awaited) * exp(correction). The first is the time of the work in
   the core; the others are those of the traffic that overlaps it, and that does not. The correction is the sum of
   trait * slope, limited so that it cannot run wild on shapes unlike those of the fit. */
typedef struct factors {
    const char *algorithm;
    int revision;
    struct {
        float call_steps, pack, adapter, sharing;
        float serial; /* the share of the work that threads do not speed up */
        float work[CVL_WORK_KINDS], overlapped[CVL_TRAFFIC_KINDS];
        float slope[CVL_TRAITS];
    } by;
} factors;

/* The last row serves every algorithm without one of its own, and agrees with cvl_rough_ns. */
static const factors table[] = {
#include "tune/cost_table.inc"
    {NULL, 0, {300, 1, 1, 3, 0.05F, {0, 1, 0.5F, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}, {1, 0, 0.5F, 1, 1}}},
};
#define FITTED (CVL_COUNT(table) - 1)
_Static_assert(FITTED <= CVL_MOST_FITTED && CVL_WORK_KINDS == 16, "the table does not fit");

double cvl_trait(double value, double low, double high) {
    return fmin(fmax(log2f((float)value + 1e-9F) - low, 0) / (high - low), 1);
}

int cvl_fitted_row(const cvl_algorithm *algorithm) {
    algorithm = algorithm->priced_as ? algorithm->priced_as : algorithm;
    for (int row = 0; row < FITTED; row++)
        if (table[row].revision == algorithm->revision && strcmp(table[row].algorithm, algorithm->name) == 0)
            return row;
    return -1;
}

const char *cvl_fitted_name(int row) { return table[cvl_min(row, FITTED)].algorithm; }

uint32_t cvl_fit_digest(void) {
    uint32_t digest = 0;
    for (int row = 0; row < FITTED; row++)
        digest = cvl_checksum(digest, &table[row].by, sizeof table[row].by);
    return digest;
}

static bool shares_work(const cvl_choice *choice) {
    return choice->threads > 1 && choice->backend->device == CONVOLO_DEVICE_CPU;
}

double cvl_waking_seconds(const cvl_choice *choice) {
    return shares_work(choice) ? WAKING_SECONDS + SECONDS_PER_THREAD * choice->threads : 0;
}

enum { PACKING = CVL_WORK_KINDS, ADAPTER, SHARING, BUSIEST_SHARE, REVISION, TRAITS };

void cvl_cost_features(const cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate,
                       double features[CVL_FEATURES]) {
    const cvl_rates *rates = &model->calibration.rates;
    const cvl_machine *machine = cvl_this_machine();
    const int64_t tasks = cvl_max(estimate->tasks, 1);
    cvl_price_work(&estimate->run, rates, features);
    features[PACKING] = cvl_work_ns(&estimate->pack, rates);
    features[ADAPTER] = estimate->adapter.of[CVL_CALL_STEPS] > 0 ? cvl_work_ns(&estimate->adapter, rates) : 0;
    features[SHARING] = shares_work(choice) ? rates->of[CVL_RATE_SHARING] : 0;
    features[BUSIEST_SHARE] = shares_work(choice) ? (double)cvl_ceil_div(tasks, choice->threads) / (double)tasks : 1;
    features[REVISION] = choice->algorithm->revision;

    memcpy(features + TRAITS, model->traits, sizeof model->traits);
    double *own = features + TRAITS + CVL_PROBLEM_TRAITS;
    const double l2 = (double)machine->l2_bytes;
    own[0] = machine->vector_registers < 32;
    own[1] = shares_work(choice);
    own[2] = cvl_trait((double)(estimate->workspace_bytes - estimate->guard_bytes) / choice->threads / l2, -6, 3);
    own[3] = cvl_trait((double)estimate->packed_bytes / l2, -6, 5);
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        own[4 + i] = choice->parameters.value[i] > 0 ? log2f((float)choice->parameters.value[i] + 1) / 4 : 0;
}

void cvl_predict(cvl_cost_model *model, const cvl_choice *choice, const cvl_estimate *estimate, double *run_seconds,
                 double *pack_seconds) {
    if (model->last_algorithm != choice->algorithm)
        model->last_row = cvl_fitted_row(choice->algorithm);
    model->last_algorithm = choice->algorithm;
    const int row = model->last_row;
    const factors *f = &table[row < 0 ? FITTED : row];
    double features[CVL_FEATURES], busy = 0, fetched = 0, awaited = 0, correction = 0;
    cvl_cost_features(model, choice, estimate, features);
    for (int i = 0; i < CVL_TRAFFIC_KINDS; i++) {
        awaited += f->by.work[i] * features[i];
        fetched += f->by.overlapped[i] * features[i];
    }
    for (int i = CVL_TRAFFIC_KINDS; i < CVL_WORK_KINDS; i++)
        busy += f->by.work[i] * features[i];
    for (int i = 0; i < CVL_TRAITS; i++)
        correction += f->by.slope[i] * features[TRAITS + i];
    correction = fmin(fmax(correction, -LARGEST_CORRECTION), LARGEST_CORRECTION);
    const double alone =
        (sqrt(busy * busy + fetched * fetched) + awaited) * exp(correction) + f->by.adapter * features[ADAPTER];
    const double call =
        f->by.call_steps * model->calibration.rates.of[CVL_RATE_STEP] + f->by.sharing * features[SHARING];
    const double slowness = row < 0 ? 1 : exp((double)model->calibration.slowness[row]);
    const double share = f->by.serial + (1 - f->by.serial) * features[BUSIEST_SHARE];
    *run_seconds = 1e-9 * slowness * (call + alone * share) + cvl_waking_seconds(choice);
    *pack_seconds = 1e-9 * f->by.pack * features[PACKING];
}

/* Turns counted work into time. */
#include "core/work.h"

#include "core/machine.h"

#include <math.h>

#define RATE_BYTES 64.

void cvl_add_work(cvl_work *work, const cvl_work *more, double times) {
    for (cvl_work_kind kind = 0; kind < CVL_TRAFFIC_KINDS; kind++)
        cvl_add_traffic(work, kind, times * more->of[kind], more->footprint[kind]);
    for (cvl_work_kind kind = CVL_TRAFFIC_KINDS; kind < CVL_WORK_KINDS; kind++)
        work->of[kind] += times * more->of[kind];
}

/* A cache starts to miss before it is full, and goes on hitting beyond that. */
static double missed(double footprint, double cache_bytes) {
    const double filled = footprint / cache_bytes, odds = filled * filled * filled;
    return odds / (1 + odds);
}

static double byte_ns(const cvl_rates *rates, double footprint) {
    const cvl_machine *machine = cvl_this_machine();
    const double second = rates->of[CVL_RATE_SECOND_CACHE], last = rates->of[CVL_RATE_LAST_CACHE];
    return (missed(footprint, (double)machine->l1_bytes) * second +
            missed(footprint, (double)machine->l2_bytes) * (last - second) +
            missed(footprint, rates->of[CVL_RATE_LAST_CACHE_SIZE] * (1 << 20)) * (rates->of[CVL_RATE_MEMORY] - last)) /
           RATE_BYTES;
}

void cvl_price_work(const cvl_work *work, const cvl_rates *rates, double ns[CVL_WORK_KINDS]) {
    static const cvl_rate rate_of[CVL_WORK_KINDS] = {[CVL_MULTIPLY_ADDS] = CVL_RATE_MULTIPLY_ADD,
                                                     [CVL_BUTTERFLIES] = CVL_RATE_BUTTERFLY,
                                                     [CVL_NARROW_BUTTERFLIES] = CVL_RATE_NARROW_BUTTERFLY,
                                                     [CVL_LOADS] = CVL_RATE_LOAD,
                                                     [CVL_COPIES] = CVL_RATE_COPY,
                                                     [CVL_SHUFFLES] = CVL_RATE_SHUFFLE,
                                                     [CVL_PICKS] = CVL_RATE_PICK,
                                                     [CVL_LOOP_STEPS] = CVL_RATE_STEP,
                                                     [CVL_CALL_STEPS] = CVL_RATE_STEP,
                                                     [CVL_RELOADS] = CVL_RATE_SECOND_CACHE};
    for (cvl_work_kind kind = 0; kind < CVL_BYPASSED_BYTES; kind++)
        ns[kind] = work->of[kind] > 0 ? work->of[kind] * byte_ns(rates, work->footprint[kind]) : 0;
    for (cvl_work_kind kind = CVL_TRAFFIC_KINDS; kind <= CVL_RELOADS; kind++)
        ns[kind] = work->of[kind] * rates->of[rate_of[kind]];
    ns[CVL_BYPASSED_BYTES] = work->of[CVL_BYPASSED_BYTES] * rates->of[CVL_RATE_BYPASS] / RATE_BYTES;
    ns[CVL_DEVICE_NS] = work->of[CVL_DEVICE_NS];
}

double cvl_work_ns(const cvl_work *work, const cvl_rates *rates) {
    double ns[CVL_WORK_KINDS], busy = 0;
    cvl_price_work(work, rates, ns);
    for (cvl_work_kind kind = CVL_TRAFFIC_KINDS; kind < CVL_WORK_KINDS; kind++)
        busy += ns[kind];
    /* What is fetched ahead overlaps the rest. */
    const double fetched =
        ns[CVL_STREAMED_BYTES] + ns[CVL_REREAD_BYTES] + ns[CVL_BYPASSED_BYTES] + ns[CVL_WEIGHT_BYTES] / 2;
    return sqrt(busy * busy + fetched * fetched) + ns[CVL_AWAITED_BYTES] + ns[CVL_WEIGHT_BYTES] / 2;
}

/* Sums whole numbers exactly. The samples are split into limbs so small that the algorithm's error stays under a half,
   and each limb's sums are rounded. What is not a whole number is one more limb, which is not rounded: its windows of
   zeros give exactly 0. The totals are kept in two doubles each. */
#include "cpu/adapter/worker.h"

#include <math.h>
#include <string.h>

static void add_runs(cvl_worker *w, const void *x, double unit, bool rounds) {
    const int64_t count = w->adapted->blocking.y_reals;
    void *partial = w->buffer[CVL_PARTIAL];
    for (cvl_variant limb = CVL_LOW_LIMB; limb <= (w->facts->weight_base > 0 ? CVL_HIGH_LIMB : CVL_LOW_LIMB); limb++) {
        double worth = limb == CVL_HIGH_LIMB ? unit * w->facts->weight_base : unit;
        cvl_run_block(w, limb, x, partial);
        if (rounds)
            w->kernels->add_limb(w->buffer[CVL_SUMS], w->buffer[CVL_SECOND], partial, count, worth);
        else
            w->kernels->add_rest(w->buffer[CVL_SECOND], partial, count, worth);
    }
}

void cvl_sum_exactly(cvl_worker *w) {
    const cvl_blocking *b = &w->adapted->blocking;
    void *samples = w->buffer[CVL_SAMPLES], *limb = w->buffer[CVL_DERIVED];
    if (w->set.outer_tap == 0) {
        memset(w->buffer[CVL_SUMS], 0, cvl_bytes((double)b->y_reals, sizeof(double)));
        memset(w->buffer[CVL_SECOND], 0, cvl_bytes((double)b->y_reals, sizeof(double)));
    }
    bool has_rest = true;
    const double base = w->facts->limb_base, top = base > 0 ? w->kernels->survey(samples, b->x_reals, &has_rest) : 0;
    int limbs = top >= 1 ? ilogb(top) / ilogb(base) + 1 : 0;
    for (int i = limbs - 1; i >= 0; i--) {
        double unit = ldexp(1, i * ilogb(base));
        bool is_all_that_is_left = i == 0 && !has_rest;
        if (!is_all_that_is_left)
            w->kernels->take_limb(samples, limb, b->x_reals, unit);
        add_runs(w, is_all_that_is_left ? samples : limb, unit, true);
    }
    if (has_rest)
        add_runs(w, samples, 1, false);
}

static int64_t long_sum(double high, double low, bool truncates) {
    double rough = high + low;
    if (!(fabs(rough) < 0x1p64 && fabs(high) < 0x1p100))
        return rough >= 0x1p63 ? INT64_MAX : rough <= -0x1p63 ? INT64_MIN : isnan(rough) ? 0 : (int64_t)rough;
    if (fabs(rough) < 0x1p52)
        return (int64_t)(truncates ? rough : rint(rough));
    __int128 total = (__int128)high + (__int128)rint(low);
    return total > INT64_MAX ? INT64_MAX : total < INT64_MIN ? INT64_MIN : (int64_t)total;
}

void cvl_store_long_sums(const cvl_problem *p, const cvl_tile *tile, const double *high, const double *low, void *y) {
    const cvl_array array = cvl_array_y(p, y);
    for (int64_t line = 0; line < tile->channels * tile->count[0] * tile->count[1]; line++) {
        int64_t rest = line, row = cvl_next_digit(&rest, tile->count[1]), z = cvl_next_digit(&rest, tile->count[0]);
        int64_t at = rest * tile->channel_stride + z * tile->stride[0] + row * tile->stride[1];
        int64_t *to = cvl_array_at(&array, tile->item, tile->first_channel + rest,
                                   (int64_t[]){tile->first[0] + z, tile->first[1] + row, tile->first[2]});
        for (int64_t i = 0; i < tile->count[2]; i++, at += tile->stride[2])
            to[cvl_array_reals(&array, 2, i)] = long_sum(high[at], low[at], p->epilogue.extras & CVL_TRUNCATES);
    }
}

/* Cuts the border map into pieces that are each one forward problem with weights of one. */
#include "core/border_folds.h"

#include "core/border.h"

/* Adds to `pieces` the fold of the positions that are in [low, high] modulo the period, where position low + j stands
   for sample first + j * direction. The periods that the range meets become dilated taps. */
static int add_periodic_fold(cvl_range positions, int64_t period, int64_t low, int64_t high, int64_t first,
                             int direction, cvl_step_axis *pieces) {
    int64_t last = positions.first + positions.count - 1;
    int64_t first_period = -cvl_floor_div(high - positions.first, period),
            last_period = cvl_floor_div(last - low, period);
    if (low > high || first_period > last_period)
        return 0;
    int64_t from = cvl_max(low, positions.first - last_period * period);
    int64_t until = cvl_min(high, last - first_period * period);
    *pieces = (cvl_step_axis){.axis = {.out = until - from + 1,
                                       .taps = last_period - first_period + 1,
                                       .dilation = period,
                                       .before = positions.first - (from + first_period * period),
                                       .y_stride = direction},
                              .first_output = first + (from - low) * direction};
    return 1;
}

/* Likewise for the positions from `low` to `high`: summed into one sample, or else each onto its own. */
static int add_straight_fold(cvl_range positions, int64_t low, int64_t high, int64_t summed_into,
                             cvl_step_axis *pieces) {
    low = cvl_max(low, positions.first);
    int64_t count = cvl_min(high, positions.first + positions.count - 1) - low + 1;
    bool sums = summed_into != CVL_OUTSIDE;
    *pieces = (cvl_step_axis){.axis = {.out = sums ? 1 : count,
                                       .taps = sums ? count : 1,
                                       .dilation = 1,
                                       .before = positions.first - low,
                                       .y_stride = 1},
                              .first_output = sums ? summed_into : low};
    return count > 0;
}

int cvl_find_folds(const cvl_axis *a, cvl_range positions, cvl_step_axis pieces[CVL_MOST_FOLDS]) {
    int64_t n = a->n;
    if (a->mode == CONVOLO_MODE_REPLICATE || n == 1) {
        int count = add_straight_fold(positions, INT64_MIN, -1, 0, pieces);
        count += add_straight_fold(positions, 0, n - 1, CVL_OUTSIDE, pieces + count);
        return count + add_straight_fold(positions, n, INT64_MAX, n - 1, pieces + count);
    }
    bool reflects = a->mode == CONVOLO_MODE_REFLECT;
    int64_t period = reflects ? 2 * n - 2 : a->mode == CONVOLO_MODE_SYMMETRIC ? 2 * n : n;
    int count = add_periodic_fold(positions, period, 0, n - 1, 0, 1, pieces);
    return count + add_periodic_fold(positions, period, n, period - 1, reflects ? n - 2 : n - 1, -1, pieces + count);
}

/* Skips NaN: the sum over the valid samples, divided by the share of the kernel that they meet. */
#include "core/reference.h"
#include "cpu/adapter/worker.h"
#include "cpu/plain.h"

#include <complex.h>

enum { OUTPUTS_AT_ONCE = 32 }; /* weak windows come in runs, and a few cost the direct sum as much as one */

/* The outputs of one row from the one at this offset of the buffer. */
static cvl_tile run_from(const cvl_problem *inner, int64_t offset) {
    const cvl_view y = cvl_problem_view(inner, CONVOLO_ARRAY_Y);
    int64_t index[CVL_VIEW_DIMS];
    for (int d = 0; d < CVL_VIEW_DIMS; d++)
        index[d] = y.n[d] > 1 ? offset / y.stride[d] % y.n[d] : 0;
    return (cvl_tile){.item = index[0],
                      .first_channel = index[1],
                      .channels = 1,
                      .first = {index[2], index[3], index[4]},
                      .step = {1, 1, 1},
                      .count = {1, 1, cvl_min(OUTPUTS_AT_ONCE, y.n[4] - index[4])}};
}

static void sum_directly(const cvl_worker *w, cvl_variant variant, const cvl_tile *run, cvl_buffer x, cvl_buffer y) {
    const cvl_adapted *a = w->adapted;
    const void *plain = cvl_at(cvl_packed_set(a, w->facts, w->set, variant), (int64_t)a->estimate.packed_bytes);
    cvl_direct_tile(&a->blocking.inner, run, plain, &(cvl_call){.x = w->buffer[x], .y = w->buffer[y]});
}

/* A transform's round-off follows the whole kernel, so it swamps a small share. */
static void sum_weak_windows_again(cvl_worker *w) {
    const cvl_problem *inner = &w->adapted->blocking.inner;
    const int64_t count = w->adapted->blocking.y_reals;
    void *sums = w->buffer[CVL_SUMS], *shares = w->buffer[CVL_SECOND];
    int64_t weak = w->kernels->find_weak(shares, 0, count, w->facts->weak_share);
    if (weak == count)
        return;
    cvl_run_block(w, CVL_INDICATORS, w->buffer[CVL_DERIVED], w->buffer[CVL_PARTIAL]);
    w->kernels->settle_empty(sums, shares, w->buffer[CVL_PARTIAL], count);
    for (; (weak = w->kernels->find_weak(shares, weak, count, w->facts->weak_share)) < count; weak++) {
        const cvl_tile run = run_from(inner, weak);
        sum_directly(w, CVL_AS_GIVEN, &run, CVL_SAMPLES, CVL_SUMS);
        sum_directly(w, CVL_SHARES, &run, CVL_DERIVED, CVL_SECOND);
        for (int64_t i = 0, at = weak; i < run.count[2]; i++, at += inner->axis[2].y_stride) {
            cvl_store_wide(inner->type, sums, at,
                           creall(cvl_load_wide(inner->type, sums, at)) /
                               creall(cvl_load_wide(inner->type, shares, at)));
            cvl_store_wide(inner->type, shares, at, 1);
        }
    }
}

void cvl_sum_skipping_nan(cvl_worker *w) {
    const cvl_blocking *b = &w->adapted->blocking;
    bool has_nan = w->kernels->split_missing(w->buffer[CVL_SAMPLES], w->buffer[CVL_DERIVED], b->x_reals);
    cvl_add_block(w, CVL_AS_GIVEN, w->buffer[CVL_SAMPLES], w->buffer[CVL_SUMS]);
    if (!has_nan && b->outer_taps == 1)
        return;
    cvl_add_block(w, CVL_SHARES, w->buffer[CVL_DERIVED], w->buffer[CVL_SECOND]);
    if (w->set.outer_tap < b->outer_taps - 1)
        return;
    if (cvl_sums_windows_again(b))
        sum_weak_windows_again(w);
    w->kernels->divide(w->buffer[CVL_SUMS], w->buffer[CVL_SECOND], b->y_reals);
}

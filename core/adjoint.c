/* Lowers the input gradient to forward problems.

   The gradient at position i of the input's extension is G[i] = sum of conj(w[k]) * dy[p] over p * stride +
   k * dilation - before = i. Positions one stride apart share their taps, so each such phase is a dense forward problem
   over dy. The interior of G goes straight into dx. What lies outside is computed strip by strip into scratch, and
   folded onto the samples that it stood for; a fold is a forward problem too, with weights of one. */
#include "core/border.h"
#include "core/description.h"
#include "core/lowering.h"
#include "core/status.h"
#include "core/view.h"

#include <assert.h>
#include <math.h>

typedef struct range {
    int64_t first, count;
} range;

typedef struct adjoint {
    const cvl_problem *forward;
    cvl_lowering *lowering;
    cvl_problem channels; /* what all phases share */
    cvl_place weights;
    int64_t tap_stride[CVL_AXES];
    cvl_place dx;         /* the output, or its stand-in in the scratch; `forward` has its strides */
    int64_t strip_offset; /* in the scratch */
} adjoint;

/* One axis of a step, with the offsets of its first tap and its first output. */
typedef struct piece {
    cvl_axis axis;
    int64_t first_tap, first_output;
} piece;

/* Where dy is one whole period, the adjoint of a circular axis is circular, and needs no fold. */
static bool wraps_by_itself(const cvl_axis *a) {
    return a->mode == CONVOLO_MODE_CIRCULAR && a->n == a->out * a->stride;
}

static bool folds(const cvl_axis *a) { return a->mode != CONVOLO_MODE_ZEROS && !wraps_by_itself(a); }

static int64_t tap_period(const cvl_axis *a) { return a->stride / cvl_gcd(a->stride, a->dilation); }

static int64_t phase_count(const cvl_axis *a) { return cvl_min(tap_period(a), a->taps); }

/* The taps `tap`, `tap` + period, ... in reverse, and the positions of the range that they reach. False if none. */
static bool find_phase(const cvl_axis *a, range positions, int64_t tap, piece *phase) {
    int64_t period = tap_period(a), dilation = a->dilation / (a->stride / period);
    assert(dilation > 0);
    int64_t taps = cvl_ceil_div(a->taps - tap, period);
    int64_t skipped = cvl_modulo(tap * a->dilation - a->before - positions.first, a->stride);
    if (skipped >= positions.count)
        return false;
    int64_t out = cvl_ceil_div(positions.count - skipped, a->stride);
    /* Output t and the m-th of these taps read dy[newest + t - m * dilation]. */
    int64_t newest = (positions.first + skipped + a->before - tap * a->dilation) / a->stride;
    int64_t lowest = 0, highest = taps - 1;
    if (!wraps_by_itself(a)) {
        lowest = cvl_max(lowest, -cvl_floor_div(a->out - 1 - newest, dilation));
        highest = cvl_min(highest, cvl_floor_div(newest + out - 1, dilation));
    }
    *phase = (piece){.axis = {.n = a->out,
                              .out = out,
                              .taps = highest - lowest + 1,
                              .stride = 1,
                              .dilation = dilation,
                              .before = highest * dilation - newest,
                              .x_stride = a->y_stride,
                              .mode = wraps_by_itself(a) ? CONVOLO_MODE_CIRCULAR : CONVOLO_MODE_ZEROS},
                     .first_tap = tap + highest * period,
                     .first_output = skipped};
    return lowest <= highest;
}

static bool phases_cover(const cvl_problem *p, const range box[CVL_AXES]) {
    for (int i = 0; i < CVL_AXES; i++) {
        int64_t covered = 0;
        piece phase;
        for (int64_t tap = 0; tap < phase_count(&p->axis[i]); tap++)
            covered += find_phase(&p->axis[i], box[i], tap, &phase) ? phase.axis.out : 0;
        if (covered < box[i].count)
            return false;
    }
    return true;
}

/* With one channel in dx, neighbouring phases of the last axis can be the channels of one problem, which reads dy once.
 */
static bool phases_can_merge(const cvl_problem *p) {
    return cvl_in_channels(p) == 1 && p->axis[2].stride > 1 && p->axis[2].dilation == 1 && !p->x_storage &&
           !p->epilogue.extras;
}

/* How many phases from this one on differ only in starting one tap and one output later. */
static int64_t count_alike_phases(const cvl_axis *a, range positions, int64_t tap) {
    piece first, next;
    int64_t count = 1;
    if (!find_phase(a, positions, tap, &first))
        return count;
    while (tap + count < phase_count(a) && find_phase(a, positions, tap + count, &next) &&
           next.axis.out == first.axis.out && next.axis.taps == first.axis.taps &&
           next.axis.before == first.axis.before && next.first_tap == first.first_tap + count &&
           next.first_output == first.first_output + count)
        count++;
    return count;
}

/* A merged phase's channels cannot take the bias, and a position that no tap reaches is in no phase. */
static bool needs_fill(const cvl_problem *p, const range box[CVL_AXES]) {
    return phases_can_merge(p) || !phases_cover(p, box);
}

static convolo_status add_phase(const adjoint *ad, const range box[CVL_AXES], const int64_t tap[CVL_AXES],
                                const cvl_view *to, cvl_step step) {
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &ad->forward->axis[i];
        piece phase;
        if (!find_phase(a, box[i], tap[i], &phase))
            return CONVOLO_OK;
        phase.axis.y_stride = phase.axis.out > 1 ? to->stride[2 + i] * a->stride : 0;
        phase.axis.w_stride = phase.axis.taps > 1 ? -ad->tap_stride[i] * tap_period(a) : 0;
        step.problem.axis[i] = phase.axis;
        step.weights.offset += phase.first_tap * ad->tap_stride[i];
        step.output.offset += phase.first_output * to->stride[2 + i];
    }
    return cvl_add_step(ad->lowering, &step);
}

/* Writes G over a box of positions into a view. If it needs a fill first, the epilogue must not clamp. */
static convolo_status add_box(const adjoint *ad, const range box[CVL_AXES], const cvl_view *to, cvl_place output,
                              const cvl_epilogue *epilogue) {
    const cvl_problem *p = ad->forward;
    cvl_step step = {CVL_STEP_SUMS, ad->channels, {CVL_INPUT, 0}, ad->weights, output, output.operand == CVL_OUTPUT,
                     false};
    step.problem.y_batch_stride = to->stride[0];
    step.problem.y_channel_stride = to->stride[1];
    step.problem.y_storage = output.operand == CVL_OUTPUT ? p->x_storage : CONVOLO_STORAGE_NATIVE;
    step.problem.epilogue = *epilogue;
    if (needs_fill(p, box)) {
        cvl_step fill = cvl_fill_step(p->type, to, output, epilogue);
        fill.takes_bias = step.takes_bias;
        CVL_TRY(cvl_add_step(ad->lowering, &fill));
        step.takes_bias = false;
        step.problem.epilogue.beta[0] = 1;
        step.problem.epilogue.beta[1] = 0;
    }
    if (phases_can_merge(p)) {
        step.problem.y_channel_stride = to->stride[CVL_VIEW_DIMS - 1];
        step.problem.w_out_stride = ad->tap_stride[2];
    }
    int64_t tap[CVL_AXES];
    for (tap[0] = 0; tap[0] < phase_count(&p->axis[0]); tap[0]++)
        for (tap[1] = 0; tap[1] < phase_count(&p->axis[1]); tap[1]++)
            for (int64_t alike = 1, first = 0; first < phase_count(&p->axis[2]); first += alike) {
                tap[2] = first;
                if (phases_can_merge(p))
                    step.problem.group_out = alike = count_alike_phases(&p->axis[2], box[2], first);
                CVL_TRY(add_phase(ad, box, tap, to, step));
            }
    return CONVOLO_OK;
}

/* Adds to `pieces` the fold of the positions that are in [low, high] modulo the period, where position low + j stands
   for sample first + j * direction. The periods that the range meets become dilated taps. */
static int add_periodic_fold(range positions, int64_t period, int64_t low, int64_t high, int64_t first, int direction,
                             piece *pieces) {
    int64_t last = positions.first + positions.count - 1;
    int64_t first_period = -cvl_floor_div(high - positions.first, period),
            last_period = cvl_floor_div(last - low, period);
    if (low > high || first_period > last_period)
        return 0;
    int64_t from = cvl_max(low, positions.first - last_period * period);
    int64_t until = cvl_min(high, last - first_period * period);
    *pieces = (piece){.axis = {.out = until - from + 1,
                               .taps = last_period - first_period + 1,
                               .dilation = period,
                               .before = positions.first - (from + first_period * period),
                               .y_stride = direction},
                      .first_output = first + (from - low) * direction};
    return 1;
}

/* Likewise for the positions from `low` to `high`: summed into one sample, or else each onto its own. */
static int add_plain_fold(range positions, int64_t low, int64_t high, int64_t summed_into, piece *pieces) {
    low = cvl_max(low, positions.first);
    int64_t count = cvl_min(high, positions.first + positions.count - 1) - low + 1;
    bool sums = summed_into != CVL_OUTSIDE;
    *pieces = (piece){.axis = {.out = sums ? 1 : count,
                               .taps = sums ? count : 1,
                               .dilation = 1,
                               .before = positions.first - low,
                               .y_stride = 1},
                      .first_output = sums ? summed_into : low};
    return count > 0;
}

/* The at most three affine pieces of the border map over a range. Their y_stride is a direction. */
static int find_folds(const cvl_axis *a, range positions, piece pieces[3]) {
    int64_t n = a->n;
    if (a->mode == CONVOLO_MODE_REPLICATE || n == 1) {
        int count = add_plain_fold(positions, INT64_MIN, -1, 0, pieces);
        count += add_plain_fold(positions, 0, n - 1, CVL_OUTSIDE, pieces + count);
        return count + add_plain_fold(positions, n, INT64_MAX, n - 1, pieces + count);
    }
    bool reflects = a->mode == CONVOLO_MODE_REFLECT;
    int64_t period = reflects ? 2 * n - 2 : a->mode == CONVOLO_MODE_SYMMETRIC ? 2 * n : n;
    int count = add_periodic_fold(positions, period, 0, n - 1, 0, 1, pieces);
    return count + add_periodic_fold(positions, period, n, period - 1, reflects ? n - 2 : n - 1, -1, pieces + count);
}

static convolo_status add_folds(const adjoint *ad, const range box[CVL_AXES], const cvl_view *strip) {
    const cvl_problem *p = ad->forward;
    cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X);
    piece pieces[CVL_AXES][3];
    int counts[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++)
        counts[i] = find_folds(&p->axis[i], box[i], pieces[i]);
    cvl_epilogue accumulate = p->epilogue;
    accumulate.beta[0] = 1;
    accumulate.beta[1] = 0;
    accumulate.low = -INFINITY;
    accumulate.high = INFINITY;
    for (int combination = 0; combination < counts[0] * counts[1] * counts[2]; combination++) {
        cvl_step step =
            cvl_move_step(p->type, &dx, ad->dx, strip, (cvl_place){CVL_SCRATCH, ad->strip_offset}, &accumulate);
        for (int i = 0, rest = combination; i < CVL_AXES; rest /= counts[i++]) {
            const piece *fold = &pieces[i][rest % counts[i]];
            cvl_axis *a = &step.problem.axis[i];
            a->out = fold->axis.out;
            a->taps = fold->axis.taps;
            a->dilation = fold->axis.dilation;
            a->before = fold->axis.before;
            a->y_stride = fold->axis.y_stride * dx.stride[2 + i];
            step.output.offset += fold->first_output * dx.stride[2 + i];
        }
        CVL_TRY(cvl_add_step(ad->lowering, &step));
    }
    return CONVOLO_OK;
}

static convolo_status add_strip(const adjoint *ad, const range box[CVL_AXES]) {
    cvl_view strip = cvl_problem_view(ad->forward, CONVOLO_ARRAY_X);
    double elements = (double)strip.n[0] * (double)strip.n[1];
    for (int i = 0; i < CVL_AXES; i++) {
        if (box[i].count <= 0)
            return CONVOLO_OK;
        strip.n[2 + i] = box[i].count;
        elements *= (double)box[i].count;
    }
    if (elements > (double)CVL_MAX_ELEMENTS)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the padding holds %.3g elements, which is too many to fold", elements);
    /* A thin strip fills vectors only across its channels. */
    strip.stride[1] = 0;
    strip = cvl_view_compact(&strip);
    cvl_lowering *l = ad->lowering;
    l->scratch_elements = cvl_max(l->scratch_elements, ad->strip_offset + cvl_view_elements(&strip));
    CVL_TRY(add_box(ad, box, &strip, (cvl_place){CVL_SCRATCH, ad->strip_offset}, &CVL_PLAIN_EPILOGUE));
    return add_folds(ad, box, &strip);
}

/* Two strips an axis. Each spans the extension of the later axes, so that every corner is in exactly one. */
static convolo_status add_strips(const adjoint *ad) {
    range box[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &ad->forward->axis[i];
        box[i] = folds(a) ? (range){-a->before, cvl_reach(a, a->out)} : (range){0, a->n};
    }
    for (int i = 0; i < CVL_AXES; i++) {
        int64_t n = ad->forward->axis[i].n, first = box[i].first, end = first + box[i].count;
        box[i] = (range){first, cvl_min(end, 0) - first};
        CVL_TRY(add_strip(ad, box));
        box[i] = (range){n, end - n};
        CVL_TRY(add_strip(ad, box));
        box[i] = (range){0, n};
    }
    return CONVOLO_OK;
}

/* With groups, swapping the weights' two channel axes is no change of strides, so they are copied into the scratch. */
static convolo_status regroup_weights(adjoint *ad) {
    const cvl_problem *p = ad->forward;
    const cvl_axis *a = p->axis;
    int64_t taps = cvl_taps(p), plane = a[1].taps * a[2].taps;
    cvl_view from = {{p->groups, p->group_in, p->group_out, a[1].taps, a[2].taps},
                     {p->group_out * p->w_out_stride, p->w_in_stride, p->w_out_stride, a[1].w_stride, a[2].w_stride}};
    cvl_view to = {{p->groups, p->group_in, p->group_out, a[1].taps, a[2].taps},
                   {p->group_in * p->group_out * taps, p->group_out * taps, taps, a[2].taps, 1}};
    for (int64_t k = 0; k < a[0].taps; k++) {
        cvl_step step =
            cvl_move_step(p->type, &to, (cvl_place){CVL_SCRATCH, k * plane}, &from,
                          (cvl_place){CVL_WEIGHTS, ad->weights.offset + k * a[0].w_stride}, &CVL_PLAIN_EPILOGUE);
        step.kind = CVL_STEP_REGROUPS;
        CVL_TRY(cvl_add_step(ad->lowering, &step));
    }
    ad->weights = (cvl_place){CVL_SCRATCH, 0};
    ad->channels.w_out_stride = to.stride[1];
    ad->channels.w_in_stride = to.stride[2];
    ad->tap_stride[0] = plane;
    ad->tap_stride[1] = a[2].taps;
    ad->tap_stride[2] = 1;
    ad->strip_offset = ad->lowering->scratch_elements = cvl_weight_count(p);
    return CONVOLO_OK;
}

static convolo_status add_sums(const adjoint *ad, const cvl_epilogue *epilogue) {
    const cvl_axis *a = ad->forward->axis;
    const cvl_view dx = cvl_problem_view(ad->forward, CONVOLO_ARRAY_X);
    CVL_TRY(add_box(ad, (const range[]){{0, a[0].n}, {0, a[1].n}, {0, a[2].n}}, &dx, ad->dx, epilogue));
    return add_strips(ad);
}

/* Sums that take several steps cannot build up in a narrow type, nor under an activation. */
static convolo_status add_sums_through_scratch(adjoint ad) {
    const cvl_problem *p = ad.forward;
    const cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X), compact = cvl_view_compact(&dx);
    cvl_problem in_scratch = *p;
    in_scratch.epilogue = CVL_PLAIN_EPILOGUE;
    cvl_problem_set_view(&in_scratch, CONVOLO_ARRAY_X, &compact);
    ad.forward = &in_scratch;
    ad.dx = (cvl_place){CVL_SCRATCH, ad.strip_offset};
    ad.lowering->scratch_elements = ad.strip_offset += cvl_view_elements(&dx);
    CVL_TRY(add_sums(&ad, &in_scratch.epilogue));
    cvl_step finish = cvl_move_step(p->type, &dx, (cvl_place){CVL_OUTPUT, 0}, &compact, ad.dx, &p->epilogue);
    finish.problem.y_storage = p->x_storage;
    finish.takes_bias = true;
    return cvl_add_step(ad.lowering, &finish);
}

convolo_status cvl_lower_input_gradient(const cvl_problem *p, int64_t weight_offset, cvl_lowering *lowering) {
    const cvl_axis *a = p->axis;
    if ((double)phase_count(&a[0]) * (double)phase_count(&a[1]) * (double)phase_count(&a[2]) > CVL_MAX_STEPS)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the strides split this problem into more than %d phases", CVL_MAX_STEPS);
    adjoint ad = {.forward = p,
                  .lowering = lowering,
                  .channels = {.type = p->type,
                               .conjugate = cvl_is_complex(p->type) && !p->conjugate,
                               .batch = p->batch,
                               .groups = p->groups,
                               .group_in = p->group_out,
                               .group_out = p->group_in,
                               .x_batch_stride = p->y_batch_stride,
                               .x_channel_stride = p->y_channel_stride,
                               .w_out_stride = p->group_in == 1 ? p->group_out * p->w_out_stride : p->w_in_stride,
                               .w_in_stride = p->w_out_stride,
                               .x_storage = p->y_storage},
                  .dx = {CVL_OUTPUT, 0},
                  .weights = {CVL_WEIGHTS, weight_offset},
                  .tap_stride = {a[0].w_stride, a[1].w_stride, a[2].w_stride}};
    if (p->groups > 1 && p->group_in > 1)
        CVL_TRY(regroup_weights(&ad));

    const range interior[CVL_AXES] = {{0, a[0].n}, {0, a[1].n}, {0, a[2].n}};
    bool accumulates = folds(&a[0]) || folds(&a[1]) || folds(&a[2]) || needs_fill(p, interior);
    if (accumulates && (p->x_storage || p->epilogue.extras))
        return add_sums_through_scratch(ad);
    cvl_epilogue first = p->epilogue;
    if (accumulates) {
        first.low = -INFINITY;
        first.high = INFINITY;
    }
    CVL_TRY(add_sums(&ad, &first));
    if (!accumulates || !cvl_clamps(&p->epilogue))
        return CONVOLO_OK;
    cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X);
    cvl_step clamp = cvl_fill_step(p->type, &dx, (cvl_place){CVL_OUTPUT, 0},
                                   &(cvl_epilogue){{0, 0}, {1, 0}, p->epilogue.low, p->epilogue.high});
    return cvl_add_step(lowering, &clamp);
}

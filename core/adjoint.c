/* Lowers the input gradient to forward problems.

   The gradient at position i of the input's extension is G[i] = sum of conj(w[k]) * dy[p] over p * stride +
   k * dilation - before = i. Positions one stride apart share their taps, so each such phase is a dense forward problem
   over dy. The interior of G goes straight into dx. What lies outside is computed strip by strip into scratch, and
   folded onto the samples that it stood for; a fold is a forward problem too, with weights of one.

   G is also the convolution of dy, upsampled by the stride. That is one step, for the algorithms that upsample. */
#include "core/adjoint.h"

#include "core/border_folds.h"
#include "core/description.h"
#include "core/padding.h"
#include "core/status.h"
#include "core/view.h"

#include <assert.h>

typedef struct adjoint {
    const cvl_problem *forward;
    cvl_lowering *lowering;
    bool upsamples;
    cvl_problem channels; /* what all phases share */
    cvl_place weights;
    int64_t tap_stride[CVL_AXES];
    cvl_place dx;         /* the output, or its stand-in in the scratch; `forward` has its strides */
    int64_t strip_offset; /* in the scratch */
} adjoint;

/* Where dy is one whole period, the adjoint of a circular axis is circular, and needs no fold. */
static bool wraps_by_itself(const cvl_axis *a) {
    return a->mode == CONVOLO_MODE_CIRCULAR && a->n == a->out * a->stride;
}

static bool folds(const cvl_axis *a) { return a->mode != CONVOLO_MODE_ZEROS && !wraps_by_itself(a); }

static int64_t tap_period(const cvl_axis *a) { return a->stride / cvl_gcd(a->stride, a->dilation); }

static int64_t phase_count(const cvl_axis *a) { return cvl_min(tap_period(a), a->taps); }

/* The taps `tap`, `tap` + period, ... in reverse, and the positions of the range that they reach. False if none. */
static bool find_phase(const cvl_axis *a, cvl_range positions, int64_t tap, cvl_step_axis *phase) {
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
    *phase = (cvl_step_axis){.axis = {.n = a->out,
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

static bool phases_cover(const cvl_problem *p, const cvl_range box[CVL_AXES]) {
    for (int i = 0; i < CVL_AXES; i++) {
        int64_t covered = 0;
        cvl_step_axis phase;
        for (int64_t tap = 0; tap < phase_count(&p->axis[i]); tap++)
            covered += find_phase(&p->axis[i], box[i], tap, &phase) ? phase.axis.out : 0;
        if (covered < box[i].count)
            return false;
    }
    return true;
}

/* With one channel in dx, neighbouring phases of the last axis can be the channels of one problem, which reads dy
   once. */
static bool phases_can_merge(const cvl_problem *p) {
    return cvl_in_channels(p) == 1 && p->axis[2].stride > 1 && p->axis[2].dilation == 1 && !p->x_storage &&
           !p->epilogue.extras;
}

/* How many phases from this one on differ only in starting one tap and one output later. */
static int64_t count_alike_phases(const cvl_axis *a, cvl_range positions, int64_t tap) {
    cvl_step_axis first, next;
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
static bool needs_fill(const adjoint *ad, const cvl_range box[CVL_AXES]) {
    return !ad->upsamples && (phases_can_merge(ad->forward) || !phases_cover(ad->forward, box));
}

/* Whether the phases may write over the fill, which is quicker than adding to it. */
static bool overwrites_fill(const cvl_problem *p, const cvl_epilogue *epilogue) {
    return !phases_can_merge(p) && !cvl_reads_output(epilogue) && !(epilogue->extras & CVL_ADDS_RESIDUAL);
}

static convolo_status add_upsampling(const adjoint *ad, const cvl_range box[CVL_AXES], const cvl_view *to,
                                     cvl_step step) {
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &ad->forward->axis[i];
        step.problem.axis[i] = (cvl_axis){.n = a->out,
                                          .out = box[i].count,
                                          .taps = a->taps,
                                          .stride = 1,
                                          .dilation = a->dilation,
                                          .before = (a->taps - 1) * a->dilation - a->before - box[i].first,
                                          .x_stride = a->y_stride,
                                          .y_stride = to->stride[2 + i],
                                          .w_stride = -ad->tap_stride[i],
                                          .mode = wraps_by_itself(a) ? CONVOLO_MODE_CIRCULAR : CONVOLO_MODE_ZEROS,
                                          .stuffing = a->stride - 1};
        step.weights.offset += (a->taps - 1) * ad->tap_stride[i];
    }
    return cvl_add_step(ad->lowering, &step);
}

static convolo_status add_phase(const adjoint *ad, const cvl_range box[CVL_AXES], const int64_t tap[CVL_AXES],
                                const cvl_view *to, cvl_step step) {
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &ad->forward->axis[i];
        cvl_step_axis phase;
        if (!find_phase(a, box[i], tap[i], &phase))
            return CONVOLO_OK;
        phase.axis.y_stride = phase.axis.out > 1 ? to->stride[2 + i] * a->stride : 0;
        phase.axis.w_stride = phase.axis.taps > 1 ? -ad->tap_stride[i] * tap_period(a) : 0;
        step.problem.axis[i] = phase.axis;
        step.weights.offset += phase.first_tap * ad->tap_stride[i];
        step.output.offset += phase.first_output * to->stride[2 + i];
    }
    return cvl_add_sums(ad->lowering, &step);
}

/* Writes G over a box of positions into a view. If it adds to a fill, the epilogue must not clamp. */
static convolo_status add_box(const adjoint *ad, const cvl_range box[CVL_AXES], const cvl_view *to, cvl_place output,
                              const cvl_epilogue *epilogue) {
    const cvl_problem *p = ad->forward;
    cvl_step step = {CVL_STEP_SUMS, ad->channels, {CVL_SOURCE, 0}, ad->weights, output, output.operand == CVL_RESULT,
                     false};
    step.problem.y_batch_stride = to->stride[0];
    step.problem.y_channel_stride = to->stride[1];
    step.problem.y_storage = output.operand == CVL_RESULT ? p->x_storage : CONVOLO_STORAGE_NATIVE;
    step.problem.epilogue = *epilogue;
    if (ad->upsamples)
        return add_upsampling(ad, box, to, step);
    if (needs_fill(ad, box)) {
        cvl_step fill = cvl_fill_step(p->type, to, output, epilogue);
        fill.problem.y_storage = step.problem.y_storage;
        fill.takes_bias = step.takes_bias;
        CVL_TRY(cvl_add_step(ad->lowering, &fill));
        if (!overwrites_fill(p, epilogue)) {
            step.takes_bias = false;
            step.problem.epilogue = cvl_adding_part(*epilogue);
        }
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

static convolo_status add_folds(const adjoint *ad, const cvl_range box[CVL_AXES], const cvl_view *strip) {
    const cvl_problem *p = ad->forward;
    cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X);
    cvl_step_axis pieces[CVL_AXES][CVL_MOST_FOLDS];
    int counts[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++)
        counts[i] = cvl_find_folds(&p->axis[i], box[i], pieces[i]);
    const cvl_epilogue accumulate = cvl_adding_part(p->epilogue);
    for (int combination = 0; combination < counts[0] * counts[1] * counts[2]; combination++) {
        cvl_step step =
            cvl_move_step(p->type, &dx, ad->dx, strip, (cvl_place){CVL_SCRATCH, ad->strip_offset}, &accumulate);
        for (int i = 0, rest = combination; i < CVL_AXES; rest /= counts[i++]) {
            const cvl_step_axis *fold = &pieces[i][rest % counts[i]];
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

static convolo_status add_strip(const adjoint *ad, const cvl_range box[CVL_AXES]) {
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
    CVL_TRY(add_box(ad, box, &strip, (cvl_place){CVL_SCRATCH, ad->strip_offset}, &CVL_IDENTITY_EPILOGUE));
    return add_folds(ad, box, &strip);
}

static cvl_range extension_of(const cvl_axis *a) {
    return folds(a) ? (cvl_range){-a->before, cvl_reach(a, a->out)} : (cvl_range){0, a->n};
}

/* Each strip reads the weights again, which takes longer than a pass over dx if they are as many. */
static bool is_worth_extending(const cvl_problem *p) {
    const cvl_axis *a = p->axis;
    double elements = (double)p->batch * (double)cvl_in_channels(p);
    for (int i = 0; i < CVL_AXES; i++)
        elements *= (double)extension_of(&a[i]).count;
    return (folds(&a[0]) || folds(&a[1]) || folds(&a[2])) && elements <= 4 * (double)cvl_weight_count(p);
}

/* The whole extension is one strip, whose folds include the interior's. */
static convolo_status add_extension(const adjoint *ad, const cvl_view *dx, const cvl_epilogue *epilogue) {
    const cvl_axis *a = ad->forward->axis;
    cvl_step fill = cvl_fill_step(ad->forward->type, dx, ad->dx, epilogue);
    fill.takes_bias = ad->dx.operand == CVL_RESULT;
    ad->lowering->used |= CVL_EXTENDS;
    CVL_TRY(cvl_add_step(ad->lowering, &fill));
    return add_strip(ad, (const cvl_range[]){extension_of(&a[0]), extension_of(&a[1]), extension_of(&a[2])});
}

/* Two strips an axis. Each spans the extension of the later axes, so that every corner is in exactly one. */
static convolo_status add_strips(const adjoint *ad) {
    cvl_range box[CVL_AXES];
    for (int i = 0; i < CVL_AXES; i++)
        box[i] = extension_of(&ad->forward->axis[i]);
    for (int i = 0; i < CVL_AXES; i++) {
        int64_t n = ad->forward->axis[i].n, first = box[i].first, end = first + box[i].count;
        box[i] = (cvl_range){first, cvl_min(end, 0) - first};
        CVL_TRY(add_strip(ad, box));
        box[i] = (cvl_range){n, end - n};
        CVL_TRY(add_strip(ad, box));
        box[i] = (cvl_range){0, n};
    }
    return CONVOLO_OK;
}

/* With groups, swapping the weights' two channel axes is no change of strides, so they are copied into the scratch.
   There the groups lie just outside their input channels. All else keeps its order, so that the copy has long rows. */
static convolo_status regroup_weights(adjoint *ad) {
    const cvl_problem *p = ad->forward;
    cvl_view group = cvl_problem_view(p, CONVOLO_ARRAY_W), swapped = group;
    group.n[0] = swapped.n[0] = p->group_out;
    swapped.n[1] = cvl_in_channels(p);
    swapped = cvl_view_compact(&swapped);
    cvl_view from = group, to = swapped;
    to.n[1] = p->group_in;
    /* The groups take the place of the first axis, whose taps are then a step each. */
    from.n[2] = to.n[2] = p->groups;
    from.stride[2] = p->group_out * p->w_out_stride;
    to.stride[2] = p->group_in * swapped.stride[1];
    cvl_join_dims(&to, &from);
    for (int64_t k = 0; k < group.n[2]; k++) {
        cvl_step step =
            cvl_move_step(p->type, &to, (cvl_place){CVL_SCRATCH, k * swapped.stride[2]}, &from,
                          (cvl_place){CVL_WEIGHTS, ad->weights.offset + k * group.stride[2]}, &CVL_IDENTITY_EPILOGUE);
        step.kind = CVL_STEP_REGROUPS;
        CVL_TRY(cvl_add_step(ad->lowering, &step));
    }
    ad->weights = (cvl_place){CVL_SCRATCH, 0};
    ad->channels.w_out_stride = swapped.stride[1];
    ad->channels.w_in_stride = swapped.stride[0];
    for (int i = 0; i < CVL_AXES; i++)
        ad->tap_stride[i] = swapped.stride[2 + i];
    ad->strip_offset = ad->lowering->scratch_elements = cvl_weight_count(p);
    return CONVOLO_OK;
}

static convolo_status add_sums(const adjoint *ad, const cvl_epilogue *epilogue) {
    const cvl_axis *a = ad->forward->axis;
    const cvl_view dx = cvl_problem_view(ad->forward, CONVOLO_ARRAY_X);
    if ((ad->lowering->way & CVL_EXTENDS) && is_worth_extending(ad->forward))
        return add_extension(ad, &dx, epilogue);
    CVL_TRY(add_box(ad, (const cvl_range[]){{0, a[0].n}, {0, a[1].n}, {0, a[2].n}}, &dx, ad->dx, epilogue));
    return add_strips(ad);
}

/* Sums that take several steps cannot build up in a narrow type, nor under an activation. */
static convolo_status add_sums_through_scratch(adjoint ad) {
    const cvl_problem *p = ad.forward;
    const cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X), compact = cvl_view_compact(&dx);
    cvl_problem in_scratch = *p;
    in_scratch.epilogue = CVL_IDENTITY_EPILOGUE;
    cvl_problem_set_view(&in_scratch, CONVOLO_ARRAY_X, &compact);
    ad.forward = &in_scratch;
    ad.dx = (cvl_place){CVL_SCRATCH, ad.strip_offset};
    ad.lowering->scratch_elements = ad.strip_offset += cvl_view_elements(&dx);
    CVL_TRY(add_sums(&ad, &in_scratch.epilogue));
    cvl_step finish = cvl_move_step(p->type, &dx, (cvl_place){CVL_RESULT, 0}, &compact, ad.dx, &p->epilogue);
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
                  .upsamples =
                      (lowering->way & CVL_UPSAMPLES) && (a[0].stride > 1 || a[1].stride > 1 || a[2].stride > 1),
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
                               .x_storage = p->y_storage,
                               .allows_tf32 = p->allows_tf32},
                  .dx = {CVL_RESULT, 0},
                  .weights = {CVL_WEIGHTS, weight_offset},
                  .tap_stride = {a[0].w_stride, a[1].w_stride, a[2].w_stride}};
    lowering->used |= ad.upsamples ? CVL_UPSAMPLES : 0;
    if (p->groups > 1 && p->group_in > 1)
        CVL_TRY(regroup_weights(&ad));

    const cvl_range interior[CVL_AXES] = {{0, a[0].n}, {0, a[1].n}, {0, a[2].n}};
    bool accumulates = folds(&a[0]) || folds(&a[1]) || folds(&a[2]) ||
                       (needs_fill(&ad, interior) && !overwrites_fill(p, &p->epilogue));
    if (!accumulates)
        return add_sums(&ad, &p->epilogue);
    if (p->x_storage || p->epilogue.extras)
        return add_sums_through_scratch(ad);
    const cvl_epilogue first = cvl_linear_part(p->epilogue);
    const cvl_view dx = cvl_problem_view(p, CONVOLO_ARRAY_X);
    CVL_TRY(add_sums(&ad, &first));
    return cvl_add_activation(lowering, p->type, &dx, ad.dx, &p->epilogue);
}

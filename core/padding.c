/* Takes the products with padded zeros out of a step.

   Trimming drops the outer taps that meet no sample, and fills the outer outputs that see none. Splitting goes further
   where a kernel is as wide as its input: each group of taps becomes a step over just the outputs that it reaches. No
   weight is in two steps, so a function's packed weights do not grow. */
#include "core/padding.h"

#include "core/status.h"
#include "core/view.h"

/* Outputs are trimmed, and taps split, only where no more than this share of the products is left: each step costs. */
#define TRIMMED_SHARE 0.875
#define SPLIT_SHARE 0.8
#define MOST_AXIS_GROUPS 7
#define MOST_GROUPS 49

/* Taps of one axis, and the outputs at which any of them meets a sample. */
typedef struct band {
    cvl_range taps, outputs;
} band;

typedef struct axis_bands {
    band hull;
    int count;
    band bands[MOST_AXIS_GROUPS];
} axis_bands;

static cvl_range clipped(int64_t first, int64_t last, int64_t length) {
    first = cvl_max(first, 0);
    return (cvl_range){first, cvl_max(cvl_min(last, length - 1) - first + 1, 0)};
}

static band whole_band(const cvl_axis *a) { return (band){{0, a->taps}, {0, a->out}}; }

static band band_of(const cvl_axis *a, cvl_range taps) {
    int64_t nearest = a->before - (taps.first + taps.count - 1) * a->dilation;
    int64_t farthest = a->n - 1 + a->before - taps.first * a->dilation;
    return (band){taps, clipped(-cvl_floor_div(-nearest, a->stride), cvl_floor_div(farthest, a->stride), a->out)};
}

static double products(band b) { return (double)b.taps.count * (double)b.outputs.count; }

static axis_bands find_bands(const cvl_axis *a, int most) {
    axis_bands found = {whole_band(a), 1, {whole_band(a)}};
    if (a->mode != CONVOLO_MODE_ZEROS)
        return found;
    cvl_range taps = clipped(-cvl_floor_div((a->out - 1) * a->stride - a->before, a->dilation),
                             cvl_floor_div(a->n - 1 + a->before, a->dilation), a->taps);
    band hull = band_of(a, taps);
    if (products(hull) > TRIMMED_SHARE * (double)taps.count * (double)a->out)
        hull.outputs = found.hull.outputs;
    axis_bands split = {hull};
    double left = 0;
    for (int64_t groups = cvl_min(most, taps.count), i = 0; i < groups; i++) {
        int64_t first = i * taps.count / groups;
        band b = band_of(a, (cvl_range){taps.first + first, (i + 1) * taps.count / groups - first});
        left += products(b);
        if (b.outputs.count > 0)
            split.bands[split.count++] = b;
    }
    return left <= SPLIT_SHARE * products(hull) ? split : (axis_bands){hull, 1, {hull}};
}

static bool is_gradient(const cvl_step *step) { return step->problem.operation == CONVOLO_WEIGHT_GRADIENT; }

static void narrow(cvl_step *step, int axis, band b) {
    cvl_axis *a = cvl_edit_axis(&step->problem, axis);
    (is_gradient(step) ? &step->output : &step->weights)->offset += b.taps.first * a->w_stride;
    (is_gradient(step) ? &step->weights : &step->output)->offset += b.outputs.first * a->y_stride;
    a->before -= b.taps.first * a->dilation + b.outputs.first * a->stride;
    a->taps = b.taps.count;
    a->out = b.outputs.count;
}

/* Over all axes, with one band of each. */
typedef struct split {
    axis_bands axes[CONVOLO_MAX_FORWARD_RANK];
    int64_t pieces;
    int64_t covering; /* a piece with all the hull's outputs, or -1 */
} split;

static cvl_step piece_of(const cvl_step *whole, const split *s, int64_t index) {
    cvl_step piece = *whole;
    for (int i = 0; i < cvl_axis_count(&whole->problem); i++)
        narrow(&piece, i, s->axes[i].bands[cvl_next_digit(&index, s->axes[i].count)]);
    return piece;
}

static split find_split(const cvl_problem *p, int most_groups) {
    split s;
    do {
        s.pieces = 1;
        s.covering = 0;
        for (int i = 0; i < cvl_axis_count(p); i++) {
            const axis_bands *a = &s.axes[i];
            s.axes[i] = find_bands(cvl_axis_at(p, i), most_groups);
            int covering = a->count - 1;
            while (covering >= 0 && a->bands[covering].outputs.count < a->hull.outputs.count)
                covering--;
            s.covering = covering < 0 || s.covering < 0 ? -1 : s.covering + covering * s.pieces;
            s.pieces *= a->count;
        }
        most_groups -= 2;
    } while (s.pieces > MOST_GROUPS);
    return s;
}

/* Fills what lies around the hull, in two slabs an axis, and narrows the step to the hull. */
static convolo_status fill_around_hull(cvl_lowering *l, cvl_step *step, const split *s) {
    for (int i = 0; i < cvl_axis_count(&step->problem); i++) {
        const band hull = s->axes[i].hull, all = whole_band(cvl_axis_at(&step->problem, i));
        const int64_t end = hull.outputs.first + hull.outputs.count;
        const cvl_range slabs[] = {{0, hull.outputs.first}, {end, all.outputs.count - end}};
        for (int side = 0; side < 2; side++) {
            cvl_step slab = *step;
            narrow(&slab, i, (band){all.taps, slabs[side]});
            if (slabs[side].count > 0)
                CVL_TRY(cvl_add_silence(l, &slab));
        }
        narrow(step, i, hull);
    }
    return CONVOLO_OK;
}

/* One piece, or a fill, starts every output's sum. The others add to y, and a last pass activates it. */
static convolo_status add_forward_pieces(cvl_lowering *l, const cvl_step *whole, const split *s) {
    cvl_step hull = *whole, linear = *whole;
    CVL_TRY(fill_around_hull(l, &hull, s));
    if (s->pieces == 1 && s->covering == 0) {
        const cvl_step only = piece_of(whole, s, 0);
        return cvl_add_step(l, &only);
    }
    const cvl_epilogue asked = whole->problem.epilogue;
    cvl_epilogue *e = &linear.problem.epilogue;
    *e = hull.problem.epilogue = cvl_linear_part(asked);
    const cvl_step first = s->covering < 0 ? hull : piece_of(&linear, s, s->covering);
    CVL_TRY(s->covering < 0 ? cvl_add_silence(l, &first) : cvl_add_step(l, &first));
    linear.takes_bias = false;
    *e = cvl_adding_part(asked);
    for (int64_t i = 0; i < s->pieces; i++) {
        const cvl_step piece = piece_of(&linear, s, i);
        if (i != s->covering)
            CVL_TRY(cvl_add_step(l, &piece));
    }
    const cvl_view y = cvl_problem_view(&hull.problem, CONVOLO_ARRAY_Y);
    return cvl_add_activation(l, hull.problem.type, &y, hull.output, &asked);
}

/* Each piece has its own taps of dw. The bias's gradient needs all of dy. */
static convolo_status add_gradient_pieces(cvl_lowering *l, const cvl_step *whole, const split *s) {
    const cvl_problem *p = &whole->problem;
    int64_t taps = 0;
    for (int64_t i = 0; i < s->pieces; i++) {
        const cvl_step piece = piece_of(whole, s, i);
        taps += cvl_taps(&piece.problem);
    }
    cvl_step each = *whole;
    /* One dense fill is quicker than slabs between the taps. */
    if (taps < cvl_taps(p)) {
        CVL_TRY(cvl_add_zero_gradient(l, whole));
        each.problem.epilogue = cvl_reads_output(&p->epilogue) ? cvl_adding_part(p->epilogue) : p->epilogue;
    }
    bool bias_is_left = true, may_take_bias = taps == cvl_taps(p) || !cvl_reads_output(&p->epilogue);
    for (int64_t i = 0; i < s->pieces; i++) {
        cvl_step piece = piece_of(&each, s, i);
        piece.takes_bias = bias_is_left && may_take_bias && cvl_outputs(&piece.problem) == cvl_outputs(p);
        bias_is_left &= !piece.takes_bias;
        CVL_TRY(cvl_add_step(l, &piece));
    }
    if (!bias_is_left)
        return CONVOLO_OK;
    cvl_step bias = {CVL_STEP_MOVES, *p, {CVL_ONE, 0}, whole->weights, {CVL_BIAS, 0}};
    cvl_problem *sum = &bias.problem;
    sum->groups = cvl_out_channels(p);
    sum->group_in = sum->group_out = sum->w_out_stride = 1;
    sum->x_batch_stride = sum->x_channel_stride = 0;
    sum->conjugate = false;
    for (cvl_axis *a = sum->axis; a < sum->axis + CVL_AXES; a++)
        *a = (cvl_axis){.n = a->out, .out = a->out, .taps = 1, .stride = 1, .dilation = 1, .y_stride = a->y_stride};
    return cvl_add_step(l, &bias);
}

convolo_status cvl_add_sums(cvl_lowering *l, const cvl_step *step) {
    const cvl_problem *p = &step->problem;
    /* For these the padding is more than a zero, or the taps are not the weights. */
    const unsigned kept_whole = CVL_NEEDS_MASK | CVL_NEEDS_FACTORS | CVL_NEEDS_STUFFING | CVL_NEEDS_ORDER;
    if (!(l->way & CVL_TRIMS) || cvl_fills(p) || (cvl_needs(p) & kept_whole))
        return cvl_add_step(l, step);
    const bool splits = (l->way & CVL_SPLITS) && !p->y_storage && !p->exact;
    const split s = find_split(p, splits ? MOST_AXIS_GROUPS : 1);
    for (int i = 0; i < cvl_axis_count(p); i++) {
        const axis_bands *a = &s.axes[i];
        l->used |= products(a->hull) < products(whole_band(cvl_axis_at(p, i))) ? CVL_TRIMS : 0;
        l->used |= a->count > 0 && products(a->bands[0]) < products(a->hull) ? CVL_SPLITS : 0;
    }
    if (is_gradient(step))
        return add_gradient_pieces(l, step, &s);
    return s.pieces == 0 ? cvl_add_silence(l, step) : add_forward_pieces(l, step, &s);
}

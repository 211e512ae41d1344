/* Lists each pass's lines, folds and orders them, and spreads their weights over vectors. */
#include "cpu/lines/pack.h"

#include "core/memory.h"
#include "kernels/dispatch.h"

#include <float.h>
#include <math.h>

typedef struct packer {
    const cvl_problem *problem;
    const cvl_line_layout *layout;
    const void *w;    /* of the set's first channel */
    int64_t channels; /* that have their own weights */
    int axis;
    cvl_line_place *lines;
    cvl_line_terms *terms;
} packer;

static double part_of(const packer *k, int64_t channel, int64_t offset, int part) {
    const cvl_problem *p = k->problem;
    if (part && !cvl_is_complex(p->type))
        return 0;
    int64_t at = (channel * p->w_out_stride + offset) * (1 + cvl_is_complex(p->type)) + part;
    double value = cvl_is_double(p->type) ? ((const double *)k->w)[at] : ((const float *)k->w)[at];
    return part && p->conjugate ? -value : value;
}

/* ---- Lines ---- */

/* In C order; under CONVOLO_IN_ORDER, with the axes as they lie in w. */
static void list_dense_taps(const packer *k) {
    const cvl_problem *p = k->problem;
    int order[CONVOLO_MAX_FORWARD_RANK], axes = 0;
    for (int i = k->axis; i <= k->layout->last_axis; i++) {
        int at = axes++;
        for (; p->in_order && at > 0 &&
               cvl_abs(cvl_axis_at(p, order[at - 1])->w_stride) < cvl_abs(cvl_axis_at(p, i)->w_stride);
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
    k->terms->is_whole = axes > 0 && order[0] == k->axis;
    for (int64_t term = 0; term < k->terms->singles; term++) {
        cvl_line_place line = {0};
        int64_t rest = term;
        for (int at = axes - 1; at >= 0; at--) {
            const cvl_axis *a = cvl_axis_at(p, order[at]);
            int64_t tap = cvl_next_digit(&rest, a->taps);
            line.weight += tap * a->w_stride;
            if (order[at] == k->axis)
                line.slab = tap;
            else
                line.lanes += tap * a->dilation * k->layout->axis[order[at]].slab_lanes;
        }
        k->lines[term] = line;
    }
}

static void list_factor_taps(const packer *k) {
    const cvl_axis *a = cvl_axis_at(k->problem, k->axis);
    bool is_last = k->axis == k->layout->last_axis;
    for (int64_t tap = 0; tap < a->taps; tap++)
        k->lines[tap] = (cvl_line_place){is_last ? 0 : tap, is_last ? tap * a->dilation * k->layout->pixel_lanes : 0,
                                         cvl_factor_offset(k->problem, a, tap)};
}

/* The top level's lines come first, and then each lower digit's. */
static void list_box_digits(const packer *k) {
    const cvl_box_levels *levels = &k->layout->levels;
    const cvl_axis *a = cvl_axis_at(k->problem, k->axis);
    cvl_line_place *line = k->lines;
    for (int64_t level = levels->count, covered = 0; level >= 0; level--) {
        int64_t length =
            level == levels->count && levels->top_runs ? levels->top_taps << 2 * level : (int64_t)1 << 2 * level;
        for (; covered + length <= a->taps; covered += length)
            *line++ = (cvl_line_place){level, covered * k->layout->pixel_lanes, cvl_factor_offset(k->problem, a, 0)};
    }
}

static bool mirrors(const packer *k, int sign, double tolerance) {
    for (int64_t first = 0, last = k->terms->singles - 1; first < last; first++, last--)
        for (int64_t i = 0; i < 2 * k->channels; i++)
            if (!(fabs(part_of(k, i / 2, k->lines[first].weight, i % 2) -
                       sign * part_of(k, i / 2, k->lines[last].weight, i % 2)) <= tolerance))
                return false;
    return true;
}

static void rotate_last_to(cvl_line_place *first, cvl_line_place *last) {
    cvl_line_place moved = *last;
    for (; last > first; last--)
        *last = last[-1];
    *first = moved;
}

/* The middle tap first, and then the pairs from the ends inward. */
static void fold(const packer *k, double tolerance, cvl_line_place *spare) {
    const int64_t count = k->terms->singles;
    bool subtracts = !mirrors(k, 1, tolerance);
    if (count < 2 || (subtracts && !mirrors(k, -1, tolerance)))
        return;
    for (int64_t i = 0; i < count; i++)
        spare[i] = k->lines[i];
    *k->terms = (cvl_line_terms){count % 2, count / 2, subtracts, false};
    k->lines[0] = spare[count / 2];
    for (int64_t i = 0; i < count / 2; i++) {
        k->lines[count % 2 + 2 * i] = spare[i];
        k->lines[count % 2 + 2 * i + 1] = spare[count - 1 - i];
    }
}

static bool is_negligible(const packer *k, const cvl_line_place *line, double size) {
    for (int64_t i = 0; i < 2 * k->channels; i++)
        if (!(fabs(part_of(k, i / 2, line->weight, i % 2)) <= size))
            return false;
    return true;
}

static void drop_weights_up_to(const packer *k, double size) {
    cvl_line_terms kept = {.subtracts = k->terms->subtracts};
    cvl_line_place *to = k->lines;
    for (int64_t i = 0; i < k->terms->singles + 2 * k->terms->pairs; i++) {
        bool is_single = i < k->terms->singles, is_kept = !is_negligible(k, &k->lines[i], size);
        if (is_kept)
            *to++ = k->lines[i];
        *(is_single ? &kept.singles : &kept.pairs) += is_kept;
    }
    kept.pairs /= 2;
    kept.is_whole = k->terms->is_whole && kept.singles == k->terms->singles;
    *k->terms = kept;
}

static void put_in_scipys_order(const packer *k, cvl_line_place *spare) {
    if (cvl_is_complex(k->problem->type))
        return;
    if (!cvl_is_separable(k->problem)) {
        drop_weights_up_to(k, DBL_EPSILON);
        return;
    }
    if (k->terms->singles % 2 == 1)
        fold(k, DBL_EPSILON, spare);
    if (k->terms->pairs == 0)
        rotate_last_to(k->lines, k->lines + k->terms->singles - 1);
}

/* Folds mirrored taps and drops zero weights where that is safe. Dropping needs finite samples, which only integers are
   sure to be; folding needs room to add two, which a narrower type leaves. Where loads can be shared, that gains more
   than folding, except in fixed point. */
static void order_taps(const packer *k, cvl_line_place *spare) {
    const cvl_problem *p = k->problem;
    bool shares_loads = cvl_can_share_loads(p, k->axis, k->terms->singles) && !k->layout->may_be_fixed;
    shares_loads |= k->axis == k->layout->last_axis && k->layout->taps_a_vector;
    bool is_integer = cvl_is_integer(p->x_storage) && fabs(p->fill[0]) + fabs(p->fill[1]) < 0x1p63;
    if (p->in_order) {
        put_in_scipys_order(k, spare);
        return;
    }
    if (!shares_loads && (is_integer || (p->x_storage && cvl_is_double(p->type) && !cvl_fills(p))))
        fold(k, 0, spare);
    if (!shares_loads && is_integer)
        drop_weights_up_to(k, 0);
}

/* ---- Weights ---- */

static void multiply(double product[2], double real, double imaginary) {
    double old[2] = {product[0], product[1]};
    product[0] = imaginary == 0 && old[1] == 0 ? old[0] * real : old[0] * real - old[1] * imaginary;
    product[1] = imaginary == 0 && old[1] == 0 ? 0 : old[0] * imaginary + old[1] * real;
}

/* The last pass makes up for the boxes' scales, and applies their weights. */
static void weigh(const packer *k, int64_t channel, const cvl_line_place *line, double weight[2]) {
    const cvl_problem *p = k->problem;
    const cvl_line_layout *l = k->layout;
    bool has_own = !cvl_is_separable(p) || cvl_axis_at(p, k->axis)->factor;
    weight[0] = has_own ? part_of(k, channel, line->weight, 0) : 1;
    weight[1] = has_own ? part_of(k, channel, line->weight, 1) : 0;
    for (int i = l->ring_axis; k->axis == l->last_axis && i < l->last_axis; i++) {
        const cvl_axis *a = cvl_axis_at(p, i);
        double scale = cvl_box_scale(a->taps);
        if (l->axis[i].pass == CVL_SUMS_WINDOWS)
            multiply(weight, part_of(k, channel, cvl_factor_offset(p, a, 0), 0) / scale,
                     part_of(k, channel, cvl_factor_offset(p, a, 0), 1) / scale);
    }
    if (l->axis[k->axis].pass == CVL_SUMS_WINDOWS) {
        bool runs = line->slab == l->levels.count && l->levels.top_runs;
        multiply(weight, ldexp(runs ? 1 / cvl_box_scale(l->levels.top_taps) : 1, 2 * (int)line->slab), 0);
    }
}

static void spread_term(const packer *k, const cvl_line_place *line, int64_t term, void *weights) {
    const convolo_type type = k->problem->type;
    const int64_t lanes = cvl_lanes(type), parts = 1 + cvl_is_complex(type), terms = k->layout->axis[k->axis].terms;
    double weight[2];
    for (int64_t i = 0; i < k->layout->phases[0] * lanes; i++) {
        if (i == 0 || k->channels > 1)
            weigh(k, i / parts % k->channels, line, weight);
        for (int64_t part = 0; part < parts; part++) {
            int64_t at = ((i / lanes * terms + term) * parts + part) * lanes + i % lanes;
            double value = part && i % 2 ? -weight[part] : weight[part];
            if (cvl_is_double(type))
                ((double *)weights)[at] = value;
            else
                ((float *)weights)[at] = (float)value;
        }
    }
}

static void pack_pass(const packer *k, cvl_line_place *spare, void *weights) {
    const cvl_line_axis *axis = &k->layout->axis[k->axis];
    *k->terms = (cvl_line_terms){.singles = axis->terms, .is_whole = true};
    if (axis->terms == 0)
        return;
    if (axis->pass == CVL_SUMS_WINDOWS)
        list_box_digits(k);
    else
        (cvl_is_separable(k->problem) ? list_factor_taps : list_dense_taps)(k);
    if (axis->pass == CVL_SUMS_TAPS && (!cvl_is_separable(k->problem) || cvl_axis_at(k->problem, k->axis)->factor))
        order_taps(k, spare);
    for (int64_t term = 0; term < k->terms->singles + k->terms->pairs; term++)
        spread_term(k, &k->lines[term + cvl_max(term - k->terms->singles, 0)], term, weights);
}

convolo_status cvl_pack_lines(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *p = &instance->problem;
    const cvl_line_layout *l = instance->state;
    for (int64_t piece = 0; piece < l->sets; piece++) {
        cvl_line_set *set = cvl_at(call->packed, piece * (int64_t)l->set_bytes);
        const void *w = cvl_at(call->w, cvl_piece_start(&l->channels, piece) * p->w_out_stride *
                                            (int64_t)cvl_element_bytes(p->type));
        for (int i = l->ring_axis; i <= l->last_axis; i++)
            pack_pass(&(packer){p, l, w, p->w_out_stride ? l->channels.size : 1, i,
                                cvl_at(set, (int64_t)l->axis[i].lines_at), &set->terms[i]},
                      cvl_at(call->workspace, (int64_t)l->table_at), cvl_at(set, (int64_t)l->axis[i].weights_at));
        set->is_fixed = false;
        if (l->may_be_fixed && !call->bias)
            cvl_try_fixed_point(p, l, set);
    }
    return CONVOLO_OK;
}

uint64_t cvl_packed_lines_layout(const cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    const cvl_line_layout *l = instance->state;
    uint64_t digest = CVL_DIGEST(p->x_storage, p->y_storage, p->in_order, cvl_epilogue_parts(&p->epilogue),
                                 cvl_digest(p->fill, sizeof p->fill), l->ring_axis, l->channels.size, l->pixel_lanes,
                                 l->phases[0], l->phases[1], l->may_be_fixed, l->taps_a_vector, l->levels.count,
                                 l->levels.top_taps, l->levels.top_runs);
    for (int i = l->ring_axis; i <= l->last_axis; i++)
        digest = CVL_DIGEST(digest, l->axis[i].pass, l->axis[i].terms, cvl_axis_at(p, i)->stride,
                            cvl_axis_at(p, i)->dilation,
                            i > l->ring_axis && !cvl_is_separable(p) ? l->axis[i].slab_lanes : 0);
    return digest;
}

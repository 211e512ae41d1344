/* Packs the adapter's sets of weights, each through the algorithm's own packing. */
#include "core/reference.h"
#include "core/status.h"
#include "core/view.h"
#include "cpu/adapter/worker.h"
#include "cpu/plain.h"

#include <complex.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

/* A transform errs in proportion to the whole kernel, and the result is divided by the share of it that meets valid
   samples. From these shares up, the quotient stays well within the bound on one output. */
#define WEAK_SHARE_F32 (1.0 / 64)
#define WEAK_SHARE_F64 (1.0 / 512)

static double get(convolo_type type, const void *reals, int64_t i) {
    return type == CONVOLO_F64 ? ((const double *)reals)[i] : ((const float *)reals)[i];
}

static void set(convolo_type type, void *reals, int64_t i, double value) {
    if (type == CONVOLO_F64)
        ((double *)reals)[i] = value;
    else
        ((float *)reals)[i] = (float)value;
}

/* ---- Facts of real weights ---- */

typedef struct tally {
    convolo_type type;
    const void *w;
    double sum, size;
    bool is_whole;
} tally;

static void tally_row(const cvl_row *row, void *data) {
    tally *t = data;
    for (int64_t i = 0; i < row->count; i++) {
        double weight = get(t->type, t->w, row->to + i * row->to_stride);
        t->sum += weight;
        t->size += fabs(weight);
        t->is_whole &= fabs(weight) < 0x1p62 && (double)(int64_t)weight == weight;
    }
}

static tally tally_factor(const cvl_problem *p, const cvl_axis *a, const void *w) {
    tally t = {p->type, w, a->factor ? 0 : 1, a->factor ? 0 : 1, true};
    if (a->factor)
        tally_row(&(cvl_row){a->taps, cvl_factor_offset(p, a, 0), a->w_stride * p->factor_stride}, &t);
    return t;
}

static tally tally_channel(const cvl_problem *p, const void *w, int64_t channel) {
    int64_t size = (int64_t)cvl_element_bytes(p->type);
    tally total = {p->type, cvl_at(w, channel * p->w_out_stride * size), 0, 0, true};
    cvl_view kernel = cvl_problem_view(p, CONVOLO_ARRAY_W);
    kernel.n[0] = 1;
    if (!cvl_is_separable(p))
        cvl_view_for_each_row(&kernel, &kernel, tally_row, &total);
    for (int64_t c = 0; cvl_is_separable(p) && c < p->group_in; c++) {
        double sum = 1, product = 1;
        for (int i = 0; i < cvl_axis_count(p); i++) {
            tally factor = tally_factor(p, cvl_axis_at(p, i), cvl_at(total.w, c * p->w_in_stride * size));
            sum *= factor.sum;
            product *= factor.size;
            total.is_whole &= factor.is_whole;
        }
        total.sum += sum;
        total.size += product;
    }
    return total;
}

static convolo_status find_weak_share(const cvl_problem *p, const void *w, cvl_weight_facts *facts) {
    bool is_double = p->type == CONVOLO_F64;
    for (int64_t o = 0; o < cvl_out_channels(p); o++) {
        tally t = tally_channel(p, w, o);
        if (!(fabs(t.sum) > t.size * (is_double ? DBL_EPSILON : FLT_EPSILON)))
            return cvl_invalid(
                "skipping NaN scales each window up to its kernel's sum, but the kernel of channel %" PRId64
                " sums to %g",
                o, isfinite(t.sum) ? 0 : t.sum);
        facts->weak_share =
            fmax(facts->weak_share, t.size / fabs(t.sum) * (is_double ? WEAK_SHARE_F64 : WEAK_SHARE_F32));
    }
    return CONVOLO_OK;
}

static void find_limbs(const cvl_problem *p, const cvl_blocking *b, const void *w, cvl_weight_facts *facts) {
    double size = 1, terms = (double)(p->group_in * cvl_taps(p));
    for (int64_t o = 0; o < cvl_out_channels(p); o++) {
        tally t = tally_channel(p, w, o);
        if (!t.is_whole)
            return;
        size = fmax(size, t.size);
    }
    /* The most that sum |w| * max |x| may be in one run. */
    double most = b->algorithm->spreads_round_off ? 0.25 / cvl_window_tolerance(p->type) : 0x1p53;
    if (size * size > most * terms && size * 256 > most) {
        facts->weight_base = ldexp(1, ilogb(size / terms) / 2 + 1);
        size = fmax(size / facts->weight_base, terms * facts->weight_base);
    }
    facts->limb_base = most / size >= 2 ? ldexp(1, ilogb(most / size)) : 0;
}

/* ---- Rewriting ---- */

static cvl_wide factor_tap(const cvl_problem *p, const cvl_axis *a, const void *w, int64_t first, int64_t tap) {
    return a->factor ? cvl_load_wide(p->type, w, first + cvl_factor_offset(p, a, tap)) : 1;
}

static void multiply_factors(const cvl_problem *p, int64_t channels, const int64_t *outer_tap, const void *w,
                             void *dense) {
    const cvl_axis *a = p->axis;
    int64_t written = 0;
    for (int64_t pair = 0; pair < channels * p->group_in; pair++) {
        int64_t first = pair / p->group_in * p->w_out_stride + pair % p->group_in * p->w_in_stride;
        cvl_wide outer = 1;
        for (int i = 0; i < p->outer_rank; i++)
            outer *= factor_tap(p, &p->outer[i], w, first, outer_tap[i]);
        for (int64_t row = 0; row < a[0].taps * a[1].taps; row++) {
            cvl_wide left = outer * factor_tap(p, &a[0], w, first, row / a[1].taps) *
                            factor_tap(p, &a[1], w, first, row % a[1].taps);
            for (int64_t k = 0; k < a[2].taps; k++) {
                cvl_wide weight = left * factor_tap(p, &a[2], w, first, k);
                cvl_store_wide(p->type, dense, written++, p->conjugate ? conjl(weight) : weight);
            }
        }
    }
}

/* `w` is the set's first channel, and for a dense kernel its outer tap. */
static void copy_densely(const cvl_problem *p, const cvl_problem *inner, const int64_t *outer_tap, const void *w,
                         void *dense) {
    cvl_problem given = *p;
    given.groups = inner->groups;
    given.outer_rank = 0;
    given.conjugate &= !cvl_is_separable(inner);
    if (cvl_is_separable(p) && !cvl_is_separable(inner)) {
        multiply_factors(p, cvl_out_channels(inner), outer_tap, w, dense);
    } else if (cvl_is_separable(p)) {
        cvl_view from = cvl_problem_view(&given, CONVOLO_ARRAY_W), to = cvl_view_dense(&from);
        cvl_view_copy(&to, dense, &from, w, cvl_element_bytes(p->type));
    } else {
        cvl_pack_plain_weights(&given, w, dense);
    }
}

static void divide_by_sums(const cvl_problem *p, const cvl_problem *inner, const void *w, int64_t first_channel,
                           void *dense) {
    const cvl_view view = cvl_problem_view(inner, CONVOLO_ARRAY_W);
    const int64_t each = cvl_view_elements(&view) / view.n[0];
    /* Of a separable kernel, one factor will do. */
    int64_t first = 0, count = each;
    for (const cvl_axis *a = inner->axis; a < inner->axis + CVL_AXES; a++)
        if (a->factor) {
            count = cvl_factor_length(a->factor, a->taps);
            first = a->w_stride < 0 ? a->w_first - (count - 1) : a->w_first;
        }
    for (int64_t o = 0; o < view.n[0]; o++) {
        double sum = tally_channel(p, w, first_channel + o).sum;
        for (int64_t i = o * each + first; i < o * each + first + count; i++)
            set(p->type, dense, i, get(p->type, dense, i) / sum);
    }
}

static void make_variant(const cvl_instance *instance, const cvl_call *call, int64_t first_channel, cvl_variant variant,
                         void *dense) {
    const cvl_blocking *b = &((const cvl_adapted *)instance->state)->blocking;
    const convolo_type type = b->inner.type;
    const double base = ((const cvl_weight_facts *)call->packed)->weight_base;
    if (base > 0)
        for (int64_t i = 0; i < cvl_weight_count(&b->inner); i++) {
            double weight = get(type, dense, i), high = trunc(weight / base);
            set(type, dense, i, variant == CVL_HIGH_LIMB ? high : weight - high * base);
        }
    else if (variant == CVL_SHARES)
        divide_by_sums(&instance->problem, &b->inner, call->w, first_channel, dense);
    else if (variant == CVL_INDICATORS)
        for (int64_t i = 0; i < cvl_weight_count(&b->inner); i++)
            set(type, dense, i, get(type, dense, i) != 0);
}

/* ---- Packing ---- */

static convolo_status pack_set(const cvl_instance *instance, const cvl_call *call, cvl_weight_set which,
                               const int64_t *outer_tap) {
    const cvl_adapted *a = instance->state;
    const cvl_blocking *b = &a->blocking;
    const cvl_problem *p = &instance->problem;
    const int64_t first_channel = cvl_piece_start(&b->cut[CVL_CUT_GROUPS], which.piece) * p->group_out;
    int64_t offset = first_channel * p->w_out_stride;
    for (int i = 0; i < p->outer_rank && !cvl_is_separable(p); i++)
        offset += outer_tap[i] * p->outer[i].w_stride;
    const void *w = cvl_at(call->w, offset * (int64_t)cvl_element_bytes(p->type));
    void *dense = cvl_at(call->workspace, (int64_t)a->buffer_at[0]);
    cvl_call inner = {.w = b->rewrites_weights ? dense : w, .workspace = call->workspace, .team = call->team};
    inner.team.threads = a->choice.threads;
    bool has_one_limb = (b->needs & CVL_NEEDS_EXACT) && ((const cvl_weight_facts *)call->packed)->weight_base == 0;
    for (int variant = 0; variant < (has_one_limb ? 1 : b->variants); variant++) {
        inner.packed = cvl_packed_set(a, call->packed, which, (cvl_variant)variant);
        if (b->rewrites_weights) {
            copy_densely(p, &b->inner, outer_tap, w, dense);
            make_variant(instance, call, first_channel, (cvl_variant)variant, dense);
        }
        CVL_TRY(a->inner->code->pack(a->inner, &inner));
        if (cvl_sums_windows_again(b))
            cvl_pack_plain_weights(&b->inner, dense, cvl_at(inner.packed, (int64_t)a->estimate.packed_bytes));
    }
    return CONVOLO_OK;
}

convolo_status cvl_pack_adapted(const cvl_instance *instance, const cvl_call *call) {
    const cvl_blocking *b = &((const cvl_adapted *)instance->state)->blocking;
    const cvl_problem *p = &instance->problem;
    cvl_weight_facts facts = {0};
    if (b->needs & CVL_NEEDS_MASK)
        CVL_TRY(find_weak_share(p, call->w, &facts));
    if (b->needs & CVL_NEEDS_EXACT)
        find_limbs(p, b, call->w, &facts);
    *(cvl_weight_facts *)call->packed = facts;
    for (int64_t piece = 0; piece < b->cut[CVL_CUT_GROUPS].pieces; piece++) {
        int64_t outer_tap[CVL_OUTER_AXES] = {0};
        for (int64_t i = 0; i < b->outer_taps; i++, cvl_next_tap(p, p->outer_rank, outer_tap))
            CVL_TRY(pack_set(instance, call, (cvl_weight_set){piece, i}, outer_tap));
    }
    return CONVOLO_OK;
}

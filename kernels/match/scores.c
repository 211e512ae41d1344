/* Every score follows from a window's means, its spread, and its product with the template less its mean; so
   brightness cancels nowhere. A window whose spread drowns in the round-off of those sums is summed directly. */
#include "kernels/match/scores.h"

#include "kernels/match/doubles.h"
#include "kernels/preconditions.h"

#include <string.h>

#ifdef CVL_FOR_F64

/* Over a window's terms a and the template's b, each times the mask: the sums of a * a, of a * b, and of (a - b)^2. */
typedef struct totals {
    vec energy, product, difference;
} totals;

CVL_INLINE bool is_difference(convolo_match_method method) { return method <= CONVOLO_MATCH_SQDIFF_NORMED; }

/* NaN passes through. Where a norm is 0, and in the limit of 1 on a difference, these are OpenCV's conventions. */
CVL_INLINE vec score_of(const cvl_template *t, convolo_match_method method, bool masked, double norm, totals s) {
    const vec one = vec_splat(1), sum = is_difference(method) ? s.difference : s.product;
    if (method == CONVOLO_MATCH_SQDIFF || method == CONVOLO_MATCH_CCORR || method == CONVOLO_MATCH_CCOEFF)
        return sum;
    const vec scale = vec_sqrt(s.energy) * norm, ratio = sum / vec_select(scale == 0, one, scale);
    if (is_difference(method))
        return vec_select(scale == 0, one, masked ? ratio : vec_min(one, ratio));
    if (cvl_centres_windows(method) && t->energy == 0)
        return one + scale;
    return vec_max(-one, vec_min(one, ratio));
}

CVL_INLINE vec load_some(const double *from, int64_t count) {
    return count < LANES ? vec_load_first(from, count) : vec_load(from);
}

/* The mask from the i-th tap on, of which `left` are in this row. */
CVL_INLINE vec mask_at(const cvl_template *t, int64_t i, int64_t left) {
    return t->mask ? load_some(t->mask + i, left) : vec_select(vec_first_lanes(left), vec_splat(1), vec_zero());
}

__attribute__((noinline)) static totals sum_directly(const cvl_template *t, const cvl_match_sums *s, int64_t at) {
    const int64_t rows = s->grid.taps[0], columns = s->grid.taps[1], pitch = s->grid.pitch;
    totals sum = {vec_zero(), vec_zero(), vec_zero()};
    for (int64_t c = 0; c < t->channels; c++) {
        const double *window = s->samples + c * s->sample_plane + at;
        const bool centres = cvl_centres_windows(t->method) && t->channel[c].mask_sum > 0;
        const double pivot = centres ? window[t->channel[c].pivot_at] : 0;
        vec distances = vec_zero();
        for (int64_t row = 0; centres && row < rows; row++)
            for (int64_t i = 0, tap = (c * rows + row) * columns; i < columns; i += LANES)
                distances +=
                    (load_some(window + row * pitch + i, columns - i) - pivot) * mask_at(t, tap + i, columns - i);
        const double mean = centres ? vec_sum(distances) / t->channel[c].mask_sum : 0;
        for (int64_t row = 0; row < rows; row++)
            for (int64_t i = 0, tap = (c * rows + row) * columns; i < columns; i += LANES) {
                const vec mask = mask_at(t, tap + i, columns - i), term = load_some(t->terms + tap + i, columns - i);
                const vec sample = load_some(window + row * pitch + i, columns - i) - pivot - mean;
                const vec a = sample * mask, apart = (sample - term) * mask;
                sum.energy = vec_fma(a, a, sum.energy);
                sum.product = vec_fma(a, term * mask, sum.product);
                sum.difference = vec_fma(apart, apart, sum.difference);
            }
    }
    return (totals){vec_splat(vec_sum(sum.energy)), vec_splat(vec_sum(sum.product)),
                    vec_splat(vec_sum(sum.difference))};
}

CVL_INLINE vec channel_at(const cvl_match_sums *s, const double *planes, int64_t channel, int64_t at) {
    return vec_load(planes + channel * s->window_plane + at);
}

/* The spread that round-off leaves in doubt. In double precision it follows the window, as the guard's promise does. */
CVL_INLINE vec doubt_at(const cvl_template *t, const cvl_match_sums *s, int64_t at) {
    if (s->product_type == CONVOLO_F32)
        return vec_splat(s->top * s->top * s->doubt);
    vec squares = vec_load(s->box_spread + at);
    for (int64_t c = 0; c < t->channels; c++)
        squares = vec_fma(channel_at(s, s->box_means, c, at), channel_at(s, s->box_means, c, at), squares);
    return vec_min(2 * squares, vec_splat(s->top * s->top)) * s->doubt;
}

CVL_INLINE totals totals_at(const cvl_template *t, const cvl_match_sums *s, convolo_match_method method, bool masked,
                            double root_spread, int64_t at, vec_bits *doubtful) {
    const vec doubt = doubt_at(t, s, at);
    vec spread = vec_load((masked ? s->square : s->box_spread) + at);
    for (int64_t c = 0; masked && c < t->channels; c++)
        spread =
            vec_fnma(channel_at(s, s->means, c, at) * t->channel[c].weight, channel_at(s, s->means, c, at), spread);
    const vec_bits flat_box = vec_load(s->box_spread + at) == 0;
    vec_bits flat = flat_box;
    if (masked && s->least_spread > 0)
        flat |= spread + doubt * CVL_MATCH_TOLERANCE < s->least_spread;
    *doubtful = (spread < doubt) & ~flat;
    spread = vec_select(flat, vec_zero(), spread);
    vec product = s->product_type == CONVOLO_F32 ? vec_load_floats((const float *)s->product + at)
                                                 : vec_load((const double *)s->product + at);
    /* The box's spread is NaN if a sample is not finite, and so then is every score. */
    const vec nan_or_zero = vec_load(s->box_spread + at) * 0;
    product = vec_select(flat, vec_zero(), product * root_spread) + nan_or_zero;

    totals sum = {spread + nan_or_zero, product, spread + t->spread - 2 * product};
    const bool centres = cvl_centres_windows(method);
    for (int64_t c = 0; c < t->channels && (!centres || (masked && t->has_offsets)); c++) {
        const cvl_template_channel *own = &t->channel[c];
        vec mean = channel_at(s, s->box_means, c, at);
        if (masked) {
            vec under_mask = channel_at(s, s->means, c, at);
            mean = vec_select(flat_box, mean, vec_select(flat, vec_round(under_mask), under_mask));
        }
        vec a = centres ? vec_select(flat, vec_zero(), channel_at(s, s->offsets, c, at)) : mean + s->centre[c];
        vec apart = mean + (s->centre[c] - own->pivot) - own->mean;
        sum.energy = vec_fma(a * own->weight, a, sum.energy);
        sum.product =
            vec_fma(a, vec_splat(own->weight * (centres ? own->offset : own->pivot + own->mean)), sum.product);
        sum.difference = vec_fma(apart * own->weight, apart, sum.difference);
    }
    /* So a perfect match scores exactly 0, and nothing scores less. */
    if (is_difference(method))
        *doubtful |= sum.difference < (spread + t->spread) * CVL_MATCH_TOLERANCE;
    return sum;
}

CVL_INLINE void score_as(const cvl_template *given, const cvl_match_sums *sums, convolo_match_method method,
                         bool masked, float *scores, int64_t stride) {
    const cvl_template t = *given; /* copies, which no store can change */
    const cvl_match_sums s = *sums;
    const double norm = __builtin_sqrt(t.energy), root_spread = __builtin_sqrt(t.spread);
    for (int64_t row = 0; row < s.grid.rows; row++, scores += stride)
        for (int64_t i = 0; i < s.grid.columns; i += LANES) {
            const int64_t at = row * s.grid.pitch + i, left = s.grid.columns - i;
            vec_bits doubtful;
            float last[LANES];
            float *to = left < LANES ? last : scores + i;
            vec_store_floats(
                to, score_of(&t, method, masked, norm, totals_at(&t, &s, method, masked, root_spread, at, &doubtful)));
            for (unsigned lanes = vec_less_mask(doubtful, (vec_bits){0}); lanes != 0; lanes &= lanes - 1) {
                const int lane = __builtin_ctz(lanes);
                if (lane < left)
                    to[lane] = (float)score_of(&t, method, masked, norm, sum_directly(given, sums, at + lane))[0];
            }
            if (left < LANES)
                memcpy(scores + i, last, (size_t)left * sizeof(float));
        }
}

static void score(const cvl_template *t, const cvl_match_sums *sums, float *scores, int64_t stride) {
    assert(t->channels > 0 && t->channels <= CVL_MATCH_CHANNELS && cvl_is_window_grid(&sums->grid));
    assert(!t->mask || (sums->means && sums->square && (sums->offsets || !t->has_offsets)));
#define CASE(method) \
    case method:     \
        return score_as(t, sums, method, false, scores, stride)
    if (t->mask)
        return score_as(t, sums, t->method, true, scores, stride);
    switch (t->method) {
        CASE(CONVOLO_MATCH_SQDIFF);
        CASE(CONVOLO_MATCH_SQDIFF_NORMED);
        CASE(CONVOLO_MATCH_CCORR);
        CASE(CONVOLO_MATCH_CCORR_NORMED);
        CASE(CONVOLO_MATCH_CCOEFF);
        CASE(CONVOLO_MATCH_CCOEFF_NORMED);
    }
#undef CASE
}

const cvl_score_kernels CVL_VARIANT(cvl_score_kernels) = {score};
#else
const cvl_score_kernels CVL_VARIANT(cvl_score_kernels) = {NULL};
#endif

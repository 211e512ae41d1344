/* The register tile is several vectors of one or two sums. Its vectors lie a period apart, so that they share each
   weight whatever the number of channels. */
#include "kernels/lines/sums.h"

#include "core/memory.h"
#include "kernels/filter/common.h"
#include "kernels/io/moves.h"
#include "kernels/preconditions.h"

typedef enum manner {
    FUSED = 0,
    TWICE = 1,
    IN_ORDER = 2,
    TWICE_IN_ORDER = TWICE | IN_ORDER,
    COMPLEX = 4,
    ALONG = 8
} manner;

enum { WIDEST = 8, TAIL = CVL_LINE_SLACK_PERIODS };

CVL_INLINE int width_of(manner how) {
    return how == FUSED || how == IN_ORDER || how == ALONG || VECTOR_REGISTERS > 16 ? WIDEST : how & TWICE ? 6 : 4;
}

/* Adds the term with this line, or these two, to the sums from `first` up to `end`. */
CVL_INLINE void add_term(manner how, int width, vec sums[2][WIDEST], int first, int end, const vec weight[2],
                         const real *line, const real *other, vec sign, int64_t period) {
    const bool folds = other;
    /* Compilers otherwise keep an index for each vector, in place of one pointer and constant offsets. */
    __asm__("" : "+r"(line));
    if (folds)
        __asm__("" : "+r"(other));
    UNROLL
    for (int v = 0; v < width; v++) {
        vec value = end - first > 1 ? load_once(line + v * period) : vec_load(line + v * period);
        if (folds)
            value = vec_fma(vec_load(other + v * period), sign, value);
        UNROLL
        for (int i = first; i < end; i++)
            sums[i][v] = how & IN_ORDER ? sums[i][v] + value * weight[i] : vec_fma(value, weight[i], sums[i][v]);
    }
}

/* Adds the term with this line, and the one whose line is a vector on. */
CVL_INLINE void add_two_terms(int width, vec sums[WIDEST], vec weight, vec later_weight, const real *line) {
    __asm__("" : "+r"(line));
    UNROLL
    for (int v = 0; v <= width; v++) {
        vec value = load_once(line + (int64_t)v * LANES);
        if (v > 0)
            sums[v - 1] = vec_fma(value, later_weight, sums[v - 1]);
        if (v < width)
            sums[v] = vec_fma(value, weight, sums[v]);
    }
}

CVL_INLINE void add_terms(const cvl_line_sum *s, manner how, int width, vec sums[2][WIDEST], const vec *w, int64_t at,
                          int64_t period) {
    const real *const *lines = (const real *const *)s->lines;
    const int parts = how == COMPLEX ? 2 : 1;
    const vec sign = vec_splat(s->subtracts ? -1 : 1);
    int64_t k = 0;
    if (how & TWICE) {
        for (; k < s->shift; k++)
            add_term(how, width, sums, 0, 1, w + k, lines[k] + at, NULL, sign, period);
        for (; k < s->singles; k++)
            add_term(how, width, sums, 0, 2, (vec[]){w[k], w[k - s->shift]}, lines[k] + at, NULL, sign, period);
        for (; k < s->singles + s->shift; k++)
            add_term(how, width, sums, 1, 2, (vec[]){sign, w[k - s->shift]}, lines[k] + at, NULL, sign, period);
        return;
    }
    if (how == ALONG) {
        for (int64_t end = s->shift; k < s->singles; k = end + s->shift, end += 2 * s->shift) {
            for (; k < end && k + s->shift < s->singles; k++)
                add_two_terms(width, sums[0], w[k], w[k + s->shift], lines[k] + at);
            for (; k < end && k < s->singles; k++)
                add_term(how, width, sums, 0, 1, w + k, lines[k] + at, NULL, sign, period);
        }
        return;
    }
    for (; k < s->singles; k++, w += parts)
        add_term(how, width, sums, 0, parts, (vec[]){w[0], w[parts - 1]}, lines[k] + at, NULL, sign, period);
    for (; k < s->singles + 2 * s->pairs; k += 2, w += parts) {
        const real *other = lines[k + 1] + at;
        if (!other)
            __builtin_unreachable();
        add_term(how, width, sums, 0, parts, (vec[]){w[0], w[parts - 1]}, lines[k] + at, other, sign, period);
    }
}

CVL_INLINE void store_tile(const cvl_line_sum *s, manner how, int width, bool is_whole, vec sums[2][WIDEST], int64_t at,
                           int64_t period) {
    UNROLL
    for (int i = 0; i <= (int)(how & TWICE); i++) {
        real *to = (real *)s->to[i] + at;
        UNROLL
        for (int v = 0; v < width; v++) {
            int64_t lanes = is_whole || v < width - TAIL ? LANES : cvl_clamp(s->count - at - v * period, 0, LANES);
            vec value = sums[i][v];
            if (how == COMPLEX)
                value += vec_swap_pairs(sums[1][v]);
            if ((how == FUSED || how == COMPLEX) && s->accumulates)
                value += load_spaced(to + v * period, 1, lanes);
            if (lanes > 0)
                put(NULL, value, value, to + v * period, lanes);
        }
    }
}

/* Its last TAIL vectors may overhang the end. */
CVL_INLINE void sum_tile(const cvl_line_sum *s, manner how, int width, const vec *w, int64_t at, int64_t period) {
    vec sums[2][WIDEST];
    UNROLL
    for (int v = 0; v < width; v++)
        sums[0][v] = sums[1][v] = vec_zero();
    add_terms(s, how, width, sums, w, at, period);
    if (width > TAIL && at + width * period <= s->count)
        store_tile(s, how, width, true, sums, at, period);
    else
        store_tile(s, how, width, false, sums, at, period);
}

CVL_INLINE void sum_in_phases(const cvl_line_sum *given, manner how, int64_t phases) {
    const cvl_line_sum s = *given;
    const int64_t period = phases * LANES;
    const int width = width_of(how);
    int64_t at = 0;
    for (; at + (width - TAIL) * period < s.count; at += width * period)
        for (int64_t phase = 0; phase < phases; phase++) {
            cvl_prefetch_burst(&s.ahead[0]);
            cvl_prefetch_burst(&s.ahead[1]);
            sum_tile(&s, how, width, cvl_at(s.weights, phase * s.phase_bytes), at + phase * LANES, period);
        }
    for (; at < s.count; at += TAIL * period)
        for (int64_t phase = 0; phase < phases; phase++)
            sum_tile(&s, how, TAIL, cvl_at(s.weights, phase * s.phase_bytes), at + phase * LANES, period);
}

CVL_INLINE void sum_as(const cvl_line_sum *s, manner how) {
    if (s->phases == 1)
        sum_in_phases(s, how, 1);
    else
        sum_in_phases(s, how, s->phases);
}

CVL_INLINE bool is_line_sum(const cvl_line_sum *s) { return s->phases > 0 && s->ahead && is_aligned(s->weights); }
CVL_INLINE bool is_twice(const cvl_line_sum *s) { return s->pairs == 0 && !s->accumulates && s->shift <= s->singles; }

static void sum(const cvl_line_sum *s) {
    assert(is_line_sum(s));
    sum_as(s, FUSED);
}

static void sum_twice(const cvl_line_sum *s) {
    assert(is_line_sum(s) && is_twice(s));
    sum_as(s, TWICE);
}

static void sum_along(const cvl_line_sum *s) {
    assert(is_line_sum(s) && s->pairs == 0 && s->phases == 1 && !s->accumulates && s->shift > 0);
    assert(s->shift >= s->singles || s->lines[s->shift] == (const real *)s->lines[0] + LANES);
    sum_in_phases(s, ALONG, 1);
}

static void sum_complex(const cvl_line_sum *s) {
    assert(is_line_sum(s) && s->count % 2 == 0);
    sum_in_phases(s, COMPLEX, s->phases);
}

/* In order, the channels of a pixel share their weights. */
static void sum_in_order(const cvl_line_sum *s) {
    assert(is_line_sum(s) && REAL_BYTES == 8 && s->phases == 1 && !s->accumulates);
    if (REAL_BYTES == 8)
        sum_in_phases(s, IN_ORDER, 1);
}

static void sum_twice_in_order(const cvl_line_sum *s) {
    assert(is_line_sum(s) && REAL_BYTES == 8 && s->phases == 1 && is_twice(s));
    if (REAL_BYTES == 8)
        sum_in_phases(s, TWICE_IN_ORDER, 1);
}

static void sum_complex_in_order(const cvl_line_sum *s) {
    assert(is_line_sum(s) && s->count % 2 == 0 && s->pairs == 0 && !s->accumulates);
    for (int64_t at = 0; at < s->count; at += LANES) {
        const vec *w = cvl_at(s->weights, at / LANES % s->phases * s->phase_bytes);
        vec total = vec_zero();
        for (int64_t k = 0; k < s->singles; k++) {
            vec value = vec_load((const real *)s->lines[k] + at);
            total += value * w[2 * k] + vec_swap_pairs(value * w[2 * k + 1]);
        }
        put(NULL, total, total, (real *)s->to[0] + at, cvl_min(s->count - at, LANES));
    }
}

const cvl_line_kernels CVL_VARIANT(cvl_line_kernels) = {
    sum, sum_twice, sum_along, sum_complex, sum_in_order, sum_twice_in_order, sum_complex_in_order};

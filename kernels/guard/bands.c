/* The guard's loops. Each word of a mask stands for 64 / LANES vectors. */
#include "kernels/guard/bands.h"

#include "kernels/io/magnitude.h"
#include "kernels/preconditions.h"

#include <math.h>

enum { WORD_BITS = 64, WEIGHED_AT_ONCE = 4096, TERMS_AT_ONCE = 128 };

CVL_INLINE bool is_slab(const cvl_slab *s) { return s->channels > 0 && s->reals % LANES == 0 && s->stride >= s->reals; }
CVL_INLINE bool is_stamp(const cvl_stamp *s) {
    return s->stride[2] == 1 || (s->stride[2] == 2 && s->last_output % 2 == 0);
}

static cvl_weight_sizes weigh(const void *weights, int64_t channels, int64_t channel_reals) {
    assert(channels > 0 && channel_reals > 0);
    const int64_t reals = channels * channel_reals;
    const real *w = weights;
    vec_bits tops = {0};
    vec least = vec_splat(w[0]);
    for (int64_t i = 0; i < reals; i += LANES) {
        int64_t count = cvl_min(LANES, reals - i);
        vec some = vec_load_first(w + i, count);
        tops = raise_top(tops, some);
        least = vec_min(vec_select(vec_first_lanes(count), some, least), least);
    }
    double top = top_of_lanes(tops), sum = 0, squares = 0, merged_squares = 0, lowest = w[0];
    for (int lane = 0; lane < LANES; lane++)
        lowest = least[lane] < lowest ? least[lane] : lowest;
    if (!isnormal((real)top))
        return (cvl_weight_sizes){top * (double)reals, top * sqrt((double)reals), 0, lowest};
    /* Beside the top, no square overflows; and those that would underflow are too small to count. */
    const vec scale = vec_splat((real)(1 / top)), negligible = vec_splat((real)(top * 0x1p-40));
    for (int64_t first = 0; first < channel_reals; first += WEIGHED_AT_ONCE) {
        vec sums = vec_zero(), sums_of_squares = vec_zero(), sums_of_merged = vec_zero();
        for (int64_t i = first; i < cvl_min(first + WEIGHED_AT_ONCE, channel_reals); i += LANES) {
            vec merged = vec_zero();
            for (int64_t c = 0; c < channels; c++) {
                vec some = vec_load_first(w + c * channel_reals + i, cvl_min(LANES, channel_reals - i));
                some = (vec)((vec_bits)some & (magnitude_of(some) > (vec_bits)negligible)) * scale;
                merged += some;
                sums += (vec)magnitude_of(some);
                sums_of_squares = vec_fma(some, some, sums_of_squares);
            }
            sums_of_merged = vec_fma(merged, merged, sums_of_merged);
        }
        sum += vec_sum(sums);
        squares += vec_sum(sums_of_squares);
        merged_squares += vec_sum(sums_of_merged);
    }
    return (cvl_weight_sizes){sum * top, sqrt(squares) * top, sqrt(merged_squares) * top, lowest};
}

/* A band as a range of integers: those that its samples' bits spell, after the mask `keep`. Adding `shift` moves the
   range to the bottom of the signed integers, so that one comparison with `limit` tests both of its ends. */
typedef struct range {
    lane_bits keep, limit, below;
    unsigned_lane_bits shift;
} range;

CVL_INLINE lane_bits bits_of(double value) { return ((vec_bits)vec_splat((real)value))[0]; }

static range range_of(const cvl_band *band) {
    const lane_bits infinity = bits_of(INFINITY);
    lane_bits keep = LANE_BITS_MAX, high = LANE_BITS_MAX, low = infinity, below = infinity;
    if (band->kind == CVL_FINITE) {
        high = bits_of(band->high);
        below = low = (lane_bits)cvl_max(cvl_min(bits_of(band->low), high - 1), 0);
    } else if (band->kind != CVL_NAN) {
        keep = -1;
        high = band->kind == CVL_PLUS_INFINITY ? infinity : bits_of(-INFINITY);
        low = high - 1;
        below = infinity - 1;
    }
    return (range){keep, high - low - LANE_BITS_MAX - 1, below, LANE_BITS_MAX - (unsigned_lane_bits)low};
}

/* A sample is a member of the band if its rank is below r->limit. */
CVL_INLINE vec_bits rank_of(const range *r, vec value) {
    typedef unsigned_lane_bits wrapping __attribute__((vector_size(VECTOR_BYTES)));
    return (vec_bits)((wrapping)((vec_bits)value & r->keep) + r->shift);
}

CVL_INLINE uint64_t find_in_word(const range *r, const real *from, int64_t reals, vec_bits *top) {
    uint64_t word = 0;
    UNROLL
    for (int i = 0; i < WORD_BITS; i += LANES) {
        if (i == reals)
            break;
        vec value = vec_load(from + i);
        word |= (uint64_t)vec_less_mask(rank_of(r, value), (vec_bits){0} + r->limit) << i;
        *top = vec_larger_words(*top, magnitude_of(value) & (magnitude_of(value) <= r->below));
    }
    return word;
}

static int64_t find(const cvl_slab *shared, const cvl_band *band, uint64_t *members, double *below) {
    assert(is_slab(shared));
    const cvl_slab x = *shared;
    const range r = range_of(band);
    vec_bits top = {0};
    int64_t count = 0;
    for (int64_t c = 0; c < x.channels; c++) {
        const real *from = (const real *)x.data + c * x.stride;
        for (int64_t i = 0, w = 0; i < x.reals; i += WORD_BITS, w++) {
            uint64_t word = x.reals - i >= WORD_BITS ? find_in_word(&r, from + i, WORD_BITS, &top)
                                                     : find_in_word(&r, from + i, x.reals - i, &top);
            members[w] = c ? members[w] | word : word;
            count += __builtin_popcountll(word);
        }
    }
    *below = top_of_lanes(top);
    return count;
}

CVL_INLINE bool slack_is_clear(const uint64_t *slack) {
    uint64_t bits = 0;
    for (int i = 0; i < CVL_MASK_SLACK; i++)
        bits |= slack[i];
    return bits == 0;
}

/* Each round doubles the bits that are covered. */
static void widen(uint64_t *mask, int64_t words, int64_t count, int64_t step) {
    assert(count > 0 && step >= 0);
    ASSERT_IN_CHECKED_BUILDS(slack_is_clear(mask + words));
    typedef uint64_t some_words __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
    for (int64_t covered = 1, more; covered < count; covered += more) {
        more = cvl_min(covered, count - covered);
        const int64_t skipped = more * step / WORD_BITS, shift = more * step % WORD_BITS;
        for (int64_t i = 0; i + skipped < words; i += VECTOR_BYTES / 8) {
            some_words low = *(some_words *)(mask + i + skipped), high = *(some_words *)(mask + i + skipped + 1);
            *(some_words *)(mask + i) |= low >> shift | high << 1 << (WORD_BITS - 1 - shift);
        }
    }
}

static void extract(const cvl_slab *shared, const cvl_band *band, double scale, void *to) {
    assert(is_slab(shared));
    const cvl_slab x = *shared;
    const range r = range_of(band);
    for (int64_t c = 0; c < x.channels; c++)
        for (int64_t i = c * x.stride; i < c * x.stride + x.reals; i += LANES) {
            vec value = vec_load((const real *)x.data + i);
            vec_store((real *)to + i, (vec)((vec_bits)value & (rank_of(&r, value) < r.limit)) * (real)scale);
        }
}

/* Tap k meets the sample at the output k places before it. */
CVL_INLINE void add_row_of_taps(real *sums, const real *w, int64_t k, int64_t end, real sample) {
    for (; k + LANES <= end; k += LANES) {
        real *to = sums - k - (LANES - 1);
        vec_store(to, vec_fma(vec_reverse(vec_load(w + k)), vec_splat(sample), vec_load(to)));
    }
    for (; k < end; k++)
        sums[-k] += w[k] * sample;
}

/* The sample is one part of a complex one. */
CVL_INLINE void add_row_of_complex_taps(real *sums, const real *w, int64_t k, int64_t end, real sample, int64_t part) {
    for (; k < end; k++) {
        sums[-2 * k] += w[2 * k + part] * (part ? -sample : sample);
        sums[1 - 2 * k] += w[2 * k + 1 - part] * sample;
    }
}

/* What runs off the start of a row lands between the rows of outputs. */
static void add_kernel(const cvl_stamp *s, real *sums, int64_t at, const real *w, real sample) {
    const int64_t is_complex = s->stride[2] - 1, part = at & is_complex;
    for (int64_t i = 0; i < s->taps[0]; i++)
        for (int64_t j = 0; j < s->taps[1]; j++, w += s->taps[2] << is_complex) {
            int64_t row = at - part - i * s->stride[0] - j * s->stride[1];
            if (row < 0)
                continue;
            int64_t first = cvl_max(row - s->last_output, 0) >> is_complex,
                    end = cvl_min(s->taps[2], (row >> is_complex) + 1);
            if (is_complex)
                add_row_of_complex_taps(sums + row, w, first, end, sample, part);
            else
                add_row_of_taps(sums + row, w, first, end, sample);
        }
}

static void scatter(const cvl_slab *x, const cvl_band *band, const uint64_t *members, const cvl_stamp *stamp,
                    const cvl_slab *sums) {
    assert(is_slab(x) && is_slab(sums) && is_stamp(stamp));
    const range r = range_of(band);
    const int64_t kernel = stamp->taps[0] * stamp->taps[1] * stamp->taps[2] * stamp->stride[2];
    for (int64_t w = 0; w < cvl_mask_words(x->reals); w++)
        for (uint64_t word = members[w]; word; word &= word - 1)
            for (int64_t c = 0, at = w * WORD_BITS + __builtin_ctzll(word); c < x->channels; c++) {
                real *sample = (real *)x->data + c * x->stride + at;
                if (rank_of(&r, vec_splat(*sample))[0] >= r.limit)
                    continue;
                for (int64_t o = 0; o < sums->channels; o++)
                    add_kernel(stamp, (real *)sums->data + o * sums->stride, at,
                               (const real *)stamp->weights + (o * x->channels + c) * kernel, *sample);
                *sample = 0;
            }
}

static void erase(const cvl_slab *x, const cvl_band *band, const uint64_t *members) {
    assert(is_slab(x));
    const range r = range_of(band);
    for (int64_t w = 0; w < cvl_mask_words(x->reals); w++)
        for (int64_t c = 0; c < x->channels && members[w]; c++) {
            real *at = (real *)x->data + c * x->stride + w * WORD_BITS;
            for (uint64_t word = members[w]; word; word >>= LANES, at += LANES)
                vec_store(at, (vec)((vec_bits)vec_load(at) & (rank_of(&r, vec_load(at)) >= r.limit)));
        }
}

/* For an imaginary part, the weights' pairs are exchanged. */
CVL_INLINE vec add_products(vec sum, const real *x, const real *w, int64_t reals, bool exchanged) {
    for (int64_t i = 0; i < reals; i += LANES) {
        int64_t count = cvl_min(LANES, reals - i);
        vec weights = vec_load_first(w + i, count);
        sum = vec_fma(vec_load_first(x + i, count), exchanged ? vec_swap_pairs(weights) : weights, sum);
    }
    return sum;
}

/* One part of one output's sum. Its pieces are added in double, to bound the round-off. */
static double sum_window(const cvl_slab *x, const cvl_stamp *s, int64_t at, const real *w) {
    const int64_t is_complex = s->stride[2] - 1, part = at & is_complex, reals = s->taps[2] << is_complex;
    const vec signs = is_complex && !part ? vec_zip_low(vec_splat(1), vec_splat(-1)) : vec_splat(1);
    double total = 0;
    vec sum = vec_zero();
    int64_t terms = 0;
    for (int64_t c = 0; c < x->channels; c++)
        for (int64_t i = 0; i < s->taps[0]; i++)
            for (int64_t j = 0; j < s->taps[1]; j++, w += reals) {
                const real *row =
                    (const real *)x->data + c * x->stride + at - part + i * s->stride[0] + j * s->stride[1];
                for (int64_t k = 0, some; k < reals; k += some) {
                    some = cvl_min(reals - k, (int64_t)TERMS_AT_ONCE * LANES);
                    sum = add_products(sum, row + k, w + k, some, part);
                    if ((terms += cvl_ceil_div(some, LANES)) < TERMS_AT_ONCE)
                        continue;
                    total += vec_sum(sum * signs);
                    sum = vec_zero();
                    terms = 0;
                }
            }
    return total + vec_sum(sum * signs);
}

static void sum_windows(const cvl_slab *x, const uint64_t *mask, const cvl_stamp *stamp, const cvl_slab *sums) {
    assert(is_slab(x) && is_slab(sums) && is_stamp(stamp));
    const int64_t kernel = x->channels * stamp->taps[0] * stamp->taps[1] * stamp->taps[2] * stamp->stride[2];
    for (int64_t w = 0; w < cvl_mask_words(x->reals); w++)
        for (uint64_t word = mask[w]; word; word &= word - 1)
            for (int64_t o = 0, at = w * WORD_BITS + __builtin_ctzll(word); o < sums->channels; o++)
                ((real *)sums->data)[o * sums->stride + at] +=
                    (real)sum_window(x, stamp, at, (const real *)stamp->weights + o * kernel);
}

static int64_t count_bits(const uint64_t *mask, int64_t words) {
    int64_t count = 0;
    for (int64_t i = 0; i < words; i++)
        count += __builtin_popcountll(mask[i]);
    return count;
}

/* The lanes whose bit is set, from the lowest of the word. */
CVL_INLINE vec where_set(uint64_t word, vec value) {
    const vec_bits lane_bit = 1 << (vec_bits){EACH_LANE(LANE_PLUS, 0)};
    return (vec)((vec_bits)value & ((lane_bit & (lane_bits)(word & 0xffff)) != 0));
}

CVL_INLINE void take_results(cvl_slab sums, const real *results, const uint64_t *mask, real scale, const double *floors,
                             double top, bool adds) {
    real *to = sums.data;
    for (int64_t c = 0; c < sums.channels; c++, to += sums.stride, results += sums.stride) {
        const vec floor = vec_splat((real)(top * floors[c]));
        for (int64_t first = 0; first < sums.reals; first += WORD_BITS) {
            uint64_t word = mask[first / WORD_BITS];
            for (int64_t i = first; adds ? word != 0 : i < cvl_min(first + WORD_BITS, sums.reals);
                 i += LANES, word >>= LANES) {
                vec result = where_set(word, lift(vec_load(results + i), floor)) * scale;
                vec_store(to + i, adds ? result + vec_load(to + i) : result);
            }
        }
    }
}

static void merge(const cvl_slab *sums, const void *results, const uint64_t *mask, double scale, const double *floors,
                  double top) {
    assert(is_slab(sums));
    take_results(*sums, results, mask, (real)scale, floors, top, true);
}

static void keep(const cvl_slab *sums, const uint64_t *mask, double scale, const double *floors, double top) {
    assert(is_slab(sums));
    take_results(*sums, sums->data, mask, (real)scale, floors, top, false);
}

static void mark(const cvl_slab *sums, const uint64_t *mask, double value) {
    assert(is_slab(sums));
    for (int64_t w = 0; w < cvl_mask_words(sums->reals); w++)
        for (int64_t c = 0; c < sums->channels && mask[w]; c++) {
            real *at = (real *)sums->data + c * sums->stride + w * WORD_BITS;
            for (uint64_t word = mask[w]; word; word >>= LANES, at += LANES)
                vec_store(at, vec_load(at) + where_set(word, vec_splat((real)value)));
        }
}

static void lift_box(void *sums, const int64_t count[CVL_AXES], const int64_t stride[CVL_AXES], const void *floors) {
    const vec floor = vec_load(floors);
    const int64_t length = count[2], step = stride[2];
    for (int64_t i = 0; i < count[0]; i++)
        for (int64_t j = 0; j < count[1]; j++) {
            real *row = (real *)sums + i * stride[0] + j * stride[1];
            for (int64_t k = 0; k < length; k++)
                vec_store(row + k * step, lift(vec_load(row + k * step), floor));
        }
}

const cvl_band_kernels CVL_VARIANT(cvl_band_kernels) = {weigh, find,        widen, count_bits, extract, scatter,
                                                        erase, sum_windows, merge, keep,       mark,    lift_box};

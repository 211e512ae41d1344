/* The register tile is as in sums.c. Whoever packs the weights has made sure that nothing overflows. */
#include "kernels/lines/fixed.h"

#include "core/memory.h"
#include "kernels/io/shorts.h"
#include "kernels/preconditions.h"

#include <string.h>

#ifdef CVL_FOR_F64
const cvl_fixed_kernels CVL_VARIANT(cvl_fixed_kernels) = {0};
#else

enum { WIDTH = 8, MOST_HELD_LINES = 9, TAIL = CVL_LINE_SLACK_PERIODS, ONE = 1 << CVL_BYTE_FRACTION_BITS };

CVL_INLINE void load_as(bool is_signed, int16_t *to, const char *from, int64_t count) {
    for (int64_t i = 0; i < count - SHORTS; i += SHORTS)
        shorts_store(to + i, load_bytes(is_signed, from + i) * ONE);
    if (count >= SHORTS)
        shorts_store(to + count - SHORTS, load_bytes(is_signed, from + count - SHORTS) * ONE);
    else
        for (int64_t i = 0; i < count; i++)
            to[i] = (int16_t)((is_signed ? (int8_t)from[i] : (uint8_t)from[i]) * ONE);
}

static void load(convolo_storage storage, void *to, const void *from, int64_t count) {
    assert(storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8);
    if (storage == CONVOLO_STORAGE_I8)
        load_as(true, to, from, count);
    else
        load_as(false, to, from, count);
}

static void fill(const double pair[2], void *to, int64_t count) {
    const int16_t value = (int16_t)(pair[0] * ONE);
    int64_t i = 0;
    for (; i + SHORTS <= count; i += SHORTS)
        shorts_store((int16_t *)to + i, (shorts){0} + value);
    for (; i < count; i++)
        ((int16_t *)to)[i] = value;
}

/* Compilers otherwise keep an index for each vector of a tile, in place of one pointer and constant offsets. */
CVL_INLINE const int16_t *line_at(const cvl_line_sum *s, int64_t line, int64_t at) {
    const int16_t *pointer = (const int16_t *)s->lines[line] + at;
    __asm__("" : "+r"(pointer));
    return pointer;
}

CVL_INLINE shorts folded(bool subtracts, const int16_t *a, const int16_t *b) {
    return subtracts ? shorts_subtract(shorts_load(a), shorts_load(b)) : shorts_add(shorts_load(a), shorts_load(b));
}

CVL_INLINE void add_product(shorts *sum, shorts a, shorts w) { *sum = shorts_add(*sum, multiply_fractions(a, w)); }

CVL_INLINE void add_pairs(const cvl_line_sum *s, bool subtracts, int width, shorts *sums, const shorts *w, int64_t at,
                          int64_t period) {
    for (int64_t k = 0; k < s->pairs; k++) {
        const int16_t *line = line_at(s, s->singles + 2 * k, at), *other = line_at(s, s->singles + 2 * k + 1, at);
        UNROLL
        for (int v = 0; v < width; v++)
            add_product(&sums[v], folded(subtracts, line + v * period, other + v * period), w[k]);
    }
}

CVL_INLINE void sum_tile(const cvl_line_sum *s, int width, shorts *sums, const shorts *w, int64_t at, int64_t period) {
    UNROLL
    for (int v = 0; v < width; v++)
        sums[v] = (shorts){0};
    for (int64_t k = 0; k < s->singles; k++) {
        const int16_t *line = line_at(s, k, at);
        UNROLL
        for (int v = 0; v < width; v++)
            add_product(&sums[v], shorts_load(line + v * period), w[k]);
    }
    if (s->subtracts)
        add_pairs(s, true, width, sums, w + s->singles, at, period);
    else
        add_pairs(s, false, width, sums, w + s->singles, at, period);
}

/* ---- Stores ---- */

CVL_INLINE int64_t bytes_of(convolo_storage storage) { return storage ? cvl_number_bytes(CONVOLO_F32, storage) : 2; }

/* The multiplication rounds ties up, so those that should go down are lowered first. */
CVL_INLINE shorts rounded(shorts sum, cvl_fixed_store how) {
    if (how.has_ties)
        sum = shorts_add(sum, (sum & (int16_t)(1 << how.fraction_bits)) == 0);
    return multiply_fractions(sum, (shorts){0} + (int16_t)(1 << (15 - how.fraction_bits)));
}

/* Two vectors, `apart` lanes from each other. */
CVL_INLINE void store_two(cvl_fixed_store how, char *to, int64_t apart, shorts a, shorts b) {
    if (how.storage) {
        a = rounded(a, how);
        b = rounded(b, how);
    }
    if (bytes_of(how.storage) == 2) {
        shorts_store((int16_t *)to, how.storage == CONVOLO_STORAGE_U16 ? a & (a > 0) : a);
        shorts_store((int16_t *)to + apart, how.storage == CONVOLO_STORAGE_U16 ? b & (b > 0) : b);
    } else if (apart == SHORTS) {
        store_bytes(how.storage == CONVOLO_STORAGE_I8, to, a, b);
    } else {
        _Alignas(VECTOR_BYTES) char bytes[2][SHORTS];
        store_bytes(how.storage == CONVOLO_STORAGE_I8, bytes, a, b);
        memcpy(to, bytes[0], SHORTS);
        memcpy(to + apart, bytes[1], SHORTS);
    }
}

CVL_INLINE void store_tile(convolo_storage storage, cvl_fixed_store how, const shorts sums[WIDTH], char *to,
                           int64_t period) {
    how.storage = storage;
    UNROLL
    for (int v = 0; v < WIDTH; v += 2)
        store_two(how, to + v * period * bytes_of(storage), period, sums[v], sums[v + 1]);
}

/* ---- Any number of terms ---- */

static __attribute__((noinline)) void sum_tail(const cvl_line_sum *s, cvl_fixed_store how, int64_t at) {
    const int64_t period = s->phases * SHORTS, bytes = bytes_of(how.storage);
    for (; at < s->count; at += TAIL * period)
        for (int64_t phase = 0; phase < s->phases; phase++) {
            shorts sums[TAIL], stored[TAIL];
            sum_tile(s, TAIL, sums, cvl_at(s->weights, phase * s->phase_bytes), at + phase * SHORTS, period);
            store_two(how, (char *)stored, SHORTS, sums[0], sums[1]);
            for (int64_t v = 0, i = at + phase * SHORTS; v < TAIL && i < s->count; v++, i += period)
                memcpy(cvl_at(s->to[0], i * bytes), cvl_at(stored, v * SHORTS * bytes),
                       (size_t)(cvl_min(SHORTS, s->count - i) * bytes));
        }
}

CVL_INLINE void sum_in_phases(const cvl_line_sum *given, cvl_fixed_store how, int64_t phases) {
    const cvl_line_sum s = *given;
    const int64_t period = phases * SHORTS;
    /* The last tile overlaps the one before it, as far as the phases allow. */
    const int64_t last =
        phases == 1 ? s.count - WIDTH * period : cvl_floor_div(s.count - WIDTH * period, period) * period;
    for (int64_t at = 0; last >= 0; at = cvl_min(at + WIDTH * period, last)) {
        for (int64_t phase = 0; phase < phases; phase++) {
            shorts sums[WIDTH];
            cvl_prefetch_burst(&s.ahead[0]);
            sum_tile(&s, WIDTH, sums, cvl_at(s.weights, phase * s.phase_bytes), at + phase * SHORTS, period);
            char *to = cvl_at(s.to[0], (at + phase * SHORTS) * bytes_of(how.storage));
            if (how.storage == CONVOLO_STORAGE_NATIVE)
                store_tile(CONVOLO_STORAGE_NATIVE, how, sums, to, period);
            else if (how.storage == CONVOLO_STORAGE_U8)
                store_tile(CONVOLO_STORAGE_U8, how, sums, to, period);
            else if (how.storage == CONVOLO_STORAGE_I8)
                store_tile(CONVOLO_STORAGE_I8, how, sums, to, period);
            else if (how.storage == CONVOLO_STORAGE_U16)
                store_tile(CONVOLO_STORAGE_U16, how, sums, to, period);
            else
                store_tile(CONVOLO_STORAGE_I16, how, sums, to, period);
        }
        if (at == last)
            break;
    }
    sum_tail(given, how, last >= 0 ? last + WIDTH * period : 0);
}

/* ---- Few terms, whose lines and weights all stay in registers ---- */

CVL_INLINE void sum_few(const cvl_line_sum *s, int singles, int pairs, bool subtracts, cvl_fixed_store how) {
    const int16_t *lines[MOST_HELD_LINES];
    shorts w[MOST_HELD_LINES];
    UNROLL
    for (int k = 0; k < singles + 2 * pairs; k++)
        lines[k] = s->lines[k];
    UNROLL
    for (int k = 0; k < singles + pairs; k++)
        w[k] = ((const shorts *)s->weights)[k];
    char *to = s->to[0];
    const uintptr_t ahead = s->ahead[0].next < s->ahead[0].end ? s->ahead[0].next : (uintptr_t)to;
    s->ahead[0].end = 0;
    const int64_t last = s->count - (int64_t)2 * SHORTS;
    for (int64_t at = 0;; at = cvl_min(at + (int64_t)2 * SHORTS, last)) {
        shorts sums[2] = {0};
        cvl_prefetch_to_l2(ahead + (uintptr_t)at);
        UNROLL
        for (int k = 0; k < 2 * (singles + pairs); k++) {
            const int term = k / 2, line = term < singles ? term : 2 * term - singles;
            const int64_t i = at + (int64_t)(k % 2) * SHORTS;
            add_product(&sums[k % 2],
                        term < singles ? shorts_load(lines[line] + i)
                                       : folded(subtracts, lines[line] + i, lines[line + 1] + i),
                        w[term]);
        }
        store_two(how, to + at * bytes_of(how.storage), SHORTS, sums[0], sums[1]);
        if (at == last)
            return;
    }
}

/* The usual small kernels: symmetric ones of up to 9 taps, differences, and any 3x3. False for others. */
CVL_INLINE bool sum_if_few(const cvl_line_sum *s, convolo_storage storage, bool has_ties, cvl_fixed_store how) {
    how.storage = storage;
    how.has_ties = has_ties;
#define SUM_IF(its_singles, its_pairs, its_sign)                                              \
    if (s->singles == (its_singles) && s->pairs == (its_pairs) && s->subtracts == (its_sign)) \
    return sum_few(s, its_singles, its_pairs, its_sign, how), true
    SUM_IF(1, 1, false);
    SUM_IF(1, 2, false);
    SUM_IF(1, 3, false);
    SUM_IF(1, 4, false);
    SUM_IF(0, 1, true);
    SUM_IF(0, 2, true);
    SUM_IF(9, 0, false);
#undef SUM_IF
    return false;
}

static __attribute__((noinline)) bool sum_in_registers(const cvl_line_sum *s, cvl_fixed_store how) {
    if (how.storage == CONVOLO_STORAGE_NATIVE)
        return sum_if_few(s, CONVOLO_STORAGE_NATIVE, false, how);
    if (how.storage == CONVOLO_STORAGE_U8)
        return how.has_ties ? sum_if_few(s, CONVOLO_STORAGE_U8, true, how)
                            : sum_if_few(s, CONVOLO_STORAGE_U8, false, how);
    return how.storage == CONVOLO_STORAGE_I16 && !how.has_ties && sum_if_few(s, CONVOLO_STORAGE_I16, false, how);
}

CVL_INLINE bool repeats_after(const int16_t weights[SHORTS], int64_t count) {
    for (int64_t lane = 0; lane < SHORTS; lane++)
        if (weights[lane] != weights[(lane + count) % SHORTS])
            return false;
    return true;
}

static void sum(const cvl_line_sum *s, cvl_fixed_store how) {
    assert(s->phases > 0 && s->ahead && is_aligned(s->weights) && !s->accumulates);
    assert(!how.storage || (how.storage <= CONVOLO_STORAGE_I16 && how.fraction_bits > 0 && how.fraction_bits < 15));
    ASSERT_IN_CHECKED_BUILDS(s->phases > 1 || s->singles + s->pairs == 0 || repeats_after(s->weights, s->count));
    if (s->phases > 1)
        sum_in_phases(s, how, s->phases);
    else if (s->count < (int64_t)2 * SHORTS || !sum_in_registers(s, how))
        sum_in_phases(s, how, 1);
}

/* ---- Boxes ---- */

static void average_four(void *to, const void *from, int64_t spacing, int64_t count) {
    assert(spacing >= 0);
    const shorts quarter = (shorts){0} + (int16_t)(1 << 13);
    const int16_t *a = from, *b = a + spacing, *c = b + spacing, *d = c + spacing;
    for (int64_t i = 0; i < count; i += SHORTS)
        shorts_store((int16_t *)to + i, shorts_add(multiply_fractions(folded(false, a + i, b + i), quarter),
                                                   multiply_fractions(folded(false, c + i, d + i), quarter)));
}

CVL_INLINE void slide_as(bool is_signed, cvl_fixed_window window, const int16_t *entering, const int16_t *leaving) {
    const int up = (int)cvl_max(CVL_BYTE_FRACTION_BITS - window.scale_bits, 0),
              down = (int)cvl_max(window.scale_bits - CVL_BYTE_FRACTION_BITS, 0);
    int16_t *totals = window.total, *means = window.mean;
    for (int64_t i = 0; i < window.count; i += SHORTS) {
        shorts change = leaving ? folded(true, entering + i, leaving + i) : shorts_load(entering + i);
        shorts total = shorts_add(shorts_load(totals + i), change >> CVL_BYTE_FRACTION_BITS);
        wrapping_shorts scaled = (wrapping_shorts)total << up;
        shorts_store(totals + i, total);
        shorts_store(means + i, is_signed ? (shorts)scaled >> down : (shorts)(scaled >> down));
    }
}

static void slide(const cvl_fixed_window *window, const void *entering, const void *leaving) {
    assert(window->scale_bits >= 0 && window->scale_bits <= 8);
    if (window->is_signed)
        slide_as(true, *window, entering, leaving);
    else
        slide_as(false, *window, entering, leaving);
}

const cvl_fixed_kernels CVL_VARIANT(cvl_fixed_kernels) = {load, fill, sum, average_four, slide};

#endif

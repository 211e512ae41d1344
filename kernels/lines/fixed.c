/* The register tile is as in sums.c. Whoever packs the weights has made sure that nothing overflows. */
#include "kernels/lines/fixed.h"

#include "core/memory.h"
#include "kernels/io/shorts.h"

#include <string.h>

#ifdef CVL_FOR_F64
const cvl_fixed_kernels CVL_VARIANT(cvl_fixed_kernels) = {0};
#else

enum { WIDTH = 8, TAIL = CVL_LINE_SLACK_PERIODS, ONE = 1 << CVL_BYTE_FRACTION_BITS };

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

CVL_INLINE void add_pairs(const cvl_line_sum *s, bool subtracts, int width, shorts *sums, const shorts *w, int64_t at,
                          int64_t period) {
    const int16_t *const *lines = (const int16_t *const *)s->lines + s->singles;
    for (int64_t k = 0; k < s->pairs; k++) {
        const int16_t *line = lines[2 * k] + at, *other = lines[2 * k + 1] + at;
        UNROLL
        for (int v = 0; v < width; v++) {
            shorts a = shorts_load(line + v * period), b = shorts_load(other + v * period);
            sums[v] += multiply_fractions(subtracts ? a - b : a + b, w[k]);
        }
    }
}

CVL_INLINE void sum_tile(const cvl_line_sum *s, int width, shorts *sums, const shorts *w, int64_t at, int64_t period) {
    UNROLL
    for (int v = 0; v < width; v++)
        sums[v] = (shorts){0};
    for (int64_t k = 0; k < s->singles; k++) {
        const int16_t *line = (const int16_t *)s->lines[k] + at;
        UNROLL
        for (int v = 0; v < width; v++)
            sums[v] += multiply_fractions(shorts_load(line + v * period), w[k]);
    }
    if (s->subtracts)
        add_pairs(s, true, width, sums, w + s->singles, at, period);
    else
        add_pairs(s, false, width, sums, w + s->singles, at, period);
}

/* Two vectors, with ties to even. A native storage keeps the fraction. */
CVL_INLINE void store_two(convolo_storage storage, int fraction_bits, void *to[2], shorts a, shorts b) {
    if (storage) {
        const int16_t odd = (int16_t)(fraction_bits > 0), almost_half = (int16_t)(((1 << fraction_bits) - 1) / 2);
        a = (a + almost_half + (a >> fraction_bits & odd)) >> fraction_bits;
        b = (b + almost_half + (b >> fraction_bits & odd)) >> fraction_bits;
    }
    if (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8) {
        _Alignas(VECTOR_BYTES) char bytes[2][SHORTS];
        store_bytes(storage == CONVOLO_STORAGE_I8, bytes, a, b);
        memcpy(to[0], bytes[0], SHORTS);
        memcpy(to[1], bytes[1], SHORTS);
        return;
    }
    shorts_store(to[0], storage == CONVOLO_STORAGE_U16 ? a & (a > 0) : a);
    shorts_store(to[1], storage == CONVOLO_STORAGE_U16 ? b & (b > 0) : b);
}

CVL_INLINE void store_tile(convolo_storage storage, int fraction_bits, const shorts sums[WIDTH], char *to,
                           int64_t period) {
    const int64_t step = period * (storage == CONVOLO_STORAGE_U8 || storage == CONVOLO_STORAGE_I8 ? 1 : 2);
    UNROLL
    for (int v = 0; v < WIDTH; v += 2)
        store_two(storage, fraction_bits, (void *[]){to + v * step, to + (v + 1) * step}, sums[v], sums[v + 1]);
}

static __attribute__((noinline)) void sum_tail(const cvl_line_sum *s, convolo_storage storage, int fraction_bits,
                                               int64_t at) {
    const int64_t period = s->phases * SHORTS, bytes = storage ? cvl_number_bytes(CONVOLO_F32, storage) : 2;
    for (; at < s->count; at += TAIL * period)
        for (int64_t phase = 0; phase < s->phases; phase++) {
            shorts sums[TAIL], stored[TAIL];
            sum_tile(s, TAIL, sums, cvl_at(s->weights, phase * s->phase_bytes), at + phase * SHORTS, period);
            store_two(storage, fraction_bits, (void *[]){&stored[0], &stored[1]}, sums[0], sums[1]);
            for (int64_t v = 0, i = at + phase * SHORTS; v < TAIL && i < s->count; v++, i += period)
                memcpy(cvl_at(s->to[0], i * bytes), &stored[v], (size_t)(cvl_min(SHORTS, s->count - i) * bytes));
        }
}

CVL_INLINE void sum_in_phases(const cvl_line_sum *given, convolo_storage storage, int fraction_bits, int64_t phases) {
    const cvl_line_sum s = *given;
    const int64_t period = phases * SHORTS, bytes = storage ? cvl_number_bytes(CONVOLO_F32, storage) : 2;
    /* The last tile overlaps the one before it, as far as the phases allow. */
    const int64_t last =
        phases == 1 ? s.count - WIDTH * period : cvl_floor_div(s.count - WIDTH * period, period) * period;
    for (int64_t at = 0; last >= 0; at = cvl_min(at + WIDTH * period, last)) {
        for (int64_t phase = 0; phase < phases; phase++) {
            shorts sums[WIDTH];
            cvl_prefetch_burst(&s.ahead[0]);
            cvl_prefetch_burst(&s.ahead[1]);
            sum_tile(&s, WIDTH, sums, cvl_at(s.weights, phase * s.phase_bytes), at + phase * SHORTS, period);
            char *to = cvl_at(s.to[0], (at + phase * SHORTS) * bytes);
            if (storage == CONVOLO_STORAGE_NATIVE)
                store_tile(CONVOLO_STORAGE_NATIVE, 0, sums, to, period);
            else if (storage == CONVOLO_STORAGE_U8)
                store_tile(CONVOLO_STORAGE_U8, fraction_bits, sums, to, period);
            else if (storage == CONVOLO_STORAGE_I8)
                store_tile(CONVOLO_STORAGE_I8, fraction_bits, sums, to, period);
            else if (storage == CONVOLO_STORAGE_U16)
                store_tile(CONVOLO_STORAGE_U16, fraction_bits, sums, to, period);
            else
                store_tile(CONVOLO_STORAGE_I16, fraction_bits, sums, to, period);
        }
        if (at == last)
            break;
    }
    sum_tail(given, storage, fraction_bits, last >= 0 ? last + WIDTH * period : 0);
}

static void sum_and_store(const cvl_line_sum *s, convolo_storage storage, int fraction_bits) {
    if (s->phases == 1)
        sum_in_phases(s, storage, fraction_bits, 1);
    else
        sum_in_phases(s, storage, fraction_bits, s->phases);
}

static void sum(const cvl_line_sum *s) { sum_and_store(s, CONVOLO_STORAGE_NATIVE, 0); }

const cvl_fixed_kernels CVL_VARIANT(cvl_fixed_kernels) = {load, fill, sum, sum_and_store};

#endif

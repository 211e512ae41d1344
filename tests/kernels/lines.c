/* Checks of kernels/lines/. */
#include "kernels/lines/boxes.h"
#include "kernels/lines/fixed.h"
#include "tests/kernels/frame.h"

/* ---- Sums of lines ---- */

enum { PAIRS = 1, PHASES = 2, ACCUMULATES = 4, TWICE = 8, ALONG = 16, COMPLEX = 32, IN_ORDER = 64, FIXED = 128 };

typedef struct sum_case {
    cvl_line_sum s;
    const double **twins;
    buffer weights;
    int64_t width, parts; /* numbers in a vector; vectors in a weight */
} sum_case;

/* Whole numbers below this size. */
static buffer shorts(int64_t count, double size) {
    const buffer b = stored_output(CONVOLO_STORAGE_I16, count);
    FOR (i, count)
        set(b, i, trunc(uniform() * size));
    return b;
}

static sum_case make_sum(unsigned traits) {
    const int64_t width = traits & FIXED ? 2 * lanes : lanes, parts = traits & COMPLEX ? 2 : 1;
    PICK(pairs, 0, traits & PAIRS && chance(70) ? 4 : 0, 0, traits & PAIRS ? 3 : 0);
    PICK(singles, pairs == 0, pairs && chance(70) ? 1 : 10, 9, traits & PAIRS ? 1 : 25);
    PICK(phases, 1, traits & PHASES && chance(40) ? 3 : 1, 1);
    PICK(outputs, 1, (chance(50) ? 20 : 4) * width * phases / parts, 1024 / parts);
    const int64_t count = outputs * parts, terms = singles + pairs;
    sum_case c = {{.phases = phases,
                   .phase_bytes = terms * parts * lanes * (int64_t)cvl_real_bytes(type),
                   .singles = singles,
                   .pairs = pairs,
                   .subtracts = pairs && chance(singles ? 20 : 80),
                   .accumulates = traits & ACCUMULATES && chance(40),
                   .count = count,
                   .shift = traits & (TWICE | ALONG) ? between(1, singles) : 0,
                   .ahead = SCRATCH(cvl_prefetch_range, 2)},
                  .width = width,
                  .parts = parts};
    const int64_t lines = singles + 2 * pairs + (traits & TWICE ? c.s.shift : 0);
    const int64_t pitch = count + CVL_LINE_SLACK_PERIODS * phases * width;
    const int64_t step = traits & ALONG ? 1 : pitch, ring = traits & ALONG ? c.s.shift : lines;
    const int64_t last = (lines - 1) / ring * width + (cvl_min(ring, lines) - 1) * step;
    const buffer x = traits & FIXED ? shorts(last + pitch, 1 << 14) : input(last + pitch);
    const void **table = SCRATCH(const void *, lines);
    c.twins = SCRATCH(const double *, lines);
    FOR (k, lines) {
        table[k] = at(x, k / ring * width + k % ring * step);
        c.twins[k] = x.plain + k / ring * width + k % ring * step;
        hide(x, k * pitch + count, traits & (FIXED | ALONG) ? 0 : pitch - count);
    }
    const int64_t weights = phases * terms * parts * width;
    c.weights = traits & FIXED ? shorts(weights, 0x1p15 / (double)terms - 2) : input(weights);
    FOR (i, traits & FIXED && phases == 1 ? weights : 0)
        set(c.weights, i, c.weights.plain[i - i % width + i % cvl_gcd(count, width)]);
    c.s.lines = table, c.s.weights = c.weights.data;
    multiply_adds((traits & TWICE ? 2 : 1) * count * terms * parts * lanes / width);
    return c;
}

/* Of the lines from `first` on. `product` is how a term is rounded. */
static inline double plain_sum(const sum_case *c, int64_t first, int64_t i, double (*product)(double, double)) {
    const cvl_line_sum *s = &c->s;
    const int64_t terms = s->singles + s->pairs, lane = i % c->width;
    const double *const *line = c->twins + first;
    const double *w = c->weights.plain + i / c->width % s->phases * terms * c->parts * c->width;
    double sum = 0;
    for (int64_t k = 0; k < terms; w += c->parts * c->width, line += 1 + (k++ >= s->singles)) {
        double term = 0;
        FOR (part, c->parts) {
            const double other = k < s->singles ? 0 : line[1][i ^ part];
            term += product(line[0][i ^ part] + (s->subtracts ? -other : other), w[part * c->width + (lane ^ part)]);
        }
        sum += term;
    }
    return sum;
}

static double times(double a, double b) { return a * b; }

static void check_sum(cvl_line_kernel kernel, unsigned traits) {
    if (traits & IN_ORDER && !(traits & COMPLEX) && type == CONVOLO_F32)
        return count_as_checked((uintptr_t)kernel); /* it is empty */
    sum_case c = make_sum(traits);
    buffer to[2];
    FOR (i, traits & TWICE ? 2 : 1)
        c.s.to[i] = (to[i] = (c.s.accumulates ? input : output)(c.s.count)).data;
    KERNEL(kernel, &c.s);
    PLAIN
    FOR (sum, traits & TWICE ? 2 : 1)
        FOR (i, c.s.count)
            to[sum].plain[i] = (c.s.accumulates ? to[sum].plain[i] : 0) + plain_sum(&c, sum * c.s.shift, i, times);
    allow(traits & IN_ORDER && type == CONVOLO_F64 ? 0 : 8 + 2 * (double)(c.s.singles + 2 * c.s.pairs));
}

CHECK(line, sum, 80) { check_sum(kernels->sum, PAIRS | PHASES | ACCUMULATES); }
CHECK(line, sum_twice, 60) { check_sum(kernels->sum_twice, TWICE | PHASES); }
CHECK(line, sum_along, 60) { check_sum(kernels->sum_along, ALONG); }
CHECK(line, sum_complex, 60) { check_sum(kernels->sum_complex, COMPLEX | PAIRS | PHASES | ACCUMULATES); }
CHECK(line, sum_in_order, 40) { check_sum(kernels->sum_in_order, IN_ORDER | PAIRS); }
CHECK(line, sum_twice_in_order, 40) { check_sum(kernels->sum_twice_in_order, IN_ORDER | TWICE); }
CHECK(line, sum_complex_in_order, 30) { check_sum(kernels->sum_complex_in_order, IN_ORDER | COMPLEX | PHASES); }

/* ---- Fixed point, which only the tables of single precision have ---- */

enum { ONE = 1 << CVL_BYTE_FRACTION_BITS };

static double fraction_of(double a, double weight) { return floor(a * weight / 0x1p15 + 0.5); }

CHECK(fixed, sum, 500) {
    if (!kernels->sum)
        return;
    EACH(storage, 0, CONVOLO_STORAGE_I16, CONVOLO_STORAGE_U8);
    const cvl_fixed_store how = {(convolo_storage)storage, (int16_t)between(1, 8), chance(50)};
    sum_case c = make_sum(FIXED | PAIRS | PHASES);
    const buffer to = stored_output(storage ? how.storage : CONVOLO_STORAGE_I16, c.s.count);
    c.s.to[0] = to.data;
    KERNEL(kernels->sum, &c.s, how);
    PLAIN
    FOR (i, to.count) {
        const double sum = plain_sum(&c, 0, i, fraction_of), counts = sum / (1 << how.fraction_bits);
        to.plain[i] = !storage ? sum : how.has_ties ? rint(counts) : floor(counts + 0.5);
    }
}

CHECK(fixed, load, 40) {
    if (!kernels->load)
        return;
    EACH(storage, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_I8, CONVOLO_STORAGE_U8);
    PICK(count, 0, 6 * lanes, 4096);
    const buffer from = stored_input((convolo_storage)storage, count), to = stored_output(CONVOLO_STORAGE_I16, count);
    KERNEL(kernels->load, from.storage, to.data, from.data, count);
    PLAIN
    FOR (i, count)
        to.plain[i] = from.plain[i] * ONE;
}

CHECK(fixed, fill, 20) {
    if (!kernels->fill)
        return;
    PICK(count, 0, 6 * lanes, 4096);
    const double value = (double)between(-128, 255), pair[2] = {value, value};
    const buffer to = stored_output(CONVOLO_STORAGE_I16, count);
    KERNEL(kernels->fill, pair, to.data, count);
    PLAIN
    FOR (i, count)
        to.plain[i] = value * ONE;
}

CHECK(fixed, average_four, 20) {
    if (!kernels->average_four)
        return;
    PICK(count, 1, 6 * lanes, 4096);
    const int64_t spacing = between(1, 20), whole = cvl_round_up(count, 2 * lanes);
    const buffer from = shorts(whole + 3 * spacing, 1 << 14), to = chance(50) ? from : shorts(whole, 0);
    KERNEL(kernels->average_four, to.data, from.data, spacing, count);
    PLAIN
    FOR (i, whole)
        to.plain[i] = fraction_of(from.plain[i] + from.plain[i + spacing], 0x1p13) +
                      fraction_of(from.plain[i + 2 * spacing] + from.plain[i + 3 * spacing], 0x1p13);
}

CHECK(fixed, slide, 60) {
    if (!kernels->slide)
        return;
    EACH(is_signed, 0, 1, 0);
    PICK(count, 1, 6 * lanes, 4096);
    PICK(scale_bits, 1, 8, 4);
    const int64_t whole = cvl_round_up(count, 2 * lanes), least = is_signed ? -128 : 0;
    const int64_t staying = cvl_min(1 << scale_bits, CVL_WIDEST_FIXED_WINDOW) - 1;
    const bool leaves = !chance(30);
    const buffer entering = shorts(whole, 0), leaving = shorts(whole, 0), mean = shorts(whole, 0);
    const buffer total = stored_output(is_signed ? CONVOLO_STORAGE_I16 : CONVOLO_STORAGE_U16, whole);
    FOR (i, whole) {
        set(entering, i, (double)between(least, least + 255) * ONE);
        set(leaving, i, leaves ? (double)between(least, least + 255) * ONE : 0);
        set(total, i, (double)between(least * staying, (least + 255) * staying) + leaving.plain[i] / ONE);
    }
    const cvl_fixed_window window = {total.data, mean.data, (int)scale_bits, is_signed, count};
    KERNEL(kernels->slide, &window, entering.data, leaves ? leaving.data : NULL);
    PLAIN
    FOR (i, whole) {
        total.plain[i] += (entering.plain[i] - leaving.plain[i]) / ONE;
        mean.plain[i] = floor(total.plain[i] * ONE / (1 << scale_bits));
    }
}

/* ---- Boxes ---- */

CHECK(box, average_four, 20) {
    PICK(count, 1, 4 * lanes, 2048);
    const int64_t spacing = between(1, 20), whole = cvl_round_up(count, lanes);
    const buffer from = input(whole + 3 * spacing), to = chance(50) ? from : output(whole);
    KERNEL(kernels->average_four, to.data, from.data, spacing, count);
    PLAIN
    FOR (i, whole)
        to.plain[i] =
            (from.plain[i] + from.plain[i + spacing] + from.plain[i + 2 * spacing] + from.plain[i + 3 * spacing]) / 4;
    allow(1);
}

CHECK(box, extend_suffix, 20) {
    PICK(count, 1, 4 * lanes, 2048);
    const buffer line = padded_input(count), later = padded_input(count);
    const bool is_last = chance(30);
    KERNEL(kernels->extend_suffix, line.data, is_last ? NULL : later.data, 0.25, count);
    PLAIN
    FOR (i, count)
        line.plain[i] = line.plain[i] / 4 + (is_last ? 0 : later.plain[i]);
    allow(1);
}

CHECK(box, extend_prefix, 20) {
    PICK(count, 1, 4 * lanes, 2048);
    const buffer suffix = padded_input(count), prefix = padded_input(count), newest = padded_input(count);
    const bool starts = chance(30);
    hide(prefix, 0, starts ? count : 0);
    KERNEL(kernels->extend_prefix, suffix.data, prefix.data, newest.data, 0.25, starts, count);
    PLAIN
    FOR (i, count) {
        prefix.plain[i] = newest.plain[i] / 4 + (starts ? 0 : prefix.plain[i]);
        suffix.plain[i] += prefix.plain[i];
    }
    allow(2);
}

CHECK(box, sum_windows, 40) {
    PICK(taps, 1, 9, 8);
    PICK(count, 1, 30 * lanes, 2048);
    const int64_t spacing = 2 * lanes * between(1, 2), needed = count + (taps - 1) * spacing;
    const buffer data = input(needed + spacing);
    hide(data, needed, spacing);
    const double scale = timing ? 1 : 0.25; /* repeated calls must not reach subnormal numbers */
    KERNEL(kernels->sum_windows, data.data, spacing, taps, scale, count);
    PLAIN
    FOR (i, count) {
        double sum = 0;
        FOR (k, taps)
            sum += data.plain[i + k * spacing];
        data.plain[i] = scale * sum;
    }
    spoil(data, count, data.count - count);
    allow(8);
}

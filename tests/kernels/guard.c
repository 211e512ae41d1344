/* Checks of kernels/guard/. */
#include "kernels/guard/bands.h"
#include "tests/kernels/frame.h"

typedef struct slab {
    cvl_slab s;
    buffer b;
} slab;

static slab slab_of(int64_t channels, int64_t stride, int64_t reals) {
    const buffer b = input((channels - 1) * stride + reals);
    return (slab){{b.data, channels, stride, reals}, b};
}

static slab random_slab(void) {
    PICK(channels, 1, 3, 1);
    PICK(vectors, 1, 200 / lanes, 4096 / lanes);
    return slab_of(channels, (vectors + between(0, 1)) * lanes, vectors * lanes);
}

/* Runs through the channels c of a slab, and their reals i. */
#define EACH_REAL(slab, c, i)  \
    FOR (c, (slab).s.channels) \
        FOR (i, (slab).s.reals)
static double *twin(slab x, int64_t c, int64_t i) { return &x.b.plain[c * x.s.stride + i]; }

static bool bit(const uint64_t *mask, int64_t i) { return mask[i / 64] >> i % 64 & 1; }
static void set_bit(uint64_t *mask, int64_t i, bool value) { mask[i / 64] |= (uint64_t)value << i % 64; }

/* Its bits are below `end`. */
static uint64_t *random_mask(int64_t words, int64_t end) {
    uint64_t *mask = SCRATCH(uint64_t, words);
    PICK(percent, 1, chance(50) ? 4 : 100, 10);
    FOR (i, end)
        set_bit(mask, i, (int64_t)(random_bits() % 100) < percent);
    return mask;
}

/* ---- Bands ---- */

/* Also gives x samples of every kind, and some on the band's edges. */
static cvl_band random_band(slab x) {
    const cvl_band band = {chance(50) ? (cvl_band_kind)between(CVL_NAN, CVL_MINUS_INFINITY) : CVL_FINITE,
                           chance(20) ? 0 : 0.625, 0.75};
    FOR (i, between(0, 12))
        set(x.b, between(0, x.b.count - 1),
            (const double[]){NAN, INFINITY, -INFINITY, band.low, -band.high}[between(0, 4)]);
    return band;
}

static bool is_member(const cvl_band *band, double value) {
    if (band->kind == CVL_FINITE)
        return fabs(value) > band->low && fabs(value) <= band->high;
    return band->kind == CVL_NAN ? isnan(value) : value == (band->kind == CVL_PLUS_INFINITY ? INFINITY : -INFINITY);
}

static uint64_t *members_of(slab x, const cvl_band *band) {
    uint64_t *members = SCRATCH(uint64_t, cvl_mask_words(x.s.reals));
    EACH_REAL (x, c, i)
        set_bit(members, i, is_member(band, *twin(x, c, i)));
    return members;
}

CHECK(band, find, 100) {
    const slab x = random_slab();
    const cvl_band band = random_band(x);
    const int64_t words = cvl_mask_words(x.s.reals);
    uint64_t *found = random_mask(words, 64 * words);
    const buffer below = stored_output(CONVOLO_STORAGE_F64, 1);
    int64_t count = 0, members = 0;
    KERNEL_GIVES(count, kernels->find, &x.s, &band, found, below.data);
    PLAIN
    {
        below.plain[0] = 0, members = 0;
        EACH_REAL (x, c, i) {
            const double size = fabs(*twin(x, c, i));
            members += is_member(&band, *twin(x, c, i));
            if (size > below.plain[0] &&
                (band.kind == CVL_FINITE ? size <= band.low : band.kind == CVL_NAN || isfinite(size)))
                below.plain[0] = size;
        }
    }
    const uint64_t *expected = members_of(x, &band);
    FOR (i, words)
        EXPECT(found[i] == expected[i]);
    EXPECT(count == members);
    accept_tops(below);
}

CHECK(band, extract, 40) {
    const slab x = random_slab(), to = slab_of(x.s.channels, x.s.stride, x.s.reals);
    const cvl_band band = random_band(x);
    KERNEL(kernels->extract, &x.s, &band, 4, to.b.data);
    PLAIN
    EACH_REAL (x, c, i)
        *twin(to, c, i) = is_member(&band, *twin(x, c, i)) ? 4 * *twin(x, c, i) : 0;
}

CHECK(band, erase, 40) {
    const slab x = random_slab();
    const cvl_band band = random_band(x);
    const uint64_t *members = members_of(x, &band);
    KERNEL(kernels->erase, &x.s, &band, members);
    PLAIN
    EACH_REAL (x, c, i)
        *twin(x, c, i) = is_member(&band, *twin(x, c, i)) ? 0 : *twin(x, c, i);
}

/* ---- Masks ---- */

CHECK(band, widen, 60) {
    PICK(words, 1, 20, 64);
    PICK(count, 1, 9, 31);
    PICK(step, 1, chance(50) ? 2 : 150, 1);
    uint64_t *mask = random_mask(words + CVL_MASK_SLACK, 64 * words),
             *expected = SCRATCH(uint64_t, words + CVL_MASK_SLACK);
    PLAIN
    FOR (i, 64 * words)
        for (int64_t k = 0; k < count && i + k * step < 64 * words; k++)
            set_bit(expected, i, bit(mask, i + k * step));
    KERNEL(kernels->widen, mask, words, count, step);
    FOR (i, timing ? 0 : words + CVL_MASK_SLACK)
        EXPECT(mask[i] == expected[i]);
}

CHECK(band, count_bits, 10) {
    PICK(words, 0, 20, 64);
    const uint64_t *mask = random_mask(words, 64 * words);
    int64_t count = 0;
    KERNEL_GIVES(count, kernels->count_bits, mask, words);
    FOR (i, 64 * words)
        count -= bit(mask, i);
    EXPECT(count == 0);
}

/* ---- Direct sums ---- */

typedef struct stamp_case {
    slab x, sums;
    cvl_stamp stamp;
    buffer weights;
    int64_t parts, taps, reach;
} stamp_case;

static stamp_case make_stamp(void) {
    PICK(parts, 1, 2, 1);
    PICK(width, 1, chance(10) ? 150 * lanes : 2 * lanes + 1, 31);
    const bool is_long = width > 100;
    const int64_t height = is_long ? 1 : between(1, 3), depth = is_long ? 1 : between(1, 2);
    const int64_t pitch = (width + between(0, 5)) * parts, plane = (height + between(0, 1)) * pitch;
    const int64_t reach = (depth - 1) * plane + (height - 1) * pitch + width * parts;
    const int64_t reals = cvl_round_up(reach + (timing ? 1024 : between(0, 40)), lanes);
    stamp_case s = {slab_of(between(1, 2), reals, reals),
                    slab_of(between(1, 2), reals + lanes, reals),
                    {NULL, {depth, height, width}, {plane, pitch, parts}, reals - reach},
                    .parts = parts,
                    .taps = depth * height * width,
                    .reach = reach};
    s.weights = input(s.sums.s.channels * s.x.s.channels * s.taps * parts);
    s.stamp.weights = s.weights.data;
    allow(8 + 4 * sqrt((double)s.weights.count));
    return s;
}

static int64_t offset_of(const cvl_stamp *s, int64_t tap) {
    return tap / s->taps[2] / s->taps[1] * s->stride[0] + tap / s->taps[2] % s->taps[1] * s->stride[1] +
           tap % s->taps[2] * s->stride[2];
}

/* The factor from one part of a sample to one part of a sum. */
static double weight_of(const stamp_case *s, int64_t out, int64_t in, int64_t tap, int64_t from_part, int64_t to_part) {
    const double *w = s->weights.plain + ((out * s->x.s.channels + in) * s->taps + tap) * s->parts;
    return from_part > to_part ? -w[1] : w[from_part != to_part];
}

CHECK(band, scatter, 40) {
    const stamp_case s = make_stamp();
    const cvl_band band = {CVL_FINITE, s.reach > 200 ? 0.984375 : 0.875, 1};
    const uint64_t *members = members_of(s.x, &band);
    /* A call takes its members out of x, so repeating it would time nothing. */
    CALL(kernels->scatter)(&s.x.s, &band, members, &s.stamp, &s.sums.s);
    EACH_REAL (s.x, c, i) {
        if (!is_member(&band, *twin(s.x, c, i)))
            continue;
        FOR (tap, s.taps) {
            const int64_t place = i - i % s.parts - offset_of(&s.stamp, tap);
            FOR (o, place >= 0 && place <= s.stamp.last_output ? s.sums.s.channels : 0)
                FOR (part, s.parts)
                    *twin(s.sums, o, place + part) += weight_of(&s, o, c, tap, i % s.parts, part) * *twin(s.x, c, i);
        }
        *twin(s.x, c, i) = 0;
    }
}

CHECK(band, sum_windows, 40) {
    const stamp_case s = make_stamp();
    const uint64_t *mask = random_mask(cvl_mask_words(s.x.s.reals), s.stamp.last_output + s.parts);
    KERNEL(kernels->sum_windows, &s.x.s, mask, &s.stamp, &s.sums.s);
    PLAIN
    EACH_REAL (s.sums, o, i)
        FOR (tap, bit(mask, i) ? s.taps : 0)
            FOR (c, s.x.s.channels)
                FOR (part, s.parts)
                    *twin(s.sums, o, i) += weight_of(&s, o, c, tap, part, i % s.parts) *
                                           *twin(s.x, c, i - i % s.parts + offset_of(&s.stamp, tap) + part);
}

/* ---- Results ---- */

static double lifted(double sum, double floor) { return sum < 0 && sum > -floor ? 0 : sum; }

static void check_results(const cvl_band_kernels *kernels, bool merges) {
    const slab sums = random_slab(), results = merges ? slab_of(sums.s.channels, sums.s.stride, sums.s.reals) : sums;
    const uint64_t *mask = random_mask(cvl_mask_words(sums.s.reals), sums.s.reals);
    double *floors = SCRATCH(double, sums.s.channels);
    FOR (c, sums.s.channels)
        floors[c] = (double)between(0, 3) / 8;
    if (merges)
        KERNEL(kernels->merge, &sums.s, results.b.data, mask, 4, floors, 2);
    else
        KERNEL(kernels->keep, &sums.s, mask, 4, floors, 2);
    PLAIN
    EACH_REAL (sums, c, i)
        *twin(sums, c, i) =
            merges * *twin(sums, c, i) + (bit(mask, i) ? 4 * lifted(*twin(results, c, i), 2 * floors[c]) : 0);
    allow(1);
}

CHECK(band, merge, 30) { check_results(kernels, true); }
CHECK(band, keep, 30) { check_results(kernels, false); }

CHECK(band, mark, 30) {
    const slab sums = random_slab();
    const uint64_t *mask = random_mask(cvl_mask_words(sums.s.reals), sums.s.reals);
    const double value = chance(50) ? NAN : -INFINITY;
    KERNEL(kernels->mark, &sums.s, mask, value);
    PLAIN
    EACH_REAL (sums, c, i)
        *twin(sums, c, i) += bit(mask, i) ? value : 0;
}

CHECK(band, lift, 20) {
    PICK(vectors, 1, 4, 256);
    const int64_t n[CVL_ARRAY_DIMS] = {between(1, 2), between(1, 3), vectors, 1, 1};
    const layout l = random_layout(n, false, GAPS | SPACED);
    const int64_t stride[CVL_AXES] = {l.stride[0] * lanes, l.stride[1] * lanes, l.stride[2] * lanes};
    const buffer sums = input(l.span * lanes), floors = input(lanes);
    FOR (lane, lanes)
        set(floors, lane, fmax(floors.plain[lane], 0));
    KERNEL(kernels->lift, sums.data, n, stride, floors.data);
    PLAIN
    FOR (row, n[0] * n[1])
        FOR (v, vectors)
            FOR (lane, lanes) {
                double *sum = sums.plain + row / n[1] * stride[0] + row % n[1] * stride[1] + v * stride[2] + lane;
                *sum = lifted(*sum, floors.plain[lane]);
            }
}

CHECK(band, weigh, 30) {
    PICK(channels, 1, 3, 1);
    PICK(reals, 1, chance(10) ? 5000 : 3 * lanes, 1024);
    const buffer w = input(channels * reals);
    const double scale = ldexp(1, (int)between(-1, 1) * 100),
                 shift = chance(30) ? 2 : 0; /* squares leave a float's range */
    FOR (i, w.count)
        set(w, i, (w.plain[i] + shift) * scale);
    cvl_weight_sizes found = {0}, sizes = {0};
    KERNEL_GIVES(found, kernels->weigh, w.data, channels, reals);
    PLAIN
    {
        sizes = (cvl_weight_sizes){.least = INFINITY};
        FOR (i, reals) {
            double merged = 0;
            FOR (c, channels) {
                const double weight = w.plain[c * reals + i];
                merged += weight, sizes.sum += fabs(weight), sizes.norm += weight * weight;
                sizes.least = weight < sizes.least ? weight : sizes.least;
            }
            sizes.merged_norm += merged * merged;
        }
    }
    const double error = 200 * epsilon() * sqrt(sizes.norm);
    EXPECT(found.least == sizes.least && fabs(found.sum / sizes.sum - 1) < 200 * epsilon());
    EXPECT(fabs(found.norm - sqrt(sizes.norm)) < error && fabs(found.merged_norm - sqrt(sizes.merged_norm)) < error);
}

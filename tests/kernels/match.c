/* Checks of kernels/match/, which only the tables of double precision have. */
#include "kernels/match/scores.h"
#include "tests/kernels/frame.h"

enum { STRIP = CVL_MATCH_STRIP };

CHECK(window, range, 20) {
    if (!kernels->range)
        return;
    PICK(strips, 1, 5, 256);
    const buffer samples = input(strips * STRIP), range = output(2);
    hide(samples, between(0, samples.count - 1), 1);
    KERNEL(kernels->range, samples.data, samples.count, range.data);
    range.plain[0] = INFINITY, range.plain[1] = -INFINITY;
    PLAIN
    FOR (i, samples.count) {
        range.plain[0] = samples.plain[i] < range.plain[0] ? samples.plain[i] : range.plain[0];
        range.plain[1] = samples.plain[i] > range.plain[1] ? samples.plain[i] : range.plain[1];
    }
}

CHECK(window, shift, 10) {
    if (!kernels->shift)
        return;
    EACH(to_double, 0, 1, 0);
    PICK(strips, 1, 5, 256);
    const buffer samples = input(strips * STRIP),
                 to = stored_output(to_double ? 0 : CONVOLO_STORAGE_F32, samples.count);
    const double centre = uniform();
    KERNEL(kernels->shift, to_double ? CONVOLO_F64 : CONVOLO_F32, to.data, samples.data, centre, samples.count);
    PLAIN
    FOR (i, samples.count)
        to.plain[i] = samples.plain[i] - centre;
}

CHECK(window, square, 10) {
    if (!kernels->square)
        return;
    PICK(strips, 1, 5, 256);
    const buffer values = input(strips * STRIP);
    KERNEL(kernels->square, values.data, values.count);
    PLAIN
    FOR (i, values.count)
        values.plain[i] *= values.plain[i];
}

static cvl_window_grid random_grid(void) {
    PICK(rows, 1, 11, 32);
    PICK(columns, 1, 19, 64);
    PICK(height, 1, 5, 8);
    PICK(width, 2, 10, 8);
    return (cvl_window_grid){
        rows, columns, {height, width}, cvl_round_up(columns + width - 1, STRIP) + STRIP * between(0, 1)};
}

static int64_t sample_plane(const cvl_window_grid *g) { return (g->rows + g->taps[0] - 1) * g->pitch; }
static int64_t window_plane(const cvl_window_grid *g) { return cvl_round_up(g->rows, STRIP) * g->pitch; }

/* Runs through the places of a grid's windows; through a window's taps k, and their places i. */
#define EACH_WINDOW(g, place)         \
    FOR (place, (g).rows * (g).pitch) \
        if ((place) % (g).pitch < (g).columns)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_TAP(g, k, i)                                       \
    for (int64_t k = 0, i = 0; (k) < (g).taps[0] * (g).taps[1]; \
         (i) += ++(k) % (g).taps[1] ? 1 : (g).pitch + 1 - (g).taps[1])
// NOLINTEND(bugprone-macro-parentheses)

/* Each sample weighs as a power of the mask, which may be NULL. */
static double mean_of(const cvl_window_grid *g, const double *window, const double *mask, int power) {
    double sum = 0, weights = 0;
    EACH_TAP (*g, k, i) {
        const double weight = !mask ? 1 : power == 2 ? mask[k] * mask[k] : mask[k];
        sum += weight * window[i], weights += weight;
    }
    return sum / weights;
}

static double spread_of(const cvl_window_grid *g, const double *window, const double *mask, double around) {
    double sum = 0;
    EACH_TAP (*g, k, i)
        sum += (mask ? mask[k] * mask[k] : 1) * (window[i] - around) * (window[i] - around);
    return sum;
}

CHECK(window, moments, 40) {
    if (!kernels->moments)
        return;
    const cvl_window_grid g = random_grid();
    const bool adds = chance(50), is_flat = chance(10);
    const buffer samples = input(sample_plane(&g)), means = output(window_plane(&g)), spreads = input(means.count);
    FOR (i, samples.count)
        set(samples, i, i % g.pitch >= g.columns + g.taps[1] - 1 ? NAN : is_flat ? 0.1 : samples.plain[i]);
    double *room = SCRATCH(double, (int64_t)cvl_moments_scratch(&g));
    const double centre = uniform();
    KERNEL(kernels->moments, &g, samples.data, centre, means.data, spreads.data, adds, room);
    FOR (place, means.count)
        if (place >= g.rows * g.pitch || place % g.pitch >= g.columns)
            spoil(means, place, 1), spoil(spreads, place, 1);
    PLAIN
    EACH_WINDOW (g, place) {
        const double mean = mean_of(&g, samples.plain + place, NULL, 1);
        means.plain[place] = mean - centre;
        spreads.plain[place] = adds * spreads.plain[place] + spread_of(&g, samples.plain + place, NULL, mean);
    }
    EACH_WINDOW (g, place)
        EXPECT(adds || (got(spreads, place) == 0) == is_flat);
    allow(64);
}

CHECK(window, count_faint, 20) {
    if (!kernels->count_faint)
        return;
    const cvl_window_grid g = random_grid();
    const buffer spreads = input(window_plane(&g));
    FOR (i, spreads.count)
        set(spreads, i, i % g.pitch < g.columns ? fmax(spreads.plain[i], 0) : 0);
    int64_t found = 0, count = 0;
    KERNEL_GIVES(found, kernels->count_faint, &g, spreads.data, 0.5);
    PLAIN
    {
        count = 0;
        EACH_WINDOW (g, place)
            count += spreads.plain[place] > 0 && spreads.plain[place] < 0.5;
    }
    EXPECT(found == count);
}

/* ---- Scores ---- */

typedef struct score_case {
    cvl_template t;
    cvl_match_sums s;
    buffer samples, pattern; /* the template's samples lie as a block's do */
    int64_t taps;
} score_case;

static const double *mask_of(const score_case *c, int64_t channel) {
    return c->t.mask ? c->t.mask + channel * c->taps : NULL;
}

static void describe_template(score_case *c) {
    const cvl_window_grid *g = &c->s.grid;
    double *terms = SCRATCH(double, c->t.channels * c->taps);
    c->t.terms = terms;
    FOR (channel, c->t.channels) {
        const double *pattern = c->pattern.plain + channel * c->s.sample_plane, *mask = mask_of(c, channel);
        const double mean = mean_of(g, pattern, mask, 2), by_mask = mean_of(g, pattern, mask, 1);
        const double centre = cvl_centres_windows(c->t.method) ? by_mask : 0;
        cvl_template_channel *own = &c->t.channel[channel];
        *own = (cvl_template_channel){.pivot = pattern[0], .mean = mean - pattern[0], .offset = mean - by_mask};
        EACH_TAP (*g, k, i) {
            own->mask_sum += mask ? mask[k] : 1;
            own->weight += mask ? mask[k] * mask[k] : 1;
            terms[channel * c->taps + k] = pattern[i] - centre;
        }
        c->t.spread += spread_of(g, pattern, mask, mean);
        c->t.energy += spread_of(g, pattern, mask, centre);
    }
}

static void sum_windows(score_case *c) {
    cvl_match_sums *s = &c->s;
    const cvl_window_grid *g = &s->grid;
    const int64_t plane = s->window_plane, planes = c->t.channels * plane;
    double *box_means = SCRATCH(double, planes), *means = SCRATCH(double, planes), *offsets = SCRATCH(double, planes);
    double *box_spread = SCRATCH(double, plane), *square = SCRATCH(double, plane), *sums = SCRATCH(double, plane);
    FOR (channel, c->t.channels) {
        const double centre = s->centre[channel] = uniform(), *mask = mask_of(c, channel);
        const double *pattern = c->pattern.plain + channel * s->sample_plane,
                     pattern_mean = mean_of(g, pattern, mask, 2);
        EACH_WINDOW (*g, place) {
            const double *window = c->samples.plain + channel * s->sample_plane + place,
                         mean = mean_of(g, window, NULL, 1);
            box_means[channel * plane + place] = mean - centre;
            means[channel * plane + place] = mean_of(g, window, mask, 2) - centre;
            offsets[channel * plane + place] = mean_of(g, window, mask, 2) - mean_of(g, window, mask, 1);
            box_spread[place] += spread_of(g, window, NULL, mean);
            square[place] += spread_of(g, window, mask, centre);
            EACH_TAP (*g, k, i)
                sums[place] += (mask ? mask[k] * mask[k] : 1) * (pattern[i] - pattern_mean) * window[i];
        }
    }
    const buffer product = stored_output(cvl_format(s->product_type, 0), plane);
    FOR (place, plane)
        set(product, place, sums[place] / sqrt(c->t.spread));
    s->box_means = box_means, s->box_spread = box_spread, s->means = means, s->square = square, s->offsets = offsets;
    s->product = product.data;
}

/* From its definition, and so from the samples alone. */
static double plain_score(const score_case *c, int64_t place) {
    const convolo_match_method method = c->t.method;
    const bool subtracts = method <= CONVOLO_MATCH_SQDIFF_NORMED;
    double sum = 0, energy = 0;
    FOR (channel, c->t.channels) {
        const double *window = c->samples.plain + channel * c->s.sample_plane + place, *mask = mask_of(c, channel);
        const double centre = cvl_centres_windows(method) ? mean_of(&c->s.grid, window, mask, 1) : 0;
        EACH_TAP (c->s.grid, k, i) {
            const double a = (window[i] - centre) * (mask ? mask[k] : 1);
            const double b = c->t.terms[channel * c->taps + k] * (mask ? mask[k] : 1);
            sum += subtracts ? (a - b) * (a - b) : a * b;
            energy += a * a;
        }
    }
    if (method == CONVOLO_MATCH_SQDIFF || method == CONVOLO_MATCH_CCORR || method == CONVOLO_MATCH_CCOEFF)
        return sum;
    return fmin(sum / sqrt(energy * c->t.energy), c->t.mask ? INFINITY : 1);
}

CHECK(score, score, 36) {
    if (!kernels->score)
        return;
    EACH(method, CONVOLO_MATCH_SQDIFF, CONVOLO_MATCH_CCOEFF_NORMED, CONVOLO_MATCH_CCOEFF_NORMED);
    EACH(masked, 0, 1, 0, 1);
    EACH(doubts, 0, 2, 0); /* no window is summed directly, some are, or all */
    PICK(channels, 1, CVL_MATCH_CHANNELS, 1);
    const cvl_window_grid g = random_grid();
    score_case c = {{(convolo_match_method)method, channels, .has_offsets = masked && cvl_centres_windows(method)},
                    {g, sample_plane(&g), window_plane(&g),
                     .product_type = masked || chance(50) ? CONVOLO_F64 : CONVOLO_F32, .top = 1},
                    input(channels * sample_plane(&g)),
                    input(channels * sample_plane(&g)),
                    g.taps[0] * g.taps[1]};
    c.s.samples = c.samples.data;
    c.s.doubt = doubts == 0 ? 1e-6 : (double)(channels * c.taps) * (doubts == 1 ? 0.25 : 1e9);
    double *mask = SCRATCH(double, channels *c.taps);
    FOR (i, channels * c.taps) /* the pivot is a channel's first tap */
        mask[i] = i % c.taps == 0 ? 1 : i % c.taps > 1 && chance(20) ? 0 : 0.6 + 0.4 * uniform();
    c.t.mask = masked ? mask : NULL;
    describe_template(&c);
    sum_windows(&c);
    const int64_t stride = g.columns + between(0, 2);
    const buffer scores = stored_output(CONVOLO_STORAGE_F32, (g.rows - 1) * stride + g.columns);
    KERNEL(kernels->score, &c.t, &c.s, scores.data, stride);
    PLAIN
    EACH_WINDOW (g, place)
        scores.plain[place / g.pitch * stride + place % g.pitch] = plain_score(&c, place);
    allow(CVL_MATCH_TOLERANCE / 10 / epsilon());
}

/* Decides how each part of a block is summed, from its largest samples down.

   A band is all samples up to some top. It serves the outputs whose window comes close to that top and holds nothing
   larger. The samples that are close to the top are its members: if they are few, they are scattered directly instead.
   Outputs whose window holds only zeros are in no band, and stay exactly 0. */
#include "cpu/guard/peeler.h"

#include <math.h>
#include <string.h>

#define BAND_VECTOR_STEPS 6. /* to extract a vector of a band, or to merge one */
#define SCATTER_STEPS 1.6    /* a vector of taps or a single one */
#define WINDOW_STEPS 4.5     /* a vector of taps */
#define ROW_STEPS 6.         /* to start a row of taps, in either */

static double steps_ns(double steps) { return steps * cvl_built_in_rates()->of[CVL_RATE_STEP]; }

static double band_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    double vectors = (double)((g->x.channels + g->sums.channels) * g->x.reals) / (double)cvl_lanes(p->problem->type);
    return p->guard->block_ns / (double)b->groups + steps_ns(vectors * BAND_VECTOR_STEPS);
}

static double scatter_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g, int64_t members) {
    const int64_t *taps = b->stamp.taps, lanes = cvl_lanes(p->problem->type);
    int64_t steps = cvl_is_complex(p->problem->type) ? 2 * taps[2] : taps[2] / lanes + taps[2] % lanes;
    return (double)members * (double)(g->sums.channels * taps[0] * taps[1]) *
           steps_ns(ROW_STEPS + (double)steps * SCATTER_STEPS);
}

static double windows_ns(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    const int64_t *taps = b->stamp.taps,
                  steps = cvl_ceil_div(taps[2] * b->stamp.stride[2], cvl_lanes(p->problem->type));
    return (double)p->guard->bands->count_bits(g->pending, b->words) *
           (double)(g->sums.channels * g->x.channels * taps[0] * taps[1]) *
           steps_ns(ROW_STEPS + (double)steps * WINDOW_STEPS);
}

static cvl_stamp stamp_of(const cvl_peeler *p, const cvl_peeled_block *b, const cvl_peeled_group *g) {
    cvl_stamp stamp = b->stamp;
    stamp.weights = cvl_at(cvl_guard_plain(p->guard, p->call), g->first_output * g->x.channels * cvl_taps(p->problem) *
                                                                   (int64_t)cvl_element_bytes(p->problem->type));
    return stamp;
}

static uint64_t *members_of(const cvl_peeler *p) { return cvl_at(p->memory, (int64_t)p->layout.members_at); }

/* Writes the outputs among `wanted` whose window holds a member. False if there are none. */
static bool find_windows(const cvl_peeler *p, const cvl_peeled_block *b, const uint64_t *wanted, uint64_t *outputs) {
    uint64_t *mask = members_of(p) + p->layout.words, any = 0;
    memcpy(mask, members_of(p), (size_t)b->words * sizeof *mask);
    memset(mask + b->words, 0, CVL_MASK_SLACK * sizeof *mask);
    const cvl_stamp *s = &b->stamp;
    for (int a = 0; a < CVL_AXES - 1; a++)
        p->guard->bands->widen(mask, b->words, s->taps[a], s->stride[a]);
    p->guard->bands->widen(mask, b->words, s->taps[2] * s->stride[2], 1);
    /* A complex sum's window starts at its real part. */
    const uint64_t starts = s->stride[2] == 2 ? UINT64_MAX / 3 : UINT64_MAX, parts = s->stride[2] == 2 ? 3 : 1;
    for (int64_t i = 0; i < b->words; i++)
        any |= outputs[i] = (mask[i] & starts) * parts & wanted[i];
    return any != 0;
}

/* False if no output is left. */
static bool serve(const cvl_peeled_block *b, uint64_t *pending, const uint64_t *outputs) {
    uint64_t any = 0;
    for (int64_t i = 0; i < b->words; i++)
        any |= pending[i] &= ~outputs[i];
    return any != 0;
}

/* A few infinities are scattered, which gives each product its sign. Many only mark their windows: with their own sign
   if all weights are positive, and else with NaN. */
void cvl_peel_non_finite(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    static const double sums[] = {[CVL_NAN] = NAN, [CVL_PLUS_INFINITY] = INFINITY, [CVL_MINUS_INFINITY] = -INFINITY};
    const cvl_band_kernels *kernels = p->guard->bands;
    const cvl_stamp stamp = stamp_of(p, b, g);
    uint64_t *reached = cvl_band_mask(b, g, 0), *all = cvl_band_mask(b, g, 1);
    memcpy(all, g->pending, (size_t)b->words * sizeof *all);
    bool any_left = true;
    for (cvl_band band = {CVL_NAN}; band.kind <= CVL_MINUS_INFINITY; band.kind++) {
        int64_t members = kernels->find(&g->x, &band, members_of(p), &g->top);
        if (band.kind != CVL_NAN && scatter_ns(p, b, g, members) <= band_ns(p, b, g)) {
            kernels->scatter(&g->x, &band, members_of(p), &stamp, cvl_sums_of(p, g));
        } else if (members > 0) {
            find_windows(p, b, all, reached);
            kernels->mark(cvl_sums_of(p, g), reached, cvl_guard_weights_of(p->call)->positive ? sums[band.kind] : NAN);
            kernels->erase(&g->x, &band, members_of(p));
            any_left = serve(b, g->pending, reached);
        }
        if (band.kind == CVL_NAN && isfinite(g->top))
            break;
    }
    g->top = any_left ? g->top : 0;
}

/* Drops the outputs whose window holds only zeros. */
static void drop_silence(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    double none;
    if (g->knows_zeros || g->top == 0)
        return;
    g->knows_zeros = true;
    p->guard->bands->find(&g->x, &(cvl_band){CVL_FINITE, 0, g->top}, members_of(p), &none);
    if (!find_windows(p, b, g->pending, g->pending))
        g->top = 0;
}

/* A guess: whether the first pending output's window starts with a zero. */
static bool looks_silent(const cvl_peeler *p, const cvl_peeled_group *g) {
    int64_t word = 0;
    while (!g->pending[word])
        word++;
    int64_t at = 64 * word + __builtin_ctzll(g->pending[word]);
    return cvl_is_double(p->problem->type) ? ((double *)g->x.data)[at] == 0 : ((float *)g->x.data)[at] == 0;
}

/* The direct kernel serves the planned bands' outputs too. */
static void replace_bands(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g, const cvl_stamp *stamp) {
    for (int band = 0; band < g->bands; band++)
        for (int64_t i = 0; i < b->words; i++)
            g->pending[i] |= cvl_band_mask(b, g, band)[i];
    cvl_sum_directly(p, b, g, stamp);
    g->bands = 0;
    g->top = 0;
}

void cvl_plan_bands(const cvl_peeler *p, const cvl_peeled_block *b, cvl_peeled_group *g) {
    const cvl_band_kernels *kernels = p->guard->bands;
    const cvl_stamp stamp = stamp_of(p, b, g);
    const double each = band_ns(p, b, g), direct = cvl_direct_ns(p, b, g);
    for (g->bands = 0; g->top > 0 && g->bands < CVL_MOST_BANDS;) {
        /* What it would cost to serve more outputs by a band, or all of them directly. */
        double more = fmin(each, direct - g->bands * each);
        if (windows_ns(p, b, g) < more) {
            kernels->sum_windows(&g->x, g->pending, &stamp, cvl_sums_of(p, g));
            g->top = 0;
            break;
        }
        const cvl_band band = {CVL_FINITE, g->top * cvl_guard_weights_of(p->call)->share, g->top};
        int64_t members = kernels->find(&g->x, &band, members_of(p), &g->top);
        uint64_t *served = cvl_band_mask(b, g, g->bands);
        /* Members cannot be scattered once a band has run, since it has summed them already. Once one is planned, they
           are seldom all that is left, so scattering must then be cheaper still. */
        if (!g->has_run && scatter_ns(p, b, g, members) < fmin(each, direct) * (g->bands ? 0.125 : 0.5)) {
            kernels->scatter(&g->x, &band, members_of(p), &stamp, cvl_sums_of(p, g));
        } else if (!find_windows(p, b, g->pending, served)) {
            g->holds_more |= g->bands == 0;
            drop_silence(p, b, g);
        } else if (more < each) {
            replace_bands(p, b, g, &stamp);
        } else {
            g->band_tops[g->bands++] = band.high;
            if (!serve(b, g->pending, served))
                g->top = 0;
            else if (looks_silent(p, g))
                drop_silence(p, b, g);
        }
    }
}

/* Chooses how to transform columns, and takes those with large prime factors through a cyclic correlation.

   Bluestein: with the chirp c[j] = exp(-sign pi i j^2 / n), X[k] = c[k] * sum of x[j] c[j] * conj c[j + k].
   Rader: with g a generator and w the root of unity, X[g^r] = x[0] + sum of x[g^q] * w^(g^(q + r)).
   Either sum is two forward transforms with a product between them, so one inner plan serves both. */
#include "cpu/transform/columns.h"

#include "core/memory.h"

#include <math.h>
#include <string.h>

#define LONGEST_COLUMN (INT64_C(1) << 28) /* so that 32 bits index a correlation of twice that */
#define WEIGHING_WORK 0.45
/* Columns are taken several cache lines at a time, since each far-flung row is dear to reach: up to WIDEST_LINES, while
   the buffer stays within so many times the second cache. Butterfly passes finish their buffer a part at a time, so
   they can afford a larger one than a correlation can. */
#define WIDEST_LINES 15
#define PASSES_CACHES 3.0
#define CORRELATION_CACHES 0.9

typedef enum way { BY_PASSES, BY_RADER, BY_BLUESTEIN } way;

typedef struct choice {
    way way;
    int64_t inner, room;
    double work; /* for one vector of each point, in the first cache */
} choice;

static choice choose(const cvl_sweep_engine *engine, int64_t n) {
    choice best = {BY_PASSES, n, n, (double)n * (n == 1 ? WEIGHING_WORK : cvl_passes_work(n))};
    if (!cvl_may_correlate(engine, n))
        return best;
    if (engine->preference != CVL_PREFER_BLUESTEIN && cvl_suits_rader(n)) {
        choice rader = {BY_RADER, n - 1, 2 * n, (double)n * (2 * cvl_passes_work(n - 1) + 3 * WEIGHING_WORK)};
        if (engine->preference == CVL_PREFER_RADER)
            return rader;
        best = rader.work < best.work ? rader : best;
    }
    int64_t m = cvl_correlation_length(2 * n - 1);
    choice bluestein = {BY_BLUESTEIN, m, 2 * m, (double)m * (2 * cvl_passes_work(m) + 2.5 * WEIGHING_WORK)};
    return engine->preference == CVL_PREFER_BLUESTEIN || bluestein.work < best.work ? bluestein : best;
}

double cvl_columns_work(const cvl_sweep_engine *engine, int64_t n, int64_t width) {
    if (n > LONGEST_COLUMN)
        return INFINITY;
    choice c = choose(engine, n);
    return c.work * cvl_crowding((double)(c.room * width * engine->vector_bytes)) +
           (c.way == BY_PASSES ? 2 : 8) * CVL_CALL_WORK / (double)width;
}

/* An odd number of lines spreads the legs of a butterfly over the cache's sets. */
int64_t cvl_columns_width(const cvl_sweep_engine *engine, int64_t n, int64_t vectors) {
    const int64_t in_line = CVL_ALIGNMENT / engine->vector_bytes, lines = cvl_ceil_div(vectors, in_line);
    const choice chosen = choose(engine, n);
    const int64_t line_bytes = chosen.room * CVL_ALIGNMENT;
    const double caches = chosen.way == BY_PASSES ? PASSES_CACHES : CORRELATION_CACHES;
    if (lines <= WIDEST_LINES && (lines <= 2 || 2 * lines * line_bytes <= (int64_t)cvl_this_machine()->l1_bytes))
        return vectors;
    int64_t fitting = (int64_t)(caches * (double)cvl_this_machine()->l2_bytes) / line_bytes;
    int64_t groups = cvl_ceil_div(lines, (cvl_clamp(fitting, 1, WIDEST_LINES) - 1) | 1);
    groups += groups == 1 && lines % 2 == 0;
    return cvl_min((cvl_ceil_div(lines, groups) | 1) * in_line, vectors);
}

/* ---- Running ---- */

static char *point_at(const cvl_columns *c, cvl_points points, int64_t index) {
    return cvl_reals_on(c->engine, points.data, index * points.stride);
}

static void transform_in_place(const cvl_columns *c, int64_t width, cvl_points points, cvl_ahead ahead) {
    c->run(c, &(cvl_columns_call){width, points, .buffer = points.data, .scale = 1, .ahead[1] = ahead});
}

static void run_bluestein(const cvl_columns *c, const cvl_columns_call *call) {
    const cvl_move_kernels *moves = c->engine->moves;
    const int64_t width = call->width, m = c->inner->n;
    cvl_points a = cvl_buffer_points(c->engine, call->buffer, width), b = a;
    b.data = point_at(c, a, m);
    moves->weigh(c->n, width, call->from, NULL, c->chirp, 1, a);
    memset(point_at(c, a, c->n), 0, (size_t)((m - c->n) * width * c->engine->vector_bytes));
    transform_in_place(c->inner, width, a, (cvl_ahead){0});
    moves->weigh(m, width, a, c->inner->slot, c->spectrum, 1, b);
    transform_in_place(c->inner, width, b, (cvl_ahead){0});
    moves->weigh(c->n, width, b, c->inner->slot, c->chirp, call->scale, call->to.data ? call->to : a);
}

/* Point m of each half of the buffer is x[0], and then X[0]. */
static void run_rader(const cvl_columns *c, const cvl_columns_call *call) {
    const cvl_move_kernels *moves = c->engine->moves;
    const int64_t width = call->width, m = c->inner->n;
    cvl_points a = cvl_buffer_points(c->engine, call->buffer, width), b = a;
    b.data = point_at(c, a, c->n);
    moves->weigh(c->n, width, call->from, c->powers, NULL, call->scale, b);
    transform_in_place(c->inner, width, b, call->ahead[0]);
    moves->weigh(m, width, b, c->inner->slot, c->spectrum, 1, a);
    moves->add(a.stride, a.data, point_at(c, b, m), a.data);
    moves->add(a.stride, b.data, point_at(c, b, m), point_at(c, a, m));
    transform_in_place(c->inner, width, a, call->ahead[1]);
    if (call->to.data)
        moves->weigh(c->n, width, a, c->slot, NULL, 1, call->to);
}

/* ---- Tables ---- */

/* The first pair of lanes holds the conjugate of what the data are correlated with. */
static void fill_spectrum(const cvl_columns *c, void *buffer) {
    const cvl_sweep_engine *engine = c->engine;
    const double m = (double)c->inner->n;
    transform_in_place(c->inner, 1, cvl_buffer_points(engine, buffer, 1), (cvl_ahead){0});
    for (int64_t k = 0; k < c->inner->n; k++) {
        int64_t at = c->inner->slot[k] * engine->lanes;
        cvl_put_complex(engine, c->spectrum, k,
                        (cvl_complex){cvl_get_real(engine, buffer, at) / m, -cvl_get_real(engine, buffer, at + 1) / m});
    }
}

static bool prepare_bluestein(cvl_sweep_engine *engine, cvl_columns *c, int sign, void *buffer) {
    c->run = run_bluestein;
    c->chirp = cvl_take_complex(engine, c->n + 1);
    if (!c->chirp || !cvl_fill_chirp(engine, c->n, sign, c->chirp, cvl_reals_on(engine, c->chirp, 1), 2))
        return false;
    for (int64_t i = 0; i < 2 * (2 * c->n - 1); i++) {
        bool is_moved = i >= 2 * c->n;
        double part = cvl_get_real(engine, c->chirp, is_moved ? i - 2 * c->n : i);
        cvl_put_real(engine, buffer, i / 2 * engine->lanes + i % 2, is_moved && c->n % 2 ? -part : part);
    }
    for (int32_t k = 0; k <= c->n; k++)
        c->slot[k] = k;
    return true;
}

static bool prepare_rader(cvl_sweep_engine *engine, cvl_columns *c, const cvl_roots *roots, void *buffer) {
    c->run = run_rader;
    c->powers = cvl_sweep_engine_take(engine, (double)c->n, sizeof(int32_t));
    if (!c->powers)
        return false;
    cvl_list_powers(c->n, c->powers);
    for (int64_t q = 0; q < c->n - 1; q++)
        cvl_put_complex(engine, buffer, q * engine->pairs, cvl_root(roots, (c->n - c->powers[q]) * (roots->n / c->n)));
    for (int64_t q = 0; q < c->n; q++)
        c->slot[c->powers[q]] = c->inner->slot[q];
    c->slot[c->n] = (int32_t)c->n;
    return true;
}

const cvl_columns *cvl_columns_create(cvl_sweep_engine *engine, int64_t n, int sign, const cvl_roots *roots,
                                      int64_t extent_bytes) {
    choice chosen = choose(engine, n);
    if (chosen.way == BY_PASSES)
        return cvl_passes_create(engine, n, sign, roots, extent_bytes);
    cvl_roots inner_roots;
    cvl_columns *c = cvl_sweep_engine_take(engine, 1, sizeof *c + (size_t)(n + 1) * sizeof(int32_t));
    if (!c || !cvl_roots_create(&inner_roots, engine, chosen.inner, -1))
        return NULL;
    *c = (cvl_columns){.engine = engine, .n = n, .room = chosen.room, .slot = (int32_t *)(c + 1)};
    c->inner = cvl_passes_create(engine, chosen.inner, -1, &inner_roots, 0);
    c->spectrum = cvl_take_complex(engine, chosen.inner);
    void *buffer = cvl_allocate_zeroed((size_t)(chosen.inner * engine->vector_bytes));
    bool made =
        c->inner && c->spectrum && buffer &&
        (chosen.way == BY_RADER ? prepare_rader(engine, c, roots, buffer) : prepare_bluestein(engine, c, sign, buffer));
    if (made)
        fill_spectrum(c, buffer);
    cvl_free(buffer);
    return made ? c : NULL;
}

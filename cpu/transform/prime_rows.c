/* Rows with large prime factors, by the correlations that columns.c describes. The inner transform is a row's too, so
   it fills the lanes and uses the threads. */
#include "core/memory.h"
#include "cpu/transform/recipe.h"

#include <math.h>
#include <string.h>

#define PICKING_WORK 0.5 /* for one complex number */
#define PRODUCT_WORK 0.75
#define SHARED_POINTS 8192

static cvl_strand dense_strand(const void *data, int64_t stride) { return (cvl_strand){(void *)data, stride}; }

/* Room for two rows of m points, and for the inner transform between them. */
static char *allocate_rows(const cvl_dft *inner, size_t row_bytes) {
    return cvl_allocate(2 * row_bytes + inner->workspace_bytes);
}

/* From the first of those rows, which holds the conjugate of what the data are correlated with. Frees them. */
static void fill_spectrum(const cvl_dft *inner, int64_t m, char *rows, size_t row_bytes, cvl_weights spectrum) {
    const cvl_sweep_engine *e = inner->engine;
    char *second = rows + row_bytes;
    inner->run(inner,
               &(cvl_dft_call){1, rows, second, {2 * m, 2 * m}, {1, 1}, second + row_bytes, &(cvl_team){.threads = 1}});
    e->twists->twist(&(cvl_twist){m,
                                  1,
                                  {dense_strand(second, 2), dense_strand(second + e->real_bytes, 2)},
                                  {dense_strand(spectrum.part[0], 1), dense_strand(spectrum.part[1], 1)},
                                  .scale = {1 / (double)m, -1 / (double)m}});
    cvl_free(rows);
}

/* ---- Bluestein ---- */

/* The least length of the correlation. A real transform needs less, since it has only half as many inputs or
   outputs. */
static int64_t reach_of(const cvl_dft_request *r) { return cvl_is_half_real(r->kind) ? r->n + r->n / 2 : 2 * r->n - 1; }

static cvl_recipe_shape bluestein_shape(const cvl_dft_request *r) {
    int64_t m = cvl_correlation_length(reach_of(r));
    return (cvl_recipe_shape){CONVOLO_FFT_FORWARD, m, 2, 3 * (double)m};
}

/* An even number of reals is better halved first. */
static double bluestein_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!cvl_may_use_bluestein(e, r->n) || (cvl_is_half_real(r->kind) && r->n % 2 == 0))
        return INFINITY;
    return cvl_recipe_work(e, r, bluestein_shape(r));
}

static void spread_chirp(const cvl_sweep_engine *e, cvl_weights chirp, int64_t points, double sign, char *to) {
    e->twists->twist(&(cvl_twist){points,
                                  1,
                                  {dense_strand(chirp.part[0], 1), dense_strand(chirp.part[1], 1)},
                                  {dense_strand(to, 2), dense_strand(to + e->real_bytes, 2)},
                                  .scale = {sign, sign}});
}

static const cvl_dft *create_bluestein(cvl_sweep_engine *e, const cvl_dft_request *request) {
    const cvl_recipe_shape shape = bluestein_shape(request);
    const convolo_fft_kind kind = request->kind;
    const int64_t n = request->n, m = shape.inner_n, reach = reach_of(request);
    const cvl_weights spectrum = cvl_take_weights(e, m), chirp = cvl_take_weights(e, n + 1);
    cvl_recipe *r = spectrum.part[0] && chirp.part[0] ? cvl_recipe_create(e, request, shape) : NULL;
    size_t row_bytes = cvl_bytes(2 * (double)m, (size_t)e->real_bytes);
    char *rows = r && cvl_fill_chirp(e, n, cvl_sign_of(kind), chirp.part[0], chirp.part[1], 1)
                     ? allocate_rows(r->inner, row_bytes)
                     : NULL;
    if (!rows)
        return NULL;
    spread_chirp(e, chirp, n, 1, rows);
    spread_chirp(e, chirp, reach - n, n % 2 ? -1 : 1, cvl_reals_on(e, rows, 2 * n));
    memset(cvl_reals_on(e, rows, 2 * reach), 0, (size_t)(2 * (m - reach) * e->real_bytes));
    fill_spectrum(r->inner, m, rows, row_bytes, spectrum);

    const int64_t inputs = kind == CONVOLO_FFT_C2R ? n / 2 + 1 : n, outputs = kind == CONVOLO_FFT_R2C ? n / 2 + 1 : n;
    const cvl_runs first = cvl_complex_at(CVL_FIRST, 0), second = cvl_complex_at(CVL_SECOND, 0);
    if (kind == CONVOLO_FFT_C2R) { /* Twice the real part stands for the mirror image. */
        cvl_add_twist(r, 1, cvl_part_at(CVL_IN, CVL_REAL_PART, 0), 1, 1, first);
        cvl_add_weighted_twist(r, n / 2, cvl_complex_at(CVL_IN, 1), cvl_weights_from(e, chirp, 1), 2, 2,
                               cvl_complex_at(CVL_FIRST, 1));
    } else {
        cvl_add_weighted_twist(r, n, kind == CONVOLO_FFT_R2C ? cvl_real_at(CVL_IN, 0) : cvl_complex_at(CVL_IN, 0),
                               chirp, 1, 1, first);
    }
    cvl_add_twist(r, m - inputs, cvl_zeros(), 1, 1, cvl_complex_at(CVL_FIRST, inputs));
    cvl_add_inner_transform(r);
    cvl_add_weighted_twist(r, m, second, spectrum, 1, 1, first);
    cvl_add_inner_transform(r);
    cvl_add_weighted_twist(r, outputs, second, chirp, 1, 1,
                           kind == CONVOLO_FFT_C2R ? cvl_real_at(CVL_OUT, 0) : cvl_complex_at(CVL_OUT, 0));
    if (kind == CONVOLO_FFT_R2C)
        cvl_add_twist(r, 1, cvl_zeros(), 1, 1, cvl_part_at(CVL_OUT, CVL_IMAGINARY_PART, 0));
    return &r->dft;
}

const cvl_dft_method cvl_dft_bluestein = {bluestein_work, create_bluestein};

/* ---- Rader ---- */

typedef struct rader {
    cvl_dft dft;
    int64_t n;
    double scale;
    const cvl_dft *inner;
    int32_t *powers, *logarithms; /* inverse permutations, with 0 and n - 1 standing for each other */
    cvl_weights spectrum;
    size_t row_bytes;
} rader;

typedef struct picking {
    const rader *plan;
    const char *from;
    const int32_t *index;
    char *to;
} picking;

static void pick_share(const void *shared, int64_t task, int worker) {
    (void)worker;
    const picking *p = shared;
    const cvl_sweep_engine *e = p->plan->dft.engine;
    int64_t first = task * SHARED_POINTS;
    e->moves->pick(cvl_min(SHARED_POINTS, p->plan->n - first), p->from, p->index + first,
                   cvl_reals_on(e, p->to, 2 * first));
}

static void pick(const cvl_dft_call *call, picking p) {
    const cvl_team *team = p.plan->dft.uses_team ? call->team : &(cvl_team){.threads = 1};
    cvl_parallel_for(team, cvl_ceil_div(p.plan->n, SHARED_POINTS), pick_share, &p);
}

/* Point m of the first row is x[0], and that of the second X[0]. */
static void run_rader(const cvl_dft *dft, const cvl_dft_call *call) {
    const rader *r = (const rader *)dft;
    const cvl_sweep_engine *e = dft->engine;
    const int64_t m = r->n - 1;
    char *a = call->workspace, *b = a + r->row_bytes, *first = cvl_reals_on(e, a, 2 * m),
         *total = cvl_reals_on(e, b, 2 * m);
    const cvl_dft_call inner = {1, a, b, {2 * m, 2 * m}, {1, 1}, b + r->row_bytes, call->team};
    const cvl_twist product = {m,
                               1,
                               {dense_strand(b, 2), dense_strand(b + e->real_bytes, 2)},
                               {dense_strand(a, 2), dense_strand(a + e->real_bytes, 2)},
                               {r->spectrum.part[0], r->spectrum.part[1]},
                               {r->scale, r->scale}};
    for (int64_t row = 0; row < call->count; row++) {
        pick(call, (picking){r, cvl_reals_on(e, call->in, row * call->distance[CVL_INPUT]), r->powers, a});
        r->inner->run(r->inner, &inner);
        e->twists->twist(&product);
        for (int part = 0; part < 2; part++) {
            double x0 = cvl_get_real(e, first, part);
            cvl_put_real(e, total, part, r->scale * (x0 + cvl_get_real(e, b, part)));
            cvl_put_real(e, a, part, r->scale * x0 + cvl_get_real(e, a, part));
        }
        r->inner->run(r->inner, &inner);
        pick(call, (picking){r, b, r->logarithms, cvl_reals_on(e, call->out, row * call->distance[CVL_OUTPUT])});
    }
}

static cvl_dft_request rader_request(const cvl_dft_request *r) {
    return cvl_dense_rows(r, CONVOLO_FFT_FORWARD, r->n - 1, 1, 0);
}

static double rader_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    if (!cvl_has_dense_rows(r) || cvl_is_half_real(r->kind) || e->preference == CVL_PREFER_BLUESTEIN ||
        !cvl_may_correlate(e, r->n) || !cvl_suits_rader(r->n))
        return INFINITY;
    const cvl_dft_request inner = rader_request(r);
    const double n = (double)r->n, crowding = cvl_crowding(2 * n * (double)e->real_bytes);
    return 2 * cvl_dft_work(e, &inner) +
           n * crowding * (2 * PICKING_WORK * crowding + PRODUCT_WORK / (double)e->pairs) + 4 * CVL_CALL_WORK;
}

static const cvl_dft *create_rader(cvl_sweep_engine *e, const cvl_dft_request *request) {
    const cvl_dft_request inner = rader_request(request);
    const int64_t n = request->n;
    rader *r = cvl_sweep_engine_take(e, 1, sizeof *r + 2 * (size_t)n * sizeof(int32_t));
    cvl_roots roots;
    if (!r || !cvl_roots_create(&roots, e, n, -cvl_sign_of(request->kind)))
        return NULL;
    *r = (rader){{run_rader, e, .grain = 1},
                 n,
                 request->scale,
                 cvl_dft_create(e, &inner),
                 (int32_t *)(r + 1),
                 (int32_t *)(r + 1) + n,
                 cvl_take_weights(e, n - 1),
                 cvl_bytes(2 * (double)n, (size_t)e->real_bytes)};
    char *rows = r->inner && r->spectrum.part[0] ? allocate_rows(r->inner, r->row_bytes) : NULL;
    if (!rows)
        return NULL;
    cvl_list_powers(n, r->powers);
    for (int32_t q = 0; q < n; q++) {
        r->logarithms[r->powers[q]] = q;
        cvl_put_complex(e, rows, q, cvl_root(&roots, r->powers[q]));
    }
    fill_spectrum(r->inner, n - 1, rows, r->row_bytes, r->spectrum);
    r->dft.workspace_bytes = 2 * r->row_bytes + r->inner->workspace_bytes;
    r->dft.uses_team = r->inner->uses_team;
    return &r->dft;
}

const cvl_dft_method cvl_dft_rader = {rader_work, create_rader};

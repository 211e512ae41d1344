/* Cosine, sine, Hartley and half-complex transforms: as recipes around a Fourier transform, and short ones as matrices.
   A sine transform of type II, III or IV is the cosine transform with one side reversed and the other's signs
   alternating. */
#include "cpu/transform/recipe.h"

#include <math.h>

#define MATRIX_WORK 0.16 /* of a multiply-add with its load */

static cvl_recipe_shape shape_of(const cvl_dft_request *r) {
    const int64_t n = r->n;
    switch (r->kind) {
    case CONVOLO_FFT_DCT1:
        return (cvl_recipe_shape){CONVOLO_FFT_R2C, 2 * (n - 1), 1, (double)n};
    case CONVOLO_FFT_DST1:
        return (cvl_recipe_shape){CONVOLO_FFT_R2C, 2 * (n + 1), 1, (double)n};
    case CONVOLO_FFT_DCT4:
    case CONVOLO_FFT_DST4:
        return (cvl_recipe_shape){CONVOLO_FFT_FORWARD, n % 2 ? n : n / 2, 1, 2 * (double)n};
    case CONVOLO_FFT_DCT3:
    case CONVOLO_FFT_DST3:
    case CONVOLO_FFT_HC2R:
        return (cvl_recipe_shape){CONVOLO_FFT_C2R, n, 1};
    default:
        return (cvl_recipe_shape){CONVOLO_FFT_R2C, n, 1};
    }
}

static bool is_sine(convolo_fft_kind kind) { return kind >= CONVOLO_FFT_DST1 && kind <= CONVOLO_FFT_DST4; }
static double end_weight(const cvl_dft_request *r) { return r->orthogonal ? M_SQRT2 : 1; }

/* exp(-2 pi i (first + k step) / order). The parts are NULL if there is no memory. */
static cvl_weights powers_of_root(cvl_sweep_engine *e, int64_t count, int64_t first, int64_t step, int64_t order) {
    cvl_weights weights = cvl_take_weights(e, count);
    cvl_roots roots;
    if (!weights.part[0] || !cvl_roots_create(&roots, e, order, -1))
        return (cvl_weights){0};
    for (int64_t k = 0; k < count; k++)
        cvl_put_weight(e, weights, k, cvl_root(&roots, first + k * step));
    return weights;
}

/* Makhoul's order: the even points, then the odd ones backwards, here with this sign. */
static void add_folding(cvl_recipe *r, int64_t n, double sign, cvl_place to) {
    cvl_add_twist(r, n / 2, cvl_reals_at(CVL_IN, 0, 2, 1, 2), 1, sign, cvl_reals_at(to, 0, 1, n - 1, -1));
    cvl_add_twist(r, n % 2, cvl_real_at(CVL_IN, n - 1), 1, 1, cvl_real_at(to, n / 2));
}

static void add_unfolding(cvl_recipe *r, int64_t n, double sign, cvl_place from) {
    cvl_add_twist(r, n / 2, cvl_reals_at(from, 0, 1, n - 1, -1), 1, sign, cvl_reals_at(CVL_OUT, 0, 2, 1, 2));
    cvl_add_twist(r, n % 2, cvl_real_at(from, n / 2), 1, 1, cvl_real_at(CVL_OUT, n - 1));
}

/* Makes the steps so far read or write this array backwards. */
static void reverse(cvl_recipe *r, int64_t n, cvl_place place) {
    for (cvl_recipe_step *step = r->step; step < r->step + r->steps; step++) {
        cvl_runs *runs = place == CVL_IN ? &step->from : &step->to;
        for (int i = 0; i < 2 && runs->place == place; i++)
            runs->run[i].first = n - 1 - runs->run[i].first, runs->run[i].step *= -1;
    }
}

/* The spectrum of the even or odd extension. */
static void add_type_1(cvl_recipe *r, const cvl_dft_request *request) {
    const int64_t n = request->n;
    const double end = end_weight(request);
    if (is_sine(request->kind)) {
        cvl_add_twist(r, 1, cvl_zeros(), 1, 1, cvl_reals_at(CVL_FIRST, 0, 1, n + 1, 1));
        cvl_add_twist(r, n, cvl_reals_at(CVL_IN, 0, 1, 0, 1), -1, 1, cvl_reals_at(CVL_FIRST, 1, 1, 2 * n + 1, -1));
        cvl_add_inner_transform(r);
        cvl_add_twist(r, n, cvl_part_at(CVL_SECOND, CVL_IMAGINARY_PART, 1), 1, 1, cvl_real_at(CVL_OUT, 0));
        return;
    }
    cvl_add_twist(r, 1, cvl_reals_at(CVL_IN, 0, 1, n - 1, 1), end, end, cvl_reals_at(CVL_FIRST, 0, 1, n - 1, 1));
    cvl_add_twist(r, n - 2, cvl_reals_at(CVL_IN, 1, 1, 1, 1), 1, 1, cvl_reals_at(CVL_FIRST, 1, 1, 2 * n - 3, -1));
    cvl_add_inner_transform(r);
    cvl_add_twist(r, n - 2, cvl_part_at(CVL_SECOND, CVL_REAL_PART, 1), 1, 1, cvl_real_at(CVL_OUT, 1));
    cvl_add_twist(r, 1, (cvl_runs){CVL_SECOND, {{CVL_REAL_PART, 0, 1}, {CVL_REAL_PART, n - 1, 1}}}, 1 / end, 1 / end,
                  cvl_reals_at(CVL_OUT, 0, 1, n - 1, 1));
}

/* Frequency k of the folded points, turned by k quarters of a step, holds outputs k and n - k. */
static bool add_type_2_or_3(cvl_sweep_engine *e, cvl_recipe *r, const cvl_dft_request *request) {
    const int64_t n = request->n;
    const double sign = is_sine(request->kind) ? -1 : 1, end = end_weight(request);
    const cvl_weights turns = powers_of_root(e, n / 2, 1, 1, 4 * n);
    const bool is_type_2 = request->kind == CONVOLO_FFT_DCT2 || request->kind == CONVOLO_FFT_DST2;
    if (is_type_2) {
        add_folding(r, n, sign, CVL_FIRST);
        cvl_add_inner_transform(r);
        cvl_add_twist(r, 1, cvl_part_at(CVL_SECOND, CVL_REAL_PART, 0), 2 / end, 1, cvl_real_at(CVL_OUT, 0));
        cvl_add_weighted_twist(r, n / 2, cvl_complex_at(CVL_SECOND, 1), turns, 2, -2,
                               cvl_reals_at(CVL_OUT, 1, 1, n - 1, -1));
    } else {
        cvl_add_twist(r, 1, cvl_real_at(CVL_IN, 0), end, 1, cvl_complex_at(CVL_FIRST, 0));
        cvl_add_weighted_twist(r, n / 2, cvl_reals_at(CVL_IN, 1, 1, n - 1, -1), turns, 1, -1,
                               cvl_complex_at(CVL_FIRST, 1));
        cvl_add_inner_transform(r);
        add_unfolding(r, n, sign, CVL_SECOND);
    }
    if (is_sine(request->kind))
        reverse(r, n, is_type_2 ? CVL_OUT : CVL_IN);
    return turns.part[0];
}

/* Points 2j and n - 1 - 2j are one complex number, and so are the outputs. */
static bool add_even_type_4(cvl_sweep_engine *e, cvl_recipe *r, const cvl_dft_request *request) {
    const int64_t n = request->n, half = n / 2, swap = is_sine(request->kind) ? half : 0;
    const cvl_weights before = powers_of_root(e, half, 1, 4, 8 * n), after = powers_of_root(e, half, 0, 1, 2 * n);
    add_folding(r, n, 1, CVL_SECOND);
    cvl_add_weighted_twist(r, half, cvl_reals_at(CVL_SECOND, swap, 1, half - swap, 1), before, 1, 1,
                           cvl_complex_at(CVL_FIRST, 0));
    cvl_add_inner_transform(r);
    cvl_add_weighted_twist(r, half, cvl_complex_at(CVL_SECOND, 0), after, 2, -2,
                           cvl_reals_at(CVL_FIRST, 0, 1, half, 1));
    add_unfolding(r, n, swap ? -1 : 1, CVL_FIRST);
    return before.part[0] && after.part[0];
}

static bool add_odd_type_4(cvl_sweep_engine *e, cvl_recipe *r, const cvl_dft_request *request) {
    const int64_t n = request->n;
    const cvl_weights before = powers_of_root(e, n, 0, 1, 2 * n), after = powers_of_root(e, n, 1, 2, 8 * n);
    add_folding(r, n, is_sine(request->kind) ? 1 : -1, CVL_SECOND);
    cvl_add_weighted_twist(r, n, cvl_real_at(CVL_SECOND, 0), before, 1, 1, cvl_complex_at(CVL_FIRST, 0));
    cvl_add_inner_transform(r);
    cvl_add_weighted_twist(r, n, cvl_complex_at(CVL_SECOND, 0), after, 2, 1, cvl_real_at(CVL_OUT, 0));
    if (is_sine(request->kind))
        reverse(r, n, CVL_OUT);
    return before.part[0] && after.part[0];
}

/* Hartley's outputs k and n - k are the parts of frequency k times 1 + i. The last step mends the middle of an even
   row. */
static bool add_half_complex(cvl_sweep_engine *e, cvl_recipe *r, const cvl_dft_request *request) {
    const int64_t n = request->n, pairs = n / 2;
    cvl_weights weights = {0};
    if (request->kind == CONVOLO_FFT_HC2R) {
        cvl_add_twist(r, 1, cvl_real_at(CVL_IN, 0), 1, 1, cvl_complex_at(CVL_FIRST, 0));
        cvl_add_twist(r, n / 2, cvl_reals_at(CVL_IN, 1, 1, n - 1, -1), 1, 1, cvl_complex_at(CVL_FIRST, 1));
        cvl_add_inner_transform(r);
        cvl_add_twist(r, n, cvl_real_at(CVL_SECOND, 0), 1, 1, cvl_real_at(CVL_OUT, 0));
        return true;
    }
    if (request->kind == CONVOLO_FFT_DHT && !(weights = cvl_take_weights(e, pairs)).part[0])
        return false;
    for (int64_t k = 0; weights.part[0] && k < pairs; k++)
        cvl_put_weight(e, weights, k, (cvl_complex){1, 1});
    cvl_add_twist(r, n, cvl_real_at(CVL_IN, 0), 1, 1, cvl_real_at(CVL_FIRST, 0));
    cvl_add_inner_transform(r);
    cvl_add_twist(r, 1, cvl_part_at(CVL_SECOND, CVL_REAL_PART, 0), 1, 1, cvl_real_at(CVL_OUT, 0));
    cvl_add_weighted_twist(r, pairs, cvl_complex_at(CVL_SECOND, 1), weights, 1, 1,
                           cvl_reals_at(CVL_OUT, 1, 1, n - 1, -1));
    cvl_add_twist(r, 1 - n % 2, cvl_part_at(CVL_SECOND, CVL_REAL_PART, n / 2), 1, 1, cvl_real_at(CVL_OUT, n / 2));
    return true;
}

static double recipe_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    return cvl_recipe_work(e, r, shape_of(r));
}

static const cvl_dft *create_recipe(cvl_sweep_engine *e, const cvl_dft_request *request) {
    const convolo_fft_kind kind = request->kind;
    cvl_recipe *r = cvl_recipe_create(e, request, shape_of(request));
    bool made = r;
    if (!made)
        return NULL;
    if (kind == CONVOLO_FFT_DCT1 || kind == CONVOLO_FFT_DST1)
        add_type_1(r, request);
    else if (kind == CONVOLO_FFT_DCT4 || kind == CONVOLO_FFT_DST4)
        made = request->n % 2 ? add_odd_type_4(e, r, request) : add_even_type_4(e, r, request);
    else
        made = kind >= CONVOLO_FFT_R2HC ? add_half_complex(e, r, request) : add_type_2_or_3(e, r, request);
    return made ? &r->dft : NULL;
}

const cvl_dft_method cvl_dft_real_to_real = {recipe_work, create_recipe};

/* ---- Matrices ---- */

typedef struct matrix {
    cvl_dft dft;
    int64_t n, stride[2];
    void *entries;
} matrix;

/* Of the roots that the entries are taken from. */
static int64_t order_of(const cvl_dft_request *r) {
    return r->kind == CONVOLO_FFT_DCT1 ? 2 * (r->n - 1) : r->kind == CONVOLO_FFT_DST1 ? 2 * (r->n + 1) : 8 * r->n;
}

static cvl_complex power(const cvl_roots *roots, int64_t k) { return cvl_root(roots, k % roots->n); }

/* What input j adds to output k. */
static double entry_of(const cvl_dft_request *r, const cvl_roots *roots, int64_t j, int64_t k) {
    const int64_t n = r->n;
    const double end = end_weight(r);
    const cvl_complex root = power(roots, 8 * j * k);
    switch (r->kind) {
    case CONVOLO_FFT_DCT1:
        return (j % (n - 1) ? 2 : end) / (k % (n - 1) ? 1 : end) * power(roots, j * k).re;
    case CONVOLO_FFT_DCT2:
        return 2 / (k > 0 ? 1 : end) * power(roots, 2 * (2 * j + 1) * k).re;
    case CONVOLO_FFT_DCT3:
        return (j > 0 ? 2 : end) * power(roots, 2 * j * (2 * k + 1)).re;
    case CONVOLO_FFT_DCT4:
        return 2 * power(roots, (2 * j + 1) * (2 * k + 1)).re;
    case CONVOLO_FFT_DST1:
        return 2 * power(roots, (j + 1) * (k + 1)).im;
    case CONVOLO_FFT_DST2:
        return 2 / (k < n - 1 ? 1 : end) * power(roots, 2 * (2 * j + 1) * (k + 1)).im;
    case CONVOLO_FFT_DST3:
        return (j < n - 1 ? 2 : end) * power(roots, 2 * (j + 1) * (2 * k + 1)).im;
    case CONVOLO_FFT_DST4:
        return 2 * power(roots, (2 * j + 1) * (2 * k + 1)).im;
    case CONVOLO_FFT_R2HC:
        return 2 * k <= n ? root.re : root.im;
    case CONVOLO_FFT_HC2R:
        return (2 * j % n ? 2 : 1) * (2 * j <= n ? root.re : root.im);
    default:
        return root.re + root.im;
    }
}

/* A call may come with other distances, which the kernel takes only along dense rows. */
static void run_matrix(const cvl_dft *dft, const cvl_dft_call *call) {
    const matrix *m = (const matrix *)dft;
    const cvl_sweep_engine *e = dft->engine;
    const int64_t *distance = call->distance;
    bool together = (m->stride[0] == 1 && m->stride[1] == 1) || (distance[0] == 1 && distance[1] == 1);
    for (int64_t i = 0; i < (together ? 1 : call->count); i++)
        e->twists->multiply(m->n, m->entries, together ? call->count : 1,
                            (cvl_strand){cvl_reals_on(e, call->in, i * distance[0]), m->stride[0], distance[0]},
                            (cvl_strand){cvl_reals_on(e, call->out, i * distance[1]), m->stride[1], distance[1]});
}

static double matrix_work(const cvl_sweep_engine *e, const cvl_dft_request *r) {
    const cvl_dft_side *in = &r->side[CVL_INPUT], *out = &r->side[CVL_OUTPUT];
    if (r->n > CVL_MAX_MATRIX)
        return INFINITY;
    double vectors = (double)r->n; /* of outputs, for each transform */
    if (in->stride == 1 && out->stride == 1)
        vectors = (double)cvl_ceil_div(r->n, e->lanes);
    else if (in->distance == 1 && out->distance == 1)
        vectors *= (double)cvl_ceil_div(r->count, e->lanes) / (double)r->count;
    return vectors * (MATRIX_WORK * (double)r->n + 1) + CVL_CALL_WORK / (double)r->count;
}

static const cvl_dft *create_matrix(cvl_sweep_engine *e, const cvl_dft_request *r) {
    const int64_t stride = cvl_matrix_stride(r->n, e->lanes);
    matrix *m = cvl_sweep_engine_take(e, 1, sizeof *m);
    void *entries = cvl_sweep_engine_take(e, (double)(r->n * stride), (size_t)e->real_bytes);
    cvl_roots roots;
    if (!m || !entries || !cvl_roots_create(&roots, e, order_of(r), 1))
        return NULL;
    *m = (matrix){
        {run_matrix, e, .grain = e->lanes}, r->n, {r->side[CVL_INPUT].stride, r->side[CVL_OUTPUT].stride}, entries};
    for (int64_t j = 0; j < r->n; j++)
        for (int64_t k = 0; k < stride; k++)
            cvl_put_real(e, entries, j * stride + k, k < r->n ? r->scale * entry_of(r, &roots, j, k) : 0);
    return &m->dft;
}

const cvl_dft_method cvl_dft_matrix = {matrix_work, create_matrix};

/* Checks of kernels/transform/. */
#include "kernels/transform/moves.h"
#include "kernels/transform/passes.h"
#include "kernels/transform/short_rows.h"
#include "kernels/transform/turns.h"
#include "kernels/transform/twists.h"
#include "tests/kernels/frame.h"

#include <complex.h>

typedef double _Complex pair;

static pair twin(buffer b, int64_t i) { return __builtin_complex(b.plain[i], b.plain[i + 1]); }
static void put(buffer b, int64_t i, pair value) { b.plain[i] = creal(value), b.plain[i + 1] = cimag(value); }
static void set_pair(buffer b, int64_t i, pair value) { set(b, i, creal(value)), set(b, i + 1, cimag(value)); }

static int random_sign(void) { return chance(50) ? 1 : -1; }
static pair root(int sign, int64_t k, int64_t n) {
    return cexp(sign * 2 * M_PI * I * remainder((double)k, (double)n) / (double)n);
}

/* A transform by its definition: fill `x`, and ask for each frequency. */
typedef struct dft {
    int64_t n;
    pair *roots, *x;
} dft;

static dft make_dft(int sign, int64_t n) {
    const dft d = {n, SCRATCH(pair, n), SCRATCH(pair, n)};
    FOR (k, n)
        d.roots[k] = root(sign, k, n);
    allow(16 + (double)n);
    return d;
}

static pair frequency(const dft *d, int64_t k) {
    pair sum = 0;
    for (int64_t j = 0, turn = 0; j < d->n; j++, turn += turn + k < d->n ? k : k - d->n)
        sum += d->x[j] * d->roots[turn];
    return sum;
}

static int32_t *random_order(int64_t count) {
    int32_t *order = SCRATCH(int32_t, count);
    FOR (i, count) {
        const int64_t other = i - between(0, i);
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
    return order;
}

/* ---- Passes ---- */

static double random_scale(void) { return chance(50) ? 0.375 : 1; }

static void check_pass(cvl_pass_kernel kernel, int64_t radix, int64_t span, bool is_last, const void *roots) {
    PICK(blocks, 1, radix > CVL_MAX_RADIX ? 2 : 3, is_last ? 8 : 1);
    PICK(width, 1, 2, 1);
    const bool in_place = !is_last && chance(40);
    const int64_t points = blocks * radix * span, reals = width * lanes;
    const int64_t from_stride = reals + between(0, 2), to_stride = in_place ? from_stride : reals + between(0, 2);
    const buffer from = input((points - 1) * from_stride + reals), twiddles = input(2 * span * (radix - 1));
    const buffer to = in_place ? from : output((points - 1) * to_stride + reals);
    const cvl_radix_pass pass = {(int)radix, random_sign(), span, twiddles.data, roots};
    const cvl_pass_call call = {from.data,
                                to.data,
                                from_stride,
                                is_last ? blocks * to_stride : to_stride,
                                blocks,
                                width,
                                {chance(50) ? from.data : NULL, from_stride},
                                radix * span * from_stride,
                                is_last ? to_stride : radix * span * to_stride,
                                chance(30) ? NULL : random_order(blocks),
                                random_scale()};
    FOR (j, span)
        FOR (k, radix - 1)
            set_pair(twiddles, 2 * (j * (radix - 1) + k), root(pass.sign, j * (k + 1), span * radix));
    const dft d = make_dft(pass.sign, radix);
    KERNEL(kernel, &pass, &call);
    PLAIN
    FOR (block, blocks)
        FOR (j, span)
            for (int64_t lane = 0; lane < reals; lane += 2) {
                const int64_t first = block * radix * span + j, place = call.order ? call.order[block] : block;
                FOR (k, radix)
                    d.x[k] = twin(from, (first + k * span) * from_stride + lane) * (is_last ? call.scale : 1);
                FOR (k, radix)
                    put(to, (is_last ? place + k * blocks : first + k * span) * to_stride + lane,
                        frequency(&d, k) * (k ? twin(twiddles, 2 * (j * (radix - 1) + k - 1)) : 1));
            }
}

CHECK(pass, pass, 4 * CVL_MAX_RADIX) {
    EACH(radix, 1, CVL_MAX_RADIX, 4, 8, 16);
    PICK(span, 1, 4, 8);
    if (kernels->pass[radix])
        check_pass(kernels->pass[radix], radix, span, false, NULL);
}

CHECK(pass, last, 4 * CVL_MAX_RADIX) {
    EACH(radix, 1, CVL_MAX_RADIX, 4, 8, 16);
    if (kernels->last[radix])
        check_pass(kernels->last[radix], radix, 1, true, NULL);
}

CHECK(pass, prime, 24) {
    enum { AT_ONCE = CVL_PRIME_OUTPUTS_AT_ONCE };
    PICK(half, trial == 0 ? CVL_MAX_PRIME_RADIX / 2 : 1, trial == 0 ? CVL_MAX_PRIME_RADIX / 2 : 15, 8, 30);
    PICK(span, 1, half > 15 ? 1 : 3, 4);
    const buffer roots = input(2 * cvl_round_up(half, AT_ONCE) * half);
    FOR (k, half)
        FOR (j, half)
            set_pair(roots, 2 * ((k / AT_ONCE * half + j) * AT_ONCE + k % AT_ONCE),
                     root(1, (j + 1) * (k + 1), 2 * half + 1));
    check_pass(kernels->prime, 2 * half + 1, span, span == 1, roots.data);
}

static cvl_radix_pass make_join(int64_t radix, int64_t span, double scale) {
    const int64_t pairs = lanes / 2, vectors = cvl_ceil_div(span, pairs);
    const buffer twiddles = input(vectors * (radix - 1) * lanes + 1);
    const cvl_radix_pass pass = {(int)radix, random_sign(), span, twiddles.data};
    FOR (v, vectors)
        FOR (i, (radix - 1) * pairs)
            set_pair(twiddles, v * (radix - 1) * lanes + 2 * i,
                     scale * root(pass.sign, (1 + i / pairs) * (cvl_min(v * pairs, span - pairs) + i % pairs),
                                  span * radix));
    return pass;
}

CHECK(pass, join, 6 * CVL_MAX_RADIX) {
    EACH(radix, 1, CVL_MAX_RADIX, 8, 16);
    PICK(span, lanes / 2, 2 * lanes, 32);
    PICK(blocks, 1, 2, 2);
    if (!kernels->join[radix])
        return;
    const double scale = random_scale();
    const cvl_radix_pass pass = make_join(radix, span, scale);
    const int64_t reals = 2 * span * radix, distance = reals + between(0, 2);
    const int32_t *slot = random_order(span);
    const buffer columns = input(blocks * reals), rows = output((blocks - 1) * distance + reals);
    const dft whole = make_dft(pass.sign, span * radix), d = make_dft(pass.sign, radix);
    const cvl_join_call call = {blocks, columns.data, rows.data, reals, distance, scale, slot, columns.data};
    KERNEL(kernels->join[radix], &pass, &call);
    PLAIN
    FOR (block, blocks)
        FOR (k, span) {
            FOR (j, radix)
                d.x[j] = twin(columns, block * reals + 2 * (slot[k] * radix + j)) * whole.roots[j * k];
            FOR (j, radix)
                put(rows, block * distance + 2 * (j * span + k), call.scale * frequency(&d, j));
        }
}

/* ---- Whole rows ---- */

typedef struct rows_case {
    int64_t n, count, from_stride, to_stride;
    convolo_fft_kind kind;
    double scale;
    buffer from, to;
} rows_case;

static rows_case make_rows(convolo_fft_kind kind, int64_t n, int64_t count) {
    const int64_t from = kind == CONVOLO_FFT_R2C ? n : kind == CONVOLO_FFT_C2R ? n + 2 : 2 * n;
    const int64_t to = kind == CONVOLO_FFT_R2C ? n + 2 : kind == CONVOLO_FFT_C2R ? n : 2 * n;
    rows_case c = {n, count, from + between(0, 2), to + between(0, 2), kind, 1};
    c.from = input((count - 1) * c.from_stride + from);
    c.to = output((count - 1) * c.to_stride + to);
    return c;
}

static void plain_rows(const rows_case *c, int sign) {
    const int64_t n = c->n;
    const dft d = make_dft(sign, n);
    PLAIN
    FOR (row, c->count) {
        const int64_t from = row * c->from_stride, to = row * c->to_stride;
        FOR (j, n)
            d.x[j] = c->kind == CONVOLO_FFT_R2C                ? c->from.plain[from + j]
                     : c->kind == CONVOLO_FFT_C2R && j > n / 2 ? conj(twin(c->from, from + 2 * (n - j)))
                                                               : twin(c->from, from + 2 * j);
        FOR (k, c->kind == CONVOLO_FFT_R2C ? n / 2 + 1 : n)
            if (c->kind == CONVOLO_FFT_C2R)
                c->to.plain[to + k] = c->scale * creal(frequency(&d, k));
            else
                put(c->to, to + 2 * k, c->scale * frequency(&d, k));
    }
}

CHECK(pass, whole_rows, 64) {
    EACH(span_quarter, 1, CVL_MAX_WHOLE_SPAN / 4, 2, 4, 8);
    EACH(radix_quarter, 1, CVL_MAX_RADIX / 4, 2, 4);
    PICK(count, 1, span_quarter > 4 ? 1 : 3, 8);
    const cvl_join_kernel kernel = kernels->whole_rows[span_quarter][radix_quarter];
    if (!kernel)
        return;
    rows_case c = make_rows(CONVOLO_FFT_FORWARD, 16 * span_quarter * radix_quarter, count);
    c.scale = random_scale();
    const cvl_radix_pass join = make_join(4 * radix_quarter, 4 * span_quarter, c.scale);
    const buffer work = output(4 * c.n);
    spoil(work, 0, work.count);
    const cvl_join_call call = {count,       c.from.data, c.to.data,          c.from_stride,
                                c.to_stride, c.scale,     .buffer = work.data};
    KERNEL(kernel, &join, &call);
    plain_rows(&c, join.sign);
}

static void check_short_rows(const cvl_short_kernel *by_length, convolo_fft_kind kind, int sign) {
    EACH(n, 1, CVL_MAX_SHORT_ROW, 8, 16, 32);
    PICK(vectors, 1, 2, 8);
    if (!by_length[n])
        return;
    const rows_case c = make_rows(kind, n, vectors * lanes / 2);
    KERNEL(by_length[n], sign, vectors, c.from.data, c.from_stride, c.to.data, c.to_stride);
    plain_rows(&c, sign);
}

CHECK(short, c2c, 4 * CVL_MAX_SHORT_ROW) { check_short_rows(kernels->c2c, CONVOLO_FFT_FORWARD, random_sign()); }
CHECK(short, r2c, 3 * CVL_MAX_SHORT_ROW) { check_short_rows(kernels->r2c, CONVOLO_FFT_R2C, -1); }
CHECK(short, c2r, 3 * CVL_MAX_SHORT_ROW) { check_short_rows(kernels->c2r, CONVOLO_FFT_C2R, 1); }

/* ---- Moves ---- */

static cvl_lane_buffer lane_buffer(int64_t points, buffer *vectors) {
    const int64_t stride = lanes * between(1, 2);
    *vectors = input((points - 1) * stride + lanes);
    return (cvl_lane_buffer){vectors->data, stride, random_order(points)};
}

static void check_move(const cvl_move_kernels *kernels, bool gathers) {
    PICK(points, 1, 2 * lanes, 128);
    PICK(used, 1, lanes / 2, lanes / 2);
    PICK(inner, 0, 2, 0, 1); /* after the parts, the points or the lanes; or the lanes, before the parts */
    const bool only_real = chance(25);
    const int64_t parts = only_real ? 1 : 2;
    const layout l = random_layout(inner == 0   ? (int64_t[]){used, points, parts, 1, 1}
                                   : inner == 1 ? (int64_t[]){points, used, parts, 1, 1}
                                                : (int64_t[]){points, parts, used, 1, 1},
                                   false, GAPS | SPACED | REVERSED);
    const cvl_lane_view view = {points, l.stride[inner == 0], l.stride[inner],
                                only_real ? 0 : l.stride[inner == 2 ? 1 : 2], only_real};
    buffer vectors;
    const cvl_lane_buffer b = lane_buffer(points, &vectors);
    const buffer array = (gathers ? input : output)(l.span);
    if (gathers) {
        hide(vectors, 0, vectors.count);
        KERNEL(kernels->gather, &view, at(array, l.origin), used, &b);
    } else {
        KERNEL(kernels->scatter, &view, at(array, l.origin), used, &b);
    }
    FOR (point, gathers ? points : 0)
        FOR (lane, lanes) /* the unused ones may hold any number */
            vectors.plain[point * b.stride + lane] =
                lane < 2 * used ? 0 : fmin(got(vectors, point * b.stride + lane), 1);
    PLAIN
    FOR (point, points)
        FOR (lane, used)
            FOR (part, parts) {
                double *number = array.plain + l.origin + point * view.point_stride + lane * view.lane_stride +
                                 part * view.imaginary;
                double *buffered = vectors.plain + (gathers ? point : b.slot[point]) * b.stride + 2 * lane + part;
                *(gathers ? buffered : number) = *(gathers ? number : buffered);
            }
}

CHECK(move, gather, 200) { check_move(kernels, true); }
CHECK(move, scatter, 200) { check_move(kernels, false); }

static pair untangling_twiddle(int sign, int64_t k, int64_t half) {
    return (sign < 0 ? -0.5 : 1) * I * root(sign, k, 2 * half);
}

static buffer untangling_twiddles(int sign, int64_t half) {
    const buffer twiddles = input(2 * (half / 2 + 1) + 1);
    FOR (k, half / 2 + 1)
        set_pair(twiddles, 2 * k, untangling_twiddle(sign, k, half));
    allow(8);
    return twiddles;
}

/* Point k, from the half + 1 points of x. Going forward, the last of those is unused. */
static pair untangled(int sign, int64_t half, const pair *x, int64_t k) {
    pair a = x[sign < 0 ? k % half : k], b = conj(x[sign < 0 ? (half - k) % half : half - k]);
    if (sign > 0 && k == 0)
        a = creal(a), b = creal(b);
    return (a + b) * (sign < 0 ? 0.5 : 1) + untangling_twiddle(sign, k, half) * (a - b);
}

CHECK(move, untangle, 30) {
    PICK(half, 1, 12, 128);
    const int sign = random_sign();
    buffer vectors;
    const cvl_lane_buffer b = lane_buffer(half + 1, &vectors);
    const buffer twiddles = untangling_twiddles(sign, half);
    pair *x = SCRATCH(pair, half + 1);
    KERNEL(kernels->untangle, sign, half, twiddles.data, &b);
    for (int64_t lane = 0; lane < lanes; lane += 2) {
        FOR (k, half + 1)
            x[k] = twin(vectors, b.slot[k] * b.stride + lane);
        spoil(vectors, b.slot[half] * b.stride + lane, 2);
        FOR (k, half + (sign < 0))
            put(vectors, b.slot[k] * b.stride + lane, untangled(sign, half, x, k));
    }
}

CHECK(move, untangle_row, 30) {
    PICK(half, lanes, 4 * lanes, 512);
    const int sign = random_sign();
    const buffer from = input(2 * (half + (sign > 0))), to = output(2 * (half + (sign < 0)));
    const buffer twiddles = untangling_twiddles(sign, half);
    KERNEL(kernels->untangle_row, sign, half, twiddles.data, from.data, to.data);
    FOR (k, to.count / 2)
        put(to, 2 * k, untangled(sign, half, (const pair *)from.plain, k));
}

CHECK(move, mirror, 10) {
    PICK(half, 0, 6, 64);
    const int64_t points = 2 * half + 1;
    buffer vectors;
    const cvl_lane_buffer b = lane_buffer(points, &vectors);
    KERNEL(kernels->mirror, points, &b);
    PLAIN
    for (int64_t lane = 0; lane < lanes; lane += 2) {
        vectors.plain[lane + 1] = 0;
        for (int64_t k = 1; k <= half; k++)
            put(vectors, (points - k) * b.stride + lane, conj(twin(vectors, k * b.stride + lane)));
    }
}

CHECK(move, weigh, 40) {
    PICK(points, 1, 9, 128);
    PICK(width, 1, 3, 2);
    const int64_t reals = width * lanes - (width > 1 ? 2 * between(0, lanes / 2 - 1) : 0);
    const int64_t from_stride = reals + between(0, 2), to_stride = reals + between(0, 2);
    const buffer from = input((points - 1) * from_stride + reals), to = output((points - 1) * to_stride + reals);
    const buffer weights = input(2 * points);
    const int32_t *index = chance(30) ? NULL : random_order(points);
    const bool weighs = !chance(30);
    const double scale = random_scale();
    allow(4);
    KERNEL(kernels->weigh, points, width, (cvl_points){from.data, from_stride, reals - lanes}, index,
           weighs ? weights.data : NULL, scale, (cvl_points){to.data, to_stride, reals - lanes});
    PLAIN
    FOR (k, points)
        for (int64_t lane = 0; lane < reals; lane += 2)
            put(to, k * to_stride + lane,
                scale * twin(from, (index ? index[k] : k) * from_stride + lane) * (weighs ? twin(weights, 2 * k) : 1));
}

CHECK(move, multiply, 20) {
    PICK(points, 1, 9, 32);
    PICK(width, 1, 3, 4);
    const int64_t reals = width * lanes, stride = reals + between(0, 2);
    const buffer from = input(points * reals), weights = input((points - 1) * stride + reals + 1),
                 to = output(points * reals);
    const int32_t *index = chance(30) ? NULL : random_order(points);
    allow(4);
    KERNEL(kernels->multiply, points, width, cvl_whole_points(from.data, reals), index,
           cvl_whole_points(weights.data, stride), cvl_whole_points(to.data, reals));
    PLAIN
    FOR (k, points)
        for (int64_t lane = 0; lane < reals; lane += 2)
            put(to, k * reals + lane,
                twin(from, (index ? index[k] : k) * reals + lane) * twin(weights, k * stride + lane));
}

CHECK(move, pick, 10) {
    PICK(count, 1, 40, 1024);
    const buffer from = input(2 * count), to = output(2 * count);
    const int32_t *index = random_order(count);
    KERNEL(kernels->pick, count, from.data, index, to.data);
    PLAIN
    FOR (k, count)
        put(to, 2 * k, twin(from, 2 * (int64_t)index[k]));
}

CHECK(move, add, 10) {
    PICK(count, 1, 40, 64);
    const buffer a = input(count), b = input(count), sum = output(count);
    allow(1);
    KERNEL(kernels->add, count, a.data, b.data, sum.data);
    PLAIN
    FOR (i, count)
        sum.plain[i] = a.plain[i] + b.plain[i];
}

CHECK(move, scale, 20) {
    PICK(rows, 1, 3, 8);
    PICK(reals, 1, 3 * lanes, 64);
    const int64_t distance = reals + between(0, 2);
    const buffer data = input((rows - 1) * distance + reals);
    KERNEL(kernels->scale, rows, reals, distance, -0.5, data.data);
    PLAIN
    FOR (row, rows)
        FOR (i, reals)
            data.plain[row * distance + i] *= -0.5;
}

/* ---- Turns ---- */

typedef struct turn_case {
    cvl_four_step_turn turn;
    int64_t first, count, stride; /* of the vectors of the second step's columns */
    buffer lane_twiddles, twiddles;
} turn_case;

/* The first of the reals that a vector takes from a line. */
static int64_t start_of(int64_t vector, int64_t reals) { return cvl_min(vector * lanes, reals - lanes); }

static turn_case make_turn(bool is_real, bool goes_to_points) {
    PICK(n1, lanes, 3 * lanes, 64);
    PICK(n2, lanes, 3 * lanes, 64);
    PICK(width, 1, 3, 4);
    turn_case c = {{n1, n2, is_real ? n1 / 2 + 1 : n1, width}};
    const int64_t k1_vectors = cvl_ceil_div(2 * c.turn.frequencies, lanes);
    const int64_t vectors = goes_to_points ? cvl_ceil_div(n2, lanes) : k1_vectors;
    c.first = between(0, vectors - 1);
    c.count = vectors - c.first - between(0, vectors - c.first - 1);
    c.stride = c.count * lanes;
    c.turn.panel_stride = ((goes_to_points ? n2 : n1) * width + 1) * lanes;
    c.lane_twiddles = input(n2 * lanes + 1);
    c.twiddles = input(2 * k1_vectors * n2 + 1);
    c.turn.lane_twiddles = c.lane_twiddles.data;
    c.turn.twiddles = c.twiddles.data;
    allow(16);
    return c;
}

static pair turning_twiddle(const turn_case *c, int64_t vector, int64_t lane, int64_t j2) {
    return twin(c->lane_twiddles, j2 * lanes + 2 * lane) * twin(c->twiddles, 2 * (vector * c->turn.n2 + j2));
}

static pair in_panels(const cvl_four_step_turn *t, buffer panels, int64_t point, int64_t vector, int64_t lane) {
    return twin(panels,
                vector / t->width * t->panel_stride + (point * t->width + vector % t->width) * lanes + 2 * lane);
}

static void check_forward_turn(cvl_turn_kernel kernel, bool is_real) {
    const turn_case c = make_turn(is_real, false);
    const cvl_four_step_turn *t = &c.turn;
    const int64_t reals = is_real ? t->n2 : 2 * t->n2, vectors = cvl_ceil_div(reals, lanes);
    const buffer panels = input(cvl_ceil_div(vectors, t->width) * t->panel_stride), to = output(t->n2 * c.stride);
    KERNEL(kernel, t, panels.data, c.first, c.count, cvl_whole_points(to.data, c.stride));
    PLAIN
    FOR (v, vectors)
        FOR (column, is_real ? lanes : lanes / 2)
            FOR (i, c.count * lanes / 2) {
                const int64_t u = c.first + i / (lanes / 2), lane = i % (lanes / 2);
                const int64_t k1 = start_of(u, 2 * t->frequencies) / 2 + lane;
                const int64_t j2 = start_of(v, reals) / (is_real ? 1 : 2) + column;
                pair z = in_panels(t, panels, k1, v, is_real ? column / 2 : column);
                if (is_real) {
                    const pair mirror = conj(in_panels(t, panels, (t->n1 - k1) % t->n1, v, column / 2));
                    z = column % 2 ? -I * (z - mirror) : z + mirror;
                }
                put(to, j2 * c.stride + 2 * i, z * turning_twiddle(&c, u, lane, j2));
            }
}

CHECK(turn, c2c, 20) { check_forward_turn(kernels->c2c, false); }
CHECK(turn, r2c, 20) { check_forward_turn(kernels->r2c, true); }

CHECK(turn, c2r, 20) {
    const turn_case c = make_turn(true, true);
    const cvl_four_step_turn *t = &c.turn;
    const int64_t vectors = cvl_ceil_div(2 * t->frequencies, lanes);
    const buffer panels = input(cvl_ceil_div(vectors, t->width) * t->panel_stride), to = output((t->n1 + 1) * c.stride);
    KERNEL(kernels->c2r, t, panels.data, c.first, c.count, cvl_whole_points(to.data, c.stride));
    PLAIN
    FOR (v, vectors)
        FOR (lane, lanes / 2)
            FOR (i, c.count * lanes / 2) {
                const int64_t k1 = start_of(v, 2 * t->frequencies) / 2 + lane;
                const int64_t j2 = start_of(c.first + 2 * i / lanes, t->n2) + 2 * i % lanes;
                const pair even = in_panels(t, panels, j2, v, lane) * turning_twiddle(&c, v, lane, j2);
                const pair odd = in_panels(t, panels, j2 + 1, v, lane) * turning_twiddle(&c, v, lane, j2 + 1);
                put(to, (t->n1 - k1) * c.stride + 2 * i, conj(even - I * odd));
                put(to, k1 * c.stride + 2 * i, even + I * odd);
            }
}

static void check_folding(const cvl_turn_kernels *kernels, bool folds) {
    const turn_case c = make_turn(true, false);
    const cvl_four_step_turn *t = &c.turn;
    const int64_t n = t->n1 * t->n2;
    const buffer spectrum = (folds ? output : input)(2 * (n / 2 + 1)),
                 points = (folds ? input : output)(t->n2 * c.stride);
    const int32_t *slot = random_order(t->n2);
    if (folds)
        KERNEL(kernels->fold, t, cvl_whole_points(points.data, c.stride), slot, c.first, c.count, spectrum.data);
    else
        KERNEL(kernels->unfold, t, spectrum.data, c.first, c.count, cvl_whole_points(points.data, c.stride));
    PLAIN
    FOR (k2, t->n2)
        FOR (i, c.count * lanes / 2) {
            const int64_t k = start_of(c.first + 2 * i / lanes, 2 * t->frequencies) / 2 + i % (lanes / 2) + t->n1 * k2;
            const bool mirrored = 2 * k2 >= t->n2;
            const int64_t stored = 2 * (mirrored ? n - k : k), buffered = (folds ? slot[k2] : k2) * c.stride + 2 * i;
            const pair value = folds ? twin(points, buffered) : twin(spectrum, stored);
            put(folds ? spectrum : points, folds ? stored : buffered,
                !folds && 2 * k % n == 0 ? creal(value)
                : mirrored               ? conj(value)
                                         : value);
        }
}

CHECK(turn, fold, 20) { check_folding(kernels, true); }
CHECK(turn, unfold, 40) { check_folding(kernels, false); }

/* ---- Twists ---- */

/* Two strands in one array, in any order and direction. Either may be absent. */
static buffer random_strands(buffer (*make)(int64_t), int64_t points, int64_t count, cvl_strand strands[2],
                             int64_t origin[2]) {
    const int64_t inner = between(0, 3),
                  sizes[][3] = {{count, points, 2}, {points, count, 2}, {2, count, points}, {2, points, count}};
    const int point_axis[] = {1, 0, 2, 1}, count_axis[] = {0, 1, 1, 2}, part_axis[] = {2, 2, 0, 0};
    const layout l = random_layout((int64_t[]){sizes[inner][0], sizes[inner][1], sizes[inner][2], 1, 1}, false,
                                   GAPS | SPACED | REVERSED);
    const buffer array = make(l.span);
    const int64_t absent = chance(30) ? between(0, 1) : -1;
    FOR (part, 2) {
        origin[part] = l.origin + part * l.stride[part_axis[inner]];
        strands[part] = (cvl_strand){part == absent ? NULL : at(array, origin[part]), l.stride[point_axis[inner]],
                                     l.stride[count_axis[inner]]};
    }
    return array;
}

CHECK(twist, twist, 300) {
    PICK(points, 1, 2 * lanes + 1, 512);
    PICK(count, 1, chance(50) ? 2 : 2 * lanes, 1);
    const buffer weights = input(2 * points);
    const bool weighs = !chance(60), scales = !chance(60);
    cvl_twist t = {points, count, .weights = {weighs ? weights.data : NULL, weighs ? at(weights, points) : NULL},
                   .scale = {scales ? uniform() : 1, scales ? uniform() : 1}};
    int64_t in[2], out[2];
    const buffer from = random_strands(input, points, count, t.from, in),
                 to = random_strands(output, points, count, t.to, out);
    allow(4);
    KERNEL(kernels->twist, &t);
    PLAIN
    FOR (i, count)
        FOR (k, points) {
            pair z = 0;
            FOR (part, 2)
                z += t.from[part].data
                         ? from.plain[in[part] + k * t.from[part].stride + i * t.from[part].distance] * (part ? I : 1)
                         : 0;
            z *= weighs ? weights.plain[k] + I * weights.plain[points + k] : 1;
            FOR (part, 2)
                if (t.to[part].data)
                    to.plain[out[part] + k * t.to[part].stride + i * t.to[part].distance] =
                        t.scale[part] * (part ? cimag(z) : creal(z));
        }
}

CHECK(twist, multiply, 4 * CVL_MAX_MATRIX) {
    EACH(n, 1, CVL_MAX_MATRIX, 8, 16);
    PICK(count, 1, 2 * lanes + 1, 64);
    const bool in_rows = !chance(50), in_place = chance(30);
    const int64_t stride = in_rows ? 1 : count + between(0, 2), distance = in_rows ? n + between(0, 2) : 1;
    const int64_t span = (n - 1) * stride + (count - 1) * distance + 1, row = cvl_matrix_stride(n, lanes);
    const buffer matrix = input(n * row), from = input(span), to = in_place ? from : output(span);
    double *sums = SCRATCH(double, n);
    allow(2 * (double)n);
    KERNEL(kernels->multiply, n, matrix.data, count, (cvl_strand){from.data, stride, distance},
           (cvl_strand){to.data, stride, distance});
    PLAIN
    FOR (i, count) {
        FOR (k, n) {
            sums[k] = 0;
            FOR (j, n)
                sums[k] += matrix.plain[j * row + k] * from.plain[i * distance + j * stride];
        }
        FOR (k, n)
            to.plain[i * distance + k * stride] = sums[k];
    }
}

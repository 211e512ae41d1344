/* Checks of kernels/transform/. */
#include "kernels/transform/moves.h"
#include "kernels/transform/passes.h"
#include "kernels/transform/short_rows.h"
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

static void check_pass(cvl_pass_kernel kernel, int64_t radix, int64_t span, bool is_last, const void *roots) {
    PICK(blocks, 1, radix > CVL_MAX_RADIX ? 2 : 3, is_last ? 8 : 1);
    PICK(width, 1, 2, 1);
    const bool in_place = !is_last && chance(40);
    const int64_t points = blocks * radix * span, reals = width * lanes;
    const int64_t from_stride = reals + between(0, 2), to_stride = in_place ? from_stride : reals + between(0, 2);
    const buffer from = input((points - 1) * from_stride + reals), twiddles = input(2 * span * (radix - 1));
    const buffer to = in_place ? from : output((points - 1) * to_stride + reals);
    const cvl_pass pass = {(int)radix, random_sign(), blocks, span, twiddles.data, roots};
    const cvl_pass_sides sides = {from_stride,
                                  is_last ? blocks * to_stride : to_stride,
                                  width,
                                  random_order(blocks),
                                  radix * from_stride,
                                  to_stride,
                                  from.data};
    FOR (j, span)
        FOR (k, radix - 1)
            set_pair(twiddles, 2 * (j * (radix - 1) + k), root(pass.sign, j * (k + 1), span * radix));
    const dft d = make_dft(pass.sign, radix);
    KERNEL(kernel, &pass, &sides, from.data, to.data);
    PLAIN
    FOR (block, blocks)
        FOR (j, span)
            for (int64_t lane = 0; lane < reals; lane += 2) {
                const int64_t first = block * radix * span + j;
                FOR (k, radix)
                    d.x[k] = twin(from, (first + k * span) * from_stride + lane);
                FOR (k, radix)
                    put(to, (is_last ? sides.order[block] + k * blocks : first + k * span) * to_stride + lane,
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

static cvl_pass make_join(int64_t radix, int64_t span, int64_t blocks) {
    const int64_t pairs = lanes / 2, vectors = cvl_ceil_div(span, pairs);
    const buffer twiddles = input(vectors * (radix - 1) * lanes + 1);
    const cvl_pass pass = {(int)radix, random_sign(), blocks, span, twiddles.data};
    FOR (v, vectors)
        FOR (i, (radix - 1) * pairs)
            set_pair(twiddles, v * (radix - 1) * lanes + 2 * i,
                     root(pass.sign, (1 + i / pairs) * (cvl_min(v * pairs, span - pairs) + i % pairs), span * radix));
    return pass;
}

CHECK(pass, join, 6 * CVL_MAX_RADIX) {
    EACH(radix, 1, CVL_MAX_RADIX, 8, 16);
    PICK(span, lanes / 2, 2 * lanes, 32);
    PICK(blocks, 1, 2, 2);
    if (!kernels->join[radix])
        return;
    const cvl_pass pass = make_join(radix, span, blocks);
    const int64_t reals = 2 * span * radix, distance = reals + between(0, 2);
    const int32_t *slot = random_order(span);
    const buffer columns = input(blocks * reals), rows = output((blocks - 1) * distance + reals);
    const dft whole = make_dft(pass.sign, span * radix), d = make_dft(pass.sign, radix);
    KERNEL(kernels->join[radix], &pass, columns.data, slot, rows.data, distance, columns.data);
    PLAIN
    FOR (block, blocks)
        FOR (k, span) {
            FOR (j, radix)
                d.x[j] = twin(columns, block * reals + 2 * (slot[k] * radix + j)) * whole.roots[j * k];
            FOR (j, radix)
                put(rows, block * distance + 2 * (j * span + k), frequency(&d, j));
        }
}

/* ---- Whole rows ---- */

typedef struct rows_case {
    int64_t n, count, from_stride, to_stride;
    convolo_fft_kind kind;
    buffer from, to;
} rows_case;

static rows_case make_rows(convolo_fft_kind kind, int64_t n, int64_t count) {
    const int64_t from = kind == CONVOLO_FFT_R2C ? n : kind == CONVOLO_FFT_C2R ? n + 2 : 2 * n;
    const int64_t to = kind == CONVOLO_FFT_R2C ? n + 2 : kind == CONVOLO_FFT_C2R ? n : 2 * n;
    rows_case c = {n, count, from + between(0, 2), to + between(0, 2), kind};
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
                c->to.plain[to + k] = creal(frequency(&d, k));
            else
                put(c->to, to + 2 * k, frequency(&d, k));
    }
}

CHECK(pass, whole_rows, 48) {
    EACH(span_quarter, 1, CVL_MAX_RADIX / 4, 2, 4);
    EACH(radix_quarter, 1, CVL_MAX_RADIX / 4, 2, 4);
    PICK(count, 1, 3, 8);
    const cvl_whole_kernel kernel = kernels->whole_rows[span_quarter][radix_quarter];
    if (!kernel)
        return;
    const cvl_pass join = make_join(4 * radix_quarter, 4 * span_quarter, 1);
    const rows_case c = make_rows(CONVOLO_FFT_FORWARD, join.span * join.radix, count);
    KERNEL(kernel, &join, count, c.from.data, c.from_stride, c.to.data, c.to_stride);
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

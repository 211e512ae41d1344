/* The leaf loops of weight gradients, other than the GEMM. */
#include "kernels/gradient/dots.h"

#include "kernels/dense/register_tile.h"
#include "kernels/io/epilogue.h"

#include <assert.h>

#define MOST_TAPS 8
#define BLOCK 4

/* BLOCK vectors of dy. Where taps are a vector apart, each load of x serves them all. */
CVL_INLINE void correlate_block(int64_t taps, bool slides, const cvl_dots *d, const real *dy, const real *x,
                                vec sum[2][MOST_TAPS]) {
    const int64_t sets = taps <= 4 ? 2 : 1, loads = slides ? taps + BLOCK - 1 : taps;
    vec gradient[BLOCK];
    UNROLL
    for (int64_t i = 0; i < BLOCK; i++)
        gradient[i] = vec_load(dy + i * d->dy_step);
    UNROLL
    for (int64_t k = 0; k < loads; k++, x = opaque(x + d->x_tap)) {
        const vec shared = vec_load(x);
        UNROLL
        for (int64_t i = 0; i < BLOCK; i++) {
            const int64_t tap = slides ? k - i : k;
            if (tap >= 0 && tap < taps)
                sum[i % sets][tap] =
                    vec_fma(gradient[i], slides ? shared : vec_load(x + i * d->step), sum[i % sets][tap]);
        }
    }
}

/* Registers: `taps` sums (twice over, where few would stall on their latency) and a block of dy. */
CVL_INLINE void correlate_taps(int64_t taps, bool slides, cvl_dots d, const real *dy, const real *x, real *sums) {
    vec sum[2][MOST_TAPS];
    UNROLL
    for (int64_t k = 0; k < taps; k++)
        sum[0][k] = sum[1][k] = vec_zero();
    for (; d.rows > 0; d.rows--, dy += d.dy_row, x += d.x_row) {
        const real *from_dy = dy, *from_x = x;
        int64_t left = d.length;
        for (; left >= BLOCK * LANES; left -= BLOCK * LANES) {
            correlate_block(taps, slides, &d, from_dy, from_x, sum);
            from_dy = opaque(from_dy + BLOCK * d.dy_step);
            from_x = opaque(from_x + BLOCK * d.step);
        }
        /* x is masked too: a NaN past the row is in no window. */
        for (; left > 0; left -= LANES, from_dy += d.dy_step, from_x += d.step) {
            const int64_t count = cvl_min(LANES, left);
            const vec gradient = vec_load_first(from_dy, count);
            const real *under_tap = from_x;
            UNROLL
            for (int64_t k = 0; k < taps; k++, under_tap = opaque(under_tap + d.x_tap))
                sum[0][k] = vec_fma(gradient, vec_load_first(under_tap, count), sum[0][k]);
        }
    }
    UNROLL
    for (int64_t k = 0; k < taps; k++)
        vec_store(sums + k * LANES, vec_load(sums + k * LANES) + (sum[0][k] + sum[1][k]));
}

#define DEFINE_PASS(taps, slides)                                                                      \
    static void pass_##taps##_##slides(const cvl_dots *d, const real *dy, const real *x, real *sums) { \
        correlate_taps(taps, slides, *d, dy, x, sums);                                                 \
    }
#define NAME_PASS(taps, slides) pass_##taps##_##slides,
UP_TO_8(DEFINE_PASS, 0)
UP_TO_8(DEFINE_PASS, 1)

static void correlate(const cvl_dots *d, const void *dy, const void *x, void *sums) {
    static __typeof__(pass_1_0) *const of_taps[2][MOST_TAPS] = {{UP_TO_8(NAME_PASS, 0)}, {UP_TO_8(NAME_PASS, 1)}};
    assert(d->rows > 0 && d->length > 0 && d->taps > 0);
    int64_t passes = cvl_ceil_div(d->taps, MOST_TAPS);
    for (int64_t first = 0, taps; first < d->taps; first += taps, passes--) {
        taps = passes <= 1 ? d->taps - first : cvl_ceil_div(d->taps - first, passes);
        of_taps[d->x_tap == d->step][taps - 1](d, dy, (const real *)x + first * d->x_tap, (real *)sums + first * LANES);
    }
}

static void sum_vectors(const void *values, int64_t reals, void *sums) {
    const real *from = values;
    vec sum[BLOCK] = {0};
    int64_t at = 0;
    for (; at + BLOCK * LANES <= reals; at += BLOCK * LANES) {
        UNROLL
        for (int64_t i = 0; i < BLOCK; i++)
            sum[i] += vec_load(from + at + i * LANES);
    }
    for (; at < reals; at += LANES)
        sum[0] += vec_load_first(from + at, cvl_min(LANES, reals - at));
    vec_store(sums, vec_load(sums) + ((sum[0] + sum[1]) + (sum[2] + sum[3])));
}

static void sum_rows(const void *values, int64_t rows, int64_t row, int64_t reals, void *sums) {
    const real *from = values;
    real *to = sums;
    int64_t at = 0;
    for (; at + BLOCK * LANES <= reals; at += BLOCK * LANES) {
        vec sum[BLOCK] = {0};
        for (int64_t r = 0; r < rows; r++) {
            UNROLL
            for (int64_t i = 0; i < BLOCK; i++)
                sum[i] += vec_load(from + r * row + at + i * LANES);
        }
        UNROLL
        for (int64_t i = 0; i < BLOCK; i++)
            vec_store(to + at + i * LANES, vec_load(to + at + i * LANES) + sum[i]);
    }
    for (; at < reals; at += LANES) {
        vec sum = vec_zero();
        for (int64_t r = 0; r < rows; r++)
            sum += vec_load_first(from + r * row + at, cvl_min(LANES, reals - at));
        vec_store(to + at, vec_load(to + at) + sum);
    }
}

static void sum_lanes(const void *vectors, int64_t count, int first, int step, void *to, int64_t to_stride) {
    for (int64_t i = 0; i < count; i++) {
        real sum = 0;
        for (int lane = first; lane < LANES; lane += step)
            sum += ((const real *)vectors)[i * LANES + lane];
        ((real *)to)[i * to_stride] = sum;
    }
}

static void combine(void *to, double first_factor, const void *first, double second_factor, const void *second,
                    int64_t reals) {
    vec a = vec_splat((real)first_factor), b = vec_splat((real)second_factor);
    for (int64_t i = 0; i < reals; i += LANES)
        vec_store((real *)to + i,
                  vec_fma(a, vec_load((const real *)first + i), b * vec_load((const real *)second + i)));
}

static void add_rotated(void *to, const void *first, double factor, const void *second, bool conjugate, int64_t reals) {
    vec rotation = vec_splat_pair((real)-factor, (real)factor), signs = vec_splat_pair(1, conjugate ? -1 : 1);
    for (int64_t i = 0; i < reals; i += LANES) {
        vec sum = first ? vec_load((const real *)first + i) : vec_zero();
        vec_store((real *)to + i, signs * vec_fma(rotation, vec_swap_pairs(vec_load((const real *)second + i)), sum));
    }
}

#define LANE_OF_EITHER(i, part) ((i) / 2 * 2 + (part) + (i) % 2 * LANES)

static void join_parts(void *first, const void *second, int64_t reals) {
    assert(reals % LANES == 0);
    for (int64_t i = 0; i < reals; i += LANES) {
        vec a = vec_load((const real *)first + i), b = vec_load((const real *)second + i);
        vec_store((real *)first + i, VEC_SHUFFLE(a, b, LANE_OF_EITHER, 0) + VEC_SHUFFLE(a, b, LANE_OF_EITHER, 1));
    }
}

#define LANE_PART(i, part) ((i) / 2 * 2 + (part))

static void add_cross_spectrum(void *sums, const void *first, const void *second, int64_t reals) {
    for (int64_t i = 0; i < reals; i += LANES) {
        vec a = vec_load((const real *)first + i), b = vec_load((const real *)second + i);
        vec sum = vec_fma(a, VEC_SHUFFLE(b, b, LANE_PART, 0), vec_load((real *)sums + i));
        vec_store((real *)sums + i,
                  vec_fma(vec_swap_pairs(a) * vec_splat_pair(1, -1), VEC_SHUFFLE(b, b, LANE_PART, 1), sum));
    }
}

const cvl_dot_kernels CVL_VARIANT(cvl_dot_kernels) = {correlate, sum_vectors, sum_rows,   sum_lanes,
                                                      combine,   add_rotated, join_parts, add_cross_spectrum};

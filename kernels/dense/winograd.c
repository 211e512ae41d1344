/* Winograd's three transforms. Each pair of opposite points shares its even and its odd terms. */
#include "kernels/dense/line_loop.h"
#include "kernels/preconditions.h"

#define MAX_LINE CVL_MAX_WINOGRAD_LINE
#define MAX_PAIRS CVL_MAX_WINOGRAD_PAIRS

CVL_INLINE vec splat(double value) { return vec_splat((real)value); }

/* The points come in pairs p and -p, and the pairs in reciprocals p and 1 / p. The polynomial with those four roots is
   x^4 - (p^2 + 1 / p^2) x^2 + 1; for p = 1 it is x^2 - 1. This correlates a line with its coefficients. The compiler
   drops the results that nothing uses. */
CVL_INLINE void apply_roots(int n, int pair, const vec *x, vec *applied) {
    double square = cvl_winograd_point(n, pair) * cvl_winograd_point(n, pair);
    UNROLL
    for (int i = 0; i < MAX_LINE; i++) {
        if (square == 1)
            applied[i] = i + 2 < n ? x[i + 2] - x[i] : vec_zero();
        else
            applied[i] = i + 4 < n ? vec_fnma(splat(square + 1 / square), x[i + 2], x[i] + x[i + 4]) : vec_zero();
    }
}

/* The transform's row for a point holds the polynomial whose roots are all the other points. That is a product of the
   factors above, which the rows share. */
CVL_INLINE void transform_input(int n, const cvl_lines *lines, const real *from, real *to) {
    const int zeros = cvl_winograd_zeros(n), pairs = cvl_winograd_pairs(n);
    vec x[MAX_LINE], others[2][MAX_LINE], ends[MAX_LINE];
    UNROLL
    for (int i = 0; i < n; i++)
        x[i] = others[0][i] = load_next(&from, lines->from_stride);
    if (pairs > 2) {
        apply_roots(n, 2, x, others[0]);
        apply_roots(n, 0, x, others[1]);
    }
    apply_roots(n, 0, others[0], ends);
    if (zeros)
        store_next(&to, lines->to_stride, ends[0]);
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        const vec *rest = others[pair / 2] + zeros;
        double point = cvl_winograd_point(n, pair);
        if (point == 1) {
            store_next(&to, lines->to_stride, rest[1] + rest[0]);
            store_next(&to, lines->to_stride, rest[1] - rest[0]);
            continue;
        }
        vec reciprocal = splat(1 / (point * point));
        vec lower = vec_fnma(reciprocal, rest[0], rest[2]), upper = vec_fnma(reciprocal, rest[1], rest[3]);
        store_next(&to, lines->to_stride, vec_fma(splat(point), lower, upper));
        store_next(&to, lines->to_stride, vec_fnma(splat(point), lower, upper));
    }
    vec_store(to, ends[zeros]);
}

CVL_INLINE void transform_weights(int n, const cvl_lines *lines, const real *from, real *to) {
    ASSERT_IN_CHECKED_BUILDS(lines->kept > 0 && lines->kept < n);
    const int zeros = cvl_winograd_zeros(n), pairs = cvl_winograd_pairs(n);
    vec first = vec_load(from), last = first, sums[MAX_PAIRS][2];
    double power[MAX_PAIRS], all[MAX_PAIRS + 1];
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        sums[pair][0] = sums[pair][1] = vec_zero();
        power[pair] = 1 / cvl_winograd_slope(n, pair);
    }
    UNROLL
    for (int tap = 0; tap < n - 1; tap++) {
        if (tap == lines->kept)
            break;
        last = load_next(&from, lines->from_stride);
        UNROLL
        for (int pair = 0; pair < pairs; pair++) {
            sums[pair][tap % 2] = vec_fma(splat(power[pair]), last, sums[pair][tap % 2]);
            power[pair] *= cvl_winograd_point(n, pair);
        }
    }
    cvl_winograd_product(n, -1, all);
    if (zeros)
        store_next(&to, lines->to_stride, first * splat(1 / all[0]));
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        vec even = sums[pair][0], odd = sums[pair][1];
        store_next(&to, lines->to_stride, even + odd);
        store_next(&to, lines->to_stride, zeros ? even - odd : odd - even);
    }
    vec_store(to, last);
}

CVL_INLINE void transform_output(int n, const cvl_lines *lines, const real *from, real *to, const line_finish *finish) {
    ASSERT_IN_CHECKED_BUILDS(lines->kept > 0 && lines->kept < n);
    const int zeros = cvl_winograd_zeros(n), pairs = cvl_winograd_pairs(n);
    vec at_zero = zeros ? load_next(&from, lines->from_stride) : vec_zero(), parts[MAX_PAIRS][2];
    double power[MAX_PAIRS];
    UNROLL
    for (int pair = 0; pair < pairs; pair++) {
        vec positive = load_next(&from, lines->from_stride), negative = load_next(&from, lines->from_stride);
        parts[pair][0] = positive + negative;
        parts[pair][1] = positive - negative;
        power[pair] = 1;
    }
    vec at_infinity = vec_load(from);
    UNROLL
    for (int j = 0; j < n - 1; j++) {
        /* The last pair's powers are often 1. */
        vec sum = splat(power[pairs - 1]) * parts[pairs - 1][j % 2];
        UNROLL
        for (int pair = 0; pair < pairs; pair++) {
            if (pair < pairs - 1)
                sum = j ? vec_fma(splat(power[pair]), parts[pair][j % 2], sum) : sum + parts[pair][0];
            power[pair] *= cvl_winograd_point(n, pair);
        }
        if (j == 0 && zeros)
            sum += at_zero;
        if (j == lines->kept - 1) {
            store_result(finish, &to, 0, sum + at_infinity);
            break;
        }
        store_result(finish, &to, lines->to_stride, sum);
    }
}

#define EACH_LENGTH(f, body) f(body, 3) f(body, 4) f(body, 5) f(body, 6) f(body, 7) f(body, 8) f(body, 9) f(body, 10)

EACH_LENGTH(DEFINE_LINES, transform_input)
EACH_LENGTH(DEFINE_LINES, transform_weights)
EACH_LENGTH(DEFINE_RESULT_LINES, transform_output)

const cvl_winograd_kernels CVL_VARIANT(cvl_winograd_kernels) = {
    .input = {EACH_LENGTH(NAME_LINES, transform_input)},
    .weights = {EACH_LENGTH(NAME_LINES, transform_weights)},
    .output = {EACH_LENGTH(NAME_LINES, transform_output)},
};

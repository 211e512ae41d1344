/* Fully unrolled Fourier transforms of short lines. The compiler works out their twiddle factors. */
#include "kernels/dense/line_loop.h"

#define MAX_POINTS CVL_MAX_COMPLEX_LINE
#define FULL_TURN 6.28318530717958647692528676655900577

typedef struct point {
    vec re, im;
} point;

CVL_INLINE point plus(point a, point b) { return (point){a.re + b.re, a.im + b.im}; }
CVL_INLINE point minus(point a, point b) { return (point){a.re - b.re, a.im - b.im}; }
CVL_INLINE point exchanged(point a) { return (point){a.im, a.re}; }
CVL_INLINE vec cosine(int k, int n, double scale) {
    return vec_splat((real)(scale * __builtin_cos(FULL_TURN * k / n)));
}
CVL_INLINE vec sine(int k, int n, double scale) { return vec_splat((real)(scale * __builtin_sin(FULL_TURN * k / n))); }

/* a * (c - i s) */
CVL_INLINE point turned(point a, vec c, vec s) {
    return (point){vec_fma(a.im, s, a.re * c), vec_fnma(a.re, s, a.im * c)};
}

/* a * exp(-2 pi i k / n) */
CVL_INLINE point twiddled(point a, int k, int n) {
    if (k == 0)
        return a;
    return 4 * k == n ? (point){a.im, -a.re} : turned(a, cosine(k, n, 1), sine(k, n, 1));
}

CVL_INLINE void radix_3(point *z) {
    point sum = plus(z[1], z[2]), difference = minus(z[1], z[2]);
    vec half = vec_splat((real)0.5), height = sine(1, 3, 1);
    point middle = {vec_fnma(half, sum.re, z[0].re), vec_fnma(half, sum.im, z[0].im)};
    z[0] = plus(z[0], sum);
    z[1] = (point){vec_fma(height, difference.im, middle.re), vec_fnma(height, difference.re, middle.im)};
    z[2] = (point){vec_fnma(height, difference.im, middle.re), vec_fma(height, difference.re, middle.im)};
}

/* Of z[0], z[stride], z[2 stride] and z[3 stride]. */
CVL_INLINE void radix_4(point *z, int64_t stride) {
    point a = plus(z[0], z[2 * stride]), b = minus(z[0], z[2 * stride]);
    point c = plus(z[stride], z[3 * stride]), d = minus(z[stride], z[3 * stride]);
    z[0] = plus(a, c);
    z[stride] = (point){b.re + d.im, b.im - d.re};
    z[2 * stride] = minus(a, c);
    z[3 * stride] = (point){b.re - d.im, b.im + d.re};
}

CVL_INLINE void radix_8(point *z) {
    radix_4(z, 2);
    radix_4(z + 1, 2);
    point even[4] = {z[0], z[2], z[4], z[6]};
    point odd[4] = {z[1], twiddled(z[3], 1, 8), twiddled(z[5], 2, 8), twiddled(z[7], 3, 8)};
    UNROLL
    for (int k = 0; k < 4; k++) {
        z[k] = plus(even[k], odd[k]);
        z[k + 4] = minus(even[k], odd[k]);
    }
}

CVL_INLINE void small_transform(int n, point *z) {
    if (n == 2) {
        point sum = plus(z[0], z[1]);
        z[1] = minus(z[0], z[1]);
        z[0] = sum;
    } else if (n == 3) {
        radix_3(z);
    } else if (n == 4) {
        radix_4(z, 1);
    } else if (n == 8) {
        radix_8(z);
    }
}

/* Cooley and Tukey's two steps: `columns` transforms of `rows` points, then the other way round. */
CVL_INLINE void transform(int n, point *z) {
    const int rows = n == 6 || n == 24 ? 3 : 4, columns = n / rows;
    point grid[4][8];
    UNROLL
    for (int c = 0; c < columns; c++) {
        point column[4];
        UNROLL
        for (int r = 0; r < rows; r++)
            column[r] = z[r * columns + c];
        small_transform(rows, column);
        UNROLL
        for (int r = 0; r < rows; r++)
            grid[r][c] = twiddled(column[r], r * c, n);
    }
    UNROLL
    for (int r = 0; r < rows; r++) {
        small_transform(columns, grid[r]);
        UNROLL
        for (int c = 0; c < columns; c++)
            z[c * rows + r] = grid[r][c];
    }
}

CVL_INLINE void complex_forward(int n, const cvl_lines *lines, const real *from, real *to) {
    point z[MAX_POINTS];
    UNROLL
    for (int i = 0; i < n; i++) {
        z[i].im = vec_load(from + lines->imaginary);
        z[i].re = load_next(&from, lines->from_stride);
    }
    transform(n, z);
    UNROLL
    for (int i = 0; i < n; i++) {
        vec_store(to + lines->imaginary, z[i].im);
        store_next(&to, lines->to_stride, z[i].re);
    }
}

CVL_INLINE void load_pairs(int count, const cvl_lines *lines, const real *from, point *z) {
    UNROLL
    for (int i = 0; i < count; i++) {
        z[i].re = load_next(&from, lines->from_stride);
        z[i].im = load_next(&from, lines->from_stride);
    }
}

/* The even and the odd samples make one complex line of half the length, whose spectrum is then taken apart. */
CVL_INLINE void real_forward(int n, const cvl_lines *lines, const real *from, real *to) {
    const int half = n / 2;
    point z[MAX_POINTS];
    load_pairs(half, lines, from, z);
    transform(half, z);
    z[0] = (point){z[0].re + z[0].im, z[0].re - z[0].im};
    z[half / 2].im = -z[half / 2].im;
    UNROLL
    for (int k = 1; k < half / 2; k++) {
        point a = z[k], b = z[half - k], even = {a.re + b.re, a.im - b.im};
        point odd = turned((point){a.im + b.im, b.re - a.re}, cosine(k, n, 0.5), sine(k, n, 0.5));
        vec mean = vec_splat((real)0.5);
        z[k] = (point){vec_fma(mean, even.re, odd.re), vec_fma(mean, even.im, odd.im)};
        z[half - k] = (point){vec_fma(mean, even.re, -odd.re), vec_fnma(mean, even.im, odd.im)};
    }
    UNROLL
    for (int i = 0; i < half; i++) {
        store_next(&to, lines->to_stride, z[i].re);
        store_next(&to, lines->to_stride, z[i].im);
    }
}

CVL_INLINE void real_inverse(int n, const cvl_lines *lines, const real *from, real *to) {
    const int half = n / 2;
    point z[MAX_POINTS];
    load_pairs(half, lines, from, z);
    z[0] = exchanged((point){z[0].re + z[0].im, z[0].re - z[0].im});
    z[half / 2] = exchanged((point){z[half / 2].re * 2, z[half / 2].im * -2});
    UNROLL
    for (int k = 1; k < half / 2; k++) {
        point a = z[k], b = z[half - k], even = {a.re + b.re, a.im - b.im};
        point odd = turned((point){a.re - b.re, a.im + b.im}, cosine(k, n, 1), sine(k, n, -1));
        z[k] = exchanged((point){even.re - odd.im, even.im + odd.re});
        z[half - k] = exchanged((point){even.re + odd.im, odd.re - even.im});
    }
    transform(half, z);
    UNROLL
    for (int i = 0; i < n - 1; i++) {
        if (i == lines->kept)
            break;
        store_next(&to, lines->to_stride, i % 2 ? z[i / 2].re : z[i / 2].im);
    }
}

#define EACH_COMPLEX_LENGTH(f, body) f(body, 8) f(body, 12) f(body, 16) f(body, 24) f(body, 32)
#define EACH_REAL_LENGTH(f, body) EACH_COMPLEX_LENGTH(f, body) f(body, 48) f(body, 64)

EACH_COMPLEX_LENGTH(DEFINE_LINES, complex_forward)
EACH_REAL_LENGTH(DEFINE_LINES, real_forward)
EACH_REAL_LENGTH(DEFINE_LINES, real_inverse)

const cvl_fourier_kernels CVL_VARIANT(cvl_fourier_kernels) = {
    .real_forward = {EACH_REAL_LENGTH(NAME_LINES, real_forward)},
    .real_inverse = {EACH_REAL_LENGTH(NAME_LINES, real_inverse)},
    .complex_forward = {EACH_COMPLEX_LENGTH(NAME_LINES, complex_forward)},
};

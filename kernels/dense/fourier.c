/* Fully unrolled Fourier transforms of short lines. The compiler works out their twiddle factors. */
#include "kernels/butterflies.h"
#include "kernels/dense/line_loop.h"
#include "kernels/preconditions.h"

#define MAX_POINTS CVL_MAX_COMPLEX_LINE

/* a * scale * exp(-2 pi i k / n) */
CVL_INLINE cvec turned(cvec a, int k, int n, real scale) {
    return cvec_multiply(a, cvec_splat(scale * cos_of_turn(k, n), -scale * sin_of_turn(k, n)));
}

CVL_INLINE void complex_forward(int n, const cvl_lines *lines, const real *from, real *to) {
    cvec z[MAX_POINTS];
    UNROLL
    for (int i = 0; i < n; i++) {
        z[i].im = vec_load(from + lines->imaginary);
        z[i].re = load_next(&from, lines->from_stride);
    }
    dft(z, n);
    UNROLL
    for (int i = 0; i < n; i++) {
        vec_store(to + lines->imaginary, z[i].im);
        store_next(&to, lines->to_stride, z[i].re);
    }
}

CVL_INLINE void load_pairs(int count, const cvl_lines *lines, const real *from, cvec *z) {
    UNROLL
    for (int i = 0; i < count; i++) {
        z[i].re = load_next(&from, lines->from_stride);
        z[i].im = load_next(&from, lines->from_stride);
    }
}

/* The even and the odd samples make one complex line of half the length, whose spectrum is then taken apart. */
CVL_INLINE void real_forward(int n, const cvl_lines *lines, const real *from, real *to) {
    const int half = n / 2;
    cvec z[MAX_POINTS];
    load_pairs(half, lines, from, z);
    dft(z, half);
    z[0] = (cvec){z[0].re + z[0].im, z[0].re - z[0].im};
    z[half / 2].im = -z[half / 2].im;
    UNROLL
    for (int k = 1; k < half / 2; k++) {
        cvec a = z[k], b = z[half - k], even = {a.re + b.re, a.im - b.im};
        cvec odd = turned((cvec){a.im + b.im, b.re - a.re}, k, n, (real)0.5);
        vec mean = vec_splat((real)0.5);
        z[k] = (cvec){vec_fma(mean, even.re, odd.re), vec_fma(mean, even.im, odd.im)};
        z[half - k] = (cvec){vec_fma(mean, even.re, -odd.re), vec_fnma(mean, even.im, odd.im)};
    }
    UNROLL
    for (int i = 0; i < half; i++) {
        store_next(&to, lines->to_stride, z[i].re);
        store_next(&to, lines->to_stride, z[i].im);
    }
}

CVL_INLINE void real_inverse(int n, const cvl_lines *lines, const real *from, real *to, const line_finish *finish) {
    ASSERT_IN_CHECKED_BUILDS(lines->kept > 0 && lines->kept < n);
    const int half = n / 2;
    cvec z[MAX_POINTS];
    load_pairs(half, lines, from, z);
    z[0] = cvec_exchange((cvec){z[0].re + z[0].im, z[0].re - z[0].im});
    z[half / 2] = cvec_exchange((cvec){z[half / 2].re * 2, z[half / 2].im * -2});
    UNROLL
    for (int k = 1; k < half / 2; k++) {
        cvec a = z[k], b = z[half - k], even = {a.re + b.re, a.im - b.im};
        cvec odd = turned((cvec){a.re - b.re, a.im + b.im}, -k, n, 1);
        z[k] = cvec_exchange((cvec){even.re - odd.im, even.im + odd.re});
        z[half - k] = cvec_exchange((cvec){even.re + odd.im, odd.re - even.im});
    }
    dft(z, half);
    UNROLL
    for (int i = 0; i < n - 1; i++) {
        if (i == lines->kept)
            break;
        store_result(finish, &to, lines->to_stride, i % 2 ? z[i / 2].re : z[i / 2].im);
    }
}

#define EACH_COMPLEX_LENGTH(f, body) f(body, 8) f(body, 12) f(body, 16) f(body, 24) f(body, 32)
#define EACH_REAL_LENGTH(f, body) EACH_COMPLEX_LENGTH(f, body) f(body, 48) f(body, 64)

EACH_COMPLEX_LENGTH(DEFINE_LINES, complex_forward)
EACH_REAL_LENGTH(DEFINE_LINES, real_forward)
EACH_REAL_LENGTH(DEFINE_RESULT_LINES, real_inverse)

const cvl_fourier_kernels CVL_VARIANT(cvl_fourier_kernels) = {
    .real_forward = {EACH_REAL_LENGTH(NAME_LINES, real_forward)},
    .real_inverse = {EACH_REAL_LENGTH(NAME_LINES, real_inverse)},
    .complex_forward = {EACH_COMPLEX_LENGTH(NAME_LINES, complex_forward)},
};

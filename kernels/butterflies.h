/* Small forward DFTs on complex vectors, one transform in each lane, in natural order on both sides.

   The inverse is the same code on exchanged real and imaginary parts: see cvec_exchange. */
#ifndef CVL_KERNELS_BUTTERFLIES_H
#define CVL_KERNELS_BUTTERFLIES_H

#include "kernels/vector.h"

#define MAX_RADIX 16

typedef struct cvec {
    vec re, im;
} cvec;

CVL_INLINE cvec cvec_add(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
CVL_INLINE cvec cvec_subtract(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
CVL_INLINE cvec cvec_splat(real re, real im) { return (cvec){vec_splat(re), vec_splat(im)}; }

/* Each part is used twice, and x86 compilers would load it for each use, which makes loads the bottleneck. */
CVL_INLINE cvec cvec_in_registers(cvec a) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    __asm__("" : "+v"(a.re), "+v"(a.im));
#endif
    return a;
}

/* i times the conjugate. The inverse DFT is exchange(dft(exchange(a))), and exchange(a) * b is exchange(a * conj b). */
CVL_INLINE cvec cvec_exchange(cvec a) { return (cvec){a.im, a.re}; }

CVL_INLINE cvec cvec_multiply(cvec a, cvec b) {
    return (cvec){vec_fnma(a.im, b.im, a.re * b.re), vec_fma(a.re, b.im, a.im * b.re)};
}

/* factor * a + sum */
CVL_INLINE cvec cvec_scale_add(real factor, cvec a, cvec sum) {
    return (cvec){vec_fma(vec_splat(factor), a.re, sum.re), vec_fma(vec_splat(factor), a.im, sum.im)};
}

/* For constant arguments, which the compiler folds. */
CVL_INLINE real cos_of_turn(int k, int n) { return (real)__builtin_cos(6.283185307179586476925 * k / n); }
CVL_INLINE real sin_of_turn(int k, int n) { return (real)__builtin_sin(6.283185307179586476925 * k / n); }

/* a * exp(-2 pi i k / n), for constant k < n. */
CVL_INLINE cvec cvec_rotate(cvec a, int k, int n) {
    if (k == 0)
        return a;
    if (4 * k == n)
        return (cvec){a.im, -a.re};
    if (8 * k == n || 8 * k == 3 * n) {
        vec root_half = vec_splat(cos_of_turn(1, 8)), scaled = a.im * root_half;
        cvec eighth = {vec_fma(a.re, root_half, scaled), vec_fnma(a.re, root_half, scaled)};
        return 8 * k == n ? eighth : (cvec){eighth.im, -eighth.re};
    }
    return cvec_multiply(a, cvec_splat(cos_of_turn(k, n), -sin_of_turn(k, n)));
}

CVL_INLINE void dft_2(cvec v[2]) {
    cvec sum = cvec_add(v[0], v[1]);
    v[1] = cvec_subtract(v[0], v[1]);
    v[0] = sum;
}

CVL_INLINE void dft_4(cvec v[4]) {
    cvec even_sum = cvec_add(v[0], v[2]), even = cvec_subtract(v[0], v[2]);
    cvec odd_sum = cvec_add(v[1], v[3]), odd = cvec_subtract(v[1], v[3]);
    v[0] = cvec_add(even_sum, odd_sum);
    v[2] = cvec_subtract(even_sum, odd_sum);
    v[1] = (cvec){even.re + odd.im, even.im - odd.re};
    v[3] = (cvec){even.re - odd.im, even.im + odd.re};
}

CVL_INLINE void dft_8(cvec v[]) {
    cvec even[4], odd[4];
    UNROLL
    for (int i = 0; i < 4; i++) {
        even[i] = cvec_add(v[i], v[i + 4]);
        odd[i] = cvec_rotate(cvec_subtract(v[i], v[i + 4]), i, 8);
    }
    dft_4(even);
    dft_4(odd);
    UNROLL
    for (int k = 0; k < 8; k++)
        v[k] = k % 2 ? odd[k / 2] : even[k / 2];
}

/* Outputs k and n - k share a cosine sum over the inputs' sums and a sine sum over their differences. */
CVL_INLINE void dft_odd(cvec v[], const int n) {
    cvec first = v[0], sums[4], differences[4];
    UNROLL
    for (int j = 1; j <= n / 2; j++) {
        sums[j] = cvec_add(v[j], v[n - j]);
        differences[j] = cvec_subtract(v[j], v[n - j]);
        v[0] = cvec_add(v[0], sums[j]);
    }
    UNROLL
    for (int k = 1; k <= n / 2; k++) {
        /* The first sine is factored out, and comes back in the last multiply-add. */
        cvec cosines = cvec_scale_add(cos_of_turn(k, n), sums[1], first), sines = differences[1];
        UNROLL
        for (int j = 2; j <= n / 2; j++) {
            cosines = cvec_scale_add(cos_of_turn(j * k % n, n), sums[j], cosines);
            sines = cvec_scale_add(sin_of_turn(j * k % n, n) / sin_of_turn(k, n), differences[j], sines);
        }
        vec sine = vec_splat(sin_of_turn(k, n));
        v[k] = (cvec){vec_fma(sine, sines.im, cosines.re), vec_fnma(sine, sines.re, cosines.im)};
        v[n - k] = (cvec){vec_fnma(sine, sines.im, cosines.re), vec_fma(sine, sines.re, cosines.im)};
    }
}

CVL_INLINE void dft_unfactored(cvec v[], const int n) {
    if (n == 2)
        dft_2(v);
    else if (n == 4)
        dft_4(v);
    else if (n == 8)
        dft_8(v);
    else
        dft_odd(v, n);
}

/* Length rows * columns. Coprime factors take Good's index map, which needs no rotations between the two steps. */
CVL_INLINE void dft_factored(cvec v[], const int rows, const int columns, const bool coprime) {
    const int n = rows * columns;
    cvec grid[4][8];
    UNROLL
    for (int c = 0; c < columns; c++) {
        cvec column[4];
        UNROLL
        for (int r = 0; r < rows; r++)
            column[r] = v[(r * columns + (coprime ? c * rows : c)) % n];
        dft_unfactored(column, rows);
        UNROLL
        for (int r = 0; r < rows; r++)
            grid[r][c] = coprime ? column[r] : cvec_rotate(column[r], r * c, n);
    }
    UNROLL
    for (int r = 0; r < rows; r++)
        dft_unfactored(grid[r], columns);
    UNROLL
    for (int k = 0; k < n; k++)
        v[k] = grid[k % rows][coprime ? k % columns : k / rows];
}

/* v[k] = sum of v[j] * exp(-2 pi i j k / n), for a constant n of 2 to 10, 12, 16, 24 or 32. */
CVL_INLINE void dft(cvec v[], const int n) {
    if (n == 6 || n == 10)
        dft_factored(v, 2, n / 2, true);
    else if (n == 12)
        dft_factored(v, 4, 3, true);
    else if (n == 24)
        dft_factored(v, 3, 8, true);
    else if (n == 16)
        dft_factored(v, 4, 4, false);
    else if (n == 32)
        dft_factored(v, 4, 8, false);
    else if (n == 9)
        dft_factored(v, 3, 3, false);
    else
        dft_unfactored(v, n);
}

#endif

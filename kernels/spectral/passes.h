/* What the lane FFT's passes share. */
#ifndef CVL_KERNELS_SPECTRAL_PASSES_H
#define CVL_KERNELS_SPECTRAL_PASSES_H

#include "kernels/butterflies.h"
#include "kernels/io/prefetch.h"

// clang-format off
#define EACH_RADIX(f, a) f(a, 2) f(a, 3) f(a, 4) f(a, 5) f(a, 6) f(a, 7) f(a, 8) f(a, 9) f(a, 10) f(a, 12)
// clang-format on

/* Prefetches what is due for this many points: a list's pace counts sixteenths of a cache line for each. */
CVL_INLINE void prefetch_for(cvl_prefetch_list *ahead, int points) {
    cvl_prefetch_lines(ahead, (points * ahead->pace + 15) >> 4);
}

/* A broadcast into an AVX-512 register takes an arithmetic slot, and one that is an instruction's operand does not.
   Compilers make it an operand only if it has a single use, so the second use goes through a disguised pointer. */
CVL_INLINE void apply_twiddles(cvec v[], const int radix, const real *twiddles) {
    const real *again = twiddles;
#ifdef CVL_FOR_AVX512
    __asm__ volatile("" : "+r"(twiddles), "+r"(again));
#endif
    UNROLL
    for (int j = 1; j < radix; j++) {
        cvec a = v[j], w = cvec_splat(twiddles[2 * j - 2], twiddles[2 * j - 1]);
        cvec same = cvec_splat(again[2 * j - 2], again[2 * j - 1]);
        v[j] = (cvec){vec_fnma(a.im, w.im, a.re * w.re), vec_fma(a.re, same.im, a.im * same.re)};
    }
}

#endif

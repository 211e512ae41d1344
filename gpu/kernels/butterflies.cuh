/* Transforms of 2 to 16 points in registers. The forward ones leave their result in bit-reversed order, and the
   inverse ones expect it, so that a convolution never reorders anything. */
#ifndef CVL_GPU_KERNELS_BUTTERFLIES_CUH
#define CVL_GPU_KERNELS_BUTTERFLIES_CUH

#include "gpu/kernels/numbers.cuh"

/* a * exp(-+ 2 pi i k / 16), for a constant k below 8. */
template <bool INVERSE, typename R> DEVICE Complex<R> rotate(Complex<R> a, int k) {
    const R cosines[] = {1, (R)0.92387953251128675613, (R)0.70710678118654752440, (R)0.38268343236508977173};
    if (k >= 4)
        a = INVERSE ? Complex<R>{-a.im, a.re} : Complex<R>{a.im, -a.re};
    k %= 4;
    return k == 0 ? a : a * Complex<R>{cosines[k], INVERSE ? cosines[4 - k] : -cosines[4 - k]};
}

template <int BITS, bool INVERSE, typename R> DEVICE void butterflies(Complex<R> (&v)[1 << BITS]) {
    UNROLL
    for (int stage = 0; stage < BITS; stage++) {
        int half = 1 << (INVERSE ? stage : BITS - 1 - stage);
        UNROLL
        for (int i = 0; i < 1 << BITS; i++) {
            if (i & half)
                continue;
            int k = (i & (half - 1)) * (8 / half);
            Complex<R> a = v[i], b = INVERSE ? rotate<true>(v[i | half], k) : v[i | half];
            v[i] = a + b;
            v[i | half] = INVERSE ? a - b : rotate<false>(a - b, k);
        }
    }
}

/* exp(pi i t) */
DEVICE c64 half_turns(float t) {
    c64 w;
    sincospif(t, &w.im, &w.re);
    return w;
}
DEVICE c128 half_turns(double t) {
    c128 w;
    sincospi(t, &w.im, &w.re);
    return w;
}

template <int BITS> DEVICE int bit_reversed(int i) {
    return ((i & 1) << 3 | (i & 2) << 1 | (i & 4) >> 1 | (i & 8) >> 3) >> (4 - BITS);
}

/* Multiplies frequency k by w^k. Each power is the product of two of about half its order, to keep round-off low. */
template <int BITS, typename R> DEVICE void twiddle(Complex<R> (&v)[1 << BITS], Complex<R> w) {
    Complex<R> powers[1 << BITS];
    UNROLL
    for (int k = 1; k < 1 << BITS; k++) {
        powers[k] = k == 1 ? w : powers[k / 2] * powers[k - k / 2];
        v[bit_reversed<BITS>(k)] = v[bit_reversed<BITS>(k)] * powers[k];
    }
}

#endif

/* Each loop is bound by one resource, in the way that the real kernels are. */
#include "kernels/rates.h"

#include "kernels/butterflies.h"

/* Enough independent sums to hide the latency, in 16 registers. */
enum { CHAINS = 12, LEGS = 4 };

static void store_total(real *to, const vec sums[CHAINS]) {
    vec total = vec_zero();
    UNROLL
    for (int i = 0; i < CHAINS; i++)
        total += sums[i];
    vec_store(to, total);
}

static int64_t multiply_add(void *to, const void *from, int64_t bytes) {
    const vec factor = vec_load(from);
    vec sums[CHAINS];
    UNROLL
    for (int i = 0; i < CHAINS; i++)
        sums[i] = vec_load((const real *)from + (int64_t)i * LANES);
    for (int64_t step = 0; step < bytes / 8; step++) {
        UNROLL
        for (int i = 0; i < CHAINS; i++)
            sums[i] = vec_fma(factor, factor, sums[i]);
    }
    store_total(to, sums);
    return bytes / 8 * CHAINS;
}

static int64_t butterfly(void *to, const void *from, int64_t bytes) {
    const real *in = from;
    const int64_t leg = bytes / REAL_BYTES / LEGS;
    const cvec twiddle = {vec_load(in), vec_load(in + LANES)};
    for (int64_t at = 0; at < leg; at += 2 * (int64_t)LANES) {
        cvec v[LEGS];
        UNROLL
        for (int i = 0; i < LEGS; i++)
            v[i] = cvec_in_registers((cvec){vec_load(in + i * leg + at), vec_load(in + i * leg + at + LANES)});
        dft_4(v);
        UNROLL
        for (int i = 0; i < LEGS; i++)
            v[i] = i ? cvec_multiply(v[i], twiddle) : v[i];
        dft_4(v);
        UNROLL
        for (int i = 0; i < LEGS; i++) {
            vec_store((real *)to + i * leg + at, v[i].re);
            vec_store((real *)to + i * leg + at + LANES, v[i].im);
        }
    }
    return bytes / VECTOR_BYTES;
}

static int64_t load(void *to, const void *from, int64_t bytes) {
    vec sums[CHAINS] = {0};
    for (int64_t at = 0; at < bytes / REAL_BYTES; at += LANES) {
        UNROLL
        for (int i = 0; i < CHAINS; i++)
            sums[i] += vec_load((const real *)from + at + (int64_t)i * (LANES + 1));
    }
    store_total(to, sums);
    return bytes / VECTOR_BYTES * CHAINS;
}

/* Adding keeps the compiler from calling memcpy, whose ways differ from size to size. */
CVL_INLINE void move_vectors(real *to, const real *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes / REAL_BYTES; at += 4 * (int64_t)LANES) {
        UNROLL
        for (int64_t i = 0; i < 4; i++)
            vec_store(to + at + i * LANES, vec_load(from + at + i * LANES) + vec_zero());
    }
}

static int64_t copy(void *to, const void *from, int64_t bytes) {
    move_vectors(to, (const real *)from + 1, bytes);
    return bytes / VECTOR_BYTES;
}

static int64_t stream(void *to, const void *from, int64_t bytes) {
    move_vectors(to, from, bytes);
    return 2 * bytes / 64;
}

static int64_t shuffle(void *to, const void *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes / REAL_BYTES; at += (int64_t)LANES * LANES) {
        vec rows[LANES];
        UNROLL
        for (int i = 0; i < LANES; i++)
            rows[i] = vec_load((const real *)from + at + (int64_t)i * LANES);
        vec_transpose(rows);
        UNROLL
        for (int i = 0; i < LANES; i++)
            vec_store((real *)to + at + (int64_t)i * LANES, rows[i]);
    }
    return bytes / VECTOR_BYTES;
}

static int64_t pick(void *to, const void *from, int64_t bytes) {
    for (int64_t at = 0; at < bytes / REAL_BYTES; at += 8) {
        UNROLL
        for (int i = 0; i < 8; i++)
            ((volatile real *)to)[at + i] = ((const volatile real *)from)[at + 7 - i];
    }
    return bytes / REAL_BYTES;
}

/* What a kernel's caller does for each row: a few products, a clamp and a call. That counts as eight steps. */
static __attribute__((noinline)) int64_t locate(const volatile int32_t *strides, int64_t row) {
    return cvl_clamp(row * strides[0] + (row >> 3) * strides[1] + (row & 7) * strides[2], strides[3], row);
}

static int64_t step(void *to, const void *from, int64_t bytes) {
    for (int64_t row = 0; row < bytes / 4; row++)
        ((int32_t *)to)[row] = (int32_t)locate(from, row);
    return 2 * bytes;
}

const cvl_rate_kernels CVL_VARIANT(cvl_rate_kernels) = {multiply_add, butterfly, load, copy,
                                                        shuffle,      pick,      step, stream};

/* Shuffles and fills that prepare the filter kernels' input. */
#include "kernels/filter/staging.h"

#include "kernels/vector.h"

enum { MAX_HALVED_PHASES = 8 };

/* A power of two of phases takes one shuffle a vector for each halving. */
CVL_INLINE void deinterleave_by_halving(int phases, const real *from, int64_t count, real *to, int64_t phase_stride) {
    for (int64_t i = 0; i < count; i += LANES) {
        vec v[MAX_HALVED_PHASES], halved[MAX_HALVED_PHASES];
        UNROLL
        for (int p = 0; p < phases; p++)
            v[p] = vec_load(from + i * phases + (ptrdiff_t)p * LANES);
        UNROLL
        for (int round = 0; round < __builtin_ctz(phases); round++) {
            UNROLL
            for (int p = 0; p < phases; p += 2) {
                halved[p / 2] = vec_evens(v[p], v[p + 1]);
                halved[(p + phases) / 2] = vec_odds(v[p], v[p + 1]);
            }
            UNROLL
            for (int p = 0; p < phases; p++)
                v[p] = halved[p];
        }
        UNROLL
        for (int p = 0; p < phases; p++)
            vec_store(to + p * phase_stride + i, v[p]);
    }
}

/* Keeps the first `kept` rows of a transposed square. Shuffles that feed only the other rows are compiled away. */
CVL_INLINE void transpose_phases(int kept, const real *from, int64_t phases, int64_t wanted, real *to,
                                 int64_t phase_stride) {
    vec v[LANES];
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        v[lane] = vec_load(from + lane * phases);
    vec_transpose(v);
    UNROLL
    for (int p = 0; p < kept; p++)
        if (p < wanted)
            vec_store(to + p * phase_stride, v[p]);
}

static void deinterleave_by_transposing(const real *from, int64_t phases, int64_t count, real *to,
                                        int64_t phase_stride) {
    for (int64_t i = 0; i < count; i += LANES)
        for (int64_t p = 0; p < phases; p += LANES) {
            const real *square = from + i * phases + p;
            if (phases - p <= LANES / 4)
                transpose_phases(LANES / 4, square, phases, phases - p, to + p * phase_stride + i, phase_stride);
            else
                transpose_phases(LANES, square, phases, phases - p, to + p * phase_stride + i, phase_stride);
        }
}

static void deinterleave(const void *from, int64_t phases, int64_t count, void *to, int64_t phase_stride) {
    if (phases == 2)
        deinterleave_by_halving(2, from, count, to, phase_stride);
    else if (phases == 4)
        deinterleave_by_halving(4, from, count, to, phase_stride);
    else if (phases == MAX_HALVED_PHASES)
        deinterleave_by_halving(MAX_HALVED_PHASES, from, count, to, phase_stride);
    else
        deinterleave_by_transposing(from, phases, count, to, phase_stride);
}

static void times_i(const void *from, int64_t count, void *to) {
    vec_bits real_signs = (vec_bits)vec_zip_low(vec_splat(-(real)0), vec_zero());
    for (int64_t i = 0; i < count; i += LANES)
        vec_store((real *)to + i, (vec)((vec_bits)vec_swap_pairs(vec_load((const real *)from + i)) ^ real_signs));
}

static void clear_ends(void *rows, int64_t count, int64_t pitch, int64_t first, int64_t end) {
    for (int64_t i = first / LANES * LANES; i < end; i += LANES)
        for (int64_t row = 0; row < count; row++)
            vec_store((real *)rows + row * pitch + i, vec_zero());
}

static void point_lines(const void **lines, int64_t count, const void *base, const int64_t *offsets,
                        const void *zeros) {
    int64_t i = 0;
#if UINTPTR_MAX == UINT64_MAX && VECTOR_BYTES > 16
    typedef int64_t addresses __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
    for (; i + VECTOR_BYTES / 8 <= count; i += VECTOR_BYTES / 8) {
        addresses offset = *(const addresses *)(offsets + i), outside = offset == CVL_ZERO_LINE;
        *(addresses *)(lines + i) = ((offset + (intptr_t)base) & ~outside) | ((intptr_t)zeros & outside);
    }
#endif
    for (; i < count; i++)
        lines[i] = offsets[i] == CVL_ZERO_LINE ? zeros : (const char *)base + offsets[i];
}

static void fence(void) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    _mm_sfence();
#endif
}

const cvl_staging_kernels CVL_VARIANT(cvl_staging_kernels) = {deinterleave, times_i, clear_ends, point_lines, fence};

/* Shuffles and fills that prepare the filter kernels' input. */
#include "kernels/filter/staging.h"

#include "kernels/preconditions.h"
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

/* Three vectors hold three phases: the first two give each phase's early lanes, and the third the rest. */
#define EARLY_THIRDS(i, phase) ((3 * (i) + (phase)) % (2 * LANES))
#define LATE_THIRDS(i, phase) (3 * (i) + (phase) < 2 * LANES ? (i) : 3 * (i) + (phase)-LANES)
#define THIRD(v, phase) VEC_SHUFFLE(VEC_SHUFFLE((v)[0], (v)[1], EARLY_THIRDS, phase), (v)[2], LATE_THIRDS, phase)

static void deinterleave_three(const real *from, int64_t count, real *to, int64_t phase_stride) {
    for (int64_t i = 0; i < count; i += LANES) {
        const vec v[3] = {vec_load(from + 3 * i), vec_load(from + 3 * i + LANES),
                          vec_load(from + 3 * i + (ptrdiff_t)2 * LANES)};
        vec_store(to + i, THIRD(v, 0));
        vec_store(to + phase_stride + i, THIRD(v, 1));
        vec_store(to + 2 * phase_stride + i, THIRD(v, 2));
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
    assert(phases > 0 && phase_stride >= count);
    if (phases == 2)
        deinterleave_by_halving(2, from, count, to, phase_stride);
    else if (phases == 3)
        deinterleave_three(from, count, to, phase_stride);
    else if (phases == 4)
        deinterleave_by_halving(4, from, count, to, phase_stride);
    else if (phases == MAX_HALVED_PHASES)
        deinterleave_by_halving(MAX_HALVED_PHASES, from, count, to, phase_stride);
    else
        deinterleave_by_transposing(from, phases, count, to, phase_stride);
}

static void permute_lines(void *lines, int64_t count, const int32_t *source) {
    enum { REALS = CVL_CACHE_LINE / REAL_BYTES };
    lane_bits from[REALS];
    for (int i = 0; i < REALS; i++)
        from[i] = source[i];
    for (real *line = lines; count > 0; count--, line += REALS) {
#ifdef CVL_FOR_AVX512
        vec_store(line, INTRINSIC(permutexvar)(_mm512_loadu_si512(from), vec_load(line)));
#else
        real old[REALS];
        __builtin_memcpy(old, line, sizeof old);
        UNROLL
        for (int i = 0; i < REALS; i++)
            line[i] = old[from[i]];
#endif
    }
}

static void times_i(const void *from, int64_t count, void *to) {
    vec_bits real_signs = (vec_bits)vec_zip_low(vec_splat(-(real)0), vec_zero());
    for (int64_t i = 0; i < count; i += LANES)
        vec_store((real *)to + i, (vec)((vec_bits)vec_swap_pairs(vec_load((const real *)from + i)) ^ real_signs));
}

static void clear_ends(void *rows, int64_t count, int64_t pitch, int64_t first, int64_t end) {
    assert(first >= 0);
    for (int64_t i = first / LANES * LANES; i < end; i += LANES)
        for (int64_t row = 0; row < count; row++)
            vec_store_zeros((real *)rows + row * pitch + i);
}

const cvl_staging_kernels CVL_VARIANT(cvl_staging_kernels) = {deinterleave, permute_lines, times_i, clear_ends};

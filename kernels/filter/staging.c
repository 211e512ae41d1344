/* Shuffles and fills that prepare the filter kernels' input. */
#include "kernels/filter/staging.h"

#include "core/border.h"
#include "kernels/vector.h"

enum { MAX_HALVED_PHASES = 8, MAX_BORDER_REALS = 128 };

/* A row's parts, in reals: `left` of border, `inner` from x's `first` on, and the border after those. */
typedef struct row_map {
    int64_t left, inner, first, end;
    int border_reals; /* that are not zeros */
    struct {
        int64_t to, from;
    } border[MAX_BORDER_REALS];
} row_map;

static void map_border(row_map *map, const cvl_axis *axis, int64_t first, int64_t begin, int64_t end, int64_t parts) {
    for (int64_t i = begin; i < end; i++) {
        int64_t index = cvl_border_index(axis->mode, first + i, axis->n);
        for (int64_t part = 0; part < parts; part++, map->border_reals++) {
            map->border[map->border_reals].to = i * parts + part;
            map->border[map->border_reals].from = index * parts + part;
        }
    }
}

/* The barrier keeps loops of these from becoming calls to memset, which cost more than a short row. */
CVL_INLINE void store_zeros(real *to) {
    vec_store(to, vec_zero());
    __asm__ volatile("");
}

/* A NULL row is zeros. */
CVL_INLINE void gather_row(const row_map *map, const real *row, real *to) {
    int64_t left = map->left, inner = map->inner, end = map->end - left, i = 0;
    real *middle = to + left;
    for (int64_t before = 0; before < left; before += LANES)
        store_zeros(middle - before - LANES);
    if (row) {
        const real *from = row + map->first;
        for (; i + LANES <= inner; i += LANES)
            vec_store(middle + i, vec_load(from + i));
        if (i < inner) {
            vec_store(middle + i, vec_load_first(from + i, inner - i));
            i += LANES;
        }
    }
    for (; i < end; i += LANES)
        store_zeros(middle + i);
    for (int b = 0, count = row ? map->border_reals : 0; b < count; b++)
        to[map->border[b].to] = row[map->border[b].from];
}

static bool gather_rows(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer, int64_t end) {
    const cvl_axis *axis = problem->axis;
    int64_t parts = cvl_is_complex(problem->type) ? 2 : 1, first = tile->first[2], count = tile->count[2];
    int64_t left = cvl_max(-first, 0), right = cvl_min(count, axis[2].n - first);
    bool has_border = axis[2].mode != CONVOLO_MODE_ZEROS;
    if (axis[2].x_stride != 1 || tile->step[2] != 1 || right <= left ||
        (has_border && (count - right + left) * parts > MAX_BORDER_REALS))
        return false;
    row_map map;
    map.left = left * parts;
    map.inner = (right - left) * parts;
    map.first = (first + left) * parts;
    map.end = end;
    map.border_reals = 0;
    if (has_border) {
        map_border(&map, &axis[2], first, 0, left, parts);
        map_border(&map, &axis[2], first, right, count, parts);
    }
    const cvl_axis rows = axis[1];
    const int64_t first_row = tile->first[1], row_step = tile->step[1], row_count = tile->count[1],
                  pitch = tile->stride[1] * parts;
    for (int64_t c = 0; c < tile->channels; c++)
        for (int64_t z = 0; z < tile->count[0]; z++) {
            int64_t plane = cvl_border_index(axis[0].mode, tile->first[0] + z * tile->step[0], axis[0].n);
            int64_t offset = tile->item * problem->x_batch_stride +
                             (tile->first_channel + c) * problem->x_channel_stride + plane * axis[0].x_stride;
            real *to = (real *)buffer + (c * tile->channel_stride + z * tile->stride[0]) * parts;
            for (int64_t y = 0; y < row_count; y++, to += pitch) {
                int64_t row = cvl_border_index(rows.mode, first_row + y * row_step, rows.n);
                bool outside = plane == CVL_OUTSIDE || row == CVL_OUTSIDE;
                gather_row(&map, outside ? NULL : (const real *)x + (offset + row * rows.x_stride) * parts, to);
            }
        }
    return true;
}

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
    for (int64_t i = first / LANES * LANES; i < end; i += LANES)
        for (int64_t row = 0; row < count; row++)
            store_zeros((real *)rows + row * pitch + i);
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

const cvl_staging_kernels CVL_VARIANT(cvl_staging_kernels) = {gather_rows, deinterleave, permute_lines, times_i,
                                                              clear_ends,  point_lines,  fence};

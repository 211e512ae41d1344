/* Maps the ends of dense rows once, for all rows. */
#include "kernels/io/rows.h"

#include "core/border.h"
#include "kernels/preconditions.h"

static void map_border(cvl_row_map *map, const cvl_axis *axis, int64_t first, int64_t begin, int64_t end,
                       int64_t parts) {
    for (int64_t i = begin; i < end; i++) {
        int64_t index = cvl_border_index(axis->mode, first + i, axis->n);
        for (int64_t part = 0; part < parts; part++, map->border_reals++) {
            map->border[map->border_reals].to = i * parts + part;
            map->border[map->border_reals].from = index * parts + part;
        }
    }
}

static bool map_row(const cvl_problem *problem, int64_t first, int64_t count, int64_t end, cvl_row_map *map) {
    const cvl_axis *axis = &problem->axis[2];
    int64_t parts = cvl_is_complex(problem->type) ? 2 : 1, left = cvl_max(-first, 0),
            right = cvl_min(count, axis->n - first);
    bool has_border = axis->mode != CONVOLO_MODE_ZEROS;
    if (axis->x_stride != 1 || right <= left || (has_border && (count - right + left) * parts > CVL_MOST_BORDER_REALS))
        return false;
    map->left = left * parts;
    map->inner = (right - left) * parts;
    map->first = (first + left) * parts;
    map->end = end;
    map->border_reals = 0;
    if (has_border) {
        map_border(map, axis, first, 0, left, parts);
        map_border(map, axis, first, right, count, parts);
    }
    return true;
}

/* Rows of at most this many vectors are copied a column at a time, which spares each row its loops. */
enum { SHORT_ROW_VECTORS = 8 };

/* Rows that lie evenly in x and in the buffer. With two phases, even positions go to `to` and odd ones `phase_pitch`
   further on. */
typedef struct row_run {
    const real *from; /* NULL: zeros */
    real *to;
    int64_t count, from_pitch, to_pitch, phase_pitch;
} row_run;

CVL_INLINE void zero_columns(const row_run *run, real *to, int64_t first, int64_t end) {
    for (int64_t i = first; i < end; i += LANES)
        for (int64_t row = 0; row < run->count; row++)
            vec_store_zeros(to + row * run->to_pitch + i);
}

/* `count` reals, up to a vector for each phase. */
CVL_INLINE void copy_piece(int phases, const real *from, int64_t count, real *first, real *second) {
    vec low = count >= LANES ? vec_load(from) : vec_load_first(from, count);
    if (phases == 1) {
        vec_store(first, low);
        return;
    }
    vec high = count == 2 * LANES ? vec_load(from + LANES)
               : count > LANES    ? vec_load_first(from + LANES, count - LANES)
                                  : vec_zero();
    vec_store(first, vec_evens(low, high));
    vec_store(second, vec_odds(low, high));
}

CVL_INLINE void copy_column(int phases, row_run run, const real *from, int64_t count, real *first, real *second) {
    for (int64_t row = 0; row < run.count; row++, from += run.from_pitch, first += run.to_pitch, second += run.to_pitch)
        copy_piece(phases, from, count, first, second);
}

CVL_INLINE void copy_rows(int phases, const cvl_row_map *map, const row_run run) {
    const int64_t piece = (int64_t)phases * LANES, inner = run.from ? map->inner : 0;
    const int64_t whole = inner / piece * LANES, rest = inner % piece;
    real *middle[2] = {NULL, NULL}; /* where x's first sample goes, and with two phases its second */
    UNROLL
    for (int i = 0; i < phases; i++) {
        int64_t left = (map->left + i) / phases;
        middle[i] = run.to + (map->left + i) % phases * run.phase_pitch + left;
        zero_columns(&run, middle[i], -cvl_round_up(left, LANES), 0);
        zero_columns(&run, middle[i], whole + (rest ? LANES : 0), map->end - left);
    }
    if (!run.from)
        return;
    const real *from = run.from + map->first;
    real *first = middle[0], *second = middle[phases - 1];
    if (whole <= (int64_t)SHORT_ROW_VECTORS * LANES && run.count > 1) {
        for (int64_t i = 0; i < whole; i += LANES)
            copy_column(phases, run, from + i * phases, piece, first + i, second + i);
    } else {
        for (int64_t row = 0; row < run.count; row++)
            for (int64_t i = 0, at = row * run.to_pitch; i < whole; i += LANES)
                copy_piece(phases, from + row * run.from_pitch + i * phases, piece, first + at + i, second + at + i);
    }
    if (rest)
        copy_column(phases, run, from + whole * phases, rest, first + whole, second + whole);
    for (int b = 0; b < map->border_reals; b++) {
        real *to = run.to + map->border[b].to % phases * run.phase_pitch + map->border[b].to / phases;
        const real *source = run.from + map->border[b].from;
        for (int64_t row = 0; row < run.count; row++)
            to[row * run.to_pitch] = source[row * run.from_pitch];
    }
}

static void gather_row(const cvl_row_map *map, const void *row, void *buffer) {
    copy_rows(1, map, (row_run){row, buffer, 1});
}

CVL_INLINE bool gather_phases(int phases, const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer,
                              int64_t phase_pitch, int64_t end) {
    cvl_row_map map;
    if (tile->step[2] != phases || !map_row(problem, tile->first[2], tile->count[2] * phases, end, &map))
        return false;
    assert(!problem->x_storage && end >= tile->count[2] && (phases == 1 || !cvl_is_complex(problem->type)));
    const cvl_array array = cvl_array_x(problem, x);
    const cvl_axis *planes = &problem->axis[0], *rows = &problem->axis[1];
    const int64_t parts = array.parts, pitch = tile->stride[1] * parts;
    for (int64_t done = 0; done < tile->count[1];) {
        const cvl_border_run run = cvl_border_run_from(rows->mode, rows->n, tile->first[1] + done * tile->step[1],
                                                       tile->step[1], tile->count[1] - done);
        for (int64_t z = 0; z < tile->count[0]; z++) {
            int64_t plane = cvl_border_index(planes->mode, tile->first[0] + z * tile->step[0], planes->n);
            row_run copied = {.to = (real *)buffer + z * tile->stride[0] * parts + done * pitch,
                              .count = run.count,
                              .from_pitch = run.count > 1 ? cvl_array_reals(&array, 1, run.step) : 0,
                              .to_pitch = pitch,
                              .phase_pitch = phase_pitch};
            for (int64_t c = 0; c < tile->channels; c++, copied.to += tile->channel_stride * parts) {
                if (plane != CVL_OUTSIDE && run.index != CVL_OUTSIDE)
                    copied.from =
                        cvl_array_at(&array, tile->item, tile->first_channel + c, (int64_t[]){plane, run.index, 0});
                copy_rows(phases, &map, copied);
            }
        }
        done += run.count;
    }
    return true;
}

static bool gather_rows(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer, int64_t end) {
    return gather_phases(1, problem, tile, x, buffer, 0, end);
}

static bool gather_two_phases(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer,
                              int64_t phase_pitch, int64_t end) {
    return gather_phases(2, problem, tile, x, buffer, phase_pitch, end);
}

static void offset_lines(const cvl_problem *problem, int axis, int64_t first, int64_t step, int64_t count,
                         int64_t *offsets) {
    const cvl_array array = cvl_array_x(problem, NULL);
    const int64_t n = array.n[axis], stride = cvl_array_bytes(&array, axis, 1);
    const convolo_mode mode = problem->axis[axis].mode;
    for (int64_t i = 0; i < count; i++, first += step) {
        int64_t index = cvl_border_index(mode, first, n);
        offsets[i] = index == CVL_OUTSIDE ? CVL_ZERO_LINE : index * stride;
    }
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

const cvl_row_kernels CVL_VARIANT(cvl_row_kernels) = {map_row,      gather_row,  gather_rows, gather_two_phases,
                                                      offset_lines, point_lines, fence};

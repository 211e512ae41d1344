/* Maps the ends of dense rows once, for all rows. */
#include "kernels/io/rows.h"

#include "core/border.h"
#include "kernels/vector.h"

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

/* A NULL row is zeros. */
CVL_INLINE void copy_row(const cvl_row_map *map, const real *row, real *to) {
    int64_t left = map->left, inner = map->inner, end = map->end - left, i = 0;
    real *middle = to + left;
    for (int64_t before = 0; before < left; before += LANES)
        vec_store_zeros(middle - before - LANES);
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
        vec_store_zeros(middle + i);
    for (int b = 0, count = row ? map->border_reals : 0; b < count; b++)
        to[map->border[b].to] = row[map->border[b].from];
}

static void gather_row(const cvl_row_map *map, const void *row, void *buffer) { copy_row(map, row, buffer); }

static bool gather_rows(const cvl_problem *problem, const cvl_tile *tile, const void *x, void *buffer, int64_t end) {
    cvl_row_map map;
    if (tile->step[2] != 1 || !map_row(problem, tile->first[2], tile->count[2], end, &map))
        return false;
    const cvl_array array = cvl_array_x(problem, x);
    const cvl_axis *planes = &problem->axis[0], rows = problem->axis[1];
    const int64_t parts = array.parts, pitch = tile->stride[1] * parts;
    const int64_t first_row = tile->first[1], row_step = tile->step[1], row_count = tile->count[1];
    for (int64_t c = 0; c < tile->channels; c++)
        for (int64_t z = 0; z < tile->count[0]; z++) {
            int64_t plane = cvl_border_index(planes->mode, tile->first[0] + z * tile->step[0], planes->n);
            const real *from = plane == CVL_OUTSIDE ? NULL
                                                    : cvl_array_at(&array, tile->item, tile->first_channel + c,
                                                                   (int64_t[]){plane, 0, 0});
            real *to = (real *)buffer + (c * tile->channel_stride + z * tile->stride[0]) * parts;
            for (int64_t y = 0; y < row_count; y++, to += pitch) {
                int64_t row = cvl_border_index(rows.mode, first_row + y * row_step, rows.n);
                copy_row(&map, !from || row == CVL_OUTSIDE ? NULL : from + cvl_array_reals(&array, 1, row), to);
            }
        }
    return true;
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

const cvl_row_kernels CVL_VARIANT(cvl_row_kernels) = {map_row,      gather_row,  gather_rows,
                                                      offset_lines, point_lines, fence};

/* Moves blocks between the caller's arrays and the planes of a transform. */
#include "kernels/io/planes.h"

#include "core/border.h"
#include "kernels/io/epilogue.h"
#include "kernels/io/magnitude.h"
#include "kernels/io/prefetch.h"
#include "kernels/io/tile_checks.h"

#include <string.h>

enum {
    LAST = CVL_AXES - 1,
    ROWS_AHEAD = 8, /* a block's rows are too short for the processor's own prefetcher */
    CHUNK = 256     /* complex numbers that pass through the stack at a time, where they cannot be read in place */
};

static const cvl_tile_kernels *const tile_kernels = &CVL_VARIANT(cvl_tile_kernels);

/* Both may run up to a vector past their end, into a row that is written next, or into the slack. */
CVL_INLINE void zero_reals(real *to, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_zeros(to + i);
}

CVL_INLINE void keep(real *to, vec value, vec_bits *top) {
    vec_store(to, value);
    *top = raise_top(*top, value);
}

CVL_INLINE void copy_then_zero(real *to, const real *from, int64_t count, int64_t width, vec_bits *top) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        keep(to + i, vec_load(from + i), top);
    if (i < count) {
        keep(to + i, vec_load_first(from + i, count - i), top);
        i += LANES;
    }
    zero_reals(to + i, width - i);
}

/* For what the general gather has loaded: columns `first` to `end` of every row, and their neighbours in a vector. */
static vec_bits scan_columns(const cvl_planes *planes, int64_t width, int64_t first, int64_t end, vec_bits top) {
    for (int64_t row = 0; row < planes->length[0] * planes->length[1] && first < end; row++)
        for (int64_t at = row * width + (first & -LANES); at < row * width + end; at += LANES) {
            top = raise_top(top, vec_load((real *)planes->re + at));
            top = planes->im ? raise_top(top, vec_load((real *)planes->im + at)) : top;
        }
    return top;
}

CVL_INLINE bool fits_planes(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes) {
    for (int a = 0; a < CVL_AXES; a++)
        if (tile->count[a] > planes->length[a])
            return false;
    return is_tile(tile) && !planes->im == !cvl_is_complex(problem->type);
}

/* ---- Interleaved complex numbers ---- */

/* `count` is at most LANES. */
CVL_INLINE void load_pairs(const real *pairs, int64_t count, vec *re, vec *im) {
    vec low = count == LANES ? vec_load(pairs) : vec_load_first(pairs, cvl_min(2 * count, LANES));
    vec high = count == LANES      ? vec_load(pairs + LANES)
               : 2 * count > LANES ? vec_load_first(pairs + LANES, 2 * count - LANES)
                                   : vec_zero();
    *re = vec_evens(low, high);
    *im = vec_odds(low, high);
}

CVL_INLINE void unzip_and_scan(const real *pairs, int64_t count, real *re, real *im, vec_bits *top) {
    vec real_parts, imaginary_parts;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        load_pairs(pairs + 2 * i, LANES, &real_parts, &imaginary_parts);
        keep(re + i, real_parts, top);
        keep(im + i, imaginary_parts, top);
    }
    if (i == count)
        return;
    load_pairs(pairs + 2 * i, count - i, &real_parts, &imaginary_parts);
    vec_store_first(re + i, real_parts, count - i);
    vec_store_first(im + i, imaginary_parts, count - i);
    *top = raise_top(raise_top(*top, real_parts), imaginary_parts);
}

static void unzip(const void *pairs, int64_t count, void *re, void *im) {
    unzip_and_scan(pairs, count, re, im, &(vec_bits){0});
}

static void zip(const void *re, const void *im, int64_t count, void *pairs) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec real_parts = vec_load((const real *)re + i), imaginary_parts = vec_load((const real *)im + i);
        vec_store((real *)pairs + 2 * i, vec_zip_low(real_parts, imaginary_parts));
        vec_store((real *)pairs + 2 * i + LANES, vec_zip_high(real_parts, imaginary_parts));
    }
    for (; i < count; i++) {
        ((real *)pairs)[2 * i] = ((const real *)re)[i];
        ((real *)pairs)[2 * i + 1] = ((const real *)im)[i];
    }
}

/* ---- Loads ---- */

/* The sample that stands at a place of the planes' axis, or CVL_OUTSIDE for a zero. */
CVL_INLINE int64_t source_index(const cvl_problem *problem, const cvl_tile *tile, int a, int64_t i) {
    const cvl_axis *axis = &problem->axis[a];
    return i < tile->count[a] ? cvl_border_index(axis->mode, tile->first[a] + i * tile->step[a], axis->n) : CVL_OUTSIDE;
}

/* The start of x's row at a place of the outer axes, or NULL for zeros. */
CVL_INLINE const real *source_row(const cvl_problem *problem, const cvl_tile *tile, const real *x, int64_t i,
                                  int64_t j) {
    int64_t plane = source_index(problem, tile, 0, i), row = source_index(problem, tile, 1, j);
    if (plane == CVL_OUTSIDE || row == CVL_OUTSIDE)
        return NULL;
    const cvl_array array = cvl_array_x(problem, x);
    return cvl_array_at(&array, tile->item, tile->first_channel, (int64_t[]){plane, row, 0});
}

/* The tile's columns from *low to *high are adjacent samples of x. Outside them it needs the general gather, unless
   this returns true: then it is zero there. */
static bool columns_in_place(const cvl_problem *problem, const cvl_tile *tile, int64_t *low, int64_t *high) {
    const cvl_axis *axis = &problem->axis[LAST];
    *low = *high = 0;
    if (axis->x_stride != 1 || tile->step[LAST] != 1)
        return false;
    *low = cvl_clamp(-tile->first[LAST], 0, tile->count[LAST]);
    *high = cvl_clamp(axis->n - tile->first[LAST], *low, tile->count[LAST]);
    return axis->mode == CONVOLO_MODE_ZEROS;
}

/* One row's columns from `first`, as a tile of at most CHUNK adjacent elements. */
static cvl_tile chunk_of(const cvl_tile *tile, int64_t i, int64_t j, int64_t first, int64_t end) {
    cvl_tile chunk = *tile;
    const int64_t place[CVL_AXES] = {i, j, first};
    for (int a = 0; a < CVL_AXES; a++) {
        chunk.first[a] += place[a] * tile->step[a];
        chunk.count[a] = a == LAST ? cvl_min(end - first, CHUNK) : 1;
    }
    chunk.stride[LAST] = 1;
    return chunk;
}

static void gather_columns(const cvl_problem *problem, const cvl_tile *tile, int64_t first, int64_t end, const void *x,
                           const cvl_planes *planes) {
    if (first == end)
        return;
    if (!planes->im) {
        cvl_tile columns = *tile;
        columns.first[LAST] += first * tile->step[LAST];
        columns.count[LAST] = end - first;
        tile_kernels->gather(problem, &columns, x, (real *)planes->re + first);
        return;
    }
    real pairs[2 * CHUNK];
    for (int64_t i = 0; i < tile->count[0]; i++)
        for (int64_t j = 0; j < tile->count[1]; j++)
            for (int64_t k = first; k < end; k += CHUNK) {
                cvl_tile chunk = chunk_of(tile, i, j, k, end);
                int64_t at = i * tile->stride[0] + j * tile->stride[1] + k;
                tile_kernels->gather(problem, &chunk, x, pairs);
                unzip(pairs, chunk.count[LAST], (real *)planes->re + at, (real *)planes->im + at);
            }
}

static void load_rows(const cvl_problem *shared_problem, const cvl_tile *shared_tile, const void *x,
                      const cvl_planes *planes, double *tops) {
    ASSERT_IN_CHECKED_BUILDS(!shared_problem->x_storage && fits_planes(shared_problem, shared_tile, planes) &&
                             planes->length[LAST] % LANES == 0);
    /* Copies, which the stores cannot alias. */
    const cvl_problem problem = *shared_problem;
    const cvl_tile tile = *shared_tile;
    const int64_t width = planes->length[LAST], height = planes->length[1];
    int64_t low, high;
    bool zeros_outside = columns_in_place(&problem, &tile, &low, &high);
    real *re = planes->re, *im = planes->im;
    const cvl_array array = cvl_array_x(&problem, x);
    const int64_t row_bytes = cvl_array_bytes(&array, LAST, high - low) + CVL_CACHE_LINE / 2;
    const int64_t ahead =
        cvl_array_offset(&array, 0, 0, (int64_t[]){0, ROWS_AHEAD * tile.step[1], tile.first[LAST] + low});
    vec_bits top = {0};
    for (int64_t i = 0, at = 0; i < planes->length[0]; i++)
        for (int64_t j = 0; j < height; j++, at += width) {
            const real *row = low < high ? source_row(&problem, &tile, x, i, j) : NULL;
            for (int64_t line = 0; row && height > 1 && line < row_bytes; line += CVL_CACHE_LINE)
                cvl_prefetch_to_l1((uintptr_t)row + (uintptr_t)(ahead + line));
            zero_reals(re + at, row ? low : width);
            if (im)
                zero_reals(im + at, row ? low : width);
            if (row && im) {
                unzip_and_scan(row + 2 * (tile.first[LAST] + low), high - low, re + at + low, im + at + low, &top);
                zero_reals(re + at + high, width - high);
                zero_reals(im + at + high, width - high);
            } else if (row) {
                copy_then_zero(re + at + low, row + (tile.first[LAST] + low), high - low, width - low, &top);
            }
        }
    if (!zeros_outside && tile.count[0] > 0 && tile.count[1] > 0) {
        gather_columns(shared_problem, shared_tile, 0, low, x, planes);
        gather_columns(shared_problem, shared_tile, high, tile.count[LAST], x, planes);
        top = scan_columns(planes, width, high, tile.count[LAST], scan_columns(planes, width, 0, low, top));
    }
    raise_tops(tops, false, top);
}

CVL_INLINE vec_bits load_channel_rows(const cvl_problem problem, const cvl_tile tile, const real *x,
                                      const cvl_planes planes, const int64_t channels, const bool is_complex) {
    vec *re = planes.re, *im = planes.im;
    vec_bits top = {0};
    const cvl_array array = cvl_array_x(&problem, x);
    const int64_t stride = cvl_array_reals(&array, LAST, 1);
    for (int64_t i = 0, at = 0; i < planes.length[0]; i++)
        for (int64_t j = 0; j < planes.length[1]; j++) {
            const real *row = source_row(&problem, &tile, x, i, j);
            for (int64_t k = 0; k < planes.length[LAST]; k++, at++) {
                int64_t column = row ? source_index(&problem, &tile, LAST, k) : CVL_OUTSIDE;
                if (column == CVL_OUTSIDE) {
                    re[at] = vec_zero();
                    if (is_complex)
                        im[at] = vec_zero();
                } else if (is_complex) {
                    load_pairs(row + column * stride, channels, &re[at], &im[at]);
                    top = raise_top(raise_top(top, re[at]), im[at]);
                } else {
                    const real *from = row + column * stride;
                    keep((real *)&re[at], channels == LANES ? vec_load(from) : vec_load_first(from, channels), &top);
                }
            }
        }
    return top;
}

/* Through the general gather or finish, one part of a complex number at a time. */
static void move_distant_channels(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes,
                                  void *array, bool loading) {
    const int64_t parts = planes->im ? 2 : 1;
    cvl_problem part = *problem;
    part.type = REAL_BYTES == 8 ? CONVOLO_F64 : CONVOLO_F32;
    convolo_array which = loading ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y;
    cvl_view view = cvl_problem_view(problem, which);
    for (int d = 0; d < CVL_VIEW_DIMS; d++)
        view.stride[d] *= parts;
    cvl_problem_set_view(&part, which, &view);
    cvl_tile lanes = *tile;
    lanes.channel_stride = 1;
    for (int a = 0; a < CVL_AXES; a++)
        lanes.stride[a] *= LANES;
    for (int64_t i = 0; i < parts; i++) {
        real *plane = i ? planes->im : planes->re;
        if (loading)
            zero_reals(plane, planes->length[0] * planes->length[1] * planes->length[LAST] * LANES);
        if (loading && tile->count[0] * tile->count[1] * tile->count[LAST] > 0)
            tile_kernels->gather(&part, &lanes, (real *)array + i, plane);
        if (!loading)
            tile_kernels->finish(&part, &lanes, plane, NULL, (real *)array + i);
    }
}

static void load_channels(const cvl_problem *problem, const cvl_tile *tile, const void *x, const cvl_planes *planes,
                          double *tops) {
    ASSERT_IN_CHECKED_BUILDS(!problem->x_storage && fits_planes(problem, tile, planes) && tile->channels <= LANES);
    ASSERT_IN_CHECKED_BUILDS(is_aligned(planes->re) && is_aligned(planes->im));
    vec_bits top;
    if (problem->x_channel_stride != 1) {
        move_distant_channels(problem, tile, planes, (void *)x, true);
        top = scan_columns(planes, planes->length[LAST] * LANES, 0, planes->length[LAST] * LANES, (vec_bits){0});
    } else if (!planes->im && tile->channels == LANES) {
        top = load_channel_rows(*problem, *tile, x, *planes, LANES, false);
    } else {
        top = load_channel_rows(*problem, *tile, x, *planes, tile->channels, planes->im != NULL);
    }
    raise_tops(tops, true, top);
}

/* ---- Stores ---- */

CVL_INLINE real *output_row(const cvl_problem *problem, const cvl_tile *tile, real *y, int64_t i, int64_t j) {
    const cvl_array array = cvl_array_y(problem, y);
    const int64_t place[CVL_AXES] = {tile->first[0] + i * tile->step[0], tile->first[1] + j * tile->step[1],
                                     tile->first[LAST]};
    return cvl_array_at(&array, tile->item, tile->first_channel, place);
}

/* Finishes `count` reals of one vector, if there are any. */
CVL_INLINE void store_vector(const epilogue *e, vec sum, vec bias, real *y, int64_t count) {
    if (count >= LANES)
        epilogue_store(e, sum, bias, y);
    else if (count > 0)
        epilogue_store_first(e, sum, bias, y, count);
}

CVL_INLINE void store_row(const epilogue *e, const real *re, const real *im, vec bias, real *y, int64_t reals,
                          const bool is_complex) {
    int64_t i = 0;
    for (; i + 2 * LANES <= reals; i += 2 * LANES) {
        vec a = vec_load(is_complex ? re + i / 2 : re + i), b = vec_load(is_complex ? im + i / 2 : re + i + LANES);
        epilogue_store(e, is_complex ? vec_zip_low(a, b) : a, bias, y + i);
        epilogue_store(e, is_complex ? vec_zip_high(a, b) : b, bias, y + i + LANES);
    }
    if (i == reals)
        return;
    vec a = vec_load(is_complex ? re + i / 2 : re + i);
    vec b = is_complex ? vec_load(im + i / 2) : reals - i > LANES ? vec_load(re + i + LANES) : a;
    store_vector(e, is_complex ? vec_zip_low(a, b) : a, bias, y + i, reals - i);
    if (reals - i > LANES)
        store_vector(e, is_complex ? vec_zip_high(a, b) : b, bias, y + i + LANES, reals - i - LANES);
}

CVL_INLINE void store_rows_in_place(const cvl_problem problem, const cvl_tile tile, const cvl_planes planes,
                                    const real *bias, real *y, const bool is_complex, const bool only_bias) {
    epilogue e = epilogue_of(&problem);
    e.parts = only_bias ? 0 : e.parts;
    vec biases = splat_bias(bias ? bias + (tile.first_channel << is_complex) : NULL, is_complex);
    for (int64_t i = 0; i < tile.count[0]; i++)
        for (int64_t j = 0; j < tile.count[1]; j++) {
            int64_t at = i * tile.stride[0] + j * tile.stride[1];
            store_row(&e, (real *)planes.re + at, is_complex ? (real *)planes.im + at : NULL, biases,
                      output_row(&problem, &tile, y, i, j), tile.count[LAST] * (is_complex ? 2 : 1), is_complex);
        }
}

static void finish_complex_rows(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes,
                                const void *bias, void *y) {
    real pairs[2 * CHUNK];
    for (int64_t i = 0; i < tile->count[0]; i++)
        for (int64_t j = 0; j < tile->count[1]; j++)
            for (int64_t k = 0; k < tile->count[LAST]; k += CHUNK) {
                cvl_tile chunk = chunk_of(tile, i, j, k, tile->count[LAST]);
                int64_t at = i * tile->stride[0] + j * tile->stride[1] + k * tile->stride[LAST];
                for (int64_t c = 0; c < chunk.count[LAST]; c++, at += tile->stride[LAST]) {
                    pairs[2 * c] = ((const real *)planes->re)[at];
                    pairs[2 * c + 1] = ((const real *)planes->im)[at];
                }
                tile_kernels->finish(problem, &chunk, pairs, bias, y);
            }
}

static void store_rows(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes, const void *bias,
                       void *y) {
    ASSERT_IN_CHECKED_BUILDS(!problem->y_storage && is_tile_of_y(tile) && fits_planes(problem, tile, planes));
    bool in_place = problem->axis[LAST].y_stride == 1 && tile->step[LAST] == 1 && tile->stride[LAST] == 1;
    bool only_bias = cvl_adds_only_bias(&problem->epilogue);
    if (in_place && planes->im)
        store_rows_in_place(*problem, *tile, *planes, bias, y, true, only_bias);
    else if (in_place && only_bias)
        store_rows_in_place(*problem, *tile, *planes, bias, y, false, true);
    else if (in_place)
        store_rows_in_place(*problem, *tile, *planes, bias, y, false, false);
    else if (planes->im)
        finish_complex_rows(problem, tile, planes, bias, y);
    else
        tile_kernels->finish(problem, tile, planes->re, bias, y);
}

CVL_INLINE void store_channel_rows(const cvl_problem problem, const cvl_tile tile, const cvl_planes planes,
                                   const real *bias, real *y, const bool is_complex, const bool simple) {
    epilogue e = epilogue_of(&problem);
    e.parts = simple ? 0 : e.parts;
    const int64_t parts = is_complex ? 2 : 1, reals = simple ? LANES : tile.channels * parts;
    const cvl_array array = cvl_array_y(&problem, y);
    const int64_t stride = cvl_array_reals(&array, LAST, tile.step[LAST]);
    vec biases[2] = {vec_zero(), vec_zero()};
    if (bias)
        memcpy(biases, bias + tile.first_channel * parts, (size_t)reals * sizeof(real));
    const vec *re = planes.re, *im = planes.im;
    for (int64_t i = 0; i < tile.count[0]; i++)
        for (int64_t j = 0; j < tile.count[1]; j++) {
            real *row = output_row(&problem, &tile, y, i, j);
            for (int64_t k = 0, at = i * tile.stride[0] + j * tile.stride[1]; k < tile.count[LAST];
                 k++, at += tile.stride[LAST]) {
                vec low = is_complex ? vec_zip_low(re[at], im[at]) : re[at];
                store_vector(&e, low, biases[0], row + k * stride, reals);
                if (is_complex && reals > LANES)
                    store_vector(&e, vec_zip_high(re[at], im[at]), biases[1], row + k * stride + LANES, reals - LANES);
            }
        }
}

static void store_channels(const cvl_problem *problem, const cvl_tile *tile, const cvl_planes *planes, const void *bias,
                           void *y) {
    ASSERT_IN_CHECKED_BUILDS(!problem->y_storage && is_tile_of_y(tile) && fits_planes(problem, tile, planes) &&
                             tile->channels <= LANES);
    ASSERT_IN_CHECKED_BUILDS(is_aligned(planes->re) && is_aligned(planes->im));
    ASSERT_IN_CHECKED_BUILDS(problem->y_channel_stride == 1 || (!bias && cvl_adds_only_bias(&problem->epilogue)));
    if (problem->y_channel_stride != 1)
        move_distant_channels(problem, tile, planes, y, false);
    else if (!planes->im && tile->channels == LANES && cvl_adds_only_bias(&problem->epilogue))
        store_channel_rows(*problem, *tile, *planes, bias, y, false, true);
    else
        store_channel_rows(*problem, *tile, *planes, bias, y, planes->im != NULL, false);
}

const cvl_planes_kernels CVL_VARIANT(cvl_planes_kernels) = {load_rows,      store_rows, load_channels,
                                                            store_channels, zip,        unzip};

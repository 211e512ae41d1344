/* Gathers and scatters of the sweep FFT: by vectors where either the lanes or the points are dense. */
#include "kernels/transform/moves.h"

#include "kernels/transform/pairs.h"

#include <string.h>

/* So few points at the end of dense rows are quicker to move one by one than by another transposition. */
#define LOOSE_POINTS (PAIRS / 4)
#define POINTS_AHEAD 6

CVL_INLINE real *slot_of(const cvl_lane_buffer *buffer, int64_t point) {
    return (real *)buffer->vectors + (buffer->slot ? buffer->slot[point] : point) * buffer->stride;
}

CVL_INLINE bool has_dense_rows(const cvl_lane_view *view) { return view->point_stride == 2 && view->imaginary == 1; }

/* Rows past the last repeat it, which keeps a partial vector inside the array. */
CVL_INLINE void find_rows(int64_t offset[PAIRS], int64_t lanes, int64_t stride) {
    UNROLL
    for (int lane = 0; lane < PAIRS; lane++)
        offset[lane] = cvl_min(lane, lanes - 1) * stride;
}

/* The rows of the next vector of transforms: too many streams for the processor to follow by itself. */
CVL_INLINE void fetch_next_rows(const real *tile, const int64_t *offset, int64_t lane_stride) {
    UNROLL
    for (int lane = 0; lane < PAIRS; lane++)
        __builtin_prefetch(tile + PAIRS * lane_stride + offset[lane]);
}

CVL_INLINE void gather_tile(const real *from, const int64_t *offset, int64_t points, real *to, int64_t stride) {
    vec tile[PAIRS];
    if (points == PAIRS) {
        pairs_load_transposed(tile, from, offset);
    } else {
        UNROLL
        for (int lane = 0; lane < PAIRS; lane++)
            tile[lane] = vec_load_first(from + offset[lane], 2 * points);
        pairs_transpose(tile);
    }
    UNROLL
    for (int i = 0; i < PAIRS; i++, to += stride)
        if (i < points)
            vec_store(to, tile[i]);
}

static void gather(const cvl_lane_view *given, const void *data, int64_t lanes, const cvl_lane_buffer *buffer) {
    ASSERT_IN_CHECKED_BUILDS(lanes >= 1 && lanes <= PAIRS);
    const cvl_lane_view view = *given;
    const real *from = data;
    real *to = buffer->vectors;
    int64_t stride = buffer->stride, offset[PAIRS], point = 0;
    find_rows(offset, lanes, view.lane_stride);

    if (has_dense_rows(&view)) {
        for (; point + PAIRS <= view.points; point += PAIRS) {
            fetch_next_rows(from + 2 * point, offset, view.lane_stride);
            gather_tile(from + 2 * point, offset, PAIRS, to + point * stride, stride);
        }
        if (view.points - point > LOOSE_POINTS) {
            gather_tile(from + 2 * point, offset, view.points - point, to + point * stride, stride);
            return;
        }
    }
    for (from += point * view.point_stride, to += point * stride; point < view.points;
         point++, from += view.point_stride, to += stride) {
        if (view.lane_stride == 2 && view.imaginary == 1) {
            vec_store(to, vec_load_first(from, 2 * lanes));
        } else if (view.lane_stride == 1) {
            vec imaginary = view.only_real ? vec_zero() : vec_load_first(from + view.imaginary, lanes);
            vec_store(to, vec_zip_low(vec_load_first(from, lanes), imaginary));
        } else if (view.imaginary == 1) {
            UNROLL
            for (int lane = 0; lane < PAIRS; lane++)
                memcpy(to + 2 * lane, from + offset[lane], 2 * sizeof(real));
        } else {
            UNROLL
            for (int lane = 0; lane < PAIRS; lane++) {
                to[2 * lane] = from[offset[lane]];
                to[2 * lane + 1] = view.only_real ? 0 : from[offset[lane] + view.imaginary];
            }
        }
    }
}

/* The lanes go in falling order, so that a repeated row ends up with its own lane. */
CVL_INLINE void scatter_tile(real *to, const int64_t *offset, int64_t points, const cvl_lane_buffer *buffer,
                             int64_t first) {
    vec tile[PAIRS];
    UNROLL
    for (int i = 0; i < PAIRS; i++)
        tile[i] = vec_load(slot_of(buffer, first + cvl_min(i, points - 1)));
    pairs_transpose(tile);
    UNROLL
    for (int lane = PAIRS - 1; lane >= 0; lane--)
        if (points == PAIRS)
            vec_store(to + offset[lane], tile[lane]);
        else
            vec_store_first(to + offset[lane], tile[lane], 2 * points);
}

static void scatter(const cvl_lane_view *given, void *data, int64_t lanes, const cvl_lane_buffer *given_buffer) {
    ASSERT_IN_CHECKED_BUILDS(lanes >= 1 && lanes <= PAIRS);
    const cvl_lane_view view = *given;
    const cvl_lane_buffer buffer = *given_buffer;
    real *to = data;
    int64_t offset[PAIRS], point = 0;
    find_rows(offset, lanes, view.lane_stride);

    if (has_dense_rows(&view)) {
        for (; point + PAIRS <= view.points; point += PAIRS) {
            fetch_next_rows(to + 2 * point, offset, view.lane_stride);
            scatter_tile(to + 2 * point, offset, PAIRS, &buffer, point);
        }
        if (view.points - point > LOOSE_POINTS) {
            scatter_tile(to + 2 * point, offset, view.points - point, &buffer, point);
            return;
        }
    }
    for (to += point * view.point_stride; point < view.points; point++, to += view.point_stride) {
        const real *from = slot_of(&buffer, point);
        vec value = vec_load(from);
        if (view.lane_stride == 2 && view.imaginary == 1) {
            vec_store_first(to, value, 2 * lanes);
        } else if (view.lane_stride == 1) {
            vec_store_first(to, vec_evens(value, value), lanes);
            if (!view.only_real)
                vec_store_first(to + view.imaginary, vec_odds(value, value), lanes);
        } else if (view.imaginary == 1) {
            UNROLL
            for (int lane = PAIRS - 1; lane >= 0; lane--)
                memcpy(to + offset[lane], from + 2 * lane, 2 * sizeof(real));
        } else {
            for (int64_t lane = 0; lane < lanes; lane++) {
                to[lane * view.lane_stride + view.imaginary] = from[2 * lane + 1];
                to[lane * view.lane_stride] = from[2 * lane]; /* last, for points without an imaginary part */
            }
        }
    }
}

/* ---- Real transforms ---- */

static void untangle(int sign, int64_t half, const void *table, const cvl_lane_buffer *given) {
    const cvl_lane_buffer buffer = *given;
    const real *twiddles = table;
    vec scale = vec_splat(untangling_scale(sign));
    for (int64_t k = 0; k <= half / 2; k++) {
        real *low_slot = slot_of(&buffer, k), *high_slot = slot_of(&buffer, half - k);
        vec low = vec_load(low_slot), high = k == 0 && sign < 0 ? low : vec_load(high_slot);
        if (k == 0 && sign > 0)
            low = real_parts(low), high = real_parts(high);
        untangle_pair(&low, &high, vec_splat(twiddles[2 * k]), vec_splat(twiddles[2 * k + 1]), scale);
        vec_store(low_slot, low);
        vec_store(high_slot, high);
    }
}

CVL_INLINE void untangle_vector(int64_t k, int64_t half, const real *twiddles, vec scale, const real *from, real *to) {
    const int64_t mirrored = half - k - (PAIRS - 1);
    vec low = vec_load(from + 2 * k), high = pairs_reverse(vec_load(from + 2 * mirrored));
    untangle_pair(&low, &high, pairs_load_parts(twiddles + 2 * k), pairs_load_other_parts(twiddles + 2 * k), scale);
    vec_store(to + 2 * k, low);
    vec_store(to + 2 * mirrored, pairs_reverse(high));
}

/* The first vector and the last overlap their neighbours, so that those between are aligned on one side. */
static void untangle_row(int sign, int64_t half, const void *table, const void *source, void *target) {
    ASSERT_IN_CHECKED_BUILDS(half >= 2 * PAIRS && source != target);
    const real *twiddles = table, *from = source;
    real *to = target;
    vec scale = vec_splat(untangling_scale(sign));
    const int64_t last = half / 2 + 1 - PAIRS;
    untangle_vector(1, half, twiddles, scale, from, to);
    for (int64_t k = PAIRS; k < last; k += PAIRS)
        untangle_vector(k, half, twiddles, scale, from, to);
    untangle_vector(last, half, twiddles, scale, from, to);
    if (sign < 0) {
        to[0] = from[0] + from[1];
        to[2 * half] = from[0] - from[1];
        to[1] = to[2 * half + 1] = 0;
    } else {
        to[0] = from[0] + from[2 * half];
        to[1] = from[0] - from[2 * half];
    }
}

static void mirror(int64_t points, const cvl_lane_buffer *buffer) {
    real *vectors = buffer->vectors;
    vec_store(vectors, real_parts(vec_load(vectors)));
    for (int64_t k = 1; k <= points / 2; k++)
        vec_store(vectors + (points - k) * buffer->stride, vec_load(vectors + k * buffer->stride) * pairs_turn(-1));
}

/* ---- For Bluestein's and Rader's methods ---- */

CVL_INLINE void weigh_points(int64_t points, int64_t width, cvl_points from, const int32_t *index, bool weighs,
                             const real *weights, bool scales, real scale, cvl_points to) {
    for (int64_t k = 0; k < points; k++) {
        const real *source = (real *)from.data + (index ? index[k] : k) * from.stride;
        real *target = (real *)to.data + k * to.stride;
        int64_t at = 0;
        do {
            vec value = vec_load(source + cvl_min(at, from.last));
            value = weighs ? twiddle(value, weights + 2 * k) : value;
            vec_store(target + cvl_min(at, to.last), scales ? value * scale : value);
        } while ((at += LANES) < width * LANES);
    }
}

static void weigh(int64_t points, int64_t width, cvl_points from, const int32_t *index, const void *weights,
                  double scale, cvl_points to) {
    ASSERT_IN_CHECKED_BUILDS(width > 0 && (!index || from.data != to.data));
    if (!weights)
        weigh_points(points, width, from, index, false, NULL, true, (real)scale, to);
    else if (scale == 1)
        weigh_points(points, width, from, index, true, weights, false, 1, to);
    else
        weigh_points(points, width, from, index, true, weights, true, (real)scale, to);
}

/* The weights' points lie far apart, and so may those of either side. */
static void multiply(int64_t points, int64_t width, cvl_points from, const int32_t *index, cvl_points weights,
                     cvl_points to) {
    ASSERT_IN_CHECKED_BUILDS(!index || from.data != to.data);
    for (int64_t k = 0; k < points; k++) {
        const real *source = (real *)from.data + (index ? index[k] : k) * from.stride;
        const real *weight = (real *)weights.data + k * weights.stride;
        real *target = (real *)to.data + k * to.stride;
        const real *far = index ? target + POINTS_AHEAD * to.stride : source + POINTS_AHEAD * from.stride;
        for (int64_t at = 0; at < width * LANES; at += LANES) {
            __builtin_prefetch(weight + POINTS_AHEAD * weights.stride + at);
            __builtin_prefetch(far + at);
            vec_store(target + at, twiddle_each(vec_load(source + at), weight + at));
        }
    }
}

static void pick(int64_t count, const void *from, const int32_t *index, void *to) {
    ASSERT_IN_CHECKED_BUILDS(from != to);
    for (int64_t k = 0; k < count; k++)
        memcpy((real *)to + 2 * k, (const real *)from + 2 * (int64_t)index[k], 2 * sizeof(real));
}

static void add(int64_t count, const void *a, const void *b, void *sum) {
    for (int64_t i = 0; i < count; i++)
        ((real *)sum)[i] = ((const real *)a)[i] + ((const real *)b)[i];
}

static void scale_rows(int64_t rows, int64_t reals, int64_t distance, double factor, void *data) {
    const int64_t whole = reals / LANES * LANES;
    for (real *row = data; rows > 0; rows--, row += distance) {
        for (int64_t at = 0; at < whole; at += LANES)
            vec_store(row + at, vec_load(row + at) * (real)factor);
        if (whole < reals)
            vec_store_first(row + whole, vec_load_first(row + whole, reals - whole) * (real)factor, reals - whole);
    }
}

const cvl_move_kernels CVL_VARIANT(cvl_move_kernels) = {gather, scatter,  untangle, untangle_row, mirror,
                                                        weigh,  multiply, pick,     add,          scale_rows};

/* A twist's register tile is a vector of real parts and one of imaginary parts; a matrix's is four sums. */
#include "kernels/transform/twists.h"

#include "kernels/transform/pairs.h"

#include <string.h>

enum { SUMS = 4 };

/* Two strands along the direction of the vectors. */
typedef struct run {
    real *part[2];
    int64_t step[2];
    bool interleaved;
} run;

CVL_INLINE run run_of(const cvl_strand strands[2], bool along_points, int64_t other) {
    run r;
    UNROLL
    for (int i = 0; i < 2; i++) {
        r.step[i] = along_points ? strands[i].stride : strands[i].distance;
        r.part[i] = strands[i].data
                        ? (real *)strands[i].data + other * (along_points ? strands[i].distance : strands[i].stride)
                        : NULL;
    }
    r.interleaved = r.part[0] && r.part[1] == r.part[0] + 1 && r.step[0] == 2 && r.step[1] == 2;
    return r;
}

static __attribute__((noinline)) vec load_apart(const real *from, int64_t step) {
    vec value = vec_zero();
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = from[lane * step];
    return value;
}

static __attribute__((noinline)) void store_apart(real *to, int64_t step, vec value) {
    _Alignas(VECTOR_BYTES) real lanes[LANES];
    vec_store(lanes, value);
    for (int lane = 0; lane < LANES; lane++)
        to[lane * step] = lanes[lane];
}

/* Every other real of two vectors that share one, so that nothing past the last is read. */
#define LANE_EVENS_OF_OVERLAPPING(i, unused) (2 * (i) + (2 * (i) >= LANES))

CVL_INLINE vec load_part(const real *from, int64_t step, int64_t at) {
    if (!from)
        return vec_zero();
    if (step == 1)
        return vec_load(from + at);
    if (step == -1)
        return vec_reverse(vec_load(from - at - (LANES - 1)));
    if (step == 2)
        return VEC_SHUFFLE(vec_load(from + 2 * at), vec_load(from + 2 * at + LANES - 1), LANE_EVENS_OF_OVERLAPPING, 0);
    return load_apart(from + at * step, step);
}

CVL_INLINE void store_part(real *to, int64_t step, int64_t at, vec value) {
    if (!to)
        return;
    if (step == 1)
        vec_store(to + at, value);
    else if (step == -1)
        vec_store(to - at - (LANES - 1), vec_reverse(value));
    else
        store_apart(to + at * step, step, value);
}

/* A last partial vector is moved back to end with the run. The weights' step is 1 or 0. */
CVL_INLINE void twist_vectors(int64_t length, run from, run to, const real *const weights[2], int64_t weight_step,
                              const real scale[2]) {
    for (int64_t next = 0; next < length; next += LANES) {
        int64_t at = cvl_min(next, length - LANES);
        vec re, im;
        if (from.interleaved) {
            vec low = vec_load(from.part[0] + 2 * at), high = vec_load(from.part[0] + 2 * at + LANES);
            re = vec_evens(low, high), im = vec_odds(low, high);
        } else {
            re = load_part(from.part[0], from.step[0], at), im = load_part(from.part[1], from.step[1], at);
        }
        if (weights[0]) {
            vec c = weight_step ? vec_load(weights[0] + at) : vec_splat(*weights[0]);
            vec s = weight_step ? vec_load(weights[1] + at) : vec_splat(*weights[1]);
            vec turned = vec_fnma(im, s, re * c);
            im = vec_fma(re, s, im * c), re = turned;
        }
        re *= scale[0], im *= scale[1];
        if (to.interleaved) {
            vec_store(to.part[0] + 2 * at, vec_zip_low(re, im));
            vec_store(to.part[0] + 2 * at + LANES, vec_zip_high(re, im));
        } else {
            store_part(to.part[0], to.step[0], at, re);
            store_part(to.part[1], to.step[1], at, im);
        }
    }
}

CVL_INLINE void twist_singly(int64_t length, run from, run to, const real *const weights[2], int64_t weight_step,
                             const real scale[2]) {
    for (int64_t at = 0; at < length; at++) {
        real re = from.part[0] ? from.part[0][at * from.step[0]] : 0;
        real im = from.part[1] ? from.part[1][at * from.step[1]] : 0;
        if (weights[0]) {
            real c = weights[0][at * weight_step], s = weights[1][at * weight_step], turned = re * c - im * s;
            im = re * s + im * c, re = turned;
        }
        if (to.part[0])
            to.part[0][at * to.step[0]] = re * scale[0];
        if (to.part[1])
            to.part[1][at * to.step[1]] = im * scale[1];
    }
}

/* 1 or 2 if the strands are whole reals or whole complex numbers; else 0. */
CVL_INLINE int parts_of(run r) {
    if (!r.part[0] || !r.part[1])
        return r.part[0] != NULL;
    return r.part[1] == r.part[0] + 1 && r.step[0] == r.step[1] ? 2 : 0;
}

/* Spaced elements go several times as quickly by themselves as through the lanes of vectors. */
CVL_INLINE void copy_elements(int parts, int64_t length, const real *from, int64_t from_step, real *to,
                              int64_t to_step) {
    enum { AT_ONCE = 4 };
    for (; length >= AT_ONCE; length -= AT_ONCE) {
        UNROLL
        for (int i = 0; i < AT_ONCE; i++)
            memcpy((real *)leg_of(to, i, to_step), leg_of(from, i, from_step), parts * sizeof(real));
        WALK(from, AT_ONCE * from_step);
        WALK(to, AT_ONCE * to_step);
    }
    for (int64_t i = 0; i < length; i++)
        memcpy(to + i * to_step, from + i * from_step, parts * sizeof(real));
}

/* The parts of the elements that it can so copy, or 0 if it had better use vectors. */
CVL_INLINE int spaced_parts(const cvl_twist *t, run from, run to) {
    const int parts = parts_of(from);
    if (t->weights[0] || t->scale[0] != 1 || t->scale[1] != 1 || parts != parts_of(to))
        return 0;
    return cvl_abs(to.step[0]) > parts || cvl_abs(from.step[0]) > 2 ? parts : 0;
}

static bool runs_along_points(const cvl_twist *t) {
    if ((t->points < LANES) != (t->count < LANES))
        return t->points >= LANES;
    if (t->points < LANES)
        return t->points >= t->count;
    return cvl_abs(t->from[0].stride) + cvl_abs(t->to[0].stride) <=
           cvl_abs(t->from[0].distance) + cvl_abs(t->to[0].distance);
}

static void twist(const cvl_twist *t) {
    assert(!t->weights[0] == !t->weights[1] && (!t->to[0].data || t->to[0].data != t->from[0].data));
    const bool along_points = runs_along_points(t);
    const int64_t length = along_points ? t->points : t->count, runs = along_points ? t->count : t->points;
    const real scale[2] = {(real)t->scale[0], (real)t->scale[1]};
    for (int64_t other = 0; other < runs; other++) {
        const run from = run_of(t->from, along_points, other), to = run_of(t->to, along_points, other);
        const real *weights[2] = {t->weights[0], t->weights[1]};
        if (weights[0] && !along_points)
            weights[0] += other, weights[1] += other;
        const int spaced = spaced_parts(t, from, to);
        if (spaced == 1)
            copy_elements(1, length, from.part[0], from.step[0], to.part[0], to.step[0]);
        else if (spaced == 2)
            copy_elements(2, length, from.part[0], from.step[0], to.part[0], to.step[0]);
        else if (length >= LANES)
            twist_vectors(length, from, to, weights, along_points, scale);
        else
            twist_singly(length, from, to, weights, along_points, scale);
    }
}

/* ---- Short transforms as matrices ---- */

/* Rows past the last repeat it. */
static void multiply_rows(int64_t n, const real *matrix, int64_t count, cvl_strand from, cvl_strand to) {
    const int64_t stride = cvl_matrix_stride(n, LANES);
    for (int64_t first = 0; first < count; first += SUMS) {
        const real *rows[SUMS];
        vec results[(CVL_MAX_MATRIX + LANES - 1) / LANES][SUMS];
        UNROLL
        for (int i = 0; i < SUMS; i++)
            rows[i] = (real *)from.data + cvl_min(first + i, count - 1) * from.distance;
        for (int64_t k = 0; k < n; k += LANES) {
            vec sums[SUMS] = {0};
            for (int64_t j = 0; j < n; j++) {
                UNROLL
                for (int i = 0; i < SUMS; i++)
                    sums[i] = vec_fma(vec_splat(rows[i][j]), vec_load(matrix + j * stride + k), sums[i]);
            }
            store_legs(SUMS, sums, (real *)results[k / LANES], LANES);
        }
        for (int64_t i = 0; i < cvl_min(SUMS, count - first); i++)
            for (int64_t k = 0; k < n; k += LANES)
                vec_store_first((real *)to.data + (first + i) * to.distance + k, results[k / LANES][i],
                                cvl_min(n - k, LANES));
    }
}

static void multiply_columns(int64_t n, const real *matrix, int64_t count, cvl_strand from, cvl_strand to) {
    const int64_t stride = cvl_matrix_stride(n, LANES);
    for (int64_t first = 0; first < count; first += LANES) {
        int64_t lanes = cvl_min(count - first, LANES);
        vec points[CVL_MAX_MATRIX];
        for (int64_t j = 0; j < n; j++)
            points[j] = vec_load_first((real *)from.data + j * from.stride + first, lanes);
        for (int64_t k = 0; k < n; k += SUMS) {
            vec sums[SUMS] = {0};
            for (int64_t j = 0; j < n; j++) {
                UNROLL
                for (int i = 0; i < SUMS; i++)
                    sums[i] = vec_fma(points[j], vec_splat(matrix[j * stride + k + i]), sums[i]);
            }
            UNROLL
            for (int i = 0; i < SUMS; i++)
                if (k + i < n)
                    vec_store_first((real *)to.data + (k + i) * to.stride + first, sums[i], lanes);
        }
    }
}

static void multiply(int64_t n, const void *matrix, int64_t count, cvl_strand from, cvl_strand to) {
    assert(n >= 1 && n <= CVL_MAX_MATRIX);
    if (from.stride == 1 && to.stride == 1) {
        multiply_rows(n, matrix, count, from, to);
    } else {
        assert(count == 1 || (from.distance == 1 && to.distance == 1));
        multiply_columns(n, matrix, count, from, to);
    }
}

const cvl_twist_kernels CVL_VARIANT(cvl_twist_kernels) = {twist, multiply};

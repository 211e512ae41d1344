/* Register tiles of tiles x vectors that go from point to point. A complex point keeps its three real products side by
   side: (a + i b)(c + i d) = k - b (c + d) + i (k + a (d - c)), where k = (a + b) c. */
#include "kernels/dense/narrow.h"

#include "kernels/dense/register_tile.h"
#include "kernels/preconditions.h"

#define MAX_SUMS (CVL_GEMM_MAX_ROWS * CVL_NARROW_VECTORS)

typedef struct shape {
    int rows, vectors, planes;
} shape;

/* Adds the terms of one vector of inputs. `imaginary` is the distance to their imaginary parts. */
CVL_INLINE void add_terms(shape s, const cvl_narrow_product *p, vec sums[3][MAX_SUMS], const real *upper,
                          int64_t imaginary, const real *b, int64_t terms, uintptr_t *stream) {
    const int64_t row = p->tile_stride;
    const real *lower = s.rows > 4 ? upper + 4 * row : upper;
    const real *upper_im = upper + imaginary, *lower_im = lower + imaginary;
    do {
        vec weights[3][CVL_NARROW_VECTORS];
        UNROLL
        for (int i = 0; i < s.planes * s.vectors; i++)
            weights[i / s.vectors][i % s.vectors] =
                vec_load(b + i / s.vectors * p->plane_stride + (int64_t)(i % s.vectors) * LANES);
        if (s.planes == 3) {
            UNROLL
            for (int line = 0; line < s.vectors; line++)
                cvl_prefetch_to_l1(*stream + (uintptr_t)line * CVL_CACHE_LINE);
            *stream += (uintptr_t)(p->stream_step * s.rows);
        }
        UNROLL
        for (int r = 0; r < s.rows; r++) {
            vec re = vec_splat((r < 4 ? upper : lower)[r % 4 * row]);
            vec im = s.planes == 3 ? vec_splat((r < 4 ? upper_im : lower_im)[r % 4 * row]) : re;
            const vec factors[3] = {s.planes == 3 ? re + im : re, im, re};
            UNROLL
            for (int i = 0; i < s.planes * s.vectors; i++) {
                vec *sum = &sums[i / s.vectors][r * s.vectors + i % s.vectors];
                *sum = vec_fma(factors[i / s.vectors], weights[i / s.vectors][i % s.vectors], *sum);
            }
        }
        upper = opaque(upper + 1);
        lower = s.rows > 4 ? opaque(lower + 1) : upper;
        upper_im = s.planes == 3 ? opaque(upper_im + 1) : upper;
        lower_im = s.planes == 3 && s.rows > 4 ? opaque(lower_im + 1) : upper;
        b += (int64_t)s.vectors * LANES;
    } while (--terms);
}

CVL_INLINE void multiply_panel(shape s, const cvl_narrow_product *p, const real *a, const real *b, real *c,
                               int64_t imaginary, uintptr_t *stream) {
    vec sums[3][MAX_SUMS];
    UNROLL
    for (int i = 0; i < s.rows * s.vectors; i++)
        sums[0][i] = sums[1][i] = sums[2][i] = vec_zero();
    int64_t left = p->depth;
    do {
        if (p->prefetches) {
            /* The next point's inputs follow this one's. */
            uintptr_t next = (uintptr_t)(a + imaginary) + VECTOR_BYTES;
            UNROLL
            for (int r = 0; r < s.rows; r++, next += (uintptr_t)(p->tile_stride * REAL_BYTES)) {
                cvl_prefetch_to_l1(next);
                if (s.planes == 3)
                    cvl_prefetch_to_l1(next + VECTOR_BYTES);
            }
        }
        if (p->fetches)
            cvl_prefetch_line_pairs(p->fetches);
        add_terms(s, p, sums, a, imaginary, b, cvl_min(left, LANES), stream);
        a += p->vector_stride;
        b += (int64_t)s.vectors * LANES * LANES;
    } while ((left -= LANES) > 0);
    UNROLL
    for (int r = 0; r < s.rows; r++, c += p->tile_stride) {
        UNROLL
        for (int v = 0; v < s.vectors; v++) {
            int i = r * s.vectors + v;
            vec_store(c + v * p->vector_stride, s.planes == 3 ? sums[0][i] + sums[1][i] : sums[0][i]);
            if (s.planes == 3)
                vec_store(c + v * p->vector_stride + imaginary, sums[0][i] + sums[2][i]);
        }
    }
}

CVL_INLINE void multiply_points(shape s, const cvl_narrow_product *shared, int64_t first_row, int64_t tiles) {
    ASSERT_IN_CHECKED_BUILDS(shared->depth > 0 &&
                             (shared->count == 0 || (shared->points->imaginary_part != 0) == (s.planes == 3)));
    const cvl_narrow_product p = *shared;
    const real *weights = p.weights;
    for (const cvl_tile_point *point = p.points; point < p.points + p.count; point++) {
        int64_t at = first_row * p.tile_stride + (int64_t)point->real_part * LANES;
        int64_t imaginary = s.planes == 3 ? (int64_t)(point->imaginary_part - point->real_part) * LANES : 0;
        const real *next = weights + s.planes * p.plane_stride;
        uintptr_t stream = (uintptr_t)next + (uintptr_t)(first_row * p.depth * p.panels * p.stream_step);
        for (int64_t tile = 0; tile < tiles; tile++, at += s.rows * p.tile_stride)
            for (int64_t panel = 0; panel < p.panels; panel++)
                multiply_panel(s, &p, (const real *)p.inputs + at, weights + panel * p.depth * s.vectors * LANES,
                               (real *)p.results + at + panel * s.vectors * p.vector_stride, imaginary, &stream);
        weights = next;
    }
}

/* Output lane i needs the products of the input lanes i ^ j, for each j below `group`. Instead of moving the inputs for
   each j, the running sum moves: j follows a Gray code, so one exchange of lanes lies between two terms, and the last
   term leaves each sum in its own lane. Two tiles run side by side, to hide the latency. */
CVL_INLINE void multiply_groups(int group, const real *a, const real *b, real *c, int64_t tiles, int64_t stride) {
    vec weights[CVL_GEMM_MAX_GROUP];
    UNROLL
    for (int64_t i = 0; i < group; i++)
        weights[i] = vec_load(b + (i ^ i >> 1) * LANES);
    for (int64_t tile = 0; tile < tiles; tile += 2) {
        const int64_t at[2] = {tile * stride, cvl_min(tile + 1, tiles - 1) * stride};
        vec x[2] = {vec_load(a + at[0]), vec_load(a + at[1])};
        vec sums[2] = {x[0] * weights[group - 1], x[1] * weights[group - 1]};
        UNROLL
        for (int i = group - 1; i > 0; i--) {
            sums[0] = vec_fma(x[0], weights[i - 1], swap_lanes(sums[0], i & -i));
            sums[1] = vec_fma(x[1], weights[i - 1], swap_lanes(sums[1], i & -i));
        }
        vec_store(c + at[0], sums[0]);
        vec_store(c + at[1], sums[1]);
    }
}

static void group_points(const cvl_narrow_product *shared, int64_t tiles) {
    assert((shared->depth == 2 || shared->depth == 4 || shared->depth == 8) && shared->depth <= LANES);
    const cvl_narrow_product p = *shared;
    for (int64_t panel = 0; panel < p.panels; panel++)
        for (int64_t i = 0; i < p.count; i++) {
            int64_t at = panel * p.vector_stride + (int64_t)p.points[i].real_part * LANES;
            const real *a = (const real *)p.inputs + at,
                       *b = (const real *)p.weights + i * p.plane_stride + panel * p.depth * LANES;
            real *c = (real *)p.results + at;
            if (p.fetches)
                cvl_prefetch_line_pairs(p.fetches);
            if (p.depth == 2)
                multiply_groups(2, a, b, c, tiles, p.tile_stride);
            else if (p.depth == 4)
                multiply_groups(4, a, b, c, tiles, p.tile_stride);
            else
                multiply_groups(8, a, b, c, tiles, p.tile_stride);
        }
}

#define DEFINE_TILE(kind, rows, vectors, planes)                                                           \
    static void kind##_##rows##x##vectors(const cvl_narrow_product *p, int64_t first_row, int64_t tiles) { \
        multiply_points((shape){rows, vectors, planes}, p, first_row, tiles);                              \
    }
#define DEFINE_REAL(rows, vectors) DEFINE_TILE(real_points, rows, vectors, 1)
#define DEFINE_COMPLEX(rows, vectors) DEFINE_TILE(complex_points, rows, vectors, 3)
#define NAME_REAL(rows, vectors) real_points_##rows##x##vectors,
#define NAME_COMPLEX(rows, vectors) complex_points_##rows##x##vectors,

/* The tallest tile of each width that the registers hold, as f(rows, vectors). */
#if VECTOR_REGISTERS == 32
#define REAL_SHAPES(f) f(8, 1) f(8, 2)
#define COMPLEX_SHAPES(f) f(8, 1) f(4, 2)
#else
#define REAL_SHAPES(f) f(8, 1) f(6, 2)
#define COMPLEX_SHAPES(f) f(3, 1)
#endif

#define DEFINE_REAL_FAMILY(rows, vectors) UP_TO_##rows(DEFINE_REAL, vectors)
#define DEFINE_COMPLEX_FAMILY(rows, vectors) UP_TO_##rows(DEFINE_COMPLEX, vectors)
#define REAL_FAMILY(rows, vectors) [vectors] = {rows, {NULL, UP_TO_##rows(NAME_REAL, vectors)}},
#define COMPLEX_FAMILY(rows, vectors) [vectors] = {rows, {NULL, UP_TO_##rows(NAME_COMPLEX, vectors)}},

REAL_SHAPES(DEFINE_REAL_FAMILY)
COMPLEX_SHAPES(DEFINE_COMPLEX_FAMILY)

const cvl_narrow_kernels CVL_VARIANT(cvl_narrow_kernels) = {
    {{REAL_SHAPES(REAL_FAMILY)}, {COMPLEX_SHAPES(COMPLEX_FAMILY)}}, group_points};

/* Register tiles of rows x vectors: a's elements are broadcast, and each meets a row of b's vectors. */
#include "kernels/dense/gemm.h"

#include "kernels/dense/register_tile.h"
#include "kernels/io/epilogue.h"
#include "kernels/preconditions.h"

#define MAX_ROWS CVL_GEMM_MAX_ROWS
#define MAX_VECTORS CVL_GEMM_MAX_VECTORS

/* The rare epilogues (alpha, and a beta other than 1) stay out of the unrolled code. */
static __attribute__((noinline)) void finish_slowly(const cvl_gemm *g, int64_t first_row, int rows, int vectors,
                                                    const vec *sums) {
    const cvl_gemm_finish *finish = g->finish;
    const real *biases = finish->bias;
    epilogue e = epilogue_of(finish->problem);
    for (int v = 0; v < vectors; v++) {
        int64_t count = cvl_min(LANES, finish->columns - (int64_t)v * LANES);
        vec bias = biases && !finish->bias_by_row ? vec_load_first(biases + (int64_t)v * LANES, count) : vec_zero();
        for (int r = 0; r < rows; r++) {
            if (biases && finish->bias_by_row)
                bias = vec_splat(biases[first_row + r]);
            real *y = (real *)g->c + (first_row + r) * g->c_row + v * g->c_vector;
            epilogue_store_first(&e, sums[r * vectors + v], bias, y, count);
        }
    }
}

/* Vector v of a row, whose last has `count` reals. */
CVL_INLINE vec load_in_row(const real *row, int64_t step, int v, int vectors, int64_t count) {
    return v < vectors - 1 || count == LANES ? vec_load(row + v * step) : vec_load_first(row + v * step, count);
}

CVL_INLINE void add_rows(const real *from, int64_t row_step, int64_t step, int rows, int vectors, int64_t count,
                         vec *sums) {
    UNROLL
    for (int r = 0; r < rows; r++, from = opaque(from + row_step)) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] += load_in_row(from, step, v, vectors, count);
    }
}

CVL_INLINE void add_bias_and_activate(const cvl_gemm_finish *finish, int64_t first_row, int rows, int vectors,
                                      int64_t count, vec *sums) {
    const real *bias = finish->bias;
    if (bias && finish->bias_by_row) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] += vec_splat(bias[first_row + i / vectors]);
    } else if (bias) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            const vec added = load_in_row(bias, LANES, v, vectors, count);
            UNROLL
            for (int r = 0; r < rows; r++)
                sums[r * vectors + v] += added;
        }
    }
    if (finish->parts) {
        const cvl_epilogue *given = &finish->problem->epilogue;
        const epilogue e = {.low = (real)given->low, .high = (real)given->high};
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = epilogue_activate(&e, sums[i]);
    }
}

CVL_INLINE void store_rows(const cvl_gemm *g, real *c, int rows, int vectors, int64_t count, bool bypass_cache,
                           const vec *sums) {
    const int64_t c_row = g->c_row, c_vector = g->c_vector;
    UNROLL
    for (int r = 0; r < rows; r++, c = (real *)opaque(c + c_row)) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            if (bypass_cache)
                store_past_cache(c + v * c_vector, sums[r * vectors + v]);
            else if (v < vectors - 1 || count == LANES)
                vec_store(c + v * c_vector, sums[r * vectors + v]);
            else
                vec_store_first(c + v * c_vector, sums[r * vectors + v], count);
    }
}

CVL_INLINE void store_sums(const cvl_gemm *g, int64_t first_row, int rows, int vectors, vec *sums) {
    const cvl_gemm_finish *finish = g->finish;
    real *c = (real *)g->c + first_row * g->c_row;
    if (g->addend)
        add_rows((const real *)g->addend + first_row * g->addend_row, g->addend_row, g->addend_vector, rows, vectors,
                 LANES, sums);
    if (finish) {
        const int64_t count = cvl_min(finish->columns - (int64_t)(vectors - 1) * LANES, LANES);
        /* Without masks, storing part of a vector takes too much code to unroll. */
        if (!cvl_only_activates(finish->parts) || (VECTOR_BYTES < 32 && count < LANES)) {
            vec spilled[MAX_ROWS * MAX_VECTORS];
            UNROLL
            for (int i = 0; i < rows * vectors; i++)
                spilled[i] = sums[i];
            finish_slowly(g, first_row, rows, vectors, spilled);
            return;
        }
        if (finish->adds_output && count == LANES)
            add_rows(c, g->c_row, g->c_vector, rows, vectors, LANES, sums);
        else if (finish->adds_output)
            add_rows(c, g->c_row, g->c_vector, rows, vectors, count, sums);
        add_bias_and_activate(finish, first_row, rows, vectors, VECTOR_BYTES < 32 ? LANES : count, sums);
        if (count < LANES) {
            store_rows(g, c, rows, vectors, count, false, sums);
            return;
        }
        if (vectors * VECTOR_BYTES % CVL_CACHE_LINE == 0 && finish->bypass_cache) {
            store_rows(g, c, rows, vectors, LANES, true, sums);
            return;
        }
    }
    store_rows(g, c, rows, vectors, LANES, false, sums);
}

CVL_INLINE void prefetch_results(const cvl_gemm *g, int64_t first_row, int rows, int vectors) {
    uintptr_t c = (uintptr_t)g->c + (uintptr_t)(first_row * g->c_row * REAL_BYTES + g->c_ahead);
    for (int r = 0; r < rows; r++, c += (uintptr_t)(g->c_row * REAL_BYTES)) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            cvl_prefetch_to_l1(c + (uintptr_t)(v * g->c_vector * REAL_BYTES));
    }
}

CVL_INLINE bool is_product(const cvl_gemm *g, int vectors) {
    return g->run_count > 0 && (!g->finish || g->finish->columns > (int64_t)(vectors - 1) * LANES);
}

CVL_INLINE bool runs_have_terms(const cvl_gemm *g) {
    for (int64_t i = 0; i < g->run_count; i++)
        if (g->runs[i].depth < 1)
            return false;
    return true;
}

/* Rows 0 to 3 of a are addressed from `upper`, and the rest from `lower`. */
typedef struct factor_rows {
    const real *upper, *lower;
} factor_rows;

CVL_INLINE factor_rows factor_rows_at(const real *a, int64_t a_row, int rows) {
    return (factor_rows){a, rows > 4 ? a + 4 * a_row : a};
}

/* Moves a on to the next term. */
CVL_INLINE void add_term(int rows, int vectors, vec *sums, factor_rows *a, int64_t a_row, int64_t a_step,
                         const real *b) {
    vec row[MAX_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        row[v] = vec_load(b + (int64_t)v * LANES);
    UNROLL
    for (int r = 0; r < rows; r++) {
        vec factor = vec_splat((r < 4 ? a->upper : a->lower)[r % 4 * a_row]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r * vectors + v] = vec_fma(factor, row[v], sums[r * vectors + v]);
    }
    a->upper = opaque(a->upper + a_step);
    if (rows > 4)
        a->lower = opaque(a->lower + a_step);
}

/* Short sums of one tile start from the bias, and each term prefetches a row of y from `ahead` on. */
CVL_INLINE void multiply_short_tile(const cvl_gemm *g, const cvl_gemm_finish *finish, const real *first_a,
                                    const real *first_b, real *c, uintptr_t ahead, int rows, int vectors) {
    const real *bias = finish->bias;
    const bool bypass_cache = vectors * VECTOR_BYTES % CVL_CACHE_LINE == 0 && finish->bypass_cache;
    const uintptr_t ahead_step = bypass_cache ? 0 : (uintptr_t)(g->c_row * REAL_BYTES);
    vec sums[MAX_ROWS * MAX_VECTORS];
    ahead = bypass_cache ? (uintptr_t)first_b : ahead;
    if (finish->bias_by_row) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = vec_splat(bias[i / vectors]);
    } else {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            sums[i] = vec_load(bias + (int64_t)(i % vectors) * LANES);
    }
    const cvl_gemm_run *run = g->runs, *end = run + g->run_count;
    do {
        factor_rows a = factor_rows_at(first_a + run->a, g->a_row, rows);
        const real *b = first_b + run->b;
        int64_t depth = run->depth;
        do {
            UNROLL
            for (int line = 0; line * CVL_CACHE_LINE < vectors * VECTOR_BYTES; line++)
                cvl_prefetch_to_l1(ahead + (uintptr_t)line * CVL_CACHE_LINE);
            add_term(rows, vectors, sums, &a, g->a_row, g->a_step, b);
            b += g->b_step;
            ahead += ahead_step;
        } while (--depth);
    } while (++run < end);
    if (finish->adds_output)
        add_rows(c, g->c_row, LANES, rows, vectors, LANES, sums);
    add_bias_and_activate(&(cvl_gemm_finish){finish->problem, .parts = finish->parts}, 0, rows, vectors, LANES, sums);
    if (bypass_cache)
        store_rows(g, c, rows, vectors, LANES, true, sums);
    else
        store_rows(g, c, rows, vectors, LANES, false, sums);
}

CVL_INLINE void multiply_short_tiles(const cvl_gemm *shared, int64_t first_row, int64_t tiles, int rows, int vectors) {
    static const real zeros[MAX_ROWS + MAX_VECTORS * LANES];
    cvl_gemm g = *shared; /* stores to y cannot alias copies */
    cvl_gemm_finish finish = *shared->finish;
    const real *bias = finish.bias;
    g.c_vector = LANES;
    for (int64_t row = first_row; tiles > 0; tiles--, row += rows) {
        finish.bias = !bias ? zeros : finish.bias_by_row ? bias + row : bias;
        real *c = (real *)g.c + row * g.c_row;
        for (int64_t at = 0; at <= g.more_panels * vectors * LANES; at += (int64_t)vectors * LANES)
            multiply_short_tile(&g, &finish, (const real *)g.a + row * g.a_row, (const real *)g.b + at, c + at,
                                (uintptr_t)(c + at) + (uintptr_t)g.c_ahead, rows, vectors);
    }
}

/* Low tiles have no loop for short products. */
static __attribute__((noinline)) void multiply_further_panels(cvl_gemm_tile tile, const cvl_gemm *shared,
                                                              int64_t first_row, int64_t tiles, int vectors) {
    cvl_gemm g = *shared;
    g.more_panels = 0;
    for (int64_t left = shared->more_panels; left > 0; left--) {
        g.b = (const real *)g.b + (int64_t)vectors * LANES;
        g.c = (real *)g.c + (int64_t)vectors * LANES;
        tile(&g, first_row, tiles);
    }
}

CVL_INLINE void multiply_tile(const cvl_gemm *g, int64_t first_row, int rows, int vectors) {
    ASSERT_IN_CHECKED_BUILDS(is_product(g, vectors) && runs_have_terms(g));
    vec sums[MAX_ROWS * MAX_VECTORS];
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        sums[i] = vec_zero();
    const int64_t a_row = g->a_row, a_step = g->a_step, b_step = g->b_step;
    uintptr_t stream = (uintptr_t)(g->stream ? g->stream : g->b) + (uintptr_t)(first_row * g->stream_row);
    const uintptr_t stream_step = (uintptr_t)(g->stream_step * rows);
    const real *first_a = (const real *)g->a + first_row * a_row;
    const cvl_gemm_run *run = g->runs, *end = run + g->run_count;
    do {
        factor_rows a = factor_rows_at(first_a + run->a, a_row, rows);
        const real *b = (const real *)g->b + run->b;
        if (g->a_ahead) {
            uintptr_t next = (uintptr_t)a.upper + (uintptr_t)g->a_ahead;
            UNROLL
            for (int r = 0; r < rows; r++)
                cvl_prefetch_to_l1(next + (uintptr_t)(r * a_row * REAL_BYTES));
        }
        if (g->fetches)
            cvl_prefetch_line_pairs(g->fetches);
        int64_t depth = run->depth;
        do {
            UNROLL
            for (int line = 0; line < (vectors * VECTOR_BYTES / CVL_CACHE_LINE + (vectors > 1)) / 2; line++)
                cvl_prefetch_to_l1(stream + (uintptr_t)line * CVL_CACHE_LINE);
            add_term(rows, vectors, sums, &a, a_row, a_step, b);
            b += b_step;
            stream += stream_step;
        } while (--depth);
    } while (++run < end);
    store_sums(g, first_row, rows, vectors, sums);
}

/* Each row keeps one sum for each distance between an input lane and an output lane of a group, so that the lanes
   move only once, at the end. */
CVL_INLINE void multiply_groups(const cvl_gemm *g, int64_t first_row, int rows, int group) {
    ASSERT_IN_CHECKED_BUILDS(is_product(g, 1) && group < LANES);
    vec sums[MAX_ROWS][CVL_GEMM_MAX_GROUP], results[MAX_ROWS];
    UNROLL
    for (int i = 0; i < rows * group; i++)
        sums[i / group][i % group] = vec_zero();
    const real *first_a = (const real *)g->a + first_row * g->a_row;
    const cvl_gemm_run *run = g->runs, *end = run + g->run_count;
    do {
        if (g->fetches)
            cvl_prefetch_line_pairs(g->fetches);
        vec inputs[MAX_ROWS];
        UNROLL
        for (int r = 0; r < rows; r++)
            inputs[r] = vec_load(first_a + run->a + r * g->a_row);
        UNROLL
        for (int j = 0; j < group; j++) {
            vec weights = vec_load((const real *)g->b + run->b + (int64_t)j * LANES);
            UNROLL
            for (int r = 0; r < rows; r++)
                sums[r][j] = vec_fma(inputs[r], weights, sums[r][j]);
        }
    } while (++run < end);
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int j = group - 1; j > 0; j--) {
            int distance = j >= 4 ? 4 : j >= 2 ? 2 : 1;
            sums[r][j - distance] += swap_lanes(sums[r][j], distance);
        }
        results[r] = sums[r][0];
    }
    store_sums(g, first_row, rows, 1, results);
}

#define DEFINE_TILE(body, rows, width, vectors)                                                                  \
    static void body##_##rows##x##width(const cvl_gemm *g, int64_t first_row, int64_t tiles) {                   \
        if ((vectors) == (width) && (rows) * (vectors) >= VECTOR_REGISTERS / 2 && cvl_gemm_is_short(g, LANES) && \
            g->finish->columns >= (int64_t)(vectors)*LANES) {                                                    \
            multiply_short_tiles(g, first_row, tiles, rows, vectors);                                            \
            return;                                                                                              \
        }                                                                                                        \
        if (g->more_panels)                                                                                      \
            multiply_further_panels(body##_##rows##x##width, g, first_row, tiles, vectors);                      \
        for (; tiles > 0; tiles--, first_row += (rows)) {                                                        \
            if (g->c_ahead)                                                                                      \
                prefetch_results(g, first_row, rows, vectors);                                                   \
            body(g, first_row, rows, width);                                                                     \
        }                                                                                                        \
    }
#define DEFINE_DENSE(rows, vectors) DEFINE_TILE(multiply_tile, rows, vectors, vectors)
#define DEFINE_GROUPS(rows, group) DEFINE_TILE(multiply_groups, rows, group, 1)
#define NAME_DENSE(rows, vectors) multiply_tile_##rows##x##vectors,
#define NAME_GROUPS(rows, group) multiply_groups_##rows##x##group,

/* The tallest tile of each width that the registers hold, as f(rows, width). */
#if VECTOR_REGISTERS == 32
#define WIDEST 4
#define DENSE_SHAPES(f) f(8, 1) f(8, 2) f(8, 3) f(6, 4)
#define GROUP_SHAPES(f) f(6, 2) f(4, 4) f(3, 8)
#else
#define WIDEST 3
#define DENSE_SHAPES(f) f(8, 1) f(6, 2) f(4, 3)
#define GROUP_SHAPES(f) f(4, 2) f(3, 4) f(1, 8)
#endif

#define DEFINE_DENSE_FAMILY(rows, vectors) UP_TO_##rows(DEFINE_DENSE, vectors)
#define DEFINE_GROUP_FAMILY(rows, group) UP_TO_##rows(DEFINE_GROUPS, group)
#define DENSE_FAMILY(rows, vectors) [vectors] = {rows, {NULL, UP_TO_##rows(NAME_DENSE, vectors)}},
#define GROUP_FAMILY(rows, group) [group] = {(group) < LANES ? (rows) : 0, {NULL, UP_TO_##rows(NAME_GROUPS, group)}},

DENSE_SHAPES(DEFINE_DENSE_FAMILY)
GROUP_SHAPES(DEFINE_GROUP_FAMILY)

static void add(const void *first, const void *second, void *sum, int64_t count, int64_t stride) {
    assert(stride >= LANES);
    for (int64_t at = 0; at < count * stride; at += stride)
        vec_store((real *)sum + at, vec_load((const real *)first + at) + vec_load((const real *)second + at));
}

const cvl_gemm_kernels CVL_VARIANT(cvl_gemm_kernels) = {
    .max_vectors = WIDEST,
    .of_vectors = {DENSE_SHAPES(DENSE_FAMILY)},
    .of_group = {GROUP_SHAPES(GROUP_FAMILY)},
    .add = add,
};

/* Shifting the input once for each tap would make loads the bottleneck, so the outputs are shifted instead. Tap
   GROUP * i + j multiplies the input as loaded for tap GROUP * i, into partial sum j; at the end, partial sum j moves
   down by j taps. The register tile is GROUP partial sums of BLOCK vectors. The move needs the following vector, so
   results lag one vector behind, and the last partial sums are carried from block to block. Taps that lie a whole
   vector apart share their loads too. */
#include "kernels/filter/fir.h"

#include "kernels/filter/common.h"

#if VECTOR_REGISTERS >= 32 && LANES >= 8
#define GROUP 4
#else
#define GROUP 2
#endif
#define BLOCK CVL_FIR_BLOCK

/* `taps` neighbours, and with `twice` as many more a vector further on, whose weights are `period` further on. */
CVL_INLINE void add_taps(int vectors, int taps, bool twice, vec sums[BLOCK][GROUP], const real *x, const real *weights,
                         int64_t period) {
    vec w[2][GROUP];
    UNROLL
    for (int j = 0; j < GROUP; j++)
        if (j < taps) {
            w[0][j] = vec_splat(weights[j]);
            w[1][j] = twice ? vec_splat(weights[period + j]) : w[0][j];
        }
    UNROLL
    for (int v = 0; v <= BLOCK; v++) {
        if (v >= vectors + twice)
            continue;
        vec input = load_once(x + (ptrdiff_t)v * LANES);
        UNROLL
        for (int j = 0; j < GROUP; j++) {
            if (j < taps && twice && v > 0)
                sums[v - 1][j] = vec_fma(w[1][j], input, sums[v - 1][j]);
            if (j < taps && v < vectors)
                sums[v][j] = vec_fma(w[0][j], input, sums[v][j]);
        }
    }
}

CVL_INLINE void add_pass(int vectors, vec sums[BLOCK][GROUP], const real *x, const real *weights, int64_t taps,
                         int64_t spacing) {
    if (spacing > CVL_FIR_SHARED_SPACING) {
        for (int64_t k = 0; k < taps; k++)
            add_taps(vectors, 1, false, sums, x + k * spacing, weights + k, 0);
        return;
    }
    const int64_t period = spacing == 1 ? LANES : LANES / 2, whole = taps & -GROUP;
    for (int64_t first = 0; first < whole; first += 2 * period) {
        /* A vector of two reals is too short for a group of spaced taps. */
        const int64_t end = period < GROUP ? first + GROUP : cvl_min(first + period, whole);
        int64_t k = first;
        for (; period >= GROUP && k < end && k + period < whole; k += GROUP)
            add_taps(vectors, GROUP, true, sums, x + k * spacing, weights + k, period);
        for (; k < end; k += GROUP)
            add_taps(vectors, GROUP, false, sums, x + k * spacing, weights + k, 0);
    }
    UNROLL
    for (int rest = 1; rest < GROUP; rest++)
        if (taps - whole == rest)
            add_taps(vectors, rest, false, sums, x + whole * spacing, weights + whole, 0);
}

CVL_INLINE void sum_block(int vectors, vec sums[BLOCK][GROUP], const cvl_filter_job *job, const real *const *lines,
                          int64_t position, int64_t spacing) {
    const cvl_filter_pass *pass = job->passes, *end = pass + job->pass_count;
    const real *weights = job->weights;
    volatile vec earlier[BLOCK * GROUP]; /* kept out of the registers: only long sums use it */
    for (bool first = true;; first = false) {
        UNROLL
        for (int i = 0; i < vectors * GROUP; i++)
            sums[i / GROUP][i % GROUP] = vec_zero();
        const cvl_filter_pass *stop = pass + cvl_min(end - pass, job->passes_per_sum);
        for (; pass < stop; weights += pass++->taps) {
            prefetch_bursts(job->ahead);
            add_pass(vectors, sums, lines[pass->line] + position + pass->offset, weights, pass->taps, spacing);
        }
        if (__builtin_expect(!first, 0)) {
            UNROLL
            for (int i = 0; i < vectors * GROUP; i++)
                sums[i / GROUP][i % GROUP] += earlier[i];
        }
        if (__builtin_expect(stop == end, 1))
            return;
        UNROLL
        for (int i = 0; i < vectors * GROUP; i++)
            earlier[i] = sums[i / GROUP][i % GROUP];
    }
}

#define MOVED(j, spacing) VEC_SHUFFLE(sums[j], next[j], LANE_PLUS, (j) * (spacing))

CVL_INLINE vec combine(const vec sums[GROUP], const vec next[GROUP], bool adjacent) {
#if GROUP == 4
    if (adjacent)
        return (sums[0] + MOVED(1, 1)) + (MOVED(2, 1) + MOVED(3, 1));
    return (sums[0] + MOVED(1, 2)) + (MOVED(2, 2) + MOVED(3, 2));
#else
    return sums[0] + (adjacent ? vec_shift_by_one(sums[1], next[1], false) : MOVED(1, 2));
#endif
}

typedef struct destination {
    const epilogue *e;
    vec bias;
    real *y;
    int64_t width;
    bool bypass_cache;
} destination;

CVL_INLINE void store_result(const destination *to, vec sum, int64_t position) {
    if (position + LANES <= to->width)
        epilogue_store(to->e, sum, to->bias, to->y + position);
    else if (position < to->width)
        epilogue_store_first(to->e, sum, to->bias, to->y + position, to->width - position);
}

/* Sums `vectors` vectors from `position`, and stores as many from one vector before it. */
CVL_INLINE void filter_block(int vectors, vec carried[GROUP], const cvl_filter_job *job, const real *const *lines,
                             const destination *to, int64_t position, int64_t spacing) {
    vec sums[BLOCK][GROUP], results[BLOCK];
    sum_block(vectors, sums, job, lines, job->origin + position, spacing);
    UNROLL
    for (int v = 0; v < vectors; v++)
        results[v] = combine(v ? sums[v - 1] : carried, sums[v], spacing == 1);
    UNROLL
    for (int j = 0; j < GROUP; j++)
        carried[j] = sums[vectors - 1][j];

    bool bare = !to->e->parts && position + (int64_t)(vectors - 1) * LANES <= to->width;
    UNROLL
    for (int v = 0; v < vectors; v++) {
        int64_t at = position + (int64_t)(v - 1) * LANES;
        if (v == 0 && position == 0)
            continue;
        if (__builtin_expect(!bare, 0))
            store_result(to, results[v], at);
        else if (to->bypass_cache)
            store_past_cache(to->y + at, results[v] + to->bias);
        else
            vec_store(to->y + at, results[v] + to->bias);
    }
}

static void filter(const cvl_filter_job *shared, int64_t spacing) {
    assert(spacing > 0 && shared->width > 0 && shared->pass_count > 0 && shared->passes_per_sum > 0);
    const cvl_filter_job job = *shared; /* stores to y cannot alias a copy */
    epilogue e = epilogue_of(job.problem);
    destination to = {&e, splat_bias(job.bias, e.is_complex), job.y, job.width,
                      job.bypass_cache && is_vector_aligned(job.y, job.repeat_y)};
    const real *const *lines = (const real *const *)job.lines;
    int64_t end = job.width + (spacing > CVL_FIR_SHARED_SPACING ? 0 : (GROUP - 1) * spacing);
    for (int64_t repeat = 0; repeat < job.repeats; repeat++, lines += job.repeat_lines, to.y += job.repeat_y) {
        vec carried[GROUP] = {0};
        int64_t position = 0;
        for (; position + (int64_t)(BLOCK - 1) * LANES < end; position += (int64_t)BLOCK * LANES)
            filter_block(BLOCK, carried, &job, lines, &to, position, spacing);
        if (position + (int64_t)2 * LANES < end) {
            filter_block(3, carried, &job, lines, &to, position, spacing);
            position += (int64_t)3 * LANES;
        } else if (position + LANES < end) {
            filter_block(2, carried, &job, lines, &to, position, spacing);
            position += (int64_t)2 * LANES;
        }
        for (; position < end; position += LANES)
            filter_block(1, carried, &job, lines, &to, position, spacing);
        store_result(&to, combine(carried, carried, spacing == 1), position - LANES);
    }
}

const cvl_fir_kernels CVL_VARIANT(cvl_fir_kernels) = {filter};

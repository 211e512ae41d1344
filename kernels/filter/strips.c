/* Sweeps down a strip of up to four vectors. Each row is loaded once, shifted in registers for its neighbouring taps,
   and added to a rolling window of sums, whose oldest is then stored. */
#include "kernels/filter/strips.h"

#include "kernels/filter/common.h"
#include "kernels/io/rows.h"

enum { MAX_SIDE = CVL_STRIP_MOST_SIDE, MAX_VECTORS = 4, MAX_STRIDE = 2 };

/* Constants of each variant. */
typedef struct strip_shape {
    int side, stride, vectors;
} strip_shape;

#define EACH_VECTOR(v)                                                                                       \
    UNROLL                                                                                                   \
    for (int v = 0; (v) < BOUND(shape.vectors, MAX_VECTORS); (v)++) /* NOLINT(bugprone-macro-parentheses) */ \
        if ((v) < shape.vectors)

/* What a sweep needs of its strip. Samples count from the first centre. */
typedef struct strip_ends {
    int64_t counts[MAX_STRIDE];           /* of the last vector's loads */
    int64_t neighbour[2][CVL_STRIP_HALO]; /* on the right and the left */
    vec_bits kept[2][CVL_STRIP_HALO];     /* no bits where that stands for a zero */
} strip_ends;

CVL_INLINE strip_ends ends_of(strip_shape shape, const cvl_filter_strip *strip) {
    const int64_t rest = strip->samples - (int64_t)(shape.vectors - 1) * shape.stride * LANES;
    strip_ends ends = {.counts = {cvl_min(rest, LANES), cvl_clamp(rest - LANES, 0, LANES)}};
    UNROLL
    for (int i = 0; i < 2 * CVL_STRIP_HALO; i++) {
        int64_t sample = (i % 2 ? strip->left : strip->right)[i / 2];
        ends.neighbour[i % 2][i / 2] = sample < 0 ? 0 : sample - strip->centre;
        ends.kept[i % 2][i / 2] = (vec_bits){0} - (sample >= 0);
    }
    return ends;
}

/* Each lane takes its left or right neighbour's sample. */
CVL_INLINE void shift_samples(strip_shape shape, vec x[], const real *row, const strip_ends *ends, bool from_left,
                              int distance) {
    vec padded[MAX_VECTORS + 2];
    padded[0] = padded[shape.vectors + 1] =
        (vec)((vec_bits)vec_splat(row[ends->neighbour[from_left][distance]]) & ends->kept[from_left][distance]);
    EACH_VECTOR(v) { padded[v + 1] = x[v]; }
    EACH_VECTOR(v) { x[v] = vec_shift_by_one(padded[v + !from_left], padded[v + 1 + !from_left], from_left); }
}

/* Adds one column of the kernel, times one row of input. With a stride, that row meets every stride-th row of taps,
   from `phase` on; sums[k] is the row of outputs that takes the k-th of those. `weights` points into the first. */
CVL_INLINE void add_column(strip_shape shape, int phase, vec sums[][MAX_VECTORS], const vec x[], const real *weights) {
    UNROLL
    for (int k = MAX_SIDE - 1; k >= 0; k--)
        if (k * shape.stride + phase < shape.side) {
            vec w = vec_splat(weights[(ptrdiff_t)k * shape.stride * shape.side]);
            EACH_VECTOR(v) { sums[k][v] = vec_fma(w, x[v], sums[k][v]); }
        }
}

/* centres[p] holds the samples p past the windows' centres. */
CVL_INLINE void load_centres(strip_shape shape, vec centres[][MAX_VECTORS], const real *from, const int64_t counts[]) {
    EACH_VECTOR(v) {
        vec loaded[MAX_STRIDE];
        UNROLL
        for (int i = 0; i < MAX_STRIDE; i++) {
            const real *at = from + (ptrdiff_t)(v * shape.stride + i) * LANES;
            if (i < shape.stride)
                loaded[i] = v < shape.vectors - 1 ? load_once(at) : vec_load_first(at, counts[i]);
        }
        centres[0][v] = shape.stride == 1 ? loaded[0] : vec_evens(loaded[0], loaded[1]);
        centres[1][v] = shape.stride == 1 ? loaded[0] : vec_odds(loaded[0], loaded[1]);
    }
}

CVL_INLINE void add_row(strip_shape shape, int phase, vec sums[][MAX_VECTORS], const real *row, const strip_ends *ends,
                        const real *weights) {
    const int half = shape.side / 2;
    vec centres[MAX_STRIDE][MAX_VECTORS], x[MAX_VECTORS];
    weights += phase * shape.side + half;
    load_centres(shape, centres, row, ends->counts);
    UNROLL
    for (int p = 0; p < MAX_STRIDE; p++) {
        if (p >= shape.stride)
            continue;
        add_column(shape, phase, sums, centres[p], weights + p);
        UNROLL
        for (int direction = -1; direction <= 1; direction += 2) {
            EACH_VECTOR(v) { x[v] = centres[p][v]; }
            UNROLL
            for (int steps = 1; steps <= CVL_STRIP_HALO; steps++) {
                int tap = p + direction * steps * shape.stride;
                if (tap < -half || tap > half)
                    continue;
                shift_samples(shape, x, row, ends, tap < 0, tap < 0 ? -tap - 1 : tap - shape.stride);
                add_column(shape, phase, sums, x, weights + tap);
            }
        }
    }
}

CVL_INLINE void prefetch_vectors(const real *near, int64_t ahead, int vectors) {
    UNROLL
    for (int i = 0; i < MAX_VECTORS * MAX_STRIDE; i++)
        if (i * CVL_CACHE_LINE < vectors * VECTOR_BYTES)
            cvl_prefetch_to_l2((uintptr_t)near + (uintptr_t)(ahead + (int64_t)i * CVL_CACHE_LINE));
}

/* Masked stores are slow without AVX-512, so rows before `whole_until` store whole vectors. */
CVL_INLINE void store_row(strip_shape shape, const vec sums[], real *y, int64_t count, uintptr_t whole_until) {
    EACH_VECTOR(v) {
        if (v < shape.vectors - 1 || (VECTOR_BYTES < 64 && __builtin_expect((uintptr_t)y <= whole_until, 1)))
            vec_store(y + (ptrdiff_t)v * LANES, sums[v]);
        else
            vec_store_first(y + (ptrdiff_t)v * LANES, sums[v], count);
    }
}

/* In dense rows a whole vector may run on into the next ones, which are written later. */
CVL_INLINE uintptr_t last_whole_row(strip_shape shape, const cvl_strips_job *job, const cvl_filter_strip *strip,
                                    const real *y) {
    if (strip->outputs % LANES == 0)
        return UINTPTR_MAX;
    return strip->first + strip->outputs != job->y_pitch
               ? 0
               : (uintptr_t)(y + job->outputs * job->y_pitch) - (uintptr_t)shape.vectors * VECTOR_BYTES;
}

CVL_INLINE void sweep_plane(strip_shape shape, const cvl_strips_job *job, const cvl_filter_strip *strip,
                            const strip_ends *ends, const epilogue *e, int64_t plane) {
    const int window = (shape.side - 1) / shape.stride + 1;
    const int64_t stored = strip->outputs - (int64_t)(shape.vectors - 1) * LANES, y_pitch = job->y_pitch;
    const int64_t x_ahead = job->x_ahead, y_ahead = job->y_ahead, channel = plane * job->channel_step;
    const vec bias = job->bias ? vec_splat(((const real *)job->bias)[channel]) : vec_zero();
    const char *x = (const char *)((const real *)job->x + plane * job->x_plane + strip->centre);
    const real *weights = (const real *)job->weights + channel * shape.side * shape.side;
    real *y = (real *)job->y + plane * job->y_plane;
    const uintptr_t whole_until = last_whole_row(shape, job, strip, y);
    const int64_t *rows = job->rows, *full = rows + (ptrdiff_t)(window - 1) * shape.stride;
    vec sums[MAX_SIDE][MAX_VECTORS] = {0};
    y += strip->first;
    for (const int64_t *end = full + job->outputs * shape.stride; rows < end; rows += shape.stride) {
        UNROLL
        for (int k = MAX_SIDE - 1; k >= 0; k--)
            EACH_VECTOR(v) { sums[k][v] = k && k < window ? sums[k - 1][v] : bias; }
        __asm__ volatile("" : "+r"(weights)); /* broadcasting them again is cheaper than spilling them */
        UNROLL
        for (int phase = 0; phase < MAX_STRIDE; phase++)
            if (phase < shape.stride && __builtin_expect(rows[phase] != CVL_ZERO_LINE, 1)) {
                prefetch_vectors((const real *)(x + rows[phase]), x_ahead, shape.vectors * shape.stride);
                add_row(shape, phase, sums, (const real *)(x + rows[phase]), ends, weights);
            }
        if (__builtin_expect(rows < full, 0))
            continue;
        if (e->parts) {
            EACH_VECTOR(v) { sums[window - 1][v] = epilogue_activate(e, sums[window - 1][v]); }
        }
        store_row(shape, sums[window - 1], y, stored, whole_until);
        prefetch_vectors(y, y_ahead, shape.vectors);
        y += y_pitch;
    }
}

CVL_INLINE void sweep_strip(strip_shape shape, const cvl_strips_job *job, const cvl_filter_strip *strip) {
    ASSERT_IN_CHECKED_BUILDS(strip->centre >= 0 && strip->samples > (strip->outputs - 1) * shape.stride);
    const strip_ends ends = ends_of(shape, strip);
    const epilogue e = epilogue_of(job->problem);
    for (int64_t plane = 0; plane < job->planes; plane++)
        sweep_plane(shape, job, strip, &ends, &e, plane);
}

typedef void sweep_function(const cvl_strips_job *job, const cvl_filter_strip *strip);

#define DEFINE_SWEEP(side, stride, vectors)                                                                           \
    static void sweep_##side##_by_##stride##_of_##vectors(const cvl_strips_job *job, const cvl_filter_strip *strip) { \
        sweep_strip((strip_shape){side, stride, vectors}, job, strip);                                                \
    }
#define LIST_SWEEP(side, stride, vectors) \
    [(side) == 5][(stride)-1][(vectors)-1] = sweep_##side##_by_##stride##_of_##vectors,
#define EACH_FILTER(f, vectors) f(3, 1, vectors) f(3, 2, vectors) f(5, 1, vectors) f(5, 2, vectors)
#if VECTOR_REGISTERS >= 32
#define EACH_SWEEP(f) EACH_FILTER(f, 1) EACH_FILTER(f, 2) EACH_FILTER(f, 3) EACH_FILTER(f, 4)
#else
#define EACH_SWEEP(f) EACH_FILTER(f, 1) EACH_FILTER(f, 2)
#endif

EACH_SWEEP(DEFINE_SWEEP)
static sweep_function *const sweeps[2][MAX_STRIDE][MAX_VECTORS] = {EACH_SWEEP(LIST_SWEEP)};

/* From right to left, for last_whole_row's sake. */
static void filter(const cvl_strips_job *job) {
    assert((job->side == 3 || job->side == 5) && (job->stride == 1 || job->stride == 2));
    for (const cvl_filter_strip *strip = job->strips + job->strip_count; strip-- > job->strips;)
        sweeps[job->side == 5][job->stride - 1][(strip->outputs - 1) / LANES](job, strip);
}

const cvl_strip_kernels CVL_VARIANT(cvl_strip_kernels) = {filter};

/* The register tile is `height` output lines of a few vectors. A pass loads each input vector once, for up to
   CVL_SLIDE_TAPS multiply-adds, so even loads that straddle cache lines keep up. */
#include "kernels/filter/slide.h"

#include "kernels/filter/common.h"

enum { MAX_HEIGHT = VECTOR_REGISTERS / 2, MAX_VECTORS = CVL_SLIDE_MOST_VECTORS, MAX_SUMS = 16 };

#define PREFETCHES_EACH_PASS (cvl_slide_bursts(2, VECTOR_REGISTERS) > 1)

/* Constant in each variant; except that a tile of one vector takes `per_lane` at run time. The sums are
   [vector][line]. */
typedef struct tile_shape {
    int height, vectors;
    bool per_lane;
} tile_shape;

/* Tiles of one shape, `down` by `across`, with all that can be worked out before their loops. */
typedef struct tile_grid {
    const cvl_slide_job *job;
    epilogue e;
    int64_t first_line, down, outputs; /* `outputs`: of each tile */
    int64_t first_vector, across;
    int64_t back, count; /* a last, partial vector moves back over its neighbour, or else has `count` reals */
    const cvl_filter_pass *first_sum_end, *end;
    bool from_registers, bypass_cache;
} tile_grid;

/* Where a tile's vectors lie along a line. */
typedef struct tile_columns {
    int64_t first, last;
} tile_columns;

CVL_INLINE int64_t position_of(tile_shape shape, tile_columns columns, int v) {
    return v == shape.vectors - 1 ? columns.last : columns.first + (int64_t)v * LANES;
}

typedef struct tile_input {
    const real *const *lines;
    tile_columns columns;
    const real *weights;
} tile_input;

CVL_INLINE void load_weights(int first, int end, bool per_lane, vec w[], const real *weights) {
    UNROLL
    for (int k = BOUND(first, 0); k < BOUND(end, CVL_SLIDE_TAPS); k++)
        if (k >= first && k < end)
            w[k] = per_lane ? load_once(weights + (ptrdiff_t)k * LANES) : vec_splat(weights[k]);
}

/* For the tile's vectors from `first` up to `end`, which share these weights. */
CVL_INLINE void add_taps(tile_shape shape, int taps, int first, int end, vec sums[], const real *const *lines,
                         tile_columns columns, const real *weights) {
    vec w[CVL_SLIDE_TAPS];
    if (shape.vectors == 1 && shape.per_lane)
        load_weights(0, taps, true, w, weights);
    else if (shape.vectors == 1)
        load_weights(0, taps, false, w, weights);
    UNROLL
    for (int i = 0; i < BOUND(shape.height + taps, MAX_HEIGHT + CVL_SLIDE_TAPS) - 1; i++) {
        if (i >= shape.height + taps - 1)
            continue;
        if (i < taps && shape.vectors > 1) /* there are registers only for those in use */
            load_weights(i, i + 1, shape.per_lane, w, weights);
        UNROLL
        for (int v = BOUND(first, 0); v < BOUND(end, MAX_VECTORS); v++) {
            if (v < first || v >= end)
                continue;
            vec x = load_once(lines[i] + position_of(shape, columns, v));
            UNROLL
            for (int k = BOUND(taps, CVL_SLIDE_TAPS) - 1; k >= 0; k--)
                if (k < taps && i - k >= 0 && i - k < shape.height)
                    sums[v * shape.height + i - k] = vec_fma(w[k], x, sums[v * shape.height + i - k]);
        }
    }
}

/* Adds the passes for as long as they have this many taps, and returns the next. */
CVL_INLINE const cvl_filter_pass *add_alike_passes(tile_shape shape, int taps, vec sums[], const cvl_slide_job *job,
                                                   tile_input *x, const cvl_filter_pass *pass,
                                                   const cvl_filter_pass *end) {
    cvl_prefetch_range *ahead = job->filter.ahead;
    do {
        const real *const *lines = x->lines + pass->line;
        tile_columns columns = {x->columns.first + pass->offset, x->columns.last + pass->offset};
        __asm__("" : "+r"(lines));
        if (PREFETCHES_EACH_PASS)
            prefetch_bursts(ahead);
        if (shape.vectors > 1 && !shape.per_lane) {
            add_taps(shape, taps, 0, shape.vectors, sums, lines, columns, x->weights);
        } else if (lines[0]) {
            add_taps(shape, taps, 0, 1, sums, lines, columns, x->weights);
            if (shape.vectors > 1)
                add_taps(shape, taps, 1, 2, sums, lines, columns, x->weights + job->lane_weights);
        }
        x->weights += shape.per_lane ? taps * LANES : taps;
    } while (++pass < end && pass->taps == taps);
    return pass;
}

#define CASE(taps)                                                     \
    case taps:                                                         \
        pass = add_alike_passes(shape, taps, sums, job, x, pass, end); \
        break;

CVL_INLINE void add_passes(tile_shape shape, vec sums[], const cvl_slide_job *job, tile_input *x,
                           const cvl_filter_pass *pass, const cvl_filter_pass *end) {
    do {
        switch (pass->taps) {
            // clang-format off
            CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(CVL_SLIDE_TAPS)
                // clang-format on
                default : __builtin_unreachable();
        }
    } while (pass < end);
}

#define EACH_SUM(i)                                                  \
    UNROLL                                                           \
    for (int i = 0; /* NOLINT(bugprone-macro-parentheses) */         \
         (i) < BOUND(shape.height * shape.vectors, MAX_SUMS); (i)++) \
        if ((i) < shape.height * shape.vectors)

CVL_INLINE void sum_tile(tile_shape shape, vec sums[], const tile_grid *grid, tile_input x) {
    volatile vec earlier[MAX_SUMS]; /* kept out of the registers: only long sums use it */
    for (const cvl_filter_pass *pass = grid->job->filter.passes, *stop = grid->first_sum_end;;) {
        add_passes(shape, sums, grid->job, &x, pass, stop);
        if (__builtin_expect(stop != grid->first_sum_end, 0)) {
            EACH_SUM(i) { sums[i] += earlier[i]; }
        }
        if (__builtin_expect(stop == grid->end, 1))
            return;
        EACH_SUM(i) {
            earlier[i] = sums[i];
            sums[i] = vec_zero();
        }
        pass = stop;
        stop += cvl_min(grid->end - pass, grid->job->filter.passes_per_sum);
    }
}

CVL_INLINE void store_tile(tile_shape shape, const vec sums[], real *y, tile_columns columns, int64_t pitch,
                           int64_t count, bool bypass_cache) {
    UNROLL
    for (int r = 0; r < BOUND(shape.height, MAX_HEIGHT); r++, y += pitch) {
        if (r >= shape.height)
            continue;
        __asm__ volatile("" : "+r"(y)); /* or the compiler keeps every address on the stack */
        UNROLL
        for (int v = 0; v < BOUND(shape.vectors, MAX_VECTORS); v++) {
            if (v < shape.vectors && bypass_cache)
                store_past_cache(y + position_of(shape, columns, v), sums[v * shape.height + r]);
            else if (v < shape.vectors - 1 || (v < shape.vectors && count == LANES))
                vec_store(y + position_of(shape, columns, v), sums[v * shape.height + r]);
            else if (v < shape.vectors)
                vec_store_first(y + columns.last, sums[v * shape.height + r], count);
        }
    }
}

/* For partial tiles, alpha and beta. Lanes that the last vector shares with its neighbour are not stored again. */
static __attribute__((noinline)) void finish_tile(const tile_grid *grid, const real *sums, int height, int vectors,
                                                  tile_columns columns, real *y) {
    const cvl_slide_job *job = grid->job;
    const epilogue e = grid->e;
    const real *bias = job->filter.bias;
    for (int64_t v = 0, position = columns.first; v < vectors; v++, position += LANES) {
        int64_t count = cvl_min(LANES, job->filter.width - position);
        const real *column = sums + v * height * LANES + (v == vectors - 1 ? position - columns.last : 0);
        vec added = job->lane_weights && bias ? vec_load_first(bias + position, count) : splat_bias(bias, e.is_complex);
        for (int64_t r = 0; r < grid->outputs; r++)
            epilogue_store_first(&e, vec_load(column + r * LANES), added, y + r * job->y_pitch + position, count);
    }
}

CVL_INLINE void start_sums(tile_shape shape, vec sums[], const tile_grid *grid, tile_columns columns, int64_t count) {
    const real *bias = grid->job->filter.bias;
    vec start[2] = {vec_zero(), vec_zero()};
    if (bias && grid->from_registers && !shape.per_lane) {
        start[0] = start[1] = splat_bias(bias, grid->e.is_complex);
    } else if (bias && grid->from_registers) {
        start[0] = vec_load_first(bias + columns.last, count);
        start[1] = shape.vectors > 1 ? vec_load(bias + columns.first) : start[0];
    }
    EACH_SUM(i) { sums[i] = start[shape.vectors > 1 && shape.per_lane && i < shape.height]; }
}

CVL_INLINE void run_tile(tile_shape shape, const tile_grid *grid, tile_input x, real *y, tile_columns columns,
                         bool is_last) {
    vec sums[MAX_SUMS];
    const int64_t count = is_last && (shape.vectors == 1 || shape.per_lane) ? grid->count : LANES;
    if (!PREFETCHES_EACH_PASS)
        prefetch_bursts(grid->job->filter.ahead);
    start_sums(shape, sums, grid, columns, count);
    sum_tile(shape, sums, grid, x);
    if (__builtin_expect(!grid->from_registers, 0)) {
        vec spilled[MAX_SUMS + 1];
        EACH_SUM(i) { spilled[i] = sums[i]; }
        spilled[shape.height * shape.vectors] = vec_zero();
        finish_tile(grid, (const real *)spilled, shape.height, shape.vectors, columns, y);
        return;
    }
    if (grid->e.parts) {
        EACH_SUM(i) { sums[i] = epilogue_activate(&grid->e, sums[i]); }
    }
    /* Parts of a cache line would go to memory one by one, which is slower than not bypassing at all. */
    if ((shape.vectors == 1 || !shape.per_lane) && shape.vectors * VECTOR_BYTES % CVL_CACHE_LINE == 0 &&
        grid->bypass_cache)
        store_tile(shape, sums, y, columns, grid->job->y_pitch, LANES, true);
    else if (count == LANES)
        store_tile(shape, sums, y, columns, grid->job->y_pitch, LANES, false);
    else
        store_tile(shape, sums, y, columns, grid->job->y_pitch, count, false);
}

/* Hiding the grid's history keeps the compiler from copying its fields to the stack before the loops. */
CVL_INLINE void run_grid(tile_shape shape, const tile_grid *grid) {
    for (int64_t line = grid->first_line, rows = grid->down; rows > 0; rows--, line += shape.height)
        for (int64_t vector = grid->first_vector, tiles = grid->across; tiles > 0; tiles--, vector += shape.vectors) {
            __asm__ volatile("" : "+r"(grid));
            const cvl_slide_job *job = grid->job;
            const cvl_filter_job *f = &job->filter;
            const tile_columns columns = {vector * LANES,
                                          (vector + shape.vectors - 1) * LANES - (tiles == 1 ? grid->back : 0)};
            tile_input x = {(const real *const *)f->lines + line,
                            {f->origin + columns.first, f->origin + columns.last},
                            (const real *)f->weights + (shape.per_lane ? vector * job->lane_weights : 0)};
            real *y = (real *)f->y + line * job->y_pitch;
            for (int64_t repeats = shape.per_lane ? f->repeats : 1; repeats > 0; repeats--) {
                run_tile(shape, grid, x, y, columns, tiles == 1);
                x.lines += f->repeat_lines;
                y += f->repeat_y;
            }
        }
}

/* Each tile of cvl_slide_height and up to cvl_slide_vectors, as f(height, vectors, per_lane). */
#define UP_TO_1(f, height) f(height, 1, 0)
#define UP_TO_2(f, height) UP_TO_1(f, height) f(height, 2, 0) f(height, 2, 1)
#define UP_TO_4(f, height) UP_TO_2(f, height) f(height, 3, 0) f(height, 4, 0)
#if VECTOR_REGISTERS >= 32
#define EACH_TILE(f) UP_TO_4(f, 4) UP_TO_2(f, 7) UP_TO_2(f, 8) UP_TO_1(f, 14) UP_TO_1(f, 16)
#else
#define EACH_TILE(f) UP_TO_4(f, 3) UP_TO_2(f, 4) UP_TO_2(f, 5) UP_TO_1(f, 7) UP_TO_1(f, 8)
#endif

#define DEFINE_TILE(height, vectors, per_lane)                                                                     \
    static void slide_##height##x##vectors##_##per_lane(const tile_grid *grid) {                                   \
        run_grid((tile_shape){height, vectors, (vectors) == 1 ? grid->job->lane_weights != 0 : (per_lane)}, grid); \
    }
#define LIST_TILE(height, vectors, per_lane) [per_lane][height][(vectors)-1] = slide_##height##x##vectors##_##per_lane,

EACH_TILE(DEFINE_TILE)
static void (*const tiles_of_shape[2][MAX_HEIGHT + 1][MAX_VECTORS])(const tile_grid *grid) = {EACH_TILE(LIST_TILE)};

/* `down` tiles of this height, across the whole width: the widest that fit, and then one for the rest. */
CVL_INLINE void slide_rows(tile_grid *grid, int height) {
    const cvl_slide_job *job = grid->job;
    const cvl_filter_job *f = &job->filter;
    const bool per_lane = job->lane_weights != 0;
    const int widest = cvl_slide_vectors(height, VECTOR_REGISTERS, per_lane);
    const int64_t vectors = cvl_ceil_div(f->width, LANES), missing = vectors * LANES - f->width;
    const bool moves_back = per_lane ? job->ends_at_width : f->width >= LANES;
    grid->from_registers =
        grid->outputs == height && cvl_only_activates(grid->e.parts) && (!moves_back || f->width >= LANES);
    for (grid->first_vector = 0; grid->first_vector < vectors;) {
        int64_t left = vectors - grid->first_vector, width = cvl_min(left, widest);
        grid->across = left < 2 * width ? 1 : left / width;
        int64_t unfilled = grid->across * width == left ? missing : 0;
        grid->back = moves_back ? unfilled : 0;
        grid->count = LANES - unfilled + grid->back;
        grid->bypass_cache =
            f->bypass_cache && !unfilled && is_line_aligned((real *)f->y + grid->first_vector * LANES, job->y_pitch);
        tiles_of_shape[per_lane && width > 1][height][width - 1](grid);
        grid->first_vector += grid->across * width;
    }
}

static void slide(const cvl_slide_job *job) {
    const cvl_filter_job *f = &job->filter;
    assert(job->height == cvl_slide_height_for(job->height, VECTOR_REGISTERS) && f->width > 0);
    assert(f->pass_count > 0 && f->passes_per_sum > 0 && (job->lane_weights || f->repeats == 1));
    tile_grid grid = {.job = job,
                      .e = epilogue_of(f->problem),
                      .down = job->outputs / job->height,
                      .outputs = job->height,
                      .first_sum_end = f->passes + cvl_min(f->pass_count, f->passes_per_sum),
                      .end = f->passes + f->pass_count};
    if (grid.down > 0)
        slide_rows(&grid, job->height);
    grid.first_line = grid.down * job->height;
    grid.outputs = job->outputs - grid.first_line;
    grid.down = 1;
    if (grid.outputs > 0)
        slide_rows(&grid, cvl_slide_height_for(grid.outputs, VECTOR_REGISTERS));
}

const cvl_slide_kernels CVL_VARIANT(cvl_slide_kernels) = {slide};

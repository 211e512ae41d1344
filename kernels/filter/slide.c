/* The register tile is one vector of `height` output lines. A pass holds its weights in registers and loads each input
   line once, for up to CVL_SLIDE_TAPS multiply-adds, so even loads that straddle cache lines keep up. */
#include "kernels/filter/slide.h"

#include "kernels/filter/common.h"

enum { MAX_HEIGHT = VECTOR_REGISTERS / 2 };

/* One tile's place in its job. */
typedef struct tile_place {
    const real *const *lines;
    int64_t position; /* along the lines */
    const real *weights;
} tile_place;

CVL_INLINE void add_pass(int height, int taps, vec sums[], const real *const *lines, int64_t position,
                         const real *weights, bool per_lane) {
    vec w[CVL_SLIDE_TAPS];
    if (per_lane) {
        UNROLL
        for (int k = 0; k < taps; k++)
            w[k] = vec_load(weights + (ptrdiff_t)k * LANES);
    } else {
        UNROLL
        for (int k = 0; k < taps; k++)
            w[k] = vec_splat(weights[k]);
    }
    /* Constant bounds, because Clang reshapes the loops before it inlines them, and then cannot unroll them. */
    UNROLL
    for (int i = 0; i < MAX_HEIGHT + CVL_SLIDE_TAPS - 1; i++) {
        vec x = i < height + taps - 1 ? load_once(lines[i] + position) : vec_zero();
        UNROLL
        for (int k = CVL_SLIDE_TAPS - 1; k >= 0; k--)
            if (k < taps && i - k >= 0 && i - k < height)
                sums[i - k] = vec_fma(w[k], x, sums[i - k]);
    }
}

CVL_INLINE void add_passes(int height, vec sums[], const cvl_slide_job *job, tile_place *at, const cvl_pass *pass,
                           const cvl_pass *end) {
    bool per_lane = job->lane_weights != 0;
    cvl_prefetch_range *ahead = job->filter.ahead;
    for (; pass < end; pass++) {
        const real *const *lines = at->lines + pass->line;
        const real *weights = at->weights;
        int64_t position = at->position + pass->offset;
        at->weights += per_lane ? pass->taps * LANES : pass->taps;
        if (ahead) {
            cvl_prefetch_burst(&ahead[0]);
            cvl_prefetch_burst(&ahead[1]);
        }
        if (!lines[0])
            continue;
        switch (pass->taps) {
        case 1:
            add_pass(height, 1, sums, lines, position, weights, per_lane);
            break;
        case 2:
            add_pass(height, 2, sums, lines, position, weights, per_lane);
            break;
        case 3:
            add_pass(height, 3, sums, lines, position, weights, per_lane);
            break;
        case 4:
            add_pass(height, 4, sums, lines, position, weights, per_lane);
            break;
        case 5:
            add_pass(height, 5, sums, lines, position, weights, per_lane);
            break;
        case 6:
            add_pass(height, 6, sums, lines, position, weights, per_lane);
            break;
        case CVL_SLIDE_TAPS:
            add_pass(height, CVL_SLIDE_TAPS, sums, lines, position, weights, per_lane);
            break;
        default:
            __builtin_unreachable();
        }
    }
}

CVL_INLINE void sum_tile(int height, vec sums[], vec start, const cvl_slide_job *job, tile_place at) {
    const cvl_pass *first = job->filter.passes, *end = first + job->filter.pass_count;
    volatile vec earlier[MAX_HEIGHT]; /* kept out of the registers: only long sums use it */
    for (const cvl_pass *pass = first, *stop;; pass = stop) {
        stop = pass + cvl_min(end - pass, job->filter.passes_per_sum);
        UNROLL
        for (int r = 0; r < height; r++)
            sums[r] = start;
        add_passes(height, sums, job, &at, pass, stop);
        if (__builtin_expect(pass != first, 0)) {
            UNROLL
            for (int r = 0; r < height; r++)
                sums[r] += earlier[r];
        }
        if (__builtin_expect(stop == end, 1))
            return;
        UNROLL
        for (int r = 0; r < height; r++)
            earlier[r] = sums[r];
        start = vec_zero();
    }
}

CVL_INLINE void store_tile(int height, vec sums[], const epilogue *e, real *y, int64_t pitch, bool bypass_cache) {
    if (e->parts) {
        UNROLL
        for (int r = 0; r < height; r++)
            sums[r] = epilogue_activate(e, sums[r]);
    }
    if (bypass_cache) {
        UNROLL
        for (int r = 0; r < height; r++, y += pitch)
            store_past_cache(y, sums[r]);
    } else {
        UNROLL
        for (int r = 0; r < height; r++, y += pitch)
            vec_store(y, sums[r]);
    }
}

/* For partial tiles, alpha and beta. */
static __attribute__((noinline)) void finish_tile(const epilogue *e, const real *sums, vec bias, int64_t outputs,
                                                  int64_t count, real *y, int64_t pitch) {
    const epilogue local = *e;
    for (int64_t r = 0; r < outputs; r++)
        epilogue_store_first(&local, vec_load(sums + r * LANES), bias, y + r * pitch, count);
}

/* Output lines [first, first + outputs) of the job, with outputs <= height. */
CVL_INLINE void slide_tiles(int height, const cvl_slide_job *job, const epilogue *e, int64_t first, int64_t outputs) {
    const cvl_filter_job *f = &job->filter;
    const real *weights = f->weights, *bias = f->bias;
    bool from_registers = outputs == height && cvl_only_activates(e->parts);
    bool bypass_cache = f->bypass_cache && is_vector_aligned(f->y, job->y_pitch | f->repeat_y);
    vec lane_bias = job->lane_weights ? vec_zero() : splat_bias(bias, e->is_complex);
    for (int64_t position = 0; position < f->width; position += LANES, weights += job->lane_weights) {
        int64_t count = cvl_min(LANES, f->width - position);
        /* A partial vector that can move back is stored whole, over results that it repeats. */
        bool moves_back = job->lane_weights ? job->ends_at_width : from_registers && position > 0;
        int64_t back = moves_back ? LANES - count : 0;
        bool whole = from_registers && (count == LANES || (moves_back && position > 0));
        int64_t stored = whole ? position - back : position;
        if (job->lane_weights && bias)
            lane_bias = vec_load_first(bias + stored, whole ? LANES : count);
        tile_place at = {(const real *const *)f->lines + first, f->origin + position - back, weights};
        real *y = (real *)f->y + first * job->y_pitch + stored;
        for (int64_t repeat = 0; repeat < f->repeats; repeat++, at.lines += f->repeat_lines, y += f->repeat_y) {
            vec sums[MAX_HEIGHT];
            sum_tile(height, sums, whole ? lane_bias : vec_zero(), job, at);
            if (whole) {
                store_tile(height, sums, e, y, job->y_pitch, bypass_cache && back == 0);
                continue;
            }
            vec spilled[MAX_HEIGHT + 1];
            UNROLL
            for (int r = 0; r < height; r++)
                spilled[r] = sums[r];
            spilled[height] = vec_zero();
            finish_tile(e, (const real *)spilled + back, lane_bias, outputs, count, y, job->y_pitch);
        }
    }
}

#define SLIDE_OF_HEIGHT(height)                                                                                      \
    static __attribute__((noinline)) void slide_##height(const cvl_slide_job *job, const epilogue *e, int64_t first, \
                                                         int64_t outputs) {                                          \
        slide_tiles(height, job, e, first, outputs);                                                                 \
    }

SLIDE_OF_HEIGHT(4)
SLIDE_OF_HEIGHT(7)
SLIDE_OF_HEIGHT(8)
#if VECTOR_REGISTERS >= 32
SLIDE_OF_HEIGHT(14)
SLIDE_OF_HEIGHT(16)
#endif

static void slide(const cvl_slide_job *job) {
    epilogue e = epilogue_of(job->filter.problem);
    for (int64_t first = 0; first < job->outputs; first += job->height) {
        int64_t outputs = cvl_min(job->height, job->outputs - first);
        switch (cvl_slide_height_for(outputs)) {
#if VECTOR_REGISTERS >= 32
        case 16:
            slide_16(job, &e, first, outputs);
            break;
        case 14:
            slide_14(job, &e, first, outputs);
            break;
#endif
        case 8:
            slide_8(job, &e, first, outputs);
            break;
        case 7:
            slide_7(job, &e, first, outputs);
            break;
        default:
            slide_4(job, &e, first, outputs);
        }
    }
}

const cvl_slide_kernels CVL_VARIANT(cvl_slide_kernels) = {slide};

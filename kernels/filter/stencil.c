/* The slide kernel's job for small square kernels on lanes of channels, with all weights in registers. Each step loads
   one line of every pass, adds it to a rolling window of sums, and stores the oldest. */
#include "kernels/filter/common.h"
#include "kernels/filter/slide.h"

enum { MAX_SIDE = 5 };

typedef struct sweep {
    vec weights[MAX_SIDE][MAX_SIDE], sums[MAX_SIDE], bias;
    epilogue e;
    const real *const *lines[MAX_SIDE];
    int64_t offset[MAX_SIDE];
    real *y;
    int64_t y_pitch;
    cvl_prefetch_cursor ahead;
} sweep;

/* Line i meets taps [first, last]. sums[k] is the output that takes tap k next. A `bare` step neither clamps nor
   prefetches. */
CVL_INLINE void step(int side, int first, int last, sweep *s, int64_t i, bool bare) {
    s->sums[0] = s->bias;
    UNROLL
    for (int pass = 0; pass < side; pass++) {
        vec x = load_once(s->lines[pass][i] + s->offset[pass]);
        UNROLL
        for (int k = last; k >= first; k--)
            s->sums[k] = vec_fma(s->weights[pass][k], x, s->sums[k]);
    }
    if (last == side - 1) {
        vec result = s->sums[last];
        if (!bare && s->e.parts)
            result = epilogue_activate(&s->e, result);
        vec_store(s->y, result);
        s->y += s->y_pitch;
        if (!bare)
            cvl_advance_cursor(&s->ahead, VECTOR_BYTES);
    }
    UNROLL
    for (int k = MAX_SIDE - 1; k > 0; k--) /* With a variable bound, Clang makes it a memmove before it inlines. */
        if (k < side)
            s->sums[k] = s->sums[k - 1];
}

/* At least side - 1 outputs. */
CVL_INLINE void sweep_lines(int side, sweep *s, int64_t outputs, bool bare) {
    UNROLL
    for (int i = 0; i < side - 1; i++)
        step(side, 0, i, s, i, bare);
    int64_t line = side - 1;
    /* Nine multiply-adds are few beside a loop's own instructions. */
    for (; bare && side == 3 && line + 2 <= outputs; line += 2) {
        step(side, 0, side - 1, s, line, bare);
        step(side, 0, side - 1, s, line + 1, bare);
    }
    for (; line < outputs; line++)
        step(side, 0, side - 1, s, line, bare);
    UNROLL
    for (int i = 0; i < side - 1; i++)
        step(side, i + 1, side - 1, s, outputs + i, bare);
}

CVL_INLINE void load_weights(int side, sweep *s, const real *weights) {
    UNROLL
    for (int i = 0; i < side * side; i++)
        s->weights[i / side][i % side] = vec_load(weights + (ptrdiff_t)i * LANES);
}

/* A last, partial vector moves back, and repeats some of its neighbour's work. */
CVL_INLINE void sweep_width(int side, sweep *s, const cvl_slide_job *job, int64_t first, int64_t outputs) {
    const cvl_filter_job *f = &job->filter;
    for (int64_t vector = 0; vector * LANES < f->width; vector++) {
        int64_t position = cvl_min(vector * LANES, f->width - LANES);
        load_weights(side, s, (const real *)f->weights + vector * job->lane_weights);
        s->bias = f->bias ? vec_load((const real *)f->bias + position) : vec_zero();
        for (int64_t repeat = 0; repeat < f->repeats; repeat++) {
            UNROLL
            for (int pass = 0; pass < side; pass++) {
                s->lines[pass] =
                    (const real *const *)f->lines + repeat * f->repeat_lines + first + f->passes[pass].line;
                s->offset[pass] = f->origin + position + f->passes[pass].offset;
            }
            s->y = (real *)f->y + repeat * f->repeat_y + first * job->y_pitch + position;
            if (side == 3 && !s->e.parts && !s->ahead.x)
                sweep_lines(side, s, outputs, true);
            else
                sweep_lines(side, s, outputs, false);
        }
    }
}

CVL_INLINE void stencil_of_side(int side, const cvl_slide_job *job) {
    const cvl_filter_job *f = &job->filter;
    sweep s = {.e = epilogue_of(f->problem), .y_pitch = job->y_pitch};
    s.ahead = cvl_open_cursor(f->ahead);
    /* Few registers limit the slide kernel's height, but not a sweep's length. */
    int64_t length = job->long_sweep ? job->outputs : (int64_t)job->height * (32 / VECTOR_REGISTERS);
    for (int64_t first = 0, outputs; first < job->outputs; first += outputs) {
        int64_t rest = job->outputs - first;
        outputs = rest < length + side - 1 ? rest : length;
        sweep_width(side, &s, job, first, outputs);
    }
    cvl_close_cursor(&s.ahead, f->ahead);
}

static void stencil(const cvl_slide_job *job) {
    assert(cvl_stencil_has_side(job->filter.pass_count, VECTOR_REGISTERS) && job->lane_weights);
    assert(job->outputs >= job->filter.pass_count - 1 && job->filter.width >= LANES);
    if (job->filter.pass_count == 3)
        stencil_of_side(3, job);
#if VECTOR_REGISTERS >= 32
    else
        stencil_of_side(MAX_SIDE, job);
#endif
}

const cvl_stencil_kernels CVL_VARIANT(cvl_stencil_kernels) = {stencil};

/* Takes a chunk through a stream, up to one tick at a time. */
#include "cpu/stream/process.h"

#include "core/float_mode.h"
#include "cpu/stream/level.h"

#include <string.h>

/* Up to this position, which counts from the next input frame at the upsampled rate. */
static int64_t outputs_through(const cvl_stream_engine *e, int64_t last) {
    int64_t decimation = e->shape.config.decimation, span = last - e->countdown;
    return span < 0 ? 0 : decimation == 1 ? span + 1 : span / decimation + 1;
}

/* Positions that no tap reaches are outputs only if another frame follows. */
int64_t cvl_stream_engine_outputs(const cvl_stream_engine *e, int64_t frames) {
    return frames > 0 ? outputs_through(e, (frames - 1) * e->shape.up + e->shape.rows - 1) : 0;
}

int64_t cvl_stream_engine_tail_outputs(const cvl_stream_engine *e) {
    return e->position > 0 ? outputs_through(e, e->shape.config.taps - 1 - e->shape.up) : 0;
}

/* Input frames before the one that completes the filters' next unit of time. */
static int64_t frames_to_wait(const cvl_stream_engine *e) { return e->shape.up > 1 ? 0 : e->countdown; }

/* Deals the frames out to the inputs' rings. A phase whose sample for the next output is in already starts one
   later. */
static void take_input(const cvl_stream_engine *e, const void *x, int64_t frames) {
    static const double silence = 0;
    const cvl_stream_shape *shape = &e->shape;
    int64_t step = shape->step, frame_reals = cvl_frame_reals(e), wait = frames_to_wait(e);
    for (int64_t phase = 0; phase < shape->phases; phase++) {
        bool later = phase > wait;
        int64_t first = wait - phase + (later ? step : 0), at = (e->time & (e->ring - 1)) + later;
        if (first >= frames)
            continue;
        int64_t count = step == 1 ? frames : cvl_ceil_div(frames - first, step);
        for (int64_t part = 0; part < frame_reals; part++)
            e->kernels->copy(cvl_stream_reals_at(e, e->inputs, (part * shape->phases + phase) * e->input_stride + at),
                             1, x ? cvl_stream_reals_at(e, x, first * frame_reals + part) : &silence,
                             x ? step * frame_reals : 0, count, 1);
    }
}

static void give_output(const cvl_stream_engine *e, int64_t count, void *y) {
    const cvl_stream_shape *shape = &e->shape;
    int64_t at = e->time & (e->ring - 1), taps = e->partitioning.head;
    const cvl_walk walk = {shape->up, shape->config.decimation, taps, shape->config.taps - (taps - 1) * shape->up};
    cvl_mix mix = {e->routes, shape->routes,   cvl_stream_reals_at(e, e->inputs, at),
                   e->head,   e->input_stride, shape->rows * taps};
    for (int64_t output = 0; output < shape->outputs; output++, mix.routes += shape->routes) {
        void *pending =
            cvl_stream_reals_at(e, e->pending, e->partitioning.levels > 0 ? output * e->pending_stride + at : 0);
        if (y && shape->up > 1) {
            e->kernels->walk(&mix, &walk, e->countdown, count, cvl_stream_reals_at(e, y, output), e->output_stride);
        } else if (y) {
            e->kernels->head(&mix, taps, count, e->scratch);
            if (e->partitioning.levels > 0)
                e->kernels->add(e->scratch, pending, count, 1, -__builtin_inf());
            e->kernels->copy(cvl_stream_reals_at(e, y, output), e->output_stride, e->scratch, 1, count, 1);
        }
        if (e->partitioning.levels > 0)
            memset(pending, 0, (size_t)(count * e->real_bytes));
    }
}

static void tick(cvl_stream_engine *e) {
    int64_t taps = e->partitioning.head;
    if ((e->time & (e->ring - 1)) == 0)
        for (int64_t input = 0; input < e->shape.inputs; input++)
            memcpy(cvl_stream_reals_at(e, e->inputs, input * e->input_stride - taps),
                   cvl_stream_reals_at(e, e->inputs, input * e->input_stride + e->ring - taps),
                   (size_t)(taps * e->real_bytes));
    for (int l = 0; l < e->partitioning.levels; l++)
        cvl_level_tick(e, &e->level[l]);
}

static void process(cvl_stream_engine *e, const void *x, int64_t frames, void *y, int64_t most_outputs) {
    CVL_USE_FLOAT_MODE(cvl_float_mode() | CVL_FLUSHING_BITS);
    const cvl_stream_shape *shape = &e->shape;
    cvl_stream_engine_remember(e, x, frames);
    while (frames > 0) {
        int64_t room = e->tick - (e->time & (e->tick - 1));
        int64_t taken = cvl_min(frames, frames_to_wait(e) + (room - 1) * shape->step + 1);
        int64_t count = cvl_stream_engine_outputs(e, taken), given = cvl_min(count, most_outputs);
        int64_t elapsed = shape->up > 1 ? taken : count;
        take_input(e, x, taken);
        if (given > 0)
            give_output(e, given, y);
        y = y ? cvl_stream_reals_at(e, y, given * e->output_stride) : NULL;
        most_outputs -= given;
        e->time += elapsed;
        e->countdown += count * shape->config.decimation - taken * shape->up;
        if (elapsed == room)
            tick(e);
        frames -= taken;
        x = x ? cvl_stream_reals_at(e, x, taken * cvl_frame_reals(e)) : NULL;
    }
}

void cvl_stream_engine_process(cvl_stream_engine *e, const void *x, int64_t frames, void *y) {
    process(e, x, frames, y, INT64_MAX);
}

void cvl_stream_engine_flush(cvl_stream_engine *e, void *y) {
    int64_t outputs = cvl_stream_engine_tail_outputs(e);
    if (outputs > 0)
        process(e, NULL, cvl_ceil_div(e->shape.config.taps - 1, e->shape.up), y, outputs);
    cvl_stream_engine_reset(e);
}

/* Replays silence and then the history. Whole periods of silence change nothing, so only the remainder is needed for
   the partitions to fall where they did, and give the same bits. */
void cvl_stream_engine_resume(cvl_stream_engine *e, const void *x, int64_t frames, int64_t position) {
    const cvl_partitioning *p = &e->partitioning;
    int64_t period = e->shape.config.decimation * (p->levels > 0 ? p->size[p->levels - 1] : 1);
    cvl_stream_engine_reset(e);
    /* The silence is 1 to `period` frames, never 0: a stream that has had input may owe outputs that no tap reaches. */
    cvl_stream_engine_process(e, NULL, position > frames ? (position - frames - 1) % period + 1 : 0, NULL);
    cvl_stream_engine_process(e, x, frames, NULL);
    e->position = position;
}

/* Takes a chunk through a stream, up to one tick at a time. */
#include "core/float_mode.h"
#include "cpu/stream/engine.h"

#include <string.h>

int64_t cvl_engine_outputs(const cvl_engine *e, int64_t frames) {
    if (e->shape.config.decimation == 1)
        return frames;
    return frames > e->countdown ? (frames - e->countdown - 1) / e->shape.config.decimation + 1 : 0;
}

/* Deals the frames out to the inputs' rings. A phase whose sample for the next output is in already starts one later.
 */
static void take_input(const cvl_engine *e, const void *x, int64_t frames) {
    static const double silence = 0;
    const cvl_stream_shape *shape = &e->shape;
    int64_t decimation = shape->config.decimation, frame_reals = shape->config.in_channels * shape->parts;
    for (int64_t phase = 0; phase < shape->phases; phase++) {
        bool later = phase > e->countdown;
        int64_t first = e->countdown - phase + (later ? decimation : 0), at = (e->time & (e->ring - 1)) + later;
        if (first >= frames)
            continue;
        int64_t count = decimation == 1 ? frames : cvl_ceil_div(frames - first, decimation);
        for (int64_t part = 0; part < frame_reals; part++)
            e->kernels->copy(cvl_reals_at(e, e->inputs, (part * shape->phases + phase) * e->input_stride + at), 1,
                             x ? cvl_reals_at(e, x, first * frame_reals + part) : &silence,
                             x ? decimation * frame_reals : 0, count, 1);
    }
}

static void give_output(const cvl_engine *e, int64_t count, void *y) {
    const cvl_stream_shape *shape = &e->shape;
    int64_t at = e->time & (e->ring - 1), taps = e->partitioning.head;
    cvl_mix mix = {e->routes, shape->routes, cvl_reals_at(e, e->inputs, at), e->head, e->input_stride, taps};
    for (int64_t output = 0; output < shape->outputs; output++, mix.routes += shape->routes) {
        e->kernels->head(&mix, taps, count, e->scratch);
        if (e->partitioning.levels > 0) {
            void *pending = cvl_reals_at(e, e->pending, output * e->pending_stride + at);
            e->kernels->add(e->scratch, pending, count, 1, -__builtin_inf());
            memset(pending, 0, (size_t)(count * e->real_bytes));
        }
        e->kernels->copy(cvl_reals_at(e, y, output), shape->outputs, e->scratch, 1, count, 1);
    }
}

static void tick(cvl_engine *e) {
    int64_t taps = e->partitioning.head;
    if ((e->time & (e->ring - 1)) == 0)
        for (int64_t input = 0; input < e->shape.inputs; input++)
            memcpy(cvl_reals_at(e, e->inputs, input * e->input_stride - taps),
                   cvl_reals_at(e, e->inputs, input * e->input_stride + e->ring - taps),
                   (size_t)(taps * e->real_bytes));
    for (int l = 0; l < e->partitioning.levels; l++)
        cvl_level_tick(e, &e->level[l]);
}

void cvl_engine_process(cvl_engine *e, const void *x, int64_t frames, void *y) {
    CVL_USE_FLOAT_MODE(cvl_float_mode() | CVL_FLUSHING_BITS);
    int64_t decimation = e->shape.config.decimation;
    while (frames > 0) {
        int64_t room = e->tick - (e->time & (e->tick - 1));
        int64_t taken = cvl_min(frames, e->countdown + (room - 1) * decimation + 1),
                count = cvl_engine_outputs(e, taken);
        take_input(e, x, taken);
        if (count > 0) {
            give_output(e, count, y);
            y = cvl_reals_at(e, y, count * e->shape.outputs);
        }
        e->started = true;
        e->time += count;
        e->countdown += count * decimation - taken;
        if (count == room)
            tick(e);
        frames -= taken;
        x = x ? cvl_reals_at(e, x, taken * e->shape.config.in_channels * e->shape.parts) : NULL;
    }
}

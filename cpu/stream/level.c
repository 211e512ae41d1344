/* One level of partitions. Two blocks of reals are the planes of one folded transform, whose product wraps around
   with a change of sign; overlap-save drops the half that wraps. */
#include "cpu/stream/level.h"

#include <string.h>

/* The input is scaled down for the inverse transform, and by this much more, so that no step overflows unless the
   result does. */
#define HEADROOM 4

void cvl_level_transform(const cvl_stream_engine *e, const cvl_level *level, void *spectra, int64_t channel,
                         int64_t partition) {
    void *spectrum = cvl_stream_reals_at(e, e->scratch, 2 * level->size);
    e->transforms->forward(level->fft, e->scratch, cvl_stream_reals_at(e, e->scratch, level->size), spectrum);
    for (int64_t slice = 0; slice < level->slices; slice++)
        memcpy(cvl_stream_reals_at(
                   e, spectra, ((channel * level->slices + slice) * level->partitions + partition) * e->slice_reals),
               cvl_stream_reals_at(e, spectrum, slice * e->slice_reals), (size_t)(e->slice_reals * e->real_bytes));
}

static void transform_input(const cvl_stream_engine *e, const cvl_level *level, int64_t input) {
    for (int64_t plane = 0; plane < 2; plane++) {
        int64_t start = (level->block_end - (2 - plane) * level->size) & (e->ring - 1);
        const void *block = cvl_stream_reals_at(e, e->inputs, input * e->input_stride + start);
        e->kernels->copy(cvl_stream_reals_at(e, e->scratch, plane * level->size), 1, block, 1, level->size,
                         1 / (double)(HEADROOM * level->size));
        if (plane == 1 && e->any_lifts)
            level->signed_for[input] = e->kernels->has_negative(block, level->size)
                                           ? level->partitions + 1
                                           : cvl_max(level->signed_for[input] - 1, 0);
    }
    cvl_level_transform(e, level, level->history, input, level->newest);
}

static void multiply_slice(const cvl_stream_engine *e, const cvl_level *level, int64_t output, int64_t slice) {
    int64_t offset = slice * level->partitions * e->slice_reals, stride = 2 * level->size * level->partitions;
    cvl_mix mix = {
        e->routes + output * e->shape.routes,           e->shape.routes, cvl_stream_reals_at(e, level->history, offset),
        cvl_stream_reals_at(e, level->filters, offset), stride,          stride};
    e->kernels->multiply_slice(&mix, level->partitions, level->newest,
                               cvl_stream_reals_at(e, level->sum, slice * e->slice_reals));
}

/* Then only round-off can make the level's sum negative. */
static bool terms_are_non_negative(const cvl_stream_engine *e, const cvl_level *level, int64_t output) {
    const cvl_route *routes = e->routes + output * e->shape.routes;
    for (int64_t i = 0; i < e->shape.routes && e->lifts[output]; i++)
        if (level->signed_for[routes[i].input] > 0)
            return false;
    return e->lifts[output];
}

static void deliver_output(const cvl_stream_engine *e, const cvl_level *level, int64_t output) {
    void *kept = cvl_stream_reals_at(e, e->scratch, level->size),
         *pending = cvl_stream_reals_at(e, e->pending, output * e->pending_stride);
    e->transforms->inverse(level->fft, level->sum, e->scratch, kept);
    int64_t due = (level->block_end + level->delay) & (e->ring - 1), before_wrap = cvl_min(level->size, e->ring - due);
    double least = terms_are_non_negative(e, level, output) ? 0 : -__builtin_inf();
    e->kernels->add(cvl_stream_reals_at(e, pending, due), kept, before_wrap, HEADROOM, least);
    e->kernels->add(pending, cvl_stream_reals_at(e, kept, before_wrap), level->size - before_wrap, HEADROOM, least);
}

/* Returns its cost. */
static double take_step(const cvl_stream_engine *e, const cvl_level *level, int64_t step) {
    if (step < e->shape.inputs) {
        transform_input(e, level, step);
        return level->transform_cost;
    }
    int64_t output = (step - e->shape.inputs) / (level->slices + 1),
            slice = (step - e->shape.inputs) % (level->slices + 1);
    if (slice < level->slices) {
        multiply_slice(e, level, output, slice);
        return level->slice_cost;
    }
    deliver_output(e, level, output);
    return level->transform_cost;
}

void cvl_level_tick(cvl_stream_engine *e, cvl_level *level) {
    int64_t elapsed = e->time & (level->size - 1), steps = e->shape.inputs + e->shape.outputs * (level->slices + 1);
    if (e->time < level->size)
        return;
    if (elapsed == 0) {
        level->block_end = e->time;
        level->newest = (level->newest == 0 ? level->partitions : level->newest) - 1;
        level->step = 0;
        level->spent = 0;
    }
    /* Each level starts a tick later than the one before, so that their first transforms fall in different calls. */
    int64_t ticks = cvl_min(level->size, level->delay + e->tick) / e->tick,
            waited = cvl_min(level - e->level, ticks / 4);
    int64_t worked = elapsed / e->tick + 1 - waited;
    double allowed = level->period_cost * (double)worked / (double)(ticks - waited);
    while (level->step < steps && (level->spent < allowed || worked >= ticks - waited))
        level->spent += take_step(e, level, level->step++);
}

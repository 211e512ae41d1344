/* Gathers the samples under a strip once, and copies each window's runs out of them. */
#include "cpu/columns/windows.h"

#include "cpu/boxes.h"
#include "cpu/counts.h"
#include "cpu/gradient/gradient.h"
#include "kernels/columns/runs.h"

#include <string.h>

/* The most samples under a strip, for each one in its windows. Only dilations, and strides beyond the taps, raise
   it. */
#define MOST_REACH_RATIO 4

static int64_t reach_of(const cvl_axis *a, int64_t outputs, int64_t taps) {
    return taps == 1 ? outputs : (outputs - 1) * a->stride + (taps - 1) * a->dilation + 1;
}

cvl_windows cvl_plan_windows(const cvl_problem *p, bool as_weights_lie) {
    const cvl_axis *a = p->axis;
    const size_t size = cvl_element_bytes(p->type);
    const int64_t reals = 1 + cvl_is_complex(p->type),
                  most_pixels = CVL_MOST_WINDOWS * (int64_t)sizeof(float) / (int64_t)size;
    const cvl_cut_limits limits = {CVL_MOST_COLUMNS / reals, as_weights_lie ? 1 : cvl_lanes(p->type), INT64_MAX,
                                   as_weights_lie};
    cvl_windows w = {cvl_cut_kernel(p, p->group_in, p->w_in_stride, limits),
                     {CVL_CHANNELS, 2, 1, 0},
                     cvl_cut_strips((int64_t[]){a[0].out, a[1].out, a[2].out}, p->batch, most_pixels)};
    if (as_weights_lie)
        memcpy(w.order, w.cut.order, sizeof w.order);
    w.pitch = reals * cvl_odd_pitch(w.cut.elements, p->type);
    w.reached = (double)w.cut.size[CVL_CHANNELS];
    for (int i = 0; i < CVL_AXES; i++)
        w.reached *= (double)reach_of(&a[i], w.strips.size[i], w.cut.size[i]);
    w.bytes = cvl_bytes((double)(w.strips.pixels * w.pitch), size) + CVL_ALIGNMENT;
    w.reached_at = cvl_reserve(&w.bytes, w.reached * (double)size + CVL_ALIGNMENT, 1);
    return w;
}

const char *cvl_objection_to_windows(const cvl_windows *w) {
    return w->reached > MOST_REACH_RATIO * CVL_MOST_WINDOWS * CVL_MOST_COLUMNS ? "its windows are too sparse" : NULL;
}

static bool has_channels_innermost(const cvl_windows *w) {
    for (const int *d = w->order; *d != CVL_CHANNELS; d++)
        if (w->cut.size[*d] > 1)
            return false;
    return true;
}

void cvl_count_windows(cvl_work *work, const cvl_problem *p, const cvl_windows *w, double times) {
    const bool across = has_channels_innermost(w), one_tap = w->cut.elements == w->cut.size[CVL_CHANNELS];
    const bool as_it_lies = across && p->group_in > 1 ? p->x_channel_stride == 1 : p->axis[2].x_stride == 1;
    const int64_t run = (p->axis[2].dilation == 1 ? w->cut.size[2] : 1) * (across ? w->cut.size[CVL_CHANNELS] : 1);
    const double strips = times * (double)w->strips.count, items = strips * (double)w->strips.size[CVL_AXES];
    const double collected = one_tap ? 0 : strips * (double)(w->strips.pixels * w->cut.elements);
    cvl_count_moved_reals(work, p->type, items * w->reached, cvl_real_move(as_it_lies, true));
    cvl_count_moved_reals(work, p->type, collected, CVL_MOVE_AS_IT_LIES);
    work->of[CVL_CALL_STEPS] += 5 * CVL_GATHER_STEPS * items;
    work->of[CVL_LOOP_STEPS] += 2 * collected / (double)run;
}

static void collect(const cvl_problem *p, const cvl_windows *w, const cvl_kernel_block *k, const cvl_tile *outputs,
                    const cvl_tile *reached, const void *samples, void *matrix) {
    const cvl_axis *a = p->axis;
    int64_t pixel_at[CVL_MOST_WINDOWS], run_at[CVL_MOST_COLUMNS], pixel_step[CVL_AXES];
    const int64_t reals = 1 + cvl_is_complex(p->type);
    int64_t count[CVL_KERNEL_DIMS], step[CVL_KERNEL_DIMS];
    cvl_window_matrix columns = {cvl_tile_positions(outputs), 1, reals, w->pitch * reals, pixel_at, run_at};
    for (int i = 0; i < CVL_KERNEL_DIMS; i++) {
        const int d = w->order[i], place = CVL_KERNEL_DIMS - 1 - i;
        step[place] = reals * (d == CVL_CHANNELS ? reached->channel_stride : a[d].dilation * reached->stride[d]);
        const bool joins = columns.runs == 1 && step[place] == columns.length;
        count[place] = joins ? 1 : k->count[d];
        *(joins ? &columns.length : &columns.runs) *= k->count[d];
    }
    for (int i = 0; i < CVL_AXES; i++)
        pixel_step[i] = a[i].stride / reached->step[i] * reached->stride[i] * reals;
    cvl_list_offsets(CVL_KERNEL_DIMS, count, step, 0, run_at);
    cvl_list_offsets(CVL_AXES, outputs->count, pixel_step, 0, pixel_at);
    cvl_column_kernels_for(p->type)->collect(&columns, samples, matrix);
}

void cvl_gather_windows(const cvl_problem *p, const cvl_windows *w, const cvl_kernel_block *k, int64_t group,
                        cvl_strip strip, const void *x, void *matrix) {
    const cvl_tile outputs = strip.tile;
    cvl_tile *reached = &strip.tile;
    reached->first_channel = group * p->group_in + k->first[CVL_CHANNELS];
    reached->channels = k->count[CVL_CHANNELS];
    int64_t stride = has_channels_innermost(w) ? reached->channels : 1;
    for (int i = CVL_AXES - 1; i >= 0; stride *= reached->count[i--]) {
        const cvl_axis *a = &p->axis[i];
        reached->first[i] = outputs.first[i] * a->stride + k->first[i] * a->dilation - a->before;
        reached->step[i] = k->count[i] == 1 ? a->stride : 1;
        reached->count[i] = reach_of(a, outputs.count[i], k->count[i]);
        reached->stride[i] = stride;
    }
    reached->channel_stride = has_channels_innermost(w) ? 1 : stride;
    if (k->taps == 1) {
        cvl_gather_strip(p, strip, &(cvl_strip_layout){w->pitch, 1}, x, matrix);
        return;
    }
    const int64_t item_bytes = cvl_tile_positions(&outputs) * w->pitch * (int64_t)cvl_element_bytes(p->type);
    void *samples = cvl_at(matrix, (int64_t)w->reached_at);
    for (int64_t i = 0; i < strip.items; i++, reached->item++) {
        cvl_tile_kernels_for(p->type)->gather(p, reached, x, samples);
        collect(p, w, k, &outputs, reached, samples, cvl_at(matrix, i * item_bytes));
    }
}

/* How overlap-save cuts one channel into blocks. */
#include "cpu/spectral/block_grid.h"

#include <assert.h>

static bool is_dense(const cvl_axis *axis) { return axis->stride == 1 && axis->dilation == 1; }

/* The shortest length at which zeros after the input serve as both borders; INT64_MAX if none does. */
static int64_t zero_wrap_length(const cvl_axis *axis) {
    if (!is_dense(axis) || axis->mode != CONVOLO_MODE_ZEROS || axis->before < 0)
        return INT64_MAX;
    return cvl_max(cvl_max(axis->n + axis->before, cvl_reach(axis, axis->out) - axis->before),
                   cvl_max(axis->out, axis->taps));
}

bool cvl_wraps_circularly(const cvl_axis *axis) {
    return is_dense(axis) && axis->mode == CONVOLO_MODE_CIRCULAR && axis->out <= axis->n && axis->taps <= axis->n;
}

int64_t cvl_whole_length(const cvl_axis *axis) {
    int64_t common = cvl_gcd(axis->stride, axis->dilation);
    int64_t outputs = cvl_ceil_div(axis->out, axis->dilation / common);
    return cvl_min((outputs - 1) * (axis->stride / common) + axis->taps, zero_wrap_length(axis));
}

static cvl_block_axis tile_axis(const cvl_axis *axis, int64_t length, bool folded, int64_t granule) {
    cvl_block_axis t = {.length = length, .pitch = length, .output_step = 1, .decimation = 1, .phases = 1, .blocks = 1};
    t.wraps = length >= zero_wrap_length(axis) || (!folded && length == axis->n && cvl_wraps_circularly(axis));
    if (t.wraps) {
        t.outputs = axis->out;
        t.shift = cvl_modulo(axis->before, length);
        return t;
    }
    int64_t common = cvl_gcd(axis->stride, axis->dilation);
    t.output_step = axis->dilation / common;
    assert(t.output_step > 0);
    t.decimation = axis->stride / common;
    t.phases = cvl_min(t.output_step, axis->out);
    int64_t in_phase = cvl_ceil_div(axis->out, t.output_step);
    t.outputs = cvl_min((length - axis->taps) / t.decimation + 1, in_phase);
    t.blocks = cvl_ceil_div(in_phase, t.outputs);
    int64_t rounded = t.outputs / granule * granule;
    if (t.blocks > 1 && rounded > 0 && cvl_ceil_div(in_phase, rounded) <= t.blocks + t.blocks / 32) {
        t.outputs = rounded;
        t.blocks = cvl_ceil_div(in_phase, rounded);
    }
    return t;
}

bool cvl_make_block_grid(const cvl_problem *problem, const cvl_parameters *lengths, int folded_axis, int64_t granule,
                         cvl_block_grid *grid) {
    grid->folded_axis = folded_axis;
    grid->blocks = 1;
    grid->size = 1;
    for (int a = 0; a < CVL_AXES; a++) {
        if (lengths->value[a] < problem->axis[a].taps)
            return false;
        grid->axis[a] =
            tile_axis(&problem->axis[a], lengths->value[a], a == folded_axis, a == CVL_AXES - 1 ? granule : 1);
        grid->blocks *= grid->axis[a].phases * grid->axis[a].blocks;
        grid->size *= lengths->value[a];
    }
    return grid->size < 0x1p40;
}

bool cvl_locate_block(const cvl_problem *problem, const cvl_block_grid *grid, int64_t item, int64_t index,
                      cvl_block *block) {
    cvl_tile *in = &block->input, *out = &block->output;
    in->item = out->item = item;
    in->channels = out->channels = 1;
    in->first_channel = out->first_channel = in->channel_stride = out->channel_stride = 0;
    int64_t stride = 1;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        const cvl_axis *axis = &problem->axis[a];
        const cvl_block_axis *t = &grid->axis[a];
        /* This runs for every block, so the common cases avoid dividing. */
        int64_t phase = t->phases > 1 ? cvl_next_digit(&index, t->phases) : 0;
        int64_t place = t->blocks > 1 ? cvl_next_digit(&index, t->blocks) : 0;
        out->first[a] = phase + place * t->outputs * t->output_step;
        int64_t left = axis->out - out->first[a];
        if (left <= 0)
            return false;
        out->step[a] = t->output_step;
        out->count[a] = cvl_min(t->outputs, t->output_step > 1 ? cvl_ceil_div(left, t->output_step) : left);
        out->stride[a] = stride * t->decimation;
        in->first[a] = t->wraps ? 0 : out->first[a] * axis->stride - axis->before;
        in->step[a] = axis->dilation;
        in->count[a] = t->wraps ? axis->n : (out->count[a] - 1) * t->decimation + axis->taps;
        in->stride[a] = stride;
        stride *= t->pitch;
    }
    return true;
}

cvl_kernel_layout cvl_kernel_layout_of(const cvl_block_grid *grid) {
    cvl_kernel_layout layout = {.folded_axis = grid->folded_axis};
    int64_t stride = 1;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        layout.length[a] = grid->axis[a].length;
        layout.shift[a] = grid->axis[a].shift;
        layout.stride[a] = stride;
        stride *= grid->axis[a].pitch;
    }
    return layout;
}

cvl_guard cvl_guard_of_block_grid(const cvl_problem *problem, const cvl_block_grid *grid, int64_t groups) {
    cvl_guard_shape shape = {.groups = groups, .group_outputs = problem->group_out, .slots = 1, .samples = grid->size};
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        const cvl_block_axis *t = &grid->axis[a];
        shape.inputs[a] = (t->outputs - 1) * t->decimation + axis->taps;
        if (t->wraps)
            shape.inputs[a] = cvl_max(shape.inputs[a] - axis->before, axis->n) + cvl_max(axis->before, 0);
    }
    return cvl_guard_of(problem, &shape);
}

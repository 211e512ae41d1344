/* Packs and runs overlap-save over the lane FFT. */
#include "core/memory.h"
#include "cpu/plain.h"
#include "cpu/spectral/lanes.h"

#include <string.h>

typedef struct job {
    const cvl_problem *problem;
    const cvl_lanes_state *state;
    const cvl_call *call;
    double scale; /* for packing */
} job;

/* ---- Packing ---- */

static cvl_planes planes_of(const job *j, int worker) {
    const cvl_lanes_layout *l = &j->state->layout;
    char *memory = cvl_at(j->call->workspace, worker * (int64_t)l->worker_bytes);
    return (cvl_planes){memory, memory + l->plane_bytes, {l->shape.length[0], l->shape.length[1], l->shape.length[2]}};
}

/* Spectra are in the order of the weights. */
static void *kernel_spectrum(const job *j, int64_t index) {
    const cvl_lanes_layout *l = &j->state->layout;
    return cvl_at(j->call->packed, (int64_t)l->plain_bytes + index * (int64_t)l->spectrum_bytes);
}

static void pack_spectrum(const void *shared, int64_t index, int worker) {
    const job *j = shared;
    const cvl_problem *problem = j->problem;
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t real_bytes = (int64_t)cvl_real_bytes(problem->type);
    int64_t kernel_bytes = cvl_taps(problem) * (int64_t)cvl_element_bytes(problem->type);
    cvl_kernel_layout places = cvl_kernel_layout_of(&l->tiling);
    for (int a = 0; a < CVL_AXES; a++)
        places.stride[a] *= l->channels;
    places.imaginary = (int64_t)l->plane_bytes / real_bytes;
    cvl_planes planes = planes_of(j, worker);
    memset(planes.re, 0, 2 * l->plane_bytes);
    int64_t first = index * l->channels, kernels = cvl_out_channels(problem) * problem->group_in;
    for (int64_t lane = 0; lane < cvl_min(l->channels, kernels - first); lane++)
        j->state->blocks->place_kernel(problem, &places, cvl_at(j->call->packed, (first + lane) * kernel_bytes),
                                       j->scale, cvl_at(planes.re, lane * real_bytes));
    j->state->lanes->forward(j->state->fft, planes.re, planes.im, kernel_spectrum(j, index));
}

convolo_status cvl_lanes_pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const cvl_lanes_state *s = instance->state;
    double scale = (s->layout.shape.folded_axis == CVL_NO_AXIS ? 1 : 2) / s->layout.tiling.size;
    job j = {problem, s, call, cvl_pack_fallback(problem, call, scale)};
    cvl_parallel_for(&call->team, s->layout.bundles * problem->group_out * problem->group_in, pack_spectrum, &j);
    return CONVOLO_OK;
}

/* ---- Running ---- */

/* The part of a real tile that lies in one plane. Its elements are `spacing` positions apart on the folded axis. */
static cvl_tile half_of(const cvl_lanes_layout *l, const cvl_tile *tile, int64_t spacing, bool second,
                        cvl_planes *plane) {
    int a = l->shape.folded_axis;
    int64_t in_first = cvl_min(tile->count[a], cvl_ceil_div(l->shape.length[a], spacing));
    cvl_tile half = *tile;
    half.count[a] = second ? tile->count[a] - in_first : in_first;
    half.first[a] += second ? in_first * tile->step[a] : 0;
    plane->re = second ? plane->im : plane->re;
    plane->im = NULL;
    return half;
}

static void load_block(const job *j, const cvl_tile *input, const cvl_planes *planes) {
    const cvl_lanes_layout *l = &j->state->layout;
    cvl_load_planes *load = l->shape.separate_lanes ? j->state->planes->load_channels : j->state->planes->load_rows;
    if (l->shape.folded_axis == CVL_NO_AXIS) {
        load(j->problem, input, j->call->x, planes);
        return;
    }
    for (int second = 0; second < 2; second++) {
        cvl_planes plane = *planes;
        cvl_tile half = half_of(l, input, 1, second, &plane);
        load(j->problem, &half, j->call->x, &plane);
    }
}

static bool store_if_finite(const job *j, const cvl_tile *output, const cvl_planes *planes) {
    const cvl_lanes_layout *l = &j->state->layout;
    cvl_store_planes *store = l->shape.separate_lanes ? j->state->planes->store_channels : j->state->planes->store_rows;
    int a = l->shape.folded_axis;
    if (a == CVL_NO_AXIS)
        return store(j->problem, output, planes, j->call->bias, j->call->y);
    int64_t spacing = l->tiling.axis[a].decimation;
    for (int second = 0; second < 2; second++) {
        cvl_planes plane = *planes;
        cvl_tile half = half_of(l, output, spacing, second, &plane);
        if (half.count[a] == 0)
            continue;
        /* With a stride, the second plane's first output need not be at its start. */
        int64_t skipped = second ? cvl_modulo(-l->shape.length[a], spacing) : 0;
        plane.length[a] -= skipped;
        plane.re = cvl_at(plane.re, skipped * (output->stride[a] / spacing) * l->channels *
                                        (int64_t)cvl_real_bytes(j->problem->type));
        if (!store(j->problem, &half, &plane, j->call->bias, j->call->y))
            return false;
    }
    return true;
}

static void finish_block(const job *j, const cvl_tile *output, const cvl_planes *planes) {
    const cvl_problem *problem = j->problem;
    bool finite = true;
    /* The stores find out only after they have overwritten y, which is too late if the epilogue reads it. */
    if (cvl_reads_output(&problem->epilogue)) {
        const cvl_tile_kernels *tiles = cvl_tile_kernels_for(problem->type);
        int64_t reals = j->state->fft->points * cvl_lanes(problem->type);
        finite = tiles->all_finite(planes->re, reals) && tiles->all_finite(planes->im, reals);
    }
    if (!finite || !store_if_finite(j, output, planes))
        cvl_direct_tile(problem, output, j->call->packed, j->call);
}

/* Returns the task's bundle, or -1 if it has nothing to do. */
static int64_t locate(const job *j, int64_t task, cvl_block *block) {
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t turn = cvl_next_digit(&task, l->side_by_side), index = cvl_next_digit(&task, l->tiling.blocks);
    int64_t item = cvl_next_digit(&task, j->problem->batch), bundle = task * l->side_by_side + turn;
    if (bundle >= l->bundles || !cvl_locate_block(j->problem, &l->tiling, item, index, block))
        return -1;
    block->input.first_channel = block->output.first_channel = bundle * l->channels;
    block->input.channels = block->output.channels = cvl_min(l->channels, j->problem->groups - bundle * l->channels);
    return bundle;
}

/* Describes a tile of x or y to the outer passes; false if it needs more than whole vectors and zeros. */
static bool box_of(const job *j, const cvl_tile *tile, bool is_input, cvl_folded_block *block) {
    const cvl_problem *problem = j->problem;
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t lanes = l->shape.separate_lanes ? 1 : cvl_lanes(problem->type);
    block->folded_axis = l->shape.folded_axis;
    for (int a = 0; a < CVL_AXES; a++) {
        if (l->tiling.axis[a].decimation > 1)
            return false;
        block->length[a] = l->tiling.axis[a].length >> (a == CVL_AXES - 1 ? __builtin_ctzll((uint64_t)lanes) : 0);
    }
    cvl_array array = is_input ? cvl_array_x(problem, j->call->x) : cvl_array_y(problem, j->call->y);
    return tile->channels == l->channels && cvl_vector_box_of(problem, array, tile, lanes, is_input, &block->box);
}

static void filter_block(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_lanes_state *s = j->state;
    cvl_block block, next;
    int64_t bundle = locate(j, task, &block);
    if (bundle < 0)
        return;
    cvl_prefetch_list ahead[2] = {cvl_box_lines_at(&s->y_lines, cvl_array_y(j->problem, j->call->y), &block.output)};
    if (locate(j, task + 1, &next) >= 0)
        ahead[1] = cvl_box_lines_at(&s->x_lines, cvl_array_x(j->problem, j->call->x), &next.input);
    cvl_planes planes = planes_of(j, worker);
    cvl_folded_block x, y;
    bool loads = s->loads_in_pass && box_of(j, &block.input, true, &x);
    bool stores = s->stores_in_pass && box_of(j, &block.output, false, &y);
    if (loads)
        s->outer->first_pass(s->fft, &x, planes.re, planes.im, &ahead[0]);
    else
        load_block(j, &block.input, &planes);
    s->lanes->correlate(s->fft, planes.re, planes.im, kernel_spectrum(j, bundle),
                        (loads ? CVL_OMIT_FIRST_PASS : 0) | (stores ? CVL_OMIT_LAST_PASS : 0), ahead);
    const void *bias = j->call->bias;
    if (bias)
        bias = cvl_at(bias, block.output.first_channel * (int64_t)cvl_element_bytes(j->problem->type));
    if (!stores)
        finish_block(j, &block.output, &planes);
    else if (!s->outer->last_pass(s->fft, planes.re, planes.im, bias, &y, &ahead[1]))
        cvl_direct_tile(j->problem, &block.output, j->call->packed, j->call);
}

static void mix_block(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_lanes_state *s = j->state;
    int64_t in = j->problem->group_in, out = j->problem->group_out, spectrum_bytes = (int64_t)s->layout.spectrum_bytes;
    cvl_block block;
    int64_t group = locate(j, task, &block);
    if (group < 0)
        return;
    cvl_planes planes = planes_of(j, worker);
    char *sum = cvl_at(planes.im, (int64_t)s->layout.plane_bytes), *inputs = sum + spectrum_bytes;
    for (int64_t c = 0; c < in; c++) {
        block.input.first_channel = group * in + c;
        load_block(j, &block.input, &planes);
        s->lanes->forward(s->fft, planes.re, planes.im, inputs + c * spectrum_bytes);
    }
    for (int64_t o = group * out; o < (group + 1) * out; o++) {
        s->lanes->sum_products(s->fft->points, in, inputs, kernel_spectrum(j, o * in), sum);
        s->lanes->inverse(s->fft, sum, planes.re, planes.im);
        block.output.first_channel = o;
        finish_block(j, &block.output, &planes);
    }
}

convolo_status cvl_lanes_run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_lanes_state *s = instance->state;
    job j = {&instance->problem, s, call, 0};
    cvl_parallel_for(&call->team, instance->estimate.tasks, s->layout.mixes ? mix_block : filter_block, &j);
    return CONVOLO_OK;
}

/* Packs and runs overlap-save over the lane FFT. */
#include "core/memory.h"
#include "cpu/spectral/lanes.h"

#include <string.h>

typedef struct job {
    const cvl_problem *problem;
    const cvl_lanes_state *state;
    const cvl_call *call;
    bool is_band; /* and so runs unguarded */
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
    return cvl_at(j->call->packed, (int64_t)l->guard.packed_bytes + index * (int64_t)l->spectrum_bytes);
}

static void pack_spectrum(const void *shared, int64_t index, int worker) {
    const job *j = shared;
    const cvl_problem *problem = j->problem;
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t real_bytes = (int64_t)cvl_real_bytes(problem->type);
    int64_t kernel_bytes = cvl_taps(problem) * (int64_t)cvl_element_bytes(problem->type);
    cvl_kernel_layout places = cvl_kernel_layout_of(&l->grid);
    for (int a = 0; a < CVL_AXES; a++)
        places.stride[a] *= l->channels;
    places.imaginary = (int64_t)l->plane_bytes / real_bytes;
    cvl_planes planes = planes_of(j, worker);
    memset(planes.re, 0, 2 * l->plane_bytes);
    double scale = (l->shape.folded_axis == CVL_NO_AXIS ? 1 : 2) / l->grid.size;
    const void *plain = cvl_guard_plain(&l->guard, j->call);
    int64_t first = index * l->channels, kernels = cvl_out_channels(problem) * problem->group_in;
    for (int64_t lane = 0; lane < cvl_min(l->channels, kernels - first); lane++)
        j->state->blocks->place_kernel(problem, &places, cvl_at(plain, (first + lane) * kernel_bytes), scale,
                                       cvl_at(planes.re, lane * real_bytes));
    j->state->lanes->forward(j->state->fft, planes.re, planes.im, kernel_spectrum(j, index));
}

convolo_status cvl_lanes_pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const cvl_lanes_state *s = instance->state;
    cvl_guard_pack(&s->layout.guard, problem, call);
    job j = {problem, s, call};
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

static void load_block(const job *j, const cvl_tile *input, const cvl_planes *planes, double *tops) {
    const cvl_lanes_layout *l = &j->state->layout;
    cvl_load_planes *load = l->shape.separate_lanes ? j->state->planes->load_channels : j->state->planes->load_rows;
    if (l->shape.folded_axis == CVL_NO_AXIS) {
        load(j->problem, input, j->call->x, planes, tops);
        return;
    }
    for (int second = 0; second < 2; second++) {
        cvl_planes plane = *planes;
        cvl_tile half = half_of(l, input, 1, second, &plane);
        load(j->problem, &half, j->call->x, &plane, tops);
    }
}

static void store_block(const job *j, const cvl_tile *output, const cvl_planes *planes) {
    const cvl_lanes_layout *l = &j->state->layout;
    cvl_store_planes *store = l->shape.separate_lanes ? j->state->planes->store_channels : j->state->planes->store_rows;
    int a = l->shape.folded_axis;
    if (a == CVL_NO_AXIS) {
        store(j->problem, output, planes, j->call->bias, j->call->y);
        return;
    }
    int64_t spacing = l->grid.axis[a].decimation;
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
        store(j->problem, &half, &plane, j->call->bias, j->call->y);
    }
}

/* Returns the task's bundle, or -1 if it has nothing to do. */
static int64_t locate(const job *j, int64_t task, cvl_block *block) {
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t turn = cvl_next_digit(&task, l->side_by_side), index = cvl_next_digit(&task, l->grid.blocks);
    int64_t item = cvl_next_digit(&task, j->problem->batch), bundle = task * l->side_by_side + turn;
    if (bundle >= l->bundles || !cvl_locate_block(j->problem, &l->grid, item, index, block))
        return -1;
    cvl_set_groups(j->problem, block, bundle * l->channels,
                   cvl_min(l->channels, j->problem->groups - bundle * l->channels));
    return bundle;
}

/* Describes a tile of x or y to the outer passes; false if it needs more than whole vectors and zeros. */
static bool box_of(const job *j, const cvl_tile *tile, bool is_input, cvl_folded_block *block) {
    const cvl_problem *problem = j->problem;
    const cvl_lanes_layout *l = &j->state->layout;
    int64_t lanes = l->shape.separate_lanes ? 1 : cvl_lanes(problem->type);
    block->folded_axis = l->shape.folded_axis;
    for (int a = 0; a < CVL_AXES; a++) {
        if (l->grid.axis[a].decimation > 1)
            return false;
        block->length[a] = l->grid.axis[a].length >> (a == CVL_AXES - 1 ? __builtin_ctzll((uint64_t)lanes) : 0);
    }
    cvl_array array = is_input ? cvl_array_x(problem, j->call->x) : cvl_array_y(problem, j->call->y);
    bool fills_lanes = !l->shape.separate_lanes || (tile->channels == l->channels && array.stride[CVL_CHANNELS] == 1);
    return fills_lanes && cvl_vector_box_of(problem, array, tile, lanes, is_input, &block->box);
}

/* For these outputs of a block. False if there are none. */
static bool find_floors(const job *j, const cvl_block *block, const cvl_tile *output, const double *tops,
                        cvl_vector *floors) {
    if (j->is_band || !cvl_guard_weights_of(j->call)->lifts)
        return false;
    double factor = cvl_floor_factor(&j->state->layout.guard, j->problem, j->call, &block->input);
    *floors = cvl_floor_vector(j->problem, j->call, output->first_channel, output->channels, 0, tops, factor);
    return true;
}

static void finish_block(const job *j, const cvl_block *block, const cvl_tile *output, const double *tops,
                         const cvl_planes *planes) {
    const cvl_lanes_layout *l = &j->state->layout;
    cvl_vector floors;
    if (find_floors(j, block, output, tops, &floors)) {
        int64_t second = (int64_t)(l->plane_bytes / cvl_real_bytes(j->problem->type));
        l->guard.bands->lift(planes->re, (int64_t[]){1, 2, j->state->fft->points},
                             (int64_t[]){0, second, cvl_lanes(j->problem->type)}, &floors);
    }
    store_block(j, output, planes);
}

/* Both kinds of block raise `tops`, and return false, with y untouched, if the guard fails them. */
static bool filter_block(const job *j, const cvl_block *block, int64_t bundle, int worker, double *tops,
                         cvl_prefetch_list ahead[2]) {
    const cvl_lanes_state *s = j->state;
    cvl_planes planes = planes_of(j, worker);
    cvl_folded_block x, y;
    bool loads = s->fuses_outer_passes && box_of(j, &block->input, true, &x);
    bool stores =
        s->fuses_outer_passes && cvl_adds_only_bias(&j->problem->epilogue) && box_of(j, &block->output, false, &y);
    if (loads)
        s->outer->first_pass(s->fft, &x, planes.re, planes.im, tops, &ahead[0]);
    else
        load_block(j, &block->input, &planes, tops);
    if (!j->is_band && !cvl_guard_passes(&s->layout.guard, j->problem, j->call, block, tops))
        return false;
    s->lanes->correlate(s->fft, planes.re, planes.im, kernel_spectrum(j, bundle),
                        (loads ? CVL_OMIT_FIRST_PASS : 0) | (stores ? CVL_OMIT_LAST_PASS : 0), ahead);
    if (!stores) {
        finish_block(j, block, &block->output, tops, &planes);
        return true;
    }
    const void *bias = j->call->bias;
    if (bias)
        bias = cvl_at(bias, block->output.first_channel * (int64_t)cvl_element_bytes(j->problem->type));
    cvl_vector floors = {0};
    find_floors(j, block, &block->output, tops, &floors);
    s->outer->last_pass(s->fft, planes.re, planes.im, &floors, bias, &y, &ahead[1]);
    return true;
}

static bool mix_block(const job *j, const cvl_block *block, int64_t group, int worker, double *tops) {
    const cvl_lanes_state *s = j->state;
    int64_t in = j->problem->group_in, out = j->problem->group_out, spectrum_bytes = (int64_t)s->layout.spectrum_bytes;
    cvl_planes planes = planes_of(j, worker);
    char *sum = cvl_at(planes.im, (int64_t)s->layout.plane_bytes), *inputs = sum + spectrum_bytes;
    cvl_block one = *block;
    one.input.channels = one.output.channels = 1;
    for (int64_t c = 0; c < in; c++, one.input.first_channel++) {
        load_block(j, &one.input, &planes, tops);
        s->lanes->forward(s->fft, planes.re, planes.im, inputs + c * spectrum_bytes);
    }
    if (!j->is_band && !cvl_guard_passes(&s->layout.guard, j->problem, j->call, block, tops))
        return false;
    for (int64_t o = group * out; o < (group + 1) * out; o++, one.output.first_channel++) {
        s->lanes->sum_products(s->fft->points, in, inputs, kernel_spectrum(j, o * in), sum);
        s->lanes->inverse(s->fft, sum, planes.re, planes.im);
        finish_block(j, block, &one.output, tops, &planes);
    }
    return true;
}

/* A block that is being peeled. Its bands go on with its prefetching. */
typedef struct peeling {
    const cvl_lanes_state *state;
    int64_t bundle;
    int worker;
    cvl_prefetch_list *ahead;
} peeling;

static void convolve_band(const void *shared, int64_t slot, const cvl_band_job *band) {
    (void)slot;
    const peeling *p = shared;
    const job j = {&band->problem, p->state, &band->call, true};
    const cvl_lanes_layout *l = &p->state->layout;
    cvl_block block = band->block;
    /* The last pass can store only whole vectors. */
    int64_t whole =
        cvl_round_up(block.output.count[CVL_AXES - 1], l->shape.separate_lanes ? 1 : cvl_lanes(j.problem->type));
    if (whole <= j.problem->axis[CVL_AXES - 1].out && l->grid.axis[CVL_AXES - 1].decimation == 1)
        block.output.count[CVL_AXES - 1] = whole;
    double unused[CVL_MOST_LANES] = {0};
    if (l->mixes)
        mix_block(&j, &block, p->bundle, p->worker, unused);
    else
        filter_block(&j, &block, p->bundle, p->worker, unused, p->ahead);
}

static void run_block(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_lanes_state *s = j->state;
    cvl_block block, next;
    int64_t bundle = locate(j, task, &block);
    if (bundle < 0)
        return;
    cvl_prefetch_list ahead[2] = {cvl_box_lines_at(&s->y_lines, cvl_array_y(j->problem, j->call->y), &block.output)};
    if (locate(j, task + 1, &next) >= 0)
        ahead[1] = cvl_box_lines_at(&s->x_lines, cvl_array_x(j->problem, j->call->x), &next.input);
    double tops[CVL_MOST_LANES];
    memset(tops, 0, (size_t)s->layout.channels * sizeof *tops);
    if (s->layout.mixes ? mix_block(j, &block, bundle, worker, tops)
                        : filter_block(j, &block, bundle, worker, tops, ahead))
        return;
    const peeling own = {s, bundle, worker, ahead};
    cvl_peel(&s->layout.guard, j->problem, j->call, &(cvl_band_engine){.deliver = convolve_band, .state = &own}, &block,
             tops, 1, cvl_at(planes_of(j, worker).re, (int64_t)s->layout.guard_at));
}

convolo_status cvl_lanes_run(const cvl_instance *instance, const cvl_call *call) {
    const cvl_lanes_state *s = instance->state;
    job j = {&instance->problem, s, call};
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_block, &j);
    return CONVOLO_OK;
}

/* Overlap-save over the lane FFT, with the lanes along the last axis or across the channels of a depthwise layer.

   A real block is twice as long as its transform on the outermost axis: its halves are the two planes. */
#include "core/memory.h"
#include "core/status.h"
#include "cpu/plain.h"
#include "cpu/spectral/algorithms.h"
#include "cpu/spectral/block_search.h"
#include "cpu/spectral/lane_plan.h"
#include "cpu/spectral/lookahead.h"
#include "cpu/spectral/tiling.h"
#include "kernels/spectral/outer_pass.h"

#include <string.h>

/* Keeps the two planes in different sets of the cache, and is the slack that their loads need. */
enum { PLANE_GAP_BYTES = 5 * 64 };

typedef struct layout {
    cvl_tiling tiling;
    cvl_lane_shape shape;
    int64_t channels;   /* groups in one transform: 1, or the lanes */
    int64_t bundles;    /* of that many groups */
    bool mixes;         /* several inputs or outputs in a group, whose spectra wait in the workspace */
    size_t plane_bytes; /* with the gap */
    size_t spectrum_bytes, worker_bytes, plain_bytes;
} layout;

typedef struct state {
    layout layout;
    cvl_lane_fft *fft;
    cvl_lookahead x_lines, y_lines;
    const cvl_lane_kernels *lanes;
    const cvl_block_kernels *blocks;
    const cvl_outer_kernels *outer;
    bool loads_in_pass, stores_in_pass; /* for blocks of whole vectors */
} state;

typedef struct job {
    const cvl_problem *problem;
    const state *state;
    const cvl_call *call;
    double scale; /* for packing */
} job;

static int folded_axis_of(const cvl_problem *problem) {
    return cvl_is_complex(problem->type) ? CVL_NO_AXIS : CVL_AXES - (int)cvl_max(problem->rank, 1);
}

static bool lay_out(const cvl_problem *problem, const cvl_choice *choice, layout *l, cvl_lane_fft *outline) {
    int folded = folded_axis_of(problem);
    bool separate = choice->algorithm == &cvl_fft_channel_lanes;
    if (!cvl_make_tiling(problem, &choice->parameters, folded, separate ? 1 : cvl_lanes(problem->type), &l->tiling))
        return false;
    l->shape = (cvl_lane_shape){problem->type, {0}, folded, separate};
    for (int a = 0; a < CVL_AXES; a++)
        l->shape.length[a] = l->tiling.axis[a].length / (a == folded ? 2 : 1);
    if (!cvl_lane_fft_outline(&l->shape, outline))
        return false;
    size_t vector_bytes = (size_t)cvl_this_machine()->vector_bytes;
    l->channels = l->shape.separate_lanes ? cvl_lanes(problem->type) : 1;
    l->bundles = cvl_ceil_div(problem->groups, l->channels);
    l->mixes = problem->group_in > 1 || problem->group_out > 1;
    l->plane_bytes = cvl_bytes((double)outline->points, vector_bytes) + PLANE_GAP_BYTES;
    l->spectrum_bytes = 2 * (size_t)outline->points * vector_bytes;
    l->worker_bytes = 2 * l->plane_bytes + cvl_bytes(l->mixes ? (double)problem->group_in + 1 : 0, l->spectrum_bytes);
    l->plain_bytes = cvl_bytes(1, cvl_plain_weight_bytes(problem));
    return true;
}

/* ---- Planning ---- */

static const char *offer_lanes(const cvl_problem *problem, const cvl_constraints *constraints, cvl_candidates *list) {
    int64_t unit[CVL_AXES] = {1, 1, cvl_lanes(problem->type)};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] *= 2;
    return cvl_offer_blocks(&cvl_fft_lanes, problem, constraints, unit, list);
}

static const char *offer_channel_lanes(const cvl_problem *problem, const cvl_constraints *constraints,
                                       cvl_candidates *list) {
    if (problem->groups == 1 || problem->group_in > 1 || problem->group_out > 1)
        return "needs a depthwise layer";
    if (problem->x_channel_stride != 1 || problem->y_channel_stride != 1)
        return "needs adjacent channels in x and y";
    int64_t unit[CVL_AXES] = {1, 1, 1};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] = 2;
    return cvl_offer_blocks(&cvl_fft_channel_lanes, problem, constraints, unit, list);
}

/* Measured nanoseconds for one point of 64-byte vectors, in one direction. */
static const double LANE_STEPS_NS = 3.6, PRODUCT_NS = 1.6, MOVE_NS = 2.0, CHANNEL_MOVE_NS = 3.0, SCATTERED_MOVE_NS = 36;
static const double L2_POINT_NS = 0.6, L3_POINT_NS = 2.5;
static const double BLOCK_NS = 120, ROW_NS = 2, LEAF_PASS_NS = 10;

/* 0 while the bytes fill under half of a cache, and 1 from twice its size. */
static double overflow_of(double bytes, size_t cache_bytes) {
    double share = (bytes / (double)cache_bytes - 0.5) / 1.5;
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

static double move_ns(const layout *l, int64_t stride) {
    return l->shape.separate_lanes ? CHANNEL_MOVE_NS : stride == 1 ? MOVE_NS : SCATTERED_MOVE_NS;
}

enum { PASSES, PRODUCTS, MOVES, BEYOND_L1, BEYOND_L2, OVERHEAD };

static void estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    layout l;
    cvl_lane_fft fft;
    if (!lay_out(problem, choice, &l, &fft))
        return;
    const cvl_machine *machine = cvl_this_machine();
    const cvl_axis *last = &problem->axis[CVL_AXES - 1];
    e->tasks = l.bundles * problem->batch * l.tiling.blocks;
    double in = (double)problem->group_in, out = (double)problem->group_out, tasks = (double)e->tasks;
    double points = (double)fft.points * machine->vector_bytes / 64, bytes = (double)l.spectrum_bytes;

    /* One transform's passes, and the traffic of its block, its spectrum and each pass that overflows a cache. */
    double passes = l.shape.separate_lanes ? 0 : LANE_STEPS_NS;
    double tables = l.shape.separate_lanes ? 0 : 1.5 * (double)fft.lane_period * 4 / (double)fft.points;
    double beyond_l1 = overflow_of(bytes * (2 + tables), machine->l1_bytes);
    double beyond_l2 = overflow_of(bytes * (2 + tables), machine->l2_bytes) * (1.5 + tables / 2) +
                       4 * overflow_of(bytes * (2 + tables), machine->l3_bytes);
    for (int s = 0; s < fft.stage_count; s++) {
        double block_bytes = 2.0 * fft.stage[s].radix * (double)fft.stage[s].span * machine->vector_bytes;
        passes += cvl_lane_pass_ns(fft.stage[s].radix, s == 0 ? l.shape.folded_axis >= 0 : fft.stage[s].period > 1);
        beyond_l1 += overflow_of(block_bytes, machine->l1_bytes);
        beyond_l2 += overflow_of(block_bytes, machine->l2_bytes);
    }
    int64_t leaf_passes = fft.points / fft.leaf_points * (fft.stage_count - fft.leaf_stage + 1);
    double rows = (double)(l.tiling.axis[0].length * l.tiling.axis[1].length);

    double transforms = tasks * (in + out), products = tasks * in * out;
    double spectra = (double)l.bundles * in * out;
    e->work[PASSES] = transforms * points * passes;
    e->work[PRODUCTS] =
        products * points * PRODUCT_NS * (l.mixes ? 1 + 2 * overflow_of(in * out * bytes, machine->l2_bytes) : 0.25);
    e->work[MOVES] = tasks * points *
                     (in * move_ns(&l, last->x_stride * last->dilation) +
                      out * move_ns(&l, last->y_stride * l.tiling.axis[CVL_AXES - 1].output_step));
    e->work[BEYOND_L1] = transforms * points * beyond_l1 * L2_POINT_NS;
    e->work[BEYOND_L2] = transforms * points * beyond_l2 * L3_POINT_NS;
    e->work[OVERHEAD] = transforms * (BLOCK_NS + rows * ROW_NS + (double)leaf_passes * LEAF_PASS_NS);
    e->pack_work = spectra * (BLOCK_NS + points * (passes + 2 * MOVE_NS + beyond_l2 * L3_POINT_NS)) +
                   (double)cvl_weight_count(problem);
    e->workspace_bytes = cvl_bytes(choice->threads, l.worker_bytes);
    e->packed_bytes = l.plain_bytes + cvl_bytes(spectra, l.spectrum_bytes);
}

static convolo_status create_lookaheads(const cvl_problem *problem, state *s) {
    int64_t inputs[CVL_AXES], outputs[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        if (problem->axis[a].dilation > 1 || s->layout.mixes)
            return CONVOLO_OK;
        inputs[a] = s->layout.tiling.axis[a].length;
        outputs[a] = s->layout.tiling.axis[a].outputs;
    }
    /* The lane steps count as two passes. */
    int64_t passes = s->fft->stage_count + (s->fft->lane_twiddles ? 2 : -1);
    int64_t steps = s->fft->points * cvl_max(passes, 1);
    CVL_TRY(cvl_lookahead_create(&s->x_lines, problem, CONVOLO_ARRAY_X, inputs, s->layout.channels, steps));
    return cvl_lookahead_create(&s->y_lines, problem, CONVOLO_ARRAY_Y, outputs, s->layout.channels, steps);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *problem = &instance->problem;
    state *s = instance->state = cvl_allocate_zeroed(sizeof *s);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_lane_fft outline;
    if (!lay_out(problem, &instance->choice, &s->layout, &outline))
        return cvl_fail(CONVOLO_UNSUPPORTED, "the block does not suit the lane FFT");
    s->lanes = cvl_lane_kernels_for(problem->type);
    s->blocks = cvl_block_kernels_for(problem->type);
    s->outer = cvl_outer_kernels_for(problem->type);
    CVL_TRY(cvl_lane_fft_create(&s->layout.shape, &s->fft));
    const cvl_lane_shape *shape = &s->layout.shape;
    const cvl_epilogue *e = &problem->epilogue;

    s->loads_in_pass = shape->folded_axis != CVL_NO_AXIS && s->fft->stage_count > 0 && s->fft->stage[0].twiddles;
    s->stores_in_pass = s->loads_in_pass && !cvl_reads_output(e) && !cvl_scales_sum(e) && !cvl_clamps(e);
    return create_lookaheads(problem, s);
}

static void destroy(void *memory) {
    state *s = memory;
    cvl_free(s->fft);
    cvl_free(s->x_lines.offsets);
    cvl_free(s->y_lines.offsets);
    cvl_free(s);
}

/* ---- Packing ---- */

static cvl_planes planes_of(const job *j, int worker) {
    const layout *l = &j->state->layout;
    char *memory = cvl_at(j->call->workspace, worker * (int64_t)l->worker_bytes);
    return (cvl_planes){memory, memory + l->plane_bytes, {l->shape.length[0], l->shape.length[1], l->shape.length[2]}};
}

/* Spectra are in the order of the weights. */
static void *kernel_spectrum(const job *j, int64_t index) {
    const layout *l = &j->state->layout;
    return cvl_at(j->call->packed, (int64_t)l->plain_bytes + index * (int64_t)l->spectrum_bytes);
}

static void pack_spectrum(const void *shared, int64_t index, int worker) {
    const job *j = shared;
    const cvl_problem *problem = j->problem;
    const layout *l = &j->state->layout;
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

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const state *s = instance->state;
    double scale = (s->layout.shape.folded_axis == CVL_NO_AXIS ? 1 : 2) / s->layout.tiling.size;
    job j = {problem, s, call, cvl_pack_fallback(problem, call, scale)};
    cvl_parallel_for(&call->team, s->layout.bundles * problem->group_out * problem->group_in, pack_spectrum, &j);
    return CONVOLO_OK;
}

/* ---- Running ---- */

/* The part of a real tile that lies in one plane. Its elements are `spacing` positions apart on the folded axis. */
static cvl_tile half_of(const layout *l, const cvl_tile *tile, int64_t spacing, bool second, cvl_planes *plane) {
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
    const layout *l = &j->state->layout;
    cvl_load_planes *load = l->shape.separate_lanes ? j->state->blocks->load_channels : j->state->blocks->load_rows;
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
    const layout *l = &j->state->layout;
    cvl_store_planes *store = l->shape.separate_lanes ? j->state->blocks->store_channels : j->state->blocks->store_rows;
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

/* Tasks of one bundle are consecutive, so that its spectrum stays in the cache. Returns the bundle, or -1. */
static int64_t locate(const job *j, int64_t task, cvl_block *block) {
    const layout *l = &j->state->layout;
    int64_t item = task / l->tiling.blocks, bundle = item / j->problem->batch;
    if (bundle >= l->bundles ||
        !cvl_locate_block(j->problem, &l->tiling, item % j->problem->batch, task % l->tiling.blocks, block))
        return -1;
    block->input.first_channel = block->output.first_channel = bundle * l->channels;
    block->input.channels = block->output.channels = cvl_min(l->channels, j->problem->groups - bundle * l->channels);
    return bundle;
}

/* Describes a tile of x or y to the outer passes; false if it needs more than whole vectors and zeros. */
static bool box_of(const job *j, const cvl_tile *tile, bool is_input, cvl_vector_box *box) {
    const cvl_problem *problem = j->problem;
    const layout *l = &j->state->layout;
    if (tile->channels < l->channels)
        return false;
    int64_t bytes = (int64_t)cvl_real_bytes(problem->type), lanes = cvl_lanes(problem->type);
    int64_t origin = is_input ? tile->item * problem->x_batch_stride + tile->first_channel * problem->x_channel_stride
                              : tile->item * problem->y_batch_stride + tile->first_channel * problem->y_channel_stride;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        int64_t stride = is_input ? axis->x_stride : axis->y_stride, first = tile->first[a], count = tile->count[a];
        int64_t n = is_input ? axis->n : axis->out, length = l->tiling.axis[a].length;
        if (tile->step[a] > 1 || l->tiling.axis[a].decimation > 1 ||
            (axis->mode != CONVOLO_MODE_ZEROS && (first < 0 || first + count > n)))
            return false;
        origin += first * stride;
        int64_t low = cvl_clamp(-first, 0, count), high = cvl_clamp(n - first, low, count);
        if (a == CVL_AXES - 1 && !l->shape.separate_lanes) {
            /* Samples past the needed ones reach no output, so a last vector may take them. */
            if (is_input && first + high + lanes <= n)
                high = (high + lanes - 1) & -lanes;
            if (stride != 1 || (low | high) & (lanes - 1))
                return false;
            int bits = __builtin_ctzll((uint64_t)lanes);
            low >>= bits, high >>= bits, length >>= bits, stride = lanes;
        }
        box->length[a] = length, box->low[a] = low, box->high[a] = high, box->stride[a] = stride * bytes;
    }
    box->folded_axis = l->shape.folded_axis;
    box->origin = (uintptr_t)(is_input ? j->call->x : j->call->y) + (uintptr_t)(origin * bytes);
    return true;
}

static void filter_block(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const state *s = j->state;
    cvl_block block, next;
    int64_t bundle = locate(j, task, &block);
    if (bundle < 0)
        return;
    cvl_prefetch ahead[2] = {cvl_lookahead_at(&s->y_lines, j->call->y, &block.output)};
    if (locate(j, task + 1, &next) >= 0)
        ahead[1] = cvl_lookahead_at(&s->x_lines, j->call->x, &next.input);
    cvl_planes planes = planes_of(j, worker);
    cvl_vector_box x, y;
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
    const state *s = j->state;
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

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const state *s = instance->state;
    job j = {&instance->problem, s, call, 0};
    cvl_parallel_for(&call->team, instance->estimate.tasks, s->layout.mixes ? mix_block : filter_block, &j);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_fft_lanes = CVL_SPECTRAL_ALGORITHM("fft_lanes", offer_lanes);
const cvl_algorithm cvl_fft_channel_lanes = CVL_SPECTRAL_ALGORITHM("fft_channel_lanes", offer_channel_lanes);

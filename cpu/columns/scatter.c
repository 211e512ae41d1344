/* The direct sum by inputs: a GEMM gives all that each input pixel contributes, which is then added where it belongs.

   The lanes hold output channels and taps together, so few channels waste none. Stuffed and padded zeros are never
   multiplied. That suits transposed convolutions and the input gradients of strided layers, which upsample. Tasks own
   boxes of outputs, and repeat the products of the inputs that reach more than one. */
#include "cpu/columns/columns.h"
#include "cpu/columns/strips.h"
#include "cpu/columns/weight_blocks.h"
#include "cpu/counts.h"
#include "cpu/gradient/product.h"
#include "cpu/plain.h"
#include "kernels/columns/runs.h"

#include <math.h>
#include <string.h>

enum { BOX_BYTES, BORROWS };

/* In reals. A block of weights, the next one, a strip and its products together leave room in L2 for the box. */
#define MOST_COLUMNS 320
#define MOST_CHANNELS 96
#define MOST_DEPTH 128
#define STRIP_PIXELS 96
/* Outputs for each sample, from which the other direct sums spend much on the padding. */
#define LEAST_GROWTH 1.25
/* Products that are added to one output in sequence: more would let round-off approach the error bound. */
#define MOST_ADDITIONS 8192
/* Boxes with their margins may be this many times larger than was meant. */
#define MOST_MARGIN_RATIO 64

typedef struct geometry {
    cvl_kernel_cut cut; /* of the taps and the output channels */
    int64_t reals, tap_blocks, channel_blocks;
    int64_t depth, depth_blocks; /* input channels in a block of weights */
    int64_t pitch;               /* of its rows, in elements */
    int64_t box[CVL_AXES], items, boxes;
    cvl_strip_layout inputs;
    size_t block_bytes, sums_bytes;
    size_t inputs_at, products_at, fetches_at, sums_at, worker_bytes; /* a borrowed block comes first */
    bool borrows;
} geometry;

static int64_t extent_of(const cvl_axis *a) { return (a->taps - 1) * a->dilation; }

/* Halves the axis that then repeats the fewest inputs, sparing the rows. Boxes end between windows, if they can. */
static void cut_boxes(const cvl_problem *p, double positions, geometry *g) {
    for (int a = 0; a < CVL_AXES; a++)
        g->box[a] = p->axis[a].out;
    while ((double)g->box[0] * (double)g->box[1] * (double)g->box[2] > positions) {
        int best = 0;
        double most = 0;
        for (int a = 0; a < CVL_AXES; a++) {
            double windows = (double)(g->box[a] - 1) / (double)(extent_of(&p->axis[a]) + 1) / (a == 2 ? 4 : 1);
            best = windows > most ? a : best;
            most = fmax(most, windows);
        }
        const int64_t half = cvl_ceil_div(g->box[best], 2), up = p->axis[best].stuffing + 1;
        g->box[best] = g->box[best] > up ? cvl_round_up(half, up) : half;
    }
    g->items = cvl_cut_up(p->batch, (int64_t)positions / cvl_outputs(p)).size;
    g->boxes = cvl_ceil_div(p->batch, g->items);
    for (int a = 0; a < CVL_AXES; a++)
        g->boxes *= cvl_ceil_div(p->axis[a].out, g->box[a]);
}

static geometry geometry_of(const cvl_problem *p, const cvl_parameters *parameters) {
    const int64_t reals = 1 + cvl_is_complex(p->type);
    const size_t size = cvl_element_bytes(p->type);
    const cvl_cut_limits limits = {MOST_COLUMNS / reals, cvl_lanes(p->type), MOST_CHANNELS / reals};
    geometry g = {cvl_cut_kernel(p, p->group_out, p->w_out_stride, limits), reals,
                  .borrows = parameters->value[BORROWS]};
    const double channels = (double)g.cut.size[CVL_CHANNELS];
    g.channel_blocks = cvl_cut_pieces(&g.cut, CVL_CHANNELS);
    g.tap_blocks = g.cut.blocks / g.channel_blocks;
    g.depth = cvl_cut_up(p->group_in, MOST_DEPTH * (int64_t)sizeof(float) / (int64_t)size).size;
    g.depth_blocks = cvl_ceil_div(p->group_in, g.depth);
    g.pitch = cvl_odd_pitch(g.cut.elements, p->type);
    cut_boxes(p, fmax(parameters->value[BOX_BYTES] / channels / (double)size, 1), &g);
    g.inputs = cvl_lay_out_strip(p->type, STRIP_PIXELS, g.depth, p->x_channel_stride == 1 || reals == 2);
    double positions = (double)g.items;
    for (int a = 0; a < CVL_AXES; a++)
        positions *= (double)(g.box[a] + 2 * extent_of(&p->axis[a]));
    g.block_bytes = cvl_bytes((double)(g.depth * reals * g.pitch), size);
    g.sums_bytes = cvl_bytes(positions * channels, size) + CVL_ALIGNMENT;
    g.worker_bytes = g.borrows ? g.block_bytes : 0;
    g.inputs_at = cvl_reserve(&g.worker_bytes, (double)g.inputs.elements, size);
    g.products_at = cvl_reserve(&g.worker_bytes, (double)((STRIP_PIXELS + 1) * g.pitch), size);
    g.fetches_at = cvl_reserve(&g.worker_bytes, g.borrows ? CVL_MOST_WEIGHT_FETCHES : 0, sizeof(uintptr_t));
    g.sums_at = cvl_reserve(&g.worker_bytes, 1, g.sums_bytes);
    return g;
}

static bool skips_outside(const cvl_problem *p, const cvl_axis *a) {
    return a->mode == CONVOLO_MODE_ZEROS && !cvl_fills(p);
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    double additions = (double)cvl_ceil_div(p->group_in, MOST_DEPTH / 4);
    for (const cvl_axis *a = p->axis; a < p->axis + CVL_AXES; a++) {
        if (a->stride > 1)
            return "it needs a stride of 1";
        additions *= (double)cvl_ceil_div(a->taps, (a->stuffing + 1) / cvl_gcd(a->stuffing + 1, a->dilation));
    }
    if (p->group_in == 1 && p->group_out == 1)
        return "each group has a single channel";
    const bool has_few_outputs = p->group_out < cvl_lanes(p->type) && cvl_taps(p) > 1;
    const bool grows = (double)cvl_outputs(p) >= LEAST_GROWTH * (double)cvl_samples(p);
    if (!(cvl_needs(p) & CVL_NEEDS_STUFFING) && !has_few_outputs && !grows)
        return "it is for more outputs than samples, or for several taps and few output channels";
    if (additions > MOST_ADDITIONS)
        return "its sums would be too long";
    const int32_t most = (int32_t)cvl_min((int64_t)cvl_this_machine()->l2_bytes / 2, 1 << 20);
    for (int32_t bytes = most; bytes >= most / 4; bytes /= 4) {
        const cvl_parameters parameters = {{bytes, !constraints->weights_reused}};
        if (geometry_of(p, &parameters).sums_bytes <= (size_t)bytes * MOST_MARGIN_RATIO)
            cvl_offer(list, parameters);
    }
    return list->count ? NULL : "its windows are too wide";
}

static int64_t block_count(const cvl_problem *p, const geometry *g) {
    return p->groups * g->cut.blocks * g->depth_blocks;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    const geometry g = geometry_of(p, &choice->parameters);
    const double lanes = (double)cvl_lanes(p->type) / (double)g.reals, channels = (double)g.cut.size[CVL_CHANNELS];
    double pixels = (double)p->batch, blocks = (double)block_count(p, &g), share = 1;
    for (int i = 0; i < CVL_AXES; i++) {
        const cvl_axis *a = &p->axis[i];
        const int64_t up = a->stuffing + 1, extent = extent_of(a), overlap = extent / up;
        const int64_t reached = cvl_ceil_div(a->out + extent, up);
        pixels *= (double)(skips_outside(p, a) ? cvl_min(reached, a->n) : reached) +
                  (double)(cvl_ceil_div(a->out, g.box[i]) - 1) * (double)overlap;
    }
    for (int d = 0; d < CVL_KERNEL_DIMS; d++)
        share *= (double)g.cut.n[d] / (double)(cvl_cut_pieces(&g.cut, d) * g.cut.size[d]);
    const double vectors = ceil((double)g.cut.elements * share / lanes), depth = (double)(g.depth * g.reals);
    const double run = channels * (p->axis[2].dilation == 1 ? (double)g.cut.size[2] : 1);
    const double added = share * (double)g.cut.elements / run * ceil(run / lanes) * (fmod(run, lanes) > 0 ? 2 : 1);
    const double outputs = (double)p->batch * (double)cvl_outputs(p) * (double)cvl_out_channels(p) / lanes;
    const double weights = blocks * depth * vectors, strip_pixels = fmin(pixels / (double)g.boxes, STRIP_PIXELS);
    const cvl_move weight_move = cvl_vector_move(p->w_out_stride == 1, false);
    const bool y_as_sums = p->y_channel_stride == 1 || p->group_out == 1;
    e->tasks = p->groups * g.channel_blocks * g.boxes;
    e->packed_bytes = g.borrows ? sizeof(void *) : cvl_bytes(blocks, g.block_bytes);
    e->workspace_bytes = cvl_bytes(choice->threads, g.worker_bytes);
    cvl_count_products(&e->run, p->type, blocks * pixels * vectors, (int64_t)ceil(strip_pixels), (int64_t)vectors,
                       (int64_t)depth);
    e->run.of[CVL_COPIES] += blocks * pixels * (ceil((double)g.depth / lanes) + added);
    cvl_count_moved_vectors(&e->run, p->type, outputs, cvl_vector_move(y_as_sums, channels < lanes && p->groups > 1));
    cvl_count_weights(&e->run, p, blocks * (double)g.block_bytes, 1, (double)g.boxes, 0);
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
    e->run.of[CVL_CALL_STEPS] += 3 * CVL_GATHER_STEPS * (blocks * pixels / strip_pixels + 2 * (double)e->tasks);
    if (g.borrows) {
        cvl_count_moved_vectors(&e->run, p->type, (double)g.boxes * weights, weight_move);
    } else {
        cvl_count_moved_vectors(&e->pack, p->type, weights, weight_move);
        cvl_count_packing(e, p, 0);
    }
}

/* ---- Weights ---- */

typedef struct job {
    const cvl_problem *problem;
    geometry geometry;
    const cvl_call *call;
} job;

/* Blocks are [group][channel block][depth block][tap block], and each is [input channel][tap][output channel]. Its taps
   are reversed, which is the order of the outputs that they reach. */
typedef struct block {
    cvl_kernel_block kernel;
    int64_t first_input, inputs;
    cvl_weight_copy copy;
} block;

static block block_at(const job *j, int64_t index, const void *w) {
    const cvl_problem *p = j->problem;
    const geometry *g = &j->geometry;
    const int64_t taps = cvl_next_digit(&index, g->tap_blocks),
                  skipped = cvl_next_digit(&index, g->depth_blocks) * g->depth;
    block b = {cvl_kernel_block_at(&g->cut, cvl_next_digit(&index, g->channel_blocks) * g->tap_blocks + taps),
               index * p->group_in + skipped, cvl_min(g->depth, p->group_in - skipped)};
    int64_t offset = index * p->group_out * p->w_out_stride + skipped * p->w_in_stride + b.kernel.offset;
    b.copy = (cvl_weight_copy){NULL, b.kernel.count[CVL_CHANNELS], .count[CVL_CHANNELS] = b.inputs,
                               .from[CVL_CHANNELS] = p->w_in_stride, .to[CVL_CHANNELS] = g->reals * g->pitch};
    for (int64_t a = CVL_AXES - 1, stride = b.copy.outputs; a >= 0; stride *= b.kernel.count[a--]) {
        b.copy.count[a] = b.kernel.count[a];
        b.copy.from[a] = -p->axis[a].w_stride;
        b.copy.to[a] = stride;
        offset += (b.kernel.count[a] - 1) * p->axis[a].w_stride;
    }
    b.copy.w = w ? cvl_at(w, offset * (int64_t)cvl_element_bytes(p->type)) : NULL;
    return b;
}

/* An input's real part meets a row of complex weights, and its imaginary part i times that row. */
static void copy_block(const job *j, const block *b, char *to) {
    const cvl_problem *p = j->problem;
    const cvl_dot_kernels *kernels = cvl_dot_kernels_for(p->type);
    const int64_t reals = j->geometry.reals, columns = b->kernel.taps * b->copy.outputs * reals;
    const int64_t row_bytes = j->geometry.pitch * (int64_t)cvl_element_bytes(p->type);
    /* Idle lanes are never read back, but subnormal rubbish in them would be slow. */
    if (columns % cvl_lanes(p->type) != 0)
        memset(to, 0, j->geometry.block_bytes);
    cvl_copy_weights(p, &b->copy, to);
    for (int64_t c = 0; reals == 2 && c < b->inputs; c++, to += 2 * row_bytes) {
        if (p->conjugate)
            kernels->add_rotated(to, to, 0, to, true, columns);
        kernels->add_rotated(to + row_bytes, NULL, 1, to, false, columns);
    }
}

static void pack_block(const void *shared, int64_t index, int worker) {
    (void)worker;
    const job *j = shared;
    const block b = block_at(j, index, j->call->w);
    copy_block(j, &b, cvl_at(j->call->packed, index * (int64_t)j->geometry.block_bytes));
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return instance->choice.parameters.value[BORROWS] ? 0 : cvl_packs_any_shape_alike(instance);
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const job j = {&instance->problem, geometry_of(&instance->problem, &instance->choice.parameters), call};
    if (j.geometry.borrows)
        return cvl_borrow_weights(call);
    cvl_parallel_for(&call->team, block_count(j.problem, &j.geometry), pack_block, &j);
    return CONVOLO_OK;
}

/* ---- Boxes ---- */

/* Its sums are [item][position][channel], and have margins for all that its inputs reach. Strides are in elements. */
typedef struct box {
    cvl_tile outputs;
    int64_t items, item_stride;
    int64_t first_input[CVL_AXES], inputs[CVL_AXES];
    int64_t outputs_at, windows_at; /* in the sums: the first output, and the start of the first input's window */
    cvl_strips strips;
    char *workspace;
} box;

static box box_at(const job *j, int64_t index, int64_t first_channel, int64_t channels) {
    const cvl_problem *p = j->problem;
    const geometry *g = &j->geometry;
    box b = {{.first_channel = first_channel, .channels = channels, .step = {1, 1, 1}, .channel_stride = 1},
             .item_stride = channels};
    bool has_inputs = true;
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_axis *a = &p->axis[i];
        const int64_t first = cvl_next_digit(&index, cvl_ceil_div(a->out, g->box[i])) * g->box[i];
        const int64_t last = cvl_min(first + g->box[i], a->out) - 1, up = a->stuffing + 1, extent = extent_of(a);
        int64_t lowest = -cvl_floor_div(a->before - first, up), highest = cvl_floor_div(last + extent - a->before, up);
        lowest = skips_outside(p, a) ? cvl_max(lowest, 0) : lowest;
        highest = skips_outside(p, a) ? cvl_min(highest, a->n - 1) : highest;
        has_inputs &= lowest <= highest;
        const int64_t window = lowest <= highest ? lowest * up + a->before - extent : first;
        const int64_t origin = cvl_min(first, window);
        b.first_input[i] = lowest;
        b.inputs[i] = highest - lowest + 1;
        b.outputs.first[i] = first;
        b.outputs.count[i] = last - first + 1;
        b.outputs.stride[i] = b.item_stride;
        b.outputs_at += (first - origin) * b.item_stride;
        b.windows_at += (window - origin) * b.item_stride;
        b.item_stride *= cvl_max(last, lowest <= highest ? highest * up + a->before : last) - origin + 1;
    }
    b.outputs.item = index * g->items;
    b.items = cvl_min(g->items, p->batch - b.outputs.item);
    if (has_inputs)
        b.strips = cvl_cut_strips(b.inputs, b.items, STRIP_PIXELS);
    return b;
}

/* Where a block's products go, from the start of a window. Undilated taps of the last axis make one run. */
static cvl_window_matrix list_runs(const job *j, const box *b, const cvl_kernel_block *k,
                                   int64_t run_at[MOST_COLUMNS]) {
    const cvl_axis *a = j->problem->axis;
    const int64_t reals = j->geometry.reals, joined = a[2].dilation == 1 ? k->count[2] : 1;
    int64_t step[CVL_AXES], first = 0;
    for (int i = 0; i < CVL_AXES; i++) {
        step[i] = a[i].dilation * b->outputs.stride[i] * reals;
        first += (a[i].taps - k->first[i] - k->count[i]) * step[i];
    }
    cvl_list_offsets(CVL_AXES - (a[2].dilation == 1), k->count, step, first, run_at);
    return (cvl_window_matrix){
        .runs = k->taps / joined, .length = joined * b->outputs.channels * reals, .run_at = run_at};
}

static void list_windows(const job *j, const box *b, const cvl_strip *strip, int64_t pixel_at[STRIP_PIXELS]) {
    const int64_t reals = j->geometry.reals;
    int64_t count[CVL_AXES + 1] = {strip->items}, step[CVL_AXES + 1] = {b->item_stride * reals};
    int64_t first = b->windows_at * reals + strip->tile.item * step[0];
    for (int i = 0; i < CVL_AXES; i++) {
        count[i + 1] = strip->tile.count[i];
        step[i + 1] = b->inputs[i] > 1 ? (j->problem->axis[i].stuffing + 1) * b->outputs.stride[i] * reals : 0;
        first += strip->tile.first[i] * step[i + 1];
    }
    cvl_list_offsets(CVL_AXES + 1, count, step, first, pixel_at);
}

static void add_block(const job *j, const box *b, const block *weights, cvl_gemm gemm, cvl_prefetch_list *fetches) {
    const cvl_problem *p = j->problem;
    const geometry *g = &j->geometry;
    int64_t run_at[MOST_COLUMNS], pixel_at[STRIP_PIXELS];
    cvl_window_matrix columns = list_runs(j, b, &weights->kernel, run_at);
    columns.pitch = cvl_round_up(columns.runs * columns.length, cvl_lanes(p->type));
    columns.pixel_at = pixel_at;
    cvl_gemm_run runs[MOST_DEPTH / CVL_BURST_TERMS];
    cvl_pace_fetches(p->type, &gemm, runs, weights->inputs * g->reals, b->strips.count * b->strips.pixels,
                     columns.pitch, fetches);
    for (int64_t i = 0; i < b->strips.count; i++) {
        cvl_strip strip = cvl_strip_at(&b->strips, i);
        list_windows(j, b, &strip, pixel_at);
        strip.tile.item += b->outputs.item;
        strip.tile.first_channel = weights->first_input;
        strip.tile.channels = weights->inputs;
        for (int a = 0; a < CVL_AXES; a++)
            strip.tile.first[a] += b->first_input[a];
        cvl_gather_strip(p, strip, &g->inputs, j->call->x, b->workspace + g->inputs_at);
        cvl_multiply_panels(p->type, gemm, strip.pixels, columns.pitch / cvl_lanes(p->type), false);
        columns.pixels = strip.pixels;
        cvl_column_kernels_for(p->type)->scatter(&columns, gemm.c, b->workspace + g->sums_at);
    }
}

static void run_box(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_problem *p = j->problem;
    const geometry *g = &j->geometry;
    const int64_t channel_block = cvl_next_digit(&task, g->channel_blocks), group = cvl_next_digit(&task, p->groups);
    const int64_t skipped = channel_block * g->cut.size[CVL_CHANNELS], size = (int64_t)cvl_element_bytes(p->type);
    box b = box_at(j, task, group * p->group_out + skipped, cvl_min(g->cut.size[CVL_CHANNELS], p->group_out - skipped));
    b.workspace = cvl_at(j->call->workspace, worker * (int64_t)g->worker_bytes);
    char *sums = b.workspace + g->sums_at;
    memset(sums, 0, (size_t)(b.items * b.item_stride * size) + CVL_ALIGNMENT);

    const void *w = g->borrows ? cvl_borrowed_weights(j->call) : NULL;
    const int64_t each = g->depth_blocks * g->tap_blocks, first = (group * g->channel_blocks + channel_block) * each;
    cvl_gemm gemm = {.a = b.workspace + g->inputs_at,
                     .c = b.workspace + g->products_at,
                     .a_row = g->inputs.pixel * g->reals,
                     .a_step = g->inputs.channel,
                     .b_step = g->pitch * g->reals};
    for (int64_t index = first; index < first + each && b.strips.count > 0; index++) {
        const block weights = block_at(j, index, w);
        gemm.b = w ? b.workspace : cvl_at(j->call->packed, index * (int64_t)g->block_bytes);
        if (w)
            copy_block(j, &weights, b.workspace);
        cvl_prefetch_list fetches = {0};
        if (w && index + 1 < block_count(p, g) && cvl_has_distant_weights(p)) {
            const block next = block_at(j, index + 1, w);
            fetches = cvl_list_weights(p, &next.copy, cvl_at(b.workspace, (int64_t)g->fetches_at));
        }
        add_block(j, &b, &weights, gemm, &fetches);
    }
    const cvl_destination to = cvl_destination_at(p, j->call, 0);
    for (int64_t i = 0; i < b.items; i++, b.outputs.item++)
        cvl_finish_tile(p, &b.outputs, sums + (i * b.item_stride + b.outputs_at) * size, &to);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const job j = {&instance->problem, geometry_of(&instance->problem, &instance->choice.parameters), call};
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_box, &j);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_scatter = {.name = "direct_scatter",
                                          .revision = 1,
                                          .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH | CVL_NEEDS_STUFFING,
                                          .parameter_names = {"box_bytes", "borrows"},
                                          .candidates = candidates,
                                          .estimate = estimate,
                                          .pack = pack,
                                          .packed_layout = packed_layout,
                                          .run = run};

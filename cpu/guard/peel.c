/* Gathers blocks that did not pass, sends their bands through the algorithm, and finishes them. */
#include "cpu/guard/peel.h"

#include "cpu/guard/peeler.h"

#include <assert.h>
#include <math.h>
#include <string.h>

enum {
    LAST = CVL_AXES - 1,
    LINE_REALS = 16,
    PADDED_ROW = 48,        /* rows this long are padded to whole vectors, which algorithms load faster */
    OVERREAD_BYTES = 4 * 64 /* of the direct kernel */
};

/* A band that is in a slot. */
typedef struct slotted_band {
    cvl_peeled_block *block;
    int band;
    bool as_gathered; /* it is all of the block, unscaled */
    bool starts_sums; /* there are none yet, so its results can go in their place */
} slotted_band;

static int64_t pitch_of(int64_t count) { return count >= PADDED_ROW ? cvl_round_up(count, LINE_REALS) : count; }

static cvl_peel_layout layout_of(const cvl_problem *p, const cvl_guard_shape *shape) {
    size_t real_bytes = cvl_real_bytes(p->type);
    double reals = (double)shape->inputs[0] * (double)shape->inputs[1] * (double)pitch_of(shape->inputs[LAST]) *
                   (cvl_is_complex(p->type) ? 2 : 1);
    /* An odd number of lines spreads the channels over the cache's sets. */
    cvl_peel_layout l = {.channel_stride =
                             (int64_t)((cvl_bytes(reals, sizeof(float)) | CVL_ALIGNMENT) / sizeof(float))};
    l.words = cvl_mask_words(l.channel_stride);
    l.direct_bytes = cvl_direct_bytes(p, shape);
    double groups = (double)shape->groups, slots = (double)shape->slots, channel = groups * (double)l.channel_stride;
    l.groups_at = cvl_reserve(&l.slot_bytes, groups, sizeof(cvl_peeled_group));
    l.x_at = cvl_reserve(&l.slot_bytes, channel * (double)p->group_in, real_bytes);
    l.sums_at = cvl_reserve(&l.slot_bytes, channel * (double)shape->group_outputs, real_bytes);
    l.masks_at = cvl_reserve(&l.slot_bytes, groups * (CVL_MOST_BANDS + 1) * (double)l.words, sizeof(uint64_t));
    l.band_at = cvl_reserve(&l.bytes, channel * (double)cvl_max(p->group_in, shape->group_outputs), real_bytes);
    l.members_at = cvl_reserve(&l.bytes, 2 * (double)l.words + CVL_MASK_SLACK, sizeof(uint64_t));
    l.direct_at = cvl_reserve(&l.bytes, 1, l.direct_bytes);
    l.blocks_at = cvl_reserve(&l.bytes, slots, sizeof(cvl_peeled_block));
    l.slotted_at = cvl_reserve(&l.bytes, slots, sizeof(slotted_band));
    l.slots_at = cvl_reserve(&l.bytes, slots, l.slot_bytes);
    l.bytes += OVERREAD_BYTES;
    return l;
}

cvl_guard cvl_guard_of(const cvl_problem *problem, const cvl_guard_shape *shape) {
    cvl_guard guard = {.shape = *shape,
                       .scans = cvl_scan_kernels_for(problem->type),
                       .bands = cvl_band_kernels_for(problem->type),
                       .worker_bytes = layout_of(problem, shape).bytes};
    guard.plain_at = cvl_bytes(1, sizeof(cvl_guard_weights) + (size_t)cvl_out_channels(problem) * sizeof(double));
    guard.packed_bytes = guard.plain_at + cvl_plain_weight_bytes(problem);
    return guard;
}

/* The slab holds both what the transform reads and the outputs' windows. These differ where a transform wraps. */
static void shape_block(const cvl_peeler *p, const cvl_block *block, cvl_peeled_block *b) {
    const cvl_tile *in = &block->input, *out = &block->output;
    *b = (cvl_peeled_block){
        .block = block, .inputs = *in, .outputs = *out, .groups = in->channels / p->problem->group_in};
    int64_t parts = cvl_is_complex(p->problem->type) ? 2 : 1, stride = 1;
    for (int a = LAST; a >= 0; a--) {
        const cvl_axis *axis = &p->problem->axis[a];
        int64_t step = axis->dilation, advance = cvl_ceil_div(out->step[a] * axis->stride, step);
        int64_t start = out->first[a] * axis->stride - axis->before, first = cvl_min(start, in->first[a]);
        int64_t lead = (start - first) / step, last_output = lead + (out->count[a] - 1) * advance;
        b->inputs.first[a] = first;
        b->inputs.count[a] = cvl_max(last_output + axis->taps, (in->first[a] - first) / step + in->count[a]);
        assert(b->inputs.count[a] <= p->guard->shape.inputs[a]);
        b->advance[a] = advance;
        b->inputs.stride[a] = stride;
        b->outputs.stride[a] = stride * advance;
        b->stamp.taps[a] = axis->taps;
        b->stamp.stride[a] = stride * parts;
        b->first_sum += lead * stride * parts;
        b->stamp.last_output += last_output * stride * parts;
        stride *= a == LAST ? pitch_of(b->inputs.count[a]) : b->inputs.count[a];
    }
    b->inputs.channel_stride = b->outputs.channel_stride = p->layout.channel_stride / parts;
    b->words = cvl_mask_words(stride * parts);
}

static void set_bits(uint64_t *mask, int64_t first, int64_t count) {
    for (int64_t some; count > 0; first += some, count -= some) {
        some = cvl_min(count, 64 - (first & 63));
        mask[first >> 6] |= UINT64_MAX >> (64 - some) << (first & 63);
    }
}

static void mark_outputs(const cvl_peeled_block *b, uint64_t *mask) {
    const cvl_tile *out = &b->outputs;
    int64_t parts = b->stamp.stride[LAST], run = out->stride[LAST] == 1 ? out->count[LAST] : 1;
    memset(mask, 0, (size_t)b->words * sizeof *mask);
    for (int64_t i = 0; i < out->count[0]; i++)
        for (int64_t j = 0; j < out->count[1]; j++)
            for (int64_t k = 0; k < out->count[LAST]; k += run)
                set_bits(mask, b->first_sum + (i * out->stride[0] + j * out->stride[1] + k * out->stride[LAST]) * parts,
                         run * parts);
}

/* Returns the reals in a channel. The ends of the rows and of the channels are zeros. */
static int64_t gather(const cvl_peeler *p, const cvl_peeled_block *b, char *x) {
    const cvl_tile *in = &b->inputs;
    int64_t size = (int64_t)cvl_element_bytes(p->problem->type), rows = in->count[0] * in->count[1];
    int64_t reals = cvl_round_up(rows * b->stamp.stride[1], LINE_REALS), used = rows * in->stride[1] * size;
    int64_t padding = in->stride[1] - in->count[LAST], tail = reals * (int64_t)cvl_real_bytes(p->problem->type) - used;
    cvl_tile_kernels_for(p->problem->type)->gather(p->problem, in, p->call->x, x);
    for (int64_t c = 0; c < in->channels && padding + tail > 0; c++, x += in->channel_stride * size) {
        for (int64_t row = 1; row <= rows && padding > 0; row++)
            memset(x + (row * in->stride[1] - padding) * size, 0, (size_t)(padding * size));
        memset(x + used, 0, (size_t)tail);
    }
    return reals;
}

static void open_block(const cvl_peeler *p, const cvl_block *block, const double *tops, char *slot,
                       cvl_peeled_block *b) {
    const cvl_problem *problem = p->problem;
    const cvl_peel_layout *l = &p->layout;
    const cvl_guard_weights *weights = cvl_guard_weights_of(p->call);
    shape_block(p, block, b);
    b->group = cvl_at(slot, (int64_t)l->groups_at);
    b->floor_factor = cvl_floor_factor(p->guard, problem, p->call, &b->inputs);
    int64_t reals = gather(p, b, slot + l->x_at), outputs = block->output.channels / b->groups;
    int64_t channel_bytes = l->channel_stride * (int64_t)cvl_real_bytes(problem->type);
    for (int64_t i = 0; i < b->groups; i++) {
        cvl_peeled_group *g = &b->group[i];
        *g = (cvl_peeled_group){
            .x = {slot + l->x_at + i * problem->group_in * channel_bytes, problem->group_in, l->channel_stride, reals},
            .sums = {slot + l->sums_at + i * outputs * channel_bytes, outputs, l->channel_stride, reals},
            .top = tops[i],
            .first_output = block->output.first_channel + i * outputs,
            .pending = (uint64_t *)cvl_at(slot, (int64_t)l->masks_at) + i * (CVL_MOST_BANDS + 1) * l->words};
        mark_outputs(b, g->pending);
        if (!isfinite(g->top))
            cvl_peel_non_finite(p, b, g);
        b->is_finished |= g->top > weights->plain_above;
    }
    if (b->is_finished)
        cvl_direct_tile(problem, &block->output, cvl_guard_plain(p->guard, p->call), p->call);
}

/* A power of two that brings a band to the middle of the range, if it is near an end. */
static double scale_of(const cvl_peeler *p, double top) {
    const cvl_guard_weights *weights = cvl_guard_weights_of(p->call);
    if (top >= weights->lowest && top <= weights->highest)
        return 1;
    int most = cvl_is_double(p->problem->type) ? 1022 : 126;
    return ldexp(1, (int)cvl_clamp(weights->exponent - ilogb(top), -most, most));
}

static cvl_band_job band_job(const cvl_peeler *p, slotted_band e) {
    const cvl_peeled_block *b = e.block;
    cvl_band_job job = {*p->problem, *p->call, *b->block, b->block};
    job.problem.epilogue = CVL_IDENTITY_EPILOGUE;
    job.problem.x_channel_stride = job.problem.y_channel_stride = b->inputs.channel_stride;
    job.call.x = e.as_gathered ? b->group->x.data : p->memory + p->layout.band_at;
    job.call.y = cvl_at(e.starts_sums ? b->group->sums.data : p->memory + p->layout.band_at,
                        b->first_sum * (int64_t)cvl_real_bytes(p->problem->type));
    job.call.bias = NULL;
    cvl_tile *in = &job.block.input, *out = &job.block.output;
    in->item = in->first_channel = out->item = out->first_channel = 0;
    for (int a = 0; a < CVL_AXES; a++) {
        job.problem.axis[a] = (cvl_axis){.n = a == LAST ? b->inputs.stride[1] : b->inputs.count[a],
                                         .out = out->count[a],
                                         .taps = b->stamp.taps[a],
                                         .stride = b->advance[a],
                                         .dilation = 1,
                                         .x_stride = b->inputs.stride[a],
                                         .y_stride = b->outputs.stride[a],
                                         .mode = CONVOLO_MODE_ZEROS};
        in->first[a] -= b->inputs.first[a]; /* they differ only without a dilation */
        out->first[a] = 0;
        in->step[a] = out->step[a] = 1;
    }
    if (b->advance[LAST] == 1 && b->first_sum == 0)
        job.problem.axis[LAST].out = b->inputs.stride[1];
    return job;
}

/* Samples far below the round-off are left out, since scaling could make them subnormal and slow. A group that has
   fewer bands gives zeros. */
static void extract_band(const cvl_peeler *p, slotted_band e) {
    double negligible = cvl_is_double(p->problem->type) ? 0x1p-80 : 0x1p-40;
    char *to = p->memory + p->layout.band_at;
    for (const cvl_peeled_group *g = e.block->group; g < e.block->group + e.block->groups; g++) {
        double top = e.band < g->bands ? g->band_tops[e.band] : 0;
        p->guard->bands->extract(&g->x, &(cvl_band){CVL_FINITE, top * negligible, top}, top > 0 ? scale_of(p, top) : 0,
                                 to);
        to += g->x.channels * g->x.stride * (int64_t)cvl_real_bytes(p->problem->type);
    }
}

static void merge_band(const cvl_peeler *p, slotted_band e) {
    const char *results = p->memory + p->layout.band_at;
    for (cvl_peeled_group *g = e.block->group; g < e.block->group + e.block->groups; g++) {
        if (e.band < g->bands) {
            const uint64_t *mask = cvl_band_mask(e.block, g, e.band);
            const double *floors = cvl_guard_weights_of(p->call)->floors + g->first_output;
            double scale = scale_of(p, g->band_tops[e.band]),
                   top = g->band_tops[e.band] * scale * e.block->floor_factor;
            if (e.starts_sums)
                p->guard->bands->keep(&g->sums, mask, 1 / scale, floors, top);
            else
                p->guard->bands->merge(cvl_sums_of(p, g), results, mask, 1 / scale, floors, top);
            g->has_sums = true;
        }
        results += g->sums.channels * g->sums.stride * (int64_t)cvl_real_bytes(p->problem->type);
    }
}

static void empty_slots(const cvl_peeler *p, const cvl_band_engine *engine, const slotted_band *slotted,
                        int64_t count) {
    if (count > 0 && engine->multiply)
        engine->multiply(engine->state, count);
    for (int64_t slot = 0; slot < count; slot++) {
        cvl_band_job job = band_job(p, slotted[slot]);
        engine->deliver(engine->state, slot, &job);
        merge_band(p, slotted[slot]);
    }
}

/* Returns whether another round is needed. */
static bool run_round(const cvl_peeler *p, const cvl_band_engine *engine, cvl_peeled_block *blocks, int64_t count) {
    slotted_band *slotted = cvl_at(p->memory, (int64_t)p->layout.slotted_at);
    int64_t used = 0;
    bool more = false;
    for (cvl_peeled_block *b = blocks; b < blocks + count; b++) {
        int bands = 0;
        bool whole = true, has_sums = false;
        for (cvl_peeled_group *g = b->group; g < b->group + b->groups && !b->is_finished; g++) {
            cvl_plan_bands(p, b, g);
            bands = (int)cvl_max(bands, g->bands);
            more |= g->top > 0;
            whole = whole && g->bands > 0 && !g->has_run && !g->holds_more && scale_of(p, g->band_tops[0]) == 1;
            has_sums |= g->has_sums;
            g->has_run = true;
        }
        for (int band = 0; band < bands; band++) {
            slotted[used] = (slotted_band){b, band, whole && band == 0, !has_sums && band == 0};
            if (!slotted[used].as_gathered)
                extract_band(p, slotted[used]);
            if (engine->load) {
                cvl_band_job job = band_job(p, slotted[used]);
                engine->load(engine->state, used, &job);
            }
            if (++used == p->guard->shape.slots) {
                empty_slots(p, engine, slotted, used);
                used = 0;
            }
        }
    }
    empty_slots(p, engine, slotted, used);
    return more;
}

static void finish_block(const cvl_peeler *p, const cvl_peeled_block *b) {
    for (cvl_peeled_group *g = b->group; g < b->group + b->groups; g++)
        cvl_sums_of(p, g);
    const void *sums = cvl_at(b->group->sums.data, b->first_sum * (int64_t)cvl_real_bytes(p->problem->type));
    cvl_tile_kernels_for(p->problem->type)->finish(p->problem, &b->outputs, sums, p->call->bias, p->call->y);
}

void cvl_peel(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call, const cvl_band_engine *engine,
              const cvl_block *blocks, const double *tops, int64_t count, void *memory) {
    assert(count <= guard->shape.slots);
    const cvl_peeler p = {guard, problem, call, layout_of(problem, &guard->shape), memory};
    cvl_peeled_block *opened = cvl_at(memory, (int64_t)p.layout.blocks_at);
    for (int64_t i = 0; i < count; i++)
        open_block(&p, &blocks[i], tops + i * guard->shape.groups,
                   p.memory + p.layout.slots_at + i * (int64_t)p.layout.slot_bytes, &opened[i]);
    while (run_round(&p, engine, opened, count)) {
    }
    for (const cvl_peeled_block *b = opened; b < opened + count; b++)
        if (!b->is_finished)
            finish_block(&p, b);
}

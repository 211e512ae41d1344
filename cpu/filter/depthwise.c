/* direct_depthwise: filters of single channels, with the vector lanes across the channels. A line is one pixel, and the
   slide kernel runs along the last axis. Channels-last arrays are read and written in place, borders included; other
   layouts, complex types and channel multipliers are staged. */
#include "core/memory.h"
#include "cpu/filter/algorithms.h"
#include "cpu/filter/cost.h"
#include "kernels/filter/slide.h"
#include "kernels/filter/staging.h"

#include <math.h>

enum { HEIGHT, BAND, PREFETCH, LONG_SWEEP };

enum {
    /* A tile's sides. Larger ones repeat less of the set-up and the halo, and need more of the cache. */
    TILE_PIXELS = 128,
    IN_PLACE_BYTES = 4096, /* of a pixel */
    STAGED_BYTES = CVL_CACHE_LINE,
    MIN_CHANNELS = 3
};

typedef struct depthwise {
    cvl_split split[CVL_AXES];
    int64_t channels, channel_tiles, tasks; /* of the output */
    int64_t parts, lanes, lines;
    int64_t pixel_reals; /* of a tile's channels, in whole vectors */
    bool in_place, buffers_sums, prefetches, is_stencil, long_sweep;
    size_t table_at, offsets_at, staged_at, sums_at, worker_bytes;
    cvl_filter_passes passes;
    const void *zeros;
} depthwise;

typedef struct depthwise_tile {
    const cvl_problem *problem;
    const depthwise *layout;
    const cvl_call *call;
    void *workspace;
    int64_t item, first_channel, channels;
    cvl_stretch stretch[CVL_AXES];
} depthwise_tile;

static bool reads_in_place(const cvl_problem *p) {
    return !cvl_is_complex(p->type) && p->group_out == 1 && p->x_channel_stride == 1 && p->groups >= cvl_lanes(p->type);
}

static void place_buffers(depthwise *d, const cvl_problem *problem) {
    size_t real_bytes = cvl_real_bytes(problem->type), *total = &d->worker_bytes;
    double lines = (double)d->lines, pixel = (double)d->pixel_reals;
    int64_t offsets = cvl_split_lines(&d->split[0]) + cvl_split_lines(&d->split[1]) + cvl_split_lines(&d->split[2]);
    d->table_at = cvl_reserve(total, lines, sizeof(void *));
    if (d->in_place)
        d->offsets_at = cvl_reserve(total, (double)offsets, sizeof(int64_t));
    else
        d->staged_at = cvl_reserve(total, lines * pixel * (double)d->parts, real_bytes);
    if (d->buffers_sums)
        d->sums_at = cvl_reserve(total, (double)(d->split[1].tile * d->split[2].tile) * pixel, real_bytes);
}

static depthwise layout_of(const cvl_problem *problem, const cvl_choice *choice) {
    const int32_t *parameter = choice->parameters.value;
    const cvl_axis *axis = problem->axis;
    depthwise d = {.parts = cvl_is_complex(problem->type) ? 2 : 1,
                   .lanes = cvl_lanes(problem->type),
                   .in_place = reads_in_place(problem),
                   .buffers_sums = problem->y_channel_stride != 1,
                   .long_sweep = parameter[LONG_SWEEP]};
    d.split[0] = cvl_split_axis(&axis[0], 1, 0);
    d.split[1] = cvl_split_axis(&axis[1], parameter[BAND], 0);
    int64_t pixels = axis[1].out == 1 ? (int64_t)parameter[BAND] * parameter[HEIGHT] : TILE_PIXELS;
    d.split[2] = cvl_split_axis(&axis[2], axis[2].out <= 2 * pixels && axis[1].out > 1 ? axis[2].out : pixels,
                                parameter[HEIGHT]);
    int64_t pixel_bytes = d.in_place && !d.buffers_sums ? IN_PLACE_BYTES : STAGED_BYTES;
    d.channels = cvl_min(cvl_out_channels(problem), pixel_bytes / (int64_t)cvl_element_bytes(problem->type));
    d.channel_tiles = cvl_ceil_div(cvl_out_channels(problem), d.channels);
    d.pixel_reals = cvl_round_up(d.channels * d.parts, d.lanes);
    if (problem->group_out > 1) /* repeat_channels works on whole cache lines */
        d.pixel_reals = STAGED_BYTES / (int64_t)cvl_real_bytes(problem->type);
    d.lines = cvl_split_lines(&d.split[0]) * cvl_split_lines(&d.split[1]) * cvl_split_lines(&d.split[2]);
    d.tasks = problem->batch * d.channel_tiles * d.split[0].tiles * d.split[1].tiles * d.split[2].tiles;
    d.prefetches = parameter[PREFETCH] && d.channel_tiles == 1 && (d.split[2].tiles == 1 || d.split[1].tile == 1) &&
                   d.split[1].output_step == 1 && d.split[2].output_step == 1;
    place_buffers(&d, problem);
    return d;
}

static cvl_filter_pass_layout passes_of(const depthwise *d) {
    int64_t row = cvl_split_lines(&d->split[2]), plane = row * cvl_split_lines(&d->split[1]);
    return (cvl_filter_pass_layout){
        .map = {cvl_split_map(&d->split[0], plane), cvl_split_map(&d->split[1], row), cvl_split_map(&d->split[2], 1)},
        .running_axis = 2,
        .max_taps = CVL_SLIDE_TAPS,
        .imaginary_offset = d->lines * d->pixel_reals};
}

static cvl_slide_tile register_tile_of(const depthwise *d, bool straddles) {
    return cvl_slide_tile_of(d->split[2].height, d->pixel_reals / d->lanes, true, straddles);
}

static bool suits_long_sweeps(const cvl_problem *problem, int height) {
    depthwise d = layout_of(problem, &(cvl_choice){.parameters = {{height, 1}}, .threads = 1});
    cvl_filter_pass_layout passes = passes_of(&d);
    return problem->axis[2].out >= 2 * (int64_t)height && cvl_suits_stencil(problem, &passes);
}

static const char *candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    const char *refusal = cvl_filter_refusal(problem);
    if (refusal)
        return refusal;
    if (cvl_out_channels(problem) < MIN_CHANNELS)
        return "there are too few channels to fill a vector";
    bool in_place = reads_in_place(problem) && problem->y_channel_stride == 1;
    bool may_prefetch = in_place && cvl_bytes_of_arrays(problem) > (double)cvl_this_machine()->l2_bytes;
    int heights[CVL_SLIDE_HEIGHTS];
    int count = cvl_choose_heights(&problem->axis[2], heights);
    bool may_sweep = suits_long_sweeps(problem, heights[count - 1]);
    for (int band = 1; band <= 16; band *= in_place ? 2 : 4) {
        int32_t rows = problem->axis[1].out > 1 ? (int32_t)cvl_min(band, problem->axis[1].out) : band;
        for (int prefetch = 0; prefetch <= may_prefetch; prefetch++) {
            for (int i = 0; i < count; i++)
                cvl_offer(list, (cvl_parameters){{heights[i], rows, prefetch}});
            if (may_sweep)
                cvl_offer(list, (cvl_parameters){{heights[count - 1], rows, prefetch, true}});
        }
    }
    return NULL;
}

static void estimate_depthwise(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                               cvl_estimate *estimate) {
    (void)constraints;
    depthwise d = layout_of(problem, choice);
    cvl_filter_pass_layout layout = passes_of(&d);
    const cvl_split *row = &d.split[2];
    int64_t taps = cvl_taps(problem) * d.parts, passes = cvl_count_passes(problem, &layout);
    double pixel_vectors = (double)cvl_ceil_div(cvl_out_channels(problem) * d.parts, d.lanes), tasks = (double)d.tasks;
    double rows = (double)problem->batch * (double)problem->axis[0].out * (double)problem->axis[1].out;
    int64_t row_pixels =
        cvl_slide_cover(cvl_ceil_div(problem->axis[2].out, row->output_step), row->height) * row->output_step;
    double vectors = rows * (double)row_pixels * pixel_vectors, lines = tasks * (double)d.lines;
    if (cvl_suits_stencil(problem, &layout)) {
        double sweep = d.long_sweep ? (double)row->tile : row->height * 32. / cvl_this_machine()->vector_registers;
        cvl_add_stencil_cost(estimate, vectors, passes, fmin(sweep, (double)row->tile));
    } else {
        const cvl_slide_tile tile = register_tile_of(&d, d.in_place && problem->groups % d.lanes != 0);
        cvl_add_slide_cost(estimate, vectors, taps, passes, &tile);
    }
    double line_share =
        fmax(1 / register_tile_of(&d, false).vectors, (double)cvl_this_machine()->vector_bytes / CVL_CACHE_LINE);
    int64_t reach = (d.long_sweep ? row->tile : row->height) * row->phases + problem->axis[2].taps - 1;
    if (d.in_place)
        cvl_add_crowding_cost(estimate, vectors * line_share * ((double)passes + (double)(taps - passes) / row->height),
                              reach * (problem->axis[1].taps + 1),
                              problem->axis[2].x_stride * (int64_t)cvl_element_bytes(problem->type));
    if (d.in_place)
        cvl_add_spilling_cost(estimate, problem, d.tasks, d.prefetches);
    estimate->run.of[CVL_CALL_STEPS] += 280 * tasks + 0.4 * lines;
    estimate->run.of[CVL_RELOADS] +=
        0.5 * lines * (double)cvl_bytes((double)d.pixel_reals, cvl_real_bytes(problem->type)) / CVL_CACHE_LINE;
    /* Transposing spaced samples moves those between them too. */
    const bool x_last = problem->x_channel_stride == 1;
    if (!d.in_place)
        cvl_count_moved_reals(&estimate->run, problem->type,
                              lines * (double)d.pixel_reals * (x_last || row->line_step == 1 ? 1 : 2.5),
                              cvl_vector_move(x_last, false));
    if (d.buffers_sums)
        cvl_count_moved_vectors(&estimate->run, problem->type, vectors,
                                cvl_vector_move(problem->y_channel_stride == 1, false));
    estimate->run.of[CVL_CALL_STEPS] += (d.in_place ? 0 : lines) + (d.buffers_sums ? vectors : 0);
    cvl_count_arrays(estimate, problem, d.prefetches ? CVL_ARRAYS_STREAMED : CVL_ARRAYS_AWAITED);
    /* In place it takes a few vectors from each pixel in turn, which the processor's own prefetchers do not follow. */
    if (d.in_place)
        estimate->run.of[CVL_AWAITED_BYTES] *=
            1 + cvl_distant_share(problem) * fmin(log2(pixel_vectors), 3) * (d.long_sweep ? 1 : 0.8);
    /* Where windows leave pixels out, only prefetches fetch those, and compete with the loads. */
    const double gaps = fmax((double)problem->axis[2].stride / (double)problem->axis[2].taps, 1);
    estimate->run.of[CVL_STREAMED_BYTES] *= gaps;
    estimate->run.of[CVL_AWAITED_BYTES] /= d.in_place ? gaps : 1;

    double weights = pixel_vectors * (double)d.lanes * (double)taps;
    estimate->pack.of[CVL_LOOP_STEPS] = CVL_FILTER_PACK_STEPS * weights;
    estimate->tasks = d.tasks;
    estimate->workspace_bytes = cvl_bytes(choice->threads, d.worker_bytes);
    estimate->packed_bytes = cvl_bytes(weights, cvl_real_bytes(problem->type));
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *problem = &instance->problem;
    depthwise layout = layout_of(problem, &instance->choice);
    cvl_filter_pass_layout passes = passes_of(&layout);
    size_t bytes = cvl_bytes(1, sizeof layout + cvl_passes_bytes(cvl_count_passes(problem, &passes)));
    /* A last, partial vector starts before its tile's first channel. */
    size_t zeros_at = bytes + CVL_ALIGNMENT;
    depthwise *d = cvl_allocate_zeroed(zeros_at + cvl_bytes((double)layout.pixel_reals, cvl_real_bytes(problem->type)));
    if (!d)
        return CONVOLO_OUT_OF_MEMORY;
    void *memory = d + 1;
    *d = layout;
    d->passes = cvl_list_passes(problem, &passes, &memory);
    d->is_stencil = cvl_suits_stencil(problem, &passes);
    d->zeros = cvl_at(d, (int64_t)zeros_at);
    instance->state = d;
    return CONVOLO_OK;
}

static uint64_t packed_layout(const cvl_instance *instance) {
    const depthwise *d = instance->state;
    return CVL_DIGEST(d->in_place, cvl_digest_passes(&d->passes));
}

/* Packed weights are (vector of channels, tap, lane). Both lanes of a complex channel hold the same weight. */
static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const depthwise *d = instance->state;
    int64_t real_bytes = (int64_t)cvl_real_bytes(problem->type), reals = cvl_out_channels(problem) * d->parts;
    for (int64_t first = 0; first < reals; first += d->lanes) {
        int64_t start = d->in_place ? cvl_min(first, reals - d->lanes) : first;
        for (int64_t lane = 0; lane < d->lanes; lane++) {
            int64_t channel = cvl_min(start + lane, reals - 1) / d->parts;
            cvl_pack_passes(problem, &d->passes,
                            cvl_at(call->w, channel * problem->w_out_stride * d->parts * real_bytes),
                            cvl_at(call->packed, (first * d->passes.weights + lane) * real_bytes), d->lanes);
        }
    }
    return CONVOLO_OK;
}

/* Rows of zeros are marked by NULL, which makes the slide kernel skip their passes. */
static void point_into_x(const depthwise_tile *tile, const void **table) {
    const cvl_problem *p = tile->problem;
    const depthwise *d = tile->layout;
    const cvl_row_kernels *rows = cvl_row_kernels_for(p->type);
    const cvl_array array = cvl_array_x(p, tile->call->x);
    int64_t count[CVL_AXES], *offsets[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        count[a] = cvl_split_lines(&d->split[a]);
        offsets[a] = a ? offsets[a - 1] + count[a - 1] : cvl_at(tile->workspace, (int64_t)d->offsets_at);
        cvl_line_offsets(p, a, &d->split[a], &tile->stretch[a], offsets[a]);
    }
    const void *x = cvl_array_at(&array, tile->item, tile->first_channel, CVL_ORIGIN);
    for (int64_t z = 0; z < count[0]; z++)
        for (int64_t y = 0; y < count[1]; y++, table += count[2]) {
            if (offsets[0][z] != CVL_ZERO_LINE && offsets[1][y] != CVL_ZERO_LINE)
                rows->point_lines(table, count[2], cvl_at(x, offsets[0][z] + offsets[1][y]), offsets[2], d->zeros);
            else
                for (int64_t i = 0; i < count[2]; i++)
                    table[i] = d->is_stencil ? d->zeros : NULL;
        }
}

/* Spreads each pixel's input channels over the lanes of their outputs. */
static void repeat_channels(const depthwise_tile *tile, void *staged) {
    const depthwise *d = tile->layout;
    int64_t multiplier = tile->problem->group_out, skipped = tile->first_channel % multiplier;
    int32_t source[CVL_CACHE_LINE / sizeof(float)];
    for (int64_t i = 0; i < d->pixel_reals; i++)
        source[i] =
            (int32_t)((cvl_min(i / d->parts, tile->channels - 1) + skipped) / multiplier * d->parts + i % d->parts);
    cvl_staging_kernels_for(tile->problem->type)->permute_lines(staged, d->lines, source);
}

static void stage(const depthwise_tile *tile, const void **table) {
    const cvl_problem *p = tile->problem;
    const depthwise *d = tile->layout;
    const cvl_staging_kernels *staging = cvl_staging_kernels_for(p->type);
    void *staged = cvl_at(tile->workspace, (int64_t)d->staged_at);
    int64_t pixel_bytes = d->pixel_reals * (int64_t)cvl_real_bytes(p->type),
            first_channel = tile->first_channel / p->group_out;
    cvl_filter_pass_layout layout = passes_of(d);
    cvl_tile box = {.item = tile->item,
                    .first_channel = first_channel,
                    .channels = (tile->first_channel + tile->channels - 1) / p->group_out - first_channel + 1,
                    .channel_stride = 1};
    staging->clear_ends(staged, d->lines, d->pixel_reals, tile->channels * d->parts, d->pixel_reals);
    for (int64_t phases = 0; phases < d->split[0].phases * d->split[1].phases * d->split[2].phases; phases++) {
        int64_t digits = phases, line = 0;
        for (int a = 0; a < CVL_AXES; a++) {
            int64_t phase = cvl_next_digit(&digits, d->split[a].phases);
            box.first[a] = tile->stretch[a].position + phase * p->axis[a].dilation;
            box.step[a] = d->split[a].line_step;
            box.count[a] = tile->stretch[a].lines;
            box.stride[a] = layout.map[a].tap_step * d->pixel_reals / d->parts;
            line += phase * layout.map[a].phase_step;
        }
        cvl_tile_kernels_for(p->type)->gather(p, &box, tile->call->x, cvl_at(staged, line * pixel_bytes));
    }
    if (p->group_out > 1)
        repeat_channels(tile, staged);
    if (d->parts == 2)
        staging->times_i(staged, d->lines * d->pixel_reals, cvl_at(staged, d->lines * pixel_bytes));
    for (int64_t line = 0; line < d->lines; line++)
        table[line] = cvl_at(staged, line * pixel_bytes);
}

static void aim_prefetch(const depthwise_tile *tile, cvl_prefetch_range ahead[2]) {
    const cvl_problem *p = tile->problem;
    const depthwise *d = tile->layout;
    int64_t last[CVL_AXES], pixels = tile->stretch[1].outputs * tile->stretch[2].outputs;
    for (int a = 0; a < CVL_AXES; a++)
        last[a] = tile->stretch[a].first + tile->stretch[a].outputs - 1;
    int64_t vectors = d->pixel_reals / d->lanes;
    int64_t tiles = pixels / d->split[2].height * (int64_t)((double)vectors / register_tile_of(d, false).vectors);
    cvl_aim_past_tile(p, tile->call->x, tile->call->y, tile->item, p->groups - 1, last, pixels * p->groups,
                      tiles * cvl_slide_bursts(d->passes.count, cvl_this_machine()->vector_registers), ahead);
}

static void filter_tile(const depthwise_tile *tile, const void *const *table) {
    const cvl_problem *p = tile->problem;
    const depthwise *d = tile->layout;
    const cvl_call *call = tile->call;
    int64_t element_bytes = (int64_t)cvl_element_bytes(p->type);
    cvl_slide_job job = {.filter = cvl_job_of(&d->passes),
                         .height = d->split[2].height,
                         .outputs = tile->stretch[2].outputs,
                         .lane_weights = d->passes.weights * d->lanes,
                         .ends_at_width = d->in_place,
                         .long_sweep = d->long_sweep};
    job.filter.lines = table;
    job.filter.weights = cvl_at(call->packed, tile->first_channel * d->passes.weights * element_bytes);
    job.filter.width = tile->channels * d->parts;
    job.filter.repeats = tile->stretch[1].outputs;
    job.filter.repeat_lines = cvl_split_lines(&d->split[2]);

    cvl_tile sums = {
        .item = tile->item, .first_channel = tile->first_channel, .channels = tile->channels, .channel_stride = 1};
    const cvl_array y = cvl_array_y(p, call->y);
    for (int a = 0; a < CVL_AXES; a++) {
        sums.first[a] = tile->stretch[a].first;
        sums.step[a] = d->split[a].output_step;
        sums.count[a] = tile->stretch[a].outputs;
        sums.stride[a] = (a == 2 ? 1 : job.outputs) * d->pixel_reals >> (d->parts - 1);
    }
    job.y_pitch = d->buffers_sums ? sums.stride[2] * d->parts : cvl_array_reals(&y, 2, sums.step[2]);
    job.filter.repeat_y = d->buffers_sums ? sums.stride[1] * d->parts : cvl_array_reals(&y, 1, sums.step[1]);
    if (d->buffers_sums) {
        job.filter.y = cvl_at(tile->workspace, (int64_t)d->sums_at);
    } else {
        job.filter.y = cvl_array_at(&y, sums.item, sums.first_channel, sums.first);
        job.filter.problem = p;
        job.filter.bias = call->bias ? cvl_at(call->bias, tile->first_channel * element_bytes) : NULL;
    }
    cvl_prefetch_range ahead[2];
    if (d->prefetches) {
        aim_prefetch(tile, ahead);
        job.filter.ahead = ahead;
    }
    bool fills_vectors = d->in_place ? job.filter.width >= d->lanes : job.filter.width % d->lanes == 0;
    if (d->is_stencil && fills_vectors && job.outputs >= d->passes.count - 1)
        cvl_stencil_kernels_for(p->type)->slide(&job);
    else
        cvl_slide_kernels_for(p->type)->slide(&job);
    if (d->buffers_sums)
        cvl_tile_kernels_for(p->type)->finish(p, &sums, job.filter.y, call->bias, call->y);
}

static void run_tile(const void *shared, int64_t task, int worker) {
    depthwise_tile tile = *(const depthwise_tile *)shared;
    const depthwise *d = tile.layout;
    bool channels_outermost = tile.problem->x_channel_stride != 1;
    int64_t channel_tile = channels_outermost ? 0 : cvl_next_digit(&task, d->channel_tiles);
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        tile.stretch[a] =
            cvl_split_stretch(&d->split[a], &tile.problem->axis[a], cvl_next_digit(&task, d->split[a].tiles));
        if (tile.stretch[a].outputs == 0)
            return;
    }
    if (channels_outermost)
        channel_tile = cvl_next_digit(&task, d->channel_tiles);
    tile.item = task;
    tile.first_channel = channel_tile * d->channels;
    tile.channels = cvl_min(d->channels, cvl_out_channels(tile.problem) - tile.first_channel);
    tile.workspace = cvl_at(tile.call->workspace, worker * (int64_t)d->worker_bytes);
    const void **table = cvl_at(tile.workspace, (int64_t)d->table_at);
    if (d->in_place)
        point_into_x(&tile, table);
    else
        stage(&tile, table);
    filter_tile(&tile, table);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    depthwise_tile shared = {.problem = &instance->problem, .layout = instance->state, .call = call};
    cvl_parallel_for(&call->team, shared.layout->tasks, run_tile, &shared);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_depthwise = {.name = "direct_depthwise",
                                            .operation = CONVOLO_FORWARD,
                                            .parameter_names = {"height", "band", "prefetch", "long_sweep"},
                                            .candidates = candidates,
                                            .estimate = estimate_depthwise,
                                            .create = create,
                                            .pack = pack,
                                            .packed_layout = packed_layout,
                                            .run = run};

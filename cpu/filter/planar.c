/* Runs a planar filter's tiles: stages their rows or points at them in x, and hands them to the engine. */
#include "cpu/filter/planar.h"

#include "core/memory.h"
#include "kernels/filter/staging.h"

#include <string.h>

typedef struct planar_run {
    const cvl_problem *problem;
    const cvl_planar *planar;
    const cvl_planar_engine *engine;
    const cvl_call *call;
    const cvl_tile_kernels *tiles;
    const cvl_row_kernels *rows;
    const cvl_staging_kernels *staging;
    cvl_array x, y;
    int64_t real_bytes, element_bytes;
} planar_run;

typedef struct planar_tile {
    int64_t item, first_channel, channels;
    cvl_stretch depth, rows;
    void *workspace;
    cvl_prefetch_range *ahead;
} planar_tile;

/* Reals by which to shift a row that starts at this position, so that x's first sample starts a vector. */
static int64_t alignment_shift(const cvl_planar *planar, int64_t position) {
    return position < 0 ? position * planar->parts & (planar->lanes - 1) : 0;
}

static void clear_ends(const planar_run *run, const cvl_tile *box, void *to, int64_t first, int64_t end) {
    int64_t parts = run->planar->parts;
    for (int64_t c = 0; c < box->channels; c++)
        for (int64_t z = 0; z < box->count[0]; z++)
            run->staging->clear_ends(cvl_at(to, (c * box->channel_stride + z * box->stride[0]) * run->element_bytes),
                                     box->count[1], box->stride[1] * parts, first, end);
}

/* Fills each row from `shift` reals on, and zeroes the rest of the `end` reals after those. */
static void gather(const planar_run *run, const cvl_tile *box, void *to, int64_t shift, int64_t end) {
    void *shifted = cvl_at(to, shift * run->real_bytes);
    if (shift == alignment_shift(run->planar, box->first[2]) &&
        run->rows->gather_rows(run->problem, box, run->call->x, shifted, end))
        return;
    clear_ends(run, box, to, shift + box->count[2] * run->planar->parts, shift + end);
    run->tiles->gather(run->problem, box, run->call->x, shifted);
}

/* The row at which a box starts, if the box is that one row and x holds `count` dense elements of it; else NULL. */
static const void *row_within_x(const planar_run *run, const cvl_tile *box, int64_t count) {
    const cvl_axis *axis = run->problem->axis;
    if (box->count[1] != 1 || axis[2].x_stride != 1 || box->first[2] + count > axis[2].n)
        return NULL;
    for (int a = 0; a < CVL_AXES; a++)
        if (box->first[a] < 0 || box->first[a] >= axis[a].n)
            return NULL;
    return cvl_array_at(&run->x, box->item, box->first_channel, box->first);
}

/* Stages all phases of one plane's rows from a dense gather. Elements move as reals of their own size. */
static void deinterleave_plane(const planar_run *run, cvl_tile plane, void *raw, void *to) {
    const cvl_planar *planar = run->planar;
    const cvl_staging_kernels *kernels = cvl_staging_kernels_for(run->element_bytes == 4 ? CONVOLO_F32 : CONVOLO_F64);
    int64_t count = plane.count[2], to_pitch = plane.stride[1], pitch = planar->pitch / planar->parts;
    int64_t whole = cvl_round_up(count, planar->lanes / planar->parts) * planar->phases;
    plane.step[2] = 1;
    plane.count[2] = count * planar->phases;
    plane.stride[1] = pitch * planar->phases;
    const void *from = row_within_x(run, &plane, whole + planar->lanes);
    if (!from) {
        int64_t shift = alignment_shift(planar, plane.first[2]);
        gather(run, &plane, raw, shift, whole * planar->parts);
        from = cvl_at(raw, shift * run->real_bytes);
    }
    for (int64_t row = 0; row < plane.count[1]; row++)
        kernels->deinterleave(cvl_at(from, row * plane.stride[1] * run->element_bytes), planar->phases, count,
                              cvl_at(to, row * to_pitch * run->element_bytes), pitch);
}

static bool gathers_pairs(const cvl_planar *planar) { return planar->phases == 2 && planar->parts == 1; }

/* `box` is of the last axis's first phase. */
static void stage_phases(const planar_run *run, cvl_tile *box, void *workspace, void *to, int64_t shift, int64_t end) {
    const cvl_planar *planar = run->planar;
    if (!planar->deinterleaves) {
        int64_t first = box->first[2];
        for (int64_t phase = 0; phase < planar->phases; phase++, box->first[2] += run->problem->axis[2].dilation)
            gather(run, box, cvl_at(to, phase * planar->pitch * run->real_bytes), shift, end);
        box->first[2] = first;
        return;
    }
    if (gathers_pairs(planar) && run->rows->gather_two_phases(run->problem, box, run->call->x,
                                                              cvl_at(to, shift * run->real_bytes), planar->pitch, end))
        return;
    to = cvl_at(to, shift * run->real_bytes);
    for (int64_t phase = 0; phase < planar->phases; phase++)
        clear_ends(run, box, cvl_at(to, phase * planar->pitch * run->real_bytes),
                   cvl_round_up(box->count[2] * planar->parts, planar->lanes), end);
    cvl_tile plane = *box;
    plane.channels = plane.count[0] = 1;
    for (int64_t c = 0; c < box->channels; c++)
        for (int64_t z = 0; z < box->count[0]; z++) {
            plane.first_channel = box->first_channel + c;
            plane.first[0] = box->first[0] + z * box->step[0];
            deinterleave_plane(run, plane, cvl_at(workspace, (int64_t)planar->raw_at),
                               cvl_at(to, (c * box->channel_stride + z * box->stride[0]) * run->element_bytes));
        }
}

/* Returns the shift of the staged rows. */
static int64_t stage(const planar_run *run, const planar_tile *tile, int64_t first_column, int64_t columns,
                     void *staged) {
    const cvl_planar *planar = run->planar;
    const cvl_axis *axis = run->problem->axis;
    int64_t rows = tile->channels * planar->lines, row_bytes = planar->row_reals * run->real_bytes;
    int64_t used = columns * planar->parts + planar->halo, row = planar->row_reals >> (planar->parts - 1);
    int64_t read =
        planar->halo + (planar->overread ? cvl_round_up(columns * planar->parts, planar->lanes) + planar->overread
                                         : cvl_max(columns * planar->parts, planar->lanes));

    cvl_tile box = {
        .item = tile->item,
        .first_channel = tile->first_channel,
        .channels = tile->channels,
        .first = {tile->depth.position, tile->rows.position, first_column * axis[2].stride - axis[2].before},
        .step = {planar->depth.line_step, planar->rows.line_step, axis[2].stride},
        .count = {tile->depth.lines, tile->rows.lines, used >> (planar->parts - 1)},
        .channel_stride = planar->lines * row,
        .stride = {cvl_split_lines(&planar->rows) * row, row, 1}};
    int64_t shift = !planar->deinterleaves  ? alignment_shift(planar, box.first[2])
                    : gathers_pairs(planar) ? alignment_shift(planar, cvl_floor_div(box.first[2], 2))
                                            : 0;
    for (int64_t z = 0; z < planar->depth.phases; z++)
        for (int64_t y = 0; y < planar->rows.phases; y++) {
            box.first[0] = tile->depth.position + z * axis[0].dilation;
            box.first[1] = tile->rows.position + y * axis[1].dilation;
            int64_t line = z * planar->depth.span * cvl_split_lines(&planar->rows) + y * planar->rows.span;
            stage_phases(run, &box, tile->workspace, cvl_at(staged, line * row_bytes), shift, read);
        }

    int64_t half = planar->phases * planar->pitch;
    for (int64_t r = 0; planar->parts == 2 && r < rows; r++)
        run->staging->times_i(cvl_at(staged, r * row_bytes), half - planar->pitch + shift + read,
                              cvl_at(staged, r * row_bytes + half * run->real_bytes));
    return shift;
}

/* Fills the table with one channel's rows in x, from this position on. */
static void point_into_x(const planar_run *run, const planar_tile *tile, int64_t channel, int64_t position) {
    const cvl_planar *planar = run->planar;
    const void **table = cvl_at(tile->workspace, (int64_t)planar->table_at);
    const void *zeros = cvl_at(tile->workspace, (int64_t)planar->zeros_at);
    const int64_t *planes = cvl_at(tile->workspace, (int64_t)planar->offsets_at);
    int64_t plane_count = cvl_split_lines(&planar->depth), row_count = cvl_split_lines(&planar->rows);
    const void *x = cvl_array_at(&run->x, tile->item, channel, (int64_t[]){0, 0, position});
    for (int64_t z = 0; z < plane_count; z++, table += row_count) {
        if (planes[z] != CVL_ZERO_LINE)
            run->rows->point_lines(table, row_count, cvl_at(x, planes[z]), planes + plane_count, zeros);
        else
            for (int64_t row = 0; row < row_count; row++)
                table[row] = zeros;
    }
}

/* Makes ready what point_into_x needs for all of a tile's channels. */
static void map_rows(const planar_run *run, const planar_tile *tile, int64_t columns) {
    const cvl_planar *planar = run->planar;
    int64_t *offsets = cvl_at(tile->workspace, (int64_t)planar->offsets_at), planes = cvl_split_lines(&planar->depth);
    cvl_line_offsets(run->problem, 0, &planar->depth, &tile->depth, offsets);
    cvl_line_offsets(run->problem, 1, &planar->rows, &tile->rows, offsets + planes);
    for (int64_t i = 0; i < planes + cvl_split_lines(&planar->rows); i++)
        if (offsets[i] == CVL_ZERO_LINE) {
            memset(cvl_at(tile->workspace, (int64_t)planar->zeros_at), 0,
                   (size_t)((columns + planar->halo + planar->overread) * run->real_bytes));
            return;
        }
}

static void *place_in_y(const planar_run *run, const planar_tile *tile, int64_t channel, int64_t column) {
    return cvl_array_at(&run->y, tile->item, channel, (int64_t[]){tile->depth.first, tile->rows.first, column});
}

static void filter_channel(const planar_run *run, const planar_tile *tile, int64_t channel, int64_t origin,
                           int64_t first_column, int64_t columns) {
    const cvl_problem *p = run->problem;
    const cvl_planar *planar = run->planar;
    const cvl_planar_engine *engine = run->engine;
    cvl_planar_block block = {.lines = cvl_at(tile->workspace, (int64_t)planar->table_at),
                              .origin = origin,
                              .weights = cvl_at(run->call->packed, channel * engine->channel_weights * run->real_bytes),
                              .depth = tile->depth.outputs,
                              .rows = tile->rows.outputs,
                              .width = columns * planar->parts,
                              .problem = p,
                              .bias = run->call->bias ? cvl_at(run->call->bias, channel * run->element_bytes) : NULL,
                              .y = place_in_y(run, tile, channel, first_column),
                              .y_plane = cvl_array_reals(&run->y, 0, planar->depth.output_step),
                              .y_pitch = cvl_array_reals(&run->y, 1, planar->rows.output_step),
                              .bypass_cache = planar->memory == CVL_PREFETCH_AND_BYPASS,
                              .ahead = tile->ahead};
    if (!planar->buffers_sums) {
        engine->filter(engine->state, &block);
        return;
    }
    block.problem = NULL;
    block.bias = NULL;
    block.y = cvl_at(tile->workspace, (int64_t)planar->sums_at);
    block.y_pitch = block.width;
    block.y_plane = block.rows * block.width;
    engine->filter(engine->state, &block);
    cvl_tile sums = {.item = tile->item,
                     .first_channel = channel,
                     .channels = 1,
                     .first = {tile->depth.first, tile->rows.first, first_column},
                     .step = {planar->depth.output_step, planar->rows.output_step, 1},
                     .count = {block.depth, block.rows, columns},
                     .stride = {block.rows * columns, columns, 1}};
    run->tiles->finish(p, &sums, block.y, run->call->bias, run->call->y);
}

static void filter_staged(const planar_run *run, const planar_tile *tile, int64_t first, int64_t end) {
    const cvl_planar *planar = run->planar;
    const void **table = cvl_at(tile->workspace, (int64_t)planar->table_at);
    void *staged = cvl_at(tile->workspace, (int64_t)planar->staged_at);
    int64_t multiplier = run->problem->group_out, lines = planar->lines,
            row_bytes = planar->row_reals * run->real_bytes;
    for (; first < end; first += planar->staged_columns) {
        int64_t columns = cvl_min(planar->staged_columns, end - first);
        int64_t shift = stage(run, tile, first, columns, staged);
        for (int64_t line = 0; line < lines; line++)
            table[line] = cvl_at(staged, line * row_bytes);
        for (int64_t c = 0; c < tile->channels; c++)
            for (int64_t m = 0; m < multiplier; m++)
                filter_channel(run, tile, (tile->first_channel + c) * multiplier + m,
                               shift + c * lines * planar->row_reals, first, columns);
    }
}

/* The middle of the columns, whose reads all fall within x's rows, is whole cache lines of y. */
static void filter_in_place(const planar_run *run, const planar_tile *tile, int64_t first, int64_t end) {
    const cvl_planar *planar = run->planar;
    const cvl_axis *row = &run->problem->axis[2];
    int64_t multiplier = run->problem->group_out, low = cvl_max(first, row->before);
    const int64_t line_reals = CVL_CACHE_LINE / run->real_bytes;
    if (low > first && row->y_stride == 1) {
        uintptr_t address = (uintptr_t)place_in_y(run, tile, tile->first_channel * multiplier, low);
        low += (int64_t)(-address / (size_t)run->real_bytes) & (line_reals - 1);
    }
    int64_t columns = (cvl_min(end, row->n + row->before - planar->halo - planar->overread) - low) & -line_reals;
    if (columns <= 0) {
        filter_staged(run, tile, first, end);
        return;
    }
    filter_staged(run, tile, first, low);
    map_rows(run, tile, columns);
    for (int64_t c = tile->first_channel; c < tile->first_channel + tile->channels; c++) {
        point_into_x(run, tile, c, low - row->before);
        for (int64_t m = 0; m < multiplier; m++)
            filter_channel(run, tile, c * multiplier + m, 0, low, columns);
    }
    filter_staged(run, tile, low + columns, end);
}

static void aim_prefetch(const planar_run *run, const planar_tile *tile, int64_t first, int64_t end,
                         cvl_prefetch_range ahead[2]) {
    int64_t last[CVL_AXES] = {tile->depth.first + tile->depth.outputs - 1, tile->rows.first + tile->rows.outputs - 1,
                              end - 1};
    int64_t outputs = tile->channels * tile->depth.outputs * tile->rows.outputs * (end - first);
    cvl_aim_past_tile(run->problem, run->call->x, run->call->y, tile->item, tile->first_channel + tile->channels - 1,
                      last, outputs, run->engine->tile_bursts, ahead);
    if (run->planar->memory == CVL_PREFETCH_AND_BYPASS)
        ahead[1].end = ahead[1].next;
}

/* Most radices are 1, and four divisions are a tenth of a tiny call. */
static int64_t next_digit(int64_t *task, int64_t radix) {
    return *task == 0 || radix <= 1 ? 0 : cvl_next_digit(task, radix);
}

static void run_tile(const void *shared, int64_t task, int worker) {
    const planar_run *run = shared;
    const cvl_planar *planar = run->planar;
    const cvl_axis *axis = run->problem->axis;
    int64_t first = next_digit(&task, planar->column_tiles) * planar->columns;
    int64_t end = cvl_min(first + planar->columns, axis[2].out);
    planar_tile tile;
    tile.rows = cvl_split_stretch(&planar->rows, &axis[1], next_digit(&task, planar->rows.tiles));
    tile.depth = cvl_split_stretch(&planar->depth, &axis[0], next_digit(&task, planar->depth.tiles));
    tile.first_channel = next_digit(&task, planar->channel_tiles) * planar->channels;
    tile.channels = cvl_min(planar->channels, run->problem->groups - tile.first_channel);
    tile.item = task;
    tile.workspace = cvl_at(run->call->workspace, worker * (int64_t)planar->worker_bytes);
    if (tile.rows.outputs == 0 || tile.depth.outputs == 0)
        return;

    cvl_prefetch_range ahead[2];
    tile.ahead = planar->prefetches ? ahead : NULL;
    if (tile.ahead)
        aim_prefetch(run, &tile, first, end, ahead);
    if (planar->in_place)
        filter_in_place(run, &tile, first, end);
    else
        filter_staged(run, &tile, first, end);
    if (planar->memory == CVL_PREFETCH_AND_BYPASS)
        run->rows->fence();
}

void cvl_planar_run(const cvl_problem *problem, const cvl_planar *planar, const cvl_planar_engine *engine,
                    const cvl_call *call) {
    planar_run run = {problem,
                      planar,
                      engine,
                      call,
                      cvl_tile_kernels_for(problem->type),
                      cvl_row_kernels_for(problem->type),
                      cvl_staging_kernels_for(problem->type),
                      cvl_array_x(problem, call->x),
                      cvl_array_y(problem, call->y),
                      (int64_t)cvl_real_bytes(problem->type),
                      (int64_t)cvl_element_bytes(problem->type)};
    cvl_parallel_for(&call->team, planar->tasks, run_tile, &run);
}

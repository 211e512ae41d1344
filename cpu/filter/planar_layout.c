/* Tile sizes, buffers and candidates of the planar filters. */
#include "core/memory.h"
#include "cpu/filter/planar.h"

#include <math.h>

enum {
    /* Narrower tiles spend more on each row's set-up than they gain from the cache. */
    MIN_TILE_VECTORS = 8,
    /* Each thread gets at least this many tiles where the problem allows, to even out their load. */
    TILES_PER_THREAD = 4
};

/* Rows must be long beside their ends, and have one phase, so that the same passes serve x and the staged ends. */
static bool can_read_in_place(const cvl_problem *problem) {
    const cvl_axis *row = &problem->axis[2];
    int64_t least = MIN_TILE_VECTORS * cvl_lanes(problem->type);
    return !cvl_is_complex(problem->type) && row->x_stride == 1 && row->stride == 1 && row->dilation <= least &&
           cvl_min(row->n, row->out) >= 2 * (least + cvl_reach(row, 1));
}

/* Taps whose inputs lie further apart than `columns` outputs each get a phase of their own. */
static void split_columns(cvl_planar *planar, const cvl_axis *row, int64_t columns) {
    int64_t divisor = cvl_gcd(row->stride, row->dilation);
    bool shares = row->stride / divisor < row->taps && (planar->in_place || row->dilation / divisor <= columns);
    planar->phases = shares ? row->stride / divisor : row->taps;
    planar->spacing = (shares ? row->dilation / divisor : 1) * planar->parts;
    planar->halo = (cvl_ceil_div(row->taps, planar->phases) - 1) * planar->spacing;
    planar->deinterleaves = row->stride > 1 && row->dilation == 1 && planar->phases == row->stride &&
                            planar->parts * (int64_t)cvl_real_bytes(planar->type) <= (int64_t)sizeof(double);
}

/* Outputs along a split axis whose lines fit in `room`, and not so few that the halo dominates. */
static int64_t outputs_within(const cvl_split *unit, double room) {
    int64_t halo = unit->phase_taps - 1;
    return cvl_max((int64_t)fmin(room / (double)unit->phases, 1 << 20) - halo, 1);
}

/* Fills the budget along the rows first, since memory is fastest that way, then down them, then across planes and
   channels. Each axis first leaves the later ones room for a few times their halo. */
static void choose_tile(cvl_planar *planar, const cvl_problem *problem, int height, double budget) {
    const cvl_axis *axis = problem->axis;
    cvl_split depth = cvl_split_axis(&axis[0], axis[0].taps, 0);
    cvl_split rows = cvl_split_axis(&axis[1], cvl_max(2 * (axis[1].taps - 1), 1), height);
    double least_lines = (double)cvl_split_lines(&depth) * (double)cvl_split_lines(&rows);
    double column_reals = (double)(cvl_min(axis[2].stride, axis[2].taps) * planar->parts * planar->parts);
    int64_t columns = (int64_t)fmax(budget / least_lines / column_reals, (double)(MIN_TILE_VECTORS * planar->lanes));
    planar->column_tiles = cvl_max(1, (axis[2].out + columns / 2) / columns);
    planar->columns =
        cvl_min(axis[2].out, cvl_round_up(cvl_ceil_div(axis[2].out, planar->column_tiles), 4 * planar->lanes));
    planar->column_tiles = cvl_ceil_div(axis[2].out, planar->columns);

    double lines = budget / (column_reals * (double)cvl_round_up(planar->columns + axis[2].taps, planar->lanes));
    int64_t row_outputs = outputs_within(&rows, lines / (double)cvl_split_lines(&depth));
    planar->rows = cvl_split_axis(&axis[1], cvl_max(row_outputs, cvl_min(rows.tile, rows.phase_taps)), height);
    lines /= (double)cvl_split_lines(&planar->rows);
    planar->depth = cvl_split_axis(&axis[0], cvl_max(outputs_within(&depth, lines), depth.tile / 2), 0);
    lines /= (double)cvl_split_lines(&planar->depth);
    planar->channels = cvl_clamp((int64_t)lines, 1, problem->groups);
    planar->channel_tiles = cvl_ceil_div(problem->groups, planar->channels);
    planar->tasks =
        problem->batch * planar->channel_tiles * planar->depth.tiles * planar->rows.tiles * planar->column_tiles;
}

static bool tiles_are_contiguous(const cvl_planar *planar) {
    bool whole_rows = planar->column_tiles == 1, whole_planes = whole_rows && planar->rows.tiles == 1;
    return (whole_rows || planar->rows.tile == 1) && (whole_planes || planar->depth.tile == 1) &&
           planar->rows.output_step == 1 && planar->depth.output_step == 1;
}

static void place_buffers(cvl_planar *planar, const cvl_problem *problem) {
    size_t real_bytes = cvl_real_bytes(problem->type), *total = &planar->worker_bytes;
    double rows =
        (double)planar->channels * (double)cvl_split_lines(&planar->depth) * (double)cvl_split_lines(&planar->rows);
    double outputs = (double)planar->depth.tile * (double)planar->rows.tile * (double)(planar->columns * planar->parts);
    planar->table_at = cvl_reserve(total, (double)planar->lines, sizeof(void *));
    planar->staged_at = cvl_reserve(total, rows * (double)planar->row_reals, real_bytes);
    if (planar->deinterleaves)
        planar->raw_at = cvl_reserve(
            total, ((double)planar->rows.span * (double)planar->phases + 2) * (double)planar->pitch, real_bytes);
    if (planar->buffers_sums)
        planar->sums_at = cvl_reserve(total, outputs, real_bytes);
    if (planar->in_place) {
        planar->offsets_at = cvl_reserve(
            total, (double)(cvl_split_lines(&planar->depth) + cvl_split_lines(&planar->rows)), sizeof(int64_t));
        if (problem->rank > 1 || problem->axis[0].before || problem->axis[1].before)
            planar->zeros_at = cvl_reserve(
                total, (double)(planar->columns + cvl_reach(&problem->axis[2], 1) + planar->overread), real_bytes);
    }
}

cvl_planar cvl_planar_layout(const cvl_problem *problem, const cvl_choice *choice, int64_t overread) {
    const int32_t *parameter = choice->parameters.value;
    const cvl_axis *row = &problem->axis[2];
    cvl_planar planar = {.type = problem->type,
                         .parts = cvl_is_complex(problem->type) ? 2 : 1,
                         .lanes = cvl_lanes(problem->type),
                         .in_place = parameter[CVL_PLANAR_IN_PLACE],
                         .buffers_sums = row->y_stride != 1,
                         .memory = parameter[CVL_PLANAR_MEMORY]};
    planar.overread = overread * planar.lanes;

    double budget = 1024.0 * parameter[CVL_PLANAR_TILE_KIB] / (double)cvl_real_bytes(problem->type);
    choose_tile(&planar, problem, parameter[CVL_PLANAR_HEIGHT], budget);
    for (int halvings = 0;
         halvings < 4 && choice->threads > 1 && planar.tasks < TILES_PER_THREAD * (int64_t)choice->threads; halvings++)
        choose_tile(&planar, problem, parameter[CVL_PLANAR_HEIGHT], budget /= 2);

    planar.staged_columns = planar.columns;
    if (planar.in_place)
        planar.staged_columns =
            cvl_min(planar.columns, cvl_round_up(cvl_reach(row, 1) + planar.overread, planar.lanes) +
                                        CVL_CACHE_LINE / (int64_t)cvl_real_bytes(problem->type));
    split_columns(&planar, row, planar.columns);
    planar.pitch = cvl_round_up(
        cvl_round_up(planar.staged_columns * planar.parts, planar.lanes) + planar.halo + planar.overread, planar.lanes);
    /* One more vector lets rows shift into alignment with x. An odd number keeps them from crowding into a few sets
       of the cache. */
    planar.pitch = (planar.pitch + planar.lanes) | planar.lanes;
    planar.row_reals = (planar.phases * planar.parts * planar.pitch) | planar.lanes;
    planar.lines = cvl_split_lines(&planar.depth) * cvl_split_lines(&planar.rows);
    planar.prefetches = planar.memory != CVL_NO_PREFETCH && row->x_stride == 1 && tiles_are_contiguous(&planar);
    place_buffers(&planar, problem);
    return planar;
}

cvl_filter_pass_layout cvl_planar_passes(const cvl_planar *planar, int running_axis, int max_taps) {
    return (cvl_filter_pass_layout){.map = {cvl_split_map(&planar->depth, cvl_split_lines(&planar->rows)),
                                            cvl_split_map(&planar->rows, 1),
                                            {planar->phases, planar->pitch, planar->spacing, true}},
                                    .running_axis = running_axis,
                                    .max_taps = max_taps,
                                    .imaginary_offset = planar->phases * planar->pitch};
}

void cvl_planar_offer(const cvl_problem *problem, const cvl_constraints *constraints, int height, cvl_offers *list) {
    const cvl_machine *machine = cvl_this_machine();
    double bytes = cvl_bytes_of_arrays(problem);
    int32_t most_kib =
        (int32_t)fmax(1, fmin((double)constraints->workspace_limit / 8192 / constraints->threads, 1 << 20));
    int32_t small = (int32_t)cvl_min((int64_t)machine->l1_bytes / 2048, most_kib);
    int32_t large = (int32_t)cvl_min((int64_t)machine->l2_bytes / 4096, most_kib);
    bool beyond_l2 = bytes > (double)machine->l2_bytes;
    bool may_bypass = bytes > (double)cvl_this_machine()->l3_bytes / 2 && problem->axis[2].y_stride == 1 &&
                      problem->axis[2].out >= MIN_TILE_VECTORS * cvl_lanes(problem->type) &&
                      !cvl_reads_output(&problem->epilogue);
    for (int memory = CVL_NO_PREFETCH; memory <= beyond_l2 + (beyond_l2 && may_bypass); memory++) {
        cvl_offer(list, (cvl_parameters){{height, small, false, memory}});
        if (bytes > 2048.0 * small)
            cvl_offer(list, (cvl_parameters){{height, large, false, memory}});
        if (can_read_in_place(problem))
            cvl_offer(list, (cvl_parameters){{height, large, true, memory}});
    }
}

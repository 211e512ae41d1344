/* Overlap-save tiles, and the cells by which the guard judges them. */
#include "gpu/tiling.h"

#include "gpu/cost.h"

#include <assert.h>

#define ALIGNING_COSTS_ONE_TILE_IN 16 /* at most */
#define FEWEST_JUDGED_TAPS 8          /* that meet x; fewer are too often all small by chance */

/* Whether the windows that run off the tile's end find the right samples at its start. */
static bool wraps_rightly(const cvl_axis *a, int64_t length) {
    if (a->mode == CONVOLO_MODE_CIRCULAR)
        return length == a->n;
    return a->mode == CONVOLO_MODE_ZEROS && length >= a->before + a->n && cvl_reach(a, a->out) - length <= a->before;
}

int64_t cvl_gpu_tile_outputs(const cvl_axis *a, int64_t length) {
    if (length < cvl_reach(a, 1))
        return 0;
    if ((a->out - 1) * a->stride < length && wraps_rightly(a, length))
        return a->out;
    return cvl_min(a->out, (length - cvl_reach(a, 1)) / a->stride + 1);
}

/* Shortens the step along the last axis, and starts the tiles earlier, so that their vectors are aligned. */
static int64_t aligned_step(const cvl_problem *p, int64_t length, int64_t step, int *lead) {
    const cvl_axis *a = &p->axis[2];
    int64_t vector = cvl_gpu_vector(p), room = length - cvl_gpu_lead(p) - cvl_reach(a, 1),
            tiles = cvl_ceil_div(a->out, step);
    int64_t most = room < 0 ? 0 : room / a->stride + 1;
    most = most >= a->out ? a->out : most / vector * vector;
    if (a->x_stride != 1 || most == 0 || cvl_ceil_div(a->out, most) > tiles + tiles / ALIGNING_COSTS_ONE_TILE_IN)
        return step;
    *lead = (int)cvl_gpu_lead(p);
    return cvl_min(cvl_round_up(cvl_gpu_even_part(a->out, most), vector), most);
}

static cvl_gpu_cells cells_of(const cvl_problem *p, const cvl_axis *a, int64_t step) {
    int64_t common = cvl_gcd(a->stride, a->dilation), period = a->dilation / common, tap_period = a->stride / common;
    assert(period > 0 && tap_period > 0);
    int64_t members = 1 + (a->taps - 1) / (2 * tap_period), phases = cvl_min(period, step), first = 0, end = a->out;
    if (a->mode == CONVOLO_MODE_ZEROS && !cvl_gpu_edits_samples(p)) {
        int64_t taps = cvl_clamp(a->taps / 2, 1, FEWEST_JUDGED_TAPS);
        first = cvl_clamp(-cvl_floor_div((a->taps - taps) * a->dilation - a->before, a->stride), 0, a->out);
        end = cvl_clamp(cvl_floor_div(a->n - 1 + a->before - (taps - 1) * a->dilation, a->stride) + 1, 0, a->out);
    }
    return (cvl_gpu_cells){(int)period,
                           (int)tap_period,
                           (int)members,
                           (int)first,
                           (int)end,
                           cvl_gpu_divide_by(phases),
                           cvl_gpu_divide_by(phases * cvl_ceil_div(step, members * period))};
}

cvl_gpu_tiling cvl_gpu_tile(const cvl_problem *p, const int32_t lengths[CVL_AXES]) {
    cvl_gpu_tiling t = {.has_vector_rows = cvl_gpu_has_vector_rows(p),
                        .points = 1,
                        .outputs = 1,
                        .tiles = (int)p->batch,
                        .cell_count = 1};
    for (int d = 0; d < CVL_AXES; d++) {
        const cvl_axis *a = &p->axis[d];
        int64_t step = cvl_gpu_even_part(a->out, cvl_gpu_tile_outputs(a, lengths[d]));
        step = d == CVL_AXES - 1 ? aligned_step(p, lengths[d], step, &t.lead) : step;
        t.size[d] = cvl_gpu_divide_by(lengths[d]);
        t.step[d] = cvl_gpu_divide_by(step);
        t.count[d] = cvl_gpu_divide_by(cvl_ceil_div(a->out, step));
        t.cells[d] = cells_of(p, a, step);
        t.points *= lengths[d];
        t.outputs *= (int)step;
        t.tiles *= t.count[d].value;
        t.cell_count *= t.cells[d].count.value;
    }
    t.size_lines = cvl_gpu_divide_by(cvl_ceil_div(t.size[2].value, cvl_gpu_vector(p)));
    t.step_lines = cvl_gpu_divide_by(cvl_ceil_div(t.step[2].value, cvl_gpu_vector(p)));
    t.point_lines = t.size[0].value * t.size[1].value * t.size_lines.value;
    t.output_lines = t.step[0].value * t.step[1].value * t.step_lines.value;
    t.loads = (int)cvl_ceil_div(t.tiles, cvl_gpu_tiles_in_load(p));
    t.scale = 1.0 / t.points;
    return t;
}

size_t cvl_gpu_survey_bytes(const cvl_problem *p, int64_t loads) {
    return cvl_bytes((double)loads * (double)p->groups, sizeof(cvl_gpu_survey));
}

static cvl_gpu_grid judging_grid(const cvl_problem *p, const cvl_gpu_tiling *t, int64_t loads) {
    int64_t cells = cvl_gpu_tiles_in_load(p) * t->cell_count,
            threads = cvl_min(cvl_round_up(cells, 32), CVL_GPU_THREADS);
    return (cvl_gpu_grid){loads * p->groups * cvl_ceil_div(cells, threads), (int)threads, 0};
}

void cvl_gpu_add_judging(cvl_estimate *estimate, const cvl_problem *p, const cvl_gpu_tiling *t, int64_t loads) {
    cvl_gpu_add_kernel(estimate, cvl_gpu_flat_grid(1), 0, 0); /* the clearing */
    cvl_gpu_add_kernel(estimate, judging_grid(p, t, loads), 400, 0);
}

convolo_status cvl_gpu_judge_tiles(const cvl_gpu_job *job, const cvl_gpu_tiling *t, cvl_gpu_survey *surveys, int first,
                                   int loads) {
    static cvl_gpu_kernel kernel = {.name = "cvl_judge_tiles"};
    const cvl_problem *p = job->problem;
    const cvl_gpu_grid grid = judging_grid(p, t, loads);
    cvl_gpu_judge a = {job->arguments,
                       *t,
                       surveys,
                       first,
                       cvl_gpu_divide_by(p->groups),
                       cvl_gpu_divide_by(grid.blocks / (loads * p->groups))};
    return cvl_gpu_launch(&kernel, p->type, grid, &a, job->stream);
}

/* Transforms the weights of Winograd and Fourier tiles in double, a vector of output channels at a time. */
#include "cpu/dense/tile_weights.h"

#include "core/memory.h"
#include "cpu/dense/tiling.h"

#include <string.h>

/* Rows of one panel that a task packs. */
#define TASK_ROWS 32

typedef struct packing {
    const cvl_instance *instance;
    const cvl_call *call;
    int64_t row_tasks;
} packing;

/* Puts one row's taps into the corner of the tile. */
static void load_taps(const cvl_problem *p, const cvl_tile_plan *plan, const cvl_weight_lanes *lanes, int64_t fold,
                      const char *w, double *tile) {
    const cvl_layer_tiling *t = &plan->tiling;
    const cvl_slicing *s = &t->slicing;
    cvl_weight_loops loops = {.count = {1}};
    bool leaves_gaps = t->shape.fourier;
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t first = plan->first_tap[fold][a], step = t->axis[a].tap_step, count = t->axis[a].taps;
        if (first + (count - 1) * step >= p->axis[a].taps) {
            count = cvl_ceil_div(p->axis[a].taps - first, step);
            leaves_gaps = true;
        }
        loops.count[a + 1] = count;
        loops.from_step[a + 1] = step * p->axis[a].w_stride * s->reals;
        loops.to_step[a + 1] = t->layout.stride[a] * s->lanes;
        w += first * p->axis[a].w_stride * s->reals * s->real_bytes;
    }
    if (leaves_gaps)
        memset(tile, 0, t->packing_bytes);
    cvl_weight_kernels_for(p->type)->pick_wide(lanes, &loops, w, tile);
}

static void pack_rows(const packing *job, int64_t task, double *tile) {
    const cvl_problem *p = &job->instance->problem;
    const cvl_tile_plan *plan = job->instance->state;
    const cvl_layer_tiling *t = &plan->tiling;
    const cvl_slicing *s = &t->slicing;
    int64_t first_row = task % job->row_tasks * TASK_ROWS, end_row = cvl_min(first_row + TASK_ROWS, t->weight_rows);
    int64_t panel = task / job->row_tasks % s->panels, index = task / job->row_tasks / s->panels;
    cvl_weight_lanes lanes[CVL_MAX_PANEL_LANES];
    int64_t vectors = cvl_panel_weight_lanes(p, s, index, panel, lanes), period = cvl_weight_period(s);
    const cvl_weight_kernels *kernels = cvl_weight_kernels_for(p->type);
    double scale = t->shape.fourier ? 1. / (t->shape.size[0] * t->shape.size[1] * t->shape.size[2]) : 1;
    int64_t wide_lanes = cvl_lanes(CONVOLO_F64), plane_reals = (int64_t)t->plane_bytes / s->real_bytes;
    char *planes =
        cvl_at(job->call->packed, (int64_t)t->planes_offset + index * t->layout.planes * (int64_t)t->plane_bytes);

    for (int64_t row = first_row; row < end_row; row++) {
        int64_t fold = row / s->depth, channel = row % s->depth;
        const char *w = cvl_at(job->call->w, channel / period * p->w_in_stride * s->reals * s->real_bytes);
        for (int64_t v = 0; v < vectors; v++) {
            load_taps(p, plan, &lanes[v * period + channel % period], fold, w, tile);
            for (int64_t lane = 0; lane < s->lanes; lane += wide_lanes)
                cvl_transform_tile(&plan->weights, tile + lane, tile + lane);
            int64_t at = (panel * t->weight_rows + row) * cvl_panel_width(s) + v * s->lanes;
            kernels->spread(tile, plan->points, t->layout.points, scale, planes + at * s->real_bytes, plane_reals);
        }
    }
}

static void pack_task(const void *shared, int64_t task, int worker) {
    const packing *job = shared;
    const cvl_problem *p = &job->instance->problem;
    const cvl_tile_plan *plan = job->instance->state;
    if (task > 0) {
        pack_rows(job, task - 1, cvl_at(job->call->workspace, worker * (int64_t)plan->tiling.packing_bytes));
        return;
    }
    cvl_guard_pack(&plan->tiling.guard, p, job->call);
}

convolo_status cvl_pack_tile_weights(const cvl_instance *instance, const cvl_call *call) {
    const cvl_layer_tiling *t = &((const cvl_tile_plan *)instance->state)->tiling;
    packing job = {instance, call, cvl_ceil_div(t->weight_rows, TASK_ROWS)};
    cvl_parallel_for(&call->team, 1 + t->slicing.count * t->slicing.panels * job.row_tasks, pack_task, &job);
    return CONVOLO_OK;
}

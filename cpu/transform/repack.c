/* On the CPU a batch is repacked a tile at a time, so that the copy stays in the cache and threads share the tiles.
   A GPU gets the whole batch at once, and so does a transform whose output would overwrite input not yet read. */
#include "cpu/transform/repack.h"

#include "core/memory.h"

#include <stdatomic.h>
#include <string.h>

#define TILE_BYTES (64 << 10)
/* Where the batch is the denser dimension, a tile takes at least this much of each row, within the limit. */
#define ROW_BYTES 128
#define TILE_LIMIT_BYTES (1 << 20)
#define TILE_STEPS 1200 /* to set up its two copies */

typedef struct repacked_plan {
    const cvl_transform_provider *inner;
    void *inner_plan;
    cvl_transform transform;
    cvl_transform_array tile[2], dense[2]; /* by side: a tile in the caller's array, and its copy */
    int tiled;                             /* the batch dimension that is cut; -1 if the batch goes whole */
    int64_t tiles;
    int workers;
    size_t copy_offset[2], worker_bytes; /* a worker's part starts with the inner workspace */
} repacked_plan;

const char *cvl_repacked_decline(const cvl_transform_provider *inner, const cvl_transform *transform) {
    cvl_transform dense = cvl_transform_repacked(transform, transform->kind);
    return inner->decline(&dense);
}

/* Narrows the transform to one tile, and returns the dimension that was cut. */
static int cut_tile(cvl_transform *t) {
    int densest = 0;
    for (int d = 1; d < t->batch_rank; d++)
        if (cvl_abs(t->batch[d].is) + cvl_abs(t->batch[d].os) <
            cvl_abs(t->batch[densest].is) + cvl_abs(t->batch[densest].os))
            densest = d;
    convolo_iodim dim = t->batch[densest];
    int64_t element = (int64_t)cvl_element_bytes(t->type), bytes = cvl_transform_points(t) * element;
    int64_t length = cvl_max(1, TILE_BYTES / bytes);
    if (cvl_min(cvl_abs(dim.is), cvl_abs(dim.os)) * element < ROW_BYTES)
        length = cvl_max(length, cvl_min(ROW_BYTES / element, TILE_LIMIT_BYTES / bytes));
    for (int d = 0; d < t->batch_rank; d++)
        t->batch[d].n = d == densest ? cvl_ceil_div(dim.n, cvl_ceil_div(dim.n, length)) : 1;
    return densest;
}

int64_t cvl_repacked_count(const cvl_transform_provider *inner, const cvl_transform *transform, int threads,
                           cvl_work *work) {
    cvl_transform tile = *transform;
    if (inner->device == CONVOLO_DEVICE_CPU && tile.batch_rank > 0)
        cut_tile(&tile);
    const cvl_transform dense = cvl_transform_repacked(&tile, tile.kind);
    const int64_t tiles = cvl_ceil_div(cvl_transform_count(transform), cvl_transform_count(&tile));
    cvl_work each = {0};
    const int64_t pieces = inner->count(&dense, tiles > 1 ? 1 : threads, &each);
    cvl_add_work(work, &each, (double)tiles);
    const double bytes = cvl_transform_bytes(&dense) * (double)tiles;
    work->of[CVL_LOOP_STEPS] += bytes / (double)cvl_element_bytes(transform->type) * (transform->split ? 6 : 3);
    work->of[CVL_CALL_STEPS] += TILE_STEPS * (double)tiles;
    cvl_add_traffic(work, CVL_WEIGHT_BYTES, bytes, cvl_transform_bytes(transform));
    return tiles > 1 ? tiles : pieces;
}

convolo_status cvl_repacked_plan(const cvl_transform_provider *inner, const cvl_transform *transform,
                                 const cvl_team *team, void **result) {
    repacked_plan *plan = cvl_allocate_zeroed(sizeof *plan);
    if (!plan)
        return CONVOLO_OUT_OF_MEMORY;
    *plan = (repacked_plan){.inner = inner, .transform = *transform, .tiled = -1, .tiles = 1, .workers = 1};
    cvl_transform tile = *transform;
    if (inner->device == CONVOLO_DEVICE_CPU && tile.batch_rank > 0 &&
        (!tile.in_place || cvl_transform_stays_put(&tile))) {
        plan->tiled = cut_tile(&tile);
        for (int d = 0; d < tile.batch_rank; d++)
            plan->tiles *= cvl_ceil_div(transform->batch[d].n, tile.batch[d].n);
        plan->workers = team && plan->tiles > 1 ? (int)cvl_max(team->threads, 1) : 1;
    }
    cvl_transform dense = cvl_transform_repacked(&tile, tile.kind);
    convolo_status status = inner->plan(&dense, plan->tiles > 1 ? NULL : team, &plan->inner_plan);
    if (status != CONVOLO_OK) {
        cvl_free(plan);
        return status;
    }
    cvl_reserve(&plan->worker_bytes, (double)inner->workspace_bytes(plan->inner_plan), 1);
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        plan->tile[side] = cvl_transform_side(&tile, side);
        plan->dense[side] = cvl_transform_array_dense(&plan->tile[side]);
        plan->copy_offset[side] =
            cvl_reserve(&plan->worker_bytes, (double)plan->dense[side].elements, plan->dense[side].element_bytes);
    }
    *result = plan;
    return CONVOLO_OK;
}

size_t cvl_repacked_workspace_bytes(const void *data) {
    const repacked_plan *plan = data;
    return (size_t)plan->workers * plan->worker_bytes;
}

void cvl_repacked_destroy(void *data) {
    repacked_plan *plan = data;
    if (plan)
        plan->inner->destroy(plan->inner_plan);
    cvl_free(plan);
}

typedef struct job {
    const repacked_plan *plan;
    const cvl_transform_call *call;
    _Atomic(convolo_status) *failure;
} job;

static void run_tile(const void *shared, int64_t index, int worker) {
    const job *j = shared;
    const repacked_plan *plan = j->plan;
    cvl_transform_array given = plan->tile[CVL_INPUT], in = plan->dense[CVL_INPUT], out = plan->tile[CVL_OUTPUT];
    given.imaginary = j->call->imaginary[CVL_INPUT];
    out.imaginary = j->call->imaginary[CVL_OUTPUT];
    int64_t in_offset = 0, out_offset = 0;
    for (int d = plan->transform.batch_rank - 1; d >= 0; d--) {
        convolo_iodim dim = plan->transform.batch[d];
        int64_t cuts = cvl_ceil_div(dim.n, in.n[d]), first = index % cuts * in.n[d];
        index /= cuts;
        in_offset += first * dim.is;
        out_offset += first * dim.os;
        in.n[d] = out.n[d] = cvl_min(in.n[d], dim.n - first);
    }

    char *workspace = cvl_at(j->call->workspace, worker * (int64_t)plan->worker_bytes);
    char *in_copy = workspace + plan->copy_offset[CVL_INPUT], *out_copy = workspace + plan->copy_offset[CVL_OUTPUT];
    if (plan->tiled >= 0 && in.n[plan->tiled] < plan->dense[CVL_INPUT].n[plan->tiled])
        memset(in_copy, 0, (size_t)in.elements * in.element_bytes); /* the rest is transformed too, and dropped */
    cvl_transform_array_copy(&in, in_copy, &given, cvl_at(j->call->in, in_offset * (int64_t)given.element_bytes));
    cvl_transform_call call = {in_copy, out_copy, workspace, j->call->gpu_stream, j->call->team};
    if (plan->tiles > 1)
        call.team.threads = 1;
    convolo_status status = plan->inner->execute(plan->inner_plan, &call);
    if (status == CONVOLO_OK)
        cvl_transform_array_copy(&out, cvl_at(j->call->out, out_offset * (int64_t)out.element_bytes),
                                 &plan->dense[CVL_OUTPUT], out_copy);
    else
        *j->failure = status;
}

convolo_status cvl_repacked_execute(void *data, const cvl_transform_call *call) {
    const repacked_plan *plan = data;
    _Atomic(convolo_status) failure = CONVOLO_OK;
    job j = {plan, call, &failure};
    if (plan->workers > 1)
        cvl_parallel_for(&call->team, plan->tiles, run_tile, &j);
    else
        for (int64_t tile = 0; tile < plan->tiles; tile++)
            run_tile(&j, tile, 0);
    return failure;
}

/* The products of a batch of transformed tiles, point by point, and the loop over batches. */
#include "cpu/dense/tiling.h"

#include "core/memory.h"

/* How far ahead weights are prefetched, at least: far enough to cover the memory's latency. */
#define STREAM_LEAD_BYTES 8192

typedef struct product {
    const cvl_tile_batch *batch;
    cvl_gemm gemm;
    cvl_gemm_split full, last;                                  /* for the panels before the last, and for that one */
    int64_t slot_bytes, panel_bytes, result_bytes, input_bytes; /* the last two: from a panel to the next */
    int64_t runs_per_sum, stream_lead;
    const char *weights; /* the next plane */
} product;

static product start_product(const cvl_tile_batch *batch) {
    const cvl_tiling *t = &batch->plan->tiling;
    const cvl_slicing *s = &t->slicing;
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(batch->problem->type);
    int64_t block = t->block_slots * s->lanes, tile = block * t->tile_vectors, width = cvl_panel_width(s);
    int64_t last_vectors = cvl_vectors_in_panel(s, &batch->slice, batch->slice.panels - 1);
    product job = {.batch = batch,
                   .gemm = {.a_row = tile,
                            .a_step = 1,
                            .b_step = width,
                            .c_row = tile,
                            .c_vector = block,
                            .addend_row = tile,
                            .addend_vector = block},
                   .full = cvl_gemm_split_rows(cvl_gemm_family_for(kernels, s, s->panel_vectors), batch->tiles),
                   .last = cvl_gemm_split_rows(cvl_gemm_family_for(kernels, s, last_vectors), batch->tiles),
                   .slot_bytes = s->lanes * s->real_bytes,
                   .panel_bytes = t->weight_rows * width * s->real_bytes,
                   .result_bytes = s->panel_vectors * block * s->real_bytes,
                   .input_bytes = s->bundled ? block * s->real_bytes : 0,
                   .runs_per_sum = batch->plan->sum_terms / (s->bundled ? 1 : s->lanes),
                   .weights = batch->planes};
    if ((size_t)t->layout.planes * t->plane_bytes + t->batch_bytes > cvl_this_machine()->l2_bytes / 2) {
        int64_t terms = cvl_min(t->weight_rows, batch->plan->sum_terms);
        job.gemm.stream_step = cvl_ceil_div(width * s->real_bytes, batch->tiles);
        job.gemm.stream_row = terms * job.gemm.stream_step;
        job.stream_lead = cvl_max(terms * width * s->real_bytes, STREAM_LEAD_BYTES);
    }
    return job;
}

/* Slot `results` = slot `inputs` times the next plane of weights, plus slot `addend` unless that is negative. */
static void multiply_plane(product *job, int64_t inputs, int64_t results, int64_t addend, int64_t ahead) {
    const cvl_tile_plan *plan = job->batch->plan;
    cvl_gemm *g = &job->gemm;
    const char *a = job->batch->blocks + inputs * job->slot_bytes, *b = job->weights;
    char *c = job->batch->blocks + results * job->slot_bytes;
    for (int64_t panel = job->batch->slice.panels; panel > 0; panel--) {
        g->a = a;
        g->b = b;
        g->c = c;
        g->addend = addend < 0 ? NULL : c + (addend - results) * job->slot_bytes;
        g->a_ahead = panel == 1 ? ahead * job->slot_bytes : 0;
        for (int64_t run = 0; run < plan->run_count; run += job->runs_per_sum) {
            g->runs = plan->runs + run;
            g->run_count = cvl_min(job->runs_per_sum, plan->run_count - run);
            g->stream = b + g->runs->b * plan->tiling.slicing.real_bytes + job->stream_lead;
            cvl_gemm_multiply(g, panel == 1 ? &job->last : &job->full);
            g->addend = c;
        }
        a += job->input_bytes;
        b += job->panel_bytes;
        c += job->result_bytes;
    }
    job->weights += plan->tiling.plane_bytes;
}

void cvl_multiply_batch(const cvl_tile_batch *batch) {
    const cvl_tiling *t = &batch->plan->tiling;
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(batch->problem->type);
    product job = start_product(batch);
    int64_t spare = t->block_slots - 1, block_bytes = t->block_slots * job.slot_bytes;
    for (int64_t i = 0; i < t->layout.points; i++) {
        int64_t re = batch->plan->points[i].real_part, im = batch->plan->points[i].imaginary_part;
        if (!im) {
            multiply_plane(&job, t->shift + re, re, -1, 1);
            continue;
        }
        /* (a + i b)(c + i d) = k - b (c + d) + i (k + a (d - c)), where k = (a + b) c. */
        for (int64_t tile = 0; tile < batch->tiles; tile++) {
            char *blocks = batch->blocks + tile * t->tile_vectors * block_bytes;
            kernels->add(blocks + (t->shift + re) * job.slot_bytes, blocks + (t->shift + im) * job.slot_bytes,
                         blocks + spare * job.slot_bytes, t->input_vectors, job.gemm.c_vector);
        }
        multiply_plane(&job, spare, im, -1, 0);
        multiply_plane(&job, t->shift + im, re, im, 2);
        multiply_plane(&job, t->shift + re, im, im, 2);
    }
}

static void run_batch(const void *shared, int64_t task, int worker) {
    const cvl_job *job = shared;
    const cvl_tile_plan *plan = job->instance->state;
    const cvl_tiling *t = &plan->tiling;
    int64_t slice = task / t->batches, first_tile = task % t->batches * t->batch_tiles;
    char *blocks = cvl_at(job->call->workspace, worker * (int64_t)t->worker_bytes);
    cvl_tile_batch batch = {
        .problem = &job->instance->problem,
        .call = job->call,
        .plan = plan,
        .slice = cvl_slice_at(&job->instance->problem, &t->slicing, slice),
        .first_tile = first_tile,
        .tiles = cvl_min(t->batch_tiles, t->tiles - first_tile),
        .blocks = blocks,
        .staging = blocks + t->batch_bytes,
        .planes =
            cvl_at(job->call->packed, (int64_t)t->planes_offset + slice * t->layout.planes * (int64_t)t->plane_bytes)};
    cvl_transform_batch(&batch);
    cvl_multiply_batch(&batch);
    cvl_finish_batch(&batch);
}

convolo_status cvl_run_tiles(const cvl_instance *instance, const cvl_call *call) {
    const cvl_tiling *t = &((const cvl_tile_plan *)instance->state)->tiling;
    cvl_parallel_for(&call->team, t->slicing.count * t->batches, run_batch, &(cvl_job){instance, call});
    return CONVOLO_OK;
}

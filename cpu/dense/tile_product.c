/* The products of a batch of transformed tiles, point by point. */
#include "cpu/dense/tile_product.h"

#include "core/memory.h"
#include "cpu/dense/tile_fetch.h"

/* How far ahead weights are prefetched, at least: far enough to cover the memory's latency. */
#define STREAM_LEAD_BYTES 8192
/* More prefetches at once than this fill the queue of misses, and stall the product. */
#define MOST_FETCHES_AT_ONCE 6
/* Weights that one call of a narrow kernel passes over; the rest of the batch then finds them in cache. */
#define NARROW_CALL_BYTES (32 << 10)

typedef struct product {
    const cvl_tile_batch *batch;
    cvl_gemm gemm;
    cvl_gemm_split full, last;                                  /* for the panels before the last, and for that one */
    int64_t slot_bytes, panel_bytes, result_bytes, input_bytes; /* the last two: from a panel to the next */
    int64_t runs_per_sum, stream_lead;
    const char *weights; /* the next plane */
} product;

/* Paces the list to end with the product, which takes `runs` runs in all, and returns the first point that should take
   from it: what comes much earlier is pushed out again by the weights. */
static int64_t pace_fetches(const cvl_layer_tiling *t, cvl_prefetch_list *list, int64_t runs) {
    int64_t count = list->end - list->next;
    int64_t passes =
        cvl_ceil_div(t->layout.planes * (int64_t)t->plane_bytes, (int64_t)cvl_this_machine()->l2_bytes / 2);
    list->pace = cvl_min(cvl_ceil_div(count * passes, runs), MOST_FETCHES_AT_ONCE);
    return count ? t->layout.points - cvl_ceil_div(t->layout.points * count, runs * list->pace) : t->layout.points;
}

static product start_product(const cvl_tile_batch *batch) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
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

/* Multiplies `count` points of one kind, and returns the weights that follow theirs. */
static const char *multiply_narrow_points(cvl_narrow_product *narrow, const cvl_tile_batch *batch) {
    const cvl_slicing *s = &batch->plan->tiling.slicing;
    bool is_complex = narrow->points->imaginary_part != 0;
    const cvl_narrow_kernels *kernels = cvl_narrow_kernels_for(batch->problem->type);
    if (s->bundled) {
        kernels->groups(narrow, batch->tiles);
    } else {
        const cvl_narrow_family *family = &kernels->of_points[is_complex][s->panel_vectors];
        cvl_row_split rows = cvl_split_rows(batch->tiles, family->max_rows);
        family->of_rows[rows.height](narrow, 0, rows.tall_tiles);
        if (rows.low_tiles)
            family->of_rows[rows.height - 1](narrow, rows.tall_tiles * rows.height, rows.low_tiles);
    }
    return cvl_at(narrow->weights, narrow->count * (is_complex ? 3 : 1) * (int64_t)batch->plan->tiling.plane_bytes);
}

static void multiply_narrow_batch(const cvl_tile_batch *batch) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_slicing *s = &t->slicing;
    cvl_narrow_product narrow = {.inputs = batch->blocks + t->shift * s->lanes * s->real_bytes,
                                 .weights = batch->planes,
                                 .results = batch->blocks,
                                 .points = batch->plan->points,
                                 .depth = t->weight_rows,
                                 .panels = s->panels,
                                 .tile_stride = t->tile_vectors * t->block_slots * s->lanes,
                                 .vector_stride = t->block_slots * s->lanes,
                                 .plane_stride = (int64_t)t->plane_bytes / s->real_bytes,
                                 .prefetches = !t->whole_images,
                                 .stream_step = cvl_ceil_div(3 * cvl_panel_width(s) * s->real_bytes, batch->tiles)};
    const cvl_tile_point *end = narrow.points + t->layout.points;
    int64_t most = cvl_ceil_div(NARROW_CALL_BYTES, (int64_t)t->plane_bytes);
    int64_t max_rows =
        cvl_narrow_kernels_for(batch->problem->type)->of_points[t->shape.fourier][s->panel_vectors].max_rows;
    cvl_prefetch_list fetches = cvl_list_fetches(batch);
    const cvl_tile_point *fetching =
        narrow.points + pace_fetches(t, &fetches,
                                     t->layout.points * s->panels *
                                         (s->bundled ? 1 : t->input_vectors * cvl_ceil_div(batch->tiles, max_rows)));
    for (; narrow.points < end; narrow.points += narrow.count) {
        int64_t limit = cvl_min(most, end - narrow.points);
        narrow.count = t->shape.fourier ? 1 : limit;
        while (narrow.count < limit && !narrow.points[narrow.count].imaginary_part == !narrow.points->imaginary_part)
            narrow.count++;
        narrow.fetches = narrow.points + narrow.count > fetching ? &fetches : NULL;
        narrow.weights = multiply_narrow_points(&narrow, batch);
    }
}

static void multiply_wide_batch(const cvl_tile_batch *batch) {
    const cvl_layer_tiling *t = &batch->plan->tiling;
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(batch->problem->type);
    product job = start_product(batch);
    int64_t spare = t->block_slots - 1, block_bytes = t->block_slots * job.slot_bytes;
    cvl_prefetch_list fetches = cvl_list_fetches(batch);
    int64_t fetching = pace_fetches(t, &fetches,
                                    t->layout.planes * batch->slice.panels * batch->plan->run_count *
                                        (job.full.tall_tiles + job.full.low_tiles));
    for (int64_t i = 0; i < t->layout.points; i++) {
        job.gemm.fetches = i >= fetching ? &fetches : NULL;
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

void cvl_multiply_batch(const cvl_tile_batch *batch) {
    if (batch->plan->tiling.narrow)
        multiply_narrow_batch(batch);
    else
        multiply_wide_batch(batch);
}

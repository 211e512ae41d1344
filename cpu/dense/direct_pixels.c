/* The direct sum with lanes across pixels: a register tile is a few output channels by a few vectors of outputs.

   It wastes no lanes on layers with few outputs or small groups, and needs no transposes for channels first. A box's
   gathered rows lie end to end, so vectors run on from one row into the next; the sums between rows are dropped. */
#include "core/memory.h"
#include "cpu/counts.h"
#include "cpu/dense/box.h"
#include "cpu/dense/dense.h"
#include "cpu/plain.h"

enum { PIXELS, SLICES };

/* Channels that all taps pass over before the next ones: few enough that their lines stay in the first cache. */
#define RUN_CHANNELS 32
/* Output channels that share each panel of inputs. Short sums take one register tile's worth instead, since their
   time goes into stores, which want few streams. */
#define BLOCK_OUTPUTS 96
#define SHORT_SUM_TERMS 32
/* How far along each row y is prefetched. */
#define STORE_LEAD_BYTES 512

typedef struct geometry {
    cvl_boxing boxing;
    int64_t lanes, real_bytes;
    int64_t slices, slice_outputs, block_outputs; /* slices of each group */
    int64_t length;                               /* of a row of sums, in reals */
    bool stores_directly;                         /* y's outputs lie as the sums do */
    size_t sums_offset, worker_bytes;
} geometry;

typedef struct plan {
    geometry geometry;
    int64_t run_count;
    cvl_gemm_run runs[];
} plan;

typedef struct job {
    const cvl_problem *problem;
    const plan *plan;
    const cvl_call *call;
} job;

static int64_t flat_length(const cvl_boxing *b, const int64_t count[CVL_AXES]) {
    return (count[0] - 1) * b->axis[0].stride + (count[1] - 1) * b->axis[1].stride + count[2];
}

static int64_t block_outputs(const cvl_problem *p) {
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(p->type);
    return p->group_in * cvl_taps(p) <= SHORT_SUM_TERMS ? kernels->of_vectors[kernels->max_vectors].max_rows
                                                        : BLOCK_OUTPUTS;
}

/* Inputs are [channel][copy][position]. */
static geometry geometry_of(const cvl_problem *p, const cvl_choice *choice) {

    geometry g = {.boxing = cvl_cut_boxes(p, choice->parameters.value[PIXELS], true),
                  .lanes = cvl_lanes(p->type),
                  .real_bytes = (int64_t)cvl_real_bytes(p->type),
                  .slice_outputs = cvl_ceil_div(p->group_out, choice->parameters.value[SLICES]),
                  .stores_directly = true};
    cvl_boxing *b = &g.boxing;
    g.slices = cvl_ceil_div(p->group_out, g.slice_outputs);
    g.block_outputs = cvl_min(g.slice_outputs, block_outputs(p));
    int64_t stride = 1, copy_stride = cvl_round_up(b->volume, g.lanes);
    bool has_gaps = false; /* sums between the rows, which are no outputs */
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        b->axis[a].stride = stride;
        b->axis[a].copy_stride = copy_stride;
        if (b->axis[a].outputs > 1 && (has_gaps || p->axis[a].y_stride != stride))
            g.stores_directly = false;
        has_gaps = has_gaps || b->axis[a].span != p->axis[a].out;
        stride *= b->axis[a].span;
        copy_stride *= b->axis[a].copies;
    }
    /* An odd number of vectors spreads the channels over the cache's sets, and leaves room for the last vector. */
    b->channel_stride = ((copy_stride / g.lanes + 1) | 1) * g.lanes;
    g.length = (cvl_ceil_div(flat_length(b, (int64_t[]){b->axis[0].outputs, b->axis[1].outputs, b->axis[2].outputs}),
                             g.lanes) |
                1) *
               g.lanes;
    g.sums_offset = cvl_bytes((double)b->channel_stride * (double)p->group_in, (size_t)g.real_bytes);
    g.worker_bytes = g.sums_offset + cvl_bytes((double)g.length * (double)g.block_outputs, (size_t)g.real_bytes);
    return g;
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (cvl_is_complex(p->type))
        return "it needs a real type";
    if (p->group_in == 1 && p->group_out == 1)
        return "each group has a single channel";
    int64_t channels = cvl_max(p->group_in, cvl_min(p->group_out, block_outputs(p)));
    cvl_offer_boxes(p, constraints, channels * (int64_t)cvl_real_bytes(p->type),
                    cvl_ceil_div(p->group_out, CVL_GEMM_MAX_ROWS), list);
    return NULL;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    geometry g = geometry_of(p, choice);
    const cvl_boxing *b = &g.boxing;
    e->packed_bytes = cvl_plain_weight_bytes(p);
    e->workspace_bytes = cvl_bytes(choice->threads, g.worker_bytes);
    e->tasks = p->groups * g.slices * p->batch * b->boxes;
    double tasks = (double)e->tasks, full_boxes = (double)(p->groups * g.slices * p->batch);
    for (int a = 0; a < CVL_AXES; a++)
        full_boxes *= (double)p->axis[a].out / (double)b->axis[a].outputs;
    int64_t vectors =
        cvl_ceil_div(flat_length(b, (int64_t[]){b->axis[0].outputs, b->axis[1].outputs, b->axis[2].outputs}), g.lanes);
    double sums = full_boxes * (double)vectors * (double)g.slice_outputs;
    double gathered = tasks * (double)g.sums_offset / (double)(g.lanes * g.real_bytes);
    bool x_in_rows = p->axis[2].x_stride == 1 || p->axis[2].n == 1, strided = p->axis[2].stride > 1;
    const int64_t terms = p->group_in * cvl_taps(p);
    cvl_count_products(&e->run, p->type, sums, g.slice_outputs, cvl_min(vectors, CVL_GEMM_MAX_VECTORS), terms);
    if (g.slice_outputs == 1) /* its loads of inputs straddle cache lines, and nothing shares them */
        e->run.of[CVL_LOADS] += sums * (double)terms / 2;
    cvl_count_moved_vectors(&e->run, p->type, gathered,
                            p->axis[2].stride > 2
                                ? CVL_MOVE_SINGLY
                                : cvl_vector_move(x_in_rows, strided || (!x_in_rows && p->group_in < g.lanes)));
    const bool y_in_rows = p->axis[2].y_stride == 1;
    if (!g.stores_directly)
        cvl_count_moved_vectors(&e->run, p->type, sums,
                                cvl_vector_move(y_in_rows, !y_in_rows && g.block_outputs < g.lanes));
    cvl_count_weights(&e->run, p, (double)e->packed_bytes, p->groups * g.slices, (double)(p->batch * b->boxes), 0);
    cvl_count_arrays(e, p, g.stores_directly ? CVL_ARRAYS_STREAMED : CVL_ARRAYS_AWAITED);
    e->run.of[CVL_CALL_STEPS] +=
        tasks * (double)(b->copies + 2 * cvl_ceil_div(g.slice_outputs, g.block_outputs)) * CVL_GATHER_STEPS;
    cvl_count_packing(e, p, (double)cvl_weight_count(p) * (p->axis[2].w_stride == 1 ? 0.2 : 2));
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    int64_t taps = cvl_taps(p), channels = taps > 1 ? RUN_CHANNELS : CVL_DIRECT_SUM_TERMS;
    int64_t count = cvl_ceil_div(p->group_in, channels) * taps;
    plan *made = instance->state = cvl_allocate(sizeof(plan) + cvl_bytes((double)count, sizeof(cvl_gemm_run)));
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->geometry = geometry_of(p, &instance->choice);
    made->run_count = count;
    const cvl_boxing *b = &made->geometry.boxing;
    for (int64_t i = 0; i < count; i++) {
        int64_t first = i / taps * channels, tap = i % taps;
        made->runs[i] = (cvl_gemm_run){first * taps + tap, first * b->channel_stride + cvl_box_tap_offset(p, b, tap),
                                       cvl_min(channels, p->group_in - first)};
    }
    return CONVOLO_OK;
}

/* Computes and finishes `outputs`, whose channels are at most a block. */
static void run_block(const job *j, const cvl_tile *outputs, const char *inputs, char *sums) {
    const cvl_problem *p = j->problem;
    const geometry *g = &j->plan->geometry;
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(p->type);
    int64_t length = flat_length(&g->boxing, outputs->count), vectors = cvl_ceil_div(length, g->lanes);
    int64_t widest = cvl_ceil_div(vectors, cvl_ceil_div(vectors, kernels->max_vectors));
    cvl_gemm_split full = cvl_gemm_split_rows(&kernels->of_vectors[widest], outputs->channels);
    cvl_gemm_split last = cvl_gemm_split_rows(&kernels->of_vectors[(vectors - 1) % widest + 1], outputs->channels);
    const cvl_array y = cvl_array_y(p, j->call->y);

    cvl_gemm_finish finish = cvl_gemm_finish_of(p);
    finish.bias_by_row = true;
    finish.bias = j->call->bias ? cvl_at(j->call->bias, outputs->first_channel * g->real_bytes) : NULL;
    cvl_gemm gemm = {.a_row = p->group_in * cvl_taps(p),
                     .a_step = cvl_taps(p),
                     .b_step = g->boxing.channel_stride,
                     .c_vector = g->lanes,
                     .addend_row = g->length,
                     .addend_vector = g->lanes};
    gemm.a = cvl_at(j->call->packed, outputs->first_channel * gemm.a_row * g->real_bytes);
    for (int64_t run = 0, end; run < j->plan->run_count; run = end) {
        end = cvl_end_of_sum(j->plan->runs, run, j->plan->run_count);
        gemm.runs = j->plan->runs + run;
        gemm.run_count = end - run;
        gemm.finish = g->stores_directly && end == j->plan->run_count ? &finish : NULL;
        gemm.c_row = gemm.finish ? cvl_array_reals(&y, CVL_CHANNELS, 1) : g->length;
        gemm.c_ahead = gemm.finish ? STORE_LEAD_BYTES : 0;
        char *results = gemm.finish ? cvl_array_at(&y, outputs->item, outputs->first_channel, outputs->first) : sums;
        for (int64_t at = 0; at < length; at += (1 + gemm.more_panels) * widest * g->lanes) {
            finish.columns = length - at;
            gemm.b = inputs + at * g->real_bytes;
            gemm.c = results + at * g->real_bytes;
            gemm.addend = run ? sums + at * g->real_bytes : NULL;
            gemm.more_panels =
                cvl_gemm_is_short(&gemm, g->lanes) ? cvl_max(finish.columns / (widest * g->lanes) - 1, 0) : 0;
            cvl_gemm_multiply(&gemm, gemm.more_panels || finish.columns > widest * g->lanes ? &full : &last);
        }
    }
    if (!g->stores_directly)
        cvl_tile_kernels_for(p->type)->finish(p, outputs, sums, j->call->bias, j->call->y);
}

static void run_box(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_problem *p = j->problem;
    const geometry *g = &j->plan->geometry;
    const cvl_boxing *b = &g->boxing;
    char *inputs = cvl_at(j->call->workspace, worker * (int64_t)g->worker_bytes);
    task = cvl_groups_first(p, task, p->groups * g->slices, p->batch * b->boxes);
    int64_t slice = task / b->boxes / p->batch, group = slice / g->slices;
    cvl_tile outputs = cvl_box_at(p, b, task % b->boxes);
    outputs.item = task / b->boxes % p->batch;
    outputs.channel_stride = g->length;
    for (int a = 0; a < CVL_AXES; a++)
        outputs.stride[a] = b->axis[a].stride;
    cvl_gather_box(p, b, &outputs, group * p->group_in, p->group_in, j->call->x, inputs);

    int64_t first = group * p->group_out + slice % g->slices * g->slice_outputs;
    int64_t end = cvl_min(first + g->slice_outputs, (group + 1) * p->group_out);
    for (outputs.first_channel = first; outputs.first_channel < end; outputs.first_channel += outputs.channels) {
        outputs.channels = cvl_min(g->block_outputs, end - outputs.first_channel);
        run_block(j, &outputs, inputs, inputs + g->sums_offset);
    }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_box, &(job){&instance->problem, instance->state, call});
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_pixels = {
    .name = "direct_pixels",
    .revision = 1,
    .parameter_names = {"pixels", "slices"},
    .candidates = candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_plainly,
    .packed_layout = cvl_packs_any_shape_alike,
    .run = run,
};

/* The direct sum as one GEMM: the windows of a strip of outputs, by panels of weights.

   It is for plans of layers with many weights and few pixels, where packing would take longer than the sums. Each panel
   is prefetched from the caller's weights during the products before it, copied into the cache, and used at once. So
   the weights are read once a strip, and never written to memory. A function keeps the panels. */
#include "cpu/columns/columns.h"
#include "cpu/columns/windows.h"
#include "cpu/counts.h"
#include "cpu/gradient/product.h"
#include "cpu/plain.h"

#include <math.h>
#include <string.h>

enum { BORROWS };

/* Blocks are added in sequence: more would let round-off approach the error bound. */
#define MOST_BLOCKS 8192

typedef struct layer {
    const cvl_problem *problem;
    const cvl_call *call;
    cvl_windows windows;
    int64_t width;                 /* of a panel, in output channels */
    int64_t slice_outputs, slices; /* of one group */
    bool borrows;
    size_t panel_bytes;
    size_t panel_at, sums_at, fetches_at, worker_bytes;
} layer;

/* Then a block with its taps innermost is transposed in whole vectors. */
static bool has_dense_taps_innermost(const cvl_problem *p) {
    const cvl_axis *a = p->axis;
    return a[2].w_stride == 1 && a[2].taps > 1 && a[2].dilation == 1 &&
           (p->group_in == 1 || p->w_in_stride == cvl_taps(p));
}

static layer plan(const cvl_problem *p, const cvl_choice *choice) {
    const size_t size = cvl_element_bytes(p->type);
    const int64_t lanes = cvl_lanes(p->type), vectors = cvl_ceil_div(p->group_out, lanes);
    layer l = {p, NULL, cvl_plan_windows(p, has_dense_taps_innermost(p)),
               cvl_cut_up(vectors, cvl_gemm_kernels_for(p->type)->max_vectors).size * lanes};
    const cvl_strips *strips = &l.windows.strips;
    const int64_t panels = cvl_ceil_div(p->group_out, l.width);
    const int64_t fitting = (int64_t)(cvl_this_machine()->l2_bytes / 2 / size) / (strips->pixels * l.width);
    const int64_t unit = cvl_slices_for_threads(p->groups * strips->count, choice->threads);
    l.slice_outputs = cvl_ceil_div(panels, cvl_round_up(cvl_cut_up(panels, fitting).pieces, unit)) * l.width;
    l.slices = cvl_ceil_div(p->group_out, l.slice_outputs);
    l.worker_bytes = l.windows.bytes;
    l.borrows = choice->parameters.value[BORROWS];
    l.panel_bytes = cvl_bytes((double)(l.windows.cut.elements * l.width), size);
    l.panel_at = cvl_reserve(&l.worker_bytes, l.borrows, l.panel_bytes);
    l.sums_at = cvl_reserve(&l.worker_bytes, (double)(strips->pixels * l.slice_outputs), size);
    l.fetches_at = cvl_reserve(&l.worker_bytes, CVL_MOST_WEIGHT_FETCHES, sizeof(uintptr_t));
    return l;
}

static int64_t panels_of_block(const layer *l) { return cvl_ceil_div(l->problem->group_out, l->width); }

static int64_t panel_count(const layer *l) { return l->problem->groups * l->windows.cut.blocks * panels_of_block(l); }

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (cvl_is_complex(p->type))
        return "it needs a real type";
    if (p->group_out == 1 || p->group_in * cvl_taps(p) < cvl_lanes(p->type))
        return "each group has too few weights";
    const cvl_windows windows = cvl_plan_windows(p, has_dense_taps_innermost(p));
    if (windows.cut.blocks > MOST_BLOCKS)
        return "its sums would be too long";
    cvl_offer(list, (cvl_parameters){{!constraints->weights_reused}});
    return cvl_objection_to_windows(&windows);
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    const layer l = plan(p, choice);
    const cvl_strips *strips = &l.windows.strips;
    const int64_t lanes = cvl_lanes(p->type), terms = cvl_ceil_div(p->group_in * cvl_taps(p), l.windows.cut.blocks);
    const double pixels = (double)p->batch * (double)cvl_outputs(p), blocks = (double)l.windows.cut.blocks;
    const double vectors = (double)p->groups * (double)cvl_ceil_div(p->group_out, lanes);
    const double copied = (double)strips->count * vectors * blocks * (double)terms;
    const cvl_move weight_move = cvl_vector_move(p->w_out_stride == 1, p->w_out_stride != 1 && p->axis[2].w_stride < 0);
    e->tasks = p->groups * strips->count * l.slices;
    e->packed_bytes = l.borrows ? sizeof(void *) : cvl_bytes((double)panel_count(&l), l.panel_bytes);
    e->workspace_bytes = cvl_bytes(choice->threads, l.worker_bytes);
    cvl_count_products(&e->run, p->type, pixels * vectors * blocks, strips->pixels, l.width / lanes, terms);
    cvl_count_windows(&e->run, p, &l.windows, (double)(p->groups * l.slices) * blocks / 2);
    cvl_count_moved_vectors(&e->run, p->type, pixels * vectors, cvl_vector_move(p->y_channel_stride == 1, false));
    cvl_count_weights(&e->run, p, (double)cvl_plain_weight_bytes(p), 1, (double)strips->count, 0);
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
    e->run.of[CVL_CALL_STEPS] += 5 * CVL_GATHER_STEPS * copied / (double)terms * (double)lanes / (double)l.width;
    if (l.borrows) {
        cvl_count_moved_vectors(&e->run, p->type, copied / 2, weight_move);
    } else {
        cvl_count_moved_vectors(&e->pack, p->type, copied / 2 / (double)strips->count, weight_move);
        cvl_count_packing(e, p, 0);
    }
}

/* Panels are [group][block][output channels]. Each has its rows in the order of the windows' columns. */
static cvl_weight_copy panel_at(const layer *l, int64_t index, const void *w) {
    const cvl_problem *p = l->problem;
    const int64_t skipped = cvl_next_digit(&index, panels_of_block(l)) * l->width;
    const cvl_kernel_block k = cvl_kernel_block_at(&l->windows.cut, cvl_next_digit(&index, l->windows.cut.blocks));
    const int64_t offset = (index * p->group_out + skipped) * p->w_out_stride + k.offset;
    cvl_weight_copy copy = {cvl_at(w, offset * (int64_t)cvl_element_bytes(p->type)),
                            cvl_min(l->width, p->group_out - skipped)};
    int64_t stride = l->width;
    for (const int *d = l->windows.order; d < l->windows.order + CVL_KERNEL_DIMS; stride *= k.count[*d++]) {
        copy.count[*d] = k.count[*d];
        copy.from[*d] = l->windows.cut.stride[*d];
        copy.to[*d] = stride;
    }
    return copy;
}

static void copy_panel(const layer *l, int64_t index, const void *w, void *to) {
    const cvl_weight_copy copy = panel_at(l, index, w);
    /* Idle lanes are never read back, but subnormal rubbish in them would be slow. */
    if (copy.outputs % cvl_lanes(l->problem->type) != 0)
        memset(to, 0, l->panel_bytes);
    cvl_copy_weights(l->problem, &copy, to);
}

static void pack_panel(const void *shared, int64_t index, int worker) {
    (void)worker;
    const layer *l = shared;
    copy_panel(l, index, l->call->w, cvl_at(l->call->packed, index * (int64_t)l->panel_bytes));
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return instance->choice.parameters.value[BORROWS] ? 0 : CVL_DIGEST(has_dense_taps_innermost(&instance->problem));
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    layer l = plan(&instance->problem, &instance->choice);
    l.call = call;
    if (l.borrows)
        return cvl_borrow_weights(call);
    cvl_parallel_for(&call->team, panel_count(&l), pack_panel, &l);
    return CONVOLO_OK;
}

/* Sums are [panel][pixel][output channel]. */
static void add_block(const layer *l, int64_t block, const cvl_strip *strip, int64_t first, int64_t end,
                      char *workspace) {
    const cvl_problem *p = l->problem;
    const int64_t group = first / p->group_out, size = (int64_t)cvl_element_bytes(p->type);
    const int64_t first_panel =
        (group * l->windows.cut.blocks + block) * panels_of_block(l) + first % p->group_out / l->width;
    const cvl_kernel_block k = cvl_kernel_block_at(&l->windows.cut, block);
    const void *w = l->borrows ? cvl_borrowed_weights(l->call) : NULL;
    cvl_gather_windows(p, &l->windows, &k, group, *strip, l->call->x, workspace);
    cvl_gemm gemm = {.a = workspace, .a_row = l->windows.pitch, .a_step = 1, .b_step = l->width};
    cvl_gemm_run runs[CVL_MOST_COLUMNS / CVL_BURST_TERMS];
    for (int64_t output = first, panel = first_panel; output < end; output += l->width, panel++) {
        const int64_t next = output + l->width < end ? panel + 1 : first_panel + panels_of_block(l);
        gemm.b = w ? workspace + l->panel_at : cvl_at(l->call->packed, panel * (int64_t)l->panel_bytes);
        gemm.c = workspace + l->sums_at + (output - first) * strip->pixels * size;
        if (w)
            copy_panel(l, panel, w, workspace + l->panel_at);
        cvl_prefetch_list fetches = {0};
        if (w && next < panel_count(l) && cvl_has_distant_weights(p)) {
            const cvl_weight_copy copy = panel_at(l, next, w);
            fetches = cvl_list_weights(p, &copy, cvl_at(workspace, (int64_t)l->fetches_at));
        }
        cvl_pace_fetches(p->type, &gemm, runs, k.taps * k.count[CVL_CHANNELS], strip->pixels, l->width, &fetches);
        cvl_multiply_panels(p->type, gemm, strip->pixels,
                            cvl_ceil_div(cvl_min(l->width, end - output), cvl_lanes(p->type)), block > 0);
    }
}

static void run_strip(const void *shared, int64_t task, int worker) {
    const layer *l = shared;
    const cvl_problem *p = l->problem;
    const int64_t skipped = cvl_next_digit(&task, l->slices) * l->slice_outputs,
                  group = cvl_next_digit(&task, p->groups);
    const int64_t first = group * p->group_out + skipped,
                  end = first + cvl_min(l->slice_outputs, p->group_out - skipped);
    const int64_t size = (int64_t)cvl_element_bytes(p->type);
    const cvl_strip strip = cvl_strip_at(&l->windows.strips, task);
    char *workspace = cvl_at(l->call->workspace, worker * (int64_t)l->worker_bytes);
    for (int64_t block = 0; block < l->windows.cut.blocks; block++)
        add_block(l, block, &strip, first, end, workspace);

    const cvl_destination to = cvl_destination_at(p, l->call, 0);
    for (int64_t output = first; output < end; output += l->width) {
        cvl_tile tile = strip.tile;
        tile.first_channel = output;
        tile.channels = cvl_min(l->width, end - output);
        tile.channel_stride = 1;
        int64_t stride = cvl_round_up(tile.channels, cvl_lanes(p->type));
        for (int a = CVL_AXES - 1; a >= 0; stride *= tile.count[a--])
            tile.stride[a] = stride;
        for (int64_t i = 0; i < strip.items; i++, tile.item++)
            cvl_finish_tile(p, &tile, workspace + l->sums_at + ((output - first) * strip.pixels + i * stride) * size,
                            &to);
    }
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    layer l = plan(&instance->problem, &instance->choice);
    l.call = call;
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_strip, &l);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_direct_columns = {.name = "direct_columns",
                                          .revision = 1,
                                          .parameter_names = {"borrows"},
                                          .serves = CVL_NEEDS_GATHER | CVL_NEEDS_FINISH,
                                          .candidates = candidates,
                                          .estimate = estimate,
                                          .pack = pack,
                                          .packed_layout = packed_layout,
                                          .run = run};

/* Packs the panels of direct_channels, and takes each box of outputs through them. */
#include "cpu/dense/direct_channels_run.h"

#include "core/memory.h"
#include "kernels/io/rows.h"

/* A box's dimensions are its batch items, then the axes. */
#define DIMS (CVL_AXES + 1)
/* Input channels that are packed for a whole panel before the next ones, so that its rows fill while in cache. */
#define PACKED_TOGETHER 32

typedef struct job {
    const cvl_problem *problem;
    const cvl_channels_plan *plan;
    const cvl_call *call;
} job;

/* Packed weights are [slice][panel][tap][channel][lane]. */
static void pack_panel(const void *shared, int64_t task, int worker) {
    (void)worker;
    const job *j = shared;
    const cvl_problem *p = j->problem;
    const cvl_slicing *s = &j->plan->geometry.slicing;
    cvl_weight_lanes lanes[CVL_MAX_PANEL_LANES];
    int64_t vectors = cvl_panel_weight_lanes(p, s, task / s->panels, task % s->panels, lanes);
    int64_t period = cvl_weight_period(s), width = cvl_panel_width(s), step = s->depth * width;
    cvl_weight_loops loops = {.from_step = {p->w_in_stride * s->reals}, .to_step = {period * width}};
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        loops.count[a + 1] = p->axis[a].taps;
        loops.from_step[a + 1] = p->axis[a].w_stride * s->reals;
        loops.to_step[a + 1] = step;
        step *= p->axis[a].taps;
    }
    char *panel = cvl_at(j->call->packed, task * (int64_t)j->plan->geometry.panel_bytes);
    for (int64_t channel = 0; channel < s->depth / period; channel += PACKED_TOGETHER) {
        loops.count[0] = cvl_min(PACKED_TOGETHER, s->depth / period - channel);
        const void *w = cvl_at(j->call->w, channel * loops.from_step[0] * s->real_bytes);
        for (int64_t i = 0; i < vectors * period; i++) {
            int64_t at = (channel * period + i % period) * width + i / period * s->lanes;
            cvl_weight_kernels_for(p->type)->pick(&lanes[i], &loops, w, panel + at * s->real_bytes);
        }
    }
}

convolo_status cvl_pack_channels(const cvl_instance *instance, const cvl_call *call) {
    job j = {&instance->problem, instance->state, call};
    const cvl_slicing *s = &j.plan->geometry.slicing;
    cvl_parallel_for(&call->team, s->count * s->panels, pack_panel, &j);
    return CONVOLO_OK;
}

/* A box's inputs, partial sums and outputs, with steps in reals. */
typedef struct box_arrays {
    cvl_tile outputs;
    int64_t count[DIMS], input_step[DIMS], sum_step[DIMS], y_step[DIMS];
    int along; /* the dimension of a register tile's rows */
    int64_t items, item_sums;
    const char *inputs;
    char *sums, *y;
} box_arrays;

/* Joins dimensions that continue each other, as a pointwise layer's do, so that short rows fill register tiles. */
static void join_dimensions(box_arrays *b, bool stores_directly) {
    b->along = DIMS - 1;
    for (int d = DIMS - 2, inner = DIMS - 1; d >= 0; d--) {
        int64_t n = b->count[inner];
        if (b->input_step[d] == n * b->input_step[inner] && b->sum_step[d] == n * b->sum_step[inner] &&
            (!stores_directly || b->y_step[d] == n * b->y_step[inner])) {
            b->count[inner] *= b->count[d];
            b->count[d] = 1;
        } else if (b->count[d] > 1) {
            inner = d;
        }
        if (b->count[b->along] < CVL_GEMM_MAX_ROWS && b->count[inner] > b->count[b->along])
            b->along = inner;
    }
}

static box_arrays open_box(const job *j, const cvl_slice *slice, int64_t index, char *workspace) {
    const cvl_problem *p = j->problem;
    const cvl_channels_geometry *g = &j->plan->geometry;
    const cvl_slicing *s = &g->slicing;
    box_arrays b = {.outputs = cvl_box_at(p, &g->boxing, index % g->boxing.boxes),
                    .inputs = workspace,
                    .sums = workspace + g->sums_offset};
    b.outputs.item = index / g->boxing.boxes * g->items;
    b.outputs.channel_stride = 1;
    int64_t first_channel = slice->first_input / s->reals, element_bytes = s->reals * s->real_bytes;
    const cvl_array x = cvl_array_x(p, j->call->x), y = cvl_array_y(p, j->call->y);
    int64_t first_input[CVL_AXES], sum_step = cvl_panel_width(s);
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        b.count[a + 1] = b.outputs.count[a];
        b.input_step[a + 1] = g->boxing.axis[a].advance * g->boxing.axis[a].stride * s->reals;
        b.y_step[a + 1] = cvl_array_reals(&y, a, 1);
        b.sum_step[a + 1] = sum_step;
        b.outputs.stride[a] = sum_step / s->reals;
        sum_step *= b.outputs.count[a];
        first_input[a] = b.outputs.first[a] * p->axis[a].stride - p->axis[a].before;
    }
    b.items = b.count[0] = cvl_min(g->items, p->batch - b.outputs.item);
    b.input_step[0] = g->item_stride * s->reals;
    b.y_step[0] = cvl_array_reals(&y, CVL_ITEMS, 1);
    b.item_sums = b.sum_step[0] = sum_step;
    b.y = cvl_array_at(&y, b.outputs.item, 0, b.outputs.first);
    if (g->in_place)
        b.inputs = cvl_array_at(&x, b.outputs.item, first_channel, first_input);
    for (cvl_tile one = b.outputs; !g->in_place && one.item < b.outputs.item + b.count[0]; one.item++)
        cvl_gather_box(p, &g->boxing, &one, first_channel, s->inputs / s->reals, j->call->x,
                       workspace + (one.item - b.outputs.item) * g->item_stride * element_bytes);
    join_dimensions(&b, p->y_channel_stride == 1);
    return b;
}

/* One sum for the whole box. Its results go to the box's sums, or, with gemm->finish, to y. */
static void multiply_box(const cvl_channels_geometry *g, const box_arrays *b, cvl_gemm *gemm,
                         const cvl_gemm_split *split, const char *inputs, char *y, bool adds) {
    int64_t count[DIMS], i[DIMS], bytes = g->slicing.real_bytes;
    for (int d = 0; d < DIMS; d++)
        count[d] = d == b->along ? 1 : b->count[d];
    const int64_t *c_step = gemm->finish ? b->y_step : b->sum_step;
    gemm->c_row = c_step[b->along];
    const bool streams_x = gemm->stream_row && !gemm->stream;
    gemm->c_ahead = gemm->finish && !gemm->finish->bypass_cache ? gemm->c_row * bytes * CVL_GEMM_MAX_ROWS : 0;
    for (i[0] = 0; i[0] < count[0]; i[0]++)
        for (i[1] = 0; i[1] < count[1]; i[1]++)
            for (i[2] = 0; i[2] < count[2]; i[2]++)
                for (i[3] = 0; i[3] < count[3]; i[3]++) {
                    int64_t a = 0, c = 0, addend = 0;
                    for (int d = 0; d < DIMS; d++) {
                        a += i[d] * b->input_step[d];
                        c += i[d] * c_step[d];
                        addend += i[d] * b->sum_step[d];
                    }
                    gemm->a = inputs + a * bytes;
                    if (streams_x)
                        gemm->stream = cvl_at(gemm->a, CVL_GEMM_MAX_ROWS * gemm->stream_row);
                    gemm->c = (gemm->finish ? y : b->sums) + c * bytes;
                    gemm->addend = adds ? b->sums + addend * bytes : NULL;
                    cvl_gemm_multiply(gemm, split);
                    if (gemm->stream)
                        gemm->stream = cvl_at(gemm->stream, b->count[b->along] * gemm->stream_row);
                }
}

/* Where x is read in place as whole pixels, its first reader prefetches the next register tile's as it goes. Otherwise
   weights that are not in the cache are prefetched a sum ahead, over all the box's rows. */
static void pace_stream(const cvl_channels_geometry *g, const box_arrays *b, cvl_gemm *gemm, bool is_first_sum) {
    const int64_t bytes = g->slicing.real_bytes;
    gemm->stream = NULL;
    gemm->stream_row = gemm->stream_step = 0;
    if (is_first_sum && g->in_place && !g->slicing.bundled && gemm->a_row == g->slicing.depth) {
        gemm->stream_row = gemm->a_row * bytes;
        gemm->stream_step = cvl_ceil_div(gemm->stream_row, gemm->runs->depth);
    } else if (g->streams_weights && !g->slicing.bundled) {
        const cvl_gemm_run *last = &gemm->runs[gemm->run_count - 1];
        const int64_t end = last->b + last->depth * gemm->b_step;
        gemm->stream = cvl_at(gemm->b, end * bytes);
        gemm->stream_step = cvl_ceil_div(gemm->b_step * bytes, b->count[0] * b->count[1] * b->count[2] * b->count[3]);
        gemm->stream_row = (end - gemm->runs->b) / gemm->b_step * gemm->stream_step;
    }
}

static bool starts_cache_lines(const box_arrays *b, int64_t first_output, int64_t real_bytes) {
    int64_t steps = first_output;
    for (int d = 0; d < DIMS; d++)
        steps |= b->y_step[d];
    return ((uintptr_t)b->y | (uintptr_t)(steps * real_bytes)) % CVL_CACHE_LINE == 0;
}

static void run_box(const void *shared, int64_t task, int worker) {
    const job *j = shared;
    const cvl_problem *p = j->problem;
    const cvl_channels_geometry *g = &j->plan->geometry;
    const cvl_slicing *s = &g->slicing;
    const int64_t boxes = g->item_blocks * g->boxing.boxes;
    task = s->bundled ? task : cvl_groups_first(p, task, s->count, boxes);
    int64_t index = task / boxes, width = cvl_panel_width(s);
    cvl_slice slice = cvl_slice_at(p, s, index);
    box_arrays b = open_box(j, &slice, task % boxes, cvl_at(j->call->workspace, worker * (int64_t)g->worker_bytes));
    cvl_gemm_finish finish = cvl_gemm_finish_of(p);
    cvl_gemm gemm = {.a_row = b.input_step[b.along],
                     .a_step = 1,
                     .b_step = width,
                     .c_vector = s->lanes,
                     .addend_row = b.sum_step[b.along],
                     .addend_vector = s->lanes};
    bool stores_directly = p->y_channel_stride == 1;

    for (int64_t panel = 0; panel < slice.panels; panel++) {
        const cvl_gemm_family *family =
            cvl_gemm_family_for(cvl_gemm_kernels_for(p->type), s, cvl_vectors_in_panel(s, &slice, panel));
        cvl_gemm_split split = cvl_gemm_split_rows(family, b.count[b.along]);
        int64_t first_output = slice.first_output + panel * width;
        finish.columns = cvl_min(width, slice.outputs - panel * width);
        finish.bypass_cache = g->bypass_cache && starts_cache_lines(&b, first_output, s->real_bytes);
        finish.bias = j->call->bias ? cvl_at(j->call->bias, first_output * s->real_bytes) : NULL;
        gemm.b = cvl_at(j->call->packed, (index * s->panels + panel) * (int64_t)g->panel_bytes);
        const char *inputs = b.inputs + (s->bundled ? panel * width * s->real_bytes : 0);
        for (int64_t run = 0, end; run < j->plan->run_count; run = end) {
            end = cvl_end_of_sum(j->plan->runs, run, j->plan->run_count);
            gemm.runs = j->plan->runs + run;
            gemm.run_count = end - run;
            gemm.finish = stores_directly && end == j->plan->run_count ? &finish : NULL;
            pace_stream(g, &b, &gemm, panel == 0 && run == 0);
            multiply_box(g, &b, &gemm, &split, inputs, stores_directly ? b.y + first_output * s->real_bytes : NULL,
                         run > 0);
        }
        cvl_tile one = b.outputs;
        one.first_channel = first_output / s->reals;
        one.channels = finish.columns / s->reals;
        for (int64_t item = 0; !stores_directly && item < b.items; item++, one.item++)
            cvl_tile_kernels_for(p->type)->finish(p, &one, b.sums + item * b.item_sums * s->real_bytes, j->call->bias,
                                                  j->call->y);
    }
    if (g->bypass_cache)
        cvl_row_kernels_for(p->type)->fence();
}

convolo_status cvl_run_channels(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, run_box, &(job){&instance->problem, instance->state, call});
    return CONVOLO_OK;
}

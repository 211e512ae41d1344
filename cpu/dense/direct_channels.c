/* The direct sum with lanes across output channels: a register tile is a few outputs by a panel of channels.

   Taps that are neighbours in memory merge with the channels into one run of the reduction, which serves layers with
   few inputs. direct_groups is the same loop over vectors that each hold several small groups. */
#include "core/memory.h"
#include "cpu/counts.h"
#include "cpu/dense/dense.h"
#include "cpu/dense/direct_channels_run.h"
#include "kernels/io/prefetch.h"

enum { PIXELS, SLICES, BYPASS };
/* Stores bypass the cache only for sums of up to this many terms: longer ones hide the wait for y. */
#define BYPASS_TERMS 32
/* And only for pieces of a pixel of at least this size: memory takes shorter ones more slowly than the cache does. */
#define BYPASS_BYTES 128
/* With fewer outputs, prefetching weights that are cached already slows their sums. */
#define STREAMING_ROWS 24

static bool can_read_in_place(const cvl_problem *p) {
    for (int a = 0; a < CVL_AXES; a++)
        if (p->axis[a].before > 0 || cvl_reach(&p->axis[a], p->axis[a].out) - p->axis[a].before > p->axis[a].n)
            return false;
    return p->x_channel_stride == 1 || p->group_in == 1;
}

/* Gives the buffer's strides, or describes x itself in the same terms. Returns the buffer's elements. */
static double lay_out_inputs(const cvl_problem *p, cvl_channels_geometry *g) {
    double elements = (double)(g->slicing.inputs >> (g->slicing.reals - 1));
    g->boxing.channel_stride = 1;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        cvl_box_axis *axis = &g->boxing.axis[a];
        if (g->in_place) {
            axis->copies = 1;
            axis->advance = p->axis[a].stride;
            axis->shift = p->axis[a].dilation;
            axis->stride = p->axis[a].x_stride;
        } else if (elements * (double)axis->span * (double)axis->copies < (double)CVL_TOO_MANY_BYTES) {
            axis->stride = (int64_t)elements;
            axis->copy_stride = axis->stride * axis->span;
            elements = (double)(axis->copy_stride * axis->copies);
        } else {
            return (double)CVL_TOO_MANY_BYTES;
        }
    }
    g->item_stride = g->in_place ? p->x_batch_stride : (int64_t)elements;
    return g->in_place ? 0 : elements * (double)g->items;
}

static cvl_channels_geometry geometry_of(const cvl_problem *p, const cvl_choice *choice) {
    int64_t pixels = choice->parameters.value[PIXELS];
    cvl_channels_geometry g = {
        .slicing = cvl_slice_channels(p, choice->parameters.value[SLICES], choice->algorithm == &cvl_direct_groups),
        .boxing = cvl_cut_boxes(p, pixels, false),
        .items = cvl_clamp(pixels / cvl_outputs(p), 1, p->batch),
        .bypass_cache = choice->parameters.value[BYPASS],
        .in_place = can_read_in_place(p)};
    g.item_blocks = cvl_ceil_div(p->batch, g.items);
    size_t row_bytes = (size_t)(cvl_panel_width(&g.slicing) * g.slicing.real_bytes);
    g.weight_rows = cvl_taps(p) * g.slicing.depth;
    g.panel_bytes = cvl_bytes((double)g.weight_rows, row_bytes);
    /* Between two calls, a network's other layers push even small weights out of the cache. */
    bool read_seldom =
        pixels >= STREAMING_ROWS && p->batch * cvl_outputs(p) >= STREAMING_ROWS && g.item_blocks * g.boxing.boxes <= 4;
    g.streams_weights =
        read_seldom || (double)g.slicing.panels * (double)g.panel_bytes > (double)cvl_this_machine()->l2_bytes;
    g.sums_offset = cvl_bytes(lay_out_inputs(p, &g), cvl_element_bytes(p->type));
    g.worker_bytes = g.sums_offset + cvl_bytes((double)pixels, row_bytes);
    return g;
}

/* For outputs that the last cache cannot keep anyway, whose stores take longer than their short sums. */
static bool may_bypass_cache(const cvl_problem *p, const cvl_slicing *s) {
    double bytes =
        (double)p->batch * (double)cvl_outputs(p) * (double)cvl_out_channels(p) * (double)cvl_element_bytes(p->type);
    int64_t panel_bytes = cvl_panel_width(s) * s->real_bytes;
    return p->y_channel_stride == 1 && panel_bytes % CVL_CACHE_LINE == 0 && panel_bytes >= BYPASS_BYTES &&
           !cvl_reads_output(&p->epilogue) && cvl_taps(p) * s->depth <= BYPASS_TERMS &&
           bytes > (double)cvl_this_machine()->l3_bytes / 2;
}

static const char *channel_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (p->group_in == 1 && p->group_out == 1)
        return "each group has a single channel";
    cvl_slicing s = cvl_slice_channels(p, 1, false);
    cvl_offer_boxes(p, constraints, cvl_max(s.inputs, cvl_panel_width(&s)) * s.real_bytes, s.panels * s.panel_vectors,
                    list);
    if (may_bypass_cache(p, &s))
        cvl_offer(list, (cvl_parameters){{list->parameters[0].value[PIXELS], 1, true}});
    return NULL;
}

static const char *group_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (!cvl_can_bundle_groups(p))
        return "it needs real groups of 2, 4 or 8 channels in and out that fill whole vectors";
    cvl_slicing s = cvl_slice_channels(p, 1, true);
    cvl_offer_boxes(p, constraints, s.inputs * s.real_bytes, 1, list);
    return NULL;
}

/* The longest run of rows that register tiles can share out: see join_dimensions in direct_channels_run.c. */
static int64_t rows_in_run(const cvl_problem *p, const cvl_channels_geometry *g) {
    int64_t longest = g->items, all = g->items;
    for (int a = 0; a < CVL_AXES; a++) {
        longest = cvl_max(longest, g->boxing.axis[a].outputs);
        all *= g->boxing.axis[a].outputs;
    }
    bool pointwise = cvl_taps(p) == 1 && (!g->in_place || cvl_outputs(p) == cvl_samples(p));
    int64_t last = g->boxing.axis[CVL_AXES - 1].outputs;
    return pointwise ? all : last >= CVL_GEMM_MAX_ROWS ? last : longest;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_channels_geometry g = geometry_of(p, choice);
    const cvl_slicing *s = &g.slicing;
    double pixels = (double)p->batch * (double)cvl_outputs(p), boxes = (double)g.item_blocks * (double)g.boxing.boxes;
    double vectors = (double)s->count * (double)cvl_ceil_div(s->outputs, s->lanes);
    int64_t rows = rows_in_run(p, &g);
    double gathered =
        g.in_place ? 0 : boxes * (double)s->count * (double)g.sums_offset / (double)(s->lanes * s->real_bytes);
    e->packed_bytes = cvl_bytes((double)s->count * (double)s->panels, g.panel_bytes);
    e->workspace_bytes = cvl_bytes(choice->threads, g.worker_bytes);
    e->tasks = s->count * g.item_blocks * g.boxing.boxes;
    cvl_count_products(&e->run, p->type, pixels * vectors, rows, s->panel_vectors, g.weight_rows);
    cvl_count_moved_vectors(&e->run, p->type, gathered,
                            cvl_vector_move(p->x_channel_stride == 1, s->inputs < s->lanes));
    if (p->y_channel_stride != 1)
        cvl_count_moved_vectors(&e->run, p->type, pixels * vectors, CVL_MOVE_TRANSPOSED);
    cvl_count_weights(&e->run, p, (double)e->packed_bytes, s->count, boxes, 0);
    cvl_count_arrays(e, p,
                     g.bypass_cache             ? CVL_Y_BYPASSED
                     : p->y_channel_stride == 1 ? CVL_ARRAYS_STREAMED
                                                : CVL_ARRAYS_AWAITED);
    e->run.of[CVL_CALL_STEPS] += (double)e->tasks * (double)(6 + g.boxing.copies + 2 * s->panels) * CVL_GATHER_STEPS;
    cvl_count_packing(e, p, vectors * (double)g.weight_rows * (double)s->lanes);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    cvl_channels_geometry g = geometry_of(p, &instance->choice);
    const cvl_slicing *s = &g.slicing;
    double most_runs = (double)cvl_taps(p) * (double)cvl_ceil_div(s->depth, CVL_DIRECT_SUM_TERMS);
    cvl_channels_plan *made = instance->state =
        cvl_allocate(sizeof(cvl_channels_plan) + cvl_bytes(most_runs, sizeof(cvl_gemm_run)));
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->geometry = g;
    int64_t count = 0;
    for (int64_t tap = 0; tap < cvl_taps(p); tap++) {
        int64_t at = cvl_box_tap_offset(p, &g.boxing, tap) * s->reals;
        for (int64_t row = 0; row < s->depth; row += CVL_DIRECT_SUM_TERMS) {
            cvl_gemm_run run = {at + row, (tap * s->depth + row) * cvl_panel_width(s),
                                cvl_min(CVL_DIRECT_SUM_TERMS, s->depth - row)};
            cvl_gemm_run *last = count ? &made->runs[count - 1] : NULL;
            if (last && !s->bundled && last->a + last->depth == run.a &&
                last->depth + run.depth <= CVL_DIRECT_SUM_TERMS)
                last->depth += run.depth;
            else
                made->runs[count++] = run;
        }
    }
    made->run_count = count;
    return CONVOLO_OK;
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return cvl_digest(&((const cvl_channels_plan *)instance->state)->geometry.slicing, sizeof(cvl_slicing));
}

const cvl_algorithm cvl_direct_channels = {
    .name = "direct_channels",
    .revision = 1,
    .parameter_names = {"pixels", "slices", "bypass"},
    .candidates = channel_candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_channels,
    .packed_layout = packed_layout,
    .packing_parameters = 1 << SLICES,
    .run = cvl_run_channels,
};

const cvl_algorithm cvl_direct_groups = {
    .name = "direct_groups",
    .revision = 1,
    .parameter_names = {"pixels", "slices"},
    .candidates = group_candidates,
    .estimate = estimate,
    .create = create,
    .pack = cvl_pack_channels,
    .packed_layout = packed_layout,
    .packing_parameters = 1 << SLICES,
    .run = cvl_run_channels,
};

/* A block should fit the second-level cache, unless its halo would then be much of it. */
#include "cpu/adapter/blocking.h"

#include "core/machine.h"
#include "core/view.h"

#include <math.h>

#define LARGEST_BLOCK_BYTES 16e6 /* beyond it, a larger halo is the lesser evil */
enum {
    FEW_CHANNELS = 7,
    SHORTEST_ROW_REALS = 512,      /* shorter runs defeat the prefetchers */
    FEWEST_LAYER_POSITIONS = 2048, /* each block reads all of a layer's weights */
    FEWEST_PIXEL_GROUPS = 64,
    /* A piece's length over its halo's. Transforms need several of their own tiles in each block. */
    DIRECT_HALOS = 8,
    TRANSFORM_HALOS = 16,
    SIGNAL_TRANSFORM_HALOS = 128
};

static bool has_pixels(int64_t channels, int64_t channel_stride, int64_t step) {
    return channels > 1 && cvl_abs(channel_stride) < cvl_abs(step);
}

static bool x_has_pixels(const cvl_problem *p) {
    return has_pixels(cvl_in_channels(p), p->x_channel_stride, p->axis[2].x_stride);
}

static bool y_has_pixels(const cvl_problem *p) {
    return has_pixels(cvl_out_channels(p), p->y_channel_stride, p->axis[2].y_stride);
}

bool cvl_has_few_interleaved_channels(const cvl_problem *p) {
    return p->group_in == 1 && cvl_out_channels(p) <= FEW_CHANNELS && (x_has_pixels(p) || y_has_pixels(p));
}

/* Along an axis that is not cut, the algorithm makes the border itself, if it can. */
static bool gathers_border(const cvl_problem *p, const cvl_cut *cut, int axis) {
    return cut[axis].pieces > 1 || (p->axis[axis].mode == CONVOLO_MODE_ZEROS && (cvl_fills(p) || p->skips_nan));
}

static int64_t gathered_length(const cvl_problem *p, const cvl_cut *cut, int axis) {
    return gathers_border(p, cut, axis) ? cvl_reach(&p->axis[axis], cut[axis].size) : p->axis[axis].n;
}

static double block_bytes(const cvl_problem *p, const cvl_cut *cut) {
    double x = (double)p->group_in, y = (double)p->group_out;
    for (int a = 0; a < CVL_AXES; a++) {
        x *= (double)gathered_length(p, cut, a);
        y *= (double)cut[a].size;
    }
    return (x + y) * (double)cut[CVL_CUT_GROUPS].size * (double)cut[CVL_CUT_ITEMS].size *
           (double)cvl_element_bytes(p->type);
}

/* Where that costs least. With no halos to keep, anywhere. */
static bool halve_somewhere(const cvl_problem *p, cvl_cut *cut, int64_t halos) {
    bool pixels = x_has_pixels(p) || y_has_pixels(p);
    double positions = (double)cut[CVL_CUT_ITEMS].size * (double)(cut[0].size * cut[1].size * cut[2].size);
    if (!pixels && cvl_halve(&cut[CVL_CUT_GROUPS], 1))
        return true;
    if (halos > 1 && p->group_in > 1 && positions < 2 * FEWEST_LAYER_POSITIONS)
        return false;
    if (cvl_halve(&cut[CVL_CUT_ITEMS], 1))
        return true;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &p->axis[a];
        int64_t least = (cvl_reach(axis, 1) - 1) * halos / axis->stride;
        if (a == CVL_AXES - 1 && halos > 1)
            least = cvl_max(least, SHORTEST_ROW_REALS / (pixels ? cut[CVL_CUT_GROUPS].size * p->group_in : 1));
        if (cvl_halve(&cut[a], least))
            return true;
    }
    return cvl_halve(&cut[CVL_CUT_GROUPS], halos > 1 ? FEWEST_PIXEL_GROUPS : 1);
}

static void cut_up(const cvl_problem *p, const cvl_constraints *constraints, cvl_blocking *b) {
    bool transforms = b->algorithm->spreads_round_off;
    double largest = fmin(LARGEST_BLOCK_BYTES, (double)constraints->workspace_limit / 8 / constraints->threads);
    double wanted = fmin((double)cvl_this_machine()->l2_bytes * (transforms ? 1 : 0.5), largest);
    int64_t halos = !transforms ? DIRECT_HALOS : p->rank == 1 ? SIGNAL_TRANSFORM_HALOS : TRANSFORM_HALOS;
    for (; halos > 0; halos /= 2) {
        while (block_bytes(p, b->cut) > wanted && halve_somewhere(p, b->cut, halos)) {
        }
        wanted = largest;
    }
}

/* Returns the reals in it. */
static int64_t lay_out_buffer(cvl_problem *block, convolo_array array, bool pixels) {
    cvl_view view = cvl_problem_view(block, array);
    const int64_t order[CVL_VIEW_DIMS] = {5, pixels ? 0 : 4, 3, 2, 1};
    for (int d = 0; d < CVL_VIEW_DIMS; d++)
        view.stride[d] = order[d];
    view = cvl_view_compact(&view);
    cvl_problem_set_view(block, array, &view);
    return cvl_view_elements(&view) << cvl_is_complex(block->type);
}

static void describe_weights(const cvl_problem *p, cvl_blocking *b) {
    cvl_problem *block = &b->block;
    b->variants = 1;
    if (b->needs & CVL_NEEDS_MASK)
        b->variants = 1 + (b->algorithm->spreads_round_off ? CVL_INDICATORS : CVL_SHARES);
    if (b->needs & CVL_NEEDS_EXACT)
        b->variants = 1 + CVL_HIGH_LIMB;
    b->rewrites_weights = b->variants > 1 || (b->needs & CVL_NEEDS_FACTORS);
    if (b->needs & CVL_NEEDS_FACTORS) {
        block->factor_weights = block->factor_stride = 0;
        for (cvl_axis *a = block->axis; a < block->axis + CVL_AXES; a++)
            a->w_first = a->factor = CONVOLO_FACTOR_NONE;
    }
    if (!b->rewrites_weights)
        return;
    block->conjugate = p->conjugate && cvl_is_separable(block);
    block->factor_stride = cvl_is_separable(block);
    cvl_view dense = cvl_problem_view(block, CONVOLO_ARRAY_W);
    dense = cvl_view_dense(&dense);
    cvl_problem_set_view(block, CONVOLO_ARRAY_W, &dense);
}

static void describe_block(const cvl_problem *p, cvl_blocking *b) {
    cvl_problem *block = &b->block;
    *block = (cvl_problem){.type = p->type,
                           .conjugate = p->conjugate,
                           .batch = b->cut[CVL_CUT_ITEMS].size,
                           .groups = b->cut[CVL_CUT_GROUPS].size,
                           .group_in = p->group_in,
                           .group_out = p->group_out,
                           .x_batch_stride = p->x_batch_stride,
                           .x_channel_stride = p->x_channel_stride,
                           .w_out_stride = p->w_out_stride,
                           .w_in_stride = p->w_in_stride,
                           .epilogue = CVL_IDENTITY_EPILOGUE,
                           .factor_weights = p->factor_weights,
                           .factor_stride = p->factor_stride};
    bool separates = cvl_has_few_interleaved_channels(p);
    b->reads_in_place = !(b->needs & ~(unsigned)(CVL_NEEDS_FINISH | CVL_NEEDS_FACTORS)) && !separates;
    for (int a = 0; a < CVL_AXES; a++) {
        block->axis[a] = p->axis[a];
        block->axis[a].out = b->cut[a].size;
        block->axis[a].n = gathered_length(p, b->cut, a);
        block->axis[a].before = gathers_border(p, b->cut, a) ? 0 : p->axis[a].before;
        b->reads_in_place &= !gathers_border(p, b->cut, a);
    }
    b->x_reals = b->reads_in_place ? 0 : lay_out_buffer(block, CONVOLO_ARRAY_X, x_has_pixels(p) && !separates);
    b->y_reals = lay_out_buffer(block, CONVOLO_ARRAY_Y, y_has_pixels(p) && !separates);
    describe_weights(p, b);
}

/* A pass over y costs less than a gather and a finish, unless y comes from memory and its sums are cheap. */
static bool can_write_in_place(const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    const cvl_view y = cvl_problem_view(p, CONVOLO_ARRAY_Y);
    bool is_cached =
        (double)cvl_view_elements(&y) * (double)cvl_element_bytes(p->type) <= (double)cvl_this_machine()->l3_bytes / 4;
    bool has_runs = p->axis[2].y_stride == 1 || (p->y_channel_stride == 1 && cvl_out_channels(p) > FEW_CHANNELS);
    return cvl_needs(p) == CVL_NEEDS_FINISH && !p->y_storage && !e->residual_storage && !cvl_reads_output(e) &&
           !(e->extras & ~(unsigned)(CVL_ADDS_RESIDUAL | CVL_ACTIVATES)) && has_runs && (is_cached || p->group_in > 1);
}

static void leave_whole(const cvl_problem *p, cvl_blocking *b) {
    b->blocks = b->outer_taps = b->variants = 1;
    b->x_reals = b->y_reals = 0;
    b->reads_in_place = true;
    b->rewrites_weights = false;
    b->block = *p;
    cvl_epilogue *e = &b->block.epilogue;
    *e = CVL_IDENTITY_EPILOGUE;
    e->alpha[0] = p->epilogue.alpha[0];
    e->alpha[1] = p->epilogue.alpha[1];
    e->beta[0] = (p->epilogue.extras & CVL_ADDS_RESIDUAL) != 0;
    if (!(p->epilogue.extras & CVL_ACTIVATES)) {
        e->low = p->epilogue.low;
        e->high = p->epilogue.high;
    }
    b->inner = b->block;
}

void cvl_block_problem(const cvl_algorithm *algorithm, const cvl_problem *p, const cvl_constraints *constraints,
                       cvl_blocking *b) {
    b->algorithm = algorithm->adapts ? algorithm->adapts : algorithm;
    /* The adapter meets every need but two, which an algorithm that serves them may keep: exact sums, and factors that
       are the whole kernel and need not be split into limbs. */
    unsigned unmet = cvl_unmet_needs(b->algorithm, p);
    bool keeps_factors = !(unmet & (CVL_NEEDS_FACTORS | CVL_NEEDS_EXACT)) && p->outer_rank == 0;
    b->needs = cvl_needs(p) & ~((keeps_factors ? CVL_NEEDS_FACTORS : 0U) | (~unmet & CVL_NEEDS_EXACT));
    const int64_t lengths[CVL_CUTS] = {p->axis[0].out, p->axis[1].out, p->axis[2].out, p->groups, p->batch};
    for (int i = 0; i < CVL_CUTS; i++)
        b->cut[i] = (cvl_cut){lengths[i], lengths[i], 1};
    b->writes_in_place = !algorithm->adapts && can_write_in_place(p) && !cvl_has_few_interleaved_channels(p);
    if (b->writes_in_place) {
        leave_whole(p, b);
        return;
    }
    cut_up(p, constraints, b);
    b->blocks = b->outer_taps = 1;
    for (int i = 0; i < CVL_CUTS; i++)
        b->blocks *= b->cut[i].pieces;
    for (int i = 0; i < p->outer_rank; i++) {
        b->blocks *= p->outer[i].out;
        b->outer_taps *= p->outer[i].taps;
    }
    describe_block(p, b);
    b->inner = b->block;
    cvl_problem_normalize(&b->inner);
}

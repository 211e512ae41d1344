/* Plans overlap-save over the lane FFT: its candidates, its cost and its tables. */
#include "cpu/spectral/lanes.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/spectral/algorithms.h"
#include "cpu/spectral/block_search.h"

/* Keeps the two planes in different sets of the cache, and is the slack that their loads need. */
enum { PLANE_GAP_BYTES = 5 * 64 };

static int folded_axis_of(const cvl_problem *problem) {
    return cvl_is_complex(problem->type) ? CVL_NO_AXIS : CVL_AXES - (int)cvl_max(problem->rank, 1);
}

static bool lay_out(const cvl_problem *problem, const cvl_choice *choice, cvl_lanes_layout *l, cvl_lane_fft *outline) {
    int folded = folded_axis_of(problem);
    bool separate = choice->algorithm == &cvl_fft_channel_lanes;
    if (folded != CVL_NO_AXIS && choice->parameters.value[folded] % 2 != 0)
        return false;
    if (!cvl_make_tiling(problem, &choice->parameters, folded, separate ? 1 : cvl_lanes(problem->type), &l->tiling))
        return false;
    l->shape = (cvl_lane_shape){problem->type, {0}, folded, separate};
    for (int a = 0; a < CVL_AXES; a++)
        l->shape.length[a] = l->tiling.axis[a].length / (a == folded ? 2 : 1);
    if (!cvl_lane_fft_outline(&l->shape, outline))
        return false;
    size_t vector_bytes = (size_t)cvl_this_machine()->vector_bytes;
    l->channels = l->shape.separate_lanes ? cvl_lanes(problem->type) : 1;
    l->bundles = cvl_ceil_div(problem->groups, l->channels);
    l->mixes = problem->group_in > 1 || problem->group_out > 1;
    l->plane_bytes = cvl_bytes((double)outline->points, vector_bytes) + PLANE_GAP_BYTES;
    l->spectrum_bytes = 2 * (size_t)outline->points * vector_bytes;
    l->guard_at = 2 * l->plane_bytes + cvl_bytes(l->mixes ? (double)problem->group_in + 1 : 0, l->spectrum_bytes);
    l->guard = cvl_guard_of_tiling(problem, &l->tiling, l->channels);
    l->worker_bytes = l->guard_at + l->guard.worker_bytes;
    /* Staying with one bundle keeps its spectrum in the cache; but where channels are adjacent, taking turns reads
       memory in longer runs, which is worth spectra of a few times the second cache. */
    bool all_fit = (double)l->bundles * (double)l->spectrum_bytes <= 4 * (double)cvl_this_machine()->l2_bytes;
    l->side_by_side = problem->x_channel_stride != 1 || l->mixes ? 1 : all_fit ? l->bundles : cvl_gcd(l->bundles, 4);
    return true;
}

static const char *offer_lanes(const cvl_problem *problem, const cvl_constraints *constraints, cvl_candidates *list) {
    int64_t unit[CVL_AXES] = {1, 1, cvl_lanes(problem->type)};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] *= 2;
    return cvl_offer_blocks(&cvl_fft_lanes, problem, constraints, unit, list);
}

static const char *offer_channel_lanes(const cvl_problem *problem, const cvl_constraints *constraints,
                                       cvl_candidates *list) {
    if (problem->groups == 1 || problem->group_in > 1 || problem->group_out > 1)
        return "needs a depthwise layer";
    if (problem->x_channel_stride != 1 || problem->y_channel_stride != 1)
        return "needs adjacent channels in x and y";
    int64_t unit[CVL_AXES] = {1, 1, 1};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] = 2;
    return cvl_offer_blocks(&cvl_fft_channel_lanes, problem, constraints, unit, list);
}

/* Measured nanoseconds for one point of 64-byte vectors, in one direction. */
static const double LANE_STEPS_NS = 3.8, FUSED_SAVING_NS = 0.5, PRODUCT_NS = 1.6, MOVE_NS = 2.0, CHANNEL_MOVE_NS = 2.2,
                    SCATTERED_MOVE_NS = 36;
static const double L2_POINT_NS = 0.6, L3_POINT_NS = 2.5;
static const double BLOCK_NS = 120, ROW_NS = 2, LEAF_PASS_NS = 10;

/* The last cache also holds x, y and other cores' data. */
static size_t share_of_l3(const cvl_machine *machine) { return machine->l3_bytes / 8 * 3; }

/* 0 while the bytes fill under half of a cache, and 1 from twice its size. */
static double overflow_of(double bytes, size_t cache_bytes) {
    double share = (bytes / (double)cache_bytes - 0.5) / 1.5;
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

static double move_ns(const cvl_lanes_layout *l, int64_t stride) {
    return l->shape.separate_lanes ? CHANNEL_MOVE_NS : stride == 1 ? MOVE_NS : SCATTERED_MOVE_NS;
}

/* Lanes of channels take a cache line from each pixel, which the processor cannot prefetch by itself. Pixels that lie
   a large power of two apart also crowd out of the second cache before their use. */
static double distant_pixels_ns(const cvl_problem *problem, const cvl_lanes_layout *l) {
    const int64_t pixel = problem->groups * (int64_t)cvl_element_bytes(problem->type);
    const double bytes = (double)problem->batch * (double)cvl_samples(problem) * (double)pixel;
    if (!l->shape.separate_lanes || l->bundles == 1)
        return 0;
    return L3_POINT_NS * overflow_of(bytes, cvl_this_machine()->l2_bytes) * (pixel % 1024 ? 1 : 3);
}

enum { PASSES, PRODUCTS, MOVES, BEYOND_L1, BEYOND_L2, OVERHEAD };

static void estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_lanes_layout l;
    cvl_lane_fft fft;
    if (!lay_out(problem, choice, &l, &fft))
        return;
    const cvl_machine *machine = cvl_this_machine();
    const cvl_axis *last = &problem->axis[CVL_AXES - 1];
    e->tasks = l.bundles * problem->batch * l.tiling.blocks;
    double in = (double)problem->group_in, out = (double)problem->group_out, tasks = (double)e->tasks;
    double points = (double)fft.points * machine->vector_bytes / 64, bytes = (double)l.spectrum_bytes;

    /* One transform's passes, and the traffic of its block, its spectrum and each pass that overflows a cache. */
    double passes =
        (l.shape.separate_lanes ? 0 : LANE_STEPS_NS) - (fft.fuses_last_stage && !l.mixes ? FUSED_SAVING_NS : 0);
    double tables = l.shape.separate_lanes ? 0 : 1.5 * (double)fft.lane_period * 4 / (double)fft.points;
    double beyond_l1 = overflow_of(bytes * (2 + tables), machine->l1_bytes);
    double beyond_l2 = overflow_of(bytes * (2 + tables), machine->l2_bytes) * (1.5 + tables / 2) +
                       2.5 * overflow_of(bytes * (2 + tables), share_of_l3(machine));
    for (int s = 0; s < fft.stage_count; s++) {
        double block_bytes = 2.0 * fft.stage[s].radix * (double)fft.stage[s].span * machine->vector_bytes;
        passes += cvl_lane_pass_ns(fft.stage[s].radix, s == 0 ? l.shape.folded_axis >= 0 : fft.stage[s].period > 1);
        beyond_l1 += overflow_of(block_bytes, machine->l1_bytes);
        beyond_l2 += overflow_of(block_bytes, machine->l2_bytes);
    }
    int64_t leaf_passes = fft.points / fft.leaf_points * (fft.stage_count - fft.leaf_stage + 1);
    double rows = (double)(l.tiling.axis[0].length * l.tiling.axis[1].length);

    double transforms = tasks * (in + out), products = tasks * in * out;
    double spectra = (double)l.bundles * in * out;
    e->work[PASSES] = transforms * points * passes;
    e->work[PRODUCTS] = products * points * PRODUCT_NS *
                        (l.mixes ? 1 + 2 * overflow_of(in * out * bytes, machine->l2_bytes) +
                                       overflow_of(spectra * bytes, share_of_l3(machine))
                                 : 0.25);
    e->work[MOVES] = tasks * points *
                     (in * move_ns(&l, last->x_stride * last->dilation) +
                      out * move_ns(&l, last->y_stride * l.tiling.axis[CVL_AXES - 1].output_step));
    e->work[BEYOND_L1] = transforms * points * beyond_l1 * L2_POINT_NS;
    e->work[BEYOND_L2] = transforms * points * (beyond_l2 * L3_POINT_NS + distant_pixels_ns(problem, &l));
    e->work[OVERHEAD] = transforms * (BLOCK_NS + rows * ROW_NS + (double)leaf_passes * LEAF_PASS_NS);
    e->pack_work = spectra * (BLOCK_NS + points * (passes + 2 * MOVE_NS + beyond_l2 * L3_POINT_NS)) +
                   (double)cvl_weight_count(problem);
    e->workspace_bytes = cvl_bytes(choice->threads, l.worker_bytes);
    e->guard_bytes = cvl_bytes(choice->threads, l.guard.worker_bytes);
    e->packed_bytes = l.guard.packed_bytes + cvl_bytes(spectra, l.spectrum_bytes);
}

static convolo_status list_lines(const cvl_problem *problem, cvl_lanes_state *s) {
    /* Larger blocks would evict the lines before their use. */
    if (s->layout.mixes || s->layout.spectrum_bytes > 2 * cvl_this_machine()->l2_bytes)
        return CONVOLO_OK;
    int64_t inputs[CVL_AXES], outputs[CVL_AXES];
    for (int a = 0; a < CVL_AXES; a++) {
        if (problem->axis[a].dilation > 1)
            return CONVOLO_OK;
        inputs[a] = s->layout.tiling.axis[a].length;
        outputs[a] = s->layout.tiling.axis[a].outputs;
    }
    /* The lane steps count as two passes. */
    int64_t passes = s->fft->stage_count + (s->fft->lane_twiddles ? 2 : -1);
    int64_t steps = s->fft->points * cvl_max(passes, 1);
    CVL_TRY(cvl_list_box_lines(&s->x_lines, cvl_array_x(problem, NULL), inputs, s->layout.channels, steps));
    return cvl_list_box_lines(&s->y_lines, cvl_array_y(problem, NULL), outputs, s->layout.channels, steps);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *problem = &instance->problem;
    cvl_lanes_state *s = instance->state = cvl_allocate_zeroed(sizeof *s);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    cvl_lane_fft outline;
    if (!lay_out(problem, &instance->choice, &s->layout, &outline))
        return cvl_fail(CONVOLO_UNSUPPORTED, "the block does not suit the lane FFT");
    s->layout.guard.block_ns = cvl_estimated_ns(&instance->estimate) / (double)instance->estimate.tasks;
    s->lanes = cvl_lane_kernels_for(problem->type);
    s->blocks = cvl_block_kernels_for(problem->type);
    s->planes = cvl_planes_kernels_for(problem->type);
    s->outer = cvl_outer_kernels_for(problem->type);
    CVL_TRY(cvl_lane_fft_create(&s->layout.shape, &s->fft));
    const cvl_lane_shape *shape = &s->layout.shape;

    s->fuses_outer_passes = shape->folded_axis != CVL_NO_AXIS && s->fft->stage_count > 0 && s->fft->stage[0].twiddles;
    return list_lines(problem, s);
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return cvl_digest_tiling(&((const cvl_lanes_state *)instance->state)->layout.tiling);
}

static void destroy(void *memory) {
    cvl_lanes_state *s = memory;
    cvl_free(s->fft);
    cvl_free(s->x_lines.list.next);
    cvl_free(s->y_lines.list.next);
    cvl_free(s);
}

const cvl_algorithm cvl_fft_lanes = CVL_SPECTRAL_ALGORITHM("fft_lanes", offer_lanes, cvl_lanes_pack, cvl_lanes_run);
const cvl_algorithm cvl_fft_channel_lanes =
    CVL_SPECTRAL_ALGORITHM("fft_channel_lanes", offer_channel_lanes, cvl_lanes_pack, cvl_lanes_run);

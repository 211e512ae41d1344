/* Plans overlap-save over the lane FFT: its candidates, its cost and its tables. */
#include "cpu/spectral/lanes.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/counts.h"
#include "cpu/spectral/algorithms.h"
#include "cpu/spectral/block_search.h"

#include <math.h>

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
    if (!cvl_make_block_grid(problem, &choice->parameters, folded, separate ? 1 : cvl_lanes(problem->type), &l->grid))
        return false;
    l->shape = (cvl_lane_shape){problem->type, {0}, folded, separate};
    for (int a = 0; a < CVL_AXES; a++)
        l->shape.length[a] = l->grid.axis[a].length / (a == folded ? 2 : 1);
    if (!cvl_lane_fft_outline(&l->shape, outline))
        return false;
    size_t vector_bytes = (size_t)cvl_this_machine()->vector_bytes;
    l->channels = l->shape.separate_lanes ? cvl_lanes(problem->type) : 1;
    l->bundles = cvl_ceil_div(problem->groups, l->channels);
    l->mixes = problem->group_in > 1 || problem->group_out > 1;
    l->plane_bytes = cvl_bytes((double)outline->points, vector_bytes) + PLANE_GAP_BYTES;
    l->spectrum_bytes = 2 * (size_t)outline->points * vector_bytes;
    l->guard_at = 2 * l->plane_bytes + cvl_bytes(l->mixes ? (double)problem->group_in + 1 : 0, l->spectrum_bytes);
    l->guard = cvl_guard_of_block_grid(problem, &l->grid, l->channels);
    l->worker_bytes = l->guard_at + l->guard.worker_bytes;
    /* Staying with one bundle keeps its spectrum in the cache; but where channels are adjacent, taking turns reads
       memory in longer runs, which is worth spectra of a few times the second cache. */
    bool all_fit = (double)l->bundles * (double)l->spectrum_bytes <= 4 * (double)cvl_this_machine()->l2_bytes;
    l->side_by_side = problem->x_channel_stride != 1 || l->mixes ? 1 : all_fit ? l->bundles : cvl_gcd(l->bundles, 4);
    return true;
}

static const char *offer_lanes(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    int64_t unit[CVL_AXES] = {1, 1, cvl_lanes(problem->type)};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] *= 2;
    return cvl_offer_blocks(&cvl_fft_lanes, problem, constraints, unit, list);
}

static const char *offer_channel_lanes(const cvl_problem *problem, const cvl_constraints *constraints,
                                       cvl_offers *list) {
    if (problem->groups == 1 || problem->group_in > 1 || problem->group_out > 1)
        return "needs a depthwise layer";
    if (problem->x_channel_stride != 1 || problem->y_channel_stride != 1)
        return "needs adjacent channels in x and y";
    int64_t unit[CVL_AXES] = {1, 1, 1};
    if (folded_axis_of(problem) != CVL_NO_AXIS)
        unit[folded_axis_of(problem)] = 2;
    return cvl_offer_blocks(&cvl_fft_channel_lanes, problem, constraints, unit, list);
}

/* The work of one point (a real and an imaginary vector) in one direction: butterflies for the steps within vectors,
   those that fusing the last stage saves, and loads for the product. */
static const double LANE_STEPS = 3.8, FUSED_SAVING = 0.5, PRODUCT_LOADS = 3;
static const double BLOCK_STEPS = 400, ROW_STEPS = 7, LEAF_PASS_STEPS = 30, EDGE_PICKS = 10;

/* 0 while the bytes fill under half of a cache, and 1 from twice its size. */
static double overflow_of(double bytes, size_t cache_bytes) {
    double share = (bytes / (double)cache_bytes - 0.5) / 1.5;
    return share < 0 ? 0 : share > 1 ? 1 : share;
}

static void count_moves(cvl_work *work, const cvl_problem *problem, const cvl_lanes_layout *l, double points,
                        int64_t stride) {
    if (l->shape.separate_lanes || stride == 1)
        work->of[CVL_COPIES] += 4 * points;
    else
        cvl_count_moved_vectors(work, problem->type, 2 * points, CVL_MOVE_SINGLY);
}

/* Lanes of channels take a cache line from each pixel, which the processor cannot prefetch by itself. Pixels that lie
   a large power of two apart also crowd out of the second cache before their use. */
static void count_arrays(cvl_estimate *e, const cvl_problem *problem, const cvl_lanes_layout *l, double moved_bytes) {
    const int64_t pixel = problem->groups * (int64_t)cvl_element_bytes(problem->type);
    const double bytes = cvl_bytes_of_arrays(problem);
    if (l->shape.separate_lanes && l->bundles > 1)
        cvl_add_traffic(&e->run, CVL_AWAITED_BYTES,
                        moved_bytes * overflow_of(bytes / 2, cvl_this_machine()->l2_bytes) * (pixel % 1024 ? 1 : 3),
                        bytes);
    cvl_count_arrays(e, problem, l->mixes ? CVL_ARRAYS_AWAITED : CVL_ARRAYS_STREAMED);
}

static void estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    cvl_lanes_layout l;
    cvl_lane_fft fft;
    if (!lay_out(problem, choice, &l, &fft))
        return;
    const cvl_machine *machine = cvl_this_machine();
    const cvl_axis *last = &problem->axis[CVL_AXES - 1];
    e->tasks = l.bundles * problem->batch * l.grid.blocks;
    double in = (double)problem->group_in, out = (double)problem->group_out, tasks = (double)e->tasks;
    double points = (double)fft.points, bytes = (double)l.spectrum_bytes;

    /* One transform's passes, and the traffic of its block, its spectrum and each pass that overflows a cache. */
    double passes = (l.shape.separate_lanes ? 0 : LANE_STEPS) - (fft.fuses_last_stage && !l.mixes ? FUSED_SAVING : 0);
    double tables = l.shape.separate_lanes ? 0 : 1.5 * (double)fft.lane_period * 4 / (double)fft.points;
    double held = bytes * (2 + tables), beyond_l1 = overflow_of(held, machine->l1_bytes);
    double beyond_l2 = overflow_of(held, machine->l2_bytes) * (1.5 + tables / 2);
    for (int s = 0; s < fft.stage_count; s++) {
        double block_bytes = 2.0 * fft.stage[s].radix * (double)fft.stage[s].span * machine->vector_bytes;
        passes +=
            cvl_lane_pass_butterflies(fft.stage[s].radix, s == 0 ? l.shape.folded_axis >= 0 : fft.stage[s].period > 1);
        beyond_l1 += overflow_of(block_bytes, machine->l1_bytes);
        beyond_l2 += overflow_of(block_bytes, machine->l2_bytes);
    }
    int64_t leaf_passes = fft.points / fft.leaf_points * (fft.stage_count - fft.leaf_stage + 1);
    double rows = (double)(l.grid.axis[0].length * l.grid.axis[1].length);
    cvl_work each = {.of = {[CVL_BUTTERFLIES] = points * passes,
                            [CVL_RELOADS] = bytes * beyond_l1 / CVL_CACHE_LINE / 2,
                            [CVL_LOOP_STEPS] = rows * ROW_STEPS + (double)leaf_passes * LEAF_PASS_STEPS,
                            [CVL_CALL_STEPS] = BLOCK_STEPS}};
    cvl_add_traffic(&each, CVL_REREAD_BYTES, 2 * bytes * beyond_l2, held + (double)machine->l2_bytes);

    double transforms = tasks * (in + out), products = tasks * in * out, spectra = (double)l.bundles * in * out;
    cvl_add_work(&e->run, &each, transforms);
    e->run.of[CVL_LOADS] = products * points * PRODUCT_LOADS * (l.mixes ? 1 : 0.25);
    cvl_add_traffic(&e->run, CVL_WEIGHT_BYTES, (l.mixes ? products : spectra) * bytes,
                    l.mixes ? (in * out + in) * bytes : spectra * bytes + cvl_bytes_of_arrays(problem));
    count_moves(&e->run, problem, &l, tasks * points * in, last->x_stride * last->dilation);
    count_moves(&e->run, problem, &l, tasks * points * out, last->y_stride * l.grid.axis[CVL_AXES - 1].output_step);
    /* A row that reaches over an edge of x is put together from pieces. */
    const double length = (double)l.grid.axis[CVL_AXES - 1].length,
                 border = (double)(cvl_reach(last, last->out) - last->n);
    const double edge_rows = border > 0 ? tasks * in * rows * fmin(1, 2 * length / (double)last->n) : 0;
    e->run.of[CVL_PICKS] +=
        edge_rows * (last->mode == CONVOLO_MODE_ZEROS ? EDGE_PICKS : 2 * EDGE_PICKS + fmin(border, 64));
    count_arrays(e, problem, &l, transforms * bytes);
    cvl_add_work(&e->pack, &each, spectra);
    e->pack.of[CVL_COPIES] = 8 * spectra * points;
    e->pack.of[CVL_PICKS] = 3 * (double)cvl_weight_count(problem);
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
        inputs[a] = s->layout.grid.axis[a].length;
        outputs[a] = s->layout.grid.axis[a].outputs;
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
    return cvl_digest_block_grid(&((const cvl_lanes_state *)instance->state)->layout.grid);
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

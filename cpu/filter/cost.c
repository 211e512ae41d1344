/* The direct filters' counts of their work. */
#include "cpu/filter/cost.h"

#include "core/memory.h"
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"

#include <math.h>

/* Independent sums that keep the multipliers busy. */
#define SUMS_IN_FLIGHT 9.
#define FOLLOWED_ROWS 7.

/* A load at any alignment, over an aligned one. The wider it is, the more often it takes two cache lines. */
static double straddling_load(void) { return 1 + 1.5 * cvl_this_machine()->vector_bytes / CVL_CACHE_LINE; }

void cvl_add_load_cost(cvl_estimate *estimate, double loads, double steps_around) {
    estimate->run.of[CVL_LOADS] += loads;
    estimate->run.of[CVL_LOOP_STEPS] += steps_around;
}

void cvl_add_reload_cost(cvl_estimate *estimate, double vectors) {
    estimate->run.of[CVL_RELOADS] += vectors * cvl_this_machine()->vector_bytes / CVL_CACHE_LINE;
}

/* Slots for multiply-adds that stay empty count as loads, two to each. */
static void add_products(cvl_estimate *estimate, double products, double slots) {
    estimate->run.of[CVL_MULTIPLY_ADDS] += products;
    estimate->run.of[CVL_LOADS] += fmax(slots - products, 0) / 2;
}

void cvl_add_slide_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes,
                        const cvl_slide_tile *tile) {
    double sums = tile->height * tile->vectors, lines = (double)passes + (double)(taps - passes) / tile->height;
    double weights = (double)taps / (tile->lane_weights ? tile->height : sums);
    double loads = lines * (tile->straddles ? straddling_load() : 1) + weights;
    add_products(estimate, vectors * (double)taps, vectors * fmax((double)taps * SUMS_IN_FLIGHT / sums, loads));
    estimate->run.of[CVL_LOOP_STEPS] +=
        vectors * (0.5 + 0.2 * lines / tile->vectors + (16 + 3 * (double)passes) / sums);
}

void cvl_add_fir_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes, int64_t spacing) {
    const double products = vectors * (double)taps;
    bool is_short = passes == 1 && spacing == 1 && taps <= CVL_SHORT_FIR_TAPS(cvl_this_machine()->vector_registers);
    add_products(estimate, products, products * (spacing > CVL_FIR_SHARED_SPACING ? straddling_load() : 1));
    estimate->run.of[CVL_LOOP_STEPS] += vectors * (is_short ? 1.5 : 4 + 1.5 * (double)passes);
}

void cvl_add_stencil_cost(cvl_estimate *estimate, double vectors, int64_t side, double sweep_length) {
    estimate->run.of[CVL_MULTIPLY_ADDS] += vectors * (double)(side * side);
    estimate->run.of[CVL_LOOP_STEPS] += vectors * (1 + 6 * (double)side / sweep_length);
}

void cvl_add_strips_cost(cvl_estimate *estimate, double vectors, double steps, double sweeps, int64_t side,
                         int64_t stride) {
    estimate->run.of[CVL_MULTIPLY_ADDS] += vectors * (double)(side * side);
    estimate->run.of[CVL_LOADS] += vectors * (double)(stride * side) / 2;
    estimate->run.of[CVL_LOOP_STEPS] += 4 * steps;
    estimate->run.of[CVL_CALL_STEPS] += 60 * sweeps;
}

void cvl_add_crowding_cost(cvl_estimate *estimate, double loads, int64_t lines, int64_t pitch) {
    enum { PAGE = 4096 }; /* the cache's sets repeat at this distance */
    int64_t sets = PAGE / cvl_max(cvl_gcd(PAGE, cvl_abs(pitch)), CVL_CACHE_LINE);
    int64_t ways = (int64_t)cvl_this_machine()->l1_bytes / PAGE;
    if (lines > sets * ways)
        estimate->run.of[CVL_RELOADS] += loads;
}

void cvl_add_spilling_cost(cvl_estimate *estimate, const cvl_problem *problem, int64_t tasks, bool prefetches) {
    const double l2 = (double)cvl_this_machine()->l2_bytes;
    double bytes = cvl_bytes_of_arrays(problem), held = bytes / (double)tasks * (1 + prefetches);
    cvl_add_traffic(&estimate->run, CVL_REREAD_BYTES, 2 * fmin(fmax(held / l2 - 0.5, 0), 1) * bytes, held + l2);
}

void cvl_add_copy_cost(cvl_estimate *estimate, const cvl_problem *problem, double elements, double rows, bool dense) {
    if (dense)
        cvl_count_moved_reals(&estimate->run, problem->type, elements * (1 + cvl_is_complex(problem->type)),
                              CVL_MOVE_AS_IT_LIES);
    else
        estimate->run.of[CVL_PICKS] += 1.5 * elements;
    estimate->run.of[CVL_CALL_STEPS] += 15 * rows;
}

static double planar_rows(const cvl_problem *problem, const cvl_planar *planar) {
    double rows = (double)problem->axis[1].out;
    if (planar->rows.height) {
        int64_t in_class = cvl_ceil_div(problem->axis[1].out, planar->rows.output_step);
        rows = (double)(cvl_slide_cover(in_class, planar->rows.height) * planar->rows.output_step);
    }
    return (double)problem->batch * (double)cvl_out_channels(problem) * (double)problem->axis[0].out * rows;
}

double cvl_planar_vectors(const cvl_problem *problem, const cvl_planar *planar, double extra) {
    double in_row = (double)cvl_ceil_div(problem->axis[2].out * planar->parts, planar->lanes);
    return planar_rows(problem, planar) *
           (in_row + extra * (double)(planar->column_tiles + (planar->in_place ? 2 : 0)));
}

/* The processor follows only a few rows at once, in its prefetchers and in its buffers for streaming stores. Those rest
   during the sums, so staging without prefetches waits for all of x. */
static void count_crowded_streams(cvl_work *work, const cvl_problem *problem, const cvl_planar *planar) {
    const int height = planar->rows.height, registers = cvl_this_machine()->vector_registers;
    const double distant = cvl_distant_share(problem), excess = fmax(height - FOLLOWED_ROWS, 0) / FOLLOWED_ROWS;
    const bool splits_lines =
        height && cvl_slide_vectors(height, registers, false) * cvl_this_machine()->vector_bytes % CVL_CACHE_LINE != 0;
    work->of[CVL_AWAITED_BYTES] *= 1 + distant * (planar->in_place ? 0.4 + 0.2 * excess : 1.5);
    work->of[CVL_BYPASSED_BYTES] *= 1 + excess + splits_lines;
}

void cvl_planar_estimate(const cvl_problem *problem, const cvl_planar *planar, int threads, int64_t channel_weights,
                         cvl_estimate *estimate) {
    const cvl_axis *row = &problem->axis[2];
    double real_bytes = (double)cvl_real_bytes(problem->type), tasks = (double)planar->tasks;
    double tile_rows = (double)planar->channels * (double)planar->lines;
    double rows =
        tasks * tile_rows * (double)planar->phases * (planar->in_place ? 2 / (double)planar->column_tiles : 1);
    double elements = rows * ((double)planar->staged_columns + (double)planar->halo / (double)planar->parts);
    bool dense = row->x_stride == 1 && (row->stride == 1 || planar->deinterleaves);
    const double passes = (double)(planar->parts + planar->deinterleaves) * (!dense && row->stride > 2 ? 1.5 : 1);
    cvl_add_copy_cost(estimate, problem, elements * passes, rows, dense);
    if (planar->buffers_sums) {
        double output_rows = planar_rows(problem, planar);
        cvl_add_copy_cost(estimate, problem, output_rows * (double)row->out, output_rows, false);
    }
    if (tile_rows * (double)planar->row_reals * real_bytes > (double)cvl_this_machine()->l1_bytes)
        estimate->run.of[CVL_RELOADS] += elements * (double)planar->parts * real_bytes / CVL_CACHE_LINE / 2;
    double blocks = (double)(planar->channels * problem->group_out) * (double)planar->depth.tile;
    estimate->run.of[CVL_CALL_STEPS] +=
        tasks * (200 + 80 * blocks * (planar->in_place ? 1 + 4 / (double)planar->column_tiles : 1));
    cvl_count_arrays(estimate, problem,
                     planar->memory == CVL_PREFETCH_AND_BYPASS ? CVL_Y_BYPASSED
                     : planar->prefetches                      ? CVL_ARRAYS_STREAMED
                                                               : CVL_ARRAYS_AWAITED);

    count_crowded_streams(&estimate->run, problem, planar);

    double weights = (double)cvl_out_channels(problem) * (double)channel_weights;
    estimate->pack.of[CVL_LOOP_STEPS] = CVL_FILTER_PACK_STEPS * weights;
    estimate->tasks = planar->tasks;
    estimate->workspace_bytes = cvl_bytes(threads, planar->worker_bytes);
    estimate->packed_bytes = cvl_bytes(weights, (size_t)real_bytes);
}

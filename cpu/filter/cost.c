/* Counts of cycles on a core that starts one 64-byte multiply-add or load in each, scaled to rough nanoseconds. */
#include "cpu/filter/cost.h"

#include "core/memory.h"
#include "kernels/filter/fir.h"
#include "kernels/filter/slide.h"

#include <math.h>

#define NS_PER_CYCLE 0.28
/* Independent sums that keep the multipliers busy. */
#define SUMS_IN_FLIGHT 9.

double cvl_vector_weight(void) { return cvl_this_machine()->vector_bytes < 64 ? 1 : 2; }

static double ns_per_vector_operation(void) { return NS_PER_CYCLE / 2 * cvl_vector_weight(); }

/* A load at any alignment, over an aligned one. The wider it is, the more often it takes two cache lines. */
static double straddling_load(void) { return 1 + 1.5 * cvl_this_machine()->vector_bytes / CVL_CACHE_LINE; }

double cvl_bytes_of_arrays(const cvl_problem *p) {
    double x = (double)cvl_stored_bytes(p->type, p->x_storage),
           y = (double)(p->group_out * cvl_stored_bytes(p->type, p->y_storage));
    for (int i = 0; i < cvl_axis_count(p); i++) {
        x *= (double)cvl_axis_at(p, i)->n;
        y *= (double)cvl_axis_at(p, i)->out;
    }
    return (double)p->batch * (double)p->groups * (x + y);
}

void cvl_add_load_cost(cvl_estimate *estimate, double loads, double cycles_around) {
    estimate->work[CVL_COST_ARITHMETIC] += loads * ns_per_vector_operation();
    estimate->work[CVL_COST_OVERHEAD] += cycles_around * NS_PER_CYCLE;
}

void cvl_add_reload_cost(cvl_estimate *estimate, double vectors) {
    estimate->work[CVL_COST_RELOADS] += vectors * ns_per_vector_operation();
}

void cvl_add_slide_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes,
                        const cvl_slide_tile *tile) {
    double sums = tile->height * tile->vectors, lines = (double)passes + (double)(taps - passes) / tile->height;
    double weights = (double)taps / (tile->lane_weights ? tile->height : sums);
    double loads = lines * (tile->straddles ? straddling_load() : 1) + weights;
    estimate->work[CVL_COST_ARITHMETIC] +=
        vectors * fmax((double)taps * fmax(1, SUMS_IN_FLIGHT / sums), loads) * ns_per_vector_operation();
    estimate->work[CVL_COST_OVERHEAD] +=
        vectors * (0.5 + 0.2 * lines / tile->vectors + (16 + 3 * (double)passes) / sums) * NS_PER_CYCLE;
}

void cvl_add_fir_cost(cvl_estimate *estimate, double vectors, int64_t taps, int64_t passes, int64_t spacing) {
    double operations = (double)taps * (spacing > CVL_FIR_SHARED_SPACING ? straddling_load() : 1);
    bool is_short = passes == 1 && spacing == 1 && taps <= CVL_SHORT_FIR_TAPS(cvl_this_machine()->vector_registers);
    estimate->work[CVL_COST_ARITHMETIC] += vectors * operations * ns_per_vector_operation();
    estimate->work[CVL_COST_OVERHEAD] += vectors * (is_short ? 1.5 : 4 + 1.5 * (double)passes) * NS_PER_CYCLE;
}

void cvl_add_stencil_cost(cvl_estimate *estimate, double vectors, int64_t side, double sweep_length) {
    estimate->work[CVL_COST_ARITHMETIC] += vectors * (double)(side * side) * ns_per_vector_operation();
    estimate->work[CVL_COST_OVERHEAD] += vectors * (1 + 6 * (double)side / sweep_length) * NS_PER_CYCLE;
}

void cvl_add_strips_cost(cvl_estimate *estimate, double vectors, double steps, double sweeps, int64_t side,
                         int64_t stride) {
    estimate->work[CVL_COST_ARITHMETIC] += vectors * (double)(side * side) * ns_per_vector_operation();
    estimate->work[CVL_COST_OVERHEAD] +=
        (vectors * (double)(stride * side) / 2 + 4 * steps + 60 * sweeps) * NS_PER_CYCLE;
}

void cvl_add_crowding_cost(cvl_estimate *estimate, double loads, int64_t lines, int64_t pitch) {
    enum { PAGE = 4096 }; /* the cache's sets repeat at this distance */
    int64_t sets = PAGE / cvl_max(cvl_gcd(PAGE, cvl_abs(pitch)), CVL_CACHE_LINE);
    int64_t ways = (int64_t)cvl_this_machine()->l1_bytes / PAGE;
    if (lines > sets * ways)
        estimate->work[CVL_COST_RELOADS] += loads * 2 * NS_PER_CYCLE;
}

void cvl_add_spilling_cost(cvl_estimate *estimate, const cvl_problem *problem, int64_t tasks, bool prefetches) {
    double bytes = cvl_bytes_of_arrays(problem), held = bytes / (double)tasks * (1 + prefetches);
    double spilled = fmin(fmax(held / (double)cvl_this_machine()->l2_bytes - 0.5, 0), 1);
    estimate->work[CVL_COST_SPILLS] += spilled * bytes / 30;
}

void cvl_add_copy_cost(cvl_estimate *estimate, const cvl_problem *problem, double elements, double rows, bool dense) {
    double lines = elements * (double)cvl_element_bytes(problem->type) / CVL_CACHE_LINE;
    estimate->work[CVL_COST_STAGING] += (dense ? 3 * lines + 15 * rows : 1.5 * elements + 15 * rows) * NS_PER_CYCLE;
}

void cvl_add_memory_cost(cvl_estimate *estimate, const cvl_problem *problem, bool prefetches, bool bypasses) {
    const cvl_machine *machine = cvl_this_machine();
    double bytes = cvl_bytes_of_arrays(problem);
    if (bytes <= (double)machine->l2_bytes)
        return;
    bool cached = bytes <= (double)machine->l3_bytes / 2;
    double traffic = bytes / (cached ? 90 : bypasses ? 25 : 20), busy = estimate->work[CVL_COST_ARITHMETIC];
    /* The processor's own prefetchers keep up with the last-level cache. */
    double hidden = cached ? (prefetches ? 0.7 : 0.8) : (prefetches ? 0.9 : 0.5);
    estimate->work[CVL_COST_MEMORY] += traffic - fmin(traffic, busy) * hidden;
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

void cvl_planar_estimate(const cvl_problem *problem, const cvl_planar *planar, int threads, int64_t channel_weights,
                         cvl_estimate *estimate) {
    const cvl_axis *row = &problem->axis[2];
    double real_bytes = (double)cvl_real_bytes(problem->type), tasks = (double)planar->tasks;
    double tile_rows = (double)planar->channels * (double)planar->lines;
    double rows =
        tasks * tile_rows * (double)planar->phases * (planar->in_place ? 2 / (double)planar->column_tiles : 1);
    double elements = rows * ((double)planar->staged_columns + (double)planar->halo / (double)planar->parts);
    bool dense = row->x_stride == 1 && (row->stride == 1 || planar->deinterleaves);
    cvl_add_copy_cost(estimate, problem, elements * (double)(planar->parts + planar->deinterleaves), rows, dense);
    if (planar->buffers_sums) {
        double output_rows = planar_rows(problem, planar);
        cvl_add_copy_cost(estimate, problem, output_rows * (double)row->out, output_rows, false);
    }
    if (tile_rows * (double)planar->row_reals * real_bytes > (double)cvl_this_machine()->l1_bytes)
        estimate->work[CVL_COST_RELOADS] +=
            elements * (double)planar->parts * real_bytes / CVL_CACHE_LINE * NS_PER_CYCLE;
    double blocks = (double)(planar->channels * problem->group_out) * (double)planar->depth.tile;
    estimate->work[CVL_COST_OVERHEAD] +=
        tasks * (200 + 80 * blocks * (planar->in_place ? 1 + 4 / (double)planar->column_tiles : 1)) * NS_PER_CYCLE;
    cvl_add_memory_cost(estimate, problem, planar->prefetches, planar->memory == CVL_PREFETCH_AND_BYPASS);
    /* The processor's own prefetchers rest during the sums, so staging then waits for all of x. */
    if (!planar->in_place && !planar->prefetches &&
        cvl_bytes_of_arrays(problem) > 4 * (double)cvl_this_machine()->l2_bytes)
        estimate->work[CVL_COST_MEMORY] += cvl_bytes_of_arrays(problem) / 60;

    double weights = (double)cvl_out_channels(problem) * (double)channel_weights;
    estimate->pack_work = 1.5 * weights;
    estimate->tasks = planar->tasks;
    estimate->workspace_bytes = cvl_bytes(threads, planar->worker_bytes);
    estimate->packed_bytes = cvl_bytes(weights, (size_t)real_bytes);
}

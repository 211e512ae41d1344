/* Counts of the work that many of the CPU's algorithms do alike. */
#include "cpu/counts.h"

#include "kernels/dense/gemm.h"

#include <math.h>

/* Multiply-adds in flight that fill the pipelines. */
#define PIPELINE_DEPTH 7.
#define SMOOTH_ACTIVATION_SLOTS 24. /* for multiply-adds, for each vector */
#define FINISH_STEPS 8.             /* likewise, for an epilogue that is more than basic */
#define TILE_STEPS 16.              /* to start a register tile */
/* A model's other layers run between two calls, so weights are colder than timing in a loop shows. */
#define WEIGHT_CAUTION 2.

void cvl_count_epilogue(cvl_work *work, const cvl_problem *p) {
    const convolo_activation activation = p->epilogue.activation;
    const double vectors =
        (double)p->batch * (double)cvl_outputs(p) * (double)cvl_out_channels(p) / (double)cvl_lanes(p->type);
    const bool is_smooth = activation && activation != CONVOLO_ACTIVATION_LEAKY_RELU &&
                           activation != CONVOLO_ACTIVATION_RELU && activation != CONVOLO_ACTIVATION_HARDSWISH;
    work->of[CVL_MULTIPLY_ADDS] += is_smooth ? vectors * SMOOTH_ACTIVATION_SLOTS : 0;
    work->of[CVL_LOOP_STEPS] += cvl_needs(p) & CVL_NEEDS_FINISH ? vectors * FINISH_STEPS : 0;
}

void cvl_count_arrays(cvl_estimate *e, const cvl_problem *p, cvl_array_traffic traffic) {
    const double bytes = cvl_bytes_of_arrays(p);
    const double y = (double)p->batch * (double)cvl_outputs(p) * (double)cvl_out_channels(p) *
                     (double)cvl_stored_bytes(p->type, p->y_storage);
    const double bypassed = traffic == CVL_Y_BYPASSED ? y : 0;
    e->run.of[CVL_BYPASSED_BYTES] += bypassed;
    cvl_count_epilogue(&e->run, p);
    cvl_add_traffic(&e->run, traffic == CVL_ARRAYS_AWAITED ? CVL_AWAITED_BYTES : CVL_STREAMED_BYTES, bytes - bypassed,
                    bytes - bypassed + (double)e->packed_bytes);
}

void cvl_count_moved_vectors(cvl_work *work, convolo_type type, double vectors, cvl_move move) {
    if (move == CVL_MOVE_AS_IT_LIES)
        work->of[CVL_COPIES] += 2 * vectors;
    else if (move == CVL_MOVE_TRANSPOSED && !cvl_is_complex(type))
        work->of[CVL_SHUFFLES] += 2 * vectors;
    else
        work->of[CVL_PICKS] += (move == CVL_MOVE_IN_PIECES ? 1 : 2) * vectors * (double)cvl_lanes(type);
}

void cvl_count_moved_reals(cvl_work *work, convolo_type type, double reals, cvl_move move) {
    cvl_count_moved_vectors(work, type, reals / (double)cvl_lanes(type), move);
}

void cvl_count_products(cvl_work *work, convolo_type type, double results, int64_t rows, int64_t vectors,
                        int64_t terms) {
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(type);
    vectors = cvl_min(vectors, kernels->max_vectors);
    const double height = (double)rows / (double)cvl_ceil_div(rows, kernels->of_vectors[vectors].max_rows);
    const double sums = height * (double)vectors, tiles = results / sums;
    work->of[CVL_MULTIPLY_ADDS] += results * (double)terms;
    work->of[CVL_LOADS] += tiles * (double)terms * fmax(fmax(height + (double)vectors, PIPELINE_DEPTH) - sums, 0) / 2;
    work->of[CVL_LOOP_STEPS] += tiles * TILE_STEPS + results;
}

void cvl_count_weights(cvl_work *work, const cvl_problem *p, double bytes, int64_t slices, double passes,
                       double other_bytes) {
    cvl_add_traffic(work, CVL_WEIGHT_BYTES, bytes, WEIGHT_CAUTION * bytes + cvl_bytes_of_arrays(p));
    cvl_add_traffic(work, CVL_REREAD_BYTES, bytes * (passes - 1), bytes / (double)slices + other_bytes);
}

void cvl_count_packing(cvl_estimate *e, const cvl_problem *p, double picks) {
    const double moved = (double)cvl_weight_count(p) * (double)cvl_element_bytes(p->type) + 2 * (double)e->packed_bytes;
    e->pack.of[CVL_PICKS] += picks;
    cvl_add_traffic(&e->pack, CVL_AWAITED_BYTES, moved, moved);
}

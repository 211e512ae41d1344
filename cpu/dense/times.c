/* Rough times of the steps that many-channel algorithms are made of, as measured on a Zen 4 core. */
#include "cpu/dense/dense.h"

#include "kernels/dense/gemm.h"

#include <math.h>

/* Multiply-adds in flight that fill the pipelines. */
#define PIPELINE_DEPTH 6.
/* Starting and storing a vector of sums, and starting a register tile, in multiply-adds. */
#define RESULT_TERMS 2.
#define TILE_TERMS 20.
/* Nanoseconds for a byte from the last cache, and from memory. */
#define CACHE_BYTE_TIME 0.016
#define MEMORY_BYTE_TIME 0.06
/* Other layers and other cores compete for the caches, so plans that read fewer weights fare better than timed alone.
 */
#define WEIGHT_CAUTION 1.3

double cvl_multiply_add_time(void) { return cvl_this_machine()->vector_bytes == 64 ? 0.28 : 0.15; }

double cvl_product_time(convolo_type type, int64_t rows, int64_t vectors, int64_t terms) {
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(type);
    vectors = cvl_min(vectors, kernels->max_vectors);
    double height = (double)rows / (double)cvl_ceil_div(rows, kernels->of_vectors[vectors].max_rows);
    double sums = height * (double)vectors, loads = height + (double)vectors;
    double step = sums > loads ? sums : loads;
    step = step > PIPELINE_DEPTH ? step : PIPELINE_DEPTH;
    return ((step * (double)terms + TILE_TERMS) / sums + RESULT_TERMS) * cvl_multiply_add_time();
}

double cvl_move_time(bool as_it_lies, bool in_pieces) {
    double vector = cvl_this_machine()->vector_bytes / 64.;
    return (in_pieces ? 5 : as_it_lies ? 1 : 2.5) * vector;
}

/* The last cache is shared, so a working set starts to miss it long before it is full. */
double cvl_byte_time(double footprint) {
    const cvl_machine *m = cvl_this_machine();
    if (footprint <= (double)m->l2_bytes * 0.6)
        return 0;
    double missed = fmin(1, fmax(0, footprint / (double)m->l3_bytes - 0.15));
    return CACHE_BYTE_TIME + missed * (MEMORY_BYTE_TIME - CACHE_BYTE_TIME);
}

static double wait_beyond(double traffic_time, double arithmetic_time) {
    return sqrt(traffic_time * traffic_time + arithmetic_time * arithmetic_time) - arithmetic_time;
}

/* The first pass finds large weights in memory, since a model's other layers have run since the last call. */
double cvl_weight_traffic_time(double bytes, int64_t slices, double passes, double other_bytes,
                               double arithmetic_time) {
    double first = cvl_byte_time(bytes) > 0 ? bytes * MEMORY_BYTE_TIME * WEIGHT_CAUTION : 0;
    double later = bytes * WEIGHT_CAUTION * cvl_byte_time(bytes / (double)slices + other_bytes);
    return wait_beyond(first, arithmetic_time / passes) + (passes - 1) * wait_beyond(later, arithmetic_time / passes);
}

double cvl_packing_traffic_time(const cvl_problem *p, size_t packed_bytes) {
    double moved = (double)cvl_weight_count(p) * (double)cvl_element_bytes(p->type) + 2 * (double)packed_bytes;
    return moved * cvl_byte_time(moved);
}

double cvl_array_traffic_time(const cvl_problem *p) {
    double elements =
        (double)cvl_samples(p) * (double)cvl_in_channels(p) + (double)cvl_outputs(p) * (double)cvl_out_channels(p);
    double bytes = elements * (double)p->batch * (double)cvl_element_bytes(p->type);
    return bytes * cvl_byte_time(bytes);
}

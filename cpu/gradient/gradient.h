/* What the weight-gradient algorithms share. */
#ifndef CVL_CPU_GRADIENT_GRADIENT_H
#define CVL_CPU_GRADIENT_GRADIENT_H

#include "core/algorithm.h"
#include "cpu/boxes.h"
#include "cpu/dense/dense.h"
#include "kernels/gradient/dots.h"

extern const cvl_algorithm cvl_gradient_direct_rows, cvl_gradient_direct_groups, cvl_gradient_direct_layer,
    cvl_gradient_winograd_layer, cvl_gradient_fft_layer, cvl_gradient_fft_blocks;

/* Into how many slices each of these blocks is best cut, for the threads to finish together. */
static inline int64_t cvl_slices_for_threads(int64_t blocks, int threads) {
    return blocks >= 4 * (int64_t)threads ? 1 : cvl_max(threads / cvl_gcd(blocks, threads), 1);
}

/* The problem whose input is dy, extended by zeros: the gather reads dy through it. */
cvl_problem cvl_reading_dy(const cvl_problem *problem);
/* The problem whose output is dw: the epilogue writes dw through it. Its item is the input channel of a group, its
   channel the output channel, and its positions the taps. */
cvl_problem cvl_writing_dw(const cvl_problem *problem);

/* Independent blocks of a result, each a sum over the same boxes of dy. The boxes are cut into a fixed number of
   slices, whose sums are added in order, so the bits do not depend on which thread took what. */
typedef struct cvl_reduction {
    convolo_type type;
    int64_t blocks, boxes;
    size_t sums_bytes, staging_bytes; /* multiples of CVL_ALIGNMENT */
    void (*add_box)(const void *shared, int64_t block, int64_t box, void *sums, void *staging);
    void (*write_block)(const void *shared, int64_t block, void *sums, void *staging);
} cvl_reduction;

/* Sets the estimate's tasks, and raises its workspace to the reduction's. */
void cvl_estimate_reduction(const cvl_reduction *reduction, int threads, cvl_estimate *estimate);
void cvl_reduce(const cvl_reduction *reduction, const void *shared, const cvl_call *call);

/* The bias's gradient, if the call wants one. Its estimate raises the workspace. */
void cvl_estimate_bias_gradient(const cvl_problem *problem, int threads, cvl_estimate *estimate);
void cvl_bias_gradient(const cvl_problem *problem, const cvl_call *call);

/* The direct sum for any problem, which a transform falls back on when its result is not finite. Likewise. */
void cvl_estimate_plain_gradient(const cvl_problem *problem, int threads, cvl_estimate *estimate);
void cvl_plain_gradient(const cvl_problem *problem, const cvl_call *call);

#endif

/* What the adapter's files share: its state, its packed weights, and one thread's buffers. */
#ifndef CVL_CPU_ADAPTER_WORKER_H
#define CVL_CPU_ADAPTER_WORKER_H

#include "core/memory.h"
#include "cpu/adapter/blocking.h"
#include "kernels/adapter/buffers.h"
#include "kernels/io/tile.h"

/* The first two have x's block's size, and the others y's. */
typedef enum cvl_buffer {
    CVL_SAMPLES,
    CVL_DERIVED, /* the mask of valid samples, or a limb */
    CVL_SUMS,
    CVL_PARTIAL, /* one run's, on their way into a total */
    CVL_SECOND,  /* the valid shares, or the low halves of exact sums */
    CVL_BUFFERS
} cvl_buffer;

typedef struct cvl_adapted {
    cvl_blocking blocking;
    cvl_constraints constraints; /* these three are the inner problem's */
    cvl_choice choice;
    cvl_estimate estimate;
    cvl_instance *inner;
    bool shares_blocks; /* among the threads; otherwise the algorithm shares out each block */
    /* A worker's memory starts with the algorithm's workspace. Weights are rewritten where its buffers are. */
    size_t buffer_at[CVL_BUFFERS], worker_bytes;
    size_t set_bytes; /* a set of packed weights: the algorithm's, and then plain ones if windows are summed again */
} cvl_adapted;

/* The start of the packed weights. */
typedef struct cvl_weight_facts {
    double weak_share;  /* a valid share below this is lost in a transform's round-off */
    double limb_base;   /* of the samples' limbs, a power of 2; 0 if the weights are not whole numbers */
    double weight_base; /* of the weights' high limb; 0 if they need none */
} cvl_weight_facts;

/* Which weights: those of a piece of the groups, at a tap of the outer axes. */
typedef struct cvl_weight_set {
    int64_t piece, outer_tap;
} cvl_weight_set;

static inline void *cvl_packed_set(const cvl_adapted *a, const void *packed, cvl_weight_set set, cvl_variant variant) {
    int64_t index = (set.piece * a->blocking.outer_taps + set.outer_tap) * a->blocking.variants + variant;
    return cvl_at(packed, CVL_ALIGNMENT + index * (int64_t)a->set_bytes);
}

static inline bool cvl_sums_windows_again(const cvl_blocking *b) {
    return (b->needs & CVL_NEEDS_MASK) && b->algorithm->spreads_round_off;
}

convolo_status cvl_pack_adapted(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_run_adapted(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_run_in_place(const cvl_instance *instance, const cvl_call *call);

typedef struct cvl_worker {
    const cvl_adapted *adapted;
    const cvl_buffer_kernels *kernels;
    const cvl_weight_facts *facts;
    cvl_call call; /* the algorithm's */
    void *buffer[CVL_BUFFERS];
    cvl_weight_set set;
    convolo_status status; /* the first failure */
} cvl_worker;

/* Runs the algorithm on a block. The second adds to the total, unless this is the first outer tap. */
void cvl_run_block(cvl_worker *worker, cvl_variant variant, const void *x, void *sums);
void cvl_add_block(cvl_worker *worker, cvl_variant variant, const void *x, void *total);

/* Each adds one outer tap's gathered samples to the sums. The first completes them after the last tap. */
void cvl_sum_skipping_nan(cvl_worker *worker);
void cvl_sum_exactly(cvl_worker *worker);
/* Writes a tile of exact sums, whose halves start at `high` and `low`, into 64-bit integers. */
void cvl_store_long_sums(const cvl_problem *problem, const cvl_tile *tile, const double *high, const double *low,
                         void *y);

#endif

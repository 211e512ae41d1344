/* Blocks of the weights that lie close together in the caller's array, whatever its layout. Algorithms for layers with
   many weights and few pixels go through them in turn, since there a pass over the weights costs as much as the
   sums. */
#ifndef CVL_CPU_COLUMNS_WEIGHT_BLOCKS_H
#define CVL_CPU_COLUMNS_WEIGHT_BLOCKS_H

#include "core/machine.h"
#include "cpu/plain.h"
#include "kernels/io/prefetch.h"

/* The taps of each axis, then one of the two kinds of channels, at CVL_CHANNELS. */
#define CVL_KERNEL_DIMS (CVL_AXES + 1)

typedef struct cvl_kernel_cut {
    int64_t n[CVL_KERNEL_DIMS], stride[CVL_KERNEL_DIMS], size[CVL_KERNEL_DIMS];
    int order[CVL_KERNEL_DIMS]; /* by rising stride */
    int64_t elements, blocks;
} cvl_kernel_cut;

typedef struct cvl_kernel_block {
    int64_t first[CVL_KERNEL_DIMS], count[CVL_KERNEL_DIMS];
    int64_t taps, offset; /* the second in w, in elements */
} cvl_kernel_block;

typedef struct cvl_cut_limits {
    int64_t elements;
    int64_t least_channels, most_channels; /* the least is granted before the taps get any room */
    bool without_gaps;                     /* a block must be one ascending run of w */
} cvl_cut_limits;

/* Whether they outgrow the second cache, and are worth prefetching. */
static inline bool cvl_has_distant_weights(const cvl_problem *p) {
    return (double)cvl_plain_weight_bytes(p) > 0.6 * (double)cvl_this_machine()->l2_bytes;
}

cvl_kernel_cut cvl_cut_kernel(const cvl_problem *problem, int64_t channels, int64_t channel_stride,
                              cvl_cut_limits limits);
/* The channels' blocks are the slowest to change. */
cvl_kernel_block cvl_kernel_block_at(const cvl_kernel_cut *cut, int64_t index);

static inline int64_t cvl_cut_pieces(const cvl_kernel_cut *cut, int dim) {
    return cvl_ceil_div(cut->n[dim], cut->size[dim]);
}

/* Weights to be copied, with their output channels side by side. Strides are in elements. */
typedef struct cvl_weight_copy {
    const void *w;
    int64_t outputs;
    int64_t count[CVL_KERNEL_DIMS], from[CVL_KERNEL_DIMS], to[CVL_KERNEL_DIMS]; /* the channels are the inputs */
} cvl_weight_copy;

void cvl_copy_weights(const cvl_problem *problem, const cvl_weight_copy *copy, void *to);

/* Lists what that copy will read, for the products before it to prefetch. */
#define CVL_MOST_WEIGHT_FETCHES 2048
cvl_prefetch_list cvl_list_weights(const cvl_problem *problem, const cvl_weight_copy *copy,
                                   uintptr_t addresses[CVL_MOST_WEIGHT_FETCHES]);

/* A plan packs and runs in one call. So it may pack just the address of the weights, and copy them a block at a time
   into the cache as it runs. */
static inline convolo_status cvl_borrow_weights(const cvl_call *call) {
    *(const void **)call->packed = call->w;
    return CONVOLO_OK;
}
static inline const void *cvl_borrowed_weights(const cvl_call *call) { return *(const void **)call->packed; }

#endif

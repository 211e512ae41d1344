/* How overlap-save cuts one channel into blocks, and what its algorithms share. */
#ifndef CVL_CPU_SPECTRAL_BLOCK_GRID_H
#define CVL_CPU_SPECTRAL_BLOCK_GRID_H

#include "cpu/guard/peel.h"
#include "kernels/io/planes.h"
#include "kernels/spectral/blocks.h"

/* A block holds every dilation-th input position, so the kernel stays dense; it yields every output_step-th output,
   and those lie `decimation` apart in its result. */
typedef struct cvl_block_axis {
    int64_t length, pitch; /* pitch: the length in a buffer, which its owner may raise */
    int64_t output_step, decimation;
    int64_t phases, blocks; /* blocks in each phase */
    int64_t outputs;        /* of a full block */
    /* One block holds just the input, and the transform's own wrap supplies the border: zeros, shared by both ends,
       or the other end of a circular input. The kernel then starts `shift` positions before the block does. */
    bool wraps;
    int64_t shift;
} cvl_block_axis;

typedef struct cvl_block_grid {
    cvl_block_axis axis[CVL_AXES];
    int folded_axis; /* negative if none: see cvl_lane_shape */
    int64_t blocks;
    double size; /* of a block, in elements */
} cvl_block_grid;

/* The parameters are the block's lengths. False if the kernel does not fit in them. Where it costs little, a
   block gives a multiple of `granule` outputs on the last axis. */
bool cvl_make_block_grid(const cvl_problem *problem, const cvl_parameters *lengths, int folded_axis, int64_t granule,
                         cvl_block_grid *grid);

/* The shortest block that gives all of an axis's outputs (in each phase) without the help of a circular wrap. */
int64_t cvl_whole_length(const cvl_axis *axis);
/* Whether a block of the input's own length does so too. */
bool cvl_wraps_circularly(const cvl_axis *axis);

/* For one channel, with a buffer's strides. False for a block with no outputs: phases differ in length. */
bool cvl_locate_block(const cvl_problem *problem, const cvl_block_grid *grid, int64_t item, int64_t index,
                      cvl_block *block);

/* For a buffer of reals; the caller adjusts the rest. */
cvl_kernel_layout cvl_kernel_layout_of(const cvl_block_grid *grid);

/* Of where a kernel lies in a block, beside the block's lengths. */
static inline uint64_t cvl_digest_block_grid(const cvl_block_grid *t) {
    return CVL_DIGEST(t->folded_axis, t->axis[0].shift, t->axis[1].shift, t->axis[2].shift);
}

/* For blocks that hold `groups` groups each, and go through the algorithm one at a time. */
cvl_guard cvl_guard_of_block_grid(const cvl_problem *problem, const cvl_block_grid *grid, int64_t groups);

/* Gives a located block all the channels of some groups. */
static inline void cvl_set_groups(const cvl_problem *problem, cvl_block *block, int64_t first, int64_t count) {
    block->input.first_channel = first * problem->group_in;
    block->input.channels = count * problem->group_in;
    block->output.first_channel = first * problem->group_out;
    block->output.channels = count * problem->group_out;
}

#endif

/* The boxes of outputs that direct algorithms compute, and the gathered inputs that each box needs. */
#ifndef CVL_CPU_DENSE_BOX_H
#define CVL_CPU_DENSE_BOX_H

#include "core/algorithm.h"
#include "kernels/dense/gemm.h"
#include "kernels/io/tile.h"

/* Terms that a direct algorithm sums in one sequence. Round-off grows with it, and so does the weights' share of the
   cache; shorter sums store their results more often. */
#define CVL_DIRECT_SUM_TERMS 512

/* An axis is gathered as `copies` rows of positions `step` apart, copy j starting where tap j meets the box's first
   output. Output p and tap k then meet in copy k % copies, at p * advance + k / copies * shift. */
typedef struct cvl_box_axis {
    int64_t outputs, boxes;
    int64_t copies, step, advance, shift;
    int64_t halo, span;          /* positions in a copy: (outputs - 1) * advance + 1 + halo */
    int64_t stride, copy_stride; /* in the buffer, in elements */
} cvl_box_axis;

typedef struct cvl_boxing {
    cvl_box_axis axis[CVL_AXES];
    int64_t boxes;          /* in one batch item */
    int64_t copies, volume; /* products over the axes of copies and of spans */
    int64_t channel_stride;
} cvl_boxing;

/* Boxes of at most `pixels` outputs, without the buffer's strides. `neighbours` asks for an advance of 1. */
cvl_boxing cvl_cut_boxes(const cvl_problem *problem, int64_t pixels, bool neighbours);
/* The outputs of an item's index-th box; channels and buffer strides are left to the caller. */
cvl_tile cvl_box_at(const cvl_problem *problem, const cvl_boxing *boxing, int64_t index);
void cvl_gather_box(const cvl_problem *problem, const cvl_boxing *boxing, const cvl_tile *outputs,
                    int64_t first_channel, int64_t channels, const void *x, void *buffer);
/* Where a tap, counted over all axes, meets the box's first output; in elements. */
int64_t cvl_box_tap_offset(const cvl_problem *problem, const cvl_boxing *boxing, int64_t tap);

/* Small groups of channels-last pixels share cache lines. So all groups visit a box before the next, and its whole
   pixels stay in cache. */
static inline bool cvl_groups_share_lines(const cvl_problem *p) {
    return p->groups > 1 && p->x_channel_stride == 1 && p->group_in < cvl_lanes(p->type);
}

/* Renumbers a task whose box is the lower digit accordingly. */
static inline int64_t cvl_groups_first(const cvl_problem *p, int64_t task, int64_t slices, int64_t boxes) {
    return cvl_groups_share_lines(p) ? task % slices * boxes + task / slices : task;
}

/* Where the runs that start at `first` should end to make one sum. */
int64_t cvl_end_of_sum(const cvl_gemm_run *runs, int64_t first, int64_t count);

/* Offers {pixels, slices} for a few boxes that suit the cache, and a small one under a workspace limit. A gathered
   position takes `pixel_bytes`, and a group has `output_blocks` register tiles' worth of outputs to slice. */
void cvl_offer_boxes(const cvl_problem *problem, const cvl_constraints *constraints, int64_t pixel_bytes,
                     int64_t output_blocks, cvl_offers *list);

#endif

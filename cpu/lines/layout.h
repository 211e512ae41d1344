/* A line filter's tiles, passes and memory.

   Axes are numbered as by cvl_axis_at. A slab of an axis is a tile's samples at one position of it, with the halos of
   the later axes; the last axis but one has rows for slabs, and the last pixels. The slabs of the first filtered axis
   are gathered into a ring. A separable kernel's pass sums them into one slab, whose own slabs the next pass sums. */
#ifndef CVL_CPU_LINES_LAYOUT_H
#define CVL_CPU_LINES_LAYOUT_H

#include "core/algorithm.h"
#include "cpu/cut.h"
#include "kernels/lines/fixed.h"

#define CVL_MOST_BOX_LEVELS 20
#define CVL_LARGEST_PIXEL_LANES 256
#define CVL_TERMS_A_SUM 256 /* longer sums are split, which holds the bound on the error */

typedef enum cvl_line_pass_kind {
    CVL_NO_PASS,
    CVL_SUMS_TAPS,   /* of this axis; of a dense kernel, at the ring's axis, all of them */
    CVL_SUMS_WINDOWS /* a wide box */
} cvl_line_pass_kind;

typedef struct cvl_line_axis {
    cvl_cut cut;
    int64_t slab_lanes;
    cvl_line_pass_kind pass;
    int64_t terms;               /* at most, in its sum of lines */
    size_t lines_at, weights_at; /* in a set of packed weights */
    size_t sums_at[2];           /* in a worker's memory: two slabs, or for the last axis two rows */
} cvl_line_axis;

/* A box along the last axis is cut by the digits of its width in base 4. Each level holds the means of four samples of
   the one before, so a digit is a few lines of its level. What is left for the top level has running sums. */
typedef struct cvl_box_levels {
    int count;
    int64_t top_taps;
    bool top_runs;
    size_t first_at, bytes;
} cvl_box_levels;

typedef struct cvl_line_layout {
    int ring_axis, last_axis;
    cvl_line_axis axis[CONVOLO_MAX_FORWARD_RANK];
    cvl_box_levels levels;
    cvl_cut channels; /* of the output; a pixel holds one piece */
    int64_t pixel_lanes, row_lanes, ring_slabs;
    int64_t phases[2]; /* of the weights: in the type of the sums, and in fixed point */
    bool may_be_fixed;
    int64_t taps_a_vector; /* along the row, if taps that lie a vector apart can share their loads; or 0 */
    int64_t sets, tasks, term_bytes;
    size_t set_bytes, ring_at, table_at, slabs_at, worker_bytes;
} cvl_line_layout;

/* Where a pass finds a line: in the slab of its `slab`-th tap (for a box along the last axis, in that level), this many
   lanes in. */
typedef struct cvl_line_place {
    int64_t slab, lanes;
    int64_t weight; /* while packing: its tap's offset in w */
} cvl_line_place;

typedef struct cvl_line_terms {
    int64_t singles, pairs;
    bool subtracts;
    bool is_whole; /* every tap is a single, slab by slab; so the next output's lines are these, a slab on */
} cvl_line_terms;

/* The start of a set of packed weights. */
typedef struct cvl_line_set {
    cvl_line_terms terms[CONVOLO_MAX_FORWARD_RANK];
    bool is_fixed;
    cvl_fixed_store store; /* of the last sums, in fixed point */
} cvl_line_set;

/* A box's sums are scaled down by the next power of 2 above its width. */
static inline int cvl_box_scale_bits(int64_t taps) { return 64 - __builtin_clzll((uint64_t)taps); }
static inline double cvl_box_scale(int64_t taps) { return 1.0 / (double)((int64_t)1 << cvl_box_scale_bits(taps)); }

/* Whether neighbours along an axis can be summed together in floating point. */
static inline bool cvl_can_share_loads(const cvl_problem *p, int axis, int64_t terms) {
    const cvl_axis *a = cvl_axis_at(p, axis);
    return axis < cvl_axis_count(p) - 1 && a->taps > 1 && a->stride == 1 && a->dilation == 1 &&
           !cvl_is_complex(p->type) && (p->in_order ? !cvl_is_separable(p) : terms <= CVL_TERMS_A_SUM);
}

/* `ring_bytes` is what the ring should fit in. */
void cvl_lay_out_lines(const cvl_problem *problem, int64_t ring_bytes, int threads, cvl_line_layout *layout);

#endif

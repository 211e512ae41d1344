/* How the adapter cuts a problem into blocks, and the problem that the algorithm then sees. */
#ifndef CVL_CPU_ADAPTER_BLOCKING_H
#define CVL_CPU_ADAPTER_BLOCKING_H

#include "core/algorithm.h"
#include "cpu/cut.h"

/* Beside the axes, which are 0 to CVL_AXES - 1. */
enum { CVL_CUT_GROUPS = CVL_AXES, CVL_CUT_ITEMS, CVL_CUTS };

typedef struct cvl_blocking {
    const cvl_algorithm *algorithm;
    unsigned needs;    /* that the algorithm does not meet, or is not asked to */
    cvl_problem block; /* the buffers' problem, with the axes in their first order */
    cvl_problem inner; /* its normal form, which the algorithm solves */
    cvl_cut cut[CVL_CUTS];
    int64_t blocks;     /* a block has one output on each outer axis */
    int64_t outer_taps; /* each has its own weights, and its own run */
    int variants;       /* of the weights: see cvl_variant */
    int64_t x_reals, y_reals;
    bool reads_in_place, rewrites_weights;
    bool writes_in_place; /* the one block is the problem itself, with the basic epilogue, and needs no buffers */
} cvl_blocking;

/* Which weights a run uses. The two needs that have variants exclude each other. */
typedef enum cvl_variant {
    CVL_AS_GIVEN = 0,
    CVL_SHARES = 1,     /* over their sum: on a mask, they give the share of the window that is valid */
    CVL_INDICATORS = 2, /* 1 unless they are 0: on a mask, they count */
    CVL_LOW_LIMB = 0,
    CVL_HIGH_LIMB = 1
} cvl_variant;

/* Whether a few channels lie interleaved in x or y, each with its own sums: too few to fill a vector. */
bool cvl_has_few_interleaved_channels(const cvl_problem *problem);

void cvl_block_problem(const cvl_algorithm *algorithm, const cvl_problem *problem, const cvl_constraints *constraints,
                       cvl_blocking *blocking);

#endif

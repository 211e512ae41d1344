/* The guard keeps every output of a transform accurate beside its own window.

   A transform's round-off follows the top, the largest magnitude, of its whole block. An algorithm therefore finds
   each block's top and asks cvl_guard_passes whether every window comes close to it. If so, it goes on as usual. If
   not, it hands the block to cvl_peel. docs/algorithms-guard.md has the method. */
#ifndef CVL_CPU_GUARD_GUARD_H
#define CVL_CPU_GUARD_GUARD_H

#include "core/algorithm.h"
#include "kernels/guard/bands.h"
#include "kernels/io/scan.h"

/* What one transform reads and what it gives, in whole groups of input channels. The input's step is the dilation, and
   neighbouring outputs lie a multiple of that apart in x. The strides are the algorithm's own affair. */
typedef struct cvl_block {
    cvl_tile input, output;
} cvl_block;

/* What an algorithm says of its blocks. */
typedef struct cvl_guard_shape {
    int64_t inputs[CVL_AXES];      /* the most positions that a block's input and its outputs' windows span together */
    int64_t groups, group_outputs; /* at most */
    int64_t slots;                 /* blocks that it transforms together */
    double samples;                /* in a transform */
    double magnification;          /* a Winograd tile's error on random data, in unit round-offs; else 0 */
} cvl_guard_shape;

typedef struct cvl_guard {
    cvl_guard_shape shape;
    const cvl_scan_kernels *scans;
    const cvl_band_kernels *bands;
    double block_ns;               /* the estimate for one block; its algorithm sets this */
    size_t worker_bytes;           /* for cvl_peel */
    size_t plain_at, packed_bytes; /* the guard's part starts the packed weights, and ends with the plain ones */
} cvl_guard;

/* How the packed weights start. */
typedef struct cvl_guard_weights {
    double share;           /* of the top that each window must reach */
    double lowest, highest; /* tops that need no scaling */
    double plain_above;     /* the top from which some weights are too small or too large for any transform */
    double mixed_floor;     /* the share of the floors that applies to data of both signs */
    int exponent;           /* of a top that is scaled */
    bool positive;          /* every weight is */
    bool lifts;             /* some floor is not 0 */
    /* For each output channel whose weights are not negative, its round-off as a share of the top; else 0. */
    double floors[];
} cvl_guard_weights;

void cvl_guard_pack(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call);

static inline const cvl_guard_weights *cvl_guard_weights_of(const cvl_call *call) { return call->packed; }
static inline const void *cvl_guard_plain(const cvl_guard *guard, const cvl_call *call) {
    return (const char *)call->packed + guard->plain_at;
}

/* `tops` has one for each of the block's groups, over all that the transform reads. */
bool cvl_guard_passes(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call, const cvl_block *block,
                      const double *tops);

/* Round-off must not make a sum of non-negative terms negative. So where the weights say that they lift, sums between
   -floor and 0 become 0. This gives the factor of the floors for a block whose top is 1. */
double cvl_floor_factor(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call,
                        const cvl_tile *input);

#define CVL_MOST_LANES 16
typedef union cvl_vector {
    float f32[CVL_MOST_LANES];
    double f64[CVL_MOST_LANES / 2];
} cvl_vector;

/* The floors of `channels` output channels in the lanes, or of one in all of them. Channel `first` is the `skipped`-th
   after the start of the group that tops[0] belongs to. */
cvl_vector cvl_floor_vector(const cvl_problem *problem, const cvl_call *call, int64_t first, int64_t channels,
                            int64_t skipped, const double *tops, double factor);

#endif

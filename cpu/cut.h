/* Cuts a length into pieces. */
#ifndef CVL_CPU_CUT_H
#define CVL_CPU_CUT_H

#include "core/arithmetic.h"

#include <stdbool.h>

/* All pieces have one size, so the last is moved back to end with the array. */
typedef struct cvl_cut {
    int64_t n, size, pieces;
} cvl_cut;

static inline int64_t cvl_piece_start(const cvl_cut *cut, int64_t piece) {
    return cvl_min(piece * cut->size, cut->n - cut->size);
}

/* Into even pieces of at most this size. */
static inline cvl_cut cvl_cut_up(int64_t n, int64_t most) {
    int64_t pieces = cvl_ceil_div(n, cvl_max(most, 1));
    return (cvl_cut){n, cvl_ceil_div(n, pieces), pieces};
}

/* False, with nothing done, if the halves would be smaller than `least`. */
static inline bool cvl_halve(cvl_cut *cut, int64_t least) {
    if (cut->size / 2 < cvl_max(least, 1))
        return false;
    *cut = cvl_cut_up(cut->n, cvl_ceil_div(cut->size, 2));
    return true;
}

#endif

/* How direct_polyphase cuts a problem into tiles. docs/algorithms-storage.md gives the method. */
#ifndef CVL_CPU_RESAMPLE_POLYPHASE_H
#define CVL_CPU_RESAMPLE_POLYPHASE_H

#include "core/algorithm.h"
#include "core/phases.h"
#include "kernels/resample/polyphase.h"

/* A block is whole periods of the filtered axis. The lanes of a row are either successive blocks of one line, or,
   across lines, the same block of each. */
enum { CVL_ACROSS_LINES, CVL_BLOCK_PERIODS, CVL_ROW_VECTORS };

typedef struct cvl_polyphase {
    /* The same problem, with the lanes along its last axis. Across lines, the one before that is filtered. */
    cvl_problem view;
    bool across;
    int filtered;
    cvl_phases phases;
    int64_t lanes, parts;
    int64_t outputs, advance, span; /* of a block: the last two count samples */
    int64_t blocks, columns;        /* in a line, and in a tile */
    int64_t rows;                   /* of samples; a block's later ones are the next column's */
    int64_t groups;                 /* in a tile */
    int64_t ins, outs;              /* reals at each position of a tile */
    int64_t row_reals;
    int64_t table_entries;
    int64_t pieces[CVL_AXES], tasks;
    size_t sums_at, line_at, worker_bytes; /* a worker's memory starts with the samples' rows */
} cvl_polyphase;

static inline const cvl_axis *cvl_filtered_axis(const cvl_polyphase *t) { return &t->view.axis[t->filtered]; }

/* Columns of samples that this many columns of outputs read, in whole vectors. */
static inline int64_t cvl_sample_columns(const cvl_polyphase *t, int64_t columns) {
    return cvl_round_up(columns + (t->span - 1) / t->rows, t->lanes);
}

/* False if the parameters do not suit the problem. */
bool cvl_tile_polyphase(const cvl_problem *problem, const cvl_parameters *parameters, cvl_polyphase *tiling);

const char *cvl_polyphase_candidates(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list);
void cvl_estimate_polyphase(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                            cvl_estimate *estimate);

extern const cvl_algorithm cvl_direct_polyphase;

#endif

/* The frame of the direct filters whose vector lanes run along rows. It cuts the output into tiles, makes each tile's
   input rows reachable through a table, and leaves the arithmetic to an engine.

   A staged row holds its phases one after another, each dense, and for complex types then all of them times i. */
#ifndef CVL_CPU_FILTER_PLANAR_H
#define CVL_CPU_FILTER_PLANAR_H

#include "cpu/filter/passes.h"

/* The parameters of a planar algorithm. */
enum { CVL_PLANAR_HEIGHT, CVL_PLANAR_TILE_KIB, CVL_PLANAR_IN_PLACE, CVL_PLANAR_MEMORY };
#define CVL_PLANAR_PARAMETER_NAMES \
    { "height", "tile_kib", "in_place", "memory" }

/* Values of CVL_PLANAR_MEMORY. */
enum { CVL_NO_PREFETCH, CVL_PREFETCH, CVL_PREFETCH_AND_BYPASS };

typedef struct cvl_planar {
    convolo_type type;
    cvl_split depth, rows;
    int64_t channels, channel_tiles; /* input channels in a tile */
    int64_t columns, column_tiles;   /* outputs of a row in a tile */
    int64_t tasks;

    int64_t parts, lanes;     /* reals in an element, and in a vector */
    int64_t phases;           /* of the last axis */
    int64_t spacing, halo;    /* reals between a phase's taps, and from its first to its last */
    int64_t overread;         /* reals that the engine reads past those, with the width in whole vectors */
    int64_t staged_columns;   /* outputs of a row that are staged at once */
    int64_t pitch, row_reals; /* of a staged phase, and of a staged row */
    int64_t lines;            /* entries in the table */
    bool in_place;            /* rows are read from x, but for their ends */
    bool deinterleaves;       /* phases come from one dense gather, not from a strided one each */
    bool buffers_sums;        /* y's rows are not dense */
    bool prefetches;
    int memory;

    size_t table_at, offsets_at, staged_at, raw_at, sums_at, zeros_at, worker_bytes;
} cvl_planar;

/* One output channel's part of a tile. Most fields are as in cvl_filter_job. */
typedef struct cvl_planar_block {
    const void *const *lines;
    int64_t origin;
    const void *weights;
    int64_t depth, rows, width;
    const cvl_problem *problem;
    const void *bias;
    void *y;
    int64_t y_plane, y_pitch; /* in reals */
    bool bypass_cache;
    cvl_prefetch_range *ahead;
} cvl_planar_block;

/* The job for plane z, repeated down its rows. */
CVL_INLINE cvl_filter_job cvl_planar_job(const cvl_planar *planar, const cvl_planar_block *block,
                                         const cvl_filter_passes *passes, int64_t z, int64_t repeats) {
    return (cvl_filter_job){.passes = passes->pass,
                            .pass_count = passes->count,
                            .passes_per_sum = passes->per_sum,
                            .lines = block->lines + z * cvl_split_lines(&planar->rows),
                            .origin = block->origin,
                            .weights = block->weights,
                            .width = block->width,
                            .repeats = repeats,
                            .repeat_lines = 1,
                            .repeat_y = block->y_pitch,
                            .problem = block->problem,
                            .bias = block->bias,
                            .y = (char *)block->y + z * block->y_plane * (int64_t)cvl_real_bytes(planar->type),
                            .bypass_cache = block->bypass_cache,
                            .ahead = block->ahead};
}

typedef struct cvl_planar_engine {
    void (*filter)(const void *state, const cvl_planar_block *block);
    const void *state;
    int64_t channel_weights; /* packed reals of each output channel */
    int64_t tile_bursts;     /* of prefetches, that a whole tile asks for */
} cvl_planar_engine;

/* `overread` is in vectors. */
cvl_planar cvl_planar_layout(const cvl_problem *problem, const cvl_choice *choice, int64_t overread);

cvl_filter_pass_layout cvl_planar_passes(const cvl_planar *planar, int running_axis, int max_taps);

/* Vectors of output in a whole tile. */
static inline int64_t cvl_planar_tile_vectors(const cvl_problem *problem, const cvl_planar *planar) {
    return planar->channels * problem->group_out * planar->depth.tile * planar->rows.tile *
           cvl_ceil_div(planar->columns * planar->parts, planar->lanes);
}

/* Offers tile sizes and ways to reach memory, for one height. */
void cvl_planar_offer(const cvl_problem *problem, const cvl_constraints *constraints, int height, cvl_offers *list);

void cvl_planar_run(const cvl_problem *problem, const cvl_planar *planar, const cvl_planar_engine *engine,
                    const cvl_call *call);

#endif

/* The kernel that slides taps across lines: output line r is the sum of w[k] * line[r + k]. */
#ifndef CVL_KERNELS_FILTER_SLIDE_H
#define CVL_KERNELS_FILTER_SLIDE_H

#include "kernels/filter/job.h"

#define CVL_SLIDE_TAPS 7 /* in a pass */
#define CVL_SLIDE_MOST_HEIGHT 16
#define CVL_SLIDE_MOST_VECTORS 4

/* The register tiles' heights in output lines. Sides of layers are mostly multiples of 7 or of 8. */
#define CVL_SLIDE_HEIGHTS 5
static inline int cvl_slide_height(int index, int vector_registers) {
    static const int heights[2][CVL_SLIDE_HEIGHTS] = {{3, 4, 5, 7, 8}, {4, 7, 8, 14, 16}};
    return heights[vector_registers >= 32][index];
}

/* A tile's width: its sums, the weights that are in use and one input fit the registers. Tall tiles gain nothing from
   a third vector; nor do lanes with their own weights, which share none between vectors. */
static inline int cvl_slide_vectors(int height, int vector_registers, bool lane_weights) {
    int fitting = (vector_registers - 1 - (int)cvl_min(height, CVL_SLIDE_TAPS)) / height;
    return (int)cvl_min(fitting, lane_weights || height > 4 ? 2 : CVL_SLIDE_MOST_VECTORS);
}

/* A tile asks for this many bursts of prefetches. The large ones of 32 registers would stall on a single burst. */
static inline int64_t cvl_slide_bursts(int64_t passes, int vector_registers) {
    return vector_registers >= 32 ? passes : 1;
}

/* The height of the smallest tile that holds this many outputs. */
static inline int cvl_slide_height_for(int64_t outputs, int vector_registers) {
    int index = 0;
    while (cvl_slide_height(index, vector_registers) < outputs)
        index++;
    return cvl_slide_height(index, vector_registers);
}

/* Lines that are computed for `outputs` in tiles of `height`. The table must reach that far. */
static inline int64_t cvl_slide_cover(int64_t outputs, int height) {
    int64_t rest = outputs % height;
    return rest ? outputs - rest + cvl_slide_height_for(rest, cvl_this_machine()->vector_registers) : outputs;
}

/* Lines are read for the width, or for one vector if that is more. With lane weights they are read in whole vectors
   unless they end at the width, a pass whose first line is NULL is skipped, and only then may the job repeat. */
typedef struct cvl_slide_job {
    cvl_filter_job filter;
    int height;
    int64_t outputs; /* lines */
    int64_t y_pitch; /* reals between them */
    /* 0: all lanes share each weight, and the bias. Otherwise each lane has its own bias, a weight is a vector, and
       this many reals lie between the weights of one vector of the line and those of the next. */
    int64_t lane_weights;
    /* A last, partial vector is read from width - LANES, where its weights' lanes start too. */
    bool ends_at_width;
    bool long_sweep; /* the stencil kernel takes all outputs in one sweep: less set-up, but more lines in the cache */
} cvl_slide_job;

typedef struct cvl_slide_kernels {
    void (*slide)(const cvl_slide_job *job);
} cvl_slide_kernels;

CVL_DECLARE_KERNELS(cvl_slide_kernels)

/* The same job, faster, where it has lane weights, `side` passes of `side` taps, no NULL lines, and neither alpha nor
   beta. It needs side - 1 outputs, and lanes that fill whole vectors or end at the width. */
static inline bool cvl_stencil_has_side(int64_t side, int vector_registers) {
    return side == 3 || (side == 5 && vector_registers >= 32);
}

typedef struct cvl_stencil_kernels {
    void (*slide)(const cvl_slide_job *job);
} cvl_stencil_kernels;

CVL_DECLARE_KERNELS(cvl_stencil_kernels)

#endif

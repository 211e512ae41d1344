/* The kernel that slides taps across lines: output line r is the sum of w[k] * line[r + k]. */
#ifndef CVL_KERNELS_FILTER_SLIDE_H
#define CVL_KERNELS_FILTER_SLIDE_H

#include "kernels/filter/job.h"

/* Taps in a pass: with eight sums and one input, they fill 16 registers. */
#define CVL_SLIDE_TAPS 7

/* The register tiles' heights in output lines. Sides of layers are mostly multiples of 7 or of 8. */
#define CVL_SLIDE_HEIGHTS 5
static inline int cvl_slide_height(int index) { return (const int[CVL_SLIDE_HEIGHTS]){4, 7, 8, 14, 16}[index]; }
static inline int cvl_slide_heights(int vector_registers) { return vector_registers >= 32 ? CVL_SLIDE_HEIGHTS : 3; }

/* The height of the smallest tile that holds this many outputs. */
static inline int cvl_slide_height_for(int64_t outputs) {
    int index = 0;
    while (cvl_slide_height(index) < outputs)
        index++;
    return cvl_slide_height(index);
}

/* Lines that are computed for `outputs` in tiles of `height`. The table must reach that far. */
static inline int64_t cvl_slide_cover(int64_t outputs, int height) {
    int64_t rest = outputs % height;
    return rest ? outputs - rest + cvl_slide_height_for(rest) : outputs;
}

/* A pass whose first line is NULL is skipped. Lines are read in whole vectors. */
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

/* The same job, faster, where it has `side` passes of `side` taps, no NULL lines, and neither alpha nor beta. It needs
   side - 1 outputs, and a vector of width; lanes with their own weights fill whole vectors or end at the width. */
static inline bool cvl_stencil_has_side(int64_t side, int vector_registers) {
    return side == 3 || (side == 5 && vector_registers >= 32);
}

typedef struct cvl_stencil_kernels {
    void (*slide)(const cvl_slide_job *job);
} cvl_stencil_kernels;

CVL_DECLARE_KERNELS(cvl_stencil_kernels)

#endif

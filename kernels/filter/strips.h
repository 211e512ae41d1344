/* The kernel for 3x3 and 5x5 filters of narrow planes, with a stride of 1 or 2, read in place with their borders. */
#ifndef CVL_KERNELS_FILTER_STRIPS_H
#define CVL_KERNELS_FILTER_STRIPS_H

#include "kernels/dispatch.h"

#define CVL_STRIP_MOST_SIDE 5
#define CVL_STRIP_HALO (CVL_STRIP_MOST_SIDE / 2)

static inline int cvl_strip_vectors(int vector_registers) { return vector_registers >= 32 ? 4 : 2; }

/* Neighbouring columns of output. Their windows' centres start at sample `centre` of a row, and the strip loads
   `stride` vectors from there for each of its own. Only the last vector may be partial: loads end after `samples`, and
   the rest counts as zeros. */
typedef struct cvl_filter_strip {
    int64_t first, outputs;
    int64_t centre, samples;
    /* The samples that stand next to the loaded vectors, from the nearest on; negative for zeros. */
    int64_t left[CVL_STRIP_HALO], right[CVL_STRIP_HALO];
} cvl_filter_strip;

typedef struct cvl_strips_job {
    int side, stride;
    const cvl_filter_strip *strips; /* from left to right; together they cover the rows */
    int64_t strip_count;
    /* The bytes from x to each row of input, or CVL_ZERO_LINE: stride * outputs + side - 1 of them. */
    const int64_t *rows;
    int64_t outputs, y_pitch;   /* rows, and the reals between them */
    const void *x, *weights;    /* the weights are dense, by rows */
    const void *bias;           /* or NULL */
    const cvl_problem *problem; /* for its epilogue, which has neither alpha nor beta */
    void *y;
    /* It is done for several planes, this many reals apart; and their kernels and biases this many channels. */
    int64_t planes, x_plane, y_plane, channel_step;
    int64_t x_ahead, y_ahead; /* each load and store prefetches this many bytes further on */
} cvl_strips_job;

typedef struct cvl_strip_kernels {
    void (*filter)(const cvl_strips_job *job);
} cvl_strip_kernels;

CVL_DECLARE_KERNELS(cvl_strip_kernels)

#endif

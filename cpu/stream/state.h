/* A stream's state. After its creation nothing in this folder allocates, locks or plans. */
#ifndef CVL_CPU_STREAM_STATE_H
#define CVL_CPU_STREAM_STATE_H

#include "core/memory.h"
#include "cpu/stream/partition.h"
#include "kernels/spectral/lane_fft.h"
#include "kernels/stream/filter.h"

/* Uniformly partitioned overlap-save. In each period it takes these steps in order: a transform of each input's last
   two blocks; then for each output, every slice of the sum of products, and the inverse transform. */
typedef struct cvl_level {
    int64_t size, partitions, slices;
    cvl_lane_fft *fft;
    void *filters;       /* spectra, as [filter][slice][partition] */
    void *history;       /* likewise for each input; the partitions are a ring */
    int64_t delay;       /* from the end of a block to the first output that it reaches */
    int64_t *signed_for; /* for each input, the periods until its last negative sample has left */
    void *sum;           /* the spectrum of the output in hand */
    double transform_cost, slice_cost, period_cost;

    int64_t newest;    /* in the ring */
    int64_t block_end; /* the time at which the period began */
    int64_t step;      /* the next */
    double spent;      /* of the period's cost */
} cvl_level;

typedef struct cvl_stream_engine {
    cvl_stream_shape shape;
    cvl_partitioning partitioning;
    const cvl_stream_kernels *kernels;
    const cvl_lane_kernels *transforms;
    int64_t real_bytes, slice_reals;
    int64_t tick;      /* the levels work at multiples of this time alone, so chunking cannot change a bit */
    cvl_route *routes; /* [output][route] */
    void *head;        /* [filter][row][tap] */
    bool *lifts;       /* for each output: no tap is negative */
    bool any_lifts;
    void *scratch;

    /* Both are rings over time, of `ring` reals for each channel. An input's is preceded by a copy of its end. */
    int64_t ring, input_stride, pending_stride;
    void *inputs;
    void *pending; /* what the levels have added to outputs still to come */
    cvl_level level[CVL_MAX_LEVELS];

    /* One of several engines that take turns: where its first output is, and how far apart it writes them. */
    int64_t first_countdown, output_stride;

    void *state; /* all that a reset clears */
    size_t state_bytes;
    void *past; /* a ring of the last input frames, as they came: all that the state depends on */
    int64_t past_frames, past_end;
    int64_t position;  /* input frames so far */
    int64_t time;      /* of the filters: outputs so far, or inputs if they are upsampled */
    int64_t countdown; /* from the next input frame to the next output, at the upsampled rate */
} cvl_stream_engine;

static inline void *cvl_stream_reals_at(const cvl_stream_engine *engine, const void *base, int64_t reals) {
    return cvl_at(base, reals * engine->real_bytes);
}

static inline int64_t cvl_frame_reals(const cvl_stream_engine *engine) {
    return engine->shape.config.in_channels * engine->shape.parts;
}

/* As the public functions of these names. */
void cvl_stream_engine_reset(cvl_stream_engine *engine);
int64_t cvl_stream_engine_history(const cvl_stream_engine *engine, void *x);
/* Adds a chunk to the past. */
void cvl_stream_engine_remember(cvl_stream_engine *engine, const void *x, int64_t frames);

#endif

/* Complex transforms of any length down columns of vectors, a transform in each pair of lanes. */
#ifndef CVL_CPU_TRANSFORM_COLUMNS_H
#define CVL_CPU_TRANSFORM_COLUMNS_H

#include "cpu/transform/factors.h"

typedef struct cvl_columns_call {
    int64_t width;   /* vectors in a point */
    cvl_points from; /* may be the buffer's whole points */
    cvl_points to;   /* without data, frequency k stays in point slot[k] of the buffer */
    void *buffer;    /* aligned, for `room` points */
    double scale;
    cvl_ahead ahead[2]; /* for the first pass and the last */
    /* Where there are passes and no `to`: further sets of columns, each `distance` reals on, and n points in the
       buffer. */
    int64_t more, distance;
} cvl_columns_call;

typedef struct cvl_columns {
    void (*run)(const struct cvl_columns *columns, const cvl_columns_call *call);
    const cvl_sweep_engine *engine;
    int64_t n, room;
    int32_t *slot; /* slot[n] is a point to spare */

    /* By passes... */
    int passes;
    cvl_radix_pass *pass;
    cvl_pass_kernel *kernel;
    int32_t *order; /* for the last */
    /* ...or as a correlation, by Bluestein's method or Rader's. */
    const struct cvl_columns *inner;
    void *chirp, *spectrum;
    int32_t *powers;
} cvl_columns;

/* For `width` vectors of each point, over that width. */
double cvl_columns_work(const cvl_sweep_engine *engine, int64_t n, int64_t width);
/* How many of these vectors to take through the passes together, of columns whose points lie far apart. */
int64_t cvl_columns_width(const cvl_sweep_engine *engine, int64_t n, int64_t vectors);
/* Whether the legs of the largest butterfly over this extent all fall in one set of the first cache, which has too few
   ways for them. */
bool cvl_legs_collide(int64_t extent_bytes);
/* The roots' order is a multiple of n, and their sign is `sign`. The extent is n times the distance between the
   points that it reads or writes where they lie, or 0. NULL if there is no memory. */
const cvl_columns *cvl_columns_create(cvl_sweep_engine *engine, int64_t n, int sign, const cvl_roots *roots,
                                      int64_t extent_bytes);
/* The same, for a length that passes can transform. */
const cvl_columns *cvl_passes_create(cvl_sweep_engine *engine, int64_t n, int sign, const cvl_roots *roots,
                                     int64_t extent_bytes);

static inline cvl_points cvl_buffer_points(const cvl_sweep_engine *engine, void *buffer, int64_t width) {
    return cvl_whole_points(buffer, width * engine->lanes);
}

/* Twiddles of a pass with one lane, or of a join with a vector's. False if there is no memory. */
bool cvl_add_twiddles(cvl_sweep_engine *engine, cvl_radix_pass *pass, int64_t lanes, double scale,
                      const cvl_roots *roots);

#endif

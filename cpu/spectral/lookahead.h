/* The cache lines of a block in x or y, listed once so that a transform can fetch them while it computes. */
#ifndef CVL_CPU_SPECTRAL_LOOKAHEAD_H
#define CVL_CPU_SPECTRAL_LOOKAHEAD_H

#include "kernels/spectral/lane_fft.h"
#include "kernels/tile.h"

typedef struct cvl_lookahead {
    cvl_view array;
    int64_t element_bytes;
    int64_t count[CVL_AXES]; /* of the listed box */
    int32_t *offsets;        /* release with cvl_free */
    int64_t lines;
    int density;
} cvl_lookahead;

/* For boxes of `count` positions and `channels` channels, fetched over `steps` points of passes. Lists nothing where
   the box is not made of runs of memory. */
convolo_status cvl_lookahead_create(cvl_lookahead *lookahead, const cvl_problem *problem, convolo_array array,
                                    const int64_t count[CVL_AXES], int64_t channels, int64_t steps);

/* A tile that overhangs the array is moved inside it. */
cvl_prefetch cvl_lookahead_at(const cvl_lookahead *lookahead, const void *data, const cvl_tile *tile);

#endif

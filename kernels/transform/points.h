/* How the sweep FFT's kernels address their data. Strides count reals. */
#ifndef CVL_KERNELS_TRANSFORM_POINTS_H
#define CVL_KERNELS_TRANSFORM_POINTS_H

#include "kernels/dispatch.h"

/* Columns: each point is some vectors side by side, with a transform in each pair of lanes. No vector starts more than
   `last` reals into its point, so columns that do not fill their last vector share it with the one before. */
typedef struct cvl_points {
    void *data;
    int64_t stride, last;
} cvl_points;

static inline cvl_points cvl_whole_points(void *data, int64_t stride) { return (cvl_points){data, stride, stride}; }

/* Columns that will be wanted soon, as wide as those at hand. The stride counts bytes. NULL: there are none. */
typedef struct cvl_ahead {
    const char *data;
    int64_t stride;
} cvl_ahead;

#endif

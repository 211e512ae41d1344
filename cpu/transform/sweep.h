/* All the 1-D transforms along one axis of a pair of arrays. */
#ifndef CVL_CPU_TRANSFORM_SWEEP_H
#define CVL_CPU_TRANSFORM_SWEEP_H

#include "core/transform.h"
#include "cpu/transform/line.h"

typedef struct cvl_sweep {
    const cvl_line *line;
    cvl_line_layout layout;
    int64_t count, chunk; /* transforms along the dimension that fills the lanes, and in one piece of work */
    int64_t in_element_bytes, out_element_bytes;
    int outer_rank;
    convolo_iodim outer[2 * CONVOLO_FFT_MAX_RANK];
    int64_t pieces;
    double lanes_used; /* as a fraction */
} cvl_sweep;

/* The arrays' lengths agree except along the axis. The line is left for the caller to set. */
cvl_sweep cvl_sweep_along(const cvl_transform_array *from, const cvl_transform_array *to, int axis,
                          const cvl_line_request *line);
void cvl_sweep_run(const cvl_sweep *sweep, int64_t first_piece, int64_t end_piece, const void *from, void *to,
                   void *workspace);

#endif

/* All the 1-D transforms along one axis of a pair of arrays. Strides count reals. */
#ifndef CVL_CPU_TRANSFORM_SWEEP_H
#define CVL_CPU_TRANSFORM_SWEEP_H

#include "cpu/transform/dft.h"

typedef struct cvl_sweep {
    const cvl_dft *dft;
    convolo_iodim lanes;        /* the dimension that one call takes */
    int64_t chunk, chunks;      /* its transforms in one piece of work, and its pieces */
    int64_t pieces, transforms; /* in all */
    int outer_rank;
    convolo_iodim outer[2 * CONVOLO_FFT_MAX_RANK];
} cvl_sweep;

/* The arrays' lengths agree except along the axis. Sets the request's count and sides. */
void cvl_sweep_along(cvl_sweep *sweep, const cvl_sweep_engine *engine, const cvl_transform_array *from,
                     const cvl_transform_array *to, int axis, cvl_dft_request *request);
/* Gives it its plan, for transforms of n points, and cuts it into pieces. */
void cvl_sweep_adopt(cvl_sweep *sweep, const cvl_dft *dft, int64_t n);
/* The call gives the whole arrays. Its count and distances are not used. */
void cvl_sweep_run(const cvl_sweep *sweep, int64_t first_piece, int64_t end_piece, cvl_dft_call call);

#endif

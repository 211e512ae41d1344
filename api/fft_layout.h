/* Checks a caller's description of a transform, and the arrays of a call. */
#ifndef CVL_API_FFT_LAYOUT_H
#define CVL_API_FFT_LAYOUT_H

#include "core/transform.h"

/* Gives the normalised transform. An empty batch is valid, and is described as a single transform. */
convolo_status cvl_read_transform(cvl_transform *transform, bool *empty, convolo_fft_kind kind, convolo_type type,
                                  int rank, const convolo_iodim *dims, int batch_rank, const convolo_iodim *batch_dims,
                                  unsigned flags);

/* `sides` are the transform's two. */
convolo_status cvl_check_transform_arrays(const cvl_transform *transform, const cvl_transform_array sides[2],
                                          const void *in, const void *out);

#endif

/* Checks a caller's description of a transform, and the arrays of a call. */
#ifndef CVL_API_FFT_LAYOUT_H
#define CVL_API_FFT_LAYOUT_H

#include "core/transform.h"

/* Gives the normalised transform. An empty batch is valid, and is described as a single transform. */
convolo_status cvl_read_transform(cvl_transform *transform, bool *empty, const convolo_fft_config *config);

/* `sides` are the transform's two. The parts are the input's and the output's real ones, then their imaginary ones,
   which are NULL except for split arrays. */
convolo_status cvl_check_transform_arrays(const cvl_transform *transform, const cvl_transform_array sides[2],
                                          const void *const parts[4]);

#endif

/* Private arrays of random numbers on which a transform's candidates run, and the result that they must give. */
#ifndef CVL_API_FFT_ARRAYS_H
#define CVL_API_FFT_ARRAYS_H

#include "core/algorithm.h"
#include "core/transform.h"

typedef struct cvl_fft_arrays {
    const cvl_transform *transform;
    const cvl_backend *owner; /* of the arrays' memory */
    cvl_transform_block block;
    char *host;     /* a block in the caller's layout */
    char *laid_out; /* the same, or its twin on the GPU */
    cvl_transform_array side[2], dense[2];
    void *right[2]; /* dense: the input, and the output that an unmeasured plan gives for it */
    void *found;    /* room for either */
} cvl_fft_arrays;

/* Destroy them after a failure too. */
convolo_status cvl_fft_arrays_create(cvl_fft_arrays *arrays, const cvl_transform *transform, const cvl_backend *owner);
void cvl_fft_arrays_destroy(const cvl_fft_arrays *arrays);

/* Restores the input and spoils the output, so that no candidate can pass on another's result. */
convolo_status cvl_fft_arrays_reset(const cvl_fft_arrays *arrays);
/* After a reset and one run: fails if the output is wrong, or the input was changed. */
convolo_status cvl_fft_arrays_check(const cvl_fft_arrays *arrays, double *error);

#endif

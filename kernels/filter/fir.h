/* The kernel whose taps run along a line: y[p] is the sum of w[k] * line[p + k * spacing]. */
#ifndef CVL_KERNELS_FILTER_FIR_H
#define CVL_KERNELS_FILTER_FIR_H

#include "kernels/filter/job.h"

/* Taps in a pass, and vectors in the register tile. */
#define CVL_FIR_TAPS 256
#define CVL_FIR_BLOCK 5

/* Taps up to this many reals apart share their loads. */
#define CVL_FIR_SHARED_SPACING 2

typedef struct cvl_fir_kernels {
    /* Reads lines as if the width were rounded up to whole vectors, and one vector more. */
    void (*filter)(const cvl_filter_job *job, int64_t spacing);
} cvl_fir_kernels;

CVL_DECLARE_KERNELS(cvl_fir_kernels)

/* The same job, faster, where it is one pass of so many taps at most, with a spacing of 1 and no epilogue but a bias.
 */
#define CVL_SHORT_FIR_TAPS(vector_registers) ((vector_registers) >= 32 ? 20 : 10)

typedef struct cvl_short_fir_kernels {
    void (*filter)(const cvl_filter_job *job);
} cvl_short_fir_kernels;

CVL_DECLARE_KERNELS(cvl_short_fir_kernels)

#endif

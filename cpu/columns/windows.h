/* The windows of a strip of outputs as a matrix: a row for each output, and a column for each weight of one block. */
#ifndef CVL_CPU_COLUMNS_WINDOWS_H
#define CVL_CPU_COLUMNS_WINDOWS_H

#include "core/work.h"
#include "cpu/columns/strips.h"
#include "cpu/columns/weight_blocks.h"

/* Such a matrix takes a third of L2. */
#define CVL_MOST_COLUMNS 320
#define CVL_MOST_WINDOWS 256

typedef struct cvl_windows {
    cvl_kernel_cut cut;         /* of the taps and the input channels */
    int order[CVL_KERNEL_DIMS]; /* of the columns, from the innermost */
    cvl_strips strips;
    int64_t pitch;            /* in elements; a complex row is followed by room for another */
    double reached;           /* samples that are gathered for one item of a strip */
    size_t reached_at, bytes; /* the matrix comes first */
} cvl_windows;

/* The columns lie as the weights do, in blocks without gaps; or else have the channels innermost. */
cvl_windows cvl_plan_windows(const cvl_problem *problem, bool as_weights_lie);
/* Why they are not worth gathering, or NULL. */
const char *cvl_objection_to_windows(const cvl_windows *windows);
/* The work of gathering one block of every strip, this many times. */
void cvl_count_windows(cvl_work *work, const cvl_problem *problem, const cvl_windows *windows, double times);

void cvl_gather_windows(const cvl_problem *problem, const cvl_windows *windows, const cvl_kernel_block *block,
                        int64_t group, cvl_strip strip, const void *x, void *matrix);

#endif

/* The lane FFT along one axis. Running it never allocates or locks. */
#ifndef CVL_CPU_TRANSFORM_LINE_H
#define CVL_CPU_TRANSFORM_LINE_H

#include "kernels/transform/moves.h"
#include "kernels/transform/passes.h"
#include "kernels/transform/short_rows.h"

#define CVL_LINE_MAX_POINTS (1 << 22)
#define CVL_LINE_MAX_PASSES 22
#define CVL_LINE_MAX_GROUP 32 /* rows that take a pass together */

typedef enum cvl_line_method {
    CVL_ACROSS_TRANSFORMS, /* each pair of lanes has a transform of its own */
    CVL_ALONG_ROWS         /* the lanes share one dense row */
} cvl_line_method;

typedef struct cvl_line_request {
    convolo_fft_kind kind;
    convolo_type type;
    int64_t n;
    cvl_line_method method;
    cvl_isa isa;
} cvl_line_request;

typedef struct cvl_line {
    convolo_fft_kind kind;
    int sign;
    int64_t n;      /* as the caller counts */
    int64_t points; /* of the complex transform that does the work: n, or half of an even number of reals */
    int64_t pairs;  /* complex numbers in a vector */
    int64_t real_bytes;
    const cvl_pass_kernels *kernels;
    const cvl_move_kernels *moves;

    cvl_pass join;               /* along rows only; it follows the passes, whose transforms are shorter */
    cvl_whole_kernel whole_rows; /* does the pass and the join at once; may be NULL */
    cvl_short_kernel short_rows; /* does everything, across dense rows; may be NULL */
    int passes;
    cvl_pass pass[CVL_LINE_MAX_PASSES];
    cvl_pass_kernel run_pass[CVL_LINE_MAX_PASSES];
    int32_t *order;    /* for the last pass */
    int32_t *slot;     /* where the passes leave each frequency, if the last does not sort */
    int32_t *in_order; /* 0, 1, 2... */
    void *untangling;  /* twiddles for an even number of reals */
} cvl_line;

/* Why the method cannot transform this length, or NULL. */
const char *cvl_line_decline(const cvl_line_request *request);
/* The kernel for dense rows of this length, or NULL. */
cvl_short_kernel cvl_line_short_rows(const cvl_line_request *request);
/* One allocation, for cvl_free. NULL if there is no memory. */
cvl_line *cvl_line_create(const cvl_line_request *request);

/* Strides count each array's own elements. Input and output may be the same, transform for transform. */
typedef struct cvl_line_layout {
    int64_t in_stride, out_stride;     /* between points; 1 along rows */
    int64_t in_distance, out_distance; /* between transforms */
    int64_t width;                     /* across transforms: how many vectors of them go through the passes together */
} cvl_line_layout;

size_t cvl_line_workspace_bytes(const cvl_line *line, int64_t width);
/* The workspace is aligned. */
void cvl_line_run(const cvl_line *line, const cvl_line_layout *layout, int64_t count, const void *in, void *out,
                  void *workspace);

#endif

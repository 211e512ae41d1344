/* The resolved problem: all that an algorithm sees of a convolution. */
#ifndef CVL_CORE_PROBLEM_H
#define CVL_CORE_PROBLEM_H

#include "convolo.h"
#include "core/arithmetic.h"

#include <stdbool.h>

#define CVL_AXES 3

/* Output p and tap k meet at position p * stride + k * dilation - before of the input's extension.
   `before` may be negative and `out` is free: gradients are lowered to forward problems that crop and overhang. */
typedef struct cvl_axis {
    int64_t n, out, taps; /* each at least 1 */
    int64_t stride, dilation, before;
    int64_t x_stride, y_stride, w_stride; /* in elements, of any sign; x_stride and w_stride may be 0 */
    convolo_mode mode;
} cvl_axis;

/* y = clamp(alpha * sum + bias + beta * y). */
typedef struct cvl_epilogue {
    double alpha[2], beta[2]; /* real and imaginary parts */
    double low, high;         /* infinite when there is no clamp */
} cvl_epilogue;

#define CVL_PLAIN_EPILOGUE ((cvl_epilogue){{1, 0}, {0, 0}, -__builtin_inf(), __builtin_inf()})

typedef struct cvl_problem {
    convolo_type type;
    /* Algorithms see only CONVOLO_FORWARD and CONVOLO_WEIGHT_GRADIENT, and never a batch of 0. */
    convolo_operation operation;
    /* There are always three axes, in order of falling |y_stride|. The first 3 - rank are trivial: one sample, one
       output, one tap. Where a length is 1, its stride is 1 on the last axis and 0 elsewhere; likewise `stride` is 1
       where `out` is, and `dilation` where `taps` is. */
    int rank;
    bool conjugate; /* the weights; false for real types */
    int64_t batch, groups;
    int64_t group_in, group_out; /* channels in each group */
    int64_t x_batch_stride, x_channel_stride;
    int64_t y_batch_stride, y_channel_stride;
    int64_t w_out_stride, w_in_stride;
    cvl_axis axis[CVL_AXES];
    cvl_epilogue epilogue;
} cvl_problem;

static inline bool cvl_is_complex(convolo_type type) { return type == CONVOLO_C64 || type == CONVOLO_C128; }
static inline bool cvl_is_double(convolo_type type) { return type == CONVOLO_F64 || type == CONVOLO_C128; }
static inline size_t cvl_real_bytes(convolo_type type) { return cvl_is_double(type) ? 8 : 4; }
static inline size_t cvl_element_bytes(convolo_type type) { return cvl_real_bytes(type) << cvl_is_complex(type); }
/* The bound on the relative L2 error that every algorithm keeps. */
static inline double cvl_tolerance(convolo_type type) { return cvl_is_double(type) ? 1e-13 : 1e-5; }
/* The bound on one output's error, as a share of sum |w| times the largest |x| in its window. */
static inline double cvl_window_tolerance(convolo_type type) { return cvl_is_double(type) ? 1e-12 : 1e-4; }

static inline int64_t cvl_in_channels(const cvl_problem *p) { return p->groups * p->group_in; }
static inline int64_t cvl_out_channels(const cvl_problem *p) { return p->groups * p->group_out; }

/* Products over the axes. */
static inline int64_t cvl_samples(const cvl_problem *p) { return p->axis[0].n * p->axis[1].n * p->axis[2].n; }
static inline int64_t cvl_outputs(const cvl_problem *p) { return p->axis[0].out * p->axis[1].out * p->axis[2].out; }
static inline int64_t cvl_taps(const cvl_problem *p) { return p->axis[0].taps * p->axis[1].taps * p->axis[2].taps; }

static inline int64_t cvl_weight_count(const cvl_problem *p) { return cvl_out_channels(p) * p->group_in * cvl_taps(p); }

/* Input positions that `outputs` consecutive outputs reach. */
static inline int64_t cvl_reach(const cvl_axis *a, int64_t outputs) {
    return (outputs - 1) * a->stride + (a->taps - 1) * a->dilation + 1;
}

/* Real multiply-adds of the plain sum. */
static inline double cvl_multiply_adds(const cvl_problem *p) {
    return (double)p->batch * (double)cvl_outputs(p) * (double)cvl_weight_count(p) * (cvl_is_complex(p->type) ? 4 : 1);
}

static inline bool cvl_reads_output(const cvl_epilogue *e) { return e->beta[0] != 0 || e->beta[1] != 0; }
static inline bool cvl_scales_sum(const cvl_epilogue *e) { return e->alpha[0] != 1 || e->alpha[1] != 0; }
static inline bool cvl_clamps(const cvl_epilogue *e) { return e->low > -__builtin_inf() || e->high < __builtin_inf(); }

/* The parts of the epilogue that do anything, beside the bias: that belongs to a call, not to a problem. */
enum { CVL_SCALES_SUM = 1, CVL_READS_OUTPUT = 2, CVL_CLAMPS = 4 };
static inline unsigned cvl_epilogue_parts(const cvl_epilogue *e) {
    return cvl_scales_sum(e) * CVL_SCALES_SUM | cvl_reads_output(e) * CVL_READS_OUTPUT | cvl_clamps(e) * CVL_CLAMPS;
}
static inline bool cvl_adds_only_bias(const cvl_epilogue *e) { return cvl_epilogue_parts(e) == 0; }
/* Then a kernel may start its sums from the bias, and has only the activation left to apply. */
static inline bool cvl_only_activates(unsigned parts) { return (parts & ~(unsigned)CVL_CLAMPS) == 0; }

/* Establishes the order of the axes and the strides of unit lengths, as described above, and sets the rank. */
void cvl_problem_normalize(cvl_problem *problem);

/* One of a problem's arrays: (batch, channels, axes...) for x and y; (out, in, taps...) for w. */
#define CVL_VIEW_DIMS (CVL_AXES + 2)
typedef struct cvl_view {
    int64_t n[CVL_VIEW_DIMS], stride[CVL_VIEW_DIMS];
} cvl_view;

cvl_view cvl_problem_view(const cvl_problem *problem, convolo_array array);
/* Replaces that array's strides. */
void cvl_problem_set_view(cvl_problem *problem, convolo_array array, const cvl_view *view);

#endif

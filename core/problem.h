/* The resolved problem: all that an algorithm sees of a convolution. */
#ifndef CVL_CORE_PROBLEM_H
#define CVL_CORE_PROBLEM_H

#include "convolo.h"
#include "core/arithmetic.h"

#include <stdbool.h>

#define CVL_AXES 3
#define CVL_OUTER_AXES (CONVOLO_MAX_FORWARD_RANK - CVL_AXES)

/* Output p and tap k meet at position p * stride + k * dilation - before of the input's extension.
   `before` may be negative and `out` is free: gradients are lowered to forward problems that crop and overhang. */
typedef struct cvl_axis {
    int64_t n, out, taps; /* each at least 1 */
    int64_t stride, dilation, before;
    int64_t x_stride, y_stride, w_stride; /* in elements, of any sign; x_stride and w_stride may be 0 */
    convolo_mode mode;
    convolo_factor factor; /* of a separable kernel. Tap k is then its weight number w_first + k * w_stride. */
    int64_t w_first;
    int64_t stuffing; /* zeros between two samples: sample i of the extension stands at i * (stuffing + 1) */
} cvl_axis;

/* The parts of the epilogue, beside the bias: that belongs to a call, not to a problem. */
enum {
    CVL_SCALES_SUM = 1,
    CVL_READS_OUTPUT = 2,
    CVL_CLAMPS = 4,
    CVL_SCALES_CHANNELS = 8,
    CVL_ADDS_RESIDUAL = 16,
    CVL_ACTIVATES = 32,
    CVL_TRUNCATES = 64
};

/* y = clamp(activation(scale * alpha * sum + bias + beta * y + residual)). */
typedef struct cvl_epilogue {
    double alpha[2], beta[2]; /* real and imaginary parts */
    double low, high;         /* infinite when there is no clamp */
    unsigned extras;          /* its parts from CVL_SCALES_CHANNELS on; a resolved ReLU is a clamp */
    convolo_activation activation;
    double slope;
    convolo_storage residual_storage;
} cvl_epilogue;

#define CVL_IDENTITY_EPILOGUE ((cvl_epilogue){{1, 0}, {0, 0}, -__builtin_inf(), __builtin_inf()})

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

    /* The rest is zero in a basic problem; see cvl_needs. A storage that equals the type is native. */
    convolo_storage x_storage, y_storage;
    bool skips_nan, exact, in_order;
    bool allows_tf32; /* a leave, not a need; only where the type is f32 */
    double fill[2];
    int64_t factor_weights, factor_stride; /* of a separable kernel, for each pair of channels */
    int outer_rank;
    cvl_axis outer[CVL_OUTER_AXES]; /* those that come before `axis`, in the same order; none is trivial */
} cvl_problem;

/* Every axis, from the outermost. */
static inline int cvl_axis_count(const cvl_problem *p) { return p->outer_rank + CVL_AXES; }
static inline const cvl_axis *cvl_axis_at(const cvl_problem *p, int i) {
    return i < p->outer_rank ? &p->outer[i] : &p->axis[i - p->outer_rank];
}
static inline cvl_axis *cvl_edit_axis(cvl_problem *p, int i) { return (cvl_axis *)cvl_axis_at(p, i); }
/* Steps through the taps of the first `axes` axes in C order. False after the last. */
static inline bool cvl_next_tap(const cvl_problem *p, int axes, int64_t *tap) {
    for (int i = axes - 1; i >= 0; tap[i--] = 0)
        if (++tap[i] < cvl_axis_at(p, i)->taps)
            return true;
    return false;
}
static inline bool cvl_is_separable(const cvl_problem *p) { return p->factor_weights > 0; }
static inline int64_t cvl_factor_length(convolo_factor factor, int64_t taps) {
    return factor == CONVOLO_FACTOR_TAPS ? taps : factor == CONVOLO_FACTOR_BOX;
}
static inline int64_t cvl_factor_offset(const cvl_problem *p, const cvl_axis *a, int64_t tap) {
    return (a->w_first + tap * a->w_stride) * p->factor_stride;
}
static inline bool cvl_fills(const cvl_problem *p) { return p->fill[0] != 0 || p->fill[1] != 0; }

/* What a problem asks beyond the basic one, which has native arrays, a dense kernel and at most three axes. */
enum {
    CVL_NEEDS_GATHER = 1, /* x is converted, or the border is not zeros */
    CVL_NEEDS_FINISH = 2, /* y is converted, or the epilogue has extras */
    CVL_NEEDS_MASK = 4,   /* NaN is skipped */
    CVL_NEEDS_EXACT = 8,
    CVL_NEEDS_FACTORS = 16,
    CVL_NEEDS_OUTER_AXES = 32,
    CVL_NEEDS_STUFFING = 64,
    CVL_NEEDS_ORDER = 128
};
unsigned cvl_needs(const cvl_problem *problem);

static inline bool cvl_is_complex(convolo_type type) { return type == CONVOLO_C64 || type == CONVOLO_C128; }
static inline bool cvl_is_double(convolo_type type) { return type == CONVOLO_F64 || type == CONVOLO_C128; }
static inline size_t cvl_real_bytes(convolo_type type) { return cvl_is_double(type) ? 8 : 4; }
static inline size_t cvl_element_bytes(convolo_type type) { return cvl_real_bytes(type) << cvl_is_complex(type); }

/* How an array of this type and storage holds its numbers. */
static inline convolo_storage cvl_format(convolo_type type, convolo_storage storage) {
    return storage ? storage : cvl_is_double(type) ? CONVOLO_STORAGE_F64 : CONVOLO_STORAGE_F32;
}
static inline bool cvl_is_integer(convolo_storage storage) {
    return storage >= CONVOLO_STORAGE_U8 && storage <= CONVOLO_STORAGE_I64;
}
static inline int64_t cvl_number_bytes(convolo_type type, convolo_storage storage) {
    static const uint8_t bytes[] = {0, 1, 1, 2, 2, 4, 4, 8, 2, 2, 4, 8};
    return storage ? bytes[storage] : (int64_t)cvl_real_bytes(type);
}
static inline int64_t cvl_stored_bytes(convolo_type type, convolo_storage storage) {
    return cvl_number_bytes(type, storage) << cvl_is_complex(type);
}

/* The bound on the relative L2 error that every algorithm keeps. */
static inline double cvl_tolerance(convolo_type type) { return cvl_is_double(type) ? 1e-13 : 1e-5; }
/* Likewise where the problem may allow less precision. bf16, the coarsest, has 8 bits. */
static inline double cvl_problem_tolerance(const cvl_problem *p) {
    return p->allows_tf32 ? (p->x_storage == CONVOLO_STORAGE_BF16 ? 8e-3 : 2e-3) : cvl_tolerance(p->type);
}
/* The bound on one output's error, as a share of sum |w| times the largest |x| in its window. */
static inline double cvl_window_tolerance(convolo_type type) { return cvl_is_double(type) ? 1e-12 : 1e-4; }

static inline int64_t cvl_in_channels(const cvl_problem *p) { return p->groups * p->group_in; }
static inline int64_t cvl_out_channels(const cvl_problem *p) { return p->groups * p->group_out; }

/* Products over the three inner axes. */
static inline int64_t cvl_samples(const cvl_problem *p) { return p->axis[0].n * p->axis[1].n * p->axis[2].n; }
static inline int64_t cvl_outputs(const cvl_problem *p) { return p->axis[0].out * p->axis[1].out * p->axis[2].out; }
static inline int64_t cvl_taps(const cvl_problem *p) { return p->axis[0].taps * p->axis[1].taps * p->axis[2].taps; }

static inline int64_t cvl_weight_count(const cvl_problem *p) { return cvl_out_channels(p) * p->group_in * cvl_taps(p); }

/* Input positions that `outputs` consecutive outputs reach. */
static inline int64_t cvl_reach(const cvl_axis *a, int64_t outputs) {
    return (outputs - 1) * a->stride + (a->taps - 1) * a->dilation + 1;
}

/* Real multiply-adds of the plain sum. */
double cvl_multiply_adds(const cvl_problem *problem);
/* Of x and y together, as they are stored. */
double cvl_bytes_of_arrays(const cvl_problem *problem);

static inline bool cvl_reads_output(const cvl_epilogue *e) { return e->beta[0] != 0 || e->beta[1] != 0; }
static inline bool cvl_scales_sum(const cvl_epilogue *e) { return e->alpha[0] != 1 || e->alpha[1] != 0; }
static inline bool cvl_clamps(const cvl_epilogue *e) { return e->low > -__builtin_inf() || e->high < __builtin_inf(); }

/* Those that do anything. */
static inline unsigned cvl_epilogue_parts(const cvl_epilogue *e) {
    return cvl_scales_sum(e) * CVL_SCALES_SUM | cvl_reads_output(e) * CVL_READS_OUTPUT | cvl_clamps(e) * CVL_CLAMPS |
           e->extras;
}
static inline bool cvl_adds_only_bias(const cvl_epilogue *e) { return cvl_epilogue_parts(e) == 0; }
/* Then a kernel may start its sums from the bias, and has only the activation left to apply. */
static inline bool cvl_only_activates(unsigned parts) { return (parts & ~(unsigned)CVL_CLAMPS) == 0; }

/* Whether y takes the sums as they are, in more bits than a double has. */
static inline bool cvl_stores_long_sums(const cvl_problem *p) {
    return p->y_storage == CONVOLO_STORAGE_I64 && (cvl_epilogue_parts(&p->epilogue) & ~(unsigned)CVL_TRUNCATES) == 0;
}

/* Establishes the order of the axes and the strides of unit lengths, as described above, and sets the ranks. */
void cvl_problem_normalize(cvl_problem *problem);

/* One of a problem's arrays: (batch, channels, axes...) for x and y; (out, in, taps...) for w. The outer axes come
   last. A separable kernel's weights all lie along the third axis. */
#define CVL_VIEW_DIMS (CVL_AXES + 2)
#define CVL_MOST_VIEW_DIMS (CVL_VIEW_DIMS + CVL_OUTER_AXES)
typedef struct cvl_view {
    int64_t n[CVL_MOST_VIEW_DIMS], stride[CVL_MOST_VIEW_DIMS];
    int extra_dims; /* beyond CVL_VIEW_DIMS */
} cvl_view;

static inline int cvl_view_dims(const cvl_view *view) { return CVL_VIEW_DIMS + view->extra_dims; }
/* The dimension of a view that stands for cvl_axis_at(i). */
static inline int cvl_dim_of_axis(const cvl_problem *p, int i) {
    return i < p->outer_rank ? CVL_VIEW_DIMS + i : 2 + i - p->outer_rank;
}

cvl_view cvl_problem_view(const cvl_problem *problem, convolo_array array);
/* Replaces that array's strides. */
void cvl_problem_set_view(cvl_problem *problem, convolo_array array, const cvl_view *view);

#endif

/* A problem as the caller states it, and its resolution. */
#ifndef CVL_CORE_DESCRIPTION_H
#define CVL_CORE_DESCRIPTION_H

#include "core/problem.h"

/* Limits far above real use, which keep all index arithmetic within 64 bits. */
#define CVL_MAX_LENGTH ((int64_t)1 << 40)   /* of an axis with its pads; of the batch; of the channels */
#define CVL_MAX_ELEMENTS ((int64_t)1 << 48) /* in an array, and between its ends */

typedef struct cvl_stated_axis {
    int64_t n, taps, stride, dilation, output_padding;
    int64_t before, after; /* for explicit padding */
    convolo_padding padding;
    convolo_mode mode;
    int64_t stuffing; /* the upsampling factor less 1 */
    convolo_factor factor;
} cvl_stated_axis;

#define CVL_KNOWN_FLAGS (2 * CONVOLO_ALLOW_TF32 - 1)

/* It owns no memory, so it may be copied. */
struct convolo_problem {
    convolo_type type;
    convolo_operation operation;
    int rank;
    unsigned flags;
    int64_t batch, in_channels, out_channels, groups;
    cvl_epilogue epilogue; /* without its extras and its storage, which follow from other fields */
    convolo_storage storage[CONVOLO_ARRAY_RESIDUAL + 1]; /* by convolo_array */
    double fill[2];
    convolo_layout layout;
    bool has_iodims, has_weight_strides;
    bool separable;
    int64_t strides[3][CVL_MOST_VIEW_DIMS]; /* by convolo_array; the first rank + 2, where the flags above say so */
    cvl_stated_axis axis[CONVOLO_MAX_FORWARD_RANK]; /* the first `rank` */
};

/* The defaults of convolo_problem_create, with every other byte 0. The rank must be valid. */
void cvl_description_init(convolo_problem *stated, convolo_type type, int rank, const int64_t *size,
                          const int64_t *taps);

/* Checks every field, whatever its source. */
convolo_status cvl_description_check(const convolo_problem *stated);

/* After the same check, the array's lengths and strides in the caller's order of axes; those past rank + 2 are 1. */
convolo_status cvl_description_view(const convolo_problem *stated, convolo_array array, cvl_view *view);
convolo_status cvl_description_views(const convolo_problem *stated, cvl_view views[3]);

/* The pad before an axis of a problem that passed the check. */
int64_t cvl_description_before(const convolo_problem *stated, int axis);

/* After the same check, and that the written array does not overlap itself. A flip reverses the weights' strides, and
   *weight_offset says in elements where they then start. A transposed problem becomes the input gradient of the
   forward problem that maps its y to its x. */
convolo_status cvl_resolve(const convolo_problem *stated, cvl_problem *problem, int64_t *weight_offset);

#endif

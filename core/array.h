/* One of the caller's arrays: where it is, how its elements are stored, and its strides. On the CPU, only this turns
   indices into addresses. */
#ifndef CVL_CORE_ARRAY_H
#define CVL_CORE_ARRAY_H

#include "core/problem.h"

/* Dimensions beside the axes, which are 0 to CVL_AXES - 1. */
enum { CVL_CHANNELS = CVL_AXES, CVL_ITEMS, CVL_ARRAY_DIMS };

typedef struct cvl_array {
    char *data;
    convolo_storage storage;                     /* only kernels/io/ may care what it is */
    int32_t parts, bytes;                        /* the numbers in an element, and its size */
    int64_t n[CVL_AXES], stride[CVL_ARRAY_DIMS]; /* in elements */
} cvl_array;

CVL_INLINE cvl_array cvl_array_x(const cvl_problem *p, const void *x) {
    const cvl_axis *a = p->axis;
    return (cvl_array){(char *)x,
                       p->x_storage,
                       1 + cvl_is_complex(p->type),
                       (int32_t)cvl_stored_bytes(p->type, p->x_storage),
                       {a[0].n, a[1].n, a[2].n},
                       {a[0].x_stride, a[1].x_stride, a[2].x_stride, p->x_channel_stride, p->x_batch_stride}};
}

/* An array that lies as y does. */
CVL_INLINE cvl_array cvl_array_like_y(const cvl_problem *p, convolo_storage storage, const void *data) {
    const cvl_axis *a = p->axis;
    return (cvl_array){(char *)data,
                       storage,
                       1 + cvl_is_complex(p->type),
                       (int32_t)cvl_stored_bytes(p->type, storage),
                       {a[0].out, a[1].out, a[2].out},
                       {a[0].y_stride, a[1].y_stride, a[2].y_stride, p->y_channel_stride, p->y_batch_stride}};
}

CVL_INLINE cvl_array cvl_array_y(const cvl_problem *p, const void *y) { return cvl_array_like_y(p, p->y_storage, y); }

/* The distance that `count` steps along a dimension cover: in bytes; and in numbers, for kernels that work in place. */
CVL_INLINE int64_t cvl_array_bytes(const cvl_array *a, int dim, int64_t count) {
    return count * a->stride[dim] * a->bytes;
}
CVL_INLINE int64_t cvl_array_reals(const cvl_array *a, int dim, int64_t count) {
    return count * a->stride[dim] * a->parts;
}

#define CVL_ORIGIN ((const int64_t[CVL_AXES]){0, 0, 0})

/* In bytes, from the array's first element. The place may lie outside the array. */
CVL_INLINE int64_t cvl_array_offset(const cvl_array *a, int64_t item, int64_t channel, const int64_t place[CVL_AXES]) {
    return (item * a->stride[CVL_ITEMS] + channel * a->stride[CVL_CHANNELS] + place[0] * a->stride[0] +
            place[1] * a->stride[1] + place[2] * a->stride[2]) *
           a->bytes;
}

CVL_INLINE void *cvl_array_at(const cvl_array *a, int64_t item, int64_t channel, const int64_t place[CVL_AXES]) {
    return a->data + cvl_array_offset(a, item, channel, place);
}

/* Where a place outside the array would be. */
CVL_INLINE uintptr_t cvl_array_address(const cvl_array *a, int64_t item, int64_t channel,
                                       const int64_t place[CVL_AXES]) {
    return (uintptr_t)a->data + (uintptr_t)cvl_array_offset(a, item, channel, place);
}

/* The start of a channel of the first item. */
CVL_INLINE void *cvl_channel_at(cvl_array a, int64_t channel) { return cvl_array_at(&a, 0, channel, CVL_ORIGIN); }

#endif

/* The loops of a stream: its direct head, its products of spectra, and its copies. All data is real. */
#ifndef CVL_KERNELS_STREAM_FILTER_H
#define CVL_KERNELS_STREAM_FILTER_H

#include "kernels/dispatch.h"

/* Spectra are multiplied in slices of this many pairs of a real and an imaginary vector. */
#define CVL_SLICE_POINTS 4
/* The head reads and writes whole tiles of this many vectors, so its arrays need one tile of padding. */
#define CVL_HEAD_VECTORS 4

/* One input's way to an output, through one filter. */
typedef struct cvl_route {
    int64_t input, filter;
} cvl_route;

/* What one output sums. The strides, between inputs and between filters, count reals. */
typedef struct cvl_mix {
    const cvl_route *routes;
    int64_t route_count;
    const void *inputs, *filters;
    int64_t input_stride, filter_stride;
} cvl_mix;

/* Outputs that lie `down` positions apart, among inputs that lie `up` apart. A filter is a row of `taps` for each
   phase, in reverse. The rows from `whole_rows` on lack their first number. */
typedef struct cvl_walk {
    int64_t up, down, taps, whole_rows;
} cvl_walk;

typedef struct cvl_stream_kernels {
    /* sums[t] = the sum over routes and k < taps of filter[k] * input[t - k]. Its bits do not depend on `count`. */
    void (*head)(const cvl_mix *mix, int64_t taps, int64_t count, void *sums);
    /* `count` outputs from this position on, which is above -up. Input 0 is at position 0. */
    void (*walk)(const cvl_mix *mix, const cvl_walk *walk, int64_t position, int64_t count, void *to, int64_t stride);
    /* One slice of the sum over routes and p of filter[p] * input[(newest + p) % partitions]; both are slices. */
    void (*multiply_slice)(const cvl_mix *mix, int64_t partitions, int64_t newest, void *sum);
    /* to += scale * max(from, least); a NaN passes */
    void (*add)(void *to, const void *from, int64_t count, double scale, double least);
    bool (*has_negative)(const void *values, int64_t count);
    /* to = scale * from, with strides */
    void (*copy)(void *to, int64_t to_stride, const void *from, int64_t from_stride, int64_t count, double scale);
} cvl_stream_kernels;

CVL_DECLARE_KERNELS(cvl_stream_kernels)

#endif

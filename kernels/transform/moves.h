/* Moves between the caller's arrays and the sweep FFT's buffer, and the step between real and complex transforms. */
#ifndef CVL_KERNELS_TRANSFORM_MOVES_H
#define CVL_KERNELS_TRANSFORM_MOVES_H

#include "kernels/transform/points.h"

/* A caller's array as complex points in lanes. Strides count reals. A real array's neighbours pair up as points. */
typedef struct cvl_lane_view {
    int64_t points, point_stride, lane_stride;
    int64_t imaginary; /* from a point's real part to its other */
    bool only_real;    /* the points have no other; `imaginary` is then 0 */
} cvl_lane_view;

/* The buffer has one vector for each point, `stride` reals apart, and point i is the slot[i]-th, or the i-th
   without slots. */
typedef struct cvl_lane_buffer {
    void *vectors;
    int64_t stride;
    const int32_t *slot;
} cvl_lane_buffer;

typedef struct cvl_move_kernels {
    /* For 1 to a vector's pairs of lanes. `gather` fills the slots in order, and leaves no lane unset. */
    void (*gather)(const cvl_lane_view *view, const void *from, int64_t lanes, const cvl_lane_buffer *buffer);
    void (*scatter)(const cvl_lane_view *view, void *to, int64_t lanes, const cvl_lane_buffer *buffer);

    /* Between the spectrum of `half` paired reals, and the half + 1 points of the reals' own spectrum, either way.
       The twiddles are complex [half / 2 + 1], and one real of padding: sign * i * exp(sign * pi i k / half),
       halved if the sign is negative. */
    void (*untangle)(int sign, int64_t half, const void *twiddles, const cvl_lane_buffer *buffer);
    /* The same along one dense row, out of place; `half` is at least two vectors. */
    void (*untangle_row)(int sign, int64_t half, const void *twiddles, const void *from, void *to);
    /* Completes the spectrum of an odd number of reals from its first half, in slots that are in order. */
    void (*mirror)(int64_t points, const cvl_lane_buffer *buffer);

    /* Point k of `to` becomes point index[k] of `from`, times the complex weights[k] if there are any, and the scale.
       Without an index it is point k, and the two may be the same. */
    void (*weigh)(int64_t points, int64_t width, cvl_points from, const int32_t *index, const void *weights,
                  double scale, cvl_points to);
    /* Likewise, with a weight in each pair of lanes, and a real of padding after those. All vectors are whole. */
    void (*multiply)(int64_t points, int64_t width, cvl_points from, const int32_t *index, cvl_points weights,
                     cvl_points to);
    /* to[k] = from[index[k]], for single complex numbers. */
    void (*pick)(int64_t count, const void *from, const int32_t *index, void *to);
    /* sum = a + b, for dense reals. */
    void (*add)(int64_t count, const void *a, const void *b, void *sum);
    /* Multiplies rows of dense reals where they lie. */
    void (*scale)(int64_t rows, int64_t reals, int64_t distance, double factor, void *data);
} cvl_move_kernels;

CVL_DECLARE_KERNELS(cvl_move_kernels)

#endif

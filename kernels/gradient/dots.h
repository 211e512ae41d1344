/* The leaf loops of weight gradients, other than the GEMM. */
#ifndef CVL_KERNELS_GRADIENT_DOTS_H
#define CVL_KERNELS_GRADIENT_DOTS_H

#include "kernels/dispatch.h"

/* For each tap k, the vector sums[k] += the sum over rows r and vectors v of
   dy[r * dy_row + v * dy_step] * x[r * x_row + v * step + k * x_tap]. A row's last vector may be partial: `length`
   counts its lanes. All sizes are in reals. */
typedef struct cvl_dots {
    int64_t rows, length, taps;
    int64_t step, dy_row, x_row, x_tap, dy_step;
} cvl_dots;

typedef struct cvl_dot_kernels {
    void (*correlate)(const cvl_dots *dots, const void *dy, const void *x, void *sums);
    /* The vector `sums` += every vector of `values`. */
    void (*sum_vectors)(const void *values, int64_t reals, void *sums);
    /* sums[i] += the sum over r of values[r * row + i], for i < reals. `sums` is whole vectors. */
    void (*sum_rows)(const void *values, int64_t rows, int64_t row, int64_t reals, void *sums);
    /* to[i * to_stride] = the sum of lanes `first`, `first` + `step`, ... of vector i. `to` may start at `vectors`. */
    void (*sum_lanes)(const void *vectors, int64_t count, int first, int step, void *to, int64_t to_stride);
    /* These take whole vectors, and may work in place. */
    /* to = first_factor * first + second_factor * second */
    void (*combine)(void *to, double first_factor, const void *first, double second_factor, const void *second,
                    int64_t reals);
    /* to = first + factor * i * second on (real, imaginary) pairs, conjugated if asked. `first` may be NULL. */
    void (*add_rotated)(void *to, const void *first, double factor, const void *second, bool conjugate, int64_t reals);
    /* Each pair of `first` becomes (its own sum, the sum of that pair of `second`). */
    void (*join_parts)(void *first, const void *second, int64_t reals);
    /* sums += first * conj(second), on such pairs. */
    void (*add_cross_spectrum)(void *sums, const void *first, const void *second, int64_t reals);
} cvl_dot_kernels;

CVL_DECLARE_KERNELS(cvl_dot_kernels)

#endif

/* What the four-step method needs between and around its two sets of columns.

   A row of n1 * n2 points is a matrix. Its n2 columns are transformed, the result is twiddled and transposed, which is
   the turn, and its n1 columns are transformed. Point j1 * n2 + j2 goes to frequency k1 + n1 * k2. A real row's first
   columns are paired as complex ones, and only k1 up to n1 / 2 goes on; its inverse takes the same way backwards. */
#ifndef CVL_KERNELS_TRANSFORM_TURNS_H
#define CVL_KERNELS_TRANSFORM_TURNS_H

#include "kernels/transform/points.h"

/* Before the turn and after it, a last partial vector of columns is moved back to end with them; so there must be at
   least a vector of columns. */
typedef struct cvl_four_step_turn {
    int64_t n1, n2;
    int64_t frequencies; /* of k1: n1, or n1 / 2 + 1 */
    /* The first step's results lie in panels of `width` vectors of columns, `panel_stride` reals apart. */
    int64_t width, panel_stride;
    /* w is the row's root of unity. Each table ends with one real of padding, for pairs_load_parts. */
    const void *lane_twiddles; /* complex [j2][lane]: w^(j2 * lane); halved for r2c */
    const void *twiddles;      /* complex [vector of k1][j2]: w^(j2 * its first k1) */
} cvl_four_step_turn;

/* Fills whole points with `count` vectors of the second step's columns, starting at vector `first`. */
typedef void (*cvl_turn_kernel)(const cvl_four_step_turn *turn, const void *panels, int64_t first, int64_t count,
                                cvl_points to);

typedef struct cvl_turn_kernels {
    cvl_turn_kernel c2c, r2c;
    cvl_turn_kernel c2r; /* also writes point n1, which is of no use */
    /* Between vectors of k1, as n2 points, and the n1 * n2 / 2 + 1 frequencies of a real row; the others are the
       conjugates of their mirror images. `fold` finds k2 in point slot[k2]. */
    void (*fold)(const cvl_four_step_turn *turn, cvl_points from, const int32_t *slot, int64_t first, int64_t count,
                 void *spectrum);
    void (*unfold)(const cvl_four_step_turn *turn, const void *spectrum, int64_t first, int64_t count, cvl_points to);
} cvl_turn_kernels;

CVL_DECLARE_KERNELS(cvl_turn_kernels)

#endif

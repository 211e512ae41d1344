/* Winograd's interpolation points, and the polynomials from which all three of its matrices follow.

   A line of n points has 0 (where n is even), then pairs +p and -p, then infinity. With P(x) the product of (x - p)
   over the finite points, the input transform's row for p holds the coefficients of P(x) / (x - p), and that for
   infinity P's own. The weights' row is the powers of p, divided by P'(p); the output's column is the powers of p.
   Infinity takes the last tap and gives to the last output. With constant arguments all of this folds away. */
#ifndef CVL_CORE_WINOGRAD_POINTS_H
#define CVL_CORE_WINOGRAD_POINTS_H

#include "core/arithmetic.h"

#define CVL_MIN_WINOGRAD_LINE 3
#define CVL_MAX_WINOGRAD_LINE 10
#define CVL_MAX_WINOGRAD_PAIRS 4

CVL_INLINE int cvl_winograd_pairs(int n) { return (n - 1) / 2; }
CVL_INLINE int cvl_winograd_zeros(int n) { return 1 - n % 2; }

/* Sets that are closed under reciprocals, with the least round-off among simple fractions. */
CVL_INLINE double cvl_winograd_point(int n, int pair) {
    const double larger[CVL_MAX_WINOGRAD_LINE + 1][2] = {
        [3] = {1},    [4] = {1},    [5] = {1.5},       [6] = {1.5},
        [7] = {2, 1}, [8] = {2, 1}, [9] = {2.5, 1.25}, [10] = {2.5, 1.25}};
    return pair % 2 ? 1 / larger[n][pair / 2] : larger[n][pair / 2];
}

/* The coefficients, from the constant up, of the product of (z - p^2) over all pairs but `skipped`; z stands for x^2.
 */
CVL_INLINE void cvl_winograd_product(int n, int skipped, double coefficient[CVL_MAX_WINOGRAD_PAIRS + 1]) {
#pragma GCC unroll 8
    for (int j = 0; j <= CVL_MAX_WINOGRAD_PAIRS; j++)
        coefficient[j] = j == 0;
#pragma GCC unroll 8
    for (int pair = 0; pair < cvl_winograd_pairs(n); pair++) {
        double square = cvl_winograd_point(n, pair) * cvl_winograd_point(n, pair);
#pragma GCC unroll 8
        for (int j = CVL_MAX_WINOGRAD_PAIRS; j >= 0; j--)
            if (pair != skipped)
                coefficient[j] = (j ? coefficient[j - 1] : 0) - square * coefficient[j];
    }
}

/* P'(p) at a pair's positive point. At the negative one it is the same where n is even, and its opposite otherwise. */
CVL_INLINE double cvl_winograd_slope(int n, int pair) {
    double p = cvl_winograd_point(n, pair), slope = cvl_winograd_zeros(n) ? 2 * p * p : 2 * p;
#pragma GCC unroll 8
    for (int other = 0; other < cvl_winograd_pairs(n); other++)
        if (other != pair)
            slope *= p * p - cvl_winograd_point(n, other) * cvl_winograd_point(n, other);
    return slope;
}

#endif

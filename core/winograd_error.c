/* Each point's product errs in proportion to its own size, which is the norm of its row of the input transform times
   that of the weights' transform. The output transform adds those errors up, while the products themselves cancel. */
#include "core/winograd_error.h"

#include "core/winograd_points.h"

#include <math.h>

/* The share of the bound that a tile's worst output may be expected to take. Whole arrays then take under half. */
#define ERROR_SHARE 0.78

/* The variance of a product in squared unit round-offs, as measured: from the transforms, and from each term. */
#define TRANSFORM_VARIANCE 1.5
#define TERM_VARIANCE 0.09

static double product_norm_squared(int size, int skipped) {
    double coefficient[CVL_MAX_WINOGRAD_PAIRS + 1], sum = 0;
    cvl_winograd_product(size, skipped, coefficient);
    for (int j = 0; j <= CVL_MAX_WINOGRAD_PAIRS; j++)
        sum += coefficient[j] * coefficient[j];
    return sum;
}

/* The worst output is the first or the last, which the points 0 and infinity also reach. */
double cvl_winograd_magnification(int size, int taps) {
    if (size == 1)
        return 1;
    double last = product_norm_squared(size, -1), first = cvl_winograd_zeros(size) ? last : 0;
    for (int pair = 0; pair < cvl_winograd_pairs(size); pair++) {
        double point = cvl_winograd_point(size, pair), slope = cvl_winograd_slope(size, pair), weights = 0;
        for (int tap = 0; tap < taps; tap++)
            weights = weights * point * point + 1;
        double variance = 2 * (1 + point * point) * product_norm_squared(size, pair) * weights / (slope * slope);
        first += variance;
        for (int output = 0; output < size - taps; output++)
            variance *= point * point;
        last += variance;
    }
    return sqrt(fmax(first, last) / taps);
}

double cvl_winograd_error(double magnification, int64_t terms, int64_t sum_terms) {
    int64_t chain = cvl_min(terms, sum_terms) + (terms - 1) / sum_terms;
    return magnification * sqrt(TRANSFORM_VARIANCE + TERM_VARIANCE * (double)chain);
}

int64_t cvl_winograd_sum_terms(convolo_type type, double magnification, int64_t terms) {
    double allowed = ERROR_SHARE * cvl_tolerance(type) / (cvl_is_double(type) ? 0x1p-53 : 0x1p-24);
    for (int64_t length = CVL_TILE_SUM_TERMS; length >= CVL_FEWEST_SUM_TERMS; length /= 2)
        if (cvl_winograd_error(magnification, terms, length) <= allowed)
            return length;
    return 0;
}

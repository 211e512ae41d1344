/* The matrices, by their definitions in winograd_points.h. The last of a line's points is infinity. */
#include "core/winograd_matrices.h"

static double finite_point(int n, int i) {
    i -= cvl_winograd_zeros(n);
    return i < 0 ? 0 : cvl_winograd_point(n, i / 2) * (i % 2 ? -1 : 1);
}

/* The coefficients of the product of (x - p) over all finite points but point i. */
static void fill_input_row(int n, int i, double *row) {
    row[0] = 1;
    for (int other = 0; other < n - 1; other++)
        for (int j = n - 1; j >= 0 && other != i; j--)
            row[j] = (j ? row[j - 1] : 0) - finite_point(n, other) * row[j];
}

/* That product's value at point i. */
static double slope_at(int n, int i) {
    double slope = 1;
    for (int other = 0; other < n - 1; other++)
        slope *= other == i ? 1 : finite_point(n, i) - finite_point(n, other);
    return slope;
}

/* What coefficient k of `count` gives to a polynomial's value at point i. */
static double power_at(int n, int i, int k, int count) {
    if (i == n - 1)
        return k == count - 1;
    double power = 1;
    while (k--)
        power *= finite_point(n, i);
    return power;
}

cvl_winograd_matrix cvl_winograd_matrix_of(cvl_winograd_operand operand, int n, int taps) {
    cvl_winograd_matrix m = {0};
    const int outputs = n + 1 - taps;
    for (int i = 0; i < n; i++) {
        if (operand == CVL_WINOGRAD_INPUT)
            fill_input_row(n, i, m.at[i]);
        for (int k = 0; operand == CVL_WINOGRAD_WEIGHTS && k < taps; k++)
            m.at[i][k] = power_at(n, i, k, taps) / (i < n - 1 ? slope_at(n, i) : 1);
        for (int k = 0; operand == CVL_WINOGRAD_OUTPUT && k < outputs; k++)
            m.at[k][i] = power_at(n, i, k, outputs);
    }
    return m;
}

/* The BLAS-like calls. */
#include "api/plan_cache.h"
#include "core/description.h"
#include "core/reference.h"
#include "core/status.h"

#include <complex.h>

typedef struct layout {
    int rank;
    int64_t size[CONVOLO_MAX_RANK], taps[CONVOLO_MAX_RANK];
    int64_t strides[3][CONVOLO_MAX_RANK]; /* by convolo_array */
} layout;

static void read_scalar(convolo_type type, const void *scalar, double parts[2]) {
    cvl_wide value = cvl_load_wide(type, scalar, 0);
    parts[0] = (double)creall(value);
    parts[1] = (double)cimagl(value);
}

static convolo_status convolve(convolo_type type, convolo_padding padding, convolo_mode mode, unsigned flags,
                               const layout *l, const void *alpha, const void *x, const void *w, const void *beta,
                               void *y) {
    CVL_REQUIRE(alpha);
    CVL_REQUIRE(beta);
    if (padding == CONVOLO_PAD_EXPLICIT)
        return cvl_invalid("padding is CONVOLO_PAD_EXPLICIT, which needs a convolo_problem to hold the pads");
    convolo_problem problem;
    cvl_description_init(&problem, type, l->rank, l->size, l->taps);
    problem.flags = flags;
    problem.has_iodims = problem.has_weight_strides = true;
    read_scalar(type, alpha, problem.epilogue.alpha);
    read_scalar(type, beta, problem.epilogue.beta);
    for (int i = 0; i < l->rank; i++) {
        problem.axis[i].padding = padding;
        problem.axis[i].mode = mode;
        for (int array = 0; array < 3; array++)
            problem.strides[array][2 + i] = l->strides[array][i];
    }
    return cvl_run_cached_plan(&problem, x, w, y);
}

int64_t convolo_output_length(convolo_padding padding, int64_t n, int64_t taps) {
    convolo_problem problem;
    cvl_description_init(&problem, CONVOLO_F32, 1, &n, &taps);
    problem.axis[0].padding = padding;
    cvl_view y;
    return padding != CONVOLO_PAD_EXPLICIT && cvl_description_view(&problem, CONVOLO_ARRAY_Y, &y) == CONVOLO_OK ? y.n[2]
                                                                                                                : 0;
}

convolo_status convolo_sconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n, int64_t taps,
                               float alpha, const float *x, int64_t incx, const float *w, int64_t incw, float beta,
                               float *y, int64_t incy) {
    const layout l = {1, {n}, {taps}, {{incx}, {incw}, {incy}}};
    return convolve(CONVOLO_F32, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_dconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n, int64_t taps,
                               double alpha, const double *x, int64_t incx, const double *w, int64_t incw, double beta,
                               double *y, int64_t incy) {
    const layout l = {1, {n}, {taps}, {{incx}, {incw}, {incy}}};
    return convolve(CONVOLO_F64, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_cconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n, int64_t taps,
                               const void *alpha, const void *x, int64_t incx, const void *w, int64_t incw,
                               const void *beta, void *y, int64_t incy) {
    const layout l = {1, {n}, {taps}, {{incx}, {incw}, {incy}}};
    return convolve(CONVOLO_C64, padding, mode, flags, &l, alpha, x, w, beta, y);
}

convolo_status convolo_zconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n, int64_t taps,
                               const void *alpha, const void *x, int64_t incx, const void *w, int64_t incw,
                               const void *beta, void *y, int64_t incy) {
    const layout l = {1, {n}, {taps}, {{incx}, {incw}, {incy}}};
    return convolve(CONVOLO_C128, padding, mode, flags, &l, alpha, x, w, beta, y);
}

convolo_status convolo_sconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                               int64_t columns, int64_t kernel_rows, int64_t kernel_columns, float alpha,
                               const float *x, int64_t ldx, const float *w, int64_t ldw, float beta, float *y,
                               int64_t ldy) {
    const layout l = {2, {rows, columns}, {kernel_rows, kernel_columns}, {{ldx, 1}, {ldw, 1}, {ldy, 1}}};
    return convolve(CONVOLO_F32, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_dconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                               int64_t columns, int64_t kernel_rows, int64_t kernel_columns, double alpha,
                               const double *x, int64_t ldx, const double *w, int64_t ldw, double beta, double *y,
                               int64_t ldy) {
    const layout l = {2, {rows, columns}, {kernel_rows, kernel_columns}, {{ldx, 1}, {ldw, 1}, {ldy, 1}}};
    return convolve(CONVOLO_F64, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_cconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                               int64_t columns, int64_t kernel_rows, int64_t kernel_columns, const void *alpha,
                               const void *x, int64_t ldx, const void *w, int64_t ldw, const void *beta, void *y,
                               int64_t ldy) {
    const layout l = {2, {rows, columns}, {kernel_rows, kernel_columns}, {{ldx, 1}, {ldw, 1}, {ldy, 1}}};
    return convolve(CONVOLO_C64, padding, mode, flags, &l, alpha, x, w, beta, y);
}

convolo_status convolo_zconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                               int64_t columns, int64_t kernel_rows, int64_t kernel_columns, const void *alpha,
                               const void *x, int64_t ldx, const void *w, int64_t ldw, const void *beta, void *y,
                               int64_t ldy) {
    const layout l = {2, {rows, columns}, {kernel_rows, kernel_columns}, {{ldx, 1}, {ldw, 1}, {ldy, 1}}};
    return convolve(CONVOLO_C128, padding, mode, flags, &l, alpha, x, w, beta, y);
}

convolo_status convolo_sconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes, int64_t rows,
                               int64_t columns, int64_t kernel_planes, int64_t kernel_rows, int64_t kernel_columns,
                               float alpha, const float *x, int64_t ldx, int64_t planex, const float *w, int64_t ldw,
                               int64_t planew, float beta, float *y, int64_t ldy, int64_t planey) {
    const layout l = {3,
                      {planes, rows, columns},
                      {kernel_planes, kernel_rows, kernel_columns},
                      {{planex, ldx, 1}, {planew, ldw, 1}, {planey, ldy, 1}}};
    return convolve(CONVOLO_F32, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_dconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes, int64_t rows,
                               int64_t columns, int64_t kernel_planes, int64_t kernel_rows, int64_t kernel_columns,
                               double alpha, const double *x, int64_t ldx, int64_t planex, const double *w, int64_t ldw,
                               int64_t planew, double beta, double *y, int64_t ldy, int64_t planey) {
    const layout l = {3,
                      {planes, rows, columns},
                      {kernel_planes, kernel_rows, kernel_columns},
                      {{planex, ldx, 1}, {planew, ldw, 1}, {planey, ldy, 1}}};
    return convolve(CONVOLO_F64, padding, mode, flags, &l, &alpha, x, w, &beta, y);
}

convolo_status convolo_cconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes, int64_t rows,
                               int64_t columns, int64_t kernel_planes, int64_t kernel_rows, int64_t kernel_columns,
                               const void *alpha, const void *x, int64_t ldx, int64_t planex, const void *w,
                               int64_t ldw, int64_t planew, const void *beta, void *y, int64_t ldy, int64_t planey) {
    const layout l = {3,
                      {planes, rows, columns},
                      {kernel_planes, kernel_rows, kernel_columns},
                      {{planex, ldx, 1}, {planew, ldw, 1}, {planey, ldy, 1}}};
    return convolve(CONVOLO_C64, padding, mode, flags, &l, alpha, x, w, beta, y);
}

convolo_status convolo_zconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes, int64_t rows,
                               int64_t columns, int64_t kernel_planes, int64_t kernel_rows, int64_t kernel_columns,
                               const void *alpha, const void *x, int64_t ldx, int64_t planex, const void *w,
                               int64_t ldw, int64_t planew, const void *beta, void *y, int64_t ldy, int64_t planey) {
    const layout l = {3,
                      {planes, rows, columns},
                      {kernel_planes, kernel_rows, kernel_columns},
                      {{planex, ldx, 1}, {planew, ldw, 1}, {planey, ldy, 1}}};
    return convolve(CONVOLO_C128, padding, mode, flags, &l, alpha, x, w, beta, y);
}

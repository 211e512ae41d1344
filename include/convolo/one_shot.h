/* ---- One-shot calls ----------------------------------------------------------------------------------------- */

/* y = alpha * (x correlated with w) + beta * y, on one channel in host memory. As in BLAS, s, d, c and z are the four
   types, and complex scalars go by pointer. Arrays are row-major: inc, ld and plane are the distances in elements
   between samples, rows and planes. A bounded cache keeps the plans. */
CONVOLO_API convolo_status convolo_sconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, float alpha, const float *x, int64_t incx, const float *w,
                                           int64_t incw, float beta, float *y, int64_t incy);
CONVOLO_API convolo_status convolo_dconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, double alpha, const double *x, int64_t incx, const double *w,
                                           int64_t incw, double beta, double *y, int64_t incy);
CONVOLO_API convolo_status convolo_cconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, const void *alpha, const void *x, int64_t incx, const void *w,
                                           int64_t incw, const void *beta, void *y, int64_t incy);
CONVOLO_API convolo_status convolo_zconv1d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t n,
                                           int64_t taps, const void *alpha, const void *x, int64_t incx, const void *w,
                                           int64_t incw, const void *beta, void *y, int64_t incy);

CONVOLO_API convolo_status convolo_sconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns, float alpha,
                                           const float *x, int64_t ldx, const float *w, int64_t ldw, float beta,
                                           float *y, int64_t ldy);
CONVOLO_API convolo_status convolo_dconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns, double alpha,
                                           const double *x, int64_t ldx, const double *w, int64_t ldw, double beta,
                                           double *y, int64_t ldy);
CONVOLO_API convolo_status convolo_cconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns,
                                           const void *alpha, const void *x, int64_t ldx, const void *w, int64_t ldw,
                                           const void *beta, void *y, int64_t ldy);
CONVOLO_API convolo_status convolo_zconv2d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t rows,
                                           int64_t columns, int64_t kernel_rows, int64_t kernel_columns,
                                           const void *alpha, const void *x, int64_t ldx, const void *w, int64_t ldw,
                                           const void *beta, void *y, int64_t ldy);

CONVOLO_API convolo_status convolo_sconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, float alpha, const float *x, int64_t ldx,
                                           int64_t planex, const float *w, int64_t ldw, int64_t planew, float beta,
                                           float *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_dconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, double alpha, const double *x, int64_t ldx,
                                           int64_t planex, const double *w, int64_t ldw, int64_t planew, double beta,
                                           double *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_cconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, const void *alpha, const void *x, int64_t ldx,
                                           int64_t planex, const void *w, int64_t ldw, int64_t planew, const void *beta,
                                           void *y, int64_t ldy, int64_t planey);
CONVOLO_API convolo_status convolo_zconv3d(convolo_padding padding, convolo_mode mode, unsigned flags, int64_t planes,
                                           int64_t rows, int64_t columns, int64_t kernel_planes, int64_t kernel_rows,
                                           int64_t kernel_columns, const void *alpha, const void *x, int64_t ldx,
                                           int64_t planex, const void *w, int64_t ldw, int64_t planew, const void *beta,
                                           void *y, int64_t ldy, int64_t planey);

/* y's length along an axis of a one-shot call; 0 if the kernel does not fit or an argument is invalid. */
CONVOLO_API int64_t convolo_output_length(convolo_padding padding, int64_t n, int64_t taps);
/* Frees the cached plans and their workspaces. */
CONVOLO_API void convolo_clear_plan_cache(void);

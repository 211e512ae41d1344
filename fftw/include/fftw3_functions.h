/* The part of fftw3.h that is the same in each precision, which includes it once for each. */
#define CVL_PLAN CVL_NAME(plan)
#define CVL_COMPLEX CVL_NAME(complex)

/* ---- Planners. Each gives NULL if it cannot plan. ---- */

CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_1d)(int n0, CVL_COMPLEX *in, CVL_COMPLEX *out, int sign, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_2d)(int n0, int n1, CVL_COMPLEX *in, CVL_COMPLEX *out, int sign,
                                                unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_3d)(int n0, int n1, int n2, CVL_COMPLEX *in, CVL_COMPLEX *out, int sign,
                                                unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft)(int rank, const int *n, CVL_COMPLEX *in, CVL_COMPLEX *out, int sign,
                                             unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_many_dft)(int rank, const int *n, int count, CVL_COMPLEX *in,
                                                  const int *in_embed, int in_stride, int in_distance, CVL_COMPLEX *out,
                                                  const int *out_embed, int out_stride, int out_distance, int sign,
                                                  unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_dft)(int rank, const fftw_iodim *dims, int batch_rank,
                                                  const fftw_iodim *batch, CVL_COMPLEX *in, CVL_COMPLEX *out, int sign,
                                                  unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_split_dft)(int rank, const fftw_iodim *dims, int batch_rank,
                                                        const fftw_iodim *batch, CVL_REAL *in_real,
                                                        CVL_REAL *in_imaginary, CVL_REAL *out_real,
                                                        CVL_REAL *out_imaginary, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_dft)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                    const fftw_iodim64 *batch, CVL_COMPLEX *in, CVL_COMPLEX *out,
                                                    int sign, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_split_dft)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                          const fftw_iodim64 *batch, CVL_REAL *in_real,
                                                          CVL_REAL *in_imaginary, CVL_REAL *out_real,
                                                          CVL_REAL *out_imaginary, unsigned flags);

CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_r2c_1d)(int n0, CVL_REAL *in, CVL_COMPLEX *out, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_r2c_2d)(int n0, int n1, CVL_REAL *in, CVL_COMPLEX *out, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_r2c_3d)(int n0, int n1, int n2, CVL_REAL *in, CVL_COMPLEX *out,
                                                    unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_r2c)(int rank, const int *n, CVL_REAL *in, CVL_COMPLEX *out,
                                                 unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_many_dft_r2c)(int rank, const int *n, int count, CVL_REAL *in,
                                                      const int *in_embed, int in_stride, int in_distance,
                                                      CVL_COMPLEX *out, const int *out_embed, int out_stride,
                                                      int out_distance, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_dft_r2c)(int rank, const fftw_iodim *dims, int batch_rank,
                                                      const fftw_iodim *batch, CVL_REAL *in, CVL_COMPLEX *out,
                                                      unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_split_dft_r2c)(int rank, const fftw_iodim *dims, int batch_rank,
                                                            const fftw_iodim *batch, CVL_REAL *in, CVL_REAL *out_real,
                                                            CVL_REAL *out_imaginary, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_dft_r2c)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                        const fftw_iodim64 *batch, CVL_REAL *in, CVL_COMPLEX *out,
                                                        unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_split_dft_r2c)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                              const fftw_iodim64 *batch, CVL_REAL *in,
                                                              CVL_REAL *out_real, CVL_REAL *out_imaginary,
                                                              unsigned flags);

CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_c2r_1d)(int n0, CVL_COMPLEX *in, CVL_REAL *out, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_c2r_2d)(int n0, int n1, CVL_COMPLEX *in, CVL_REAL *out, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_c2r_3d)(int n0, int n1, int n2, CVL_COMPLEX *in, CVL_REAL *out,
                                                    unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_dft_c2r)(int rank, const int *n, CVL_COMPLEX *in, CVL_REAL *out,
                                                 unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_many_dft_c2r)(int rank, const int *n, int count, CVL_COMPLEX *in,
                                                      const int *in_embed, int in_stride, int in_distance,
                                                      CVL_REAL *out, const int *out_embed, int out_stride,
                                                      int out_distance, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_dft_c2r)(int rank, const fftw_iodim *dims, int batch_rank,
                                                      const fftw_iodim *batch, CVL_COMPLEX *in, CVL_REAL *out,
                                                      unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_split_dft_c2r)(int rank, const fftw_iodim *dims, int batch_rank,
                                                            const fftw_iodim *batch, CVL_REAL *in_real,
                                                            CVL_REAL *in_imaginary, CVL_REAL *out, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_dft_c2r)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                        const fftw_iodim64 *batch, CVL_COMPLEX *in, CVL_REAL *out,
                                                        unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_split_dft_c2r)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                              const fftw_iodim64 *batch, CVL_REAL *in_real,
                                                              CVL_REAL *in_imaginary, CVL_REAL *out, unsigned flags);

CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_r2r_1d)(int n0, CVL_REAL *in, CVL_REAL *out, fftw_r2r_kind kind0,
                                                unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_r2r_2d)(int n0, int n1, CVL_REAL *in, CVL_REAL *out, fftw_r2r_kind kind0,
                                                fftw_r2r_kind kind1, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_r2r_3d)(int n0, int n1, int n2, CVL_REAL *in, CVL_REAL *out,
                                                fftw_r2r_kind kind0, fftw_r2r_kind kind1, fftw_r2r_kind kind2,
                                                unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_r2r)(int rank, const int *n, CVL_REAL *in, CVL_REAL *out,
                                             const fftw_r2r_kind *kinds, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_many_r2r)(int rank, const int *n, int count, CVL_REAL *in, const int *in_embed,
                                                  int in_stride, int in_distance, CVL_REAL *out, const int *out_embed,
                                                  int out_stride, int out_distance, const fftw_r2r_kind *kinds,
                                                  unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru_r2r)(int rank, const fftw_iodim *dims, int batch_rank,
                                                  const fftw_iodim *batch, CVL_REAL *in, CVL_REAL *out,
                                                  const fftw_r2r_kind *kinds, unsigned flags);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(plan_guru64_r2r)(int rank, const fftw_iodim64 *dims, int batch_rank,
                                                    const fftw_iodim64 *batch, CVL_REAL *in, CVL_REAL *out,
                                                    const fftw_r2r_kind *kinds, unsigned flags);

/* ---- Plans ---- */

CONVOLO_FFTW_API void CVL_NAME(execute)(CVL_PLAN plan);
CONVOLO_FFTW_API void CVL_NAME(execute_dft)(CVL_PLAN plan, CVL_COMPLEX *in, CVL_COMPLEX *out);
CONVOLO_FFTW_API void CVL_NAME(execute_split_dft)(CVL_PLAN plan, CVL_REAL *in_real, CVL_REAL *in_imaginary,
                                                  CVL_REAL *out_real, CVL_REAL *out_imaginary);
CONVOLO_FFTW_API void CVL_NAME(execute_dft_r2c)(CVL_PLAN plan, CVL_REAL *in, CVL_COMPLEX *out);
CONVOLO_FFTW_API void CVL_NAME(execute_split_dft_r2c)(CVL_PLAN plan, CVL_REAL *in, CVL_REAL *out_real,
                                                      CVL_REAL *out_imaginary);
CONVOLO_FFTW_API void CVL_NAME(execute_dft_c2r)(CVL_PLAN plan, CVL_COMPLEX *in, CVL_REAL *out);
CONVOLO_FFTW_API void CVL_NAME(execute_split_dft_c2r)(CVL_PLAN plan, CVL_REAL *in_real, CVL_REAL *in_imaginary,
                                                      CVL_REAL *out);
CONVOLO_FFTW_API void CVL_NAME(execute_r2r)(CVL_PLAN plan, CVL_REAL *in, CVL_REAL *out);
CONVOLO_FFTW_API CVL_PLAN CVL_NAME(copy_plan)(CVL_PLAN plan);
CONVOLO_FFTW_API void CVL_NAME(destroy_plan)(CVL_PLAN plan);
CONVOLO_FFTW_API void CVL_NAME(print_plan)(CVL_PLAN plan);
CONVOLO_FFTW_API void CVL_NAME(fprint_plan)(CVL_PLAN plan, FILE *file);
CONVOLO_FFTW_API char *CVL_NAME(sprint_plan)(CVL_PLAN plan);
CONVOLO_FFTW_API void CVL_NAME(flops)(CVL_PLAN plan, double *additions, double *multiplications, double *fused);
CONVOLO_FFTW_API double CVL_NAME(cost)(CVL_PLAN plan);
CONVOLO_FFTW_API double CVL_NAME(estimate_cost)(CVL_PLAN plan);

/* ---- The planner, and its threads ---- */

CONVOLO_FFTW_API void CVL_NAME(set_timelimit)(double seconds);
CONVOLO_FFTW_API void CVL_NAME(cleanup)(void);
CONVOLO_FFTW_API int CVL_NAME(init_threads)(void);
CONVOLO_FFTW_API void CVL_NAME(cleanup_threads)(void);
CONVOLO_FFTW_API void CVL_NAME(plan_with_nthreads)(int threads);
CONVOLO_FFTW_API int CVL_NAME(planner_nthreads)(void);
CONVOLO_FFTW_API void CVL_NAME(make_planner_thread_safe)(void);
CONVOLO_FFTW_API void CVL_NAME(threads_set_callback)(void (*loop)(void *(*work)(char *job), char *jobs,
                                                                  size_t job_bytes, int count, void *data),
                                                     void *data);

/* ---- Wisdom ---- */

CONVOLO_FFTW_API void CVL_NAME(export_wisdom)(fftw_write_char_func write, void *data);
CONVOLO_FFTW_API void CVL_NAME(export_wisdom_to_file)(FILE *file);
CONVOLO_FFTW_API int CVL_NAME(export_wisdom_to_filename)(const char *path);
CONVOLO_FFTW_API char *CVL_NAME(export_wisdom_to_string)(void);
CONVOLO_FFTW_API int CVL_NAME(import_wisdom)(fftw_read_char_func read, void *data);
CONVOLO_FFTW_API int CVL_NAME(import_wisdom_from_file)(FILE *file);
CONVOLO_FFTW_API int CVL_NAME(import_wisdom_from_filename)(const char *path);
CONVOLO_FFTW_API int CVL_NAME(import_wisdom_from_string)(const char *text);
CONVOLO_FFTW_API int CVL_NAME(import_system_wisdom)(void);
CONVOLO_FFTW_API void CVL_NAME(forget_wisdom)(void);

/* ---- Memory ---- */

CONVOLO_FFTW_API void *CVL_NAME(malloc)(size_t bytes);
CONVOLO_FFTW_API CVL_REAL *CVL_NAME(alloc_real)(size_t count);
CONVOLO_FFTW_API CVL_COMPLEX *CVL_NAME(alloc_complex)(size_t count);
CONVOLO_FFTW_API void CVL_NAME(free)(void *memory);
CONVOLO_FFTW_API int CVL_NAME(alignment_of)(CVL_REAL *array);

CONVOLO_FFTW_API const char CVL_NAME(version)[], CVL_NAME(cc)[], CVL_NAME(codelet_optim)[];

#undef CVL_NAME
#undef CVL_REAL
#undef CVL_PLAN
#undef CVL_COMPLEX

/* What FFTW's interface does in either precision, over convolo's public one. */
#ifndef CVL_FFTW_PLANNER_H
#define CVL_FFTW_PLANNER_H

#include "convolo.h"
#include "fftw/include/fftw3.h"

#include <stdbool.h>

typedef void (*cvl_job_loop)(void *(*work)(char *job), char *jobs, size_t job_bytes, int count, void *data);

/* FFTW has one of these for each precision. */
typedef struct cvl_planner {
    convolo_type type;
    _Atomic int threads;
    _Atomic double time_limit; /* negative: none */
    convolo_tuning *_Atomic wisdom;
    cvl_job_loop loop;
    void *loop_data;
} cvl_planner;

/* The imaginary parts are NULL unless an array is split. */
typedef struct cvl_arrays {
    void *in, *out, *in_imaginary, *out_imaginary;
} cvl_arrays;

typedef struct cvl_problem_kind {
    convolo_fft_kind kind; /* CONVOLO_FFT_R2HC stands for any real-to-real kinds */
    const fftw_r2r_kind *axis_kinds;
    bool split;
} cvl_problem_kind;

/* One array of the advanced interface. */
typedef struct cvl_embedding {
    const int *lengths; /* NULL: the transform's, padded as the manual says */
    int stride, distance;
} cvl_embedding;

typedef struct cvl_plan cvl_plan;

/* The lists hold fftw_iodim64 if they are `wide`, and fftw_iodim otherwise. */
cvl_plan *cvl_plan_guru(cvl_planner *planner, cvl_problem_kind kind, bool wide, int rank, const void *dims,
                        int batch_rank, const void *batch, cvl_arrays arrays, unsigned flags);
cvl_plan *cvl_plan_many(cvl_planner *planner, cvl_problem_kind kind, int rank, const int *n, int count,
                        cvl_embedding in, cvl_embedding out, cvl_arrays arrays, unsigned flags);

/* Without arrays, on those that it was planned for. */
void cvl_execute(cvl_plan *plan, const cvl_arrays *arrays);
cvl_plan *cvl_share_plan(cvl_plan *plan);
void cvl_release_plan(cvl_plan *plan);

/* For free(). */
char *cvl_describe_plan(const cvl_plan *plan);
/* The customary 5 n log2 n, halved for real data. */
double cvl_nominal_flops(const cvl_plan *plan);
/* 0 unless it was measured. */
double cvl_measured_nanoseconds(const cvl_plan *plan);

/* NULL if there is no memory. */
convolo_tuning *cvl_wisdom_of(cvl_planner *planner);
void cvl_forget_wisdom(cvl_planner *planner);
/* For free(); NULL if there is no memory. */
char *cvl_export_wisdom(cvl_planner *planner);
/* Reads one export, and no further. False, with nothing changed, if it is not convolo's. */
bool cvl_import_wisdom(cvl_planner *planner, int (*read)(void *data), void *data);

#endif

/* A row of a workloads table, planned and given arrays: what the convolution cases time. */
#ifndef CVL_BENCH_SUBJECT_H
#define CVL_BENCH_SUBJECT_H

#include "bench/harness.h"
#include "formats/array.h"
#include "formats/workloads.h"

#define BENCH_DIMS (WORKLOAD_AXES + 2)

typedef struct bench_array {
    void *data;
    int64_t shape[BENCH_DIMS], strides[BENCH_DIMS], elements;
    convolo_storage storage;
} bench_array;

typedef struct bench_subject {
    const workload *row;
    bench_array x, w, y, scale, residual;                /* the last two have no data unless the row has them */
    int64_t before[WORKLOAD_AXES], after[WORKLOAD_AXES]; /* the pads, whatever named them */
    convolo_function *function;
} bench_subject;

static inline bool bench_is_complex(convolo_type type) { return type == CONVOLO_C64 || type == CONVOLO_C128; }
static inline bool bench_is_double(convolo_type type) { return type == CONVOLO_F64 || type == CONVOLO_C128; }
static inline int bench_element_bytes(convolo_type type) {
    return 4 << bench_is_double(type) << bench_is_complex(type);
}

/* Whether the row is a layer or a filter of dense floats, in whichever layout is faster. */
bool bench_is_basic(const workload *row);
/* The deviation of a separable kernel's Gaussian factor, as OpenCV chooses it. */
static inline double bench_sigma(int64_t taps) { return 0.15 * (double)(taps - 1) + 0.5; }
/* One of a subject's arrays, for the functions of formats/. It owns nothing. */
array bench_view(const bench_subject *subject, const bench_array *a);

/* Plans a forward row and runs it once. Weights are random, and a filter that is not basic is an average.
   False after failing the case; destroy it either way. */
bool bench_subject_create(bench_subject *subject, bench_run *run, const workload *row, convolo_layout layout);
void bench_subject_destroy(bench_subject *subject);

/* A bench_call. */
void bench_subject_run(void *subject);

/* Of the plain sum, or of a pass for each factor, without the zeros of upsampling. */
double bench_subject_flops(const bench_subject *subject);

/* Relative L2 error of y against the plain sum in wide precision, at sampled outputs that include corners. What y's
   storage type loses, which is one count for integers, is left out. */
double bench_sampled_error(const bench_subject *subject);
/* The same; and fails the case if it is over the library's bound. */
double bench_subject_error(const bench_subject *subject, bench_run *run);

#endif

/* A row of a workloads table, planned and given arrays: what the convolution cases time. */
#ifndef CVL_BENCH_SUBJECT_H
#define CVL_BENCH_SUBJECT_H

#include "bench/harness.h"
#include "formats/workloads.h"

#define BENCH_DIMS (CONVOLO_MAX_RANK + 2)

typedef struct bench_array {
    void *data;
    int64_t shape[BENCH_DIMS], strides[BENCH_DIMS], elements;
} bench_array;

typedef struct bench_subject {
    const workload *row;
    bench_array x, w, y;
    int64_t before[CONVOLO_MAX_RANK], after[CONVOLO_MAX_RANK]; /* the pads, whatever named them */
    convolo_function *function;
} bench_subject;

static inline bool bench_is_complex(convolo_type type) { return type == CONVOLO_C64 || type == CONVOLO_C128; }
static inline bool bench_is_double(convolo_type type) { return type == CONVOLO_F64 || type == CONVOLO_C128; }
static inline int bench_element_bytes(convolo_type type) {
    return 4 << bench_is_double(type) << bench_is_complex(type);
}

/* Plans a forward row with random weights, and runs it once. False after failing the case; destroy it either way. */
bool bench_subject_create(bench_subject *subject, bench_run *run, const workload *row, convolo_layout layout);
void bench_subject_destroy(bench_subject *subject);

/* A bench_call. */
void bench_subject_run(void *subject);

/* Of the plain sum. */
double bench_subject_flops(const bench_subject *subject);

/* Relative L2 error of y against the plain sum in wide precision, at sampled outputs that include corners. Fails the
   case if it is over the library's bound. */
double bench_subject_error(const bench_subject *subject, bench_run *run);

/* Register the cases for a table's rows, and for the demonstrations, whose rows are built in. They fail as
   the readers in formats/ do. */
bool bench_register_rows(const workloads *table);
bool bench_register_demonstrations(void);
bool bench_register_hard_data(void); /* one of the demonstrations */
/* Prints each class's geometric means over the rows that ran. */
void bench_print_class_means(const workloads *table);

#endif

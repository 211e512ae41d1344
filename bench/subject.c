/* Plans a row, and checks its result against a sum that shares no code with the library. */
#include "bench/subject.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

enum { SAMPLED_OUTPUTS = 48 };

typedef long double complex wide;

static void resolve_pads(bench_subject *s, int axis) {
    const workload *row = s->row;
    int64_t extent = (row->taps[axis] - 1) * row->dilation[axis];
    int64_t total = (s->y.shape[axis + 2] - 1) * row->stride[axis] + extent + 1 - row->size[axis];
    total = total > 0 ? total : 0;
    const int64_t pads[][2] = {[CONVOLO_PAD_VALID] = {0, 0},
                               [CONVOLO_PAD_SAME] = {total / 2, total - total / 2},
                               [CONVOLO_PAD_SAME_LOWER] = {total - total / 2, total / 2},
                               [CONVOLO_PAD_CAUSAL] = {extent, 0},
                               [CONVOLO_PAD_FULL] = {extent, extent},
                               [CONVOLO_PAD_EXPLICIT] = {row->before[axis], row->after[axis]}};
    s->before[axis] = pads[row->padding[axis]][0];
    s->after[axis] = pads[row->padding[axis]][1];
}

static bool create_array(bench_array *array, bench_run *run, const workload *row, convolo_array which) {
    if (!bench_ok(run, convolo_problem_shape(row->problem, which, array->shape, array->strides)))
        return false;
    array->elements = 1;
    for (int d = 0; d < row->rank + 2; d++)
        array->elements *= array->shape[d];
    array->data = bench_random_array(row->type, array->elements);
    return true;
}

bool bench_subject_create(bench_subject *s, bench_run *run, const workload *row, convolo_layout layout) {
    *s = (bench_subject){.row = row};
    if (row->operation != CONVOLO_FORWARD || row->batch == 0 || row->options.memory != CONVOLO_MEMORY_HOST) {
        bench_fail(run, "only forward rows with a batch in host memory are timed here: use convolo tune for others");
        return false;
    }
    if (!bench_ok(run, convolo_problem_set_layout(row->problem, layout)) ||
        !create_array(&s->x, run, row, CONVOLO_ARRAY_X) || !create_array(&s->w, run, row, CONVOLO_ARRAY_W) ||
        !create_array(&s->y, run, row, CONVOLO_ARRAY_Y))
        return false;
    for (int axis = 0; axis < row->rank; axis++)
        resolve_pads(s, axis);
    return bench_ok(run, convolo_function_create(&s->function, row->problem, s->w.data, NULL, &row->options)) &&
           bench_ok(run, convolo_function_run(s->function, s->x.data, s->y.data, NULL));
}

void bench_subject_destroy(bench_subject *subject) {
    convolo_function_release(subject->function);
    free(subject->x.data);
    free(subject->w.data);
    free(subject->y.data);
}

void bench_subject_run(void *subject) {
    const bench_subject *s = subject;
    (void)convolo_function_run(s->function, s->x.data, s->y.data, NULL);
}

static int64_t weights_per_output(const bench_subject *s) { return s->w.elements / s->row->out_channels; }

double bench_subject_flops(const bench_subject *s) {
    return (double)s->y.elements * (double)weights_per_output(s) * (bench_is_complex(s->row->type) ? 8 : 2);
}

static wide element(const bench_subject *s, const bench_array *array, const int64_t index[BENCH_DIMS]) {
    int64_t offset = 0;
    for (int d = 0; d < s->row->rank + 2; d++)
        offset += index[d] * array->strides[d];
    switch (s->row->type) {
    case CONVOLO_F32:
        return ((const float *)array->data)[offset];
    case CONVOLO_F64:
        return ((const double *)array->data)[offset];
    case CONVOLO_C64:
        return ((const float complex *)array->data)[offset];
    default:
        return ((const double complex *)array->data)[offset];
    }
}

/* Folds a position into the input one reflection or period at a time; -1 is a zero. */
static int64_t fold(convolo_mode mode, int64_t i, int64_t n) {
    while (i < 0 || i >= n) {
        if (mode == CONVOLO_MODE_ZEROS)
            return -1;
        if (mode == CONVOLO_MODE_REPLICATE || n == 1)
            return i < 0 ? 0 : n - 1;
        if (mode == CONVOLO_MODE_CIRCULAR)
            i += i < 0 ? n : -n;
        else
            i = i < 0 ? -i - (mode == CONVOLO_MODE_SYMMETRIC) : 2 * n - 2 - i + (mode == CONVOLO_MODE_SYMMETRIC);
    }
    return i;
}

static wide plain_sum(const bench_subject *s, const int64_t output[BENCH_DIMS]) {
    const workload *row = s->row;
    int64_t first_channel = output[1] / (row->out_channels / row->groups) * s->w.shape[1];
    wide sum = 0;
    for (int64_t term = 0; term < weights_per_output(s); term++) {
        int64_t weight[BENCH_DIMS] = {output[1]}, input[BENCH_DIMS] = {output[0]}, rest = term;
        bool inside = true;
        for (int axis = 0; axis < row->rank; rest /= row->taps[axis++]) {
            weight[axis + 2] = rest % row->taps[axis];
            int64_t position = output[axis + 2] * row->stride[axis] + weight[axis + 2] * row->dilation[axis];
            input[axis + 2] = fold(row->mode[axis], position - s->before[axis], row->size[axis]);
            inside = inside && input[axis + 2] >= 0;
        }
        weight[1] = rest;
        input[1] = first_channel + rest;
        if (inside)
            sum += element(s, &s->w, weight) * element(s, &s->x, input);
    }
    return sum;
}

double bench_subject_error(const bench_subject *s, bench_run *run) {
    long double missed = 0, total = 0;
    uint64_t state = 1;
    for (int sample = 0; sample < SAMPLED_OUTPUTS; sample++) {
        int64_t index[BENCH_DIMS] = {0};
        for (int d = 0; d < s->row->rank + 2; d++) {
            int64_t draw = (int64_t)(bench_next_random(&state) >> 20);
            index[d] = sample % 4 == 0 ? draw % 2 * (s->y.shape[d] - 1) : draw % s->y.shape[d];
        }
        wide expected = plain_sum(s, index);
        missed += powl(cabsl(element(s, &s->y, index) - expected), 2);
        total += powl(cabsl(expected), 2);
    }
    double error = missed == 0 ? 0 : (double)sqrtl(missed / total);
    if (!(error <= (bench_is_double(s->row->type) ? 1e-13 : 1e-5)))
        bench_fail(run, "the result is wrong");
    return error;
}

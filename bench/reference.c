/* Checks a subject's result against a sum that shares no code with the library. */
#include "bench/subject.h"

#include <complex.h>
#include <math.h>

enum { SAMPLED_OUTPUTS = 48 };

typedef long double complex wide;

static wide from_parts(long double re, long double im) { return __builtin_complex(re, im); }

static wide element(const bench_subject *s, const bench_array *a, const int64_t index[BENCH_DIMS]) {
    int64_t offset = 0;
    for (int d = 0; d < s->row->rank + 2; d++)
        offset += index[d] * a->strides[d];
    if (!bench_is_complex(s->row->type))
        return storage_load(a->storage, a->data, offset);
    return from_parts(storage_load(a->storage, a->data, 2 * offset), storage_load(a->storage, a->data, 2 * offset + 1));
}

/* Folds a position into the input one reflection or period at a time; -1 is outside. */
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

/* `tap` is (out, in, taps...). */
static wide weight_at(const bench_subject *s, const int64_t tap[BENCH_DIMS]) {
    const workload *row = s->row;
    if (!row->separable)
        return element(s, &s->w, tap);
    int64_t index[BENCH_DIMS] = {tap[0], tap[1]}, first = 0;
    wide product = 1;
    for (int axis = 0; axis < row->rank; axis++) {
        if (row->factor[axis] == CONVOLO_FACTOR_NONE)
            continue;
        bool is_box = row->factor[axis] == CONVOLO_FACTOR_BOX;
        index[row->rank + 1] = first + (is_box ? 0 : tap[axis + 2]);
        product *= element(s, &s->w, index);
        first += is_box ? 1 : row->taps[axis];
    }
    return product;
}

static wide sample_at(const bench_subject *s, const int64_t output[BENCH_DIMS], const int64_t tap[BENCH_DIMS]) {
    const workload *row = s->row;
    int64_t index[BENCH_DIMS] = {output[0], output[1] / (row->out_channels / row->groups) * s->w.shape[1] + tap[1]};
    bool inside = true;
    for (int axis = 0; axis < row->rank; axis++) {
        int64_t position = output[axis + 2] * row->stride[axis] + tap[axis + 2] * row->dilation[axis] - s->before[axis];
        if (position % row->up[axis] != 0)
            return 0;
        index[axis + 2] = fold(row->mode[axis], position / row->up[axis], row->size[axis]);
        inside = inside && index[axis + 2] >= 0;
    }
    return inside ? element(s, &s->x, index) : from_parts(row->fill[0], row->fill[1]);
}

static wide plain_sum(const bench_subject *s, const int64_t output[BENCH_DIMS]) {
    const workload *row = s->row;
    bool skips_nan = convolo_problem_flags(row->problem) & CONVOLO_SKIP_NAN;
    int64_t terms = s->w.shape[1];
    for (int axis = 0; axis < row->rank; axis++)
        terms *= row->taps[axis];
    wide sum = 0, all_weights = 0, used_weights = 0;
    for (int64_t term = 0; term < terms; term++) {
        int64_t tap[BENCH_DIMS] = {output[1]}, rest = term;
        for (int axis = 0; axis < row->rank; rest /= row->taps[axis++])
            tap[axis + 2] = rest % row->taps[axis];
        tap[1] = rest;
        wide weight = weight_at(s, tap), sample = sample_at(s, output, tap);
        all_weights += weight;
        if (skips_nan && isnan(creall(sample)))
            continue;
        used_weights += weight;
        sum += weight * sample;
    }
    return skips_nan ? creall(sum) * creall(all_weights) / creall(used_weights) : sum;
}

static long double activated(const workload *row, long double v) {
    switch (row->activation) {
    case CONVOLO_ACTIVATION_GELU:
        return v * erfcl(-v / sqrtl(2)) / 2;
    case CONVOLO_ACTIVATION_SILU:
        return v / (1 + expl(-v));
    case CONVOLO_ACTIVATION_HARDSWISH:
        return v * fminl(fmaxl(v + 3, 0), 6) / 6;
    case CONVOLO_ACTIVATION_SIGMOID:
        return 1 / (1 + expl(-v));
    case CONVOLO_ACTIVATION_TANH:
        return tanhl(v);
    default:
        return v < 0 ? v * row->slope : v;
    }
}

static wide expected_at(const bench_subject *s, const int64_t index[BENCH_DIMS]) {
    wide value = plain_sum(s, index);
    if (s->scale.data)
        value *= element(s, &s->scale, index);
    if (s->residual.data)
        value += element(s, &s->residual, index);
    return s->row->activation ? activated(s->row, creall(value)) : value;
}

/* How far a stored number is from the expected one, beyond what its type must lose. */
static long double excess(convolo_storage storage, long double got, long double expected) {
    long double lost = storage == CONVOLO_STORAGE_F16    ? fmaxl(fabsl(expected), 0x1p-14) * 0x1p-11
                       : storage == CONVOLO_STORAGE_BF16 ? fabsl(expected) * 0x1p-8
                                                         : 0;
    if (storage_is_integer(storage)) {
        expected = isnan(expected) ? 0 : fminl(fmaxl(expected, storage_lowest(storage)), storage_highest(storage));
        lost = 1;
    }
    long double distance = isnan(got) && isnan(expected) ? 0 : fabsl(got - expected);
    return distance <= lost ? 0 : distance - lost;
}

double bench_sampled_error(const bench_subject *s) {
    long double missed = 0, total = 0;
    uint64_t state = 1;
    for (int sample = 0; sample < SAMPLED_OUTPUTS; sample++) {
        int64_t index[BENCH_DIMS] = {0};
        for (int d = 0; d < s->row->rank + 2; d++) {
            int64_t draw = (int64_t)(bench_next_random(&state) >> 20);
            index[d] = sample % 4 == 0 ? draw % 2 * (s->y.shape[d] - 1) : draw % s->y.shape[d];
        }
        wide expected = expected_at(s, index), got = element(s, &s->y, index);
        missed += powl(excess(s->y.storage, creall(got), creall(expected)), 2) +
                  powl(excess(s->y.storage, cimagl(got), cimagl(expected)), 2);
        total += isnan(creall(expected)) ? 0 : powl(cabsl(expected), 2);
    }
    return missed == 0 ? 0 : (double)sqrtl(missed / total);
}

double bench_subject_error(const bench_subject *s, bench_run *run) {
    double error = bench_sampled_error(s);
    if (!(error <= (bench_is_double(s->row->type) && s->y.storage != CONVOLO_STORAGE_F32 ? 1e-13 : 1e-5)))
        bench_fail(run, "the result is wrong");
    return error;
}

/* Plans a row, and gives it data and weights. */
#include "bench/subject.h"

#include <math.h>
#include <stdlib.h>

enum { ONE_MISSING_IN = 100, WHOLE_WEIGHTS_UP_TO = 1000 };

bool bench_is_basic(const workload *row) {
    convolo_storage native = convolo_problem_storage(row->problem, CONVOLO_ARRAY_W);
    bool upsamples = false;
    for (int axis = 0; axis < row->rank; axis++)
        upsamples |= row->up[axis] > 1;
    return !row->states_layout && row->rank <= CONVOLO_MAX_RANK && !upsamples && !row->separable && !row->activation &&
           row->fill[0] == 0 && row->fill[1] == 0 && convolo_problem_flags(row->problem) < CONVOLO_SCALED &&
           convolo_problem_storage(row->problem, CONVOLO_ARRAY_X) == native &&
           convolo_problem_storage(row->problem, CONVOLO_ARRAY_Y) == native;
}

array bench_view(const bench_subject *subject, const bench_array *a) {
    array view = array_dense(subject->row->type, subject->row->rank + 2, a->shape);
    for (int d = 0; d < view.rank; d++)
        view.stride[d] = a->strides[d];
    view.data = a->data;
    view.storage = a->storage;
    return view;
}

static void resolve_pads(bench_subject *s, int axis) {
    const workload *row = s->row;
    int64_t extent = (row->taps[axis] - 1) * row->dilation[axis];
    int64_t total = (s->y.shape[axis + 2] - 1) * row->stride[axis] + extent + 1 - row->size[axis] * row->up[axis];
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

/* Noise fills an integer type's range, up to 2^24. */
static void store_noise(const workload *row, bench_array *a) {
    array noise = {row->type, .data = a->data};
    int64_t reals = a->elements << bench_is_complex(row->type);
    bool is_integer = storage_is_integer(a->storage);
    double low = is_integer ? fmax(storage_lowest(a->storage), -0x1p24) : -1;
    double high = is_integer ? fmin(storage_highest(a->storage), 0x1p24) : 1;
    a->data = bench_random_array(CONVOLO_F64, reals);
    for (int64_t i = 0; i < reals; i++)
        storage_store(a->storage, a->data, i, low + (array_real(&noise, i) + 1) / 2 * (high - low));
    free(noise.data);
}

static bool create_array(bench_array *a, bench_run *run, const workload *row, convolo_array which) {
    if (!bench_ok(run, convolo_problem_shape(row->problem, which, a->shape, a->strides)))
        return false;
    int64_t last = 0;
    bool rises = true;
    a->elements = 1;
    for (int d = 0; d < row->rank + 2; d++) {
        a->elements *= a->shape[d];
        last += (a->shape[d] - 1) * a->strides[d];
        rises &= a->strides[d] >= 0;
    }
    if (!rises || last >= a->elements) {
        bench_fail(run, "weights with gaps or negative strides are not timed here: use convolo tune");
        return false;
    }
    a->storage = convolo_problem_storage(row->problem, which);
    a->data = bench_random_array(row->type, a->elements);
    if (a->storage != convolo_problem_storage(row->problem, CONVOLO_ARRAY_W))
        store_noise(row, a);
    return true;
}

/* Makes `count` weights positive, with this sum: a Gaussian, or else as random as they were. */
static void make_average(const array *w, int64_t first, int64_t count, bool is_gaussian, double sum) {
    int parts = 1 + type_is_complex(w->type);
    double total = 0;
    for (int64_t k = 0; k < count; k++) {
        double deviations = ((double)k - (double)(count - 1) / 2) / bench_sigma(count);
        int64_t at = (first + k) * parts;
        array_set_real(w, at, is_gaussian ? exp(-deviations * deviations / 2) : fabs(array_real(w, at)));
        total += array_real(w, at);
    }
    for (int64_t at = first * parts; at < (first + count) * parts; at++)
        array_set_real(w, at, array_real(w, at) * sum / total);
}

/* A filter keeps the level, so that an integer result neither saturates nor vanishes. */
static void shape_weights(const bench_subject *s) {
    const workload *row = s->row;
    array w = bench_view(s, &s->w);
    bool averages = !bench_is_basic(row) && s->w.shape[1] == 1;
    int64_t each = s->w.elements / row->out_channels;
    double gain = 1;
    for (int axis = 0; axis < row->rank; axis++)
        gain *= (double)row->up[axis];
    for (int64_t first = 0; averages && !row->separable && first < s->w.elements; first += each)
        make_average(&w, first, each, false, gain);
    for (int64_t first = 0, axis = 0; row->separable && first < s->w.elements; axis = (axis + 1) % row->rank) {
        int64_t count = row->factor[axis] == CONVOLO_FACTOR_TAPS ? row->taps[axis] : row->factor[axis] != 0;
        make_average(&w, first, count, true, (double)(row->up[axis] * count) / (double)row->taps[axis]);
        first += count;
    }
    for (int64_t i = 0; (convolo_problem_flags(row->problem) & CONVOLO_EXACT) && i < s->w.elements; i++)
        array_set_real(&w, i, rint(array_real(&w, i) * (double)each * WHOLE_WEIGHTS_UP_TO / 2));
}

static bool create_data(bench_subject *s, bench_run *run) {
    const workload *row = s->row;
    unsigned flags = convolo_problem_flags(row->problem);
    if (!create_array(&s->x, run, row, CONVOLO_ARRAY_X) || !create_array(&s->w, run, row, CONVOLO_ARRAY_W) ||
        !create_array(&s->y, run, row, CONVOLO_ARRAY_Y) ||
        ((flags & CONVOLO_ADD_RESIDUAL) && !create_array(&s->residual, run, row, CONVOLO_ARRAY_RESIDUAL)))
        return false;
    shape_weights(s);
    if (flags & CONVOLO_SCALED)
        s->scale =
            (bench_array){bench_random_array(row->type, row->out_channels), .strides = {0, 1}, .storage = s->w.storage};
    uint64_t state = 1;
    for (int64_t i = 0; (flags & CONVOLO_SKIP_NAN) && i < s->x.elements; i++)
        if ((bench_next_random(&state) >> 33) % ONE_MISSING_IN == 0)
            storage_store(s->x.storage, s->x.data, i, NAN);
    return true;
}

static convolo_status run_once(const bench_subject *s) {
    const convolo_context context = {sizeof context, .residual = s->residual.data};
    return convolo_function_run(s->function, s->x.data, s->y.data, s->residual.data ? &context : NULL);
}

bool bench_subject_create(bench_subject *s, bench_run *run, const workload *row, convolo_layout layout) {
    *s = (bench_subject){.row = row};
    if (row->operation != CONVOLO_FORWARD || row->batch == 0 || row->options.memory != CONVOLO_MEMORY_HOST) {
        bench_fail(run, "only forward rows with a batch in host memory are timed here: use convolo tune for others");
        return false;
    }
    if (!bench_ok(run, convolo_problem_set_layout(row->problem, layout)) || !create_data(s, run))
        return false;
    for (int axis = 0; axis < row->rank; axis++)
        resolve_pads(s, axis);
    return bench_ok(run, convolo_function_create(&s->function, row->problem, s->w.data, NULL, &row->options)) &&
           (!s->scale.data || bench_ok(run, convolo_function_set_scale(s->function, s->scale.data, NULL))) &&
           bench_ok(run, run_once(s));
}

void bench_subject_destroy(bench_subject *subject) {
    convolo_function_release(subject->function);
    free(subject->x.data);
    free(subject->w.data);
    free(subject->y.data);
    free(subject->scale.data);
    free(subject->residual.data);
}

void bench_subject_run(void *subject) { (void)run_once(subject); }

double bench_subject_flops(const bench_subject *s) {
    const workload *row = s->row;
    double terms = (double)s->w.elements / (double)row->out_channels;
    for (int axis = 0; axis < row->rank; axis++)
        terms /= (double)row->up[axis];
    return (double)s->y.elements * terms * (bench_is_complex(row->type) ? 8 : 2);
}

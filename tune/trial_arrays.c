/* Builds the arrays for measuring, and checks results against the wide reference. */
#include "tune/trial_arrays.h"

#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

#include <complex.h>
#include <math.h>
#include <string.h>

enum { BIAS = CONVOLO_ARRAY_RESIDUAL + 1, SCALE };

#define KEPT_SPAN_BYTES (64 << 20) /* a layout up to this size is timed as it is, gaps and all */
#define NARROW_GAP 48              /* elements: enough that rows neither merge nor share cache sets */
#define RANDOM_PERIOD 65521        /* a prime, so that no stride is likely to meet the same numbers again */
#define REFERENCE_TERMS 2e6        /* of all probes together: some tens of milliseconds */
#define FEWEST_PROBES 12
#define OLD_VALUE 0.25    /* of an output that beta reads */
#define INTEGER_RANGE 100 /* of random integers, which every type holds */
#define NAN_PERIOD 97     /* where they are skipped, one sample in so many is NaN */

static uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 16;
}

static convolo_storage storage_of(const cvl_problem *p, int array) {
    const convolo_storage storages[CVL_TRIAL_ARRAYS] = {[CONVOLO_ARRAY_X] = p->x_storage,
                                                        [CONVOLO_ARRAY_Y] = p->y_storage,
                                                        [CONVOLO_ARRAY_RESIDUAL] = p->epilogue.residual_storage};
    return storages[array];
}

/* Whether the trial should use weights that are an average, and no bias. Real callers of such problems do, and that
   decides whether 16-bit lanes serve. */
static bool averages(const cvl_problem *p) {
    return p->skips_nan || (cvl_is_integer(p->x_storage) && cvl_is_integer(p->y_storage) && !p->exact);
}

static double terms_of_output(const cvl_problem *p) {
    double terms = (double)p->group_in;
    for (int i = 0; i < cvl_axis_count(p); i++)
        terms *= (double)cvl_axis_at(p, i)->taps;
    return terms;
}

/* `uniform` is in [-1, 1). */
static double random_value(const cvl_problem *p, int array, size_t i, double uniform) {
    if (array == CONVOLO_ARRAY_W && averages(p)) {
        int factors = 0;
        for (int a = 0; a < cvl_axis_count(p); a++)
            factors += cvl_axis_at(p, a)->factor != CONVOLO_FACTOR_NONE;
        return (1 + uniform / 2) / pow(terms_of_output(p), 1.0 / fmax(factors, 1));
    }
    if (array == CONVOLO_ARRAY_X && p->skips_nan && i % NAN_PERIOD == 1)
        return NAN;
    bool is_whole = cvl_is_integer(storage_of(p, array)) || (p->exact && array <= CONVOLO_ARRAY_W);
    return is_whole ? rint(uniform * INTEGER_RANGE) : uniform;
}

static void fill_random(const cvl_problem *p, int which, void *array, size_t bytes) {
    convolo_type real_type = cvl_is_double(p->type) ? CONVOLO_F64 : CONVOLO_F32;
    convolo_storage storage = storage_of(p, which);
    size_t size = (size_t)cvl_number_bytes(p->type, storage);
    size_t count = (size_t)cvl_min((int64_t)(bytes / size), RANDOM_PERIOD);
    uint64_t seed = (uint64_t)which + 1;
    for (size_t i = 0; i < count; i++)
        cvl_store_stored(real_type, storage, false, array, (int64_t)i,
                         random_value(p, which, i, (double)(int64_t)next_random(&seed) * 0x1p-47 - 1));
    for (size_t done = count * size; done < bytes; done += count * size)
        memcpy(cvl_at(array, (int64_t)done), array, (size_t)cvl_min((int64_t)(count * size), (int64_t)(bytes - done)));
}

static size_t span_bytes(const cvl_problem *p, int array, const cvl_view *view, int64_t *origin_bytes) {
    int64_t lowest = 0, highest = 0, size = cvl_stored_bytes(p->type, storage_of(p, array));
    cvl_view_bounds(view, &lowest, &highest);
    *origin_bytes = -lowest * size;
    return cvl_bytes((double)(highest - lowest + 1), (size_t)size);
}

/* Shortens each stride that leaves a vast gap. Signs, order, unit strides and broadcasts stay. */
static bool narrow_gaps(cvl_view *view) {
    bool done[CVL_MOST_VIEW_DIMS] = {false}, changed = false;
    int64_t extent = 1;
    for (int step = 0; step < cvl_view_dims(view); step++) {
        int d = -1;
        for (int i = 0; i < cvl_view_dims(view); i++)
            if (!done[i] && (d < 0 || cvl_abs(view->stride[i]) < cvl_abs(view->stride[d])))
                d = i;
        done[d] = true;
        int64_t narrow = extent + NARROW_GAP;
        if (view->n[d] > 1 && cvl_abs(view->stride[d]) > (changed ? narrow : 2 * narrow)) {
            view->stride[d] = view->stride[d] < 0 ? -narrow : narrow;
            changed = true;
        }
        extent += (view->n[d] - 1) * cvl_abs(view->stride[d]);
    }
    return changed;
}

static void adapt_problem(cvl_trial_arrays *arrays, const cvl_problem *problem) {
    const cvl_epilogue *e = &problem->epilogue;
    arrays->problem = *problem;
    arrays->problem.epilogue = (cvl_epilogue){.alpha = {cvl_scales_sum(e) ? 0.75 : 1, e->alpha[1] != 0 ? 0.5 : 0},
                                              .beta = {cvl_reads_output(e) ? 0.5 : 0, e->beta[1] != 0 ? 0.25 : 0},
                                              .low = cvl_clamps(e) ? -1e30 : -INFINITY,
                                              .high = cvl_clamps(e) ? 1e30 : INFINITY,
                                              .extras = e->extras,
                                              .activation = e->activation,
                                              .slope = e->slope != 0 ? 0.25 : 0,
                                              .residual_storage = e->residual_storage};
    arrays->problem.fill[0] = cvl_fills(problem);
    arrays->problem.fill[1] = 0;
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array++) {
        cvl_view view = cvl_problem_view(problem, array);
        int64_t origin = 0;
        if (span_bytes(problem, (int)array, &view, &origin) > KEPT_SPAN_BYTES && narrow_gaps(&view))
            cvl_problem_set_view(&arrays->problem, array, &view);
    }
}

/* ---- Probes ---- */

/* The first two probes are opposite corners, and every second one after them lies at or near borders. */
static int64_t probe_position(int probe, int64_t n, uint64_t *random) {
    if (probe < 2)
        return probe ? n - 1 : 0;
    int64_t anywhere = (int64_t)(next_random(random) % (uint64_t)n), near = anywhere % 4 / 2 * (anywhere % 8);
    switch (probe % 2 ? next_random(random) >> 20 & 3 : 2) {
    case 0:
        return near;
    case 1:
        return n - 1 - near;
    default:
        return anywhere;
    }
}

/* The mean square of an output: a floor under the norm, since a few probes may all be small by chance. */
static double typical_square(const cvl_problem *p, bool gradient) {
    double terms = (double)(gradient ? p->batch : p->group_in);
    for (const cvl_axis *a = p->axis; a < p->axis + CVL_AXES; a++) {
        int64_t along = gradient ? a->out : a->taps;
        terms *= (double)(a->mode == CONVOLO_MODE_ZEROS ? cvl_min(along, a->n) : along);
    }
    return terms / 9;
}

/* As y holds it. */
static cvl_wide old_value(const cvl_problem *p) { return cvl_is_integer(p->y_storage) ? 1 : OLD_VALUE; }

static cvl_wide expected_output(const cvl_problem *p, void *const host[CVL_TRIAL_ARRAYS], const int64_t *index,
                                int64_t offset) {
    const cvl_epilogue *e = &p->epilogue;
    cvl_wide sum = cvl_reference_sum(p, host[CONVOLO_ARRAY_X], host[CONVOLO_ARRAY_W], index);
    cvl_wide bias = averages(p) ? 0 : cvl_load_wide(p->type, host[BIAS], index[1]);
    if (e->extras & CVL_SCALES_CHANNELS)
        sum *= cvl_load_wide(p->type, host[SCALE], index[1]);
    if (e->extras & CVL_ADDS_RESIDUAL)
        bias += cvl_load_stored(p->type, e->residual_storage, host[CONVOLO_ARRAY_RESIDUAL], offset);
    _Alignas(double) char element[16];
    cvl_wide value = cvl_reference_epilogue(e, sum, bias, old_value(p));
    if (!p->y_storage)
        return value;
    cvl_store_stored(p->type, p->y_storage, e->extras & CVL_TRUNCATES, element, 0, value);
    return cvl_load_stored(p->type, p->y_storage, element, 0);
}

static double squared(cvl_wide value) {
    return (double)(creall(value) * creall(value) + cimagl(value) * cimagl(value));
}

static void choose_probes(cvl_trial_arrays *arrays, void *const host[CVL_TRIAL_ARRAYS]) {
    const cvl_problem *p = &arrays->problem;
    bool gradient = p->operation == CONVOLO_WEIGHT_GRADIENT;
    cvl_view view = cvl_problem_view(p, gradient ? CONVOLO_ARRAY_W : CONVOLO_ARRAY_Y);
    double terms = gradient ? (double)p->batch * (double)cvl_outputs(p) : terms_of_output(p);
    int probes = (int)fmin(fmax(REFERENCE_TERMS / terms, FEWEST_PROBES), CVL_MAX_PROBES);
    uint64_t random = 1;
    for (int probe = 0; probe < probes; probe++) {
        int64_t index[CVL_MOST_VIEW_DIMS] = {0}, offset = 0;
        for (int d = 0; d < cvl_view_dims(&view); d++) {
            index[d] = probe_position(probe, view.n[d], &random);
            offset += index[d] * view.stride[d];
        }
        cvl_wide expected = gradient
                                ? cvl_reference_epilogue(&p->epilogue,
                                                         cvl_reference_weight_gradient(p, host[CONVOLO_ARRAY_X],
                                                                                       host[CONVOLO_ARRAY_Y], index),
                                                         0, OLD_VALUE)
                                : expected_output(p, host, index, offset);
        if (!isfinite(squared(expected)))
            continue;
        arrays->probe_offset[arrays->probes] = offset;
        arrays->expected[arrays->probes++] = expected;
        arrays->norm += squared(expected);
    }
    double range = cvl_is_integer(p->x_storage) ? INTEGER_RANGE : 1;
    arrays->norm = fmax(arrays->norm, probes * (averages(p) ? 1 : typical_square(p, gradient)) * range * range / 4);
}

static convolo_status copy(const cvl_trial_arrays *arrays, void *to, const void *from, size_t bytes) {
    if (arrays->owner->memory != CONVOLO_MEMORY_HOST)
        return arrays->owner->copy(to, from, bytes, NULL);
    memcpy(to, from, bytes);
    return CONVOLO_OK;
}

static size_t output_bytes(const cvl_trial_arrays *arrays) {
    return (size_t)cvl_stored_bytes(arrays->problem.type, arrays->problem.y_storage);
}

static void *probed_output(const cvl_trial_arrays *arrays, int probe) {
    return cvl_at(arrays->written, arrays->probe_offset[probe] * (int64_t)output_bytes(arrays));
}

convolo_status cvl_trial_arrays_reset(const cvl_trial_arrays *arrays) {
    const cvl_problem *p = &arrays->problem;
    _Alignas(double) char element[16];
    cvl_wide unwritten = cvl_is_integer(p->y_storage) ? INFINITY : NAN;
    cvl_store_stored(p->type, p->y_storage, false, element, 0,
                     cvl_reads_output(&p->epilogue) ? old_value(p) : unwritten);
    for (int probe = 0; probe < arrays->probes; probe++)
        CVL_TRY(copy(arrays, probed_output(arrays, probe), element, output_bytes(arrays)));
    return CONVOLO_OK;
}

/* A sum on the edge between two stored values may go to either. */
static double squared_miss(convolo_storage storage, long double got, long double expected) {
    long double miss = fabsl(got - expected) - (storage ? cvl_storage_step(storage, expected) : 0);
    return miss < 0 ? 0 : (double)(miss * miss);
}

convolo_status cvl_trial_arrays_error(const cvl_trial_arrays *arrays, double *error) {
    const cvl_problem *p = &arrays->problem;
    double squares = 0;
    for (int probe = 0; probe < arrays->probes; probe++) {
        _Alignas(double) char element[16];
        CVL_TRY(copy(arrays, element, probed_output(arrays, probe), output_bytes(arrays)));
        cvl_wide got = cvl_load_stored(p->type, p->y_storage, element, 0), expected = arrays->expected[probe];
        squares += squared_miss(p->y_storage, creall(got), creall(expected)) +
                   squared_miss(p->y_storage, cimagl(got), cimagl(expected));
    }
    *error = sqrt(squares / arrays->norm);
    return CONVOLO_OK;
}

/* ---- The arrays ---- */

/* Fills the arrays in host memory, where the reference reads them, and then moves them to their owner's. */
static convolo_status make_arrays(cvl_trial_arrays *arrays, void *staged[CVL_TRIAL_ARRAYS]) {
    const cvl_problem *p = &arrays->problem;
    size_t bytes[CVL_TRIAL_ARRAYS];
    bool adds_residual = p->epilogue.extras & CVL_ADDS_RESIDUAL;
    int64_t origin[CVL_TRIAL_ARRAYS];
    void *array[CVL_TRIAL_ARRAYS];
    bool on_host = arrays->owner->memory == CONVOLO_MEMORY_HOST;
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++) {
        cvl_view bias = {.n = {cvl_out_channels(p), 1, 1, 1, 1}, .stride = {1}};
        bool is_small = i >= BIAS || (i == CONVOLO_ARRAY_RESIDUAL && !adds_residual);
        cvl_view view = is_small ? bias : cvl_problem_view(p, (convolo_array)i);
        bytes[i] = span_bytes(p, i, &view, &origin[i]);
        arrays->block[i] = arrays->owner->allocate(bytes[i]);
        if (!arrays->block[i] || (!on_host && !(staged[i] = cvl_allocate(bytes[i]))))
            return CONVOLO_OUT_OF_MEMORY;
        array[i] = cvl_at(on_host ? arrays->block[i] : staged[i], origin[i]);
        fill_random(p, i, cvl_at(array[i], -origin[i]), bytes[i]);
    }
    choose_probes(arrays, array);
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++) {
        if (!on_host)
            CVL_TRY(copy(arrays, arrays->block[i], staged[i], bytes[i]));
        array[i] = cvl_at(arrays->block[i], origin[i]);
    }
    void *x = array[CONVOLO_ARRAY_X], *w = array[CONVOLO_ARRAY_W], *y = array[CONVOLO_ARRAY_Y];
    bool gradient = p->operation == CONVOLO_WEIGHT_GRADIENT;
    arrays->call = gradient ? (cvl_call){.x = x, .dy = y, .dw = w}
                            : (cvl_call){.x = x, .w = w, .bias = averages(p) ? NULL : array[BIAS], .y = y};
    arrays->call.scale = array[SCALE];
    arrays->call.residual = array[CONVOLO_ARRAY_RESIDUAL];
    arrays->written = gradient ? w : y;
    return CONVOLO_OK;
}

convolo_status cvl_trial_arrays_create(cvl_trial_arrays **arrays, const cvl_problem *problem,
                                       const cvl_backend *owner) {
    cvl_trial_arrays *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->owner = owner;
    adapt_problem(made, problem);
    void *staged[CVL_TRIAL_ARRAYS] = {NULL};
    convolo_status status = make_arrays(made, staged);
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++)
        cvl_free(staged[i]);
    if (status != CONVOLO_OK) {
        cvl_trial_arrays_destroy(made);
        return status;
    }
    *arrays = made;
    return CONVOLO_OK;
}

void cvl_trial_arrays_destroy(cvl_trial_arrays *arrays) {
    for (int i = 0; arrays && i < CVL_TRIAL_ARRAYS; i++)
        if (arrays->block[i])
            arrays->owner->free(arrays->block[i]);
    cvl_free(arrays);
}

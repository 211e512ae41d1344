/* Builds the arrays for measuring, and checks results against the wide reference. */
#include "tune/trial.h"

#include "core/memory.h"
#include "core/status.h"
#include "core/view.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#define BIAS 3
#define KEPT_SPAN_BYTES (64 << 20) /* a layout up to this size is timed as it is, gaps and all */
#define NARROW_GAP 48              /* elements: enough that rows neither merge nor share cache sets */
#define RANDOM_PERIOD 65521        /* a prime, so that no stride is likely to meet the same numbers again */
#define REFERENCE_TERMS 2e6        /* of all probes together: some tens of milliseconds */
#define FEWEST_PROBES 12
#define OLD_VALUE 0.25 /* of an output that beta reads */

static uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 16;
}

/* Uniform in [-1, 1). */
static void fill_random(convolo_type type, void *array, size_t bytes, uint64_t seed) {
    size_t size = cvl_real_bytes(type), count = (size_t)cvl_min((int64_t)(bytes / size), RANDOM_PERIOD);
    for (size_t i = 0; i < count; i++) {
        double value = (double)(int64_t)next_random(&seed) * 0x1p-47 - 1;
        if (cvl_is_double(type))
            ((double *)array)[i] = value;
        else
            ((float *)array)[i] = (float)value;
    }
    for (size_t done = count * size; done < bytes; done += count * size)
        memcpy(cvl_at(array, (int64_t)done), array, (size_t)cvl_min((int64_t)(count * size), (int64_t)(bytes - done)));
}

static size_t span_bytes(const cvl_view *view, convolo_type type, int64_t *origin_bytes) {
    int64_t lowest = 0, highest = 0;
    cvl_view_bounds(view, &lowest, &highest);
    *origin_bytes = -lowest * (int64_t)cvl_element_bytes(type);
    return cvl_bytes((double)(highest - lowest + 1), cvl_element_bytes(type));
}

/* Shortens each stride that leaves a vast gap. Signs, order, unit strides and broadcasts stay. */
static bool narrow_gaps(cvl_view *view) {
    bool done[CVL_VIEW_DIMS] = {false}, changed = false;
    int64_t extent = 1;
    for (int step = 0; step < CVL_VIEW_DIMS; step++) {
        int d = -1;
        for (int i = 0; i < CVL_VIEW_DIMS; i++)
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

static void adapt_problem(cvl_trial *trial, const cvl_problem *problem) {
    const cvl_epilogue *e = &problem->epilogue;
    trial->problem = *problem;
    trial->problem.epilogue = (cvl_epilogue){.alpha = {cvl_scales_sum(e) ? 0.75 : 1, e->alpha[1] != 0 ? 0.5 : 0},
                                             .beta = {cvl_reads_output(e) ? 0.5 : 0, e->beta[1] != 0 ? 0.25 : 0},
                                             .low = cvl_clamps(e) ? -1e30 : -INFINITY,
                                             .high = cvl_clamps(e) ? 1e30 : INFINITY};
    for (convolo_array array = CONVOLO_ARRAY_X; array <= CONVOLO_ARRAY_Y; array++) {
        cvl_view view = cvl_problem_view(problem, array);
        int64_t origin = 0;
        if (span_bytes(&view, problem->type, &origin) > KEPT_SPAN_BYTES && narrow_gaps(&view))
            cvl_problem_set_view(&trial->problem, array, &view);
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

static void choose_probes(cvl_trial *trial, void *const host[CVL_TRIAL_ARRAYS]) {
    const cvl_problem *p = &trial->problem;
    bool gradient = p->operation == CONVOLO_WEIGHT_GRADIENT;
    cvl_view view = cvl_problem_view(p, gradient ? CONVOLO_ARRAY_W : CONVOLO_ARRAY_Y);
    double terms = gradient ? (double)p->batch * (double)cvl_outputs(p) : (double)p->group_in * (double)cvl_taps(p);
    trial->probes = (int)fmin(fmax(REFERENCE_TERMS / terms, FEWEST_PROBES), CVL_MAX_PROBES);
    uint64_t random = 1;
    for (int probe = 0; probe < trial->probes; probe++) {
        int64_t index[CVL_VIEW_DIMS];
        for (int d = 0; d < CVL_VIEW_DIMS; d++) {
            index[d] = probe_position(probe, view.n[d], &random);
            trial->probe_offset[probe] += index[d] * view.stride[d];
        }
        cvl_wide sum = gradient ? cvl_reference_weight_gradient(p, host[CONVOLO_ARRAY_X], host[CONVOLO_ARRAY_Y], index)
                                : cvl_reference_sum(p, host[CONVOLO_ARRAY_X], host[CONVOLO_ARRAY_W], index);
        cvl_wide bias = gradient ? 0 : cvl_load_wide(p->type, host[BIAS], index[1]);
        trial->expected[probe] = cvl_reference_epilogue(&p->epilogue, sum, bias, OLD_VALUE);
        trial->norm += (double)creall(trial->expected[probe] * conjl(trial->expected[probe]));
    }
    trial->norm = fmax(trial->norm, trial->probes * typical_square(p, gradient) / 4);
}

static convolo_status copy(const cvl_trial *trial, void *to, const void *from, size_t bytes) {
    if (trial->owner->memory != CONVOLO_MEMORY_HOST)
        return trial->owner->copy(to, from, bytes, NULL);
    memcpy(to, from, bytes);
    return CONVOLO_OK;
}

static void *probed_output(const cvl_trial *trial, int probe) {
    return cvl_at(trial->written, trial->probe_offset[probe] * (int64_t)cvl_element_bytes(trial->problem.type));
}

convolo_status cvl_trial_reset(const cvl_trial *trial) {
    convolo_type type = trial->problem.type;
    _Alignas(double) char element[16];
    cvl_store_wide(type, element, 0, cvl_reads_output(&trial->problem.epilogue) ? OLD_VALUE : NAN);
    for (int probe = 0; probe < trial->probes; probe++)
        CVL_TRY(copy(trial, probed_output(trial, probe), element, cvl_element_bytes(type)));
    return CONVOLO_OK;
}

convolo_status cvl_trial_error(const cvl_trial *trial, double *error) {
    convolo_type type = trial->problem.type;
    double squares = 0;
    for (int probe = 0; probe < trial->probes; probe++) {
        _Alignas(double) char element[16];
        CVL_TRY(copy(trial, element, probed_output(trial, probe), cvl_element_bytes(type)));
        cvl_wide difference = cvl_load_wide(type, element, 0) - trial->expected[probe];
        squares += (double)(creall(difference) * creall(difference) + cimagl(difference) * cimagl(difference));
    }
    *error = sqrt(squares / trial->norm);
    return CONVOLO_OK;
}

/* ---- The arrays ---- */

/* Fills the arrays in host memory, where the reference reads them, and then moves them to their owner's. */
static convolo_status make_arrays(cvl_trial *trial, void *staged[CVL_TRIAL_ARRAYS]) {
    const cvl_problem *p = &trial->problem;
    size_t bytes[CVL_TRIAL_ARRAYS];
    int64_t origin[CVL_TRIAL_ARRAYS];
    void *array[CVL_TRIAL_ARRAYS];
    bool on_host = trial->owner->memory == CONVOLO_MEMORY_HOST;
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++) {
        cvl_view bias = {.n = {cvl_out_channels(p), 1, 1, 1, 1}, .stride = {1}};
        cvl_view view = i == BIAS ? bias : cvl_problem_view(p, (convolo_array)i);
        bytes[i] = span_bytes(&view, p->type, &origin[i]);
        trial->block[i] = trial->owner->allocate(bytes[i]);
        if (!trial->block[i] || (!on_host && !(staged[i] = cvl_allocate(bytes[i]))))
            return CONVOLO_OUT_OF_MEMORY;
        array[i] = cvl_at(on_host ? trial->block[i] : staged[i], origin[i]);
        fill_random(p->type, cvl_at(array[i], -origin[i]), bytes[i], (uint64_t)i + 1);
    }
    choose_probes(trial, array);
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++) {
        if (!on_host)
            CVL_TRY(copy(trial, trial->block[i], staged[i], bytes[i]));
        array[i] = cvl_at(trial->block[i], origin[i]);
    }
    void *x = array[CONVOLO_ARRAY_X], *w = array[CONVOLO_ARRAY_W], *y = array[CONVOLO_ARRAY_Y];
    bool gradient = p->operation == CONVOLO_WEIGHT_GRADIENT;
    trial->call =
        gradient ? (cvl_call){.x = x, .dy = y, .dw = w} : (cvl_call){.x = x, .w = w, .bias = array[BIAS], .y = y};
    trial->written = gradient ? w : y;
    return CONVOLO_OK;
}

convolo_status cvl_trial_create(cvl_trial **trial, const cvl_problem *problem, const cvl_backend *owner) {
    cvl_trial *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->owner = owner;
    adapt_problem(made, problem);
    void *staged[CVL_TRIAL_ARRAYS] = {NULL};
    convolo_status status = make_arrays(made, staged);
    for (int i = 0; i < CVL_TRIAL_ARRAYS; i++)
        cvl_free(staged[i]);
    if (status != CONVOLO_OK) {
        cvl_trial_destroy(made);
        return status;
    }
    *trial = made;
    return CONVOLO_OK;
}

void cvl_trial_destroy(cvl_trial *trial) {
    for (int i = 0; trial && i < CVL_TRIAL_ARRAYS; i++)
        if (trial->block[i])
            trial->owner->free(trial->block[i]);
    cvl_free(trial);
}

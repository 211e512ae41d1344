/* Rides on a dense instance: each pack tries to factor the weights, and each run takes the path that it found. */
#include "cpu/filter/separable.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/backend.h"
#include "cpu/lines/lines.h"

enum { WEIGHTS_AT = CVL_ALIGNMENT }; /* in the packed weights, after a bool that says whether they are factors */

#define TEST_STEPS 140 /* each weight is tested in wide precision */

typedef struct both_paths {
    cvl_instance *dense, *factored;
} both_paths;

/* With the factors as cvl_factor_kernel writes them, which are 1 on the earlier axes that have one tap. */
static cvl_problem factored_problem(const cvl_problem *dense) {
    cvl_problem p = *dense;
    for (int i = 0; i < CVL_AXES; i++) {
        cvl_axis *a = &p.axis[i];
        a->factor = a->taps > 1 || i == CVL_AXES - 1 ? CONVOLO_FACTOR_TAPS : CONVOLO_FACTOR_NONE;
        a->w_first = p.factor_weights;
        a->w_stride = 1;
        p.factor_weights += a->taps;
    }
    p.factor_stride = 1;
    p.w_out_stride = dense->w_out_stride ? p.factor_weights : 0;
    return p;
}

static int64_t kernel_count(const cvl_problem *p) { return p->w_out_stride ? cvl_out_channels(p) : 1; }

/* False unless every kernel factors. Where NaN is skipped, the factors must match tap by tap, since the faintest tap
   may be all that a window has. */
static bool factor_kernels(const cvl_instance *dense, const cvl_problem *factored, const void *w, void *factors) {
    const cvl_problem *p = &dense->problem;
    const int64_t size = (int64_t)cvl_element_bytes(p->type);
    for (int64_t o = 0; o < kernel_count(p); o++)
        if (!cvl_factor_kernel(p, cvl_at(w, o * p->w_out_stride * size), dense->constraints.direct_only || p->skips_nan,
                               cvl_at(factors, o * factored->w_out_stride * size)))
            return false;
    return true;
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const both_paths *paths = instance->state;
    void *factors = cvl_at(call->workspace, (int64_t)paths->factored->estimate.workspace_bytes);
    bool factors_found = *(bool *)call->packed =
        factor_kernels(paths->dense, &paths->factored->problem, call->w, factors);
    const cvl_instance *path = factors_found ? paths->factored : paths->dense;
    cvl_call inner = *call;
    inner.w = factors_found ? factors : call->w;
    inner.packed = cvl_at(call->packed, WEIGHTS_AT);
    return path->code->pack(path, &inner);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    const both_paths *paths = instance->state;
    const cvl_instance *path = *(const bool *)call->packed ? paths->factored : paths->dense;
    cvl_call inner = *call;
    inner.packed = cvl_at(call->packed, WEIGHTS_AT);
    return path->code->run(path, &inner);
}

static uint64_t packed_layout(const cvl_instance *instance) {
    const both_paths *paths = instance->state;
    const uint64_t dense = cvl_packed_layout(paths->dense), factored = cvl_packed_layout(paths->factored);
    return dense && factored
               ? CVL_DIGEST(dense, factored, instance->constraints.direct_only, instance->problem.skips_nan)
               : 0;
}

static void destroy(void *state) {
    both_paths *paths = state;
    cvl_instance_destroy(paths->dense);
    cvl_instance_destroy(paths->factored);
    cvl_free(paths);
}

static const cvl_algorithm either_path = {.pack = pack, .packed_layout = packed_layout, .run = run, .destroy = destroy};

bool cvl_has_separable_path(const cvl_instance *instance) { return instance->code == &either_path; }

const char *cvl_packed_algorithm(const cvl_instance *instance, const void *packed) {
    bool is_factored = cvl_has_separable_path(instance) && packed && *(const bool *)packed;
    return is_factored ? cvl_direct_separable.name : instance->choice.algorithm->name;
}

static size_t larger(size_t a, size_t b) { return a > b ? a : b; }

/* The dense estimate, with room for either path. */
static cvl_estimate with_both(const cvl_instance *dense, const cvl_problem *factored, const cvl_estimate *its) {
    cvl_estimate both = dense->estimate;
    size_t factors =
        cvl_bytes((double)kernel_count(factored) * (double)factored->factor_weights, cvl_element_bytes(factored->type));
    both.workspace_bytes = larger(both.workspace_bytes, its->workspace_bytes + factors);
    both.packed_bytes = WEIGHTS_AT + larger(both.packed_bytes, its->packed_bytes);
    return both;
}

/* Rounded factors would spoil exact sums, and those in order. */
static bool might_factor(const cvl_instance *dense) {
    const cvl_problem *p = &dense->problem;
    int filtered_axes = (p->axis[0].taps > 1) + (p->axis[1].taps > 1) + (p->axis[2].taps > 1);
    return p->operation == CONVOLO_FORWARD && dense->choice.backend->device == CONVOLO_DEVICE_CPU &&
           filtered_axes >= 2 && !(cvl_needs(p) & ~(unsigned)(CVL_NEEDS_GATHER | CVL_NEEDS_FINISH | CVL_NEEDS_MASK));
}

static bool choose(const cvl_instance *dense, const cvl_problem *factored, bool insist, cvl_choice *best) {
    const cvl_constraints *constraints = &dense->constraints;
    double to_beat = insist ? __builtin_inf() : cvl_estimated_call_ns(&dense->estimate, constraints);
    cvl_offers list = {0};
    (void)cvl_list_offers(&cvl_cpu_backend, &cvl_direct_separable, factored, constraints, &list);
    for (int i = 0; i < list.count; i++) {
        cvl_choice choice = {&cvl_cpu_backend, &cvl_direct_separable, list.parameters[i], dense->choice.threads};
        cvl_estimate estimate = cvl_estimate_choice(factored, constraints, &choice),
                     both = with_both(dense, factored, &estimate);
        estimate.pack.of[CVL_LOOP_STEPS] += TEST_STEPS * (double)kernel_count(factored) * (double)cvl_taps(factored);
        if (cvl_estimated_call_ns(&estimate, constraints) < to_beat && cvl_estimate_fits(&both, constraints)) {
            to_beat = cvl_estimated_call_ns(&estimate, constraints);
            *best = choice;
        }
    }
    return best->algorithm;
}

convolo_status cvl_add_separable_path(cvl_instance **instance, bool insist) {
    cvl_instance *dense = *instance, *factored;
    if (!might_factor(dense))
        return CONVOLO_OK;
    const cvl_problem problem = factored_problem(&dense->problem);
    cvl_choice choice = {0};
    if (!choose(dense, &problem, insist, &choice))
        return CONVOLO_OK;
    CVL_TRY(cvl_instance_create(&factored, &problem, &dense->constraints, &choice));
    cvl_instance *both = cvl_allocate(sizeof *both);
    both_paths *paths = both ? cvl_allocate(sizeof *paths) : NULL;
    if (!paths) {
        cvl_free(both);
        cvl_instance_destroy(factored);
        return CONVOLO_OUT_OF_MEMORY;
    }
    *paths = (both_paths){dense, factored};
    *both = *dense;
    both->estimate = with_both(dense, &problem, &factored->estimate);
    both->code = &either_path;
    both->state = paths;
    *instance = both;
    return CONVOLO_OK;
}

/* Tests whether a kernel is an outer product, and finds its factors: the lines through its largest weight. */
#include "core/reference.h"
#include "cpu/filter/separable.h"

#include <complex.h>
#include <float.h>
#include <math.h>

/* A product of rounded factors misses a rounded weight by a few epsilons. This is a tenth of the error bound. */
#define EPSILONS 8
/* A squared minor, beside its entries, that no rounding explains. */
#define CLEARLY_NOT_ZERO 1e-6L

static long double norm(cvl_wide value) { return creall(value) * creall(value) + cimagl(value) * cimagl(value); }

static int64_t offset_of(const cvl_problem *problem, const int64_t tap[CVL_AXES]) {
    return tap[0] * problem->axis[0].w_stride + tap[1] * problem->axis[1].w_stride + tap[2] * problem->axis[2].w_stride;
}

static bool next_tap(const cvl_problem *problem, int64_t tap[CVL_AXES]) {
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        if (++tap[a] < problem->axis[a].taps)
            return true;
        tap[a] = 0;
    }
    return false;
}

/* Every 2x2 minor of an outer product is zero. The middle one turns most other kernels away at once, which matters to
   plans: they pack at every call. */
static bool middle_might_factor(const cvl_problem *problem, const void *w) {
    const cvl_axis *axis = problem->axis;
    int64_t middle[CVL_AXES] = {(axis[0].taps - 1) / 2, (axis[1].taps - 1) / 2, (axis[2].taps - 1) / 2};
    const cvl_axis *down = &axis[axis[0].taps > 1 ? 0 : 1], *along = &axis[axis[2].taps > 1 ? 2 : 1];
    cvl_wide corner[4];
    long double size = 0;
    for (int i = 0; i < 4; i++) {
        corner[i] = cvl_load_wide(problem->type, w,
                                  offset_of(problem, middle) + i / 2 * down->w_stride + i % 2 * along->w_stride);
        size += norm(corner[i]);
    }
    return norm(corner[0] * corner[3] - corner[1] * corner[2]) <= CLEARLY_NOT_ZERO * size * size;
}

/* Returns the kernel's squared norm. */
static long double find_largest(const cvl_problem *problem, const void *w, int64_t largest[CVL_AXES]) {
    long double total = 0, most = -1;
    int64_t tap[CVL_AXES] = {0};
    do {
        long double size = norm(cvl_load_wide(problem->type, w, offset_of(problem, tap)));
        total += size;
        for (int a = 0; size > most && a < CVL_AXES; a++)
            largest[a] = tap[a];
        most = size > most ? size : most;
    } while (next_tap(problem, tap));
    return total;
}

/* The factors that are applied first have a gain of at most 1, so that they cannot overflow where the dense sum would
   not. The last one makes up for that. */
static void write_factors(const cvl_problem *problem, const void *w, const int64_t largest[CVL_AXES], void *factors) {
    convolo_type type = problem->type;
    int64_t center = offset_of(problem, largest), written = 0;
    cvl_wide pivot = cvl_load_wide(type, w, center);
    long double owed = 1;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        int64_t first = center - largest[a] * axis->w_stride;
        cvl_wide scale = owed;
        if (a < CVL_AXES - 1) {
            long double gain = 0;
            for (int64_t k = 0; k < axis->taps; k++)
                gain += sqrtl(norm(cvl_load_wide(type, w, first + k * axis->w_stride)) / norm(pivot));
            gain = gain > 1 ? ldexpl(2, ilogbl(gain)) : 1;
            scale = conjl(pivot) / norm(pivot) / gain;
            owed *= gain;
        }
        for (int64_t k = 0; k < axis->taps; k++)
            cvl_store_wide(type, factors, written++, scale * cvl_load_wide(type, w, first + k * axis->w_stride));
    }
}

bool cvl_factor_kernel(const cvl_problem *problem, const void *w, bool tap_by_tap, void *factors) {
    if (!middle_might_factor(problem, w))
        return false;
    convolo_type type = problem->type;
    int64_t largest[CVL_AXES] = {0}, tap[CVL_AXES] = {0};
    long double total = find_largest(problem, w, largest), missed = 0, size = 0, missed_size = 0;
    if (!(total > 0 && total < INFINITY))
        return false;
    write_factors(problem, w, largest, factors);

    long double allowed = EPSILONS * (cvl_is_double(type) ? DBL_EPSILON : FLT_EPSILON);
    allowed *= allowed;
    int64_t second = problem->axis[0].taps, third = second + problem->axis[1].taps;
    do {
        cvl_wide weight = cvl_load_wide(type, w, offset_of(problem, tap));
        cvl_wide product = cvl_load_wide(type, factors, tap[0]) * cvl_load_wide(type, factors, second + tap[1]) *
                           cvl_load_wide(type, factors, third + tap[2]);
        long double miss = norm(product - weight);
        missed += miss;
        size += sqrtl(norm(weight));
        missed_size += sqrtl(miss);
        if (!(missed <= allowed * total) || (tap_by_tap && miss > allowed * norm(weight)))
            return false;
    } while (next_tap(problem, tap));
    /* Many small misses could add up in one window. */
    return missed_size <= cvl_window_tolerance(type) / 10 * size;
}

/* Works out from the weights how far below its block's top a window may lie. */
#include "core/memory.h"
#include "cpu/guard/guard.h"
#include "cpu/plain.h"

#include <math.h>

/* An output's round-off, in unit round-offs of the top. These are the largest errors measured on data that is as loud
   as its top everywhere: random signs, constants and waves, alike in all channels or not. */
#define SUM_ERROR 10. /* times the kernel's sum of magnitudes: data that matches the kernel */
#define NORM_ERROR 6. /* times its norm: errors that add up at random */
/* Winograd's tiles err more, in units of their magnification: times the norm; or, where the input channels have alike
   weights and so round alike, times the norm of their sum, beyond what chance gives it. */
#define WINOGRAD_NORM_ERROR 12.
#define WINOGRAD_ALIKE_ERROR 22.
#define ALIKE_BY_CHANCE 1.2
/* A floor above this share of the norm would add to the whole array's error on random data. */
#define HARMLESS_FLOOR_IN_TOLERANCES 10

/* Powers of two, for each precision. */
typedef struct limits {
    double round_off, largest;
    double smallest_sum;    /* of a kernel whose spectrum stays clear of underflow, for each sample of the transform */
    double smallest_result; /* likewise for the products */
    double harmless_top;    /* below which a lost spectrum errs by less than the promise's absolute part, likewise */
} limits;

static const limits single = {0x1p-24, 0x1p96, 0x1p-110, 0x1p-70, 0x1p49};
static const limits twice = {0x1p-53, 0x1p992, 0x1p-1000, 0x1p-930, 0x1p77};

static double error_of(const cvl_guard_shape *shape, cvl_weight_sizes w) {
    double magnified =
        fmax(WINOGRAD_NORM_ERROR * w.norm, WINOGRAD_ALIKE_ERROR * (w.merged_norm - ALIKE_BY_CHANCE * w.norm));
    return fmax(SUM_ERROR * w.sum + NORM_ERROR * w.norm, shape->magnification * magnified);
}

void cvl_guard_pack(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call) {
    cvl_guard_weights *packed = call->packed;
    void *plain = cvl_at(packed, (int64_t)guard->plain_at);
    cvl_pack_plain_weights(problem, call->w, plain);
    const limits *l = cvl_is_double(problem->type) ? &twice : &single;
    bool is_real = !cvl_is_complex(problem->type), any_faint = false;
    int64_t channel_reals = cvl_taps(problem) * (is_real ? 1 : 2), reals = problem->group_in * channel_reals;
    double samples = guard->shape.samples, faint = l->smallest_sum * samples, gain = 0;
    *packed = (cvl_guard_weights){.mixed_floor = 1, .positive = is_real};
    for (int64_t o = 0; o < cvl_out_channels(problem); o++) {
        const void *kernel = cvl_at(plain, o * reals * (int64_t)cvl_real_bytes(problem->type));
        cvl_weight_sizes w = guard->bands->weigh(kernel, problem->group_in, channel_reals);
        packed->floors[o] = 0;
        packed->positive &= w.least > 0;
        /* Transforms get zeros right, and keep a non-finite weight to its own channel. */
        if (w.sum == 0 || (!isfinite(w.sum) && !cvl_all_finite(problem->type, kernel, reals)))
            continue;
        gain = fmax(gain, w.sum);
        any_faint |= w.sum < faint;
        if (w.sum < faint)
            continue;
        double error = l->round_off * error_of(&guard->shape, w);
        bool lifts = is_real && w.least >= 0;
        if (lifts) {
            packed->lifts = true;
            packed->floors[o] = error;
            packed->mixed_floor =
                fmin(packed->mixed_floor, HARMLESS_FLOOR_IN_TOLERANCES * cvl_tolerance(problem->type) * w.norm / error);
        }
        /* Lifting may add as much again. A complex number may be smaller than its parts' sum, and larger than each. */
        packed->share =
            fmax(packed->share, (lifts || !is_real ? 2 : 1) * error / w.sum / cvl_window_tolerance(problem->type));
    }
    packed->share = fmin(fmax(packed->share, 0x1p-20), 0.5);
    gain = gain > 0 ? gain : 1;
    packed->plain_above = gain < faint || gain > l->largest ? 0 : any_faint ? l->harmless_top / samples : INFINITY;
    packed->lowest = l->smallest_result / fmin(gain, 1);
    packed->highest = fmin(l->largest / samples / fmax(gain, 1), packed->plain_above);
    packed->exponent = -ilogb(gain) / 2;
}

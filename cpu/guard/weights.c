/* Works out from the weights how far below its block's top a window may lie. */
#include "core/memory.h"
#include "core/round_off.h"
#include "cpu/guard/guard.h"
#include "cpu/plain.h"

#include <math.h>

void cvl_guard_pack(const cvl_guard *guard, const cvl_problem *problem, const cvl_call *call) {
    cvl_guard_weights *packed = call->packed;
    void *plain = cvl_at(packed, (int64_t)guard->plain_at);
    cvl_pack_plain_weights(problem, call->w, plain);
    const cvl_range_limits limits = cvl_range_limits_of(cvl_is_double(problem->type)), *l = &limits;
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
        double error = l->round_off * cvl_transform_error(guard->shape.magnification, w.sum, w.norm, w.merged_norm);
        bool lifts = is_real && w.least >= 0;
        if (lifts) {
            packed->lifts = true;
            packed->floors[o] = error;
            packed->mixed_floor = fmin(packed->mixed_floor, CVL_HARMLESS_FLOOR_IN_TOLERANCES *
                                                                cvl_tolerance(problem->type) * w.norm / error);
        }
        /* The error counts double in two cases: lifting may add as much again, and the guard sees a complex number's
           parts, not its magnitude. */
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

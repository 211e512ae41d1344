/* Finds the phases of an upsampled problem, and lowers it to one forward problem for each. */
#include "core/phases.h"

#include "core/status.h"

/* By Euclid's algorithm. The two have no common divisor. */
static int64_t inverse_modulo(int64_t value, int64_t modulus) {
    int64_t remainder[2] = {modulus, value % modulus}, multiple[2] = {0, 1};
    for (int i = 0; remainder[!i] != 0; i = !i) {
        multiple[i] -= remainder[i] / remainder[!i] * multiple[!i];
        remainder[i] %= remainder[!i];
    }
    return cvl_modulo(multiple[remainder[0] == 0], modulus);
}

cvl_phases cvl_phases_of(const cvl_axis *a) {
    int64_t up = a->stuffing + 1, with_stride = cvl_gcd(up, a->stride), with_dilation = cvl_gcd(up, a->dilation);
    cvl_phases phases = {up / with_stride, a->stride / with_stride, up / with_dilation, a->dilation / with_dilation, 0};
    phases.inverse = inverse_modulo(phases.sample_step, phases.tap_step);
    return phases;
}

cvl_terms cvl_terms_of(const cvl_axis *a, const cvl_phases *phases, int64_t output) {
    int64_t up = a->stuffing + 1, start = output * a->stride - a->before, gap = cvl_modulo(-start, up);
    int64_t unit = up / phases->tap_step;
    int64_t tap = (int64_t)((__int128)(gap / unit) * phases->inverse % phases->tap_step);
    if (gap % unit != 0 || tap >= a->taps)
        return (cvl_terms){0, (start + gap) / up, 0};
    return (cvl_terms){tap, (start + tap * a->dilation) / up, cvl_ceil_div(a->taps - tap, phases->tap_step)};
}

double cvl_phase_count(const cvl_problem *p) {
    double count = 1;
    for (int i = 0; i < cvl_axis_count(p); i++)
        count *= (double)cvl_min(cvl_phases_of(cvl_axis_at(p, i)).period, cvl_axis_at(p, i)->out);
    return count;
}

static void narrow_to_phase(cvl_axis *a, const cvl_phases *phases, int64_t first_output, const cvl_terms *terms) {
    a->out = cvl_ceil_div(a->out - first_output, phases->period);
    a->taps = terms->count;
    a->stride = phases->advance;
    a->dilation = phases->sample_step;
    a->before = -terms->sample;
    a->y_stride *= a->out > 1 ? phases->period : 1;
    a->w_stride *= a->taps > 1 ? phases->tap_step : 1;
    a->stuffing = 0;
}

cvl_problem cvl_largest_phase(const cvl_problem *p) {
    cvl_problem phase = *p;
    for (int i = 0; i < cvl_axis_count(p); i++) {
        cvl_axis *a = cvl_edit_axis(&phase, i);
        const cvl_phases phases = cvl_phases_of(a);
        narrow_to_phase(a, &phases, 0,
                        &(cvl_terms){0, -a->before / (a->stuffing + 1), cvl_ceil_div(a->taps, phases.tap_step)});
    }
    cvl_problem_normalize(&phase);
    return phase;
}

/* Splits the step along this axis and the later ones. */
static convolo_status add_phases(const cvl_step *whole, int axis, cvl_lowering *l) { // NOLINT(misc-no-recursion)
    if (axis == cvl_axis_count(&whole->problem))
        return cvl_add_step(l, whole);
    const cvl_axis *a = cvl_axis_at(&whole->problem, axis);
    const cvl_phases phases = cvl_phases_of(a);
    for (int64_t first = 0; first < cvl_min(phases.period, a->out); first++) {
        const cvl_terms terms = cvl_terms_of(a, &phases, first);
        cvl_step step = *whole;
        cvl_axis *phase = cvl_edit_axis(&step.problem, axis);
        narrow_to_phase(phase, &phases, first, &terms);
        *(a->factor ? &phase->w_first : &step.weights.offset) += terms.tap * a->w_stride;
        step.output.offset += first * a->y_stride;
        CVL_TRY(terms.count > 0 ? add_phases(&step, axis + 1, l) : cvl_add_silence(l, &step));
    }
    return CONVOLO_OK;
}

convolo_status cvl_lower_to_phases(const cvl_step *whole, cvl_lowering *lowering) {
    if (cvl_phase_count(&whole->problem) > CVL_MAX_STEPS)
        return cvl_fail(CONVOLO_UNSUPPORTED, "upsampling splits this problem into more than %d phases", CVL_MAX_STEPS);
    return add_phases(whole, 0, lowering);
}

/* Data as instruments give it, and the judge of each output beside its own window. */
#include "tests/support/hard_data.h"

#include "core/border.h"
#include "core/view.h"
#include "tests/support/test.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>

typedef enum flaw { OUTLIERS, ZEROS, FILL, SOURCES, FADE, SCRAMBLED, NON_FINITE_POINTS, NON_FINITE_REGION, FLAWS } flaw;

static long double largest_of(convolo_type type) { return cvl_is_double(type) ? DBL_MAX : FLT_MAX; }
static long double size_of(cvl_wide value) { return cimagl(value) == 0 ? fabsl(creall(value)) : cabsl(value); }

/* Often moderate, and otherwise anywhere in the type's range. */
static long double any_size(convolo_type type, test_random *random) {
    int most = test_chance(random, 50) ? 40 : cvl_is_double(type) ? 1022 : 126;
    return ldexpl(1 + test_uniform(random) / 4, (int)test_between(random, -most, most));
}

static void add_flaw(const test_array *x, flaw kind, test_random *random) {
    static const double non_finite[] = {NAN, NAN, INFINITY, -INFINITY};
    int64_t count = cvl_view_elements(&x->view), index[CVL_VIEW_DIMS], low[CVL_VIEW_DIMS], high[CVL_VIEW_DIMS];
    for (int d = 0; d < CVL_VIEW_DIMS; d++) {
        bool whole = test_chance(random, d < 2 ? 75 : 25);
        low[d] = whole ? 0 : test_between(random, 0, x->view.n[d] / 2);
        high[d] = whole ? x->view.n[d] : test_between(random, low[d], x->view.n[d]);
    }
    long double size = any_size(x->type, random), special = non_finite[test_between(random, 0, 3)];
    int64_t rarity = 1 + count / test_between(random, 1, test_chance(random, 50) ? 4 : 200);
    int64_t along = test_between(random, 1, CVL_VIEW_DIMS - 1);
    along = x->view.n[along] > 1 ? along : CVL_VIEW_DIMS - 1;
    for (int64_t i = 0; i < count; i++) {
        test_offset(&x->view, i, index);
        bool inside = true, rare = test_between(random, 1, rarity) == 1;
        for (int d = 0; d < CVL_VIEW_DIMS; d++)
            inside = inside && index[d] >= low[d] && index[d] <= high[d];
        cvl_wide value = test_get(x, i);
        if ((kind == OUTLIERS && rare) || (kind == FILL && inside))
            value = size;
        else if ((kind == ZEROS && inside) || (kind == SOURCES && !rare))
            value = 0;
        else if (kind == FADE || kind == SCRAMBLED)
            value *= pow((double)fminl(size, 1 / size),
                         kind == FADE ? (double)index[along] / (double)x->view.n[along] : fabs(test_uniform(random)));
        else if ((kind == NON_FINITE_POINTS && rare) || (kind == NON_FINITE_REGION && inside))
            value = kind == NON_FINITE_POINTS ? non_finite[test_between(random, 0, 3)] : special;
        test_set(x, i, value);
    }
}

static void take_magnitudes(const test_array *array) {
    for (int64_t i = 0, count = cvl_view_elements(&array->view); i < count; i++)
        test_set(array, i, size_of(test_get(array, i)));
}

void test_draw_hard_data(const test_array *x, const test_array *w, test_random *random) {
    test_array_randomize(x, random);
    test_array_randomize(w, random);
    int64_t weights = cvl_view_elements(&w->view), terms = weights / cvl_min(w->view.n[0], w->view.n[1]);
    bool sparse = test_chance(random, 25);
    for (int64_t i = 0; i < weights; i++)
        test_set(w, i, sparse && !test_chance(random, 10) ? 0 : test_uniform(random) / (double)(4 * terms));
    for (int64_t i = 0; i < weights && cvl_is_complex(w->type) && !sparse; i++)
        test_set(w, i, creall(test_get(w, i)) + I * test_uniform(random) / (double)(4 * terms));
    if (test_chance(random, 35)) {
        take_magnitudes(w);
        if (test_chance(random, 80))
            take_magnitudes(x);
    }
    for (int64_t flaws = test_between(random, 1, 3); flaws > 0; flaws--)
        add_flaw(x, (flaw)test_between(random, 0, FLAWS - 1), random);
}

static void add_term(test_window *window, cvl_wide weight, cvl_wide sample) {
    window->has_nan |= isnan(creall(sample));
    window->non_finite |= !isfinite(creall(sample)) || !isfinite(cimagl(sample));
    if (window->non_finite) /* long double arithmetic on them is very slow */
        return;
    window->non_negative &= creall(sample) >= 0;
    window->sum += cimagl(weight) == 0 ? creall(weight) * sample : weight * sample;
    long double size = fabsl(creall(sample)) > fabsl(cimagl(sample)) ? fabsl(creall(sample)) : fabsl(cimagl(sample));
    window->top = size > window->top ? size : window->top;
}

static int64_t sample_under(const cvl_axis *a, int64_t output, int64_t tap) {
    return cvl_border_index(a->mode, output * a->stride + tap * a->dilation - a->before, a->n);
}

/* Adds the terms of one weight; `tap` is its index in w. */
static void add_tap(const cvl_problem *p, const int64_t tap[CVL_VIEW_DIMS], cvl_wide weight, const void *input,
                    test_window *windows) {
    bool forward = p->operation == CONVOLO_FORWARD;
    const cvl_view views[2] = {cvl_problem_view(p, CONVOLO_ARRAY_X), cvl_problem_view(p, CONVOLO_ARRAY_Y)};
    const cvl_view *from = &views[!forward], to = cvl_view_dense(&views[forward]);
    const long double size = size_of(weight);
    const cvl_axis *last = &p->axis[CVL_AXES - 1];
    for (int64_t row = 0; row < p->batch * p->axis[0].out * p->axis[1].out; row++) {
        int64_t rest = row, index[2][CVL_VIEW_DIMS] = {{0, tap[0] / p->group_out * p->group_in + tap[1]}, {0, tap[0]}};
        for (int a = 1; a >= 0; a--) {
            index[1][2 + a] = cvl_next_digit(&rest, p->axis[a].out);
            index[0][2 + a] = sample_under(&p->axis[a], index[1][2 + a], tap[2 + a]);
        }
        index[0][0] = index[1][0] = rest;
        int64_t read = 0, written = 0;
        for (int d = 0; d < CVL_VIEW_DIMS - 1; d++) {
            read += index[!forward][d] * from->stride[d];
            written += index[forward][d] * to.stride[d];
        }
        for (int64_t k = 0; k < last->out && index[0][2] != CVL_OUTSIDE && index[0][3] != CVL_OUTSIDE; k++) {
            const int64_t column[2] = {sample_under(last, k, tap[CVL_VIEW_DIMS - 1]), k};
            if (column[0] == CVL_OUTSIDE)
                continue;
            test_window *window = &windows[written + column[forward]];
            if (!forward)
                window->weight += size;
            add_term(window, weight,
                     cvl_load_wide(p->type, input, read + column[!forward] * from->stride[CVL_VIEW_DIMS - 1]));
        }
    }
}

/* Of a dense kernel, or of the product of its factors. */
static cvl_wide weight_at(const cvl_problem *p, const void *w, const int64_t tap[CVL_VIEW_DIMS], int64_t offset) {
    if (!cvl_is_separable(p))
        return cvl_load_wide(p->type, w, offset);
    cvl_wide product = 1;
    for (int a = 0; a < CVL_AXES; a++)
        if (p->axis[a].factor)
            product *= cvl_load_wide(p->type, w,
                                     tap[0] * p->w_out_stride + tap[1] * p->w_in_stride +
                                         cvl_factor_offset(p, &p->axis[a], tap[2 + a]));
    return product;
}

test_window *test_list_windows(const cvl_problem *p, const void *input, const void *w) {
    bool forward = p->operation == CONVOLO_FORWARD;
    const cvl_view output = cvl_problem_view(p, forward ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_X);
    cvl_view weights = cvl_problem_view(p, CONVOLO_ARRAY_W);
    for (int a = 0; a < CVL_AXES; a++)
        weights.n[2 + a] = p->axis[a].taps;
    int64_t count = cvl_view_elements(&output), channels = output.n[1], tap[CVL_VIEW_DIMS];
    test_window *windows = calloc((size_t)count, sizeof *windows), *kernels = calloc((size_t)channels, sizeof *kernels);
    if (!windows || !kernels)
        fail_with("out of memory");
    for (int64_t i = 0; i < count; i++)
        windows[i].non_negative = !cvl_is_complex(p->type);
    for (int64_t c = 0; c < channels; c++)
        kernels[c].non_negative = true;
    for (int64_t i = 0; i < cvl_view_elements(&weights); i++) {
        cvl_wide weight = weight_at(p, w, tap, test_offset(&weights, i, tap));
        test_window *kernel = &kernels[forward ? tap[0] : tap[0] / p->group_out * p->group_in + tap[1]];
        kernel->weight += size_of(weight);
        kernel->non_negative &= creall(weight) >= 0;
        add_tap(p, tap, p->conjugate == forward ? conjl(weight) : weight, input, windows);
    }
    /* A sample onto which a border folds may meet a weight several times. */
    for (int64_t i = 0; i < count; i++) {
        const test_window *kernel = &kernels[i / (count / p->batch / channels) % channels];
        windows[i].weight = forward ? kernel->weight : fmaxl(windows[i].weight, kernel->weight);
        windows[i].non_negative &= kernel->non_negative;
    }
    free(kernels);
    return windows;
}

const char *test_judge_window(const cvl_problem *p, const test_window *window, cvl_wide bias, cvl_wide old,
                              cvl_wide got) {
    static char verdict[160];
    const cvl_epilogue *e = &p->epilogue;
    bool finite = isfinite(creall(got)) && isfinite(cimagl(got));
    if (window->non_finite)
        return finite && (window->has_nan || !cvl_clamps(e)) ? "is finite, though its window is not" : NULL;
    long double scale = window->weight * window->top, alpha = hypot(e->alpha[0], e->alpha[1]);
    if (scale * fmaxl(alpha, 1) > largest_of(p->type) / 2)
        return NULL;
    if (!finite)
        return "is not finite, though its window is";
    if (window->non_negative && creall(got) < 0 && bias == 0 && cvl_adds_only_bias(e))
        return "is a negative sum of non-negative terms";
    long double rest = size_of(bias) + (cvl_reads_output(e) ? 2 * size_of(old) : 0);
    long double underflow = window->top == 0 ? 0 : cvl_is_double(p->type) ? 1e-300 : 1e-30;
    long double allowed =
        alpha * (cvl_window_tolerance(p->type) * scale + underflow) + cvl_tolerance(p->type) / 10 * rest;
    cvl_wide wanted = cvl_reference_epilogue(e, window->sum, bias, old);
    if (size_of(got - wanted) <= allowed)
        return NULL;
    (void)snprintf(verdict, sizeof verdict, "is %Lg, not %Lg within %Lg", creall(got), creall(wanted), allowed);
    return verdict;
}

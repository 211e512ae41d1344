/* Holds a stated problem with storage types, factors, missing values or a whole epilogue to the reference. */
#include "tests/support/stored.h"

#include "core/view.h"
#include "tests/support/random_problem.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

enum { X, W, Y, RESIDUAL, BIAS, SCALE, ARRAYS };

typedef struct array {
    convolo_type type;
    convolo_storage storage;
    cvl_view view;
    char *memory, *data;
    size_t bytes;
    double largest;
} array;

static int64_t offset_of(const array *a, int64_t i, int64_t index[CVL_MOST_VIEW_DIMS]) {
    return test_offset(&a->view, i, index);
}

static cvl_wide get(const array *a, int64_t i) {
    return cvl_load_stored(a->type, a->storage, a->data, offset_of(a, i, (int64_t[CVL_MOST_VIEW_DIMS]){0}));
}

static void set(const array *a, int64_t i, cvl_wide value) {
    cvl_store_stored(a->type, a->storage, false, a->data, offset_of(a, i, (int64_t[CVL_MOST_VIEW_DIMS]){0}), value);
}

static array create(convolo_type type, convolo_storage storage, cvl_view view) {
    int64_t lowest, highest, size = cvl_stored_bytes(type, storage);
    cvl_view_bounds(&view, &lowest, &highest);
    array a = {type, storage, view, .bytes = (size_t)((highest - lowest + 1) * size)};
    a.memory = aligned_alloc(8, (a.bytes + 7) / 8 * 8);
    assert_non_null(a.memory);
    memset(a.memory, 0xFF, a.bytes);
    a.data = a.memory - lowest * size;
    return a;
}

static void randomize(array *a, bool whole, test_random *random) {
    double range = cvl_is_integer(a->storage) || whole ? 300 : 1;
    for (int64_t i = 0; i < cvl_view_elements(&a->view); i++) {
        double real = test_uniform(random) * range, imaginary = test_uniform(random) * range;
        set(a, i, whole ? rint(real) : real + imaginary * I);
    }
    a->largest = range * 1.5;
}

/* An output's weights, or each of its factors, are the same read backward; or they are negated. */
static void mirror(const convolo_problem *s, const array *w, int sign) {
    int64_t each = cvl_view_elements(&w->view) / (w->view.n[0] * w->view.n[1]);
    for (int64_t first = 0; first < cvl_view_elements(&w->view);)
        for (int a = 0; a < (s->separable ? s->rank : 1); a++) {
            int64_t count = s->separable ? cvl_factor_length(s->axis[a].factor, s->axis[a].taps) : each;
            for (int64_t k = 0; k < count / 2; k++)
                set(w, first + count - 1 - k, get(w, first + k) * sign);
            if (sign < 0 && count % 2 == 1 && count > 1)
                set(w, first + count / 2, 0);
            first += count;
        }
}

/* Sets `largest` to a bound on sum |w|. */
static void draw_weights(const convolo_problem *s, array *w, test_weights kind, test_random *random) {
    double terms = (double)s->in_channels / (double)s->groups, factors = 0;
    for (int a = 0; a < s->rank; a++) {
        terms *= (double)s->axis[a].taps;
        factors += s->axis[a].factor != CONVOLO_FACTOR_NONE;
    }
    factors = fmax(factors, 1);
    bool whole = s->flags & CONVOLO_EXACT, averages = kind == TEST_AVERAGE || kind == TEST_SYMMETRIC_AVERAGE;
    double size = whole ? floor(pow(1000, 1 / factors)) : pow(terms, (averages ? -1 : -0.5) / factors);
    for (int64_t i = 0; i < cvl_view_elements(&w->view); i++) {
        double real = (test_uniform(random) + averages * 1.1) * size, imaginary = test_uniform(random) * size;
        set(w, i, whole ? rint(real) : real + imaginary * I);
    }
    if (kind >= TEST_SYMMETRIC_AVERAGE)
        mirror(s, w, kind == TEST_ANTISYMMETRIC ? -1 : 1);
    w->largest = terms * pow(size * (averages ? 1.5 : 1), factors);
}

static void plant_nan(const array *x, test_random *random) {
    int percent = (const int[]){0, 2, 50, 98}[test_between(random, 0, 3)];
    int64_t count = cvl_view_elements(&x->view), hole = test_between(random, 0, count);
    for (int64_t i = 0; i < count; i++)
        if (test_chance(random, percent) || (percent == 2 && i >= hole && i < hole + count / 3))
            set(x, i, NAN);
}

/* The transposed sums come from the basic problem in double precision, which other tests hold to its definition. */
static array transposed_sums(const convolo_problem *s, const array *a) {
    convolo_problem basic = *s;
    basic.type = cvl_is_complex(s->type) ? CONVOLO_C128 : CONVOLO_F64;
    basic.flags &= CONVOLO_FLIP | CONVOLO_CONJUGATE;
    basic.epilogue = CVL_IDENTITY_EPILOGUE;
    memset(basic.storage, 0, sizeof basic.storage);
    array wide[3];
    for (int which = X; which <= Y; which++) {
        wide[which] = create(basic.type, CONVOLO_STORAGE_NATIVE, a[which].view);
        for (int64_t i = 0; which != Y && i < cvl_view_elements(&a[which].view); i++)
            set(&wide[which], i, get(&a[which], i));
    }
    convolo_plan *plan;
    assert_ok(convolo_plan_create(&plan, &basic, &(convolo_options){sizeof(convolo_options), .direct_only = 1}));
    assert_ok(convolo_plan_run(plan, wide[X].data, wide[W].data, NULL, wide[Y].data, NULL));
    convolo_plan_destroy(plan);
    free(wide[X].memory);
    free(wide[W].memory);
    return wide[Y];
}

static cvl_wide forward_sum(const cvl_problem *p, const array *a, int64_t weight_offset, const int64_t *stated) {
    /* Resolving reorders the axes. No two of y's have one stride, so that tells them apart. */
    cvl_view y = cvl_problem_view(p, CONVOLO_ARRAY_Y);
    int64_t index[CVL_MOST_VIEW_DIMS] = {stated[0], stated[1]};
    for (int d = 2; d < cvl_view_dims(&y); d++)
        for (int given = 2; given < cvl_view_dims(&a[Y].view); given++)
            if (y.n[d] > 1 && a[Y].view.n[given] > 1 && y.stride[d] == a[Y].view.stride[given])
                index[d] = stated[given];
    return cvl_reference_sum(p, a[X].data, a[W].data + weight_offset * (int64_t)cvl_element_bytes(p->type), index);
}

static cvl_wide *expect(const convolo_problem *s, const array *a, bool has_bias) {
    cvl_problem p;
    int64_t weight_offset, count = cvl_view_elements(&a[Y].view), index[CVL_MOST_VIEW_DIMS];
    assert_ok(cvl_resolve(s, &p, &weight_offset));
    array sums = s->operation == CONVOLO_TRANSPOSED ? transposed_sums(s, a) : (array){0};
    cvl_wide *expected = malloc((size_t)count * sizeof *expected);
    assert_non_null(expected);
    for (int64_t i = 0; i < count; i++) {
        offset_of(&a[Y], i, index);
        cvl_wide sum = sums.data ? get(&sums, i) : forward_sum(&p, a, weight_offset, index);
        cvl_wide added =
            (has_bias ? get(&a[BIAS], index[1]) : 0) + (s->flags & CONVOLO_ADD_RESIDUAL ? get(&a[RESIDUAL], i) : 0);
        if (s->flags & CONVOLO_SCALED)
            sum = cvl_is_complex(s->type) ? sum * get(&a[SCALE], index[1])
                                          : creall(sum) * creall(get(&a[SCALE], index[1]));
        expected[i] = cvl_reference_epilogue(&s->epilogue, sum, added, get(&a[Y], i));
    }
    free(sums.memory);
    return expected;
}

/* Whether some value within `slack` of the expected one is stored as `got`. */
static bool is_right(const convolo_problem *s, long double got, long double expected, double slack) {
    convolo_storage format = cvl_format(s->type, s->storage[Y]);
    long double ends[2];
    for (int i = 0; i < 2; i++) {
        double stored;
        cvl_store_stored(CONVOLO_F64, format, s->flags & CONVOLO_TRUNCATE, &stored, 0, expected + (i ? slack : -slack));
        ends[i] = creall(cvl_load_stored(CONVOLO_F64, format, &stored, 0));
    }
    return isnan(ends[0]) ? isnan(got) : got >= ends[0] && got <= ends[1];
}

static double slack_of(const convolo_problem *s, const array *a, bool has_bias) {
    if ((s->flags & CONVOLO_EXACT) && !has_bias && cvl_epilogue_parts(&s->epilogue) == 0 && !s->epilogue.activation &&
        !(s->flags & (CONVOLO_SCALED | CONVOLO_ADD_RESIDUAL)))
        return 0;
    double size = a[W].largest * fmax(a[X].largest, fabs(s->fill[0])) + a[RESIDUAL].largest + a[Y].largest;
    bool may_use_16_bits =
        cvl_number_bytes(s->type, s->storage[X]) == 1 && cvl_is_integer(s->storage[Y]) && s->type == CONVOLO_F32;
    return size * (s->flags & CONVOLO_SKIP_NAN ? cvl_window_tolerance(s->type) : cvl_tolerance(s->type)) +
           may_use_16_bits * 0.5;
}

static void run(const convolo_problem *s, const array *a, const void *bias, const convolo_options *options,
                bool as_plan) {
    convolo_context context = {sizeof context, .residual = s->flags & CONVOLO_ADD_RESIDUAL ? a[RESIDUAL].data : NULL};
    if (as_plan) {
        convolo_plan *plan;
        assert_ok(convolo_plan_create(&plan, s, options));
        test_array workspace = test_buffer_create(context.workspace_bytes = convolo_plan_workspace_bytes(plan));
        context.workspace = workspace.data;
        context.scale = s->flags & CONVOLO_SCALED ? a[SCALE].data : NULL;
        assert_ok(convolo_plan_run(plan, a[X].data, a[W].data, bias, a[Y].data, &context));
        test_array_destroy(&workspace);
        convolo_plan_destroy(plan);
        return;
    }
    convolo_function *function;
    assert_ok(convolo_function_create(&function, s, a[W].data, bias, options));
    if (s->flags & CONVOLO_SCALED)
        assert_ok(convolo_function_set_scale(function, a[SCALE].data, NULL));
    assert_ok(convolo_function_run(function, a[X].data, a[Y].data, &context));
    convolo_function_release(function);
}

static void compare(const convolo_problem *s, const array *y, const cvl_wide *expected, double slack,
                    const convolo_options *options) {
    for (int64_t i = 0; i < cvl_view_elements(&y->view); i++) {
        cvl_wide got = get(y, i);
        if (is_right(s, creall(got), creall(expected[i]), slack) &&
            (!cvl_is_complex(s->type) || is_right(s, cimagl(got), cimagl(expected[i]), slack)))
            continue;
        convolo_report *report;
        assert_ok(convolo_report_create(&report, s, options, 0));
        fail_with("%s on %s: output %lld is %Lg%+Lgi, not %Lg%+Lgi within %g", options->algorithm,
                  convolo_report_decision(report, 0)->problem, (long long)i, creall(got), cimagl(got),
                  creall(expected[i]), cimagl(expected[i]), slack);
    }
}

/* With the outputs made alike, the rest must be as it was. */
static void assert_gaps_untouched(const array *y, const array *old) {
    cvl_view_copy(&y->view, y->data, &y->view, old->data, (size_t)cvl_stored_bytes(y->type, y->storage));
    assert_memory_equal(y->memory, old->memory, y->bytes);
}

int test_check_stored(const convolo_problem *s, test_weights weights, convolo_options options, test_random *random) {
    array a[ARRAYS];
    for (int which = 0; which < ARRAYS; which++) {
        cvl_view view = {{1, 1, 1, 1, s->out_channels}, {0, 0, 0, 0, 1}};
        if (which < BIAS)
            assert_ok(cvl_description_view(s, (convolo_array)which, &view));
        a[which] = create(s->type, which < BIAS ? s->storage[which] : CONVOLO_STORAGE_NATIVE, view);
        randomize(&a[which], which == X && (s->flags & CONVOLO_EXACT), random);
    }
    draw_weights(s, &a[W], s->flags & CONVOLO_SKIP_NAN && weights % 3 == 0 ? TEST_AVERAGE : weights, random);
    if ((s->flags & CONVOLO_SKIP_NAN) && !cvl_is_integer(s->storage[X]))
        plant_nan(&a[X], random);
    array old = create(s->type, s->storage[Y], a[Y].view);
    memcpy(old.memory, a[Y].memory, old.bytes);
    const void *bias = test_chance(random, 40) ? a[BIAS].data : NULL;
    cvl_wide *expected = expect(s, a, bias);

    options.struct_size = sizeof options;
    const convolo_options given = options;
    int ran = 0;
    for (;; ran++) {
        assert_ok(convolo_problem_algorithm(s, &given, ran, &options.algorithm));
        if (!options.algorithm)
            break;
        run(s, a, bias, &options, given.workspace_limit || test_chance(random, 50));
        compare(s, &a[Y], expected, slack_of(s, a, bias), &options);
        assert_gaps_untouched(&a[Y], &old);
    }
    free(expected);
    free(old.memory);
    for (int which = 0; which < ARRAYS; which++)
        free(a[which].memory);
    return ran;
}

static convolo_storage any_storage(test_random *random) {
    return test_chance(random, 30)   ? CONVOLO_STORAGE_NATIVE
           : test_chance(random, 30) ? CONVOLO_STORAGE_U8
                                     : (convolo_storage)test_between(random, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_F64);
}

void test_add_needs(convolo_problem *s, test_random *random) {
    bool is_real = !cvl_is_complex(s->type), forward = s->operation == CONVOLO_FORWARD;
    s->storage[X] = any_storage(random);
    s->storage[Y] = test_chance(random, 40) ? s->storage[X] : any_storage(random);
    s->storage[RESIDUAL] = any_storage(random);
    s->flags |= (test_chance(random, 15) ? CONVOLO_SCALED : 0) | (test_chance(random, 15) ? CONVOLO_ADD_RESIDUAL : 0) |
                (test_chance(random, 15) ? CONVOLO_TRUNCATE : 0);
    if (is_real && test_chance(random, 20))
        s->epilogue.activation = (convolo_activation)test_between(random, 1, CONVOLO_ACTIVATION_TANH);
    s->epilogue.slope = s->epilogue.activation == CONVOLO_ACTIVATION_LEAKY_RELU ? 0.1 : 0;
    if (!forward)
        return;
    if (test_chance(random, 30))
        test_add_factors(s, random);
    for (int part = 0; part <= !is_real && test_chance(random, 40); part++)
        s->fill[part] = (double)test_between(random, -9, 9);
    if (s->type == CONVOLO_F64 && test_chance(random, 30))
        s->flags |= CONVOLO_EXACT;
    else if (is_real && test_chance(random, 25))
        s->flags |= CONVOLO_SKIP_NAN;
    if ((s->flags & CONVOLO_SKIP_NAN) && test_chance(random, 30))
        s->fill[0] = NAN;
}

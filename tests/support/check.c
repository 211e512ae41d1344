/* Runs every candidate of every algorithm on a problem, and holds it to the reference. */
#include "tests/support/check.h"

#include "core/memory.h"
#include "core/view.h"
#include "cpu/backend.h"
#include "tests/support/hard_data.h"
#include "tests/support/test.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

void check_failure(convolo_status got, convolo_status status, const char *words, const char *call) {
    if (got != status || !strstr(convolo_last_error(), words))
        fail_with("%s gave status %d and \"%s\", not %d and \"%s\"", call, got, convolo_last_error(), status, words);
}

bool test_name_algorithm(const convolo_problem *problem, convolo_options *options, int index) {
    const char *name;
    options->algorithm = NULL;
    assert_ok(convolo_problem_algorithm(problem, options, index, &name));
    assert_true(name || index > 0);
    options->algorithm = name;
    return name != NULL;
}

void test_print_problem(const cvl_problem *p) {
    const cvl_epilogue *e = &p->epilogue;
    printf("type %d, operation %d, conjugate %d, batch %" PRId64 " (strides %" PRId64 ", %" PRId64 "), %" PRId64
           " groups of %" PRId64 " to %" PRId64 " channels (strides %" PRId64 ", %" PRId64 "; w %" PRId64 ", %" PRId64
           "), alpha %g%+gi, beta %g%+gi, clamp %g to %g\n",
           p->type, p->operation, p->conjugate, p->batch, p->x_batch_stride, p->y_batch_stride, p->groups, p->group_in,
           p->group_out, p->x_channel_stride, p->y_channel_stride, p->w_out_stride, p->w_in_stride, e->alpha[0],
           e->alpha[1], e->beta[0], e->beta[1], e->low, e->high);
    for (const cvl_axis *a = p->axis + CVL_AXES - p->rank; a < p->axis + CVL_AXES; a++)
        printf("  n %" PRId64 ", out %" PRId64 ", taps %" PRId64 ", stride %" PRId64 ", dilation %" PRId64
               ", before %" PRId64 ", mode %d, strides x %" PRId64 ", y %" PRId64 ", w %" PRId64 "\n",
               a->n, a->out, a->taps, a->stride, a->dilation, a->before, a->mode, a->x_stride, a->y_stride,
               a->w_stride);
    (void)fflush(stdout);
}

static bool is_finite(cvl_wide value) { return isfinite(creall(value)) && isfinite(cimagl(value)); }

static double squared(cvl_wide value) {
    return (double)(creall(value) * creall(value) + cimagl(value) * cimagl(value));
}

double test_error(const test_array *got, const cvl_wide *expected, double typical) {
    double error = 0, norm = 0, floor = 0;
    for (int64_t i = 0, count = cvl_view_elements(&got->view); i < count; i++) {
        cvl_wide value = test_get(got, i);
        if (is_finite(value) != is_finite(expected[i]))
            return INFINITY;
        if (!is_finite(value))
            continue;
        error += squared(value - expected[i]);
        norm += squared(expected[i]);
        floor += typical * typical;
    }
    return error == 0 ? 0 : sqrt(error / fmax(norm, floor));
}

/* A forward problem writes y; a weight gradient reads y, and writes w and the bias. */
typedef struct fixture {
    const cvl_problem *problem;
    test_array arrays[3], bias; /* by convolo_array */
    bool has_bias;
    test_window *windows; /* for hard data */
    int outputs;
    struct output {
        test_array *array, old;
        cvl_wide *expected;
    } output[2];
} fixture;

static cvl_wide bias_gradient(const test_array *dy, int64_t channel) {
    int64_t outputs = dy->view.n[2] * dy->view.n[3] * dy->view.n[4];
    cvl_wide sum = 0;
    for (int64_t item = 0; item < dy->view.n[0]; item++)
        for (int64_t i = 0; i < outputs; i++)
            sum += test_get(dy, (item * dy->view.n[1] + channel) * outputs + i);
    return sum;
}

static void expect(fixture *f, test_array *array, test_random *random) {
    const cvl_problem *p = f->problem;
    struct output *o = &f->output[f->outputs++];
    int64_t count = cvl_view_elements(&array->view), index[CVL_VIEW_DIMS];
    *o = (struct output){array, test_array_create(p->type, array->view, random), malloc(count * sizeof(cvl_wide))};
    assert_non_null(o->expected);
    if (cvl_reads_output(&p->epilogue))
        test_array_randomize(&o->old, random);
    const void *x = f->arrays[CONVOLO_ARRAY_X].data;
    for (int64_t i = 0; i < count && !f->windows; i++) {
        test_offset(&array->view, i, index);
        cvl_wide sum, bias = 0;
        if (p->operation == CONVOLO_FORWARD) {
            sum = cvl_reference_sum(p, x, f->arrays[CONVOLO_ARRAY_W].data, index);
            bias = f->has_bias ? test_get(&f->bias, index[1]) : 0;
        } else if (array == &f->bias) {
            sum = bias_gradient(&f->arrays[CONVOLO_ARRAY_Y], i);
        } else {
            sum = cvl_reference_weight_gradient(p, x, f->arrays[CONVOLO_ARRAY_Y].data, index);
        }
        o->expected[i] = cvl_reference_epilogue(&p->epilogue, sum, bias, test_get(&o->old, i));
    }
}

static void set_up(fixture *f, const cvl_problem *p, const test_checks *checks, test_random *random) {
    *f = (fixture){.problem = p, .has_bias = test_chance(random, 60)};
    for (int i = 0; i < 3; i++) {
        f->arrays[i] = test_array_create(p->type, cvl_problem_view(p, (convolo_array)i), random);
        test_array_randomize(&f->arrays[i], random);
    }
    f->bias = test_array_create(p->type, (cvl_view){{1, 1, 1, 1, cvl_out_channels(p)}, {0, 0, 0, 0, 1}}, random);
    test_array_randomize(&f->bias, random);
    const test_array *x = &f->arrays[CONVOLO_ARRAY_X];
    if (checks->hard_data) {
        f->has_bias = test_chance(random, 15); /* it would bury the quiet outputs */
        test_draw_hard_data(x, &f->arrays[CONVOLO_ARRAY_W], random);
        f->windows = test_list_windows(p, x->data, f->arrays[CONVOLO_ARRAY_W].data);
    } else if (checks->plants_non_finite) {
        test_set(x, test_between(random, 0, cvl_view_elements(&x->view) - 1), NAN);
        /* A clamp may turn an Inf finite, but not the NaN that a complex product or a cancellation makes of it. */
        test_set(x, test_between(random, 0, cvl_view_elements(&x->view) - 1),
                 cvl_clamps(&p->epilogue) ? NAN : INFINITY);
    }
    expect(f, &f->arrays[p->operation == CONVOLO_FORWARD ? CONVOLO_ARRAY_Y : CONVOLO_ARRAY_W], random);
    if (p->operation != CONVOLO_FORWARD && f->has_bias)
        expect(f, &f->bias, random);
}

static void tear_down(fixture *f) {
    for (int i = 0; i < 3; i++)
        test_array_destroy(&f->arrays[i]);
    test_array_destroy(&f->bias);
    free(f->windows);
    for (int i = 0; i < f->outputs; i++) {
        test_array_destroy(&f->output[i].old);
        free(f->output[i].expected);
    }
}

static void restore_outputs(const fixture *f) {
    for (const struct output *o = f->output; o < f->output + f->outputs; o++)
        cvl_view_copy(&o->array->view, o->array->data, &o->old.view, o->old.data, cvl_element_bytes(o->old.type));
}

static const char *judge_windows(const fixture *f) {
    const struct output *o = f->output;
    int64_t index[CVL_VIEW_DIMS];
    for (int64_t i = 0, count = cvl_view_elements(&o->array->view); i < count; i++) {
        cvl_wide got = cvl_load_wide(o->old.type, o->array->data, test_offset(&o->array->view, i, index));
        cvl_wide old = cvl_reads_output(&f->problem->epilogue) ? test_get(&o->old, i) : 0;
        const char *fault =
            test_judge_window(f->problem, &f->windows[i], f->has_bias ? test_get(&f->bias, index[1]) : 0, old, got);
        if (fault) {
            printf("output %" PRId64 " of channel %" PRId64 ":\n", i, index[1]);
            return fault;
        }
    }
    return test_array_gaps_untouched(o->array) ? NULL : "wrote outside its output";
}

static const char *judge(const fixture *f) {
    static char verdict[64];
    if (f->windows)
        return judge_windows(f);
    const cvl_problem *p = f->problem;
    /* Half the size of a sum of as many random terms as can meet the input. */
    double terms = p->operation == CONVOLO_FORWARD ? (double)p->group_in : (double)p->batch;
    for (const cvl_axis *a = p->axis; a < p->axis + CVL_AXES; a++)
        terms *= (double)cvl_min(p->operation == CONVOLO_FORWARD ? a->taps : a->out, a->mode ? INT64_MAX : a->n);
    for (const struct output *o = f->output; o < f->output + f->outputs; o++) {
        double error = test_error(o->array, o->expected, sqrt(terms) / 6);
        (void)snprintf(verdict, sizeof verdict, "has a relative error of %.3g", error);
        if (!(error <= cvl_tolerance(p->type)))
            return isinf(error) ? "has the wrong outputs non-finite" : verdict;
        if (!test_array_gaps_untouched(o->array))
            return "wrote outside its output";
    }
    return NULL;
}

static const char *run_twice(const fixture *f, const cvl_instance *instance, cvl_call call) {
    if (instance->code->pack && instance->code->pack(instance, &call) != CONVOLO_OK)
        return convolo_last_error();
    call.w = NULL;
    const test_array *result = f->output[0].array;
    size_t size = cvl_element_bytes(result->type), bytes = cvl_view_elements(&result->view) * size;
    cvl_view dense = cvl_view_dense(&result->view);
    char *bits = malloc(2 * bytes);
    assert_non_null(bits);
    const char *fault = NULL;
    for (int round = 0; round < 2 && !fault; round++) {
        restore_outputs(f);
        if (instance->choice.backend->memory == CONVOLO_MEMORY_HOST)
            memset(call.workspace, round ? 0x7f : 0xff, instance->estimate.workspace_bytes);
        if (instance->code->run(instance, &call) != CONVOLO_OK)
            fault = convolo_last_error();
        else if (round == 0)
            fault = judge(f);
        cvl_view_copy(&dense, bits + round * bytes, &result->view, result->data, size);
    }
    if (!fault && memcmp(bits, bits + bytes, bytes) != 0)
        fault = "gave other bits on a second run";
    free(bits);
    return fault;
}

static void check_choice(const fixture *f, const cvl_constraints *constraints, const cvl_choice *choice) {
    const int32_t *v = choice->parameters.value;
    char name[160];
    (void)snprintf(name, sizeof name, "%s (%d %d %d %d %d %d %d %d) on %d threads", choice->algorithm->name, v[0], v[1],
                   v[2], v[3], v[4], v[5], v[6], v[7], choice->threads);
    if (getenv("CONVOLO_TEST_VERBOSE")) {
        puts(name);
        test_print_problem(f->problem);
    }
    cvl_instance *instance;
    assert_ok(cvl_instance_create(&instance, f->problem, constraints, choice));
    bool on_host = choice->backend->memory == CONVOLO_MEMORY_HOST, forward = f->problem->operation == CONVOLO_FORWARD;
    const size_t bytes[2] = {instance->estimate.packed_bytes, instance->estimate.workspace_bytes};
    test_array buffers[2];
    for (int i = 0; i < 2; i++)
        buffers[i] =
            on_host ? test_buffer_create(bytes[i]) : (test_array){.data = choice->backend->allocate(bytes[i] + 1)};
    void *w = f->arrays[CONVOLO_ARRAY_W].data, *y = f->arrays[CONVOLO_ARRAY_Y].data;
    void *bias = f->has_bias ? f->bias.data : NULL;
    cvl_call call = forward ? (cvl_call){.w = w, .bias = bias, .y = y} : (cvl_call){.dy = y, .dw = w, .dbias = bias};
    call.x = f->arrays[CONVOLO_ARRAY_X].data;
    call.packed = buffers[0].data;
    call.workspace = buffers[1].data;
    call.team.threads = choice->threads;
    const char *fault = run_twice(f, instance, call);
    if (fault) {
        test_print_problem(f->problem);
        fail_with("%s %s", name, fault);
    }
    for (int i = 0; i < 2; i++)
        on_host ? test_array_destroy(&buffers[i]) : choice->backend->free(buffers[i].data);
    cvl_instance_destroy(instance);
}

static struct tally {
    const cvl_algorithm *algorithm;
    int times;
} tallies[128];

static int *tally_of(const cvl_algorithm *algorithm) {
    struct tally *t = tallies;
    while (t->algorithm && t->algorithm != algorithm)
        t++;
    t->algorithm = algorithm;
    return &t->times;
}

int test_times_checked(const cvl_algorithm *algorithm) { return *tally_of(algorithm); }

int test_check_problem(const cvl_problem *problem, const test_checks *checks, test_random *random) {
    const cvl_backend *backend = checks->backend ? checks->backend : &cvl_cpu_backend;
    const char *wanted = checks->algorithm ? checks->algorithm : getenv("CONVOLO_TEST_ALGORITHM");
    /* Its own generator keeps the caller's later problems the same whichever algorithms run. */
    test_random own = {(uint64_t)test_between(random, 0, INT32_MAX)};
    const cvl_constraints constraints = {.threads =
                                             backend->device == CONVOLO_DEVICE_CPU ? (int)test_between(&own, 1, 3) : 1,
                                         .device = backend->device,
                                         .weights_reused = test_chance(&own, 50),
                                         .workspace_limit = (size_t)256 << 20};
    fixture f = {0};
    int ran = 0;
    const cvl_algorithm *algorithm;
    for (int i = 0; (algorithm = backend->algorithm(i)); i++) {
        cvl_offers list = {0};
        if ((wanted && !strstr(algorithm->name, wanted)) ||
            cvl_list_offers(backend, algorithm, problem, &constraints, &list))
            continue;
        if (!f.problem)
            set_up(&f, problem, checks, &own);
        int64_t first = (int64_t)((own.state >> 40) % (uint64_t)list.count);
        int64_t count = checks->most_candidates ? cvl_min(checks->most_candidates, list.count) : list.count;
        for (int64_t k = 0; k < count; k++) {
            cvl_choice choice = {backend, algorithm, list.parameters[(first + k * list.count / count) % list.count],
                                 algorithm->fixed_threads || k % 2 == 0 ? constraints.threads : 1};
            cvl_estimate estimate = cvl_estimate_choice(problem, &constraints, &choice);
            if (!cvl_estimate_fits(&estimate, &constraints))
                continue;
            check_choice(&f, &constraints, &choice);
            ++*tally_of(algorithm);
            ran++;
        }
    }
    if (f.problem)
        tear_down(&f);
    return ran;
}

int test_check_stated(const convolo_problem *stated, const test_checks *checks, test_random *random) {
    cvl_problem problem;
    int64_t weight_offset;
    assert_ok(cvl_resolve(stated, &problem, &weight_offset));
    return test_check_problem(&problem, checks, random);
}

/* Fuzzes the validation of problems. The input is a series of calls to the setters; what passes is planned, and run
   if it is small. */
#include "tests/fuzz/fuzz.h"

typedef struct input {
    const uint8_t *next, *end;
} input;

static int next_byte(input *in) { return in->next < in->end ? *in->next++ : 1; }

/* Mostly small; otherwise beside a power of two of either sign, where arithmetic overflows. */
static int64_t next_number(input *in) {
    int code = next_byte(in);
    if (code < 128)
        return code < 112 ? code % 28 : 111 - code;
    uint64_t magnitude = ((uint64_t)1 << code % 64) + (uint64_t)(next_byte(in) % 5 - 2);
    return (int64_t)(code < 192 ? magnitude : 0 - magnitude);
}

enum { MOST = ARRAY_MAX_DIMS };

static void next_numbers(input *in, int count, int64_t numbers[MOST]) {
    for (int i = 0; i < MOST; i++)
        numbers[i] = i < count ? next_number(in) : 0;
}

static void set_layout(input *in, convolo_problem *problem, bool of_weights) {
    int count = convolo_problem_rank(problem) + 2;
    int64_t strides[MOST];
    convolo_iodim dims[MOST];
    next_numbers(in, count, strides);
    if (of_weights) {
        convolo_problem_set_weight_strides(problem, count, strides);
        return;
    }
    for (int d = 0; d < count; d++) {
        dims[d].n = next_number(in);
        dims[d].is = strides[d];
        dims[d].os = next_number(in);
    }
    convolo_problem_set_iodims(problem, count, dims);
}

/* Enumerations are as wide as an int. */
typedef union enumerated {
    convolo_mode mode[MOST];
    convolo_padding padding[MOST];
    convolo_factor factor[MOST];
    int value[MOST];
} enumerated;

/* Statuses are ignored: a refused call must leave the problem usable. */
static void call_a_setter(input *in, convolo_problem *problem) {
    int code = next_byte(in), count = code & 32 ? convolo_problem_rank(problem) : 1;
    int64_t a[MOST], b[MOST];
    next_numbers(in, count, a);
    enumerated e;
    for (int i = 0; i < MOST; i++)
        e.value[i] = (int)a[i];
    switch (code % 32) {
    case 0:
        convolo_problem_set_operation(problem, (convolo_operation)a[0]);
        break;
    case 1:
        convolo_problem_set_batch(problem, a[0]);
        break;
    case 2:
        next_numbers(in, 2, b);
        convolo_problem_set_channels(problem, a[0], b[0], b[1]);
        break;
    case 3:
        convolo_problem_set_flags(problem, (unsigned)a[0]);
        break;
    case 4:
        convolo_problem_set_stride(problem, count, a);
        break;
    case 5:
        convolo_problem_set_dilation(problem, count, a);
        break;
    case 6:
        convolo_problem_set_mode(problem, count, e.mode);
        break;
    case 7:
        convolo_problem_set_padding(problem, count, e.padding);
        break;
    case 8:
        next_numbers(in, count, b);
        convolo_problem_set_pads(problem, count, a, b);
        break;
    case 9:
        convolo_problem_set_output_padding(problem, count, a);
        break;
    case 10:
        convolo_problem_set_beta(problem, (double)a[0], (double)a[1]);
        break;
    case 11:
        convolo_problem_set_clamp(problem, (double)a[0], (double)a[1]);
        break;
    case 12:
        convolo_problem_set_layout(problem, (convolo_layout)a[0]);
        break;
    case 13:
    case 14:
    case 15:
        set_layout(in, problem, code % 32 == 13);
        break;
    case 16:
    case 17:
        convolo_problem_set_upsampling(problem, count, a);
        break;
    case 18:
    case 19:
        convolo_problem_set_separable(problem, count, e.factor);
        break;
    case 20:
        convolo_problem_set_fill(problem, a[0] == 1 ? __builtin_nan("") : (double)a[0], (double)a[1]);
        break;
    case 21:
        convolo_problem_set_activation(problem, (convolo_activation)a[0], (double)a[1]);
        break;
    case 22:
    case 23:
    case 24:
        convolo_problem_set_flags(problem, convolo_problem_flags(problem) ^ 1U << (a[0] & 7));
        break;
    default:
        convolo_problem_set_storage(problem, (convolo_array)(code % 32 - 26), (convolo_storage)a[0]);
    }
}

static convolo_status run(const convolo_plan *plan, convolo_operation operation, void *x, void *w, void *y,
                          const convolo_context *context) {
    if (operation == CONVOLO_INPUT_GRADIENT)
        return convolo_plan_run_input_gradient(plan, y, w, x, NULL);
    if (operation == CONVOLO_WEIGHT_GRADIENT)
        return convolo_plan_run_weight_gradient(plan, x, y, w, NULL, NULL);
    return convolo_plan_run(plan, x, w, NULL, y, context);
}

static void plan_and_run(const convolo_problem *problem, int algorithm) {
    convolo_options options = FUZZ_OPTIONS;
    options.algorithm = convolo_algorithm_name(algorithm);
    convolo_plan *plan;
    if (convolo_plan_create(&plan, problem, &options) != CONVOLO_OK)
        return;
    fuzz_require(convolo_plan_workspace_bytes(plan) <= options.workspace_limit);
    array x = {0}, w = {0}, y = {0}, residual = {0}, scale = {0};
    convolo_context context;
    if (fuzz_small_array(problem, CONVOLO_ARRAY_X, &x) && fuzz_small_array(problem, CONVOLO_ARRAY_W, &w) &&
        fuzz_small_array(problem, CONVOLO_ARRAY_Y, &y) && fuzz_has_few_taps(problem) &&
        fuzz_small_residual(problem, &residual, &context) && array_create(&scale, y.type, 1, &y.shape[1], NULL)) {
        context.scale = problem->flags & CONVOLO_SCALED ? scale.data : NULL;
        array one = w; /* Missing values need a kernel that does not sum to 0. */
        one.data = (double[2]){0};
        memset(one.stride, 0, sizeof one.stride);
        array_set_real(&one, 0, 1);
        array_copy(&w, &one);
        fuzz_require(run(plan, problem->operation, x.data, w.data, y.data, &context) == CONVOLO_OK);
    }
    array_free(&residual);
    array_free(&scale);
    array_free(&x);
    array_free(&w);
    array_free(&y);
    convolo_plan_destroy(plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input in = {data, data + size};
    int algorithm = next_byte(&in) % 32, type = next_byte(&in) % 5, rank = next_byte(&in) % 10;
    int64_t lengths[MOST], taps[MOST];
    next_numbers(&in, rank, lengths);
    next_numbers(&in, rank, taps);
    convolo_problem *problem;
    if (convolo_problem_create(&problem, (convolo_type)type, rank, lengths, taps) != CONVOLO_OK)
        return 0;
    while (in.next < in.end)
        call_a_setter(&in, problem);
    char text[2048];
    fuzz_require(convolo_problem_describe(problem, text, sizeof text) == cvl_description_check(problem));
    plan_and_run(problem, algorithm);
    convolo_problem_destroy(problem);
    return 0;
}

/* The public transforms: their arguments, their comparison, their tuning and their threads. */
#include "core/memory.h"
#include "cpu/transform/fftw.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 16, COUNT = 1024, ALL = N * COUNT };

static const convolo_iodim rows = {N, 1, 1}, row_batch = {COUNT, N, N};
static const convolo_iodim columns = {N, COUNT, COUNT}, column_batch = {COUNT, 1, 1};
static float complex in[2 * ALL], out[ALL];

static void skip_without_fftw(void) {
    if (!CVL_HAS_FFTW)
        skip();
}

static convolo_status plan_1d(convolo_fft **fft, convolo_iodim dim, convolo_iodim batch,
                              const convolo_options *options) {
    return convolo_fft_create(fft, CONVOLO_FFT_FORWARD, CONVOLO_C64, 1, &dim, 1, &batch, 0, options);
}

/* Transform b has the value b + 1 at index 1. */
static void fill(float complex *x, convolo_iodim dim, convolo_iodim batch) {
    for (int b = 0; b < batch.n; b++)
        for (int j = 0; j < dim.n; j++)
            x[b * batch.is + j * dim.is] = j == 1 ? (float)b + 1 : 0;
}

static bool is_right(const float complex *y, convolo_iodim dim, convolo_iodim batch) {
    const double tolerance = dim.n > ALL ? 4e-6 : 1e-6; /* of the worst output, among ever more */
    for (int k = 0; k < dim.n; k++)
        for (int b = 0; b < batch.n; b++)
            if (!(cabs(y[b * batch.os + k * dim.os] / (b + 1.0) - cexp(-2 * M_PI * I * k / (double)dim.n)) < tolerance))
                return false;
    return true;
}

static void assert_runs(const convolo_fft *fft, convolo_iodim dim, convolo_iodim batch,
                        const convolo_context *context) {
    fill(in, dim, batch);
    memset(out, 0, sizeof out);
    assert_ok(convolo_fft_run(fft, in, out, context));
    assert_true(is_right(out, dim, batch));
}

static const convolo_candidate *find(const convolo_fft *fft, const char *algorithm) {
    const convolo_candidate *candidate = NULL;
    for (int i = 0; (candidate = convolo_fft_candidate(fft, i)); i++)
        if (strcmp(candidate->algorithm, algorithm) == 0)
            return candidate;
    fail_with("%s is not in the comparison", algorithm);
}

TEST(measuring_times_or_declines_every_method_and_stores_the_fastest) {
    convolo_options options = {sizeof options, CONVOLO_MEASURE, .threads = 1};
    convolo_fft *fft = NULL, *stored = NULL;
    assert_ok(convolo_tuning_create(&options.tuning));
    assert_ok(plan_1d(&fft, columns, column_batch, &options));
    const convolo_candidate *best = convolo_fft_candidate(fft, 0);
    assert_int_equal(best->verdict, CONVOLO_VERDICT_CHOSEN);
    assert_string_equal(best->algorithm, convolo_fft_algorithm(fft));
    for (const char *const *name = (const char *[]){"fftw", "fftw_repacked", "lanes", NULL}; *name; name++) {
        if (strstr(*name, "fftw") && !CVL_HAS_FFTW)
            continue;
        assert_true(find(fft, *name)->seconds >= best->seconds && best->seconds > 0);
        assert_true(find(fft, *name)->error >= 0 && find(fft, *name)->error < 1e-6);
    }
    assert_int_equal(find(fft, "lanes_in_rows")->verdict, CONVOLO_VERDICT_DECLINED);
    assert_int_equal(find(fft, "cufft")->verdict, CONVOLO_VERDICT_DECLINED);
    assert_runs(fft, columns, column_batch, NULL);

    options.effort = CONVOLO_STORED_ONLY;
    assert_int_equal(plan_1d(&stored, rows, row_batch, &options), CONVOLO_NOT_FOUND);
    assert_ok(plan_1d(&stored, columns, column_batch, &options));
    assert_string_equal(convolo_fft_algorithm(stored), best->algorithm);
    assert_null(convolo_fft_candidate(stored, 1));
    assert_runs(stored, columns, column_batch, NULL);
    convolo_fft_destroy(fft);
    convolo_fft_destroy(stored);
    convolo_tuning_destroy(options.tuning);
}

TEST(layouts_that_fftw_cannot_take_are_repacked) {
    skip_without_fftw();
    /* On the first, FFTW's planner overflows the stack. */
    static const convolo_iodim reversed[] = {{6, 433, 433}, {16, -27, -27}}, half_spectrum[] = {{4, 3, 4}, {4, 1, 1}};
    for (int effort = CONVOLO_ESTIMATE; effort <= CONVOLO_MEASURE; effort++) {
        convolo_options options = {sizeof options, effort, .time_limit = 0.05};
        convolo_fft *fft = NULL;
        assert_ok(convolo_fft_create(&fft, CONVOLO_FFT_BACKWARD, CONVOLO_C128, 2, reversed, 1,
                                     &(convolo_iodim){26, 1, 1}, CONVOLO_FFT_IN_PLACE, &options));
        assert_non_null(strstr(find(fft, "fftw")->reason, "negative strides"));
        assert_int_not_equal(find(fft, "fftw_repacked")->verdict, CONVOLO_VERDICT_FAILED);
        convolo_fft_destroy(fft);
        assert_ok(convolo_fft_create(&fft, CONVOLO_FFT_C2R, CONVOLO_F32, 2, half_spectrum, 0, NULL, 0, &options));
        assert_non_null(strstr(find(fft, "fftw")->reason, "overwrites its input"));
        assert_int_not_equal(find(fft, "fftw_repacked")->verdict, CONVOLO_VERDICT_FAILED);
        convolo_fft_destroy(fft);
    }
}

TEST(the_caller_may_own_or_limit_the_workspace) {
    static char memory[1 << 18];
    convolo_options options = {sizeof options, .threads = 1, .algorithm = "lanes"};
    convolo_fft *fft = NULL;
    assert_ok(plan_1d(&fft, columns, column_batch, &options));
    convolo_context context = {sizeof context, memory + 1, convolo_fft_workspace_bytes(fft)};
    assert_in_range(context.workspace_bytes, 1, sizeof memory - 1);
    assert_runs(fft, columns, column_batch, &context);
    context.workspace_bytes--;
    assert_fails(convolo_fft_run(fft, in, out, &context), CONVOLO_INVALID_ARGUMENT, "workspace_bytes");
    convolo_fft_destroy(fft);

    options.workspace_limit = context.workspace_bytes;
    assert_fails(plan_1d(&fft, columns, column_batch, &options), CONVOLO_UNSUPPORTED, "exceeds the limit");
    options.algorithm = NULL;
    options.workspace_limit = 1;
    skip_without_fftw();
    assert_ok(plan_1d(&fft, columns, column_batch, &options));
    assert_int_equal(convolo_fft_workspace_bytes(fft), 0);
    assert_runs(fft, columns, column_batch, NULL);
    convolo_fft_destroy(fft);
}

static void count_and_run(void *count, int workers, void (*work)(void *argument, int worker), void *argument) {
    ++*(int *)count;
    for (int worker = workers - 1; worker >= 0; worker--)
        work(argument, worker);
}

TEST(every_cpu_method_runs_its_threads_on_the_callers_executor) {
    static float complex large[2][8 * ALL];
    convolo_iodim dim = {512, 1, 1}, batch = {8 * ALL / 512, 512, 512};
    for (const char *const *name = (const char *[]){"fftw", "fftw_repacked", "lanes", NULL}; *name; name++) {
#ifndef CVL_HAVE_FFTW_THREADS
        if (strstr(*name, "fftw"))
            continue;
#endif
        int loops = 0;
        convolo_options options = {sizeof options, .threads = 3, .algorithm = *name, .executor = count_and_run,
                                   .executor_data = &loops};
        convolo_fft *fft = NULL;
        assert_ok(plan_1d(&fft, dim, batch, &options));
        assert_int_equal(convolo_fft_threads(fft), 3);
        fill(large[0], dim, batch);
        assert_ok(convolo_fft_run(fft, large[0], large[1], NULL));
        assert_true(loops > 0 && is_right(large[1], dim, batch));
        convolo_fft_destroy(fft);
    }
}

static bool plans_and_runs(void) {
    float complex x[30], y[30];
    convolo_iodim dim = {30, 1, 1}, batch = {1, 0, 0};
    convolo_fft *fft = NULL;
    fill(x, dim, batch);
    bool good =
        plan_1d(&fft, dim, batch,
                &(convolo_options){sizeof(convolo_options), .algorithm = CVL_HAS_FFTW ? "fftw" : NULL}) == CONVOLO_OK &&
        convolo_fft_run(fft, x, y, NULL) == CONVOLO_OK && is_right(y, dim, batch);
    convolo_fft_destroy(fft);
    return good;
}

static void *keep_planning(void *stop) {
    while (!*(atomic_bool *)stop)
        if (!plans_and_runs())
            return stop;
    return NULL;
}

TEST(a_child_forked_while_others_plan_can_plan) {
#ifdef __SANITIZE_ADDRESS__ /* whose own allocator can stay locked in such a child */
    skip();
#endif
    atomic_bool stop = false;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_planning, &stop), 0);
    int failures = 0;
    for (int round = 0; round < 20; round++) {
        int status = -1;
        usleep(500);
        pid_t child = fork();
        if (child == 0) {
            alarm(20);
            _exit(!plans_and_runs());
        }
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    stop = true;
    for (int i = 0; i < 2; i++) {
        void *failed = NULL;
        failures += pthread_join(threads[i], &failed) != 0 || failed;
    }
    assert_int_equal(failures, 0);
}

TEST(learnt_wisdom_holds_just_the_plans_that_were_made) {
    skip_without_fftw();
    char *wisdom[2];
    for (int i = 0; i < 2; i++) {
        cvl_transform t = cvl_dense_transform(CONVOLO_FFT_FORWARD, CONVOLO_C64, 1, (int64_t[]){i ? 5 : 96}, 1);
        void *plan = NULL;
        cvl_fftw_begin_learning(CVL_RIGOUR_MEASURE, 60);
        assert_ok(cvl_fftw_provider.plan(&t, NULL, &plan));
        wisdom[i] = cvl_fftw_end_learning();
        cvl_fftw_provider.destroy(plan);
        assert_true(wisdom[i] && cvl_fftw_import_wisdom(wisdom[i]));
    }
    assert_true(wisdom[0] && wisdom[1] && strlen(wisdom[1]) < strlen(wisdom[0]));
    assert_false(cvl_fftw_import_wisdom("(fftw-2.0 fftwf_wisdom)"));
    cvl_free(wisdom[0]);
    cvl_free(wisdom[1]);
}

TEST(arrays_may_interleave_but_not_overlap) {
    convolo_iodim dim = {N, 2, 2}, batch = {1, 0, 0};
    convolo_fft *fft = NULL;
    assert_ok(plan_1d(&fft, dim, batch, NULL));
    fill(in, dim, batch);
    assert_ok(convolo_fft_run(fft, in, in + 1, NULL));
    assert_true(is_right(in + 1, dim, batch));
    assert_fails(convolo_fft_run(fft, in, in, NULL), CONVOLO_INVALID_ARGUMENT, "CONVOLO_FFT_IN_PLACE");
    assert_fails(convolo_fft_run(fft, &in[2 * N - 2], in, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps");
    assert_fails(convolo_fft_run(fft, NULL, out, NULL), CONVOLO_INVALID_ARGUMENT, "in is NULL");
    assert_fails(convolo_fft_run(fft, in, (char *)out + 1, NULL), CONVOLO_INVALID_ARGUMENT, "not aligned");
    convolo_fft_destroy(fft);
    assert_ok(convolo_fft_create(&fft, CONVOLO_FFT_FORWARD, CONVOLO_C64, 1, &dim, 0, NULL, CONVOLO_FFT_IN_PLACE, NULL));
    assert_fails(convolo_fft_run(fft, in, out, NULL), CONVOLO_INVALID_ARGUMENT, "in place");
    convolo_fft_destroy(fft);
}

TEST(one_long_transform_keeps_all_the_threads_that_it_reports_busy) {
    enum { LONG = 1 << 17 };
    static float complex large[2][LONG];
    static const int64_t lengths[] = {LONG, 65537, 100003, 64};
    for (int i = 0; i < CVL_COUNT(lengths); i++) {
        int loops = 0;
        convolo_options options = {sizeof options, .threads = 2, .algorithm = "sweeps", .executor = count_and_run,
                                   .executor_data = &loops};
        convolo_iodim dim = {lengths[i], 1, 1}, batch = {1, 0, 0};
        convolo_fft *fft = NULL;
        assert_ok(plan_1d(&fft, dim, batch, &options));
        fill(large[0], dim, batch);
        assert_ok(convolo_fft_run(fft, large[0], large[1], NULL));
        assert_true(is_right(large[1], dim, batch));
        assert_int_equal(convolo_fft_threads(fft), lengths[i] > 64 ? 2 : 1);
        assert_int_equal(loops >= 2, lengths[i] > 64);
        convolo_fft_destroy(fft);
    }
}

TEST(every_candidate_passes_its_check_with_a_scale_split_arrays_or_mixed_kinds) {
    const convolo_iodim dims[] = {{17, 64, 64}, {32, 1, 1}};
    const convolo_fft_config configs[] = {
        {sizeof *configs, CONVOLO_FFT_BACKWARD, .rank = 2, .dims = dims, .scale = 0.125, .flags = CONVOLO_FFT_SPLIT},
        {sizeof *configs, CONVOLO_FFT_C2R, .rank = 2, .dims = dims, .flags = CONVOLO_FFT_DESTROY_INPUT},
        {sizeof *configs, .rank = 2, .dims = dims,
         .axis_kinds = (convolo_fft_kind[]){CONVOLO_FFT_DST1, CONVOLO_FFT_DHT}},
        {sizeof *configs, CONVOLO_FFT_DCT2, .rank = 2, .dims = dims, .flags = CONVOLO_FFT_ORTHOGONAL}};
    for (int i = 0; i < CVL_COUNT(configs); i++) {
        convolo_options options = {sizeof options, CONVOLO_MEASURE, 1, CONVOLO_DEVICE_CPU, .time_limit = 0.1};
        convolo_fft *fft = NULL;
        assert_ok(convolo_tuning_create(&options.tuning));
        assert_ok(convolo_fft_create_from(&fft, &configs[i], &options));
        for (int j = 0; convolo_fft_candidate(fft, j); j++)
            assert_int_not_equal(convolo_fft_candidate(fft, j)->verdict, CONVOLO_VERDICT_FAILED);
        convolo_fft_destroy(fft);
        options.effort = CONVOLO_STORED_ONLY;
        convolo_fft_config other = configs[i];
        other.scale = 3;
        assert_ok(convolo_fft_create_from(&fft, &other, &options));
        convolo_fft_destroy(fft);
        other.flags = 0;
        other.axis_kinds = other.axis_kinds ? (convolo_fft_kind[]){CONVOLO_FFT_DST1, CONVOLO_FFT_DST1} : NULL;
        assert_int_equal(convolo_fft_create_from(&fft, &other, &options), CONVOLO_NOT_FOUND);
        convolo_tuning_destroy(options.tuning);
    }
}

TEST(split_arrays_and_kinds_are_checked) {
    float a[N] = {0}, b[N] = {0}, c[N], d[N];
    convolo_fft_config config = {sizeof config, CONVOLO_FFT_R2C, .rank = 1, .dims = &rows, .flags = CONVOLO_FFT_SPLIT};
    convolo_fft *fft = NULL;
    assert_ok(convolo_fft_create_from(&fft, &config, NULL));
    assert_ok(convolo_fft_run_split(fft, a, NULL, c, d, NULL));
    assert_fails(convolo_fft_run(fft, a, c, NULL), CONVOLO_INVALID_ARGUMENT, "convolo_fft_run_split");
    assert_fails(convolo_fft_run_split(fft, a, b, c, d, NULL), CONVOLO_INVALID_ARGUMENT, "that array is real");
    assert_fails(convolo_fft_run_split(fft, a, NULL, c, NULL, NULL), CONVOLO_INVALID_ARGUMENT, "out_imaginary is NULL");
    assert_fails(convolo_fft_run_split(fft, a, NULL, c, c + 1, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps out_real");
    assert_fails(convolo_fft_run_split(fft, a, NULL, c, a, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps in_real");
    convolo_fft_destroy(fft);

    config.kind = CONVOLO_FFT_DCT1;
    assert_fails(convolo_fft_create_from(&fft, &config, NULL), CONVOLO_INVALID_ARGUMENT, "no complex array");
    config.flags = CONVOLO_FFT_ORTHOGONAL;
    config.dims = &(convolo_iodim){1, 1, 1};
    assert_fails(convolo_fft_create_from(&fft, &config, NULL), CONVOLO_INVALID_ARGUMENT, "at least 2 points");
    config.kind = CONVOLO_FFT_DHT;
    assert_fails(convolo_fft_create_from(&fft, &config, NULL), CONVOLO_INVALID_ARGUMENT, "DCTs and DSTs alone");
    config.axis_kinds = &(convolo_fft_kind){CONVOLO_FFT_R2C};
    assert_fails(convolo_fft_create_from(&fft, &config, NULL), CONVOLO_INVALID_ARGUMENT, "axis_kinds[0] is 2");
    config.scale = NAN;
    assert_fails(convolo_fft_create_from(&fft, &config, NULL), CONVOLO_INVALID_ARGUMENT, "must be finite");
}

TEST(bad_layouts_are_named_and_an_empty_batch_is_not_one) {
    convolo_fft *fft = NULL;
    assert_fails(plan_1d(&fft, (convolo_iodim){0, 1, 1}, row_batch, NULL), CONVOLO_INVALID_ARGUMENT, "dims[0].n is 0");
    assert_fails(plan_1d(&fft, rows, (convolo_iodim){2, N, N - 1}, NULL), CONVOLO_INVALID_ARGUMENT, "overlap itself");
    assert_fails(plan_1d(&fft, rows, (convolo_iodim){2, INT64_MIN, N}, NULL), CONVOLO_INVALID_ARGUMENT, "2^48");
    assert_fails(convolo_fft_create(&fft, CONVOLO_FFT_R2C, CONVOLO_F32, 17, &rows, 0, NULL, 0, NULL),
                 CONVOLO_INVALID_ARGUMENT, "rank of 17");
    assert_fails(convolo_fft_create(&fft, CONVOLO_FFT_R2C, CONVOLO_F32, 1, &rows, 1, NULL, 0, NULL),
                 CONVOLO_INVALID_ARGUMENT, "batch_dims is NULL");
#ifndef __SANITIZE_ADDRESS__ /* which ends the process on so large a request */
    assert_fails(plan_1d(&fft, (convolo_iodim){INT64_C(1) << 47, 1, 1}, (convolo_iodim){1, 0, 0}, NULL),
                 CONVOLO_OUT_OF_MEMORY, "memory");
#endif
    assert_null(fft);
    assert_ok(plan_1d(&fft, rows, (convolo_iodim){0, N, N}, NULL));
    assert_ok(convolo_fft_run(fft, NULL, NULL, NULL));
    convolo_fft_destroy(fft);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_forked_while_others_plan_can_plan),
        cmocka_unit_test(measuring_times_or_declines_every_method_and_stores_the_fastest),
        cmocka_unit_test(layouts_that_fftw_cannot_take_are_repacked),
        cmocka_unit_test(the_caller_may_own_or_limit_the_workspace),
        cmocka_unit_test(every_cpu_method_runs_its_threads_on_the_callers_executor),
        cmocka_unit_test(learnt_wisdom_holds_just_the_plans_that_were_made),
        cmocka_unit_test(arrays_may_interleave_but_not_overlap),
        cmocka_unit_test(one_long_transform_keeps_all_the_threads_that_it_reports_busy),
        cmocka_unit_test(every_candidate_passes_its_check_with_a_scale_split_arrays_or_mixed_kinds),
        cmocka_unit_test(split_arrays_and_kinds_are_checked),
        cmocka_unit_test(bad_layouts_are_named_and_an_empty_batch_is_not_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Fails each of the library's allocations in turn. The linker routes its posix_memalign and free through this file. */
#include "cpu/transform/fftw.h"
#include "tests/support/check.h"
#include "tests/support/test.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LIVE = 4096, ELEMENTS = 1 << 15 };

static struct {
    void *block;
    size_t bytes;
} live[MOST_LIVE];
static int live_count;
static size_t live_bytes, peak_bytes;
static int64_t allocations_until_failure = -1;

int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes);
void __real_free(void *block);
void __wrap_free(void *block);

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes) {
    if (allocations_until_failure-- == 0)
        return ENOMEM;
    if (live_count == MOST_LIVE || __real_posix_memalign(block, alignment, bytes) != 0)
        abort();
    live[live_count].block = *block;
    live[live_count++].bytes = bytes;
    live_bytes += bytes;
    peak_bytes = live_bytes > peak_bytes ? live_bytes : peak_bytes;
    return 0;
}

void __wrap_free(void *block) {
    for (int i = live_count - 1; i >= 0; i--)
        if (live[i].block == block) {
            live_bytes -= live[i].bytes;
            live[i] = live[--live_count];
            break;
        }
    __real_free(block);
}

static float x[ELEMENTS], w[ELEMENTS], y[ELEMENTS];
static convolo_problem problem;
static convolo_options options;

/* A scenario may get by without an allocation, but must otherwise say what happened. A first run that fails nothing
   makes whatever the process keeps for good. */
static void fail_each_allocation(convolo_status (*scenario)(void)) {
    assert_ok(scenario());
    int kept = live_count, refusals = 0;
    for (int64_t n = 0;; n += 1 + n / 64) {
        allocations_until_failure = n;
        convolo_status status = scenario();
        bool one_failed = allocations_until_failure < 0;
        allocations_until_failure = -1;
        if (status != CONVOLO_OK && (status != CONVOLO_OUT_OF_MEMORY || !strstr(convolo_last_error(), "memory")))
            fail_with("allocation %d of %s: status %d, %s", (int)n, options.algorithm, status, convolo_last_error());
        if (live_count != kept)
            fail_with("allocation %d of %s: %d blocks leaked", (int)n, options.algorithm, live_count - kept);
        refusals += status != CONVOLO_OK;
        if (!one_failed)
            break;
    }
    assert_true(refusals > 0);
}

static void state_layer(convolo_operation operation, int64_t groups) {
    cvl_description_init(&problem, CONVOLO_F32, 2, (int64_t[]){20, 24}, (int64_t[]){5, 5});
    assert_ok(convolo_problem_set_channels(&problem, 8, 8, groups));
    problem.operation = operation;
    problem.axis[0].padding = CONVOLO_PAD_SAME;
    problem.axis[0].mode = CONVOLO_MODE_REFLECT;
    options = (convolo_options){sizeof options, .threads = 1, .device = CONVOLO_DEVICE_CPU};
}

static convolo_status plan_and_run(void) {
    convolo_plan *plan;
    convolo_status status = convolo_plan_create(&plan, &problem, &options);
    if (status == CONVOLO_OK)
        status = problem.operation == CONVOLO_WEIGHT_GRADIENT
                     ? convolo_plan_run_weight_gradient(plan, x, w, y, NULL, NULL)
                 : problem.operation == CONVOLO_INPUT_GRADIENT ? convolo_plan_run_input_gradient(plan, x, w, y, NULL)
                                                               : convolo_plan_run(plan, x, w, NULL, y, NULL);
    convolo_plan_destroy(plan);
    return status;
}

TEST(plans_of_every_operation_and_algorithm) {
    for (int operation = CONVOLO_FORWARD; operation <= CONVOLO_WEIGHT_GRADIENT; operation++)
        for (int64_t groups = 2; groups <= 8; groups *= 4) {
            state_layer((convolo_operation)operation, groups);
            TEST_EACH_ALGORITHM (&problem, &options)
                fail_each_allocation(plan_and_run);
        }
}

static convolo_status save_load_and_run(void) {
    static char file[4 * ELEMENTS];
    convolo_function *function, *loaded = NULL;
    size_t size;
    convolo_status status = convolo_function_create(&function, &problem, w, x, &options);
    status = status ? status : convolo_function_save_buffer(function, file, sizeof file, &size);
    status = status ? status : convolo_function_load_buffer(&loaded, file, size, &options);
    status = status ? status : convolo_function_run(loaded, x, y, NULL);
    convolo_function_release(function);
    convolo_function_release(loaded);
    return status;
}

TEST(saved_functions) {
    state_layer(CONVOLO_FORWARD, 8);
    fail_each_allocation(save_load_and_run);
}

static convolo_status reshape_part_and_run(void) {
    convolo_function *function, *reshaped = NULL;
    convolo_problem shorter = problem;
    shorter.axis[0].n--;
    convolo_status status = convolo_function_create(&function, &problem, w, x, &options);
    status = status ? status : convolo_function_reshape(&reshaped, function, &shorter, NULL, NULL);
    status = status ? status : convolo_function_set_weights(function, w, NULL, NULL);
    status = status ? status : convolo_function_run(reshaped, x, y, NULL);
    convolo_function_release(function);
    convolo_function_release(reshaped);
    return status;
}

TEST(reshaped_functions) {
    state_layer(CONVOLO_FORWARD, 2);
    fail_each_allocation(reshape_part_and_run);
}

static convolo_status one_shot(void) {
    convolo_status status = convolo_sconv1d(CONVOLO_PAD_SAME, CONVOLO_MODE_ZEROS, 0, 9000, 900, 1, x, 1, w, 1, 0, y, 1);
    convolo_clear_plan_cache();
    return status;
}

TEST(one_shot_calls) { fail_each_allocation(one_shot); }

static convolo_status measure_save_and_load(void) {
    char path[64];
    (void)snprintf(path, sizeof path, "allocation-%d.json", (int)getpid());
    convolo_report *report = NULL;
    convolo_status status = convolo_tuning_create(&options.tuning);
    status = status ? status : convolo_report_create(&report, &problem, &options, 0);
    status = status ? status : convolo_tuning_save(options.tuning, path);
    status = status ? status : convolo_tuning_load(options.tuning, path);
    convolo_report_destroy(report);
    convolo_tuning_destroy(options.tuning);
    options.tuning = NULL;
    unlink(path);
    return status;
}

TEST(measuring_and_tuning_files) {
    state_layer(CONVOLO_FORWARD, 8);
    options.effort = CONVOLO_MEASURE;
    options.time_limit = 0.002;
    fail_each_allocation(measure_save_and_load);
}

static convolo_status stream(void) {
    convolo_stream *filter, *copy = NULL;
    convolo_stream_config config = {sizeof config, .taps = 5000, .block = 64, .upsampling = 2};
    convolo_status status = convolo_stream_create(&filter, &config, w, &options);
    if (status == CONVOLO_OK)
        status = convolo_stream_copy(&copy, filter);
    convolo_stream_destroy(copy);
    convolo_stream_destroy(filter);
    return status;
}

TEST(streams) {
    state_layer(CONVOLO_FORWARD, 1);
    fail_each_allocation(stream);
}

static convolo_status match_template(void) {
    convolo_match *match;
    convolo_status status = convolo_match_create(
        &match, &(convolo_match_config){sizeof(convolo_match_config), .rows = 30, .columns = 30, 9, 9}, &options);
    status = status ? status : convolo_match_run(match, x, 30, w, NULL, (float *)y, 22, NULL);
    convolo_match_destroy(match);
    return status;
}

TEST(template_matching) {
    state_layer(CONVOLO_FORWARD, 1);
    fail_each_allocation(match_template);
}

static convolo_fft_kind transform_kind;
static int64_t transform_points = 48;

static convolo_status transform(void) {
    convolo_fft *fft;
    const int64_t n = transform_points, count = 1536 / n, stride = count > 1 ? 3 : 1;
    convolo_status status = convolo_fft_create(&fft, transform_kind, CONVOLO_C64, 1, &(convolo_iodim){n, stride, 1}, 1,
                                               &(convolo_iodim){count, 3 * n, n}, 0, &options);
    status = status ? status : convolo_fft_run(fft, x, y, NULL);
    convolo_fft_destroy(fft);
    return status;
}

TEST(transforms) {
    static const struct {
        const char *algorithm;
        convolo_fft_kind kind;
        int64_t n;
    } cases[] = {{"bluestein", CONVOLO_FFT_FORWARD, 47},
                 {"bluestein", CONVOLO_FFT_R2C, 1018},
                 {"rader", CONVOLO_FFT_FORWARD, 37},
                 {"rader", CONVOLO_FFT_FORWARD, 1009},
                 {"four_step", CONVOLO_FFT_C2R, 1155},
                 {"sweeps", CONVOLO_FFT_DCT4, 1024},
                 {"sweeps", CONVOLO_FFT_DHT, 800},
                 {"sweeps", CONVOLO_FFT_DST2, 3},
                 {CVL_HAS_FFTW ? "fftw" : "sweeps_repacked", CONVOLO_FFT_FORWARD, 48},
                 {"lanes", CONVOLO_FFT_FORWARD, 48},
                 {NULL, CONVOLO_FFT_FORWARD, 48}};
    state_layer(CONVOLO_FORWARD, 1);
    for (int i = 0; i < CVL_COUNT(cases); i++) {
        options.algorithm = cases[i].algorithm;
        transform_kind = cases[i].kind;
        transform_points = cases[i].n;
        fail_each_allocation(transform);
    }
}

/* The search opens some candidates twice. */
TEST(measuring_transforms_returns_its_memory) {
    int kept = live_count;
    for (int round = 0; round < 10; round++) {
        options = (convolo_options){sizeof options, CONVOLO_MEASURE, 1, CONVOLO_DEVICE_CPU, .time_limit = 0.1};
        assert_ok(convolo_tuning_create(&options.tuning));
        assert_ok(transform());
        convolo_tuning_destroy(options.tuning);
        assert_int_equal(live_count, kept);
    }
}

TEST(a_limit_holds_while_tuning_and_memory_returns) {
    enum { LIMIT = 64 << 10, ARRAYS_AND_BOOKS = 96 << 10 };
    size_t kept = live_bytes;
    for (int64_t n = 10; n <= 500; n += 7) {
        cvl_description_init(&problem, CONVOLO_F32, 1, &n, (int64_t[]){n / 2});
        options = (convolo_options){sizeof options,     CONVOLO_MEASURE,          1,
                                    CONVOLO_DEVICE_CPU, .workspace_limit = LIMIT, .time_limit = 0.002};
        peak_bytes = 0;
        assert_ok(convolo_tuning_create(&options.tuning));
        assert_ok(plan_and_run());
        convolo_tuning_destroy(options.tuning);
        assert_in_range(peak_bytes - kept, 1, LIMIT + ARRAYS_AND_BOOKS);
        assert_int_equal(live_bytes, kept);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plans_of_every_operation_and_algorithm),
        cmocka_unit_test(saved_functions),
        cmocka_unit_test(reshaped_functions),
        cmocka_unit_test(one_shot_calls),
        cmocka_unit_test(measuring_and_tuning_files),
        cmocka_unit_test(streams),
        cmocka_unit_test(template_matching),
        cmocka_unit_test(transforms),
        cmocka_unit_test(measuring_transforms_returns_its_memory),
        cmocka_unit_test(a_limit_holds_while_tuning_and_memory_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Rates: how they steer the default choice, and how a tuning keeps them. */
#include "core/machine.h"
#include "core/memory.h"
#include "tests/support/test.h"
#include "tune/document.h"
#include "tune/kinship.h"

#include <math.h>
#include <string.h>

static convolo_tuning *tuning_with(cvl_rate rate, double times) {
    convolo_tuning *tuning;
    cvl_calibration calibration = {*cvl_built_in_rates()};
    calibration.rates.of[rate] *= times;
    if (rate == CVL_RATE_BUTTERFLY) /* FFTW's too */
        calibration.rates.of[CVL_RATE_NARROW_BUTTERFLY] *= times;
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(cvl_tuning_keep_calibration(tuning, &calibration));
    return tuning;
}

typedef struct choice {
    char algorithm[CVL_NAME_BYTES], parameters[192];
    double seconds;
} choice;

static choice choose_for_image(convolo_tuning *tuning, int64_t side, int64_t taps) {
    const convolo_options options = {sizeof options, .threads = 1, .tuning = tuning};
    convolo_problem *problem;
    convolo_report *report;
    assert_ok(convolo_problem_create(&problem, CONVOLO_F32, 2, (int64_t[]){side, side}, (int64_t[]){taps, taps}));
    assert_ok(convolo_problem_set_padding(problem, 1, &(convolo_padding){CONVOLO_PAD_SAME}));
    assert_ok(convolo_report_create(&report, problem, &options, 0));
    const convolo_candidate *first = convolo_report_candidate(report, 0, 0);
    choice c = {.seconds = first->predicted_seconds};
    (void)snprintf(c.algorithm, sizeof c.algorithm, "%s", first->algorithm);
    (void)snprintf(c.parameters, sizeof c.parameters, "%s", first->parameters);
    convolo_report_destroy(report);
    convolo_problem_destroy(problem);
    convolo_tuning_destroy(tuning);
    return c;
}

TEST(dear_multiply_adds_favour_transforms_and_dear_butterflies_direct_sums) {
    assert_non_null(strstr(choose_for_image(tuning_with(CVL_RATE_MULTIPLY_ADD, 15), 500, 9).algorithm, "fft"));
    assert_non_null(strstr(choose_for_image(tuning_with(CVL_RATE_BUTTERFLY, 15), 500, 11).algorithm, "direct"));
}

TEST(slow_memory_lengthens_only_what_outgrows_the_caches) {
    const double large = choose_for_image(tuning_with(CVL_RATE_MEMORY, 1), 8192, 3).seconds;
    const double small = choose_for_image(tuning_with(CVL_RATE_MEMORY, 1), 64, 3).seconds;
    assert_true(choose_for_image(tuning_with(CVL_RATE_MEMORY, 10), 8192, 3).seconds > 2 * large);
    assert_true(choose_for_image(tuning_with(CVL_RATE_MEMORY, 10), 64, 3).seconds < 1.01 * small);
}

TEST(streaming_stores_are_taken_only_where_they_are_cheap) {
    assert_non_null(strstr(choose_for_image(tuning_with(CVL_RATE_BYPASS, 0.05), 4096, 3).parameters, "memory=2"));
    const double dear = 4 * cvl_built_in_rates()->of[CVL_RATE_MEMORY] / cvl_built_in_rates()->of[CVL_RATE_BYPASS];
    assert_null(strstr(choose_for_image(tuning_with(CVL_RATE_BYPASS, dear), 4096, 3).parameters, "memory=2"));
}

TEST(transforms_have_real_predictions) {
    double seconds[2];
    for (int i = 0; i < 2; i++) {
        convolo_fft *fft;
        assert_ok(convolo_fft_create(&fft, CONVOLO_FFT_FORWARD, CONVOLO_F32, 1, &(convolo_iodim){4096 << 6 * i, 1, 1},
                                     0, NULL, 0, &(convolo_options){sizeof(convolo_options), .threads = 1}));
        seconds[i] = convolo_fft_candidate(fft, 0)->predicted_seconds;
        convolo_fft_destroy(fft);
    }
    assert_true(seconds[0] > 1e-6 && seconds[0] < 1e-4 && seconds[1] > 64 * seconds[0] &&
                seconds[1] < 640 * seconds[0]);
}

/* ---- Storage ---- */

static void parse_export(void *document, const char *text, size_t size) {
    *(json_t **)document = json_loadb(text, size, 0, NULL);
}

static json_t *export(convolo_tuning *tuning) {
    json_t *document = NULL;
    assert_ok(convolo_tuning_export(tuning, parse_export, (void *)&document));
    convolo_tuning_destroy(tuning);
    return document;
}

static convolo_tuning *import(json_t *document) {
    convolo_tuning *tuning;
    char *text = json_dumps(document, 0);
    assert_ok(convolo_tuning_create(&tuning));
    assert_ok(convolo_tuning_import(tuning, text, strlen(text)));
    free(text);
    json_decref(document);
    return tuning;
}

static json_t *record_of(const json_t *document) { return json_array_get(json_object_get(document, "rates"), 0); }

static void assert_rates(convolo_tuning *tuning, const char *origin, double memory_times) {
    cvl_calibration found;
    cvl_tuning_calibration(tuning, &found);
    if (!strstr(convolo_tuning_rates(tuning, NULL, NULL), origin))
        fail_with("the rates are: %s", convolo_tuning_rates(tuning, NULL, NULL));
    assert_true(fabs(found.rates.of[CVL_RATE_MEMORY] - memory_times * cvl_built_in_rates()->of[CVL_RATE_MEMORY]) <
                1e-3);
    convolo_tuning_destroy(tuning);
}

TEST(a_calibration_survives_its_file_and_serves_only_its_machine) {
    assert_rates(import(export(tuning_with(CVL_RATE_MEMORY, 3))), "calibrated", 3);
    json_t *document = export(tuning_with(CVL_RATE_MEMORY, 3));
    json_object_set_new(record_of(document), "machine", json_string("Another CPU; neon"));
    document = export(import(document));
    assert_non_null(record_of(document));
    assert_rates(import(document), "built in", 1);
}

TEST(damaged_and_absurd_rates_are_reported_and_ignored) {
    assert_rates(import(export(tuning_with(CVL_RATE_MEMORY, 1000))), "\"memory\" is absurd", 1);
    assert_rates(import(export(tuning_with(CVL_RATE_MULTIPLY_ADD, 0))), "\"multiply_add\" is absurd", 1);
    const char *const spoilt[][3] = {{"rates", "{\"memory\": \"fast\"}", "absurd"},
                                     {"rates", "{\"copy\": 1e300}", "absurd"},
                                     {"rates", "{}", "checksum"},
                                     {"rates", "[]", "malformed"},
                                     {"slowness", "{\"sweeps\": -1}", "absurd"},
                                     {"measured_at_us", "-1", "malformed"}};
    for (int i = 0; i < CVL_COUNT(spoilt); i++) {
        json_t *document = export(tuning_with(CVL_RATE_MEMORY, 3));
        json_object_set_new(record_of(document), spoilt[i][0], json_loads(spoilt[i][1], JSON_DECODE_ANY, NULL));
        assert_rates(import(document), spoilt[i][2], 1);
    }
}

static int cancel(void *data) { return data == NULL; }

TEST(calibrating_keeps_rates_that_its_own_file_accepts_unless_it_is_cancelled) {
    convolo_tuning *tuning;
    convolo_options options = {sizeof options, .time_limit = 0.3, .cancelled = cancel};
    assert_ok(convolo_tuning_create(&tuning));
    assert_fails(convolo_tuning_calibrate(tuning, &options), CONVOLO_CANCELLED, "cancelled");
    assert_true(cvl_tuning_is_empty(tuning));
    options.cancelled = NULL;
    assert_ok(convolo_tuning_calibrate(tuning, &options));
    tuning = import(export(tuning));
    cvl_calibration found;
    assert_true(cvl_tuning_calibration(tuning, &found));
    assert_memory_not_equal(&found.rates, cvl_built_in_rates(), sizeof found.rates);
    convolo_tuning_destroy(tuning);
}

/* ---- Kinship ---- */

static double distance(const char *own, const char *other) {
    const cvl_outline a = cvl_outline_of(own), b = cvl_outline_of(other);
    return a.lineage == b.lineage ? cvl_kinship_of(&a, &b).distance : INFINITY;
}

TEST(only_batches_and_lengths_may_differ_between_neighbours) {
    const char *layer = "forward f32 batch=1 cin=8 size=16x16 kernel=3x3 output=8x8 before=0x1 x_strides=0x256x16x1";
    assert_true(
        distance(layer, "forward f32 batch=4 cin=8 size=16x32 kernel=3x3 output=8x16 x_strides=4096x512x32x1") == 3);
    assert_true(
        isinf(distance(layer, "forward f32 batch=1 cin=8 size=16x16 kernel=3x3 output=8x8 x_strides=0x1x128x8")));
    assert_true(
        isinf(distance(layer, "forward f32 batch=1 cin=9 size=16x16 kernel=3x3 output=8x8 x_strides=0x256x16x1")));
    assert_true(distance("fft r2c f32 dims=64:8:8 batch=8:1:1", "fft r2c f32 dims=64:16:16 batch=16:1:1") == 1);
    assert_true(isinf(distance("fft r2c f32 dims=64:1:1 batch=8:64:33", "fft r2c f32 dims=67:1:1 batch=8:67:34")));
    const char *const odd[] = {"", " ", "size=", "size=x", "batch=-99999999999999999999999:::", "dims=1 ="};
    for (int i = 0; i < CVL_COUNT(odd); i++)
        assert_true(distance(odd[i], odd[i]) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dear_multiply_adds_favour_transforms_and_dear_butterflies_direct_sums),
        cmocka_unit_test(slow_memory_lengthens_only_what_outgrows_the_caches),
        cmocka_unit_test(streaming_stores_are_taken_only_where_they_are_cheap),
        cmocka_unit_test(transforms_have_real_predictions),
        cmocka_unit_test(a_calibration_survives_its_file_and_serves_only_its_machine),
        cmocka_unit_test(damaged_and_absurd_rates_are_reported_and_ignored),
        cmocka_unit_test(calibrating_keeps_rates_that_its_own_file_accepts_unless_it_is_cancelled),
        cmocka_unit_test(only_batches_and_lengths_may_differ_between_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Template matching against its definition, summed in long double. */
#include "core/problem.h"
#include "tests/support/arrays.h"
#include "tests/support/test.h"

#include <complex.h>
#include <math.h>
#include <string.h>

typedef enum scene { NOISE, BRIGHT_AND_FAINT, PLATEAUS, OUTLIERS, SCENES } scene;

typedef struct trial {
    convolo_match_config config;
    convolo_options options;
    test_array image, templ, mask, scores; /* as floats' worth of bytes, against guard pages */
    int64_t image_stride, score_stride;
} trial;

static long double get(convolo_storage storage, const void *array, int64_t i) {
    return creall(cvl_load_stored(CONVOLO_F64, storage, array, i));
}

static void set(convolo_storage storage, void *array, int64_t i, long double value) {
    cvl_store_stored(CONVOLO_F64, storage, false, array, i, value);
}

static test_array numbers(convolo_storage storage, int64_t count, test_random *random) {
    int64_t doubles = cvl_ceil_div(count * cvl_number_bytes(CONVOLO_F64, storage), sizeof(double));
    return test_array_create(CONVOLO_F64, (cvl_view){{1, 1, 1, 1, doubles}, {0, 0, 0, 0, 1}}, random);
}

static long double sample_of(scene kind, convolo_storage storage, int64_t row, int64_t column, test_random *random) {
    const bool is_byte = cvl_number_bytes(CONVOLO_F64, storage) == 1;
    const long double bright = is_byte ? 120 : storage == CONVOLO_STORAGE_F64 ? 1e12 : 30000;
    const long double step = cvl_storage_step(storage, bright);
    if (kind == BRIGHT_AND_FAINT)
        return (column < 40 ? bright : 3) + step * test_chance(random, 3);
    if (kind == PLATEAUS)
        return floorl(bright / 2) * (long double)((row / 19 + column / 23) % 3) +
               step * (test_between(random, 0, 999) == 0);
    if (kind == OUTLIERS && test_between(random, 0, 999) == 0)
        return (long double[]){1e15, -6e4, NAN, INFINITY}[test_between(random, 0, 3)];
    return 50 + 50 * test_uniform(random);
}

/* The template is a piece of the image, at `cut`, but for what is not finite. */
static trial make_trial(convolo_match_config c, scene kind, const int64_t cut[2], test_random *random) {
    const int64_t width = c.columns * c.channels, template_width = c.template_columns * c.channels;
    const int64_t weights = c.template_rows * c.template_columns * cvl_max(c.mask_channels, 1);
    trial t = {c, {sizeof t.options, .threads = (int)test_between(random, 1, 3)}};
    t.image_stride = width + test_between(random, 0, 3);
    t.score_stride = c.columns - c.template_columns + 1 + test_between(random, 0, 3);
    t.image = numbers(c.storage, (c.rows - 1) * t.image_stride + width, random);
    t.templ = numbers(c.storage, c.template_rows * template_width, random);
    t.mask = numbers(CONVOLO_STORAGE_F32, weights, random);
    t.scores = test_array_create(CONVOLO_F32,
                                 (cvl_view){{1, 1, 1, c.rows - c.template_rows + 1, c.columns - c.template_columns + 1},
                                            {0, 0, 0, t.score_stride, 1}},
                                 random);
    for (int64_t i = 0; i < c.rows * width; i++)
        set(c.storage, t.image.data, i / width * t.image_stride + i % width,
            sample_of(kind, c.storage, i / width, i % width / c.channels, random));
    for (int64_t i = 0; i < c.template_rows * template_width; i++) {
        long double value =
            get(c.storage, t.image.data,
                (cut[0] + i / template_width) * t.image_stride + cut[1] * c.channels + i % template_width);
        set(c.storage, t.templ.data, i, isfinite(value) ? value : 1);
    }
    const bool is_binary = test_chance(random, 50);
    for (int64_t i = 0; i < weights; i++)
        ((float *)t.mask.data)[i] = test_chance(random, 30) ? 0 : is_binary ? 1 : (float)(1.1 + test_uniform(random));
    return t;
}

static void destroy_trial(trial *t) {
    test_array_destroy(&t->image);
    test_array_destroy(&t->templ);
    test_array_destroy(&t->mask);
    test_array_destroy(&t->scores);
}

static convolo_status run(const trial *t, const convolo_match *match, const convolo_context *context) {
    return convolo_match_run(match, t->image.data, t->image_stride, t->templ.data,
                             t->config.mask_channels ? t->mask.data : NULL, t->scores.data, t->score_stride, context);
}

static long double mask_at(const trial *t, int64_t pixel, int64_t channel) {
    const int64_t channels = t->config.mask_channels;
    return channels ? ((const float *)t->mask.data)[pixel * channels + channel % channels] : 1;
}

/* One channel of a window, centred if the method says so, times the mask. */
static void terms_of(const trial *t, const void *array, int64_t first, int64_t stride, int64_t channel,
                     long double *terms) {
    const convolo_match_config *c = &t->config;
    const int64_t taps = c->template_rows * c->template_columns;
    long double pivot = 0, mean = 0, weight = 0;
    for (int64_t i = 0; i < taps; i++) {
        terms[i] = get(c->storage, array,
                       first + i / c->template_columns * stride + i % c->template_columns * c->channels + channel);
        pivot = mask_at(t, i, channel) > 0 && c->method >= CONVOLO_MATCH_CCOEFF ? terms[i] : pivot;
    }
    for (int64_t i = 0; i < taps && c->method >= CONVOLO_MATCH_CCOEFF; i++) {
        mean += mask_at(t, i, channel) * (terms[i] - pivot);
        weight += mask_at(t, i, channel);
    }
    for (int64_t i = 0; i < taps; i++)
        terms[i] = mask_at(t, i, channel) * (terms[i] - pivot - (weight > 0 ? mean / weight : 0));
}

static void check_score(const trial *t, int64_t row, int64_t column) {
    const convolo_match_config *c = &t->config;
    const int64_t taps = c->template_rows * c->template_columns;
    long double a[taps], b[taps], aa = 0, bb = 0, ab = 0, difference = 0;
    for (int64_t channel = 0; channel < c->channels; channel++) {
        terms_of(t, t->image.data, row * t->image_stride + column * c->channels, t->image_stride, channel, a);
        terms_of(t, t->templ.data, 0, c->template_columns * c->channels, channel, b);
        for (int64_t i = 0; i < taps; i++) {
            aa += a[i] * a[i], bb += b[i] * b[i], ab += a[i] * b[i];
            difference += (a[i] - b[i]) * (a[i] - b[i]);
        }
    }
    const bool subtracts = c->method <= CONVOLO_MATCH_SQDIFF_NORMED, is_normed = c->method % 2 == 1;
    const long double norm = sqrtl(aa * bb);
    long double want = subtracts ? difference : ab, scale = subtracts ? fminl(aa + bb, 1e3 * difference) : norm;
    if (is_normed && norm == 0)
        want = subtracts || (c->method == CONVOLO_MATCH_CCOEFF_NORMED && bb == 0), scale = 0;
    else if (is_normed)
        want = subtracts && !c->mask_channels ? fminl(want / norm, 1) : want / norm, scale /= norm;
    const float got = ((const float *)t->scores.data)[row * t->score_stride + column];
    if (isfinite(aa) ? !(fabsl(got - want) <= 1e-4 * scale) : !isnan(got))
        fail_with("method %d, storage %d, %d channels, mask %d, %dx%d in %dx%d: at (%d, %d) %.9g is not %.9Lg",
                  c->method, c->storage, (int)c->channels, (int)c->mask_channels, (int)c->template_rows,
                  (int)c->template_columns, (int)c->rows, (int)c->columns, (int)row, (int)column, got, want);
}

static void check_trial(trial *t, const int64_t cut[2], int samples, test_random *random) {
    const int64_t *n = t->scores.view.n + 3;
    convolo_match *match;
    assert_ok(convolo_match_create(&match, &t->config, &t->options));
    const size_t bytes = convolo_match_workspace_bytes(match);
    assert_true(!t->options.workspace_limit || bytes <= t->options.workspace_limit);
    test_array workspace = test_buffer_create(bytes);
    assert_ok(run(t, match,
                  test_chance(random, 50) ? &(convolo_context){sizeof(convolo_context), workspace.data, bytes} : NULL));
    assert_true(test_array_gaps_untouched(&t->scores));
    check_score(t, cut[0], cut[1]);
    check_score(t, n[0] - 1, n[1] - 1);
    for (int i = 0; i < samples; i++)
        check_score(t, test_between(random, 0, n[0] - 1), test_between(random, 0, n[1] - 1));
    test_array_destroy(&workspace);
    convolo_match_destroy(match);
    destroy_trial(t);
}

TEST(scores_follow_their_definition_on_any_data) {
    test_random random = test_seed(171);
    for (int round = 0; round < test_rounds(300); round++) {
        convolo_match_config c = {sizeof c, (convolo_match_method)(round % 6),
                                  (convolo_storage)test_between(&random, CONVOLO_STORAGE_U8, CONVOLO_STORAGE_F64)};
        if (test_chance(&random, 50))
            c.storage =
                (convolo_storage[]){CONVOLO_STORAGE_U8, CONVOLO_STORAGE_F32, CONVOLO_STORAGE_F64}[round / 6 % 3];
        c.template_rows = test_between(&random, 1, 18), c.template_columns = test_between(&random, 1, 18);
        c.rows = c.template_rows + test_between(&random, 0, 60),
        c.columns = c.template_columns + test_between(&random, 0, 90);
        c.channels = test_chance(&random, 50) ? 1 : test_between(&random, 2, 4);
        c.mask_channels = test_chance(&random, 60) ? 0 : test_chance(&random, 50) ? 1 : c.channels;
        const int64_t cut[2] = {test_between(&random, 0, c.rows - c.template_rows),
                                test_between(&random, 0, c.columns - c.template_columns)};
        trial t = make_trial(c, (scene)test_between(&random, 0, SCENES - 1), cut, &random);
        t.options.workspace_limit = test_chance(&random, 30) ? 1500000 : 0;
        check_trial(&t, cut, 60, &random);
    }
}

TEST(threads_share_the_blocks_of_a_large_image) {
    test_random random = test_seed(172);
    for (scene kind = 0; kind < SCENES; kind++) {
        const convolo_match_config c = {
            sizeof c, CONVOLO_MATCH_CCOEFF_NORMED, CONVOLO_STORAGE_F32, 530, 610, 33, 40, 1, kind == PLATEAUS};
        const int64_t cut[2] = {250, 20};
        trial t = make_trial(c, kind, cut, &random);
        t.options.threads = 3;
        check_trial(&t, cut, 300, &random);
    }
}

TEST(the_workspace_follows_the_template_and_not_the_image) {
    convolo_match *match;
    assert_ok(convolo_match_create(
        &match, &(convolo_match_config){sizeof(convolo_match_config), .rows = 100000, .columns = 100000, 48, 48},
        &(convolo_options){sizeof(convolo_options), .threads = 1}));
    assert_in_range(convolo_match_workspace_bytes(match), 1, 16 << 20);
    convolo_match_destroy(match);
}

TEST(bad_arguments_are_named) {
    const convolo_match_config good = {sizeof good, .rows = 4, .columns = 4, 2, 2};
    convolo_match *match;
#define REFUSES(field, value, words)                                                             \
    do {                                                                                         \
        convolo_match_config bad = good;                                                         \
        bad.field = (value);                                                                     \
        assert_fails(convolo_match_create(&match, &bad, NULL), CONVOLO_INVALID_ARGUMENT, words); \
    } while (0)
    REFUSES(method, (convolo_match_method)6, "method is 6");
    REFUSES(storage, (convolo_storage)12, "storage is 12");
    REFUSES(channels, 5, "channels is 5");
    REFUSES(mask_channels, 2, "mask_channels is 2");
    REFUSES(template_rows, 5, "fit in the image");
    REFUSES(template_columns, 0, "must have a pixel");
    REFUSES(rows, INT64_MAX, "at most 2^40");
    assert_fails(
        convolo_match_create(&match, &good, &(convolo_options){sizeof(convolo_options), .workspace_limit = 100}),
        CONVOLO_UNSUPPORTED, "workspace_limit is 100");

    float image[16] = {0}, templ[4] = {1, 2, 3, NAN}, mask[4] = {1, 1, 1, 0}, scores[9];
    assert_ok(convolo_match_create(&match, &good, NULL));
#define REFUSES_RUN(words, ...) assert_fails(convolo_match_run(match, __VA_ARGS__), CONVOLO_INVALID_ARGUMENT, words)
    REFUSES_RUN("image is NULL", NULL, 4, templ, NULL, scores, 3, NULL);
    REFUSES_RUN("not aligned", (char *)image + 1, 4, templ, NULL, scores, 3, NULL);
    REFUSES_RUN("image_stride", image, INT64_MIN, templ, NULL, scores, 3, NULL);
    REFUSES_RUN("mask_channels is 0", image, 4, templ, mask, scores, 3, NULL);
    REFUSES_RUN("rows of scores overlap", image, 4, templ, NULL, scores, 2, NULL);
    REFUSES_RUN("overlaps image", image, 4, templ, NULL, image, 3, NULL);
    REFUSES_RUN("must be finite", image, 4, templ, NULL, scores, 3, NULL);
    REFUSES_RUN("workspace_bytes is 8", image, 4, templ, NULL, scores, 3,
                &(convolo_context){sizeof(convolo_context), mask, 8});
    convolo_match_destroy(match);

    convolo_match_config masked = good;
    masked.mask_channels = 1;
    assert_ok(convolo_match_create(&match, &masked, NULL));
    assert_ok(convolo_match_run(match, image, 4, templ, mask, scores, 3, NULL));
    assert_near(scores[8], 14, 1e-5);
    mask[0] = -1;
    REFUSES_RUN("not negative", image, 4, templ, mask, scores, 3, NULL);
    convolo_match_destroy(match);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_follow_their_definition_on_any_data),
        cmocka_unit_test(threads_share_the_blocks_of_a_large_image),
        cmocka_unit_test(the_workspace_follows_the_template_and_not_the_image),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

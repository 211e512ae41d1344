/* Streams against the plain sum, under any chunking; and their promises to a real-time caller. */
#include "core/float_mode.h"
#include "cpu/stream/engine.h"
#include "cpu/stream/process.h"
#include "tests/support/arrays.h"
#include "tests/support/hard_data.h"
#include "tests/support/test.h"

#include <complex.h>
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

/* The linker routes these through here, for all of the library and its FFTW. */
static int forbidden_calls;
#define COUNT_CALLS(type, name, parameters, arguments) \
    type __real_##name parameters;                     \
    type __wrap_##name parameters;                     \
    type __wrap_##name parameters {                    \
        forbidden_calls++;                             \
        return __real_##name arguments;                \
    }
COUNT_CALLS(void *, malloc, (size_t bytes), (bytes))
COUNT_CALLS(void *, calloc, (size_t count, size_t bytes), (count, bytes))
COUNT_CALLS(void *, memalign, (size_t alignment, size_t bytes), (alignment, bytes))
COUNT_CALLS(int, posix_memalign, (void **block, size_t alignment, size_t bytes), (block, alignment, bytes))
COUNT_CALLS(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))

typedef struct signals {
    convolo_stream_config config;
    int64_t frames, outputs; /* the outputs include the tail */
    test_array h, x, y;
} signals;

static test_array dense_array(convolo_type type, int64_t count, test_random *random) {
    test_array array = test_array_create(type, (cvl_view){{1, 1, 1, 1, count}, {0, 0, 0, 0, 1}}, random);
    test_array_randomize(&array, random);
    return array;
}

static signals signals_create(convolo_stream_config c, int64_t frames, test_random *random) {
    convolo_type real = cvl_is_double(c.type) ? CONVOLO_F64 : CONVOLO_F32;
    signals s = {c, frames, cvl_ceil_div((frames - 1) * c.upsampling + c.taps, c.decimation)};
    s.h = dense_array(c.real_taps ? real : c.type, c.out_channels * c.in_channels / c.groups * c.taps, random);
    s.x = dense_array(c.type, frames * c.in_channels, random);
    s.y = dense_array(c.type, s.outputs * c.out_channels, random);
    return s;
}

static void signals_destroy(signals *s) {
    test_array_destroy(&s->h);
    test_array_destroy(&s->x);
    test_array_destroy(&s->y);
}

static cvl_wide plain_sum(const signals *s, int64_t t, int64_t out) {
    const convolo_stream_config *c = &s->config;
    int64_t group_in = c->in_channels / c->groups, first = out / (c->out_channels / c->groups) * group_in;
    int64_t now = t * c->decimation;
    cvl_wide sum = 0;
    for (int64_t in = 0; in < group_in; in++)
        for (int64_t i = cvl_min(now / c->upsampling, s->frames - 1); i >= 0 && now - i * c->upsampling < c->taps; i--)
            sum += cvl_load_wide(s->h.type, s->h.data, (out * group_in + in) * c->taps + now - i * c->upsampling) *
                   cvl_load_wide(c->type, s->x.data, i * c->in_channels + first + in);
    return sum;
}

/* Checks at least one frame in each 64, the shortest partition, and the last. */
static void assert_right(const signals *s, test_random *random) {
    long double difference = 0, norm = 0;
    for (int64_t t = s->outputs - 1; t >= 0; t -= test_between(random, 1, cvl_clamp(s->outputs / 30, 1, 63))) {
        int64_t out = test_between(random, 0, s->config.out_channels - 1);
        cvl_wide right = plain_sum(s, t, out), off = test_get(&s->y, t * s->config.out_channels + out) - right;
        difference += creall(off * conjl(off));
        norm += creall(right * conjl(right));
    }
    const convolo_stream_config *c = &s->config;
    if (!(sqrtl(difference) <= cvl_tolerance(c->type) * sqrtl(norm)))
        fail_with("error %Lg: type %d, %" PRId64 " taps, %" PRId64 " to %" PRId64 " channels, decimation %" PRId64,
                  sqrtl(difference / norm), c->type, c->taps, c->in_channels, c->out_channels, c->decimation);
}

/* With no latency. */
static int64_t outputs_after(const convolo_stream_config *c, int64_t frames) {
    return frames ? cvl_ceil_div((frames - 1) * c->upsampling + cvl_min(c->upsampling, c->taps), c->decimation) : 0;
}

/* From where the stream is, and with the tail if `end` is the signal's. */
static void feed_until(convolo_stream *stream, const signals *s, int64_t end, int64_t longest_chunk,
                       test_random *random) {
    int64_t element = (int64_t)cvl_element_bytes(s->config.type), done = convolo_stream_position(stream);
    int64_t made = outputs_after(&s->config, done), written = -1;
    while (done < end) {
        int64_t chunk = cvl_min(test_between(random, 0, longest_chunk), end - done);
        int64_t promised = convolo_stream_output_frames(stream, chunk);
        assert_ok(convolo_stream_process(stream, cvl_at(s->x.data, done * s->config.in_channels * element), chunk,
                                         cvl_at(s->y.data, made * s->config.out_channels * element), &written));
        assert_int_equal(written, promised);
        done += chunk;
        made += written;
        assert_int_equal(made, outputs_after(&s->config, done));
    }
    if (end < s->frames)
        return;
    assert_int_equal(convolo_stream_tail_frames(stream), s->outputs - made);
    assert_ok(convolo_stream_flush(stream, cvl_at(s->y.data, made * s->config.out_channels * element), &written));
    assert_int_equal(written, s->outputs - made);
}

static void feed(convolo_stream *stream, const signals *s, int64_t longest_chunk, test_random *random) {
    feed_until(stream, s, s->frames, longest_chunk, random);
}

static convolo_stream_config mono(convolo_type type, int64_t taps, int64_t block) {
    return (convolo_stream_config){sizeof(convolo_stream_config), type, 0, taps, 1, 1, 1, 1, block, 1};
}

static convolo_stream *create(const signals *s, const convolo_options *options) {
    convolo_stream *stream = NULL;
    assert_ok(convolo_stream_create(&stream, &s->config, s->h.data, options));
    return stream;
}

static convolo_stream_config draw_config(int round, test_random *random) {
    convolo_stream_config c = mono((convolo_type)test_between(random, 0, 3),
                                   test_between(random, 1, round % 3 ? 1500 : 12), test_between(random, 1, 300));
    c.real_taps = test_chance(random, 40);
    c.groups = test_between(random, 1, 2);
    c.in_channels = c.groups * test_between(random, 1, 2);
    c.out_channels = c.groups * test_between(random, 1, 3);
    c.decimation = test_chance(random, 50) ? 1 : test_between(random, 2, round % 2 ? 4 : 20);
    c.upsampling = test_chance(random, 50) ? 1 : test_between(random, 2, test_chance(random, 70) ? 4 : 50);
    return c;
}

TEST(any_chunking_gives_the_one_shot_result_bit_for_bit_alike) {
    test_random random = test_seed(11);
    for (int round = 0; round < test_rounds(200); round++) {
        convolo_stream_config c = draw_config(round, &random);
        signals s = signals_create(c, test_between(&random, 1, c.upsampling > 4 ? 300 : 2500), &random);
        convolo_stream *stream =
            create(&s, &(convolo_options){sizeof(convolo_options), .direct_only = round % 10 == 1});
        feed(stream, &s, round % 2 ? 3 : 100, &random);
        assert_right(&s, &random);

        size_t bytes = s.outputs * c.out_channels * cvl_element_bytes(c.type);
        void *first = memcpy(malloc(bytes), s.y.data, bytes);
        memset(s.y.data, 0, bytes);
        feed(stream, &s, 3000, &random);
        assert_memory_equal(first, s.y.data, bytes);
        free(first);
        convolo_stream_destroy(stream);
        signals_destroy(&s);
    }
}

static convolo_stream *resumed(const convolo_stream *original, const signals *s) {
    int64_t frames = convolo_stream_history(original, NULL);
    void *past = malloc((size_t)(frames * s->config.in_channels + 1) * cvl_element_bytes(s->config.type));
    assert_int_equal(convolo_stream_history(original, past), frames);
    convolo_stream *stream = create(s, NULL);
    assert_ok(convolo_stream_resume(stream, past, frames, convolo_stream_position(original)));
    free(past);
    return stream;
}

TEST(a_copied_or_resumed_stream_goes_on_with_the_same_bits) {
    test_random random = test_seed(21);
    for (int round = 0; round < test_rounds(80); round++) {
        convolo_stream_config c = draw_config(round, &random);
        signals s = signals_create(c, test_between(&random, 2, c.upsampling > 4 ? 400 : 8000), &random);
        convolo_stream *original = create(&s, NULL), *copy = NULL;
        int64_t stop = test_between(&random, 0, s.frames - 1);
        feed_until(original, &s, stop, 500, &random);
        assert_ok(convolo_stream_copy(&copy, original));
        convolo_stream *followers[] = {copy, resumed(original, &s), NULL};
        followers[2] = resumed(followers[1], &s);
        feed(original, &s, 500, &random);
        convolo_stream_destroy(original);

        size_t frame = c.out_channels * cvl_element_bytes(c.type), bytes = s.outputs * frame;
        size_t before = outputs_after(&c, stop) * frame;
        void *right = memcpy(malloc(bytes), s.y.data, bytes);
        for (int i = 0; i < CVL_COUNT(followers); i++) {
            memset(cvl_at(s.y.data, (int64_t)before), 1, bytes - before);
            feed(followers[i], &s, 500, &random);
            assert_memory_equal(right, s.y.data, bytes);
            convolo_stream_destroy(followers[i]);
        }
        free(right);
        signals_destroy(&s);
    }
}

TEST(a_long_upsampling_filter_gets_partitions_and_a_short_one_keeps_nan_local) {
    test_random random = test_seed(22);
    convolo_stream_config c = mono(CONVOLO_F32, 30000, 256);
    c.upsampling = 3, c.decimation = 2;
    signals s = signals_create(c, 12000, &random);
    convolo_stream *stream = create(&s, NULL);
    assert_non_null(strstr(convolo_stream_algorithm(stream), "3 phases of direct"));
    assert_non_null(strchr(convolo_stream_algorithm(stream), 'x'));
    feed(stream, &s, 300, &random);
    assert_right(&s, &random);
    convolo_stream_destroy(stream);
    signals_destroy(&s);

    c.taps = 3201, c.upsampling = 160, c.decimation = 147;
    s = signals_create(c, 100, &random);
    test_set(&s.x, 50, NAN);
    stream = create(&s, NULL);
    feed(stream, &s, 30, &random);
    for (int64_t t = 0; t < s.outputs; t++)
        assert_int_equal(!!isnan(((float *)s.y.data)[t]), t * 147 >= 8000 && t * 147 < 8000 + 3201);
    convolo_stream_destroy(stream);
    signals_destroy(&s);
}

TEST(every_arrangement_of_levels_is_right) {
    static const cvl_parameters sizes[] = {
        {{64}}, {{128, 256}}, {{64, 128, 256, 512}}, {{64, 1024}}, {{256, 512, 2048}}};
    test_random random = test_seed(12);
    for (int i = 0; i < CVL_COUNT(sizes); i++) {
        signals s = signals_create(mono(i % 2 ? CONVOLO_F64 : CONVOLO_F32, 4097 + 777 * i, 256), 9000, &random);
        cvl_stream_shape shape = cvl_stream_shape_of(&s.config);
        cvl_partitioning partitioning;
        cvl_stream_engine *engine = NULL;
        assert_true(cvl_partitioning_of(&shape, &sizes[i], &partitioning));
        assert_ok(cvl_stream_engine_create(&engine, &shape, &partitioning, s.h.data));
        cvl_stream_engine_process(engine, s.x.data, s.frames, s.y.data);
        cvl_stream_engine_process(engine, NULL, s.config.taps - 1, cvl_stream_reals_at(engine, s.y.data, s.frames));
        assert_right(&s, &random);
        cvl_stream_engine_destroy(engine);
        signals_destroy(&s);
    }
}

TEST(a_long_level_spreads_its_steps_over_its_period) {
    test_random random = test_seed(13);
    signals s = signals_create(mono(CONVOLO_F32, 40000, 64), 64, &random);
    cvl_stream_shape shape = cvl_stream_shape_of(&s.config);
    cvl_partitioning partitioning;
    cvl_stream_engine *engine = NULL;
    assert_true(cvl_partitioning_of(&shape, &(cvl_parameters){{64, 2048}}, &partitioning));
    assert_ok(cvl_stream_engine_create(&engine, &shape, &partitioning, s.h.data));
    const cvl_level *level = &engine->level[1];
    for (int call = 1; call < 2 * 2048 / 64; call++) {
        double before = level->spent;
        cvl_stream_engine_process(engine, s.x.data, 64, s.y.data);
        assert_true(level->spent - before <= level->transform_cost + level->period_cost / 16);
    }
    assert_true(level->spent > 0.999 * level->period_cost);
    cvl_stream_engine_destroy(engine);
    signals_destroy(&s);
}

TEST(only_creation_allocates_or_locks) {
    test_random random = test_seed(17);
    convolo_stream_config c = mono(CONVOLO_C64, 96000, 64);
    c.out_channels = c.decimation = 2;
    signals s = signals_create(c, 50000, &random);
    forbidden_calls = 0;
    convolo_stream *stream = create(&s, NULL);
    assert_true(forbidden_calls > 0);
    forbidden_calls = 0;
    feed(stream, &s, 200, &random);
    convolo_stream_reset(stream);
    assert_int_equal(forbidden_calls, 0);
    convolo_stream_destroy(stream);
    signals_destroy(&s);
}

TEST(the_last_partition_is_flushed_and_a_reset_forgets) {
    const float h[] = {1, 0, 0, 0, 0, 0, 0, 0, 5}, x[] = {1, 2, 3}, right[] = {1, 2, 3, 0, 0, 0, 0, 0, 5, 10, 15};
    convolo_stream *stream = NULL;
    assert_ok(
        convolo_stream_create(&stream, &(convolo_stream_config){sizeof(convolo_stream_config), .taps = 9}, h, NULL));
    assert_int_equal(convolo_stream_latency(stream), 0);
    for (int round = 0; round < 2; round++) {
        float y[11];
        assert_int_equal(convolo_stream_tail_frames(stream), 0);
        assert_ok(convolo_stream_process(stream, x, 1, y, NULL));
        assert_ok(convolo_stream_process(stream, NULL, 0, NULL, NULL));
        assert_ok(convolo_stream_process(stream, x + 1, 2, y + 1, NULL));
        assert_ok(convolo_stream_flush(stream, y + 3, NULL));
        assert_memory_equal(y, right, sizeof y);
        assert_ok(convolo_stream_process(stream, x, 3, y, NULL));
        convolo_stream_reset(stream);
    }
    convolo_stream_destroy(stream);
}

TEST(a_chunk_may_be_filtered_in_place) {
    test_random random = test_seed(14);
    convolo_stream_config c = mono(CONVOLO_F32, 700, 64);
    c.in_channels = c.out_channels = 2;
    signals s = signals_create(c, 1000, &random);
    convolo_stream *stream = create(&s, NULL);
    float *y = memcpy(s.y.data, s.x.data, 2000 * sizeof *y);
    assert_fails(convolo_stream_process(stream, y, 100, y + 2, NULL), CONVOLO_INVALID_ARGUMENT, "overlaps");
    assert_ok(convolo_stream_process(stream, y, 1000, y, NULL));
    assert_ok(convolo_stream_flush(stream, y + 2000, NULL));
    assert_right(&s, &random);
    convolo_stream_destroy(stream);
    signals_destroy(&s);
}

TEST(a_nan_passes_out_of_the_stream) {
    test_random random = test_seed(15);
    signals s = signals_create(mono(CONVOLO_F32, 3000, 64), 12000, &random);
    convolo_stream *stream = create(&s, NULL);
    test_set(&s.x, 100, NAN);
    feed(stream, &s, 100, &random);
    for (int64_t t = 0; t < s.outputs; t++)
        if (t < 100 || t >= 100 + 3 * s.config.taps)
            assert_true(isfinite(((float *)s.y.data)[t]));
    assert_true(isnan(((float *)s.y.data)[3099]));
    convolo_stream_destroy(stream);
    signals_destroy(&s);
}

/* How far back an output may feel a sample: the filter, and the longest partition. */
static int64_t reach_of(const convolo_stream *stream, int64_t taps) {
    const char *size = strrchr(convolo_stream_algorithm(stream), 'x');
    return taps + (size ? strtol(size + 1, NULL, 10) : 0);
}

static void assert_window_promise(const signals *s, int64_t reach, test_random *random) {
    const cvl_problem plain = {.type = s->config.type, .epilogue = CVL_IDENTITY_EPILOGUE};
    test_window kernel = {.non_negative = !cvl_is_complex(s->config.type)};
    for (int64_t k = 0; k < s->config.taps; k++) {
        kernel.weight += cabsl(test_get(&s->h, k));
        kernel.non_negative &= creall(test_get(&s->h, k)) >= 0;
    }
    for (int64_t t = 0; t < s->outputs; t += test_between(random, 1, 100)) {
        test_window window = kernel;
        bool may_be_spoiled = false;
        for (int64_t i = cvl_max(t - reach + 1, 0); i <= cvl_min(t, s->frames - 1); i++) {
            cvl_wide sample = cvl_load_wide(s->config.type, s->x.data, i);
            if (!isfinite(creall(sample)) || !isfinite(cimagl(sample))) {
                may_be_spoiled = true;
                window.non_finite |= i > t - s->config.taps;
                continue;
            }
            window.non_negative &= creall(sample) >= 0;
            window.top = fabsl(creall(sample)) > window.top ? fabsl(creall(sample)) : window.top;
        }
        window.sum = may_be_spoiled ? 0 : plain_sum(s, t, 0);
        const char *fault =
            may_be_spoiled && !window.non_finite ? NULL : test_judge_window(&plain, &window, 0, 0, test_get(&s->y, t));
        if (fault)
            fail_with("output %" PRId64 " of %" PRId64 " taps %s", t, s->config.taps, fault);
    }
}

TEST(each_output_is_accurate_beside_its_window_widened_by_a_partition) {
    test_random random = test_seed(18);
    for (int round = 0; round < test_rounds(60); round++) {
        signals s = signals_create(
            mono((convolo_type)(round % 2), test_between(&random, 100, round % 3 ? 700 : 3000), 32), 5000, &random);
        test_draw_hard_data(&s.x, &s.h, &random);
        convolo_stream *stream = create(&s, NULL);
        feed(stream, &s, 100, &random);
        assert_window_promise(&s, reach_of(stream, s.config.taps), &random);
        convolo_stream_destroy(stream);
        signals_destroy(&s);
    }
}

TEST(a_burst_near_the_largest_float_leaves_silence_and_no_negative_sum) {
    test_random random = test_seed(19);
    for (int round = 0; round < test_rounds(20); round++) {
        int64_t taps = test_between(&random, 300, 9000), onset = test_between(&random, 100, 2000), end = onset + 700;
        signals s = signals_create(mono(CONVOLO_F32, taps, 64), end + taps, &random);
        float *h = s.h.data, *x = s.x.data, *y = s.y.data;
        for (int64_t k = 0; k < taps; k++)
            h[k] = k % 1000 == 999 || k == 290 ? 0.1F : 0;
        for (int64_t t = 0; t < s.frames; t++)
            x[t] = t >= onset && t < end ? 3e38F : 0;
        convolo_stream *stream = create(&s, NULL);
        feed(stream, &s, 100, &random);
        for (int64_t t = 0, silent_from = end - 1 + reach_of(stream, taps); t < s.outputs; t++)
            assert_true(t < onset || t >= silent_from ? y[t] == 0 : y[t] >= 0 && y[t] < INFINITY);
        assert_near(y[onset + 290], 3e37, 3e33);
        convolo_stream_destroy(stream);
        signals_destroy(&s);
    }
}

TEST(a_long_direct_filter_keeps_the_bound_on_constant_input) {
    test_random random = test_seed(20);
    signals s = signals_create(mono(CONVOLO_F32, 40000, 256), 40000, &random);
    for (int64_t i = 0; i < s.frames; i++)
        ((float *)s.h.data)[i] = ((float *)s.x.data)[i] = 0.3F;
    convolo_stream *stream = create(&s, &(convolo_options){sizeof(convolo_options), .direct_only = 1});
    assert_ok(convolo_stream_process(stream, s.x.data, s.frames, s.y.data, NULL));
    assert_near(((float *)s.y.data)[s.frames - 1], 3600, 3600 * 1e-5);
    convolo_stream_destroy(stream);
    signals_destroy(&s);
}

TEST(subnormals_are_flushed_and_the_callers_mode_returns) {
    float h = 0.5F, x = 0x1p-126F, y = 1;
    convolo_stream *stream = NULL;
    if (CVL_FLUSHING_BITS == 0)
        skip();
    assert_ok(
        convolo_stream_create(&stream, &(convolo_stream_config){sizeof(convolo_stream_config), .taps = 1}, &h, NULL));
    uint64_t mode = cvl_float_mode();
    assert_ok(convolo_stream_process(stream, &x, 1, &y, NULL));
    assert_int_equal(cvl_float_mode(), mode);
    assert_true(y == 0);
    assert_true(*(volatile float *)&x * h > 0);
    convolo_stream_destroy(stream);
}

TEST(measured_partitions_are_stored_for_their_block_size) {
    test_random random = test_seed(16);
    signals s = signals_create(mono(CONVOLO_F32, 5000, 64), 300, &random);
    convolo_options options = {sizeof options, CONVOLO_MEASURE, .time_limit = 0.05};
    assert_ok(convolo_tuning_create(&options.tuning));
    convolo_stream *measured = create(&s, &options), *none = NULL;
    feed(measured, &s, 64, &random);
    assert_right(&s, &random);
    options.effort = CONVOLO_STORED_ONLY;
    convolo_stream *stored = create(&s, &options);
    assert_string_equal(convolo_stream_algorithm(stored), convolo_stream_algorithm(measured));
    s.config.block = 128;
    assert_int_equal(convolo_stream_create(&none, &s.config, s.h.data, &options), CONVOLO_NOT_FOUND);
    convolo_stream_destroy(measured);
    convolo_stream_destroy(stored);
    convolo_tuning_destroy(options.tuning);
    signals_destroy(&s);
}

TEST(bad_arguments_are_named) {
    float h[4] = {0}, x[1] = {0};
    convolo_stream *stream = NULL;
    convolo_stream_config c = mono(CONVOLO_F32, 0, 0);
    assert_fails(convolo_stream_create(&stream, &c, h, NULL), CONVOLO_INVALID_ARGUMENT, "taps is 0");
    c.taps = 2;
    assert_fails(convolo_stream_create(&stream, &c, NULL, NULL), CONVOLO_INVALID_ARGUMENT, "h is NULL");
    c.groups = 2;
    assert_fails(convolo_stream_create(&stream, &c, h, NULL), CONVOLO_INVALID_ARGUMENT, "groups is 2");
    c.groups = 1, c.decimation = -3;
    assert_fails(convolo_stream_create(&stream, &c, h, NULL), CONVOLO_INVALID_ARGUMENT, "decimation is -3");
    c.decimation = 1, c.upsampling = -2;
    assert_fails(convolo_stream_create(&stream, &c, h, NULL), CONVOLO_INVALID_ARGUMENT, "upsampling is -2");
    c.upsampling = 1;
    assert_fails(
        convolo_stream_create(&stream, &c, h, &(convolo_options){sizeof(convolo_options), .workspace_limit = 9}),
        CONVOLO_UNSUPPORTED, "workspace_limit is 9");
    assert_ok(convolo_stream_create(&stream, &c, h, NULL));
    assert_fails(convolo_stream_process(stream, x, -1, h, NULL), CONVOLO_INVALID_ARGUMENT, "frames is -1");
    assert_fails(convolo_stream_process(stream, NULL, 1, h, NULL), CONVOLO_INVALID_ARGUMENT, "x is NULL");
    assert_fails(convolo_stream_process(stream, x, 1, NULL, NULL), CONVOLO_INVALID_ARGUMENT, "y is NULL");
    assert_fails(convolo_stream_resume(stream, x, 1, 0), CONVOLO_INVALID_ARGUMENT, "position is 0");
    convolo_stream_destroy(stream);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_chunking_gives_the_one_shot_result_bit_for_bit_alike),
        cmocka_unit_test(a_copied_or_resumed_stream_goes_on_with_the_same_bits),
        cmocka_unit_test(a_long_upsampling_filter_gets_partitions_and_a_short_one_keeps_nan_local),
        cmocka_unit_test(every_arrangement_of_levels_is_right),
        cmocka_unit_test(a_long_level_spreads_its_steps_over_its_period),
        cmocka_unit_test(only_creation_allocates_or_locks),
        cmocka_unit_test(the_last_partition_is_flushed_and_a_reset_forgets),
        cmocka_unit_test(a_chunk_may_be_filtered_in_place),
        cmocka_unit_test(a_nan_passes_out_of_the_stream),
        cmocka_unit_test(each_output_is_accurate_beside_its_window_widened_by_a_partition),
        cmocka_unit_test(a_burst_near_the_largest_float_leaves_silence_and_no_negative_sum),
        cmocka_unit_test(a_long_direct_filter_keeps_the_bound_on_constant_input),
        cmocka_unit_test(subnormals_are_flushed_and_the_callers_mode_returns),
        cmocka_unit_test(measured_partitions_are_stored_for_their_block_size),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

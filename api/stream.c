/* The public functions on streams. */
#include "api/options.h"
#include "api/stream_choose.h"
#include "core/float_mode.h"
#include "core/status.h"
#include "cpu/stream/engine.h"
#include "tune/text.h"

#include <inttypes.h>

/* Far beyond any use, and low enough that no product of them overflows. */
#define MOST_TAPS (INT64_C(1) << 28)
#define MOST_CHANNELS (INT64_C(1) << 16)
#define MOST_DECIMATION (INT64_C(1) << 20)
#define MOST_FRAMES (INT64_C(1) << 40)

struct convolo_stream {
    cvl_engine *engine;
    char description[32 * (CVL_MAX_LEVELS + 1)];
};

/* A default of 0 is none. */
static convolo_status read_count(const char *name, int64_t *value, int64_t by_default, int64_t most) {
    *value = *value == 0 ? by_default : *value;
    if (*value < 1 || *value > most)
        return cvl_invalid("%s is %" PRId64 "; it must be from 1 to %" PRId64, name, *value, most);
    return CONVOLO_OK;
}

static convolo_status read_config(const convolo_stream_config *given, convolo_stream_config *config) {
    CVL_TRY(cvl_read_sized("config", given, config, sizeof *config));
    if ((unsigned)config->type > CONVOLO_C128)
        return cvl_invalid("type is %d, which is no convolo_type", (int)config->type);
    config->real_taps = config->real_taps && cvl_is_complex(config->type);
    CVL_TRY(read_count("taps", &config->taps, 0, MOST_TAPS));
    CVL_TRY(read_count("in_channels", &config->in_channels, 1, MOST_CHANNELS));
    CVL_TRY(read_count("out_channels", &config->out_channels, 1, MOST_CHANNELS));
    CVL_TRY(read_count("groups", &config->groups, 1, MOST_CHANNELS));
    CVL_TRY(read_count("decimation", &config->decimation, 1, MOST_DECIMATION));
    CVL_TRY(read_count("block", &config->block, 256, MOST_FRAMES));
    if (config->in_channels % config->groups != 0 || config->out_channels % config->groups != 0)
        return cvl_invalid("groups is %" PRId64 ", which must divide in_channels (%" PRId64
                           ") and out_channels (%" PRId64 ")",
                           config->groups, config->in_channels, config->out_channels);
    return CONVOLO_OK;
}

static convolo_status check_aligned(const char *name, const void *data, convolo_type type) {
    if (!data)
        return cvl_invalid("%s is NULL", name);
    if ((uintptr_t)data & (cvl_real_bytes(type) - 1))
        return cvl_invalid("%s (%p) is not aligned to %zu bytes", name, data, cvl_real_bytes(type));
    return CONVOLO_OK;
}

convolo_status convolo_stream_create(convolo_stream **stream, const convolo_stream_config *config, const void *h,
                                     const convolo_options *options) {
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
    CVL_REQUIRE(stream);
    *stream = NULL;
    CVL_REQUIRE(config);
    convolo_stream_config full;
    convolo_options settled;
    CVL_TRY(read_config(config, &full));
    CVL_TRY(check_aligned("h", h, full.type));
    CVL_TRY(cvl_read_options(options, &settled));
    if (settled.device == CONVOLO_DEVICE_GPU || settled.memory == CONVOLO_MEMORY_GPU)
        return cvl_fail(CONVOLO_UNSUPPORTED, "the options ask for the GPU, but streams run on the CPU");
    if (settled.algorithm)
        return cvl_fail(CONVOLO_UNSUPPORTED, "algorithm is \"%s\", but a stream has none to choose from",
                        settled.algorithm);

    cvl_stream_shape shape = cvl_stream_shape_of(&full);
    cvl_partitioning p;
    CVL_TRY(cvl_stream_choose(&shape, h, &settled, &p));
    convolo_stream *made = cvl_allocate_zeroed(sizeof *made);
    convolo_status status = made ? cvl_engine_create(&made->engine, &shape, &p, h) : CONVOLO_OUT_OF_MEMORY;
    if (status != CONVOLO_OK) {
        cvl_free(made);
        return status;
    }
    cvl_append(made->description, sizeof made->description, "direct %" PRId64, p.head);
    for (int l = 0; l < p.levels; l++)
        cvl_append(made->description, sizeof made->description, " + %" PRId64 "x%" PRId64, p.count[l], p.size[l]);
    *stream = made;
    return CONVOLO_OK;
}

void convolo_stream_destroy(convolo_stream *stream) {
    if (stream)
        cvl_engine_destroy(stream->engine);
    cvl_free(stream);
}

static convolo_status check_apart(const convolo_stream_config *config, const void *x, int64_t frames, const void *y,
                                  int64_t outputs) {
    int64_t element = (int64_t)cvl_element_bytes(config->type), distance = (int64_t)((uintptr_t)y - (uintptr_t)x);
    if (distance >= frames * config->in_channels * element || -distance >= outputs * config->out_channels * element ||
        (distance == 0 && config->out_channels <= config->in_channels))
        return CONVOLO_OK;
    return cvl_invalid("y (%p) overlaps x (%p); they must be apart, or the same with no more channels out than in", y,
                       x);
}

convolo_status convolo_stream_process(convolo_stream *stream, const void *x, int64_t frames, void *y,
                                      int64_t *written) {
    if (written)
        *written = 0;
    CVL_REQUIRE(stream);
    if (frames < 0 || frames > MOST_FRAMES)
        return cvl_invalid("frames is %" PRId64 "; it must be from 0 to 2^40", frames);
    const convolo_stream_config *config = &stream->engine->shape.config;
    int64_t outputs = cvl_engine_outputs(stream->engine, frames);
    if (frames > 0)
        CVL_TRY(check_aligned("x", x, config->type));
    if (outputs > 0) {
        CVL_TRY(check_aligned("y", y, config->type));
        CVL_TRY(check_apart(config, x, frames, y, outputs));
    }
    cvl_engine_process(stream->engine, x, frames, y);
    if (written)
        *written = outputs;
    return CONVOLO_OK;
}

convolo_status convolo_stream_flush(convolo_stream *stream, void *y, int64_t *written) {
    if (written)
        *written = 0;
    CVL_REQUIRE(stream);
    const convolo_stream_config *config = &stream->engine->shape.config;
    int64_t outputs = convolo_stream_tail_frames(stream);
    if (outputs > 0) {
        CVL_TRY(check_aligned("y", y, config->type));
        cvl_engine_process(stream->engine, NULL, config->taps - 1, y);
    }
    cvl_engine_reset(stream->engine);
    if (written)
        *written = outputs;
    return CONVOLO_OK;
}

void convolo_stream_reset(convolo_stream *stream) {
    if (stream)
        cvl_engine_reset(stream->engine);
}

int64_t convolo_stream_output_frames(const convolo_stream *stream, int64_t frames) {
    return stream && frames > 0 ? cvl_engine_outputs(stream->engine, frames) : 0;
}

int64_t convolo_stream_tail_frames(const convolo_stream *stream) {
    return stream && stream->engine->started ? cvl_engine_outputs(stream->engine, stream->engine->shape.config.taps - 1)
                                             : 0;
}

int64_t convolo_stream_latency(const convolo_stream *stream) {
    (void)stream;
    return 0;
}

const char *convolo_stream_algorithm(const convolo_stream *stream) { return stream ? stream->description : NULL; }

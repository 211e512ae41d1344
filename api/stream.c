/* The public functions on streams. */
#include "api/options.h"
#include "api/stream_bank.h"
#include "core/float_mode.h"
#include "core/status.h"
#include "cpu/stream/process.h"
#include "tune/text.h"

#include <inttypes.h>

/* Far beyond any use, and low enough that no product of them overflows. */
#define MOST_TAPS (INT64_C(1) << 28)
#define MOST_CHANNELS (INT64_C(1) << 16)
#define MOST_RATIO (INT64_C(1) << 20)
#define MOST_FRAMES (INT64_C(1) << 40)

struct convolo_stream {
    convolo_stream_config config;
    cvl_bank bank;
    char description[32 * (CVL_MAX_LEVELS + 2)];
};

/* A value of 0 takes the default. Where that is 0 too, the value is required. */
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
    CVL_TRY(read_count("decimation", &config->decimation, 1, MOST_RATIO));
    CVL_TRY(read_count("upsampling", &config->upsampling, 1, MOST_RATIO));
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

static void describe(convolo_stream *s) {
    const cvl_stream_engine *e = s->bank.engine[0];
    const cvl_partitioning *p = &e->partitioning;
    if (s->bank.count > 1 || e->shape.up > 1)
        cvl_append(s->description, sizeof s->description, "%" PRId64 " phases of ", s->bank.count * e->shape.up);
    cvl_append(s->description, sizeof s->description, "direct %" PRId64, p->head);
    for (int l = 0; l < p->levels; l++)
        cvl_append(s->description, sizeof s->description, " + %" PRId64 "x%" PRId64, p->count[l], p->size[l]);
}

/* Hands over a stream whose bank was made with this status, or frees it. */
static convolo_status deliver(convolo_stream **stream, convolo_stream *made, convolo_status status) {
    if (status != CONVOLO_OK) {
        convolo_stream_destroy(made);
        return status;
    }
    describe(made);
    *stream = made;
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

    convolo_stream *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->config = full;
    return deliver(stream, made, cvl_bank_open(&made->bank, &full, h, &settled));
}

convolo_status convolo_stream_copy(convolo_stream **copy, const convolo_stream *stream) {
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
    CVL_REQUIRE(copy);
    *copy = NULL;
    CVL_REQUIRE(stream);
    convolo_stream *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    made->config = stream->config;
    return deliver(copy, made, cvl_bank_copy(&made->bank, &stream->bank));
}

void convolo_stream_destroy(convolo_stream *stream) {
    if (stream)
        cvl_bank_close(&stream->bank);
    cvl_free(stream);
}

static convolo_status check_input(const convolo_stream *stream, const void *x, int64_t frames) {
    CVL_REQUIRE(stream);
    if (frames < 0 || frames > MOST_FRAMES)
        return cvl_invalid("frames is %" PRId64 "; it must be from 0 to 2^40", frames);
    return frames > 0 ? check_aligned("x", x, stream->config.type) : CONVOLO_OK;
}

static convolo_status check_apart(const convolo_stream_config *config, const void *x, int64_t frames, const void *y,
                                  int64_t outputs) {
    double element = (double)cvl_element_bytes(config->type), distance = (double)(int64_t)((uintptr_t)y - (uintptr_t)x);
    if (distance >= (double)(frames * config->in_channels) * element ||
        -distance >= (double)outputs * (double)config->out_channels * element ||
        (distance == 0 && config->out_channels <= config->in_channels && config->upsampling == 1))
        return CONVOLO_OK;
    return cvl_invalid("y (%p) overlaps x (%p); they must be apart, or the same with no upsampling and no more "
                       "channels out than in",
                       y, x);
}

/* Where the index-th engine from the one whose turn it is writes its first output; NULL if it has none. */
static void *place_of(const convolo_stream *stream, void *y, int index, int64_t outputs) {
    const cvl_stream_engine *e = stream->bank.engine[0];
    return index < outputs ? cvl_stream_reals_at(e, y, index * e->shape.outputs) : NULL;
}

convolo_status convolo_stream_process(convolo_stream *stream, const void *x, int64_t frames, void *y,
                                      int64_t *written) {
    if (written)
        *written = 0;
    CVL_TRY(check_input(stream, x, frames));
    int64_t outputs = convolo_stream_output_frames(stream, frames);
    if (outputs > 0) {
        CVL_TRY(check_aligned("y", y, stream->config.type));
        CVL_TRY(check_apart(&stream->config, x, frames, y, outputs));
    }
    const cvl_bank *bank = &stream->bank;
    for (int i = 0, turn = cvl_bank_turn(bank); i < bank->count; i++)
        cvl_stream_engine_process(bank->engine[(turn + i) % bank->count], x, frames, place_of(stream, y, i, outputs));
    if (written)
        *written = outputs;
    return CONVOLO_OK;
}

convolo_status convolo_stream_flush(convolo_stream *stream, void *y, int64_t *written) {
    if (written)
        *written = 0;
    CVL_REQUIRE(stream);
    int64_t outputs = convolo_stream_tail_frames(stream);
    if (outputs > 0)
        CVL_TRY(check_aligned("y", y, stream->config.type));
    const cvl_bank *bank = &stream->bank;
    for (int i = 0, turn = cvl_bank_turn(bank); i < bank->count; i++)
        cvl_stream_engine_flush(bank->engine[(turn + i) % bank->count], place_of(stream, y, i, outputs));
    if (written)
        *written = outputs;
    return CONVOLO_OK;
}

void convolo_stream_reset(convolo_stream *stream) {
    for (int i = 0; stream && i < stream->bank.count; i++)
        cvl_stream_engine_reset(stream->bank.engine[i]);
}

int64_t convolo_stream_position(const convolo_stream *stream) { return stream ? stream->bank.engine[0]->position : 0; }

int64_t convolo_stream_history(const convolo_stream *stream, void *x) {
    if (!stream)
        return 0;
    const cvl_stream_engine *longest = stream->bank.engine[0];
    for (int i = 1; i < stream->bank.count; i++)
        if (stream->bank.engine[i]->past_frames > longest->past_frames)
            longest = stream->bank.engine[i];
    return cvl_stream_engine_history(longest, x);
}

convolo_status convolo_stream_resume(convolo_stream *stream, const void *x, int64_t frames, int64_t position) {
    CVL_TRY(check_input(stream, x, frames));
    if (position < frames || position > INT64_MAX / 2)
        return cvl_invalid("position is %" PRId64 "; it must be from frames (%" PRId64 ") to 2^62", position, frames);
    for (int i = 0; i < stream->bank.count; i++)
        cvl_stream_engine_resume(stream->bank.engine[i], x, frames, position);
    return CONVOLO_OK;
}

int64_t convolo_stream_output_frames(const convolo_stream *stream, int64_t frames) {
    int64_t outputs = 0;
    for (int i = 0; stream && i < stream->bank.count; i++)
        outputs += cvl_stream_engine_outputs(stream->bank.engine[i], cvl_min(frames, MOST_FRAMES));
    return outputs;
}

int64_t convolo_stream_tail_frames(const convolo_stream *stream) {
    int64_t outputs = 0;
    for (int i = 0; stream && i < stream->bank.count; i++)
        outputs += cvl_stream_engine_tail_outputs(stream->bank.engine[i]);
    return outputs;
}

int64_t convolo_stream_latency(const convolo_stream *stream) {
    (void)stream;
    return 0;
}

const char *convolo_stream_algorithm(const convolo_stream *stream) { return stream ? stream->description : NULL; }

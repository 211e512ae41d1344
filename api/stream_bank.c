/* Decides how many engines serve a stream, and makes them. */
#include "api/stream_bank.h"

#include "api/stream_kind.h"
#include "core/status.h"

#include <string.h>

static convolo_status add_engine(cvl_bank *bank, const convolo_stream_config *config, const void *h,
                                 const convolo_options *options) {
    cvl_stream_shape shape = cvl_stream_shape_of(config);
    cvl_partitioning p;
    CVL_TRY(cvl_stream_choose(&shape, h, options, &p));
    CVL_TRY(cvl_stream_engine_create(&bank->engine[bank->count], &shape, &p, h));
    bank->count++;
    return CONVOLO_OK;
}

static int64_t count_turns(const convolo_stream_config *c) {
    return c->upsampling / cvl_gcd(c->upsampling, c->decimation);
}

/* The stream of the outputs whose first tap is `phase`. */
static convolo_stream_config config_of_phase(convolo_stream_config c, int64_t phase) {
    c.taps = cvl_ceil_div(c.taps - phase, c.upsampling);
    c.decimation /= cvl_gcd(c.upsampling, c.decimation);
    c.upsampling = 1;
    return c;
}

static convolo_options options_of_phase(const convolo_stream_config *c, convolo_options options) {
    if (options.workspace_limit)
        options.workspace_limit = options.workspace_limit / (size_t)count_turns(c) + 1;
    return options;
}

static bool turns_are_faster(const convolo_stream_config *c, const convolo_options *options) {
    if (c->upsampling == 1 || c->taps < c->upsampling || count_turns(c) > CVL_MAX_ENGINES)
        return false;
    convolo_stream_config longest = config_of_phase(*c, 0);
    convolo_options share = options_of_phase(c, *options);
    cvl_stream_shape whole = cvl_stream_shape_of(c), phase = cvl_stream_shape_of(&longest);
    return (double)count_turns(c) * cvl_stream_rough_ns(&phase, &share) < cvl_stream_rough_ns(&whole, options);
}

static convolo_status add_turn(cvl_bank *bank, const convolo_stream_config *c, const void *h,
                               const convolo_options *options) {
    int64_t position = bank->count * c->decimation, phase = position % c->upsampling;
    convolo_stream_config part = config_of_phase(*c, phase);
    int64_t filters = c->out_channels * (c->in_channels / c->groups);
    size_t size = c->real_taps ? cvl_real_bytes(c->type) : cvl_element_bytes(c->type);
    char *taps = cvl_allocate(cvl_bytes((double)filters * (double)part.taps, size));
    if (!taps)
        return CONVOLO_OUT_OF_MEMORY;
    for (int64_t i = 0; i < filters * part.taps; i++)
        memcpy(taps + i * (int64_t)size,
               cvl_at(h, (i / part.taps * c->taps + i % part.taps * c->upsampling + phase) * (int64_t)size), size);
    convolo_options share = options_of_phase(c, *options);
    convolo_status status = add_engine(bank, &part, taps, &share);
    cvl_free(taps);
    CVL_TRY(status);
    cvl_stream_engine *e = bank->engine[bank->count - 1];
    e->countdown = e->first_countdown = position / c->upsampling;
    e->output_stride *= count_turns(c);
    return CONVOLO_OK;
}

convolo_status cvl_bank_open(cvl_bank *bank, const convolo_stream_config *config, const void *h,
                             const convolo_options *options) {
    if (!turns_are_faster(config, options))
        return add_engine(bank, config, h, options);
    while (bank->count < count_turns(config))
        CVL_TRY(add_turn(bank, config, h, options));
    return CONVOLO_OK;
}

convolo_status cvl_bank_copy(cvl_bank *copy, const cvl_bank *bank) {
    for (; copy->count < bank->count; copy->count++)
        CVL_TRY(cvl_stream_engine_copy(&copy->engine[copy->count], bank->engine[copy->count]));
    return CONVOLO_OK;
}

void cvl_bank_close(cvl_bank *bank) {
    while (bank->count > 0)
        cvl_stream_engine_destroy(bank->engine[--bank->count]);
}

/* All take one turn in the frames of one decimation. */
int cvl_bank_turn(const cvl_bank *bank) {
    if (bank->count == 1)
        return 0;
    int64_t period = bank->engine[0]->shape.config.decimation;
    return (int)(cvl_ceil_div(bank->engine[0]->position % period * bank->count, period) % bank->count);
}

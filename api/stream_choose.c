/* Chooses a stream's partitions. */
#include "api/stream_choose.h"

#include "api/choose.h"
#include "api/options.h"
#include "api/tuning.h"
#include "core/status.h"
#include "cpu/stream/engine.h"
#include "tune/key.h"
#include "tune/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define ALGORITHM "stream_partitions"
#define REVISION 1
#define LONGEST_TIMED_CHUNK 16384 /* longer ones cost the same for each frame */
#define FEWEST_TIMED_OUTPUTS 1024

typedef struct request {
    const cvl_stream_shape *shape;
    const void *h;
    const convolo_options *options;
    cvl_constraints constraints;
} request;

static bool fits(const void *data, const cvl_partitioning *p) {
    const request *r = data;
    return !(r->constraints.direct_only && p->levels > 0) &&
           cvl_engine_bytes(r->shape, p) <= r->constraints.workspace_limit;
}

/* ---- Measuring ---- */

typedef struct session {
    const request *request;
    const cvl_partitioning *candidates;
    cvl_engine *engines[CVL_MAX_PARTITIONINGS];
    int64_t chunk, chunks; /* a run is at least one period of every candidate's longest partition */
    void *x, *y;
} session;

static convolo_status run_candidate(void *data, int index, int repeats, double *seconds) {
    const session *s = data;
    double start = cvl_now();
    for (int64_t call = 0; call < repeats * s->chunks; call++)
        cvl_engine_process(s->engines[index], s->x, s->chunk, s->y);
    *seconds = cvl_now() - start;
    return CONVOLO_OK;
}

/* A level is idle in its first period, so one run goes untimed. */
static convolo_status open_candidate(void *data, int index) {
    session *s = data;
    CVL_TRY(cvl_engine_create(&s->engines[index], s->request->shape, &s->candidates[index], s->request->h));
    return run_candidate(s, index, 1, &(double){0});
}

static void close_candidate(void *data, int index) {
    session *s = data;
    cvl_engine_destroy(s->engines[index]);
    s->engines[index] = NULL;
}

/* On silence, which costs as much as any signal. Gives the winner with the time that was measured. */
static convolo_status measure(const request *r, const cvl_partitioning *candidates, int count,
                              cvl_partitioning *winner) {
    const convolo_stream_config *config = &r->shape->config;
    session s = {.request = r, .candidates = candidates, .chunk = cvl_min(config->block, LONGEST_TIMED_CHUNK)};
    int64_t period = FEWEST_TIMED_OUTPUTS;
    for (const cvl_partitioning *p = candidates; p < candidates + count; p++)
        period = cvl_max(period, p->levels > 0 ? p->size[p->levels - 1] : 0);
    s.chunks = cvl_ceil_div(period * config->decimation, s.chunk);
    double outputs = (double)(s.chunks * s.chunk) / (double)config->decimation;
    cvl_entrant entrants[CVL_MAX_PARTITIONINGS] = {0};
    for (int i = 0; i < count; i++)
        entrants[i].predicted = 1e-9 * candidates[i].nanoseconds * outputs;
    cvl_contest contest = {.entrants = entrants,
                           .count = count,
                           .exhaustive = r->options->effort == CONVOLO_EXHAUSTIVE,
                           .seconds = cvl_time_limit(r->options),
                           .data = &s,
                           .open = open_candidate,
                           .run = run_candidate,
                           .close = close_candidate,
                           .cancelled = r->options->cancelled,
                           .cancelled_data = r->options->cancelled_data};
    s.x = cvl_allocate_zeroed(cvl_bytes((double)(s.chunk * config->in_channels), cvl_element_bytes(config->type)));
    s.y = cvl_allocate(cvl_bytes((double)(s.chunk * config->out_channels), cvl_element_bytes(config->type)));
    int winners[CVL_USES];
    convolo_status status = s.x && s.y ? cvl_search(&contest, winners) : CONVOLO_OUT_OF_MEMORY;
    cvl_free(s.x);
    cvl_free(s.y);
    CVL_TRY(status);
    *winner = candidates[winners[contest.use]];
    winner->nanoseconds = 1e9 * entrants[winners[contest.use]].seconds / outputs;
    return CONVOLO_OK;
}

/* ---- The tuning ---- */

static cvl_key key_of(const request *r, cvl_key_text *text, char *problem, size_t size) {
    const convolo_stream_config *c = &r->shape->config;
    cvl_append(problem, size,
               "stream %s%s taps=%" PRId64 " cin=%" PRId64 " cout=%" PRId64 " groups=%" PRId64 " decimation=%" PRId64
               " block=%" PRId64,
               cvl_type_words[c->type], c->real_taps ? " real_taps" : "", c->taps, c->in_channels, c->out_channels,
               c->groups, c->decimation, c->block);
    return cvl_key_for(problem, &r->constraints, NULL, cvl_backends[CONVOLO_MEMORY_GPU], text);
}

bool cvl_stream_winner_is_current(const cvl_winner *winner) {
    return strcmp(winner->algorithm, ALGORITHM) == 0 && winner->revision == REVISION;
}

static convolo_status recall(const request *r, convolo_tuning *tuning, const cvl_key *key, cvl_partitioning *chosen) {
    cvl_result result;
    CVL_TRY(cvl_tuning_find(tuning, key, r->options->effort, &result));
    const cvl_winner *winner = &result.winner[CVL_USE_FUNCTION];
    if (!cvl_stream_winner_is_current(winner) || !cvl_partitioning_of(r->shape, &winner->parameters, chosen) ||
        !fits(r, chosen))
        return cvl_fail(CONVOLO_NOT_FOUND, "the stored partitions do not suit this stream in this build");
    return CONVOLO_OK;
}

/* The time is that of one usual block. */
static convolo_status remember(const request *r, convolo_tuning *tuning, const cvl_key *key,
                               const cvl_partitioning *p) {
    double outputs = (double)r->shape->config.block / (double)r->shape->config.decimation;
    cvl_winner winner = {
        .algorithm = ALGORITHM, .revision = REVISION, .threads = 1, .nanoseconds = llround(p->nanoseconds * outputs)};
    for (int l = 0; l < p->levels; l++)
        winner.parameters.value[l] = (int32_t)p->size[l];
    return cvl_tuning_keep(tuning, key, &(cvl_result){{winner, winner}, r->options->effort});
}

double cvl_stream_predict(const cvl_stream_shape *shape, const convolo_options *options) {
    request r = {shape, NULL, options, cvl_constraints_of(options, true)};
    cvl_partitioning candidates[CVL_MAX_PARTITIONINGS];
    return cvl_best_partitionings(shape, fits, &r, candidates) > 0 ? candidates[0].nanoseconds : INFINITY;
}

convolo_status cvl_stream_choose(const cvl_stream_shape *shape, const void *h, const convolo_options *options,
                                 cvl_partitioning *chosen) {
    request r = {shape, h, options, cvl_constraints_of(options, true)};
    r.constraints.threads = 1;
    r.constraints.device = CONVOLO_DEVICE_CPU;
    convolo_tuning *tuning = cvl_tuning_or_default(options->tuning);
    cvl_key_text text;
    char problem[192] = "";
    cvl_key key = key_of(&r, &text, problem, sizeof problem);
    bool has_choice = shape->up == 1;
    convolo_status status = has_choice ? recall(&r, tuning, &key, chosen) : CONVOLO_NOT_FOUND;
    if (has_choice && (status != CONVOLO_NOT_FOUND || options->effort == CONVOLO_STORED_ONLY))
        return status;

    cvl_partitioning candidates[CVL_MAX_PARTITIONINGS];
    int count = cvl_best_partitionings(shape, fits, &r, candidates);
    if (count == 0)
        return cvl_fail(CONVOLO_UNSUPPORTED, "workspace_limit is %zu, and this stream does not fit in it",
                        options->workspace_limit);
    *chosen = candidates[0];
    if (options->effort == CONVOLO_ESTIMATE || !has_choice)
        return CONVOLO_OK;
    if (count > 1)
        CVL_TRY(measure(&r, candidates, count, chosen));
    return remember(&r, tuning, &key, chosen);
}

/* Streams as a kind of problem for the tuner. A candidate's parameters are the sizes of its partitions. */
#include "api/stream_kind.h"

#include "api/options.h"
#include "api/tuning.h"
#include "core/status.h"
#include "cpu/stream/engine.h"
#include "cpu/stream/process.h"
#include "tune/decide.h"
#include "tune/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LONGEST_TIMED_CHUNK 16384 /* longer ones cost the same for each frame */
#define FEWEST_TIMED_OUTPUTS 1024

static const cvl_algorithm partitions = {"stream_partitions", 1,
                                         .parameter_names = {"first", "second", "third", "fourth"}};

static const cvl_stream_shape *shape_of(const cvl_request *request) {
    return &((const cvl_stream_problem *)request->problem)->shape;
}

static cvl_partitioning partitioning_of(const cvl_request *request, const cvl_choice *choice) {
    cvl_partitioning p;
    cvl_partitioning_of(shape_of(request), &choice->parameters, &p);
    return p;
}

/* ---- The key and the candidates ---- */

static void describe(const void *problem, char *key, size_t size) {
    const convolo_stream_config *c = &((const cvl_stream_problem *)problem)->shape.config;
    cvl_append(key, size,
               "stream %s%s taps=%" PRId64 " cin=%" PRId64 " cout=%" PRId64 " groups=%" PRId64 " decimation=%" PRId64
               " block=%" PRId64,
               cvl_type_words[c->type], c->real_taps ? " real_taps" : "", c->taps, c->in_channels, c->out_channels,
               c->groups, c->decimation, c->block);
    if (c->upsampling > 1)
        cvl_append(key, size, " upsampling=%" PRId64, c->upsampling);
}

static void list_traits(const void *problem, double traits[CVL_PROBLEM_TRAITS]) {
    const convolo_stream_config *c = &((const cvl_stream_problem *)problem)->shape.config;
    const double listed[CVL_PROBLEM_TRAITS] = {cvl_is_double(c->type), cvl_is_complex(c->type), c->decimation > 1,
                                               cvl_trait((double)c->block, 4, 12), cvl_trait((double)c->taps, 4, 18)};
    memcpy(traits, listed, sizeof listed);
}

static const cvl_algorithm *algorithm_at(const cvl_backend *backend, int index) {
    return backend->device == CONVOLO_DEVICE_CPU && index == 0 ? &partitions : NULL;
}

static bool fits(const void *data, const cvl_partitioning *p) {
    const cvl_request *request = data;
    return !(request->constraints->direct_only && p->levels > 0) &&
           cvl_stream_engine_bytes(shape_of(request), p) <= request->constraints->workspace_limit;
}

static const char *offer(const cvl_request *request, const cvl_choice *blank, cvl_offers *list) {
    (void)blank;
    cvl_partitioning best[CVL_MAX_PARTITIONINGS];
    if (list->wanted && cvl_partitioning_of(shape_of(request), list->wanted, best) && fits(request, best))
        cvl_offer(list, *list->wanted);
    const int count = list->wanted ? 0 : cvl_best_partitionings(shape_of(request), fits, request, best);
    for (const cvl_partitioning *p = best; p < best + count; p++) {
        cvl_parameters sizes = {0};
        for (int l = 0; l < p->levels; l++)
            sizes.value[l] = (int32_t)p->size[l];
        cvl_offer(list, sizes);
    }
    return list->count > 0 ? NULL : "it needs more memory than the workspace limit";
}

static cvl_estimate estimate(const cvl_request *request, const cvl_choice *choice) {
    const cvl_partitioning p = partitioning_of(request, choice);
    return (cvl_estimate){cvl_partitioning_work(shape_of(request), &p), .tasks = 1};
}

/* ---- The trial: on silence, which costs as much as any signal ---- */

typedef struct session {
    int64_t chunk, chunks; /* a run is at least one period of every candidate's longest partition */
    void *x, *y;
    cvl_stream_engine *engines[];
} session;

static convolo_status begin(cvl_trial *trial) {
    const cvl_field *field = trial->field;
    const convolo_stream_config *config = &shape_of(trial->request)->config;
    session *s = trial->state = cvl_allocate_zeroed(sizeof *s + (size_t)field->count * sizeof(cvl_stream_engine *));
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    int64_t period = FEWEST_TIMED_OUTPUTS;
    for (int i = 0; i < field->count * CVL_MAX_LEVELS; i++)
        period = cvl_max(period, field->candidates[i / CVL_MAX_LEVELS].choice.parameters.value[i % CVL_MAX_LEVELS]);
    s->chunk = cvl_min(config->block, LONGEST_TIMED_CHUNK);
    s->chunks = cvl_ceil_div(period * config->decimation, s->chunk);
    trial->calls = (double)(s->chunks * s->chunk) / (double)config->block;
    s->x = cvl_allocate_zeroed(cvl_bytes((double)(s->chunk * config->in_channels), cvl_element_bytes(config->type)));
    s->y = cvl_allocate(cvl_bytes((double)(s->chunk * config->out_channels), cvl_element_bytes(config->type)));
    return s->x && s->y ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

static void end(cvl_trial *trial) {
    session *s = trial->state;
    cvl_free(s->x);
    cvl_free(s->y);
    cvl_free(s);
}

static convolo_status run(cvl_trial *trial, int index) {
    const session *s = trial->state;
    for (int64_t call = 0; call < s->chunks; call++)
        cvl_stream_engine_process(s->engines[index], s->x, s->chunk, s->y);
    return CONVOLO_OK;
}

/* A level is idle in its first period, so one run goes untimed. */
static convolo_status open_candidate(cvl_trial *trial, int index) {
    session *s = trial->state;
    const cvl_stream_problem *problem = trial->request->problem;
    const cvl_partitioning p = partitioning_of(trial->request, &trial->field->candidates[index].choice);
    CVL_TRY(cvl_stream_engine_create(&s->engines[index], &problem->shape, &p, problem->h));
    return run(trial, index);
}

static void close_candidate(cvl_trial *trial, int index) {
    session *s = trial->state;
    cvl_stream_engine_destroy(s->engines[index]);
    s->engines[index] = NULL;
}

static const cvl_trial_steps trial_steps = {begin, end, open_candidate, close_candidate, .run = run};

const cvl_kind cvl_streams = {.noun = "stream",
                              .key_words = {"stream"},
                              .measure_seconds = 2,
                              .exhaustive_seconds = 60,
                              .describe = describe,
                              .list_traits = list_traits,
                              .algorithm = algorithm_at,
                              .offer = offer,
                              .estimate = estimate,
                              .trial = &trial_steps};

/* ---- Choosing ---- */

double cvl_stream_rough_ns(const cvl_stream_shape *shape, const convolo_options *options) {
    const cvl_constraints constraints = cvl_constraints_of(options, true);
    const cvl_request request = {.problem = &(cvl_stream_problem){*shape}, .constraints = &constraints};
    cvl_partitioning best[CVL_MAX_PARTITIONINGS];
    return cvl_best_partitionings(shape, fits, &request, best) > 0 ? best[0].nanoseconds : INFINITY;
}

static convolo_status adopt(void *chosen, const cvl_request *request, cvl_candidate *candidate, cvl_trial *trial) {
    (void)trial;
    *(cvl_partitioning *)chosen = partitioning_of(request, &candidate->choice);
    return CONVOLO_OK;
}

convolo_status cvl_stream_choose(const cvl_stream_shape *shape, const void *h, const convolo_options *given,
                                 cvl_partitioning *chosen) {
    convolo_options options = *given;
    options.threads = 1;
    options.device = CONVOLO_DEVICE_CPU;
    options.algorithm = NULL;
    options.effort = shape->up > 1 ? CONVOLO_ESTIMATE : options.effort; /* which has no partitions to choose */
    const cvl_constraints constraints = cvl_constraints_of(&options, true);
    const cvl_stream_problem problem = {*shape, h};
    const cvl_request request = cvl_request_of(&cvl_streams, &problem, &options, &constraints);
    return cvl_decide(&request, &(cvl_policy){.adopt = adopt, .data = chosen});
}

/* Usage: time_candidates SECONDS < PROBLEMS
   For the tuner's scripts. Each line of the input is a JSON object with a "table" of one row, a "transform" or a
   "stream". It is printed again with "candidates": the plausible ones, or else those that it had, with the model's
   features and predictions, and after taking turns for about SECONDS, unless that is 0, with their times. */
#include "api/fft_kind.h"
#include "api/fft_layout.h"
#include "api/options.h"
#include "api/stream_kind.h"
#include "api/tuning.h"
#include "api/ways.h"
#include "core/description.h"
#include "core/memory.h"
#include "formats/workloads.h"
#include "tune/convolution.h"
#include "tune/turns.h"

#include <jansson.h>
#include <stdlib.h>

static const cvl_plausibility plausible = {2, 10, 2.6, 1.6};
static double seconds_each;

static void require(bool condition, const char *message) {
    if (!condition) {
        (void)fprintf(stderr, "time_candidates: %s\n", message);
        exit(1);
    }
}

static void must(convolo_status status) { require(status == CONVOLO_OK, convolo_last_error()); }
static int64_t integer(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

/* ---- Candidates ---- */

static json_t *name_candidate(const cvl_choice *choice) {
    json_t *parameters = json_array();
    for (int i = 0; i < CVL_MAX_PARAMETERS; i++)
        json_array_append_new(parameters, json_integer(choice->parameters.value[i]));
    return json_pack("{s:s, s:o, s:i}", "algorithm", choice->algorithm->name, "parameters", parameters, "threads",
                     choice->threads);
}

static json_t *list_plausible(const cvl_request *request) {
    cvl_field field;
    cvl_turn turns[CVL_MOST_TURNS];
    json_t *listed = json_array();
    if (cvl_field_create(&field, request, false) != CONVOLO_OK)
        return listed;
    const int count = cvl_pick_turns(&field, cvl_use_of(request), plausible, turns);
    for (int i = 0; i < count; i++)
        json_array_append_new(listed, name_candidate(&field.candidates[turns[i].candidate].choice));
    cvl_free(field.candidates);
    return listed;
}

static bool read_choice(const cvl_request *request, const json_t *named, cvl_choice *choice) {
    *choice = (cvl_choice){.threads = (int)integer(named, "threads")};
    choice->algorithm = cvl_find_algorithm(request->kind, request->backends,
                                           json_string_value(json_object_get(named, "algorithm")), &choice->backend);
    for (size_t i = 0; i < CVL_MAX_PARAMETERS; i++)
        choice->parameters.value[i] =
            (int32_t)json_integer_value(json_array_get(json_object_get(named, "parameters"), i));
    return choice->algorithm && !cvl_choice_objection(request, choice);
}

static void describe(json_t *named, const cvl_field *field, const cvl_turn *turn, cvl_use use) {
    const cvl_candidate *c = &field->candidates[turn->candidate];
    const cvl_algorithm *priced = c->choice.algorithm->priced_as ? c->choice.algorithm->priced_as : c->choice.algorithm;
    double features[CVL_FEATURES];
    cvl_cost_features(&field->model, &c->choice, &c->estimate, features);
    json_t *listed = json_array();
    for (int i = 0; i < CVL_FEATURES; i++)
        json_array_append_new(listed, json_real(features[i]));
    json_object_update_new(named, json_pack("{s:s, s:f, s:f, s:o}", "priced_as", priced->name, "predicted_seconds",
                                            cvl_predicted_seconds(c, use), "waking_seconds",
                                            cvl_waking_seconds(&c->choice), "features", listed));
    if (seconds_each > 0)
        json_object_update_new(named,
                               json_pack("{s:f, s:f}", "seconds", turn->seconds, "pack_seconds", turn->pack_seconds));
}

static void study(json_t *row, const cvl_request *request) {
    const double start = cvl_now();
    json_t *given = json_object_get(row, "candidates");
    json_t *listed = given ? json_incref(given) : list_plausible(request), *kept = json_array();
    if (!given)
        json_object_set_new(row, "listing_seconds", json_real(cvl_now() - start));
    cvl_field field;
    cvl_turn turns[CVL_MOST_TURNS] = {0};
    cvl_field_start(&field, request);
    for (size_t i = 0; i < json_array_size(listed) && field.count < CVL_MOST_TURNS; i++) {
        cvl_choice choice;
        if (!read_choice(request, json_array_get(listed, i), &choice))
            continue;
        turns[field.count] = (cvl_turn){field.count};
        must(cvl_field_add(&field, request, &choice));
        json_array_append(kept, json_array_get(listed, i));
    }
    if (seconds_each > 0 && field.count > 0)
        must(cvl_take_turns(request, &field, seconds_each, turns, field.count));
    for (int i = 0; i < field.count; i++)
        describe(json_array_get(kept, (size_t)i), &field, &turns[i], cvl_use_of(request));
    json_object_set_new(row, "candidates", kept);
    json_object_set_new(row, "step_ns", json_real(field.model.calibration.rates.of[CVL_RATE_STEP]));
    json_decref(listed);
    cvl_free(field.candidates);
}

/* ---- Problems ---- */

/* Of a problem with several steps, the principal one. The row keeps its way, which a new model might not choose. */
static void study_table(json_t *row, const convolo_options *options, const cvl_constraints *constraints) {
    workloads table;
    cvl_problem problem;
    cvl_lowering lowering;
    int64_t offset;
    require(workloads_parse(&table, "a row", json_string_value(json_object_get(row, "table")), NULL), format_error());
    must(cvl_resolve(table.rows->problem, &problem, &offset));
    must(json_object_get(row, "way") ? cvl_lower(&problem, offset, (unsigned)integer(row, "way"), &lowering)
                                     : cvl_choose_lowering(&problem, offset, options, constraints, NULL, &lowering));
    json_object_set_new(row, "way", json_integer(lowering.way));
    const cvl_request request =
        cvl_request_of(&cvl_convolutions, &lowering.steps[lowering.principal].problem, options, constraints);
    study(row, &request);
    cvl_lowering_free(&lowering);
    workloads_free(&table);
}

static int read_iodims(const json_t *list, convolo_iodim *dims) {
    for (size_t d = 0; d < json_array_size(list); d++) {
        const json_t *dim = json_array_get(list, d);
        dims[d] =
            (convolo_iodim){json_integer_value(json_array_get(dim, 0)), json_integer_value(json_array_get(dim, 1)),
                            json_integer_value(json_array_get(dim, 2))};
    }
    return (int)json_array_size(list);
}

static void study_transform(json_t *row, const convolo_options *options, const cvl_constraints *constraints) {
    const json_t *t = json_object_get(row, "transform");
    convolo_iodim dims[CONVOLO_FFT_MAX_RANK], batch[CONVOLO_FFT_MAX_RANK];
    const convolo_fft_config config = {sizeof config,
                                       (convolo_fft_kind)integer(t, "kind"),
                                       (convolo_type)integer(t, "type"),
                                       read_iodims(json_object_get(t, "dims"), dims),
                                       read_iodims(json_object_get(t, "batch"), batch),
                                       dims,
                                       batch,
                                       .flags = (unsigned)integer(t, "flags")};
    cvl_transform transform;
    must(cvl_read_transform(&transform, &(bool){false}, &config));
    const cvl_request request = cvl_request_of(&cvl_transforms, &transform, options, constraints);
    study(row, &request);
}

static void study_stream(json_t *row, const convolo_options *options, const cvl_constraints *constraints) {
    const json_t *s = json_object_get(row, "stream");
    const int64_t channels = integer(s, "channels");
    const convolo_stream_config config = {sizeof config,
                                          .type = (convolo_type)integer(s, "type"),
                                          .taps = integer(s, "taps"),
                                          .in_channels = channels,
                                          .out_channels = channels,
                                          .groups = channels,
                                          .decimation = integer(s, "decimation"),
                                          .block = integer(s, "block")};
    void *h = cvl_allocate_zeroed((size_t)(channels * config.taps) * cvl_element_bytes(config.type));
    require(h, "out of memory");
    const cvl_stream_problem problem = {cvl_stream_shape_of(&config), h};
    const cvl_request request = cvl_request_of(&cvl_streams, &problem, options, constraints);
    study(row, &request);
    cvl_free(h);
}

int main(int argc, char **argv) {
    require(argc == 2, "usage: time_candidates SECONDS < PROBLEMS");
    seconds_each = strtod(argv[1], NULL);
    for (json_t *row; (row = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL)); json_decref(row)) {
        convolo_options options;
        must(cvl_read_options(
            &(convolo_options){sizeof options, .threads = (int)integer(row, "threads"), .device = CONVOLO_DEVICE_CPU},
            &options));
        const cvl_constraints constraints = cvl_constraints_of(&options, !json_is_true(json_object_get(row, "plan")));
        (json_object_get(row, "table")    ? study_table
         : json_object_get(row, "stream") ? study_stream
                                          : study_transform)(row, &options, &constraints);
        (void)json_dumpf(row, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
        (void)putchar('\n');
    }
    return 0;
}

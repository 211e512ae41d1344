/* Usage: time_candidates SECONDS < TABLE
   Times the plausible candidates of each row for about so long, and prints a line of JSON for each row. This is what
   scripts/fit_cost_model.py fits. The tuner's own search would not do: it times losers once, and cold, so that on a
   busy machine they seem far slower than they are. Here all take turns, and each is judged against its own round. */
#include "api/backends.h"
#include "api/options.h"
#include "core/description.h"
#include "core/memory.h"
#include "formats/workloads.h"
#include "tune/cost.h"
#include "tune/field.h"
#include "tune/trial.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { FEWEST_ROUNDS = 3, MOST_ROUNDS = 31, MOST_RUNNERS = 32, MOST_OF_FAMILY = 14, FIRST_OF_FAMILY = 2 };
/* Predicted times over the favourite's: an algorithm's first few get the benefit of the doubt. */
#define PLAUSIBLE 1.7
#define DOUBTFUL 3.5
#define VISIT_SECONDS 1e-4
#define MOST_BYTES 1e8

typedef struct runner {
    const cvl_member *member;
    cvl_instance *instance;
    cvl_call call;
    double pack_seconds, log_seconds[MOST_ROUNDS];
} runner;

static void require(convolo_status status) {
    if (status != CONVOLO_OK) {
        (void)fprintf(stderr, "time_candidates: %s\n", convolo_last_error());
        exit(1);
    }
}

static int by_prediction(const void *a, const void *b) {
    double left = ((const cvl_member *)a)->run_seconds, right = ((const cvl_member *)b)->run_seconds;
    return (left > right) - (left < right);
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, by_value);
    return values[(count - 1) / 2];
}

static int pick_runners(cvl_field *field, runner *runners) {
    int count = 0;
    qsort(field->members, (size_t)field->count, sizeof *field->members, by_prediction);
    for (const cvl_member *m = field->members; m < field->members + field->count && count < MOST_RUNNERS; m++) {
        if (m->declined || (double)(m->estimate.packed_bytes + m->estimate.workspace_bytes) > MOST_BYTES)
            continue;
        int siblings = 0;
        for (int i = 0; i < count; i++)
            siblings += runners[i].member->family == m->family;
        double limit = siblings < FIRST_OF_FAMILY ? DOUBTFUL : siblings < MOST_OF_FAMILY ? PLAUSIBLE : 0;
        if (count == 0 || m->run_seconds < limit * runners[0].member->run_seconds)
            runners[count++] = (runner){m};
    }
    return count;
}

/* The first run only warms the caches. */
static double best_seconds(convolo_status (*step)(const cvl_instance *, const cvl_call *), const runner *r) {
    double best = INFINITY, start = cvl_now();
    for (int runs = 0; runs < 2 || cvl_now() - start < VISIT_SECONDS; runs++) {
        double before = cvl_now();
        require(step(r->instance, &r->call));
        best = fmin(best, cvl_now() - before);
    }
    return best;
}

static void prepare(runner *r, const cvl_trial *trial, const cvl_constraints *constraints, void *workspace) {
    require(cvl_instance_create(&r->instance, &trial->problem, constraints, &r->member->choice));
    r->call = trial->call;
    r->call.packed = cvl_allocate(r->instance->estimate.packed_bytes + 1);
    r->call.workspace = workspace;
    r->call.team = (cvl_team){r->member->choice.threads, .on_trial = true};
    require(r->call.packed && workspace ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY);
    if (r->instance->code->pack)
        r->pack_seconds = best_seconds(r->instance->code->pack, r);
}

/* Leaves each time as if its round had been as quick as the quickest, and returns the rounds. */
static int take_turns(runner *runners, int count, double seconds) {
    double start = cvl_now(), level[MOST_ROUNDS], quickest = INFINITY;
    int rounds = 0;
    for (; rounds < MOST_ROUNDS && (rounds < FEWEST_ROUNDS || cvl_now() - start < seconds); rounds++) {
        double change[MOST_RUNNERS];
        for (int i = 0; i < count; i++) {
            runners[i].log_seconds[rounds] = log(best_seconds(runners[i].instance->code->run, &runners[i]));
            change[i] = runners[i].log_seconds[rounds] - runners[i].log_seconds[0];
        }
        level[rounds] = median(change, count);
        quickest = fmin(quickest, level[rounds]);
    }
    for (int i = 0; i < count * rounds; i++)
        runners[i / rounds].log_seconds[i % rounds] -= level[i % rounds] - quickest;
    return rounds;
}

static json_t *describe(runner *r, const cvl_problem *problem, int rounds) {
    const cvl_member *m = r->member;
    cvl_cost_model model;
    double features[CVL_FEATURES];
    cvl_cost_model_create(&model, problem);
    cvl_cost_features(&model, &m->choice, &m->estimate, features);
    json_t *listed = json_array(), *parameters = json_array();
    for (int i = 0; i < CVL_FEATURES; i++)
        json_array_append_new(listed, json_real(features[i]));
    for (int i = 0; i < CVL_MAX_PARAMETERS && m->choice.algorithm->parameter_names[i]; i++)
        json_array_append_new(parameters, json_integer(m->choice.parameters.value[i]));
    return json_pack("{s:s, s:o, s:i, s:f, s:f, s:f, s:o}", "algorithm", m->choice.algorithm->name, "parameters",
                     parameters, "threads", m->choice.threads, "seconds", exp(median(r->log_seconds, rounds)),
                     "pack_seconds", r->pack_seconds, "predicted_seconds", m->run_seconds, "features", listed);
}

static void time_row(const workload *row, double seconds) {
    static const cvl_backend *const backends[CVL_BACKENDS] = {&cvl_cpu_backend, &cvl_gpu_backend};
    convolo_options options;
    cvl_problem problem;
    cvl_field field;
    cvl_trial *trial;
    require(cvl_read_options(&row->options, &options));
    require(cvl_resolve(row->problem, &problem, &(int64_t){0}));
    const cvl_constraints constraints = cvl_constraints_of(&options, true);
    require(cvl_field_create(&field, &(cvl_request){&problem, &constraints, &options, backends}, false));
    require(cvl_trial_create(&trial, &problem, &cvl_cpu_backend));

    static runner runners[MOST_RUNNERS];
    const int count = pick_runners(&field, runners);
    int64_t workspace_bytes = 1;
    for (int i = 0; i < count; i++)
        workspace_bytes = cvl_max(workspace_bytes, (int64_t)runners[i].member->estimate.workspace_bytes);
    void *workspace = cvl_allocate((size_t)workspace_bytes);
    for (int i = 0; i < count; i++)
        prepare(&runners[i], trial, &constraints, workspace);
    const int rounds = count ? take_turns(runners, count, seconds) : 0;
    json_t *candidates = json_array();
    for (int i = 0; i < count; i++) {
        json_array_append_new(candidates, describe(&runners[i], &problem, rounds));
        cvl_free(runners[i].call.packed);
        cvl_instance_destroy(runners[i].instance);
    }
    json_t *line = json_pack("{s:s, s:o}", "name", row->name, "candidates", candidates);
    (void)json_dumpf(line, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
    (void)putchar('\n');
    json_decref(line);
    cvl_free(workspace);
    cvl_free(field.members);
    cvl_trial_destroy(trial);
}

int main(int argc, char **argv) {
    workloads table;
    if (argc != 2 || !workloads_read(&table, "-", NULL)) {
        (void)fprintf(stderr, "%s\n", argc != 2 ? "Usage: time_candidates SECONDS < TABLE" : format_error());
        return 2;
    }
    for (int i = 0; i < table.count; i++)
        time_row(&table.rows[i], strtod(argv[1], NULL));
    workloads_free(&table);
    return 0;
}

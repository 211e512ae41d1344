/* Transforms as a kind of problem for the tuner. */
#include "api/fft_kind.h"

#include "api/fft_trial.h"
#include "api/options.h"
#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/factors.h"
#include "tune/text.h"

#include <inttypes.h>
#include <string.h>

static void append_iodims(char *key, size_t size, const char *label, int rank, const convolo_iodim *dims) {
    for (int d = 0; d < rank; d++)
        cvl_append(key, size, "%s%" PRId64 ":%" PRId64 ":%" PRId64, d == 0 ? label : ",", dims[d].n, dims[d].is,
                   dims[d].os);
}

static void describe(const void *problem, char *key, size_t size) {
    static const char *const kinds[] = {"forward", "backward", "r2c",  "c2r",  "dct1", "dct2", "dct3", "dct4",
                                        "dst1",    "dst2",     "dst3", "dst4", "r2hc", "hc2r", "dht"};
    const cvl_transform *t = problem;
    cvl_append(key, size, "fft %s", kinds[t->kind]);
    for (int d = 1; d < t->rank && cvl_is_real_to_real(t->kind); d++)
        cvl_append(key, size, ",%s", kinds[t->axis_kind[d]]);
    cvl_append(key, size, " %s%s%s%s%s", cvl_is_double(t->type) ? "f64" : "f32", t->in_place ? " in_place" : "",
               t->split ? " split" : "", t->may_destroy_input ? " destroy_input" : "",
               t->orthogonal ? " orthogonal" : "");
    append_iodims(key, size, " dims=", t->rank, t->dim);
    append_iodims(key, size, " batch=", t->batch_rank, t->batch);
}

static void list_traits(const void *problem, double traits[CVL_PROBLEM_TRAITS]) {
    const cvl_transform *t = problem;
    const convolo_iodim *row = &t->dim[t->rank - 1];
    const int64_t points = cvl_transform_points(t);
    const double listed[CVL_PROBLEM_TRAITS] = {
        cvl_is_double(t->type),
        cvl_transform_is_real(t),
        cvl_is_real_to_real(t->kind),
        t->in_place,
        t->split,
        t->rank > 1,
        row->is != 1 || row->os != 1,
        cvl_rough_part(row->n) > 1,
        (points & (points - 1)) == 0,
        row->n % 2 == 1,
        cvl_trait((double)row->n, 2, 8),
        cvl_trait((double)row->n, 8, 20),
        cvl_trait((double)cvl_transform_count(t), 0, 6),
    };
    memcpy(traits, listed, sizeof listed);
}

static const cvl_algorithm *algorithm_at(const cvl_backend *backend, int index) {
    for (const cvl_fft_method *method = cvl_fft_methods; method < cvl_fft_methods + CVL_FFT_METHODS; method++)
        if (method->provider->device == backend->device && index-- == 0)
            return &method->algorithm;
    return NULL;
}

static const char *offer(const cvl_request *request, const cvl_choice *blank, cvl_offers *list) {
    cvl_offer(list, (cvl_parameters){{0}});
    return cvl_fft_objection(request->problem, request->options, cvl_fft_method_of(blank));
}

static cvl_estimate estimate(const cvl_request *request, const cvl_choice *choice) {
    return cvl_fft_estimate(request->problem, cvl_fft_method_of(choice), choice->threads);
}

/* FFTW's own measuring takes seconds on a large transform, and gives only its estimate if it is cut short. */
const cvl_kind cvl_transforms = {.noun = "transform",
                                 .key_words = {"fft"},
                                 .measure_seconds = 20,
                                 .exhaustive_seconds = 120,
                                 .times_all = true,
                                 .describe = describe,
                                 .list_traits = list_traits,
                                 .algorithm = algorithm_at,
                                 .offer = offer,
                                 .estimate = estimate,
                                 .trial = &cvl_fft_trial};

/* ---- Choosing ---- */

typedef struct outcome {
    cvl_fft_runner *runner;
    cvl_decision **decision;
} outcome;

static convolo_status adopt(void *data, const cvl_request *request, cvl_candidate *candidate, cvl_trial *trial) {
    const outcome *o = data;
    return trial ? cvl_fft_take_winner(trial, (int)(candidate - trial->field->candidates), o->runner)
                 : cvl_fft_plan_candidate(request, candidate, o->runner);
}

static convolo_status report(void *data, const cvl_request *request, const cvl_findings *findings) {
    const outcome *o = data;
    *o->decision = cvl_decision_create(request, findings);
    return *o->decision ? CONVOLO_OK : CONVOLO_OUT_OF_MEMORY;
}

convolo_status cvl_fft_choose(const cvl_transform *transform, const convolo_options *options, cvl_fft_runner *runner,
                              cvl_decision **decision) {
    if (options->algorithm && !cvl_find_algorithm(&cvl_transforms, cvl_backends, options->algorithm, NULL)) {
        char names[256] = "";
        for (int i = 0; i < CVL_FFT_METHODS; i++)
            cvl_append(names, sizeof names, "%s%s", i ? ", " : "", cvl_fft_methods[i].algorithm.name);
        return cvl_invalid("algorithm is \"%s\"; a transform's is one of %s", options->algorithm, names);
    }
    cvl_constraints constraints = cvl_constraints_of(options, false);
    constraints.direct_only = false;
    const cvl_request request = cvl_request_of(&cvl_transforms, transform, options, &constraints);
    CVL_TRY(cvl_apply_wisdom(request.tuning));
    return cvl_decide(&request, &(cvl_policy){.adopt = adopt, .report = report, .data = &(outcome){runner, decision}});
}

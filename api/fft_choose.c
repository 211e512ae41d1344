/* Chooses a transform's method. */
#include "api/fft_choose.h"

#include "api/tuning.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/factors.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/sweeps.h"
#include "tune/key.h"
#include "tune/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define REVISION 1
/* Work counts rough nanoseconds, as the sweep FFT's does. Each thread should get this much of each axis... */
#define WORK_FOR_A_THREAD 5000.0
/* ...though measuring tries them on a fraction of that. */
#define MEASURED_SHARE 0.5
/* FFTW has straight-line code for short transforms, which needs no batch to fill the lanes. */
#define FFTW_LONGEST_QUICK_POINTS 128
#define FFTW_LONGEST_BATCHED_POINTS 32
#define FEW_TRANSFORMS 8
#define FFTW_CALL_WORK 5.0
#define FFTW_POINT_WORK 0.14 /* for each halving */
#define FFTW_REAL_TO_REAL_SLOWNESS 3.0

static int threads_for(const cvl_fft_request *request, double work) {
    double busy = work / (WORK_FOR_A_THREAD * request->transform->rank);
    return (int)fmax(1, fmin(request->constraints.threads, busy));
}

static cvl_fft_entry *add_entry(cvl_fft_comparison *comparison, const cvl_fft_method *method, int threads,
                                const char *objection) {
    cvl_fft_entry *entry = &comparison->entries[comparison->count++];
    *entry = (cvl_fft_entry){.method = method};
    entry->shown = (convolo_candidate){.algorithm = method->name,
                                       .parameters = "",
                                       .verdict = objection ? CONVOLO_VERDICT_DECLINED : CONVOLO_VERDICT_NOT_TIMED,
                                       .threads = threads,
                                       .error = -1};
    cvl_append(entry->reason, sizeof entry->reason, "%s", objection ? objection : "nothing was measured");
    return entry;
}

static void list_candidates(const cvl_fft_request *request, bool measuring, int threads,
                            cvl_fft_comparison *comparison) {
    const convolo_options *options = request->options;
    bool wants_gpu = measuring || options->algorithm || options->device == CONVOLO_DEVICE_GPU ||
                     options->memory == CONVOLO_MEMORY_GPU;
    for (const cvl_fft_method *method = cvl_fft_methods; method < cvl_fft_methods + CVL_FFT_METHODS; method++) {
        const char *objection = method->provider->device == CONVOLO_DEVICE_GPU && !wants_gpu
                                    ? "with host arrays, the GPU is chosen only by measuring"
                                    : cvl_fft_objection(request, method);
        if (!objection && method->provider->uses_threads && threads > 1)
            add_entry(comparison, method, threads, NULL);
        add_entry(comparison, method, 1, objection);
    }
}

static convolo_status refuse(const cvl_fft_request *request, const cvl_fft_comparison *comparison) {
    const convolo_options *options = request->options;
    char reasons[4 * CVL_REASON_BYTES] = "";
    convolo_status status = CONVOLO_UNSUPPORTED;
    for (const cvl_fft_entry *entry = comparison->entries; entry < comparison->entries + comparison->count; entry++) {
        const cvl_transform_provider *provider = entry->method->provider;
        bool wanted = options->algorithm ? strcmp(options->algorithm, entry->method->name) == 0
                      : options->device == CONVOLO_DEVICE_GPU || options->memory == CONVOLO_MEMORY_GPU
                          ? provider->device == CONVOLO_DEVICE_GPU && provider->memory == options->memory
                          : provider->device == CONVOLO_DEVICE_CPU;
        if (!wanted || entry->shown.threads > 1)
            continue;
        cvl_append(reasons, sizeof reasons, "; %s: %s", entry->method->name, entry->reason);
        if (provider->unavailable && provider->unavailable())
            status = CONVOLO_DEVICE_ERROR;
    }
    return cvl_fail(status, "no algorithm serves this transform under these options%s", reasons);
}

static convolo_status adopt(const cvl_fft_request *request, cvl_fft_entry *entry, cvl_fft_runner *runner) {
    convolo_status status = cvl_fft_runner_create(runner, request, entry->method, entry->shown.threads);
    entry->shown.verdict = status == CONVOLO_OK ? CONVOLO_VERDICT_CHOSEN : CONVOLO_VERDICT_FAILED;
    entry->shown.workspace_bytes = runner->workspace_bytes;
    entry->shown.threads = status == CONVOLO_OK ? runner->team.threads : entry->shown.threads;
    entry->reason[0] = '\0';
    if (status != CONVOLO_OK)
        cvl_append(entry->reason, sizeof entry->reason, "%s", convolo_last_error());
    return status;
}

/* ---- By rule ---- */

static bool suits_fftw(const cvl_transform *t, double sweeps_work) {
    if (!CVL_HAS_FFTW || cvl_fftw_provider.decline(t))
        return false;
    if (cvl_this_machine()->isa == CVL_ISA_GENERIC) /* FFTW may well have wider vectors */
        return true;
    int64_t points = cvl_transform_points(t);
    bool is_doubled = t->kind == CONVOLO_FFT_DCT1 || t->kind == CONVOLO_FFT_DST1;
    double slowness = is_doubled                     ? 4 * FFTW_REAL_TO_REAL_SLOWNESS
                      : cvl_is_real_to_real(t->kind) ? FFTW_REAL_TO_REAL_SLOWNESS
                                                     : 1;
    double work = FFTW_CALL_WORK + slowness * FFTW_POINT_WORK * (double)points * log2((double)points);
    return points <=
               (cvl_transform_count(t) < FEW_TRANSFORMS ? FFTW_LONGEST_QUICK_POINTS : FFTW_LONGEST_BATCHED_POINTS) &&
           cvl_rough_part(points) == 1 && work * (double)cvl_transform_count(t) < sweeps_work;
}

/* The first entry that can be planned: among the promising provider's, then among all. */
static convolo_status estimate(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *runner) {
    const cvl_transform *t = request->transform;
    double work = 0;
    const cvl_transform_provider *promising = cvl_promising_sweeps(t, &work);
    promising = suits_fftw(t, work) ? &cvl_fftw_provider : promising;
    list_candidates(request, false, threads_for(request, work), comparison);
    for (int round = 0; round < 2; round++)
        for (cvl_fft_entry *entry = comparison->entries; entry < comparison->entries + comparison->count; entry++) {
            if (entry->shown.verdict != CONVOLO_VERDICT_NOT_TIMED ||
                (round == 0 && entry->method->provider != promising))
                continue;
            convolo_status status = adopt(request, entry, runner);
            if (status != CONVOLO_UNSUPPORTED)
                return status;
        }
    return refuse(request, comparison);
}

/* ---- The tuning ---- */

typedef struct key_text {
    char problem[96 + CONVOLO_FFT_MAX_RANK * (2 * 56 + 5)];
    cvl_key_text rest;
} key_text;

static void append_iodims(key_text *text, const char *label, int rank, const convolo_iodim *dims) {
    for (int d = 0; d < rank; d++)
        cvl_append(text->problem, sizeof text->problem, "%s%" PRId64 ":%" PRId64 ":%" PRId64, d == 0 ? label : ",",
                   dims[d].n, dims[d].is, dims[d].os);
}

static cvl_key key_of(const cvl_fft_request *request, key_text *text) {
    static const char *const kinds[] = {"forward", "backward", "r2c",  "c2r",  "dct1", "dct2", "dct3", "dct4",
                                        "dst1",    "dst2",     "dst3", "dst4", "r2hc", "hc2r", "dht"};
    const cvl_transform *t = request->transform;
    text->problem[0] = '\0';
    cvl_append(text->problem, sizeof text->problem, "fft %s", kinds[t->kind]);
    for (int d = 1; d < t->rank && cvl_is_real_to_real(t->kind); d++)
        cvl_append(text->problem, sizeof text->problem, ",%s", kinds[t->axis_kind[d]]);
    cvl_append(text->problem, sizeof text->problem, " %s%s%s%s%s", cvl_is_double(t->type) ? "f64" : "f32",
               t->in_place ? " in_place" : "", t->split ? " split" : "", t->may_destroy_input ? " destroy_input" : "",
               t->orthogonal ? " orthogonal" : "");
    append_iodims(text, " dims=", t->rank, t->dim);
    append_iodims(text, " batch=", t->batch_rank, t->batch);
    return cvl_key_for(text->problem, &request->constraints, request->options->algorithm,
                       cvl_backends[CONVOLO_MEMORY_GPU], &text->rest);
}

static const cvl_fft_method *find_method(const char *name) {
    for (int i = 0; i < CVL_FFT_METHODS; i++)
        if (strcmp(name, cvl_fft_methods[i].name) == 0)
            return &cvl_fft_methods[i];
    return NULL;
}

static void name_device(const cvl_fft_method *method, char name[CVL_MODEL_BYTES]) {
    cvl_device_name(cvl_backends[method->provider->device == CONVOLO_DEVICE_GPU], name);
}

bool cvl_fft_winner_is_current(const cvl_winner *winner) {
    return find_method(winner->algorithm) && winner->revision == REVISION;
}

static const char *winner_objection(const cvl_fft_request *request, const cvl_winner *winner) {
    if (!cvl_fft_winner_is_current(winner))
        return "this build lacks it, or has another revision of it";
    const cvl_fft_method *method = find_method(winner->algorithm);
    if (winner->threads < 1 || winner->threads > request->constraints.threads)
        return "its thread count is out of range";
    const char *objection = cvl_fft_objection(request, method);
    if (objection)
        return objection;
    char device[CVL_MODEL_BYTES];
    name_device(method, device);
    return strcmp(device, winner->device) == 0 ? NULL : "it is for another GPU";
}

static convolo_status recall(const cvl_fft_request *request, convolo_tuning *tuning, cvl_fft_comparison *comparison,
                             cvl_fft_runner *runner) {
    key_text text;
    cvl_key key = key_of(request, &text);
    cvl_result result;
    CVL_TRY(cvl_tuning_find(tuning, &key, request->options->effort, &result));
    const cvl_winner *winner = &result.winner[CVL_USE_PLAN];
    const char *objection = winner_objection(request, winner);
    if (!objection) {
        cvl_fft_entry *entry = add_entry(comparison, find_method(winner->algorithm), winner->threads, NULL);
        entry->shown.seconds = 1e-9 * (double)winner->nanoseconds;
        convolo_status status = adopt(request, entry, runner);
        if (status != CONVOLO_UNSUPPORTED)
            return status;
        objection = entry->reason;
        comparison->count = 0;
    }
    return cvl_fail(CONVOLO_NOT_FOUND, "the stored choice of %s cannot be used: %s", winner->algorithm, objection);
}

static convolo_status remember(const cvl_fft_request *request, convolo_tuning *tuning, const cvl_fft_entry *entry) {
    cvl_winner winner = {
        .revision = REVISION, .threads = entry->shown.threads, .nanoseconds = llround(1e9 * entry->shown.seconds)};
    cvl_append(winner.algorithm, sizeof winner.algorithm, "%s", entry->method->name);
    name_device(entry->method, winner.device);
    key_text text;
    cvl_key key = key_of(request, &text);
    return cvl_tuning_keep(tuning, &key, &(cvl_result){{winner, winner}, request->options->effort});
}

static convolo_status measure(const cvl_fft_request *request, convolo_tuning *tuning, cvl_fft_comparison *comparison,
                              cvl_fft_runner *runner) {
    char *wisdom = NULL;
    double work = 0;
    cvl_promising_sweeps(request->transform, &work);
    list_candidates(request, true, threads_for(request, work / MEASURED_SHARE), comparison);
    convolo_status status = cvl_fft_measure(request, comparison, runner, &wisdom);
    if (status == CONVOLO_UNSUPPORTED)
        return refuse(request, comparison);
    if (status == CONVOLO_OK && wisdom)
        status = cvl_tuning_keep_wisdom(tuning, wisdom);
    cvl_free(wisdom);
    for (int i = 0; i < comparison->count && status == CONVOLO_OK; i++)
        if (comparison->entries[i].shown.verdict == CONVOLO_VERDICT_CHOSEN)
            status = remember(request, tuning, &comparison->entries[i]);
    return status;
}

static convolo_status decide(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *runner) {
    const convolo_options *options = request->options;
    if (options->algorithm && !find_method(options->algorithm)) {
        char names[256] = "";
        for (int i = 0; i < CVL_FFT_METHODS; i++)
            cvl_append(names, sizeof names, "%s%s", i ? ", " : "", cvl_fft_methods[i].name);
        return cvl_invalid("algorithm is \"%s\"; a transform's is one of %s", options->algorithm, names);
    }
    convolo_tuning *tuning = cvl_tuning_or_default(options->tuning);
    CVL_TRY(cvl_apply_wisdom(tuning));
    if (options->effort == CONVOLO_STORED_ONLY || !cvl_tuning_is_empty(tuning)) {
        convolo_status status = recall(request, tuning, comparison, runner);
        if (status != CONVOLO_NOT_FOUND || options->effort == CONVOLO_STORED_ONLY)
            return status;
    }
    return options->effort == CONVOLO_ESTIMATE ? estimate(request, comparison, runner)
                                               : measure(request, tuning, comparison, runner);
}

static int by_verdict_and_time(const void *left, const void *right) {
    const cvl_fft_entry *a = left, *b = right;
    if (a->shown.verdict != b->shown.verdict)
        return (int)a->shown.verdict - (int)b->shown.verdict;
    if (a->shown.seconds != b->shown.seconds)
        return a->shown.seconds < b->shown.seconds ? -1 : 1;
    return a->method != b->method ? (int)(a->method - b->method) : a->shown.threads - b->shown.threads;
}

convolo_status cvl_fft_choose(const cvl_fft_request *request, cvl_fft_comparison *comparison, cvl_fft_runner *runner) {
    CVL_TRY(decide(request, comparison, runner));
    qsort(comparison->entries, (size_t)comparison->count, sizeof *comparison->entries, by_verdict_and_time);
    for (cvl_fft_entry *entry = comparison->entries; entry < comparison->entries + comparison->count; entry++) {
        entry->shown.reason = entry->reason;
        entry->shown.workspace_bytes += entry->shown.workspace_bytes > 0 ? CVL_ALIGNMENT : 0;
    }
    return CONVOLO_OK;
}

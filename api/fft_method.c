/* The list of methods, and what is common to planning and running them. */
#include "api/fft_method.h"

#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/repack.h"
#include "cpu/transform/sweeps.h"
#include "gpu/transform.h"

#include <string.h>

/* Without measurements, the first that serves is taken, unless another is promising. */
const cvl_fft_method cvl_fft_methods[CVL_FFT_METHODS] = {
    {"fftw", &cvl_fftw_provider},
    {"fftw_repacked", &cvl_fftw_provider, true},
    {"sweeps", &cvl_sweeps_provider},
    {"sweeps_repacked", &cvl_sweeps_provider, true},
    {"lanes", &cvl_lanes_provider},
    {"lanes_in_rows", &cvl_row_lanes_provider},
    {"lanes_narrow", &cvl_narrow_lanes_provider},
    {"four_step", &cvl_four_step_provider},
    {"bluestein", &cvl_bluestein_provider},
    {"rader", &cvl_rader_provider},
    {"cufftw", &cvl_cufftw_provider},
    {"cufftw_repacked", &cvl_cufftw_provider, true},
    {"cufft", &cvl_cufft_provider},
};

static bool is_dense(const cvl_transform *transform, cvl_side side) {
    cvl_transform_array array = cvl_transform_side(transform, side), dense = cvl_transform_array_dense(&array);
    return memcmp(array.stride, dense.stride, sizeof array.stride) == 0;
}

static const char *layout_objection(const cvl_fft_request *request, const cvl_fft_method *method) {
    const cvl_transform *t = request->transform;
    const char *as_it_is = method->provider->decline(t);
    if (!method->repacks)
        return as_it_is;
    if (!as_it_is && !request->options->algorithm) {
        if (method->provider != &cvl_fftw_provider)
            return "the layout needs no repacking";
        if (!t->in_place && is_dense(t, CVL_INPUT) && is_dense(t, CVL_OUTPUT))
            return "the layout is dense already";
    }
    return cvl_repacked_decline(method->provider, t);
}

const char *cvl_fft_objection(const cvl_fft_request *request, const cvl_fft_method *method) {
    const convolo_options *options = request->options;
    const cvl_transform_provider *provider = method->provider;
    if (options->algorithm && strcmp(options->algorithm, method->name) != 0)
        return "the options name another algorithm";
    if (options->device != CONVOLO_DEVICE_ANY && options->device != provider->device)
        return "the options name another device";
    if (options->memory != provider->memory)
        return options->memory == CONVOLO_MEMORY_GPU ? "the arrays are on the GPU" : "it is for arrays on the GPU";
    if (provider == &cvl_fftw_provider && !CVL_HAS_FFTW)
        return "this build has no FFTW";
    if (provider->memory == CONVOLO_MEMORY_GPU && request->transform->scale != 0)
        return "cuFFT does not scale";
    const char *reason = layout_objection(request, method);
    return reason || !provider->unavailable ? reason : provider->unavailable();
}

convolo_status cvl_fft_runner_create(cvl_fft_runner *runner, const cvl_fft_request *request,
                                     const cvl_fft_method *method, int threads) {
    const cvl_transform_provider *provider = method->provider;
    cvl_team team = {threads, request->options->executor, request->options->executor_data, .on_trial = true};
    void *plan = NULL;
    *runner = (cvl_fft_runner){0};
    CVL_TRY(method->repacks ? cvl_repacked_plan(provider, request->transform, &team, &plan)
                            : provider->plan(request->transform, &team, &plan));
    size_t bytes = method->repacks ? cvl_repacked_workspace_bytes(plan) : provider->workspace_bytes(plan);
    if (provider->busy_threads && !method->repacks)
        team.threads = provider->busy_threads(plan);
    bool unscaled = !provider->scales && request->transform->scale != 0;
    *runner = (cvl_fft_runner){method, plan, team, bytes, unscaled ? request->transform : NULL};
    if (bytes == 0 || bytes + CVL_ALIGNMENT <= request->constraints.workspace_limit)
        return CONVOLO_OK;
    cvl_fft_runner_destroy(runner);
    return cvl_fail(CONVOLO_UNSUPPORTED, "its workspace of %zu bytes exceeds the limit", bytes + CVL_ALIGNMENT);
}

convolo_status cvl_fft_runner_run(const cvl_fft_runner *runner, cvl_transform_call *call) {
    call->team = runner->team;
    CVL_TRY((runner->method->repacks ? cvl_repacked_execute : runner->method->provider->execute)(runner->plan, call));
    if (runner->unscaled)
        cvl_scale_output(runner->unscaled, call);
    return CONVOLO_OK;
}

void cvl_fft_runner_destroy(cvl_fft_runner *runner) {
    if (runner->method)
        (runner->method->repacks ? cvl_repacked_destroy : runner->method->provider->destroy)(runner->plan);
    *runner = (cvl_fft_runner){0};
}

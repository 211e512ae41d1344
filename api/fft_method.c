/* The list of methods, and what is common to planning and running them. */
#include "api/fft_method.h"

#include "core/disturbance.h"
#include "core/memory.h"
#include "core/status.h"
#include "cpu/transform/fftw.h"
#include "cpu/transform/repack.h"
#include "cpu/transform/sweeps.h"
#include "gpu/transform.h"

#include <string.h>

#define REVISION 1
#define SWEEPS (&cvl_fft_methods[2].algorithm)

/* Of two that are predicted alike, the first is taken. */
const cvl_fft_method cvl_fft_methods[CVL_FFT_METHODS] = {
    {{"fftw", REVISION}, &cvl_fftw_provider},
    {{"fftw_repacked", REVISION}, &cvl_fftw_provider, true},
    {{"sweeps", REVISION}, &cvl_sweeps_provider},
    {{"sweeps_repacked", REVISION, .priced_as = SWEEPS}, &cvl_sweeps_provider, true},
    {{"lanes", REVISION, .priced_as = SWEEPS}, &cvl_lanes_provider},
    {{"lanes_in_rows", REVISION, .priced_as = SWEEPS}, &cvl_row_lanes_provider},
    {{"lanes_narrow", REVISION, .priced_as = SWEEPS}, &cvl_narrow_lanes_provider},
    {{"four_step", REVISION, .priced_as = SWEEPS}, &cvl_four_step_provider},
    {{"bluestein", REVISION, .priced_as = SWEEPS}, &cvl_bluestein_provider},
    {{"rader", REVISION, .priced_as = SWEEPS}, &cvl_rader_provider},
    {{"cufftw", REVISION}, &cvl_cufftw_provider},
    {{"cufftw_repacked", REVISION}, &cvl_cufftw_provider, true},
    {{"cufft", REVISION}, &cvl_cufft_provider},
};

static bool is_dense(const cvl_transform *transform, cvl_side side) {
    cvl_transform_array array = cvl_transform_side(transform, side), dense = cvl_transform_array_dense(&array);
    return memcmp(array.stride, dense.stride, sizeof array.stride) == 0;
}

static const char *layout_objection(const cvl_transform *t, bool is_named, const cvl_fft_method *method) {
    const char *as_it_is = method->provider->decline(t);
    if (!method->repacks)
        return as_it_is;
    if (!as_it_is && !is_named) {
        if (method->provider != &cvl_fftw_provider)
            return "the layout needs no repacking";
        if (!t->in_place && is_dense(t, CVL_INPUT) && is_dense(t, CVL_OUTPUT))
            return "the layout is dense already";
    }
    return cvl_repacked_decline(method->provider, t);
}

const char *cvl_fft_objection(const cvl_transform *transform, const convolo_options *options,
                              const cvl_fft_method *method) {
    const cvl_transform_provider *provider = method->provider;
    if (options->memory != provider->memory)
        return options->memory == CONVOLO_MEMORY_GPU ? "the arrays are on the GPU" : "it is for arrays on the GPU";
    if (provider == &cvl_fftw_provider && !CVL_HAS_FFTW)
        return "this build has no FFTW";
    if (provider->memory == CONVOLO_MEMORY_GPU && transform->scale != 0)
        return "cuFFT does not scale";
    const char *reason = layout_objection(transform, options->algorithm, method);
    return reason || !provider->unavailable ? reason : provider->unavailable();
}

cvl_estimate cvl_fft_estimate(const cvl_transform *transform, const cvl_fft_method *method, int threads) {
    cvl_estimate e = {0};
    e.tasks = method->repacks ? cvl_repacked_count(method->provider, transform, threads, &e.run)
                              : method->provider->count(transform, threads, &e.run);
    return e;
}

convolo_status cvl_fft_runner_create(cvl_fft_runner *runner, const cvl_transform *transform,
                                     const convolo_options *options, const cvl_fft_method *method, int threads) {
    const cvl_transform_provider *provider = method->provider;
    cvl_team team = cvl_trial_team(options, threads);
    void *plan = NULL;
    *runner = (cvl_fft_runner){0};
    CVL_TRY(method->repacks ? cvl_repacked_plan(provider, transform, &team, &plan)
                            : provider->plan(transform, &team, &plan));
    size_t bytes = method->repacks ? cvl_repacked_workspace_bytes(plan) : provider->workspace_bytes(plan);
    if (provider->busy_threads && !method->repacks)
        team.threads = provider->busy_threads(plan);
    bool unscaled = !provider->scales && transform->scale != 0;
    *runner = (cvl_fft_runner){method, plan, team, bytes, unscaled ? transform : NULL};
    if (bytes == 0 || options->workspace_limit == 0 || bytes + CVL_ALIGNMENT <= options->workspace_limit)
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

/* The public functions on transforms. */
#include "api/fft_kind.h"
#include "api/fft_layout.h"
#include "api/options.h"
#include "api/tuning.h"
#include "api/workspace.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/status.h"

struct convolo_fft {
    cvl_transform transform;
    cvl_transform_array sides[2];
    bool empty;
    cvl_fft_runner runner;
    cvl_workspace_pool pool;
    cvl_decision *decision;
    size_t table_bytes;
};

static convolo_status plan(convolo_fft *fft, const convolo_options *given) {
    CVL_USE_FLOAT_MODE(CVL_DEFAULT_FLOAT_MODE);
    convolo_options options;
    CVL_TRY(cvl_read_options(given, &options));
    if (fft->empty) /* there is nothing to choose */
        options = (convolo_options){.struct_size = sizeof options, .threads = 1};
    int64_t before = cvl_tally_bytes(0);
    CVL_TRY(cvl_fft_choose(&fft->transform, &options, &fft->runner, &fft->decision));
    fft->table_bytes = (size_t)cvl_max(cvl_tally_bytes(0) - before, 0);
    fft->runner.team.on_trial = false;
    fft->runner.team.by_default = cvl_names_no_threads(given);
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++)
        fft->sides[side] = cvl_transform_side(&fft->transform, side);
    return cvl_workspace_pool_start(&fft->pool, cvl_backends[options.memory == CONVOLO_MEMORY_GPU],
                                    fft->runner.workspace_bytes);
}

convolo_status convolo_fft_create_from(convolo_fft **fft, const convolo_fft_config *config,
                                       const convolo_options *options) {
    CVL_REQUIRE(fft);
    *fft = NULL;
    CVL_REQUIRE(config);
    convolo_fft_config full;
    CVL_TRY(cvl_read_sized("config", config, &full, sizeof full));
    convolo_fft *made = cvl_allocate_zeroed(sizeof *made);
    if (!made)
        return CONVOLO_OUT_OF_MEMORY;
    convolo_status status = cvl_read_transform(&made->transform, &made->empty, &full);
    if (status == CONVOLO_OK)
        status = plan(made, options);
    if (status == CONVOLO_OK)
        *fft = made;
    else
        convolo_fft_destroy(made);
    return status;
}

convolo_status convolo_fft_create(convolo_fft **fft, convolo_fft_kind kind, convolo_type type, int rank,
                                  const convolo_iodim *dims, int batch_rank, const convolo_iodim *batch_dims,
                                  unsigned flags, const convolo_options *options) {
    convolo_fft_config config = {sizeof config, kind, type, rank, batch_rank, dims, batch_dims, .flags = flags};
    return convolo_fft_create_from(fft, &config, options);
}

void convolo_fft_destroy(convolo_fft *fft) {
    if (!fft)
        return;
    cvl_workspace_pool_clear(&fft->pool);
    cvl_fft_runner_destroy(&fft->runner);
    cvl_free(fft->decision);
    cvl_free(fft);
}

static convolo_status run(const convolo_fft *fft, bool split, const void *const parts[4],
                          const convolo_context *context) {
    CVL_REQUIRE(fft);
    convolo_context full = {0};
    if (context)
        CVL_TRY(cvl_read_sized("context", context, &full, sizeof full));
    if (fft->empty)
        return CONVOLO_OK;
    if (split != fft->transform.split)
        return cvl_invalid(
            "convolo_fft_run_split is for the plans with CONVOLO_FFT_SPLIT, and convolo_fft_run for the others");
    CVL_TRY(cvl_check_transform_arrays(&fft->transform, fft->sides, parts));
    cvl_transform_call call = {parts[CVL_INPUT], (void *)parts[CVL_OUTPUT], .gpu_stream = full.gpu_stream};
    for (int side = CVL_INPUT; split && side <= CVL_OUTPUT; side++)
        call.imaginary[side] = (int64_t)((uintptr_t)parts[2 + side] - (uintptr_t)parts[side]);
    if (fft->pool.bytes == 0)
        return cvl_fft_runner_run(&fft->runner, &call);
    if (full.workspace) {
        if (full.workspace_bytes < convolo_fft_workspace_bytes(fft))
            return cvl_invalid("workspace_bytes is %zu, but this call needs %zu", full.workspace_bytes,
                               convolo_fft_workspace_bytes(fft));
        call.workspace = (char *)full.workspace + -(uintptr_t)full.workspace % CVL_ALIGNMENT;
        return cvl_fft_runner_run(&fft->runner, &call);
    }
    cvl_workspace_pool *pool = (cvl_workspace_pool *)&fft->pool; /* safe across threads */
    cvl_workspace *workspace = NULL;
    CVL_TRY(cvl_workspace_take(pool, full.gpu_stream, &workspace));
    call.workspace = workspace->data;
    convolo_status status = cvl_fft_runner_run(&fft->runner, &call);
    cvl_workspace_give_back(pool, workspace);
    return status;
}

convolo_status convolo_fft_run(const convolo_fft *fft, const void *in, void *out, const convolo_context *context) {
    return run(fft, false, (const void *[4]){in, out}, context);
}

convolo_status convolo_fft_run_split(const convolo_fft *fft, const void *in_real, const void *in_imaginary,
                                     void *out_real, void *out_imaginary, const convolo_context *context) {
    return run(fft, true, (const void *[4]){in_real, out_real, in_imaginary, out_imaginary}, context);
}

const char *convolo_fft_algorithm(const convolo_fft *fft) { return fft ? fft->runner.method->algorithm.name : NULL; }

int convolo_fft_threads(const convolo_fft *fft) { return fft ? fft->runner.team.threads : 0; }

size_t convolo_fft_workspace_bytes(const convolo_fft *fft) {
    return fft ? convolo_fft_candidate(fft, 0)->workspace_bytes : 0;
}

size_t convolo_fft_held_bytes(const convolo_fft *fft) {
    return fft ? fft->table_bytes + convolo_fft_workspace_bytes(fft) : 0;
}

const convolo_candidate *convolo_fft_candidate(const convolo_fft *fft, int index) {
    return fft ? cvl_decision_candidate(fft->decision, index) : NULL;
}

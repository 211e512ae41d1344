/* gpu_fft_cufft and gpu_fft_cufftw: overlap-save over a provider's transforms, with gather, product and crop kernels.
 */
#include "gpu/algorithms.h"
#include "gpu/spectral.h"

#define PRODUCT_LOADS 8 /* that a block of the product kernel holds; likewise: */
#define PRODUCT_OUTPUTS 16
#define PRODUCT_POINTS 32

static cvl_gpu_rounds lay_out(const cvl_problem *p, const int32_t *parameters) {
    return cvl_gpu_lay_out_rounds(p, parameters, cvl_gpu_survey_bytes(p, parameters[CVL_GPU_LOADS]));
}

static const char *list_candidates(const cvl_gpu_algorithm *algorithm, const cvl_transform_provider *provider, int most,
                                   const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    if (cvl_gpu_sum_too_long(p, p->group_in))
        return "the sum is too long for single precision";
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(algorithm, p, constraints);
    return cvl_gpu_offer_rounds(&shortlist, provider, most, list);
}

static cvl_gpu_grid span_grid(int64_t tiles, int64_t points) {
    return (cvl_gpu_grid){tiles * cvl_ceil_div(points, CVL_GPU_SPAN), CVL_GPU_THREADS, 0};
}

static cvl_gpu_grid product_grid(const cvl_problem *p, const cvl_gpu_rounds *at, int64_t loads) {
    return (cvl_gpu_grid){cvl_ceil_div(loads, PRODUCT_LOADS) * cvl_ceil_div(p->group_out, PRODUCT_OUTPUTS) *
                              cvl_ceil_div(at->tiling.points, PRODUCT_POINTS) * p->groups,
                          CVL_GPU_THREADS, 0};
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const cvl_gpu_rounds at = lay_out(p, parameters);
    int64_t loads = parameters[CVL_GPU_LOADS];
    double bytes = (double)(at.count[CVL_GPU_OF_X] + at.count[CVL_GPU_OF_Y]) * (double)at.tile_bytes;
    cost->workspace_bytes = at.bytes;
    cost->packed_bytes = at.spectra_bytes;
    cvl_gpu_add_tiles(cost, p, &at, CVL_GPU_OF_X, 150);
    cvl_gpu_add_judging(cost, p, &at.tiling, loads);
    cvl_gpu_add_transforms(cost, &at, CVL_GPU_OF_X);
    if (at.in_place)
        cvl_gpu_add_kernel(cost, span_grid(at.count[CVL_GPU_OF_X], at.tiling.points), 80, 1.5 * bytes);
    else
        cvl_gpu_add_kernel(cost, product_grid(p, &at, loads),
                           150 + (double)p->group_in * 100 * cvl_gpu_precision_cost(p->type),
                           bytes + (double)at.spectra_bytes);
    cvl_gpu_add_transforms(cost, &at, CVL_GPU_OF_Y);
    cvl_gpu_add_tiles(cost, p, &at, CVL_GPU_OF_Y, 150);
    cvl_gpu_repeat_work(cost, cvl_ceil_div(at.tiling.loads, loads));
    cost->pack.of[CVL_DEVICE_NS] = 2000 * (double)(cvl_out_channels(p) * p->group_in) / (double)at.count[CVL_GPU_OF_W];
}

/* Runs a kernel over the points of `a.count` loads of `channels` tiles. */
static convolo_status launch_spans(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, convolo_type type,
                                   cvl_gpu_spectral a, int64_t channels) {
    a.spans = cvl_gpu_divide_by(cvl_ceil_div(a.tiling.points, CVL_GPU_SPAN));
    a.channels = cvl_gpu_divide_by(channels);
    return cvl_gpu_launch(kernel, type, span_grid(a.count * channels, a.tiling.points), &a, job->stream);
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel gather = {.name = "cvl_gather_kernels"};
    const cvl_problem *p = job->problem;
    const cvl_gpu_rounds at = lay_out(p, job->parameters);
    cvl_gpu_spectral a = {
        .problem = job->arguments, .tiling = at.tiling, .spectra = job->packed, .count = (int)cvl_out_channels(p)};
    CVL_TRY(launch_spans(job, &gather, p->type, a, p->group_in));
    return cvl_gpu_transform_spectra(job, &at, job->packed);
}

static convolo_status multiply(const cvl_gpu_job *job, const cvl_gpu_rounds *at, cvl_gpu_spectral a) {
    static cvl_gpu_kernel scale = {.name = "cvl_scale_spectra"}, product = {.name = "cvl_multiply_spectra"};
    const cvl_problem *p = job->problem;
    if (at->in_place)
        return launch_spans(job, &scale, cvl_gpu_real_type(p->type), a, p->groups);
    a.spans = cvl_gpu_divide_by(cvl_ceil_div(at->tiling.points, PRODUCT_POINTS));
    a.channels = cvl_gpu_divide_by(cvl_ceil_div(p->group_out, PRODUCT_OUTPUTS));
    return cvl_gpu_launch(&product, cvl_gpu_real_type(p->type), product_grid(p, at, a.count), &a, job->stream);
}

/* The last round may run past the last tile: the gather writes zeros there, and the crop skips them. */
static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel crop = {.name = "cvl_crop_tiles"};
    const cvl_gpu_rounds at = lay_out(job->problem, job->parameters);
    cvl_gpu_spectral a = cvl_gpu_start_rounds(job, &at);
    a.spectra = job->packed;
    a.surveys = cvl_gpu_region(job, at.own);
    for (; a.first < at.tiling.loads; a.first += a.count) {
        CVL_TRY(cvl_gpu_clear(a.surveys, cvl_gpu_survey_bytes(job->problem, a.count), job->stream));
        CVL_TRY(cvl_gpu_transform_input(job, &at, &a));
        CVL_TRY(cvl_gpu_judge_tiles(job, &at.tiling, a.surveys, a.first, a.count));
        CVL_TRY(multiply(job, &at, a));
        CVL_TRY(cvl_gpu_transform_tiles(job, &at, CVL_GPU_OF_Y));
        CVL_TRY(cvl_gpu_launch_tiles(job, &crop, a, CVL_GPU_OF_Y));
    }
    return CONVOLO_OK;
}

static const char *cufft_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    return list_candidates(&cvl_gpu_fft_cufft, &cvl_cufft_provider, 8, p, constraints, list);
}

static convolo_status cufft_create(const cvl_problem *p, const int32_t *parameters, void **state) {
    const cvl_gpu_rounds at = lay_out(p, parameters);
    return cvl_gpu_create_plans(&cvl_cufft_provider, p, &at, state);
}

static const char *cufftw_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    /* Each of its plans keeps two staging buffers and a work area of its own. */
    cvl_constraints tighter = *constraints;
    tighter.workspace_limit /= 1 + CVL_GPU_PLANS * 3 / 2;
    return list_candidates(&cvl_gpu_fft_cufftw, &cvl_cufftw_resident_provider, 2, p, &tighter, list);
}

/* Each of its transforms waits for the GPU several times, as a transfer does. */
static void cufftw_estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    estimate(p, parameters, cost);
    for (int i = 0; i < 2; i++)
        cvl_gpu_add_transfers(cost, 0);
}

static convolo_status cufftw_create(const cvl_problem *p, const int32_t *parameters, void **state) {
    const cvl_gpu_rounds at = lay_out(p, parameters);
    return cvl_gpu_create_plans(&cvl_cufftw_resident_provider, p, &at, state);
}

const cvl_gpu_algorithm cvl_gpu_fft_cufft = {
    .common = {.name = "gpu_fft_cufft",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "loads"},
               .candidates = cufft_candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = estimate,
    .create = cufft_create,
    .destroy = cvl_gpu_destroy_plans,
    .more_scratch = cvl_gpu_plans_more_scratch,
    .pack = pack,
    .run = run,
};

const cvl_gpu_algorithm cvl_gpu_fft_cufftw = {
    .common = {.name = "gpu_fft_cufftw",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "loads"},
               .candidates = cufftw_candidates,
               CVL_GPU_WRAPPER},
    .uses_plain_weights = true,
    .estimate = cufftw_estimate,
    .create = cufftw_create,
    .destroy = cvl_gpu_destroy_plans,
    .more_scratch = cvl_gpu_plans_more_scratch,
    .pack = pack,
    .run = run,
};

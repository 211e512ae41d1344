/* gpu_fft_gradient: the weight gradient through cuFFT, for long kernels. It takes the tiles of overlap-save, adds up
   the products of dy's and x's spectra over all of them, and transforms each pair of channels back once. */
#include "gpu/algorithms.h"
#include "gpu/gradient.h"
#include "gpu/spectral.h"

#define FEWEST_POINT_BITS 3 /* of a block that shares the loads */
#define BLOCK_BITS 8

typedef struct layout {
    cvl_gpu_rounds rounds;
    size_t sums, bias; /* after the spectra, in the rounds' own region */
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    layout at;
    size_t bytes = cvl_gpu_lay_out_rounds(p, parameters, 0).spectra_bytes;
    at.sums = cvl_reserve(&bytes, (double)cvl_weight_count(p), cvl_element_bytes(p->type));
    at.bias = cvl_reserve(&bytes, 1, cvl_gpu_bias_bytes(p));
    at.rounds = cvl_gpu_lay_out_rounds(p, parameters, bytes);
    return at;
}

/* Sets how the threads share the points and the loads: each gets some eight of those. */
static cvl_gpu_grid share_products(const cvl_problem *p, cvl_gpu_spectral *a) {
    a->lane_bits = BLOCK_BITS - cvl_gpu_bits_for(a->count / 8, BLOCK_BITS - FEWEST_POINT_BITS);
    a->spans = cvl_gpu_divide_by(cvl_ceil_div(a->tiling.points, 1 << a->lane_bits));
    return (cvl_gpu_grid){cvl_out_channels(p) * p->group_in * a->spans.value, CVL_GPU_THREADS,
                          CVL_GPU_THREADS * cvl_gpu_point_bytes(p)};
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_fft_gradient, p, constraints);
    return cvl_gpu_offer_rounds(&shortlist, &cvl_cufft_provider, 6, list);
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const cvl_gpu_rounds at = lay_out(p, parameters).rounds;
    cvl_gpu_spectral a = {.tiling = at.tiling, .count = parameters[CVL_GPU_LOADS]};
    const cvl_gpu_grid grid = share_products(p, &a);
    double loads_each = (double)a.count / (CVL_GPU_THREADS >> a.lane_bits);
    for (int side = CVL_GPU_OF_X; side <= CVL_GPU_OF_Y; side++) {
        cvl_gpu_add_tiles(cost, p, &at, side, side == CVL_GPU_OF_X ? 150 : 250);
        cvl_gpu_add_transforms(cost, &at, side);
    }
    cvl_gpu_add_kernel(cost, grid, 150 + loads_each * (12 + 4 * cvl_gpu_precision_cost(p->type)),
                       2.0 * (a.count + 1) * (double)at.spectra_bytes);
    cvl_gpu_repeat_work(cost, cvl_ceil_div(at.tiling.loads, a.count));
    cvl_estimate back = {0};
    cvl_gpu_add_transforms(&back, &at, CVL_GPU_OF_W);
    cvl_gpu_repeat_work(&back, cvl_out_channels(p) * p->group_in / at.count[CVL_GPU_OF_W]);
    cvl_add_work(&cost->run, &back.run, 1);
    cvl_gpu_add_kernel(cost, cvl_gpu_flat_grid(cvl_weight_count(p)), 80, (double)at.spectra_bytes);
    cvl_gpu_add_gradient_finish(cost, p, 1);
    cost->workspace_bytes = at.bytes;
}

static convolo_status create(const cvl_problem *p, const int32_t *parameters, void **state) {
    const cvl_gpu_rounds at = lay_out(p, parameters).rounds;
    return cvl_gpu_create_plans(&cvl_cufft_provider, p, &at, state);
}

static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel gather = {.name = "cvl_gather_gradients"}, correlate = {.name = "cvl_correlate_spectra"};
    static cvl_gpu_kernel crop = {.name = "cvl_crop_gradient"};
    const cvl_problem *p = job->problem;
    const layout at = lay_out(p, job->parameters);
    cvl_gpu_spectral a = cvl_gpu_start_rounds(job, &at.rounds);
    a.spectra = cvl_gpu_region(job, at.rounds.own);
    a.sums = cvl_at(a.spectra, (int64_t)at.sums);
    const cvl_gpu_grid products = share_products(p, &a);
    for (; a.first < a.tiling.loads; a.first += a.count) {
        CVL_TRY(cvl_gpu_transform_input(job, &at.rounds, &a));
        CVL_TRY(cvl_gpu_launch_tiles(job, &gather, a, CVL_GPU_OF_Y));
        CVL_TRY(cvl_gpu_transform_tiles(job, &at.rounds, CVL_GPU_OF_Y));
        CVL_TRY(cvl_gpu_launch(&correlate, cvl_gpu_real_type(p->type), products, &a, job->stream));
    }
    CVL_TRY(cvl_gpu_transform_spectra(job, &at.rounds, a.spectra));
    CVL_TRY(cvl_gpu_launch(&crop, p->type, cvl_gpu_flat_grid(cvl_weight_count(p)), &a, job->stream));
    cvl_gpu_gradient_sums whole = {.sums = a.sums, .splits = 1, .pitch = p->group_in * cvl_taps(p)};
    return cvl_gpu_finish_gradient(job, whole, cvl_at(a.spectra, (int64_t)at.bias));
}

const cvl_gpu_algorithm cvl_gpu_fft_gradient = {
    .common = {.name = "gpu_fft_gradient",
               .spreads_round_off = true,
               .parameter_names = {"depth", "height", "width", "loads"},
               .candidates = candidates,
               CVL_GPU_GRADIENT_WRAPPER},
    .estimate = estimate,
    .create = create,
    .destroy = cvl_gpu_destroy_plans,
    .more_scratch = cvl_gpu_plans_more_scratch,
    .run = run,
};

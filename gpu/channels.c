/* gpu_direct_channels: lanes across the channels, for depthwise layers that keep their channels last. */
#include "gpu/algorithms.h"
#include "gpu/shortlist.h"

enum { VECTORS };

#define MOST_STRIDE 1024 /* keeps a run's positions within 32 bits */

static int64_t runs_of(const cvl_problem *p) { return cvl_ceil_div(p->axis[2].out, CVL_GPU_RUN); }

static int64_t threads_of(const cvl_problem *p, int64_t each) {
    return cvl_gpu_pixels(p) / p->axis[2].out * runs_of(p) * cvl_out_channels(p) / each;
}

static cvl_gpu_grid grid_of(int64_t threads) {
    return (cvl_gpu_grid){cvl_ceil_div(threads, CVL_GPU_CHANNEL_THREADS), CVL_GPU_CHANNEL_THREADS, 0};
}

/* Whether every pixel is whole vectors of channels, aligned as the first is. */
static bool has_vectors(const cvl_problem *p) {
    int64_t lengths = p->groups | p->x_batch_stride | p->axis[0].x_stride | p->axis[1].x_stride | p->axis[2].x_stride;
    return p->type == CONVOLO_F32 && p->group_out == 1 && p->x_channel_stride == 1 && lengths % cvl_gpu_vector(p) == 0;
}

static const char *candidates(const cvl_problem *given, const cvl_constraints *constraints, cvl_offers *list) {
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(&cvl_gpu_direct_channels, given, constraints);
    const cvl_problem *p = &shortlist.problem;
    if (p->group_in > 1 || !cvl_gpu_channels_last(p, CONVOLO_ARRAY_Y))
        return "it needs one input channel in each group, and the channels last";
    if (p->axis[2].dilation > 1 || p->axis[2].stride > MOST_STRIDE)
        return "it needs dilation 1 and a stride of at most 1024 on the last axis";
    if (cvl_gpu_sum_too_long(p, cvl_taps(p)))
        return "the sum is too long for single precision";
    if (shortlist.refusal)
        return shortlist.refusal;
    for (int vectors = 0; vectors <= has_vectors(p); vectors++)
        cvl_gpu_consider(&shortlist, (cvl_parameters){{vectors}});
    return cvl_gpu_offer_shortlist(&shortlist, 2, list, "its packed weights exceed the workspace limit");
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    const cvl_axis *last = &p->axis[2];
    int64_t each = parameters[VECTORS] ? cvl_gpu_vector(p) : 1;
    int64_t chunks = cvl_min(last->stride, last->taps) * cvl_ceil_div(last->taps, last->stride * CVL_GPU_RUN);
    double each_tap = 8 + (double)each * CVL_GPU_RUN * cvl_gpu_arithmetic_cost(p->type);
    double each_row = 70 + (140 + 5 * (double)each) * (double)chunks + (double)last->taps * each_tap;
    cvl_gpu_add_kernel(cost, grid_of(threads_of(p, each)),
                       250 + 50 * (double)each + (double)(p->axis[0].taps * p->axis[1].taps) * each_row,
                       cvl_bytes_of_arrays(p));
    cost->packed_bytes = cvl_bytes((double)cvl_weight_count(p), cvl_element_bytes(p->type));
}

/* For threads of `each` channels. */
static cvl_gpu_channels describe(const cvl_gpu_job *job, int64_t each) {
    const cvl_problem *p = job->problem;
    return (cvl_gpu_channels){.problem = job->arguments,
                              .weights = job->packed,
                              .lines = cvl_gpu_divide_by(cvl_out_channels(p) / each),
                              .runs = cvl_gpu_divide_by(runs_of(p)),
                              .stride = cvl_gpu_divide_by(p->axis[2].stride),
                              .threads = (int)threads_of(p, each)};
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernel = {.name = "cvl_pack_channels"};
    cvl_gpu_channels a = describe(job, 1);
    return cvl_gpu_launch(&kernel, job->problem->type, cvl_gpu_flat_grid(cvl_weight_count(job->problem)), &a,
                          job->stream);
}

/* Both kernels add in the same order, so an x that is not aligned changes only the speed. */
static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel kernels[] = {{.name = "cvl_direct_channels"}, {.name = "cvl_direct_channel_vectors"}};
    const cvl_problem *p = job->problem;
    bool vectors = job->parameters[VECTORS] && has_vectors(p) && job->arguments.line_mask >= 0 &&
                   ((uintptr_t)job->arguments.x & (uintptr_t)job->arguments.line_mask) == 0;
    cvl_gpu_channels a = describe(job, vectors ? cvl_gpu_vector(p) : 1);
    return cvl_gpu_launch(&kernels[vectors], p->type, grid_of(a.threads), &a, job->stream);
}

const cvl_gpu_algorithm cvl_gpu_direct_channels = {
    .common = {.name = "gpu_direct_channels",
               .parameter_names = {"vectors"},
               .candidates = candidates,
               CVL_GPU_WRAPPER},
    .estimate = estimate,
    .pack = pack,
    .run = run,
};

/* gpu_fft_cufft and gpu_fft_cufftw: overlap-save over a provider's transforms, with gather, product and crop kernels.
   Two real tiles share one complex transform, so one kind of plan serves every type. */
#include "gpu/cost.h"
#include "gpu/tiling.h"
#include "gpu/transform.h"

#include <math.h>

enum { LOADS = CVL_AXES };
enum { FORWARD, BACKWARD, KERNELS, PLANS };

#define MOST_LENGTHS 8
#define MOST_BUFFER_BYTES ((size_t)4 << 30)
#define SCRATCH_SLACK 4096 /* a provider's workspace is usually within the size of its data, and this */
#define PRODUCT_LOADS 8    /* that a block of the product kernel holds; likewise: */
#define PRODUCT_OUTPUTS 16
#define PRODUCT_POINTS 32

/* Tiles that stay in the L2 cache from gather to crop, and enough that launches do not count. */
static const size_t round_bytes[] = {(size_t)28 << 20, (size_t)512 << 20};

typedef struct plans {
    const cvl_transform_provider *provider;
    void *plan[PLANS];
    size_t more_scratch;
} plans;

typedef struct layout {
    cvl_gpu_tiling tiling;
    bool in_place;        /* each group has one channel in and one out */
    int64_t count[PLANS]; /* transforms in one call */
    size_t in, out, scratch, bytes;
} layout;

static layout lay_out(const cvl_problem *p, const int32_t *parameters) {
    layout at = {.tiling = cvl_gpu_tile(p, parameters), .in_place = p->group_in == 1 && p->group_out == 1};
    at.count[FORWARD] = parameters[LOADS] * cvl_in_channels(p);
    at.count[BACKWARD] = parameters[LOADS] * cvl_out_channels(p);
    /* The kernels go a whole number of output channels at a time, within the scratch memory that the tiles need. */
    int64_t most = cvl_max(at.count[FORWARD], at.count[BACKWARD]),
            outs = cvl_min(most / p->group_in, cvl_out_channels(p));
    while (cvl_out_channels(p) % outs)
        outs--;
    at.count[KERNELS] = outs * p->group_in;
    size_t tile = (size_t)at.tiling.points * cvl_gpu_point_bytes(p);
    at.in = cvl_reserve(&at.bytes, (double)at.count[FORWARD], tile);
    at.out = at.in_place ? at.in : cvl_reserve(&at.bytes, (double)at.count[BACKWARD], tile);
    at.scratch = cvl_reserve(&at.bytes, (double)most, tile);
    at.bytes += SCRATCH_SLACK;
    return at;
}

/* The least length from `least` up with no prime factor above 7, and at least a few factors of 2. */
static int64_t smooth_length(int64_t least) {
    int64_t best = INT64_MAX, unit = least > 64 ? 8 : least > 1 ? 2 : 1;
    for (int64_t sevens = unit; sevens < 7 * least; sevens *= 7)
        for (int64_t fives = sevens; fives < 5 * least; fives *= 5)
            for (int64_t threes = fives; threes < 3 * least; threes *= 3) {
                int64_t length = threes;
                while (length < least)
                    length *= 2;
                best = cvl_min(best, length);
            }
    return best;
}

/* Lengths for the whole axis and for half of it, then powers of two that keep the overlap between a half and 1/32. */
static int list_lengths(const cvl_axis *a, int64_t lengths[MOST_LENGTHS]) {
    int64_t window = cvl_reach(a, 1), whole = smooth_length(cvl_reach(a, a->out));
    int64_t wrapped = smooth_length(cvl_max(cvl_max(a->n + a->before, cvl_reach(a, a->out) - a->before), 1));
    if (wrapped < whole && cvl_gpu_tile_outputs(a, wrapped) == a->out)
        whole = wrapped;
    if (a->n < whole && smooth_length(a->n) == a->n && cvl_gpu_tile_outputs(a, a->n) == a->out)
        whole = a->n;
    int count = 0;
    lengths[count++] = whole;
    if (a->out > 1)
        lengths[count++] = smooth_length(cvl_reach(a, cvl_ceil_div(a->out, 2)));
    for (int64_t length = 8; length < 2 * whole && length <= 64 * window && count < MOST_LENGTHS; length *= 2)
        if (length >= 2 * (window - 1) && cvl_gpu_tile_outputs(a, length) > 0)
            lengths[count++] = length;
    return count;
}

static void consider_tile(cvl_gpu_shortlist *shortlist, int64_t depth, int64_t height, int64_t width) {
    const cvl_problem *p = shortlist->problem;
    double tile = (double)depth * (double)height * (double)width * (double)cvl_gpu_point_bytes(p);
    double load = tile * (double)(cvl_in_channels(p) + cvl_out_channels(p));
    double spectra = tile * (double)(cvl_out_channels(p) * p->group_in);
    if (fmax(load, spectra) > (double)MOST_BUFFER_BYTES)
        return;
    cvl_parameters parameters = {{(int32_t)depth, (int32_t)height, (int32_t)width}};
    int64_t loads = cvl_gpu_tile(p, parameters.value).loads;
    double room = fmax((double)shortlist->budget - spectra - SCRATCH_SLACK, 0) / 2;
    for (int i = 0; i < CVL_COUNT(round_bytes); i++) {
        double bytes = fmin((double)round_bytes[i] * (p->group_in * p->group_out == 1 ? 2 : 1), room);
        parameters.value[LOADS] = (int32_t)cvl_gpu_even_part(loads, (int64_t)(bytes / load));
        cvl_gpu_consider(shortlist, parameters);
    }
}

static const char *list_candidates(const cvl_gpu_algorithm *algorithm, const cvl_transform_provider *provider, int most,
                                   const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    const char *refusal = cvl_gpu_refusal(p, constraints);
    if (refusal || (refusal = provider->unavailable()))
        return refusal;
    if (cvl_taps(p) == 1)
        return "the kernel has one tap";
    if (cvl_gpu_sum_too_long(p, p->group_in))
        return "the sum is too long for single precision";
    int64_t lengths[CVL_AXES][MOST_LENGTHS];
    int counts[CVL_AXES];
    for (int d = 0; d < CVL_AXES; d++)
        counts[d] = list_lengths(&p->axis[d], lengths[d]);
    cvl_gpu_shortlist shortlist = cvl_gpu_start_shortlist(algorithm, p, constraints);
    for (int z = 0; z < counts[0]; z++)
        for (int y = 0; y < counts[1]; y++)
            for (int x = 0; x < counts[2]; x++)
                consider_tile(&shortlist, lengths[0][z], lengths[1][y], lengths[2][x]);
    return cvl_gpu_offer_shortlist(&shortlist, most, list, "its tiles exceed the workspace limit, or 4 GiB");
}

static cvl_gpu_grid span_grid(int64_t tiles, int64_t each) {
    return (cvl_gpu_grid){tiles * cvl_ceil_div(each, CVL_GPU_SPAN), CVL_GPU_THREADS, 0};
}

static cvl_gpu_grid product_grid(const cvl_problem *p, const layout *at, int64_t loads) {
    return (cvl_gpu_grid){cvl_ceil_div(loads, PRODUCT_LOADS) * cvl_ceil_div(p->group_out, PRODUCT_OUTPUTS) *
                              cvl_ceil_div(at->tiling.points, PRODUCT_POINTS) * p->groups,
                          CVL_GPU_THREADS, 0};
}

/* How often cuFFT reads and writes the data: once for each axis, twice for a long one, and slower off powers of 2. */
static double sweeps(const int32_t *lengths) {
    double count = 0;
    for (int d = 0; d < CVL_AXES; d++)
        count += ((lengths[d] > 1) + (lengths[d] > 8192)) * (lengths[d] & (lengths[d] - 1) ? 1.3 : 1);
    return count;
}

static void estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    layout at = lay_out(p, parameters);
    size_t tile = (size_t)at.tiling.points * cvl_gpu_point_bytes(p);
    double in = (double)at.count[FORWARD] * (double)tile, out = (double)at.count[BACKWARD] * (double)tile;
    cost->workspace_bytes = at.bytes;
    cost->packed_bytes = cvl_bytes((double)(cvl_out_channels(p) * p->group_in), tile);
    cvl_gpu_add_kernel(cost, span_grid(at.count[FORWARD], at.tiling.points), 300, 2 * in);
    cvl_gpu_add_library_call(cost, 0, 2 * in * sweeps(parameters));
    if (at.in_place)
        cvl_gpu_add_kernel(cost, span_grid(at.count[FORWARD], at.tiling.points), 80, 3 * in);
    else
        cvl_gpu_add_kernel(cost, product_grid(p, &at, parameters[LOADS]),
                           150 + (double)p->group_in * 100 * cvl_gpu_precision_cost(p->type),
                           in + out + (double)cost->packed_bytes);
    cvl_gpu_add_library_call(cost, 0, 2 * out * sweeps(parameters));
    cvl_gpu_add_kernel(cost, span_grid(at.count[BACKWARD], at.tiling.outputs), 350, 1.5 * out);
    cvl_gpu_repeat_work(cost, cvl_ceil_div(at.tiling.loads, parameters[LOADS]));
    cost->pack_work = 2000 * (double)(cvl_out_channels(p) * p->group_in) / (double)at.count[KERNELS];
}

static convolo_status create_plans(const cvl_transform_provider *provider, const cvl_problem *p,
                                   const int32_t *parameters, void **state) {
    plans *self = *state = cvl_allocate_zeroed(sizeof *self);
    if (!self)
        return CONVOLO_OUT_OF_MEMORY;
    self->provider = provider;
    layout at = lay_out(p, parameters);
    int64_t lengths[CVL_AXES] = {parameters[0], parameters[1], parameters[2]};
    for (int i = 0; i < PLANS; i++) {
        cvl_transform transform = cvl_dense_transform(i == BACKWARD ? CONVOLO_FFT_BACKWARD : CONVOLO_FFT_FORWARD,
                                                      p->type, CVL_AXES, lengths, at.count[i]);
        transform.in_place = true;
        cvl_transform_normalize(&transform);
        CVL_TRY(provider->plan(&transform, NULL, &self->plan[i]));
        size_t end = at.scratch + provider->workspace_bytes(self->plan[i]);
        if (end > at.bytes + self->more_scratch)
            self->more_scratch = end - at.bytes;
    }
    return CONVOLO_OK;
}

static size_t more_scratch(const void *state, size_t room) {
    (void)room;
    return ((const plans *)state)->more_scratch;
}

static void destroy(void *state) {
    plans *self = state;
    for (int i = 0; i < PLANS; i++)
        self->provider->destroy(self->plan[i]);
    cvl_free(self);
}

static convolo_status transform(const cvl_gpu_job *job, const layout *at, int which, void *data) {
    const plans *self = job->state;
    cvl_transform_call call = {
        .in = data, .out = data, .workspace = cvl_at(job->workspace, (int64_t)at->scratch), .gpu_stream = job->stream};
    return self->provider->execute(self->plan[which], &call);
}

/* Runs a kernel over `a.count` loads of `channels` tiles, each of `each` elements. */
static convolo_status launch_spans(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, convolo_type type,
                                   cvl_gpu_spectral a, int64_t channels, int64_t each) {
    a.spans = cvl_gpu_divide_by(cvl_ceil_div(each, CVL_GPU_SPAN));
    a.channels = cvl_gpu_divide_by(channels);
    return cvl_gpu_launch(kernel, type, span_grid(a.count * channels, each), &a, job->stream);
}

static convolo_status pack(const cvl_gpu_job *job) {
    static cvl_gpu_kernel gather = {.name = "cvl_gather_kernels"};
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, job->parameters);
    cvl_gpu_spectral a = {
        .problem = job->arguments, .tiling = at.tiling, .spectra = job->packed, .count = (int)cvl_out_channels(p)};
    CVL_TRY(launch_spans(job, &gather, p->type, a, p->group_in, at.tiling.points));
    int64_t tile = at.tiling.points * (int64_t)cvl_gpu_point_bytes(p);
    for (int64_t first = 0; first < cvl_out_channels(p) * p->group_in; first += at.count[KERNELS])
        CVL_TRY(transform(job, &at, KERNELS, cvl_at(job->packed, first * tile)));
    return CONVOLO_OK;
}

static convolo_status multiply(const cvl_gpu_job *job, const layout *at, cvl_gpu_spectral a) {
    static cvl_gpu_kernel scale = {.name = "cvl_scale_spectra"}, product = {.name = "cvl_multiply_spectra"};
    const cvl_problem *p = job->problem;
    if (at->in_place)
        return launch_spans(job, &scale, cvl_gpu_real_type(p->type), a, p->groups, at->tiling.points);
    a.spans = cvl_gpu_divide_by(cvl_ceil_div(at->tiling.points, PRODUCT_POINTS));
    a.channels = cvl_gpu_divide_by(cvl_ceil_div(p->group_out, PRODUCT_OUTPUTS));
    return cvl_gpu_launch(&product, cvl_gpu_real_type(p->type), product_grid(p, at, a.count), &a, job->stream);
}

/* The last round may run past the last tile: the gather writes zeros there, and the crop skips them. */
static convolo_status run(const cvl_gpu_job *job) {
    static cvl_gpu_kernel gather = {.name = "cvl_gather_tiles"}, crop = {.name = "cvl_crop_tiles"};
    const cvl_problem *p = job->problem;
    layout at = lay_out(p, job->parameters);
    cvl_gpu_spectral a = {.problem = job->arguments,
                          .tiling = at.tiling,
                          .in = cvl_at(job->workspace, (int64_t)at.in),
                          .out = cvl_at(job->workspace, (int64_t)at.out),
                          .spectra = job->packed,
                          .count = job->parameters[LOADS]};
    for (; a.first < at.tiling.loads; a.first += a.count) {
        CVL_TRY(launch_spans(job, &gather, p->type, a, cvl_in_channels(p), at.tiling.points));
        CVL_TRY(transform(job, &at, FORWARD, a.in));
        CVL_TRY(multiply(job, &at, a));
        CVL_TRY(transform(job, &at, BACKWARD, a.out));
        CVL_TRY(launch_spans(job, &crop, p->type, a, cvl_out_channels(p), at.tiling.outputs));
    }
    return CONVOLO_OK;
}

static const char *cufft_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    return list_candidates(&cvl_gpu_fft_cufft, &cvl_cufft_provider, 8, p, constraints, list);
}

static convolo_status cufft_create(const cvl_problem *p, const int32_t *parameters, void **state) {
    return create_plans(&cvl_cufft_provider, p, parameters, state);
}

static const char *cufftw_candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_candidates *list) {
    /* Each of its plans keeps two staging buffers and a work area of its own. */
    cvl_constraints tighter = *constraints;
    tighter.workspace_limit /= 1 + PLANS * 3 / 2;
    return list_candidates(&cvl_gpu_fft_cufftw, &cvl_cufftw_resident_provider, 2, p, &tighter, list);
}

/* Each of its transforms waits for the GPU several times, as a transfer does. */
static void cufftw_estimate(const cvl_problem *p, const int32_t *parameters, cvl_estimate *cost) {
    estimate(p, parameters, cost);
    for (int i = 0; i < 2; i++)
        cvl_gpu_add_transfers(cost, 0);
}

static convolo_status cufftw_create(const cvl_problem *p, const int32_t *parameters, void **state) {
    return create_plans(&cvl_cufftw_resident_provider, p, parameters, state);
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
    .destroy = destroy,
    .more_scratch = more_scratch,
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
    .destroy = destroy,
    .more_scratch = more_scratch,
    .pack = pack,
    .run = run,
};

/* Rounds of overlap-save tiles over a provider's transforms. */
#include "gpu/spectral.h"

#include <math.h>

#define MOST_LENGTHS 8
#define MOST_BUFFER_BYTES ((size_t)4 << 30)
#define SCRATCH_SLACK 4096 /* a provider's workspace is usually within the size of its data, and this */
#define WARP_BITS 5

/* Tiles that stay in the L2 cache from gather to crop, and enough that launches do not count. */
static const size_t round_bytes[] = {(size_t)28 << 20, (size_t)512 << 20};

typedef struct plans {
    const cvl_transform_provider *provider;
    void *plan[CVL_GPU_PLANS];
    size_t more_scratch;
} plans;

static bool is_in_place(const cvl_problem *p) {
    return p->operation == CONVOLO_FORWARD && p->group_in == 1 && p->group_out == 1;
}

cvl_gpu_rounds cvl_gpu_lay_out_rounds(const cvl_problem *p, const int32_t *parameters, size_t own_bytes) {
    cvl_gpu_rounds at = {.tiling = cvl_gpu_tile(p, parameters), .in_place = is_in_place(p)};
    at.count[CVL_GPU_OF_X] = parameters[CVL_GPU_LOADS] * cvl_in_channels(p);
    at.count[CVL_GPU_OF_Y] = parameters[CVL_GPU_LOADS] * cvl_out_channels(p);
    /* The kernels go a whole number of output channels at a time, within the scratch memory that the tiles need. */
    int64_t most = cvl_max(at.count[CVL_GPU_OF_X], at.count[CVL_GPU_OF_Y]),
            outs = cvl_min(most / p->group_in, cvl_out_channels(p));
    while (cvl_out_channels(p) % outs)
        outs--;
    at.count[CVL_GPU_OF_W] = outs * p->group_in;
    at.tile_bytes = (size_t)at.tiling.points * cvl_gpu_point_bytes(p);
    at.spectra_bytes = cvl_bytes((double)(cvl_out_channels(p) * p->group_in), at.tile_bytes);
    at.in = cvl_reserve(&at.bytes, (double)at.count[CVL_GPU_OF_X], at.tile_bytes);
    at.out = at.in_place ? at.in : cvl_reserve(&at.bytes, (double)at.count[CVL_GPU_OF_Y], at.tile_bytes);
    at.own = cvl_reserve(&at.bytes, 1, own_bytes);
    at.scratch = cvl_reserve(&at.bytes, (double)most, at.tile_bytes);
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
    const cvl_problem *p = &shortlist->problem;
    double tile = (double)depth * (double)height * (double)width * (double)cvl_gpu_point_bytes(p);
    double load = tile * (double)(cvl_in_channels(p) + cvl_out_channels(p));
    double spectra = tile * (double)(cvl_out_channels(p) * p->group_in);
    if (fmax(load, spectra) > (double)MOST_BUFFER_BYTES)
        return;
    cvl_parameters parameters = {{(int32_t)depth, (int32_t)height, (int32_t)width}};
    int64_t loads = cvl_gpu_tile(p, parameters.value).loads;
    double room = fmax((double)shortlist->budget - spectra - SCRATCH_SLACK, 0) / 2;
    for (int i = 0; i < CVL_COUNT(round_bytes); i++) {
        double bytes = fmin((double)round_bytes[i] * (is_in_place(p) ? 2 : 1), room);
        parameters.value[CVL_GPU_LOADS] = (int32_t)cvl_gpu_even_part(loads, (int64_t)(bytes / load));
        cvl_gpu_consider(shortlist, parameters);
    }
}

const char *cvl_gpu_offer_rounds(cvl_gpu_shortlist *shortlist, const cvl_transform_provider *provider, int most,
                                 cvl_offers *list) {
    const cvl_problem *p = &shortlist->problem;
    const char *refusal = shortlist->refusal;
    if (refusal || (refusal = provider->unavailable()))
        return refusal;
    if (cvl_taps(p) == 1)
        return "the kernel has one tap";
    int64_t lengths[CVL_AXES][MOST_LENGTHS];
    int counts[CVL_AXES];
    for (int d = 0; d < CVL_AXES; d++)
        counts[d] = list_lengths(&p->axis[d], lengths[d]);
    for (int z = 0; z < counts[0]; z++)
        for (int y = 0; y < counts[1]; y++)
            for (int x = 0; x < counts[2]; x++)
                consider_tile(shortlist, lengths[0][z], lengths[1][y], lengths[2][x]);
    return cvl_gpu_offer_shortlist(shortlist, most, list, "its tiles exceed the workspace limit, or 4 GiB");
}

/* Sets how the threads share one side's tiles. */
static cvl_gpu_grid share_tiles(const cvl_problem *p, int side, cvl_gpu_spectral *a) {
    bool of_x = side == CVL_GPU_OF_X;
    int64_t channels = of_x ? cvl_in_channels(p) : cvl_out_channels(p);
    int64_t lines = of_x || p->operation != CONVOLO_FORWARD ? a->tiling.point_lines : a->tiling.output_lines;
    a->lane_bits =
        cvl_gpu_channels_last(p, of_x ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y) ? cvl_gpu_bits_for(channels, WARP_BITS) : 0;
    a->spans = cvl_gpu_divide_by(cvl_ceil_div(lines, (int64_t)(CVL_GPU_THREADS >> a->lane_bits) * CVL_GPU_SPAN_LINES));
    a->channels = cvl_gpu_divide_by(cvl_ceil_div(channels, 1 << a->lane_bits));
    return (cvl_gpu_grid){(int64_t)a->count * a->channels.value * a->spans.value, CVL_GPU_THREADS, 0};
}

void cvl_gpu_add_tiles(cvl_estimate *cost, const cvl_problem *p, const cvl_gpu_rounds *at, int side,
                       double instructions) {
    cvl_gpu_spectral a = {.tiling = at->tiling, .count = (int)(at->count[CVL_GPU_OF_X] / cvl_in_channels(p))};
    cvl_gpu_grid grid = share_tiles(p, side, &a);
    double lines = (double)at->count[side] * at->tiling.point_lines / (double)(grid.blocks * grid.threads);
    cvl_gpu_add_kernel(cost, grid, 250 + fmin(lines, CVL_GPU_SPAN_LINES) * instructions,
                       2 * (double)at->count[side] * (double)at->tile_bytes);
}

/* cuFFT reads and writes the data once for each axis, twice for a long one, and is slower off powers of 2. */
void cvl_gpu_add_transforms(cvl_estimate *cost, const cvl_gpu_rounds *at, int plan) {
    double sweeps = 0;
    for (int d = 0; d < CVL_AXES; d++) {
        int length = at->tiling.size[d].value;
        sweeps += ((length > 1) + (length > 8192)) * (length & (length - 1) ? 1.3 : 1);
    }
    cvl_gpu_add_library_call(cost, 0, 2 * sweeps * (double)at->count[plan] * (double)at->tile_bytes);
}

convolo_status cvl_gpu_create_plans(const cvl_transform_provider *provider, const cvl_problem *p,
                                    const cvl_gpu_rounds *at, void **state) {
    plans *self = *state = cvl_allocate_zeroed(sizeof *self);
    if (!self)
        return CONVOLO_OUT_OF_MEMORY;
    self->provider = provider;
    const cvl_gpu_divisor *size = at->tiling.size;
    int64_t lengths[CVL_AXES] = {size[0].value, size[1].value, size[2].value};
    int backward = p->operation == CONVOLO_FORWARD ? CVL_GPU_OF_Y : CVL_GPU_OF_W;
    for (int i = 0; i < CVL_GPU_PLANS; i++) {
        cvl_transform transform = cvl_dense_transform(i == backward ? CONVOLO_FFT_BACKWARD : CONVOLO_FFT_FORWARD,
                                                      p->type, CVL_AXES, lengths, at->count[i]);
        transform.in_place = true;
        cvl_transform_normalize(&transform);
        CVL_TRY(provider->plan(&transform, NULL, &self->plan[i]));
        size_t end = at->scratch + provider->workspace_bytes(self->plan[i]);
        if (end > at->bytes + self->more_scratch)
            self->more_scratch = end - at->bytes;
    }
    return CONVOLO_OK;
}

size_t cvl_gpu_plans_more_scratch(const void *state, size_t room) {
    (void)room;
    return ((const plans *)state)->more_scratch;
}

void cvl_gpu_destroy_plans(void *state) {
    plans *self = state;
    for (int i = 0; i < CVL_GPU_PLANS; i++)
        self->provider->destroy(self->plan[i]);
    cvl_free(self);
}

cvl_gpu_spectral cvl_gpu_start_rounds(const cvl_gpu_job *job, const cvl_gpu_rounds *at) {
    return (cvl_gpu_spectral){.problem = job->arguments,
                              .tiling = at->tiling,
                              .in = cvl_gpu_region(job, at->in),
                              .out = cvl_gpu_region(job, at->out),
                              .count = job->parameters[CVL_GPU_LOADS],
                              .group_in = cvl_gpu_divide_by(job->problem->group_in)};
}

convolo_status cvl_gpu_launch_tiles(const cvl_gpu_job *job, cvl_gpu_kernel *kernel, cvl_gpu_spectral a, int side) {
    cvl_gpu_grid grid = share_tiles(job->problem, side, &a);
    return cvl_gpu_launch(kernel, job->problem->type, grid, &a, job->stream);
}

static convolo_status transform(const cvl_gpu_job *job, const cvl_gpu_rounds *at, int plan, void *data) {
    const plans *self = job->state;
    cvl_transform_call call = {
        .in = data, .out = data, .workspace = cvl_gpu_region(job, at->scratch), .gpu_stream = job->stream};
    return self->provider->execute(self->plan[plan], &call);
}

convolo_status cvl_gpu_transform_tiles(const cvl_gpu_job *job, const cvl_gpu_rounds *at, int side) {
    return transform(job, at, side, cvl_gpu_region(job, side == CVL_GPU_OF_X ? at->in : at->out));
}

convolo_status cvl_gpu_transform_input(const cvl_gpu_job *job, const cvl_gpu_rounds *at, const cvl_gpu_spectral *a) {
    static cvl_gpu_kernel gather = {.name = "cvl_gather_tiles"};
    CVL_TRY(cvl_gpu_launch_tiles(job, &gather, *a, CVL_GPU_OF_X));
    return cvl_gpu_transform_tiles(job, at, CVL_GPU_OF_X);
}

convolo_status cvl_gpu_transform_spectra(const cvl_gpu_job *job, const cvl_gpu_rounds *at, void *spectra) {
    const cvl_problem *p = job->problem;
    for (int64_t first = 0; first < cvl_out_channels(p) * p->group_in; first += at->count[CVL_GPU_OF_W])
        CVL_TRY(transform(job, at, CVL_GPU_OF_W, cvl_at(spectra, first * (int64_t)at->tile_bytes)));
    return CONVOLO_OK;
}

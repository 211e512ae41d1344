/* Any forward problem over FFTW: by overlap-save, with two real blocks in each complex transform, or by transforms of
   whole channels, which are real for real data. */
#include "core/memory.h"
#include "core/status.h"
#include "cpu/counts.h"
#include "cpu/spectral/algorithms.h"
#include "cpu/spectral/block_grid.h"
#include "cpu/spectral/block_search.h"
#include "cpu/transform/fftw.h"

#include <math.h>
#include <string.h>

typedef struct layout {
    cvl_block_grid grid;
    bool real_transform;
    int64_t blocks_at_once, steps; /* steps cover one channel's blocks */
    int64_t size, frequencies;     /* with any padding */
    size_t block_bytes, spectrum_bytes;
    /* A worker's memory: the transforms' operand, two real blocks if they are paired, and the spectra. */
    size_t signal, pair, sum, inputs, guard_at, worker_bytes;
    cvl_guard guard;
} layout;

typedef struct state {
    layout layout;
    void *forward, *backward;
    const cvl_block_kernels *blocks;
    const cvl_planes_kernels *planes;
    const cvl_tile_kernels *tiles;
} state;

typedef struct job {
    const cvl_problem *problem;
    const state *state;
    const cvl_call *call;
    char *memory; /* a worker's; set for a band */
} job;

/* Complex transforms walk their outer axes in place, and strides of a large power of two would thrash the caches. The
   half spectrum of a real transform has odd rows already. */
static void pad_strides(cvl_block_grid *grid) {
    cvl_block_axis *axis = grid->axis;
    if (axis[0].length * axis[1].length > 1 && axis[2].length % 16 == 0)
        axis[2].pitch += 8;
    if (axis[0].length > 1 && axis[1].length % 4 == 0)
        axis[1].pitch += 1;
}

static bool lay_out(const cvl_problem *problem, const cvl_choice *choice, layout *l) {
    if (!cvl_make_block_grid(problem, &choice->parameters, -1, 1, &l->grid))
        return false;
    bool is_real = !cvl_is_complex(problem->type);
    size_t complex_bytes = 2 * cvl_real_bytes(problem->type);
    int64_t width = l->grid.axis[CVL_AXES - 1].length;
    l->real_transform = is_real && choice->algorithm == &cvl_fftw_whole_array;
    l->blocks_at_once = is_real && !l->real_transform ? 2 : 1;
    /* Pairs stay within a channel, whose round-off must not reach another's. */
    l->steps = cvl_ceil_div(l->grid.blocks, l->blocks_at_once);
    if (!l->real_transform)
        pad_strides(&l->grid);
    l->size = l->grid.axis[0].pitch * l->grid.axis[1].pitch * l->grid.axis[2].pitch;
    l->frequencies = l->real_transform ? l->size / width * (width / 2 + 1) : l->size;
    l->guard = cvl_guard_of_block_grid(problem, &l->grid, 1);
    l->block_bytes = cvl_bytes((double)l->size, cvl_element_bytes(problem->type));
    l->spectrum_bytes = cvl_bytes((double)l->frequencies, complex_bytes);
    l->worker_bytes = 0;
    l->signal = cvl_reserve(&l->worker_bytes, (double)l->blocks_at_once, l->block_bytes);
    l->pair = l->blocks_at_once == 2 ? cvl_reserve(&l->worker_bytes, 2, l->block_bytes) : l->signal;
    l->inputs = cvl_reserve(&l->worker_bytes, (double)problem->group_in, l->spectrum_bytes);
    l->sum = problem->group_out > 1 ? cvl_reserve(&l->worker_bytes, 1, l->spectrum_bytes) : l->inputs;
    l->guard_at = cvl_reserve(&l->worker_bytes, 1, l->guard.worker_bytes);
    return true;
}

/* ---- Planning ---- */

static const char *offer_blocks(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    return cvl_offer_blocks(&cvl_fftw_overlap_save, problem, constraints, (int64_t[CVL_AXES]){1, 1, 1}, list);
}

static const char *offer_whole(const cvl_problem *problem, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    cvl_parameters padded = {{0}}, own_size = {{0}};
    double size = 1;
    for (int a = 0; a < CVL_AXES; a++) {
        const cvl_axis *axis = &problem->axis[a];
        int64_t needed = cvl_whole_length(axis);
        int64_t length = cvl_quick_length(needed, a == CVL_AXES - 1 ? 2 : 1);
        size *= (double)length;
        if (length > CVL_MAX_BLOCK_LENGTH || size >= 0x1p40)
            return "the input is too large for one transform";
        padded.value[a] = (int32_t)length;
        own_size.value[a] = (int32_t)(cvl_wraps_circularly(axis) ? cvl_min(axis->n, length) : length);
    }
    cvl_offer(list, own_size);
    cvl_offer(list, padded);
    return NULL;
}

/* The work of one complex number in single precision: butterflies for each level, and for each level of a rough factor;
   then its move, and its product. */
static const double LEVEL = 0.12, ROUGH_LEVEL = 2, MOVE_PICKS = 1.2, PRODUCT_LOADS = 0.5;
static const double TRANSFORM_STEPS = 500;

/* Levels of butterflies, and in *rough those of factors that FFTW has no quick code for. */
static double levels_of(const cvl_block_grid *grid, double *rough) {
    *rough = 0;
    for (int a = 0; a < CVL_AXES; a++) {
        int64_t rest = grid->axis[a].length >> __builtin_ctzll((uint64_t)grid->axis[a].length);
        /* Odd factors cost more than their share. */
        *rough += rest > 1 ? 0.15 * log2((double)rest) : 0;
        for (int factor = 3; factor <= 7; factor += 2)
            while (rest % factor == 0)
                rest /= factor;
        *rough += rest > 1 ? log2((double)rest) : 0;
    }
    return log2(grid->size);
}

static void estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    layout l;
    if (!lay_out(problem, choice, &l))
        return;
    e->tasks = problem->groups * problem->batch * l.steps;
    double in = (double)problem->group_in, out = (double)problem->group_out;
    double transforms = (double)e->tasks * (in + out), spectra = (double)problem->groups * in * out;
    double numbers = (double)l.frequencies * (cvl_is_double(problem->type) ? 2 : 1), rough;
    double levels = levels_of(&l.grid, &rough) * (problem->rank > 1 || l.real_transform ? 1.5 : 1);
    cvl_work each = {.of = {[CVL_NARROW_BUTTERFLIES] = numbers * (levels * LEVEL + rough * ROUGH_LEVEL),
                            [CVL_PICKS] = numbers * MOVE_PICKS,
                            [CVL_CALL_STEPS] = TRANSFORM_STEPS}};
    cvl_add_traffic(&each, CVL_AWAITED_BYTES, 20 * (double)l.spectrum_bytes, 3 * (double)l.spectrum_bytes);
    cvl_add_work(&e->run, &each, transforms);
    e->run.of[CVL_LOADS] = (double)e->tasks * in * out * numbers * PRODUCT_LOADS;
    cvl_count_arrays(e, problem, CVL_ARRAYS_STREAMED);
    cvl_add_work(&e->pack, &each, spectra);
    e->pack.of[CVL_PICKS] += 3 * (double)cvl_weight_count(problem);
    e->workspace_bytes = cvl_bytes(choice->threads, l.worker_bytes);
    e->guard_bytes = cvl_bytes(choice->threads, l.guard.worker_bytes);
    e->packed_bytes = l.guard.packed_bytes + cvl_bytes(spectra, l.spectrum_bytes);
}

static convolo_status plan(const cvl_problem *problem, const layout *l, convolo_fft_kind kind, void **made) {
    int64_t lengths[CVL_AXES], strides[CVL_AXES];
    cvl_kernel_layout padded = cvl_kernel_layout_of(&l->grid);
    int rank = 0;
    for (int a = 0; a < CVL_AXES; a++)
        if (l->grid.axis[a].length > 1 || a == CVL_AXES - 1) {
            strides[rank] = padded.stride[a];
            lengths[rank++] = l->grid.axis[a].length;
        }
    cvl_transform transform =
        cvl_dense_transform(kind, cvl_is_double(problem->type) ? CONVOLO_C128 : CONVOLO_C64, rank, lengths, 1);
    for (int d = 0; d < rank && !l->real_transform; d++)
        transform.dim[d].is = transform.dim[d].os = strides[d];
    return cvl_fftw_provider.plan(&transform, NULL, made);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *problem = &instance->problem;
    state *s = instance->state = cvl_allocate_zeroed(sizeof *s);
    if (!s)
        return CONVOLO_OUT_OF_MEMORY;
    const layout *l = &s->layout;
    if (!lay_out(problem, &instance->choice, &s->layout))
        return cvl_fail(CONVOLO_UNSUPPORTED, "the kernel does not fit in the block");
    s->layout.guard.block_ns = cvl_estimated_ns(&instance->estimate) / (double)instance->estimate.tasks;
    s->blocks = cvl_block_kernels_for(problem->type);
    s->planes = cvl_planes_kernels_for(problem->type);
    s->tiles = cvl_tile_kernels_for(problem->type);
    CVL_TRY(plan(problem, l, l->real_transform ? CONVOLO_FFT_R2C : CONVOLO_FFT_FORWARD, &s->forward));
    return plan(problem, l, l->real_transform ? CONVOLO_FFT_C2R : CONVOLO_FFT_BACKWARD, &s->backward);
}

static uint64_t packed_layout(const cvl_instance *instance) {
    return cvl_digest_block_grid(&((const state *)instance->state)->layout.grid);
}

static void destroy(void *memory) {
    state *s = memory;
    cvl_fftw_provider.destroy(s->forward);
    cvl_fftw_provider.destroy(s->backward);
    cvl_free(s);
}

/* ---- Packing and running ---- */

/* On one thread, FFTW has no failure to report. */
static void execute(void *transform, const void *in, void *out) {
    (void)cvl_fftw_provider.execute(transform, &(cvl_transform_call){.in = in, .out = out});
}

static char *worker_memory(const job *j, int worker) {
    return cvl_at(j->call->workspace, worker * (int64_t)j->state->layout.worker_bytes);
}

static void *spectrum_of_kernel(const job *j, int64_t index) {
    const layout *l = &j->state->layout;
    return cvl_at(j->call->packed, (int64_t)(l->guard.packed_bytes + (size_t)index * l->spectrum_bytes));
}

static void transform_kernel(const void *shared, int64_t index, int worker) {
    const job *j = shared;
    const layout *l = &j->state->layout;
    cvl_kernel_layout places = cvl_kernel_layout_of(&l->grid);
    for (int a = 0; a < CVL_AXES && !l->real_transform; a++)
        places.stride[a] *= 2;
    places.imaginary = 1;
    char *signal = worker_memory(j, worker) + l->signal;
    memset(signal, 0, (size_t)l->blocks_at_once * l->block_bytes);
    int64_t kernel_bytes = cvl_taps(j->problem) * (int64_t)cvl_element_bytes(j->problem->type);
    j->state->blocks->place_kernel(j->problem, &places,
                                   cvl_at(cvl_guard_plain(&l->guard, j->call), index * kernel_bytes), 1 / l->grid.size,
                                   signal);
    execute(j->state->forward, signal, spectrum_of_kernel(j, index));
}

static convolo_status pack(const cvl_instance *instance, const cvl_call *call) {
    const cvl_problem *problem = &instance->problem;
    const state *s = instance->state;
    cvl_guard_pack(&s->layout.guard, problem, call);
    job j = {problem, s, call, NULL};
    cvl_parallel_for(&call->team, cvl_out_channels(problem) * problem->group_in, transform_kernel, &j);
    return CONVOLO_OK;
}

/* Returns the top of what it transforms. */
static double transform_input(const job *j, const cvl_block blocks[], int count, int64_t channel, char *memory,
                              void *spectrum) {
    const layout *l = &j->state->layout;
    for (int b = 0; b < l->blocks_at_once; b++) {
        char *buffer = memory + l->pair + (size_t)b * l->block_bytes;
        cvl_tile input = blocks[b < count ? b : 0].input;
        if (b >= count || input.count[0] * input.count[1] * input.count[2] < l->size)
            memset(buffer, 0, l->block_bytes);
        input.first_channel += channel;
        input.channels = 1;
        if (b < count)
            j->state->tiles->gather(j->problem, &input, j->call->x, buffer);
    }
    if (l->blocks_at_once == 2)
        j->state->planes->zip(memory + l->pair, memory + l->pair + l->block_bytes, l->size, memory + l->signal);
    double top = l->guard.scans->buffer_top(memory + l->signal, l->real_transform ? l->size : 2 * l->size);
    execute(j->state->forward, memory + l->signal, spectrum);
    return top;
}

/* Without a top, as for a band, nothing is lifted. */
static void finish_output(const job *j, const cvl_block blocks[], int count, int64_t channel, const double *top,
                          char *memory) {
    const layout *l = &j->state->layout;
    execute(j->state->backward, memory + l->sum, memory + l->signal);
    if (l->blocks_at_once == 2)
        j->state->planes->unzip(memory + l->signal, l->size, memory + l->pair, memory + l->pair + l->block_bytes);
    for (int b = 0; b < count; b++) {
        char *sums = memory + l->pair + (size_t)b * l->block_bytes;
        cvl_tile output = blocks[b].output;
        output.first_channel += channel;
        output.channels = 1;
        if (top && cvl_guard_weights_of(j->call)->lifts) {
            double factor = cvl_floor_factor(&l->guard, j->problem, j->call, &blocks[b].input);
            cvl_vector floors = cvl_floor_vector(j->problem, j->call, output.first_channel, 1, 0, top, factor);
            int64_t lanes = cvl_lanes(j->problem->type);
            l->guard.bands->lift(sums, (int64_t[]){1, 1, cvl_ceil_div(l->size, lanes)}, (int64_t[]){0, 0, lanes},
                                 &floors);
        }
        j->state->tiles->finish(j->problem, &output, sums, j->call->bias, j->call->y);
    }
}

/* Blocks that share a transform share its round-off, and so their top. They are guarded if they get one to raise.
   False, with y untouched, if one fails. */
static bool convolve_blocks(const job *j, const cvl_block blocks[], int count, int64_t group, double *top,
                            char *memory) {
    const cvl_problem *problem = j->problem;
    const layout *l = &j->state->layout;
    char *inputs = memory + l->inputs;
    int64_t in = problem->group_in;
    for (int64_t c = 0; c < in; c++) {
        double more = transform_input(j, blocks, count, c, memory, inputs + (size_t)c * l->spectrum_bytes);
        if (top)
            *top = cvl_larger_top(*top, more);
    }
    for (int b = 0; b < count && top; b++)
        if (!cvl_guard_passes(&l->guard, problem, j->call, &blocks[b], top))
            return false;
    for (int64_t o = 0; o < problem->group_out; o++) {
        for (int64_t c = 0; c < in; c++)
            j->state->blocks->multiply(inputs + (size_t)c * l->spectrum_bytes,
                                       spectrum_of_kernel(j, (group * problem->group_out + o) * in + c), l->frequencies,
                                       c > 0, memory + l->sum);
        finish_output(j, blocks, count, o, top, memory);
    }
    return true;
}

static void convolve_band(const void *shared, int64_t slot, const cvl_band_job *band) {
    (void)slot;
    const job *outer = shared, j = {&band->problem, outer->state, &band->call, outer->memory};
    convolve_blocks(&j, &band->block, 1, band->original->input.first_channel / j.problem->group_in, NULL, j.memory);
}

/* One step of one item, for all channels of a group. */
static void convolve_step(const void *shared, int64_t task, int worker) {
    job j = *(const job *)shared;
    j.memory = worker_memory(&j, worker);
    const cvl_problem *problem = j.problem;
    const layout *l = &j.state->layout;
    int64_t first = task % l->steps * l->blocks_at_once, item = task / l->steps % problem->batch;
    int64_t group = task / l->steps / problem->batch;
    cvl_block blocks[2];
    int count = 0;
    for (int64_t b = first; b < cvl_min(first + l->blocks_at_once, l->grid.blocks); b++)
        if (cvl_locate_block(problem, &l->grid, item, b, &blocks[count]))
            cvl_set_groups(problem, &blocks[count++], group, 1);
    double top = 0;
    if (count == 0 || convolve_blocks(&j, blocks, count, group, &top, j.memory))
        return;
    for (int b = 0; b < count; b++)
        cvl_peel(&l->guard, problem, j.call, &(cvl_band_engine){.deliver = convolve_band, .state = &j}, &blocks[b],
                 &top, 1, j.memory + l->guard_at);
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    cvl_parallel_for(&call->team, instance->estimate.tasks, convolve_step,
                     &(job){&instance->problem, instance->state, call, NULL});
    return CONVOLO_OK;
}

const cvl_algorithm cvl_fftw_overlap_save = CVL_SPECTRAL_ALGORITHM("fftw_overlap_save", offer_blocks, pack, run);
const cvl_algorithm cvl_fftw_whole_array = CVL_SPECTRAL_ALGORITHM("fftw_whole_array", offer_whole, pack, run);

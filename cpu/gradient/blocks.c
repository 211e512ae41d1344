/* Weight gradients of long kernels over FFTW: the cross spectra of blocks of x and dy are summed, and inverted once.
   One pair of channels at a time; a stride spreads dy out with zeros, and a dilation picks among the lags. */
#include "core/memory.h"
#include "core/status.h"
#include "cpu/counts.h"
#include "cpu/gradient/gradient.h"
#include "cpu/transform/fftw.h"
#include "kernels/io/scan.h"

#include <math.h>
#include <string.h>

/* Shorter kernels are always quicker to sum directly, and longer transforms no longer fit a parameter. */
#define FEWEST_TAPS 16
#define MOST_POINTS (1 << 28)

typedef struct blocks {
    const cvl_problem *problem;
    const cvl_call *call;
    void *const *plans; /* forward, inverse */
    cvl_boxes boxes;
    int64_t length[CVL_AXES], stride[CVL_AXES], points;
    size_t samples_bytes, spectrum_bytes;
} blocks;

/* The block's one pair of channels, as a problem and a call of their own. */
static cvl_problem find_pair(const blocks *b, int64_t index, cvl_call *call) {
    cvl_problem pair = *b->problem;
    int64_t in = cvl_next_digit(&index, pair.group_in), size = (int64_t)cvl_element_bytes(pair.type);
    *call = (cvl_call){.x = cvl_channel_at(cvl_array_x(&pair, b->call->x), index / pair.group_out * pair.group_in + in),
                       .dy = cvl_channel_at(cvl_array_y(&pair, b->call->dy), index),
                       .dw = cvl_at(b->call->dw, (index * pair.w_out_stride + in * pair.w_in_stride) * size),
                       .team.threads = 1};
    pair.groups = pair.group_in = pair.group_out = 1;
    return pair;
}

/* FFTW's execution cannot fail. */
static void transform(void *plan, void *from, void *to) {
    (void)cvl_fftw_provider.execute(plan, &(cvl_transform_call){from, to});
}

static void transform_tile(const blocks *b, const cvl_problem *source, const cvl_tile *tile, const void *array,
                           char *samples, char *spectrum) {
    memset(samples, 0, b->samples_bytes);
    memset(spectrum + b->spectrum_bytes - CVL_ALIGNMENT, 0, CVL_ALIGNMENT);
    cvl_tile_kernels_for(source->type)->gather(source, tile, array, samples);
    transform(b->plans[0], samples, spectrum);
}

static void add_box(const void *shared, int64_t block, int64_t index, void *sums, void *staging) {
    const blocks *b = shared;
    cvl_call call;
    cvl_problem p = find_pair(b, block, &call), dy = cvl_reading_dy(&p);
    cvl_tile box = cvl_box(&p, &b->boxes, index, 1);
    box.channels = 1;
    cvl_tile window = cvl_tile_under_tap(&p, box, 0);
    for (int i = 0; i < CVL_AXES; i++) {
        window.step[i] = 1;
        window.count[i] = cvl_reach(&p.axis[i], box.count[i]);
        window.stride[i] = b->stride[i];
        box.stride[i] = box.count[i] > 1 ? b->stride[i] * p.axis[i].stride : 1;
    }
    char *of_x = (char *)staging + b->samples_bytes, *of_dy = of_x + b->spectrum_bytes;
    transform_tile(b, &p, &window, call.x, staging, of_x);
    transform_tile(b, &dy, &box, call.dy, staging, of_dy);
    cvl_dot_kernels_for(p.type)->add_cross_spectrum(sums, of_x, of_dy,
                                                    (int64_t)(b->spectrum_bytes / cvl_real_bytes(p.type)));
}

static void write_block(const void *shared, int64_t block, void *sums, void *staging) {
    const blocks *b = shared;
    cvl_call call;
    cvl_problem p = find_pair(b, block, &call), dw = cvl_writing_dw(&p);
    const cvl_dot_kernels *kernels = cvl_dot_kernels_for(p.type);
    int64_t real_bytes = (int64_t)cvl_real_bytes(p.type), reals = (int64_t)b->samples_bytes / real_bytes;
    memset(staging, 0, b->samples_bytes);
    transform(b->plans[1], sums, staging);
    if (!cvl_all_finite(p.type, staging, reals)) {
        call.workspace = staging;
        cvl_plain_gradient(&p, &call);
        return;
    }
    kernels->combine(staging, 1 / (double)b->points, staging, 0, staging, reals);
    if (cvl_is_complex(p.type) && !p.conjugate)
        kernels->add_rotated(staging, staging, 0, staging, true, reals);
    cvl_tile taps = {.channels = 1, .step = {1, 1, 1}};
    for (int i = 0; i < CVL_AXES; i++) {
        taps.count[i] = p.axis[i].taps;
        taps.stride[i] = b->stride[i] * p.axis[i].dilation;
    }
    cvl_tile_kernels_for(p.type)->finish(&dw, &taps, staging, NULL, call.dw);
}

static cvl_reduction plan(const cvl_problem *p, const cvl_parameters *lengths, blocks *b) {
    *b = (blocks){.problem = p, .boxes = {.positions = 1, .count = p->batch}, .points = 1};
    for (int i = CVL_AXES - 1; i >= 0; i--) {
        const cvl_axis *a = &p->axis[i];
        b->length[i] = lengths->value[i];
        b->stride[i] = b->points;
        b->points *= b->length[i];
        b->boxes.size[i] = cvl_min(a->out, (b->length[i] - cvl_reach(a, 1)) / a->stride + 1);
        b->boxes.across[i] = cvl_ceil_div(a->out, b->boxes.size[i]);
        b->boxes.count *= b->boxes.across[i];
    }
    int64_t frequencies = cvl_is_complex(p->type) ? b->points : b->points / b->length[2] * (b->length[2] / 2 + 1);
    b->samples_bytes = cvl_bytes((double)b->points, cvl_element_bytes(p->type));
    b->spectrum_bytes = cvl_bytes((double)frequencies, 2 * cvl_real_bytes(p->type));
    cvl_problem pair = *p;
    pair.groups = pair.group_in = pair.group_out = 1;
    cvl_estimate staging = {.workspace_bytes = b->samples_bytes + 2 * b->spectrum_bytes};
    cvl_estimate_plain_gradient(&pair, 1, &staging);
    return (cvl_reduction){p->type,           cvl_out_channels(p) * p->group_in, b->boxes.count,
                           b->spectrum_bytes, staging.workspace_bytes,           add_box,
                           write_block};
}

/* The least of 4, 5, 6 and 7 times a power of two that holds `needed` samples; short lengths as they are. */
static int64_t quick_length(int64_t needed) {
    int64_t unit = 1;
    while (8 * unit < needed)
        unit *= 2;
    return cvl_round_up(needed, unit);
}

static const char *candidates(const cvl_problem *p, const cvl_constraints *constraints, cvl_offers *list) {
    (void)constraints;
    if (cvl_taps(p) < FEWEST_TAPS)
        return "the kernel is too short";
    for (int64_t spans = 2; spans <= 8; spans *= 2) {
        cvl_parameters lengths = {0};
        double points = 1;
        for (int i = 0; i < CVL_AXES; i++) {
            const cvl_axis *a = &p->axis[i];
            int64_t length =
                quick_length(cvl_min(cvl_max(spans * cvl_reach(a, 1), p->rank == 1 ? 512 : 16), cvl_reach(a, a->out)));
            lengths.value[i] = (int32_t)cvl_min(length, MOST_POINTS);
            points *= (double)length;
        }
        if (points <= MOST_POINTS)
            cvl_offer(list, lengths);
    }
    return NULL;
}

static void estimate(const cvl_problem *p, const cvl_constraints *constraints, const cvl_choice *choice,
                     cvl_estimate *e) {
    (void)constraints;
    blocks b;
    cvl_reduction reduction = plan(p, &choice->parameters, &b);
    cvl_estimate_reduction(&reduction, choice->threads, e);
    cvl_estimate_bias_gradient(p, choice->threads, e);
    double transforms = (double)reduction.blocks * (2 * (double)reduction.boxes + 1), bytes = (double)b.samples_bytes;
    e->run.of[CVL_NARROW_BUTTERFLIES] = transforms * bytes / 32 * log2((double)b.points) * p->rank;
    e->run.of[CVL_PICKS] = transforms * (double)b.points * (p->axis[2].x_stride == 1 ? 1 : 4);
    e->run.of[CVL_CALL_STEPS] = transforms * 1000;
    cvl_count_arrays(e, p, CVL_ARRAYS_AWAITED);
}

static void destroy(void *state) {
    void **plans = state;
    cvl_fftw_provider.destroy(plans[0]);
    cvl_fftw_provider.destroy(plans[1]);
    cvl_free(plans);
}

static convolo_status create(cvl_instance *instance) {
    const cvl_problem *p = &instance->problem;
    void **plans = instance->state = cvl_allocate_zeroed(2 * sizeof *plans);
    if (!plans)
        return CONVOLO_OUT_OF_MEMORY;
    blocks b;
    plan(p, &instance->choice.parameters, &b);
    const convolo_fft_kind kinds[2][2] = {{CONVOLO_FFT_R2C, CONVOLO_FFT_C2R},
                                          {CONVOLO_FFT_FORWARD, CONVOLO_FFT_BACKWARD}};
    for (int i = 0; i < 2; i++) {
        cvl_transform t =
            cvl_dense_transform(kinds[cvl_is_complex(p->type)][i], cvl_is_double(p->type) ? CONVOLO_C128 : CONVOLO_C64,
                                p->rank, b.length + CVL_AXES - p->rank, 1);
        CVL_TRY(cvl_fftw_provider.plan(&t, NULL, &plans[i]));
    }
    return CONVOLO_OK;
}

static convolo_status run(const cvl_instance *instance, const cvl_call *call) {
    blocks b;
    cvl_reduction reduction = plan(&instance->problem, &instance->choice.parameters, &b);
    b.call = call;
    b.plans = instance->state;
    cvl_reduce(&reduction, &b, call);
    cvl_bias_gradient(&instance->problem, call);
    return CONVOLO_OK;
}

const cvl_algorithm cvl_gradient_fft_blocks = {.name = "gradient_fft_blocks",
                                               .revision = 1,
                                               .operation = CONVOLO_WEIGHT_GRADIENT,
                                               .spreads_round_off = true,
                                               .parameter_names = {"depth", "height", "width"},
                                               .candidates = candidates,
                                               .estimate = estimate,
                                               .create = create,
                                               .run = run,
                                               .destroy = destroy};

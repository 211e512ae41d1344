/* convolo run: an image's alpha is coverage, and not a colour.

   Under a kernel that is an average, colours are weighted by alpha, which is averaged with them: so what cannot be seen
   does not bleed into what can. Under any other kernel, alpha stays as it is. */
#include "cli/run.h"

#include <math.h>

static const double SUM_TOLERANCE = 0.02; /* typed weights are rounded: nine of 0.11 are an average */
static const double INVISIBLE = 1e-5;     /* of full coverage; below it, dividing would only magnify round-off */

/* An image of any rank as (planes, height, width, channels). */
static array as_stack(array image) {
    while (image.rank < 4)
        array_insert_axis(&image, 0, 1);
    return image;
}

/* Where the first sample of the index-th pixel is, in reals. */
static int64_t pixel_at(const array *stack, int64_t index, int64_t position[3]) {
    int64_t row = index / stack->shape[2];
    position[0] = row / stack->shape[1];
    position[1] = row % stack->shape[1];
    position[2] = index % stack->shape[2];
    return position[0] * stack->stride[0] + position[1] * stack->stride[1] + position[2] * stack->stride[2];
}

static double opaque_value(sample_code code) {
    return sample_code_is_integer(code) ? ldexp(1, 8 * code.bytes - (code.kind == 'i')) - 1 : 1;
}

/* Of a dense image. */
static void premultiply(const array *image, double opaque) {
    int64_t channels = image->shape[image->rank - 1];
    for (int64_t at = 0, end = array_elements(image); at < end; at += channels)
        for (int64_t c = 0; c < channels - 1; c++)
            array_set_real(image, at + c, array_real(image, at + c) * (array_real(image, at + channels - 1) / opaque));
}

void run_flatten_kernel_alpha(run_job *job) {
    source *kernel = &job->kernel;
    if (!kernel->metadata.alpha || job->filters_alpha)
        return;
    if (kernel->metadata.alpha == ALPHA_STRAIGHT)
        premultiply(&kernel->values, opaque_value(kernel->code));
    kernel->values.shape[kernel->values.rank - 1] = --kernel->channels;
}

/* ---- Before ---- */

/* A kernel for each colour gets one more, whose result is then replaced. */
static bool add_kernel_channel(run_job *job) {
    job->kernel.channels += job->kernel.channels > 0;
    return run_check(array_widen(&job->kernel.values, job->input.channels));
}

/* 1 if all channels share it. */
static int64_t count_kernels(const run_job *job) {
    const array *w = &job->kernel.values;
    return job->kernel.channels ? job->kernel.channels : w->rank == job->input.values.rank ? w->shape[w->rank - 1] : 1;
}

static bool is_average(run_job *job, double *gain) {
    double sum, magnitude;
    if (job->kernel.format == FORMAT_FUNCTION || job->geometry.operation != CONVOLO_FORWARD ||
        count_kernels(job) != 1 || (job->function_path && (job->bias_text || run_has_clamp(job))) ||
        !run_sum_kernel(job, &sum, &magnitude) || sum != magnitude)
        return false;
    for (int d = 0; d < run_rank_of(&job->kernel) && d < CONVOLO_MAX_FORWARD_RANK; d++)
        sum /= (double)cli_along(&job->geometry.upsampling, d);
    *gain = sum * job->scale;
    return *gain != 0 && (job->normalize || fabs(sum - 1) <= SUM_TOLERANCE || fabs(*gain - 1) <= SUM_TOLERANCE);
}

/* Returns whether the image is opaque throughout. */
static bool survey(const array *image, run_alpha *alpha) {
    int64_t channels = image->shape[image->rank - 1];
    bool is_opaque = true;
    alpha->lowest = INFINITY;
    alpha->highest = -INFINITY;
    for (int64_t at = 0, end = array_elements(image); at < end; at += channels) {
        is_opaque &= array_real(image, at + channels - 1) == alpha->opaque;
        for (int64_t c = 0; c < channels - 1; c++) {
            alpha->lowest = fmin(alpha->lowest, array_real(image, at + c));
            alpha->highest = fmax(alpha->highest, array_real(image, at + c));
        }
    }
    return is_opaque;
}

bool run_prepare_alpha(run_job *job) {
    const source *in = &job->input;
    run_alpha *alpha = &job->alpha;
    bool is_function = job->kernel.format == FORMAT_FUNCTION;
    if (!in->metadata.alpha || job->filters_alpha || job->geometry.operation == CONVOLO_WEIGHT_GRADIENT ||
        type_is_complex(job->kernel.type) || (job->type != NOT_GIVEN && type_is_complex(job->type)) ||
        (!is_function && count_kernels(job) == in->channels))
        return true;
    if (!is_function && in->channels > 2 && count_kernels(job) == in->channels - 1 && !add_kernel_channel(job))
        return false;
    alpha->opaque = opaque_value(in->code);
    alpha->is_premultiplied = in->metadata.alpha == ALPHA_PREMULTIPLIED;
    /* An opaque picture stays so even where zeros lie outside it, and has the colours of one without alpha. */
    if (!survey(&in->values, alpha) && is_average(job, &alpha->gain)) {
        if (run_epilogue_flag(job))
            return cli_fail("%s is partly transparent, and %s cannot act on colours that are weighted by alpha; give "
                            "--alpha channel",
                            in->name, run_epilogue_flag(job));
        alpha->role = ALPHA_IS_WEIGHT;
        if (!alpha->is_premultiplied)
            premultiply(&in->values, alpha->opaque);
        return true;
    }
    alpha->role = ALPHA_IS_KEPT;
    array stack = as_stack(in->values), last = array_slice(&stack, 3, in->channels - 1, 1);
    if (!run_check(array_create(&alpha->plane, in->type, 4, last.shape, NULL)))
        return false;
    array_copy(&alpha->plane, &last);
    return true;
}

/* ---- After ---- */

/* The input's, at the pixel nearest to where the result's lies; if that is not known, it is stretched to fit. */
static double kept_alpha(const run_job *job, const array *stack, const int64_t position[3]) {
    const array *plane = &job->alpha.plane;
    const placement *p = &job->output.placement;
    int64_t at = 0;
    for (int d = 0; d < 3; d++) {
        double step = p->rank ? placement_step(p, 2 - d) : (double)plane->shape[d] / (double)stack->shape[d];
        double nearest = floor(placement_offset(p, 2 - d) + (double)position[d] * step + 0.5);
        at += (int64_t)fmin(fmax(nearest, 0), (double)plane->shape[d] - 1) * plane->stride[d];
    }
    return array_real(plane, at);
}

/* The bias and the clamp are for colours, so they wait until here. */
static double weighted_colour(const run_job *job, double sum, double coverage, int64_t channel) {
    const run_alpha *alpha = &job->alpha;
    const array *bias = &job->bias.values;
    double colour = sum;
    if (!alpha->is_premultiplied)
        colour = coverage < INVISIBLE
                     ? 0
                     : alpha->gain * fmin(fmax(sum / alpha->gain / coverage, alpha->lowest), alpha->highest);
    colour += bias->data ? array_real(bias, channel) : 0;
    return colour < job->clamp[0] ? job->clamp[0] : colour > job->clamp[1] ? job->clamp[1] : colour;
}

void run_finish_alpha(const run_job *job, const array *result) {
    const run_alpha *alpha = &job->alpha;
    bool is_picture = format_is_image(job->sink.format);
    if (alpha->role == ALPHA_IS_CHANNEL || result->rank != job->input.metadata.form.rank ||
        result->shape[result->rank - 1] != job->input.channels || type_is_complex(result->type) ||
        (job->kernel.format == FORMAT_FUNCTION && !is_picture))
        return;
    array stack = as_stack(*result);
    int64_t colours = stack.shape[3] - 1, step = stack.stride[3], position[3];
    /* Floating-point TIFF samples are not rescaled, but their alpha is a share. */
    double opaque = is_picture ? sink_full_scale(&job->sink) : alpha->opaque;
    bool unmultiplies = alpha->is_premultiplied && job->sink.format == FORMAT_PNG;
    for (int64_t pixel = 0, count = array_elements(&stack) / stack.shape[3]; pixel < count; pixel++) {
        int64_t at = pixel_at(&stack, pixel, position);
        double coverage = alpha->role == ALPHA_IS_KEPT
                              ? kept_alpha(job, &stack, position) / alpha->opaque
                              : fmin(fmax(array_real(&stack, at + colours * step) / alpha->gain / alpha->opaque, 0), 1);
        for (int64_t c = 0; c < colours; c++) {
            double colour = array_real(&stack, at + c * step);
            if (alpha->role == ALPHA_IS_WEIGHT)
                colour = weighted_colour(job, colour, coverage, c);
            array_set_real(&stack, at + c * step,
                           !unmultiplies          ? colour
                           : coverage < INVISIBLE ? 0
                                                  : colour / coverage);
        }
        array_set_real(&stack, at + colours * step, coverage * opaque);
    }
}

/* convolo run: opens the input, the kernel and the epilogue's arrays, and fits the kernel to the input. */
#include "cli/run.h"

#include "formats/named_kernel.h"
#include "formats/resample.h"

#include <limits.h>
#include <math.h>

const char *const run_raw_names[] = {"s16", "s32", "f32", "f64", "c64", "c128", NULL};
static const sample_code raw_codes[] = {{'i', 2}, {'i', 4}, {'f', 4}, {'f', 8}, {'c', 8}, {'c', 16}};

/* Text has two axes even if it holds one row or one column. */
static void make_vector(source *s) {
    array *a = &s->values;
    if (s->format == FORMAT_TEXT && (a->shape[0] == 1 || a->shape[1] == 1))
        array_remove_axis(a, a->shape[0] == 1 ? 0 : 1);
}

static bool open_input(run_job *job) {
    source_settings settings = {
        .channels = job->channels ? job->channels : 1, .rate = job->output.rate, .hdu = job->hdu};
    if (job->raw != NOT_GIVEN)
        settings.raw = raw_codes[job->raw];
    settings.raw.big_endian = HOST_IS_BIG_ENDIAN;
    if (!run_check(source_open(&job->input, job->input_path, &settings)))
        return false;
    make_vector(&job->input);
    if (job->input.format == FORMAT_TEXT) /* it has no array to take a precision from */
        job->input.type = job->input.values.type;
    return job->input.format != FORMAT_FUNCTION ||
           cli_fail("%s is a saved function, which can only be the kernel", job->input_path);
}

/* A FITS cube's third axis, and a TIFF file's pages, are seldom a length like the others. */
static int named_rank(const source *input) {
    int rank = run_rank_of(input), most = input->format == FORMAT_NPY ? CONVOLO_MAX_FORWARD_RANK : 2;
    return rank < 1 ? 1 : rank > most ? most : rank;
}

static bool takes_factors(const run_job *job) {
    return job->geometry.operation == CONVOLO_FORWARD && job->layout == LAYOUT_PLAIN &&
           job->planning.options.device != CONVOLO_DEVICE_GPU;
}

static bool repeat_line(run_job *job) {
    const array *w = &job->kernel.values;
    int long_axes = 0;
    for (int d = 0; d < w->rank; d++)
        long_axes += w->shape[d] != 1;
    if (long_axes > 1 || array_elements(w) == 0)
        return cli_fail("--separable takes one line of taps, and %s has shape %s", job->kernel.name,
                        shape_as_text(w->rank, w->shape).text);
    return run_check(source_repeat_line(&job->kernel, named_rank(&job->input)));
}

static bool open_kernel(run_job *job) {
    source *kernel = &job->kernel;
    if (named_kernel_is(job->kernel_path))
        return run_check(named_kernel_make(kernel, job->kernel_path, named_rank(&job->input),
                                           takes_factors(job) ? run_rank_of(&job->input) : 0)) &&
               (!job->geometry.separable || kernel->factors.data || kernel->values.rank == 1 || repeat_line(job));
    if (!run_check(source_open(kernel, job->kernel_path, NULL) && source_load(kernel)))
        return false;
    if (job->geometry.separable && kernel->format != FORMAT_FUNCTION && named_rank(&job->input) > 1)
        return repeat_line(job);
    if (run_rank_of(&job->input) == 1)
        make_vector(kernel);
    while (kernel->format == FORMAT_FITS && job->layout == LAYOUT_PLAIN && kernel->values.rank > 2 &&
           kernel->values.shape[0] == 1)
        array_remove_axis(&kernel->values, 0);
    run_flatten_kernel_alpha(job);
    return true;
}

static bool open_channel_values(source *s, const char *flag, const char *path) {
    if (!run_check(source_open(s, path, NULL)))
        return false;
    make_vector(s);
    return (s->format == FORMAT_NPY || s->format == FORMAT_TEXT ||
            cli_fail("--%s %s is neither a .npy file nor text", flag, path)) &&
           run_check(source_load(s));
}

static bool open_residual(run_job *job) {
    source *residual = &job->residual;
    if (!run_check(source_open(residual, job->residual_path, NULL) && source_load(residual)))
        return false;
    make_vector(residual);
    if (residual->channels == 1)
        array_remove_axis(&residual->values, residual->values.rank - 1);
    return residual->format != FORMAT_FUNCTION || cli_fail("--residual %s is a saved function", residual->name);
}

bool run_fill_residual(run_job *job, const array *view) {
    const source *residual = &job->residual;
    const array *given = &residual->values;
    if (!array_has_shape(given, view->rank, view->shape))
        return cli_fail("--residual %s has shape %s, but the result has %s", residual->name,
                        shape_as_text(given->rank, given->shape).text, shape_as_text(view->rank, view->shape).text);
    if (type_is_complex(given->type) && !type_is_complex(view->type))
        return cli_fail("--residual %s is complex, but the result is not", residual->name);
    array_copy(view, given);
    return true;
}

/* A number counts as a float32 array in the promotion, as a Python scalar does in NumPy's. */
static bool open_bias(run_job *job) {
    source *bias = &job->bias;
    double value;
    if (cli_read_real(job->bias_text, &value)) {
        if (!run_check(array_create(&bias->values, CONVOLO_F64, 0, NULL, NULL)))
            return false;
        array_set_real(&bias->values, 0, value);
        return true;
    }
    return open_channel_values(bias, "bias", job->bias_text);
}

/* The pads grow by the margins, so the result has the timing and the length that the response's duration gives. */
static bool resample_kernel(run_job *job) {
    array *h = &job->kernel.values;
    cli_geometry *g = &job->geometry;
    int64_t margin, before, after;
    if (g->operation != CONVOLO_FORWARD || g->dilation.value[0] != 1 || g->upsampling.value[0] != 1 ||
        type_is_complex(h->type) || array_elements(h) == 0)
        return cli_fail(
            "--resample is for a forward convolution with a real response, and without a dilation or --upsample");
    if (!resample_response(h, job->kernel.rate, job->output.rate, &margin))
        return cli_fail("cannot resample %s: %s", job->kernel.name, format_error());
    if (cli_pads_depend_on_length(g, 0) && !run_check(source_load(&job->input)))
        return false;
    cli_find_pads(g, 0, job->input.values.shape[0], h->shape[0] - 2 * margin, &before, &after);
    g->padding.kind[0] = CONVOLO_PAD_EXPLICIT;
    g->padding.before[0] = before > INT64_MAX - margin ? before : before + margin;
    g->padding.after[0] = after > INT64_MAX - margin ? after : after + margin;
    return true;
}

static bool settle_rate(run_job *job) {
    const source *input = &job->input, *kernel = &job->kernel;
    int *rate = &job->output.rate;
    if (input->rate && *rate && input->rate != *rate)
        return cli_fail("the sample rates differ: --rate is %d Hz, and %s is %d Hz; --rate is only for an input that "
                        "states none",
                        *rate, input->name, input->rate);
    *rate = input->rate ? input->rate : *rate ? *rate : kernel->rate;
    if (!kernel->rate || kernel->rate == *rate)
        return true;
    if (job->resample)
        return resample_kernel(job);
    return cli_fail("the sample rates differ: %s is %d Hz, and %s is %d Hz; give --resample to convert the response",
                    input->rate ? input->name : "--rate", *rate, kernel->name, kernel->rate);
}

/* The kernel runs at the upsampled rate, and the stride then brings that down. */
static bool settle_upsampled_rate(run_job *job) {
    int *rate = &job->output.rate;
    double up = (double)job->geometry.upsampling.value[0], down = (double)job->geometry.stride.value[0];
    if (job->input.rate && *rate && job->input.rate != *rate)
        return settle_rate(job);
    double given = job->input.rate ? job->input.rate : *rate, result = given * up / down;
    if (given && job->kernel.rate && job->kernel.rate != given * up)
        return cli_fail("%s is %d Hz, but --upsample %.0f makes the input %.0f Hz", job->kernel.name, job->kernel.rate,
                        up, given * up);
    *rate = result == floor(result) && result <= INT_MAX ? (int)result : 0;
    return *rate || !given ||
           cli_fail("--upsample %.0f and --stride %.0f turn %.0f Hz into %.10g Hz, which no file can state", up, down,
                    given, result);
}

bool run_open_inputs(run_job *job) {
    const cli_geometry *g = &job->geometry;
    return open_input(job) && open_kernel(job) && (!job->bias_text || open_bias(job)) &&
           (!job->scale_path || open_channel_values(&job->scales, "scale", job->scale_path)) &&
           (!job->residual_path || open_residual(job)) &&
           (g->upsampling.value[0] > 1 && g->stride.value[0] > 0 ? settle_upsampled_rate(job) : settle_rate(job));
}

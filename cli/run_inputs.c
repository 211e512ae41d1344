/* convolo run: opens the input, the kernel and the bias, and fits the kernel to the input. */
#include "cli/run.h"

#include "formats/named_kernel.h"
#include "formats/resample.h"

#include <float.h>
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
    int rank = run_rank_of(input), most = input->format == FORMAT_NPY ? CONVOLO_MAX_RANK : 2;
    return rank < 1 ? 1 : rank > most ? most : rank;
}

static bool open_kernel(run_job *job) {
    source *kernel = &job->kernel;
    if (named_kernel_is(job->kernel_path))
        return run_check(named_kernel_make(kernel, job->kernel_path, named_rank(&job->input)));
    if (!run_check(source_open(kernel, job->kernel_path, NULL) && source_load(kernel)))
        return false;
    if (run_rank_of(&job->input) == 1)
        make_vector(kernel);
    while (kernel->format == FORMAT_FITS && job->layout == LAYOUT_PLAIN && kernel->values.rank > 2 &&
           kernel->values.shape[0] == 1)
        array_remove_axis(&kernel->values, 0);
    run_flatten_kernel_alpha(job);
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
    if (!run_check(source_open(bias, job->bias_text, NULL)))
        return false;
    make_vector(bias);
    return (bias->format == FORMAT_NPY || bias->format == FORMAT_TEXT ||
            cli_fail("--bias %s is neither a .npy file nor text", job->bias_text)) &&
           run_check(source_load(bias));
}

/* The pads grow by the margins, so the result has the timing and the length that the response's duration gives. */
static bool resample_kernel(run_job *job) {
    array *h = &job->kernel.values;
    cli_geometry *g = &job->geometry;
    int64_t margin, before, after;
    if (g->operation != CONVOLO_FORWARD || g->dilation.value[0] != 1 || type_is_complex(h->type) ||
        array_elements(h) == 0)
        return cli_fail("--resample is for a forward convolution with a real response, and without a dilation");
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

bool run_open_inputs(run_job *job) {
    return open_input(job) && open_kernel(job) && (!job->bias_text || open_bias(job)) && settle_rate(job);
}

/* One factor serves all of a kernel's channels, which keeps their balance. */
bool run_normalize(run_job *job) {
    array *w = &job->kernel.values;
    run_shapes shapes;
    if (job->kernel.format == FORMAT_FUNCTION || type_is_complex(w->type))
        return cli_fail("--normalize needs a real kernel, which %s is not", job->kernel.name);
    if (!run_match_shapes(job, &shapes) || !run_check(array_pack(w, w->type)))
        return false;
    double sum = 0, magnitude = 0;
    for (int64_t i = 0, count = array_elements(w); i < count; i++) {
        sum += array_real(w, i);
        magnitude += fabs(array_real(w, i));
    }
    job->scale *= (double)(shapes.is_true_stereo ? 2 : shapes.kernel_channels) / sum;
    return fabs(sum) > FLT_EPSILON * magnitude ||
           cli_fail("%s sums to %g, so --normalize cannot divide by that", job->kernel.name, sum);
}

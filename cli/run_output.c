/* convolo run: chooses the output's format and samples, and says what did not fit. */
#include "cli/clashes.h"
#include "cli/run.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static const char *extension_for(const run_job *job) {
    static const char *const own[FORMAT_NAMED + 1] = {[FORMAT_RAW] = "raw",
                                                      [FORMAT_AUDIO] = "raw",
                                                      [FORMAT_PNG] = "png",
                                                      [FORMAT_FITS] = "fits",
                                                      [FORMAT_TIFF] = "tif"};
    const char *path = job->output.path, *dot = strrchr(path, '.');
    if (strcmp(path, "-") == 0)
        return own[job->input.format] ? own[job->input.format] : "npy";
    return dot && !strchr(dot, '/') ? dot + 1 : "";
}

static void choose_samples(run_job *job, file_format format) {
    sink_settings *out = &job->output;
    sample_code in = job->input.code;
    bool keeps_integers =
        (format == FORMAT_RAW && job->input.format == FORMAT_RAW) ||
        (format == FORMAT_TIFF && format_is_image(job->input.format) && job->type == NOT_GIVEN && in.bytes <= 4);
    out->is_signed = format == FORMAT_TIFF && job->input.format == FORMAT_TIFF && in.kind == 'i';
    if (job->bits != NOT_GIVEN)
        out->bits = 8 * (job->bits + 1);
    else if (format == FORMAT_PNG)
        out->bits = in.kind == 'u' && in.bytes == 2 ? 16 : 8;
    else if (keeps_integers && sample_code_is_integer(in))
        out->bits = 8 * in.bytes;
}

static bool may_replace_input(const run_job *job, file_format format) {
    const source *in = &job->input;
    if (!cli_overwrites(job->output.path, job->input_path))
        return true;
    if (format != in->format)
        return cli_fail("--output %s would overwrite the input (%s) with another kind of file (%s); give another name",
                        job->output.path, format_name(in->format), format_name(format));
    return !in->left_out[0] || cli_fail("--output %s would overwrite the input, and lose %s; give another name",
                                        job->output.path, in->left_out);
}

bool run_choose_output(run_job *job) {
    sink_settings *out = &job->output;
    if (strcmp(out->path, "-") == 0 && isatty(STDOUT_FILENO))
        return cli_fail("the standard output is a terminal; redirect it, or give -o a file");
    if (!out->extension)
        out->extension = extension_for(job);
    file_format format;
    if (!format_of_extension(out->extension, &format))
        return cli_fail("cannot write %s: '%s' is not a known format; its extension or --format must be one of %s",
                        out->path, out->extension, FORMATS_WRITTEN);
    if (out->peak && format_is_image(format))
        return cli_fail("--peak is for sounds and arrays; an image takes --scale");
    if (job->geometry.out_storage && format != FORMAT_NPY)
        return cli_fail("--out-type is for a .npy result; a .%s file takes --bits or --type", out->extension);
    choose_samples(job, format);
    return may_replace_input(job, format);
}

/* Of a result with these channels, for a sound. */
static void pass_on_speakers(run_job *job, int64_t channels) {
    metadata *in = &job->input.metadata;
    if (channels == job->input.channels && (in->speakers || in->ambisonic || job->kernel.channels != channels))
        return;
    in->speakers = job->kernel.channels == channels ? job->kernel.metadata.speakers : 0;
    in->ambisonic = job->kernel.channels == channels && job->kernel.metadata.ambisonic;
}

bool run_open_output(run_job *job, const array *form) {
    array written = *form;
    file_format format;
    format_of_extension(job->output.extension, &format);
    /* Nothing in a raw file tells its precision, and few programs read TIFF images of doubles: these have the input's,
       whatever the kernel's is. */
    if ((format == FORMAT_RAW || format == FORMAT_TIFF) && job->type == NOT_GIVEN && !job->output.bits)
        written.type = type_with(type_is_complex(form->type), type_is_double(job->input.type));
    if (format == FORMAT_AUDIO)
        pass_on_speakers(job, form->rank == 2 ? form->shape[1] : 1);
    if (job->geometry.operation != CONVOLO_WEIGHT_GRADIENT)
        job->output.metadata = &job->input.metadata;
    return run_check(sink_open(&job->sink, &job->output, &written));
}

/* The --scale under which all would fit, rounded towards 0; or 0 if there is none. */
static double scale_that_fits(const run_job *job) {
    const clipping *c = &job->sink.clipped;
    double excess = fmax(c->highest / c->high, c->low < 0 ? c->lowest / c->low : 0);
    if (job->bias_text || run_has_clamp(job) || run_epilogue_flag(job) || job->kernel.format == FORMAT_FUNCTION ||
        !isfinite(excess) || (c->lowest < 0 && c->low == 0))
        return 0;
    double scale = job->given_scale / excess, unit = pow(10, floor(log10(fabs(scale))) - 2);
    return trunc(scale / unit) * unit;
}

static void report_clipping(const run_job *job) {
    const sink *s = &job->sink;
    const clipping *c = &s->clipped;
    if (c->lowest >= c->low && c->highest <= c->high) {
        cli_say("warning: %" PRId64 " of %" PRId64 " samples in %s are NaN%s", c->count, c->total, s->output.path,
                c->kept ? "" : ", and were clipped to 0");
        return;
    }
    char advice[128] = "Write a .npy file to keep them";
    if (format_is_sound(s->format) && isfinite(c->highest - c->lowest))
        snprintf(advice, sizeof advice, "Give --peak -1 to bring the result to 1 dB under full scale");
    else if (scale_that_fits(job) != 0)
        snprintf(advice, sizeof advice, "Give --scale %g, or write a .npy file", scale_that_fits(job));
    cli_say("warning: %" PRId64 " of %" PRId64 " samples in %s %s [%.10g, %.10g]; they reach %g. %s.", c->count,
            c->total, s->output.path, c->kept ? "are stored intact, but a player will clip them to" : "were clipped to",
            c->low, c->high, c->highest - c->high > c->low - c->lowest ? c->highest : c->lowest, advice);
}

void run_report(const run_job *job) {
    const source *sources[] = {&job->input, &job->kernel};
    for (int i = 0; i < 2; i++)
        if (sources[i]->left_out[0] && !sources[i]->hdu)
            cli_say("warning: %s was read without %s", sources[i]->name, sources[i]->left_out);
    if (job->sink.clipped.count > 0)
        report_clipping(job);
}

void run_tell_choice(const run_job *job, const char *algorithm, int threads) {
    if (job->verbose)
        cli_say("%s on %d thread%s", algorithm, threads, threads == 1 ? "" : "s");
}

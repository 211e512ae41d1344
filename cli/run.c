/* convolo run: reads the flags, opens the files, and picks the way of running. */
#include "cli/run.h"

#include "cli/clashes.h"
#include "cli/tuning_file.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const raw_names[] = {"s16", "s32", "f32", "f64", "c64", "c128", NULL};
static const sample_code raw_codes[] = {{'i', 2}, {'i', 4}, {'f', 4}, {'f', 8}, {'c', 8}, {'c', 16}};
static const char *const bit_names[] = {"8", "16", "24", "32", NULL};
static const char *const layout_names[] = {"plain", "channels_first", "channels_last", NULL};

enum { MAX_BLOCK = 1 << 20 };

/* The flags that only this file needs. */
typedef struct file_flags {
    int raw, bits; /* indices, or NOT_GIVEN */
    int channels;
    bool no_stream, normalize;
} file_flags;

static bool parse_real(const cli_flag *flag, const char *text) {
    double *value = flag->target;
    return (cli_read_real(text, value) && isfinite(*value)) || cli_refuse(flag, text, "a finite number");
}

static bool parse_range(const cli_flag *flag, const char *text) {
    double *range = flag->target;
    char *colon;
    double low = strtod(text, &colon);
    range[0] = colon == text ? -INFINITY : low;
    range[1] = INFINITY;
    return (*colon == ':' && (!colon[1] || cli_read_real(colon + 1, &range[1])) && range[0] <= range[1]) ||
           cli_refuse(flag, text, "LOW:HIGH in rising order, where either may be left out");
}

/* Returns the index of INPUT. */
static int parse_flags(int argc, char **argv, run_job *job, file_flags *files) {
    const cli_flag flags[] = {
        {"output", "FILE", "a .npy, .png, .raw or audio file, or - for the standard output", cli_text,
         &job->output.path, .letter = 'o'},
        {"format", "EXTENSION", "the output's format, where its name does not say", cli_text, &job->output.extension},
        {"bits", "N", "write integer samples of this many bits", cli_choice, &files->bits, bit_names},
        {"layout", "LAYOUT", "whether arrays have batch and channel axes", cli_choice, &job->layout, layout_names},
        {"type", "TYPE", "compute in this type", cli_choice, &job->type, cli_type_names},
        {"scale", "X", "multiply the sum by this", parse_real, &job->scale},
        {"normalize", NULL, "divide by the kernel's sum, so that a blur keeps the level", cli_switch,
         &files->normalize},
        {"bias", "X|FILE", "add this number, or a .npy file's value for each channel", cli_text, &job->bias_text},
        {"clamp", "LOW:HIGH", "limit the result; 0: is a ReLU", parse_range, job->clamp},
        {"size", "N,...", "for input_gradient: the size of the forward input", cli_per_axis, &job->size},
        {"taps", "N,...", "for weight_gradient: the size of the kernel", cli_per_axis, &job->taps},
        {"bias-gradient", "FILE", "for weight_gradient: write the bias's too", cli_text, &job->bias_gradient_path},
        {"raw", "TYPE", "INPUT is samples without a header", cli_choice, &files->raw, raw_names},
        {"channels", "N", "the interleaved channels of --raw", cli_count, &files->channels},
        {"rate", "HZ", "the sample rate of an input that states none", cli_count, &job->output.rate},
        {"block", "FRAMES", "stream sounds in blocks of this length", cli_count, &job->block},
        {"no-stream", NULL, "read a sound whole before filtering it", cli_switch, &files->no_stream},
        {"save-function", "FILE", "also save the planned convolution with its weights", cli_text, &job->function_path},
        {"verbose", NULL, "say which algorithm ran", cli_switch, &job->verbose, .letter = 'v'},
        {0},
    };
    const cli_syntax syntax = {
        .arguments = "INPUT KERNEL -o OUTPUT",
        .summary =
            "Correlates INPUT with KERNEL, or with --flip convolves them. Each is a .npy file, a sound or a PNG\n"
            "image; KERNEL may be a saved function, and INPUT may be - for the standard input.",
        .min_arguments = 2,
        .max_arguments = 2,
        .flags = flags,
        .geometry = cli_geometry_flags(&job->geometry),
        .planning = cli_planning_flags(&job->planning, CONVOLO_ESTIMATE),
    };
    return cli_parse(argc, argv, &syntax);
}

static bool flags_agree(const run_job *job, const file_flags *files) {
    convolo_operation operation = job->geometry.operation;
    bool of_weights = operation == CONVOLO_WEIGHT_GRADIENT, of_input = operation == CONVOLO_INPUT_GRADIENT;
    if (!job->output.path)
        return cli_fail("run needs -o OUTPUT");
    if (of_input != (job->size.count > 0))
        return cli_fail("--operation input_gradient and --size each need the other");
    if (of_weights != (job->taps.count > 0))
        return cli_fail("--operation weight_gradient and --taps each need the other");
    if (job->bias_gradient_path && !of_weights)
        return cli_fail("--bias-gradient needs --operation weight_gradient");
    if ((of_weights || of_input) && (job->bias_text || run_has_clamp(job)))
        return cli_fail("a gradient takes neither --bias nor --clamp");
    if (of_weights && job->function_path)
        return cli_fail("a weight gradient has no weights for --save-function to keep");
    if (files->normalize && (job->layout != LAYOUT_PLAIN || operation != CONVOLO_FORWARD))
        return cli_fail("--normalize is for a forward convolution without --layout");
    if (job->block > MAX_BLOCK)
        return cli_fail("--block is %d, and the limit is %d", job->block, MAX_BLOCK);
    if (job->layout == LAYOUT_PLAIN && job->geometry.groups != 1)
        return cli_fail("--groups needs channel axes: give --layout channels_first or channels_last");
    return !files->channels || files->raw != NOT_GIVEN || cli_fail("--channels needs --raw");
}

/* The result may replace the input, which settle_format looks into. */
static bool files_are_distinct(const run_job *job, const char *input_path, const char *kernel_path) {
    bool in_place = cli_overwrites(job->output.path, input_path) && strcmp(job->output.path, "-") != 0;
    const cli_file files[] = {
        {"the input", in_place ? NULL : input_path},
        {"the kernel", in_place && cli_overwrites(job->output.path, kernel_path) ? NULL : kernel_path},
        {"the bias", job->bias_text},
        {"the tuning file", cli_tuning_path(&job->planning)},
        {"--output", job->output.path, .is_output = true},
        {"--save-function", job->function_path, .is_output = true},
        {"--bias-gradient", job->bias_gradient_path, .is_output = true},
        {0},
    };
    return cli_files_are_distinct(files);
}

/* A number counts as a float32 array in the promotion, as a Python scalar does in NumPy's. */
static bool open_bias(run_job *job) {
    double value;
    if (!cli_read_real(job->bias_text, &value))
        return run_check(source_open(&job->bias, job->bias_text, NULL)) &&
               (job->bias.format == FORMAT_NPY || cli_fail("--bias %s is not a .npy file", job->bias_text));
    if (!run_check(array_create(&job->bias.values, CONVOLO_F64, 0, NULL, NULL)))
        return false;
    array_set_real(&job->bias.values, 0, value);
    return true;
}

static bool open_inputs(run_job *job, const file_flags *files, const char *input_path, const char *kernel_path) {
    bool is_raw = files->raw != NOT_GIVEN;
    raw_layout raw = {raw_codes[is_raw ? files->raw : 0], files->channels ? files->channels : 1, job->output.rate};
    raw.code.big_endian = HOST_IS_BIG_ENDIAN;
    if (!run_check(source_open(&job->input, input_path, is_raw ? &raw : NULL) &&
                   source_open(&job->kernel, kernel_path, NULL) && source_read_rest(&job->kernel)))
        return false;
    if (job->input.format == FORMAT_FUNCTION)
        return cli_fail("%s is a saved function, which can only be the kernel", input_path);
    return !job->bias_text || open_bias(job);
}

static bool settle_rate(run_job *job) {
    const source *inputs[] = {&job->input, &job->kernel};
    const char *origin = "--rate";
    for (int i = 0; i < 2; i++) {
        if (!inputs[i]->rate)
            continue;
        if (job->output.rate && job->output.rate != inputs[i]->rate)
            return cli_fail("the sample rates differ: %s is %d Hz, and %s is %d Hz; resample one of them", origin,
                            job->output.rate, inputs[i]->name, inputs[i]->rate);
        job->output.rate = inputs[i]->rate;
        origin = inputs[i]->name;
    }
    return true;
}

static bool settle_format(run_job *job, const file_flags *files) {
    sink_settings *out = &job->output;
    const source *in = &job->input;
    bool standard = strcmp(out->path, "-") == 0;
    const char *dot = strrchr(out->path, '.');
    if (standard && isatty(STDOUT_FILENO))
        return cli_fail("the standard output is a terminal; redirect it, or give -o a file");
    if (!out->extension && standard)
        out->extension = source_is_sound(in) ? "raw" : in->format == FORMAT_PNG ? "png" : "npy";
    else if (!out->extension)
        out->extension = dot && !strchr(dot, '/') ? dot + 1 : "";
    file_format format;
    if (!sink_format_of(out->extension, &format))
        return cli_fail("cannot write %s: '%s' is not a known format; its extension or --format must be npy, png, raw, "
                        "wav, flac, ogg, aiff, au, caf, w64 or rf64",
                        out->path, out->extension);
    if (files->bits != NOT_GIVEN)
        out->bits = 8 * (files->bits + 1);
    else if (format == FORMAT_PNG)
        out->bits = in->code.kind == 'u' && in->code.bytes == 2 ? 16 : 8;
    else if (format == FORMAT_RAW && in->format == FORMAT_RAW && sample_code_is_integer(in->code))
        out->bits = 8 * in->code.bytes;
    return true;
}

bool run_open_output(run_job *job, const array *form) {
    /* Nothing in a raw file tells its precision, so it has the input's, whatever the kernel's is. */
    array written = *form;
    file_format format;
    sink_format_of(job->output.extension, &format);
    if (format == FORMAT_RAW && job->type == NOT_GIVEN && !job->output.bits)
        written.type = type_with(type_is_complex(form->type), type_is_double(job->input.type));
    return run_check(sink_open(&job->sink, &job->output, &written));
}

void run_tell_choice(const run_job *job, const char *algorithm, int threads) {
    if (job->verbose)
        cli_say("%s on %d thread%s", algorithm, threads, threads == 1 ? "" : "s");
}

static void report_clipping(const sink *s) {
    const clipping *c = &s->clipped;
    if (c->count == 0)
        return;
    if (c->lowest >= c->low && c->highest <= c->high) {
        cli_say("warning: %" PRId64 " of %" PRId64 " samples in %s are NaN%s", c->count, c->total, s->output.path,
                c->kept ? "" : ", and were clipped to 0");
        return;
    }
    cli_say("warning: %" PRId64 " of %" PRId64 " samples in %s %s [%g, %g]; they reach %g. Use --scale%s", c->count,
            c->total, s->output.path, c->kept ? "are stored intact, but a player will clip them to" : "were clipped to",
            c->low, c->high, c->highest - c->high > c->low - c->lowest ? c->highest : c->lowest,
            c->kept ? "." : " or --normalize, or write a .npy file.");
}

static bool measures(const cli_planning *planning) {
    return planning->options.effort == CONVOLO_MEASURE || planning->options.effort == CONVOLO_EXHAUSTIVE;
}

/* Measuring may start the file. Without --tuning nothing is kept, and a damaged default file is only a miss. */
static bool load_tuning(cli_planning *planning) {
    return !planning->tuning_path || cli_tuning_open(planning, !measures(planning));
}

static bool save_tuning(const cli_planning *planning) {
    return !planning->tuning_path || !measures(planning) || cli_tuning_save(planning);
}

/* One factor serves all of a kernel's channels, which keeps their balance. */
static bool normalize(run_job *job) {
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
    job->scale *= (double)shapes.kernel_channels / sum;
    return fabs(sum) > FLT_EPSILON * magnitude ||
           cli_fail("%s sums to %g, so --normalize cannot divide by that", job->kernel.name, sum);
}

static bool compute(run_job *job, const file_flags *files) {
    if (files->normalize && !normalize(job))
        return false;
    if (job->kernel.format == FORMAT_FUNCTION)
        return run_check(source_read_rest(&job->input)) && run_function(job);
    const char *obstacle = files->no_stream ? "--no-stream is given" : run_stream_obstacle(job);
    if (!obstacle)
        return run_stream(job);
    if (job->verbose && source_is_sound(&job->input))
        cli_say("reading the whole input, because %s", obstacle);
    return run_check(source_read_rest(&job->input)) && run_arrays(job);
}

int cli_run(int argc, char **argv) {
    run_job job = {.type = NOT_GIVEN, .scale = 1, .clamp = {-INFINITY, INFINITY}};
    file_flags files = {.raw = NOT_GIVEN, .bits = NOT_GIVEN};
    int first = parse_flags(argc, argv, &job, &files);
    if (!flags_agree(&job, &files) || !files_are_distinct(&job, argv[first], argv[first + 1]))
        return CLI_BAD_USAGE;
    bool done = open_inputs(&job, &files, argv[first], argv[first + 1]) && settle_rate(&job) &&
                settle_format(&job, &files) && load_tuning(&job.planning) && compute(&job, &files) &&
                save_tuning(&job.planning) && run_check(sink_commit(&job.sink));
    if (done)
        report_clipping(&job.sink);
    sink_discard(&job.sink);
    cli_tuning_close(&job.planning);
    source_close(&job.input);
    source_close(&job.kernel);
    source_close(&job.bias);
    return done ? CLI_OK : CLI_FAILED;
}

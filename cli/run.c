/* convolo run: reads the flags, opens the files, and picks the way of running. */
#include "cli/run.h"

#include "cli/clashes.h"
#include "cli/commands.h"
#include "cli/tuning_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const char *const bit_names[] = {"8", "16", "24", "32", NULL};
static const char *const layout_names[] = {"plain", "channels_first", "channels_last", NULL};
static const char *const alpha_names[] = {"coverage", "channel", NULL};

enum { MAX_BLOCK = 1 << 20, LOWEST_PEAK_DB = -200 };

static bool parse_scale(const cli_flag *flag, const char *text) {
    run_job *job = flag->target;
    double value;
    bool is_number = cli_read_real(text, &value);
    job->scale = is_number ? value : 1;
    job->scale_path = is_number ? NULL : text;
    return (is_number ? isfinite(value) : access(text, F_OK) == 0) ||
           cli_refuse(flag, text, "a finite number, or a file with one for each channel");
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

static bool parse_level(const cli_flag *flag, const char *text) {
    char *unit;
    double level = strtod(text, &unit);
    *(double *)flag->target = pow(10, level / 20);
    bool is_level = unit != text && level >= LOWEST_PEAK_DB && level <= 0;
    unit += strspn(unit, " ");
    return (is_level && (!*unit || !strcasecmp(unit, "dB") || !strcasecmp(unit, "dBFS"))) ||
           cli_refuse(flag, text, "a level in dBFS from -200 to 0, such as -1 or -0.3");
}

/* Returns the index of INPUT. */
static int parse_flags(int argc, char **argv, run_job *job) {
    const cli_flag flags[] = {
        {"output", "FILE", "an array, an image or a sound, or - for the standard output", cli_text, &job->output.path,
         .letter = 'o'},
        {"format", "EXTENSION", "the output's format, where its name does not say: " FORMATS_WRITTEN, cli_text,
         &job->output.extension},
        {"bits", "N", "write integer samples of this many bits", cli_choice, &job->bits, bit_names},
        {"layout", "LAYOUT", "whether arrays have batch and channel axes", cli_choice, &job->layout, layout_names},
        {"type", "TYPE", "compute in this type", cli_choice, &job->type, cli_type_names},
        {"scale", "X|FILE", "multiply the sum by this number, or by a file's value for each channel", parse_scale, job},
        {"normalize", NULL, "divide by the kernel's sum, so that a blur keeps the level", cli_switch, &job->normalize},
        {"peak", "DBFS", "scale the result so that its peak has this level, as in -1", parse_level, &job->output.peak},
        {"resample", NULL, "convert a response to the input's sample rate", cli_switch, &job->resample},
        {"alpha", "MEANING", "what an image's alpha is", cli_choice, &job->filters_alpha, alpha_names},
        {"bias", "X|FILE", "add this number, or a file's value for each channel", cli_text, &job->bias_text},
        {"residual", "FILE", "add this file, which has the result's shape", cli_text, &job->residual_path},
        {"clamp", "LOW:HIGH", "limit the result; 0: is a ReLU", parse_range, job->clamp},
        {"size", "N,...", "for input_gradient: the size of the forward input", cli_per_axis, &job->size},
        {"taps", "N,...", "for weight_gradient: the size of the kernel", cli_per_axis, &job->taps},
        {"bias-gradient", "FILE", "for weight_gradient: write the bias's too", cli_text, &job->bias_gradient_path},
        {"hdu", "N|NAME", "the image to take from a FITS input, instead of its first", cli_text, &job->hdu},
        {"raw", "TYPE", "INPUT is samples without a header", cli_choice, &job->raw, run_raw_names},
        {"channels", "N", "the interleaved channels of --raw", cli_count, &job->channels},
        {"rate", "HZ", "the sample rate of an input that states none", cli_count, &job->output.rate},
        {"block", "FRAMES", "stream sounds in blocks of this length", cli_count, &job->block},
        {"no-stream", NULL, "read a sound whole before filtering it", cli_switch, &job->no_stream},
        {"memory", "BYTES", "take a large .npy file in tiles that need about this much", cli_bytes, &job->memory},
        {"save-function", "FILE", "also save the planned convolution with its weights", cli_text, &job->function_path},
        {"verbose", NULL, "say which algorithm ran", cli_switch, &job->verbose, .letter = 'v'},
        {0},
    };
    const cli_syntax syntax = {
        .arguments = "INPUT KERNEL -o OUTPUT",
        .summary = "Correlates INPUT with KERNEL, or with --flip convolves them. Each is a .npy file, a sound, a PNG, "
                   "TIFF or\n"
                   "FITS image, or text. KERNEL may be a saved function, or gaussian:SIGMA, box:WIDTH or disc:RADIUS.\n"
                   "INPUT may be - for the standard input.",
        .min_arguments = 2,
        .max_arguments = 2,
        .flags = flags,
        .geometry = cli_geometry_flags(&job->geometry),
        .planning = cli_planning_flags(&job->planning, CONVOLO_ESTIMATE),
    };
    return cli_parse(argc, argv, &syntax);
}

static bool flags_agree(const run_job *job) {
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
    if (job->normalize && (job->layout != LAYOUT_PLAIN || operation != CONVOLO_FORWARD))
        return cli_fail("--normalize is for a forward convolution without --layout");
    if (job->geometry.separable && (job->layout != LAYOUT_PLAIN || operation != CONVOLO_FORWARD))
        return cli_fail("--separable is for a forward convolution without --layout");
    if (job->geometry.out_storage && job->output.peak)
        return cli_fail("--peak needs a floating-point result, so it cannot be combined with --out-type");
    if (job->block > MAX_BLOCK)
        return cli_fail("--block is %d, and the limit is %d", job->block, MAX_BLOCK);
    if (job->layout == LAYOUT_PLAIN && job->geometry.groups != 1)
        return cli_fail("--groups needs channel axes: give --layout channels_first or channels_last");
    return !job->channels || job->raw != NOT_GIVEN || cli_fail("--channels needs --raw");
}

/* The result may replace the input, which run_choose_output looks into. */
static bool files_are_distinct(const run_job *job) {
    bool in_place = cli_overwrites(job->output.path, job->input_path) && strcmp(job->output.path, "-") != 0;
    const cli_file files[] = {
        {"the input", in_place ? NULL : job->input_path},
        {"the kernel", in_place && cli_overwrites(job->output.path, job->kernel_path) ? NULL : job->kernel_path},
        {"the bias", job->bias_text},
        {"the scale", job->scale_path},
        {"the residual",
         job->residual_path && !cli_overwrites(job->residual_path, job->input_path) ? job->residual_path : NULL},
        {"the tuning file", cli_tuning_path(&job->planning)},
        {"--output", job->output.path, .is_output = true},
        {"--save-function", job->function_path, .is_output = true},
        {"--bias-gradient", job->bias_gradient_path, .is_output = true},
        {0},
    };
    return cli_files_are_distinct(files);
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

static bool compute(run_job *job) {
    job->given_scale = job->scale;
    if (job->normalize && !run_normalize(job))
        return false;
    bool is_function = job->kernel.format == FORMAT_FUNCTION;
    const char *obstacle = is_function ? "the kernel is a saved function" : run_stream_obstacle(job);
    if (!obstacle)
        return run_stream(job);
    if (job->verbose && source_is_sound(&job->input))
        cli_say("reading the whole input, because %s", obstacle);
    if ((is_function || !source_has_boxes(&job->input)) && !run_check(source_load(&job->input)))
        return false;
    return run_prepare_alpha(job) && (is_function ? run_function(job) : run_arrays(job));
}

int cli_run(int argc, char **argv) {
    run_job job = {.raw = NOT_GIVEN, .bits = NOT_GIVEN, .type = NOT_GIVEN, .scale = 1, .clamp = {-INFINITY, INFINITY}};
    int first = parse_flags(argc, argv, &job);
    job.input_path = argv[first];
    job.kernel_path = argv[first + 1];
    if (!flags_agree(&job) || !files_are_distinct(&job))
        return CLI_BAD_USAGE;
    bool done = run_open_inputs(&job) && run_choose_output(&job) && load_tuning(&job.planning) && compute(&job) &&
                save_tuning(&job.planning) && run_check(sink_commit(&job.sink));
    if (done)
        run_report(&job);
    sink_discard(&job.sink);
    cli_tuning_close(&job.planning);
    array_free(&job.alpha.plane);
    source_close(&job.input);
    source_close(&job.kernel);
    source_close(&job.bias);
    source_close(&job.scales);
    source_close(&job.residual);
    return done ? CLI_OK : CLI_FAILED;
}

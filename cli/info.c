/* convolo info: describes this build and machine, or a file. */
#include "cli/commands.h"
#include "cli/geometry.h"
#include "formats/named_kernel.h"
#include "formats/source.h"
#include "formats/speakers.h"

#include <inttypes.h>
#include <stdio.h>

#define FIELD "%-16s "

static void describe_machine(void) {
    const char *gpu, *tuning = convolo_tuning_default_path();
    printf(FIELD "%s\n", "version", convolo_version());
    printf(FIELD "%s\n", "processor", convolo_processor_name());
    printf(FIELD "%s\n", "instruction set", convolo_instruction_set());
    printf(FIELD "%d\n", "threads", convolo_default_threads());
    if (convolo_gpu_name(&gpu) == CONVOLO_OK)
        printf(FIELD "%s\n", "GPU", gpu);
    else
        printf(FIELD "%s\n", "GPU", convolo_last_error());
    printf(FIELD "%s\n", "tuning file", tuning ? tuning : "none");
    printf(FIELD "%s\n", "rates", convolo_tuning_rates(NULL, NULL, NULL));
    printf(FIELD "%s\n", "file formats", formats_in_build);
    for (int i = 0; convolo_algorithm_name(i); i++)
        printf(FIELD "%s\n", i == 0 ? "algorithms" : "", convolo_algorithm_name(i));
}

static bool print_function(const convolo_function *function) {
    const convolo_problem *problem = convolo_function_problem(function);
    int64_t weights[ARRAY_MAX_DIMS];
    char settings[2048];
    if (!cli_check(convolo_problem_shape(problem, CONVOLO_ARRAY_W, weights, NULL)) ||
        !cli_check(convolo_problem_describe(problem, settings, sizeof settings)))
        return false;
    printf(FIELD "saved function\n", "format");
    printf(FIELD "%s\n", "operation", cli_operation_names[convolo_problem_operation(problem)]);
    for (int i = 0; i < convolo_function_port_count(function); i++) {
        convolo_port port = {.struct_size = sizeof port};
        if (!cli_check(convolo_function_port(function, i, &port)))
            return false;
        bool is_native = port.storage == array_storage(&(array){port.type});
        printf(FIELD "%s: %s%s %s, strides %s\n", port.direction == CONVOLO_PORT_INPUT ? "input" : "output", port.name,
               is_native || !type_is_complex(port.type) ? "" : "pairs of ",
               is_native ? cli_type_names[port.type] : cli_storage_names[port.storage],
               shape_as_text(port.dimensions, port.full_shape).text,
               shape_as_text(port.dimensions, port.full_strides).text);
    }
    printf(FIELD "%s\n", "weights", shape_as_text(convolo_problem_rank(problem) + 2, weights).text);
    printf(FIELD "%s\n", "settings", settings);
    printf(FIELD "%s\n", "algorithm here", convolo_function_algorithm(function));
    printf(FIELD "%d\n", "threads", convolo_function_threads(function));
    printf(FIELD "%zu bytes of packed weights, %zu of workspace\n", "memory", convolo_function_packed_bytes(function),
           convolo_function_workspace_bytes(function));
    return true;
}

static bool describe_function(const char *path) {
    convolo_function *function = NULL;
    bool done = cli_check(convolo_function_load(&function, path, NULL)) && print_function(function);
    convolo_function_release(function);
    return done;
}

/* For a sound whose header does not count them. */
static bool count_frames(source *s) {
    array block;
    if (!array_create(&block, s->type, 2, (int64_t[]){4096, s->channels}, NULL))
        return false;
    s->values = (array){.rank = 2, .shape = {0, s->channels}};
    bool done;
    for (array part = block; (done = source_read(s, &part)) && part.shape[0] > 0; part = block)
        s->values.shape[0] += part.shape[0];
    array_free(&block);
    return done;
}

static void print_samples(const source *s) {
    if (source_is_sound(s))
        printf(FIELD "sound (frames, channels)\n", "format");
    else if (s->channels)
        printf(FIELD "%s image (%sheight, width, channels)\n", "format", format_name(s->format),
               s->values.rank == 4 ? "pages, " : "");
    else
        printf(FIELD "%s\n", "format", format_name(s->format));
    printf(FIELD "%s\n", "shape", shape_as_text(s->values.rank, s->values.shape).text);
    if (s->rate)
        printf(FIELD "%d Hz\n" FIELD "%.3f s\n", "sample rate", s->rate, "duration",
               (double)s->values.shape[0] / s->rate);
    else if (s->format != FORMAT_TEXT && s->format != FORMAT_NAMED)
        printf(FIELD "%s\n", "stored as", sample_code_name(s->code).text);
    printf(FIELD "%s\n", "read as", cli_type_names[s->values.data ? s->values.type : s->type]);
    if (s->metadata.speakers)
        printf(FIELD "%s\n", "speakers", speakers_as_text(s->metadata.speakers).text);
    if (s->metadata.alpha)
        printf(FIELD "%s\n", "alpha", s->metadata.alpha == ALPHA_STRAIGHT ? "straight" : "premultiplied");
    if (s->left_out[0])
        printf(FIELD "%s\n", "not read", s->left_out);
}

static bool describe_file(const char *path, const source_settings *settings) {
    source s;
    bool done = named_kernel_is(path) ? named_kernel_make(&s, path, 2, 2)
                                      : source_open(&s, path, settings) && (s.values.shape[0] >= 0 || count_frames(&s));
    if (!done)
        cli_say("%s", format_error());
    else if (s.format == FORMAT_FUNCTION)
        done = describe_function(path);
    else
        print_samples(&s);
    source_close(&s);
    return done;
}

int cli_info(int argc, char **argv) {
    source_settings settings = {0};
    const cli_flag flags[] = {
        {"hdu", "N|NAME", "the image of a FITS file, instead of its first", cli_text, &settings.hdu}, {0}};
    const cli_syntax syntax = {
        .arguments = "[FILE]",
        .summary = "Describes this build and machine; or, from its header, any file that 'convolo run' reads.",
        .max_arguments = 1,
        .flags = flags,
    };
    int first = cli_parse(argc, argv, &syntax);
    if (first < argc)
        return describe_file(argv[first], &settings) ? CLI_OK : CLI_FAILED;
    describe_machine();
    return CLI_OK;
}

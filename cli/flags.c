/* Table-driven flags over getopt_long. One table gives a command its parser and its --help. */
#include "cli/flags.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 64, FIRST_LONG_CODE = 256, HELP_COLUMN = 30 };

bool cli_read_integer(const char *text, int64_t *value) {
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && !*end && errno == 0;
}

bool cli_read_real(const char *text, double *value) {
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && !isnan(*value);
}

int cli_find_choice(const char *const *choices, const char *text) {
    for (int i = 0; choices[i]; i++)
        if (!strcmp(choices[i], text))
            return i;
    return -1;
}

static void print_choices(FILE *to, const cli_flag *flag) {
    for (int i = 0; flag->choices && flag->choices[i]; i++)
        fprintf(to, "%s %s", i == 0 ? ":" : ",", flag->choices[i]);
    fputc('\n', to);
}

bool cli_refuse(const cli_flag *flag, const char *text, const char *expected) {
    fprintf(stderr, "convolo: --%s is '%s', but must be %s", flag->name, text, expected);
    print_choices(stderr, flag);
    return false;
}

bool cli_switch(const cli_flag *flag, const char *text) {
    (void)text;
    *(bool *)flag->target = true;
    return true;
}

bool cli_text(const cli_flag *flag, const char *text) {
    *(const char **)flag->target = text;
    return *text || cli_fail("--%s is empty", flag->name);
}

bool cli_count(const cli_flag *flag, const char *text) {
    int64_t value;
    if (!cli_read_integer(text, &value) || value < 1 || value > INT_MAX)
        return cli_refuse(flag, text, "a whole number from 1 to 2147483647");
    *(int *)flag->target = (int)value;
    return true;
}

bool cli_seconds(const cli_flag *flag, const char *text) {
    double *value = flag->target;
    return (cli_read_real(text, value) && *value > 0 && isfinite(*value)) ||
           cli_refuse(flag, text, "a number of seconds above 0");
}

bool cli_bytes(const cli_flag *flag, const char *text) {
    static const char *const units[] = {"", "K", "M", "G", "B", "k", "m", "g", "b", "KiB", "MiB", "GiB", NULL};
    char *end;
    double value = strtod(text, &end);
    int unit = cli_find_choice(units, end);
    value = ldexp(value, 10 * (unit % 4));
    if (unit < 0 || !(value >= 1 && value < (double)PTRDIFF_MAX))
        return cli_refuse(flag, text, "a size above 0, such as 4096, 64K, 16M or 2G");
    *(size_t *)flag->target = (size_t)value;
    return true;
}

bool cli_choice(const cli_flag *flag, const char *text) {
    int index = cli_find_choice(flag->choices, text);
    if (index < 0)
        return cli_refuse(flag, text, "one of");
    *(int *)flag->target = index;
    return true;
}

static bool set_int(const cli_flag *flag, const char *text) {
    (void)text;
    *(int *)flag->target = 1;
    return true;
}

const cli_flag *cli_planning_flags(cli_planning *planning, convolo_effort default_effort) {
    static const char *const efforts[] = {"estimate", "measure", "exhaustive", "stored", NULL};
    static const char *const devices[] = {"any", "cpu", "gpu", NULL};
    convolo_options *options = &planning->options;
    *planning = (cli_planning){
        .options = {.struct_size = sizeof *options, .effort = default_effort},
        .flags = {
            {"algorithm", "NAME", "only this algorithm, or all whose names contain NAME", cli_text,
             &options->algorithm},
            {"threads", "N", "at most this many threads", cli_count, &options->threads},
            {"effort", "EFFORT", "how to choose", cli_choice, &options->effort, efforts},
            {"device", "DEVICE", "where to run", cli_choice, &options->device, devices},
            {"direct-only", NULL, "exclude transforms, for bit-exact causality", set_int, &options->direct_only},
            {"workspace-limit", "BYTES", "cap scratch memory, as in 64M", cli_bytes, &options->workspace_limit},
            {"time-limit", "SECONDS", "cap the measuring of each problem", cli_seconds, &options->time_limit},
            {"tuning", "FILE", "look up and keep choices in this file", cli_text, &planning->tuning_path},
        }};
    return planning->flags;
}

static void print_table(const char *title, const cli_flag *table) {
    if (!table)
        return;
    printf("\n%s:\n", title);
    for (const cli_flag *flag = table; flag->name; flag++) {
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s  %s", width < HELP_COLUMN ? HELP_COLUMN - width : 0, "", flag->help);
        print_choices(stdout, flag);
    }
}

static _Noreturn void exit_with_help(const char *command, const cli_syntax *syntax) {
    printf("Usage: convolo %s %s [FLAG...]\n%s\n", command, syntax->arguments, syntax->summary);
    print_table("Flags", syntax->flags);
    print_table("Geometry (one value, or one for each axis with commas between)", syntax->geometry);
    print_table("Planning", syntax->planning);
    exit(CLI_OK);
}

static _Noreturn void exit_with_hint(const char *command) {
    fprintf(stderr, "'convolo %s --help' lists its arguments and flags.\n", command);
    exit(CLI_BAD_USAGE);
}

/* The three tables as one, in getopt_long's form. A process parses one command line. */
static struct {
    int count;
    const cli_flag *flags[MAX_FLAGS];
    bool given[MAX_FLAGS];
    struct option options[MAX_FLAGS + 2];
    char letters[2 * MAX_FLAGS + 2];
} known = {.letters = "h"};

static void add_table(const cli_flag *table) {
    for (const cli_flag *flag = table; flag && flag->name; flag++) {
        assert(known.count < MAX_FLAGS);
        int code = flag->letter ? flag->letter : FIRST_LONG_CODE + known.count;
        known.options[known.count] =
            (struct option){flag->name, flag->value ? required_argument : no_argument, NULL, code};
        known.flags[known.count++] = flag;
        if (flag->letter)
            snprintf(strchr(known.letters, '\0'), 3, "%c%s", flag->letter, flag->value ? ":" : "");
    }
}

static bool take_flag(int code) {
    for (int i = 0; i < known.count; i++)
        if (known.options[i].val == code) {
            known.given[i] = true;
            return known.flags[i]->parse(known.flags[i], optarg);
        }
    return false; /* getopt_long has said why */
}

const cli_flag *cli_first_given(const cli_flag *table) {
    for (const cli_flag *flag = table; flag->name; flag++)
        for (int i = 0; i < known.count; i++)
            if (known.flags[i] == flag && known.given[i])
                return flag;
    return NULL;
}

int cli_parse(int argc, char **argv, const cli_syntax *syntax) {
    add_table(syntax->flags);
    add_table(syntax->geometry);
    add_table(syntax->planning);
    known.options[known.count] = (struct option){"help", no_argument, NULL, 'h'};

    char *command = argv[0];
    argv[0] = "convolo"; /* getopt_long's messages start with it */
    for (int code; (code = getopt_long(argc, argv, known.letters, known.options, NULL)) != -1;) {
        if (code == 'h')
            exit_with_help(command, syntax);
        if (!take_flag(code))
            exit_with_hint(command);
    }
    argv[0] = command;

    if (argc - optind < syntax->min_arguments)
        cli_say("%s needs %s", command, syntax->arguments);
    else if (argc - optind > syntax->max_arguments)
        cli_say("%s does not expect the argument '%s'", command, argv[optind + syntax->max_arguments]);
    else
        return optind;
    exit_with_hint(command);
}

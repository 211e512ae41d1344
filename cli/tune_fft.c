/* convolo tune --fft: compares every way to compute one transform, and stores the winner. */
#include "cli/tune_fft.h"

#include "cli/geometry.h"
#include "cli/report.h"
#include "cli/tuning_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct iodims {
    int rank;
    convolo_iodim dim[CONVOLO_FFT_MAX_RANK];
} iodims;

typedef struct job {
    iodims dims, batch;
    convolo_fft_kind kind;
    convolo_type type;
    bool in_place, split, destroy_input, orthogonal, json, no_save;
    cli_planning planning;
} job;

static const char *const kind_names[] = {"forward", "backward", "r2c",  "c2r",  "dct1", "dct2", "dct3", "dct4",
                                         "dst1",    "dst2",     "dst3", "dst4", "r2hc", "hc2r", "dht",  NULL};
static const char *const memory_names[] = {"host", "gpu", NULL};

/* ---- Arguments ---- */

/* Reads a number and the separator after it, which must be `end` or, if `last`, the end of the text. */
static bool read_field(const char **text, int64_t *value, char end, bool last) {
    char *stop = NULL;
    errno = 0;
    *value = strtoll(*text, &stop, 10);
    if (errno != 0 || stop == *text || (*stop != end && !(last && *stop == '\0')))
        return false;
    *text = stop + (*stop != '\0');
    return true;
}

static bool add_iodims(iodims *list, const char *text) {
    const char *rest = text;
    do {
        if (list->rank == CONVOLO_FFT_MAX_RANK)
            return cli_fail("there are more than %d iodims in one list", CONVOLO_FFT_MAX_RANK);
        convolo_iodim *dim = &list->dim[list->rank++];
        if (!read_field(&rest, &dim->n, ':', false) || !read_field(&rest, &dim->is, ':', false) ||
            !read_field(&rest, &dim->os, ',', true))
            return cli_fail("'%s' is not a list of iodims: each is a length and two strides, as in 64:1:1,8:64:64",
                            text);
    } while (*rest);
    return true;
}

static bool parse_iodims(const cli_flag *flag, const char *text) { return add_iodims(flag->target, text); }

static bool parse(job *j, int argc, char **argv) {
    bool fft = false;
    const cli_flag flags[] = {
        {"fft", NULL, "tune a transform over the iodims given as arguments", cli_switch, &fft},
        {"batch", "N:IS:OS,...", "the iodims of the batch", parse_iodims, &j->batch},
        {"kind", "KIND", "the direction, or a real transform", cli_choice, &j->kind, kind_names},
        {"type", "TYPE", "the precision", cli_choice, &j->type, cli_type_names},
        {"in-place", NULL, "the output replaces the input", cli_switch, &j->in_place},
        {"split", NULL, "complex arrays are two real ones", cli_switch, &j->split},
        {"destroy-input", NULL, "the input may be overwritten", cli_switch, &j->destroy_input},
        {"orthogonal", NULL, "weigh the ends of a DCT or DST", cli_switch, &j->orthogonal},
        {"memory", "WHERE", "where the arrays are", cli_choice, &j->planning.options.memory, memory_names},
        {"json", NULL, "print one JSON document instead of text", cli_switch, &j->json},
        {"no-save", NULL, "leave the tuning file as it is", cli_switch, &j->no_save},
        {0}};
    cli_syntax syntax = {.arguments = "--fft N:IS:OS...",
                         .summary = "Compares every algorithm for a transform, and stores the winner. Each iodim is a "
                                    "length, an input stride and an output stride, in elements.",
                         .min_arguments = 1,
                         .max_arguments = CONVOLO_FFT_MAX_RANK,
                         .flags = flags,
                         .planning = cli_planning_flags(&j->planning, CONVOLO_MEASURE)};
    for (int i = cli_parse(argc, argv, &syntax); i < argc; i++)
        if (!add_iodims(&j->dims, argv[i]))
            return false;
    return true;
}

/* ---- Output ---- */

static void print_iodims(const char *label, const iodims *list) {
    for (int d = 0; d < list->rank; d++)
        printf("%s%" PRId64 ":%" PRId64 ":%" PRId64, d == 0 ? label : ",", list->dim[d].n, list->dim[d].is,
               list->dim[d].os);
}

static void print_text(const job *j, const convolo_fft *fft) {
    printf("%s %s%s", kind_names[j->kind], cli_type_names[j->type], j->in_place ? " in place" : "");
    print_iodims(" ", &j->dims);
    print_iodims(" batch ", &j->batch);
    printf("\n    %-16s %7s %9s %9s %9s %8s\n", "algorithm", "threads", "time", "predicted", "workspace", "error");
    const convolo_candidate *c = NULL;
    for (int i = 0; (c = convolo_fft_candidate(fft, i)); i++) {
        char error[16] = "-";
        if (c->error >= 0)
            (void)snprintf(error, sizeof error, "%.1e", c->error);
        printf("  %c %-16s ", c->verdict == CONVOLO_VERDICT_CHOSEN ? '*' : ' ', c->algorithm);
        if (c->verdict == CONVOLO_VERDICT_DECLINED)
            printf("declined: %s\n", c->reason);
        else
            printf("%7d %9s %9s %9s %8s%s%s\n", c->threads, c->seconds > 0 ? cli_format_seconds(c->seconds).text : "-",
                   cli_format_seconds(c->predicted_seconds).text, cli_format_bytes(c->workspace_bytes).text, error,
                   c->reason[0] ? "  " : "", c->reason);
    }
}

static json_t *iodims_json(const iodims *list) {
    json_t *array = json_array();
    for (const convolo_iodim *dim = list->dim; dim < list->dim + list->rank; dim++)
        json_array_append_new(array,
                              json_pack("[I, I, I]", (json_int_t)dim->n, (json_int_t)dim->is, (json_int_t)dim->os));
    return array;
}

static bool print_json(const job *j, const convolo_fft *fft) {
    json_t *candidates = json_array();
    const convolo_candidate *c = NULL;
    for (int i = 0; (c = convolo_fft_candidate(fft, i)); i++)
        json_array_append_new(candidates, json_pack("{s:s, s:s, s:s, s:i, s:o?, s:o?, s:o?, s:I}", "algorithm",
                                                    c->algorithm, "verdict", cli_verdict_names[c->verdict], "reason",
                                                    c->reason, "threads", c->threads, "seconds",
                                                    c->seconds > 0 ? json_real(c->seconds) : NULL, "predicted_seconds",
                                                    c->predicted_seconds > 0 ? json_real(c->predicted_seconds) : NULL,
                                                    "error", c->error >= 0 ? json_real(c->error) : NULL,
                                                    "workspace_bytes", (json_int_t)c->workspace_bytes));
    return cli_print_json(json_pack("{s:s, s:s, s:b, s:o, s:o, s:s, s:o}", "kind", kind_names[j->kind], "type",
                                    cli_type_names[j->type], "in_place", j->in_place, "dims", iodims_json(&j->dims),
                                    "batch", iodims_json(&j->batch), "algorithm", convolo_fft_algorithm(fft),
                                    "candidates", candidates));
}

/* ---- The command ---- */

/* An empty tuning gets everything measured, and saving merges it into the file. */
static bool plan(job *j, bool measures, convolo_fft **fft) {
    convolo_options *options = &j->planning.options;
    if (measures) {
        cli_tuning_close(&j->planning);
        if (!cli_check(convolo_tuning_create(&options->tuning)))
            return false;
    }
    unsigned flags = (j->in_place ? CONVOLO_FFT_IN_PLACE : 0) | (j->split ? CONVOLO_FFT_SPLIT : 0) |
                     (j->destroy_input ? CONVOLO_FFT_DESTROY_INPUT : 0) | (j->orthogonal ? CONVOLO_FFT_ORTHOGONAL : 0);
    return cli_check(convolo_fft_create(fft, j->kind, j->type, j->dims.rank, j->dims.dim, j->batch.rank, j->batch.dim,
                                        flags, options));
}

static bool compare(job *j) {
    convolo_options *options = &j->planning.options;
    const bool measures = options->effort == CONVOLO_MEASURE || options->effort == CONVOLO_EXHAUSTIVE;
    const bool saves = measures && !j->no_save;
    if (!cli_tuning_open(&j->planning, options->effort == CONVOLO_STORED_ONLY))
        return false;
    cli_cancel_on_interrupt(options);
    convolo_fft *fft = NULL;
    bool disturbed = true;
    for (int tries = 0; disturbed && tries < (saves ? CLI_TRIES_WHEN_BUSY : 1); tries++) {
        convolo_fft_destroy(fft);
        if (!plan(j, measures, &fft))
            return false;
        disturbed = convolo_fft_candidate(fft, 0)->disturbed;
    }
    bool printed = j->json ? print_json(j, fft) : (print_text(j, fft), true);
    convolo_fft_destroy(fft);
    if (disturbed && saves)
        cli_say(CLI_WAS_BUSY);
    return printed && (!saves || cli_tuning_save(&j->planning));
}

int cli_tune_fft(int argc, char **argv) {
    job j = {0};
    if (!parse(&j, argc, argv))
        return CLI_BAD_USAGE;
    bool good = compare(&j);
    cli_tuning_close(&j.planning);
    return cli_interrupted() ? CLI_INTERRUPTED : good ? CLI_OK : CLI_FAILED;
}

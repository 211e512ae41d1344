/* Outcomes as JSON and as CSV. */
#include "cli/report.h"

#include "formats/output.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

static json_t *number_or_null(bool known, double value) { return known ? json_real(value) : json_null(); }

static json_t *candidate_json(const convolo_candidate *c, cli_detail detail) {
    json_t *json = json_pack("{s:s, s:s, s:s}", "algorithm", c->algorithm, "verdict", cli_verdict_names[c->verdict],
                             "reason", c->reason);
    if (c->verdict == CONVOLO_VERDICT_DECLINED)
        return json;
    json_object_update_new(
        json, json_pack("{s:s, s:i, s:i, s:o, s:o, s:o, s:f, s:o, s:I, s:I}", "parameters", c->parameters, "threads",
                        c->threads, "samples", c->samples, "seconds", number_or_null(c->seconds > 0, c->seconds),
                        "spread", number_or_null(c->samples > 1, c->spread), "pack_seconds",
                        number_or_null(c->samples > 0, c->pack_seconds), "predicted_seconds", c->predicted_seconds,
                        "error", number_or_null(c->error >= 0, c->error), "workspace_bytes",
                        (json_int_t)c->workspace_bytes, "packed_bytes", (json_int_t)c->packed_bytes));
    if (detail == CLI_DETAIL_FEATURES) {
        json_t *features = json_array();
        for (int i = 0; i < c->feature_count; i++)
            json_array_append_new(features, json_real(c->features[i]));
        json_object_set_new(json, "features", features);
    }
    return json;
}

static json_t *decision_json(const convolo_report *report, int d, cli_detail detail) {
    const convolo_decision *decision = convolo_report_decision(report, d);
    json_t *candidates = json_array();
    for (int i = 0; i < decision->candidate_count; i++) {
        const convolo_candidate *c = convolo_report_candidate(report, d, i);
        if (i == 0 || c->samples > 0 || detail >= CLI_DETAIL_ALL)
            json_array_append_new(candidates, candidate_json(c, detail));
    }
    return json_pack("{s:s, s:s, s:o?, s:f, s:o}", "problem", decision->problem, "source",
                     cli_source_names[decision->source], "miss", decision->miss[0] ? json_string(decision->miss) : NULL,
                     "choosing_seconds", decision->seconds, "candidates", candidates);
}

static json_t *outcome_json(const cli_outcome *outcome, cli_detail detail) {
    const convolo_candidate *chosen = outcome->chosen;
    json_t *json = json_pack("{s:s, s:s, s:s}", "name", outcome->row->name, "class", outcome->row->class_name, "status",
                             outcome->status);
    if (!outcome->report)
        json_object_set_new(json, "error", json_string(outcome->error));
    if (chosen)
        json_object_update_new(json, json_pack("{s:s, s:s, s:i, s:f, s:f}", "algorithm", chosen->algorithm,
                                               "parameters", chosen->parameters, "threads", chosen->threads, "seconds",
                                               outcome->seconds, "gflops", outcome->gflops));
    json_t *decisions = json_array();
    for (int d = 0; convolo_report_decision(outcome->report, d); d++)
        json_array_append_new(decisions, decision_json(outcome->report, d, detail));
    json_object_set_new(json, "decisions", decisions);
    return json;
}

json_t *cli_outcomes_json(const cli_outcomes *outcomes, cli_detail detail) {
    json_t *rows = json_array();
    for (int i = 0; i < outcomes->count; i++)
        json_array_append_new(rows, outcome_json(&outcomes->rows[i], detail));
    return json_pack("{s:s, s:o?, s:s, s:b, s:o}", "version", convolo_version(), "processor",
                     json_string(convolo_processor_name()), "instruction_set", convolo_instruction_set(), "interrupted",
                     outcomes->interrupted, "rows", rows);
}

bool cli_print_json(json_t *document) {
    bool printed = document && json_dumpf(document, stdout, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0;
    json_decref(document);
    return (printed && putchar('\n') != EOF) || cli_fail("cannot print the JSON document");
}

/* A spreadsheet would run a cell that starts like a formula, quoted or not; after an apostrophe it is text. */
static bool write_text_cell(FILE *to, const char *text) {
    char *guarded = NULL;
    if (asprintf(&guarded, "%s%s", text[0] && strchr("=+-@\t\r", text[0]) ? "'" : "", text) < 0)
        return false;
    bool written = csv_fwrite(to, guarded, strlen(guarded)) == 0 && fputc(',', to) != EOF;
    free(guarded);
    return written;
}

bool cli_write_csv(const char *path, const cli_outcomes *outcomes) {
    output_file file;
    if (!output_open(&file, path))
        return cli_fail("%s", format_error());
    fputs("name,class,status,algorithm,parameters,threads,seconds,gflops\n", file.stream);
    for (const cli_outcome *o = outcomes->rows; o < outcomes->rows + outcomes->count; o++) {
        const convolo_candidate *chosen = o->chosen;
        const char *texts[] = {o->row->name, o->row->class_name, o->status, chosen ? chosen->algorithm : "",
                               chosen ? chosen->parameters : ""};
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
            if (!write_text_cell(file.stream, texts[i])) {
                output_discard(&file);
                return cli_fail("cannot write %s: %m", path);
            }
        if (chosen)
            fprintf(file.stream, "%d,%.4g,%.4g\n", chosen->threads, o->seconds, o->gflops);
        else
            fputs(",,\n", file.stream);
    }
    return output_commit(&file) || cli_fail("%s", format_error());
}

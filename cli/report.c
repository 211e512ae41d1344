/* Sums up a row's report, and prints it as text. */
#include "cli/report.h"

#include <ctype.h>
#include <string.h>

#define WIDEST_NAME 40

const char *const cli_verdict_names[] = {"chosen", "slower", "not timed", "failed", "declined"};
const char *const cli_source_names[] = {"estimated", "measured", "stored"};

/* Of the plain sum, or of a pass for each factor, whatever the algorithm really does. */
static double count_flops(const convolo_problem *problem) {
    int64_t positions[CONVOLO_MAX_FORWARD_RANK + 2], weights[CONVOLO_MAX_FORWARD_RANK + 2];
    bool transposed = convolo_problem_operation(problem) == CONVOLO_TRANSPOSED;
    if (convolo_problem_shape(problem, transposed ? CONVOLO_ARRAY_X : CONVOLO_ARRAY_Y, positions, NULL) != CONVOLO_OK ||
        convolo_problem_shape(problem, CONVOLO_ARRAY_W, weights, NULL) != CONVOLO_OK)
        return 0;
    convolo_type type = convolo_problem_type(problem);
    double flops = type == CONVOLO_C64 || type == CONVOLO_C128 ? 8 : 2;
    for (int i = 0; i < convolo_problem_rank(problem) + 2; i++)
        flops *= (double)weights[i] * (i == 1 ? 1 : (double)positions[i]);
    return flops;
}

static double best_known_seconds(const convolo_candidate *c) {
    return c->seconds > 0 ? c->seconds : c->predicted_seconds;
}

convolo_status cli_outcome_create(cli_outcome *outcome, const workload *row, unsigned flags) {
    *outcome = (cli_outcome){.row = row, .status = "failed"};
    convolo_status status = convolo_report_create(&outcome->report, row->problem, &row->options, flags);
    if (status != CONVOLO_OK) {
        (void)snprintf(outcome->error, sizeof outcome->error, "%s", convolo_last_error());
        return status;
    }
    convolo_source source = CONVOLO_SOURCE_ESTIMATED;
    const convolo_decision *decision = NULL;
    for (int d = 0; (decision = convolo_report_decision(outcome->report, d)); d++) {
        const convolo_candidate *chosen = convolo_report_candidate(outcome->report, d, 0);
        outcome->disturbed |= chosen->disturbed;
        outcome->seconds += best_known_seconds(chosen);
        if (source != CONVOLO_SOURCE_MEASURED && decision->source != CONVOLO_SOURCE_ESTIMATED)
            source = decision->source;
        if (!outcome->chosen || best_known_seconds(chosen) > best_known_seconds(outcome->chosen))
            outcome->chosen = chosen;
    }
    outcome->status = cli_source_names[source];
    outcome->gflops = outcome->seconds > 0 ? 1e-9 * count_flops(row->problem) / outcome->seconds : 0;
    return CONVOLO_OK;
}

bool cli_leads_its_algorithm(const convolo_report *report, int decision, int index) {
    const convolo_candidate *candidate = convolo_report_candidate(report, decision, index);
    for (int i = 0; i < index; i++)
        if (strcmp(convolo_report_candidate(report, decision, i)->algorithm, candidate->algorithm) == 0)
            return false;
    return candidate->verdict <= CONVOLO_VERDICT_SLOWER && candidate->seconds > 0;
}

static cli_words format_scaled(double value, double step, const char *const units[4]) {
    cli_words words;
    int unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= step;
    (void)snprintf(words.text, sizeof words.text, value < 999.5 ? "%.3g %s" : "%.0f %s", value, units[unit]);
    return words;
}

cli_words cli_format_seconds(double seconds) {
    return format_scaled(seconds * 1e9, 1000, (const char *const[]){"ns", "us", "ms", "s"});
}

cli_words cli_format_bytes(size_t bytes) {
    return format_scaled((double)bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB"});
}

static int count_characters(const char *text) {
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

void cli_print_name(FILE *to, const char *name, int width) {
    int padding = width - count_characters(name);
    for (; *name; name++)
        fputc(iscntrl((unsigned char)*name) ? '?' : *name, to);
    fprintf(to, "%*s", padding > 0 ? padding : 0, "");
}

int cli_name_width(const workloads *table) {
    int width = 0;
    for (int i = 0; i < table->count; i++) {
        int length = count_characters(table->rows[i].name);
        width = length > width && length <= WIDEST_NAME ? length : width;
    }
    return width;
}

static void print_candidate(const convolo_candidate *c) {
    char spread[16] = "-", error[16] = "-";
    if (c->samples > 1)
        (void)snprintf(spread, sizeof spread, "%.1f%%", 100 * c->spread);
    if (c->error >= 0)
        (void)snprintf(error, sizeof error, "%.1e", c->error);
    printf("  %c %-24s %7d %9s %7s %9s %9s %9s %8s  %s", c->verdict == CONVOLO_VERDICT_CHOSEN ? '*' : ' ', c->algorithm,
           c->threads, c->seconds > 0 ? cli_format_seconds(c->seconds).text : "-", spread,
           cli_format_seconds(c->predicted_seconds).text, cli_format_bytes(c->workspace_bytes).text,
           cli_format_bytes(c->packed_bytes).text, error, c->parameters);
    if (c->reason[0])
        printf("%s(%s)", c->parameters[0] ? " " : "", c->reason);
    putchar('\n');
}

static void print_decision(const convolo_report *report, int d, cli_detail detail) {
    const convolo_decision *decision = convolo_report_decision(report, d);
    if (detail < CLI_DETAIL_ALL && decision->source != CONVOLO_SOURCE_MEASURED)
        return;
    if (detail >= CLI_DETAIL_ALL)
        printf("  %s\n  %s in %s%s%s\n", decision->problem, cli_source_names[decision->source],
               cli_format_seconds(decision->seconds).text, decision->miss[0] ? "; " : "", decision->miss);
    printf("    %-24s %7s %9s %7s %9s %9s %9s %8s  %s\n", "algorithm", "threads", "time", "spread", "predicted",
           "workspace", "packed", "error", "parameters");
    for (int i = 0; i < decision->candidate_count; i++) {
        const convolo_candidate *c = convolo_report_candidate(report, d, i);
        if (c->verdict == CONVOLO_VERDICT_DECLINED && detail >= CLI_DETAIL_ALL)
            printf("    %-24s declined: %s\n", c->algorithm, c->reason);
        else if (detail >= CLI_DETAIL_ALL || c->verdict == CONVOLO_VERDICT_FAILED ||
                 cli_leads_its_algorithm(report, d, i))
            print_candidate(c);
    }
    putchar('\n');
}

void cli_print_outcome(const cli_outcome *outcome, int name_width, cli_detail detail) {
    const convolo_candidate *chosen = outcome->chosen;
    cli_print_name(stdout, outcome->row->name, name_width);
    if (chosen)
        printf("  %-9s %9s %8.1f GFLOP/s  %s on %d thread%s\n", outcome->status,
               cli_format_seconds(outcome->seconds).text, outcome->gflops, chosen->algorithm, chosen->threads,
               chosen->threads == 1 ? "" : "s");
    else
        printf("  %s\n", outcome->report ? "nothing to compute" : "failed");
    for (int d = 0; detail > CLI_DETAIL_WINNER && convolo_report_decision(outcome->report, d); d++)
        print_decision(outcome->report, d, detail);
    (void)fflush(stdout);
}

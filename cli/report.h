/* What tune and explain found for each row, and the forms in which they show it. */
#ifndef CVL_CLI_REPORT_H
#define CVL_CLI_REPORT_H

#include "cli/messages.h"
#include "formats/workloads.h"

#include <jansson.h>
#include <stdio.h>

typedef struct cli_outcome {
    const workload *row;
    convolo_report *report; /* NULL if the row failed */
    char error[600];

    /* Over all of the report's decisions. */
    const char *status;              /* "measured", "stored", "estimated" or "failed" */
    const convolo_candidate *chosen; /* of the longest decision; NULL if there is none */
    bool disturbed;                  /* some decision was measured on busy cores */
    double seconds, gflops;          /* predicted, where nothing was measured */
} cli_outcome;

typedef enum cli_detail {
    CLI_DETAIL_WINNER,
    CLI_DETAIL_ALGORITHMS, /* the best candidate of each that was timed */
    CLI_DETAIL_ALL,
    CLI_DETAIL_FEATURES
} cli_detail;

typedef struct cli_outcomes {
    cli_outcome *rows;
    int count;
    bool interrupted;
} cli_outcomes;

/* Plans the row with these CONVOLO_REPORT flags. */
convolo_status cli_outcome_create(cli_outcome *outcome, const workload *row, unsigned flags);
/* Whether the candidate was timed, and is the fastest of its algorithm. */
bool cli_leads_its_algorithm(const convolo_report *report, int decision, int index);

typedef struct cli_words {
    char text[32];
} cli_words;
cli_words cli_format_seconds(double seconds); /* "1.25 ms" */
cli_words cli_format_bytes(size_t bytes);
extern const char *const cli_verdict_names[], *const cli_source_names[];

/* Prints a name with '?' for control characters, and pads it to `width` columns. */
void cli_print_name(FILE *to, const char *name, int width);
int cli_name_width(const workloads *table);
void cli_print_outcome(const cli_outcome *outcome, int name_width, cli_detail detail);

/* Prints the document on the standard output, and releases it. */
bool cli_print_json(json_t *document);
json_t *cli_outcomes_json(const cli_outcomes *outcomes, cli_detail detail);
bool cli_write_csv(const char *path, const cli_outcomes *outcomes);

#endif

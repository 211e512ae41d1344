/* convolo tune and convolo explain: both plan each problem in turn, and differ in what they keep and show. */
#include "cli/clashes.h"
#include "cli/commands.h"
#include "cli/problems.h"
#include "cli/report.h"
#include "cli/report_page.h"
#include "cli/tune_fft.h"
#include "cli/tune_rates.h"
#include "cli/tuning_file.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct job {
    cli_problems problems;
    bool json, saves;
    const char *page_path, *csv_path;
    unsigned report_flags;
    cli_detail detail;
} job;

static void clear_progress(void) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static void show_progress(int done, int count, const char *name) {
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "[%d/%d] ", done + 1, count);
    cli_print_name(stderr, name, 0);
}

/* One measurement serves functions and plans, except that under a workspace limit their parts' keys may differ. */
static convolo_status tune_for_plans(const workload *row, bool *measured) {
    cli_outcome outcome;
    convolo_status status = cli_outcome_create(&outcome, row, CONVOLO_REPORT_PLAN);
    *measured |= strcmp(outcome.status, cli_source_names[CONVOLO_SOURCE_MEASURED]) == 0;
    convolo_report_destroy(outcome.report);
    return status;
}

static convolo_status plan_row(const job *j, const workload *row, cli_outcome *outcome) {
    convolo_status status = cli_outcome_create(outcome, row, j->report_flags);
    for (int tries = 1; status == CONVOLO_OK && j->saves && outcome->disturbed && tries < CLI_TRIES_WHEN_BUSY;
         tries++) {
        convolo_report_destroy(outcome->report);
        status = cli_outcome_create(outcome, row, CONVOLO_REPORT_FRESH);
    }
    return status;
}

/* A row that fails does not stop the others, but a file that cannot be saved does. */
static bool run_rows(const job *j, cli_outcomes *outcomes) {
    const workloads *table = &j->problems.table;
    int name_width = cli_name_width(table);
    bool all_good = true;
    for (int i = 0; i < table->count && !cli_interrupted(); i++) {
        const workload *row = &table->rows[i];
        cli_outcome *outcome = &outcomes->rows[outcomes->count];
        show_progress(i, table->count, row->name);
        convolo_status status = plan_row(j, row, outcome);
        bool measured = strcmp(outcome->status, cli_source_names[CONVOLO_SOURCE_MEASURED]) == 0;
        if (status == CONVOLO_OK && j->saves)
            status = tune_for_plans(row, &measured);
        clear_progress();
        outcomes->count += status != CONVOLO_CANCELLED || outcome->report;
        if (status != CONVOLO_OK && status != CONVOLO_CANCELLED)
            all_good = cli_fail("%s: %s", row->name, convolo_last_error());
        else if (outcome->disturbed && j->saves)
            cli_say("%s: " CLI_WAS_BUSY, row->name);
        if (measured && j->saves && !cli_tuning_save(&j->problems.planning))
            return false;
        if (!j->json && outcomes->count > i)
            cli_print_outcome(outcome, name_width, j->detail);
    }
    return all_good;
}

static bool write_results(const job *j, const cli_outcomes *outcomes) {
    bool good = !j->json || cli_print_json(cli_outcomes_json(outcomes, j->detail));
    if (j->csv_path)
        good &= cli_write_csv(j->csv_path, outcomes);
    if (j->page_path) {
        if (isatty(STDERR_FILENO))
            fputs("measuring the crossover for the report\r", stderr);
        good &= cli_write_page(j->page_path, outcomes, &j->problems.planning.options);
        clear_progress();
    }
    return good;
}

static bool files_are_distinct(const job *j, const char *table_path) {
    const cli_file files[] = {
        {"the table", table_path},
        {"the tuning file", cli_tuning_path(&j->problems.planning), .is_output = j->saves},
        {"--csv", j->csv_path, .is_output = true},
        {"--report", j->page_path, .is_output = true},
        {0},
    };
    return cli_files_are_distinct(files);
}

static int run_job(job *j, const char *table_path) {
    cli_planning *planning = &j->problems.planning;
    if (!files_are_distinct(j, table_path))
        return CLI_BAD_USAGE;
    cli_cancel_on_interrupt(&planning->options);
    bool needs_file = j->saves || planning->tuning_path; /* Otherwise a damaged default file is only a miss. */
    bool good = (!needs_file || cli_tuning_open(planning, !j->saves)) && cli_problems_load(&j->problems, table_path);
    cli_outcomes outcomes = {.rows = good ? calloc((size_t)j->problems.table.count, sizeof *outcomes.rows) : NULL};
    good = good && (outcomes.rows || cli_fail("out of memory"));
    if (good) {
        good = run_rows(j, &outcomes);
        outcomes.interrupted = cli_interrupted();
        good &= write_results(j, &outcomes);
    }
    if (outcomes.interrupted)
        cli_say("interrupted after %d of %d problems", outcomes.count, j->problems.table.count);
    if (good && j->saves && !j->json && outcomes.count > 0 && access(cli_tuning_path(planning), F_OK) == 0)
        printf("The choices are in %s\n", cli_tuning_path(planning));
    for (int i = 0; i < outcomes.count; i++)
        convolo_report_destroy(outcomes.rows[i].report);
    free(outcomes.rows);
    cli_problems_free(&j->problems);
    return cli_interrupted() ? CLI_INTERRUPTED : good ? CLI_OK : CLI_FAILED;
}

#define OUTPUT_FLAGS(j)                                                                         \
    {"json", NULL, "print one JSON document instead of text", cli_switch, &(j).json},           \
        {"csv", "FILE", "write each problem's winner to this file", cli_text, &(j).csv_path}, { \
        "report", "FILE", "write an HTML page with charts", cli_text, &(j).page_path            \
    }

/* Only an abbreviation gets here, when the other flags have been read as a convolution's. */
static bool refuse_abbreviation(const cli_flag *flag, const char *text) {
    (void)text;
    return cli_fail("--%s must be written in full", flag->name);
}

static bool asks_for(const char *flag, int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], flag) == 0)
            return true;
    return false;
}

int cli_tune(int argc, char **argv) {
    if (asks_for("--fft", argc, argv))
        return cli_tune_fft(argc, argv);
    if (asks_for("--calibrate", argc, argv))
        return cli_tune_rates(argc, argv);
    job j = {0};
    bool force = false, no_save = false, verbose = false;
    const cli_flag flags[] = {
        OUTPUT_FLAGS(j),
        {"force", NULL, "measure what is stored too", cli_switch, &force},
        {"no-save", NULL, "leave the tuning file as it is", cli_switch, &no_save},
        {"verbose", NULL, "show each algorithm's time for a table too", cli_switch, &verbose},
        {"fft", NULL, "tune a transform instead; see --fft --help", refuse_abbreviation},
        {"calibrate", NULL, "measure the machine's rates instead; see --calibrate --help", refuse_abbreviation},
        {0}};
    const char *path = cli_problems_parse(&j.problems, argc, argv,
                                          "Measures the problems of a table, one problem, or a built-in set, and "
                                          "stores the winners.",
                                          flags, CONVOLO_MEASURE);
    convolo_effort effort = j.problems.planning.options.effort;
    j.saves = !no_save && (effort == CONVOLO_MEASURE || effort == CONVOLO_EXHAUSTIVE);
    j.report_flags = force ? CONVOLO_REPORT_FRESH : 0;
    j.detail = verbose || !path ? CLI_DETAIL_ALGORITHMS : CLI_DETAIL_WINNER;
    if (j.saves && !cli_tuning_path(&j.problems.planning)) {
        cli_say("there is no home folder for the tuning file: give --tuning FILE");
        return CLI_BAD_USAGE;
    }
    return run_job(&j, path);
}

int cli_explain(int argc, char **argv) {
    job j = {0};
    bool plan = false, features = false;
    const cli_flag flags[] = {OUTPUT_FLAGS(j),
                              {"plan", NULL, "count packing the weights in every call", cli_switch, &plan},
                              {"features", NULL, "add the cost model's inputs to --json", cli_switch, &features},
                              {0}};
    const char *path = cli_problems_parse(&j.problems, argc, argv,
                                          "Shows every candidate for each problem, and why one is chosen. It stores "
                                          "nothing.",
                                          flags, CONVOLO_MEASURE);
    convolo_effort effort = j.problems.planning.options.effort;
    bool measures = effort == CONVOLO_MEASURE || effort == CONVOLO_EXHAUSTIVE;
    j.report_flags = (measures ? CONVOLO_REPORT_FRESH : 0) | (plan ? CONVOLO_REPORT_PLAN : 0);
    j.detail = features ? CLI_DETAIL_FEATURES : CLI_DETAIL_ALL;
    return run_job(&j, path);
}

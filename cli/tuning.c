/* convolo tuning: list, merge, prune and check. */
#include "cli/commands.h"
#include "cli/problems.h"
#include "cli/report.h"
#include "cli/tuning_file.h"

#include <limits.h>
#include <string.h>
#include <time.h>

enum { CHECK_COVERED = 0, CHECK_NOT_COVERED = 1, CHECK_FAILED = 2 };

/* The argument, else --tuning, else the default file; or NULL, after saying so. */
static const char *parse_file(int argc, char **argv, const char *summary, cli_flag own) {
    const char *path = NULL;
    const cli_flag flags[] = {own, {"tuning", "FILE", "another way to name the file", cli_text, &path}, {0}};
    int first = cli_parse(argc, argv, &(cli_syntax){"[FILE]", summary, 0, 1, flags});
    if (first < argc && path) {
        cli_say("name the file once: as an argument, or with --tuning");
        return NULL;
    }
    path = first < argc ? argv[first] : path ? path : convolo_tuning_default_path();
    if (!path)
        cli_say("there is no home folder, so name a tuning file");
    return path;
}

/* ---- list ---- */

static const char *effort_name(const convolo_tuning_entry *e) {
    return e->effort == CONVOLO_EXHAUSTIVE ? "exhaustive" : "measure";
}

static cli_words format_date(int64_t seconds) {
    cli_words words = {""};
    struct tm date;
    if (gmtime_r(&(time_t){seconds}, &date))
        (void)strftime(words.text, sizeof words.text, "%Y-%m-%dT%H:%M:%SZ", &date);
    return words;
}

static void print_entry(void *count, const convolo_tuning_entry *e) {
    ++*(int *)count;
    printf("%s\n  %s\n  %s%s; %s on %s%s\n", e->problem, e->constraints, e->machine,
           e->flags & CONVOLO_ENTRY_FOREIGN ? " (another machine)" : "", effort_name(e),
           format_date(e->measured_at).text, e->flags & CONVOLO_ENTRY_STALE ? " (stale)" : "");
    printf("  function: %s, %s; plan: %s, %s\n", e->function_algorithm, cli_format_seconds(e->function_seconds).text,
           e->plan_algorithm, cli_format_seconds(e->plan_seconds).text);
}

static void add_entry(void *entries, const convolo_tuning_entry *e) {
    json_array_append_new(entries,
                          json_pack("{s:s, s:s, s:s, s:s, s:s, s:b, s:b, s:{s:s, s:f}, s:{s:s, s:f}}", "problem",
                                    e->problem, "constraints", e->constraints, "machine", e->machine, "effort",
                                    effort_name(e), "measured_at", format_date(e->measured_at).text, "stale",
                                    e->flags & CONVOLO_ENTRY_STALE, "other_machine", e->flags & CONVOLO_ENTRY_FOREIGN,
                                    "function", "algorithm", e->function_algorithm, "seconds", e->function_seconds,
                                    "plan", "algorithm", e->plan_algorithm, "seconds", e->plan_seconds));
}

static int list_entries(int argc, char **argv) {
    bool json = false;
    const char *path = parse_file(argc, argv, "Shows a tuning file's entries.",
                                  (cli_flag){"json", NULL, "print one JSON document", cli_switch, &json});
    convolo_tuning *tuning = NULL;
    bool good = path && cli_check(convolo_tuning_create(&tuning)) && cli_check(convolo_tuning_load(tuning, path));
    if (good && json) {
        json_t *entries = json_array();
        good = cli_check(convolo_tuning_list(tuning, add_entry, entries)) &&
               cli_print_json(json_pack("{s:O}", "entries", entries));
        json_decref(entries);
    } else if (good) {
        int count = 0;
        good = cli_check(convolo_tuning_list(tuning, print_entry, &count));
        printf("%d %s in %s\n", count, count == 1 ? "entry" : "entries", path);
    }
    convolo_tuning_destroy(tuning);
    return good ? CLI_OK : CLI_FAILED;
}

/* ---- merge and prune ---- */

static int merge_files(int argc, char **argv) {
    const char *target = NULL;
    const cli_flag flags[] = {{"output", "FILE", "the file to add to, which may be new", cli_text, &target, NULL, 'o'},
                              {"tuning", "FILE", "the same as --output", cli_text, &target},
                              {0}};
    const char *summary = "Adds the files' entries to another file. Of two with one key, the later measurement stays.";
    int first = cli_parse(argc, argv, &(cli_syntax){"FILE... -o OUTPUT", summary, 1, INT_MAX, flags});
    if (!target) {
        cli_say("tuning merge needs -o OUTPUT");
        return CLI_BAD_USAGE;
    }
    convolo_tuning *tuning = NULL;
    bool good = cli_check(convolo_tuning_create(&tuning));
    for (int i = first; good && i < argc; i++)
        good = cli_check(convolo_tuning_load(tuning, argv[i]));
    good = good && cli_check(convolo_tuning_save(tuning, target));
    convolo_tuning_destroy(tuning);
    return good ? CLI_OK : CLI_FAILED;
}

static int prune_file(int argc, char **argv) {
    bool foreign = false;
    const char *path =
        parse_file(argc, argv, "Removes the entries whose algorithms this build lacks or has revised.",
                   (cli_flag){"other-machines", NULL, "remove those of other machines too", cli_switch, &foreign});
    int removed = 0;
    if (!path ||
        !cli_check(convolo_tuning_prune(path, CONVOLO_ENTRY_STALE | (foreign ? CONVOLO_ENTRY_FOREIGN : 0), &removed)))
        return CLI_FAILED;
    printf("Removed %d %s from %s\n", removed, removed == 1 ? "entry" : "entries", path);
    return CLI_OK;
}

/* ---- check ---- */

/* Why the row would not be planned from the tuning, as a function and as a plan; or NULL. */
static const char *find_miss(workload *row) {
    row->options.effort = CONVOLO_STORED_ONLY;
    for (int for_plan = 0; for_plan < 2; for_plan++) {
        convolo_report *report = NULL;
        if (convolo_report_create(&report, row->problem, &row->options, for_plan ? CONVOLO_REPORT_PLAN : 0) !=
            CONVOLO_OK)
            return convolo_last_error();
        convolo_report_destroy(report);
    }
    return NULL;
}

static int check_rows(const workloads *table, bool json) {
    json_t *rows = json_array();
    int covered = 0, name_width = cli_name_width(table);
    for (workload *row = table->rows; row < table->rows + table->count; row++) {
        const char *miss = find_miss(row);
        covered += !miss;
        if (json) {
            json_array_append_new(
                rows, json_pack("{s:s, s:b, s:o?}", "name", row->name, "covered", !miss, "miss", json_string(miss)));
        } else {
            cli_print_name(stdout, row->name, name_width);
            printf("  %s%s\n", miss ? "missing: " : "covered", miss ? miss : "");
        }
    }
    bool printed = json ? cli_print_json(json_pack("{s:b, s:O}", "covered", covered == table->count, "rows", rows))
                        : printf("Covered on this machine: %d of %d\n", covered, table->count) > 0;
    json_decref(rows);
    return !printed ? CHECK_FAILED : covered == table->count ? CHECK_COVERED : CHECK_NOT_COVERED;
}

static int check_table(int argc, char **argv) {
    bool json = false;
    const cli_flag flags[] = {{"json", NULL, "print one JSON document", cli_switch, &json}, {0}};
    cli_problems problems;
    const char *path = cli_problems_parse(&problems, argc, argv,
                                          "Says whether the tuning file covers the problems on this machine.\n"
                                          "The exit status is 0 if it does, 1 if not, and 2 if a file cannot be read.",
                                          flags, CONVOLO_STORED_ONLY);
    bool ready = cli_tuning_open(&problems.planning, true) && cli_problems_load(&problems, path);
    int status = ready ? check_rows(&problems.table, json) : CHECK_FAILED;
    cli_problems_free(&problems);
    return status;
}

int cli_tuning(int argc, char **argv) {
    static const struct {
        char *title;
        const char *usage;
        int (*run)(int argc, char **argv);
    } actions[] = {
        {"tuning list", "[FILE]                  show its entries", list_entries},
        {"tuning merge", "FILE... -o OUTPUT      combine files", merge_files},
        {"tuning prune", "[FILE]                 remove entries that cannot be used", prune_file},
        {"tuning check", "TABLE [--tuning FILE]  say whether a file covers a table", check_table},
    };
    const size_t count = sizeof actions / sizeof *actions;
    const char *action = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < count; i++)
        if (strcmp(action, strchr(actions[i].title, ' ') + 1) == 0) {
            argv[1] = actions[i].title;
            return actions[i].run(argc - 1, argv + 1);
        }
    bool wants_help = strcmp(action, "--help") == 0 || strcmp(action, "-h") == 0;
    if (!wants_help && argc > 1)
        cli_say("tuning has no action '%s'", action);
    for (size_t i = 0; i < count; i++)
        fprintf(wants_help ? stdout : stderr, "%s convolo %s %s\n", i ? "      " : "Usage:", actions[i].title,
                actions[i].usage);
    return wants_help ? CLI_OK : CLI_BAD_USAGE;
}

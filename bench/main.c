/* convolo-bench: reads the flags and the table, and runs the cases. */
#include "bench/peers.h"
#include "bench/suites.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BAD_USAGE = 2, MOST_THREADS = 256, MOST_SECONDS = 3600 };

static const char *table_path = "bench/workloads.tsv";

static void print_help(void) {
    puts("usage: convolo-bench [FLAGS]\n\n"
         "  --table FILE        the workloads (default: bench/workloads.tsv)\n"
         "  --threads N         for the library and its peers (default: 1)\n"
         "  --effort EFFORT     estimate, measure (the default) or exhaustive\n"
         "  --algorithm NAME    only this algorithm or family\n"
         "  --seconds S         that each timing lasts (default: 0.2)\n\n"
         "Intel IPP is timed too if its libraries are on LD_LIBRARY_PATH.\n"
         "Google Benchmark's flags apply too, among them --benchmark_filter=REGEX, --benchmark_list_tests,\n"
         "--benchmark_repetitions=N, --benchmark_counters_tabular and --benchmark_out=FILE.");
}

static bool refuse(const char *flag, const char *text, const char *expected) {
    (void)fprintf(stderr, "convolo-bench: --%s is \"%s\", but must be %s\n", flag, text, expected);
    return false;
}

static bool read_effort(const char *text) {
    static const char *const names[] = {"estimate", "measure", "exhaustive"};
    for (convolo_effort effort = CONVOLO_ESTIMATE; effort <= CONVOLO_EXHAUSTIVE; effort++)
        if (strcmp(text, names[effort]) == 0) {
            bench.options.effort = effort;
            return true;
        }
    return refuse("effort", text, "estimate, measure or exhaustive");
}

static bool read_flag(int flag, const char *text) {
    char *end;
    switch (flag) {
    case 'f':
        table_path = text;
        return true;
    case 't': {
        long threads = strtol(text, &end, 10);
        bench.options.threads = (int)threads;
        return (!*end && threads >= 1 && threads <= MOST_THREADS) || refuse("threads", text, "from 1 to 256");
    }
    case 'e':
        return read_effort(text);
    case 'a':
        bench.options.algorithm = text;
        return true;
    case 's':
        bench.seconds = strtod(text, &end);
        return (!*end && bench.seconds > 0 && bench.seconds <= MOST_SECONDS) ||
               refuse("seconds", text, "above 0 and at most 3600");
    default:
        return false; /* getopt_long has said why */
    }
}

static bool read_flags(int argc, char **argv) {
    static const struct option flags[] = {
        {"table", required_argument, NULL, 'f'},   {"threads", required_argument, NULL, 't'},
        {"effort", required_argument, NULL, 'e'},  {"algorithm", required_argument, NULL, 'a'},
        {"seconds", required_argument, NULL, 's'}, {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;)
        if (!read_flag(flag, optarg))
            return false;
    if (optind < argc)
        (void)fprintf(stderr, "convolo-bench: \"%s\" is not a flag: choose cases with --benchmark_filter=REGEX\n",
                      argv[optind]);
    return optind == argc;
}

int main(int argc, char **argv) {
    bench_take_flags(&argc, argv, print_help);
    if (!read_flags(argc, argv))
        return BAD_USAGE;
    bench_load_ipp();
    static workloads table;
    if (!workloads_read(&table, table_path, &bench.options) || !bench_register_rows(&table) ||
        !bench_register_demonstrations() || !bench_register_hard_data() || !bench_register_ratios() ||
        !bench_register_busy()) {
        (void)fprintf(stderr, "convolo-bench: %s\n", format_error());
        return EXIT_FAILURE;
    }
    if (*table.ignored)
        (void)fprintf(stderr, "convolo-bench: ignoring the columns %s\n", table.ignored);
    bool passed = bench_run_cases();
    bench_print_class_means(&table);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

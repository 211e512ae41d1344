/* One case for each row of the workloads table, beside the peers and the machine's bounds. */
#include "bench/bounds.h"
#include "bench/peers.h"
#include "bench/suites.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ONEDNN, IPP, PEERS };

typedef struct row_case {
    const workload *row;
    double lead[PEERS]; /* the peer's time over ours; NAN until both ran */
} row_case;

static row_case *cases;

static void report_bound(bench_run *run, const bench_subject *s, double seconds, int threads) {
    convolo_type type = s->row->type;
    double arithmetic = bench_subject_flops(s) / bench_peak_flops(threads) * (bench_is_double(type) ? 2 : 1);
    array x = bench_view(s, &s->x), y = bench_view(s, &s->y);
    int64_t bytes = s->x.elements * (int64_t)array_element_bytes(&x) + s->y.elements * (int64_t)array_element_bytes(&y);
    double copy = bench_copy_seconds(bytes, convolo_function_threads(s->function));
    bench_column(run, "x_bound", seconds / fmax(arithmetic, copy));
    bench_column(run, "x_copy", seconds / copy);
}

static void report_peer(bench_run *run, row_case *c, int peer, double theirs, double ours) {
    static const char *const columns[PEERS][2] = {{"onednn_us", "onednn_x"}, {"ipp_us", "ipp_x"}};
    c->lead[peer] = theirs / ours;
    /* JSON has no NaN. */
    bench_column(run, columns[peer][0], isnan(theirs) ? 0 : theirs * 1e6);
    bench_column(run, columns[peer][1], isnan(theirs) ? 0 : theirs / ours);
}

static void report(bench_run *run, row_case *c, const bench_subject *s, double seconds, bool channels_last) {
    int threads = c->row->options.threads > 0 ? c->row->options.threads : convolo_default_threads();
    char label[128];
    (void)snprintf(label, sizeof label, "%s%s", convolo_function_algorithm(s->function),
                   channels_last ? ", channels last" : "");
    bench_label(run, label);
    bench_set_time(run, seconds);
    bench_column(run, "GFLOP/s", bench_subject_flops(s) / seconds * 1e-9);
    bench_column(run, "workspace", (double)convolo_function_workspace_bytes(s->function));
    report_bound(run, s, seconds, threads);
    bool is_basic = bench_is_basic(c->row);
    report_peer(run, c, ONEDNN, is_basic ? bench_onednn_seconds(s, threads) : NAN, seconds);
    report_peer(run, c, IPP, is_basic ? bench_ipp_seconds(s) : bench_checked_ipp_seconds(s), seconds);
}

/* Unless the row states its layout, the library gets the faster of the two, as oneDNN gets its own. */
static void time_row(bench_run *run, const void *data) {
    row_case *c = (row_case *)data;
    const workload *row = c->row;
    bool has_choice = !row->states_layout && (row->in_channels > 1 || row->out_channels > 1);
    int first = has_choice ? CONVOLO_CHANNELS_FIRST : (int)row->layout, last = first + has_choice;
    bench_subject subjects[2] = {0};
    double seconds[2] = {INFINITY, INFINITY}, errors[2] = {0};
    bool ok = true;
    for (int layout = first; ok && layout <= last; layout++) {
        ok = bench_subject_create(&subjects[layout], run, c->row, (convolo_layout)layout);
        if (ok) {
            seconds[layout] = bench_best_seconds(bench_subject_run, &subjects[layout]);
            errors[layout] = bench_subject_error(&subjects[layout], run);
        }
    }
    int best = has_choice && seconds[last] < seconds[first] ? last : first;
    if (ok) {
        bench_column(run, "error", errors[best]);
        report(run, c, &subjects[best], seconds[best], best == CONVOLO_CHANNELS_LAST);
    }
    bench_subject_destroy(&subjects[0]);
    bench_subject_destroy(&subjects[1]);
}

static const char *class_of(const workload *row) {
    return row->class_name && *row->class_name ? row->class_name : "row";
}

bool bench_register_rows(const workloads *table) {
    cases = calloc((size_t)table->count + 1, sizeof *cases);
    if (!cases)
        return format_fail("out of memory");
    for (int i = 0; i < table->count; i++) {
        char name[256];
        cases[i] = (row_case){&table->rows[i], {NAN, NAN}};
        (void)snprintf(name, sizeof name, "%s/%s", class_of(&table->rows[i]), table->rows[i].name);
        bench_register(name, time_row, &cases[i]);
    }
    return true;
}

static void print_mean(const workloads *table, int first, int peer) {
    const char *class_name = class_of(&table->rows[first]);
    double logs = 0;
    int count = 0;
    for (int i = 0; i < table->count; i++) {
        if (strcmp(class_of(&table->rows[i]), class_name) != 0 || isnan(cases[i].lead[peer]))
            continue;
        if (i < first)
            return;
        logs += log(cases[i].lead[peer]);
        count++;
    }
    (void)fprintf(stderr, "%-12s %6.2fx %s (geometric mean of %d)\n", class_name, exp(logs / count),
                  peer == IPP ? "IPP" : "oneDNN", count);
}

void bench_print_class_means(const workloads *table) {
    for (int peer = 0; peer < PEERS; peer++)
        for (int i = 0; i < table->count; i++)
            if (!isnan(cases[i].lead[peer]))
                print_mean(table, i, peer);
}

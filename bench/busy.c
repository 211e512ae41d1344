/* What threads cost while other processes keep every core busy: a call's mean time, over its mean time on one thread.
 */
#include "bench/subject.h"
#include "bench/suites.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_RIVALS = 1024, TURNS = 2, SECONDS_FACTOR = 5 };

static const char table_text[] = "name,cin,cout,size,kernel,pad\n"
                                 "layer_28,64,64,28x28,3x3,same\n"
                                 "fir_127,1,1,30000,127,same\n"
                                 "image_21,1,1,2048x2048,21x21,same\n";

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double mean_seconds(bench_subject *subject) {
    double start = now(), elapsed = 0;
    int64_t calls = 0;
    do {
        bench_subject_run(subject);
        calls++;
        elapsed = now() - start;
    } while (elapsed < SECONDS_FACTOR * bench.seconds);
    return elapsed / (double)calls;
}

/* Each ends by itself if this program does. */
static int start_rivals(pid_t rivals[MOST_RIVALS]) {
    int count = 0;
    pid_t parent = getpid();
    for (long cores = sysconf(_SC_NPROCESSORS_ONLN); count < cores && count < MOST_RIVALS; count++) {
        rivals[count] = fork();
        if (rivals[count] < 0)
            break;
        while (rivals[count] == 0)
            if (getppid() != parent)
                _exit(0);
    }
    return count;
}

static double threads_over_one(bench_subject subjects[2], double *threaded) {
    double seconds[2] = {0};
    for (int i = 0; i < 2 * TURNS; i++)
        seconds[i % 2] += mean_seconds(&subjects[i % 2]) / TURNS;
    *threaded = seconds[1];
    return seconds[1] / seconds[0];
}

static void show_busy(bench_run *run, const void *data) {
    bench_subject subjects[2] = {0};
    workload rows[2] = {*(const workload *)data, *(const workload *)data};
    rows[0].options.threads = 1;
    rows[1].options.threads = 0;
    if (bench_subject_create(&subjects[0], run, &rows[0], CONVOLO_CHANNELS_LAST) &&
        bench_subject_create(&subjects[1], run, &rows[1], CONVOLO_CHANNELS_LAST)) {
        double seconds;
        bench_column(run, "idle_x", threads_over_one(subjects, &seconds));
        bench_column(run, "idle_us", 1e6 * seconds);
        pid_t rivals[MOST_RIVALS];
        int count = start_rivals(rivals);
        bench_column(run, "busy_x", threads_over_one(subjects, &seconds));
        for (int i = 0; i < count; i++) {
            kill(rivals[i], SIGKILL);
            waitpid(rivals[i], NULL, 0);
        }
        bench_set_time(run, seconds);
        bench_column(run, "threads", convolo_function_threads(subjects[1].function));
        bench_subject_error(&subjects[1], run);
    }
    bench_subject_destroy(&subjects[0]);
    bench_subject_destroy(&subjects[1]);
}

bool bench_register_busy(void) {
    static workloads table;
    if (!workloads_parse(&table, "the built-in table", table_text, &bench.options))
        return false;
    for (const workload *row = table.rows; row < table.rows + table.count; row++) {
        char name[64];
        (void)snprintf(name, sizeof name, "busy/%s", row->name);
        bench_register(name, show_busy, row);
    }
    return true;
}

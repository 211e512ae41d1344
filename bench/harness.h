/* What benchmark cases, written in C, see of Google Benchmark. */
#ifndef CVL_BENCH_HARNESS_H
#define CVL_BENCH_HARNESS_H

#include "convolo.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* From the command line. */
typedef struct bench_settings {
    convolo_options options; /* threads, effort and algorithm */
    double seconds;          /* that each timing lasts */
} bench_settings;

extern bench_settings bench;

typedef struct bench_run bench_run;

/* A case sets itself up, times its call with bench_time, adds its columns, and cleans up. Only the cases that
   --benchmark_filter selects run. The name is copied; `data` must outlive the program's run. */
typedef void (*bench_case)(bench_run *run, const void *data);
void bench_register(const char *name, bench_case body, const void *data);

/* BENCH_SUITE(register_fft) { bench_register(...); } registers cases before main starts. */
#define BENCH_SUITE(name) __attribute__((constructor)) static void name(void)

/* Seconds a call: the best of many batches, after a warm-up. bench_time also makes that the case's time. */
typedef void (*bench_call)(void *argument);
double bench_best_seconds(bench_call call, void *argument);
double bench_time(bench_run *run, bench_call call, void *argument);

/* For ratios near 1: short turns, so that a busy spell of the machine falls on all alike. Sets each one's seconds. */
typedef struct bench_contender {
    bench_call call;
    void *argument;
    double seconds;
} bench_contender;
void bench_take_turns(bench_contender *contenders, int count);

void bench_set_time(bench_run *run, double seconds);
void bench_column(bench_run *run, const char *name, double value);
void bench_label(bench_run *run, const char *text);
/* Reports the case as failed, and makes the program's exit status 1. */
void bench_fail(bench_run *run, const char *message);
/* Fails the case with the library's message unless the status is CONVOLO_OK. */
bool bench_ok(bench_run *run, convolo_status status);

/* The high bits are the random ones. */
static inline uint64_t bench_next_random(uint64_t *state) {
    return *state = *state * 6364136223846793005U + 1442695040888963407U;
}

/* Aligned to 64 bytes, and filled with values in (-1, 1). Release it with free. Exits if memory runs out. */
void *bench_random_array(convolo_type type, int64_t elements);

/* For main. The first removes Google Benchmark's own flags; the second returns whether cases ran and all passed. */
void bench_take_flags(int *argc, char **argv, void (*print_help)(void));
bool bench_run_cases(void);

#ifdef __cplusplus
}
#endif

#endif

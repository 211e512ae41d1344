/* Timing and test data for all benchmark cases. */
#include "bench/harness.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A batch lasts long enough to hide the clock's cost, and short enough that some escape interruptions. */
#define BATCH_SECONDS 50e-6
enum { MIN_BATCHES = 3, TURNS = 20, ALIGNMENT = 64 };

bench_settings bench = {.options = {.struct_size = sizeof(convolo_options),
                                    .effort = CONVOLO_MEASURE,
                                    .threads = 1,
                                    .device = CONVOLO_DEVICE_CPU},
                        .seconds = 0.2};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double time_batch(bench_call call, void *argument, int64_t calls) {
    double start = now();
    for (int64_t i = 0; i < calls; i++)
        call(argument);
    return now() - start;
}

static double best_within(double duration, bench_call call, void *argument) {
    double end = now() + duration, best = INFINITY;
    int64_t calls = 1;
    call(argument);
    for (int batches = 0; batches < MIN_BATCHES || now() < end;) {
        double seconds = time_batch(call, argument, calls);
        if (seconds < BATCH_SECONDS) {
            calls *= 2;
            continue;
        }
        best = fmin(best, seconds / (double)calls);
        batches++;
    }
    return best;
}

double bench_best_seconds(bench_call call, void *argument) { return best_within(bench.seconds, call, argument); }

void bench_take_turns(bench_contender *contenders, int count) {
    for (int turn = 0; turn < TURNS; turn++)
        for (bench_contender *c = contenders; c < contenders + count; c++) {
            double seconds = best_within(2 * bench.seconds / TURNS, c->call, c->argument);
            c->seconds = turn ? fmin(c->seconds, seconds) : seconds;
        }
}

double bench_time(bench_run *run, bench_call call, void *argument) {
    double seconds = bench_best_seconds(call, argument);
    bench_set_time(run, seconds);
    return seconds;
}

bool bench_ok(bench_run *run, convolo_status status) {
    if (status != CONVOLO_OK)
        bench_fail(run, convolo_last_error());
    return status == CONVOLO_OK;
}

void *bench_random_array(convolo_type type, int64_t elements) {
    static uint64_t state = 1;
    bool is_double = type == CONVOLO_F64 || type == CONVOLO_C128;
    size_t reals = (size_t)elements * (type == CONVOLO_C64 || type == CONVOLO_C128 ? 2 : 1);
    size_t bytes = (reals * (is_double ? sizeof(double) : sizeof(float)) / ALIGNMENT + 1) * ALIGNMENT;
    void *array = aligned_alloc(ALIGNMENT, bytes);
    if (!array) {
        (void)fprintf(stderr, "convolo-bench: cannot allocate %zu bytes\n", bytes);
        exit(EXIT_FAILURE);
    }
    for (size_t i = 0; i < reals; i++) {
        double value = (double)(int64_t)bench_next_random(&state) * 0x1p-63;
        if (is_double)
            ((double *)array)[i] = value;
        else
            ((float *)array)[i] = (float)value;
    }
    return array;
}

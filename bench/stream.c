/* A stream's processor time and its slowest calls, beside zita-convolver's time on all of its threads. */
#include "bench/harness.h"
#include "bench/zita.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { TAPS = 96000, RATE = 48000, FRAMES = 1 << 20, ROUNDS = 3 };

typedef void (*block_filter)(void *filter, const float *x, int block, float *y);

static void filter_by_convolo(void *stream, const float *x, int block, float *y) {
    convolo_stream_process(stream, x, block, y, NULL);
}

static void filter_by_zita(void *zita, const float *x, int block, float *y) {
    (void)block;
    bench_zita_process(zita, x, y);
}

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double best_cpu_seconds(block_filter process, void *filter, const float *x, int block, float *y) {
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        double start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        for (int frame = 0; frame < FRAMES; frame += block)
            process(filter, x + frame, block, y + frame);
        best = fmin(best, read_clock(CLOCK_PROCESS_CPUTIME_ID) - start);
    }
    return best;
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void add_slowest_calls(bench_run *run, convolo_stream *stream, const float *x, int block, float *y) {
    int calls = FRAMES / block;
    double *seconds = bench_random_array(CONVOLO_F64, calls);
    for (int call = 0, frame = 0; call < calls; call++, frame += block) {
        double start = read_clock(CLOCK_MONOTONIC);
        filter_by_convolo(stream, x + frame, block, y + frame);
        seconds[call] = read_clock(CLOCK_MONOTONIC) - start;
    }
    qsort(seconds, (size_t)calls, sizeof *seconds, by_value);
    double slow = seconds[calls - 1 - calls / 1000];
    bench_column(run, "p99.9_us", 1e6 * slow);
    bench_column(run, "p99.9_of_block", slow * RATE / block);
    free(seconds);
}

/* Against the plain sum, at a few outputs that the whole filter reaches. */
static double relative_error(const float *h, const float *x, const float *y) {
    double difference = 0, norm = 0;
    for (int t = TAPS; t < FRAMES; t += FRAMES / 64 + 1) {
        double sum = 0;
        for (int k = 0; k < TAPS; k++)
            sum += (double)h[k] * x[t - k];
        difference += (y[t] - sum) * (y[t] - sum);
        norm += sum * sum;
    }
    return sqrt(difference / norm);
}

static void add_zita(bench_run *run, float *h, const float *x, int block, double seconds) {
    bench_zita *zita = bench_zita_create(h, TAPS, block);
    if (!zita)
        return;
    float *theirs = bench_random_array(CONVOLO_F32, FRAMES);
    double peer = best_cpu_seconds(filter_by_zita, zita, x, block, theirs);
    if (!(relative_error(h, x, theirs) <= 1e-5))
        bench_fail(run, "zita-convolver's result differs from the plain sum");
    bench_column(run, "zita_us", 1e6 * peer * block / FRAMES);
    bench_column(run, "cpu_of_zita", seconds / peer);
    bench_zita_destroy(zita);
    free(theirs);
}

/* The case's time is the mean for one block. */
static void time_stream(bench_run *run, const void *data) {
    int block = *(const int *)data;
    float *h = bench_random_array(CONVOLO_F32, TAPS), *x = bench_random_array(CONVOLO_F32, FRAMES);
    float *y = bench_random_array(CONVOLO_F32, FRAMES);
    convolo_stream_config config = {sizeof config, CONVOLO_F32, .taps = TAPS, .block = block};
    convolo_stream *stream = NULL;
    if (bench_ok(run, convolo_stream_create(&stream, &config, h, &bench.options))) {
        double seconds = best_cpu_seconds(filter_by_convolo, stream, x, block, y);
        bench_set_time(run, seconds * block / FRAMES);
        bench_label(run, convolo_stream_algorithm(stream));
        add_slowest_calls(run, stream, x, block, y);
        if (!(relative_error(h, x, y) <= 1e-5))
            bench_fail(run, "the result differs from the plain sum");
        add_zita(run, h, x, block, seconds);
    }
    convolo_stream_destroy(stream);
    free(h);
    free(x);
    free(y);
}

BENCH_SUITE(register_streams) {
    static const int blocks[] = {64, 256};
    bench_register("stream/96000_taps/block_64", time_stream, &blocks[0]);
    bench_register("stream/96000_taps/block_256", time_stream, &blocks[1]);
}

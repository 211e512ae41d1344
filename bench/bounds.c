/* Measures the multiply-add peak and the copy bandwidth. */
#include "bench/bounds.h"

#include "bench/harness.h"

#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

/* Enough independent chains to hide the latency, and few enough for 16 registers. */
enum { CHAINS = 12, ROUNDS = 20000 };

static _Thread_local volatile float unknown = 0.5F; /* keeps the compiler from working the loops out */

/* Each returns the flops that it did. */
#define PEAK_LOOP(name, bytes, multiply_add)                                                    \
    static double name(void) {                                                                  \
        typedef float vector __attribute__((vector_size(bytes)));                               \
        vector half = (vector){0} + unknown, sums[CHAINS];                                      \
        for (int chain = 0; chain < CHAINS; chain++)                                            \
            sums[chain] = half + (float)chain;                                                  \
        for (int round = 0; round < ROUNDS; round++) {                                          \
            _Pragma("GCC unroll 12") for (int chain = 0; chain < CHAINS; chain++) sums[chain] = \
                multiply_add(sums[chain], half, half);                                          \
        }                                                                                       \
        volatile vector kept = half;                                                            \
        for (int chain = 0; chain < CHAINS; chain++)                                            \
            kept += sums[chain];                                                                \
        unknown = kept[0] > 0 ? 0.5F : 0.25F;                                                   \
        return 2.0 * ROUNDS * CHAINS * (bytes) / sizeof(float);                                 \
    }

#if defined(__x86_64__)
__attribute__((target("avx512f"))) PEAK_LOOP(peak_avx512, 64, _mm512_fmadd_ps) __attribute__((target("avx2,fma")))
PEAK_LOOP(peak_avx2, 32, _mm256_fmadd_ps)
#endif
#if defined(__aarch64__)
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(a, b, c)
#else
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#endif
    PEAK_LOOP(peak_baseline, 16, MULTIPLY_ADD)

        typedef struct peak {
    double (*loop)(void);
    int threads;
} peak;

static void run_peak(void *argument) {
    const peak *p = argument;
#pragma omp parallel num_threads(p->threads)
    p->loop();
}

double bench_peak_flops(int threads) {
    static int known_threads;
    static double best;
    peak p = {peak_baseline, threads};
#if defined(__x86_64__)
    if (strcmp(convolo_instruction_set(), "avx512") == 0)
        p.loop = peak_avx512;
    else if (strcmp(convolo_instruction_set(), "avx2") == 0)
        p.loop = peak_avx2;
#endif
    if (threads != known_threads)
        best = threads * p.loop() / bench_best_seconds(run_peak, &p);
    known_threads = threads;
    return best;
}

typedef struct copy {
    char *from, *to;
    size_t share;
    int threads;
} copy;

static void run_copy(void *argument) {
    const copy *c = argument;
    if (c->threads == 1) {
        memcpy(c->to, c->from, c->share);
        return;
    }
#pragma omp parallel for num_threads(c->threads)
    for (int thread = 0; thread < c->threads; thread++)
        memcpy(c->to + thread * c->share, c->from + thread * c->share, c->share);
}

double bench_copy_seconds(int64_t bytes, int threads) {
    int64_t floats = bytes / 2 / (int64_t)sizeof(float);
    copy c = {bench_random_array(CONVOLO_F32, floats), bench_random_array(CONVOLO_F32, floats),
              (size_t)floats / threads * sizeof(float), threads};
    double seconds = bench_best_seconds(run_copy, &c);
    free(c.from);
    free(c.to);
    return seconds;
}

static void report_peak(bench_run *run, const void *data) {
    (void)data;
    double flops = bench_peak_flops(bench.options.threads);
    bench_set_time(run, 1e9 / flops);
    bench_column(run, "GFLOP/s", flops * 1e-9);
}

static void report_copy(bench_run *run, const void *data) {
    int64_t bytes = *(const int64_t *)data;
    double seconds = bench_copy_seconds(bytes, bench.options.threads);
    bench_set_time(run, seconds);
    bench_column(run, "GB/s", (double)bytes / seconds * 1e-9);
}

BENCH_SUITE(register_bounds) {
    static const int64_t bytes[] = {256 << 10, 8 << 20, 256 << 20};
    bench_register("machine/fma_peak", report_peak, NULL);
    bench_register("machine/copy_256KiB", report_copy, &bytes[0]);
    bench_register("machine/copy_8MiB", report_copy, &bytes[1]);
    bench_register("machine/copy_256MiB", report_copy, &bytes[2]);
}

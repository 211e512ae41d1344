/* Transforms beside plain FFTW_MEASURE on the same layout, both on one thread. The column `speedup` is their ratio. */
#include "bench/harness.h"

#include <fftw3.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_POINTS = 1 << 15, MOST_CASES = 96 };

typedef struct fft_case {
    convolo_fft_kind kind;
    bool is_double;
    int rank;
    convolo_iodim dims[3], batch;
} fft_case;

typedef struct call {
    bool is_double;
    void *plan;
    convolo_fft *fft;
    void *in, *out;
} call;

static void run_convolo(void *data) {
    const call *c = data;
    convolo_fft_run(c->fft, c->in, c->out, NULL);
}

static void run_fftw(void *data) {
    const call *c = data;
    c->is_double ? fftw_execute(c->plan) : fftwf_execute(c->plan);
}

static void *plan_fftw(const fft_case *c, void *in, void *out) {
    fftw_iodim64 dims[3], batch = {c->batch.n, c->batch.is, c->batch.os};
    for (int d = 0; d < c->rank; d++)
        dims[d] = (fftw_iodim64){c->dims[d].n, c->dims[d].is, c->dims[d].os};
    if (c->kind == CONVOLO_FFT_R2C)
        return c->is_double ? (void *)fftw_plan_guru64_dft_r2c(c->rank, dims, 1, &batch, in, out, FFTW_MEASURE)
                            : (void *)fftwf_plan_guru64_dft_r2c(c->rank, dims, 1, &batch, in, out, FFTW_MEASURE);
    return c->is_double ? (void *)fftw_plan_guru64_dft(c->rank, dims, 1, &batch, in, out, FFTW_FORWARD, FFTW_MEASURE)
                        : (void *)fftwf_plan_guru64_dft(c->rank, dims, 1, &batch, in, out, FFTW_FORWARD, FFTW_MEASURE);
}

/* Enough complex elements for either array. */
static int64_t elements_of(const fft_case *c) {
    int64_t in = (c->batch.n - 1) * c->batch.is, out = (c->batch.n - 1) * c->batch.os;
    for (int d = 0; d < c->rank; d++) {
        in += (c->dims[d].n - 1) * c->dims[d].is;
        out += (c->dims[d].n - 1) * c->dims[d].os;
    }
    return 1 + (in > out ? in : out);
}

/* Gaps in the layout hold the same numbers in both. */
static bool agree(bool is_double, const void *a, const void *b, int64_t reals) {
    double difference = 0, norm = 0;
    for (int64_t i = 0; i < reals; i++) {
        double left = is_double ? ((const double *)a)[i] : ((const float *)a)[i];
        double right = is_double ? ((const double *)b)[i] : ((const float *)b)[i];
        difference += (left - right) * (left - right);
        norm += right * right;
    }
    return sqrt(difference / norm) <= (is_double ? 1e-13 : 1e-5);
}

/* Both read and write the same arrays while they are timed. */
static void race(bench_run *run, call *c, int64_t elements) {
    convolo_type type = c->is_double ? CONVOLO_C128 : CONVOLO_C64;
    size_t bytes = (size_t)elements * (c->is_double ? 16 : 8);
    void *ours = bench_random_array(type, elements);
    memcpy(c->in, ours, bytes); /* FFTW's planning overwrote it */
    memcpy(c->out, ours, bytes);
    run_fftw(c);
    if (bench_ok(run, convolo_fft_run(c->fft, c->in, ours, NULL)) && !agree(c->is_double, ours, c->out, 2 * elements))
        bench_fail(run, "the result differs from FFTW's");
    free(ours);

    bench_contender both[2] = {{run_convolo, c}, {run_fftw, c}};
    bench_take_turns(both, 2);
    double seconds = both[0].seconds, peer = both[1].seconds;
    bench_set_time(run, seconds);
    bench_column(run, "fftw_us", 1e6 * peer);
    bench_column(run, "speedup", peer / seconds);
    bench_label(run, convolo_fft_algorithm(c->fft));
}

static void time_transform(bench_run *run, const void *data) {
    const fft_case *t = data;
    convolo_type type = t->is_double ? CONVOLO_C128 : CONVOLO_C64;
    convolo_options options = bench.options;
    options.threads = 1;
    call c = {.is_double = t->is_double};
    if (!bench_ok(run, convolo_fft_create(&c.fft, t->kind, type, t->rank, t->dims, 1, &t->batch, 0, &options)))
        return;
    c.in = bench_random_array(type, elements_of(t));
    c.out = bench_random_array(type, elements_of(t));
    c.plan = plan_fftw(t, c.in, c.out);
    race(run, &c, elements_of(t));
    t->is_double ? fftw_destroy_plan(c.plan) : fftwf_destroy_plan(c.plan);
    convolo_fft_destroy(c.fft);
    free(c.in);
    free(c.out);
}

static void add(const char *class, const char *shape, fft_case c) {
    static fft_case cases[MOST_CASES];
    static int count;
    char name[96];
    (void)snprintf(name, sizeof name, "fft/%s/%s_%s_%s", class, c.kind == CONVOLO_FFT_R2C ? "r2c" : "c2c",
                   c.is_double ? "f64" : "f32", shape);
    cases[count] = c;
    bench_register(name, time_transform, &cases[count++]);
}

BENCH_SUITE(register_transforms) {
    static const int lengths[] = {8, 12, 16, 32, 48, 64, 100, 128, 256};
    const convolo_fft_kind c2c = CONVOLO_FFT_FORWARD, r2c = CONVOLO_FFT_R2C;
    for (int variant = 0; variant < 5; variant++)
        for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
            int64_t n = lengths[i], count = BATCH_POINTS / n;
            char shape[16];
            (void)snprintf(shape, sizeof shape, "%d", lengths[i]);
            if (variant < 2)
                add("batch", shape, (fft_case){c2c, variant == 1, 1, {{n, 1, 1}}, {count, n, n}});
            else if (variant < 4)
                add("batch", shape, (fft_case){r2c, variant == 3, 1, {{n, 1, 1}}, {count, n, n / 2 + 1}});
            else
                add("interleaved", shape, (fft_case){c2c, false, 1, {{n, count, count}}, {count, 1, 1}});
        }
    add("strided", "columns_1024x512", (fft_case){c2c, false, 1, {{1024, 512, 512}}, {512, 1, 1}});
    add("strided", "columns_512x512", (fft_case){c2c, true, 1, {{512, 512, 512}}, {512, 1, 1}});
    add("strided", "columns_1000x300", (fft_case){c2c, false, 1, {{1000, 300, 300}}, {300, 1, 1}});
    add("strided", "columns_1024x512", (fft_case){r2c, false, 1, {{1024, 512, 512}}, {512, 1, 1}});
    add("strided", "transposing_512x512", (fft_case){c2c, false, 1, {{512, 512, 1}}, {512, 1, 512}});
    add("strided", "channels_last_64x64x32", (fft_case){c2c, false, 2, {{64, 2048, 2048}, {64, 32, 32}}, {32, 1, 1}});
    add("strided", "every_third_256x128", (fft_case){c2c, false, 1, {{256, 3, 3}}, {128, 768, 768}});
    add("single", "1024", (fft_case){c2c, false, 1, {{1024, 1, 1}}, {1, 0, 0}});
    add("single", "1009", (fft_case){c2c, true, 1, {{1009, 1, 1}}, {1, 0, 0}});
    add("single", "16384", (fft_case){r2c, true, 1, {{16384, 1, 1}}, {1, 0, 0}});
    add("single", "256x256", (fft_case){c2c, false, 2, {{256, 256, 256}, {256, 1, 1}}, {1, 0, 0}});
    add("single", "32x32x32", (fft_case){c2c, true, 3, {{32, 1024, 1024}, {32, 32, 32}, {32, 1, 1}}, {1, 0, 0}});
}

/* zita-convolver, for C: one channel, with no latency. */
#ifndef CVL_BENCH_ZITA_H
#define CVL_BENCH_ZITA_H

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bench_zita bench_zita;

/* NULL if it cannot start, or is not in this build. */
bench_zita *bench_zita_create(float *h, int taps, int block);
/* One block. It waits for its threads, as it must when it runs faster than real time. */
void bench_zita_process(bench_zita *zita, const float *x, float *y);
void bench_zita_destroy(bench_zita *zita);

#ifdef __cplusplus
}
#endif

#endif

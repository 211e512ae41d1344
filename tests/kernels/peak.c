/* The rate of multiply-adds that the processor cannot exceed. */
#include "tests/kernels/frame.h"

#include <time.h>
#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(CVL_HAVE_NEON)
#include <arm_neon.h>
#endif

/* Enough chains to hide the latency, in 16 registers. */
enum { CHAINS = 14, STEPS = 10000 };

#define DEFINE_CHAINS(name, bytes, multiply_add)                                            \
    static void name(void) {                                                                \
        typedef float vec __attribute__((vector_size(bytes)));                              \
        volatile vec kept = {0};                                                            \
        vec sums[CHAINS], a = kept;                                                         \
        _Pragma("GCC unroll 16") FOR (i, CHAINS) sums[i] = kept;                            \
        FOR (step, STEPS) {                                                                 \
            _Pragma("GCC unroll 16") FOR (i, CHAINS) sums[i] = multiply_add(sums[i], a, a); \
        }                                                                                   \
        _Pragma("GCC unroll 16") FOR (i, CHAINS) kept = sums[i];                            \
    }

#define MULTIPLY_THEN_ADD(a, b, c) ((a) * (b) + (c))
DEFINE_CHAINS(generic_chains, 16, MULTIPLY_THEN_ADD)
#if defined(__x86_64__)
__attribute__((target("avx2,fma"))) DEFINE_CHAINS(avx2_chains, 32, _mm256_fmadd_ps)
__attribute__((target("avx512f"))) DEFINE_CHAINS(avx512_chains, 64, _mm512_fmadd_ps)
static void (*const chains[CVL_ISA_COUNT])(void) = {generic_chains, [CVL_ISA_AVX2] = avx2_chains, avx512_chains};
#elif defined(CVL_HAVE_NEON)
DEFINE_CHAINS(neon_chains, 16, vfmaq_f32)
static void (*const chains[CVL_ISA_COUNT])(void) = {generic_chains, neon_chains};
#else
static void (*const chains[CVL_ISA_COUNT])(void) = {generic_chains};
#endif

double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double measure_peak(double span_ns) {
    double best = INFINITY;
    const double end = now_ns() + span_ns;
    do {
        const double start = now_ns();
        chains[cvl_this_machine()->isa]();
        best = fmin(best, now_ns() - start);
    } while (now_ns() < end);
    return CHAINS * STEPS / best;
}

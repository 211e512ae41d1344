/* Makes the processor treat subnormal numbers as zero, which some take a hundred times longer over. */
#ifndef CVL_CPU_STREAM_SUBNORMALS_H
#define CVL_CPU_STREAM_SUBNORMALS_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#define CVL_FLUSHING_BITS 0x8040 /* flush to zero, and denormals are zero */
static inline uint64_t cvl_float_mode(void) { return _mm_getcsr(); }
static inline void cvl_set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
#define CVL_FLUSHING_BITS (1 << 24)
static inline uint64_t cvl_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void cvl_set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#define CVL_FLUSHING_BITS 0
static inline uint64_t cvl_float_mode(void) { return 0; }
static inline void cvl_set_float_mode(uint64_t mode) { (void)mode; }
#endif

#endif

/* A thread's floating-point controls: rounding, flushing of subnormals, and traps. The sticky flags are no part. */
#ifndef CVL_CORE_FLOAT_MODE_H
#define CVL_CORE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__) /* MXCSR, and above it the x87's word, which governs long double */
#define CVL_DEFAULT_FLOAT_MODE UINT64_C(0x037f00001f80)
#define CVL_FLUSHING_BITS 0x8040 /* flush to zero, and denormals are zero */
#define CVL_STICKY_BITS 0x3fU
static inline uint64_t cvl_float_mode(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (uint64_t)x87 << 32 | (__builtin_ia32_stmxcsr() & ~CVL_STICKY_BITS);
}
static inline void cvl_set_float_mode(uint64_t mode) {
    uint16_t x87 = (uint16_t)(mode >> 32);
    __asm__ volatile("fldcw %0" : : "m"(x87) : "memory");
    __builtin_ia32_ldmxcsr((uint32_t)mode | (__builtin_ia32_stmxcsr() & CVL_STICKY_BITS));
}
#elif defined(__aarch64__)
#define CVL_DEFAULT_FLOAT_MODE 0
#define CVL_FLUSHING_BITS (1 << 24)
static inline uint64_t cvl_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void cvl_set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#include <fenv.h>
#define CVL_DEFAULT_FLOAT_MODE FE_TONEAREST
#define CVL_FLUSHING_BITS 0
static inline uint64_t cvl_float_mode(void) { return (uint64_t)fegetround(); }
static inline void cvl_set_float_mode(uint64_t mode) { fesetround((int)mode); }
#endif

/* Sets the mode, which is slow only if it differs, and returns the old one. */
static inline uint64_t cvl_swap_float_mode(uint64_t mode) {
    uint64_t old = cvl_float_mode();
    if (old != mode)
        cvl_set_float_mode(mode);
    return old;
}

static inline void cvl_restore_float_mode(const uint64_t *mode) { cvl_swap_float_mode(*mode); }

/* Holds until the enclosing block ends. Planning uses the default mode, since its tables serve later callers too. */
#define CVL_USE_FLOAT_MODE(mode) \
    __attribute__((cleanup(cvl_restore_float_mode), unused)) const uint64_t outer_mode_ = cvl_swap_float_mode(mode)

#endif

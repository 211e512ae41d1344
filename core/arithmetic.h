/* Integer helpers. */
#ifndef CVL_CORE_ARITHMETIC_H
#define CVL_CORE_ARITHMETIC_H

#include <stdint.h>

/* Inlining and unrolling make a kernel's variants, and change only its speed. Sanitized builds define CVL_QUICK_BUILD
   to do without both, since instrumenting every variant takes many minutes. */
#ifdef CVL_QUICK_BUILD
#define CVL_INLINE static inline
#else
#define CVL_INLINE static inline __attribute__((always_inline))
#endif
#define CVL_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t cvl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cvl_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t cvl_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t cvl_clamp(int64_t a, int64_t low, int64_t high) { return cvl_min(cvl_max(a, low), high); }

/* For a >= 0 and b > 0. */
static inline int64_t cvl_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t cvl_round_up(int64_t a, int64_t b) { return cvl_ceil_div(a, b) * b; }

/* For any a and b > 0. */
static inline int64_t cvl_modulo(int64_t a, int64_t b) { return a % b < 0 ? a % b + b : a % b; }
static inline int64_t cvl_floor_div(int64_t a, int64_t b) { return (a - cvl_modulo(a, b)) / b; }

/* Takes the lowest digit off a mixed-radix number, such as a task's. */
static inline int64_t cvl_next_digit(int64_t *number, int64_t radix) {
    int64_t digit = *number % radix;
    *number /= radix;
    return digit;
}

static inline int64_t cvl_gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif

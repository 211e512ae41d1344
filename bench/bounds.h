/* The machine's two limits, measured on this many threads. */
#ifndef CVL_BENCH_BOUNDS_H
#define CVL_BENCH_BOUNDS_H

#include <stdint.h>

/* Single-precision flops a second, with the library's instruction set. Double precision has half. */
double bench_peak_flops(int threads);

/* Seconds for memcpy to read and write this many bytes in all, from whichever cache holds them. */
double bench_copy_seconds(int64_t bytes, int threads);

#endif

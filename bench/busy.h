/* The cases on busy cores. */
#ifndef CVL_BENCH_BUSY_H
#define CVL_BENCH_BUSY_H

#include <stdbool.h>

/* Fails as the readers in formats/ do. */
bool bench_register_busy(void);

#endif

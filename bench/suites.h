/* The suites of cases that main.c registers. Each fails as the readers in formats/ do. */
#ifndef CVL_BENCH_SUITES_H
#define CVL_BENCH_SUITES_H

#include "formats/workloads.h"

bool bench_register_rows(const workloads *table);
/* Prints each class's geometric means over the rows that ran. */
void bench_print_class_means(const workloads *table);

/* These have their rows built in. */
bool bench_register_demonstrations(void);
bool bench_register_hard_data(void);
bool bench_register_ratios(void);
bool bench_register_busy(void);

#endif

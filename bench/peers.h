/* Other libraries' times for a subject's problem, in seconds: NAN where one is absent or cannot run it. On basic rows
   peers pad with zeros whatever the mode. Their weights are prepared beforehand. */
#ifndef CVL_BENCH_PEERS_H
#define CVL_BENCH_PEERS_H

#include "bench/subject.h"

/* In the layouts that it prefers. */
double bench_onednn_seconds(const bench_subject *subject, int threads);

/* Loads Intel IPP if it is on the loader's path, where it also looks for its own kernels. */
void bench_load_ipp(void);
/* The fastest of its filters for one channel or depthwise rows, with channels first. It has one thread. */
double bench_ipp_seconds(const bench_subject *subject);
/* For rows that are not basic: the fastest of its functions that gives the row's own result on the subject's data,
   borders included. It overwrites y. */
double bench_checked_ipp_seconds(const bench_subject *subject);

#endif

/* How many of OpenMP's threads the host process can spare. */
#ifndef CVL_CORE_OPENMP_H
#define CVL_CORE_OPENMP_H

#include <stdbool.h>

#define CVL_MAX_THREADS 256

/* What the host has set OpenMP to, for the calling thread. */
int cvl_host_thread_limit(void);
/* That, within the thread's affinity and the process's quota, unless OMP_NUM_THREADS insists. */
int cvl_default_threads(double now);

/* False in a forked child, where libgomp would wait for threads that only the parent has. */
bool cvl_openmp_works(void);
/* How many of the wanted workers a region may ask for here and now, without hanging or ending the process. */
int cvl_safe_workers(int wanted, double now);

#endif

/* All that the library asks of the operating system beyond POSIX. Where a system cannot say, the answer is harmless. */
#ifndef CVL_CORE_SYSTEM_H
#define CVL_CORE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* Seconds on a monotonic clock. */
double cvl_now(void);
/* Seconds for which the calling thread has had a core. A system call, unlike cvl_now. */
double cvl_thread_seconds(void);
/* How often the process's threads have had to give up their cores to others. Also a system call. */
long cvl_preemptions(void);

/* As getenv, but NULL in a program that runs with raised privileges. */
const char *cvl_trusted_variable(const char *name);

/* Of the data cache at level 1, 2 or 3; 0 if it is unknown. */
size_t cvl_cache_bytes(int level);
/* For processors that cannot be asked themselves; empty if it is unknown. */
void cvl_processor_model(char *model, size_t size);

/* The cores that the calling thread may run on. */
int cvl_affine_cores(void);
/* The cores' worth of time that the process's control groups allow, rounded up; INT_MAX without a quota. The system's
   files are looked for under `root`, which is empty but in tests. */
int cvl_quota_cores(const char *root);
/* Whether more threads want to run just now than the machine has cores. */
bool cvl_is_crowded(void);

/* The size of a block from malloc. */
size_t cvl_block_bytes(void *memory);
void cvl_prefer_huge_pages(void *memory, size_t bytes);
bool cvl_is_address_space_limited(void);
/* Whether that much more could be mapped. For code of others that hangs or aborts when it cannot. */
bool cvl_has_address_space(size_t bytes);
/* How many of `wanted` threads could run together, found by starting them. A stack of 0 bytes is the default one. */
int cvl_startable_threads(int wanted, size_t stack_bytes);

/* Whether this process is a fork, and the library of that function was loaded before this one: perhaps by the
   parent. */
bool cvl_may_be_inherited(void (*function)(void));
/* Keeps the library of that function loaded for good. */
void cvl_pin_library(void (*function)(void));

#endif

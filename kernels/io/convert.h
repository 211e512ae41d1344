/* Converts runs of numbers between a storage type and the type of the sums. */
#ifndef CVL_KERNELS_IO_CONVERT_H
#define CVL_KERNELS_IO_CONVERT_H

#include "kernels/dispatch.h"

/* Runs are dense, do not overlap, and nothing beyond their `count` numbers is touched. */
typedef struct cvl_convert_kernels {
    void (*load)(convolo_storage storage, void *to, const void *from, int64_t count);
    void (*store)(convolo_storage storage, bool truncates, void *to, const void *from, int64_t count);
    /* Repeats a pair of numbers. */
    void (*fill)(const double pair[2], void *to, int64_t count);
    /* Brings pieces of `size` bytes together for a run, or apart after it. The steps are in bytes. */
    void (*copy_spaced)(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count, int64_t size);
} cvl_convert_kernels;

CVL_DECLARE_KERNELS(cvl_convert_kernels)

#endif

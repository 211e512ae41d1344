/* The loops whose times define the rates of core/rates.h. They work on zeros, and leave zeros. */
#ifndef CVL_KERNELS_RATES_H
#define CVL_KERNELS_RATES_H

#include "kernels/dispatch.h"

/* Each makes one pass from `from` to `to`, and returns how many units of its work that was. Both are aligned to a
   cache line; `bytes` is a multiple of the block, and `from` has one more block. */
#define CVL_RATE_BLOCK_BYTES 1024
typedef int64_t (*cvl_rate_loop)(void *to, const void *from, int64_t bytes);

typedef struct cvl_rate_kernels {
    cvl_rate_loop multiply_add, butterfly, load, copy, shuffle, pick, step;
    cvl_rate_loop stream; /* its unit is 64 bytes, read or written */
} cvl_rate_kernels;

CVL_DECLARE_KERNELS(cvl_rate_kernels)

#endif

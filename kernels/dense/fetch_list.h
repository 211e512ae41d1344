/* Memory that later steps will need, for a product to prefetch a little at a time while its arithmetic runs. */
#ifndef CVL_KERNELS_DENSE_FETCH_LIST_H
#define CVL_KERNELS_DENSE_FETCH_LIST_H

#include <stdint.h>

#define CVL_FETCH_BYTES 128 /* that each address stands for */

typedef struct cvl_fetch_list {
    uintptr_t *next, *end;
    int64_t each; /* addresses to take with each run of the reduction */
} cvl_fetch_list;

#endif

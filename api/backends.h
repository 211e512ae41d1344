/* The back end that holds each kind of memory. */
#ifndef CVL_API_BACKENDS_H
#define CVL_API_BACKENDS_H

#include "cpu/backend.h"
#include "gpu/backend.h"

#define CVL_MEMORIES 2

static inline const cvl_backend *cvl_backend_of(convolo_memory memory) {
    return memory == CONVOLO_MEMORY_GPU ? &cvl_gpu_backend : &cvl_cpu_backend;
}

#endif

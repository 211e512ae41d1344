/* The CUDA driver: the card, contexts, memory and launches. */
#ifndef CVL_GPU_DRIVER_H
#define CVL_GPU_DRIVER_H

#include "core/status.h"
#include "gpu/context.h"
#include "gpu/kernels/arguments.h"

#include <stdbool.h>

#define CVL_GPU_OLDEST_ARCHITECTURE 8 /* the kernels copy asynchronously */

typedef struct cvl_gpu_card {
    char name[128];
    int architecture; /* the major compute capability */
    int multiprocessors;
    int shared_bytes;    /* the most that a launch can give one block */
    int double_slowness; /* the rate of single precision over that of double */
} cvl_gpu_card;

/* Why there is no GPU to use, or NULL. */
const char *cvl_gpu_unavailable(void);
/* The current context's card, or else the first. Without one, a typical card, so that candidates can still be listed.
 */
const cvl_gpu_card *cvl_gpu_this_card(void);

/* Fails unless CUDA knows the array, or it is NULL. A kernel that met a host pointer would ruin the whole context. */
convolo_status cvl_gpu_require_resident(const char *name, const void *array);

/* As in cvl_backend. */
void *cvl_gpu_allocate(size_t bytes);
void cvl_gpu_free(void *memory);
convolo_status cvl_gpu_copy(void *to, const void *from, size_t bytes, void *stream);
convolo_status cvl_gpu_synchronize(void *stream);
convolo_status cvl_gpu_time(convolo_status (*queue)(void *data), void *data, void *stream, double *seconds);

convolo_status cvl_gpu_clear(void *memory, size_t bytes, void *stream);

/* cuFFT and cuBLAS want their scratch memory aligned beyond ours: reserve this much more, and align it. */
#define CVL_GPU_SCRATCH_ALIGNMENT 256
static inline void *cvl_gpu_align_scratch(void *memory) {
    return (char *)memory + (-(uintptr_t)memory & (CVL_GPU_SCRATCH_ALIGNMENT - 1));
}

/* A family of kernels, NAME_f32 to NAME_c128. Define one as a static variable, with its name alone. */
typedef struct cvl_gpu_kernel {
    const char *name;
    void *_Atomic handle[4];
    _Atomic uint64_t enlarged[4]; /* a bit for each card where it may take all shared memory */
} cvl_gpu_kernel;

typedef struct cvl_gpu_grid {
    int64_t blocks;
    int threads;
    size_t shared_bytes;
} cvl_gpu_grid;

/* One thread for each element. */
static inline cvl_gpu_grid cvl_gpu_flat_grid(int64_t elements) {
    return (cvl_gpu_grid){(elements + CVL_GPU_THREADS - 1) / CVL_GPU_THREADS, CVL_GPU_THREADS, 0};
}

/* The type of kernels that come in two precisions only. */
static inline convolo_type cvl_gpu_real_type(convolo_type type) {
    return type == CONVOLO_C64 ? CONVOLO_F32 : type == CONVOLO_C128 ? CONVOLO_F64 : type;
}

convolo_status cvl_gpu_launch(cvl_gpu_kernel *kernel, convolo_type type, cvl_gpu_grid grid, const void *arguments,
                              void *stream);

/* For a value in [1, 2^31). */
cvl_gpu_divisor cvl_gpu_divide_by(int64_t value);

#endif

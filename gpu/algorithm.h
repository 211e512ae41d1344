/* A GPU algorithm sees only arrays on the GPU. What all of them share is in the wrapper. */
#ifndef CVL_GPU_ALGORITHM_H
#define CVL_GPU_ALGORITHM_H

#include "core/algorithm.h"
#include "core/memory.h"
#include "gpu/describe.h"

/* One call. */
typedef struct cvl_gpu_job {
    const cvl_problem *problem;
    const int32_t *parameters;
    void *state;
    cvl_gpu_problem arguments; /* a weight gradient's y is dy */
    void *dw, *dbias, *packed, *workspace, *stream;
    size_t more_scratch; /* bytes of workspace past those of the estimate */
} cvl_gpu_job;

typedef struct cvl_gpu_algorithm {
    cvl_algorithm common;    /* ends with CVL_GPU_WRAPPER; its `candidates` goes through a shortlist */
    bool uses_plain_weights; /* the wrapper packs arguments.plain and arguments.facts */
    double (*magnification)(const cvl_problem *problem); /* of round-off, for the guard; NULL but for Winograd */
    void (*estimate)(const cvl_problem *problem, const int32_t *parameters, cvl_estimate *estimate);
    convolo_status (*create)(const cvl_problem *problem, const int32_t *parameters, void **state); /* may be NULL */
    void (*destroy)(void *state);                                                                  /* may be NULL */
    /* The bytes that a library wants at the workspace's end, beyond the estimate, given those that the limit leaves. */
    size_t (*more_scratch)(const void *state, size_t room); /* may be NULL */
    convolo_status (*pack)(const cvl_gpu_job *job);         /* may be NULL */
    convolo_status (*run)(const cvl_gpu_job *job);
} cvl_gpu_algorithm;

/* Terms in one single-precision running sum, beyond which its round-off would near the tolerance. */
#define CVL_GPU_LONGEST_SUM 32768

static inline bool cvl_gpu_sum_too_long(const cvl_problem *p, int64_t terms) {
    return !cvl_is_double(p->type) && terms > CVL_GPU_LONGEST_SUM;
}

/* The size of equal parts of `total`, as few as can be with none above `most`. */
static inline int64_t cvl_gpu_even_part(int64_t total, int64_t most) {
    return cvl_ceil_div(total, cvl_ceil_div(total, cvl_max(most, 1)));
}

/* Of the least power of two that is at least `count`, up to 2^most_bits. */
static inline int cvl_gpu_bits_for(int64_t count, int most_bits) {
    int bits = 0;
    while (bits < most_bits && (int64_t)1 << bits < count)
        bits++;
    return bits;
}

static inline void *cvl_gpu_region(const cvl_gpu_job *job, size_t offset) {
    return cvl_at(job->workspace, (int64_t)offset);
}

#endif

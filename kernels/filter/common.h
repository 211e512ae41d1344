/* Pieces that the slide and FIR kernels share. */
#ifndef CVL_KERNELS_FILTER_COMMON_H
#define CVL_KERNELS_FILTER_COMMON_H

#include "kernels/epilogue.h"
#include "kernels/filter/job.h"

CVL_INLINE epilogue epilogue_of_job(const cvl_filter_job *job) {
    if (job->problem)
        return epilogue_of(job->problem);
    return (epilogue){.only_bias = true};
}

/* One channel's bias in every lane. */
CVL_INLINE vec splat_bias(const epilogue *e, const real *bias) {
    if (!bias)
        return vec_zero();
    return e->is_complex ? vec_splat_pair(bias[0], bias[1]) : vec_splat(bias[0]);
}

/* Compilers otherwise repeat a load in each multiply-add that uses it, which is dear when it straddles cache lines. */
CVL_INLINE vec load_once(const real *from) {
    vec value = vec_load(from);
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    __asm__("" : "+v"(value));
#endif
    return value;
}

CVL_INLINE void prefetch_burst(cvl_prefetch *range) {
    const char *next = range->next;
    if (next >= range->end)
        return;
    const char *stop = range->next = next + range->burst;
    do {
        __builtin_prefetch(next, 0, 2);
        next += CVL_CACHE_LINE;
    } while (next < stop);
}

/* For kernels that read about as much as they write: a vector of each range is asked for with each vector of output. */
typedef struct paced_prefetch {
    const char *x, *y; /* NULL: none */
} paced_prefetch;

CVL_INLINE paced_prefetch start_prefetch(const cvl_filter_job *job) {
    const cvl_prefetch *ahead = job->ahead;
    if (!ahead)
        return (paced_prefetch){NULL, NULL};
    return (paced_prefetch){ahead[0].next, ahead[1].next < ahead[1].end ? ahead[1].next : NULL};
}

CVL_INLINE void prefetch_vector(paced_prefetch *ahead) {
    if (!ahead->x)
        return;
    __builtin_prefetch(ahead->x, 0, 2);
    ahead->x += VECTOR_BYTES;
    if (ahead->y) {
        __builtin_prefetch(ahead->y, 0, 2);
        ahead->y += VECTOR_BYTES;
    }
}

CVL_INLINE void stop_prefetch(const cvl_filter_job *job, const paced_prefetch *ahead) {
    if (ahead->x)
        job->ahead[0].next = ahead->x;
    if (ahead->y)
        job->ahead[1].next = ahead->y;
}

/* `to` is aligned to a vector. */
CVL_INLINE void store_past_cache(real *to, vec value) {
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    INTRINSIC(stream)(to, value);
#else
    vec_store(to, value);
#endif
}

CVL_INLINE bool is_vector_aligned(const real *y, int64_t strides) {
    return (uintptr_t)y % VECTOR_BYTES == 0 && strides % LANES == 0;
}

#endif

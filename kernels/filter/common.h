/* Pieces that the slide and FIR kernels share. */
#ifndef CVL_KERNELS_FILTER_COMMON_H
#define CVL_KERNELS_FILTER_COMMON_H

#include "kernels/filter/job.h"
#include "kernels/io/epilogue.h"

/* Compilers otherwise repeat a load in each multiply-add that uses it, which is dear when it straddles cache lines. */
CVL_INLINE vec load_once(const real *from) {
    vec value = vec_load(from);
#if defined(CVL_FOR_AVX512) || defined(CVL_FOR_AVX2)
    __asm__("" : "+v"(value));
#endif
    return value;
}

#endif

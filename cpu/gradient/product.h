/* The outer products of two sets of channels, summed over positions, on the GEMM microkernel. */
#ifndef CVL_CPU_GRADIENT_PRODUCT_H
#define CVL_CPU_GRADIENT_PRODUCT_H

#include "core/memory.h"
#include "cpu/gradient/gradient.h"
#include "kernels/dense/gemm.h"

/* Runs `gemm`, whose c has `rows` dense rows of `vectors` vectors, panel by panel. */
static inline void cvl_multiply_panels(convolo_type type, cvl_gemm gemm, int64_t rows, int64_t vectors,
                                       bool accumulates) {
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(type);
    gemm.c_vector = gemm.addend_vector = cvl_lanes(type);
    gemm.c_row = gemm.addend_row = vectors * gemm.c_vector;
    for (int64_t panels = cvl_ceil_div(vectors, kernels->max_vectors); panels > 0; panels--) {
        int64_t width = cvl_ceil_div(vectors, panels);
        cvl_gemm_split split = cvl_gemm_split_rows(&kernels->of_vectors[width], rows);
        gemm.addend = accumulates ? gemm.c : NULL;
        cvl_gemm_multiply(&gemm, &split);
        gemm.b = cvl_at(gemm.b, width * cvl_this_machine()->vector_bytes);
        gemm.c = cvl_at(gemm.c, width * cvl_this_machine()->vector_bytes);
        vectors -= width;
    }
}

/* Rough nanoseconds for one term of that. Narrow or low tiles are bound by their loads or their latency. */
static inline double cvl_term_time(int64_t rows, int64_t vectors) {
    double products = (double)rows * (double)vectors;
    return cvl_multiply_add_time() * (products < 6 ? 6 : vectors == 1 || rows == 1 ? 1.3 * products : products);
}

#endif

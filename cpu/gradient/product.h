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

/* Prefetches that come in long bursts overflow the queue of misses, and are lost. So a product that prefetches is cut
   into short runs, and each takes a few addresses. */
#define CVL_BURST_TERMS 16

/* Gives `gemm` a sum of `depth` terms, and the list to prefetch during `rows` rows by `reals` columns of it. */
static inline void cvl_pace_fetches(convolo_type type, cvl_gemm *gemm, cvl_gemm_run *runs, int64_t depth, int64_t rows,
                                    int64_t reals, cvl_prefetch_list *fetches) {
    const cvl_gemm_kernels *kernels = cvl_gemm_kernels_for(type);
    const int64_t each = fetches->next < fetches->end ? CVL_BURST_TERMS : depth;
    const int64_t tiles = cvl_ceil_div(rows, kernels->of_vectors[kernels->max_vectors].max_rows) *
                          cvl_ceil_div(reals, kernels->max_vectors * cvl_lanes(type));
    gemm->runs = runs;
    gemm->run_count = cvl_ceil_div(depth, each);
    for (int64_t i = 0; i < gemm->run_count; i++)
        runs[i] = (cvl_gemm_run){i * each * gemm->a_step, i * each * gemm->b_step, cvl_min(each, depth - i * each)};
    gemm->fetches = fetches->next < fetches->end ? fetches : NULL;
    fetches->pace = gemm->fetches ? cvl_ceil_div(fetches->end - fetches->next, tiles * gemm->run_count) : 0;
}

/* The slots for multiply-adds that one term of that takes. Narrow or low tiles are bound by their loads or their
   latency. */
static inline double cvl_term_slots(int64_t rows, int64_t vectors) {
    double products = (double)rows * (double)vectors;
    return products < 6 ? 6 : vectors == 1 || rows == 1 ? 1.3 * products : products;
}

#endif

/* A problem in the kernels' terms, and what their ways through its arrays depend on. */
#ifndef CVL_GPU_DESCRIBE_H
#define CVL_GPU_DESCRIBE_H

#include "core/problem.h"
#include "gpu/driver.h"

/* Without its arrays. */
cvl_gpu_problem cvl_gpu_describe(const cvl_problem *problem);

static inline int64_t cvl_gpu_pixels(const cvl_problem *p) { return p->batch * cvl_outputs(p); }

/* The elements in a vector. */
static inline int64_t cvl_gpu_vector(const cvl_problem *p) {
    return CVL_GPU_VECTOR_BYTES / (int64_t)cvl_element_bytes(p->type);
}

static inline bool cvl_gpu_edits_samples(const cvl_problem *p) { return cvl_fills(p) || p->skips_nan; }
static inline bool cvl_gpu_copies_samples(const cvl_problem *p) { return !p->x_storage && !cvl_gpu_edits_samples(p); }

static inline bool cvl_gpu_is_short_float(convolo_storage storage) {
    return storage == CONVOLO_STORAGE_F16 || storage == CONVOLO_STORAGE_BF16;
}

/* Whether x or y has its channels innermost, so that neighbouring threads should take neighbouring channels. */
bool cvl_gpu_channels_last(const cvl_problem *problem, convolo_array array);
/* Whether every row of x is adjacent samples that need no change, and is aligned as the first one is. */
bool cvl_gpu_has_vector_rows(const cvl_problem *problem);
/* The samples before a window from which x's vectors are aligned, if it starts at a multiple of a vector's outputs. */
static inline int64_t cvl_gpu_lead(const cvl_problem *p) { return cvl_modulo(-p->axis[2].before, cvl_gpu_vector(p)); }
/* The distance between a view's positions, batch items included, if they lie evenly spaced in C order; else 0. */
int64_t cvl_gpu_even_spacing(const cvl_view *view);

#endif

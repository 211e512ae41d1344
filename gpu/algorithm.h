/* A GPU algorithm sees only arrays on the GPU. What all of them share, staging host arrays above all, wraps it. */
#ifndef CVL_GPU_ALGORITHM_H
#define CVL_GPU_ALGORITHM_H

#include "core/algorithm.h"
#include "core/memory.h"
#include "gpu/driver.h"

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
    cvl_algorithm common;    /* ends with CVL_GPU_WRAPPER; its `candidates` starts with cvl_gpu_refusal */
    bool uses_plain_weights; /* the wrapper packs arguments.plain and arguments.gain */
    void (*estimate)(const cvl_problem *problem, const int32_t *parameters, cvl_estimate *estimate);
    convolo_status (*create)(const cvl_problem *problem, const int32_t *parameters, void **state); /* may be NULL */
    void (*destroy)(void *state);                                                                  /* may be NULL */
    /* The bytes that a library wants at the workspace's end, beyond the estimate, given those that the limit leaves. */
    size_t (*more_scratch)(const void *state, size_t room); /* may be NULL */
    convolo_status (*pack)(const cvl_gpu_job *job);         /* may be NULL */
    convolo_status (*run)(const cvl_gpu_job *job);
} cvl_gpu_algorithm;

/* Why no kernel can serve the problem, or NULL. */
const char *cvl_gpu_refusal(const cvl_problem *problem, const cvl_constraints *constraints);
/* The bytes that the workspace limit leaves for the algorithm's own workspace and packed weights. */
size_t cvl_gpu_budget(const cvl_gpu_algorithm *algorithm, const cvl_problem *problem,
                      const cvl_constraints *constraints);

void cvl_gpu_estimate(const cvl_problem *problem, const cvl_constraints *constraints, const cvl_choice *choice,
                      cvl_estimate *estimate);
convolo_status cvl_gpu_create(cvl_instance *instance);
convolo_status cvl_gpu_pack(const cvl_instance *instance, const cvl_call *call);
convolo_status cvl_gpu_run(const cvl_instance *instance, const cvl_call *call);
void cvl_gpu_destroy(void *state);

#define CVL_GPU_WRAPPER_WITHOUT_WEIGHTS                                                                \
    .fixed_threads = true, .estimate = cvl_gpu_estimate, .create = cvl_gpu_create, .run = cvl_gpu_run, \
    .destroy = cvl_gpu_destroy
#define CVL_GPU_WRAPPER CVL_GPU_WRAPPER_WITHOUT_WEIGHTS, .pack = cvl_gpu_pack

/* Terms in one single-precision running sum, beyond which its round-off would near the tolerance. */
#define CVL_GPU_LONGEST_SUM 32768

static inline bool cvl_gpu_sum_too_long(const cvl_problem *p, int64_t terms) {
    return !cvl_is_double(p->type) && terms > CVL_GPU_LONGEST_SUM;
}

static inline int64_t cvl_gpu_pixels(const cvl_problem *p) { return p->batch * cvl_outputs(p); }

static inline bool cvl_gpu_channels_last(const cvl_problem *p) {
    return cvl_out_channels(p) > 1 && cvl_abs(p->y_channel_stride) < cvl_abs(p->axis[2].y_stride);
}

/* The size of equal parts of `total`, as few as can be with none above `most`. */
static inline int64_t cvl_gpu_even_part(int64_t total, int64_t most) {
    return cvl_ceil_div(total, cvl_ceil_div(total, cvl_max(most, 1)));
}

/* Adds up the splits and applies the epilogue. */
convolo_status cvl_gpu_finish_sums(const cvl_gpu_job *job, const cvl_gpu_sums *sums);

extern const cvl_gpu_algorithm cvl_gpu_direct_plain, cvl_gpu_direct_tiled, cvl_gpu_direct_channels,
    cvl_gpu_gemm_implicit, cvl_gpu_gemm_cublas, cvl_gpu_winograd_cublas, cvl_gpu_fft_shared, cvl_gpu_fft_four_step,
    cvl_gpu_fft_cufft, cvl_gpu_fft_cufftw, cvl_gpu_direct_gradient;

#endif

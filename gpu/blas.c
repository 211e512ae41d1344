/* cuBLAS behind its function table. */
#include "gpu/blas.h"

#include "gpu/library.h"

#include <cublas_v2.h>
#include <pthread.h>

#define FUNCTIONS(F) \
    F(cublasCreate) F(cublasSetStream) F(cublasSetWorkspace) F(cublasGemmStridedBatchedEx) F(cublasGetStatusString)

#define HOPPER 9

static struct { FUNCTIONS(CVL_TABLE_FIELD) } blas;
static const char *const names[] = {FUNCTIONS(CVL_TABLE_NAME) NULL};
cvl_library cvl_cublas_library = {"libcublas.so." CVL_EXPAND_AND_QUOTE(CUBLAS_VER_MAJOR), names, &blas,
                                  CVL_CUDA_LIBDIR};

typedef struct context_handle {
    struct context_handle *next;
    unsigned long long context;
    cublasHandle_t handle;
} context_handle;

/* Guards the list, and each handle's stream and scratch memory from their setting to the launch. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static context_handle *handles;

static convolo_status check(const char *call, cublasStatus_t status) {
    if (status == CUBLAS_STATUS_SUCCESS)
        return CONVOLO_OK;
    return cvl_fail(status == CUBLAS_STATUS_ALLOC_FAILED ? CONVOLO_OUT_OF_MEMORY : CONVOLO_DEVICE_ERROR,
                    "%s failed: %s", call, blas.cublasGetStatusString(status));
}

#define CALL(function, ...) check(#function, blas.function(__VA_ARGS__))

const char *cvl_gpu_blas_refusal(const cvl_problem *problem, const cvl_constraints *constraints, int64_t depth) {
    const char *refusal = cvl_gpu_refusal(problem, constraints);
    if (refusal)
        return refusal;
    if (problem->group_out == 1)
        return "a group has only one output channel";
    if (cvl_gpu_sum_too_long(problem, depth))
        return "the sum is too long for single precision";
    return cvl_library_load(&cvl_cublas_library);
}

static convolo_status find_handle(unsigned long long context, void **state) {
    context_handle *entry = handles;
    while (entry && entry->context != context)
        entry = entry->next;
    if (!entry) {
        entry = cvl_allocate(sizeof *entry);
        if (!entry)
            return CONVOLO_OUT_OF_MEMORY;
        *entry = (context_handle){.next = handles, .context = context};
        convolo_status status = CALL(cublasCreate, &entry->handle);
        if (status != CONVOLO_OK) {
            cvl_free(entry);
            return status;
        }
        handles = entry;
    }
    *state = entry->handle;
    return CONVOLO_OK;
}

convolo_status cvl_gpu_blas_create(const cvl_problem *problem, const int32_t *parameters, void **state) {
    (void)problem;
    (void)parameters;
    const char *failure = cvl_library_load(&cvl_cublas_library);
    if (failure)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", failure);
    cvl_gpu_context context;
    CVL_TRY(cvl_gpu_enter(&context));
    pthread_mutex_lock(&lock);
    convolo_status status = find_handle(context.id, state);
    pthread_mutex_unlock(&lock);
    return status;
}

/* What NVIDIA recommends for the card. Under a limit it leaves half of the room to a program's other steps. */
size_t cvl_gpu_blas_more_scratch(const void *state, size_t room) {
    (void)state;
    size_t recommended = (size_t)(cvl_gpu_this_card()->architecture >= HOPPER ? 32 : 4) << 20;
    return recommended < room / 2 ? recommended : room / 2;
}

/* cuBLAS is column-major, so it is asked for the transpose. Its default mode never uses TF32. */
static convolo_status multiply(const cvl_gpu_job *job, const cvl_gpu_product *m) {
    static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    static const _Alignas(16) float single_one[2] = {1, 0};
    static const _Alignas(16) double double_one[2] = {1, 0}, zero[2] = {0, 0};
    bool wide = cvl_is_double(job->problem->type);
    cudaDataType type = types[job->problem->type];
    CVL_TRY(CALL(cublasSetStream, job->state, job->stream));
    CVL_TRY(CALL(cublasSetWorkspace, job->state, cvl_gpu_align_scratch(m->scratch),
                 CVL_GPU_BLAS_SCRATCH_BYTES + job->more_scratch - CVL_GPU_SCRATCH_ALIGNMENT));
    return CALL(cublasGemmStridedBatchedEx, job->state, CUBLAS_OP_N, CUBLAS_OP_N, (int)m->columns, (int)m->rows,
                (int)m->depth, wide ? (const void *)double_one : single_one, m->b, type, (int)m->columns,
                m->depth * m->columns, m->a, type, (int)m->depth, m->rows * m->depth, zero, m->c, type, (int)m->columns,
                m->rows * m->columns, (int)m->count, wide ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F,
                CUBLAS_GEMM_DEFAULT);
}

convolo_status cvl_gpu_multiply(const cvl_gpu_job *job, const cvl_gpu_product *product) {
    pthread_mutex_lock(&lock);
    convolo_status status = multiply(job, product);
    pthread_mutex_unlock(&lock);
    return status;
}

/* cuBLAS behind its function table. */
#include "gpu/blas.h"

#include "gpu/library.h"

#include <cublas_v2.h>
#include <pthread.h>

#define FUNCTIONS(F) \
    F(cublasCreate) F(cublasSetStream) F(cublasSetWorkspace) F(cublasGemmStridedBatchedEx) F(cublasGetStatusString)

#define HOPPER 9
#define SMALLEST_TILE 32 /* of a product, on each side */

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

const char *cvl_gpu_blas_refusal(const cvl_gpu_shortlist *shortlist, int64_t depth) {
    const cvl_problem *problem = &shortlist->problem;
    if (shortlist->refusal)
        return shortlist->refusal;
    if (problem->group_out == 1)
        return "a group has only one output channel";
    if (cvl_gpu_sum_too_long(problem, depth))
        return "the sum is too long for single precision";
    return cvl_library_load(&cvl_cublas_library);
}

int64_t cvl_gpu_blas_round(const cvl_gpu_shortlist *shortlist, int64_t total, size_t unit_bytes, size_t fixed_bytes,
                           size_t most_bytes) {
    size_t taken = fixed_bytes + CVL_GPU_BLAS_SCRATCH_BYTES,
           room = shortlist->budget > taken ? shortlist->budget - taken : 0;
    int64_t most = (int64_t)((room < most_bytes ? room : most_bytes) / unit_bytes);
    return cvl_gpu_even_part(cvl_ceil_div(total, CVL_GPU_PITCH_UNIT), most) * CVL_GPU_PITCH_UNIT;
}

void cvl_gpu_add_product(cvl_estimate *estimate, convolo_type type, const cvl_gpu_product *m) {
    double rows = (double)m->rows, columns = (double)m->columns, depth = (double)m->depth;
    double tiles =
        (double)m->count * (double)(cvl_ceil_div(m->rows, SMALLEST_TILE) * cvl_ceil_div(m->columns, SMALLEST_TILE));
    /* A multiprocessor needs a few of them to be busy. */
    double multiply_adds = (tiles + 2.0 * cvl_gpu_this_card()->multiprocessors) * SMALLEST_TILE * SMALLEST_TILE * depth;
    double speed = m->format || m->allows_tf32 ? cvl_gpu_tensor_speed(m->format) : 1 / cvl_gpu_arithmetic_cost(type);
    double bytes = (rows + columns) * depth * (double)cvl_stored_bytes(type, m->format) +
                   rows * columns * (double)cvl_element_bytes(type);
    cvl_gpu_add_library_call(estimate, multiply_adds / speed, (double)m->count * bytes);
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

/* cuBLAS is column-major, so a row-major c is asked for as its transpose. CUBLAS_COMPUTE_32F never uses TF32. */
static convolo_status multiply(const cvl_gpu_job *job, const cvl_gpu_product *m) {
    static const cudaDataType types[] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    static const _Alignas(16) float single_one[2] = {1, 0};
    static const _Alignas(16) double double_one[2] = {1, 0}, zero[2] = {0, 0};
    bool wide = cvl_is_double(job->problem->type), swaps = !m->c.transposed;
    const void *one = wide ? (const void *)double_one : single_one;
    cudaDataType type = types[job->problem->type];
    cudaDataType factors = !m->format ? type : m->format == CONVOLO_STORAGE_F16 ? CUDA_R_16F : CUDA_R_16BF;
    cublasComputeType_t sums = wide                           ? CUBLAS_COMPUTE_64F
                               : m->allows_tf32 && !m->format ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                              : CUBLAS_COMPUTE_32F;
    const cvl_gpu_matrix left = swaps ? cvl_gpu_transpose(m->b) : m->a, right = swaps ? cvl_gpu_transpose(m->a) : m->b;
    CVL_TRY(CALL(cublasSetStream, job->state, job->stream));
    CVL_TRY(CALL(cublasSetWorkspace, job->state, cvl_gpu_align_scratch(m->scratch),
                 CVL_GPU_BLAS_SCRATCH_BYTES + job->more_scratch - CVL_GPU_SCRATCH_ALIGNMENT));
    return CALL(cublasGemmStridedBatchedEx, job->state, left.transposed ? CUBLAS_OP_N : CUBLAS_OP_T,
                right.transposed ? CUBLAS_OP_N : CUBLAS_OP_T, (int)(swaps ? m->columns : m->rows),
                (int)(swaps ? m->rows : m->columns), (int)m->depth, one, left.data, factors, (int)left.pitch,
                left.batch_stride, right.data, factors, (int)right.pitch, right.batch_stride,
                m->accumulates ? one : zero, (void *)m->c.data, type, (int)m->c.pitch, m->c.batch_stride, (int)m->count,
                sums, CUBLAS_GEMM_DEFAULT);
}

convolo_status cvl_gpu_multiply(const cvl_gpu_job *job, const cvl_gpu_product *product) {
    pthread_mutex_lock(&lock);
    convolo_status status = multiply(job, product);
    pthread_mutex_unlock(&lock);
    return status;
}

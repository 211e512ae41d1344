/* cuFFTW as a transform provider. It exports FFTW's names with other flag values, so it is only ever reached through
   its own table. It checks no layout, copies gaps along with the data, and reports no failure; this file makes up
   for all three. */
#include "core/memory.h"
#include "gpu/cost.h"
#include "gpu/driver.h"
#include "gpu/library.h"
#include "gpu/transform.h"

#include <cufftw.h>
#include <pthread.h>
#include <string.h>

#define FUNCTIONS_OF(F, prefix)     \
    F(prefix##_plan_guru64_dft)     \
    F(prefix##_plan_guru64_dft_r2c) \
    F(prefix##_plan_guru64_dft_c2r) \
    F(prefix##_execute_dft) F(prefix##_execute_dft_r2c) F(prefix##_execute_dft_c2r) F(prefix##_destroy_plan)
#define FUNCTIONS(F) FUNCTIONS_OF(F, fftw) FUNCTIONS_OF(F, fftwf)

#define MOST_RANK 3

static struct { FUNCTIONS(CVL_TABLE_FIELD) } cufftw;
static const char *const names[] = {FUNCTIONS(CVL_TABLE_NAME) NULL};
cvl_library cvl_cufftw_library = {"libcufftw.so." CVL_EXPAND_AND_QUOTE(CUFFT_VER_MAJOR), names, &cufftw,
                                  CVL_CUDA_LIBDIR};

typedef struct plan {
    cvl_transform transform;
    cvl_gpu_context context;
    void *handle;         /* always out of place */
    pthread_mutex_t lock; /* the handle owns staging buffers */
    bool resident;
    size_t copy_bytes; /* of the input, where it must be kept or is also the output */
} plan;

static const char *unavailable(void) {
    return cvl_gpu_unavailable() ? cvl_gpu_unavailable() : cvl_library_load(&cvl_cufftw_library);
}

/* Whether the transform's axes nest in C order with nothing between them, and the batch lies outside or inside. */
static bool without_gaps(const cvl_transform *transform, cvl_side side) {
    cvl_transform_array array = cvl_transform_side(transform, side);
    int64_t count = cvl_transform_count(transform);
    bool interleaved = count > 1 && array.stride[0] == 1 && !cvl_transform_is_real(transform);
    int64_t step = interleaved ? count : 1;
    for (int d = array.rank - 1; d >= (int)interleaved; d--) {
        if (array.n[d] > 1 && array.stride[d] != step)
            return false;
        step *= array.n[d];
    }
    return true;
}

static const char *decline(const cvl_transform *given) {
    cvl_transform transform = *given;
    cvl_transform_normalize(&transform);
    const char *refusal = cvl_cufft_provider.decline(&transform);
    if (refusal)
        return refusal;
    if (cvl_transform_side(&transform, CVL_INPUT).lowest < 0 || cvl_transform_side(&transform, CVL_OUTPUT).lowest < 0)
        return "cuFFTW sizes its copies wrongly for negative strides";
    if (transform.batch_rank > 1)
        return "cuFFTW is trusted only with a batch that merges into one dimension";
    if (!without_gaps(&transform, CVL_INPUT) || !without_gaps(&transform, CVL_OUTPUT))
        return "cuFFTW is trusted only with arrays in C order without gaps, which it would copy too";
    return NULL;
}

/* The planner looks at where the arrays are, and never at what they hold. */
static void *plan_handle(const cvl_transform *t, void *in, void *out) {
    fftw_iodim64 dims[MOST_RANK];
    for (int d = 0; d < t->rank; d++)
        dims[d] = (fftw_iodim64){t->dim[d].n, t->dim[d].is, t->dim[d].os};
    /* It crashes without a batch dimension, and sizes its copies by that one's strides. */
    fftw_iodim64 batch = {1, cvl_transform_side(t, CVL_INPUT).elements, cvl_transform_side(t, CVL_OUTPUT).elements};
    if (t->batch_rank)
        batch = (fftw_iodim64){t->batch[0].n, t->batch[0].is, t->batch[0].os};
    bool wide = cvl_is_double(t->type);
    if (t->kind == CONVOLO_FFT_R2C)
        return wide ? cufftw.fftw_plan_guru64_dft_r2c(t->rank, dims, 1, &batch, in, out, FFTW_ESTIMATE)
                    : cufftw.fftwf_plan_guru64_dft_r2c(t->rank, dims, 1, &batch, in, out, FFTW_ESTIMATE);
    if (t->kind == CONVOLO_FFT_C2R)
        return wide ? cufftw.fftw_plan_guru64_dft_c2r(t->rank, dims, 1, &batch, in, out, FFTW_ESTIMATE)
                    : cufftw.fftwf_plan_guru64_dft_c2r(t->rank, dims, 1, &batch, in, out, FFTW_ESTIMATE);
    int sign = t->kind == CONVOLO_FFT_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
    return wide ? cufftw.fftw_plan_guru64_dft(t->rank, dims, 1, &batch, in, out, sign, FFTW_ESTIMATE)
                : cufftw.fftwf_plan_guru64_dft(t->rank, dims, 1, &batch, in, out, sign, FFTW_ESTIMATE);
}

static void execute_handle(const plan *self, void *in, void *out) {
    bool wide = cvl_is_double(self->transform.type);
    if (self->transform.kind == CONVOLO_FFT_R2C)
        wide ? cufftw.fftw_execute_dft_r2c(self->handle, in, out) : cufftw.fftwf_execute_dft_r2c(self->handle, in, out);
    else if (self->transform.kind == CONVOLO_FFT_C2R)
        wide ? cufftw.fftw_execute_dft_c2r(self->handle, in, out) : cufftw.fftwf_execute_dft_c2r(self->handle, in, out);
    else
        wide ? cufftw.fftw_execute_dft(self->handle, in, out) : cufftw.fftwf_execute_dft(self->handle, in, out);
}

static void destroy(void *state) {
    plan *self = state;
    if (!self)
        return;
    if (self->handle && !cvl_gpu_unavailable())
        (cvl_is_double(self->transform.type) ? cufftw.fftw_destroy_plan : cufftw.fftwf_destroy_plan)(self->handle);
    pthread_mutex_destroy(&self->lock);
    cvl_free(self);
}

static convolo_status make_handle(plan *self) {
    CVL_TRY(cvl_gpu_enter(&self->context));
    size_t bytes = (size_t)2 * CVL_ALIGNMENT;
    char *token = self->resident ? cvl_gpu_allocate(bytes) : cvl_allocate(bytes);
    if (!token)
        return CONVOLO_OUT_OF_MEMORY;
    self->handle = plan_handle(&self->transform, token, token + CVL_ALIGNMENT);
    (self->resident ? cvl_gpu_free : cvl_free)(token);
    return self->handle ? CONVOLO_OK : cvl_fail(CONVOLO_DEVICE_ERROR, "cuFFTW made no plan, and gives no reason");
}

static convolo_status make_plan(const cvl_transform *transform, bool resident, void **result) {
    if (unavailable())
        return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", unavailable());
    plan *self = cvl_allocate(sizeof *self);
    if (!self)
        return CONVOLO_OUT_OF_MEMORY;
    *self = (plan){.transform = *transform, .lock = PTHREAD_MUTEX_INITIALIZER, .resident = resident};
    cvl_transform_normalize(&self->transform);
    /* A host array is safe even from a complex-to-real transform, which destroys only the copy on the GPU. */
    if (transform->in_place || (resident && transform->kind == CONVOLO_FFT_C2R && !transform->may_destroy_input)) {
        cvl_transform_array in = cvl_transform_side(transform, CVL_INPUT);
        self->copy_bytes = cvl_transform_span_bytes(&in);
    }
    convolo_status status = make_handle(self);
    if (status == CONVOLO_OK)
        *result = self;
    else
        destroy(self);
    return status;
}

static convolo_status create_for_host(const cvl_transform *transform, const cvl_team *team, void **result) {
    (void)team;
    return make_plan(transform, false, result);
}

static convolo_status create_for_device(const cvl_transform *transform, const cvl_team *team, void **result) {
    (void)team;
    return make_plan(transform, true, result);
}

static size_t workspace_bytes(const void *state) { return cvl_bytes((double)((const plan *)state)->copy_bytes, 1); }

static convolo_status copy(const plan *self, void *to, const void *from, size_t bytes, void *stream) {
    if (self->resident)
        return cvl_gpu_copy(to, from, bytes, stream);
    memcpy(to, from, bytes);
    return CONVOLO_OK;
}

/* The output's first real starts as a signalling NaN, which no arithmetic yields: if it stays, nothing was written. */
static convolo_status execute(void *state, const cvl_transform_call *call) {
    static const uint32_t single_mark = 0x7fa5c0de;
    static const uint64_t double_mark = 0x7ff5c0dec0dec0de;
    plan *self = state;
    size_t real = cvl_real_bytes(self->transform.type);
    const void *mark = real == sizeof single_mark ? (const void *)&single_mark : &double_mark;
    void *in = self->copy_bytes ? call->workspace : (void *)call->in;
    CVL_TRY(cvl_gpu_resume(&self->context));
    if (self->copy_bytes)
        CVL_TRY(copy(self, in, call->in, self->copy_bytes, call->gpu_stream));
    /* On the GPU this waits for the caller's stream, as it must before work on the default one. */
    CVL_TRY(copy(self, call->out, mark, real, call->gpu_stream));
    pthread_mutex_lock(&self->lock);
    execute_handle(self, in, call->out);
    pthread_mutex_unlock(&self->lock);
    CVL_TRY(cvl_gpu_synchronize(NULL));
    uint64_t first = 0;
    CVL_TRY(copy(self, &first, call->out, real, call->gpu_stream));
    if (memcmp(&first, mark, real) == 0)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "cuFFTW failed silently: it wrote no result");
    return CONVOLO_OK;
}

const cvl_transform_provider cvl_cufftw_provider = {
    .device = CONVOLO_DEVICE_GPU,
    .memory = CONVOLO_MEMORY_HOST,
    .unavailable = unavailable,
    .decline = decline,
    .count = cvl_gpu_count_transform_with_transfers,
    .plan = create_for_host,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};

const cvl_transform_provider cvl_cufftw_resident_provider = {
    .device = CONVOLO_DEVICE_GPU,
    .memory = CONVOLO_MEMORY_GPU,
    .unavailable = unavailable,
    .decline = decline,
    .plan = create_for_device,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};

/* Native cuFFT as a transform provider. An array that cuFFT cannot address, or would destroy, goes through a dense
   copy in the workspace. */
#include "core/memory.h"
#include "gpu/cost.h"
#include "gpu/driver.h"
#include "gpu/library.h"
#include "gpu/transform.h"

#include <cufftXt.h>
#include <pthread.h>

#define FUNCTIONS(F)          \
    F(cufftCreate)            \
    F(cufftSetAutoAllocation) \
    F(cufftMakePlanMany64) F(cufftSetStream) F(cufftSetWorkArea) F(cufftXtExec) F(cufftDestroy)

#define MOST_RANK 3

static struct { FUNCTIONS(CVL_TABLE_FIELD) } cufft;
static const char *const names[] = {FUNCTIONS(CVL_TABLE_NAME) NULL};
cvl_library cvl_cufft_library = {"libcufft.so." CVL_EXPAND_AND_QUOTE(CUFFT_VER_MAJOR), names, &cufft, CVL_CUDA_LIBDIR};

typedef struct plan {
    cvl_transform transform, dense;
    cvl_gpu_context context;
    bool created, repacked[2]; /* by cvl_side */
    cufftHandle handle;
    pthread_mutex_t lock; /* guards the handle's stream and work area, from their setting to the launch */
    size_t copy[2], scratch, workspace_bytes;
} plan;

static convolo_status check(const char *call, cufftResult result) {
    if (result == CUFFT_SUCCESS)
        return CONVOLO_OK;
    return cvl_fail(result == CUFFT_ALLOC_FAILED ? CONVOLO_OUT_OF_MEMORY : CONVOLO_DEVICE_ERROR,
                    "%s failed with cuFFT error %d", call, (int)result);
}

#define CALL(function, ...) check(#function, cufft.function(__VA_ARGS__))

static const char *unavailable(void) {
    return cvl_gpu_unavailable() ? cvl_gpu_unavailable() : cvl_library_load(&cvl_cufft_library);
}

static const char *decline(const cvl_transform *given) {
    cvl_transform transform = *given;
    cvl_transform_normalize(&transform);
    if (transform.split || cvl_is_real_to_real(transform.kind))
        return "cuFFT has neither split arrays nor real-to-real transforms";
    if (transform.rank > MOST_RANK)
        return "cuFFT transforms at most three dimensions";
    if (cvl_transform_count(&transform) * (cvl_transform_points(&transform) + 2) > INT32_MAX / 2)
        return "the GPU's limit is 2^30 points in all";
    return NULL;
}

/* One array as cuFFT addresses it: b * distance + ((x * embed[1] + y) * embed[2] + z) * stride. */
typedef struct addressing {
    long long embed[MOST_RANK], stride, distance;
} addressing;

/* False if it cannot be put so. Real transforms are trusted only with dense rows: others may spoil the input. */
static bool address(const cvl_transform *transform, cvl_side side, addressing *result) {
    cvl_transform_array array = cvl_transform_side(transform, side);
    const int64_t *n = array.n + transform->batch_rank, *stride = array.stride + transform->batch_rank;
    bool real = cvl_transform_is_real(transform);
    *result = (addressing){.embed = {n[0]}, .stride = stride[transform->rank - 1]};
    result->distance = transform->batch_rank ? array.stride[0] : n[0] * stride[0];
    if (transform->batch_rank > 1 || result->stride < 1 || result->distance < 1)
        return false;
    for (int d = transform->rank - 1; d > 0; d--) {
        result->embed[d] = stride[d - 1] / stride[d];
        if (stride[d - 1] % stride[d] || result->embed[d] < n[d] || (real && result->embed[d] > n[d]))
            return false;
    }
    return !real || (result->stride == 1 && result->distance == n[0] * stride[0]);
}

/* The same dimensions without gaps, in C order. */
static cvl_transform densely(const cvl_transform *transform) {
    int64_t n[MOST_RANK];
    for (int d = 0; d < transform->rank; d++)
        n[d] = transform->dim[d].n;
    return cvl_dense_transform(transform->kind, transform->type, transform->rank, n, cvl_transform_count(transform));
}

static void choose_copies(plan *self, bool always, addressing sides[2]) {
    const cvl_transform *t = &self->transform;
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++)
        self->repacked[side] = !address(t, side, &sides[side]) || always;
    if (t->kind == CONVOLO_FFT_C2R && !t->may_destroy_input)
        self->repacked[CVL_INPUT] = true;
    if (t->in_place && (cvl_transform_is_real(t) || !cvl_transform_stays_put(t)))
        self->repacked[CVL_INPUT] = true;
    for (cvl_side side = CVL_INPUT; side <= CVL_OUTPUT; side++) {
        if (!self->repacked[side])
            continue;
        cvl_transform_array array = cvl_transform_side(&self->dense, side);
        self->copy[side] = cvl_reserve(&self->workspace_bytes, (double)array.elements, array.element_bytes);
        address(&self->dense, side, &sides[side]);
    }
}

static convolo_status make_handle(plan *self, addressing sides[2]) {
    static const cufftType types[2][4] = {{CUFFT_C2C, CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                          {CUFFT_Z2Z, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    const cvl_transform *t = &self->transform;
    long long n[MOST_RANK];
    for (int d = 0; d < t->rank; d++)
        n[d] = t->dim[d].n;
    size_t bytes = 0;
    CVL_TRY(cvl_gpu_enter(&self->context));
    CVL_TRY(CALL(cufftCreate, &self->handle));
    self->created = true;
    CVL_TRY(CALL(cufftSetAutoAllocation, self->handle, 0));
    CVL_TRY(CALL(cufftMakePlanMany64, self->handle, t->rank, n, sides[0].embed, sides[0].stride, sides[0].distance,
                 sides[1].embed, sides[1].stride, sides[1].distance, types[cvl_is_double(t->type)][t->kind],
                 cvl_transform_count(t), &bytes));
    self->scratch = cvl_reserve(&self->workspace_bytes, bytes ? (double)bytes + CVL_GPU_SCRATCH_ALIGNMENT : 0, 1);
    return CONVOLO_OK;
}

static void destroy(void *state) {
    plan *self = state;
    if (!self)
        return;
    if (self->created && !cvl_gpu_unavailable())
        (void)cufft.cufftDestroy(self->handle); /* fails only if the context is gone, and the plan with it */
    pthread_mutex_destroy(&self->lock);
    cvl_free(self);
}

static convolo_status make_plan(const cvl_transform *transform, bool always_repack, void **result) {
    if (unavailable())
        return cvl_fail(CONVOLO_DEVICE_ERROR, "%s", unavailable());
    plan *self = cvl_allocate(sizeof *self);
    if (!self)
        return CONVOLO_OUT_OF_MEMORY;
    *self = (plan){.transform = *transform, .lock = PTHREAD_MUTEX_INITIALIZER};
    cvl_transform_normalize(&self->transform);
    self->dense = densely(&self->transform);
    addressing sides[2];
    choose_copies(self, always_repack, sides);
    convolo_status status = make_handle(self, sides);
    if (status == CONVOLO_OK)
        *result = self;
    else
        destroy(self);
    return status;
}

static convolo_status create(const cvl_transform *transform, const cvl_team *team, void **result) {
    (void)team;
    return make_plan(transform, false, result);
}

static size_t workspace_bytes(const void *state) { return ((const plan *)state)->workspace_bytes; }

/* Copies the caller's input to its dense copy, or the dense output to the caller's. */
static convolo_status repack(const plan *self, cvl_side side, const void *from, void *to, void *stream) {
    static cvl_gpu_kernel kernel = {.name = "cvl_strided_copy"};
    cvl_transform_array array = cvl_transform_side(&self->transform, side);
    int64_t parts = (int64_t)(array.element_bytes / cvl_real_bytes(self->transform.type)), step = 1;
    cvl_gpu_strided_copy a = {.from = from, .to = to, .rank = array.rank + 1, .count = (int)(array.elements * parts)};
    int64_t *strided = side == CVL_INPUT ? a.from_stride : a.to_stride;
    int64_t *dense = side == CVL_INPUT ? a.to_stride : a.from_stride;
    for (int d = array.rank; d >= 0; d--) {
        a.n[d] = cvl_gpu_divide_by(d == array.rank ? parts : array.n[d]);
        strided[d] = d == array.rank ? 1 : array.stride[d] * parts;
        dense[d] = step;
        step *= a.n[d].value;
    }
    return cvl_gpu_launch(&kernel, cvl_gpu_real_type(self->transform.type), cvl_gpu_flat_grid(a.count), &a, stream);
}

static convolo_status launch(const plan *self, const cvl_transform_call *call, void *in, void *out) {
    convolo_fft_kind kind = self->transform.kind;
    CVL_TRY(CALL(cufftSetStream, self->handle, call->gpu_stream));
    if (self->workspace_bytes > self->scratch)
        CVL_TRY(CALL(cufftSetWorkArea, self->handle,
                     cvl_gpu_align_scratch(cvl_at(call->workspace, (int64_t)self->scratch))));
    return CALL(cufftXtExec, self->handle, in, out,
                kind == CONVOLO_FFT_FORWARD || kind == CONVOLO_FFT_R2C ? CUFFT_FORWARD : CUFFT_INVERSE);
}

static convolo_status run(plan *self, const cvl_transform_call *call) {
    void *in = self->repacked[CVL_INPUT] ? cvl_at(call->workspace, (int64_t)self->copy[CVL_INPUT]) : (void *)call->in;
    void *out = self->repacked[CVL_OUTPUT] ? cvl_at(call->workspace, (int64_t)self->copy[CVL_OUTPUT]) : call->out;
    if (self->repacked[CVL_INPUT])
        CVL_TRY(repack(self, CVL_INPUT, call->in, in, call->gpu_stream));
    pthread_mutex_lock(&self->lock);
    convolo_status status = launch(self, call, in, out);
    pthread_mutex_unlock(&self->lock);
    CVL_TRY(status);
    return self->repacked[CVL_OUTPUT] ? repack(self, CVL_OUTPUT, out, call->out, call->gpu_stream) : CONVOLO_OK;
}

/* cuFFT wants even real arrays aligned like complex ones. That is rarely missed, so plans keep nothing ready for it. */
static convolo_status run_misaligned(const plan *self, cvl_transform_call call) {
    void *repacking = NULL;
    CVL_TRY(make_plan(&self->transform, true, &repacking));
    call.workspace = cvl_gpu_allocate(workspace_bytes(repacking));
    convolo_status status = call.workspace ? run(repacking, &call) : CONVOLO_OUT_OF_MEMORY;
    if (status == CONVOLO_OK)
        status = cvl_gpu_synchronize(call.gpu_stream);
    cvl_gpu_free(call.workspace);
    destroy(repacking);
    return status;
}

static convolo_status execute(void *state, const cvl_transform_call *call) {
    plan *self = state;
    CVL_TRY(cvl_gpu_resume(&self->context));
    CVL_TRY(cvl_gpu_require_resident("in", call->in));
    CVL_TRY(cvl_gpu_require_resident("out", call->out));
    uintptr_t addresses =
        (self->repacked[CVL_INPUT] ? 0 : (uintptr_t)call->in) | (self->repacked[CVL_OUTPUT] ? 0 : (uintptr_t)call->out);
    return addresses % cvl_element_bytes(self->transform.type) ? run_misaligned(self, *call) : run(self, call);
}

const cvl_transform_provider cvl_cufft_provider = {
    .device = CONVOLO_DEVICE_GPU,
    .memory = CONVOLO_MEMORY_GPU,
    .unavailable = unavailable,
    .decline = decline,
    .count = cvl_gpu_count_transform,
    .plan = create,
    .workspace_bytes = workspace_bytes,
    .execute = execute,
    .destroy = destroy,
};

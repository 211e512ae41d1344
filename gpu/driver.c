/* The driver API behind its function table. */
#include "gpu/driver.h"

#include "core/arithmetic.h"
#include "gpu/images.h"
#include "gpu/library.h"

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

// clang-format off
#define FUNCTIONS(F)                                                                                      \
    F(cuInit) F(cuDriverGetVersion) F(cuGetErrorString)                                                   \
    F(cuDeviceGet) F(cuDeviceGetName) F(cuDeviceGetAttribute) F(cuDevicePrimaryCtxRetain)                 \
    F(cuCtxGetCurrent) F(cuCtxSetCurrent) F(cuCtxGetDevice) F(cuCtxGetId)                                 \
    F(cuMemAlloc) F(cuMemFree) F(cuMemcpyAsync) F(cuPointerGetAttribute) F(cuStreamSynchronize)           \
    F(cuDeviceGetCount) F(cuStreamIsCapturing) F(cuMemAllocAsync) F(cuMemFreeAsync) F(cuMemsetD8Async)      \
    F(cuEventCreate) F(cuEventRecord) F(cuEventSynchronize) F(cuEventElapsedTime) F(cuEventDestroy)       \
    F(cuLibraryLoadData) F(cuLibraryGetKernel) F(cuKernelSetAttribute) F(cuLaunchKernel)
// clang-format on

#define MOST_CARDS 64
#define DEFAULT_SHARED_BYTES (49152 - CVL_GPU_STATIC_SHARED_BYTES) /* what any kernel may take without asking */

static struct { FUNCTIONS(CVL_TABLE_FIELD) } driver;
static const char *const names[] = {FUNCTIONS(CVL_TABLE_NAME) NULL};

static const cvl_gpu_card typical_card = {"", CVL_GPU_OLDEST_ARCHITECTURE, 108, 163 * 1024, 2};
static cvl_gpu_card cards[MOST_CARDS]; /* by CUdevice */
static CUlibrary images[CVL_GPU_IMAGES];
static char absence[400];

static convolo_status check(const char *call, CUresult result) {
    if (result == CUDA_SUCCESS)
        return CONVOLO_OK;
    const char *text = NULL;
    if (driver.cuGetErrorString(result, &text) != CUDA_SUCCESS)
        text = "unknown error";
    return cvl_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? CONVOLO_OUT_OF_MEMORY : CONVOLO_DEVICE_ERROR,
                    "%s failed: %s (CUDA error %d)", call, text, (int)result);
}

#define CALL(function, ...) check(#function, driver.function(__VA_ARGS__))

static convolo_status describe_card(CUdevice device, cvl_gpu_card *card) {
    CVL_TRY(CALL(cuDeviceGetName, card->name, sizeof card->name, device));
    CVL_TRY(CALL(cuDeviceGetAttribute, &card->architecture, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    CVL_TRY(CALL(cuDeviceGetAttribute, &card->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
    CVL_TRY(CALL(cuDeviceGetAttribute, &card->double_slowness,
                 CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, device));
    CVL_TRY(
        CALL(cuDeviceGetAttribute, &card->shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device));
    card->shared_bytes -= CVL_GPU_STATIC_SHARED_BYTES;
    return CONVOLO_OK;
}

/* Fails unless one of them is new enough. */
static convolo_status describe_cards(void) {
    int count = 0, newest = 0;
    CVL_TRY(CALL(cuDeviceGetCount, &count));
    for (int i = 0; i < count && i < MOST_CARDS; i++) {
        CVL_TRY(describe_card(i, &cards[i]));
        newest = cards[i].architecture > cards[newest].architecture ? i : newest;
    }
    if (cards[newest].architecture < CVL_GPU_OLDEST_ARCHITECTURE)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "the %s has compute capability %d, and convolo needs %d or more",
                        cards[newest].name, cards[newest].architecture, CVL_GPU_OLDEST_ARCHITECTURE);
    return CONVOLO_OK;
}

static convolo_status start_driver(void) {
    static cvl_library library = {.file = "libcuda.so.1", .names = names, .table = &driver, .folder = CVL_CUDA_LIBDIR};
    const char *failure = cvl_library_load(&library);
    if (failure)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "no usable NVIDIA driver: %s", failure);
    int version = 0;
    CVL_TRY(CALL(cuInit, 0));
    CVL_TRY(CALL(cuDriverGetVersion, &version));
    if (version / 1000 < CUDA_VERSION / 1000)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "the NVIDIA driver supports CUDA %d, and this build needs CUDA %d",
                        version / 1000, CUDA_VERSION / 1000);
    CVL_TRY(describe_cards());
    for (int i = 0; i < CVL_GPU_IMAGES; i++)
        CVL_TRY(CALL(cuLibraryLoadData, &images[i], cvl_gpu_images[i], NULL, NULL, 0, NULL, NULL, 0));
    return CONVOLO_OK;
}

static void give_up_in_child(void) {
    static const char reason[] = "this process was forked after CUDA had started, which CUDA does not survive";
    memcpy(absence, reason, sizeof reason);
}

static void start(void) {
    if (start_driver() == CONVOLO_OK)
        pthread_atfork(NULL, NULL, give_up_in_child);
    else
        snprintf(absence, sizeof absence, "%s", convolo_last_error());
}

const char *cvl_gpu_unavailable(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return absence[0] ? absence : NULL;
}

const cvl_gpu_card *cvl_gpu_this_card(void) {
    CUdevice device = 0;
    if (cvl_gpu_unavailable())
        return &typical_card;
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS) /* no context is current */
        device = 0;
    return device < MOST_CARDS ? &cards[device] : &typical_card;
}

/* `preferred` is made current if no context is; NULL stands for the first card's primary one. */
static convolo_status enter(CUcontext preferred, cvl_gpu_context *context) {
    if (cvl_gpu_unavailable())
        return cvl_fail(CONVOLO_DEVICE_ERROR, "there is no GPU: %s", absence);
    CUcontext current = NULL;
    CVL_TRY(CALL(cuCtxGetCurrent, &current));
    if (!current) {
        CUdevice device = 0;
        current = preferred;
        if (!current) {
            CVL_TRY(CALL(cuDeviceGet, &device, 0));
            CVL_TRY(CALL(cuDevicePrimaryCtxRetain, &current, device));
        }
        CVL_TRY(CALL(cuCtxSetCurrent, current));
    }
    if (!context)
        return CONVOLO_OK;
    context->handle = current;
    return CALL(cuCtxGetId, current, &context->id);
}

convolo_status cvl_gpu_enter(cvl_gpu_context *context) { return enter(NULL, context); }

convolo_status cvl_gpu_resume(const cvl_gpu_context *context) {
    cvl_gpu_context current;
    CVL_TRY(enter(context->handle, &current));
    if (current.id != context->id)
        return cvl_fail(CONVOLO_DEVICE_ERROR, "the current CUDA context is not the one that the plan was made in");
    return CONVOLO_OK;
}

/* 0 for memory that CUDA does not know. */
static unsigned memory_type(const void *memory) {
    unsigned type = 0;
    CUresult result = driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)memory);
    return result == CUDA_SUCCESS ? type : 0;
}

convolo_status cvl_gpu_require_resident(const char *name, const void *array) {
    if (array && !memory_type(array))
        return cvl_invalid("%s (%p) is not in GPU memory, but the plan was made for CONVOLO_MEMORY_GPU", name, array);
    return CONVOLO_OK;
}

void *cvl_gpu_allocate(size_t bytes) {
    CUdeviceptr memory = 0;
    if (cvl_gpu_enter(NULL) != CONVOLO_OK || CALL(cuMemAlloc, &memory, bytes ? bytes : 1) != CONVOLO_OK) {
        cvl_set_error("cannot allocate %zu bytes on the GPU: %s", bytes, convolo_last_error());
        return NULL;
    }
    return (void *)memory; /* NOLINT(performance-no-int-to-ptr): the driver's pointers are integers */
}

/* A failure here means that the context is gone, and its memory with it. */
void cvl_gpu_free(void *memory) {
    if (memory && cvl_gpu_enter(NULL) == CONVOLO_OK)
        (void)driver.cuMemFree((CUdeviceptr)memory);
}

convolo_status cvl_gpu_allocate_in_graph(size_t bytes, void *stream, void **memory) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUdeviceptr address = 0;
    if (stream) /* the default stream cannot be captured */
        CVL_TRY(CALL(cuStreamIsCapturing, stream, &capture));
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        CVL_TRY(CALL(cuMemAllocAsync, &address, bytes, stream));
    *memory = (void *)address; /* NOLINT(performance-no-int-to-ptr) */
    return CONVOLO_OK;
}

/* A failure here spoils the capture, and ending it says so. */
void cvl_gpu_free_in_graph(void *memory, void *stream) { (void)driver.cuMemFreeAsync((CUdeviceptr)memory, stream); }

convolo_status cvl_gpu_synchronize(void *stream) {
    CVL_TRY(cvl_gpu_enter(NULL));
    return CALL(cuStreamSynchronize, stream);
}

convolo_status cvl_gpu_copy(void *to, const void *from, size_t bytes, void *stream) {
    CVL_TRY(cvl_gpu_enter(NULL));
    if (bytes == 0)
        return CONVOLO_OK;
    CVL_TRY(CALL(cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
    bool on_device = memory_type(to) == CU_MEMORYTYPE_DEVICE && memory_type(from) == CU_MEMORYTYPE_DEVICE;
    return on_device ? CONVOLO_OK : CALL(cuStreamSynchronize, stream);
}

convolo_status cvl_gpu_clear(void *memory, size_t bytes, void *stream) {
    return CALL(cuMemsetD8Async, (CUdeviceptr)memory, 0, bytes, stream);
}

static convolo_status time_between(CUevent events[2], convolo_status (*queue)(void *data), void *data, void *stream,
                                   double *seconds) {
    float milliseconds = 0;
    CVL_TRY(CALL(cuEventCreate, &events[0], CU_EVENT_DEFAULT));
    CVL_TRY(CALL(cuEventCreate, &events[1], CU_EVENT_DEFAULT));
    CVL_TRY(CALL(cuEventRecord, events[0], stream));
    CVL_TRY(queue(data));
    CVL_TRY(CALL(cuEventRecord, events[1], stream));
    CVL_TRY(CALL(cuEventSynchronize, events[1]));
    CVL_TRY(CALL(cuEventElapsedTime, &milliseconds, events[0], events[1]));
    *seconds = milliseconds * 1e-3;
    return CONVOLO_OK;
}

convolo_status cvl_gpu_time(convolo_status (*queue)(void *data), void *data, void *stream, double *seconds) {
    CVL_TRY(cvl_gpu_enter(NULL));
    CUevent events[2] = {NULL, NULL};
    convolo_status status = time_between(events, queue, data, stream, seconds);
    for (int i = 0; i < 2; i++) {
        CUresult result = events[i] ? driver.cuEventDestroy(events[i]) : CUDA_SUCCESS;
        if (status == CONVOLO_OK)
            status = check("cuEventDestroy", result);
    }
    return status;
}

static convolo_status find_kernel(cvl_gpu_kernel *kernel, convolo_type type) {
    static const char *const suffixes[] = {"f32", "f64", "c64", "c128"};
    char name[64];
    snprintf(name, sizeof name, "%s_%s", kernel->name, suffixes[type]);
    CUkernel found = NULL;
    CUresult result = CUDA_ERROR_NOT_FOUND;
    for (int i = 0; i < CVL_GPU_IMAGES && result == CUDA_ERROR_NOT_FOUND; i++)
        result = driver.cuLibraryGetKernel(&found, images[i], name);
    CVL_TRY(check(name, result));
    kernel->handle[type] = found;
    return CONVOLO_OK;
}

static convolo_status enlarge_shared_memory(cvl_gpu_kernel *kernel, convolo_type type) {
    CUdevice device = 0;
    CVL_TRY(CALL(cuCtxGetDevice, &device));
    uint64_t bit = device < MOST_CARDS ? (uint64_t)1 << device : 0;
    if (kernel->enlarged[type] & bit)
        return CONVOLO_OK;
    CVL_TRY(CALL(cuKernelSetAttribute, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 cvl_gpu_this_card()->shared_bytes, kernel->handle[type], device));
    kernel->enlarged[type] |= bit;
    return CONVOLO_OK;
}

convolo_status cvl_gpu_launch(cvl_gpu_kernel *kernel, convolo_type type, cvl_gpu_grid grid, const void *arguments,
                              void *stream) {
    if (grid.blocks > INT32_MAX)
        return cvl_fail(CONVOLO_UNSUPPORTED, "%s would need %lld blocks", kernel->name, (long long)grid.blocks);
    if (!kernel->handle[type])
        CVL_TRY(find_kernel(kernel, type));
    if (grid.shared_bytes > DEFAULT_SHARED_BYTES)
        CVL_TRY(enlarge_shared_memory(kernel, type));
    void *parameters[] = {(void *)arguments};
    return check(kernel->name,
                 driver.cuLaunchKernel(kernel->handle[type], (unsigned)grid.blocks, 1, 1, (unsigned)grid.threads, 1, 1,
                                       (unsigned)grid.shared_bytes, stream, parameters, NULL));
}

/* Granlund and Montgomery's round-up method: the multiplier's top bit is the addition in `quotient`. */
cvl_gpu_divisor cvl_gpu_divide_by(int64_t value) {
    int shift = value > 1 ? 64 - __builtin_clzll((uint64_t)value - 1) : 0;
    uint64_t excess = ((uint64_t)1 << shift) - (uint64_t)value;
    return (cvl_gpu_divisor){(int)value, shift, (unsigned)((excess << 32) / (uint64_t)value + 1)};
}

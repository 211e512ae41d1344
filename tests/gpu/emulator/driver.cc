/* The driver's double: device memory is the heap, where a sanitizer watches it, and every call completes at once.
   There are two cards, each with one context; CUDA_VISIBLE_DEVICES=1 leaves only the smaller. */
#include "tests/gpu/emulator/emulator.h"

#include <chrono>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <unistd.h>
#include <utility>

namespace emulator {

std::recursive_mutex lock;
long resources;
Watcher watcher;

struct Allocation {
    size_t bytes;
    CUcontext context;
};

static std::map<const char *, Allocation> allocations;
static thread_local CUcontext current;
static pid_t started_in;
long work_area_factor = 1;
size_t blas_workspace_bytes;
static long calls_until_failure;

bool must_fail() {
    std::lock_guard guard(lock);
    EXPECT(getpid() == started_in); /* CUDA does not survive a fork */
    return calls_until_failure > 0 && --calls_until_failure == 0;
}

bool on_device(const void *memory, size_t bytes) {
    std::lock_guard guard(lock);
    auto after = allocations.upper_bound(static_cast<const char *>(memory));
    return after != allocations.begin() && std::prev(after)->second.context == current &&
           static_cast<const char *>(memory) + bytes <= std::prev(after)->first + std::prev(after)->second.bytes;
}

} // namespace emulator

using namespace emulator;
using Instant = std::chrono::steady_clock::time_point;

struct Card {
    const char *name;
    int shared_bytes, double_slowness, multiprocessors;
    bool started;
    std::map<CUkernel, int> enlarged;
};

static constexpr int static_shared_bytes = 128; /* of largest_in_block, which counts against the limits */
static constexpr int default_shared_bytes = 48 * 1024 - static_shared_bytes;
static Card all_cards[] = {{"emulator (not a GPU)", 163 * 1024, 2, 8, false, {}},
                           {"small emulator (not a GPU)", 99 * 1024, 64, 8, false, {}}};
static Card *cards = all_cards; /* a card's address is its context */
static std::chrono::milliseconds start_up;
static std::set<CUstream> capturing;
static std::set<CUdeviceptr> graph_memory;
static char streams[256];
static unsigned stream_count;

static Card &card() { return *reinterpret_cast<Card *>(current); }

#define ENTER                              \
    std::lock_guard guard(lock);           \
    if (!current)                          \
        return CUDA_ERROR_INVALID_CONTEXT; \
    if (must_fail())                       \
    return CUDA_ERROR_UNKNOWN

template <typename T, typename Value> static CUresult give(T *result, Value value) {
    *result = (T)value;
    return CUDA_SUCCESS;
}

extern "C" {

/* Makes the n-th call from now fail, or none for 0. Returns how many calls the last request still had to go. */
long emulator_fail_call(long n) {
    std::lock_guard guard(lock);
    std::swap(n, calls_until_failure);
    return n;
}

long emulator_resources() { return resources; }

/* The next use of the first card's primary context takes that long. */
void emulator_slow_start(long milliseconds) {
    start_up = std::chrono::milliseconds(milliseconds);
    cards->started = false;
    current = nullptr;
}

/* cuFFT's work areas become this many times their data. */
void emulator_work_area_factor(long factor) { work_area_factor = factor; }
size_t emulator_blas_workspace_bytes() { return blas_workspace_bytes; }

/* For counting instructions. The first card takes an H100's size, so that plans are the same as there. */
void emulator_only_watch(Watcher wanted) {
    watcher = wanted;
    cards->shared_bytes = 227 * 1024;
    cards->multiprocessors = 132;
}

CUresult cuInit(unsigned) {
    const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
    cards = all_cards + (visible && std::string(visible) == "1");
    started_in = started_in ? started_in : getpid();
    return getpid() == started_in ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int *version) { return give(version, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult, const char **text) { return give(text, "emulated failure"); }
CUresult cuDeviceGetCount(int *count) { return give(count, std::end(all_cards) - cards); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { return give(device, ordinal); }
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxGetDevice(CUdevice *device) {
    return current ? give(device, &card() - cards) : CUDA_ERROR_INVALID_CONTEXT;
}
CUresult cuStreamCreate(CUstream *stream, unsigned) { return give(stream, &streams[stream_count++ % sizeof streams]); }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    return context || current ? give(id, context ? context : current) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    std::lock_guard guard(lock);
    if (!std::exchange(cards[device].started, true))
        std::this_thread::sleep_for(start_up);
    return give(context, &cards[device]);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    std::snprintf(name, size, "%s", cards[device].name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    if (attribute == CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)
        return give(value, cards[device].double_slowness);
    if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        return give(value, cards[device].multiprocessors);
    return give(value,
                attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? cards[device].shared_bytes : 8);
}

/* A capture's work is done at once too. It is there for what it forbids. */
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    ENTER;
    EXPECT(stream && capturing.insert(stream).second);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER;
    EXPECT(capturing.erase(stream) == 1 && graph_memory.empty());
    return give(graph, nullptr);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    ENTER;
    return give(status, capturing.count(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

static CUresult allocate(CUdeviceptr *result, size_t bytes) {
    void *memory = nullptr;
    if (posix_memalign(&memory, 256, bytes) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocations[static_cast<char *>(std::memset(memory, 0xff, bytes))] = {bytes, current};
    resources++;
    return give(result, memory);
}

CUresult cuMemAlloc(CUdeviceptr *result, size_t bytes) {
    ENTER;
    return capturing.empty() ? allocate(result, bytes) : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuMemAllocAsync(CUdeviceptr *result, size_t bytes, CUstream stream) {
    ENTER;
    EXPECT(capturing.count(stream) && allocate(result, bytes) == CUDA_SUCCESS);
    graph_memory.insert(*result);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr memory, CUstream stream) {
    std::lock_guard guard(lock);
    EXPECT(capturing.count(stream) && graph_memory.count(memory));
    cuMemFree(memory);
    graph_memory.erase(memory);
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr memory) {
    std::lock_guard guard(lock);
    EXPECT(getpid() == started_in && (capturing.empty() || graph_memory.count(memory)));
    EXPECT(allocations.erase((const char *)memory) == 1);
    std::free((void *)memory);
    resources--;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream) {
    ENTER;
    EXPECT(on_device((void *)to, bytes) || on_device((void *)from, bytes));
    std::memcpy((void *)to, (void *)from, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr memory, unsigned char value, size_t bytes, CUstream) {
    ENTER;
    EXPECT(on_device((void *)memory, bytes));
    std::memset((void *)memory, value, bytes);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr memory) {
    return on_device((void *)memory) ? give((unsigned *)value, CU_MEMORYTYPE_DEVICE) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER;
    return capturing.count(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    ENTER;
    resources++;
    return give(event, new Instant);
}

CUresult cuEventRecord(CUevent event, CUstream) {
    ENTER;
    return give((Instant *)event, std::chrono::steady_clock::now());
}

CUresult cuEventSynchronize(CUevent) { return cuStreamSynchronize(nullptr); }

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return give(milliseconds, std::chrono::duration<float, std::milli>(*(Instant *)end - *(Instant *)start).count());
}

CUresult cuEventDestroy(CUevent event) {
    std::lock_guard guard(lock);
    delete (Instant *)event;
    resources--;
    return CUDA_SUCCESS;
}

/* The fat binary is ignored: this library holds the same kernels under the same names. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *, CUjit_option *, void **, unsigned, CUlibraryOption *,
                           void **, unsigned) {
    Dl_info self;
    EXPECT(dladdr(&all_cards, &self));
    return give(library, dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD));
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    static std::set<std::string> names;
    give(kernel, watcher ? names.insert(name).first->c_str() : (const char *)dlsym(library, name));
    return *kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuKernelSetAttribute(CUfunction_attribute, int bytes, CUkernel kernel, CUdevice device) {
    ENTER;
    if (bytes + static_shared_bytes > cards[device].shared_bytes)
        return CUDA_ERROR_INVALID_VALUE;
    cards[device].enlarged[kernel] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                        unsigned bytes, CUstream, void **arguments, void **) {
    ENTER;
    EXPECT((int)bytes <= std::max(card().enlarged[(CUkernel)kernel], default_shared_bytes));
    if (watcher)
        watcher((const char *)kernel, blocks, threads, arguments[0]);
    else
        run_grid((Kernel)kernel, arguments[0], blocks, threads, bytes);
    return CUDA_SUCCESS;
}

} // extern "C"

/* The driver's double: device memory is the heap, where a sanitizer watches it, and every call completes at once. */
#include "tests/gpu/emulator/emulator.h"

#include <chrono>
#include <cstring>
#include <cuda.h>
#include <dlfcn.h>
#include <map>
#include <set>

namespace emulator {

std::recursive_mutex lock;
long resources;

static std::map<const char *, size_t> allocations;
static long calls_until_failure;

bool must_fail() {
    std::lock_guard guard(lock);
    return calls_until_failure > 0 && --calls_until_failure == 0;
}

bool on_device(const void *memory, size_t bytes) {
    std::lock_guard guard(lock);
    auto after = allocations.upper_bound(static_cast<const char *>(memory));
    return after != allocations.begin() &&
           static_cast<const char *>(memory) + bytes <= std::prev(after)->first + std::prev(after)->second;
}

} // namespace emulator

using namespace emulator;
using Instant = std::chrono::steady_clock::time_point;

static constexpr int shared_bytes = 163 * 1024, default_shared_bytes = 48 * 1024;
static int primary_context;
static thread_local CUcontext current;
static std::set<CUkernel> enlarged;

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

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return give(version, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult, const char **text) { return give(text, "emulated failure"); }
CUresult cuDeviceGet(CUdevice *device, int) { return give(device, 0); }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give(context, &primary_context); }
CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, current); }
CUresult cuCtxSetCurrent(CUcontext context) { return give(&current, context); }
CUresult cuCtxGetDevice(CUdevice *device) { return give(device, 0); }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { return give(id, context); }
CUresult cuStreamCreate(CUstream *stream, unsigned) { return give(stream, &primary_context); }
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
    std::snprintf(name, size, "emulator (not a GPU)");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    return give(value, attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? shared_bytes : 8);
}

CUresult cuMemAlloc(CUdeviceptr *result, size_t bytes) {
    ENTER;
    void *memory = nullptr;
    if (posix_memalign(&memory, 256, bytes) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocations[static_cast<char *>(std::memset(memory, 0xff, bytes))] = bytes;
    resources++;
    return give(result, memory);
}

CUresult cuMemFree(CUdeviceptr memory) {
    std::lock_guard guard(lock);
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

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr memory) {
    return on_device((void *)memory) ? give((unsigned *)value, CU_MEMORYTYPE_DEVICE) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamSynchronize(CUstream) {
    ENTER;
    return CUDA_SUCCESS;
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
    EXPECT(dladdr(&primary_context, &self));
    return give(library, dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD));
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    give(kernel, dlsym(library, name));
    return *kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuKernelSetAttribute(CUfunction_attribute, int, CUkernel kernel, CUdevice) {
    ENTER;
    enlarged.insert(kernel);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                        unsigned bytes, CUstream, void **arguments, void **) {
    ENTER;
    EXPECT((int)bytes <= (enlarged.count((CUkernel)kernel) ? shared_bytes : default_shared_bytes));
    run_grid((Kernel)kernel, arguments[0], blocks, threads, bytes);
    return CUDA_SUCCESS;
}

} // extern "C"

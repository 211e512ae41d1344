/* What the parts of the emulator share. It stands in for the driver, cuFFT, cuFFTW and cuBLAS, and checks logic only:
   it is never installed, and its timings mean nothing. */
#ifndef CVL_TESTS_GPU_EMULATOR_EMULATOR_H
#define CVL_TESTS_GPU_EMULATOR_EMULATOR_H

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <mutex>

/* For misuse that real CUDA would punish with a crash or a wrong result. */
#define EXPECT(condition)  \
    ((condition) ? (void)0 \
                 : (std::fprintf(stderr, "%s:%d: emulator: not %s\n", __FILE__, __LINE__, #condition), abort()))

namespace emulator {

using Kernel = void (*)(const void *arguments);

/* One call at a time, so that a kernel may keep its state in globals. */
extern std::recursive_mutex lock;

/* Counts a call that may fail, and says whether a test wants this one to. */
bool must_fail();
/* Whether those bytes lie within one live allocation of the current context. */
bool on_device(const void *memory, size_t bytes = 1);
/* Plans, events and allocations that are alive. */
extern long resources;
/* cuFFT's work area over its data, and the workspace that cuBLAS was last given. */
extern long work_area_factor;
extern size_t blas_workspace_bytes;

/* Not NULL: it is told of each launch, and neither kernels nor libraries compute anything. */
using Watcher = void (*)(const char *kernel, unsigned blocks, unsigned threads, const void *arguments);
extern Watcher watcher;

void run_grid(Kernel body, const void *its_arguments, unsigned blocks, unsigned threads, size_t shared_bytes);

} // namespace emulator

#endif

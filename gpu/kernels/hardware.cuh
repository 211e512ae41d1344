/* All that the kernels use beyond C++ and CUDA's built-in names. The tests' emulator supplies its own. */
#ifndef CVL_GPU_KERNELS_HARDWARE_CUH
#define CVL_GPU_KERNELS_HARDWARE_CUH
#ifdef __CUDACC__

/* Defines a kernel of at most `threads` threads, with registers for `blocks` blocks, that runs the given body. */
#define CVL_KERNEL(name, Arguments, threads, blocks, ...)                                                     \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Arguments a) { \
        __VA_ARGS__(a);                                                                                       \
    }

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

template <typename T> DEVICE T *shared_memory() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T *>(bytes);
}

/* Starts a copy from global to shared memory. If not `wanted`, it writes zeros and reads nothing. */
template <int BYTES> DEVICE void copy_async(void *to, const void *from, bool wanted) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"((unsigned)__cvta_generic_to_shared(to)),
                 "l"(from), "n"(BYTES), "r"(wanted ? BYTES : 0));
}

/* Closes a group of this thread's copies. */
DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/* Waits until at most PENDING of this thread's groups are unfinished. */
template <int PENDING> DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

#endif
#endif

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
#define OUTLINED static __device__ __noinline__ /* for rare paths: one copy serves a whole kernel */
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

template <typename T> DEVICE T *shared_memory() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T *>(bytes);
}

/* Hides how a pointer to global memory came about. An offset from it then takes one instruction, not the whole sum's.
 */
template <typename T> DEVICE const T *as_base(const T *pointer) {
    asm("" : "+l"(pointer));
    __builtin_assume(__isGlobal(pointer));
    return pointer;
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

/* The largest of the block's values. All of its threads must call this, and they must be whole warps. */
DEVICE unsigned largest_in_block(unsigned value) {
    __shared__ unsigned of_warps[32];
    value = __reduce_max_sync(~0U, value);
    __syncthreads();
    if (threadIdx.x % 32 == 0)
        of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    return __reduce_max_sync(~0U, threadIdx.x % 32 < blockDim.x / 32 ? of_warps[threadIdx.x % 32] : 0);
}

/* An atomic maximum in global memory. A warp that agrees on the word sends one request. */
DEVICE void raise_word(unsigned *word, unsigned value) {
    unsigned active = __activemask();
    int agrees;
    __match_all_sync(active, (unsigned long long)word, &agrees);
    if (agrees)
        value = __reduce_max_sync(active, value);
    if (!agrees || threadIdx.x % 32 == __ffs((int)active) - 1)
        atomicMax(word, value);
}

/* 16-bit floats, rounded to nearest even. */
DEVICE float from_f16(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

DEVICE uint16_t to_f16(float value) {
    uint16_t bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

DEVICE uint16_t to_bf16(float value) {
    uint16_t bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif
#endif

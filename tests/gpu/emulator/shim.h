/* CUDA's built-in names and gpu/kernels/hardware.cuh, for a host compiler. */
#ifndef CVL_TESTS_GPU_EMULATOR_SHIM_H
#define CVL_TESTS_GPU_EMULATOR_SHIM_H

#include "tests/gpu/emulator/floats.h"

namespace emulator {
struct Index {
    unsigned x;
};
/* Hidden, so that the kernels reach them without the dynamic linker's tables. */
#pragma GCC visibility push(hidden)
extern Index thread_index, block_index, block_size;
extern void *shared;
/* Gives the largest of the block's votes. */
unsigned barrier(unsigned vote);
void start_copy(void *to, const void *from, int bytes);
void commit_copies();
void wait_for_copies(int pending);
void check_block_size(unsigned most);
void check_whole_warps();
#pragma GCC visibility pop
} // namespace emulator

#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index
#define blockDim emulator::block_size
#define DEVICE inline
#define OUTLINED static __attribute__((noinline, unused))
#define UNROLL
#define NO_UNROLL

#define CVL_KERNEL(name, Arguments, threads, blocks, ...)        \
    extern "C" void name(const void *arguments) {                \
        emulator::check_block_size(threads);                     \
        __VA_ARGS__(*static_cast<const Arguments *>(arguments)); \
    }

using emulator::commit_copies;

inline void __syncthreads() { emulator::barrier(0); }
inline int __syncthreads_or(bool vote) { return (int)emulator::barrier(vote); }
inline void raise_word(unsigned *word, unsigned value) { *word = max(*word, value); }

inline unsigned largest_in_block(unsigned value) {
    emulator::check_whole_warps();
    return emulator::barrier(value);
}

inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned)((uint64_t)a * b >> 32); }

template <typename R> void sincospi(R half_turns, R *sine, R *cosine) {
    *sine = (R)std::sin(M_PI * half_turns);
    *cosine = (R)std::cos(M_PI * half_turns);
}
inline void sincospif(float half_turns, float *sine, float *cosine) { sincospi(half_turns, sine, cosine); }

template <typename T> T *shared_memory() { return static_cast<T *>(emulator::shared); }
template <typename T> const T *as_base(const T *pointer) { return pointer; }
template <int BYTES> void copy_async(void *to, const void *from, bool wanted) {
    emulator::start_copy(to, wanted ? from : nullptr, BYTES);
}
template <int PENDING> void wait_for_copies() { emulator::wait_for_copies(PENDING); }

#endif

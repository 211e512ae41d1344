/* Runs a grid on the calling thread: block after block, with a fiber for each CUDA thread. Faults of synchronisation
   show as wrong results: shared memory starts as NaN, a fiber runs alone until its next barrier, odd blocks run their
   fibers in reverse, and an asynchronous copy spoils its target at once but lands only when it is waited for. */
#include "tests/gpu/emulator/emulator.h"
#include "tests/gpu/emulator/shim.h"

#include <cstring>
#include <sys/mman.h>
#include <ucontext.h>
#include <vector>

namespace emulator {

Index thread_index, block_index, block_size;
void *shared;

namespace {

constexpr unsigned most_threads = 1024;
constexpr size_t stack_bytes = (size_t)256 << 10;

struct Copy {
    void *to;
    const void *from;
    int bytes, group;
};

using Place = void *[5];

struct Fiber {
    Place place;
    bool started, finished;
    std::vector<Copy> copies;
    int group;
};

Fiber fibers[most_threads];
Place scheduler;
Kernel kernel;
const void *arguments;
unsigned votes, verdict;

/* The built-in jumps make no system call, as swapcontext does, and sanitizers do not intercept them. */
__attribute__((noinline, no_sanitize("address", "undefined"))) void jump(Place to) { __builtin_longjmp(to, 1); }

__attribute__((noinline, no_sanitize("address", "undefined"))) void transfer(Place from, Place to) {
    if (__builtin_setjmp(from) == 0)
        jump(to);
}

void serve() {
    for (Fiber &self = fibers[thread_index.x];;) {
        kernel(arguments);
        EXPECT(self.copies.empty());
        self.finished = true;
        transfer(self.place, scheduler);
    }
}

__attribute__((noinline, no_sanitize("address", "undefined"))) void enter(const ucontext_t *context) {
    if (__builtin_setjmp(scheduler) == 0)
        setcontext(context);
}

void start(Fiber &fiber) {
    ucontext_t context;
    EXPECT(getcontext(&context) == 0);
    void *stack = mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    EXPECT(stack != MAP_FAILED);
    /* Staggered, or all stacks would compete for the same cache sets. */
    context.uc_stack = {stack, 0, stack_bytes - (size_t)(&fiber - fibers) % 128 * 320};
    makecontext(&context, serve, 0);
    fiber.started = true;
    enter(&context);
}

void run_block(unsigned threads) {
    for (unsigned i = 0; i < threads; i++)
        fibers[i].finished = false;
    for (unsigned finished = 0; finished < threads;) {
        verdict = votes;
        votes = 0;
        for (unsigned i = 0; i < threads; i++) {
            thread_index.x = block_index.x % 2 ? threads - 1 - i : i;
            Fiber &fiber = fibers[thread_index.x];
            fiber.started ? transfer(scheduler, fiber.place) : start(fiber);
            finished += fiber.finished;
        }
        EXPECT(finished == 0 || finished == threads); /* every thread reaches every barrier */
    }
}

} // namespace

unsigned barrier(unsigned vote) {
    votes = max(votes, vote);
    transfer(fibers[thread_index.x].place, scheduler);
    return verdict;
}

void start_copy(void *to, const void *from, int bytes) {
    EXPECT((((uintptr_t)to | (uintptr_t)from) & (uintptr_t)(bytes - 1)) == 0);
    Fiber &self = fibers[thread_index.x];
    std::memset(to, 0xff, bytes);
    self.copies.push_back({to, from, bytes, self.group});
}

void commit_copies() { fibers[thread_index.x].group++; }

void wait_for_copies(int pending) {
    Fiber &self = fibers[thread_index.x];
    auto copy = self.copies.begin();
    for (; copy != self.copies.end() && copy->group < self.group - pending; ++copy)
        copy->from ? std::memcpy(copy->to, copy->from, copy->bytes) : std::memset(copy->to, 0, copy->bytes);
    self.copies.erase(self.copies.begin(), copy);
}

void check_block_size(unsigned most) { EXPECT(block_size.x <= most); }
void check_whole_warps() { EXPECT(block_size.x % 32 == 0); }

void run_grid(Kernel body, const void *its_arguments, unsigned blocks, unsigned threads, size_t shared_bytes) {
    EXPECT(blocks > 0 && threads > 0 && threads <= most_threads);
    std::vector<char> memory(shared_bytes);
    kernel = body;
    arguments = its_arguments;
    shared = memory.data();
    block_size.x = threads;
    for (block_index.x = 0; block_index.x < blocks; block_index.x++) {
        std::fill(memory.begin(), memory.end(), (char)0xff);
        run_block(threads);
    }
}

} // namespace emulator

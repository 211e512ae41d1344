/* zita-convolver, for C. */
#include "bench/zita.h"

#include "config.h"

#ifdef CVL_HAVE_ZITA
#include <algorithm>
#include <cstring>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#include <zita-convolver.h>

/* zita-convolver asks for stacks too small for OpenBLAS's thread-local data. Its threads would not start, and it would
   go on without them and give wrong outputs. So this program's stacks are at least a mebibyte. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" __attribute__((visibility("default"))) int pthread_attr_setstacksize(pthread_attr_t *attributes,
                                                                                size_t bytes) noexcept {
    auto set = reinterpret_cast<int (*)(pthread_attr_t *, size_t)>(dlsym(RTLD_NEXT, "pthread_attr_setstacksize"));
    return set(attributes, std::max(bytes, size_t{1} << 20));
}

struct bench_zita {
    Convproc processor;
    size_t block_bytes;
};

/* In its fastest settings: measured FFTW plans, vector mode, and partitions up to its largest. */
bench_zita *bench_zita_create(float *h, int taps, int block) {
    auto *zita = new bench_zita{{}, block * sizeof *h};
    Convproc &processor = zita->processor;
    processor.set_options(Convproc::OPT_FFTW_MEASURE | Convproc::OPT_VECTOR_MODE);
    if (processor.configure(1, 1, taps, block, block, Convproc::MAXPART, 1) ||
        processor.impdata_create(0, 0, 1, h, 0, taps) || processor.start_process(0, SCHED_OTHER)) {
        delete zita;
        return nullptr;
    }
    usleep(100000); /* A level whose thread has not started yet would run out of step. */
    return zita;
}

void bench_zita_process(bench_zita *zita, const float *x, float *y) {
    std::memcpy(zita->processor.inpdata(0), x, zita->block_bytes);
    zita->processor.process(true);
    std::memcpy(y, zita->processor.outdata(0), zita->block_bytes);
}

void bench_zita_destroy(bench_zita *zita) {
    zita->processor.stop_process();
    delete zita;
}
#else
bench_zita *bench_zita_create(float *, int, int) { return nullptr; }
void bench_zita_process(bench_zita *, const float *, float *) {}
void bench_zita_destroy(bench_zita *) {}
#endif

/* The rate of multiply-adds that the processor cannot exceed. */
#include "kernels/rates.h"
#include "tests/kernels/frame.h"

#include <time.h>

double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double measure_peak(double span_ns) {
    static _Alignas(64) char zeros[2][2 * CVL_RATE_BLOCK_BYTES];
    const cvl_rate_loop loop = cvl_rate_kernels_for(CONVOLO_F32)->multiply_add;
    double best = 0;
    const double end = now_ns() + span_ns;
    do {
        const double start = now_ns();
        int64_t done = 0;
        FOR (i, 100)
            done += loop(zeros[0], zeros[1], CVL_RATE_BLOCK_BYTES);
        best = fmax(best, (double)done / (now_ns() - start));
    } while (now_ns() < end);
    return best;
}

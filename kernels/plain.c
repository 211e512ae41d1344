/* The inner loop of the direct sum for any problem: four vectors of one row, with lanes along it. */
#include "kernels/plain.h"

#include "kernels/io/epilogue.h"
#include "kernels/preconditions.h"

enum { VECTORS = 4 };

CVL_INLINE void add_taps_of(int64_t width, real *sums, const real *window, int64_t count, const real *w,
                            int64_t w_stride, int64_t taps, int64_t tap_step) {
    for (int64_t first = 0; first < count * width; first += (int64_t)VECTORS * LANES) {
        vec by_real[VECTORS] = {0}, by_imaginary[VECTORS] = {0};
        for (int64_t k = 0; k < taps; k++) {
            const real *weight = w + k * w_stride * width;
            UNROLL
            for (int64_t v = 0; v < VECTORS; v++) {
                vec samples = vec_load(window + first + k * tap_step * width + v * LANES);
                by_real[v] = vec_fma(vec_splat(weight[0]), samples, by_real[v]);
                if (width == 2)
                    by_imaginary[v] = vec_fma(vec_splat(weight[1]), samples, by_imaginary[v]);
            }
        }
        UNROLL
        for (int64_t v = 0; v < VECTORS; v++) {
            if (width == 2)
                by_real[v] = vec_fma(vec_splat_pair(-1, 1), vec_swap_pairs(by_imaginary[v]), by_real[v]);
            vec_store(sums + first + v * LANES, vec_load(sums + first + v * LANES) + by_real[v]);
        }
    }
}

static void add_taps(bool is_complex, void *sums, const void *window, int64_t count, const void *w, int64_t w_stride,
                     int64_t taps, int64_t tap_step) {
    assert(taps >= 0 && tap_step >= 0);
    if (is_complex)
        add_taps_of(2, sums, window, count, w, w_stride, taps, tap_step);
    else
        add_taps_of(1, sums, window, count, w, w_stride, taps, tap_step);
}

static void flush(void *total, void *partial, int64_t reals) {
    for (int64_t i = 0; i < reals; i += LANES) {
        vec_store((real *)total + i, vec_load((real *)total + i) + vec_load((real *)partial + i));
        vec_store((real *)partial + i, vec_zero());
    }
}

const cvl_plain_kernels CVL_VARIANT(cvl_plain_kernels) = {add_taps, flush};

/* Van Herk's method: in blocks as long as the box, each window is a suffix of one block and a prefix of the next. */
#include "kernels/lines/boxes.h"

#include "kernels/preconditions.h"
#include "kernels/vector.h"

static void average_four(void *to, const void *from, int64_t spacing, int64_t count) {
    assert(spacing >= 0);
    const vec quarter = vec_splat((real)0.25);
    const real *a = from, *b = a + spacing, *c = b + spacing, *d = c + spacing;
    for (int64_t i = 0; i < count; i += LANES)
        vec_store((real *)to + i, vec_fma(vec_load(a + i), quarter, vec_load(b + i) * quarter) +
                                      vec_fma(vec_load(c + i), quarter, vec_load(d + i) * quarter));
}

static void extend_suffix(void *line, const void *later, double scale, int64_t count) {
    const vec factor = vec_splat((real)scale);
    for (int64_t i = 0; i < count; i += LANES)
        vec_store((real *)line + i,
                  vec_fma(vec_load((real *)line + i), factor, later ? vec_load((const real *)later + i) : vec_zero()));
}

static void extend_prefix(void *suffix, void *prefix, const void *newest, double scale, bool starts, int64_t count) {
    const vec factor = vec_splat((real)scale);
    for (int64_t i = 0; i < count; i += LANES) {
        vec sum =
            vec_fma(vec_load((const real *)newest + i), factor, starts ? vec_zero() : vec_load((real *)prefix + i));
        vec_store((real *)prefix + i, sum);
        vec_store((real *)suffix + i, vec_load((real *)suffix + i) + sum);
    }
}

/* Two vectors wide. The additions alone are in the chains, since they are quicker than multiply-adds. */
CVL_INLINE void sum_block(real *block, int64_t spacing, int64_t taps, vec factor, int64_t outputs) {
    vec sums[2] = {vec_zero(), vec_zero()};
    for (int64_t k = taps - 1; k >= 0; k--) {
        UNROLL
        for (int v = 0; v < 2; v++)
            vec_store(block + k * spacing + v * LANES, sums[v] += vec_load(block + k * spacing + v * LANES) * factor);
    }
    sums[0] = sums[1] = vec_zero();
    for (int64_t k = 1; k < outputs; k++) {
        UNROLL
        for (int v = 0; v < 2; v++) {
            real *at = block + k * spacing + v * LANES;
            sums[v] += vec_load(at + (taps - 1) * spacing) * factor;
            vec_store(at, vec_load(at) + sums[v]);
        }
    }
}

static void sum_windows(void *data, int64_t spacing, int64_t taps, double scale, int64_t count) {
    assert(taps > 0 && spacing > 0 && spacing % (2 * LANES) == 0);
    const int64_t lines = cvl_ceil_div(count, spacing);
    for (int64_t first = 0; first < lines; first += taps)
        for (int64_t i = 0; i < spacing; i += (int64_t)2 * LANES)
            sum_block((real *)data + first * spacing + i, spacing, taps, vec_splat((real)scale),
                      cvl_min(taps, lines - first));
}

const cvl_box_kernels CVL_VARIANT(cvl_box_kernels) = {average_four, extend_suffix, extend_prefix, sum_windows};

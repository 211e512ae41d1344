/* Places kernels in a transform's arrays, and multiplies interleaved spectra. */
#include "kernels/spectral/blocks.h"

#include "kernels/io/epilogue.h"
#include "kernels/preconditions.h"

enum { LAST = CVL_AXES - 1 };

#define LANE_OF_PAIR(i, part) ((i) / 2 * 2 + (part))

CVL_INLINE vec times_conjugate(vec a, vec b, vec sum) {
    vec signed_imaginary = VEC_SHUFFLE(b, b, LANE_OF_PAIR, 1) * vec_splat_pair(1, -1);
    return vec_fma(vec_swap_pairs(a), signed_imaginary, vec_fma(a, VEC_SHUFFLE(b, b, LANE_OF_PAIR, 0), sum));
}

static void multiply(const void *a, const void *b, int64_t count, bool add, void *sum) {
    const real *left = a, *right = b;
    real *total = sum;
    int64_t reals = 2 * count;
    for (; reals >= LANES; reals -= LANES, left += LANES, right += LANES, total += LANES)
        vec_store(total, times_conjugate(vec_load(left), vec_load(right), add ? vec_load(total) : vec_zero()));
    vec old = add ? vec_load_first(total, reals) : vec_zero();
    vec_store_first(total, times_conjugate(vec_load_first(left, reals), vec_load_first(right, reals), old), reals);
}

/* Consecutive taps that land on consecutive positions. */
typedef struct tap_run {
    int64_t offset, count;
    real sign;
} tap_run;

CVL_INLINE tap_run run_from_tap(const cvl_kernel_layout *layout, int a, int64_t tap) {
    bool folded = a == layout->folded_axis, wrapped = tap < layout->shift[a];
    int64_t position = tap - layout->shift[a] + (wrapped ? layout->length[a] : 0);
    int64_t part = folded ? layout->length[a] / 2 : layout->length[a];
    bool second_half = position >= part;
    position -= second_half ? part : 0;
    return (tap_run){position * layout->stride[a] + (second_half ? layout->imaginary : 0), part - position,
                     folded && wrapped ? -1 : 1};
}

static void place_run(const real *taps, int64_t count, real scale, bool is_complex, const cvl_kernel_layout *layout,
                      real *to) {
    const int64_t stride = layout->stride[LAST], imaginary = layout->imaginary;
    int64_t k = 0;
    for (; !is_complex && stride == 1 && k + LANES <= count; k += LANES)
        vec_store(to + k, vec_load(taps + k) * vec_splat(scale));
    for (; k < count; k++) {
        to[k * stride] = scale * taps[is_complex ? 2 * k : k];
        if (is_complex)
            to[k * stride + imaginary] = -scale * taps[2 * k + 1];
    }
}

CVL_INLINE bool taps_fit(const cvl_problem *problem, const cvl_kernel_layout *layout) {
    for (int a = 0; a < CVL_AXES; a++)
        if (problem->axis[a].taps > layout->length[a] || layout->shift[a] < 0 || layout->shift[a] > layout->length[a])
            return false;
    return true;
}

static void place_kernel(const cvl_problem *problem, const cvl_kernel_layout *layout, const void *taps, double scale,
                         void *to) {
    ASSERT_IN_CHECKED_BUILDS(taps_fit(problem, layout));
    const real *from = taps;
    for (int64_t i = 0; i < problem->axis[0].taps; i++)
        for (int64_t j = 0; j < problem->axis[1].taps; j++) {
            tap_run plane = run_from_tap(layout, 0, i), row = run_from_tap(layout, 1, j);
            for (int64_t k = 0; k < problem->axis[LAST].taps;) {
                tap_run run = run_from_tap(layout, LAST, k);
                int64_t count = cvl_min(run.count, problem->axis[LAST].taps - k);
                place_run(from, count, (real)scale * plane.sign * row.sign * run.sign, cvl_is_complex(problem->type),
                          layout, (real *)to + plane.offset + row.offset + run.offset);
                from += count << cvl_is_complex(problem->type);
                k += count;
            }
        }
}

const cvl_block_kernels CVL_VARIANT(cvl_block_kernels) = {place_kernel, multiply};

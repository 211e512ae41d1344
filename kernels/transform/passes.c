/* The passes of the lane FFT. Each keeps one butterfly, a vector for each leg, in registers. */
#include "kernels/transform/passes.h"

#include "kernels/transform/small_dft.h"

CVL_INLINE void load_legs(int count, vec *v, const real *from, int64_t stride) {
    UNROLL
    for (int leg = 0; leg < count; leg++) {
        v[leg] = vec_load(from);
        WALK(from, stride);
    }
}

CVL_INLINE void store_legs(int count, const vec *v, real *to, int64_t stride) {
    UNROLL
    for (int leg = 0; leg < count; leg++) {
        vec_store(to, v[leg]);
        WALK(to, stride);
    }
}

CVL_INLINE vec twiddle(vec a, const real *by) { return pairs_multiply(a, vec_splat(by[0]), vec_splat(by[1])); }

CVL_INLINE void radix_butterfly(int radix, vec turn, const real *twiddles, const real *from, int64_t from_leg, real *to,
                                int64_t to_leg) {
    vec v[MAX_RADIX];
    load_legs(radix, v, from, from_leg);
    small_dft(radix, v, turn);
    if (twiddles) {
        UNROLL
        for (int k = 1; k < radix; k++)
            v[k] = twiddle(v[k], twiddles + 2 * (k - 1));
    }
    store_legs(radix, v, to, to_leg);
}

/* As dft_odd, with the roots from a table. Four outputs and their mirrors at a time hide the latency of the sums. */
static void prime_butterfly(const cvl_pass *pass, vec turn, const real *twiddles, const real *from, int64_t from_leg,
                            real *to, int64_t to_leg) {
    enum { AT_ONCE = CVL_PRIME_OUTPUTS_AT_ONCE };
    const real *roots = pass->roots;
    int64_t n = pass->radix, half = n / 2;
    vec first = vec_load(from), total = first, sum[CVL_MAX_PRIME_RADIX / 2], difference[CVL_MAX_PRIME_RADIX / 2];
    for (int64_t j = 0; j < half; j++) {
        vec a = vec_load(from + (j + 1) * from_leg), b = vec_load(from + (n - j - 1) * from_leg);
        sum[j] = a + b;
        difference[j] = vec_swap_pairs(a - b);
        total += sum[j];
    }
    vec_store(to, total);

    for (int64_t start = 1; start <= half; start += AT_ONCE, roots += 2 * AT_ONCE * half) {
        vec even[AT_ONCE] = {first, first, first, first}, odd[AT_ONCE] = {0};
        for (int64_t j = 0; j < half; j++) {
            UNROLL
            for (int i = 0; i < AT_ONCE; i++) {
                even[i] = vec_fma(sum[j], vec_splat(roots[2 * (j * AT_ONCE + i)]), even[i]);
                odd[i] = vec_fma(difference[j], vec_splat(roots[2 * (j * AT_ONCE + i) + 1]), odd[i]);
            }
        }
        UNROLL
        for (int i = 0; i < AT_ONCE; i++) {
            int64_t k = start + i;
            if (k > half)
                break;
            vec low = vec_fma(odd[i], turn, even[i]), high = vec_fnma(odd[i], turn, even[i]);
            vec_store(to + k * to_leg, twiddles ? twiddle(low, twiddles + 2 * (k - 1)) : low);
            vec_store(to + (n - k) * to_leg, twiddles ? twiddle(high, twiddles + 2 * (n - k - 1)) : high);
        }
    }
}

/* A radix of 0 stands for the pass's own, a prime. */
CVL_INLINE void run_pass(int radix, const cvl_pass *pass, const cvl_pass_sides *sides, const real *from, real *to) {
    const int64_t legs = radix ? radix : pass->radix, span = pass->span, blocks = pass->blocks;
    const int64_t from_stride = sides->from_stride, to_stride = sides->to_stride, width = sides->width * LANES;
    const int32_t *order = sides->order;
    const int64_t from_leg = span * from_stride, to_leg = (order ? blocks : span) * to_stride;
    const vec turn = pairs_turn(1) * (real)pass->sign;

    for (int64_t block = 0; block < blocks; block++) {
        const real *source = from + block * legs * from_leg;
        real *target = to + (order ? order[block] : block * legs * span) * to_stride;
        for (int64_t j = 0; j < span; j++, source += from_stride, target += to_stride) {
            const real *twiddles = j == 0 ? NULL : (const real *)pass->twiddles + 2 * j * (legs - 1);
            for (int64_t at = 0; at < width; at += LANES)
                if (radix)
                    radix_butterfly(radix, turn, twiddles, source + at, from_leg, target + at, to_leg);
                else
                    prime_butterfly(pass, turn, twiddles, source + at, from_leg, target + at, to_leg);
        }
    }
}

CVL_INLINE void split_row(int radix, const cvl_pass *pass, const real *row, real *columns) {
    const int64_t span = pass->span;
    const real *twiddles = pass->twiddles;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    for (int64_t next = 0; next < span; next += PAIRS) {
        int64_t j = cvl_min(next, span - PAIRS);
        vec v[MAX_RADIX];
        load_legs(radix, v, row + 2 * j, 2 * span);
        small_dft(radix, v, turn);
        UNROLL
        for (int k = 1; k < radix; k++, twiddles += LANES)
            v[k] = pairs_multiply(v[k], pairs_load_parts(twiddles), pairs_load_parts(twiddles + 1));
        UNROLL
        for (int k = 0; k < radix; k += PAIRS) {
            pairs_transpose(v + k);
            UNROLL
            for (int i = 0; i < PAIRS; i++)
                vec_store(columns + 2 * ((j + i) * radix + k), v[k + i]);
        }
    }
}

/* A last partial vector is moved back to end with the row. */
CVL_INLINE void transform_short_rows(int n, int sign, int64_t vectors, const real *from, int64_t from_stride, real *to,
                                     int64_t to_stride) {
    const vec turn = pairs_turn(1) * (real)sign;
    for (; vectors > 0; vectors--, from += PAIRS * from_stride, to += PAIRS * to_stride) {
        vec v[MAX_RADIX], tile[PAIRS];
        UNROLL
        for (int next = 0; next < n; next += PAIRS) {
            int j = (int)cvl_min(next, n - PAIRS);
            load_legs(PAIRS, v + j, from + 2 * j, from_stride);
            pairs_transpose(v + j);
        }
        small_dft(n, v, turn);
        UNROLL
        for (int next = 0; next < n; next += PAIRS) {
            int k = (int)cvl_min(next, n - PAIRS);
            UNROLL
            for (int i = 0; i < PAIRS; i++)
                tile[i] = v[k + i];
            pairs_transpose(tile);
            store_legs(PAIRS, tile, to + 2 * k, to_stride);
        }
    }
}

#define EACH_LONG_RADIX(f) f(8) f(9) f(10) f(12) f(15) f(16)
#define EACH_RADIX(f) f(2) f(3) f(4) f(5) f(6) f(7) EACH_LONG_RADIX(f)
#if PAIRS == 8
#define EACH_SPLIT_RADIX(f) f(8) f(16)
#else
#define EACH_SPLIT_RADIX(f) f(4) f(8) f(12) f(16)
#endif

#define DEFINE_PASS(radix)                                                                                    \
    static void pass_##radix(const cvl_pass *pass, const cvl_pass_sides *sides, const void *from, void *to) { \
        run_pass(radix, pass, sides, from, to);                                                               \
    }
#define DEFINE_SPLIT(radix)                                                           \
    static void split_##radix(const cvl_pass *pass, const void *row, void *columns) { \
        split_row(radix, pass, row, columns);                                         \
    }
#define DEFINE_SHORT(n)                                                                               \
    static void short_##n(int sign, int64_t vectors, const void *from, int64_t from_stride, void *to, \
                          int64_t to_stride) {                                                        \
        transform_short_rows(n, sign, vectors, from, from_stride, to, to_stride);                     \
    }

DEFINE_PASS(0)
EACH_RADIX(DEFINE_PASS)
EACH_SPLIT_RADIX(DEFINE_SPLIT)
EACH_LONG_RADIX(DEFINE_SHORT)

#define LIST_PASS(radix) [radix] = pass_##radix,
#define LIST_SPLIT(radix) [radix] = split_##radix,
#define LIST_SHORT(n) [n] = short_##n,

const cvl_pass_kernels CVL_VARIANT(cvl_pass_kernels) = {
    .pass = {EACH_RADIX(LIST_PASS)},
    .prime = pass_0,
    .split = {EACH_SPLIT_RADIX(LIST_SPLIT)},
    .short_rows = {EACH_LONG_RADIX(LIST_SHORT)},
};

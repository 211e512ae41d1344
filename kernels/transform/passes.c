/* The passes of the lane FFT. Each keeps one butterfly, a vector for each leg, in registers. */
#include "kernels/transform/passes.h"

#include "kernels/transform/small_dft.h"

CVL_INLINE vec twiddle(vec a, const real *by) { return pairs_multiply(a, vec_splat(by[0]), vec_splat(by[1])); }

CVL_INLINE void run_pass(int radix, const cvl_pass *pass, const cvl_pass_sides *sides, const real *from, real *to) {
    const int64_t from_leg = pass->span * sides->from_stride, to_leg = pass->span * sides->to_stride;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    for (int64_t block = pass->blocks; block > 0; block--, from += (radix - 1) * from_leg, to += (radix - 1) * to_leg) {
        const real *twiddles = pass->twiddles;
        for (int64_t j = pass->span; j > 0; j--, from += sides->from_stride, to += sides->to_stride) {
            int64_t at = 0;
            do {
                vec v[CVL_MAX_RADIX];
                load_legs(radix, v, from + at, from_leg);
                small_dft(radix, v, turn);
                UNROLL
                for (int64_t k = 1; k < radix; k++)
                    v[k] = twiddle(v[k], twiddles + 2 * (k - 1));
                store_legs(radix, v, to + at, to_leg);
            } while ((at += LANES) < sides->width * LANES);
            twiddles += 2 * (int64_t)(radix - 1);
        }
    }
}

CVL_INLINE void run_last_pass(int radix, const cvl_pass *pass, const cvl_pass_sides *sides, const real *from,
                              real *to) {
    const int64_t from_leg = sides->from_stride, to_leg = sides->to_stride;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    const char *ahead = sides->ahead;
    for (int64_t block = 0; block < pass->blocks; block++, from += sides->from_block) {
        real *target = to + sides->order[block] * sides->to_block;
        int64_t at = 0;
        do {
            vec v[CVL_MAX_RADIX];
            load_legs(radix, v, from + at, from_leg);
            fetch_ahead(radix, &ahead);
            small_dft(radix, v, turn);
            store_legs(radix, v, target + at, to_leg);
        } while ((at += LANES) < sides->width * LANES);
    }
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

static void prime_pass(const cvl_pass *pass, const cvl_pass_sides *sides, const void *source, void *target) {
    const int64_t radix = pass->radix, span = pass->span;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    for (int64_t block = 0; block < pass->blocks; block++) {
        const real *from =
            (const real *)source + block * (span == 1 ? sides->from_block : radix * span * sides->from_stride);
        real *to = (real *)target +
                   (span == 1 ? sides->order[block] * sides->to_block : block * radix * span * sides->to_stride);
        for (int64_t j = 0; j < span; j++, from += sides->from_stride, to += sides->to_stride)
            for (int64_t at = 0; at < sides->width * LANES; at += LANES)
                prime_butterfly(pass, turn, j == 0 ? NULL : (const real *)pass->twiddles + 2 * j * (radix - 1),
                                from + at, span * sides->from_stride, to + at, span * sides->to_stride);
    }
}

/* Joins the lines at these offsets, and returns the next twiddles. */
CVL_INLINE const real *join_tile(int radix, int64_t span, vec turn, const real *twiddles, const real *columns,
                                 const int64_t offset[PAIRS], real *to) {
    vec v[CVL_MAX_RADIX];
    UNROLL
    for (int64_t j = 0; j < radix; j += PAIRS)
        pairs_load_transposed(v + j, columns + 2 * j, offset);
    UNROLL
    for (int j = 1; j < radix; j++, twiddles += LANES)
        v[j] = pairs_multiply(v[j], pairs_load_parts(twiddles), pairs_load_parts(twiddles + 1));
    small_dft(radix, v, turn);
    store_legs(radix, v, to, 2 * span);
    return twiddles;
}

CVL_INLINE void join_rows(int radix, const cvl_pass *pass, const real *columns, const int32_t *slot, real *row,
                          int64_t distance, const char *ahead) {
    const int64_t span = pass->span;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    for (int64_t block = pass->blocks; block > 0; block--, row += distance, columns += 2 * span * radix) {
        const real *twiddles = pass->twiddles;
        for (int64_t next = 0; next < span; next += PAIRS) {
            int64_t k = cvl_min(next, span - PAIRS), offset[PAIRS];
            UNROLL
            for (int i = 0; i < PAIRS; i++)
                offset[i] = (int64_t)slot[k + i] * 2 * radix;
            fetch_ahead(radix, &ahead);
            twiddles = join_tile(radix, span, turn, twiddles, columns, offset, row + 2 * k);
        }
    }
}

/* One pass and the join, with every address a constant. A row is joined while the next takes its pass, so that
   nothing waits for a store. */
CVL_INLINE void transform_whole_rows(int64_t span, int64_t radix, const cvl_pass *join, int64_t count, const real *from,
                                     int64_t from_stride, real *to, int64_t to_stride) {
    _Alignas(VECTOR_BYTES) real buffers[2][2 * CVL_MAX_RADIX * CVL_MAX_RADIX];
    const vec turn = pairs_turn(1) * (real)join->sign;
    int64_t offset[PAIRS];
    UNROLL
    for (int i = 0; i < PAIRS; i++)
        offset[i] = 2 * radix * i;
    for (int64_t row = 0; row <= count; row++) {
        const char *ahead[] = {(const char *)(to + row * to_stride), (const char *)(from + (row + 1) * from_stride)};
        for (int64_t j = 0; row < count && j < radix; j += PAIRS) {
            vec v[CVL_MAX_RADIX];
            load_legs((int)span, v, from + row * from_stride + 2 * j, 2 * radix);
            fetch_ahead((int)span, &ahead[0]);
            small_dft((int)span, v, turn);
            store_legs((int)span, v, buffers[row % 2] + 2 * j, 2 * radix);
        }
        const real *twiddles = join->twiddles;
        for (int64_t k = 0; row > 0 && k < span; k += PAIRS) {
            fetch_ahead((int)radix, &ahead[1]);
            twiddles = join_tile((int)radix, span, turn, twiddles, buffers[1 - row % 2] + 2 * k * radix, offset,
                                 to + (row - 1) * to_stride + 2 * k);
        }
    }
}

#define EACH_RADIX(f) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(12) f(15) f(16)
#if PAIRS == 8
#define EACH_JOIN_RADIX(f) f(8) f(16)
#define EACH_WHOLE_ROW(f) f(8, 8) f(16, 8) f(16, 16)
#else
#define EACH_JOIN_RADIX(f) f(4) f(8) f(12) f(16)
#define EACH_WHOLE_ROW(f) f(8, 4) f(12, 4) f(8, 8) f(16, 8) f(16, 16)
#endif

#define DEFINE_PASSES(radix)                                                                                  \
    static void pass_##radix(const cvl_pass *pass, const cvl_pass_sides *sides, const void *from, void *to) { \
        run_pass(radix, pass, sides, from, to);                                                               \
    }                                                                                                         \
    static void last_##radix(const cvl_pass *pass, const cvl_pass_sides *sides, const void *from, void *to) { \
        run_last_pass(radix, pass, sides, from, to);                                                          \
    }
#define DEFINE_JOIN(radix)                                                                               \
    static void join_##radix(const cvl_pass *pass, const void *columns, const int32_t *slot, void *rows, \
                             int64_t distance, const char *ahead) {                                      \
        join_rows(radix, pass, columns, slot, rows, distance, ahead);                                    \
    }
#define DEFINE_WHOLE(span, radix)                                                                                  \
    static void whole_##span##_##radix(const cvl_pass *join, int64_t count, const void *from, int64_t from_stride, \
                                       void *to, int64_t to_stride) {                                              \
        transform_whole_rows(span, radix, join, count, from, from_stride, to, to_stride);                          \
    }

EACH_RADIX(DEFINE_PASSES)
EACH_JOIN_RADIX(DEFINE_JOIN)
EACH_WHOLE_ROW(DEFINE_WHOLE)

#define LIST_PASS(radix) [radix] = pass_##radix,
#define LIST_LAST(radix) [radix] = last_##radix,
#define LIST_JOIN(radix) [radix] = join_##radix,
#define LIST_WHOLE(span, radix) [(span) / 4][(radix) / 4] = whole_##span##_##radix,

const cvl_pass_kernels CVL_VARIANT(cvl_pass_kernels) = {
    .pairs = PAIRS,
    .real_bytes = REAL_BYTES,
    .pass = {EACH_RADIX(LIST_PASS)},
    .last = {EACH_RADIX(LIST_LAST)},
    .prime = prime_pass,
    .join = {EACH_JOIN_RADIX(LIST_JOIN)},
    .whole_rows = {EACH_WHOLE_ROW(LIST_WHOLE)},
};

/* The passes of the sweep FFT. Each keeps one butterfly, a vector for each leg, in registers. */
#include "kernels/transform/passes.h"

#include "kernels/transform/small_dft.h"

/* Fetches the cache line of the vector at hand in each of `count` points, and goes on to the next after the last. */
CVL_INLINE void fetch_legs(int count, const char **points, const cvl_ahead *ahead, int64_t at, int64_t reals) {
    if (__builtin_expect(!*points, true))
        return;
    const char *line = *points + at * REAL_BYTES;
    if (at + LANES == reals)
        *points += count * ahead->stride;
    if (at * REAL_BYTES % CVL_CACHE_LINE != 0)
        return;
    UNROLL
    for (int leg = 0; leg < count; leg++) {
        __builtin_prefetch(line, 0, 2);
        WALK(line, ahead->stride);
    }
}

CVL_INLINE void run_pass(int radix, const cvl_radix_pass *pass, const cvl_pass_call *call) {
    ASSERT_IN_CHECKED_BUILDS(pass->radix == radix && call->width > 0);
    const int64_t from_leg = pass->span * call->from_stride, to_leg = pass->span * call->to_stride;
    const int64_t reals = call->width * LANES;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    const char *ahead = call->ahead.data;
    for (int64_t block = 0; block < call->blocks; block++) {
        const real *from = (const real *)call->from + block * call->from_block;
        real *to = (real *)call->to + block * call->to_block;
        const real *twiddles = pass->twiddles, *end = twiddles + 2 * (radix - 1) * pass->span;
        do {
            int64_t at = 0;
            do {
                vec v[CVL_MAX_RADIX];
                fetch_legs(radix, &ahead, &call->ahead, at, reals);
                load_legs(radix, v, from + at, from_leg);
                small_dft(radix, v, turn);
                UNROLL
                for (int64_t k = 1; k < radix; k++)
                    v[k] = twiddle(v[k], twiddles + 2 * (k - 1));
                store_legs(radix, v, to + at, to_leg);
            } while ((at += LANES) < reals);
            from += call->from_stride, to += call->to_stride;
        } while ((twiddles += 2 * (int64_t)(radix - 1)) < end);
    }
}

CVL_INLINE void run_last_pass(int radix, bool scales, const cvl_radix_pass *pass, const cvl_pass_call *call) {
    ASSERT_IN_CHECKED_BUILDS(pass->radix == radix && pass->span == 1 && call->width > 0);
    const int64_t from_leg = call->from_stride, to_leg = call->to_stride, reals = call->width * LANES;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    const real *from = call->from, scale = (real)call->scale;
    const char *ahead = call->ahead.data;
    for (int64_t block = 0; block < call->blocks; block++, from += call->from_block) {
        real *to = (real *)call->to + (call->order ? call->order[block] : block) * call->to_block;
        int64_t at = 0;
        do {
            vec v[CVL_MAX_RADIX];
            fetch_legs(radix, &ahead, &call->ahead, at, reals);
            load_legs(radix, v, from + at, from_leg);
            small_dft(radix, v, turn);
            UNROLL
            for (int k = 0; k < radix; k++)
                v[k] = scales ? v[k] * scale : v[k];
            store_legs(radix, v, to + at, to_leg);
        } while ((at += LANES) < reals);
    }
}

/* As dft_odd, with the roots from a table. Four outputs and their mirrors at a time hide the latency of the sums. */
static void prime_butterfly(const cvl_radix_pass *pass, real scale, const real *twiddles, const real *from,
                            int64_t from_leg, real *to, int64_t to_leg) {
    enum { AT_ONCE = CVL_PRIME_OUTPUTS_AT_ONCE };
    const real *roots = pass->roots;
    const vec turn = pairs_turn(1) * (real)pass->sign;
    int64_t n = pass->radix, half = n / 2;
    vec first = vec_load(from), total = first, sum[CVL_MAX_PRIME_RADIX / 2], difference[CVL_MAX_PRIME_RADIX / 2];
    for (int64_t j = 0; j < half; j++) {
        vec a = vec_load(from + (j + 1) * from_leg), b = vec_load(from + (n - j - 1) * from_leg);
        sum[j] = a + b;
        difference[j] = vec_swap_pairs(a - b);
        total += sum[j];
    }
    vec_store(to, total * scale);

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
            vec_store(to + k * to_leg, twiddles ? twiddle(low, twiddles + 2 * (k - 1)) : low * scale);
            vec_store(to + (n - k) * to_leg, twiddles ? twiddle(high, twiddles + 2 * (n - k - 1)) : high * scale);
        }
    }
}

static void prime_pass(const cvl_radix_pass *pass, const cvl_pass_call *call) {
    ASSERT_IN_CHECKED_BUILDS(pass->radix % 2 == 1 && pass->radix <= CVL_MAX_PRIME_RADIX);
    const int64_t radix = pass->radix, span = pass->span, from_stride = call->from_stride, to_stride = call->to_stride;
    for (int64_t block = 0; block < call->blocks; block++) {
        const real *from = (const real *)call->from + block * call->from_block;
        int64_t place = span == 1 && call->order ? call->order[block] : block;
        real *to = (real *)call->to + place * call->to_block;
        for (int64_t j = 0; j < span; j++, from += from_stride, to += to_stride)
            for (int64_t at = 0; at < call->width * LANES; at += LANES)
                prime_butterfly(pass, span == 1 ? (real)call->scale : 1,
                                j == 0 ? NULL : (const real *)pass->twiddles + 2 * j * (radix - 1), from + at,
                                span * from_stride, to + at, span * to_stride);
    }
}

/* Joins the lines at these offsets, and returns the next twiddles. */
CVL_INLINE const real *join_tile(int radix, int64_t span, vec turn, real scale, const real *twiddles,
                                 const real *columns, const int64_t offset[PAIRS], real *to) {
    vec v[CVL_MAX_RADIX];
    UNROLL
    for (int64_t j = 0; j < radix; j += PAIRS)
        pairs_load_transposed(v + j, columns + 2 * j, offset);
    UNROLL
    for (int j = 1; j < radix; j++, twiddles += LANES)
        v[j] = twiddle_each(v[j], twiddles);
    v[0] *= scale;
    small_dft(radix, v, turn);
    store_legs(radix, v, to, 2 * span);
    return twiddles;
}

CVL_INLINE void join_rows(int radix, const cvl_radix_pass *join, const cvl_join_call *given) {
    ASSERT_IN_CHECKED_BUILDS(join->radix == radix && join->span >= PAIRS);
    const cvl_join_call call = *given;
    const int64_t span = join->span;
    const vec turn = pairs_turn(1) * (real)join->sign;
    const real *columns = call.from, scale = (real)call.scale;
    const char *ahead = call.ahead;
    real *row = call.to;
    for (int64_t left = call.rows; left > 0; left--, row += call.to_distance, columns += call.from_distance) {
        const real *twiddles = join->twiddles;
        for (int64_t next = 0; next < span; next += PAIRS) {
            int64_t k = cvl_min(next, span - PAIRS), offset[PAIRS];
            UNROLL
            for (int i = 0; i < PAIRS; i++)
                offset[i] = (int64_t)call.slot[k + i] * 2 * radix;
            fetch_ahead(radix, &ahead);
            twiddles = join_tile(radix, span, turn, scale, twiddles, columns, offset, row + 2 * k);
        }
    }
}

/* One pass and the join, with every address a constant. A row is joined while the next takes its pass, so that
   nothing waits for a store. */
CVL_INLINE void transform_whole_rows(int64_t span, int64_t radix, const cvl_radix_pass *join,
                                     const cvl_join_call *call) {
    ASSERT_IN_CHECKED_BUILDS(join->radix == radix && join->span == span);
    real *const buffers[2] = {call->buffer, (real *)call->buffer + 2 * span * radix};
    const vec turn = pairs_turn(1) * (real)join->sign;
    const int64_t count = call->rows, from_stride = call->from_distance, to_stride = call->to_distance;
    const real *from = call->from, scale = (real)call->scale;
    real *to = call->to;
    int64_t offset[PAIRS];
    UNROLL
    for (int i = 0; i < PAIRS; i++)
        offset[i] = 2 * radix * i;
    for (int64_t row = 0; row <= count; row++) {
        const char *ahead[] = {(const char *)(to + row * to_stride), (const char *)(from + (row + 1) * from_stride)};
        for (int64_t j = 0; row < count && j < radix; j += PAIRS) {
            vec v[CVL_MAX_WHOLE_SPAN];
            load_legs((int)span, v, from + row * from_stride + 2 * j, 2 * radix);
            fetch_ahead((int)span, &ahead[0]);
            small_dft((int)span, v, turn);
            store_legs((int)span, v, buffers[row % 2] + 2 * j, 2 * radix);
        }
        const real *twiddles = join->twiddles;
        for (int64_t k = 0; row > 0 && k < span; k += PAIRS) {
            fetch_ahead((int)radix, &ahead[1]);
            twiddles = join_tile((int)radix, span, turn, scale, twiddles, buffers[1 - row % 2] + 2 * k * radix, offset,
                                 to + (row - 1) * to_stride + 2 * k);
        }
    }
}

#define EACH_RADIX(f) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)
#if PAIRS == 8
#define EACH_JOIN_RADIX(f) f(8) f(16)
#define EACH_WHOLE_ROW(f) f(8, 8) f(16, 8) f(16, 16) f(32, 16)
#else
#define EACH_JOIN_RADIX(f) f(4) f(8) f(12) f(16)
#define EACH_WHOLE_ROW(f) f(8, 4) f(12, 4) f(8, 8) f(16, 8) f(16, 16) f(32, 16)
#endif

#define DEFINE_PASSES(radix)                                                                                         \
    static void pass_##radix(const cvl_radix_pass *pass, const cvl_pass_call *call) { run_pass(radix, pass, call); } \
    static void last_##radix(const cvl_radix_pass *pass, const cvl_pass_call *call) {                                \
        if (call->scale == 1)                                                                                        \
            run_last_pass(radix, false, pass, call);                                                                 \
        else                                                                                                         \
            run_last_pass(radix, true, pass, call);                                                                  \
    }
#define DEFINE_JOIN(radix) \
    static void join_##radix(const cvl_radix_pass *join, const cvl_join_call *call) { join_rows(radix, join, call); }
#define DEFINE_WHOLE(span, radix)                                                               \
    static void whole_##span##_##radix(const cvl_radix_pass *join, const cvl_join_call *call) { \
        transform_whole_rows(span, radix, join, call);                                          \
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

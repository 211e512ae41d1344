/* The FIR kernel's job for one short pass of adjacent taps, with all weights in registers. It shares loads and shifts
   partial sums as fir.c does, a vector at a time. */
#include "kernels/filter/common.h"
#include "kernels/filter/fir.h"

enum { MAX_TAPS = CVL_SHORT_FIR_TAPS(VECTOR_REGISTERS), MAX_GROUP = 3 };

/* A load that straddles cache lines costs two multiply-adds, and so does a shift. */
CVL_INLINE int group_of(int taps) { return taps <= 2 ? 1 : taps <= 8 || VECTOR_BYTES < 64 ? 2 : MAX_GROUP; }

CVL_INLINE void sum_vector(int taps, vec sums[MAX_GROUP], const vec weights[], const real *x, vec bias) {
    int group = group_of(taps);
    vec input = bias;
    UNROLL
    for (int k = 0; k < taps; k++) {
        if (k % group == 0)
            input = load_once(x + k);
        if (k > 0 && k < group)
            sums[k] = weights[k] * input;
        else
            sums[k % group] = vec_fma(weights[k], input, k ? sums[k % group] : bias);
    }
}

CVL_INLINE vec combine(int taps, const vec sums[MAX_GROUP], const vec next[MAX_GROUP]) {
    vec result = sums[0];
    if (group_of(taps) > 1)
        result += vec_shift_by_one(sums[1], next[1], false);
    if (group_of(taps) > 2)
        result += VEC_SHUFFLE(sums[2], next[2], LANE_PLUS, 2);
    return result;
}

CVL_INLINE void filter_lines(int taps, const cvl_filter_job *job) {
    vec weights[MAX_TAPS], bias = splat_bias(job->bias, false);
    UNROLL
    for (int k = 0; k < taps; k++)
        weights[k] = vec_splat(((const real *)job->weights)[k]);
    cvl_prefetch_cursor ahead = cvl_open_cursor(job->ahead);
    const int64_t width = job->width;
    for (int64_t repeat = 0; repeat < job->repeats; repeat++) {
        const real *x = (const real *)job->lines[repeat * job->repeat_lines + job->passes->line] + job->origin +
                        job->passes->offset;
        real *y = (real *)job->y + repeat * job->repeat_y;
        bool bypass_cache = job->bypass_cache && is_vector_aligned(y, 0);
        vec sums[MAX_GROUP] = {0}, next[MAX_GROUP] = {0};
        sum_vector(taps, sums, weights, x, bias);
        for (int64_t at = 0; at < width; at += LANES) {
            sum_vector(taps, next, weights, x + at + LANES, bias);
            vec result = combine(taps, sums, next);
            if (__builtin_expect(at + LANES > width, 0))
                vec_store_first(y + at, result, width - at);
            else if (__builtin_expect(bypass_cache, 0))
                store_past_cache(y + at, result);
            else
                vec_store(y + at, result);
            cvl_advance_cursor(&ahead, VECTOR_BYTES);
            UNROLL
            for (int j = 0; j < MAX_GROUP; j++)
                sums[j] = next[j];
        }
    }
    cvl_close_cursor(&ahead, job->ahead);
}

#define CASE(taps)                   \
    case taps:                       \
        if ((taps) <= MAX_TAPS)      \
            filter_lines(taps, job); \
        break;
#define FIVE_CASES(first) CASE(first) CASE((first) + 1) CASE((first) + 2) CASE((first) + 3) CASE((first) + 4)

static void filter(const cvl_filter_job *job) {
    ASSERT_IN_CHECKED_BUILDS(job->passes->taps > 0 && job->passes->taps <= MAX_TAPS);
    switch (job->passes->taps) {
        FIVE_CASES(1)
        FIVE_CASES(6)
        FIVE_CASES(11)
        FIVE_CASES(16)
    default:
        __builtin_unreachable();
    }
}

const cvl_short_fir_kernels CVL_VARIANT(cvl_short_fir_kernels) = {filter};

/* The lane FFT's first stage, fused with a block's loads from x; and its inverse, fused with the stores into y.

   A real block is transformed as a complex one of half the length: along the folded axis, its first half is the real
   parts and its second half the imaginary ones. So a butterfly touches 2 * radix evenly spaced vectors of the caller's
   array, called its legs: `radix` real parts, then as many imaginary ones. A leg is live if it is in memory. The others
   lie in a border of zeros, or are outputs that nobody wants. */
#include "kernels/spectral/outer_pass.h"

#include "kernels/io/epilogue.h"
#include "kernels/io/magnitude.h"
#include "kernels/preconditions.h"
#include "kernels/spectral/passes.h"

enum { LAST = CVL_AXES - 1 };

/* Neighbouring butterflies along the last axis that have the same live legs: those with a bit in `live`. */
typedef struct run {
    uintptr_t at;
    int64_t count, step, leg_step;
    uint32_t live;
    vec *re, *im;
    int64_t span;
    const real *twiddles;
    cvl_prefetch_list *ahead;
    vec bias, floor;
    vec_bits top;
} run;

// NOLINTNEXTLINE(performance-no-int-to-ptr): dead legs lie outside the array
CVL_INLINE real *address(uintptr_t at) { return (real *)at; }

CVL_INLINE void load_run(run *r, const int radix) {
    const int64_t span = r->span, leg_step = r->leg_step;
    const uint32_t live = r->live;
    vec *re = r->re, *im = r->im;
    uintptr_t at = r->at;
    vec_bits top = r->top;
    for (const vec *end = re + r->count; re < end; re++, im++, at += r->step) {
        cvec v[MAX_RADIX];
        prefetch_for(r->ahead, radix);
        uintptr_t leg = at;
        UNROLL
        for (int j = 0; j < 2 * radix; j++, leg += leg_step) {
            vec value = __builtin_expect(live >> j & 1, 1) ? vec_load(address(leg)) : vec_zero();
            top = raise_top(top, value);
            *(j < radix ? &v[j].re : &v[j - radix].im) = value;
            __asm__("" : "+r"(leg)); /* one pointer that walks, as there are no registers for each leg's offset */
        }
        apply_twiddles(v, radix, r->twiddles);
        dft(v, radix);
        UNROLL
        for (int j = 0; j < radix; j++) {
            re[j * span] = v[j].re;
            im[j * span] = v[j].im;
        }
    }
    r->top = top;
}

CVL_INLINE void store_run(const run *r, const int radix) {
    const int64_t span = r->span, leg_step = r->leg_step;
    const uint32_t live = r->live;
    const vec *re = r->re, *im = r->im;
    uintptr_t at = r->at;
    const vec bias = r->bias, floor = r->floor;
    for (const vec *end = re + r->count; re < end; re++, im++, at += r->step) {
        cvec v[MAX_RADIX];
        prefetch_for(r->ahead, radix);
        UNROLL
        for (int j = 0; j < radix; j++)
            v[j] = cvec_in_registers((cvec){im[j * span], re[j * span]});
        dft(v, radix);
        apply_twiddles(v, radix, r->twiddles);
        uintptr_t leg = at;
        UNROLL
        for (int j = 0; j < 2 * radix; j++, leg += leg_step) {
            vec sum = j < radix ? v[j].im : v[j - radix].re;
            if (__builtin_expect(live >> j & 1, 1))
                vec_store(address(leg), lift(sum, floor) + bias);
            __asm__("" : "+r"(leg));
        }
    }
}

typedef void run_function(run *r);
#define DEFINE_RUN(name, radix) \
    static void name##_##radix(run *r) { name(r, radix); }
#define LIST_RUN(name, radix) [radix] = name##_##radix,
// clang-format off
EACH_RADIX(DEFINE_RUN, load_run)
EACH_RADIX(DEFINE_RUN, store_run)
static run_function *const load_runs[MAX_RADIX + 1] = {EACH_RADIX(LIST_RUN, load_run)};
static run_function *const store_runs[MAX_RADIX + 1] = {EACH_RADIX(LIST_RUN, store_run)};
// clang-format on

/* Which legs are live, along one axis of the butterflies. At a place of it, those from bounds[0] up to bounds[1] are;
   each bound is one higher at the places before its break. On an axis that is not folded, a butterfly's legs all have
   the same place, so they count as one: `legs_in_bound` is then all of them. */
typedef struct axis_walk {
    int64_t length, breaks[2];
    int bounds[2], legs_in_bound;
} axis_walk;

static axis_walk walk_of(const cvl_folded_block *block, int a, int legs) {
    const cvl_vector_box *box = &block->box;
    if (a != block->folded_axis)
        return (axis_walk){block->length[a], {box->low[a], box->high[a]}, {0, 0}, legs};
    int64_t part = block->length[a] / legs;
    return (axis_walk){
        part, {box->low[a] % part, box->high[a] % part}, {(int)(box->low[a] / part), (int)(box->high[a] / part)}, 1};
}

CVL_INLINE uint32_t live_legs(const axis_walk *w, int64_t place) {
    return (1U << (w->bounds[1] + (place < w->breaks[1])) * w->legs_in_bound) -
           (1U << (w->bounds[0] + (place < w->breaks[0])) * w->legs_in_bound);
}

CVL_INLINE int64_t end_of_run(const axis_walk *w, int64_t place) {
    return cvl_min(place < w->breaks[0] ? w->breaks[0] : w->length, place < w->breaks[1] ? w->breaks[1] : w->length);
}

static void zero_run(const run *r, int radix) {
    for (int j = 0; j < radix; j++)
        for (int64_t k = j * r->span; k < j * r->span + r->count; k++) {
            r->re[k] = r->im[k] = vec_zero();
            __asm__(""); /* too short for memset */
        }
}

CVL_INLINE void walk_box(const cvl_lane_stage *stage, const cvl_folded_block *block, run *r, const bool loading) {
    const cvl_vector_box *box = &block->box;
    const int legs = 2 * stage->radix;
    const axis_walk planes = walk_of(block, 0, legs), rows = walk_of(block, 1, legs),
                    columns = walk_of(block, LAST, legs);
    r->span = stage->span;
    r->twiddles = stage->twiddles;
    r->step = box->stride[LAST];
    r->leg_step = block->length[block->folded_axis] / legs * box->stride[block->folded_axis];
    for (int64_t i = 0; i < planes.length; i++)
        for (int64_t j = 0; j < rows.length; j++)
            for (int64_t k = 0; k < columns.length; k += r->count, r->re += r->count, r->im += r->count) {
                r->count = end_of_run(&columns, k) - k;
                r->live = live_legs(&planes, i) & live_legs(&rows, j) & live_legs(&columns, k);
                r->at = box->origin + (uintptr_t)(i * box->stride[0] + j * box->stride[1] + k * box->stride[LAST]);
                if (r->live)
                    (loading ? load_runs : store_runs)[stage->radix](r);
                else if (loading)
                    zero_run(r, stage->radix);
            }
}

CVL_INLINE bool splits_folded_axis(const cvl_lane_fft *fft, const cvl_folded_block *block) {
    return fft->stage_count > 0 && fft->stage[0].twiddles && block->folded_axis >= 0 &&
           block->length[block->folded_axis] >= 2 * fft->stage[0].radix;
}

static void first_pass(const cvl_lane_fft *fft, const cvl_folded_block *x, void *re, void *im, double *tops,
                       cvl_prefetch_list *ahead) {
    assert(is_aligned(re) && is_aligned(im) && splits_folded_axis(fft, x));
    run r;
    r.re = re, r.im = im, r.ahead = ahead, r.top = (vec_bits){0};
    walk_box(&fft->stage[0], x, &r, true);
    raise_tops(tops, !fft->lane_twiddles, r.top);
}

static void last_pass(const cvl_lane_fft *fft, const void *re, const void *im, const void *floors, const void *bias,
                      const cvl_folded_block *y, cvl_prefetch_list *ahead) {
    assert(is_aligned(re) && is_aligned(im) && splits_folded_axis(fft, y));
    run r;
    r.re = (vec *)re, r.im = (vec *)im, r.ahead = ahead, r.floor = vec_load(floors);
    r.bias = !bias || fft->lane_twiddles ? splat_bias(bias, false) : vec_load(bias);
    walk_box(&fft->stage[0], y, &r, false);
}

const cvl_outer_kernels CVL_VARIANT(cvl_outer_kernels) = {first_pass, last_pass};

/* The passes of the lane FFT, and the order in which they run. A pass is one stage in one direction.

   A block goes forward through the stages, then through the middle, and back through the stages in reverse. The middle
   is all that happens to blocks of one vector: the steps within it, and reading, writing or multiplying by the
   spectrum.

   There is no code for the inverse. Exchanging real and imaginary parts before and after a forward DFT inverts it (see
   cvec_exchange), and the same exchange conjugates the twiddles. So the way back runs the same butterflies with the two
   planes exchanged, and with the twiddles after them instead of before. */
#include "kernels/spectral/lane_fft.h"

#include "kernels/preconditions.h"
#include "kernels/spectral/passes.h"
#include "kernels/spectral/within_lanes.h"

/* CORRELATE goes forward, multiplies by the spectrum's conjugate and comes back. */
typedef enum direction { FORWARD, INVERSE, CORRELATE } direction;

typedef struct transform {
    const cvl_lane_fft *fft;
    direction direction;
    vec *re, *im;
    cvec *spectrum;
    unsigned omitted;
    cvl_prefetch_list *ahead; /* the first advances on the way forward, the second on the way back */
} transform;

/* exchange(a * conj b), which is what the inverse starts from. */
CVL_INLINE cvec exchanged_product(cvec a, cvec b) { return cvec_multiply(cvec_exchange(a), cvec_in_registers(b)); }

/* ---- Passes across vectors ---- */

typedef enum pass_kind { UNTWIDDLED_PASS, FORWARD_PASS, INVERSE_PASS, PRODUCT_PASS, PASS_KINDS } pass_kind;

/* One stage on consecutive blocks. A butterfly takes `radix` points, `span` apart, into registers. An inverse pass is
   given its planes exchanged. A product pass serves separate lanes: it does the last stage, the product with the
   spectrum and the last stage's inverse, without a store between them. */
CVL_INLINE void pass(const cvl_lane_stage *stage, int64_t first_block, int64_t blocks, vec *re, vec *im,
                     const cvec *spectrum, cvl_prefetch_list *shared_ahead, const int radix, const pass_kind kind) {
    const int64_t span = kind == PRODUCT_PASS ? 1 : stage->span, period = stage->period;
    const real *table = stage->twiddles;
    cvl_prefetch_list ahead = *shared_ahead;
    int64_t phase = first_block % period;
    for (int64_t block = 0; block < blocks; block++, re += (radix - 1) * span, im += (radix - 1) * span) {
        const real *twiddles = kind == UNTWIDDLED_PASS ? NULL : table + phase * 2 * (radix - 1);
        phase = phase + 1 == period ? 0 : phase + 1;
        for (const vec *end = re + span; re < end; re++, im++) {
            cvec v[MAX_RADIX];
            prefetch_for(&ahead, radix);
            UNROLL
            for (int j = 0; j < radix; j++)
                v[j] = cvec_in_registers((cvec){re[j * span], im[j * span]});
            if (kind == FORWARD_PASS || kind == PRODUCT_PASS)
                apply_twiddles(v, radix, twiddles);
            if (kind == PRODUCT_PASS) {
                dft(v, radix);
                UNROLL
                for (int j = 0; j < radix; j++)
                    v[j] = exchanged_product(v[j], *spectrum++);
            }
            dft(v, radix);
            if (kind == INVERSE_PASS || kind == PRODUCT_PASS)
                apply_twiddles(v, radix, twiddles);
            UNROLL
            for (int j = 0; j < radix; j++) {
                re[j * span] = kind == PRODUCT_PASS ? v[j].im : v[j].re;
                im[j * span] = kind == PRODUCT_PASS ? v[j].re : v[j].im;
            }
        }
    }
    shared_ahead->next = ahead.next;
}

typedef void pass_function(const cvl_lane_stage *stage, int64_t first_block, int64_t blocks, vec *re, vec *im,
                           const cvec *spectrum, cvl_prefetch_list *ahead);

#define DEFINE_PASS(radix, kind)                                                                                   \
    static void kind##_##radix(const cvl_lane_stage *stage, int64_t first_block, int64_t blocks, vec *re, vec *im, \
                               const cvec *spectrum, cvl_prefetch_list *ahead) {                                   \
        pass(stage, first_block, blocks, re, im, spectrum, ahead, radix, kind);                                    \
    }
#define LIST_PASS(radix, kind) [radix][kind] = kind##_##radix,
#define EACH_KIND(f, radix) f(radix, UNTWIDDLED_PASS) f(radix, FORWARD_PASS) f(radix, INVERSE_PASS)
// clang-format off
#define EACH_PASS(f) EACH_RADIX(EACH_KIND, f) f(4, PRODUCT_PASS) f(5, PRODUCT_PASS) f(6, PRODUCT_PASS) f(8, PRODUCT_PASS)
EACH_PASS(DEFINE_PASS)
static pass_function *const passes[MAX_RADIX + 1][PASS_KINDS] = {EACH_PASS(LIST_PASS)};
// clang-format on

/* Runs a stage on `points` points from the first. */
static void run_stage(const transform *t, int index, int64_t first, int64_t points, pass_kind kind) {
    const cvl_lane_stage *stage = &t->fft->stage[index];
    int64_t block = stage->radix * stage->span;
    bool back = kind == INVERSE_PASS;
    if (index == 0 && t->omitted & (back ? CVL_OMIT_LAST_PASS : CVL_OMIT_FIRST_PASS))
        return;
    passes[stage->radix][stage->twiddles ? kind : UNTWIDDLED_PASS](
        stage, first / block, points / block, (back ? t->im : t->re) + first, (back ? t->re : t->im) + first,
        t->spectrum + first, &t->ahead[back]);
}

/* ---- The middle ---- */

enum {
    /* Each step of a group waits for the one before, so where the registers allow, two groups run side by side. */
    INTERLEAVED_GROUPS = VECTOR_REGISTERS / 16,
    /* Where they do not, each step is a loop of its own over this many points, which stay in the first cache. The
       processor then overlaps neighbouring groups by itself. */
    CHUNK_POINTS = 32
};

/* The parts of the middle that one call of lane_pass does. */
enum {
    OUTER_STEP_IN = 1,  /* the last stage, if it is fused, and the outer step */
    INNER_STEP = 2,     /* the inner step, the spectrum, and the inner step back */
    OUTER_STEP_OUT = 4, /* the outer step back, and the fused stage's inverse */
    ALL_STEPS = 7
};

/* The last stage across vectors, on points that are already in registers. */
CVL_INLINE void last_stage(cvec v[], const int points, const int radix, const real *const twiddles[],
                           const bool forward) {
    const int blocks = points / radix;
    UNROLL
    for (int block = 0; block < blocks; block++) {
        if (forward && twiddles[0])
            apply_twiddles(v + block * radix, radix, twiddles[block]);
        dft(v + block * radix, radix);
        if (!forward && twiddles[0])
            apply_twiddles(v + block * radix, radix, twiddles[block]);
    }
}

/* A place in two tables that repeat: the next group's twiddles, and the next block's index in the last stage's
   period. */
typedef struct table_place {
    const cvec *next;
    int64_t phase;
} table_place;

CVL_INLINE table_place table_place_of(const cvl_lane_fft *fft, int64_t first, const int radix) {
    return (table_place){(const cvec *)fft->lane_twiddles + first / GROUP % fft->lane_period * GROUP_TWIDDLES,
                         radix > 1 ? first / radix % fft->stage[fft->stage_count - 1].period : 0};
}

/* Does these `steps` of the middle on `count` times `groups` groups, from point `first` on, and returns the place in
   the tables after them. A `radix` above 1 is that of the last stage, which is then fused with the steps. On the way
   back the registers hold exchanged parts; the planes never do. */
CVL_INLINE table_place lane_pass(const transform *t, int64_t first, int64_t count, table_place at, const int groups,
                                 const direction way, const int radix, const unsigned steps) {
    const cvl_lane_fft *fft = t->fft;
    vec *re = t->re + first, *im = t->im + first;
    cvec *spectrum = t->spectrum + first;
    const cvec *table = fft->lane_twiddles, *table_end = table + fft->lane_period * GROUP_TWIDDLES;
    const cvl_lane_stage *last = &fft->stage[radix > 1 ? fft->stage_count - 1 : 0];
    const int points = groups * GROUP, fused_blocks = radix > 1 && steps != INNER_STEP ? points / radix : 0;
    for (; count > 0; count--, re += points, im += points, spectrum += points) {
        cvec v[INTERLEAVED_GROUPS * GROUP];
        const cvec *twiddles[INTERLEAVED_GROUPS];
        const real *stage_twiddles[INTERLEAVED_GROUPS];
        EACH_GROUP(g) {
            twiddles[g] = at.next;
            at.next = at.next + GROUP_TWIDDLES == table_end ? table : at.next + GROUP_TWIDDLES;
        }
        UNROLL
        for (int block = 0; block < fused_blocks; block++) {
            stage_twiddles[block] = last->twiddles ? (const real *)last->twiddles + at.phase * 2 * (radix - 1) : NULL;
            at.phase = at.phase + 1 == last->period ? 0 : at.phase + 1;
        }
        if (way == CORRELATE && steps & OUTER_STEP_IN)
            prefetch_for(&t->ahead[0], (radix > 1 ? 3 : 2) * points);
        UNROLL
        for (int i = 0; i < points; i++)
            v[i] = cvec_in_registers(way == INVERSE            ? cvec_exchange(spectrum[i])
                                     : steps == OUTER_STEP_OUT ? (cvec){im[i], re[i]}
                                                               : (cvec){re[i], im[i]});
        if (radix > 1 && steps & OUTER_STEP_IN)
            last_stage(v, points, radix, stage_twiddles, true);
        if (way != INVERSE && steps & OUTER_STEP_IN)
            outer_butterflies(v, groups, twiddles, true);
        if (way != INVERSE && steps & INNER_STEP)
            inner_butterflies(v, groups, twiddles, true);
        UNROLL
        for (int i = 0; i < points; i++) {
            if (way == FORWARD)
                spectrum[i] = v[i];
            if (way == CORRELATE && steps & INNER_STEP)
                v[i] = exchanged_product(v[i], spectrum[i]);
        }
        if (way == FORWARD)
            continue;
        if (way == CORRELATE && steps & OUTER_STEP_OUT)
            prefetch_for(&t->ahead[1], (radix > 1 ? 3 : 2) * points);
        __asm__("" ::: "memory"); /* reloading the twiddles is cheaper than spilling them */
        if (steps & INNER_STEP)
            inner_butterflies(v, groups, twiddles, false);
        if (steps & OUTER_STEP_OUT)
            outer_butterflies(v, groups, twiddles, false);
        if (radix > 1 && steps & OUTER_STEP_OUT)
            last_stage(v, points, radix, stage_twiddles, false);
        UNROLL
        for (int i = 0; i < points; i++) {
            re[i] = steps == OUTER_STEP_IN ? v[i].re : v[i].im;
            im[i] = steps == OUTER_STEP_IN ? v[i].im : v[i].re;
        }
    }
    return at;
}

CVL_INLINE void correlate_lanes(const transform *t, int64_t first, int64_t points, const int radix) {
    table_place at = table_place_of(t->fft, first, radix);
    if (INTERLEAVED_GROUPS == 1 && OUTER_RADIX > 1) {
        for (int64_t end = first + points, groups; first < end; first += groups * GROUP) {
            groups = cvl_min(end - first, CHUNK_POINTS) / GROUP;
            lane_pass(t, first, groups, at, 1, CORRELATE, radix, OUTER_STEP_IN);
            lane_pass(t, first, groups, at, 1, CORRELATE, radix, INNER_STEP);
            at = lane_pass(t, first, groups, at, 1, CORRELATE, radix, OUTER_STEP_OUT);
        }
        return;
    }
    int64_t groups = points / GROUP;
    at = lane_pass(t, first, groups / INTERLEAVED_GROUPS, at, INTERLEAVED_GROUPS, CORRELATE, radix, ALL_STEPS);
    if (radix <= GROUP && groups % INTERLEAVED_GROUPS)
        lane_pass(t, first + points - GROUP, 1, at, 1, CORRELATE, radix, ALL_STEPS);
}

/* `radix` is that of the last stage if it is to be included, else 1. */
static void middle_within_lanes(const transform *t, int64_t first, int64_t points, int radix) {
    if (t->direction == FORWARD)
        lane_pass(t, first, points / GROUP, table_place_of(t->fft, first, 1), 1, FORWARD, 1, ALL_STEPS);
    else if (t->direction == INVERSE)
        lane_pass(t, first, points / GROUP, table_place_of(t->fft, first, 1), 1, INVERSE, 1, ALL_STEPS);
    else if (GROUP == 4 && radix == 4)
        correlate_lanes(t, first, points, 4);
    else if (GROUP * INTERLEAVED_GROUPS == 8 && radix == 8)
        correlate_lanes(t, first, points, 8);
    else
        correlate_lanes(t, first, points, 1);
}

static void middle_of_separate_lanes(const transform *t, int64_t first, int64_t points) {
    for (int64_t i = first; i < first + points; i++) {
        cvec value = {t->re[i], t->im[i]};
        if (t->direction == FORWARD) {
            t->spectrum[i] = value;
            continue;
        }
        value = t->direction == INVERSE ? t->spectrum[i] : cvec_exchange(exchanged_product(value, t->spectrum[i]));
        t->re[i] = value.re;
        t->im[i] = value.im;
    }
}

/* ---- The order of the passes ---- */

/* A leaf is a block that fits the first cache, so its remaining stages each pass over all of it. */
static void transform_leaf(const transform *t, int64_t first) {
    const cvl_lane_fft *fft = t->fft;
    bool fused = t->direction == CORRELATE && fft->fuses_last_stage;
    int stages = fft->stage_count - fused;
    for (int s = fft->leaf_stage; s < stages && t->direction != INVERSE; s++)
        run_stage(t, s, first, fft->leaf_points, FORWARD_PASS);
    if (fft->lane_twiddles)
        middle_within_lanes(t, first, fft->leaf_points, fused ? fft->stage[stages].radix : 1);
    else if (fused)
        run_stage(t, stages, first, fft->leaf_points, PRODUCT_PASS);
    else
        middle_of_separate_lanes(t, first, fft->leaf_points);
    for (int s = stages - 1; s >= fft->leaf_stage && t->direction != FORWARD; s--)
        run_stage(t, s, first, fft->leaf_points, INVERSE_PASS);
}

/* Depth first: each part of a block goes all the way there and back before the next is touched. */
static void transform_block(const transform *t, int index, int64_t first) { // NOLINT(misc-no-recursion)
    if (index == t->fft->leaf_stage) {
        transform_leaf(t, first);
        return;
    }
    const cvl_lane_stage *stage = &t->fft->stage[index];
    if (t->direction != INVERSE)
        run_stage(t, index, first, stage->radix * stage->span, FORWARD_PASS);
    for (int part = 0; part < stage->radix; part++)
        transform_block(t, index + 1, first + part * stage->span);
    if (t->direction != FORWARD)
        run_stage(t, index, first, stage->radix * stage->span, INVERSE_PASS);
}

static void forward(const cvl_lane_fft *fft, void *re, void *im, void *spectrum) {
    assert(is_aligned(re) && is_aligned(im) && is_aligned(spectrum));
    cvl_prefetch_list nothing[2] = {{0}};
    transform_block(&(transform){fft, FORWARD, re, im, spectrum, 0, nothing}, 0, 0);
}

static void inverse(const cvl_lane_fft *fft, const void *spectrum, void *re, void *im) {
    assert(is_aligned(re) && is_aligned(im) && is_aligned(spectrum));
    cvl_prefetch_list nothing[2] = {{0}};
    transform_block(&(transform){fft, INVERSE, re, im, (cvec *)spectrum, 0, nothing}, 0, 0);
}

static void correlate(const cvl_lane_fft *fft, void *re, void *im, const void *spectrum, unsigned omitted,
                      cvl_prefetch_list ahead[2]) {
    assert(is_aligned(re) && is_aligned(im) && is_aligned(spectrum) && (!omitted || fft->stage_count > 0));
    transform_block(&(transform){fft, CORRELATE, re, im, (cvec *)spectrum, omitted, ahead}, 0, 0);
}

static void sum_products(int64_t points, int64_t count, const void *a, const void *b, void *sum) {
    assert(count > 0 && is_aligned(a) && is_aligned(b) && is_aligned(sum));
    cvec *total = sum;
    for (int64_t term = 0; term < count; term++) {
        const cvec *left = (const cvec *)a + term * points, *right = (const cvec *)b + term * points;
        for (int64_t i = 0; i < points; i++) {
            cvec product = cvec_exchange(exchanged_product(left[i], right[i]));
            total[i] = term == 0 ? product : cvec_add(total[i], product);
        }
    }
}

const cvl_lane_kernels CVL_VARIANT(cvl_lane_kernels) = {forward, inverse, correlate, sum_products};

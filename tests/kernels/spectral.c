/* Checks of kernels/spectral/. A spectrum has no stated order, so the lane FFT is checked by what it is for: its
   correlation with an impulse must be a shift, worked out by index. */
#include "core/memory.h"
#include "cpu/spectral/lane_plan.h"
#include "kernels/spectral/blocks.h"
#include "kernels/spectral/outer_pass.h"
#include "tests/kernels/frame.h"

#include <string.h>

typedef struct lane_case {
    cvl_lane_shape shape;
    cvl_lane_fft *fft;
    int64_t reals, shift[CVL_AXES];
    buffer re, im; /* random */
    void *impulse; /* its spectrum, scaled for the inverse */
} lane_case;

/* The trials start with planes and volumes. Lines of every length to 256 vectors follow, which have every radix in
   every role, and then two far beyond the first cache. */
enum { BOXES = 160, LINES = BOXES + 4 * 256, LANE_TRIALS = LINES + 2 };

/* False if the shape has no plan, or no first stage for an outer pass. */
static bool make_case(lane_case *c, bool outer) {
    const int64_t rank = trial < BOXES ? between(2, 3) : 1, longest = rank == 2 ? 20 : 8;
    const bool is_long = trial >= LINES && trial < LANE_TRIALS;
    EACH(separate, 0, 1, 0, 0, 0, 1);
    EACH(folds, outer, 1, 1);
    PICK(depth, 1, rank == 3 ? longest : 1, 1);
    PICK(height, 1, rank >= 2 ? longest : 1, 1, 1, 64, 16);
    const int64_t vectors = is_long     ? (separate ? 7 : 15) << 9
                            : rank == 1 ? 1 + (trial - BOXES) / 4 % 256
                                        : between(1, longest);
    const int64_t length = separate ? vectors : vectors * lanes;
    PICK(width, length, length, 1024, 8192, 64, 16);
    if (outer && depth * height * width == (separate ? 1 : lanes))
        return false;
    const int outermost = depth > 1 ? 0 : height > 1 ? 1 : 2;
    c->shape = (cvl_lane_shape){type, {depth, height, width}, folds ? outermost : CVL_NO_AXIS, separate};
    cvl_lane_fft outline;
    const bool has_plan = cvl_lane_fft_outline(&c->shape, &outline);
    EXPECT(cvl_lane_fft_create(&c->shape, &c->fft) == (has_plan ? CONVOLO_OK : CONVOLO_UNSUPPORTED));
    int64_t rough = depth * height * width;
    while (cvl_gcd(rough, 2 * 3 * 5 * 7) > 1)
        rough /= cvl_gcd(rough, 2 * 3 * 5 * 7);
    EXPECT(has_plan == (rough == 1 && (separate || depth * height * width / lanes % cvl_lane_group(lanes) == 0)));
    if (!has_plan)
        return false;
    c->reals = c->fft->points * lanes;
    const buffer re = output(c->reals), im = output(c->reals);
    memset(re.data, 0, (size_t)c->reals * cvl_real_bytes(type));
    memset(im.data, 0, (size_t)c->reals * cvl_real_bytes(type));
    int64_t place = 0;
    FOR (a, CVL_AXES) {
        c->shift[a] = between(0, c->shape.length[a] - 1);
        place = place * c->shape.length[a] + c->shift[a];
    }
    FOR (lane, separate ? lanes : 1)
        set(re, separate ? place * lanes + lane : place, 1 / (double)(depth * height * width));
    c->impulse = scratch(2 * c->reals, cvl_real_bytes(type));
    CALL(cvl_lane_kernels_for(type)->forward)(c->fft, re.data, im.data, c->impulse);
    spoil(re, 0, c->reals);
    spoil(im, 0, c->reals);
    c->re = input(c->reals);
    c->im = input(c->reals);
    allow(12);
    return true;
}

/* Moves the twins of the planes back by the shift. Passing the folded axis's end multiplies by -i. */
static void plain_shift(const lane_case *c) {
    const int64_t *n = c->shape.length, width = c->shape.separate_lanes ? lanes : 1;
    const size_t bytes = (size_t)c->reals * sizeof(double);
    const double *re = memcpy(scratch(1, bytes), c->re.plain, bytes),
                 *im = memcpy(scratch(1, bytes), c->im.plain, bytes);
    FOR (i, c->reals / width) {
        int64_t rest = i, source = 0, stride = width;
        bool wraps = false;
        for (int a = CVL_AXES - 1; a >= 0; stride *= n[a--]) {
            const int64_t position = cvl_next_digit(&rest, n[a]) + c->shift[a];
            wraps |= a == c->shape.folded_axis && position >= n[a];
            source += (position >= n[a] ? position - n[a] : position) * stride;
        }
        FOR (lane, width) {
            c->re.plain[i * width + lane] = wraps ? im[source + lane] : re[source + lane];
            c->im.plain[i * width + lane] = wraps ? -re[source + lane] : im[source + lane];
        }
    }
}

static cvl_prefetch_list *no_prefetches(void) { return SCRATCH(cvl_prefetch_list, 2); }

CHECK(lane, correlate, LANE_TRIALS) {
    lane_case c;
    if (!make_case(&c, false))
        return;
    cvl_prefetch_list *ahead = no_prefetches();
    KERNEL(kernels->correlate, c.fft, c.re.data, c.im.data, c.impulse, 0, ahead);
    plain_shift(&c);
    cvl_free(c.fft);
}

static void correlate_in_steps(const cvl_lane_kernels *kernels, bool times_inverse) {
    lane_case c;
    if (!make_case(&c, false))
        return;
    void *spectrum = scratch(2 * c.reals, cvl_real_bytes(type));
    if (times_inverse)
        kernels->forward(c.fft, c.re.data, c.im.data, spectrum);
    else
        KERNEL(kernels->forward, c.fft, c.re.data, c.im.data, spectrum);
    kernels->sum_products(c.fft->points, 1, spectrum, c.impulse, spectrum);
    if (times_inverse)
        KERNEL(kernels->inverse, c.fft, spectrum, c.re.data, c.im.data);
    else
        kernels->inverse(c.fft, spectrum, c.re.data, c.im.data);
    plain_shift(&c);
    cvl_free(c.fft);
}

/* Each runs both, so one has few trials. */
CHECK(lane, forward, LANE_TRIALS) { correlate_in_steps(kernels, false); }
CHECK(lane, inverse, 40) { correlate_in_steps(kernels, true); }

CHECK(lane, sum_products, 20) {
    PICK(points, 1, 9, 64);
    PICK(count, 1, 4, 4);
    const int64_t reals = 2 * points * lanes;
    const buffer a = input(count * reals), b = input(count * reals), sum = output(reals);
    KERNEL(kernels->sum_products, points, count, a.data, b.data, sum.data);
    PLAIN
    FOR (point, points)
        for (int64_t re = 2 * point * lanes, im = re + lanes; im < 2 * (point + 1) * lanes; re++, im++) {
            sum.plain[re] = sum.plain[im] = 0;
            for (int64_t i = 0; i < count * reals; i += reals) {
                sum.plain[re] += a.plain[i + re] * b.plain[i + re] + a.plain[i + im] * b.plain[i + im];
                sum.plain[im] += a.plain[i + im] * b.plain[i + re] - a.plain[i + re] * b.plain[i + im];
            }
        }
    allow(8);
    multiply_adds(2 * count * reals);
}

/* A real block, of which a random box is in memory. `place` maps each real of the planes to it, or to -1. */
typedef struct real_block {
    cvl_folded_block block;
    buffer memory;
    int64_t *place;
} real_block;

static real_block make_block(const lane_case *c, buffer (*make)(int64_t)) {
    real_block r = {{c->shape.folded_axis}, .place = SCRATCH(int64_t, 2 * c->reals)};
    cvl_vector_box *box = &r.block.box;
    int64_t stride[CVL_AXES], span = lanes, origin = 0;
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        const int64_t n = r.block.length[a] = (c->shape.length[a] << (a == c->shape.folded_axis)) /
                                              (a == CVL_AXES - 1 && !c->shape.separate_lanes ? lanes : 1);
        box->low[a] = chance(50) ? between(0, n - 1) : 0;
        box->high[a] = chance(50) ? between(box->low[a] + 1, n) : n;
        stride[a] = span + (a < CVL_AXES - 1 || c->shape.separate_lanes ? between(0, 2) : 0);
        box->stride[a] = stride[a] * (int64_t)cvl_real_bytes(type);
        span += (box->high[a] - box->low[a] - 1) * stride[a];
        origin -= box->low[a] * stride[a];
    }
    r.memory = make(span);
    box->origin = (uintptr_t)r.memory.data + (uintptr_t)origin * cvl_real_bytes(type);
    FOR (point, 2 * c->fft->points) {
        int64_t rest = point, place = origin;
        bool inside = true;
        for (int a = CVL_AXES - 1; a >= 0; a--) {
            const int64_t i = cvl_next_digit(&rest, r.block.length[a]);
            inside &= i >= box->low[a] && i < box->high[a];
            place += i * stride[a];
        }
        FOR (lane, lanes)
            r.place[point * lanes + lane] = inside ? place + lane : -1;
    }
    return r;
}

static double *twin_of_real(const lane_case *c, int64_t i) {
    return i < c->reals ? &c->re.plain[i] : &c->im.plain[i - c->reals];
}

CHECK(outer, first_pass, 300) {
    lane_case c;
    if (!make_case(&c, true))
        return;
    const real_block x = make_block(&c, input);
    const buffer tops = stored_input(CONVOLO_STORAGE_F64, c.shape.separate_lanes ? lanes : 1);
    cvl_prefetch_list *ahead = no_prefetches();
    KERNEL(kernels->first_pass, c.fft, &x.block, c.re.data, c.im.data, tops.data, ahead);
    cvl_lane_kernels_for(type)->correlate(c.fft, c.re.data, c.im.data, c.impulse, CVL_OMIT_FIRST_PASS, ahead);
    FOR (i, 2 * c.reals) {
        *twin_of_real(&c, i) = x.place[i] < 0 ? 0 : x.memory.plain[x.place[i]];
        tops.plain[i % tops.count] = fmax(tops.plain[i % tops.count], fabs(*twin_of_real(&c, i)));
    }
    accept_tops(tops);
    plain_shift(&c);
    cvl_free(c.fft);
}

CHECK(outer, last_pass, 300) {
    lane_case c;
    if (!make_case(&c, true))
        return;
    const real_block y = make_block(&c, output);
    const buffer floors = input(lanes), bias = chance(50) ? input(c.shape.separate_lanes ? lanes : 1) : (buffer){0};
    FOR (lane, lanes)
        set(floors, lane, chance(50) ? fabs(floors.plain[lane]) : 0);
    cvl_prefetch_list *ahead = no_prefetches();
    cvl_lane_kernels_for(type)->correlate(c.fft, c.re.data, c.im.data, c.impulse, CVL_OMIT_LAST_PASS, ahead);
    KERNEL(kernels->last_pass, c.fft, c.re.data, c.im.data, floors.data, bias.data, &y.block, ahead);
    plain_shift(&c);
    FOR (i, 2 * c.reals) {
        const double sum = *twin_of_real(&c, i), floor = floors.plain[i % lanes];
        if (y.place[i] >= 0 && fabs(sum + floor) < 50 * epsilon())
            spoil(y.memory, y.place[i], 1);
        else if (y.place[i] >= 0)
            y.memory.plain[y.place[i]] =
                (sum < 0 && sum > -floor ? 0 : sum) + (bias.data ? bias.plain[i % bias.count] : 0);
    }
    spoil(c.re, 0, c.reals);
    spoil(c.im, 0, c.reals);
    cvl_free(c.fft);
}

CHECK(block, place_kernel, 100) {
    PICK(parts, 1, 2, 1);
    PICK(width, 1, 3 * lanes, 1024);
    PICK(interleaved, 0, parts - 1, 0);
    cvl_problem p = random_problem(parts == 2, 0);
    cvl_kernel_layout l = {.folded_axis = parts == 1 && chance(60) ? (int)between(0, 2) : CVL_NO_AXIS};
    int64_t span = interleaved ? 2 : between(1, 2);
    for (int a = CVL_AXES - 1; a >= 0; a--) {
        const int64_t stored = a == CVL_AXES - 1 ? width : between(1, 3);
        l.length[a] = stored << (a == l.folded_axis);
        p.axis[a].taps = l.length[a] - between(0, l.length[a] - 1);
        l.shift[a] = between(0, p.axis[a].taps - 1);
        l.stride[a] = span;
        span *= stored;
    }
    l.imaginary = interleaved ? 1 : span;
    const buffer taps = input(cvl_taps(&p) * parts);
    const buffer to = output(!interleaved && (parts == 2 || l.folded_axis >= 0) ? 2 * span : span);
    const double scale = uniform();
    FOR (i, to.count)
        set(to, i, 0);
    KERNEL(kernels->place_kernel, &p, &l, taps.data, scale, to.data);
    PLAIN
    FOR (tap, cvl_taps(&p)) {
        int64_t rest = tap, place = 0;
        double factor = scale;
        for (int a = CVL_AXES - 1; a >= 0; a--) {
            const int64_t k = cvl_next_digit(&rest, p.axis[a].taps) - l.shift[a], position = cvl_modulo(k, l.length[a]);
            const int64_t stored = l.length[a] >> (a == l.folded_axis);
            place += position % stored * l.stride[a] + position / stored * l.imaginary;
            factor *= a == l.folded_axis && k < 0 ? -1 : 1;
        }
        FOR (part, parts)
            to.plain[place + part * l.imaginary] = (part ? -factor : factor) * taps.plain[tap * parts + part];
    }
    allow(1);
}

CHECK(block, multiply, 40) {
    PICK(count, 1, 3 * lanes, 1024);
    PICK(adds, 0, 1, 1);
    const buffer a = input(2 * count), b = input(2 * count), sum = (adds ? input : output)(2 * count);
    KERNEL(kernels->multiply, a.data, b.data, count, adds, sum.data);
    PLAIN
    for (int64_t re = 0, im = 1; re < 2 * count; re += 2, im += 2) {
        sum.plain[re] = (adds ? sum.plain[re] : 0) + a.plain[re] * b.plain[re] + a.plain[im] * b.plain[im];
        sum.plain[im] = (adds ? sum.plain[im] : 0) + a.plain[im] * b.plain[re] - a.plain[re] * b.plain[im];
    }
    allow(4);
    multiply_adds(4 * count);
}

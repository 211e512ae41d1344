/* Checks of kernels/adapter/. */
#include "kernels/adapter/buffers.h"
#include "tests/kernels/frame.h"

#define PICK_COUNT PICK(count, 1, 4 * lanes, 1024)

CHECK(buffer, add, 10) {
    PICK_COUNT;
    const buffer total = padded_input(count), more = padded_input(count);
    KERNEL(kernels->add, total.data, more.data, count);
    PLAIN
    FOR (i, count)
        total.plain[i] += more.plain[i];
    allow(1);
}

CHECK(buffer, split_missing, 40) {
    PICK_COUNT;
    const buffer samples = padded_input(count), mask = padded_input(count);
    FOR (odd, between(0, 3))
        set(samples, between(0, count - 1), chance(70) ? NAN : INFINITY);
    bool found = false, exists = false;
    KERNEL_GIVES(found, kernels->split_missing, samples.data, mask.data, count);
    PLAIN
    FOR (i, count) {
        exists |= isnan(samples.plain[i]);
        mask.plain[i] = !isnan(samples.plain[i]);
        samples.plain[i] = isnan(samples.plain[i]) ? 0 : samples.plain[i];
    }
    EXPECT(found == exists);
}

CHECK(buffer, find_weak, 60) {
    PICK_COUNT;
    PICK(first, 0, count, 0);
    const buffer shares = input(cvl_round_up(count, lanes));
    const double level = (double)between(0, 4) / 16;
    int64_t found = 0, weak = 0;
    KERNEL_GIVES(found, kernels->find_weak, shares.data, first, count, level);
    PLAIN
    for (weak = first; weak < count && fabs(shares.plain[weak]) >= level;)
        weak++;
    EXPECT(found == weak);
}

CHECK(buffer, settle_empty, 10) {
    PICK_COUNT;
    const buffer sums = padded_input(count), shares = padded_input(count), valid = padded_input(count);
    FOR (i, count) /* counts, with a transform's round-off */
        set(valid, i, (double)between(0, 2) + uniform() / 4);
    KERNEL(kernels->settle_empty, sums.data, shares.data, valid.data, count);
    PLAIN
    FOR (i, count)
        if (valid.plain[i] < 0.5)
            sums.plain[i] = NAN, shares.plain[i] = 1;
}

CHECK(buffer, divide, 10) {
    PICK_COUNT;
    const buffer sums = padded_input(count), shares = padded_input(count);
    KERNEL(kernels->divide, sums.data, shares.data, count);
    PLAIN
    FOR (i, count)
        sums.plain[i] /= shares.plain[i];
    allow(1);
}

/* Whole numbers of up to so many bits. */
static buffer whole_numbers(int64_t count, int bits) {
    const buffer b = padded_input(count);
    FOR (i, count)
        set(b, i, trunc(ldexp(uniform(), bits - (int)between(0, bits))));
    return b;
}

static buffer mostly_whole_numbers(int64_t count) {
    const buffer b = whole_numbers(count, 53);
    if (chance(60))
        set(b, between(0, count - 1), (const double[]){-1000.25, 0x1p53, NAN, -INFINITY}[between(0, 3)]);
    return b;
}

CHECK(buffer, survey, 40) {
    PICK_COUNT;
    const buffer samples = mostly_whole_numbers(count);
    bool has_rest = false, expects_rest = false;
    double found = 0, top = 0;
    KERNEL_GIVES(found, kernels->survey, samples.data, count, &has_rest);
    PLAIN
    FOR (i, count) {
        const double size = fabs(samples.plain[i]);
        top = size < 0x1p53 && size > top ? size : top;
        expects_rest |= !(size < 0x1p53 && size == trunc(size));
    }
    EXPECT(found == top && has_rest == expects_rest);
}

CHECK(buffer, take_limb, 40) {
    PICK_COUNT;
    const buffer samples = mostly_whole_numbers(count), limb = padded_input(count);
    const double unit = ldexp(1, (int)between(0, 40));
    KERNEL(kernels->take_limb, samples.data, limb.data, count, unit);
    PLAIN
    FOR (i, count) {
        limb.plain[i] = fabs(samples.plain[i]) < 0x1p53 ? trunc(samples.plain[i] / unit) : 0;
        samples.plain[i] -= limb.plain[i] * unit;
    }
}

CHECK(buffer, add_limb, 20) {
    PICK_COUNT;
    const buffer high = whole_numbers(count, type == CONVOLO_F64 ? 61 : 32), low = whole_numbers(count, 8);
    const buffer sums = padded_input(count);
    FOR (i, count)
        set(sums, i, 1000 * uniform());
    const double unit = ldexp(1, (int)between(0, 20));
    KERNEL(kernels->add_limb, high.data, low.data, sums.data, count, unit);
    PLAIN
    FOR (i, count) {
        const int64_t total = (int64_t)high.plain[i] + (int64_t)(unit * rint(sums.plain[i]));
        high.plain[i] = type == CONVOLO_F64 ? (double)total : (float)total;
        low.plain[i] += (double)(total - (int64_t)high.plain[i]);
    }
}

CHECK(buffer, add_rest, 10) {
    PICK_COUNT;
    const buffer low = padded_input(count), sums = padded_input(count);
    KERNEL(kernels->add_rest, low.data, sums.data, count, 4);
    PLAIN
    FOR (i, count)
        low.plain[i] += 4 * sums.plain[i];
    allow(1);
}

CHECK(buffer, activate, 60) {
    PICK_COUNT;
    const cvl_problem p = random_problem(false, CVL_ACTIVATES | CVL_CLAMPS);
    const buffer values = input(count);
    KERNEL(kernels->activate, &p, values.data, count);
    PLAIN
    FOR (i, count)
        plain_epilogue(&p, (const double[]){values.plain[i]}, NULL, &values.plain[i]);
    allow(4);
}

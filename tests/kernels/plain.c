/* Checks of kernels/plain.c. */
#include "kernels/plain.h"

#include "tests/kernels/frame.h"

static int64_t whole_blocks(int64_t reals) {
    return cvl_round_up(reals, CVL_PLAIN_BLOCK_BYTES / (int64_t)cvl_real_bytes(type));
}

CHECK(plain, add_taps, 40) {
    PICK(parts, 1, 2, 1, 2);
    PICK(count, 1, 150, 512);
    PICK(taps, 1, 9, 16);
    const int64_t w_stride = chance(30) ? between(-2, 2) : 1, step = between(1, 3), reals = whole_blocks(count * parts);
    const int64_t w_span = (taps - 1) * cvl_abs(w_stride) * parts, first = w_stride < 0 ? w_span : 0;
    const buffer sums = input(reals), x = input(reals + (taps - 1) * step * parts), w = input(w_span + parts);
    KERNEL(kernels->add_taps, parts == 2, sums.data, x.data, count, at(w, first), w_stride, taps, step);
    PLAIN
    FOR (k, taps) {
        const double *weight = w.plain + first + k * w_stride * parts, *window = x.plain + k * step * parts;
        FOR (i, count * parts)
            sums.plain[i] += weight[0] * window[i] + (parts == 2 ? weight[1] * window[i ^ 1] * (i % 2 ? 1 : -1) : 0);
    }
    spoil(sums, count * parts, reals - count * parts);
    allow(4 + (double)taps);
    multiply_adds(count * taps * parts * parts);
}

CHECK(plain, flush, 10) {
    PICK(count, 1, 150, 1024);
    const buffer total = padded_input(count), partial = padded_input(count);
    KERNEL(kernels->flush, total.data, partial.data, count);
    PLAIN
    FOR (i, count) {
        total.plain[i] += partial.plain[i];
        partial.plain[i] = 0;
    }
    allow(1);
}

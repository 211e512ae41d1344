/* Checks of kernels/rates.c: each loop does the work that it counts, and stays within its arrays. */
#include "kernels/rates.h"
#include "tests/kernels/frame.h"

enum { CHAINS = 12 };

static int64_t block_reals(void) { return CVL_RATE_BLOCK_BYTES / (int64_t)cvl_real_bytes(type); }

static buffer zeros(int64_t count) {
    const buffer b = input(count);
    FOR (i, count)
        set(b, i, 0);
    return b;
}

CHECK(rate, arithmetic, 4) {
    PICK(blocks, 1, 3, 7);
    const int64_t reals = blocks * block_reals(), bytes = blocks * CVL_RATE_BLOCK_BYTES;
    const buffer from = input(reals + block_reals()), loaded = output(lanes), multiplied = output(lanes);
    int64_t products = 0;
    EXPECT(CALL(kernels->load)(loaded.data, from.data, bytes) == reals / lanes * CHAINS);
    KERNEL_GIVES(products, kernels->multiply_add, multiplied.data, from.data, bytes);
    PLAIN
    FOR (lane, lanes) {
        loaded.plain[lane] = 0;
        multiplied.plain[lane] = (double)products * from.plain[lane] * from.plain[lane];
        FOR (i, CHAINS) {
            multiplied.plain[lane] += from.plain[i * lanes + lane];
            FOR (vector, reals / lanes)
                loaded.plain[lane] += from.plain[vector * lanes + i * (lanes + 1) + lane];
        }
    }
    allow((double)products);
    multiply_adds(products * lanes);
}

CHECK(rate, moves, 4) {
    PICK(blocks, 1, 3, 7);
    const int64_t reals = blocks * block_reals(), bytes = blocks * CVL_RATE_BLOCK_BYTES;
    const buffer from = input(reals + block_reals()), copied = output(reals), streamed = output(reals),
                 shuffled = output(reals), picked = output(reals);
    EXPECT(CALL(kernels->stream)(streamed.data, from.data, bytes) == 2 * bytes / 64);
    EXPECT(CALL(kernels->shuffle)(shuffled.data, from.data, bytes) == reals / lanes);
    EXPECT(CALL(kernels->pick)(picked.data, from.data, bytes) == reals);
    KERNEL(kernels->copy, copied.data, from.data, bytes);
    PLAIN
    FOR (i, reals) {
        copied.plain[i] = from.plain[i + 1];
        streamed.plain[i] = from.plain[i];
        shuffled.plain[i] = from.plain[i - i % (lanes * lanes) + i % lanes * lanes + i / lanes % lanes];
        picked.plain[i] = from.plain[i ^ 7];
    }
}

CHECK(rate, zeros_stay_zeros, 4) {
    PICK(blocks, 1, 3, 7);
    const int64_t reals = blocks * block_reals(), bytes = blocks * CVL_RATE_BLOCK_BYTES;
    const buffer from = zeros(reals + block_reals()), passed = output(reals), stepped = output(reals);
    EXPECT(CALL(kernels->step)(stepped.data, from.data, bytes) == 2 * bytes);
    KERNEL(kernels->butterfly, passed.data, from.data, bytes);
    PLAIN
    FOR (i, reals)
        passed.plain[i] = stepped.plain[i] = 0;
}

/* Checks of kernels/gradient/. */
#include "kernels/gradient/dots.h"
#include "tests/kernels/frame.h"

CHECK(dot, correlate, 120) {
    EACH(taps, 1, 18, 3, 7, 7);
    EACH(slides, 0, 1, 0, 0, 1);
    PICK(rows, 1, 3, 8);
    PICK(length, 1, 10 * lanes, 256);
    const int64_t step = lanes + (chance(50) ? between(1, 3) : 0);
    const int64_t row = (length - 1) / lanes * step + (length - 1) % lanes + 1;
    cvl_dots d = {rows, length, taps, step, row + between(0, 2), .x_tap = slides ? step : between(1, 3)};
    d.x_row = row + (taps - 1) * d.x_tap + 1;
    d.dy_step = between(lanes, step);
    const buffer dy = input((rows - 1) * d.dy_row + row), x = input(rows * d.x_row - 1), sums = input(taps * lanes);
    FOR (r, rows - 1)
        hide(x, (r + 1) * d.x_row - 1, 1);
    KERNEL(kernels->correlate, &d, dy.data, x.data, sums.data);
    PLAIN
    FOR (k, taps)
        FOR (r, rows)
            for (int64_t first = 0, place = 0; first < length; first += lanes, place += step)
                FOR (lane, cvl_min(lanes, length - first))
                    sums.plain[k * lanes + lane] += dy.plain[r * d.dy_row + first / lanes * d.dy_step + lane] *
                                                    x.plain[r * d.x_row + place + k * d.x_tap + lane];
    allow(8 + (double)(rows * length) / (double)lanes);
    multiply_adds(taps * rows * length);
}

CHECK(dot, sum_vectors, 30) {
    PICK(count, 0, 10 * lanes, 2048);
    const buffer values = input(count), sums = input(lanes);
    KERNEL(kernels->sum_vectors, values.data, count, sums.data);
    PLAIN
    FOR (i, count)
        sums.plain[i & (lanes - 1)] += values.plain[i];
    allow(8 + (double)count / (double)lanes);
}

CHECK(dot, sum_rows, 30) {
    PICK(rows, 1, 5, 32);
    PICK(count, 1, 10 * lanes, 256);
    const int64_t row = count + between(0, 3);
    const buffer values = input((rows - 1) * row + count), sums = input(cvl_round_up(count, lanes));
    KERNEL(kernels->sum_rows, values.data, rows, row, count, sums.data);
    PLAIN
    FOR (r, rows)
        FOR (i, count)
            sums.plain[i] += values.plain[r * row + i];
    allow(8 + (double)rows);
}

CHECK(dot, sum_lanes, 30) {
    PICK(count, 1, 5, 64);
    PICK(step, 1, 2, 1);
    const int64_t first = between(0, step - 1), stride = between(1, 2);
    const buffer vectors = input(count * lanes), to = chance(50) ? vectors : output((count - 1) * stride + 1);
    KERNEL(kernels->sum_lanes, vectors.data, count, (int)first, (int)step, to.data, stride);
    PLAIN
    FOR (i, count) {
        double sum = 0;
        for (int64_t lane = first; lane < lanes; lane += step)
            sum += vectors.plain[i * lanes + lane];
        to.plain[i * stride] = sum;
    }
    allow(16);
}

CHECK(dot, combine, 10) {
    PICK(vectors, 1, 4, 64);
    const buffer first = input(vectors * lanes), second = input(first.count),
                 to = chance(50) ? first : output(first.count);
    const double a = uniform(), b = uniform();
    KERNEL(kernels->combine, to.data, a, first.data, b, second.data, to.count);
    PLAIN
    FOR (i, to.count)
        to.plain[i] = a * first.plain[i] + b * second.plain[i];
    allow(2);
}

CHECK(dot, add_rotated, 20) {
    PICK(vectors, 1, 4, 64);
    const buffer first = input(vectors * lanes), second = input(first.count),
                 to = chance(50) ? second : output(first.count);
    const bool conjugate = chance(50), adds = !chance(30);
    const double factor = uniform();
    KERNEL(kernels->add_rotated, to.data, adds ? first.data : NULL, factor, second.data, conjugate, to.count);
    PLAIN
    for (int64_t i = 0; i < to.count; i += 2) {
        const double re = adds * first.plain[i] - factor * second.plain[i + 1];
        const double im = adds * first.plain[i + 1] + factor * second.plain[i];
        to.plain[i] = re, to.plain[i + 1] = conjugate ? -im : im;
    }
    allow(2);
}

CHECK(dot, join_parts, 10) {
    PICK(vectors, 1, 4, 64);
    const buffer first = input(vectors * lanes), second = input(first.count);
    KERNEL(kernels->join_parts, first.data, second.data, first.count);
    PLAIN
    for (int64_t i = 0; i < first.count; i += 2) {
        first.plain[i] += first.plain[i + 1];
        first.plain[i + 1] = second.plain[i] + second.plain[i + 1];
    }
    allow(1);
}

CHECK(dot, add_cross_spectrum, 10) {
    PICK(vectors, 1, 4, 64);
    const buffer sums = input(vectors * lanes), a = input(sums.count), b = input(sums.count);
    KERNEL(kernels->add_cross_spectrum, sums.data, a.data, b.data, sums.count);
    PLAIN
    for (int64_t re = 0, im = 1; re < sums.count; re += 2, im += 2) {
        sums.plain[re] += a.plain[re] * b.plain[re] + a.plain[im] * b.plain[im];
        sums.plain[im] += a.plain[im] * b.plain[re] - a.plain[re] * b.plain[im];
    }
    allow(4);
    multiply_adds(2 * sums.count);
}

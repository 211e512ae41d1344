/* Checks of kernels/stream/. */
#include "kernels/stream/filter.h"
#include "tests/kernels/frame.h"

typedef struct mix_case {
    cvl_mix mix;
    buffer inputs, filters;
    int64_t origin;
} mix_case;

/* Each input has this many reals before its first, and this many from there on. */
static mix_case make_mix(int64_t before, int64_t after, int64_t filter_reals) {
    PICK(route_count, 1, 3, 1);
    cvl_route *routes = SCRATCH(cvl_route, route_count);
    FOR (i, route_count)
        routes[i] = (cvl_route){between(0, route_count - 1), between(0, route_count - 1)};
    const buffer inputs = input(route_count * (before + after)), filters = input(route_count * filter_reals);
    return (mix_case){
        {routes, route_count, at(inputs, before), filters.data, before + after, filter_reals}, inputs, filters, before};
}

static const double *input_of(const mix_case *c, int64_t route) {
    return c->inputs.plain + c->origin + c->mix.routes[route].input * c->mix.input_stride;
}

static const double *filter_of(const mix_case *c, int64_t route) {
    return c->filters.plain + c->mix.routes[route].filter * c->mix.filter_stride;
}

CHECK(stream, head, 60) {
    PICK(taps, 1, chance(10) ? 1100 : 9, 64);
    PICK(count, 1, 10 * lanes, 256);
    const int64_t padded = cvl_round_up(count, CVL_HEAD_VECTORS * lanes);
    const mix_case c = make_mix(taps - 1, padded, taps);
    const buffer sums = output(padded), alone = output(CVL_HEAD_VECTORS * lanes);
    KERNEL(kernels->head, &c.mix, taps, count, sums.data);
    PLAIN
    FOR (t, count) {
        double sum = 0;
        FOR (route, c.mix.route_count) {
            const double *x = input_of(&c, route), *h = filter_of(&c, route);
            FOR (k, taps)
                sum += h[k] * x[t - k];
        }
        sums.plain[t] = sum;
    }
    kernels->head(&c.mix, taps, 1, alone.data);
    EXPECT(got(alone, 0) == got(sums, 0));
    spoil(alone, 0, alone.count);
    spoil(sums, count, padded - count);
    allow(8 + (double)taps);
    multiply_adds(count * taps);
}

CHECK(stream, walk, 80) {
    PICK(up, 1, 5, 160);
    PICK(down, 1, 7, 147);
    PICK(taps, 1, chance(5) ? 1100 * lanes : 5 * lanes, 64);
    PICK(count, 1, taps > 100 ? 2 : 12, 256);
    const cvl_walk walk = {up, down, taps, up - between(0, up - 1)};
    const int64_t position = between(1 - up, 2 * up), stride = between(1, 2);
    const int64_t before = taps - 1 - cvl_floor_div(position, up);
    const mix_case c = make_mix(before, cvl_floor_div(position + (count - 1) * down, up) + 1, up * taps);
    FOR (row, c.mix.route_count * up)
        hide(c.filters, row * taps, row % up >= walk.whole_rows);
    const buffer to = output((count - 1) * stride + 1);
    KERNEL(kernels->walk, &c.mix, &walk, position, count, to.data, stride);
    PLAIN
    FOR (i, count) {
        const int64_t newest = cvl_floor_div(position + i * down, up), phase = position + i * down - newest * up;
        double sum = 0;
        FOR (route, c.mix.route_count) {
            const double *x = input_of(&c, route) + newest + 1 - taps, *h = filter_of(&c, route) + phase * taps;
            for (int64_t k = phase >= walk.whole_rows; k < taps; k++)
                sum += h[k] * x[k];
        }
        to.plain[i * stride] = sum;
    }
    allow(8 + (double)(taps * c.mix.route_count));
    multiply_adds(count * taps);
}

CHECK(stream, multiply_slice, 30) {
    PICK(partitions, 1, 5, 16);
    const int64_t newest = between(0, partitions - 1), slice = 2 * CVL_SLICE_POINTS * lanes;
    const mix_case c = make_mix(0, partitions * slice, partitions * slice);
    const buffer sum = output(slice);
    KERNEL(kernels->multiply_slice, &c.mix, partitions, newest, sum.data);
    PLAIN
    {
        FOR (i, slice)
            sum.plain[i] = 0;
        FOR (route, c.mix.route_count)
            FOR (p, partitions) {
                const double *x = input_of(&c, route) + (newest + p) % partitions * slice,
                             *h = filter_of(&c, route) + p * slice;
                FOR (point, CVL_SLICE_POINTS)
                    for (int64_t re = 2 * point * lanes, im = re + lanes; im < 2 * (point + 1) * lanes; re++, im++) {
                        sum.plain[re] += x[re] * h[re] - x[im] * h[im];
                        sum.plain[im] += x[re] * h[im] + x[im] * h[re];
                    }
            }
    }
    allow(12 + 2 * (double)partitions);
    multiply_adds(2 * slice * partitions);
}

CHECK(stream, add, 30) {
    PICK(count, 1, 4 * lanes, 1024);
    const buffer to = input(count), from = input(count);
    hide(from, between(0, count - 1), 1);
    const double scale = uniform(), least = chance(50) ? 0 : -INFINITY;
    KERNEL(kernels->add, to.data, from.data, count, scale, least);
    PLAIN
    FOR (i, count)
        to.plain[i] += scale * (from.plain[i] < least ? least : from.plain[i]);
    allow(2);
}

CHECK(stream, has_negative, 40) {
    PICK(count, 1, 4 * lanes, 1024);
    const buffer values = input(count);
    FOR (i, count)
        set(values, i, fmax(values.plain[i], 0));
    if (chance(60))
        set(values, between(0, count - 1), (const double[]){-1e-30, NAN, INFINITY, -0.0}[between(0, 3)]);
    bool found = false, exists = false;
    KERNEL_GIVES(found, kernels->has_negative, values.data, count);
    PLAIN
    FOR (i, count)
        exists |= values.plain[i] < 0 || !isfinite(values.plain[i]);
    EXPECT(found == exists);
}

CHECK(stream, copy, 30) {
    PICK(count, 1, 4 * lanes, 1024);
    PICK(from_stride, 1, 2, 1, 2);
    PICK(to_stride, 1, 2, 1);
    const buffer from = input((count - 1) * from_stride + 1), to = output((count - 1) * to_stride + 1);
    const double scale = uniform();
    KERNEL(kernels->copy, to.data, to_stride, from.data, from_stride, count, scale);
    PLAIN
    FOR (i, count)
        to.plain[i * to_stride] = scale * from.plain[i * from_stride];
}

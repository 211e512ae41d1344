/* The loops of a stream. */
#include "kernels/stream/filter.h"

#include "kernels/preconditions.h"
#include "kernels/vector.h"

/* Round-off grows with a sum's length. */
#define TAPS_PER_SUM 512

/* The register tile is `vectors` of outputs, twice: even and odd taps have their own sums, to hide the latency. */
CVL_INLINE void add_taps(int vectors, vec total[CVL_HEAD_VECTORS], const real *x, const real *h, int64_t k,
                         int64_t end) {
    vec even[CVL_HEAD_VECTORS] = {0}, odd[CVL_HEAD_VECTORS] = {0};
    for (; k + 1 < end; k += 2) {
        UNROLL
        for (int64_t v = 0; v < vectors; v++) {
            even[v] = vec_fma(vec_load(x + v * LANES - k), vec_splat(h[k]), even[v]);
            odd[v] = vec_fma(vec_load(x + v * LANES - k - 1), vec_splat(h[k + 1]), odd[v]);
        }
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        total[v] += (k < end ? vec_fma(vec_load(x + v * LANES - k), vec_splat(h[k]), even[v]) : even[v]) + odd[v];
}

CVL_INLINE void head_tile(int vectors, const cvl_mix *mix, int64_t taps, int64_t first, real *sums) {
    vec total[CVL_HEAD_VECTORS] = {0};
    for (const cvl_route *route = mix->routes; route < mix->routes + mix->route_count; route++) {
        const real *x = (const real *)mix->inputs + route->input * mix->input_stride + first;
        const real *h = (const real *)mix->filters + route->filter * mix->filter_stride;
        for (int64_t k = 0; k < taps; k += TAPS_PER_SUM)
            add_taps(vectors, total, x, h, k, cvl_min(k + TAPS_PER_SUM, taps));
    }
    UNROLL
    for (int64_t v = 0; v < vectors; v++)
        vec_store(sums + first + v * LANES, total[v]);
}

static void head(const cvl_mix *mix, int64_t taps, int64_t count, void *sums) {
    assert(taps >= 0);
    int64_t first = 0;
    for (; count - first > (int64_t)CVL_HEAD_VECTORS / 2 * LANES; first += (int64_t)CVL_HEAD_VECTORS * LANES)
        head_tile(CVL_HEAD_VECTORS, mix, taps, first, sums);
    for (; first < count; first += LANES)
        head_tile(1, mix, taps, first, sums);
}

CVL_INLINE vec add_products(vec total, const real *x, const real *h, int64_t count) {
    int64_t k = 0;
    while (k + 2 * (int64_t)LANES <= count) {
        vec even = vec_zero(), odd = vec_zero();
        for (int64_t end = cvl_min(k + (int64_t)TAPS_PER_SUM * LANES, count) - LANES; k + LANES <= end;
             k += 2 * (int64_t)LANES) {
            even = vec_fma(vec_load(x + k), vec_load(h + k), even);
            odd = vec_fma(vec_load(x + k + LANES), vec_load(h + k + LANES), odd);
        }
        total += even + odd;
    }
    if (k + LANES <= count) {
        total = vec_fma(vec_load(x + k), vec_load(h + k), total);
        k += LANES;
    }
    return k == count ? total : vec_fma(vec_load_first(x + k, count - k), vec_load_first(h + k, count - k), total);
}

/* In a tree, whose latency the next output's loads can hide. */
CVL_INLINE real sum_of_lanes(vec a) {
    a += VEC_SHUFFLE(a, a, LANE_XOR, 1);
#if LANES > 2
    a += VEC_SHUFFLE(a, a, LANE_XOR, 2);
#endif
#if LANES > 4
    a += VEC_SHUFFLE(a, a, LANE_XOR, 4);
#endif
#if LANES > 8
    a += VEC_SHUFFLE(a, a, LANE_XOR, 8);
#endif
    return a[0];
}

/* Neighbouring outputs have different taps, so the lanes lie along one output's. */
static void walk(const cvl_mix *mix, const cvl_walk *w, int64_t position, int64_t count, void *target, int64_t stride) {
    assert(w->up > 0 && w->down > 0 && w->taps >= 0 && position > -w->up);
    const int64_t up = w->up, taps = w->taps, inputs_per_step = w->down / up, phases_per_step = w->down % up;
    int64_t newest = cvl_floor_div(position, up), phase = position - newest * up;
    for (real *to = target; count > 0; count--, to += stride) {
        int64_t lacking = phase >= w->whole_rows, used = taps - lacking;
        vec total = vec_zero();
        for (const cvl_route *route = mix->routes; used > 0 && route < mix->routes + mix->route_count; route++)
            total = add_products(
                total, (const real *)mix->inputs + route->input * mix->input_stride + newest + 1 - used,
                (const real *)mix->filters + route->filter * mix->filter_stride + phase * taps + lacking, used);
        *to = sum_of_lanes(total);
        bool wraps = phase + phases_per_step >= up;
        phase += phases_per_step - (wraps ? up : 0);
        newest += inputs_per_step + wraps;
    }
}

/* The register tile is a slice's sums. Filters and inputs are both read in the order of memory. */
static void multiply_slice(const cvl_mix *mix, int64_t partitions, int64_t newest, void *result) {
    assert(newest >= 0 && newest < partitions);
    enum { POINT = 2 * LANES, SLICE = CVL_SLICE_POINTS * POINT };
    vec re[CVL_SLICE_POINTS] = {0}, im[CVL_SLICE_POINTS] = {0};
    for (const cvl_route *route = mix->routes; route < mix->routes + mix->route_count; route++) {
        const real *ring = (const real *)mix->inputs + route->input * mix->input_stride;
        const real *h = (const real *)mix->filters + route->filter * mix->filter_stride;
        for (int64_t p = newest; p < newest + partitions; p++, h += SLICE) {
            const real *x = ring + (p < partitions ? p : p - partitions) * SLICE;
            UNROLL
            for (int64_t i = 0; i < CVL_SLICE_POINTS; i++) {
                vec x_re = vec_load(x + i * POINT), x_im = vec_load(x + i * POINT + LANES);
                vec h_re = vec_load(h + i * POINT), h_im = vec_load(h + i * POINT + LANES);
                re[i] = vec_fnma(x_im, h_im, vec_fma(x_re, h_re, re[i]));
                im[i] = vec_fma(x_im, h_re, vec_fma(x_re, h_im, im[i]));
            }
        }
    }
    real *sum = result;
    UNROLL
    for (int64_t i = 0; i < CVL_SLICE_POINTS; i++) {
        vec_store(sum + i * POINT, re[i]);
        vec_store(sum + i * POINT + LANES, im[i]);
    }
}

static void add(void *target, const void *source, int64_t count, double scale, double least) {
    real *to = target, factor = (real)scale, floor = (real)least;
    const real *from = source;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store(to + i, vec_load(to + i) + vec_max(vec_splat(floor), vec_load(from + i)) * factor);
    for (; i < count; i++)
        to[i] += (floor > from[i] ? floor : from[i]) * factor;
}

/* Or a sample that is not finite, whose transform gives infinities of either sign. */
static bool has_negative(const void *values, int64_t count) {
    vec_bits found = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        vec some = vec_load_first((const real *)values + i, cvl_min(LANES, count - i));
        found |= ~((some >= 0) & (some < (real)__builtin_inf()));
    }
    return vec_less_mask(found, (vec_bits){0}) != 0;
}

static void copy(void *target, int64_t to_stride, const void *source, int64_t from_stride, int64_t count,
                 double scale) {
    real *to = target, factor = (real)scale;
    const real *from = source;
    int64_t i = 0;
    if (to_stride == 1 && from_stride == 1)
        for (; i + LANES <= count; i += LANES)
            vec_store(to + i, vec_load(from + i) * factor);
    for (; i < count; i++)
        to[i * to_stride] = from[i * from_stride] * factor;
}

const cvl_stream_kernels CVL_VARIANT(cvl_stream_kernels) = {head, walk, multiply_slice, add, has_negative, copy};

/* Kernels that any algorithm may need: the plain weights and sum, the end of skipping NaN, and copies. */
#include "core/round_off.h"
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/guard.cuh"

namespace {

/* Of an output channel's weights, in units of a power of two near the largest, so that no square leaves the range. */
struct Sizes {
    double total, sum, norm, merged_norm;
};

template <typename T> DEVICE Sizes weigh(const Problem &p, const T *weights, double unit) {
    Sizes own = {};
    auto scaled = [&](int i) { return convert<c128>(weights[i]) * (1 / unit); };
    for (int i = (int)threadIdx.x; i < p.group_in * p.taps; i += (int)blockDim.x) {
        c128 weight = scaled(i);
        own.total += weight.re;
        own.sum += fabs(weight.re) + fabs(weight.im);
        own.norm += weight.re * weight.re + weight.im * weight.im;
    }
    for (int tap = (int)threadIdx.x; tap < p.taps && p.group_in > 1; tap += (int)blockDim.x) {
        double merged = 0;
        for (int c = 0; c < p.group_in; c++)
            merged += scaled(c * p.taps + tap).re;
        own.merged_norm += merged * merged;
    }
    c128 sums = add_across_block(c128{own.total, own.sum}, 1);
    c128 squares = add_across_block(c128{own.norm, own.merged_norm}, 1);
    return {sums.re, sums.im, sqrt(squares.re), sqrt(squares.im)};
}

/* A transform gets zeros right, and keeps a weight that is not finite to its own channel. */
template <typename R> DEVICE Facts<R> facts_of(Sizes w, double unit, double magnification, bool lifts) {
    constexpr double most_points = 0x1p29, tolerance = is_float<R> ? 1e-5 : 1e-13;
    constexpr double window_tolerance = is_float<R> ? 1e-4 : 1e-12;
    const cvl_range_limits limits = cvl_range_limits_of(!is_float<R>);
    bool is_usual = w.sum > 0 && isfinite(w.sum);
    double gain = is_usual ? w.sum * unit : 1, share = fourier_share<R>, floor = 0;
    /* Half of what the promise allows is left for lifting. */
    if (is_usual && magnification > 0)
        share = 2 * limits.round_off * cvl_transform_error(magnification, w.sum, w.norm, w.merged_norm) /
                (w.sum * window_tolerance);
    if (is_usual && lifts)
        floor =
            unit * fmin(share * window_tolerance * w.sum / 2, CVL_HARMLESS_FLOOR_IN_TOLERANCES * tolerance * w.norm);
    bool in_range = gain >= limits.smallest_sum * most_points && gain <= limits.largest;
    return {(R)(w.total * unit),
            (R)(w.sum * unit),
            (R)share,
            (R)floor,
            (R)(limits.smallest_result / fmin(gain, 1.)),
            (R)(in_range ? limits.largest / most_points / fmax(gain, 1.) : 0)};
}

/* A block for each output channel writes its plain weights and their facts. */
template <typename T> DEVICE void pack_plain(const cvl_gpu_plain_weights &a) {
    using R = Real<T>;
    const Problem &p = a.problem;
    int out = (int)blockIdx.x, count = p.group_in * p.taps;
    T *weights = static_cast<T *>(p.plain) + out * count;
    Scan scan;
    for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x) {
        int in = i;
        Place tap = take_tap(in, p);
        scan.see(weights[i] = read_weight<T>(p, out, in, tap));
    }
    bool has_negative = __syncthreads_or(scan.has_negative);
    double unit = power_below<R>(min(largest_in_block(scan.top), infinite_level<R> - 1));
    Sizes sizes = weigh(p, weights, unit);
    if (threadIdx.x == 0)
        static_cast<Facts<R> *>(p.facts)[out] =
            facts_of<R>(sizes, unit, a.magnification, !is_complex<T> && !has_negative);
}

template <typename T> DEVICE void direct_plain(const Problem &p) {
    if (global_thread() >= (int64_t)all_pixels(p) * out_channels(p))
        return;
    int rest = (int)global_thread();
    Place output = take_output(rest, p);
    int item = rest / out_channels(p), channel = rest % out_channels(p);
    finish_one(p, item, channel, output, plain_sum<T>(p, item, channel, output));
}

/* A transform's round-off follows the whole kernel, so it swamps a window of which less than this is valid. */
constexpr float weak_share = 1.0F / 16;

template <typename R> DEVICE void finish_missing(const cvl_gpu_missing &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)a.pixels.value * a.channels.value)
        return;
    int rest = (int)global_thread(), inner = take(rest, a.by_pixel ? a.channels : a.pixels);
    int channel = a.by_pixel ? inner : rest, item = a.by_pixel ? rest : inner;
    Place output = take_output(item, p);
    int64_t offset = output_at(a.validity, item, channel, output);
    const Facts<R> &facts = static_cast<const Facts<R> *>(p.facts)[channel];
    R sum = static_cast<const R *>(a.sums)[offset], kept = static_cast<const R *>(a.validity.y)[offset];
    if (a.spreads_round_off && fabs(kept) < facts.sum * weak_share) {
        sum = plain_sum<R>(p, item, channel, output);
        kept = plain_sum<R>(a.validity, item, channel, output);
    }
    finish_one(p, item, channel, output, sum / kept * facts.total);
}

template <typename R> DEVICE void strided_copy(const cvl_gpu_strided_copy &a) {
    if (global_thread() >= a.count)
        return;
    int rest = (int)global_thread();
    int64_t from = 0, to = 0;
    for (int d = a.rank - 1; d >= 0; d--) {
        int i = take(rest, a.n[d]);
        from += i * a.from_stride[d];
        to += i * a.to_stride[d];
    }
    static_cast<R *>(a.to)[to] = static_cast<const R *>(a.from)[from];
}

} // namespace

CVL_KERNELS(cvl_pack_plain, cvl_gpu_plain_weights, CVL_GPU_THREADS, pack_plain)
CVL_KERNELS(cvl_direct_plain, Problem, CVL_GPU_THREADS, direct_plain)
CVL_REAL_KERNELS(cvl_finish_missing, cvl_gpu_missing, CVL_GPU_THREADS, finish_missing)
CVL_REAL_KERNELS(cvl_strided_copy, cvl_gpu_strided_copy, CVL_GPU_THREADS, strided_copy)

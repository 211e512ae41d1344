/* The kernels around a library's transforms: gather, product and crop. */
#include "gpu/kernels/tiles.cuh"

namespace {

using Spectral = cvl_gpu_spectral;

/* The part of a tile that this block serves. */
struct Span {
    int begin, channel, load;
    int64_t tile; /* where it starts in a buffer */
};

DEVICE Span find_span(const Spectral &a) {
    Span span;
    span.load = (int)blockIdx.x;
    span.begin = take(span.load, a.spans) * CVL_GPU_SPAN;
    span.tile = (int64_t)span.load * a.tiling.points;
    span.channel = take(span.load, a.channels);
    return span;
}

/* Here a "load" is an output channel, and `channels` are those of one group. */
template <typename T> DEVICE void gather_kernels(const Spectral &a) {
    Span span = find_span(a);
    Point<T> *tile = static_cast<Point<T> *>(a.spectra) + span.tile;
    for (int i = span.begin + (int)threadIdx.x; i < min(span.begin + CVL_GPU_SPAN, a.tiling.points);
         i += CVL_GPU_THREADS)
        store_aligned(tile + i, kernel_point<T>(a.problem, a.tiling, a.first + span.load, span.channel, i));
}

template <typename T> DEVICE void gather_tiles(const Spectral &a) {
    constexpr int share = CVL_GPU_SPAN / CVL_GPU_THREADS;
    const Problem &p = a.problem;
    Span span = find_span(a);
    Source<T> source(p, a.tiling, a.first + span.load, span.channel);
    int first = span.begin + (int)threadIdx.x;
    Sample samples[share][tiles_in_load<T>] = {};
    UNROLL
    for (int i = 0; i < share; i++) {
        UNROLL
        for (int half = 0; half < tiles_in_load<T>; half++)
            if (first + i * CVL_GPU_THREADS < a.tiling.points)
                samples[i][half] = source.sample(p, half, place_in(a.tiling.size, first + i * CVL_GPU_THREADS));
    }
    /* All loads are in flight before the first store. */
    Point<T> points[share];
    UNROLL
    for (int i = 0; i < share; i++) {
        if constexpr (is_complex<T>)
            points[i] = read_sample(source.x[0], samples[i][0]);
        else
            points[i] = {read_sample(source.x[0], samples[i][0]), read_sample(source.x[1], samples[i][1])};
    }
    UNROLL
    for (int i = 0; i < share; i++)
        if (first + i * CVL_GPU_THREADS < a.tiling.points)
            store_aligned(static_cast<Point<T> *>(a.in) + span.tile + first + i * CVL_GPU_THREADS, points[i]);
}

/* In place, where each group has one channel in and one out. */
template <typename R> DEVICE void scale_spectra(const Spectral &a) {
    constexpr int share = CVL_GPU_SPAN / CVL_GPU_THREADS;
    Span span = find_span(a);
    Complex<R> *tile = static_cast<Complex<R> *>(a.in) + span.tile, points[share] = {};
    const Complex<R> *kernel = static_cast<const Complex<R> *>(a.spectra) + (int64_t)span.channel * a.tiling.points;
    UNROLL
    for (int i = 0, at = span.begin + (int)threadIdx.x; i < share; i++, at += CVL_GPU_THREADS)
        if (at < a.tiling.points)
            points[i] = load_aligned(tile + at) * load_aligned(kernel + at);
    UNROLL
    for (int i = 0, at = span.begin + (int)threadIdx.x; i < share; i++, at += CVL_GPU_THREADS)
        if (at < a.tiling.points)
            store_aligned(tile + at, points[i]);
}

/* A thread sums SIDE loads by SIDE outputs at one frequency. A block's eight warps hold the same 32 frequencies, 2 by 4
   tiles, and share their operands through the cache. `spans` counts runs of 32, and `channels` blocks of outputs. */
template <typename R> DEVICE void multiply_spectra(const Spectral &a) {
    constexpr int side = 4;
    const Problem &p = a.problem;
    int64_t points = a.tiling.points;
    int rest = (int)blockIdx.x, warp = (int)threadIdx.x / 32, load_blocks = (a.count + 2 * side - 1) / (2 * side);
    int load = (rest % load_blocks * 2 + warp % 2) * side;
    rest /= load_blocks;
    int out = (take(rest, a.channels) * 4 + warp / 2) * side, point = take(rest, a.spans) * 32 + (int)threadIdx.x % 32;
    if (point >= points || load >= a.count || out >= p.group_out.value)
        return;
    int loads = min(side, a.count - load), outs = min(side, p.group_out.value - out);
    out += rest * p.group_out.value;
    const Complex<R> *x[side], *w[side];
    UNROLL
    for (int i = 0; i < side; i++) {
        x[i] = static_cast<const Complex<R> *>(a.in) + point +
               ((int64_t)(load + min(i, loads - 1)) * in_channels(p) + rest * p.group_in) * points;
        w[i] = static_cast<const Complex<R> *>(a.spectra) + point + (out + min(i, outs - 1)) * p.group_in * points;
    }
    Complex<R> sums[side][side] = {};
#pragma unroll 2
    for (int c = 0; c < p.group_in; c++) {
        Complex<R> left[side], right[side];
        UNROLL
        for (int i = 0; i < side; i++) {
            left[i] = load_aligned(x[i] + c * points);
            right[i] = load_aligned(w[i] + c * points);
        }
        UNROLL
        for (int i = 0; i < side * side; i++)
            sums[i / side][i % side] = multiply_add(left[i / side], right[i % side], sums[i / side][i % side]);
    }
    Complex<R> *y = static_cast<Complex<R> *>(a.out) + ((int64_t)load * out_channels(p) + out) * points + point;
    UNROLL
    for (int i = 0; i < side * side; i++)
        if (i / side < loads && i % side < outs)
            store_aligned(y + ((int64_t)(i / side) * out_channels(p) + i % side) * points, sums[i / side][i % side]);
}

template <typename T> DEVICE void crop_tiles(const Spectral &a) {
    Span span = find_span(a);
    const Point<T> *tile = static_cast<const Point<T> *>(a.out) + span.tile;
    Sink<T> sink(a.problem, a.tiling, a.first + span.load, span.channel);
    int end = min(span.begin + CVL_GPU_SPAN, a.tiling.outputs);
    NO_UNROLL
    for (int i = span.begin + (int)threadIdx.x; i < end; i += CVL_GPU_THREADS) {
        Place at = place_in(a.tiling.step, i);
        sink.write(a.problem, at, load_aligned(tile + point_of_output(a.problem, a.tiling, at)));
    }
}

} // namespace

CVL_KERNELS(cvl_gather_kernels, Spectral, CVL_GPU_THREADS, gather_kernels)
CVL_KERNELS(cvl_gather_tiles, Spectral, CVL_GPU_THREADS, gather_tiles)
CVL_REAL_KERNELS(cvl_scale_spectra, Spectral, CVL_GPU_THREADS, scale_spectra)
CVL_REAL_KERNELS(cvl_multiply_spectra, Spectral, CVL_GPU_THREADS, multiply_spectra)
CVL_KERNELS(cvl_crop_tiles, Spectral, CVL_GPU_THREADS, crop_tiles)

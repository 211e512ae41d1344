/* The kernels around a library's transforms: gather, product and crop, for convolutions and weight gradients. */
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

/* A thread's few vectors of one tile. Its neighbours have the next ones, or with the channels last the next channels.
 */
struct Share {
    int first, step, channel, load;
    int64_t tile;
};

DEVICE Share find_share(const Spectral &a, int channels) {
    Share share = {(int)threadIdx.x >> a.lane_bits, CVL_GPU_THREADS >> a.lane_bits, 0, (int)blockIdx.x};
    share.first += take(share.load, a.spans) * share.step * CVL_GPU_SPAN_LINES;
    share.channel = (take(share.load, a.channels) << a.lane_bits) + ((int)threadIdx.x & ((1 << a.lane_bits) - 1));
    share.tile = ((int64_t)share.load * channels + share.channel) * a.tiling.points;
    return share;
}

/* Fills a thread's vectors of a tile with lines_at(place). */
template <typename T, typename Read> DEVICE void fill_share(const Tiling &t, Share share, void *tiles, Read lines_at) {
    constexpr int V = per_vector<T>, W = per_vector<Point<T>>;
    NO_UNROLL
    for (int i = share.first; i < min(share.first + share.step * CVL_GPU_SPAN_LINES, t.point_lines); i += share.step) {
        Place at = line_in<T>(t.size_lines, t.size[1], i);
        Lines<T> lines = lines_at(at);
        Point<T> *to =
            static_cast<Point<T> *>(tiles) + share.tile + (at.z * t.size[1].value + at.y) * t.size[2].value + at.x;
        UNROLL
        for (int e = 0; e < V; e += W) {
            Vector<Point<T>> points;
            UNROLL
            for (int k = 0; k < W; k++)
                points.at[k] = lines.point(e + k);
            store_line(to + e, 1, min(W, t.size[2].value - at.x - e), points);
        }
    }
}

template <typename T> DEVICE void gather_tiles(const Spectral &a) {
    const Problem &p = a.problem;
    Share share = find_share(a, in_channels(p));
    if (share.channel >= in_channels(p))
        return;
    Source<T> source(p, a.tiling, a.first + share.load, share.channel);
    Scan scan;
    fill_share<T>(a.tiling, share, a.in, [&](Place at) {
        Lines<T> lines = source.is_in_place ? source.read_in_place(p, at) : source.read(p, at);
        lines.show(scan);
        return lines;
    });
    if (a.surveys) {
        cvl_gpu_survey &survey = a.surveys[share.load * p.groups + quotient(share.channel, a.group_in)];
        scan.report(&survey.top, &survey.has_negative);
    }
}

/* A thread for each cell. */
template <typename T> DEVICE void judge_tiles(const cvl_gpu_judge &a) {
    int load = (int)blockIdx.x, cell = take(load, a.spans) * (int)blockDim.x + (int)threadIdx.x;
    cvl_gpu_survey &survey = a.surveys[load];
    int group = take(load, a.groups);
    unsigned needed = level(value_of<Real<T>>(survey.top) * fourier_share<Real<T>>);
    if (cell < tiles_in_load<T> * a.tiling.cell_count && needed &&
        !cell_reaches<T>(a.problem, a.tiling, a.first + load, group, cell, needed))
        survey.fails = 1;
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
    const Problem &p = a.problem;
    const Tiling &t = a.tiling;
    Share share = find_share(a, out_channels(p));
    if (share.channel >= out_channels(p) || share.first >= t.output_lines)
        return;
    Sink<T> sink(p, t, a.first + share.load, share.channel,
                 a.surveys[share.load * p.groups + quotient(share.channel, p.group_out)]);
    NO_UNROLL
    for (int i = share.first; i < min(share.first + share.step * CVL_GPU_SPAN_LINES, t.output_lines); i += share.step) {
        Place at = line_in<T>(t.step_lines, t.step[1], i);
        const Point<T> *first = static_cast<const Point<T> *>(a.out) + share.tile + point_of_output(p, t, at);
        sink.write(p, t, at, [&](int e) { return load_aligned(first + e * p.axis[2].stride); });
    }
}

/* ---- The weight gradient: the sum over all tiles of dy's correlation with x. Its real part, if two share a load. ----
 */

/* The output that a position of a tile holds, or -1. */
DEVICE int output_of_position(const cvl_gpu_axis &axis, int position, int step, int first) {
    int output = axis.stride == 1 ? position : position % axis.stride ? step : position / axis.stride;
    return output < step && first + output < axis.out.value ? first + output : -1;
}

template <typename T> DEVICE void gather_gradients(const Spectral &a) {
    const Problem &p = a.problem;
    const Tiling &t = a.tiling;
    Share share = find_share(a, out_channels(p));
    if (share.channel >= out_channels(p))
        return;
    Tile tiles[tiles_in_load<T>];
    UNROLL
    for (int half = 0; half < tiles_in_load<T>; half++)
        tiles[half] = find_tile(t, (a.first + share.load) * tiles_in_load<T> + half);
    fill_share<T>(t, share, a.out, [&](Place at) {
        Lines<T> lines;
        UNROLL
        for (int half = 0; half < tiles_in_load<T>; half++) {
            const Tile &tile = tiles[half];
            int z = output_of_position(p.axis[0], at.z, t.step[0].value, tile.first.z);
            int y = output_of_position(p.axis[1], at.y, t.step[1].value, tile.first.y);
            const T *dy = static_cast<const T *>(p.y) + output_channel(p, tile.item, share.channel);
            UNROLL
            for (int e = 0; e < per_vector<T>; e++) {
                int x = output_of_position(p.axis[2], at.x + e, t.step[2].value, tile.first.x);
                lines.of[half].at[e] = tile.exists && (z | y | x) >= 0 ? dy[output_offset(p, {z, y, x})] : T{};
            }
        }
        return lines;
    });
}

/* Adds this round's loads to the spectra. A block has one pair of channels, and its threads share the loads. */
template <typename R> DEVICE void correlate_spectra(const Spectral &a) {
    const Problem &p = a.problem;
    int lanes = 1 << a.lane_bits, pair = (int)blockIdx.x;
    int point = take(pair, a.spans) * lanes + ((int)threadIdx.x & (lanes - 1));
    int64_t points = a.tiling.points;
    Complex<R> *total = static_cast<Complex<R> *>(a.spectra) + pair * points + point, sum = {};
    int in = take(pair, a.group_in);
    const Complex<R> *x = static_cast<const Complex<R> *>(a.in) + (first_input(p, pair) + in) * points + point;
    const Complex<R> *dy = static_cast<const Complex<R> *>(a.out) + pair * points + point;
    int loads = point < points ? a.count : 0;
#pragma unroll 4
    for (int64_t load = (int)threadIdx.x >> a.lane_bits; load < loads; load += CVL_GPU_THREADS >> a.lane_bits)
        sum = multiply_add(load_aligned(dy + load * out_channels(p) * points),
                           conjugate(load_aligned(x + load * in_channels(p) * points)), sum);
    sum = add_across_block(sum, lanes);
    if (point < points && (int)threadIdx.x < lanes)
        store_aligned(total, a.first ? load_aligned(total) + sum : sum);
}

/* One weight's gradient by its definition. Nothing undoes a NaN, so that ends it. */
template <typename T> OUTLINED T plain_gradient(const Problem &p, int out, int in, Place tap) {
    Wide<T> sum = {};
    NO_UNROLL
    for (int pixel = 0; pixel < all_pixels(p) && level(sum) <= infinite_level<double>; pixel++) {
        int item = pixel;
        Place output = take_output(item, p);
        T x = gather_one<T>(p, input_channel(p, item, first_input(p, out) + in),
                            locate(p, window_start(p, output) + dilated(p, tap)));
        sum = multiply_add(convert<Wide<T>>(static_cast<const T *>(p.y)[output_at(p, item, out, output)]),
                           convert<Wide<T>>(conjugate(x)), sum);
    }
    return convert<T>(sum);
}

/* The taps lie where kernel_point puts them. One that is not finite is done again, which confines a NaN or an Inf to
   the taps that meet it, and undoes an overflow inside the transforms. */
template <typename T> DEVICE void crop_gradient(const Spectral &a) {
    const Problem &p = a.problem;
    const Tiling &t = a.tiling;
    if (global_thread() >= (int64_t)out_channels(p) * p.group_in * p.taps)
        return;
    int out = (int)global_thread();
    Place tap = take_tap(out, p), at = dilated(p, tap) + Place{0, 0, t.lead};
    auto back = [&](int d, int position) { return position ? t.size[d].value - position : 0; };
    Point<T> point = load_aligned(static_cast<const Point<T> *>(a.spectra) + (int64_t)out * t.points +
                                  (back(0, at.z) * t.size[1].value + back(1, at.y)) * t.size[2].value + back(2, at.x));
    T sum;
    if constexpr (is_complex<T>)
        sum = point * (Real<T>)t.scale;
    else
        sum = point.re * (T)t.scale;
    int in = take(out, a.group_in);
    static_cast<T *>(a.sums)[global_thread()] = is_finite(sum) ? sum : plain_gradient<T>(p, out, in, tap);
}

} // namespace

CVL_KERNELS(cvl_gather_kernels, Spectral, CVL_GPU_THREADS, gather_kernels)
CVL_KERNELS_FOR(3, cvl_gather_tiles, Spectral, CVL_GPU_THREADS, gather_tiles)
CVL_REAL_KERNELS(cvl_scale_spectra, Spectral, CVL_GPU_THREADS, scale_spectra)
CVL_REAL_KERNELS(cvl_multiply_spectra, Spectral, CVL_GPU_THREADS, multiply_spectra)
CVL_KERNELS(cvl_crop_tiles, Spectral, CVL_GPU_THREADS, crop_tiles)
CVL_KERNELS(cvl_judge_tiles, cvl_gpu_judge, CVL_GPU_THREADS, judge_tiles)
CVL_KERNELS(cvl_gather_gradients, Spectral, CVL_GPU_THREADS, gather_gradients)
CVL_REAL_KERNELS(cvl_correlate_spectra, Spectral, CVL_GPU_THREADS, correlate_spectra)
CVL_KERNELS(cvl_crop_gradient, Spectral, CVL_GPU_THREADS, crop_gradient)

/* The kernels around a matrix product: the samples and the weights as matrices, and the epilogue on stored sums.
   Neighbouring threads take neighbouring elements of the caller's array, in either layout. */
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/gather.cuh"

namespace {

using Columns = cvl_gpu_columns;

template <typename T> DEVICE void store_column(const Columns &a, int64_t offset, int count, Vector<T> line, int real) {
    UNROLL
    for (int e = 0; e < per_vector<T>; e++)
        line.at[e] = e >= real ? T{} : a.conjugates ? conjugate(line.at[e]) : line.at[e];
    store_floats(a.columns, a.format, offset, 1, count, line);
}

/* The pixels lie in one row. */
template <typename T> DEVICE void columns_of_line(const Columns &a, int64_t base, Place start, int64_t to) {
    const Problem &p = a.problem;
    NO_UNROLL
    for (int k = 0; k < p.taps; k += p.axis[2].taps.value) {
        int rest = k;
        Place at = start + dilated(p, take_tap(rest, p));
        Sample row = locate_row(p, at.z, at.y), where[per_vector<T>];
        NO_UNROLL
        for (int x = 0; x < p.axis[2].taps.value; x++, at.x += p.axis[2].dilation, to += a.pitch) {
            Packet<T, 1> samples[per_vector<T>];
            locate_in_row(p, row, at.x, p.axis[2].stride, per_vector<T>, where);
            gather(p, base, where, samples);
            Vector<T> line;
            UNROLL
            for (int e = 0; e < per_vector<T>; e++)
                line.at[e] = samples[e].at[0];
            store_column(a, to, per_vector<T>, line, per_vector<T>);
        }
    }
}

/* Each pixel has a row of its own, and only the first `real` exist. */
template <typename T> DEVICE void columns_of_pixels(const Columns &a, int channel, int pixel, int real, int64_t to) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    Place start[V];
    int64_t base[V];
    UNROLL
    for (int e = 0; e < V; e++) {
        int item = e < real ? a.first + pixel + e : 0;
        start[e] = window_start(p, take_output(item, p));
        base[e] = input_channel(p, item, channel);
    }
    /* Unless the pixels span two batch items, all of their samples share a base. */
    bool one_base = true;
    UNROLL
    for (int e = 1; e < V; e++)
        one_base &= base[e] == base[0];
    NO_UNROLL
    for (int k = 0; k < p.taps; k += p.axis[2].taps.value) {
        int rest = k;
        Place tap = dilated(p, take_tap(rest, p));
        Sample rows[V];
        UNROLL
        for (int e = 0; e < V; e++)
            rows[e] = locate_row(p, start[e].z + tap.z, start[e].y + tap.y);
        NO_UNROLL
        for (int x = 0; x < p.axis[2].taps.value; x++, to += a.pitch) {
            Sample at[V];
            UNROLL
            for (int e = 0; e < V; e++) {
                int column = fold(p.axis[2], start[e].x + x * p.axis[2].dilation);
                at[e] = {advance(rows[e].offset, column, p.axis[2].x_stride), rows[e].present && column >= 0};
            }
            Packet<T, 1> samples[V];
            if (one_base)
                gather(p, base[0], at, samples);
            Vector<T> line;
            UNROLL
            for (int e = 0; e < V; e++)
                line.at[e] = one_base ? samples[e].at[0] : gather_one<T>(p, base[e], at[e]);
            store_column(a, to, V, line, real);
        }
    }
}

/* A thread serves all taps of one channel and a vector of pixels. */
template <typename T> DEVICE void columns_by_channel(const Columns &a) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)in_channels(p) * a.lines.value)
        return;
    int channel = (int)global_thread(), pixel = take(channel, a.lines) * V, real = all_pixels(p) - a.first - pixel;
    int slice = pixel, group = channel, in = take(group, a.group_in), item = a.first + pixel;
    int64_t to = take(slice, a.slice);
    to += slice * a.slice_stride + group * a.group_stride + (int64_t)in * p.taps * a.pitch;
    if (real <= 0 || p.axis[2].out.value % V != 0)
        return columns_of_pixels<T>(a, channel, pixel, real, to);
    Place start = window_start(p, take_output(item, p));
    columns_of_line<T>(a, input_channel(p, item, channel), start, to);
}

/* A thread serves all taps of one pixel and a vector of channels. */
template <typename T> DEVICE void columns_by_pixel(const Columns &a) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)a.count * p.groups * a.lines.value)
        return;
    int slice = (int)global_thread(), channel = take(slice, a.lines) * V, group = take(slice, a.groups);
    int real = slice < all_pixels(p) - a.first ? V : 0, item = real ? a.first + slice : 0;
    int count = min(V, p.group_in - channel);
    Place start = window_start(p, take_output(item, p));
    int64_t base = input_channel(p, item, group * p.group_in + channel), to = take(slice, a.slice) * a.pitch;
    to += slice * a.slice_stride + group * a.group_stride + channel;
    NO_UNROLL
    for (int k = 0; k < p.taps; k++, to += p.group_in) {
        int rest = k;
        Sample sample = locate(p, start + dilated(p, take_tap(rest, p)));
        store_column(a, to, count, gather_channels<T>(p, base, sample, count), real);
    }
}

template <typename T> DEVICE void im2col(const Columns &a) {
    if (a.by_pixel)
        columns_by_pixel<T>(a);
    else
        columns_by_channel<T>(a);
}

/* f16 has few exponents, so a channel's weights are scaled until the largest is near its top. */
constexpr float f16_headroom = 0x1p-13F;

/* A block for each row. Those that only pad a piece are zeros. */
template <typename T> DEVICE void pack_rows(const cvl_gpu_weight_rows &a) {
    const Problem &p = a.problem;
    int group = (int)blockIdx.x / a.piece_rows, row = (int)blockIdx.x % a.piece_rows, terms = p.group_in * p.taps;
    int out = group * p.group_out.value + row;
    bool exists = row < p.group_out.value;
    auto weight = [&](int term) {
        int tap = a.by_pixel ? term / p.group_in : term % p.taps, in = a.by_pixel ? term % p.group_in : term / p.taps;
        return exists ? read_weight<T>(p, out, in, take_tap(tap, p)) : T{};
    };
    int64_t first = ((int64_t)group * a.pieces * a.piece_rows + row) * a.pitch;
    if (!a.format) {
        for (int term = (int)threadIdx.x; term < terms; term += (int)blockDim.x)
            static_cast<T *>(a.rows)[first + term] = weight(term);
        return;
    }
    if constexpr (is_float<T>) {
        unsigned top = 0;
        for (int term = (int)threadIdx.x; term < terms; term += (int)blockDim.x)
            top = max(top, level(weight(term)));
        top = min(largest_in_block(top), infinite_level<float> - 1);
        float unit =
            a.format == CONVOLO_STORAGE_F16 ? power_below<float>(level(value_of<float>(top) * f16_headroom)) : 1;
        if (threadIdx.x == 0 && exists)
            a.units[out] = unit;
        for (int term = (int)threadIdx.x; term < terms; term += (int)blockDim.x) {
            float rest = weight(term) / unit;
            for (int piece = 0; piece < a.pieces; piece++) {
                uint16_t bits = narrow(rest, a.format);
                static_cast<uint16_t *>(a.rows)[first + piece * a.piece_rows * a.pitch + term] = bits;
                rest -= widen(bits, a.format);
            }
        }
    }
}

template <typename T> DEVICE void finish_sums(const cvl_gpu_sums &a) {
    constexpr int V = per_vector<T>;
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)(a.by_pixel ? a.count : p.group_out.value) * p.groups * a.lines.value)
        return;
    int row = (int)global_thread(), column = take(row, a.lines) * V, group = take(row, a.groups);
    const T *from = static_cast<const T *>(a.sums) + group * a.group_stride + row * a.pitch + column;
    Vector<T> sums = load_vector(from);
    for (int split = 1; split < a.splits; split++) {
        Vector<T> more = load_vector(from + split * a.split_stride);
        UNROLL
        for (int e = 0; e < V; e++)
            sums.at[e] = sums.at[e] + more.at[e];
    }
    int channel = group * p.group_out.value + (a.by_pixel ? column : row), outs = p.group_out.value - column;
    if constexpr (is_float<T>) {
        UNROLL
        for (int e = 0; e < V; e++)
            sums.at[e] *= a.units ? a.units[channel + (a.by_pixel && e < outs ? e : 0)] : 1;
    }
    if (a.by_pixel)
        Channels<T>(p, channel, outs).finish(p, a.first + row, sums);
    else
        Pixels<T>(p, a.first + column, a.count - column).finish(p, channel, sums);
}

} // namespace

CVL_KERNELS_FOR(3, cvl_im2col, Columns, CVL_GPU_THREADS, im2col)
CVL_KERNELS(cvl_pack_rows, cvl_gpu_weight_rows, CVL_GPU_THREADS, pack_rows)
CVL_KERNELS_FOR(4, cvl_finish_sums, cvl_gpu_sums, CVL_GPU_THREADS, finish_sums)

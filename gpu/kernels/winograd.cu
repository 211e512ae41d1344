/* The three transforms of Winograd's method on 6x6 tiles. A thread holds one tile of one channel. A dilated axis is
   served phase by phase: a tile's points and outputs lie `dilation` apart. */
#include "gpu/kernels/problem.cuh"

namespace {

using Winograd = cvl_gpu_winograd;

constexpr int side = CVL_GPU_WINOGRAD_POINTS;

template <typename R> DEVICE void transform_line(const Winograd &a, int axis, R *line, int step) {
    R result[side] = {};
    UNROLL
    for (int i = 0; i < side; i++) {
        UNROLL
        for (int j = 0; j < side; j++)
            result[i] +=
                (sizeof(R) == sizeof(float) ? (R)a.single_matrix[axis][i][j] : (R)a.double_matrix[axis][i][j]) *
                line[j * step];
    }
    UNROLL
    for (int i = 0; i < side; i++)
        line[i * step] = result[i];
}

template <typename R> DEVICE void transform(const Winograd &a, R (&tile)[side * side]) {
    UNROLL
    for (int i = 0; i < side; i++)
        transform_line(a, 1, tile + i * side, 1);
    UNROLL
    for (int i = 0; i < side; i++)
        transform_line(a, 0, tile + i, side);
}

template <typename R> DEVICE void store_planes(const Winograd &a, const R (&tile)[side * side], int64_t plane) {
    UNROLL
    for (int i = 0; i < side * side; i++)
        static_cast<R *>(a.planes)[i * plane + global_thread()] = tile[i];
}

/* Turns a tile's number into its batch item, and returns its first output. */
DEVICE Place take_tile(int &index, const Winograd &a) {
    Place tile = take_place(index, a.problem.axis[0].out, a.tiles[0], a.tiles[1]);
    int phase_y = take(tile.y, a.dilation[0]), phase_x = take(tile.x, a.dilation[1]);
    return {tile.z, tile.y * a.outputs[0] * a.dilation[0].value + phase_y,
            tile.x * a.outputs[1] * a.dilation[1].value + phase_x};
}

template <typename R> DEVICE void transform_weights(const Winograd &a) {
    const Problem &p = a.problem;
    int64_t plane = (int64_t)out_channels(p) * p.group_in * p.axis[0].taps.value;
    if (global_thread() >= plane)
        return;
    int rest = (int)global_thread(), depth = take(rest, p.axis[0].taps);
    R tile[side * side];
    UNROLL
    for (int i = 0; i < side * side; i++) {
        bool wanted = i / side < p.axis[1].taps.value && i % side < p.axis[2].taps.value;
        tile[i] = wanted ? read_weight<R>(p, rest / p.group_in, rest % p.group_in, {depth, i / side, i % side}) : 0;
    }
    transform(a, tile);
    store_planes(a, tile, plane);
}

template <typename R> DEVICE void transform_input(const Winograd &a) {
    const Problem &p = a.problem;
    int64_t plane = (int64_t)in_channels(p) * p.axis[0].taps.value * a.count.value;
    if (global_thread() >= plane)
        return;
    int channel = (int)global_thread(), item = min(a.first + take(channel, a.count), a.total - 1);
    int depth = take(channel, p.axis[0].taps);
    Place start = window_start(p, take_tile(item, a));
    int z = fold(p.axis[0], start.z + depth * p.axis[0].dilation), rows[side], columns[side];
    UNROLL
    for (int i = 0; i < side; i++) {
        rows[i] = fold(p.axis[1], start.y + i * p.axis[1].dilation);
        columns[i] = fold(p.axis[2], start.x + i * p.axis[2].dilation);
    }
    const R *x = input_channel<R>(p, item, channel) + max(z, 0) * p.axis[0].x_stride;
    R tile[side * side];
    UNROLL
    for (int i = 0; i < side * side; i++) {
        int row = rows[i / side], column = columns[i % side];
        tile[i] = (z | row | column) >= 0 ? x[row * p.axis[1].x_stride + column * p.axis[2].x_stride] : 0;
    }
    transform(a, tile);
    store_planes(a, tile, plane);
}

template <typename R> DEVICE void transform_output(const Winograd &a) {
    constexpr int most = side - 2; /* outputs on an axis */
    const Problem &p = a.problem;
    int64_t plane = (int64_t)out_channels(p) * a.count.value;
    if (global_thread() >= plane)
        return;
    int channel = (int)global_thread(), item = a.first + take(channel, a.count);
    if (item >= a.total)
        return;
    R tile[side * side];
    UNROLL
    for (int i = 0; i < side * side; i++)
        tile[i] = static_cast<const R *>(a.planes)[i * plane + global_thread()];
    transform(a, tile);

    Place first = take_tile(item, a);
    R *y = output_channel<R>(p, item, channel), bias = read_bias<R>(p, channel), gain = p.gain[channel];
    unsigned spoilt = 0;
    UNROLL
    for (int i = 0; i < most * most; i++) {
        Place output = first + dilated(p, {0, i / most, i % most});
        if (i / most >= a.outputs[0] || i % most >= a.outputs[1] || !is_output(p, output))
            continue;
        R sum = tile[i / most * side + i % most] * gain;
        if (is_finite(sum))
            finish(p, y + output_offset(p, output), sum, bias);
        else
            spoilt |= 1U << i;
    }
    NO_UNROLL
    for (int i = 0; spoilt; i++, spoilt >>= 1) {
        Place output = first + dilated(p, {0, i / most, i % most});
        if (spoilt & 1)
            finish(p, y + output_offset(p, output), plain_sum<R>(p, item, channel, output), bias);
    }
}

} // namespace

CVL_REAL_KERNELS(cvl_winograd_weights, Winograd, CVL_GPU_THREADS, transform_weights)
CVL_REAL_KERNELS(cvl_winograd_input, Winograd, CVL_GPU_THREADS, transform_input)
CVL_REAL_KERNELS(cvl_winograd_output, Winograd, CVL_GPU_THREADS, transform_output)

/* The direct sum for depthwise layers with their channels last. Neighbouring threads hold neighbouring channels, so
   their loads coalesce and the L1 cache serves as the tile. A thread holds a run of outputs along axis 2, and slides a
   window of registers along the row: one load of a sample and one of a weight for each tap. */
#include "gpu/kernels/problem.cuh"

namespace {

using Channels = cvl_gpu_channels;

constexpr int run = CVL_GPU_CHANNEL_RUN;

template <typename T> DEVICE void pack_channels(const Channels &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)p.taps * a.channels.value)
        return;
    int tap = (int)global_thread(), channel = take(tap, a.channels);
    static_cast<T *>(a.weights)[global_thread()] = read_weight<T>(p, channel, 0, take_tap(tap, p));
}

/* Taps that lie `stride` apart, from `position` on. Turn i of the unrolled loop finds the window rotated by i. */
template <typename T>
DEVICE void add_phase(const Channels &a, T (&sums)[run], const T *row, bool present, int position, const T *w,
                      int taps) {
    const cvl_gpu_axis &axis = a.problem.axis[2];
    auto next = [&] {
        int index = fold(axis, position);
        position += axis.stride;
        return present && index >= 0 ? row[index * axis.x_stride] : T{};
    };
    T window[run];
    UNROLL
    for (int r = 0; r < run - 1; r++)
        window[r] = next();
    for (int k = 0; k < taps; k += run) {
        UNROLL
        for (int i = 0; i < run; i++) {
            if (k + i >= taps)
                break;
            window[(i + run - 1) % run] = next();
            T weight = load_aligned(w + (k + i) * axis.stride * a.channels.value);
            UNROLL
            for (int r = 0; r < run; r++)
                sums[r] = multiply_add(weight, window[(i + r) % run], sums[r]);
        }
    }
}

template <typename T> DEVICE void direct_channels(const Channels &a) {
    const Problem &p = a.problem;
    if (global_thread() >= a.threads)
        return;
    int item = (int)global_thread(), channel = take(item, a.channels);
    Place first = take_place(item, p.axis[0].out, p.axis[1].out, a.runs);
    first.x *= run;
    Place start = window_start(p, first);
    const T *x = input_channel<T>(p, item, first_input(p, channel));
    int taps = p.axis[2].taps.value;
    T sums[run] = {};
    NO_UNROLL
    for (int k = 0; k < p.taps; k += taps) {
        int rest = k;
        Place at = start + dilated(p, take_tap(rest, p));
        Sample row = locate(p, {at.z, at.y, 0});
        const T *w = static_cast<const T *>(a.weights) + k * a.channels.value + channel;
        NO_UNROLL
        for (int phase = 0; phase < min(p.axis[2].stride, taps); phase++)
            add_phase(a, sums, x + row.offset, row.present, start.x + phase, w + phase * a.channels.value,
                      quotient(taps - phase + a.stride.value - 1, a.stride));
    }
    T *y = output_channel<T>(p, item, channel) + output_offset(p, first), bias = read_bias<T>(p, channel);
    UNROLL
    for (int r = 0; r < run; r++)
        if (first.x + r < p.axis[2].out.value)
            finish(p, y + r * p.axis[2].y_stride, sums[r], bias);
}

} // namespace

CVL_KERNELS(cvl_pack_channels, Channels, CVL_GPU_THREADS, pack_channels)
CVL_KERNELS(cvl_direct_channels, Channels, CVL_GPU_THREADS, direct_channels)

/* The direct sum for depthwise layers with their channels last. Neighbouring threads hold neighbouring channels, W
   each, so their loads coalesce and the L1 cache serves as the tile. A thread holds a run of outputs along axis 2, and
   loads their window for a chunk of taps at once. */
#include "gpu/kernels/finish.cuh"
#include "gpu/kernels/gather.cuh"

namespace {

constexpr int run = CVL_GPU_RUN;

template <typename T> DEVICE void pack_channels(const cvl_gpu_channels &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)p.taps * a.lines.value)
        return;
    int tap = (int)global_thread(), channel = take(tap, a.lines);
    static_cast<T *>(a.weights)[global_thread()] = read_weight<T>(p, channel, 0, take_tap(tap, p));
}

/* Up to `run` taps that lie a stride apart, from `position` on. */
template <typename T, int W>
DEVICE void add_chunk(const Problem &p, Packet<T, W> (&sums)[run], int64_t base, Sample row, int position, const T *w,
                      int taps) {
    Sample at[2 * run - 1];
    Packet<T, W> window[2 * run - 1];
    locate_in_row(p, row, position, p.axis[2].stride, run - 1 + min(taps, run), at);
    gather(p, base, at, window);
    UNROLL
    for (int k = 0; k < run; k++) {
        if (k >= taps)
            break;
        auto weights = *reinterpret_cast<const Packet<T, W> *>(w + k * p.axis[2].stride * out_channels(p));
        UNROLL
        for (int i = 0; i < run * W; i++)
            sums[i / W].at[i % W] = multiply_add(weights.at[i % W], window[k + i / W].at[i % W], sums[i / W].at[i % W]);
    }
}

template <typename T, int W> DEVICE void direct_channels(const cvl_gpu_channels &a) {
    const Problem &p = a.problem;
    if (global_thread() >= a.threads)
        return;
    int item = (int)global_thread(), channel = take(item, a.lines) * W;
    Place first = take_place(item, p.axis[0].out, p.axis[1].out, a.runs);
    first.x *= run;
    Place start = window_start(p, first);
    int64_t base = input_channel(p, item, first_input(p, channel));
    int taps = p.axis[2].taps.value, stride = p.axis[2].stride;
    Packet<T, W> sums[run] = {};
    NO_UNROLL
    for (int k = 0; k < p.taps; k += taps) {
        int rest = k;
        Place at = start + dilated(p, take_tap(rest, p));
        Sample row = locate_row(p, at.z, at.y);
        const T *w = static_cast<const T *>(a.weights) + k * out_channels(p) + channel;
        NO_UNROLL
        for (int chunk = 0; chunk < taps; chunk += run * stride) {
            NO_UNROLL
            for (int tap = chunk; tap < min(chunk + stride, taps); tap++)
                add_chunk(p, sums, base, row, start.x + tap, w + tap * out_channels(p),
                          quotient(taps - tap + stride - 1, a.stride));
        }
    }
    Channels<T, W> channels(p, channel, W);
    UNROLL
    for (int r = 0; r < run; r++)
        if (first.x + r < p.axis[2].out.value)
            channels.finish(p, item, first + Place{0, 0, r}, sums[r]);
}

template <typename T> DEVICE void single_channels(const cvl_gpu_channels &a) { direct_channels<T, 1>(a); }

} // namespace

CVL_KERNELS(cvl_pack_channels, cvl_gpu_channels, CVL_GPU_THREADS, pack_channels)
CVL_KERNELS_FOR(5, cvl_direct_channels, cvl_gpu_channels, CVL_GPU_CHANNEL_THREADS, single_channels)
CVL_KERNEL(cvl_direct_channel_vectors_f32, cvl_gpu_channels, CVL_GPU_CHANNEL_THREADS, 3, direct_channels<float, 4>)

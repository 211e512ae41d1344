/* Kernels with one thread for each element: the plain sum, im2col, the epilogue on stored sums, and copies. */
#include "gpu/kernels/problem.cuh"

namespace {

/* Weights all below this lose their digits to underflow inside a transform. */
template <typename R> constexpr R smallest_weight = sizeof(R) == sizeof(float) ? (R)0x1p-90 : (R)0x1p-950;

/* A block for each output channel writes its plain weights and its gain. */
template <typename T> DEVICE void pack_plain(const Problem &p) {
    int out = (int)blockIdx.x, count = p.group_in * p.taps;
    Real<T> largest = 0;
    for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x) {
        int in = i;
        Place tap = take_tap(in, p);
        T weight = read_weight<T>(p, out, in, tap);
        static_cast<T *>(p.plain)[out * count + i] = weight;
        largest = fmax(largest, magnitude(weight));
    }
    bool any = __syncthreads_or(largest > 0), large = __syncthreads_or(largest >= smallest_weight<Real<T>>);
    if (threadIdx.x == 0)
        p.gain[out] = any && !large ? NAN : 1;
}

template <typename T> DEVICE void direct_plain(const Problem &p) {
    if (global_thread() >= (int64_t)p.batch * out_channels(p) * p.outputs.value)
        return;
    int rest = (int)global_thread();
    Place output = take_output(rest, p);
    int item = rest / out_channels(p), channel = rest % out_channels(p);
    finish(p, output_channel<T>(p, item, channel) + output_offset(p, output), plain_sum<T>(p, item, channel, output),
           read_bias<T>(p, channel));
}

/* Writes [channel][tap][pixel] in place of the sums; a thread serves all taps of one channel and pixel. */
template <typename T> DEVICE void im2col(const cvl_gpu_sums &a) {
    const Problem &p = a.problem;
    if (global_thread() >= (int64_t)in_channels(p) * a.count.value)
        return;
    int channel = (int)global_thread(), pixel = take(channel, a.count), item = a.first + pixel;
    Place start = window_start(p, take_output(item, p));
    const T *x = input_channel<T>(p, item, channel);
    T *column = static_cast<T *>(a.sums) + (int64_t)channel * p.taps * a.count.value + pixel;
    for (int k = 0; k < p.taps; k++) {
        int rest = k;
        store_aligned(column + (int64_t)k * a.count.value,
                      read_sample(x, locate(p, start + dilated(p, take_tap(rest, p)))));
    }
}

template <typename T> DEVICE void finish_sums(const cvl_gpu_sums &a) {
    const Problem &p = a.problem;
    int64_t size = (int64_t)out_channels(p) * a.count.value;
    if (global_thread() >= size)
        return;
    T sum = {};
    for (int split = 0; split < a.splits; split++)
        sum = sum + load_aligned(static_cast<const T *>(a.sums) + split * size + global_thread());
    int channel = (int)global_thread(), item = a.first + take(channel, a.count);
    Place output = take_output(item, p);
    finish(p, output_channel<T>(p, item, channel) + output_offset(p, output), sum, read_bias<T>(p, channel));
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

CVL_KERNELS(cvl_pack_plain, Problem, CVL_GPU_THREADS, pack_plain)
CVL_KERNELS(cvl_direct_plain, Problem, CVL_GPU_THREADS, direct_plain)
CVL_KERNELS(cvl_im2col, cvl_gpu_sums, CVL_GPU_THREADS, im2col)
CVL_KERNELS(cvl_finish_sums, cvl_gpu_sums, CVL_GPU_THREADS, finish_sums)
CVL_REAL_KERNELS(cvl_strided_copy, cvl_gpu_strided_copy, CVL_GPU_THREADS, strided_copy)

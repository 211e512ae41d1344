/* The weight gradient. A block's threads share a range of pixels, and each sums OUTS output channels by a few columns;
   a tree adds up the threads, and a second kernel the ranges. The order is fixed, so the bits are too. */
#include "gpu/kernels/problem.cuh"

namespace {

using Gradient = cvl_gpu_gradient;

constexpr int width = CVL_GPU_GRADIENT_COLUMNS;

/* Leaves sum i of the whole block at lines[i * threads]. */
template <typename T, int COUNT> DEVICE void add_across_block(T *lines, const T (&sums)[COUNT]) {
    int thread = (int)threadIdx.x, threads = (int)blockDim.x;
    UNROLL
    for (int i = 0; i < COUNT; i++)
        lines[i * threads + thread] = sums[i];
    for (int half = threads / 2; half > 0; half /= 2) {
        __syncthreads();
        for (int i = 0; i < COUNT && thread < half; i++)
            lines[i * threads + thread] = lines[i * threads + thread] + lines[i * threads + thread + half];
    }
    __syncthreads();
}

template <typename T, int OUTS> DEVICE void sum_gradient(const Gradient &a) {
    const Problem &p = a.problem;
    int split = (int)blockIdx.x, column = take(split, a.column_blocks) * width;
    int out = take(split, a.out_blocks) * OUTS, group = take(split, a.groups),
        outs = min(OUTS, p.group_out.value - out);
    out += group * p.group_out.value;
    Place taps[width];
    int channels[width];
    UNROLL
    for (int j = 0; j < width; j++) {
        channels[j] = column + j;
        taps[j] = dilated(p, take_tap(channels[j], p));
    }
    T sums[OUTS * width] = {};
    int begin = split * a.split_pixels, count = min(a.split_pixels, p.batch * p.outputs.value - begin);
    for (int pixel = (int)threadIdx.x; pixel < count; pixel += (int)blockDim.x) {
        int item = begin + pixel;
        Place output = take_output(item, p), start = window_start(p, output);
        const T *dy = output_channel<T>(p, item, out) + output_offset(p, output);
        T x[width];
        UNROLL
        for (int j = 0; j < width; j++)
            x[j] = channels[j] < p.group_in
                       ? conjugate(read_sample(input_channel<T>(p, item, group * p.group_in + channels[j]),
                                               locate(p, start + taps[j])))
                       : convert<T>(1.0F);
        UNROLL
        for (int o = 0; o < OUTS; o++) {
            T value = o < outs ? dy[o * p.y_channel_stride] : T{};
            UNROLL
            for (int j = 0; j < width; j++)
                sums[o * width + j] = multiply_add(value, x[j], sums[o * width + j]);
        }
    }
    T *lines = shared_memory<T>();
    add_across_block(lines, sums);
    int o = (int)threadIdx.x / width;
    column += (int)threadIdx.x % width;
    if (o < outs && column < a.columns)
        static_cast<T *>(a.sums)[((int64_t)split * out_channels(p) + out + o) * a.columns + column] =
            lines[threadIdx.x * blockDim.x];
}

template <typename T> DEVICE void finish_gradient(const Gradient &a) {
    const Problem &p = a.problem;
    int64_t size = (int64_t)out_channels(p) * a.columns;
    if (global_thread() >= size)
        return;
    Wide<T> total = {};
    for (int split = 0; split < a.splits; split++)
        total = total + convert<Wide<T>>(static_cast<const T *>(a.sums)[split * size + global_thread()]);
    T sum = convert<T>(total);
    int out = (int)(global_thread() / a.columns), in = (int)(global_thread() % a.columns);
    Place tap = take_tap(in, p);
    if (in < p.group_in)
        finish(p, static_cast<T *>(a.dw) + weight_offset(p, out, in, tap), p.conjugate ? conjugate(sum) : sum, T{});
    else if (a.dbias)
        finish(p, static_cast<T *>(a.dbias) + out, sum, T{});
}

template <typename T> DEVICE void sum_gradient_1(const Gradient &a) { sum_gradient<T, 1>(a); }
template <typename T> DEVICE void sum_gradient_8(const Gradient &a) { sum_gradient<T, 8>(a); }

} // namespace

CVL_KERNELS(cvl_gradient_1, Gradient, CVL_GPU_THREADS, sum_gradient_1)
CVL_KERNELS(cvl_gradient_8, Gradient, CVL_GPU_THREADS, sum_gradient_8)
CVL_KERNELS(cvl_finish_gradient, Gradient, CVL_GPU_THREADS, finish_gradient)

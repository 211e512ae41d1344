/* What all kernels share: the fused borders, the epilogue, and the plain sum that repairs a transform's result. */
#ifndef CVL_GPU_KERNELS_PROBLEM_CUH
#define CVL_GPU_KERNELS_PROBLEM_CUH

#include "gpu/kernels/numbers.cuh"

using Problem = cvl_gpu_problem;

/* An output, a tap, a point of a tile, or a position of the input's extension. */
struct Place {
    int z, y, x;
};

DEVICE Place operator+(Place a, Place b) { return {a.z + b.z, a.y + b.y, a.x + b.x}; }

DEVICE Place take_place(int &index, const cvl_gpu_divisor &z, const cvl_gpu_divisor &y, const cvl_gpu_divisor &x) {
    Place place;
    place.x = take(index, x);
    place.y = take(index, y);
    place.z = take(index, z);
    return place;
}

DEVICE Place take_output(int &index, const Problem &p) {
    return take_place(index, p.axis[0].out, p.axis[1].out, p.axis[2].out);
}

DEVICE Place take_tap(int &index, const Problem &p) {
    return take_place(index, p.axis[0].taps, p.axis[1].taps, p.axis[2].taps);
}

DEVICE int window_start(const cvl_gpu_axis &a, int output) { return output * a.stride - a.before; }

DEVICE Place window_start(const Problem &p, Place output) {
    return {window_start(p.axis[0], output.z), window_start(p.axis[1], output.y), window_start(p.axis[2], output.x)};
}

DEVICE Place dilated(const Problem &p, Place tap) {
    return {tap.z * p.axis[0].dilation, tap.y * p.axis[1].dilation, tap.x * p.axis[2].dilation};
}

DEVICE bool is_output(const Problem &p, Place at) {
    return at.z < p.axis[0].out.value && at.y < p.axis[1].out.value && at.x < p.axis[2].out.value;
}

DEVICE bool within(int i, int n) { return (unsigned)i < (unsigned)n; }

/* One copy of the general map serves a whole kernel. */
static __device__ __noinline__ int fold_far(convolo_mode mode, int i, int n) {
    return (int)cvl_border_index(mode, i, n);
}

DEVICE int fold(const cvl_gpu_axis &a, int i) {
    if (within(i, a.n))
        return i;
    return a.mode == CONVOLO_MODE_ZEROS ? CVL_OUTSIDE : fold_far(a.mode, i, a.n);
}

/* Where in its channel the sample at a position lies. Not `present` where the extension holds a zero. */
struct Sample {
    int offset;
    bool present;
};

DEVICE Sample locate(const Problem &p, Place at) {
    // NOLINTNEXTLINE(clang-diagnostic-bitwise-instead-of-logical): no branches
    bool present = within(at.z, p.axis[0].n) & within(at.y, p.axis[1].n) & within(at.x, p.axis[2].n);
    if (p.folds && !present) {
        at = {fold(p.axis[0], at.z), fold(p.axis[1], at.y), fold(p.axis[2], at.x)};
        present = (at.z | at.y | at.x) >= 0;
    }
    return {present ? at.z * p.axis[0].x_stride + at.y * p.axis[1].x_stride + at.x * p.axis[2].x_stride : 0, present};
}

template <typename T> DEVICE T read_sample(const T *channel, Sample sample) {
    return sample.present ? channel[sample.offset] : T{};
}

template <typename T> DEVICE const T *input_channel(const Problem &p, int item, int channel) {
    return static_cast<const T *>(p.x) + item * p.x_batch_stride + channel * p.x_channel_stride;
}

template <typename T> DEVICE T *output_channel(const Problem &p, int item, int channel) {
    return static_cast<T *>(p.y) + item * p.y_batch_stride + channel * p.y_channel_stride;
}

DEVICE int output_offset(const Problem &p, Place at) {
    return at.z * p.axis[0].y_stride + at.y * p.axis[1].y_stride + at.x * p.axis[2].y_stride;
}

DEVICE int in_channels(const Problem &p) { return p.groups * p.group_in; }
DEVICE int out_channels(const Problem &p) { return p.groups * p.group_out.value; }
DEVICE int first_input(const Problem &p, int out_channel) { return quotient(out_channel, p.group_out) * p.group_in; }

DEVICE int64_t weight_offset(const Problem &p, int out, int in, Place tap) {
    return out * p.w_out_stride + in * p.w_in_stride + tap.z * p.axis[0].w_stride + tap.y * p.axis[1].w_stride +
           tap.x * p.axis[2].w_stride;
}

template <typename T> DEVICE T read_weight(const Problem &p, int out, int in, Place tap) {
    T weight = static_cast<const T *>(p.w)[weight_offset(p, out, in, tap)];
    return p.conjugate ? conjugate(weight) : weight;
}

template <typename T> DEVICE T scalar(const Problem &p, int which) {
    if constexpr (is_complex<T>)
        return {scalar<Real<T>>(p, which), scalar<Real<T>>(p, which + 1)};
    else if constexpr (sizeof(T) == sizeof(float))
        return p.single_scalars[which];
    else
        return p.double_scalars[which];
}

template <typename T> DEVICE T read_bias(const Problem &p, int channel) {
    return p.bias ? static_cast<const T *>(p.bias)[channel] : T{};
}

/* The epilogue. The comparisons are false for a NaN, which stays. */
template <typename T> DEVICE void finish(const Problem &p, T *y, T sum, T bias) {
    T value = multiply_add(scalar<T>(p, CVL_GPU_ALPHA), sum, bias);
    if (p.reads_output)
        value = multiply_add(scalar<T>(p, CVL_GPU_BETA), *y, value);
    if constexpr (!is_complex<T>) {
        if (p.clamps) {
            T low = scalar<T>(p, CVL_GPU_LOW), high = scalar<T>(p, CVL_GPU_HIGH);
            value = value < low ? low : value > high ? high : value;
        }
    }
    *y = value;
}

/* One output's sum, over the plain weights. It adds in double precision, since the chain may be of any length. */
template <typename T> DEVICE T plain_sum(const Problem &p, int item, int channel, Place output) {
    const T *x = input_channel<T>(p, item, first_input(p, channel));
    const T *weights = static_cast<const T *>(p.plain) + channel * p.group_in * p.taps;
    Place start = window_start(p, output);
    Wide<T> sum = {};
    NO_UNROLL
    for (int k = 0; k < p.taps; k++) {
        int rest = k;
        Sample sample = locate(p, start + dilated(p, take_tap(rest, p)));
        NO_UNROLL
        for (int c = 0; c < p.group_in; c++)
            sum = multiply_add(convert<Wide<T>>(weights[c * p.taps + k]),
                               convert<Wide<T>>(read_sample(x + c * p.x_channel_stride, sample)), sum);
    }
    return convert<T>(sum);
}

#endif

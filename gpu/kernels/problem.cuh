/* A problem's geometry, for all kernels. Offsets count an array's own elements. */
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

DEVICE int64_t input_channel(const Problem &p, int item, int channel) {
    return item * p.x_batch_stride + channel * p.x_channel_stride;
}

DEVICE int64_t output_channel(const Problem &p, int item, int channel) {
    return item * p.y_batch_stride + channel * p.y_channel_stride;
}

DEVICE int output_offset(const Problem &p, Place at) {
    return at.z * p.axis[0].y_stride + at.y * p.axis[1].y_stride + at.x * p.axis[2].y_stride;
}

DEVICE int all_pixels(const Problem &p) { return p.batch * p.outputs.value; }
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

#endif
